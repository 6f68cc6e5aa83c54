//! The timer and the command line that the headline benchmarks share.
#![allow(dead_code)]

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rotvote::Engine;

/// Prints the median and the 99th percentile, and the speed-up over each of `baselines`.
pub fn time<T>(
    name: &str,
    baselines: &serde_json::Value,
    mut job: impl FnMut(u64) -> rotvote::Result<T>,
) {
    let start = Instant::now();
    job(0).unwrap();
    let first = start.elapsed();
    let mut times = Vec::new();
    while times.len() < 5 || start.elapsed() < first + Duration::from_millis(300) {
        let call = Instant::now();
        job(times.len() as u64).unwrap();
        times.push(call.elapsed().as_secs_f64() * 1e6);
    }
    times.sort_by(f64::total_cmp);
    let (median, tail) = (times[times.len() / 2], times[times.len() * 99 / 100]);
    print!(
        "  {name:<30} {median:>9.1} µs   99% {tail:>9.1} µs   first {:>7.2} ms",
        first.as_secs_f64() * 1e3
    );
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
    let folder = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).map(PathBuf::from);
    folder.filter(|folder| folder.is_dir())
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
