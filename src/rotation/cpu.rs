//! Rotations on the CPU, with the arithmetic of `cuda/rotation.cu`.

use std::ops::Range;

use fearless_simd::dispatch;

use super::grid::{CUBES, Grid};
use super::model::{Pack, Vectors};
use super::{Item, Plan, Rotation, judge};
use crate::array::Rows;
use crate::cpu::{Cpu, pieces};
use crate::fit::{self, Fit, in_turn, weight};
use crate::math::{narrow, normalise, squared_gap, turn};
use crate::quaternion::matrix;
use crate::sphere::cpu::TILE;
use crate::votes::cpu::{Reader, Votes};
use crate::warp::{WARP, at_lane, set_lane};
use crate::{Buffer, DType, Found, Result};

/// How many matches ahead a stranger is looked for.
const LOOK_AHEAD: usize = 64;

/// Calls `keep` with the place among `draws`, the row, the source and the target of each usable match.
fn read(
    cpu: &Cpu,
    reader: &Reader,
    targets: &Rows<3>,
    draws: Range<u32>,
    mut keep: impl FnMut(usize, u32, [[f32; 3]; 2]),
) {
    let (mut votes, mut skipped) = (Votes::new(), 0);
    dispatch!(cpu.level, _ => reader.read(draws, &mut votes));
    // Loads first, so that many are in flight.
    let mut raw = [[0.0; 3]; TILE];
    for (target, &place) in raw.iter_mut().zip(&votes.places[..votes.len]) {
        *target = narrow(targets.reals(votes.rows[place as usize]));
    }
    for (i, &place) in votes.places[..votes.len].iter().enumerate() {
        match normalise(raw[i]) {
            (target, true) => keep(
                place as usize,
                votes.rows[place as usize],
                [[0, 1, 2].map(|k| votes.axes[k][i]), target],
            ),
            _ => skipped += 1,
        }
    }
    reader.skip(skipped);
}

pub(super) fn rotation(cpu: &mut Cpu, plan: Plan, item: &Item) -> Result<Found<Rotation>> {
    let (ballot, reader, targets) =
        (&item.ballot, Reader::new(&item.ballot)?, item.target.on_host()?);
    let (grid, len) = (Grid::new(ballot.drawn), (ballot.drawn as usize).div_ceil(WARP));
    cpu.with_scratch(
        len.saturating_mul(size_of::<Pack>()) + 4 * CUBES * grid.cells(),
        |cpu, scratch| {
            let (packs, counts) = (scratch.take::<Pack>(len), scratch.take(CUBES * grid.cells()));
            cpu.for_each(
                pieces(0..ballot.drawn, TILE as u32).zip(packs.chunks_mut(TILE / WARP)),
                |(draws, packs)| {
                    read(cpu, &reader, &targets, draws, |place, row, [source, target]| {
                        let (pack, lane) = (&mut packs[place / WARP], place % WARP);
                        set_lane(&mut pack.source, lane, source);
                        set_lane(&mut pack.target, lane, target);
                        pack.weight[lane] = reader.weight(row).map_or(1.0, weight::key);
                    });
                },
            );
            if ballot.is_weighted() {
                weight::normalise(packs, |pack| &mut pack.weight);
            }
            let rounds = in_turn(|best| {
                best.into_iter().for_each(|best| dispatch!(cpu.level, _ => peel(packs, best)));
                find_strangers(packs, ballot.drawn as usize);
                let mut round = grid.vote(cpu, packs, counts, plan.scales.least);
                fit::refine_and_fork(
                    cpu,
                    &Vectors { packs, scales: plan.scales, level: cpu.level },
                    &mut round,
                );
                round
            });
            judge::conclude(plan.top, ballot, &reader.audit(), rounds)
        },
    )
}

#[inline(always)]
fn peel(packs: &mut [Pack], fit: &Fit) {
    let rows = matrix(fit.value);
    for pack in packs {
        for lane in 0..WARP {
            let gap =
                squared_gap(turn(&rows, at_lane(&pack.source, lane)), at_lane(&pack.target, lane));
            if gap < fit.scale * fit.scale {
                pack.weight[lane] = -pack.weight[lane].abs();
            }
        }
    }
}

fn find_strangers(packs: &mut [Pack], len: usize) {
    for own in 0..len {
        let later = (own + 1..own + len.min(LOOK_AHEAD))
            .map(|other| if other < len { other } else { other - len });
        let mut live = later.filter(|other| packs[other / WARP].weight[other % WARP] > 0.0);
        let found = if packs[own / WARP].weight[own % WARP] > 0.0 { live.next() } else { None };
        let vectors = |at: usize| {
            [&packs[at / WARP].source, &packs[at / WARP].target].map(|v| at_lane(v, at % WARP))
        };
        let ([x, y], [source, stranger]) = (vectors(own), found.map_or([[0.0; 3]; 2], vectors));
        let alike = squared_gap(x, source).min(squared_gap(y, stranger)) < 0.0027;
        packs[own / WARP].alike[own % WARP] = alike.into();
        set_lane(&mut packs[own / WARP].stranger, own % WARP, stranger);
    }
}

pub(super) fn inliers(cpu: &Cpu, item: &Item, rows: [[f32; 3]; 3], band: f32) -> Result<Buffer> {
    let (ballot, reader, targets) =
        (&item.ballot, Reader::new(&item.ballot)?, item.target.on_host()?);
    Buffer::host("source", DType::U8, &[ballot.drawn as usize], |out| {
        cpu.for_each(
            pieces(0..ballot.drawn, TILE as u32).zip(out.chunks_mut(TILE)),
            |(draws, out)| {
                read(cpu, &reader, &targets, draws, |place, _, [source, target]| {
                    out[place] = (squared_gap(turn(&rows, source), target) < band * band).into();
                });
            },
        );
        ballot.verdict(&reader.audit())
    })
}
