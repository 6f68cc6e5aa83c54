//! Matches as a [`Model`]. `cuda/similarity.cuh` is the same, bit for bit.
//!
//! The fit maps points to coordinates, and not the other way: regressing on the noisy side would shrink
//! the scale. It turns about the inliers' centroid, where turn, shift and stretch do not interact, so
//! Newton's step is for the turn alone and the other two follow from their own sums.

use bytemuck::{Pod, Zeroable};
use fearless_simd::Level;

use crate::fit::{Fit, Law, MOST_STEPS, Model, RING_END, Scales, Sums};
use crate::fit::{add_product, add_up, add_vector, at};
use crate::math::{
    above, add, cross, dot, fused_dot, is_between, narrow, only_if, scale, squared_gap, sub, turn,
};
use crate::quaternion::{matrix, turned};
use crate::warp::{Lanes, at_lane};

/// Where a step's own sums lie. With `z` the arm from the anchor and `r` the residual, they add up `z`,
/// `r`, `z · r` and `z · z`, each weighted by `w q²`.
mod step {
    pub const ARM: usize = 13;
    pub const GAP: usize = 16;
    pub const STRETCH: usize = 19;
    pub const REACH: usize = 20;
}

/// Where the last pass's sums lie. They count only matches that no earlier round explained.
pub(super) mod tally {
    pub const HESSIAN: usize = 0;
    pub const SCATTER: usize = 6;
    pub const TOTAL: usize = 12;
    pub const TOTAL_SQUARES: usize = 13;
    /// Within the scale: as given, and with a stranger's coordinates. Then in the ring, for as much room.
    pub const INSIDE: usize = 14;
    pub const INSIDE_SQUARES: usize = 15;
    pub const SHUFFLED: usize = 16;
    pub const BEYOND: usize = 17;
    /// The inliers' squared residuals and arms.
    pub const MISS: usize = 18;
    pub const REACH: usize = 19;
    /// The weight of the matches that have a usable stranger.
    pub const TRIALS: usize = 20;
    /// The number of all matches within the scale.
    pub const COUNT: usize = 21;
}

/// Positions count from the job's origins.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Pack {
    pub point: [Lanes; 3],
    pub coord: [Lanes; 3],
    pub weight: Lanes,
}

/// A fit as a map from points to coordinates.
pub(super) struct Map {
    rows: [[f32; 3]; 3],
    anchor: [f32; 3],
    image: [f32; 3],
}

impl Map {
    pub fn of(fit: &Fit) -> Self {
        Self {
            rows: matrix(fit.value).map(|row| scale(fit.grain, row)),
            anchor: narrow(fit.anchor),
            image: fit.weakest,
        }
    }

    #[inline(always)]
    fn arm(&self, point: [f32; 3]) -> [f32; 3] {
        turn(&self.rows, sub(point, self.anchor))
    }

    #[inline(always)]
    pub fn apply(&self, point: [f32; 3]) -> [f32; 3] {
        add(self.arm(point), self.image)
    }
}

/// While a fit climbs, its `merit` holds the inliers' root-mean-square arm, which makes a turn a length.
pub(super) struct Similarities<'a> {
    pub packs: &'a [Pack],
    /// The same matches, each moved back by one place. They are in random order.
    pub strangers: &'a [Pack],
    pub rigid: bool,
    pub level: Level,
}

struct Pull {
    arm: [f32; 3],
    gap: [f32; 3],
    t: f32,
    q: f32,
    weight: f32,
}

impl Pull {
    #[inline(always)]
    fn of(pack: &Pack, lane: usize, map: &Map, narrowness: f32) -> Self {
        let arm = map.arm(at_lane(&pack.point, lane));
        let gap = sub(at_lane(&pack.coord, lane), add(arm, map.image));
        let t = fused_dot(gap, gap) * narrowness;
        let (q, weight) = (above(1.0 - t, 0.0), above(pack.weight[lane], 0.0));
        // Far matches may have overflowed.
        let near =
            |v: [f32; 3]| [only_if(t < 1.0, v[0]), only_if(t < 1.0, v[1]), only_if(t < 1.0, v[2])];
        Self { arm: near(arm), gap: near(gap), t, q, weight }
    }

    /// Adds to a Hessian, and returns the gradient. The biweight's curvature is averaged over directions.
    #[inline(always)]
    fn curve(&self, per_length: f32, hessian: &mut [f32]) -> [f32; 3] {
        let (mass, lever) = (self.weight * self.q, scale(per_length, self.arm));
        let curvature = mass * self.q.mul_add(7.0 / 3.0, -4.0 / 3.0);
        add_product(scale(-0.5 * curvature, lever), lever, hessian);
        let diagonal = curvature * fused_dot(lever, lever);
        hessian[0] += diagonal;
        hessian[2] += diagonal;
        hessian[5] += diagonal;
        scale(mass * self.q, cross(lever, self.gap))
    }
}

impl Model for Similarities<'_> {
    const LAW: Law = Law::ball(2.33);

    fn climbing_sums(&self, fit: &Fit) -> Sums {
        let (map, narrowness, per_length) =
            (Map::of(fit), 1.0 / (fit.scale * fit.scale), 1.0 / fit.merit);
        add_up(
            self.level,
            self.packs,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; step::REACH + 1]| {
                let pull = Pull::of(pack, lane, &map, narrowness);
                let (torque, core) = (
                    pull.curve(per_length, &mut sums[at::HESSIAN..]),
                    pull.weight * pull.q * pull.q,
                );
                add_vector(torque, &mut sums[at::GRADIENT..]);
                at::add_window(pull.weight, pull.q, sums);
                sums[at::RING] += only_if(is_between(pull.t, 1.0, RING_END), pull.weight);
                add_vector(scale(core, pull.arm), &mut sums[step::ARM..]);
                add_vector(scale(core, pull.gap), &mut sums[step::GAP..]);
                sums[step::STRETCH] += core * fused_dot(pull.arm, pull.gap);
                sums[step::REACH] += core * fused_dot(pull.arm, pull.arm);
            },
        )
    }

    fn advance(&self, fit: &mut Fit, step: [f32; 3], sums: &Sums) -> Scales {
        let (core, units) = (sums[at::CORE], fit.grain);
        let mean = |at: usize| scale(1.0 / core, [sums[at], sums[at + 1], sums[at + 2]]);
        let (arm, gap, rows) = (mean(step::ARM), mean(step::GAP), matrix(fit.value));
        let spread = sums[step::REACH] / core - dot(arm, arm);
        if spread > 1e-4 * fit.merit * fit.merit {
            let boost = core / (core - 4.0 / 3.0 * (sums[at::MASS] - core)).max(0.5 * core);
            let stretch = boost * (sums[step::STRETCH] / core - dot(arm, gap)) / spread;
            let back =
                add(add(scale(arm[0], rows[0]), scale(arm[1], rows[1])), scale(arm[2], rows[2]));
            fit.anchor = add(narrow(fit.anchor), scale(1.0 / units, back)).map(f64::from);
            fit.weakest = add(add(fit.weakest, arm), scale(boost, gap));
            fit.value = turned(fit.value, scale(1.0 / fit.merit, step));
            fit.grain = if self.rigid { units } else { units * (1.0 + stretch.clamp(-0.2, 0.2)) };
            fit.merit = spread.sqrt();
        }
        Scales { least: 2e-4 * fit.merit, most: 1.2 * fit.merit, fixed: 0, steps: MOST_STEPS }
    }

    fn assess(&self, fit: &mut Fit) {
        use tally::*;
        let (map, narrowness) = (Map::of(fit), 1.0 / (fit.scale * fit.scale));
        fit.sums = add_up(
            self.level,
            &self.packs.iter().zip(self.strangers).collect::<Vec<_>>(),
            #[inline(always)]
            |(pack, strangers), lane, sums: &mut [f32; COUNT + 1]| {
                let pull = Pull::of(pack, lane, &map, narrowness);
                let (torque, weight) = (pull.curve(1.0, &mut sums[HESSIAN..]), pull.weight);
                add_product(scale(0.5, torque), torque, &mut sums[SCATTER..]);
                let (inside, trial) =
                    (only_if(pull.t < 1.0, weight), only_if(strangers.weight[lane] != 0.0, weight));
                let shuffled = squared_gap(
                    at_lane(&strangers.coord, lane),
                    map.apply(at_lane(&pack.point, lane)),
                );
                sums[TOTAL] += weight;
                sums[TOTAL_SQUARES] += weight * weight;
                sums[INSIDE] += inside;
                sums[INSIDE_SQUARES] += inside * weight;
                sums[SHUFFLED] += only_if(shuffled * narrowness < 1.0, trial);
                sums[BEYOND] += only_if(is_between(pull.t, 1.0, RING_END), 0.421 * weight);
                sums[MISS] += weight * fused_dot(pull.gap, pull.gap);
                sums[REACH] += weight * fused_dot(pull.arm, pull.arm);
                sums[TRIALS] += trial;
                sums[COUNT] += only_if((pull.t < 1.0) & (pack.weight[lane] != 0.0), 1.0);
            },
        );
        fit.merit = fit.sums[INSIDE] - fit.sums[SHUFFLED].max(fit.sums[BEYOND]);
    }
}
