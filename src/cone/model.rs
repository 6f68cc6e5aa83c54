//! Cones as a [`Model`]: the residual is `angle(u, d) − θ`. `cuda/cone.cuh` is the same, bit for bit.

use bytemuck::{Pod, Zeroable};
use fearless_simd::Level;

use super::Settings;
use crate::fit::{Fit, Law, Model, RING_END, Scales, Sums, add_up, at};
use crate::math::{above, below, frame, fused_dot, inverse_root, is_between, only_if, shifted};
use crate::warp::Lanes;

/// The half-width of the kernel that gives a mode its score: 8°.
pub(crate) const SCORE_REACH: f32 = 0.14;
/// The widest band in which a mode is compared with its surroundings: 12°. Wider ones would take
/// the mere shape of the angles' distribution for a mode.
pub(crate) const WIDEST_TEST: f32 = 0.21;
/// A cone with a smaller sine names a direction, and has more outliers the farther out one looks.
const POINTED: f32 = 0.02;

/// Where the last pass's sums lie. They count only votes that no earlier round explained, unless
/// named otherwise.
pub(crate) mod tally {
    pub const HESSIAN: usize = 0;
    pub const SCATTER: usize = 3;
    pub const TOTAL: usize = 6;
    pub const TOTAL_SQUARES: usize = 7;
    pub const POINTED: usize = 8;
    /// Within half the scale, and in as wide a band beyond that.
    pub const INSIDE: usize = 9;
    pub const INSIDE_SQUARES: usize = 10;
    pub const BEYOND: usize = 11;
    /// The second of those less the first, for the votes that were explained.
    pub const HOLLOW: usize = 12;
    pub const SCORE: usize = 13;
    pub const SCORE_OF_ALL: usize = 14;
    /// The number of all votes within three quarters of the scale.
    pub const COUNT: usize = 15;
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Pack {
    pub axis: [Lanes; 3],
    pub cos: Lanes,
    pub sin: Lanes,
    pub weight: Lanes,
}

/// A cone as seen from a direction.
pub(crate) struct Seen {
    pub residual: f32,
    /// The way towards the axis, in the direction's frame.
    pub towards: [f32; 2],
    /// The cosine and the cotangent of the angle to the axis.
    cos: f32,
    sin: f32,
    cot: f32,
}

impl Pack {
    #[inline(always)]
    pub(crate) fn seen(&self, lane: usize, frame: &[[f32; 3]; 3], axial: bool) -> Seen {
        let axis = [self.axis[0][lane], self.axis[1][lane], self.axis[2][lane]];
        let (x, y, z) =
            (fused_dot(axis, frame[0]), fused_dot(axis, frame[1]), fused_dot(axis, frame[2]));
        let squared = x.mul_add(x, y.mul_add(y, 1e-20));
        let inverse = inverse_root(squared);
        let (signed, cos) = if axial & (z < 0.0) { (-inverse, -z) } else { (inverse, z) };
        let towards = [x * signed, y * signed];
        let seen = Seen { residual: 0.0, towards, cos, sin: squared * inverse, cot: cos * inverse };
        Seen { residual: seen.against(self.cos[lane], self.sin[lane]), ..seen }
    }
}

impl Seen {
    /// The residual of a cone about the same axis, whose angle has this cosine and sine.
    #[inline(always)]
    pub fn against(&self, cos: f32, sin: f32) -> f32 {
        let sin_residual = self.sin.mul_add(cos, -(self.cos * sin));
        let cos_residual = self.cos.mul_add(cos, self.sin * sin);
        // Within 2% of the angle up to 50°, which is as far as any sum looks.
        let near = sin_residual * cos_residual.mul_add(-1.0 / 3.0, 4.0 / 3.0);
        if cos_residual > 0.0 { near } else { 2.0 }
    }

    /// Adds to a Hessian. Besides the biweight's own curvature there is that of the cone, which is
    /// all that holds a pointed one sideways.
    #[inline(always)]
    pub fn curve(&self, weight: f32, q: f32, hessian: &mut [f32]) {
        let ([x, y], mass) = (self.towards, weight * q);
        let across = mass * q * below(above(self.residual * self.cot, -1.0), 1.0);
        let along = mass.mul_add(q.mul_add(5.0, -4.0), -across);
        hessian[0] += (along * x).mul_add(x, across);
        hessian[1] = (along * x).mul_add(y, hessian[1]);
        hessian[2] += (along * y).mul_add(y, across);
    }
}

pub(crate) struct Cones<'a> {
    pub packs: &'a [Pack],
    pub settings: &'a Settings,
    pub level: Level,
}

impl Model for Cones<'_> {
    const LAW: Law = Law::line(2.0);
    const DIMENSIONS: usize = 2;

    fn climbing_sums(&self, fit: &Fit) -> Sums {
        let (frame, axial) = (frame(fit.vector()), self.settings.axial != 0);
        let narrowness = 1.0 / (fit.scale * fit.scale);
        add_up(
            self.level,
            self.packs,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; at::END]| {
                let (seen, weight) =
                    (pack.seen(lane, &frame, axial), above(pack.weight[lane], 0.0));
                let t = seen.residual * seen.residual * narrowness;
                let q = above(1.0 - t, 0.0);
                let (mass, core) = (weight * q, weight * q * q);
                let pull = core * seen.residual;
                sums[at::GRADIENT] = pull.mul_add(seen.towards[0], sums[at::GRADIENT]);
                sums[at::GRADIENT + 1] = pull.mul_add(seen.towards[1], sums[at::GRADIENT + 1]);
                seen.curve(weight, q, &mut sums[at::HESSIAN..]);
                sums[at::MASS] += mass;
                sums[at::CORE] += core;
                let in_ring = if pack.sin[lane] < POINTED { 0.4 * weight } else { weight };
                sums[at::RING] += only_if(is_between(t, 1.0, RING_END), in_ring);
                sums[at::SQUARES] = mass.mul_add(weight, sums[at::SQUARES]);
            },
        )
    }

    fn advance(&self, fit: &mut Fit, step: [f32; 3], _: &Sums) -> Scales {
        [fit.value[0], fit.value[1], fit.value[2]] = shifted(fit.vector(), step[0], step[1]);
        self.settings.scales
    }

    fn assess(&self, fit: &mut Fit) {
        use tally::*;
        let (frame, axial) = (frame(fit.vector()), self.settings.axial != 0);
        let (narrowness, band) =
            (1.0 / (fit.scale * fit.scale), (0.5 * fit.scale).min(WIDEST_TEST));
        fit.sums = add_up(
            self.level,
            self.packs,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; 16]| {
                let (seen, signed) = (pack.seen(lane, &frame, axial), pack.weight[lane]);
                let (weight, squared) = (above(signed, 0.0), seen.residual * seen.residual);
                let q = above(1.0 - squared * narrowness, 0.0);
                seen.curve(weight, q, &mut sums[HESSIAN..]);
                let pull = weight * q * q * seen.residual;
                let [x, y] = [pull * seen.towards[0], pull * seen.towards[1]];
                sums[SCATTER] = x.mul_add(x, sums[SCATTER]);
                sums[SCATTER + 1] = x.mul_add(y, sums[SCATTER + 1]);
                sums[SCATTER + 2] = y.mul_add(y, sums[SCATTER + 2]);

                let pointed = pack.sin[lane] < self::POINTED;
                sums[TOTAL] += weight;
                sums[TOTAL_SQUARES] += weight * weight;
                sums[POINTED] += only_if(pointed, weight);
                // Folded angles end at 90°, so a band that would reach past it has only its other half.
                let one_sided = axial & (seen.cos < seen.residual);
                let factor = if pointed {
                    1.0 / 3.0
                } else if one_sided {
                    2.0
                } else {
                    1.0
                };
                let inside = only_if(seen.residual.abs() < band, 1.0);
                let beyond = only_if(seen.residual.abs() < 2.0 * band, factor) * (1.0 - inside);
                sums[INSIDE] += inside * weight;
                sums[INSIDE_SQUARES] += inside * weight * weight;
                sums[BEYOND] += beyond * weight;
                sums[HOLLOW] += (beyond - inside) * (weight - signed);

                let broad = above(1.0 - squared * (1.0 / (SCORE_REACH * SCORE_REACH)), 0.0);
                sums[SCORE] += broad * broad * weight;
                sums[SCORE_OF_ALL] += broad * broad * signed.abs();
                sums[COUNT] += only_if((q > 0.4375) & (signed != 0.0), 1.0);
            },
        );
        fit.merit = fit.sums[SCORE];
    }
}
