//! The main table of `docs/performance.md`: every job at its usual size, and at ten times that.
//!
//!     cargo bench --bench jobs -- [--gpu] [--once] [FOLDER] [JOB...]
//!
//! `FOLDER` is as for the `poses` benchmark. `--gpu` leaves out the CPU, and `--once` marks a single call of
//! the usual size for a profiler, as `benches/floors.py` needs. It needs the real data.

#[path = "../../tests/common/mod.rs"]
mod common;
#[path = "../timing/heap.rs"]
mod heap;
#[cfg(feature = "cuda")]
mod launch;
#[path = "../timing/mod.rs"]
mod timing;
mod workloads;

use std::time::{Duration, Instant};

use rotvote::{Device, Engine};
use timing::Timing;
use workloads::{JOBS, Prepare};

/// Each size gets a new engine, so that its workspace and its cold start are its own.
fn measure(open: fn() -> Engine, name: &str, prepare: Prepare) {
    print!("  {name:<14}");
    for times in [1, 10] {
        // The inputs come from another engine, whose upload is no part of the start.
        let mut call = prepare(&mut open(), times);
        let start = Instant::now();
        let mut engine = open();
        let opening = start.elapsed().as_secs_f64() * 1e6;
        let Timing { first, median, tail } =
            Timing::of(100, Duration::from_millis(200), |seed| call(&mut engine, seed));
        // The CPU's stages also allocate outside the workspace.
        let bytes = match engine.device() {
            Device::Cpu => heap::peak_of(|| call(&mut open(), 0).unwrap()),
            _ => engine.workspace_bytes(),
        };
        let megabytes = bytes as f64 / 1e6;
        print!(" |{median:>11.1}{tail:>11.1}{:>8.1}{megabytes:>8.1}", (opening + first) / 1e3);
    }
    println!();
}

/// Each job gets a new engine, so that a profiler can tell them apart by their streams.
fn profile(open: fn() -> Engine, name: &str, prepare: Prepare) {
    let (mut call, mut engine) = (prepare(&mut open(), 1), open());
    call(&mut engine, 0).unwrap();
    #[cfg(feature = "cuda")]
    let _range = (engine.device() != Device::Cpu).then(|| {
        let context = cudarc::driver::CudaContext::new(0).unwrap();
        (cudarc::driver::Profiler::new().unwrap(), context)
    });
    call(&mut engine, 1).unwrap();
    println!("called {name}");
}

fn main() {
    if common::data("").is_none() {
        return;
    }
    let arguments: Vec<_> = std::env::args().collect();
    let is_named = |name: &str| arguments.iter().any(|argument| argument == name);
    let takes_all = !JOBS.iter().any(|(name, _)| is_named(name));
    for open in timing::engines() {
        let jobs = JOBS.iter().filter(|(name, _)| takes_all || is_named(name));
        // This one keeps the GPU's context, which would otherwise start anew with each engine.
        let start = Instant::now();
        let engine = open();
        println!("{engine:?}, opened in {:.0?}", start.elapsed());
        if is_named("--once") {
            jobs.for_each(|&(name, prepare)| profile(open, name, prepare));
            continue;
        }
        if engine.device() != Device::Cpu {
            #[cfg(feature = "cuda")]
            launch::measure().unwrap();
        }
        let columns = "  median µs     99% µs cold ms      MB";
        println!("  {:<14} |{columns} |{columns}   at ten times the size", "job");
        jobs.for_each(|&(name, prepare)| measure(open, name, prepare));
    }
}
