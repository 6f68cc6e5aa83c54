//! The timer, the command line and the saved inputs that the headline benchmarks share.
#![allow(dead_code)]

use std::fmt::Debug;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rotvote::Engine;
use rotvote::io::{read_config, read_npy};

use crate::common::objects::{Predicted, Uploaded};

/// In microseconds: the first call, and the median and the 99th percentile of the later ones.
pub struct Timing {
    pub first: f64,
    pub median: f64,
    pub tail: f64,
}

impl Timing {
    /// Calls `job` with new seeds for at least `period`, and `calls` times unless that takes ten periods.
    pub fn of<T, E: Debug>(
        calls: usize,
        period: Duration,
        mut job: impl FnMut(u64) -> Result<T, E>,
    ) -> Self {
        let mut timed = |seed: usize| {
            let call = Instant::now();
            job(seed as u64).unwrap();
            call.elapsed().as_secs_f64() * 1e6
        };
        let (first, start, mut times) = (timed(0), Instant::now(), Vec::new());
        while times.len() < 5
            || start.elapsed() < if times.len() < calls { 10 * period } else { period }
        {
            times.push(timed(times.len()));
        }
        times.sort_by(f64::total_cmp);
        Self { first, median: times[times.len() / 2], tail: times[times.len() * 99 / 100] }
    }
}

/// Prints the times, and the speed-up over each of `baselines`.
pub fn time<T>(
    name: &str,
    baselines: &serde_json::Value,
    job: impl FnMut(u64) -> rotvote::Result<T>,
) {
    let Timing { first, median, tail } = Timing::of(5, Duration::from_millis(300), job);
    print!("  {name:<30} {median:>9.1} µs   99% {tail:>9.1} µs   first {:>7.2} ms", first / 1e3);
    for (baseline, time) in baselines.as_object().into_iter().flatten() {
        print!("   {:.0}x {baseline}", time.as_f64().unwrap() / median);
    }
    println!();
}

pub fn workspace(engine: &Engine) {
    println!("  workspace so far               {:>9.2} MB", engine.workspace_bytes() as f64 / 1e6);
}

/// Where a baseline left its inputs and times.
pub fn folder() -> Option<PathBuf> {
    let arguments = std::env::args().skip(1).filter(|arg| !arg.starts_with('-'));
    arguments.map(PathBuf::from).find(|folder| folder.is_dir())
}

/// The network's output that is in the [`folder`], or else a simulated one.
pub fn predictions(engine: &mut Engine) -> Uploaded {
    let Some(folder) = folder() else {
        let predicted = Predicted::new(100_000, 0.5, 1);
        return predicted.upload(engine, &predicted.noisy_logits(1));
    };
    let read = |name| engine.upload(&read_npy(folder.join(name)).unwrap()).unwrap();
    Uploaded(
        ["points.npy", "normals.npy", "pairs.npy", "outputs.npy"].map(read),
        read_config(folder.join("config.yaml")).unwrap(),
    )
}

/// Ways to open the GPU, if there is one, and the CPU, unless `--gpu` was given.
pub fn engines() -> impl Iterator<Item = fn() -> Engine> {
    let only_gpu = std::env::args().any(|arg| arg == "--gpu");
    let has_gpu = only_gpu
        || Engine::cuda(0).inspect_err(|reason| eprintln!("no GPU figures: {reason}")).is_ok();
    let engines: [(bool, fn() -> Engine); 2] =
        [(has_gpu, || Engine::cuda(0).unwrap()), (!only_gpu, Engine::cpu)];
    engines.into_iter().filter_map(|(wanted, open)| wanted.then_some(open))
}
