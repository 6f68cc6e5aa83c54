//! Lays out the memory of the objects that `cuda/pose.cu` works on.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::array::cuda::DeviceMatrix;
use crate::gpu::Job;
use crate::pose::predictions::Rules;
use crate::pose::{Plan, Predictions, fold, grid};
use crate::tables::SPIRAL;
use crate::votes::cuda::DeviceBallot;

/// The objects of a batch that share launches. The next as many reuse their memory.
pub(super) const GROUP: usize = 16;
/// The sizes of `Survey` and `Ledger` in `cuda/object.cuh`.
const SURVEY_BYTES: usize = 96;
const LEDGER_BYTES: usize = 640;
/// A classic grid of up to this many cells is kept whole, so that blocks can share the work on it.
const GRID_ROOM: usize = 1 << 20;

/// `Object` in `cuda/object.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(in crate::pose) struct Object {
    pub ballot: DeviceBallot,
    normals: DeviceMatrix,
    outputs: DeviceMatrix,
    pub rules: Rules,
    last_weights: u64,
    last_shape: [u32; 2],
    survey: u64,
    ledger: u64,
    pub cells: u64,
    records: u64,
    listed: u64,
    circles: [u64; 3],
    sample: [u64; 3],
    casts: [[u64; 4]; 2],
    pub ballots: u64,
    pub most_sampled: u32,
    pub room: u32,
    pub first_winner: u32,
    pub units: f32,
}
const _: () = assert!(size_of::<Object>() == 488);

/// An object, and what the host needs to know of it besides.
#[derive(Clone, Copy)]
pub(in crate::pose) struct Placed {
    pub object: Object,
    pub points: u32,
    /// Where the memory ends that each round finds zero.
    zeros_end: u64,
}

/// Hands out consecutive pieces of memory.
struct Cursor(u64);

impl Cursor {
    fn take(&mut self, count: usize, size: usize) -> u64 {
        let start = self.0;
        self.0 += (count * size).next_multiple_of(256) as u64;
        start
    }
}

impl Placed {
    /// `claims` adds room for the points' records.
    fn at(mut self, plan: &Plan, claims: bool, zeros: &mut Cursor, rest: &mut Cursor) -> Self {
        let (object, classic) = (&mut self.object, plan.steps != 0);
        let (rows, sample) = (object.ballot.drawn as usize, object.most_sampled as usize);
        object.room = if classic { GRID_ROOM } else { fold::CELLS } as u32;
        object.units = if classic { grid::units(rows as u32) } else { fold::units(rows as u32) };
        object.ledger = zeros.take(1, LEDGER_BYTES);
        object.cells = zeros.take(object.room as usize, 4);
        object.records = zeros.take(if claims { self.points as usize } else { 0 }, 8);
        object.listed = rest.take(rows, 4);
        object.circles = [16, 16, 4].map(|size| rest.take(rows, size));
        if classic {
            object.ballots = rest.take(sample, 20);
        } else {
            object.sample = [16, 16, 4].map(|size| rest.take(sample, size));
            let cast = [(sample, 16), (sample, 16), (SPIRAL, 16), (sample, 8)];
            object.casts = [cast; 2].map(|cast| cast.map(|(count, size)| rest.take(count, size)));
        }
        Self { zeros_end: zeros.0, ..self }
    }
}

/// What a group must find zero: at its start, and at the start of each later round.
pub(super) fn zeros(group: &[Placed]) -> [Range<u64>; 2] {
    let end = group[group.len() - 1].zeros_end;
    [group[0].object.survey..end, group[0].object.ledger..end]
}

impl Predictions<'_> {
    /// Admits what its ballot does not.
    pub(in crate::pose) fn admit_rest(&self, job: &mut Job) -> Result<()> {
        self.normals.admit(job)?;
        self.outputs.admit(job)
    }
}

/// Each item comes with its bound ballot, and must have been admitted.
pub(in crate::pose) fn place<'p, 'a: 'p>(
    job: &mut Job,
    plan: &Plan,
    claims: bool,
    items: impl Iterator<Item = (&'p Predictions<'a>, DeviceBallot)>,
) -> Result<Vec<Placed>> {
    let mut bind = |(given, ballot): (&Predictions, DeviceBallot)| {
        let (normals, outputs, most_sampled) =
            (given.normals.bind(job)?, given.outputs.bind(job)?, plan.sample(ballot.drawn));
        let object = Object {
            ballot,
            normals,
            outputs,
            rules: given.rules,
            last_weights: given.last.map_or(0, |last| last.address),
            last_shape: given.last.map_or([0; 2], |last| [last.inputs as u32, last.stride as u32]),
            most_sampled,
            ..Object::zeroed()
        };
        Ok(Placed { object, points: given.points.rows(), zeros_end: 0 })
    };
    let mut placed: Vec<_> = items.map(&mut bind).collect::<Result<_>>()?;
    // Once from address 0 to learn the sizes, and then for real.
    let mut lay_out = |zeros: u64, rest: u64| {
        let mut ends = [zeros, rest];
        for group in placed.chunks_mut(GROUP) {
            let (mut zeros, mut rest, mut winners) = (Cursor(zeros), Cursor(rest), 0);
            let surveys = zeros.take(group.len(), SURVEY_BYTES);
            for (survey, placed) in (surveys..).step_by(SURVEY_BYTES).zip(group) {
                *placed = placed.at(plan, claims, &mut zeros, &mut rest);
                (placed.object.survey, placed.object.first_winner) = (survey, winners);
                winners += placed.object.rules.axes;
            }
            ends = [ends[0].max(zeros.0), ends[1].max(rest.0)];
        }
        ends
    };
    let [zeros, rest] = lay_out(0, 0);
    let base = job.scratch((zeros + rest) as usize)?;
    lay_out(base, base + zeros);
    Ok(placed)
}
