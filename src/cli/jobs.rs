//! The commands that vote: read the files, run the job, time it if asked.

use std::path::PathBuf;
use std::time::Instant;

use crate::io::{read_cloud, read_npy, write_npy};
use crate::{
    Buffer, Classic, DirectionOptions, Engine, Found, Matches, PairVotes, PlaneOptions, Result,
    RotationOptions, Sphere,
};

use crate::cli::args::{self, ClassicFlags, DeviceChoice, Method, Voting};
use crate::cli::map::{Draw, Map};
use crate::cli::report::{Describe, report};
use crate::cli::{Outcome, picture, tell};

/// The arrays of `direction`. Without `pairs`, `vectors` are the axes.
struct Arrays {
    vectors: Buffer,
    pairs: Option<Buffer>,
    angles: Buffer,
    weights: Option<Buffer>,
}

impl Arrays {
    fn votes(&self) -> Result<PairVotes<'_>> {
        let votes = match &self.pairs {
            Some(pairs) => PairVotes::new(&self.vectors, pairs, &self.angles),
            None => PairVotes::from_axes(&self.vectors, &self.angles),
        }?;
        self.weights.as_ref().map_or(Ok(votes), |weights| votes.weights(weights))
    }
}

pub fn read(path: &Option<PathBuf>) -> Result<Option<Buffer>> {
    path.as_ref().map(read_npy).transpose()
}

pub fn upload(engine: &mut Engine, array: &Option<Buffer>) -> Result<Option<Buffer>> {
    array.as_ref().map(|array| engine.upload(array)).transpose()
}

pub fn direction(args: &args::Direction) -> Result<Outcome> {
    let voting = &args.voting;
    let vectors = match (&args.points, &args.axes) {
        (Some(cloud), _) => read_cloud(cloud)?.points,
        (None, axes) => read_npy(axes.clone().unwrap_or_default())?,
    };
    let host = Arrays {
        vectors,
        pairs: read(&args.pairs)?,
        angles: read_npy(&args.angles)?,
        weights: read(&args.weights)?,
    };
    // Shapes are checked before the upload, whose errors could not name the argument.
    host.votes()?;
    let engine = &mut open(voting.output.device)?;
    let resident = Arrays {
        vectors: engine.upload(&host.vectors)?,
        pairs: upload(engine, &host.pairs)?,
        angles: engine.upload(&host.angles)?,
        weights: upload(engine, &host.weights)?,
    };

    let mut options = DirectionOptions::default()
        .seed(voting.seed)
        .top(voting.top as usize)
        .axial(args.axial)
        .equal_mass(args.equal_mass);
    options = given(options, voting.subsample, DirectionOptions::subsample);
    options = given(options, args.noise, DirectionOptions::noise);
    options =
        given(options, args.prior.near, |options, near| options.near(near, args.prior.within));
    let (votes, classic) = (resident.votes()?, classic(voting, &args.classic)?);
    let job = |engine: &mut Engine, counts: bool| {
        let classic = classic.clone().map(|classic| classic.keep_counts(counts));
        engine.direction(&votes, &given(options.clone(), classic, DirectionOptions::classic))
    };
    let found = counted(&args.classic, |counts| job(engine, counts))?;
    plot(voting, &found, host.weights.as_ref(), |draw| {
        let weigh =
            |angle: f64| if args.equal_mass { 1.0 / angle.sin().abs().max(0.1) } else { 1.0 };
        Map::of_cones(&host.vectors, host.pairs.as_ref(), &host.angles, draw, args.axial, weigh)
    })?;
    finish(engine, voting, &found, |engine| job(engine, false))
}

pub fn plane(args: &args::Plane) -> Result<Outcome> {
    let (voting, cloud) = (&args.voting, read_cloud(&args.cloud)?);
    let engine = &mut open(voting.output.device)?;
    let points = engine.upload(&cloud)?;
    let rows = points.shape()[0];

    let mut options = PlaneOptions::default().seed(voting.seed).top(voting.top as usize);
    options = given(options, voting.subsample, PlaneOptions::subsample);
    options = given(options, args.band, PlaneOptions::band);
    options =
        given(options, args.prior.near, |options, near| options.near(near, args.prior.within));
    let classic = classic(voting, &args.classic)?;
    let job = |engine: &mut Engine, counts: bool| {
        let classic = classic.clone().map(|classic| classic.keep_counts(counts));
        engine.plane(&points, &given(options.clone(), classic, PlaneOptions::classic))
    };
    let found = counted(&args.classic, |counts| job(engine, counts))?;
    label(&args.inliers, rows, &found, |plane| engine.plane_inliers(&points, plane))?;
    plot(voting, &found, None, |draw| Map::of_normals(&cloud.points, draw))?;
    finish(engine, voting, &found, |engine| job(engine, false))
}

fn matches<'a>(
    source: &'a Buffer,
    target: &'a Buffer,
    weights: &'a Option<Buffer>,
) -> Result<Matches<'a>> {
    let matches = Matches::new(source, target)?;
    weights.as_ref().map_or(Ok(matches), |weights| matches.weights(weights))
}

pub fn rotation(args: &args::Rotation) -> Result<Outcome> {
    let voting = &args.voting;
    let (source, target, weights) =
        (read_npy(&args.source)?, read_npy(&args.target)?, read(&args.weights)?);
    matches(&source, &target, &weights)?;
    let engine = &mut open(voting.output.device)?;
    let resident = (engine.upload(&source)?, engine.upload(&target)?, upload(engine, &weights)?);
    let matches = matches(&resident.0, &resident.1, &resident.2)?;

    let mut options = RotationOptions::default().seed(voting.seed).top(voting.top as usize);
    options = given(options, voting.subsample, RotationOptions::subsample);
    options = given(options, args.noise, RotationOptions::noise);
    let found = engine.rotation(&matches, &options)?;
    let rows = source.shape().iter().product::<usize>() / 3;
    label(&args.inliers, rows, &found, |rotation| engine.rotation_inliers(&matches, rotation))?;
    plot(voting, &found, weights.as_ref(), |draw| Map::of_rows(&source, &target, draw))?;
    finish(engine, voting, &found, |engine| engine.rotation(&matches, &options))
}

/// `options`, with `value` set if its flag was given.
pub fn given<O, T>(options: O, value: Option<T>, set: impl FnOnce(O, T) -> O) -> O {
    match value {
        Some(value) => set(options, value),
        None => options,
    }
}

pub fn open(choice: DeviceChoice) -> Result<Engine> {
    let engine = match choice {
        DeviceChoice::Auto => Engine::auto()?,
        DeviceChoice::Only(device) => Engine::open(device)?,
    };
    if let Some(reason) = engine.fallback_reason() {
        tell(&format!("note: using the CPU, because {reason}"));
    }
    Ok(engine)
}

/// The classic settings, if `--method classic` was given.
pub fn classic(voting: &Voting, flags: &ClassicFlags) -> Result<Option<Classic>> {
    let sphere = flags.sphere.map(|points| Sphere::fibonacci(points as usize)).transpose()?;
    let classic = given(Classic::default(), sphere, Classic::sphere);
    let classic = given(classic, flags.steps.map(|steps| steps as usize), Classic::steps);
    Ok((voting.method == Method::Classic)
        .then(|| given(classic, flags.tolerance, Classic::tolerance)))
}

/// Runs `job`, which is told whether to keep the counts, and writes those.
fn counted<T>(
    flags: &ClassicFlags,
    job: impl FnOnce(bool) -> Result<Found<T>>,
) -> Result<Found<T>> {
    let found = job(flags.counts.is_some())?;
    if let (Some(path), Some(counts)) = (&flags.counts, &found.counts) {
        write_npy(path, counts)?;
    }
    Ok(found)
}

/// Writes, for each row, the number of the first result whose mask has it.
pub fn label<T>(
    path: &Option<PathBuf>,
    rows: usize,
    found: &Found<T>,
    mut mask: impl FnMut(&T) -> Result<Buffer>,
) -> Result<()> {
    let Some(path) = path else { return Ok(()) };
    let mut labels = vec![0u8; rows];
    for (number, result) in (1..).zip(&found.results) {
        for (label, inside) in
            labels.iter_mut().zip(mask(result)?.to_vec::<u8>()?).filter(|(label, _)| **label == 0)
        {
            *label = number * inside;
        }
    }
    write_npy(path, &labels)
}

fn plot<T: Describe>(
    voting: &Voting,
    found: &Found<T>,
    weights: Option<&Buffer>,
    map: impl FnOnce(&Draw) -> Result<Map>,
) -> Result<()> {
    let Some(path) = &voting.plot else { return Ok(()) };
    let map = map(&Draw { votes: found.drawn, seed: voting.seed, weights })?;
    picture::save(path, &map, &found.results.iter().map(T::entry).collect::<Vec<_>>())
}

/// Times `job` if asked to, and reports.
pub fn finish<T: Describe>(
    engine: &mut Engine,
    voting: &Voting,
    found: &Found<T>,
    job: impl Fn(&mut Engine) -> Result<Found<T>>,
) -> Result<Outcome> {
    let mut times = Vec::new();
    for _ in 0..voting.repeat.unwrap_or(0) {
        let start = Instant::now();
        job(engine)?;
        times.push(start.elapsed());
    }
    times.sort_unstable();
    Ok(report(engine, found, times.get(times.len() / 2).copied(), voting.output.json))
}
