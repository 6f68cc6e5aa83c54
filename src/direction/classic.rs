//! The classic method's settings, and the part of it that both back ends share.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::Mode;
use crate::array::Constant;
use crate::sphere::{Table, Tables};
use crate::votes::{Audit, Ballot};
use crate::{Error, Found, Result, Sphere, limits};

/// Settings of classic voting. The defaults are CPPF's.
///
/// Its answer is always one of the sphere's points, so the default 480 leave it about 4° off even on
/// perfect input. With 18,335 the caps cover the sphere.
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

/// A distinct sphere point with this share of the winner's count makes the answer ambiguous.
pub(super) const RIVAL_PERCENT: u32 = 90;

/// One ballot's outcome. It is `Answer` in `cuda/direction.cu`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(super) struct Answer {
    pub audit: Audit,
    pub winner: u32,
    pub count: u32,
    pub ambiguous: u32,
    pub unused: u32,
}
const _: () = assert!(size_of::<Answer>() == 40);

/// Checked settings, with their tables.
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
    pub fn check(&self, ballot: &Ballot) -> Result<()> {
        let (drawn, steps, limit) = (ballot.drawn as usize, self.phases.len(), limits::CANDIDATES);
        if drawn.checked_mul(steps).is_some_and(|candidates| candidates <= limit) {
            return Ok(());
        }
        let problem =
            format!("{drawn} votes of {steps} steps are beyond the limit of {limit} candidates");
        Err(Error::input("steps", problem))
    }

    /// `counts` is called only if they are to be kept.
    pub(super) fn conclude(
        &self,
        ballot: &Ballot,
        answer: &Answer,
        counts: impl FnOnce() -> Result<Vec<u32>>,
    ) -> Result<Found<Mode>> {
        ballot.verdict(&answer.audit)?;
        let mode = (answer.count != 0).then(|| Mode {
            direction: self.sphere.point(answer.winner as usize),
            score: (f64::from(answer.count) / f64::from(ballot.drawn - answer.audit.skipped))
                .min(1.0),
            ambiguous: answer.ambiguous != 0,
        });
        Ok(Found {
            results: mode.into_iter().collect(),
            drawn: ballot.drawn as usize,
            skipped: answer.audit.skipped as usize,
            counts: self.keep_counts.then(counts).transpose()?,
        })
    }
}
