//! The dominant plane of a cloud.
//!
//! Two points of a plane give an axis at right angles to its normal, so random pairs vote for the
//! normal. Then a fixed sample of points votes for the offset by their heights along it: the plane
//! goes through the middle of the narrowest run that holds an eighth of them. That needs no length
//! scale from the caller.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use crate::array::{Kind, Matrix};
use crate::direction::classic::Election;
use crate::engine::Backend;
use crate::math::{dot, scale};
use crate::random::Key;
use crate::schedule::Schedule;
use crate::votes::Ballot;
use crate::{Classic, Engine, Found, Mode, Pending, Queue, Result, Sphere, View, limits};

/// Points that vote for the offset. It is `SAMPLE` in `cuda/plane.cu`.
const SAMPLE: u32 = 2048;

/// Settings of [`Engine::plane`].
#[derive(Clone, Debug, PartialEq)]
pub struct PlaneOptions {
    classic: Classic,
    pairs: usize,
    seed: u64,
}

impl Default for PlaneOptions {
    fn default() -> Self {
        Self { classic: Classic::default().sphere(Sphere::DENSE), pairs: 10_000, seed: 0 }
    }
}

impl PlaneOptions {
    /// Votes for the normal by the classic method, with these settings. Without this call they are
    /// the classic defaults on a sphere of 18,335 points.
    #[must_use]
    pub fn classic(self, classic: Classic) -> Self {
        Self { classic, ..self }
    }

    /// The number of random pairs that vote; 10,000 by default.
    #[must_use]
    pub fn pairs(self, pairs: usize) -> Self {
        Self { pairs, ..self }
    }

    /// Chooses the pairs; 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// The plane `normal · x + offset = 0`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Plane {
    /// A unit vector, on the side of the origin.
    pub normal: [f64; 3],
    /// The origin's distance from the plane; never negative.
    pub offset: f64,
    /// The normal's [`Mode::score`].
    pub score: f64,
    /// Another normal, other than this one's opposite, did about as well.
    pub ambiguous: bool,
}

impl Plane {
    /// `None` if `anchor` is not finite, which means that the sample held nothing but holes.
    fn through(anchor: [f64; 3], mode: Mode) -> Option<Self> {
        let height = dot(mode.direction, anchor);
        height.is_finite().then(|| Self {
            normal: scale(if height > 0.0 { -1.0 } else { 1.0 }, mode.direction),
            offset: height.abs(),
            score: mode.score,
            ambiguous: mode.ambiguous,
        })
    }
}

impl Engine {
    /// The dominant plane of `points`, which is `[n, 3]`. Rows that are not finite are passed over.
    ///
    /// ```
    /// # use rotvote::*;
    /// let floor: Vec<_> = (0..900).map(|i| [(i % 30) as f32, (i / 30) as f32, -1.5]).collect();
    /// let found = Engine::auto()?.plane(&floor, &PlaneOptions::default())?;
    /// assert!(found.best().is_some_and(|plane| plane.normal[2].abs() > 0.999));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn plane<'a>(
        &mut self,
        points: impl Into<View<'a>>,
        options: &PlaneOptions,
    ) -> Result<Found<Plane>> {
        start(self, &[points.into()], options, Schedule::Now)?.single().wait()
    }

    /// [`Engine::plane`] for many clouds at once. Each item is what the single call would return.
    pub fn plane_batch(
        &mut self,
        clouds: &[View],
        options: &PlaneOptions,
    ) -> Result<Vec<Result<Found<Plane>>>> {
        start(self, clouds, options, Schedule::Now)?.wait()
    }
}

impl Queue<'_, '_> {
    /// Starts [`Engine::plane`].
    pub fn plane<'a>(
        &mut self,
        points: impl Into<View<'a>>,
        options: &PlaneOptions,
    ) -> Result<Pending<'a, Found<Plane>>> {
        self.plane_batch(&[points.into()], options).map(Pending::single)
    }

    /// Starts [`Engine::plane_batch`].
    pub fn plane_batch<'a>(
        &mut self,
        clouds: &[View<'a>],
        options: &PlaneOptions,
    ) -> Result<Pending<'a, Vec<Result<Found<Plane>>>>> {
        let schedule = self.schedule();
        start(self.engine, clouds, options, schedule)
    }
}

#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn start<'a>(
    engine: &mut Engine,
    clouds: &[View<'a>],
    options: &PlaneOptions,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Plane>>>>> {
    let pairs = limits::check_positive("pairs", options.pairs, "pairs", limits::ROWS)?;
    let election = Election::new(&mut engine.tables, &options.classic, true)?;
    let key = Key::new(options.seed);
    let ballots = clouds.iter().map(|&cloud| {
        Matrix::new("points", cloud, 3, Kind::Real)
            .map(|points| Ballot::of_cloud(points, pairs, key))
    });

    match &mut engine.backend {
        Backend::Cpu(cpu) => Ok(Pending::ready(
            ballots.map(|ballot| cpu::plane(cpu, &election, &ballot?, key)).collect(),
        )),
        #[cfg(feature = "cuda")]
        Backend::Cuda(gpu) => cuda::start(gpu, election, ballots, key, schedule),
    }
}
