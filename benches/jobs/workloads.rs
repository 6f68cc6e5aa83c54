//! Each job's inputs, on the engine's device, at a multiple of their usual size.

use std::path::PathBuf;

use rotvote::io::{read_cloud, read_depth, read_mask, read_model, read_network};
use rotvote::{
    AlignOptions, Buffer, Classic, Coordinates, DType, Depth, DetectOptions, DirectionOptions,
    Element, Engine, Matches, Model, ModelOptions, PlaneOptions, PoseOptions, Result,
    RotationOptions, Scene, Sphere, View,
};
use serde_json::Value;

use crate::common::objects::{Mapped, Uploaded};
use crate::common::shapes::Matched;
use crate::common::{self, Random};
use crate::timing;

/// One call, with this seed.
type Call = Box<dyn FnMut(&mut Engine, u64) -> Result<()>>;
pub type Prepare = fn(&mut Engine, usize) -> Call;

pub const JOBS: [(&str, Prepare); 14] = [
    ("classic", |engine, times| direction(engine, times, Some(480))),
    ("dense", |engine, times| direction(engine, times, Some(18_335))),
    ("cones", |engine, times| direction(engine, times, None)),
    ("plane", plane),
    ("rotation", rotation),
    ("pose", |engine, times| pose(engine, times, PoseOptions::default())),
    ("pose-classic", |engine, times| {
        pose(engine, times, PoseOptions::default().classic(Classic::default()))
    }),
    ("align", align),
    ("detect", detect),
    ("locate-masked", |engine, times| locate(engine, times, Mug::masked)),
    ("locate-frame", |engine, times| locate(engine, times, Mug::whole)),
    ("locate-cloud", locate_in_cloud),
    ("refine", refine),
    ("normals", normals),
];

fn data(path: &str) -> PathBuf {
    common::data(path).unwrap()
}

fn direction(engine: &mut Engine, times: usize, sphere: Option<usize>) -> Call {
    let (scene, random) = (data("classic/bunny/points.npy"), &mut Random::new(1));
    let points = read_cloud(scene).unwrap().points.to_vec().unwrap();
    let scene = common::Scene::on(points, 100_000 * times, random, 2.0, 0.5).upload(engine);
    let mut options = DirectionOptions::default().subsample(10_000 * times);
    if let Some(points) = sphere {
        options = options.classic(Classic::default().sphere(Sphere::fibonacci(points).unwrap()));
    }
    Box::new(move |engine, seed| {
        engine.direction(&scene.votes(), &options.clone().seed(seed)).map(drop)
    })
}

/// `times` copies of a cloud, each `step` further along x.
fn side_by_side(points: &[[f32; 3]], times: usize, step: f32) -> Vec<[f32; 3]> {
    let copy = |copy: usize| points.iter().map(move |&[x, y, z]| [x + step * copy as f32, y, z]);
    (0..times).flat_map(copy).collect()
}

fn plane(engine: &mut Engine, times: usize) -> Call {
    let sweep = read_cloud(data("planes/kitti_000001.bin")).unwrap().points.to_vec().unwrap();
    let points = engine.upload(&side_by_side(&sweep, times, 0.05)).unwrap();
    let options = PlaneOptions::default().subsample(10_000 * times);
    Box::new(move |engine, seed| engine.plane(&points, &options.clone().seed(seed)).map(drop))
}

fn rotation(engine: &mut Engine, times: usize) -> Call {
    let matched = Matched::new(100_000 * times, 0.99, 1);
    let [source, target] =
        [matched.source, matched.target].map(|rows| engine.upload(&rows).unwrap());
    Box::new(move |engine, seed| {
        let options = RotationOptions::default().seed(seed);
        engine.rotation(&Matches::new(&source, &target)?, &options).map(drop)
    })
}

fn repeated<T: Element + Clone>(engine: &mut Engine, rows: &Buffer, times: usize) -> Buffer {
    let values = rows.to_vec::<T>().unwrap().repeat(times);
    let mut shape = rows.shape().to_vec();
    shape[0] *= times;
    engine.upload(View::from(&values).reshape(&shape).unwrap()).unwrap()
}

fn pose(engine: &mut Engine, times: usize, options: PoseOptions) -> Call {
    let Uploaded([points, normals, pairs, logits], category) = timing::predictions(engine);
    let repeat_pairs = if pairs.dtype() == DType::I64 { repeated::<i64> } else { repeated::<u32> };
    let (pairs, logits) =
        (repeat_pairs(engine, &pairs, times), repeated::<f32>(engine, &logits, times));
    let given = Uploaded([points, normals, pairs, logits], category);
    Box::new(move |engine, seed| {
        engine.pose(&given.predictions(), &options.clone().seed(seed)).map(drop)
    })
}

fn align(engine: &mut Engine, times: usize) -> Call {
    let mapped = Mapped::new(20_000 * times, 0.01, 0.9, 1);
    let [points, coords] = [mapped.points, mapped.coords].map(|rows| engine.upload(&rows).unwrap());
    let options = AlignOptions::default().subsample(20_000 * times);
    Box::new(move |engine, seed| {
        engine.align(&Coordinates::new(&points, &coords)?, &options.clone().seed(seed)).map(drop)
    })
}

fn normals(engine: &mut Engine, times: usize) -> Call {
    let random = &mut Random::new(1);
    let points: Vec<_> =
        (0..100_000 * times).map(|_| random.direction().map(|x| x as f32)).collect();
    let points = engine.upload(&points).unwrap();
    Box::new(move |engine, _| engine.normals(&points, 30, [0.0; 3]).map(drop))
}

/// The YCB-Video frame with a mug, enlarged to a multiple of its pixels.
struct Mug {
    entry: Value,
    images: [Buffer; 2],
    zoom: f64,
}

impl Mug {
    fn new(engine: &mut Engine, times: usize) -> Self {
        let scans = common::json(data("scans/scans.json"));
        let is_mug = |scan: &&Value| scan["name"] == "ycbv_025_mug";
        let entry = scans.as_array().unwrap().iter().find(is_mug).unwrap().clone();
        let zoom = (times as f64).sqrt();
        let depth = read_depth(Self::file(&entry, "depth")).unwrap();
        let mask = read_mask(Self::file(&entry, "mask")).unwrap();
        let images = [enlarged::<u16>(engine, &depth, zoom), enlarged::<u8>(engine, &mask, zoom)];
        Self { entry, images, zoom }
    }

    fn file(entry: &Value, key: &str) -> PathBuf {
        data("scans").join(entry[key].as_str().unwrap())
    }

    fn number(&self, key: &str) -> f64 {
        self.entry[key].as_f64().unwrap()
    }

    fn model(&self) -> Model {
        let options = ModelOptions::default().unit(self.number("model_unit"));
        read_model(Self::file(&self.entry, "model"), &options).unwrap()
    }

    fn depth(&self) -> Depth<'_> {
        let intrinsics =
            [0, 1, 2, 3].map(|k| self.zoom * self.entry["intrinsics"][k].as_f64().unwrap());
        Depth::new(&self.images[0], intrinsics).unwrap().unit(self.number("depth_unit"))
    }

    fn whole(&self) -> Scene<'_> {
        self.depth().into()
    }

    fn masked(&self) -> Scene<'_> {
        self.depth().mask(&self.images[1]).unwrap().label(self.number("label") as u32).into()
    }
}

fn enlarged<T: Element + Copy>(engine: &mut Engine, image: &Buffer, zoom: f64) -> Buffer {
    let (pixels, width) = (image.to_vec::<T>().unwrap(), image.shape()[1]);
    let shape = [0, 1].map(|axis| (zoom * image.shape()[axis] as f64) as usize);
    let source = |place: usize| (place as f64 / zoom) as usize;
    let pixel = |index: usize| pixels[source(index / shape[1]) * width + source(index % shape[1])];
    let pixels: Vec<_> = (0..shape[0] * shape[1]).map(pixel).collect();
    engine.upload(View::from(&pixels).reshape(&shape).unwrap()).unwrap()
}

fn detect(engine: &mut Engine, times: usize) -> Call {
    let (mug, network) = (Mug::new(engine, times), read_network(data("networks/mug")).unwrap());
    let options = DetectOptions::default().pairs(100_000 * times);
    Box::new(move |engine, seed| {
        engine.detect(&mug.masked(), &network, &options.clone().seed(seed)).map(drop)
    })
}

fn locate(engine: &mut Engine, times: usize, scene: fn(&Mug) -> Scene) -> Call {
    let mug = Mug::new(engine, times);
    let model = mug.model();
    Box::new(move |engine, _| engine.locate(&scene(&mug), &model, &Default::default()).map(drop))
}

/// More pixels thin to the same points, so this one grows by more surface.
fn locate_in_cloud(engine: &mut Engine, times: usize) -> Call {
    let mug = Mug::new(engine, 1);
    let frame = engine.back_project(&mug.depth()).unwrap().points.to_vec().unwrap();
    let (points, model) = (engine.upload(&side_by_side(&frame, times, 2.0)).unwrap(), mug.model());
    Box::new(move |engine, _| {
        engine.locate(&Scene::cloud(&points)?, &model, &Default::default()).map(drop)
    })
}

fn refine(engine: &mut Engine, times: usize) -> Call {
    let (mug, options) = (Mug::new(engine, times), Default::default());
    let model = mug.model();
    let start = engine.locate(&mug.masked(), &model, &options).unwrap().results[0].matrix();
    Box::new(move |engine, _| engine.refine(&mug.whole(), &model, start, &options).map(drop))
}
