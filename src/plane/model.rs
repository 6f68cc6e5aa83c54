//! Points as a [`Model`]: the residual is the height above the plane. `cuda/plane.cu` is the same,
//! bit for bit.
//!
//! A fit's anchor follows the centroid of its inliers, and distances along the plane count in units
//! of their extent, so that both tilts and the offset are lengths of a like size.

use bytemuck::{Pod, Zeroable};
use fearless_simd::Level;

use crate::fit::{Fit, Law, MOST_STEPS, Model, RING_END, Scales, Sums, add_up, at};
use crate::math::{
    above, dot, frame, fused_dot, is_between, narrow, normalise, only_if, shifted, sub,
};
use crate::warp::Lanes;

/// After a step's usual sums come those of `q x`, `q y`, `q x²`, `q x y` and `q y²`.
const MOMENTS: usize = at::END;

/// Where the last pass's sums lie. They count only points that no earlier round explained, unless
/// named otherwise.
pub(super) mod tally {
    /// Of the two tilts.
    pub const HESSIAN: usize = 0;
    pub const SCATTER: usize = 3;
    /// `x²`, `x y` and `y²` within the band.
    pub const SHAPE: usize = 6;
    pub const TOTAL: usize = 9;
    pub const INSIDE: usize = 10;
    pub const TOTAL_OF_ALL: usize = 11;
    pub const INSIDE_OF_ALL: usize = 12;
    /// All points in as thick a layer again on each side of the band.
    pub const ABOVE: usize = 13;
    pub const BELOW: usize = 14;
    /// Inliers within one and a half scales of their long axis.
    pub const SPINE: usize = 15;
}

/// `Settings` in `cuda/plane.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Settings {
    /// The caller's, or 0.
    pub band: f32,
    /// After classic voting, the angle by which the normal may be off, and it stays as it is.
    /// Otherwise 0.
    pub fixed_normal: f32,
}

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(super) struct Pack {
    pub point: [Lanes<f64>; 3],
    /// 1, or −1 once explained, or 0 for a hole.
    pub weight: Lanes,
}

impl Pack {
    #[inline(always)]
    pub fn point(&self, lane: usize) -> [f64; 3] {
        [self.point[0][lane], self.point[1][lane], self.point[2][lane]]
    }
}

/// Takes points to where they lie along a fit's plane, and their height.
pub(super) struct Local {
    anchor: [f64; 3],
    frame: [[f32; 3]; 3],
    per_extent: f32,
}

impl Local {
    pub fn of(fit: &Fit) -> Self {
        Self { anchor: fit.anchor, frame: frame(fit.vector()), per_extent: 1.0 / fit.value[3] }
    }

    #[inline(always)]
    pub fn place(&self, point: [f64; 3]) -> [f32; 3] {
        let (v, [e, f, normal]) = (narrow(sub(point, self.anchor)), self.frame);
        [fused_dot(v, e) * self.per_extent, fused_dot(v, f) * self.per_extent, fused_dot(v, normal)]
    }
}

/// Adds `weight` times `x²`, `x y` and `y²`.
#[inline(always)]
fn add_squares(weight: f32, x: f32, y: f32, sums: &mut [f32]) {
    sums[0] = (weight * x).mul_add(x, sums[0]);
    sums[1] = (weight * x).mul_add(y, sums[1]);
    sums[2] = (weight * y).mul_add(y, sums[2]);
}

pub(super) struct Points<'a> {
    pub packs: &'a [Pack],
    pub settings: Settings,
    pub level: Level,
}

impl Model for Points<'_> {
    const LAW: Law = Law::line(3.0);

    fn climbing_sums(&self, fit: &Fit) -> Sums {
        let (local, narrowness) = (Local::of(fit), 1.0 / (fit.scale * fit.scale));
        let tilts = if self.settings.fixed_normal == 0.0 { 1.0 } else { 0.0 };
        add_up(
            self.level,
            self.packs,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; MOMENTS + 5]| {
                let ([x, y, height], weight) =
                    (local.place(pack.point(lane)), above(pack.weight[lane], 0.0));
                let t = height * height * narrowness;
                let q = weight * above(1.0 - t, 0.0);
                let (pull, curve, a, b) =
                    (q * q * height, q * q.mul_add(5.0, -4.0), tilts * x, tilts * y);
                sums[at::GRADIENT] += pull * a;
                sums[at::GRADIENT + 1] += pull * b;
                sums[at::GRADIENT + 2] += pull;
                add_squares(curve, a, b, &mut sums[at::HESSIAN..]);
                sums[at::HESSIAN + 3] += curve * a;
                sums[at::HESSIAN + 4] += curve * b;
                sums[at::HESSIAN + 5] += curve;
                sums[at::MASS] += q;
                sums[at::CORE] += q * q;
                sums[at::RING] += only_if(is_between(t, 1.0, RING_END), weight);
                sums[at::SQUARES] += q;
                sums[MOMENTS] += q * x;
                sums[MOMENTS + 1] += q * y;
                add_squares(q, x, y, &mut sums[MOMENTS + 2..]);
            },
        )
    }

    fn advance(&self, fit: &mut Fit, [a, b, lift]: [f32; 3], sums: &Sums) -> Scales {
        let [x, y, xx, xy, yy] = std::array::from_fn(|k| sums[MOMENTS + k] / sums[at::MASS]);
        let ([e, f, normal], extent) = (frame(fit.vector()), fit.value[3]);
        let height = lift + a * x + b * y;
        for k in 0..3 {
            fit.anchor[k] += f64::from(x * extent * e[k] + y * extent * f[k] + height * normal[k]);
        }
        if self.settings.fixed_normal == 0.0 {
            [fit.value[0], fit.value[1], fit.value[2]] = shifted(normal, -a / extent, -b / extent);
        }
        let (xx, xy, yy) = (xx - x * x, xy - x * y, yy - y * y);
        let lean = 0.5 * (xx - yy);
        let long = lean.abs() + (lean * lean + xy * xy).sqrt() + 1e-6;
        let [p, q] = if lean > 0.0 { [-xy, long] } else { [long, -xy] };
        fit.weakest = normalise([0, 1, 2].map(|k| p * e[k] + q * f[k])).0;
        let spread = (xx + yy).max(1.0 / 64.0);
        fit.value[3] = (extent * spread.sqrt()).max(1e-9);
        // A slab about as thick as it is broad is no plane.
        let most = 0.4 * extent * ((xx * yy - xy * xy).max(0.0) / spread).sqrt();
        match self.settings.band {
            0.0 => Scales {
                least: (1e-5 * fit.value[3]).max(0.98 * fit.grain * fit.value[2].abs()),
                most,
                fixed: 0,
                steps: MOST_STEPS,
            },
            band => Scales { least: band, most, fixed: 1, steps: MOST_STEPS },
        }
    }

    fn assess(&self, fit: &mut Fit) {
        use tally::*;
        let across = frame(fit.vector()).map(|axis| fit.value[3] * dot(axis, fit.weakest));
        let (local, narrowness) = (Local::of(fit), 1.0 / (fit.scale * fit.scale));
        fit.sums = add_up(
            self.level,
            self.packs,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; SPINE + 1]| {
                let [x, y, height] = local.place(pack.point(lane));
                let (weight, present) = (above(pack.weight[lane], 0.0), pack.weight[lane].abs());
                let t = height * height * narrowness;
                let q = weight * above(1.0 - t, 0.0);
                let (pull, inside, beyond) =
                    (q * q * height, only_if(t < 1.0, 1.0), only_if(is_between(t, 1.0, 4.0), 1.0));
                add_squares(q * q.mul_add(5.0, -4.0), x, y, &mut sums[HESSIAN..]);
                add_squares(pull * pull, x, y, &mut sums[SCATTER..]);
                add_squares(inside * weight, x, y, &mut sums[SHAPE..]);

                sums[SPINE] += only_if(
                    (across[0] * x + across[1] * y).abs() < 1.5 * fit.scale,
                    inside * weight,
                );
                sums[TOTAL] += weight;
                sums[INSIDE] += inside * weight;
                sums[TOTAL_OF_ALL] += present;
                sums[INSIDE_OF_ALL] += inside * present;
                sums[ABOVE] += only_if(height > 0.0, beyond * present);
                sums[BELOW] += only_if(height < 0.0, beyond * present);
            },
        );
        fit.merit = fit.sums[INSIDE] - (fit.sums[ABOVE] + fit.sums[BELOW]);
    }
}
