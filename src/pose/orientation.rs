//! The cones about both axes as one [`Model`]. `cuda/axes.cuh` is the same, bit for bit.

use bytemuck::Zeroable;
use fearless_simd::Level;

use super::predictions::Rules;
use crate::cone::model::{Pack, Seen};
use crate::fit::{self, Fit, Law, Model, Scales, Sums, add_product, add_up, at};
use crate::math::{above, add, cross, dot, fused_dot, is_between, normalise, only_if, scale, sub};
use crate::warp::{Lanes, at_lane};

/// How much each axis counts in a fit. Networks know up better, so right mostly sets the turn about it.
const SAY: [f32; 2] = [1.0, 0.2];

/// Where the last pass's sums lie. Turns are about the object's right, up and third axes.
pub(super) mod tally {
    pub const HESSIAN: usize = 0;
    pub const SCATTER: usize = 6;
    /// At the widest scale, so that fits can be compared.
    pub const MERIT: usize = 12;
    pub const COUNT: usize = 13;
    /// The rest are for up, and then for right. The number of cones within half the scale: as they are,
    /// and with the next one's angle. Then those in as wide a band beyond the scale.
    pub const INSIDE: usize = 14;
    pub const SHUFFLED: usize = 16;
    pub const BEYOND: usize = 18;
    /// The sign evidence, and what it would be if every logit agreed.
    pub const SIGN: usize = 20;
    pub const WHOLE_SIGN: usize = 22;
}

/// What only the last pass reads of 32 pairs.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Extras {
    pub normal: [Lanes; 3],
    pub logits: [Lanes; 2],
    /// The cosine and sine of the next pair's angles, or of this one's if that is not usable.
    pub strangers: [[Lanes; 2]; 2],
}

/// Makes them orthonormal.
pub(super) fn set_axes(fit: &mut Fit, up: [f32; 3], right: [f32; 3]) {
    let up @ [x, y, z] = normalise(up).0;
    (fit.value, fit.weakest) = ([x, y, z, 0.0], normalise(sub(right, scale(dot(right, up), up))).0);
}

pub(super) struct Axes<'a> {
    pub packs: Vec<([&'a Pack; 2], &'a Extras)>,
    pub rules: &'a Rules,
    pub level: Level,
}

/// For up and for right, a right-handed frame that ends with it.
fn frames(fit: &Fit) -> [[[f32; 3]; 3]; 2] {
    let (up, right) = (fit.vector(), fit.weakest);
    [[cross(right, up), right, up], [up, cross(right, up), right]]
}

/// Adds a cone's Hessian, and returns its gradient and its `q`. A turn about a frame's second axis moves
/// its last one towards its first.
#[inline(always)]
fn curve<const AXIS: usize>(
    seen: &Seen,
    weight: f32,
    narrowness: f32,
    hessian: &mut [f32],
) -> ([f32; 3], f32) {
    let (q, mut own) = (above(1.0 - seen.residual * seen.residual * narrowness, 0.0), [0.0; 3]);
    seen.curve(weight, q, &mut own);
    let [first, mixed, second] = if AXIS == 0 { [0, 3, 5] } else { [5, 4, 2] };
    hessian[first] += own[0];
    hessian[mixed] -= own[1];
    hessian[second] += own[2];
    let pull = weight * q * q * seen.residual;
    let (x, y) = (pull * seen.towards[0], pull * seen.towards[1]);
    (if AXIS == 0 { [x, 0.0, -y] } else { [0.0, -y, x] }, q)
}

/// What each pass needs of a fit.
struct View {
    frames: [[[f32; 3]; 3]; 2],
    axial: [bool; 2],
    scale: f32,
    narrowness: f32,
    widest: f32,
}

impl View {
    fn of(fit: &Fit, rules: &Rules) -> Self {
        let (scale, most) = (fit.scale, rules.axis_scales.most);
        let axial = rules.symmetric.map(|flag| flag != 0);
        Self {
            frames: frames(fit),
            axial,
            scale,
            narrowness: 1.0 / (scale * scale),
            widest: 1.0 / (most * most),
        }
    }

    #[inline(always)]
    fn climb<const AXIS: usize>(&self, pack: &Pack, lane: usize, sums: &mut [f32]) {
        let (seen, weight) =
            (pack.seen(lane, &self.frames[AXIS], self.axial[AXIS]), pack.weight[lane] * SAY[AXIS]);
        let (pull, q) = curve::<AXIS>(&seen, weight, self.narrowness, &mut sums[at::HESSIAN..]);
        fit::add_vector(pull, &mut sums[at::GRADIENT..]);
        at::add_window(weight, q, sums);
    }

    #[inline(always)]
    fn assess<const AXIS: usize>(
        &self,
        pack: &Pack,
        extras: &Extras,
        lane: usize,
        sums: &mut [f32],
    ) {
        use tally::*;
        let (seen, weight) =
            (pack.seen(lane, &self.frames[AXIS], self.axial[AXIS]), pack.weight[lane]);
        let (pull, _) =
            curve::<AXIS>(&seen, weight * SAY[AXIS], self.narrowness, &mut sums[HESSIAN..]);
        add_product(scale(0.5, pull), pull, &mut sums[SCATTER..]);
        let broad = above(1.0 - seen.residual * seen.residual * self.widest, 0.0);
        sums[MERIT] += weight * broad * broad * broad;

        let (one, band, [cos, sin]) =
            (only_if(weight > 0.0, 1.0), 0.5 * self.scale, &extras.strangers[AXIS]);
        sums[INSIDE + AXIS] += only_if(seen.residual.abs() < band, one);
        sums[SHUFFLED + AXIS] += only_if(seen.against(cos[lane], sin[lane]).abs() < band, one);
        sums[BEYOND + AXIS] +=
            only_if(is_between(seen.residual.abs(), self.scale, 3.0 * band), one);
        let (logit, side) = (
            extras.logits[AXIS][lane],
            fused_dot(at_lane(&extras.normal, lane), self.frames[AXIS][2]),
        );
        sums[SIGN + AXIS] += if side > 0.0 { logit } else { -logit };
        sums[WHOLE_SIGN + AXIS] += logit.abs();
    }
}

impl Model for Axes<'_> {
    const LAW: Law = Law::line(3.0);

    fn climbing_sums(&self, fit: &Fit) -> Sums {
        let view = View::of(fit, self.rules);
        add_up(
            self.level,
            &self.packs,
            #[inline(always)]
            |([up, right], _), lane, sums: &mut [f32; at::END]| {
                view.climb::<0>(up, lane, sums);
                view.climb::<1>(right, lane, sums);
            },
        )
    }

    fn advance(&self, fit: &mut Fit, [x, y, z]: [f32; 3], sums: &Sums) -> Scales {
        let [third, right, up] = frames(fit)[0];
        let moved = |v, (a, p), (b, q)| add(v, sub(scale(a, p), scale(b, q)));
        set_axes(fit, moved(up, (x, third), (z, right)), moved(right, (z, up), (y, third)));
        self.rules.axis_scales.narrowing(&Self::LAW, fit, sums)
    }

    fn assess(&self, fit: &mut Fit) {
        let view = View::of(fit, self.rules);
        fit.sums = add_up(
            self.level,
            &self.packs,
            #[inline(always)]
            |([up, right], extras), lane, sums: &mut Sums| {
                view.assess::<0>(up, extras, lane, sums);
                view.assess::<1>(right, extras, lane, sums);
                sums[tally::COUNT] += only_if(up.weight[lane] > 0.0, 1.0);
            },
        );
        fit.merit = fit.sums[tally::MERIT];
    }
}
