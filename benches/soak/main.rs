//! A million mixed calls on one engine: each must give the CPU's answer or error to the bit, and memory
//! must stay flat. It exits with 1 otherwise.
//!
//! `cargo bench --bench soak -- [--gpu | --cpu] [--calls N]`. With neither flag it takes the GPU if there
//! is one. It needs no data.

#[path = "../../tests/common/mod.rs"]
mod common;
#[path = "../timing/heap.rs"]
mod heap;
mod memory;
#[path = "../../tests/pool/mod.rs"]
mod pool;
mod traffic;

use std::process::ExitCode;
use std::time::Instant;

use cudarc::driver::CudaContext;
use memory::Usage;
use rotvote::{Device, Engine, Stream};
use traffic::{Stock, Traffic};

/// The good cases of each family.
const SIZES: usize = 16;

fn main() -> ExitCode {
    heap::start_counting();
    let verdict = arguments().and_then(|(engine, calls)| {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| soak(engine, calls)))
            .unwrap_or_else(|_| Err("it panicked".into()))
    });
    match &verdict {
        Ok(()) => println!("soak passed"),
        Err(reason) => println!("soak FAILED: {reason}"),
    }
    ExitCode::from(u8::from(verdict.is_err()))
}

fn arguments() -> Result<(Engine, usize), String> {
    let (mut open, mut calls) = (Engine::auto as fn() -> _, 1_000_000);
    let mut arguments = std::env::args().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--gpu" => open = || Engine::cuda(0),
            "--cpu" => open = || Ok(Engine::cpu()),
            "--calls" => {
                let count = arguments.next().and_then(|count| count.parse().ok());
                calls = count.filter(|&count| count >= 10).ok_or("--calls needs 10 or more")?;
            }
            // Cargo adds this.
            "--bench" => {}
            _ => return Err(format!("{argument}; expected --gpu, --cpu or --calls N")),
        }
    }
    Ok((open().map_err(|error| error.to_string())?, calls))
}

fn soak(mut engine: Engine, calls: usize) -> Result<(), String> {
    let start = Instant::now();
    println!("{engine:?}");
    let context = (engine.device() != Device::Cpu).then(|| CudaContext::new(0).unwrap());
    let streams: Vec<_> = context
        .iter()
        .flat_map(|context| [(); 2].map(|()| context.new_stream().unwrap()))
        .collect();

    let families = pool::families(SIZES);
    let stocks: Vec<_> = families.iter().map(|family| Stock::new(family, &mut engine)).collect();
    let (good, bad) = families
        .iter()
        .fold((0, 0), |(good, bad), family| (good + family.good.len(), bad + family.bad.len()));
    println!("{good} good and {bad} bad cases, solved on the CPU in {:.1?}", start.elapsed());

    let mut traffic = Traffic::new(engine, &stocks, streams.iter().map(Stream::from).collect());
    let measure = |name: &str, traffic: &Traffic| {
        let usage = Usage::now(traffic.engine(), context.as_deref());
        let (seconds, faults) = (start.elapsed().as_secs_f64(), traffic.faults());
        println!("{name:>9} {seconds:>7.1} {faults:>7} {usage}");
        usage
    };
    println!("{:>9} {:>7} {:>7} {}", "calls", "s", "faults", Usage::HEADING);
    traffic.warm_up();
    let (warm, mut growth) = (measure("warm-up", &traffic), None);
    for tenth in 1..=10 {
        traffic.run(calls * tenth / 10 - calls * (tenth - 1) / 10);
        let usage = measure(&(calls * tenth / 10).to_string(), &traffic);
        growth = growth.or(usage.growth_since(&warm));
    }
    traffic.print_summary();

    let wrong = (traffic.faults() != 0).then(|| format!("{} wrong outcomes", traffic.faults()));
    let reasons: Vec<_> = wrong.into_iter().chain(growth).collect();
    if reasons.is_empty() { Ok(()) } else { Err(reasons.join("; ")) }
}
