//! Each stage and the fused job, on the CPU and, if there is one, the GPU.
//!
//! Times are wall-clock, with the inputs on the engine's device. `docs/performance.md` says how to
//! pick benchmarks and how to sweep launch shapes.

#[path = "../tests/common/mod.rs"]
mod common;

use std::time::Duration;

use common::objects::{Mapped, Predicted};
use common::shapes::Matched;
use common::{Random, Scene};
use criterion::Criterion;
use rotvote::{
    Classic, Coordinates, DirectionOptions, Engine, Matches, PlaneOptions, PoseOptions, Sphere,
};

const PAIRS: [usize; 4] = [1000, 10_000, 100_000, 1_000_000];
const SPHERES: [usize; 4] = [480, 4096, 18_335, 100_000];

/// From no agreement at all to every candidate in one bin.
fn concentrations(pairs: usize) -> [(&'static str, Scene); 4] {
    [
        ("random", Scene::with(pairs, 1, 0.0, 1.0)),
        ("usual", Scene::new(pairs, 1)),
        ("exact", Scene::with(pairs, 1, 0.0, 0.0)),
        ("one_bin", Scene::in_one_bin(pairs)),
    ]
}

fn on_sphere(points: usize) -> DirectionOptions {
    DirectionOptions::default()
        .classic(Classic::default().sphere(Sphere::fibonacci(points).unwrap()))
}

fn time<T>(
    criterion: &mut Criterion,
    engine: &mut Engine,
    name: String,
    job: impl Fn(&mut Engine) -> rotvote::Result<T>,
) {
    let id = format!("{}/{name}", engine.device());
    criterion.bench_function(&id, |bencher| bencher.iter(|| job(engine).unwrap()));
}

fn stages(criterion: &mut Criterion, engine: &mut Engine) {
    let tolerance = 1.5f64.to_radians();
    for pairs in PAIRS {
        let scene = Scene::new(pairs, 1).upload(engine);
        time(criterion, engine, format!("randperm/pairs={pairs}"), |engine| {
            engine.randperm(pairs, pairs, 0)
        });
        time(criterion, engine, format!("subsample/pairs={pairs}"), |engine| {
            engine.subsample(&scene.0[1], pairs / 10, 0)
        });
        if pairs <= 100_000 {
            time(criterion, engine, format!("candidates/pairs={pairs}"), |engine| {
                engine.candidates(&scene.votes(), 72)
            });
            let candidates = engine.candidates(&scene.votes(), 72).unwrap();
            time(criterion, engine, format!("sphere_counts/pairs={pairs}"), |engine| {
                engine.sphere_counts(&candidates, &Sphere::default(), tolerance)
            });
        }
    }
    for (votes, scene) in concentrations(10_000) {
        let candidates = engine.candidates(&scene.votes(), 72).unwrap();
        for points in SPHERES {
            let sphere = Sphere::fibonacci(points).unwrap();
            time(criterion, engine, format!("sphere_counts/sphere={points}/{votes}"), |engine| {
                engine.sphere_counts(&candidates, &sphere, tolerance)
            });
        }
    }
}

fn fused(criterion: &mut Criterion, engine: &mut Engine) {
    for pairs in PAIRS {
        let (scene, options) =
            (Scene::new(pairs, 1).upload(engine), on_sphere(480).subsample(pairs));
        time(criterion, engine, format!("direction/pairs={pairs}"), |engine| {
            engine.direction(&scene.votes(), &options)
        });
    }
    for (votes, scene) in concentrations(100_000) {
        let scene = scene.upload(engine);
        for points in SPHERES {
            let options = on_sphere(points);
            time(criterion, engine, format!("direction/sphere={points}/{votes}"), |engine| {
                engine.direction(&scene.votes(), &options)
            });
        }
    }
    let scenes: Vec<_> = (0..64).map(|seed| Scene::new(100_000, seed).upload(engine)).collect();
    for objects in [8, 64] {
        let (votes, options): (Vec<_>, _) =
            (scenes[..objects].iter().map(|scene| scene.votes()).collect(), on_sphere(480));
        time(criterion, engine, format!("direction_batch/objects={objects}"), |engine| {
            engine.direction_batch(&votes, &options)
        });
    }
}

fn fits(criterion: &mut Criterion, engine: &mut Engine) {
    for pairs in PAIRS {
        let (scene, options) =
            (Scene::new(pairs, 1).upload(engine), DirectionOptions::default().subsample(pairs));
        time(criterion, engine, format!("cones/pairs={pairs}"), |engine| {
            engine.direction(&scene.votes(), &options)
        });
        let matched = Matched::new(pairs, 0.9, 1);
        let [source, target] =
            [&matched.source, &matched.target].map(|rows| engine.upload(rows).unwrap());
        time(criterion, engine, format!("rotation/rows={pairs}"), |engine| {
            engine.rotation(&Matches::new(&source, &target)?, &Default::default())
        });
    }
    for (votes, scene) in concentrations(100_000) {
        let scene = scene.upload(engine);
        time(criterion, engine, format!("cones/{votes}"), |engine| {
            engine.direction(&scene.votes(), &Default::default())
        });
    }
    let mut random = Random::new(1);
    let rows = random.rotation();
    let points =
        [[1.0, 1.0, 0.01], [1.0, 1.0, 0.5]].map(|size| random.block(50_000, size, &rows)).concat();
    let points = engine.upload(&points).unwrap();
    for top in [1, 3] {
        time(criterion, engine, format!("plane/top={top}"), |engine| {
            engine.plane(&points, &PlaneOptions::default().top(top))
        });
    }
}

fn poses(criterion: &mut Criterion, engine: &mut Engine) {
    let (cones, classic) =
        (PoseOptions::default(), PoseOptions::default().classic(Classic::default()));
    for pairs in [10_000, 100_000] {
        let predicted = Predicted::new(pairs, 0.5, 1);
        let arrays = predicted.upload(engine, &predicted.noisy_logits(1));
        let given = arrays.predictions();
        let pose = *engine.pose(&given, &cones).unwrap().best().unwrap();
        let name = |stage: &str| format!("pose/{stage}/pairs={pairs}");
        time(criterion, engine, name("draw_values"), |engine| engine.draw_values(&given, 0));
        time(criterion, engine, name("centre_grid"), |engine| engine.centre_grid(&given, &classic));
        time(criterion, engine, name("back_vote"), |engine| {
            engine.back_vote(&given, pose.translation, &classic)
        });
        time(criterion, engine, name("signs_and_size"), |engine| {
            engine.signs_and_size(&given, [0.0, 1.0, 0.0], [1.0, 0.0, 0.0])
        });
        time(criterion, engine, name("inliers"), |engine| {
            engine.pose_inliers(&given, &pose, &cones)
        });
        time(criterion, engine, name("classic"), |engine| engine.pose(&given, &classic));
        time(criterion, engine, name("default"), |engine| engine.pose(&given, &cones));

        let mapped = Mapped::new(pairs, 0.01, 0.9, 1);
        let [points, coords] =
            [&mapped.points, &mapped.coords].map(|rows| engine.upload(rows).unwrap());
        time(criterion, engine, format!("pose/align/points={pairs}"), |engine| {
            engine.align(&Coordinates::new(&points, &coords)?, &Default::default())
        });
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(400))
        .sample_size(10)
        .nresamples(2000)
        .configure_from_args();
    let gpu = Engine::cuda(0).inspect_err(|reason| eprintln!("no GPU benchmarks: {reason}"));
    for mut engine in std::iter::once(Engine::cpu()).chain(gpu) {
        eprintln!("{engine:?}");
        stages(&mut criterion, &mut engine);
        fused(&mut criterion, &mut engine);
        fits(&mut criterion, &mut engine);
        poses(&mut criterion, &mut engine);
    }
    criterion.final_summary();
}
