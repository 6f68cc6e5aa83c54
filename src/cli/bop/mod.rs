//! The `bop` command: every image of a BOP data set, to BOP's results file.

mod folder;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Instant;

use crate::io::{read_depth, read_mask, write_atomically};
use crate::{DType, Depth, Engine, LocateOptions, Model, Pose};
use folder::{Folder, Image};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::cli::args::Output;
use crate::cli::jobs::{given, open};
use crate::cli::report::printed;
use crate::cli::{FAILED, Fallible, NO_CONSENSUS, Outcome, model, tell};

#[derive(clap::Args)]
pub struct Bop {
    /// The data set, with its `models` and `test` folders
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Where to write the poses
    #[arg(value_name = "OUT.csv")]
    out: PathBuf,
    /// The folder of scenes [default: test, or the one that starts so]
    #[arg(long, value_name = "NAME")]
    split: Option<String>,
    /// What to look for in which image [default: test_targets_bop19.json, or else the objects of scene_gt.json]
    #[arg(long, value_name = "JSON")]
    targets: Option<PathBuf>,
    /// Look within each true mask of mask_visib, and not in the whole frame
    #[arg(long)]
    masks: bool,
    /// The score that a pose needs [default: 0.5]
    #[arg(long, value_name = "0..1", value_parser = model::score)]
    least_score: Option<f64>,
    #[command(flatten)]
    output: Output,
}

/// An image's poses with their objects, and the seconds that they took.
fn search(
    args: &Bop,
    engine: &mut Engine,
    image: &Image,
    models: &BTreeMap<u64, Model>,
) -> Fallible<(Vec<(u64, Pose)>, f64)> {
    let ((intrinsics, unit), depth) = (image.camera()?, read_depth(image.depth())?);
    let mut masks = Vec::new();
    if args.masks {
        let instances =
            image.instances.as_ref().ok_or("--masks needs its entry of scene_gt.json")?;
        for (instance, &object) in
            instances.iter().enumerate().filter(|(_, object)| image.wanted.contains_key(object))
        {
            let mask = read_mask(image.mask(instance))?;
            // A wholly hidden object has an empty mask.
            if mask.dtype() != DType::U8 || mask.to_vec::<u8>()?.iter().any(|&value| value != 0) {
                masks.push((object, mask));
            }
        }
    }

    let (start, mut poses) = (Instant::now(), Vec::new());
    let depth = engine.upload(&depth)?;
    let frame = Depth::new(&depth, intrinsics)?.unit(unit);
    let options = given(LocateOptions::default(), args.least_score, LocateOptions::least_score);
    for (&object, &count) in image.wanted.iter().filter(|(_, count)| **count != 0) {
        let Some(model) = models.get(&object) else { continue };
        if !args.masks {
            poses.extend(
                engine
                    .locate(&frame, model, &options.clone().top(count))?
                    .results
                    .into_iter()
                    .map(|pose| (object, pose)),
            );
        }
        for (_, mask) in masks.iter().filter(|(own, _)| *own == object) {
            poses.extend(
                engine
                    .locate(&frame.mask(mask)?, model, &options)?
                    .best()
                    .map(|&pose| (object, pose)),
            );
        }
    }
    Ok((poses, start.elapsed().as_secs_f64()))
}

fn bar(length: usize, what: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left");
    ProgressBar::new(length as u64).with_style(style.expect("a fixed template")).with_message(what)
}

pub fn run(args: &Bop) -> Fallible<Outcome> {
    let folder = Folder::open(&args.folder, args.split.as_deref())?;
    let (images, engine) =
        (folder.images(args.targets.as_deref())?, &mut open(args.output.device)?);
    // Hours of work must not end at a name that cannot be written.
    let parent = args.out.parent().filter(|parent| !parent.as_os_str().is_empty());
    if args.out.is_dir() || parent.is_some_and(|parent| !parent.is_dir()) {
        return Err(format!(
            "{}: expected a file's name, in a folder that exists",
            args.out.display()
        )
        .into());
    }

    // One bad file costs only the poses that need it.
    let mut failures = 0;
    let mut fail = |bar: &ProgressBar, message: String| {
        bar.suspend(|| tell(&format!("error: {message}")));
        failures += 1;
    };
    let objects: BTreeSet<_> =
        images.iter().flat_map(|image| image.wanted.keys().copied()).collect();
    let (progress, mut models) = (bar(objects.len(), "models"), BTreeMap::new());
    for object in progress.wrap_iter(objects.into_iter()) {
        match folder.model(object) {
            Ok(model) => drop(models.insert(object, model)),
            Err(error) => fail(&progress, format!("object {object}: {error}")),
        }
    }

    let (progress, mut rows, mut count) = (bar(images.len(), "images"), String::new(), 0);
    for image @ Image { scene, number, .. } in progress.wrap_iter(images.iter()) {
        let outcome = search(args, engine, image, &models);
        let outcome = outcome.inspect_err(|error| {
            fail(&progress, format!("scene {scene}, image {number}: {error}"))
        });
        let (poses, seconds) = outcome.unwrap_or_default();
        for (object, pose) in poses {
            let spaced =
                |values: &[f64]| values.iter().map(f64::to_string).collect::<Vec<_>>().join(" ");
            let (rotation, translation) =
                (spaced(pose.rotation.as_flattened()), spaced(&pose.translation.map(|x| 1e3 * x)));
            writeln!(
                rows,
                "{scene},{number},{object},{},{rotation},{translation},{seconds}",
                pose.score
            )?;
            count += 1;
        }
    }
    // A run that gave nothing but errors leaves an earlier file as it was.
    if failures == 0 || count != 0 {
        write_atomically(&args.out, &[b"scene_id,im_id,obj_id,score,R,t,time\n", rows.as_bytes()])?;
    }

    let wanted = images
        .iter()
        .flat_map(|image| image.wanted.values())
        .fold(0usize, |sum, &count| sum.saturating_add(count));
    let object = json!({ "device": engine.device().to_string(), "images": images.len(), "wanted": wanted, "poses": count, "failures": failures });
    let status = if failures != 0 {
        FAILED
    } else if count == 0 {
        NO_CONSENSUS
    } else {
        0
    };
    Ok(Outcome { text: printed(&object, args.output.json), status })
}
