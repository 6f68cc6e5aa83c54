//! The command line's grammar.

use std::path::PathBuf;

use clap::{Parser, Subcommand, ValueEnum, value_parser};

/// Finds directions and planes in point clouds by voting, on the GPU or the CPU.
#[derive(Parser)]
#[command(name = "rotvote", version)]
#[command(after_help = "Exit status: 0 done, 1 error, 2 usage, 3 no consensus.")]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a job on the GPU and check its answer, or say what stands in the way
    Doctor(Output),
    /// Find the direction that pairs of points and their angles agree on
    Direction(Direction),
    /// Find a cloud's dominant plane
    Plane(Plane),
}

#[derive(clap::Args)]
pub struct Direction {
    /// The cloud: NPY or KITTI .bin
    #[arg(long, value_name = "CLOUD")]
    pub points: PathBuf,
    /// Indices into the cloud, of shape [n, 2]
    #[arg(long, value_name = "NPY")]
    pub pairs: PathBuf,
    /// The angle in radians between each pair's axis and the wanted direction
    #[arg(long, value_name = "NPY")]
    pub angles: PathBuf,
    /// A weight for each pair; classic voting skips those of weight zero and counts the rest alike
    #[arg(long, value_name = "NPY")]
    pub weights: Option<PathBuf>,
    #[command(flatten)]
    pub voting: Voting,
}

#[derive(clap::Args)]
pub struct Plane {
    /// The cloud: NPY or KITTI .bin
    pub cloud: PathBuf,
    #[command(flatten)]
    pub voting: Voting,
}

#[derive(clap::Args)]
pub struct Output {
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto", value_parser = device)]
    pub device: DeviceChoice,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(clap::Args)]
pub struct Voting {
    #[command(flatten)]
    pub output: Output,
    /// The voting method
    #[arg(long)]
    pub method: Option<Method>,
    /// How many pairs vote; for a plane, `all` is one for each point [default: 10000]
    #[arg(long, value_name = "N|all", value_parser = subsample)]
    pub subsample: Option<usize>,
    /// Chooses the pairs that vote
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Time N warm calls, with the inputs on the device and the answer on the host
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub repeat: Option<u32>,
    #[command(flatten)]
    pub classic: ClassicFlags,
}

#[derive(clap::Args)]
#[group(multiple = true, requires = "method")]
#[command(next_help_heading = "With --method classic")]
pub struct ClassicFlags {
    /// Candidates round each cone [default: 72]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub steps: Option<u32>,
    /// Points of the Fibonacci sphere [default: 480]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(2..))]
    pub sphere: Option<u32>,
    /// The radius of each sphere point's cap [default: 1.5]
    #[arg(long, value_name = "DEG", value_parser = degrees)]
    pub tolerance: Option<f64>,
    /// Write each sphere point's count to this file
    #[arg(long, value_name = "OUT.npy")]
    pub counts: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Method {
    /// CPPF's: steps round each cone, counted on a sphere
    Classic,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda(usize),
}

fn device(text: &str) -> Result<DeviceChoice, &'static str> {
    match text.to_lowercase().as_str() {
        "auto" => Some(DeviceChoice::Auto),
        "cpu" => Some(DeviceChoice::Cpu),
        "cuda" => Some(DeviceChoice::Cuda(0)),
        other => other.strip_prefix("cuda:").and_then(|n| n.parse().ok()).map(DeviceChoice::Cuda),
    }
    .ok_or("expected auto, cpu, cuda or cuda:N")
}

/// `all` is `usize::MAX`, as in the library.
fn subsample(text: &str) -> Result<usize, &'static str> {
    if text.eq_ignore_ascii_case("all") {
        return Ok(usize::MAX);
    }
    text.parse().ok().filter(|&n| n > 0).ok_or("expected a positive whole number, or all")
}

/// Returns radians.
fn degrees(text: &str) -> Result<f64, &'static str> {
    let degrees = text.parse().ok().filter(|&degrees| degrees > 0.0 && degrees <= 180.0);
    degrees.map(f64::to_radians).ok_or("expected degrees, more than 0 and at most 180")
}
