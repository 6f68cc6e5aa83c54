//! Both axes from the kept pairs' cones. `cuda/axes.cuh` is the same, bit for bit.
//!
//! Each axis gets a map of scores. Fits start at the best ups, each with the best rights at right
//! angles to it, and turn both axes together. A cone's weight is the probability of what was drawn over
//! its sine, so that a wide one does not outvote a narrow one merely by being longer.

use bytemuck::Zeroable;
use fearless_simd::{Level, dispatch};

use super::circle::Circle;
use super::predictions::Rules;
use super::reader::{LIGHTEST, Logits, Reader};
use crate::cone::Search;
use crate::cone::cpu::Field;
use crate::cone::model::{Pack, Seen};
use crate::cpu::Cpu;
use crate::fit::{self, Fit, Lanes, Law, Model, Round, Scales, Sums, WARP};
use crate::fit::{add_product, add_up, at, at_lane, index_of, rank, set_lane};
use crate::math::{
    above, add, cone_cos_sin, cross, dot, frame, fused_dot, is_between, normalise, only_if, scale,
    sub,
};
use crate::votes::cpu::is_angle;

/// Starts are this far apart, 25°, and have this share of the best one's score.
const APART: f32 = 0.9063;
const PROMINENCE: f32 = 0.7;
/// A right is looked for within this of the plane across up: 3.4°.
const ACROSS: f32 = 0.06;
/// How much each axis counts in a fit. Networks know up better, so right mostly sets the turn about it.
const SAY: [f32; 2] = [1.0, 0.2];
/// The slot that starts at the mirror image of slot 0.
const MIRROR: usize = 6;
/// Packs in one thread's task.
const TASK: usize = 16;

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
struct Extras {
    normal: [Lanes; 3],
    logits: [Lanes; 2],
    /// The cosine and sine of the next pair's angles, or of this one's if that is not usable.
    strangers: [[Lanes; 2]; 2],
}

/// Fits the axes to `rows`. `searches` are for a directed axis and for a symmetric one.
pub(super) fn refine(
    cpu: &Cpu,
    reader: &Reader,
    searches: &[Search; 2],
    (circles, rows): (&[Circle], &[u32]),
    fields: &mut [Field; 2],
) -> Round {
    let (rules, [ups, rights]) = (&reader.rules, fields);
    let mut extras = vec![Extras::zeroed(); ups.packs.len()];
    ups.packs.fill(Pack::zeroed());
    rights.packs.fill(Pack::zeroed());
    let tasks =
        ups.packs.chunks_mut(TASK).zip(rights.packs.chunks_mut(TASK)).zip(extras.chunks_mut(TASK));
    cpu.for_each(tasks.zip(rows.chunks(TASK * WARP)), |(((ups, rights), extras), rows)| {
        let room = &mut Logits::new();
        dispatch!(cpu.level, _ => for (i, &row) in rows.iter().enumerate() {
            let packs = [&mut ups[i / WARP], &mut rights[i / WARP]];
            cast(reader, row, &circles[row as usize], room, (packs, &mut extras[i / WARP], i % WARP));
        });
    });
    for (axis, packs) in [&ups.packs, &rights.packs].into_iter().enumerate() {
        for i in 0..rows.len() {
            let usable =
                |i: usize| packs.get(i / WARP).is_some_and(|pack| pack.weight[i % WARP] > 0.0);
            let (other, [cos, sin]) =
                (i + usize::from(usable(i + 1)), &mut extras[i / WARP].strangers[axis]);
            let pack = &packs[other / WARP];
            (cos[i % WARP], sin[i % WARP]) = (pack.cos[other % WARP], pack.sin[other % WARP]);
        }
    }

    let search = |axis: usize| &searches[rules.symmetric[axis] as usize];
    let right_map = if rules.axes == 2 { rights.map(cpu, search(1)) } else { Vec::new() };
    let mut round = starts(rules, &ups.map(cpu, search(0)), &right_map);
    if let Some(normal) = ups.flat_normal(cpu).filter(|_| round[0].exists()) {
        let mirrored = |v| sub(v, scale(2.0 * dot(v, normal), normal));
        round[MIRROR] = start(rules, mirrored(round[0].vector()), mirrored(round[0].weakest));
    }
    let packs = ups
        .packs
        .iter()
        .zip(&*rights.packs)
        .zip(&extras)
        .map(|((up, right), extras)| ([up, right], extras));
    fit::refine(cpu, &Axes { packs: packs.collect(), rules, level: cpu.level }, &mut round);
    round
}

/// Puts a pair's cones in their lane, unless either angle is unusable.
#[inline(always)]
fn cast(
    reader: &Reader,
    row: u32,
    circle: &Circle,
    room: &mut Logits,
    (packs, extras, lane): ([&mut Pack; 2], &mut Extras, usize),
) {
    let (rules, up) = (&reader.rules, reader.draw(row, 2, true, room));
    let right = if rules.axes == 2 { reader.draw(row, 3, true, room) } else { (0.0, 0.0) };
    if !(is_angle(up.0.into()) && is_angle(right.0.into())) {
        return;
    }
    let [up_sign, right_sign, ..] = reader.tail(row);
    let (normal, logits) = reader.signs(row, circle.axis, [up_sign, right_sign]);
    set_lane(&mut extras.normal, lane, normal);
    for (axis, (pack, (angle, chance))) in
        packs.into_iter().zip([up, right]).enumerate().take(rules.axes as usize)
    {
        let (cos, sin) = cone_cos_sin(angle.into());
        set_lane(&mut pack.axis, lane, circle.axis);
        (pack.cos[lane], pack.sin[lane]) =
            (if rules.symmetric[axis] != 0 { cos.abs() } else { cos }, sin.abs());
        pack.weight[lane] = (circle.weight * chance * (0.1 / sin.abs().max(0.1))).max(LIGHTEST);
        extras.logits[axis][lane] = logits[axis];
    }
}

/// The highest `count` points of a map that are `allowed`, apart and prominent.
fn peaks(
    map: &[([f32; 3], f32)],
    axial: u32,
    count: usize,
    allowed: impl Fn([f32; 3]) -> bool,
) -> Vec<[f32; 3]> {
    let (mut peaks, mut floor) = (Vec::new(), 0.0);
    while peaks.len() < count {
        let is_near = |cos: f32| (if axial != 0 { cos.abs() } else { cos }) > APART;
        let open = map.iter().enumerate().filter(|&(_, &(point, score))| {
            score > floor && allowed(point) && !peaks.iter().any(|&peak| is_near(dot(peak, point)))
        });
        let Some(best) = open.map(|(index, (_, score))| rank(score.to_bits(), index)).max() else {
            break;
        };
        let (point, score) = map[index_of(best)];
        floor = f32::max(floor, PROMINENCE * score);
        peaks.push(point);
    }
    peaks
}

fn starts(rules: &Rules, up_map: &[([f32; 3], f32)], right_map: &[([f32; 3], f32)]) -> Round {
    let mut round = Round::zeroed();
    for (slots, up) in
        round.chunks_mut(2).zip(peaks(up_map, rules.symmetric[0], MIRROR / 2, |_| true))
    {
        slots[0] = start(rules, up, frame(up)[0]);
        let rights = peaks(right_map, rules.symmetric[1], 2, |right| dot(up, right).abs() < ACROSS);
        slots.iter_mut().zip(rights).for_each(|(slot, right)| *slot = start(rules, up, right));
    }
    round
}

fn start(rules: &Rules, up: [f32; 3], right: [f32; 3]) -> Fit {
    let mut fit = Fit::start([0.0; 4], rules.axis_scales.most);
    set_axes(&mut fit, up, right);
    fit
}

/// Makes them orthonormal.
fn set_axes(fit: &mut Fit, up: [f32; 3], right: [f32; 3]) {
    let up @ [x, y, z] = normalise(up).0;
    (fit.value, fit.weakest) = ([x, y, z, 0.0], normalise(sub(right, scale(dot(right, up), up))).0);
}

struct Axes<'a> {
    packs: Vec<([&'a Pack; 2], &'a Extras)>,
    rules: &'a Rules,
    level: Level,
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
