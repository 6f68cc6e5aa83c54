//! Cone voting for a direction on the CPU.

use fearless_simd::dispatch;

use super::{Plan, modes};
use crate::cone::cpu::Field;
use crate::cone::model::Pack;
use crate::cpu::{Cpu, pieces};
use crate::fit::{in_turn, weight};
use crate::math::cone_cos_sin;
use crate::sphere::cpu::TILE;
use crate::votes::Ballot;
use crate::votes::cpu::{Reader, Votes};
use crate::warp::WARP;
use crate::{Found, Mode, Result};

pub(super) fn direction(cpu: &mut Cpu, plan: &Plan, ballot: &Ballot) -> Result<Found<Mode>> {
    let reader = Reader::new(ballot)?;
    cpu.with_scratch(Field::bytes(ballot.drawn), |cpu, scratch| {
        let mut field = Field::new(scratch, ballot.drawn);
        let tiles = pieces(0..ballot.drawn, TILE as u32).zip(field.packs.chunks_mut(TILE / WARP));
        cpu.for_each(tiles, |(draws, packs)| {
            let mut votes = Votes::new();
            dispatch!(cpu.level, _ => reader.read(draws, &mut votes));
            store(plan, &reader, &votes, packs);
        });
        if plan.is_weighted(ballot) {
            weight::normalise(field.packs, |pack| &mut pack.weight);
        }
        let rounds = in_turn(|best| {
            best.into_iter().for_each(|best| field.peel(cpu, &plan.search, best));
            field.vote(cpu, &plan.search)
        });
        modes::conclude(&plan.search, plan.top, ballot, &reader.audit(), rounds)
    })
}

fn store(plan: &Plan, reader: &Reader, votes: &Votes, packs: &mut [Pack]) {
    for (i, &place) in votes.places[..votes.len].iter().enumerate() {
        let (pack, lane) = (&mut packs[place as usize / WARP], place as usize % WARP);
        (0..3).for_each(|axis| pack.axis[axis][lane] = votes.axes[axis][i]);
        let (cos, sin) = cone_cos_sin(votes.angles[i]);
        pack.cos[lane] = if plan.search.settings.axial != 0 { cos.abs() } else { cos };
        pack.sin[lane] = sin.abs();
        pack.weight[lane] = match (reader.weight(votes.rows[place as usize]), plan.equal_mass) {
            (None, false) => 1.0,
            (Some(given), false) => weight::key(given),
            (given, true) => {
                weight::key(given.unwrap_or(1.0) * f64::from(0.1 / sin.abs().max(0.1)))
            }
        };
    }
}
