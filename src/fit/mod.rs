//! Robust least squares, which takes the peaks of a coarse vote off their grid.
//!
//! Each step is one pass over the votes. It makes a damped Newton step on Tukey's biweight, and
//! moves the biweight's cut-off, the scale, towards four times the inliers' noise. A last pass sums
//! what is needed to judge the result, which [`verdict`] does on the host for both back ends.
//!
//! A job that wants several answers runs in rounds. Each refines up to [`SLOTS`] peaks, and the votes
//! that its best fit explains are set aside, by a negative weight, before the next.
//! `cuda/fit.cuh` repeats the arithmetic bit for bit.

#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod fork;
mod spread;
mod step;
mod sum;
pub(crate) mod verdict;
pub(crate) mod weight;

use bytemuck::{Pod, Zeroable};
pub(crate) use fork::FORKS;
pub(crate) use spread::Spread;
pub(crate) use step::{Law, Scales};
pub(crate) use sum::{SEGMENT, WARPS, add_product, add_up, add_vector};

use crate::cpu::Cpu;

/// Peaks refined in a round.
pub(crate) const SLOTS: usize = 8;
pub(crate) const MOST_STEPS: u32 = 24;

pub(crate) type Sums = [f32; 24];

/// Where a step's sums lie. Hessians are stored as xx, xy, yy, xz, yz, zz. With `t` the squared
/// residual over the squared scale and `q = max(1 − t, 0)`, the others add up `w q`, `w q²`,
/// `w` over the ring `1 ≤ t < RING_END`, and `w² q`.
pub(crate) mod at {
    pub const GRADIENT: usize = 0;
    pub const HESSIAN: usize = 3;
    pub const MASS: usize = 9;
    pub const CORE: usize = 10;
    pub const RING: usize = 11;
    pub const SQUARES: usize = 12;
    pub const END: usize = 13;

    /// Adds a vote to the sums from `MASS` on, but for the ring.
    #[inline(always)]
    pub fn add_window(weight: f32, q: f32, sums: &mut [f32]) {
        let mass = weight * q;
        sums[MASS] += mass;
        sums[CORE] += mass * q;
        sums[SQUARES] += mass * weight;
    }
}
pub(crate) const RING_END: f32 = 2.25;

/// One peak on its way to an answer. All zero, it is an empty slot.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Fit {
    /// A point of a plane, or the one about which a similarity turns.
    pub anchor: [f64; 3],
    /// A direction; a normal and the plane's extent; a quaternion; a centre; or an up axis.
    pub value: [f32; 4],
    /// The way in which a plane is narrowest, or the axis about which a rotation is least sure; a right
    /// axis; or the coordinates of a similarity's anchor.
    pub weakest: [f32; 3],
    pub scale: f32,
    /// The step in which a cloud's depth is quantised, or 0; or a similarity's coordinate units to
    /// the metre. On the GPU, a fork that has not yet parted keeps its side here.
    pub grain: f32,
    /// Chooses the round's best fit.
    pub merit: f32,
    phase: u32,
    pub steps: u32,
    /// From the last pass.
    pub sums: Sums,
}
const _: () = assert!(size_of::<Fit>() == 168);

pub(crate) type Round = [Fit; SLOTS];

impl Fit {
    const CLIMBING: u32 = 1;
    const SETTLED: u32 = 2;
    const ASSESSED: u32 = 3;

    pub fn start(value: [f32; 4], scale: f32) -> Self {
        Self { value, scale, phase: Self::CLIMBING, ..Self::zeroed() }
    }

    pub fn through(self, anchor: [f64; 3]) -> Self {
        Self { anchor, ..self }
    }

    pub fn exists(&self) -> bool {
        self.phase != 0
    }

    pub fn vector(&self) -> [f32; 3] {
        [self.value[0], self.value[1], self.value[2]]
    }
}

/// Votes, and the kind of answer that they are for.
pub(crate) trait Model: Sync {
    const LAW: Law;
    /// The unknowns of a fit.
    const DIMENSIONS: usize = 3;

    fn climbing_sums(&self, fit: &Fit) -> Sums;

    /// Moves `fit` by `step`, and returns the bounds of its next scale.
    fn advance(&self, fit: &mut Fit, step: [f32; 3], sums: &Sums) -> Scales;

    /// Fills in `sums` and `merit`.
    fn assess(&self, fit: &mut Fit);
}

pub(crate) fn refine<M: Model>(cpu: &Cpu, model: &M, round: &mut Round) {
    let fits: Vec<_> = round.iter_mut().filter(|fit| fit.phase == Fit::CLIMBING).collect();
    cpu.for_each(fits.into_iter(), |fit| {
        while fit.phase == Fit::CLIMBING {
            step::take(model, fit, &model.climbing_sums(fit));
        }
        model.assess(fit);
        fit.phase = Fit::ASSESSED;
    });
}

/// [`refine`], and then the same for the [`FORKS`] of the first slot.
pub(crate) fn refine_and_fork<M: Model>(cpu: &Cpu, model: &M, round: &mut Round) {
    refine(cpu, model, round);
    for (slot, side) in FORKS.into_iter().zip([1.0, -1.0]) {
        round[slot] = fork::start(model, round[0], side);
    }
    refine(cpu, model, round);
}

/// The first fit with the highest merit.
pub(crate) fn best_of(round: &Round) -> Option<&Fit> {
    let fits = round.iter().filter(|fit| fit.exists());
    fits.reduce(|best, fit| if fit.merit > best.merit { fit } else { best })
}

/// Rounds on demand. `next` gets the best fit of the round before, whose votes it is to set aside.
pub(crate) fn in_turn(mut next: impl FnMut(Option<&Fit>) -> Round) -> impl FnMut(usize) -> Round {
    let mut round = Round::zeroed();
    move |_| {
        round = next(best_of(&round));
        round
    }
}
