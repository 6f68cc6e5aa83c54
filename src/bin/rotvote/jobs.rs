//! The commands that vote: read the files, run the job, time it if asked.

use std::time::Instant;

use rotvote::io::{read_cloud, read_npy, write_npy};
use rotvote::{Classic, DirectionOptions, Engine, Found, PairVotes, PlaneOptions, Result, Sphere};

use crate::args::{self, DeviceChoice, Voting};
use crate::report::{Describe, report};
use crate::{Outcome, tell};

pub fn direction(args: &args::Direction) -> Result<Outcome> {
    let voting = &args.voting;
    let cloud = read_cloud(&args.points)?;
    let (pairs, angles) = (read_npy(&args.pairs)?, read_npy(&args.angles)?);
    let weights = args.weights.as_ref().map(read_npy).transpose()?;

    // Shapes are checked before the upload, whose errors could not name the argument.
    let votes = |points, pairs, angles, weights: Option<_>| {
        let votes = PairVotes::new(points, pairs, angles)?;
        weights.map_or(Ok(votes), |weights| votes.weights(weights))
    };
    votes(&cloud.points, &pairs, &angles, weights.as_ref())?;
    let mut engine = open(voting.output.device)?;
    let (points, pairs, angles) =
        (engine.upload(&cloud)?, engine.upload(&pairs)?, engine.upload(&angles)?);
    let weights = weights.as_ref().map(|weights| engine.upload(weights)).transpose()?;
    let votes = votes(&points, &pairs, &angles, weights.as_ref())?;

    let mut options = DirectionOptions::default().seed(voting.seed);
    if let Some(subsample) = voting.subsample {
        options = options.subsample(subsample);
    }
    run(&mut engine, voting, options, DirectionOptions::classic, |engine, options| {
        engine.direction(&votes, options)
    })
}

pub fn plane(args: &args::Plane) -> Result<Outcome> {
    let voting = &args.voting;
    let cloud = read_cloud(&args.cloud)?;
    let mut engine = open(voting.output.device)?;
    let points = engine.upload(&cloud)?;

    let options = PlaneOptions::default().seed(voting.seed);
    let options = match voting.subsample {
        Some(usize::MAX) => options.pairs(points.shape()[0].max(10_000)),
        Some(pairs) => options.pairs(pairs),
        None => options,
    };
    run(&mut engine, voting, options, PlaneOptions::classic, |engine, options| {
        engine.plane(&points, options)
    })
}

fn open(choice: DeviceChoice) -> Result<Engine> {
    let engine = match choice {
        DeviceChoice::Auto => Engine::auto()?,
        DeviceChoice::Cpu => Engine::cpu(),
        DeviceChoice::Cuda(ordinal) => Engine::cuda(ordinal)?,
    };
    if let Some(reason) = engine.fallback_reason() {
        tell(&format!("note: using the CPU, because {reason}"));
    }
    Ok(engine)
}

/// The classic settings, if `--method classic` was given.
fn classic(voting: &Voting) -> Result<Option<Classic>> {
    let (flags, mut classic) = (&voting.classic, Classic::default());
    if let Some(steps) = flags.steps {
        classic = classic.steps(steps as usize);
    }
    if let Some(points) = flags.sphere {
        classic = classic.sphere(Sphere::fibonacci(points as usize)?);
    }
    if let Some(tolerance) = flags.tolerance {
        classic = classic.tolerance(tolerance);
    }
    Ok(voting.method.map(|args::Method::Classic| classic))
}

fn run<O: Clone, T: Describe>(
    engine: &mut Engine,
    voting: &Voting,
    options: O,
    with_classic: impl Fn(O, Classic) -> O,
    job: impl Fn(&mut Engine, &O) -> Result<Found<T>>,
) -> Result<Outcome> {
    let classic = classic(voting)?;
    let options = |keep_counts| match &classic {
        Some(classic) => with_classic(options.clone(), classic.clone().keep_counts(keep_counts)),
        None => options.clone(),
    };
    let found = job(engine, &options(voting.classic.counts.is_some()))?;
    if let (Some(path), Some(counts)) = (&voting.classic.counts, &found.counts) {
        write_npy(path, counts)?;
    }

    let (options, mut times) = (options(false), Vec::new());
    for _ in 0..voting.repeat.unwrap_or(0) {
        let start = Instant::now();
        job(engine, &options)?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(report(engine, &found, times.get(times.len() / 2).copied(), voting.output.json))
}
