//! The planes of a cloud.
//!
//! Two points of a plane give an axis at right angles to its normal, so random pairs vote for
//! normals. Points then vote for the offset by their heights along each, and a fit to the points
//! polishes both. Lengths come from the cloud itself, so none is asked of the caller.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod judge;
mod model;
mod starts;

use model::Settings;

use crate::array::{Kind, Matrix};
use crate::classic::{self, Election};
use crate::cone::{Cap, Search};
use crate::engine::Backend;
use crate::fit::verdict;
use crate::math::length;
use crate::random::Key;
use crate::schedule::Schedule;
use crate::votes::Ballot;
use crate::{Buffer, Classic, Engine, Error, Found, Pending, Queue, Result, View, limits};

/// The pairs that vote by default.
const PAIRS: usize = 10_000;

/// Settings of [`Engine::plane`].
#[derive(Clone, Debug, PartialEq)]
pub struct PlaneOptions {
    classic: Option<Classic>,
    subsample: usize,
    seed: u64,
    top: usize,
    cap: Option<Cap>,
    band: Option<f64>,
}

impl Default for PlaneOptions {
    fn default() -> Self {
        Self { classic: None, subsample: PAIRS, seed: 0, top: 1, cap: None, band: None }
    }
}

impl PlaneOptions {
    /// Votes for the normal by the classic method, and fits only the offset. That gives one plane
    /// whatever `top` is, even in a cloud that has none, with the `score` and `standard_error` of its
    /// normal. `near` is an error with it.
    #[must_use]
    pub fn classic(self, classic: Classic) -> Self {
        Self { classic: Some(classic), ..self }
    }

    /// The number of random pairs that vote; 10,000 by default. As many points are sampled for the
    /// fit, and at least 4,096. `usize::MAX` takes all points, with a pair for each and at least 10,000.
    #[must_use]
    pub fn subsample(self, subsample: usize) -> Self {
        Self { subsample, ..self }
    }

    /// Chooses the points and pairs; 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most planes to return; 1 by default, and never more than 32. Each costs about a call.
    #[must_use]
    pub fn top(self, top: usize) -> Self {
        Self { top, ..self }
    }

    /// Looks only for normals `within` this many radians of `direction` or its opposite.
    #[must_use]
    pub fn near(self, direction: [f64; 3], within: f64) -> Self {
        Self { cap: Some(Cap { centre: direction, radius: within }), ..self }
    }

    /// The greatest distance of an inlier from its plane. By default it is four times the noise that
    /// the points show.
    #[must_use]
    pub fn band(self, band: f64) -> Self {
        Self { band: Some(band), ..self }
    }
}

/// The plane `normal · x + offset = 0`. The default is all zero, for filling in your own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Plane {
    /// A unit vector, on the side of the origin.
    pub normal: [f64; 3],
    /// The origin's distance from the plane; never negative.
    pub offset: f64,
    /// A point of the plane in the middle of its inliers. Far from the origin, as in map coordinates,
    /// it says more than `offset`, which the least tilt changes a lot.
    pub centre: [f64; 3],
    /// Inliers are nearer to the plane than this.
    pub band: f64,
    /// The share of the points in this plane and in no better one, less what its surroundings would
    /// put there: from 0 to 1. A thin layer in a thicker one, like a road between verges, scores as both.
    pub score: f64,
    /// The share of the sampled points that are inliers.
    pub support: f64,
    /// The normal's expected root-mean-square angle to the truth, if the points' noise is independent.
    pub standard_error: f64,
    /// Another plane, returned or not, scores about as well.
    pub ambiguous: bool,
}

impl Engine {
    /// The planes of `points`, which is `[n, 3]`, the largest first; none if no thin layer stands out.
    /// Holes are passed over: rows that are not finite, and rows of three zeros. For a depth image, pass the
    /// points of [`Engine::back_project`].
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

    /// For every row of `points`, 1 if it is no hole and within the `band` of `plane`, else 0; as `u8`.
    ///
    /// ```
    /// # use rotvote::*;
    /// let mut points: Vec<_> = (0..900).map(|i| [(i % 30) as f32, (i / 30) as f32, -1.5]).collect();
    /// points.push([3.0, 3.0, 0.5]);
    /// let mut engine = Engine::auto()?;
    /// let floor = engine.plane(&points, &PlaneOptions::default())?.results[0];
    /// assert_eq!(engine.plane_inliers(&points, &floor)?.to_vec::<u8>()?[898..], [1, 1, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn plane_inliers<'a>(
        &mut self,
        points: impl Into<View<'a>>,
        plane: &Plane,
    ) -> Result<Buffer> {
        let points = Matrix::new("points", points.into(), 3, Kind::Real)?;
        let Plane { normal, offset, band, .. } = *plane;
        if !((length(normal) - 1.0).abs() < 0.01 && offset.is_finite()) {
            let problem =
                format!("{normal:?} and {offset:?}; expected a unit normal and a finite offset");
            return Err(Error::input("plane", problem));
        }
        limits::check_band("plane", band)?;
        match &mut self.backend {
            Backend::Cpu(cpu) => cpu::inliers(cpu, &points, plane),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::inliers(gpu, &points, plane),
        }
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

enum Normals {
    Cones(Search),
    Classic(Election),
}

/// Checked settings.
struct Plan {
    normals: Normals,
    settings: Settings,
    top: usize,
    key: Key,
}

impl Plan {
    fn new(engine: &mut Engine, options: &PlaneOptions) -> Result<Self> {
        if let Some(band) = options.band.filter(|band| !(1e-9..=1e9).contains(band)) {
            return Err(Error::input(
                "band",
                format!("{band:?}; expected a length from 1e-9 to 1e9"),
            ));
        }
        let (top, key) = (verdict::rounds(options.top)?, Key::new(options.seed));
        let settings = Settings { band: options.band.unwrap_or(0.0) as f32, fixed_normal: 0.0 };
        let Some(classic) = &options.classic else {
            let normals = Normals::Cones(Search::for_normals(&mut engine.tables, options.cap)?);
            return Ok(Self { normals, settings, top, key });
        };
        classic::refuse(&[("near", options.cap.is_some())])?;
        let election = Election::new(&mut engine.tables, classic, true)?;
        let settings =
            Settings { fixed_normal: election.rounding().clamp(0.01, 0.04) as f32, ..settings };
        Ok(Self { normals: Normals::Classic(election), settings, top: 1, key })
    }

    /// The number of points that planes are fitted to.
    fn sampled(&self, ballot: &Ballot) -> u32 {
        ballot.drawn.max(4096).min(ballot.points().rows())
    }
}

#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn start<'a>(
    engine: &mut Engine,
    clouds: &[View<'a>],
    options: &PlaneOptions,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Plane>>>>> {
    let pairs = match options.subsample {
        usize::MAX => None,
        pairs => Some(limits::check_positive("subsample", pairs, "pairs", limits::ROWS)?),
    };
    let plan = Plan::new(engine, options)?;
    let key = plan.key;
    let ballots = clouds.iter().map(|&cloud| {
        let points = Matrix::new("points", cloud, 3, Kind::Real)?;
        Ok(Ballot::of_cloud(points, pairs.unwrap_or(points.rows().max(PAIRS as u32)), key))
    });

    match &mut engine.backend {
        Backend::Cpu(cpu) => {
            Ok(Pending::ready(ballots.map(|ballot| cpu::plane(cpu, &plan, &ballot?)).collect()))
        }
        #[cfg(feature = "cuda")]
        Backend::Cuda(gpu) => cuda::start(gpu, plan, ballots, schedule),
    }
}
