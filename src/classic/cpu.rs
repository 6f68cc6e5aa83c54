//! Classic voting on the CPU. Threads take tiles of votes, and vector lanes take one vote each.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use super::ring::Rings;
use super::{Answer, Election, RIVAL_PERCENT};
use crate::cpu::{Cpu, pieces};
use crate::math::dot;
use crate::sphere::cpu::{Counter, TILE};
use crate::votes::Ballot;
use crate::votes::cpu::{Reader, Votes};
use crate::{Buffer, DType, Found, Mode, Result};

pub(crate) fn elect(cpu: &mut Cpu, election: &Election, ballot: &Ballot) -> Result<Found<Mode>> {
    election.check(ballot.drawn)?;
    let (reader, level) = (Reader::new(ballot)?, cpu.level);
    let counts =
        cpu.count(election.bins(), pieces(0..ballot.drawn, TILE as u32), |counts, draws| {
            dispatch!(level, simd => count_tile(simd, election, &reader, draws, counts));
        })?;
    let answer = Answer { audit: reader.audit(), ..find_winner(election, counts) };
    election.conclude(ballot, &answer, || Ok(counts.to_vec()))
}

#[inline(always)]
fn count_tile<S: Simd>(
    simd: S,
    election: &Election,
    reader: &Reader,
    draws: Range<u32>,
    counts: &mut [u32],
) {
    let mut votes = Votes::new();
    reader.read(draws, &mut votes);
    let (rings, len) = (Rings::of(&votes), votes.len.min(TILE));
    let mut counter = Counter::new();
    for &phase in election.phases.iter() {
        for (axis, coordinates) in counter.directions.iter_mut().enumerate() {
            for (i, coordinate) in coordinates[..len].iter_mut().enumerate() {
                *coordinate = rings.at(i, axis, phase);
            }
        }
        counter.add(simd, &election.table, len, counts);
    }
}

fn find_winner(election: &Election, counts: &[u32]) -> Answer {
    let count = counts.iter().copied().max().unwrap_or(0);
    let winner = counts.iter().position(|&other| other == count).unwrap_or(0);
    let points = &election.table.points;
    let is_rival = |(&other, &point): (&u32, &[f32; 3])| {
        u64::from(other) * 100 >= u64::from(count) * u64::from(RIVAL_PERCENT) && {
            let cosine = dot(point, points[winner]);
            (if election.axial { cosine.abs() } else { cosine }) < election.rival_cosine
        }
    };
    let ambiguous = counts.iter().zip(points.iter()).any(is_rival).into();
    Answer { winner: winner as u32, count, ambiguous, ..Answer::default() }
}

pub(super) fn candidates(cpu: &Cpu, ballot: &Ballot, phases: &[[f32; 2]]) -> Result<Buffer> {
    let (reader, steps) = (Reader::new(ballot)?, phases.len());
    Buffer::host("pairs", DType::F32, &[ballot.drawn as usize, steps, 3], |out| {
        let tiles = bytemuck::cast_slice_mut(out).chunks_mut(TILE * steps);
        cpu.for_each(pieces(0..ballot.drawn, TILE as u32).zip(tiles), |(draws, out)| {
            dispatch!(cpu.level, _ => write_tile(&reader, draws, phases, out));
        });
        ballot.verdict(&reader.audit())
    })
}

#[inline(always)]
fn write_tile(reader: &Reader, draws: Range<u32>, phases: &[[f32; 2]], out: &mut [[f32; 3]]) {
    let mut votes = Votes::new();
    reader.read(draws, &mut votes);
    let rings = Rings::of(&votes);
    for (i, &place) in votes.places[..votes.len].iter().enumerate() {
        for (candidate, &phase) in out[place as usize * phases.len()..].iter_mut().zip(phases) {
            *candidate = [rings.at(i, 0, phase), rings.at(i, 1, phase), rings.at(i, 2, phase)];
        }
    }
}
