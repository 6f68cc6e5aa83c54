//! Matches as a [`Model`]: the residual is `target − R · source`, and a step turns the result.
//! `cuda/rotation.cu` is the same, bit for bit.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use fearless_simd::Level;

use crate::fit::{Fit, Lanes, Law, Model, RING_END, Scales, Sums, add_up, at};
use crate::math::{above, cross, dot, fused_dot, is_between, only_if, scale, sub, weakest_axis};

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

#[inline(always)]
pub(super) fn at_lane(vectors: &[Lanes; 3], lane: usize) -> [f32; 3] {
    [vectors[0][lane], vectors[1][lane], vectors[2][lane]]
}

/// The rows of a unit quaternion's matrix.
pub(super) fn matrix<T>([x, y, z, w]: [T; 4]) -> [[T; 3]; 3]
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    let twice = |value: T| value + value;
    [
        [(w * w + x * x) - (y * y + z * z), twice(x * y - z * w), twice(x * z + y * w)],
        [twice(x * y + z * w), (w * w + y * y) - (x * x + z * z), twice(y * z - x * w)],
        [twice(x * z - y * w), twice(y * z + x * w), (w * w + z * z) - (x * x + y * y)],
    ]
}

pub(super) fn normalised(q: [f32; 4]) -> [f32; 4] {
    let inverse = 1.0 / (q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]).sqrt();
    q.map(|x| x * inverse)
}

#[inline(always)]
pub(super) fn turn(rows: &[[f32; 3]; 3], v: [f32; 3]) -> [f32; 3] {
    [fused_dot(rows[0], v), fused_dot(rows[1], v), fused_dot(rows[2], v)]
}

#[inline(always)]
pub(super) fn squared_gap(a: [f32; 3], b: [f32; 3]) -> f32 {
    fused_dot(sub(a, b), sub(a, b))
}

/// Adds the symmetric part of `a bᵀ`, twice over.
#[inline(always)]
fn add_product(a: [f32; 3], b: [f32; 3], sums: &mut [f32]) {
    let mut add =
        |at: usize, i: usize, j: usize| sums[at] = a[i].mul_add(b[j], a[j].mul_add(b[i], sums[at]));
    add(0, 0, 0);
    add(1, 0, 1);
    add(2, 1, 1);
    add(3, 0, 2);
    add(4, 1, 2);
    add(5, 2, 2);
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

#[inline(always)]
fn add_vector(v: [f32; 3], sums: &mut [f32]) {
    sums[0] += v[0];
    sums[1] += v[1];
    sums[2] += v[2];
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
                sums[at::MASS] += mass;
                sums[at::CORE] += mass * q;
                sums[at::RING] += only_if(is_between(t, 1.0, RING_END), weight);
                sums[at::SQUARES] += mass * weight;
            },
        )
    }

    fn advance(&self, fit: &mut Fit, step: [f32; 3], sums: &Sums) -> Scales {
        fit.weakest = weakest_axis(std::array::from_fn(|k| sums[at::HESSIAN + k])).0;
        let (half, v, w) = (scale(0.5, step), fit.vector(), fit.value[3]);
        let [x, y, z] = [0, 1, 2].map(|k| v[k] + w * half[k] + cross(half, v)[k]);
        fit.value = normalised([x, y, z, w - dot(half, v)]);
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
