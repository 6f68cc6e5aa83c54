//! The figures of `docs/performance.md`: the median wall time of single calls, and memory.
//!
//!     cargo bench --bench headline -- [--gpu] [FOLDER]
//!
//! `FOLDER` is where a script in `benches/baseline` left its inputs and times. The same inputs are
//! then used here, and the speed-ups are printed. `--gpu` leaves out the CPU.

#[path = "../tests/common/mod.rs"]
mod common;
mod timing;

use std::path::Path;

use common::shapes::Matched;
use common::{Resident, Scene};
use rotvote::io::{read_cloud, read_npy};
use rotvote::{
    Classic, Device, DirectionOptions, Engine, Matches, PlaneOptions, RotationOptions, Sphere,
};
use timing::{time, workspace};

fn saved_scene(folder: &Path) -> Scene {
    let read = |name: &str| read_npy(folder.join(name)).unwrap();
    Scene {
        truth: [0.0; 3],
        points: read("points.npy").to_vec().unwrap(),
        pairs: read("pairs.npy").to_vec().unwrap(),
        angles: read("angles.npy").to_vec().unwrap(),
    }
}

fn measure_classic(mut engine: Engine, scene: &Scene, folder: Option<&Path>) {
    println!("{engine:?}");
    let file = if engine.device() == Device::Cpu { "numpy.json" } else { "torch.json" };
    let file = folder.map(|folder| folder.join(file)).filter(|file| file.exists());
    let (baselines, none) = (file.map(common::json).unwrap_or_default(), &serde_json::Value::Null);
    let classic = DirectionOptions::default().classic(Classic::default());
    let dense =
        classic.clone().classic(Classic::default().sphere(Sphere::fibonacci(18_335).unwrap()));
    let (resident, one_bin) =
        (scene.upload(&mut engine), Scene::in_one_bin(100_000).upload(&mut engine));
    // Each object has arrays of its own, so the batch does not run from the cache.
    let objects: Vec<_> = (0..64).map(|_| scene.upload(&mut engine)).collect();
    let batch: Vec<_> = objects.iter().map(Resident::votes).collect();

    // As in the baselines, every call draws a new subsample.
    for (name, options) in [("classic", &classic), ("dense", &dense)] {
        time(name, &baselines[name], |seed| {
            engine.direction(&resident.votes(), &options.clone().seed(seed))
        });
        time(&format!("{name}, all in one bin"), none, |seed| {
            engine.direction(&one_bin.votes(), &options.clone().seed(seed))
        });
        time(&format!("{name}, batch of 64"), none, |seed| {
            engine.direction_batch(&batch, &options.clone().seed(seed))
        });
        workspace(&engine);
    }
    time("classic, from host", none, |seed| {
        engine.direction(&scene.votes(), &classic.clone().seed(seed))
    });
    time("one vote", none, |seed| {
        engine.direction(&one_vote(&resident), &classic.clone().seed(seed))
    });
}

fn measure_cones(mut engine: Engine, scene: &Scene) {
    let (options, none) = (DirectionOptions::default(), &serde_json::Value::Null);
    let (random, one_bin) = (Scene::with(100_000, 1, 0.0, 1.0), Scene::in_one_bin(100_000));
    for (name, scene) in
        [("cones", scene), ("cones, random angles", &random), ("cones, all in one bin", &one_bin)]
    {
        let resident = scene.upload(&mut engine);
        time(name, none, |seed| engine.direction(&resident.votes(), &options.clone().seed(seed)));
    }
    let points = engine.upload(&scene.points).unwrap();
    if let Some(file) = common::data("planes/kitti_000001.bin") {
        let sweep = engine.upload(&read_cloud(file).unwrap()).unwrap();
        time("plane, LiDAR sweep", none, |seed| {
            engine.plane(&sweep, &PlaneOptions::default().seed(seed))
        });
    }
    time("plane, object scan", none, |seed| {
        engine.plane(&points, &PlaneOptions::default().seed(seed))
    });
    workspace(&engine);
    let objects: Vec<_> = (0..64).map(|_| scene.upload(&mut engine)).collect();
    let batch: Vec<_> = objects.iter().map(Resident::votes).collect();
    time("cones, batch of 64", none, |seed| {
        engine.direction_batch(&batch, &options.clone().seed(seed))
    });
    workspace(&engine);
}

fn measure_rotations(mut engine: Engine) {
    let (options, none) = (RotationOptions::default(), &serde_json::Value::Null);
    for (name, rows, outliers) in [
        ("1e3, 90%", 1000, 0.9),
        ("1e5, 99%", 100_000, 0.99),
        ("1e5, 0%", 100_000, 0.0),
        ("1e6, 99.9%", 1_000_000, 0.999),
    ] {
        let matched = Matched::new(rows, outliers, 1);
        let [source, target] =
            [&matched.source, &matched.target].map(|rows| engine.upload(rows).unwrap());
        let matches = Matches::new(&source, &target).unwrap();
        time(&format!("rotation {name}"), none, |seed| {
            engine.rotation(&matches, &options.clone().seed(seed))
        });
    }
    workspace(&engine);
}

/// The least job there is, which shows the fixed cost of a call.
fn one_vote(scene: &Resident) -> rotvote::PairVotes<'_> {
    let first =
        |array, width: usize| rotvote::View::from(array).strided(0, &[width], &[1]).unwrap();
    rotvote::PairVotes::new(&scene.0[0], first(&scene.0[1], 2), first(&scene.0[2], 1)).unwrap()
}

fn main() {
    let folder = timing::folder();
    let scene = folder.as_deref().map_or_else(|| Scene::new(100_000, 1), saved_scene);
    // Each group starts with a new engine, so that its workspace is its own.
    for open in timing::engines() {
        measure_classic(open(), &scene, folder.as_deref());
        measure_cones(open(), &scene);
        measure_rotations(open());
    }
}
