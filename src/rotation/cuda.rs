//! Launches `cuda/rotation.cu`. One object fills the GPU, so those of a batch take turns in one
//! workspace, with no host step between them.

use bytemuck::{Pod, Zeroable};

use super::grid::{CUBES, Grid, REGIONS};
use super::{Item, Plan, Rotation, judge};
use crate::array::cuda::DeviceMatrix;
use crate::fit::Scales;
use crate::fit::cuda::{Fitting, Letters, TALLY_BYTES, drawing};
use crate::gpu::{Gpu, Job, Kernel, Launch, Shape};
use crate::schedule::Schedule;
use crate::votes::cuda::{DeviceBallot, Roll};
use crate::votes::{Audit, Ballot};
use crate::{Buffer, DType, Found, Pending, Result};

const DRAW: Kernel = Kernel { module: "rotation", name: c"draw" };
const WEIGH: Kernel = Kernel { module: "rotation", name: c"weigh" };
const PEEL: Kernel = Kernel { module: "rotation", name: c"peel" };
const PREPARE: Kernel = Kernel { module: "rotation", name: c"prepare" };
const LINES: Kernel = Kernel { module: "rotation", name: c"draw_lines" };
const PEAKS: Kernel = Kernel { module: "rotation", name: c"find_peaks" };
const REFINE: Kernel = Kernel { module: "rotation", name: c"refine_rotations" };
const INLIERS: Kernel = Kernel { module: "rotation", name: c"inliers" };

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Stage {
    ballot: DeviceBallot,
    given_targets: DeviceMatrix,
    fitting: Fitting,
    sources: u64,
    targets: u64,
    strangers: u64,
    counts: u64,
    peaks: u64,
    tally: u64,
    audit: u64,
    grid: Grid,
    scales: Scales,
    slabs: u32,
    slab_height: u32,
}
const _: () = assert!(size_of::<Stage>() == 344);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Inliers {
    ballot: DeviceBallot,
    targets: DeviceMatrix,
    out: u64,
    tally: u64,
    mailbox: u64,
    rows: [[f32; 3]; 3],
    band: f32,
}
const _: () = assert!(size_of::<Inliers>() == 256);

pub(super) fn start<'a>(
    gpu: &Gpu,
    plan: Plan,
    items: impl Iterator<Item = Item<'a>>,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Rotation>>>>> {
    let (mut job, items) = (gpu.begin(schedule)?, items.collect::<Vec<_>>());
    let ballots: Vec<_> =
        items.iter().map(|item| item.target.admit(&mut job).map(|()| item.ballot)).collect();
    let roll = Roll::admit(&mut job, ballots.into_iter())?;
    let letters = Letters::with_audits(&mut job, roll.cast.len(), plan.top)?;
    if let Some(most) = roll.cast.iter().map(|ballot| ballot.drawn).max() {
        let room = Stage::with_room(&mut job, most, plan.scales)?;
        for (number, ((place, ballot), &bound)) in roll.voters().zip(&roll.cast).enumerate() {
            let stage =
                Stage { ballot: bound, given_targets: items[place].target.bind(&mut job)?, ..room };
            // SAFETY: the item was admitted, and the room and the letters were sized for all items.
            unsafe { stage.launch(&mut job, ballot, plan.top, &letters, number) }?;
        }
    }
    Ok(Pending::in_flight(job.submit()?, move |flight| {
        Ok(roll.outcomes(|ballot, item| {
            judge::conclude(plan.top, ballot, &letters.audit(flight, item), |round| {
                letters.round(flight, item, round)
            })
        }))
    }))
}

impl Stage {
    fn with_room(job: &mut Job, matches: u32, scales: Scales) -> Result<Self> {
        let vectors = 16 * matches as usize;
        Ok(Self {
            sources: job.scratch(vectors)?,
            targets: job.scratch(vectors)?,
            strangers: job.scratch(vectors)?,
            counts: job.scratch(4 * CUBES * Grid::new(matches).cells())?,
            peaks: job.scratch(16 * REGIONS)?,
            fitting: Fitting::new(job, 1, matches)?,
            tally: job.zeroed(TALLY_BYTES)?,
            scales,
            ..Self::zeroed()
        })
    }

    /// # Safety
    /// `ballot` must be the admitted one that this stage holds, and fit its room.
    unsafe fn launch(
        self,
        job: &mut Job,
        ballot: &Ballot,
        rounds: usize,
        letters: &Letters,
        number: usize,
    ) -> Result<()> {
        let (matches, grid) = (ballot.drawn, Grid::new(ballot.drawn));
        let sheet_bytes = 4 * grid.side() * grid.side();
        let slabs = grid.side().div_ceil(job.gpu.shared_bytes() / sheet_bytes);
        let height = grid.side().div_ceil(slabs);
        let stage = Self { grid, slabs: slabs as u32, slab_height: height as u32, ..self };
        let (rows, shape) =
            ((CUBES * slabs) as u32, Shape { threads: 1024, blocks_per_multiprocessor: 1 });
        let shares = (job.gpu.blocks(shape) / rows).min(matches / 2048).max(1);
        let lines = Launch {
            blocks: [shares, rows],
            threads: shape.threads,
            shared_bytes: height * sheet_bytes,
        };

        // SAFETY: the caller's promise, and each launch follows those that it reads from.
        unsafe {
            job.launch(&DRAW, drawing(1, matches, ballot.rows()), stage)?;
            if ballot.is_weighted() {
                job.launch(&WEIGH, Launch::covering(matches), stage)?;
            }
            for round in 0..rounds {
                if round != 0 {
                    job.launch(&PEEL, Launch::covering(matches), stage)?;
                }
                let audit = letters.audits(number, round);
                job.launch(
                    &PREPARE,
                    Launch::covering(matches.max(1 << 14)),
                    Self { audit, ..stage },
                )?;
                job.launch(&LINES, lines, stage)?;
                job.launch(&PEAKS, Launch::covering(32 * REGIONS as u32), stage)?;
                let fitting = stage.fitting.posted(letters, number, round);
                fitting.run(job, &REFINE, (1, matches), stage.scales.steps, |fitting| Self {
                    fitting,
                    ..stage
                })?;
            }
        }
        Ok(())
    }
}

pub(super) fn inliers(gpu: &Gpu, item: &Item, rows: [[f32; 3]; 3], band: f32) -> Result<Buffer> {
    let Item { ballot, target } = item;
    Buffer::device(gpu, "source", DType::U8, &[ballot.drawn as usize], |out| {
        let mut job = gpu.begin(Schedule::Now)?;
        target.admit(&mut job)?;
        ballot.admit(&mut job)?;
        let parameters = Inliers {
            ballot: ballot.bind(&mut job)?,
            targets: target.bind(&mut job)?,
            out: out.address(),
            tally: job.zeroed(TALLY_BYTES)?,
            mailbox: job.mailbox(size_of::<Audit>())?.at(0),
            rows,
            band,
        };
        // SAFETY: the item was admitted, and `out` has a byte for each match.
        unsafe { job.launch(&INLIERS, Launch::covering(ballot.drawn), parameters) }?;
        ballot.verdict(&job.answer()?)
    })
}
