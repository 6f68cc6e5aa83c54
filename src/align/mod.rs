//! The pose of an object from the coordinates that its points have in its own frame.
//!
//! Three pairs that close a triangle, and have the same length ratio in both frames, propose a
//! similarity ([`triangles`]). A pool of rows votes on the proposals, and [`crate::fit`] takes the best
//! to their inliers ([`model`]).

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod judge;
mod model;
mod triangles;

use bytemuck::{Pod, Zeroable};

use crate::array::{Kind, Matrix};
use crate::engine::Backend;
use crate::fit::{SEGMENT, verdict};
use crate::math::scale;
use crate::random::{Key, Permutation};
use crate::rigid::Rigid;
use crate::schedule::Schedule;
use crate::votes::Ballot;
use crate::{Buffer, Engine, Error, Found, Pending, Pose, Queue, Result, View, limits};

/// Points with their predicted positions in the object's frame, most of which may be wrong.
#[derive(Clone, Copy, Debug)]
pub struct Coordinates<'a> {
    points: Matrix<'a>,
    pairs: Option<Matrix<'a>>,
    /// Of each point, twice; or of each pair's first end and second end.
    coords: [Matrix<'a>; 2],
    weights: Option<Matrix<'a>>,
}

impl<'a> Coordinates<'a> {
    /// Both are `[n, 3]`, row for row, as NOCS predicts them. The origin of `coords` becomes the pose's,
    /// so take 0.5 off those that run from 0 to 1.
    ///
    /// This checks types and shapes. The job checks the values.
    pub fn new(points: impl Into<View<'a>>, coords: impl Into<View<'a>>) -> Result<Self> {
        let points = Matrix::new("points", points.into(), 3, Kind::Real)?;
        let coords = Matrix::new("coords", coords.into(), 3, Kind::Real)?.matching(&points)?;
        Ok(Self { points, pairs: None, coords: [coords; 2], weights: None })
    }

    /// Coordinates for both ends of each of `[m, 2]` pairs, as CPPF++ predicts them: `[m, 2, 3]`,
    /// `[m, 6]` or `[2 m, 3]`. Each end is a vote.
    pub fn from_pairs(
        points: impl Into<View<'a>>,
        pairs: impl Into<View<'a>>,
        coords: impl Into<View<'a>>,
    ) -> Result<Self> {
        let points = Matrix::new("points", points.into(), 3, Kind::Real)?;
        let (pairs, coords) = (Matrix::new("pairs", pairs.into(), 2, Kind::Index)?, coords.into());
        match Matrix::ends("coords", coords) {
            Ok(ends) if ends[0].rows() == pairs.rows() => {
                Ok(Self { points, pairs: Some(pairs), coords: ends, weights: None })
            }
            _ => {
                let (shape, dtype, rows) = (coords.layout.shape(), coords.dtype, pairs.rows());
                let expected = format!(
                    "floats of shape [{rows}, 2, 3] or [{rows}, 6], for both ends of each pair"
                );
                Err(Error::input(
                    "coords",
                    format!("{dtype} of shape {shape:?}; expected {expected}"),
                ))
            }
        }
    }

    /// Gives each point a weight, or each pair if there are pairs; only their ratios matter. A vote whose
    /// weight is zero or not finite is skipped, and a negative weight is an error.
    pub fn weights(self, weights: impl Into<View<'a>>) -> Result<Self> {
        let weights = Matrix::new("weights", weights.into(), 1, Kind::Real)?;
        Ok(Self { weights: Some(weights.matching(&self.pairs.unwrap_or(self.points))?), ..self })
    }

    /// The arrays whose rows can be errors.
    fn ballot(&self) -> Ballot<'a> {
        Ballot::to_check(self.points, self.pairs, self.weights)
    }

    fn votes(&self) -> u32 {
        self.ballot().drawn << u32::from(self.pairs.is_some())
    }
}

/// Settings of [`Engine::align`].
#[derive(Clone, Debug, PartialEq)]
pub struct AlignOptions {
    scale: Option<f64>,
    subsample: usize,
    seed: u64,
    top: usize,
}

impl Default for AlignOptions {
    fn default() -> Self {
        Self { scale: None, subsample: 2 * SEGMENT, seed: 0, top: 1 }
    }
}

impl AlignOptions {
    /// Fixes the metres for each unit of the coordinates; 1 makes this rigid registration from matches.
    /// By default the scale is found.
    #[must_use]
    pub fn scale(self, scale: f64) -> Self {
        Self { scale: Some(scale), ..self }
    }

    /// The most votes to fit to, drawn without replacement; 32,768 by default. The box is always that of
    /// all inliers.
    #[must_use]
    pub fn subsample(self, subsample: usize) -> Self {
        Self { subsample, ..self }
    }

    /// Chooses the subsample and the triangles; 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most poses to return; 1 by default, and never more than 32. Each costs about a call.
    #[must_use]
    pub fn top(self, top: usize) -> Self {
        Self { top, ..self }
    }
}

impl Engine {
    /// The poses that take the coordinates to their points, best first; none if they agree no better than
    /// they would if shuffled. The noise is taken to be in the coordinates.
    ///
    /// ```
    /// # use rotvote::*;
    /// let coords = [[0f32, 0., 0.], [1., 0., 0.], [0., 1., 0.], [0., 0., 2.], [1., 1., 1.]];
    /// let points = [[0f32, 0., 1.], [0., 0.1, 1.], [-0.1, 0., 1.], [0., 0., 1.2], [3., 0., 0.]];
    /// let (mut engine, coordinates) = (Engine::auto()?, Coordinates::new(&points, &coords)?);
    /// let found = engine.align(&coordinates, &AlignOptions::default())?;
    /// let pose = found.best().expect("four of five agree");
    /// assert!((pose.scale - 0.1).abs() < 1e-6 && pose.rotation[1][0] > 0.999_999);
    /// assert_eq!(engine.align_inliers(&coordinates, pose)?.to_vec::<u8>()?, [1, 1, 1, 1, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn align(
        &mut self,
        coordinates: &Coordinates,
        options: &AlignOptions,
    ) -> Result<Found<Pose>> {
        start(self, std::slice::from_ref(coordinates), options, Schedule::Now)?.single().wait()
    }

    /// [`Engine::align`] for many objects at once. Each item is what the single call would return.
    pub fn align_batch(
        &mut self,
        coordinates: &[Coordinates],
        options: &AlignOptions,
    ) -> Result<Vec<Result<Found<Pose>>>> {
        start(self, coordinates, options, Schedule::Now)?.wait()
    }

    /// For every point, 1 if it has a usable vote, drawn or not, within the `band` of `pose`, else 0; as
    /// `u8`.
    pub fn align_inliers(&mut self, coordinates: &Coordinates, pose: &Pose) -> Result<Buffer> {
        let rigid = Rigid { rotation: pose.rotation, translation: pose.translation };
        Rigid::checked("pose", rigid.rows())?;
        if !(pose.scale > 0.0 && pose.scale.is_finite()) {
            let problem = format!("a scale of {:?}; expected a positive one", pose.scale);
            return Err(Error::input("pose", problem));
        }
        limits::check_band("pose", pose.band)?;
        let rows = pose.rotation.map(|row| scale(pose.scale, row));
        let target = Target { rows, translation: pose.translation, band: pose.band };
        match &mut self.backend {
            Backend::Cpu(_) => cpu::inliers(coordinates, &target),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::inliers(gpu, coordinates, &target),
        }
    }
}

impl Queue<'_, '_> {
    /// Starts [`Engine::align`].
    pub fn align<'a>(
        &mut self,
        coordinates: &Coordinates<'a>,
        options: &AlignOptions,
    ) -> Result<Pending<'a, Found<Pose>>> {
        self.align_batch(std::slice::from_ref(coordinates), options).map(Pending::single)
    }

    /// Starts [`Engine::align_batch`].
    pub fn align_batch<'a>(
        &mut self,
        coordinates: &[Coordinates<'a>],
        options: &AlignOptions,
    ) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
        let schedule = self.schedule();
        start(self.engine, coordinates, options, schedule)
    }
}

/// A pose whose inliers are wanted. `Target` in `cuda/align.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Target {
    rows: [[f64; 3]; 3],
    translation: [f64; 3],
    band: f64,
}

/// Checked settings.
#[derive(Clone, Copy)]
struct Plan {
    /// Coordinate units to the metre, or 0 if that is to be found.
    units: f32,
    scale: Option<f64>,
    subsample: u32,
    key: Key,
    top: usize,
}

impl Plan {
    /// The order in which votes are drawn, and how many are.
    fn draw(&self, coordinates: &Coordinates) -> (Permutation, u32) {
        (Permutation::new(coordinates.votes(), self.key), coordinates.votes().min(self.subsample))
    }
}

#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn start<'a>(
    engine: &mut Engine,
    items: &[Coordinates<'a>],
    options: &AlignOptions,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
    options.scale.map_or(Ok(()), |scale| limits::check_length("scale", scale))?;
    let plan = Plan {
        units: options.scale.map_or(0.0, |scale| (1.0 / scale) as f32),
        scale: options.scale,
        subsample: limits::check_positive(
            "subsample",
            options.subsample.min(limits::ROWS),
            "votes",
            limits::ROWS,
        )?,
        key: Key::new(options.seed),
        top: verdict::rounds(options.top)?,
    };
    match &mut engine.backend {
        Backend::Cpu(cpu) => {
            Ok(Pending::ready(items.iter().map(|item| cpu::align(cpu, &plan, item)).collect()))
        }
        #[cfg(feature = "cuda")]
        Backend::Cuda(gpu) => cuda::start(gpu, plan, items, schedule),
    }
}
