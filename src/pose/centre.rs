//! Circles as a [`Model`]: the residual is the way from a centre to the nearest point of one.
//! `cuda/centre.cuh` is the same, bit for bit.

use bytemuck::Zeroable;
use fearless_simd::Level;

use super::circle::Circle;
use super::fold::Fold;
use super::predictions::Rules;
use crate::cpu::Cpu;
use crate::fit::{self, Fit, Law, Model, Round, Scales, Sums};
use crate::fit::{add_product, add_up, add_vector, at};
use crate::math::{above, add, below, dot, only_if, scale, sub, weakest_axis};
use crate::warp::{Lanes, WARP, at_lane, set_lane};

/// Axes with a smaller share of their scatter off one plane may have a mirror image.
const FLAT: f32 = 0.03;

/// Where the last pass's sums lie.
pub(super) mod tally {
    pub const HESSIAN: usize = 0;
    pub const SCATTER: usize = 6;
    /// At the widest scale, so that fits can be compared.
    pub const MERIT: usize = 12;
    /// With the same weights: the way from the centre to the first points, and its square.
    pub const WAY: usize = 13;
    pub const WAY_SQUARED: usize = 16;
}

#[derive(Clone, Copy, Zeroable)]
struct Pack {
    start: [Lanes; 3],
    along: Lanes,
    axis: [Lanes; 3],
    radius: Lanes,
    weight: Lanes,
}

impl Pack {
    fn of(circles: &[Circle]) -> Self {
        let mut pack = Self::zeroed();
        for (lane, circle) in circles.iter().enumerate() {
            set_lane(&mut pack.start, lane, circle.start);
            set_lane(&mut pack.axis, lane, circle.axis);
            (pack.along[lane], pack.radius[lane], pack.weight[lane]) =
                (circle.along, circle.radius, circle.weight);
        }
        pack
    }

    #[inline(always)]
    fn circle(&self, lane: usize) -> Circle {
        let (start, axis) = (at_lane(&self.start, lane), at_lane(&self.axis, lane));
        Circle {
            start,
            along: self.along[lane],
            axis,
            radius: self.radius[lane],
            weight: self.weight[lane],
        }
    }
}

/// Fits a centre to the circles that pass near a `peak`, and its mirror image if they are flat.
pub(super) fn refine(cpu: &Cpu, rules: &Rules, peak: [f32; 3], sample: &[Circle]) -> Round {
    let (fold, mut round) = (Fold::new(rules.grain), Round::zeroed());
    let Some(centre) = fold.choose(peak, sample) else { return round };
    let packs = sample.chunks(WARP).map(Pack::of).collect();
    let model = Centres { packs, scales: rules.centre_scales, level: cpu.level };
    let start = |[x, y, z]: [f32; 3]| Fit::start([x, y, z, 0.0], 6.0 * rules.grain);
    round[0] = start(centre);
    if let Some((normal, height)) = model.plane(centre, fold.reach()) {
        // On the plane itself a fit would not know which way to go.
        for (fit, side) in round.iter_mut().zip([1.0, -1.0]) {
            *fit = start(add(centre, scale(side * height.abs().max(rules.grain) - height, normal)));
        }
    }
    fit::refine(cpu, &model, &mut round);
    round
}

struct Centres {
    packs: Vec<Pack>,
    scales: Scales,
    level: Level,
}

impl Centres {
    /// The normal of the plane in which the pairs near `centre` lie, if they do, and its height above it.
    fn plane(&self, centre: [f32; 3], reach: f32) -> Option<([f32; 3], f32)> {
        let sums = add_up(
            self.level,
            &self.packs,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; 10]| {
                let circle = pack.circle(lane);
                let near = only_if(circle.passes(centre, reach), 1.0);
                add_product(scale(near, circle.axis), circle.axis, sums);
                add_vector(scale(near, sub(centre, circle.start)), &mut sums[6..]);
                sums[9] += near;
            },
        );
        let (normal, share) = weakest_axis(std::array::from_fn(|k| sums[k]));
        (normal != [0.0; 3] && share < FLAT)
            .then(|| (normal, dot(normal, [sums[6], sums[7], sums[8]]) / sums[9]))
    }
}

/// Adds a circle's Hessian, and returns its gradient, its squared residual and its `q`.
#[inline(always)]
fn curve(
    circle: &Circle,
    centre: [f32; 3],
    narrowness: f32,
    hessian: &mut [f32],
) -> ([f32; 3], f32, f32) {
    let miss = circle.miss(centre);
    let q = above(1.0 - miss.squared() * narrowness, 0.0);
    let (mass, way) =
        (circle.weight * q, add(scale(miss.along, circle.axis), scale(miss.out, miss.inward)));
    let (core, bend) = (mass * q, below(above(miss.out * miss.nearness, -1.0), 1.0));
    add_product(scale(0.5 * core * (1.0 - bend), circle.axis), circle.axis, hessian);
    add_product(scale(0.5 * core * (1.0 - bend), miss.inward), miss.inward, hessian);
    add_product(scale(-2.0 * mass * narrowness, way), way, hessian);
    hessian[0] += core * bend;
    hessian[2] += core * bend;
    hessian[5] += core * bend;
    (scale(core, way), miss.squared(), q)
}

impl Model for Centres {
    const LAW: Law = Law::disc(1.5);

    fn climbing_sums(&self, fit: &Fit) -> Sums {
        let (centre, narrowness) = (fit.vector(), 1.0 / (fit.scale * fit.scale));
        add_up(
            self.level,
            &self.packs,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; at::END]| {
                let circle = pack.circle(lane);
                let (pull, _, q) = curve(&circle, centre, narrowness, &mut sums[at::HESSIAN..]);
                add_vector(pull, &mut sums[at::GRADIENT..]);
                at::add_window(circle.weight, q, sums);
            },
        )
    }

    fn advance(&self, fit: &mut Fit, step: [f32; 3], sums: &Sums) -> Scales {
        [fit.value[0], fit.value[1], fit.value[2]] = add(fit.vector(), step);
        self.scales.narrowing(&Self::LAW, fit, sums)
    }

    fn assess(&self, fit: &mut Fit) {
        use tally::*;
        let (centre, narrowness) = (fit.vector(), 1.0 / (fit.scale * fit.scale));
        let widest = 1.0 / (self.scales.most * self.scales.most);
        fit.sums = add_up(
            self.level,
            &self.packs,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; WAY_SQUARED + 1]| {
                let circle = pack.circle(lane);
                let (pull, squared, _) = curve(&circle, centre, narrowness, &mut sums[HESSIAN..]);
                add_product(scale(0.5, pull), pull, &mut sums[SCATTER..]);
                let broad = above(1.0 - squared * widest, 0.0);
                let (merit, way) =
                    (circle.weight * broad * broad * broad, sub(circle.start, centre));
                sums[MERIT] += merit;
                add_vector(scale(merit, way), &mut sums[WAY..]);
                sums[WAY_SQUARED] += merit * dot(way, way);
            },
        );
        fit.merit = fit.sums[MERIT];
    }
}
