//! Classic voting, as the direction and plane jobs share it.
//!
//! It steps round each drawn vote's cone, counts the candidates near each point of a sphere, and
//! answers with the point that has the most.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod ring;

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::array::Constant;
use crate::engine::Backend;
use crate::random::Key;
use crate::sphere::Table;
use crate::tables::Tables;
use crate::votes::{Audit, Ballot};
use crate::{Buffer, Engine, Error, Found, Mode, PairVotes, Result, Sphere, limits};

/// Settings of classic voting. The defaults are CPPF's.
///
/// Its answer is always one of the sphere's points, so the default 480 leave it about 4° off even on
/// perfect input. With 18,335 the caps cover the sphere. It answers whenever anything was counted,
/// even on random angles, and never gives more than one [`Mode`]:
///
/// - `score` and `support` are the winner's count over the number of usable votes, at most 1;
/// - `standard_error` is only the rounding to an even sphere of as many points;
/// - `ambiguous` means that a point more than 10°, and more than twice the tolerance, away has 90% of
///   the winner's count.
#[derive(Clone, Debug, PartialEq)]
pub struct Classic {
    steps: usize,
    sphere: Sphere,
    tolerance: f64,
    keep_counts: bool,
}

impl Default for Classic {
    fn default() -> Self {
        let tolerance = 1.5f64.to_radians();
        Self { steps: 72, sphere: Sphere::default(), tolerance, keep_counts: false }
    }
}

impl Classic {
    /// Candidates round each cone; 72 by default.
    #[must_use]
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// The directions to choose among; 480 Fibonacci points by default.
    #[must_use]
    pub fn sphere(self, sphere: Sphere) -> Self {
        Self { sphere, ..self }
    }

    /// A candidate counts for each sphere point strictly within this many radians; 1.5° by default.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Also returns every sphere point's count, in [`Found::counts`]. On a GPU that costs a copy.
    #[must_use]
    pub fn keep_counts(self, keep_counts: bool) -> Self {
        Self { keep_counts, ..self }
    }
}

/// An error if any of these options of cone voting is set.
pub(crate) fn refuse(options: &[(&'static str, bool)]) -> Result<()> {
    match options.iter().find(|(_, set)| *set) {
        Some((name, _)) => Err(Error::input(name, "it is set, but only cone voting has it")),
        None => Ok(()),
    }
}

/// A distinct sphere point with this share of the winner's count makes the answer ambiguous.
const RIVAL_PERCENT: u32 = 90;

/// One ballot's outcome. It is `Answer` in `cuda/classic.cu`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
struct Answer {
    pub audit: Audit,
    pub winner: u32,
    pub count: u32,
    pub ambiguous: u32,
    pub unused: u32,
}
const _: () = assert!(size_of::<Answer>() == 40);

/// Checked settings, with their tables.
#[derive(Clone)]
pub(crate) struct Election {
    sphere: Sphere,
    pub table: Arc<Table>,
    pub phases: Arc<Constant<[f32; 2]>>,
    pub keep_counts: bool,
    /// A direction and its opposite are one answer, so they are no rivals.
    pub axial: bool,
    /// Sphere points with a smaller cosine between them are distinct.
    pub rival_cosine: f32,
}

impl Election {
    pub fn new(tables: &mut Tables, classic: &Classic, axial: bool) -> Result<Self> {
        let apart = (2.0 * classic.tolerance).clamp(10f64.to_radians(), std::f64::consts::PI);
        Ok(Self {
            phases: tables.phases(classic.steps)?,
            table: tables.lookup(&classic.sphere, classic.tolerance)?,
            sphere: classic.sphere.clone(),
            keep_counts: classic.keep_counts,
            axial,
            rival_cosine: libm::cos(apart) as f32,
        })
    }

    pub fn bins(&self) -> usize {
        self.table.points.len()
    }

    /// An error if a count could overflow.
    pub fn check(&self, votes: u32) -> Result<()> {
        let (drawn, steps, limit) = (votes as usize, self.phases.len(), limits::CANDIDATES);
        if drawn.checked_mul(steps).is_some_and(|candidates| candidates <= limit) {
            return Ok(());
        }
        let problem =
            format!("{drawn} votes of {steps} steps are beyond the limit of {limit} candidates");
        Err(Error::input("steps", problem))
    }

    /// `counts` is called only if they are to be kept.
    fn conclude(
        &self,
        ballot: &Ballot,
        answer: &Answer,
        counts: impl FnOnce() -> Result<Vec<u32>>,
    ) -> Result<Found<Mode>> {
        ballot.verdict(&answer.audit)?;
        let usable = f64::from(ballot.drawn - answer.audit.skipped);
        let score = (f64::from(answer.count) / usable).min(1.0);
        let mode = (answer.count != 0).then(|| Mode {
            direction: self.sphere.point(answer.winner as usize),
            score,
            support: score,
            standard_error: self.rounding(),
            ambiguous: answer.ambiguous != 0,
        });
        let found = Found::new(mode.into_iter().collect(), ballot.drawn, answer.audit.skipped);
        Ok(Found { counts: self.keep_counts.then(counts).transpose()?, ..found })
    }

    /// The root-mean-square angle to the nearest point of an even sphere of this size.
    pub fn rounding(&self) -> f64 {
        (2.0 / self.bins() as f64).sqrt()
    }
}

impl Engine {
    /// `steps` directions round the cone of every pair, as `f32` in the shape `[pairs, steps, 3]`.
    /// The candidates of a skipped vote are zero.
    ///
    /// With [`Engine::subsample`] and [`Engine::sphere_counts`] this gives exactly the counts of
    /// classic voting:
    ///
    /// ```
    /// # use rotvote::*;
    /// # let (points, pairs, angles) = ([[0.0f32; 3], [0.0, 1.0, 0.0]], [[1u32, 0]], [0.0f32]);
    /// # let mut engine = Engine::auto()?;
    /// let pairs = engine.subsample(&pairs, 10_000, 0)?;
    /// let angles = engine.subsample(&angles, 10_000, 0)?;
    /// let candidates = engine.candidates(&PairVotes::new(&points, &pairs, &angles)?, 72)?;
    /// let counts = engine.sphere_counts(&candidates, &Sphere::default(), 1.5f64.to_radians())?;
    /// assert_eq!(counts.to_vec::<u32>()?[0], 72);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn candidates(&mut self, votes: &PairVotes, steps: usize) -> Result<Buffer> {
        let phases = self.tables.phases(steps)?;
        let ballot = Ballot::of_pairs(votes, usize::MAX, Key::new(0));
        limits::check(
            "pairs",
            (ballot.drawn as usize).saturating_mul(steps),
            "candidates",
            limits::ROWS,
        )?;
        match &mut self.backend {
            Backend::Cpu(cpu) => cpu::candidates(cpu, &ballot, &phases),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::candidates(gpu, &ballot, &phases),
        }
    }
}
