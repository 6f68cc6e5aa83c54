//! Checks each back end by giving it jobs whose answers are known.

mod exams;

use exams::{EXAMS, Exam, Sample};
use serde_json::json;

use crate::cli::args::{DeviceChoice, Output};
use crate::cli::{FAILED, Outcome};
use crate::{Device, Engine};

/// Fails only if the device that was asked for does not work; `auto` is content with the CPU.
pub fn run(args: &Output) -> Outcome {
    let ordinal =
        if let DeviceChoice::Only(Device::Cuda(ordinal)) = args.device { ordinal } else { 0 };
    let (mut cpu, gpu, sample) = (Engine::cpu(), Engine::cuda(ordinal), Sample::new());
    // Someone who only wants to know why there is no GPU should not wait for every job.
    let is_thorough = gpu.is_ok() || args.device == DeviceChoice::Only(Device::Cpu);
    let exams = if is_thorough { &EXAMS[..] } else { &EXAMS[..1] };
    let passed =
        if is_thorough { "every job's answer was right" } else { "the test job was right" };

    let expected = sit(&mut cpu, exams, &sample);
    let cpu_verdict = expected.clone().map(|_| format!("{}; {passed}", cpu.description()));
    let cuda_verdict = gpu.map_err(|error| error.to_string()).and_then(|mut gpu| {
        let name = gpu.description();
        let papers =
            sit(&mut gpu, exams, &sample).map_err(|problem| format!("{name}: {problem}"))?;
        let mut compared = exams.iter().zip(papers.iter().zip(expected.iter().flatten()));
        match compared.find(|(_, (own, other))| own != other) {
            Some(((job, _), _)) => {
                Err(format!("{name}: its results differ from the CPU's in `{job}`. {REMEDY}"))
            }
            None => Ok(format!("{name}; {passed}")),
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

/// What each job returned, or the first fault.
fn sit(
    engine: &mut Engine,
    exams: &[(&str, Exam)],
    sample: &Sample,
) -> Result<Vec<String>, String> {
    let paper = |(job, exam): &(&str, Exam)| match exam(engine, sample) {
        Ok(Some(paper)) => Ok(paper),
        Ok(None) => Err(format!("the test job gave a wrong answer in `{job}`. {REMEDY}")),
        Err(error) => Err(format!("the test job failed in `{job}`: {error}")),
    };
    exams.iter().map(paper).collect()
}
