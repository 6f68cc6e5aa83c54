//! The circle of centres that one pair allows. `cuda/circle.cuh` is the same, bit for bit.

use std::borrow::Cow;
use std::f32::consts::TAU;

use bytemuck::{Pod, Zeroable};

use fearless_simd::dispatch;

use super::reader::TASK;
use crate::cpu::Cpu;
use crate::math::{across, cone_cos_sin, cross, fused_dot, inverse_root, nearest, scale, sub};

/// All zero, it is a skipped pair's. Positions count from the job's origin.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(super) struct Circle {
    /// The pair's first point.
    pub start: [f32; 3],
    /// μ.
    pub along: f32,
    pub axis: [f32; 3],
    /// ν.
    pub radius: f32,
    /// At most 1, and negative if the pair is set aside: as too long for one object, or as an earlier instance's.
    pub weight: f32,
}

/// How far a circle misses a centre.
pub(super) struct Miss {
    pub along: f32,
    pub out: f32,
    /// The way from the centre to the axis, and one over its length.
    pub inward: [f32; 3],
    pub nearness: f32,
}

impl Miss {
    #[inline(always)]
    pub fn squared(&self) -> f32 {
        self.along.mul_add(self.along, self.out * self.out)
    }
}

impl Circle {
    #[inline(always)]
    pub fn hub(&self) -> [f32; 3] {
        sub(self.start, scale(self.along, self.axis))
    }

    #[inline(always)]
    pub fn miss(&self, centre: [f32; 3]) -> Miss {
        let offset = sub(self.start, centre);
        let along = fused_dot(offset, self.axis);
        let rest = sub(offset, scale(along, self.axis));
        let squared = fused_dot(rest, rest) + 1e-30;
        let nearness = inverse_root(squared);
        let (inward, out) = (scale(nearness, rest), squared.mul_add(nearness, -self.radius));
        Miss { along: along - self.along, out, inward, nearness }
    }

    #[inline(always)]
    pub fn passes(&self, centre: [f32; 3], band: f32) -> bool {
        (self.weight > 0.0) & (self.miss(centre).squared() < band * band)
    }

    /// By how many periods `centre` must move along each axis to be nearest to this circle.
    #[inline(always)]
    pub fn periods(&self, centre: [f32; 3], period: f32) -> [f32; 3] {
        let [x, y, z] = scale(1.0 / period, sub(self.hub(), centre));
        [nearest(x), nearest(y), nearest(z)]
    }

    /// Where it is at a cosine and a sine, in cells.
    #[inline(always)]
    pub fn orbit(&self, per_cell: f32) -> impl Fn(f32, f32) -> [f32; 3] {
        let (hub, e, radius) =
            (scale(per_cell, self.hub()), across(self.axis), self.radius * per_cell);
        let (first, second) = (scale(radius, e), scale(radius, cross(e, self.axis)));
        #[inline(always)]
        move |cos: f32, sin: f32| {
            let at = |k: usize| cos.mul_add(first[k], sin.mul_add(second[k], hub[k]));
            [at(0), at(1), at(2)]
        }
    }
}

/// The rows whose circles `keeps` holds for, in order.
#[inline(always)]
pub(super) fn shortlist(
    cpu: &Cpu,
    circles: &[Circle],
    keeps: impl Fn(&Circle) -> bool + Sync,
) -> Vec<u32> {
    let parts = cpu.map(circles.chunks(TASK).enumerate(), |(task, circles)| {
        let (mut rows, mut kept) = (vec![0; circles.len()], 0);
        dispatch!(cpu.level, _ => for (row, circle) in ((task * TASK) as u32..).zip(circles) {
            rows[kept] = row;
            kept += usize::from(keeps(circle));
        });
        rows.truncate(kept);
        rows
    });
    parts.concat()
}

/// Candidates that are worked out together.
pub(super) const STRIDE: usize = 16;

/// Cosines and sines of equal steps round a circle, padded with NaN.
pub(super) type Turn = [[[f32; STRIDE]; 2]];

/// Each phase is the last one turned by a step, which needs no table on a GPU. The CPU keeps the short
/// turns, so that its loops over them vectorise.
pub(super) struct Phases(Vec<Box<Turn>>);

impl Phases {
    /// For up to `most` steps.
    pub fn new(most: u32) -> Self {
        Self((0..=most.min(256)).map(Self::make).collect())
    }

    fn make(steps: u32) -> Box<Turn> {
        let mut turn = vec![[[f32::NAN; STRIDE]; 2]; (steps as usize).div_ceil(STRIDE)];
        // The sine's sign only chooses the way round.
        let (step, (mut cos, mut sin)) =
            (cone_cos_sin((TAU / steps.max(1) as f32).into()), (1f32, 0f32));
        for k in 0..steps as usize {
            (turn[k / STRIDE][0][k % STRIDE], turn[k / STRIDE][1][k % STRIDE]) = (cos, sin);
            (cos, sin) = (cos * step.0 - sin * step.1, sin * step.0 + cos * step.1);
        }
        turn.into()
    }

    #[inline(always)]
    pub fn get(&self, steps: u32) -> Cow<'_, Turn> {
        self.0
            .get(steps as usize)
            .map_or_else(|| Cow::Owned(Self::make(steps).into()), |turn| Cow::Borrowed(&**turn))
    }
}
