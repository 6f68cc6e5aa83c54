//! One way to call every job, in each of its forms, on a list of arrays.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};

use rotvote::*;

use crate::common::objects::category;
use crate::common::parts::{INTRINSICS, Matrix};

/// A job or a stage, with all that it takes but the arrays.
pub enum Job {
    /// Points, pairs, angles and perhaps weights.
    Direction(DirectionOptions),
    /// Points.
    Plane(PlaneOptions),
    /// Sources, targets and perhaps weights.
    Rotation(RotationOptions),
    /// Points, normals, pairs, outputs and perhaps weights.
    Pose(PoseOptions),
    /// Points, coordinates and perhaps weights.
    Align(AlignOptions),
    /// This and the next two take a cloud, or a depth image and perhaps a mask.
    Detect(Box<Network>, DetectOptions),
    Locate(Model, LocateOptions),
    Refine(Model, LocateOptions),
    Stage(Stage),
}

#[derive(Clone, Copy)]
pub enum Stage {
    /// `candidates` and then `sphere_counts`, on a direction's arrays.
    SphereCounts,
    CentreGrid,
    BackProject,
    Thin,
    Normals,
    Subsample,
}

pub const VOXEL: f64 = 0.05;
pub const SUBSAMPLE: usize = 150;
pub const VIEWPOINT: [f64; 3] = [0.0; 3];

#[derive(Clone)]
pub struct Input<'a> {
    pub arrays: Vec<View<'a>>,
    pub start: Matrix,
    /// The first array has three columns.
    pub is_cloud: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum When<'s> {
    Now,
    Queued,
    QueuedOn(Stream<'s>),
}

#[derive(Debug)]
pub enum Answer {
    Modes(Found<Mode>),
    Planes(Found<Plane>),
    Rotations(Found<Rotation>),
    Poses(Found<Pose>),
    Grid(Words, [f64; 3], Option<[f64; 3]>),
    /// Points and their rows.
    Picked(Words, Words),
    Array(Words),
}

/// The bits of a buffer of `f32` or `u32`. It prints as a hash.
pub struct Words(pub Vec<u32>);

impl Words {
    fn of(buffer: &Buffer) -> Result<Self> {
        Ok(Self(match buffer.dtype() {
            DType::F32 => bytemuck::cast_vec(buffer.to_vec::<f32>()?),
            _ => buffer.to_vec()?,
        }))
    }

    pub fn vectors(&self) -> &[[f32; 3]] {
        bytemuck::cast_slice(&self.0)
    }
}

impl fmt::Debug for Words {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut hasher = DefaultHasher::new();
        self.0.hash(&mut hasher);
        write!(f, "{} words with the hash {:016x}", self.0.len(), hasher.finish())
    }
}

/// Waits for a call, if it was queued, and gives the outcome of each item.
pub type Reply<'a> = Box<dyn FnOnce() -> Result<Vec<Result<Answer>>> + 'a>;

impl Job {
    /// The plain call.
    pub fn run(&self, engine: &mut Engine, input: Input) -> Result<Answer> {
        self.start(engine, &[input], When::Now)?()?.swap_remove(0)
    }

    /// Several inputs make a batch. A stage takes one, and is never queued.
    pub fn start<'a>(
        &'a self,
        engine: &mut Engine,
        inputs: &[Input<'a>],
        when: When,
    ) -> Result<Reply<'a>> {
        macro_rules! call {
            ($answer:path, $build:expr, $options:ident, |$item:pat_param| $one:ident($($part:expr),*), $batch:ident) => {{
                let items = inputs.iter().map($build).collect::<Result<Vec<_>>>()?;
                let one = |found| vec![Ok($answer(found))];
                let all = |found: Vec<Result<_>>| {
                    found.into_iter().map(|found| found.map($answer)).collect()
                };
                let queue = match when {
                    When::Now => None,
                    When::Queued => Some(engine.queue()),
                    When::QueuedOn(stream) => Some(engine.queue_on(stream)),
                };
                match (queue, &items[..]) {
                    (None, [$item]) => ready(one(engine.$one($($part,)* $options)?)),
                    (None, items) => ready(all(engine.$batch(items, $options)?)),
                    (Some(mut queue), [$item]) => later(queue.$one($($part,)* $options)?, one),
                    (Some(mut queue), items) => later(queue.$batch(items, $options)?, all),
                }
            }};
        }
        Ok(match self {
            Self::Direction(options) => {
                call!(Answer::Modes, votes, options, |votes| direction(votes), direction_batch)
            }
            Self::Plane(options) => {
                let points = |input: &Input<'a>| Ok(input.arrays[0]);
                call!(Answer::Planes, points, options, |points| plane(points), plane_batch)
            }
            Self::Rotation(options) => {
                call!(Answer::Rotations, matches, options, |item| rotation(item), rotation_batch)
            }
            Self::Pose(options) => {
                call!(Answer::Poses, predictions, options, |item| pose(item), pose_batch)
            }
            Self::Align(options) => {
                call!(Answer::Poses, coordinates, options, |item| align(item), align_batch)
            }
            Self::Detect(network, options) => {
                let object = |input| Ok((scene(input)?, &**network));
                call!(Answer::Poses, object, options, |item| detect(&item.0, item.1), detect_batch)
            }
            Self::Locate(model, options) => {
                let object = |input| Ok((scene(input)?, model));
                call!(Answer::Poses, object, options, |item| locate(&item.0, item.1), locate_batch)
            }
            Self::Refine(model, options) => {
                let object = |input| Ok((scene(input)?, model, input.start));
                call!(
                    Answer::Poses,
                    object,
                    options,
                    |item| refine(&item.0, item.1, item.2),
                    refine_batch
                )
            }
            Self::Stage(stage) => {
                assert!(matches!((inputs, when), ([_], When::Now)));
                ready(vec![stage.run(engine, &inputs[0])])
            }
        })
    }
}

fn ready<'a>(outcomes: Vec<Result<Answer>>) -> Reply<'a> {
    Box::new(|| Ok(outcomes))
}

fn later<'a, T: 'a>(
    pending: Pending<'a, T>,
    outcomes: impl FnOnce(T) -> Vec<Result<Answer>> + 'a,
) -> Reply<'a> {
    Box::new(|| pending.wait().map(outcomes))
}

impl Stage {
    fn run(self, engine: &mut Engine, input: &Input) -> Result<Answer> {
        let picked = |picked: Picked| {
            Ok(Answer::Picked(Words::of(&picked.points)?, Words::of(&picked.rows)?))
        };
        let (first, array) = (input.arrays[0], |buffer| Words::of(&buffer).map(Answer::Array));
        match self {
            Self::SphereCounts => {
                let candidates = engine.candidates(&votes(input)?, 36)?;
                array(engine.sphere_counts(&candidates, &Sphere::default(), 0.1)?)
            }
            Self::CentreGrid => {
                let grid = engine.centre_grid(&predictions(input)?, &PoseOptions::default())?;
                Ok(Answer::Grid(Words::of(&grid.votes)?, grid.corner, grid.best))
            }
            Self::BackProject => picked(engine.back_project(&depth(input)?)?),
            Self::Thin => picked(engine.thin(first, VOXEL)?),
            Self::Normals => array(engine.normals(first, 30, VIEWPOINT)?),
            Self::Subsample => array(engine.subsample(first, SUBSAMPLE, 7)?),
        }
    }
}

fn votes<'a>(Input { arrays, .. }: &Input<'a>) -> Result<PairVotes<'a>> {
    let votes = PairVotes::new(arrays[0], arrays[1], arrays[2])?;
    arrays.get(3).map_or(Ok(votes), |weights| votes.weights(weights))
}

fn matches<'a>(Input { arrays, .. }: &Input<'a>) -> Result<Matches<'a>> {
    let matches = Matches::new(arrays[0], arrays[1])?;
    arrays.get(2).map_or(Ok(matches), |weights| matches.weights(weights))
}

fn predictions<'a>(Input { arrays, .. }: &Input<'a>) -> Result<Predictions<'a>> {
    let predictions = Predictions::new(arrays[0], arrays[1], arrays[2], arrays[3], &category())?;
    arrays.get(4).map_or(Ok(predictions), |weights| predictions.weights(weights))
}

fn coordinates<'a>(Input { arrays, .. }: &Input<'a>) -> Result<Coordinates<'a>> {
    let coordinates = Coordinates::new(arrays[0], arrays[1])?;
    arrays.get(2).map_or(Ok(coordinates), |weights| coordinates.weights(weights))
}

fn depth<'a>(Input { arrays, .. }: &Input<'a>) -> Result<Depth<'a>> {
    let depth = Depth::new(arrays[0], INTRINSICS)?;
    arrays.get(1).map_or(Ok(depth), |mask| Ok(depth.mask(mask)?.label(1)))
}

fn scene<'a>(input: &Input<'a>) -> Result<Scene<'a>> {
    if input.is_cloud { Scene::cloud(input.arrays[0]) } else { depth(input).map(Scene::from) }
}
