//! Error beside time, for classic, dense and cone voting, over noise and the share of outliers.
//!
//!     cargo bench --bench accuracy -- [--gpu]
//!
//! Each line is 48 trials of 10,000 votes, on the real scans if they are there and on boxes if not.
//! It runs on the GPU if there is one, which `--gpu` demands.

#[path = "../tests/common/mod.rs"]
mod common;

use std::time::Instant;

use common::{Random, Scene, degrees_between, median};
use rotvote::{Classic, DirectionOptions, Engine, Sphere};

const TRIALS: usize = 48;

/// The median error, where no answer counts as 180°; how many are within 1°; and the median time.
fn measure(engine: &mut Engine, scenes: &[Scene], options: &DirectionOptions) -> String {
    let trial = |scene: &Scene| {
        let resident = scene.upload(engine);
        let mut call = || {
            let start = Instant::now();
            (
                engine.direction(&resident.votes(), options).unwrap(),
                start.elapsed().as_secs_f64() * 1e6,
            )
        };
        let (found, time) = (call().0, median((0..5).map(|_| call().1).collect()));
        (found.best().map_or(180.0, |mode| degrees_between(mode.direction, scene.truth)), time)
    };
    let (errors, times): (Vec<_>, Vec<_>) = scenes.iter().map(trial).unzip();
    let near = 100 * errors.iter().filter(|&&error| error < 1.0).count() / errors.len();
    format!("{:>9.4}° {near:>5}% {:>7.0} µs", median(errors), median(times))
}

fn main() {
    let gpu = std::env::args().any(|arg| arg == "--gpu");
    let mut engine = if gpu { Engine::cuda(0) } else { Engine::auto() }.unwrap();
    let (kind, clouds) = match common::data("scans") {
        Some(folder) => ("real scans", common::scans(&folder)),
        None => ("boxes", (0..24).map(|seed| Scene::new(0, seed).points).collect()),
    };
    println!("{engine:?}, {kind}");
    let on_dense = Classic::default().sphere(Sphere::fibonacci(18_335).unwrap());
    let [classic, dense, cones] =
        ["classic", "dense", "cones"].map(|name| format!("{name:>10}  in 1°       time"));
    println!("noise outliers | {classic} | {dense} | {cones}");
    for noise in [0.0, 0.2, 2.0, 8.0] {
        for outliers in [0.0, 0.5, 0.9, 0.95] {
            let scene = |(seed, cloud): (u64, &Vec<_>)| {
                Scene::on(cloud.clone(), 10_000, &mut Random::new(seed), noise, outliers)
            };
            let scenes: Vec<_> = (0..).zip(clouds.iter().cycle()).take(TRIALS).map(scene).collect();
            let [classic, dense, cones] = [
                DirectionOptions::default().classic(Classic::default()),
                DirectionOptions::default().classic(on_dense.clone()),
                DirectionOptions::default(),
            ]
            .map(|options| measure(&mut engine, &scenes, &options));
            println!("{noise:>4}° {:>7}% | {classic} | {dense} | {cones}", 100.0 * outliers);
        }
    }
}
