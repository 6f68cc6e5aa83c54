//! The `pose` command.

use rotvote::io::{read_cloud, read_config, read_npy};
use rotvote::{
    AlignOptions, Buffer, Category, Coordinates, Engine, Found, Pose, PoseOptions, Predictions,
    Result,
};

use crate::args::{self, Voting};
use crate::jobs::{classic, finish, given, label, open, read, upload};
use crate::{Outcome, boxes};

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
            let options = given(
                PoseOptions::default().seed(*seed).top(*top as usize),
                *subsample,
                PoseOptions::subsample,
            );
            return Ok(Votes::Predictions(
                weights.as_ref().map_or(Ok(votes), |weights| votes.weights(weights))?,
                given(options, classic(&args.voting, &args.classic)?, PoseOptions::classic),
            ));
        }
        let votes = match pairs {
            Some(pairs) => Coordinates::of_pairs(points, pairs, values),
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

pub fn run(args: &args::Pose) -> Result<Outcome> {
    let category = args.config.as_ref().map(read_config).transpose()?;
    let host = Arrays {
        points: read_cloud(&args.points)?.points,
        values: read_npy(args.outputs.clone().or(args.coords.clone()).unwrap_or_default())?,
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
    if let Some(path) = &args.voting.plot {
        boxes::save(path, &host.points, &found.results)?;
    }
    finish(engine, &args.voting, &found, |engine| votes.poses(engine))
}
