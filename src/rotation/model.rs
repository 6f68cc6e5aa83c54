//! Matches as a [`Model`]: the residual is `target − R · source`, and a step turns the result.
//! `cuda/rotation.cu` is the same, bit for bit.

use bytemuck::{Pod, Zeroable};
use fearless_simd::Level;

use crate::fit::{Fit, Law, Model, RING_END, Scales, Sums, add_product, add_up, add_vector, at};
use crate::math::{
    above, cross, fused_dot, is_between, only_if, scale, squared_gap, turn, weakest_axis,
};
use crate::quaternion::{matrix, turned};
use crate::warp::{Lanes, at_lane};

/// Shuffled matches are also counted within this, 12°, where they are too few within the band.
pub(super) const WIDE: f32 = 0.21;

/// Where the last pass's sums lie. They count only matches that no earlier round explained, unless
/// named otherwise.
pub(super) mod tally {
    pub const HESSIAN: usize = 0;
    pub const SCATTER: usize = 6;
    /// Those whose source or target is within 3° of their stranger's.
    pub const ALIKE: usize = 12;
    /// Of each inlier's hold on the turn about the fit's weakest axis, and its square.
    pub const LEVER: usize = 13;
    pub const LEVER_SQUARES: usize = 14;
    pub const TOTAL: usize = 15;
    pub const TOTAL_SQUARES: usize = 16;
    /// Within the scale, and in the ring, scaled to the same area.
    pub const INSIDE: usize = 17;
    pub const INSIDE_SQUARES: usize = 18;
    pub const BEYOND: usize = 19;
    /// The second of those less the first, for the matches that were explained.
    pub const HOLLOW: usize = 20;
    pub const SHUFFLED: usize = 21;
    pub const SHUFFLED_WIDE: usize = 22;
    /// The number of all matches within the scale.
    pub const COUNT: usize = 23;
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Pack {
    pub source: [Lanes; 3],
    pub target: [Lanes; 3],
    /// The target of the next match that is still to be explained, or zero. Matches are in random order.
    pub stranger: [Lanes; 3],
    /// 1 if that match has about the same source or target as this one, else 0.
    pub alike: Lanes,
    pub weight: Lanes,
}

/// Adds a match's Hessian, and returns its gradient. The exact Hessian is needed: Gauss and Newton's
/// would take the noise of parallel vectors for knowledge of the turn about them.
#[inline(always)]
fn curve(
    turned: [f32; 3],
    target: [f32; 3],
    mass: f32,
    q: f32,
    narrowness: f32,
    hessian: &mut [f32],
) -> [f32; 3] {
    let (torque, core) = (cross(turned, target), mass * q);
    add_product(scale(-0.5 * core, turned), target, hessian);
    add_product(scale(-2.0 * mass * narrowness, torque), torque, hessian);
    let diagonal = core * fused_dot(turned, target);
    hessian[0] += diagonal;
    hessian[2] += diagonal;
    hessian[5] += diagonal;
    scale(core, torque)
}

pub(super) struct Vectors<'a> {
    pub packs: &'a [Pack],
    pub scales: Scales,
    pub level: Level,
}

impl Model for Vectors<'_> {
    const LAW: Law = Law::disc(1.5);

    fn climbing_sums(&self, fit: &Fit) -> Sums {
        let (rows, narrowness) = (matrix(fit.value), 1.0 / (fit.scale * fit.scale));
        add_up(
            self.level,
            self.packs,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; at::END]| {
                let (turned, target) =
                    (turn(&rows, at_lane(&pack.source, lane)), at_lane(&pack.target, lane));
                let (t, weight) =
                    (squared_gap(turned, target) * narrowness, above(pack.weight[lane], 0.0));
                let q = above(1.0 - t, 0.0);
                let mass = weight * q;
                let pull = curve(turned, target, mass, q, narrowness, &mut sums[at::HESSIAN..]);
                add_vector(pull, &mut sums[at::GRADIENT..]);
                at::add_window(weight, q, sums);
                sums[at::RING] += only_if(is_between(t, 1.0, RING_END), weight);
            },
        )
    }

    fn advance(&self, fit: &mut Fit, step: [f32; 3], sums: &Sums) -> Scales {
        fit.weakest = weakest_axis(std::array::from_fn(|k| sums[at::HESSIAN + k])).0;
        fit.value = turned(fit.value, step);
        self.scales
    }

    fn assess(&self, fit: &mut Fit) {
        use tally::*;
        let weakest = fit.weakest;
        let (rows, narrowness) = (matrix(fit.value), 1.0 / (fit.scale * fit.scale));
        fit.sums = add_up(
            self.level,
            self.packs,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; COUNT + 1]| {
                let (turned, target) =
                    (turn(&rows, at_lane(&pack.source, lane)), at_lane(&pack.target, lane));
                let (t, signed) = (squared_gap(turned, target) * narrowness, pack.weight[lane]);
                let (q, weight) = (above(1.0 - t, 0.0), above(signed, 0.0));
                let pull = curve(turned, target, weight * q, q, narrowness, &mut sums[HESSIAN..]);
                add_product(scale(0.5, pull), pull, &mut sums[SCATTER..]);
                sums[ALIKE] += weight * pack.alike[lane];
                let along = fused_dot(turned, weakest);
                let lever = weight * q * (1.0 - along * along);
                sums[LEVER] += lever;
                sums[LEVER_SQUARES] += lever * lever;

                let (inside, beyond) =
                    (only_if(t < 1.0, 1.0), only_if(is_between(t, 1.0, RING_END), 0.8));
                sums[TOTAL] += weight;
                sums[TOTAL_SQUARES] += weight * weight;
                sums[INSIDE] += inside * weight;
                sums[INSIDE_SQUARES] += inside * weight * weight;
                sums[BEYOND] += beyond * weight;
                sums[HOLLOW] += (beyond - inside) * (weight - signed);
                let gap = squared_gap(turned, at_lane(&pack.stranger, lane));
                sums[SHUFFLED] += only_if(gap * narrowness < 1.0, weight);
                sums[SHUFFLED_WIDE] += only_if(gap < WIDE * WIDE, weight);
                sums[COUNT] += only_if(signed != 0.0, inside);
            },
        );
        // Shuffling changes nothing where all vectors are parallel, so it counts only half.
        fit.merit = fit.sums[INSIDE] - fit.sums[BEYOND].max(0.5 * fit.sums[SHUFFLED]);
    }
}
