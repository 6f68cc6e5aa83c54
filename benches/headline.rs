//! The figures of `docs/performance.md`: the median wall time of single calls, and memory.
//!
//!     cargo bench --bench headline -- [--gpu] [FOLDER]
//!
//! `FOLDER` is where a script in `benches/baseline` left its inputs and times. The same inputs are
//! then used here, and the speed-ups are printed. `--gpu` leaves out the CPU.

#[path = "../tests/common/mod.rs"]
mod common;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use common::{Resident, Scene};
use rotvote::io::read_npy;
use rotvote::{Classic, Device, DirectionOptions, Engine, PlaneOptions, Sphere};

/// Prints the median and the 99th percentile, and the speed-up over each of `baselines`.
fn time<T>(
    name: &str,
    baselines: &serde_json::Value,
    mut job: impl FnMut(u64) -> rotvote::Result<T>,
) {
    let start = Instant::now();
    job(0).unwrap();
    let first = start.elapsed();
    let mut times = Vec::new();
    while times.len() < 20 || start.elapsed() < first + Duration::from_millis(300) {
        let call = Instant::now();
        job(times.len() as u64).unwrap();
        times.push(call.elapsed().as_secs_f64() * 1e6);
    }
    times.sort_by(f64::total_cmp);
    let (median, tail) = (times[times.len() / 2], times[times.len() * 99 / 100]);
    print!(
        "  {name:<22} {median:>9.1} µs   99% {tail:>9.1} µs   first {:>7.2} ms",
        first.as_secs_f64() * 1e3
    );
    for (baseline, time) in baselines.as_object().into_iter().flatten() {
        print!("   {:.0}x {baseline}", time.as_f64().unwrap() / median);
    }
    println!();
}

fn saved_scene(folder: &Path) -> Scene {
    let read = |name: &str| read_npy(folder.join(name)).unwrap();
    Scene {
        truth: [0.0; 3],
        points: read("points.npy").to_vec().unwrap(),
        pairs: read("pairs.npy").to_vec().unwrap(),
        angles: read("angles.npy").to_vec().unwrap(),
    }
}

fn measure(mut engine: Engine, scene: &Scene, folder: Option<&Path>) {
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
        println!("  workspace so far       {:>9.2} MB", engine.workspace_bytes() as f64 / 1e6);
    }
    time("classic, from host", none, |seed| {
        engine.direction(&scene.votes(), &classic.clone().seed(seed))
    });
    time("one vote", none, |seed| {
        engine.direction(&one_vote(&resident), &classic.clone().seed(seed))
    });
    time("plane", none, |seed| engine.plane(&resident.0[0], &PlaneOptions::default().seed(seed)));
    println!("  workspace in all       {:>9.2} MB", engine.workspace_bytes() as f64 / 1e6);
}

/// The least job there is, which shows the fixed cost of a call.
fn one_vote(scene: &Resident) -> rotvote::PairVotes<'_> {
    let first =
        |array, width: usize| rotvote::View::from(array).strided(0, &[width], &[1]).unwrap();
    rotvote::PairVotes::new(&scene.0[0], first(&scene.0[1], 2), first(&scene.0[2], 1)).unwrap()
}

fn main() {
    let folder = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).map(PathBuf::from);
    let folder = folder.filter(|folder| folder.is_dir());
    let scene = folder.as_deref().map_or_else(|| Scene::new(100_000, 1), saved_scene);
    if std::env::args().any(|arg| arg == "--gpu") {
        return measure(Engine::cuda(0).unwrap(), &scene, folder.as_deref());
    }
    let gpu = Engine::cuda(0).inspect_err(|reason| eprintln!("no GPU figures: {reason}"));
    for engine in gpu.into_iter().chain([Engine::cpu()]) {
        measure(engine, &scene, folder.as_deref());
    }
}
