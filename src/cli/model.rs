//! CAD models on the command line: their flags, the `prepare` command, and `pose --model`.

use std::path::{Path, PathBuf};

use crate::io::{read_model, write_model};
use crate::{Engine, LocateOptions, Model, ModelOptions, Symmetries};
use serde_json::{Value, json};

use crate::cli::args::{self, length, numbers};
use crate::cli::jobs::{finish, given, open};
use crate::cli::json::{self, rigid};
use crate::cli::report::printed;
use crate::cli::scene::Sensed;
use crate::cli::{Fallible, Outcome, pose};

#[derive(clap::Args)]
pub struct ModelFlags {
    /// The length of one unit of the mesh; 0.001 for millimetres [default: 1]
    #[arg(long, value_name = "METRES", value_parser = length)]
    model_unit: Option<f64>,
    /// N equal turns, or `inf`, about an axis through the origin or a point in the mesh's units, such as z:inf
    /// or 1,1,0:2@0,0,35; or `none`. It may be repeated [default: those that the mesh has exactly]
    #[arg(long, value_name = "AXIS:N[@x,y,z]", value_parser = symmetry, allow_hyphen_values = true)]
    symmetry: Vec<Turns>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With --model")]
#[command(group = clap::ArgGroup::new("locating").args(["model_unit", "symmetry", "least_score", "start", "merged"]).multiple(true).conflicts_with_all(["network", "outputs", "coords"]))]
pub struct LocateFlags {
    #[command(flatten)]
    preparation: ModelFlags,
    /// The score that a pose needs [default: 0.5]
    #[arg(long, value_name = "0..1", value_parser = score)]
    least_score: Option<f64>,
    /// Only refine the first pose of this file, which `pose --json` printed
    #[arg(long, value_name = "JSON")]
    start: Option<PathBuf>,
    /// The cloud was merged from several views, so its normals have no known side and nothing counts as hidden
    #[arg(long, conflicts_with_all = ["depth", "viewpoint"])]
    merged: bool,
}

#[derive(clap::Args)]
pub struct Prepare {
    /// A mesh (PLY, OBJ or STL) or a cloud
    #[arg(value_name = "MESH")]
    model: PathBuf,
    /// Where to save it, for `pose --model`
    #[arg(value_name = "OUT.rvm")]
    out: PathBuf,
    #[command(flatten)]
    flags: ModelFlags,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// `count` is `None` for any turn.
#[derive(Clone, Copy)]
struct Turns {
    axis: [f64; 3],
    count: Option<usize>,
    point: [f64; 3],
}

fn symmetry(text: &str) -> Result<Turns, &'static str> {
    let parse = |text: &str| {
        let (turns, point) = text.split_once('@').unwrap_or((text, "0,0,0"));
        let (axis, count) = if text == "none" { ("z", "1") } else { turns.split_once(':')? };
        let named = ["x", "y", "z"].map(|name| f64::from(name == axis));
        Some(Turns {
            axis: Some(numbers(axis).unwrap_or(named)).filter(|&axis| axis != [0.0; 3])?,
            count: if count == "inf" {
                None
            } else {
                Some(count.parse().ok().filter(|&count| count > 0)?)
            },
            point: numbers(point).ok()?,
        })
    };
    parse(&text.trim().to_lowercase()).ok_or("expected such as z:4, x:inf, 1,1,0:2@0,0,35 or none")
}

pub fn score(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|score| (0.0..=1.0).contains(score))
        .ok_or("expected a number from 0 to 1")
}

impl ModelFlags {
    fn read(&self, path: &Path) -> crate::Result<Model> {
        let unit = self.model_unit.unwrap_or(1.0);
        let add = |all: Symmetries, &Turns { axis, count, point }: &Turns| match count {
            Some(count) => all.turns(axis, point.map(|x| x * unit), count),
            None => all.continuous(axis, point.map(|x| x * unit)),
        };
        let declared = self.symmetry.iter().try_fold(Symmetries::default(), add)?;
        let declared = Some(declared).filter(|_| !self.symmetry.is_empty());
        read_model(
            path,
            &given(ModelOptions::default().unit(unit), declared, ModelOptions::symmetries),
        )
    }
}

pub fn prepare(args: &Prepare) -> Fallible<Outcome> {
    if args.out.exists()
        && !args.out.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("rvm"))
    {
        return Err(format!(
            "{}: it exists and its name does not end in .rvm, so it is not replaced",
            args.out.display()
        )
        .into());
    }
    let model = args.flags.read(&args.model)?;
    write_model(&args.out, &model)?;
    if model.size().iter().any(|&side| side > 3.0) {
        crate::cli::tell(
            "note: the model is metres long. If its units are millimetres, give --model-unit 0.001",
        );
    }
    let (discrete, continuous) =
        (model.symmetries().matrices().len(), model.symmetries().axes().len());
    let object = json!({ "size": model.size(), "discrete": discrete, "continuous": continuous });
    Ok(Outcome { text: printed(&object, args.json), status: 0 })
}

fn first_pose(printed: &Value) -> Option<[[f64; 4]; 4]> {
    let pose = printed.get("results").map_or(printed, |results| &results[0]);
    Some(rigid(json::numbers(&pose["rotation"])?, json::numbers(&pose["translation"])?))
}

pub fn locate(args: &args::Pose, sensed: &Sensed, path: &Path) -> Fallible<Outcome> {
    let flags = &args.locate;
    let start = |path: &PathBuf| -> Fallible<_> {
        Ok(first_pose(&json::read(path)?).ok_or_else(|| {
            format!("{}: it has no pose; expected a rotation and a translation", path.display())
        })?)
    };
    let (start, model) =
        (flags.start.as_ref().map(start).transpose()?, flags.preparation.read(path)?);
    let options = LocateOptions::default().top(args.voting.top as usize).single_view(!flags.merged);
    let options = given(options, flags.least_score, LocateOptions::least_score);
    let engine = &mut open(args.voting.output.device)?;
    let resident = sensed.upload(engine)?;
    let scene = resident.scene()?;
    let job = |engine: &mut Engine| match start {
        Some(start) => engine.refine(&scene, &model, start, &options),
        None => engine.locate(&scene, &model, &options),
    };
    let found = job(engine)?;
    if found.best().is_none()
        && args.scene.points.is_some()
        && args.scene.viewpoint.is_none()
        && !flags.merged
    {
        crate::cli::tell(
            "note: the cloud is taken as seen from its origin; if it was not, give --viewpoint or --merged",
        );
    }
    pose::plot(args, sensed, &found.results)?;
    Ok(finish(engine, &args.voting, &found, job)?)
}
