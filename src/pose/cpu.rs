//! Both chains on the CPU, with the arithmetic of `cuda/pose.cu`.

use bytemuck::Zeroable;
use fearless_simd::dispatch;

use super::circle::{Circle, shortlist};
use super::claims::{Claims, Record};
use super::fold::{self, Fold};
use super::grid::Grid;
use super::heads::Heads;
use super::judge::{self, Instance};
use super::reader::{Reader, TASK};
use super::summary::{Chance, Summary};
use super::{Method, Plan, Predictions, axes, centre, classic};
use crate::classic::Election;
use crate::cone::Search;
use crate::cone::cpu::Field;
use crate::cpu::{Cpu, Scratch};
use crate::fit::best_of;
use crate::math::narrow;
use crate::random::{Key, Permutation};
use crate::votes::Ballot;
use crate::votes::cpu::is_angle;
use crate::warp::WARP;
use crate::{Found, PairVotes, Pose, Result};

pub(crate) fn pose(cpu: &mut Cpu, plan: &Plan, predictions: &Predictions) -> Result<Found<Pose>> {
    plan.check(predictions)?;
    let reader = Reader::new(predictions, plan.key)?;
    match &plan.method {
        _ if reader.rows == 0 => Ok(Found::new(Vec::new(), 0, 0)),
        Method::Cones(searches) => by_cones(cpu, plan, searches, predictions, &reader),
        Method::Classic(election) => by_counts(cpu, plan, election, predictions, &reader),
    }
}

/// Lends `work` every pair's circle, the number skipped, and `bytes` more of scratch memory.
pub(super) fn with_circles<T>(
    cpu: &mut Cpu,
    reader: &Reader,
    (origin, fine): ([f64; 3], bool),
    bytes: usize,
    work: impl FnOnce(&Cpu, &mut [Circle], u32, &mut Scratch) -> Result<T>,
) -> Result<T> {
    let rows = reader.rows as usize;
    cpu.with_scratch(
        rows.saturating_mul(size_of::<Circle>()).saturating_add(bytes),
        |cpu, scratch| {
            let circles = scratch.take(rows);
            let skipped = reader.circles(cpu, origin, fine, circles);
            work(cpu, circles, skipped, scratch)
        },
    )
}

/// Up to `most` of `rows`, in random order.
fn sample(rows: &[u32], most: u32, key: Key) -> Vec<u32> {
    let places = Permutation::new(rows.len() as u32, key).first(most);
    places.into_iter().map(|place| rows[place as usize]).collect()
}

fn by_cones(
    cpu: &mut Cpu,
    plan: &Plan,
    searches: &[Search; 2],
    predictions: &Predictions,
    reader: &Reader,
) -> Result<Found<Pose>> {
    let (rules, origin, most) =
        (&reader.rules, reader.key.middle(&reader.cloud.points), plan.sample(reader.rows));
    let (fold, counters) = (Fold::new(rules.grain), cpu.counters(fold::CELLS));
    let points = if plan.top > 1 { reader.cloud.points.len() as usize } else { 0 };
    let bytes = 4 * counters + 2 * Field::bytes(most) + points * size_of::<Record>();
    with_circles(cpu, reader, (origin, true), bytes, |cpu, circles, skipped, scratch| {
        let (counters, records) = (scratch.take(counters), scratch.take(points));
        let (fields, mut last) =
            (&mut [Field::new(scratch, most), Field::new(scratch, most)], None);
        let instance = |_| {
            if let Some(target @ (centre, _)) = last {
                let claims = Claims::new(cpu, reader, circles, target, records);
                claims.peel(cpu, reader, circles, centre, 2.0 * rules.centre_scales.most);
            }
            let Some(peak) = fold.vote(cpu, circles, counters) else { return Instance::zeroed() };
            let near = shortlist(
                cpu,
                circles,
                #[inline(always)]
                |circle| circle.passes(fold.unfold(peak, circle).0, fold.reach()),
            );
            let near: Vec<_> =
                sample(&near, most, reader.key).iter().map(|&row| circles[row as usize]).collect();
            let centres = centre::refine(cpu, rules, peak, &near);
            last = best_of(&centres).map(|fit| (fit.vector(), fit.scale));
            let Some((centre, band)) = last else { return Instance::zeroed() };

            let kept = shortlist(
                cpu,
                circles,
                #[inline(always)]
                |circle| circle.passes(centre, band),
            );
            let summary = Summary {
                origin,
                sums: reader.sums(cpu, &kept, [[0.0; 3]; 2]),
                chance: dispatch!(cpu.level, _ => chance(circles, centre, band)),
                kept: kept.len() as u32,
                ..Summary::default()
            };
            let axes = axes::refine(
                cpu,
                reader,
                searches,
                (circles, &sample(&kept, most, reader.key)),
                fields,
            );
            Instance { summary, centres, axes }
        };
        Ok(judge::conclude(predictions, plan.top, skipped, instance))
    })
}

/// A pair's stranger is three eighths of the list away, since neighbours in a sorted one are alike.
#[inline(always)]
fn chance(circles: &[Circle], centre: [f32; 3], band: f32) -> Chance {
    let (mut chance, (before, after)) =
        (Chance::default(), circles.split_at(3 * circles.len() / 8));
    for (circle, stranger) in circles.iter().zip(after.iter().chain(before)) {
        let shuffled = Circle { along: stranger.along, radius: stranger.radius, ..*circle };
        chance.live += u32::from(circle.weight > 0.0);
        chance.trials += u32::from((circle.weight > 0.0) & (stranger.weight != 0.0));
        chance.passes += u32::from(shuffled.passes(centre, band) & (stranger.weight != 0.0));
    }
    chance
}

fn by_counts(
    cpu: &mut Cpu,
    plan: &Plan,
    election: &Election,
    predictions: &Predictions,
    reader: &Reader,
) -> Result<Found<Pose>> {
    let grid = Grid::around(&reader.cloud.points, reader.rules.res, plan.steps);
    let (mut summary, counters) = (
        Summary { origin: grid.corner, shape: grid.shape, ..Summary::default() },
        grid.counters(cpu)?,
    );
    let kept = with_circles(
        cpu,
        reader,
        (grid.corner, false),
        4 * counters,
        |cpu, circles, skipped, scratch| {
            (summary.peak, summary.audit.skipped) =
                (grid.vote(cpu, circles, scratch.take(counters), |_, _| ())?, skipped);
            let Some(centre) = grid.cell_of(summary.peak).map(|cell| cell.map(|x| x as f32)) else {
                return Ok(Vec::new());
            };
            Ok(grid.back_vote(cpu, circles, centre))
        },
    )?;

    let (rows, mut modes) = (sample(&kept, plan.sample(reader.rows), reader.key), [None; 2]);
    let axes: Vec<_> = rows.iter().map(|&row| reader.cloud.difference(reader.pair(row))).collect();
    for (head, mode) in (2..2 + reader.rules.axes).zip(&mut modes) {
        let angles = cpu.map(rows.chunks(TASK), |rows| {
            let (mut heads, mut angles) = (Heads::new(reader, cpu.level), Vec::new());
            for rows in rows.chunks(WARP) {
                heads.read(rows, head..head + 1);
                let drawn = heads.draw(head, false)[0].into_iter().take(rows.len());
                angles.extend(
                    drawn.map(|angle| if is_angle(angle.into()) { angle } else { f32::NAN }),
                );
            }
            angles
        });
        let angles = angles.concat();
        let ballot =
            Ballot::of_pairs(&PairVotes::from_axes(&axes, &angles)?, usize::MAX, reader.key);

        *mode = crate::classic::cpu::elect(cpu, election, &ballot)?.best().copied();
    }
    summary.kept = kept.len() as u32;
    summary.sums = reader.sums(
        cpu,
        &kept,
        modes.map(|mode| mode.map_or([0.0; 3], |mode| narrow(mode.direction))),
    );
    classic::conclude(predictions, &summary, modes)
}
