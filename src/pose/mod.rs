//! The pose of an object from what a CPPF network says about pairs of its points.
//!
//! Both chains take the same steps:
//!
//! 1. Draw μ and ν for each pair, which gives a circle of possible centres.
//! 2. Vote for the centre: in CPPF's [`grid`], or in a [`fold`] of space and then by a fit ([`centre`]).
//! 3. Keep the pairs that voted for it.
//! 4. Draw their angles, and vote for up and right: by classic counting, or by cones ([`axes`]).
//! 5. Take the signs and the size from the kept pairs.
//!
//! For several instances the default chain repeats from step 2, without the points that the last one
//! [`claims`].

mod axes;
mod centre;
mod circle;
mod claims;
mod classic;
pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod fold;
mod grid;
mod heads;
mod judge;
mod orientation;
mod predictions;
mod reader;
mod softmax;
mod stages;
mod summary;

pub use predictions::Predictions;
pub use stages::{CentreGrid, Kept, SignsAndSize};

use crate::classic::Election;
use crate::cone::Search;
use crate::engine::Backend;
use crate::fit::{SEGMENT, verdict};
use crate::random::Key;
use crate::schedule::Schedule;
use crate::tables::Tables;
use crate::{Classic, Engine, Error, Found, Pending, Pose, Queue, Result, limits};

/// Settings of [`Engine::pose`] and its stages.
#[derive(Clone, Debug, PartialEq)]
pub struct PoseOptions {
    classic: Option<Classic>,
    subsample: usize,
    seed: u64,
    top: usize,
}

impl Default for PoseOptions {
    fn default() -> Self {
        Self { classic: None, subsample: 10_000, seed: 0, top: 1 }
    }
}

impl PoseOptions {
    /// Runs CPPF's own chain, whose `steps` also go round each circle. It answers whenever anything was
    /// counted, with one pose: a cell of a grid within the cloud's bounds, and two points of a sphere.
    /// `score` is then the `support`, and the standard errors are only the rounding.
    #[must_use]
    pub fn classic(self, classic: Classic) -> Self {
        Self { classic: Some(classic), ..self }
    }

    /// The most of the kept pairs that vote for the axes; 10,000 by default. The default chain also
    /// refines the centre with this many, and takes no more than 16,384.
    #[must_use]
    pub fn subsample(self, subsample: usize) -> Self {
        Self { subsample, ..self }
    }

    /// Chooses the bins that are drawn and the subsample; 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most instances to return; 1 by default, and never more than 32. Each costs about a call.
    #[must_use]
    pub fn top(self, top: usize) -> Self {
        Self { top, ..self }
    }
}

impl Engine {
    /// The poses of the instances that the predictions agree on, best first; none if they agree no
    /// better than they would if shuffled.
    ///
    /// ```
    #[doc = include_str!("doctest.txt")]
    /// // With a real network, the category comes from `io::read_config`.
    /// let predictions = Predictions::new(&points, &normals, &pairs, &outputs, &category)?;
    /// let found = engine.pose(&predictions, &PoseOptions::default())?;
    /// let cube = found.best().expect("the predictions agree");
    /// assert!((cube.translation[2] - 0.7).abs() < 1e-4 && cube.rotation[1][1] > 0.9999);
    /// assert!((cube.size[0] - 0.1).abs() < 1e-6);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn pose(
        &mut self,
        predictions: &Predictions,
        options: &PoseOptions,
    ) -> Result<Found<Pose>> {
        start(self, std::slice::from_ref(predictions), options, Schedule::Now)?.single().wait()
    }

    /// [`Engine::pose`] for many objects at once, of any sizes and categories. Each item is what the
    /// single call would return.
    pub fn pose_batch(
        &mut self,
        predictions: &[Predictions],
        options: &PoseOptions,
    ) -> Result<Vec<Result<Found<Pose>>>> {
        start(self, predictions, options, Schedule::Now)?.wait()
    }
}

impl Queue<'_, '_> {
    /// Starts [`Engine::pose`].
    pub fn pose<'a>(
        &mut self,
        predictions: &Predictions<'a>,
        options: &PoseOptions,
    ) -> Result<Pending<'a, Found<Pose>>> {
        self.pose_batch(std::slice::from_ref(predictions), options).map(Pending::single)
    }

    /// Starts [`Engine::pose_batch`].
    pub fn pose_batch<'a>(
        &mut self,
        predictions: &[Predictions<'a>],
        options: &PoseOptions,
    ) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
        let schedule = self.schedule();
        start(self.engine, predictions, options, schedule)
    }
}

/// Checked settings.
#[derive(Clone)]
pub(crate) struct Plan {
    method: Method,
    pub key: Key,
    subsample: u32,
    /// The most candidates on a circle of the classic grid.
    steps: u32,
    top: usize,
}

#[derive(Clone)]
enum Method {
    /// For a directed axis and for a symmetric one.
    Cones([Search; 2]),
    Classic(Election),
}

impl Plan {
    pub fn new(tables: &mut Tables, options: &PoseOptions) -> Result<Self> {
        let subsample = limits::check_positive(
            "subsample",
            options.subsample.min(limits::ROWS),
            "pairs",
            limits::ROWS,
        )?;
        let (key, top) = (Key::new(options.seed), verdict::rounds(options.top)?);
        let Some(classic) = &options.classic else {
            let mut search = |axial| Search::for_directions(tables, None, axial, None);
            let method = Method::Cones([search(false)?, search(true)?]);
            return Ok(Self {
                method,
                key,
                subsample: subsample.min(SEGMENT as u32),
                steps: 0,
                top,
            });
        };
        let election = Election::new(tables, classic, false)?;
        if election.keep_counts {
            return Err(Error::input(
                "keep_counts",
                "it is set, but a pose has no one set of counts",
            ));
        }
        let steps = election.phases.len() as u32;
        Ok(Self { method: Method::Classic(election), key, subsample, steps, top: 1 })
    }

    /// The room for a subsample of this many pairs.
    fn sample(&self, rows: u32) -> u32 {
        self.subsample.min(rows)
    }

    /// An error if a classic count could overflow.
    fn check(&self, predictions: &Predictions) -> Result<()> {
        match &self.method {
            Method::Classic(election) => election.check(self.sample(predictions.rows())),
            Method::Cones(_) => Ok(()),
        }
    }
}

#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn start<'a>(
    engine: &mut Engine,
    items: &[Predictions<'a>],
    options: &PoseOptions,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
    let plan = Plan::new(&mut engine.tables, options)?;
    match &mut engine.backend {
        Backend::Cpu(cpu) => {
            Ok(Pending::ready(items.iter().map(|item| cpu::pose(cpu, &plan, item)).collect()))
        }
        #[cfg(feature = "cuda")]
        Backend::Cuda(gpu) => cuda::start(gpu, plan, items, schedule),
    }
}
