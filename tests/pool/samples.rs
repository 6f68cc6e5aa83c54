//! The families, and how to make a case of each whose truth is known.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use ndarray::{ArrayD, ArrayView2, s};
use rotvote::{
    AlignOptions, Buffer, Classic, DetectOptions, DirectionOptions, Engine, LocateOptions, Network,
    PlaneOptions, PoseOptions, Predictions, RotationOptions, Sphere, View,
};

use super::calls::{SUBSAMPLE, Stage, VIEWPOINT, VOXEL};
use super::{Answer, Job, host};
use crate::common::objects::{Mapped, Predicted, category, column, distance};
use crate::common::parts::{COLUMNS, Frame, Matrix, Mesh, Part, ROWS, diagonal, product, rigid};
use crate::common::shapes::{Matched, degrees_apart, turn};
use crate::common::{Random, Scene, degrees_between, dot, median};

pub struct Recipe {
    pub name: &'static str,
    pub job: Job,
    /// The least and the most.
    pub sizes: [usize; 2],
    pub sample: Maker,
}

type Maker = Box<dyn Fn(usize, &mut Random) -> Sample>;

pub struct Sample {
    pub arrays: Vec<Buffer>,
    pub start: Matrix,
    pub is_true: Box<dyn Fn(&Answer) -> bool>,
}

fn sample(arrays: Vec<Buffer>, is_true: impl Fn(&Answer) -> bool + 'static) -> Sample {
    Sample { arrays, start: Matrix::default(), is_true: Box::new(is_true) }
}

pub fn recipes() -> Vec<Recipe> {
    let mut recipes = Vec::new();
    let mut add = |name, job, sizes, sample| recipes.push(Recipe { name, job, sizes, sample });
    let classic = |points, degrees: f64| {
        let sphere = Sphere::fibonacci(points).unwrap();
        Classic::default().sphere(sphere).tolerance(degrees.to_radians())
    };

    let options = DirectionOptions::default;
    for options in [options(), options().top(2).seed(1), options().subsample(2000).seed(2)] {
        add("direction, cones", Job::Direction(options), [300, 30_000], direction(1.5));
    }
    for (classic, degrees) in [
        (classic(480, 6.0).keep_counts(true), 10.0),
        (classic(2000, 3.0).steps(120), 6.0),
        (classic(18_335, 1.5).steps(180), 4.0),
    ] {
        let job = Job::Direction(options().classic(classic).subsample(5000));
        // With fewer, one stray vote whose angle is near 0 can outcount the truth.
        add("direction, classic", job, [1500, 30_000], direction(degrees));
    }
    let options = PlaneOptions::default;
    add("plane", Job::Plane(options()), [300, 40_000], plane(1.0));
    add("plane", Job::Plane(options().classic(classic(2000, 3.0))), [300, 40_000], plane(6.0));
    for options in [RotationOptions::default(), RotationOptions::default().top(2).seed(3)] {
        add("rotation", Job::Rotation(options), [100, 20_000], Box::new(rotation));
    }
    let (options, by_counts) = (PoseOptions::default, || classic(2000, 3.0));
    add("pose", Job::Pose(options()), [1000, 20_000], pose(3.0));
    add("pose", Job::Pose(options().top(2).seed(4)), [1000, 20_000], pose(3.0));
    add("pose, classic", Job::Pose(options().classic(by_counts())), [1000, 20_000], pose(10.0));
    for options in [AlignOptions::default(), AlignOptions::default().scale(Mapped::SCALE)] {
        add("align", Job::Align(options), [300, 20_000], Box::new(align));
    }

    let parts = [Mesh::bracket(), Mesh::cylinder(0.03, 0.08, 48)].map(Part::new).map(Rc::new);
    let network = network();
    let by_classic =
        (DetectOptions::default().classic(by_counts()), options().classic(by_counts()), 5000);
    for (options, staged, pairs) in [(DetectOptions::default(), options(), 20_000), by_classic] {
        let options = options.pairs(pairs).seed(5);
        let sample = detect(parts[0].clone(), network.clone(), staged.seed(5), pairs);
        add("detect", Job::Detect(network.clone().into(), options), FRAMES, sample);
    }
    for part in &parts {
        let (model, options) = (|| part.model.clone(), LocateOptions::default);
        add("locate", Job::Locate(model(), options()), FRAMES, locate(part.clone()));
        add("refine", Job::Refine(model(), options()), FRAMES, locate(part.clone()));
    }

    let stages: [(_, _, Maker); 6] = [
        (Stage::SphereCounts, [300, 3000], Box::new(sphere_counts)),
        (Stage::CentreGrid, [1000, 10_000], Box::new(centre_grid)),
        (Stage::BackProject, FRAMES, back_project(parts[0].clone())),
        (Stage::Thin, [200, 30_000], Box::new(thin)),
        (Stage::Normals, [200, 20_000], Box::new(normals)),
        (Stage::Subsample, [200, 30_000], Box::new(subsample)),
    ];
    stages
        .into_iter()
        .for_each(|(stage, sizes, make)| add("stages", Job::Stage(stage), sizes, make));
    recipes
}

fn seed(random: &mut Random) -> u64 {
    random.below(1 << 30) as u64
}

/// A third of the cases have weights.
fn weights(rows: usize, random: &mut Random) -> Option<Buffer> {
    let weights: Vec<_> = (0..rows).map(|_| 0.5 + random.unit() as f32).collect();
    (random.below(3) == 0).then(|| host(&weights))
}

fn votes(pairs: usize, random: &mut Random) -> (Vec<Buffer>, [f64; 3]) {
    let (count, rows) = (100 + random.below(2000), random.rotation());
    let points = random.block(count, [0.2, 0.1, 0.15], &rows);
    let Scene { truth, points, pairs, angles } = Scene::on(points, pairs, random, 2.0, 0.5);
    (vec![host(&points), host(&pairs), host(&angles)], truth)
}

fn direction(degrees: f64) -> Maker {
    Box::new(move |pairs, random| {
        let (mut arrays, truth) = votes(pairs, random);
        arrays.extend(weights(pairs, random));
        sample(arrays, move |answer| {
            matches!(answer, Answer::Modes(found)
                if found.best().is_some_and(|mode| degrees_between(mode.direction, truth) < degrees))
        })
    })
}

/// A square metre, 2 mm thick, with a corner 2 m from the origin along its normal; and that normal.
fn slab(count: usize, random: &mut Random) -> (Vec<[f32; 3]>, [f64; 3]) {
    let rows = random.rotation();
    let normal = column(&rows, 2);
    let moved = |point: [f32; 3]| [0, 1, 2].map(|k| point[k] + 2.0 * normal[k] as f32);
    (random.block(count, [1.0, 1.0, 0.002], &rows).into_iter().map(moved).collect(), normal)
}

fn degrees_off_axis(a: [f64; 3], b: [f64; 3]) -> f64 {
    90.0 - (90.0 - degrees_between(a, b)).abs()
}

fn plane(degrees: f64) -> Maker {
    Box::new(move |count, random| {
        let (mut points, normal) = slab(count, random);
        for point in points.iter_mut().step_by(4) {
            *point = random.blur(point.map(f64::from), 0.2).map(|x| x as f32);
        }
        let array = match random.below(3) {
            0 => host(&points.iter().map(|point| point.map(f64::from)).collect::<Vec<_>>()),
            _ => host(&points),
        };
        sample(vec![array], move |answer| {
            matches!(answer, Answer::Planes(found) if found.best().is_some_and(|plane| {
                degrees_off_axis(plane.normal, normal) < degrees
                    && (dot(plane.centre, normal) - 2.0).abs() < 0.02
            }))
        })
    })
}

fn rotation(rows: usize, random: &mut Random) -> Sample {
    let Matched { truth, source, target } = Matched::new(rows, 0.7, seed(random));
    let arrays = [host(&source), host(&target)].into_iter().chain(weights(rows, random));
    sample(arrays.collect(), move |answer| {
        matches!(answer, Answer::Rotations(found)
            if found.best().is_some_and(|found| degrees_apart(&found.rotation, &truth) < 1.0))
    })
}

/// Half of the smaller ones have logits.
fn predicted(pairs: usize, random: &mut Random) -> (Vec<Buffer>, Predicted) {
    let predicted = Predicted::new(pairs, 0.3, seed(random));
    let outputs = match random.below(2) == 0 && pairs <= 5000 {
        true => host(View::from(&predicted.logits([32, 36], 0.5)).reshape(&[pairs, 141]).unwrap()),
        false => host(&predicted.values),
    };
    let surface = &predicted.surface;
    (
        vec![host(&surface.points), host(&surface.normals), host(&predicted.pairs), outputs],
        predicted,
    )
}

fn near(truth: crate::common::objects::Truth, degrees: f64) -> impl Fn(&Answer) -> bool {
    move |answer| {
        let Answer::Poses(found) = answer else { return false };
        let errors = found.best().map(|pose| truth.errors(pose));
        errors.is_some_and(|(turn, millimetres)| turn < degrees && millimetres < 8.0)
    }
}

fn pose(degrees: f64) -> Maker {
    Box::new(move |pairs, random| {
        let (arrays, predicted) = predicted(pairs, random);
        sample(arrays, near(predicted.truth(), degrees))
    })
}

fn align(count: usize, random: &mut Random) -> Sample {
    let Mapped { truth, points, coords } = Mapped::new(count, 0.005, 0.6, seed(random));
    let arrays = [host(&points), host(&coords)].into_iter().chain(weights(count, random));
    sample(arrays.collect(), near(truth, 2.0))
}

/// A frame's size is the number of its rows that are kept.
const FRAMES: [usize; 2] = [390, ROWS];

/// The depth and the labels of a view of `part` without the last rows and columns, and the part's pose.
fn frame(part: &Part, rows: usize, random: &mut Random) -> ([Buffer; 2], Matrix) {
    let (Frame { depth, labels }, truth) = part.view(random);
    let kept = s![..rows, ..rows * COLUMNS / ROWS];
    let depth = ArrayView2::from_shape((ROWS, COLUMNS), &depth).unwrap();
    let labels = ArrayView2::from_shape((ROWS, COLUMNS), &labels).unwrap();
    ([host(depth.slice(kept)), host(labels.slice(kept))], truth)
}

fn masked_points([depth, labels]: &[Buffer; 2]) -> Buffer {
    let depth = rotvote::Depth::new(depth, crate::common::parts::INTRINSICS).unwrap();
    Engine::cpu().back_project(&depth.mask(labels).unwrap().label(1)).unwrap().points
}

/// The largest is a whole frame. The others have a mask, or are the masked points.
fn locate(part: Rc<Part>) -> Maker {
    Box::new(move |rows, random| {
        let ((images, truth), part) = (frame(&part, rows, random), part.clone());
        let arrays = match (rows, random.below(2)) {
            (ROWS, _) => images.into_iter().take(1).collect(),
            (_, 0) => vec![masked_points(&images)],
            _ => images.into(),
        };
        let shift = random.direction().map(|x| 0.04 * diagonal(&part.model) * x);
        let start = product(&truth, &rigid(turn(random.direction(), 0.1), shift));
        let is_true = move |answer: &Answer| {
            matches!(answer, Answer::Poses(found)
                if found.best().is_some_and(|pose| part.is_right(pose, truth)))
        };
        Sample { start, ..sample(arrays, is_true) }
    })
}

const KNN: usize = 30;

/// A network of CPPF's design with random weights.
fn network() -> Network {
    let (random, mut weights) = (&mut Random::new(1), BTreeMap::new());
    let conv = |part| format!("point_encoder.spconvs.0.{part}");
    let residual = |part| format!("ppf_encoder.res_layers.0.{part}");
    let layers: [(String, &[usize]); 10] = [
        (conv("kernel.0"), &[32, 6]),
        (conv("kernel.1"), &[32]),
        (conv("kernel.3"), &[32, 32]),
        (conv("outnet"), &[32, 64]),
        (conv("layer_norm"), &[32]),
        ("point_encoder.aggrs.0.linear".into(), &[8, 32]),
        (residual("fc0"), &[16, 84]),
        (residual("fc1"), &[32, 84]),
        (residual("fc2"), &[16, 32]),
        ("ppf_encoder.final".into(), &[141, 16]),
    ];
    for (layer, shape) in layers {
        let scale = (shape[shape.len() - 1] as f64).sqrt();
        for (part, shape) in [("weight", shape), ("bias", &shape[..1])] {
            let tensor = ArrayD::from_shape_simple_fn(shape, || (random.normal() / scale) as f32);
            weights.insert(format!("{layer}.{part}"), tensor);
        }
    }
    Network::new(&weights, &category().knn(KNN)).unwrap()
}

/// The network knows nothing of the part, so the truth here is what the stages give in turn.
fn detect(part: Rc<Part>, network: Network, options: PoseOptions, pairs: usize) -> Maker {
    Box::new(move |rows, random| {
        let ((images, _), cpu) = (frame(&part, rows, random), &mut Engine::cpu());
        let points = cpu.thin(&masked_points(&images), 0.004).unwrap().points;
        let normals = cpu.normals(&points, KNN, VIEWPOINT).unwrap();
        let drawn = cpu.random_pairs(points.shape()[0], pairs, 5).unwrap();
        let outputs = cpu.network_outputs(&network, &points, &normals, &drawn).unwrap();
        let predictions = Predictions::new(&points, &normals, &drawn, &outputs, network.category());
        let staged = cpu.pose(&predictions.unwrap(), &options).unwrap();
        sample(
            images.into(),
            move |answer| matches!(answer, Answer::Poses(found) if *found == staged && found.drawn == pairs),
        )
    })
}

fn sphere_counts(pairs: usize, random: &mut Random) -> Sample {
    let (arrays, truth) = votes(pairs, random);
    sample(arrays, move |answer| {
        let Answer::Array(counts) = answer else { return false };
        let sphere = Sphere::default();
        let best = sphere.points().zip(&counts.0).max_by_key(|(_, count)| **count);
        best.is_some_and(|(point, _)| degrees_between(point, truth) < 10.0)
    })
}

fn centre_grid(pairs: usize, random: &mut Random) -> Sample {
    let (arrays, predicted) = predicted(pairs, random);
    let centre = predicted.truth().translation;
    sample(
        arrays,
        move |answer| matches!(answer, Answer::Grid(.., Some(best)) if distance(*best, centre) < 0.008),
    )
}

fn back_project(part: Rc<Part>) -> Maker {
    Box::new(move |rows, random| {
        let (images, _) = frame(&part, rows, random);
        let (depth, labels) =
            (images[0].to_vec::<f32>().unwrap(), images[1].to_vec::<u8>().unwrap());
        sample(images.into(), move |answer| {
            let own = depth.iter().zip(&labels).filter(|(_, label)| **label == 1).map(|(z, _)| *z);
            matches!(answer, Answer::Picked(points, _)
                if points.vectors().iter().map(|point| point[2]).eq(own))
        })
    })
}

fn thin(count: usize, random: &mut Random) -> Sample {
    let (points, _) = slab(count, random);
    let mut seen = HashSet::new();
    let is_first =
        |point: &&[f32; 3]| seen.insert(point.map(|x| (f64::from(x) / VOXEL).floor() as i64));
    let firsts: Vec<_> = points.iter().filter(is_first).copied().collect();
    sample(
        vec![host(&points)],
        move |answer| matches!(answer, Answer::Picked(kept, _) if kept.vectors() == firsts),
    )
}

fn normals(count: usize, random: &mut Random) -> Sample {
    let (points, normal) = slab(count, random);
    sample(vec![host(&points)], move |answer| {
        let error = |found: &[f32; 3]| degrees_between(found.map(|x| -f64::from(x)), normal);
        matches!(answer, Answer::Array(found) if median(found.vectors().iter().map(error).collect()) < 2.0)
    })
}

fn subsample(count: usize, _: &mut Random) -> Sample {
    let rows: Vec<_> = (0..count as u32).map(|row| [row; 3]).collect();
    sample(vec![host(&rows)], move |answer| {
        let Answer::Array(kept) = answer else { return false };
        let distinct: HashSet<_> = kept.0.chunks(3).collect();
        distinct.len() == SUBSAMPLE && distinct.iter().all(|row| **row == rows[row[0] as usize])
    })
}
