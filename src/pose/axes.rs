//! Both axes from the kept pairs' cones. `cuda/axes.cuh` is the same, bit for bit.
//!
//! Each axis gets a map of scores. Fits start at the best ups, each with the best rights at right
//! angles to it, and turn both axes together. A cone's weight is the probability of what was drawn over
//! its sine, so that a wide one does not outvote a narrow one merely by being longer.

use bytemuck::Zeroable;

use super::circle::Circle;
use super::heads::{ANGLES_AND_TAIL, Heads};
use super::orientation::{Axes, Extras, set_axes};
use super::predictions::Rules;
use super::reader::Reader;
use crate::cone::Search;
use crate::cone::cpu::Field;
use crate::cone::model::Pack;
use crate::cpu::Cpu;
use crate::fit::weight::LIGHTEST;
use crate::fit::{self, Fit, Round};
use crate::math::{cone_cos_sin, dot, frame, scale, sub};
use crate::votes::cpu::is_angle;
use crate::warp::{WARP, index_of, rank, set_lane};

/// Starts are this far apart, 25°, and have this share of the best one's score.
const APART: f32 = 0.9063;
const PROMINENCE: f32 = 0.7;
/// A right is looked for within this of the plane across up: 3.4°.
const ACROSS: f32 = 0.06;
/// The slot that starts at the mirror image of slot 0.
const MIRROR: usize = 6;
/// Packs in one thread's task.
const TASK: usize = 16;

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
        let heads = &mut Heads::new(reader, cpu.level);
        for (i, rows) in rows.chunks(WARP).enumerate() {
            cast(reader, heads, (circles, rows), [&mut ups[i], &mut rights[i]], &mut extras[i]);
        }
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

/// Puts the cones of 32 pairs in their lanes, but not of those that have an unusable angle.
fn cast(
    reader: &Reader,
    heads: &mut Heads,
    (circles, rows): (&[Circle], &[u32]),
    mut packs: [&mut Pack; 2],
    extras: &mut Extras,
) {
    heads.read(rows, ANGLES_AND_TAIL);
    let (rules, up) = (&reader.rules, heads.draw(2, true));
    let right = if rules.axes == 2 { heads.draw(3, true) } else { Default::default() };
    for (lane, &row) in rows.iter().enumerate() {
        if !(is_angle(up[0][lane].into()) && is_angle(right[0][lane].into())) {
            continue;
        }
        let (circle, [up_sign, right_sign, ..]) = (&circles[row as usize], heads.tail(lane));
        let (normal, logits) = reader.signs(row, circle.axis, [up_sign, right_sign]);
        set_lane(&mut extras.normal, lane, normal);
        for (axis, (pack, [angle, chance])) in
            packs.iter_mut().zip([&up, &right]).enumerate().take(rules.axes as usize)
        {
            let (cos, sin) = cone_cos_sin(angle[lane].into());
            set_lane(&mut pack.axis, lane, circle.axis);
            (pack.cos[lane], pack.sin[lane]) =
                (if rules.symmetric[axis] != 0 { cos.abs() } else { cos }, sin.abs());
            pack.weight[lane] =
                (circle.weight * chance[lane] * (0.1 / sin.abs().max(0.1))).max(LIGHTEST);
            extras.logits[axis][lane] = logits[axis];
        }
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
