//! Checks each back end by giving it a job whose answer is known.

use crate::Device;
use crate::{Classic, DirectionOptions, Engine, Found, Mode, PairVotes, Sphere};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::cli::args::{DeviceChoice, Output};
use crate::cli::{FAILED, Outcome};

/// Fails only if the device that was asked for does not work; `auto` is content with the CPU.
pub fn run(args: &Output) -> Outcome {
    let mut cpu = Engine::cpu();
    let expected = exam(&mut cpu);
    let cpu_verdict =
        expected.clone().map(|_| format!("{}; the test job was right", cpu.description()));
    let ordinal =
        if let DeviceChoice::Only(Device::Cuda(ordinal)) = args.device { ordinal } else { 0 };
    let cuda_verdict =
        Engine::cuda(ordinal).map_err(|error| error.to_string()).and_then(|mut gpu| {
            let (found, name) = (exam(&mut gpu), gpu.description());
            match (found, &expected) {
                (Err(problem), _) => Err(format!("{name}: {problem}")),
                (Ok(found), Ok(expected)) if found != *expected => {
                    Err(format!("{name}: its results differ from the CPU's. {REMEDY}"))
                }
                _ => Ok(format!("{name}; a kernel ran and its answer was right")),
            }
        });

    let (device, works) = match (args.device, cuda_verdict.is_ok()) {
        (DeviceChoice::Only(Device::Cpu), _) | (DeviceChoice::Auto, false) => {
            ("cpu".into(), cpu_verdict.is_ok())
        }
        (_, usable) => (format!("cuda:{ordinal}"), usable),
    };
    let version = env!("CARGO_PKG_VERSION");
    let text = if args.json {
        let entry = |verdict: &Result<String, String>| {
            let (Ok(reason) | Err(reason)) = verdict;
            json!({ "usable": verdict.is_ok(), "reason": reason })
        };
        let (cpu, cuda) = (entry(&cpu_verdict), entry(&cuda_verdict));
        format!("{}\n", json!({ "version": version, "device": device, "cpu": cpu, "cuda": cuda }))
    } else {
        let entry = |verdict: Result<String, String>| match verdict {
            Ok(reason) => format!("usable: {reason}"),
            Err(reason) => format!("not usable: {reason}"),
        };
        let (cpu, cuda) = (entry(cpu_verdict), entry(cuda_verdict));
        format!("version: {version}\ndevice:  {device}\ncpu:     {cpu}\ncuda:    {cuda}\n")
    };
    Outcome { text, status: if works { 0 } else { FAILED } }
}

const REMEDY: &str =
    "Update the driver or rebuild with NVCC=none, and report it if that does not help.";

/// Votes by both methods for one of the sphere's own points, which must then win.
fn exam(engine: &mut Engine) -> Result<[Found<Mode>; 2], String> {
    let truth = Sphere::default().points().nth(137).unwrap_or_default();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let points: Vec<[f64; 3]> = (0..4000).map(|_| rng.random()).collect();
    let pairs: Vec<[usize; 2]> = (0..2000).map(|pair| [2 * pair, 2 * pair + 1]).collect();
    let angle = |&[i, j]: &[usize; 2]| {
        let axis = [0, 1, 2].map(|k| points[i][k] - points[j][k]);
        let dot = |other: [f64; 3]| (0..3).map(|k| axis[k] * other[k]).sum::<f64>();
        (dot(truth) / dot(axis).sqrt()).acos()
    };
    let angles: Vec<f64> = pairs.iter().map(angle).collect();

    let options =
        DirectionOptions::default().subsample(1500).classic(Classic::default().keep_counts(true));
    let found = PairVotes::new(&points, &pairs, &angles).and_then(|votes| {
        Ok([engine.direction(&votes, &options)?, engine.direction(&votes, &Default::default())?])
    });
    let is_right = |found: &Found<Mode>| {
        found.best().is_some_and(|mode| (0..3).all(|k| (mode.direction[k] - truth[k]).abs() < 1e-4))
    };
    match found {
        Ok(found) if found.iter().all(is_right) => Ok(found),
        Ok(_) => Err(format!("the test job gave a wrong answer. {REMEDY}")),
        Err(error) => Err(format!("the test job failed: {error}")),
    }
}
