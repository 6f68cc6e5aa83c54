//! The command line's grammar.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::Device;
use clap::error::ErrorKind;
use clap::{ArgGroup, CommandFactory, Parser, Subcommand, ValueEnum, value_parser};

/// Finds directions, planes, rotations and object poses by voting, on the GPU or the CPU.
#[derive(Parser)]
#[command(name = "rotvote", version)]
#[command(after_help = "Exit status: 0 done, 1 error, 2 usage, 3 no consensus.")]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run every job on the GPU and check its answer, or say what stands in the way
    Doctor(Output),
    /// Count the points of a cloud or mesh, and print their bounds
    Info(crate::cli::info::Info),
    /// Find the direction that pairs of points and their angles agree on
    Direction(Direction),
    /// Find a cloud's largest planes
    Plane(Plane),
    /// Find the rotation that takes most source vectors to their targets
    Rotation(Rotation),
    /// Find an object's rotation, position and size, from its CAD model or with a network
    Pose(Box<Pose>),
    /// Prepare a CAD model for `pose --model`, and save it
    Prepare(crate::cli::model::Prepare),
    /// Find the objects in every image of a BOP data set, and write BOP's results file
    Bop(crate::cli::bop::Bop),
}

impl Args {
    /// Like `try_parse_from`, and it is also an error if a flag does not go with the method.
    pub fn checked(words: impl IntoIterator<Item = OsString>) -> Result<Self, clap::Error> {
        let args = Self::try_parse_from(words)?;
        let conflict = |message| Err(Self::command().error(ErrorKind::ArgumentConflict, message));
        let (voting, classic_flags, cone_flags) = match &args.command {
            Command::Doctor(_) | Command::Info(_) | Command::Prepare(_) | Command::Bop(_) => {
                return Ok(args);
            }
            Command::Direction(args) => {
                let flags = [
                    ("--near", args.prior.near.is_some()),
                    ("--axial", args.axial),
                    ("--noise", args.noise.is_some()),
                    ("--equal-mass", args.equal_mass),
                ];
                (&args.voting, args.classic.given().to_vec(), flags.to_vec())
            }
            Command::Plane(args) => (
                &args.voting,
                args.classic.given().to_vec(),
                vec![("--near", args.prior.near.is_some())],
            ),
            Command::Rotation(args) => (&args.voting, Vec::new(), vec![("rotation", true)]),
            Command::Pose(args) if args.classic.counts.is_some() => {
                return conflict("--counts is for direction and plane".into());
            }
            Command::Pose(args)
                if args.model.is_some()
                    && args.voting.subsample.is_some_and(|n| n != usize::MAX) =>
            {
                return conflict("--model draws nothing, so --subsample can only be all".into());
            }
            Command::Pose(args) => (
                &args.voting,
                args.classic.given().to_vec(),
                vec![("--coords", args.coords.is_some()), ("--model", args.model.is_some())],
            ),
        };
        let (misplaced, needed) = match voting.method {
            Method::Cone => (classic_flags, "classic"),
            Method::Classic => (cone_flags, "cone"),
        };
        match misplaced.into_iter().find(|(_, given)| *given) {
            Some((name, _)) => conflict(format!("{name} needs --method {needed}")),
            None => Ok(args),
        }
    }
}

#[derive(clap::Args)]
pub struct Direction {
    /// The cloud: PLY, PCD, XYZ, CSV, PTS, NPY, KITTI .bin, OBJ or STL
    #[arg(long, value_name = "CLOUD", required_unless_present = "axes")]
    pub points: Option<PathBuf>,
    /// Indices into the cloud, of shape [n, 2]
    #[arg(long, value_name = "NPY", required_unless_present = "axes")]
    pub pairs: Option<PathBuf>,
    /// The votes' axes, of shape [n, 3], in place of --points and --pairs
    #[arg(long, value_name = "NPY", conflicts_with_all = ["points", "pairs"])]
    pub axes: Option<PathBuf>,
    /// The angle in radians between each axis and the wanted direction
    #[arg(long, value_name = "NPY")]
    pub angles: PathBuf,
    /// A weight for each vote; classic voting skips those of weight zero and counts the rest alike
    #[arg(long, value_name = "NPY")]
    pub weights: Option<PathBuf>,
    /// Divide each weight by max(sin angle, 0.1), as suits a network's output
    #[arg(long)]
    pub equal_mass: bool,
    /// Count a direction and its opposite as one
    #[arg(long)]
    pub axial: bool,
    /// The standard deviation of the inliers' angles [default: from the data]
    #[arg(long, value_name = "DEG", value_parser = noise)]
    pub noise: Option<f64>,
    #[command(flatten)]
    pub prior: Prior,
    #[command(flatten)]
    pub voting: Voting,
    #[command(flatten)]
    pub classic: ClassicFlags,
}

#[derive(clap::Args)]
pub struct Plane {
    /// The cloud: PLY, PCD, XYZ, CSV, PTS, NPY, KITTI .bin, OBJ or STL
    pub cloud: PathBuf,
    /// The greatest distance of an inlier from its plane [default: from the data]
    #[arg(long, value_name = "METRES", value_parser = length)]
    pub band: Option<f64>,
    /// Write, for each point, the number of the first plane that it lies in, or 0
    #[arg(long, value_name = "OUT.npy")]
    pub inliers: Option<PathBuf>,
    #[command(flatten)]
    pub prior: Prior,
    #[command(flatten)]
    pub voting: Voting,
    #[command(flatten)]
    pub classic: ClassicFlags,
}

#[derive(clap::Args)]
pub struct Rotation {
    /// Vectors of shape [n, 3]; only their directions count
    #[arg(long, value_name = "NPY")]
    pub source: PathBuf,
    /// What each of them is matched with
    #[arg(long, value_name = "NPY")]
    pub target: PathBuf,
    /// A weight for each match
    #[arg(long, value_name = "NPY")]
    pub weights: Option<PathBuf>,
    /// The standard deviation of the inliers' error along each axis [default: from the data]
    #[arg(long, value_name = "DEG", value_parser = noise)]
    pub noise: Option<f64>,
    /// Write, for each match, the number of the first rotation that it fits, or 0
    #[arg(long, value_name = "OUT.npy")]
    pub inliers: Option<PathBuf>,
    #[command(flatten)]
    pub voting: Voting,
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("votes").required(true))]
pub struct Pose {
    /// The object's mesh (PLY, OBJ or STL) or cloud, or a model that `prepare` saved
    #[arg(long, value_name = "MESH", group = "votes", conflicts_with_all = ["pairs", "pair_count", "normals", "config", "rigid", "scale", "weights", "inliers"])]
    pub model: Option<PathBuf>,
    /// A CPPF checkpoint folder, with .hydra/config.yaml
    #[arg(long, value_name = "DIR", group = "votes", conflicts_with_all = ["pairs", "normals", "config", "rigid", "scale", "weights", "inliers"])]
    pub network: Option<PathBuf>,
    /// How many random pairs the network sees [default: 100000]
    #[arg(long, value_name = "N", conflicts_with_all = ["outputs", "coords"], value_parser = value_parser!(u32).range(1..))]
    pub pair_count: Option<u32>,
    /// A CPPF network's logits for each pair, or nine plain values
    #[arg(long, value_name = "NPY", group = "votes", requires_all = ["pairs", "normals", "config"])]
    pub outputs: Option<PathBuf>,
    /// Each point's position in the object's frame; with --pairs, those of both ends of each pair
    #[arg(long, value_name = "NPY", group = "votes")]
    pub coords: Option<PathBuf>,
    /// Indices into the cloud, of shape [n, 2]
    #[arg(long, value_name = "NPY")]
    pub pairs: Option<PathBuf>,
    /// The normals that the network saw
    #[arg(long, value_name = "NPY", conflicts_with = "coords")]
    pub normals: Option<PathBuf>,
    /// The network's .hydra/config.yaml
    #[arg(long, value_name = "YAML", conflicts_with = "coords")]
    pub config: Option<PathBuf>,
    /// The coordinates are in metres; the same as --scale 1
    #[arg(long, conflicts_with_all = ["outputs", "scale"])]
    pub rigid: bool,
    /// The length of a unit of the coordinates [default: from the data]
    #[arg(long, value_name = "METRES", value_parser = length, conflicts_with = "outputs")]
    pub scale: Option<f64>,
    /// A weight for each point; with --coords and --pairs, for each pair
    #[arg(long, value_name = "NPY")]
    pub weights: Option<PathBuf>,
    /// Write, for each point, the number of the first pose that it supports, or 0
    #[arg(long, value_name = "OUT.npy")]
    pub inliers: Option<PathBuf>,
    #[command(flatten)]
    pub voting: Voting,
    #[command(flatten)]
    pub scene: SceneFlags,
    #[command(flatten)]
    pub locate: crate::cli::model::LocateFlags,
    #[command(flatten)]
    pub classic: ClassicFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Scene", group = ArgGroup::new("source").required(true))]
pub struct SceneFlags {
    /// The cloud: PLY, PCD, XYZ, CSV, PTS, NPY, KITTI .bin, OBJ or STL
    #[arg(long, value_name = "CLOUD", group = "source", conflicts_with_all = ["intrinsics", "depth_unit", "depth_range", "mask", "image"])]
    pub points: Option<PathBuf>,
    /// Where the sensor was that took the cloud, for --model and --network [default: 0,0,0]
    #[arg(long, value_name = "x,y,z", value_parser = numbers::<3>, allow_hyphen_values = true, conflicts_with_all = ["depth", "outputs", "coords"])]
    pub viewpoint: Option<[f64; 3]>,
    /// A depth image: 16-bit PNG, or NPY
    #[arg(long, value_name = "PNG", group = "source", requires = "intrinsics")]
    pub depth: Option<PathBuf>,
    /// The camera's, in pixels
    #[arg(long, value_name = "fx,fy,cx,cy", value_parser = numbers::<4>, allow_hyphen_values = true)]
    pub intrinsics: Option<[f64; 4]>,
    /// The length of one unit of depth [default: 0.001; for floats, 1]
    #[arg(long, value_name = "METRES", value_parser = length)]
    pub depth_unit: Option<f64>,
    /// Use only depths between these, in metres
    #[arg(long, value_name = "near,far", value_parser = numbers::<2>)]
    pub depth_range: Option<[f64; 2]>,
    /// Use only the pixels that are not zero in this image
    #[arg(long, value_name = "PNG")]
    pub mask: Option<PathBuf>,
    /// Use only those that have this value
    #[arg(long, value_name = "N", requires = "mask")]
    pub label: Option<u32>,
    /// A colour image of the same view, for --plot to draw over
    #[arg(long, value_name = "PNG", requires = "plot")]
    pub image: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Prior {
    /// Look only near this direction, such as gravity
    #[arg(long, value_name = "x,y,z", value_parser = vector, allow_hyphen_values = true)]
    pub near: Option<[f64; 3]>,
    /// How near
    #[arg(long, value_name = "DEG", value_parser = degrees, requires = "near", default_value = "30")]
    pub within: f64,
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
    #[arg(long, default_value = "cone", ignore_case = true)]
    pub method: Method,
    /// The most results to print
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = value_parser!(u32).range(1..))]
    pub top: u32,
    /// How many votes count; for a plane, `all` is a pair for each point [default: 10000; --coords: 32768; rotation and --model: all]
    #[arg(long, value_name = "N|all", value_parser = subsample)]
    pub subsample: Option<usize>,
    /// Chooses the votes
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Time N warm calls, with the inputs on the device and the answer on the host
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub repeat: Option<u32>,
    /// Draw the results over a map of the votes, or a pose over its cloud, as .png or .svg
    #[arg(long, value_name = "FILE", value_parser = picture)]
    pub plot: Option<PathBuf>,
}

#[derive(clap::Args)]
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
    /// Write each sphere point's count to this file (direction and plane)
    #[arg(long, value_name = "OUT.npy")]
    pub counts: Option<PathBuf>,
}

impl ClassicFlags {
    fn given(&self) -> [(&'static str, bool); 4] {
        [
            ("--steps", self.steps.is_some()),
            ("--sphere", self.sphere.is_some()),
            ("--tolerance", self.tolerance.is_some()),
            ("--counts", self.counts.is_some()),
        ]
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Method {
    /// Whole cones, refined off the grid
    Cone,
    /// CPPF's: steps round each cone, counted on a sphere
    Classic,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DeviceChoice {
    Auto,
    Only(Device),
}

fn device(text: &str) -> Result<DeviceChoice, &'static str> {
    if text.eq_ignore_ascii_case("auto") {
        return Ok(DeviceChoice::Auto);
    }
    text.parse().map(DeviceChoice::Only).map_err(|_| "expected auto, cpu, cuda or cuda:N")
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

/// Returns radians.
fn noise(text: &str) -> Result<f64, &'static str> {
    let degrees = text.parse().ok().filter(|degrees| (0.0..=20.0).contains(degrees));
    degrees.map(f64::to_radians).ok_or("expected degrees from 0 to 20")
}

pub fn length(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|length| (1e-9..=1e9).contains(length))
        .ok_or("expected a positive length")
}

pub fn numbers<const N: usize>(text: &str) -> Result<[f64; N], String> {
    let parts =
        text.split(',').map(|part| part.trim().parse().ok().filter(|x: &f64| x.is_finite()));
    let numbers = parts.collect::<Option<Vec<_>>>().and_then(|parts| parts.try_into().ok());
    numbers.ok_or_else(|| format!("expected {N} numbers with commas between them"))
}

fn vector(text: &str) -> Result<[f64; 3], &'static str> {
    numbers(text)
        .ok()
        .filter(|&vector| vector != [0.0; 3])
        .ok_or("expected three numbers, not all zero, such as 0,0,1")
}

fn picture(text: &str) -> Result<PathBuf, &'static str> {
    let known = [".png", ".svg"].iter().any(|ending| text.to_lowercase().ends_with(ending));
    known.then(|| text.into()).ok_or("expected a name that ends in .png or .svg")
}
