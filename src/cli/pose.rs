//! The `pose` command.

use std::path::Path;

use crate::io::{read_config, read_network, read_npy};
use crate::{
    AlignOptions, Buffer, Category, Coordinates, DType, DetectOptions, Engine, Found, Pose,
    PoseOptions, Predictions, Result, View,
};

use crate::cli::args::{self, Voting};
use crate::cli::jobs::{classic, finish, given, label, open, read, upload};
use crate::cli::map::numbers;
use crate::cli::scene::Sensed;
use crate::cli::{Fallible, Outcome, boxes, model, overlay};

/// `values` are a network's outputs, or coordinates.
struct Arrays {
    points: Buffer,
    values: Buffer,
    pairs: Option<Buffer>,
    normals: Option<Buffer>,
    weights: Option<Buffer>,
}

#[allow(clippy::large_enum_variant)]
enum Votes<'a> {
    Predictions(Predictions<'a>, PoseOptions),
    Coordinates(Coordinates<'a>, AlignOptions),
}

impl Arrays {
    fn votes(&self, args: &args::Pose, category: Option<&Category>) -> Result<Votes<'_>> {
        let (Self { points, values, pairs, normals, weights }, Voting { seed, top, subsample, .. }) =
            (self, &args.voting);
        if let (Some(category), Some(normals), Some(pairs)) = (category, normals, pairs) {
            let votes = Predictions::new(points, normals, pairs, values, category)?;
            return Ok(Votes::Predictions(
                weights.as_ref().map_or(Ok(votes), |weights| votes.weights(weights))?,
                pose_options(args)?,
            ));
        }
        let votes = match pairs {
            Some(pairs) => Coordinates::from_pairs(points, pairs, values),
            None => Coordinates::new(points, values),
        }?;
        let options = given(
            AlignOptions::default().seed(*seed).top(*top as usize),
            *subsample,
            AlignOptions::subsample,
        );
        Ok(Votes::Coordinates(
            weights.as_ref().map_or(Ok(votes), |weights| votes.weights(weights))?,
            given(options, args.scale.or(args.rigid.then_some(1.0)), AlignOptions::scale),
        ))
    }
}

impl Votes<'_> {
    fn poses(&self, engine: &mut Engine) -> Result<Found<Pose>> {
        match self {
            Self::Predictions(votes, options) => engine.pose(votes, options),
            Self::Coordinates(votes, options) => engine.align(votes, options),
        }
    }

    fn inliers(&self, engine: &mut Engine, pose: &Pose) -> Result<Buffer> {
        match self {
            Self::Predictions(votes, options) => engine.pose_inliers(votes, pose, options),
            Self::Coordinates(votes, _) => engine.align_inliers(votes, pose),
        }
    }
}

fn pose_options(args: &args::Pose) -> Result<PoseOptions> {
    let Voting { seed, top, subsample, .. } = args.voting;
    let options = given(
        PoseOptions::default().seed(seed).top(top as usize),
        subsample,
        PoseOptions::subsample,
    );
    Ok(given(options, classic(&args.voting, &args.classic)?, PoseOptions::classic))
}

fn detect_options(args: &args::Pose) -> Result<DetectOptions> {
    let Voting { seed, top, subsample, .. } = args.voting;
    let options = DetectOptions::default().seed(seed).top(top as usize);
    let options = given(options, subsample, DetectOptions::subsample);
    let options = given(options, args.pair_count.map(|pairs| pairs as usize), DetectOptions::pairs);
    Ok(given(options, classic(&args.voting, &args.classic)?, DetectOptions::classic))
}

pub fn plot(args: &args::Pose, sensed: &Sensed, poses: &[Pose]) -> Result<()> {
    match (&args.voting.plot, args.scene.intrinsics) {
        (None, _) => Ok(()),
        (Some(path), None) => boxes::save(path, &sensed.values, poses),
        (Some(path), Some(intrinsics)) => {
            overlay::save(path, &sensed.values, args.scene.image.as_deref(), intrinsics, poses)
        }
    }
}

pub fn run(args: &args::Pose) -> Fallible<Outcome> {
    let sensed = Sensed::read(&args.scene)?;
    match (&args.model, &args.network) {
        (Some(path), _) => model::locate(args, &sensed, path),
        (None, Some(folder)) => Ok(with_network(args, &sensed, folder)?),
        (None, None) => Ok(with_arrays(args, &sensed)?),
    }
}

fn with_network(args: &args::Pose, sensed: &Sensed, folder: &Path) -> Result<Outcome> {
    let (network, options) = (read_network(folder)?, detect_options(args)?);
    let engine = &mut open(args.voting.output.device)?;
    let resident = sensed.upload(engine)?;
    let scene = resident.scene()?;
    let found = engine.detect(&scene, &network, &options)?;
    plot(args, sensed, &found.results)?;
    finish(engine, &args.voting, &found, |engine| engine.detect(&scene, &network, &options))
}

/// The scene's points, and the `values` that go with them. Of an image of coordinates, those are their pixels.
fn rows_of(sensed: &Sensed, values: Buffer) -> Result<[Buffer; 2]> {
    let copy = |view: View| Engine::cpu().upload(view);
    let Some(picked) = sensed.back_project()? else {
        return Ok([copy((&sensed.values).into())?, values]);
    };
    if values.shape() != [sensed.values.shape(), &[3]].concat()
        || !matches!(values.dtype(), DType::F16 | DType::F32 | DType::F64)
    {
        return Ok([picked.points, values]);
    }
    let (all, pixels) = (numbers(&values)?, picked.rows.to_vec::<u32>()?);
    let own: Vec<_> = pixels.iter().map(|&pixel| all.as_chunks::<3>().0[pixel as usize]).collect();
    Ok([picked.points, copy((&own).into())?])
}

fn with_arrays(args: &args::Pose, sensed: &Sensed) -> Result<Outcome> {
    let category = args.config.as_ref().map(read_config).transpose()?;
    let [points, values] = rows_of(
        sensed,
        read_npy(args.outputs.clone().or(args.coords.clone()).unwrap_or_default())?,
    )?;
    let host = Arrays {
        points,
        values,
        pairs: read(&args.pairs)?,
        normals: read(&args.normals)?,
        weights: read(&args.weights)?,
    };
    // Shapes are checked before the upload, whose errors could not name the argument.
    host.votes(args, category.as_ref())?;
    let engine = &mut open(args.voting.output.device)?;
    let resident = Arrays {
        points: engine.upload(&host.points)?,
        values: engine.upload(&host.values)?,
        pairs: upload(engine, &host.pairs)?,
        normals: upload(engine, &host.normals)?,
        weights: upload(engine, &host.weights)?,
    };
    let votes = resident.votes(args, category.as_ref())?;
    let found = votes.poses(engine)?;
    label(&args.inliers, host.points.shape()[0], &found, |pose| votes.inliers(engine, pose))?;
    plot(args, sensed, &found.results)?;
    finish(engine, &args.voting, &found, |engine| votes.poses(engine))
}
