//! The rotation that takes most source vectors to their targets.
//!
//! The rotations that fit one match form a great circle of quaternions. [`grid`] draws every match's
//! circle into a grid, and again with the targets shuffled, which shows what the vectors' mere
//! distribution would give. Where the first most exceeds the second, [`crate::fit`] takes over.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod grid;
mod judge;
mod lines;
mod model;

use crate::array::{Kind, Matrix};
use crate::engine::Backend;
use crate::fit::{Scales, verdict};
use crate::random::Key;
use crate::rigid::Rigid;
use crate::schedule::Schedule;
use crate::votes::{Ballot, Given};
use crate::{Buffer, Engine, Found, Pending, Queue, Result, View, limits};

/// Vectors matched row for row, most of which may be wrong. Only their directions count.
#[derive(Clone, Copy, Debug)]
pub struct Matches<'a> {
    source: Given<'a>,
    target: Matrix<'a>,
}

impl<'a> Matches<'a> {
    /// Both are `[n, 3]` or flat. This checks types and shapes; the job checks the values.
    pub fn new(source: impl Into<View<'a>>, target: impl Into<View<'a>>) -> Result<Self> {
        let source = Matrix::new("source", source.into(), 3, Kind::Real)?;
        let target = Matrix::new("target", target.into(), 3, Kind::Real)?.matching(&source)?;
        Ok(Self { source: Given::of(source), target })
    }

    /// Gives each match a weight; only their ratios matter. A match whose weight is zero or not finite
    /// is skipped, and a negative weight is an error.
    pub fn weights(self, weights: impl Into<View<'a>>) -> Result<Self> {
        Ok(Self { source: self.source.with_weights(weights.into())?, ..self })
    }
}

/// Settings of [`Engine::rotation`].
#[derive(Clone, Debug, PartialEq)]
pub struct RotationOptions {
    subsample: usize,
    seed: u64,
    top: usize,
    noise: Option<f64>,
}

impl Default for RotationOptions {
    fn default() -> Self {
        Self { subsample: usize::MAX, seed: 0, top: 1, noise: None }
    }
}

impl RotationOptions {
    /// The most matches that vote, drawn without replacement; all of them by default.
    #[must_use]
    pub fn subsample(self, subsample: usize) -> Self {
        Self { subsample, ..self }
    }

    /// Chooses the subsample and the shuffle that the matches are compared with; 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most rotations to return; 1 by default, and never more than 32. Each costs about a call.
    #[must_use]
    pub fn top(self, top: usize) -> Self {
        Self { top, ..self }
    }

    /// The standard deviation of each component of `target − R · source` for the inliers, at length 1.
    /// By default it comes from the data.
    #[must_use]
    pub fn noise(self, noise: f64) -> Self {
        Self { noise: Some(noise), ..self }
    }
}

/// A rotation `R` with `target ≈ R · source`. The default is all zero, for filling in your own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Rotation {
    /// The rows of `R`: orthonormal, with determinant +1.
    pub rotation: [[f64; 3]; 3],
    /// The same as `[x, y, z, w]`, with `w ≥ 0`.
    pub quaternion: [f64; 4],
    /// Inliers have `|target − R · source| < band` at length 1, which is about the angle between them.
    pub band: f64,
    /// The inliers' share of the weight, less the share that chance would put there: from 0 to 1.
    pub score: f64,
    /// The share of usable matches that are inliers.
    pub support: f64,
    /// The expected root-mean-square angle to the truth, if the matches' noise is independent. It
    /// leaves out any turn about `free_axis`.
    pub standard_error: f64,
    /// A unit vector in the target frame about which the inliers do not fix the turn, because they
    /// are all about parallel to it. `R` then has any turn about it.
    pub free_axis: Option<[f64; 3]>,
    /// Another distinct rotation, returned or not, scores about as well; or there is a `free_axis`.
    pub ambiguous: bool,
}

impl Engine {
    /// The rotations that the matches agree on, best first; none if they agree no better than they
    /// would if shuffled. Time and memory are linear in the number of matches.
    ///
    /// ```
    /// # use rotvote::*;
    /// let source = [[1.0f32, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 1.0, 1.0]];
    /// let target = [[0.0f32, 1.0, 0.0], [-1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [1.0, -1.0, 0.0]];
    /// let (mut engine, matches) = (Engine::auto()?, Matches::new(&source, &target)?);
    /// let found = engine.rotation(&matches, &RotationOptions::default())?;
    /// let quarter_turn = found.best().expect("three of four agree");
    /// assert!(quarter_turn.rotation[1][0] > 0.999_999);
    /// assert_eq!(engine.rotation_inliers(&matches, quarter_turn)?.to_vec::<u8>()?, [1, 1, 1, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn rotation(
        &mut self,
        matches: &Matches,
        options: &RotationOptions,
    ) -> Result<Found<Rotation>> {
        start(self, std::slice::from_ref(matches), options, Schedule::Now)?.single().wait()
    }

    /// [`Engine::rotation`] for many objects at once. Each item is what the single call would return.
    pub fn rotation_batch(
        &mut self,
        matches: &[Matches],
        options: &RotationOptions,
    ) -> Result<Vec<Result<Found<Rotation>>>> {
        start(self, matches, options, Schedule::Now)?.wait()
    }

    /// For every match, drawn or not, 1 if it is usable and within the `band` of `rotation`, else 0;
    /// as `u8`.
    pub fn rotation_inliers(&mut self, matches: &Matches, rotation: &Rotation) -> Result<Buffer> {
        Rigid::checked("rotation", Rigid::taking(rotation.rotation, [0.0; 3], [0.0; 3]).rows())?;
        limits::check_band("rotation", rotation.band)?;
        let item = Item { ballot: Ballot::in_order(&matches.source), target: matches.target };
        let (rows, band) = (rotation.rotation.map(crate::math::narrow), rotation.band as f32);
        match &mut self.backend {
            Backend::Cpu(cpu) => cpu::inliers(cpu, &item, rows, band),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::inliers(gpu, &item, rows, band),
        }
    }
}

impl Queue<'_, '_> {
    /// Starts [`Engine::rotation`].
    pub fn rotation<'a>(
        &mut self,
        matches: &Matches<'a>,
        options: &RotationOptions,
    ) -> Result<Pending<'a, Found<Rotation>>> {
        self.rotation_batch(std::slice::from_ref(matches), options).map(Pending::single)
    }

    /// Starts [`Engine::rotation_batch`].
    pub fn rotation_batch<'a>(
        &mut self,
        matches: &[Matches<'a>],
        options: &RotationOptions,
    ) -> Result<Pending<'a, Vec<Result<Found<Rotation>>>>> {
        let schedule = self.schedule();
        start(self.engine, matches, options, schedule)
    }
}

/// One object: the sources and weights, which of them are drawn, and the targets.
struct Item<'a> {
    ballot: Ballot<'a>,
    target: Matrix<'a>,
}

/// Checked settings.
#[derive(Clone, Copy)]
struct Plan {
    top: usize,
    scales: Scales,
}

#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn start<'a>(
    engine: &mut Engine,
    matches: &[Matches<'a>],
    options: &RotationOptions,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Rotation>>>>> {
    let subsample = limits::check_positive(
        "subsample",
        options.subsample.min(limits::ROWS),
        "matches",
        limits::ROWS,
    )?;
    let plan = Plan {
        top: verdict::rounds(options.top)?,
        scales: Scales::of_angles(2e-4, options.noise)?,
    };
    let key = Key::new(options.seed);
    let items = matches.iter().map(|matches| Item {
        ballot: Ballot::shuffled(&matches.source, subsample, key),
        target: matches.target,
    });
    match &mut engine.backend {
        Backend::Cpu(cpu) => {
            Ok(Pending::ready(items.map(|item| cpu::rotation(cpu, plan, &item)).collect()))
        }
        #[cfg(feature = "cuda")]
        Backend::Cuda(gpu) => cuda::start(gpu, plan, items, schedule),
    }
}
