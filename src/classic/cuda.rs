//! Launches `cuda/classic.cu`.

use bytemuck::{Pod, Zeroable};

use super::{Answer, Election, RIVAL_PERCENT};
use crate::array::{Constant, zeroed};
use crate::gpu::{Flight, Gpu, Job, Kernel, Launch, Mailbox, Shape};
use crate::schedule::Schedule;
use crate::sphere::cuda::DeviceTable;
use crate::votes::cuda::{DeviceBallot, Roll, TALLY_BYTES};
use crate::votes::{Audit, Ballot};
use crate::{Buffer, DType, Found, Mode, Pending, Result};

const ELECT: [Kernel; 3] = [
    Kernel { module: "classic", name: c"elect_small" },
    Kernel { module: "classic", name: c"elect_medium" },
    Kernel { module: "classic", name: c"elect_large" },
];
const CANDIDATES: Kernel = Kernel { module: "classic", name: c"candidates" };

pub(crate) const ANSWER_BYTES: usize = size_of::<Answer>();
/// The size of `Ring` in `cuda/ring.cuh`.
const RING_BYTES: usize = 36;
/// A batch whose counts need more than this is split over several launches.
const TOTALS_BYTES: usize = 2 << 20;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Item {
    ballot: DeviceBallot,
    blocks: u64,
}

/// `Election` in `cuda/classic.cu`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Parameters {
    only: Item,
    all: u64,
    table: DeviceTable,
    sphere: u64,
    phases: u64,
    tallies: u64,
    totals: u64,
    mailbox: u64,
    saved_counts: u64,
    winners: u64,
    steps: u32,
    axial: u32,
    rival_cosine: f32,
    rival_percent: u32,
}
const _: () = assert!(size_of::<Parameters>() == 280);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Candidates {
    ballot: DeviceBallot,
    phases: u64,
    out: u64,
    tally: u64,
    mailbox: u64,
    steps: u32,
    tile: u32,
}
const _: () = assert!(size_of::<Candidates>() == 200);

pub(crate) fn start<'a>(
    gpu: &Gpu,
    election: Election,
    ballots: impl Iterator<Item = Result<Ballot<'a>>>,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Mode>>>>> {
    let mut job = gpu.begin(schedule)?;
    let mut poll = Poll::admit(&mut job, election, ballots)?;
    let mailbox = job.mailbox(poll.mail_bytes())?;
    poll.launch(&mut job, mailbox, 0)?;
    Ok(Pending::in_flight(job.submit()?, move |flight| {
        Ok(poll.roll.outcomes(|ballot, number| poll.read(flight, ballot, number)))
    }))
}

/// An election over a batch.
pub(crate) struct Poll<'a> {
    election: Election,
    pub roll: Roll<'a>,
    /// Where in the job's mail the answers start.
    pub mail_start: usize,
    saved_counts: u64,
}

impl<'a> Poll<'a> {
    pub fn admit(
        job: &mut Job,
        election: Election,
        ballots: impl Iterator<Item = Result<Ballot<'a>>>,
    ) -> Result<Self> {
        let checked = ballots
            .map(|ballot| ballot.and_then(|ballot| election.check(ballot.drawn).map(|()| ballot)));
        Ok(Self { roll: Roll::admit(job, checked)?, election, mail_start: 0, saved_counts: 0 })
    }

    /// The answers fill this much of the job's mail.
    pub fn mail_bytes(&self) -> usize {
        self.roll.cast.len() * ANSWER_BYTES
    }

    /// `winners` is null, or has room for a `u32` for each cast ballot.
    pub fn launch(&mut self, job: &mut Job, mailbox: Mailbox, winners: u64) -> Result<()> {
        if self.roll.cast.is_empty() {
            return Ok(());
        }
        let (election, count_bytes) = (&self.election, 4 * self.election.bins());
        if election.keep_counts {
            self.saved_counts = job.scratch(self.roll.cast.len() * count_bytes)?;
        }
        let group = (TOTALS_BYTES / count_bytes).clamp(1, 4096).min(self.roll.cast.len());
        let common = Parameters {
            table: election.table.bind(job)?,
            sphere: election.table.points.address(job)?,
            phases: election.phases.address(job)?,
            tallies: job.zeroed(group * TALLY_BYTES)?,
            totals: job.zeroed(group * count_bytes)?,
            steps: election.phases.len() as u32,
            axial: election.axial.into(),
            rival_cosine: election.rival_cosine,
            rival_percent: RIVAL_PERCENT,
            ..Zeroable::zeroed()
        };

        // In a batch, a second block can count while the first waits for its votes; but two blocks
        // also mean two sets of counts, which is a loss on a large sphere.
        let blocks_per_multiprocessor = if group > 1 && election.table.is_small() { 2 } else { 1 };
        let shape = job
            .gpu
            .shape(Shape { threads: 1024 / blocks_per_multiprocessor, blocks_per_multiprocessor });
        let ring_bytes = shape.threads as usize / 2 * RING_BYTES;
        let (kernel, counter_bytes) =
            election.table.choose(&ELECT, job.gpu.shared_bytes() - ring_bytes);
        let work: Vec<u64> =
            self.roll.voters().map(|(_, ballot)| work(ballot, common.steps)).collect();
        for (index, (ballots, work)) in
            self.roll.cast.chunks(group).zip(work.chunks(group)).enumerate()
        {
            let items = share_blocks(ballots, work, job.gpu.blocks(shape), shape.threads);
            let (only, all) = job.batch(&items)?;
            let first = index * group;
            let slot =
                |base: u64, size: usize| if base == 0 { 0 } else { base + (first * size) as u64 };
            let parameters = Parameters {
                only,
                all,
                mailbox: mailbox.at(self.mail_start + first * ANSWER_BYTES),
                saved_counts: slot(self.saved_counts, count_bytes),
                winners: slot(winners, 4),
                ..common
            };
            let widest = items.iter().map(|item| item.blocks).max().unwrap_or(1);
            let blocks = [widest as u32, items.len() as u32];
            let launch =
                Launch { blocks, threads: shape.threads, shared_bytes: ring_bytes + counter_bytes };
            // SAFETY: the ballots were admitted, and everything else was sized above for them.
            unsafe { job.launch(kernel, launch, parameters) }?;
        }
        Ok(())
    }

    pub fn read(
        &self,
        flight: &Flight,
        ballot: &Ballot,
        number: Option<usize>,
    ) -> Result<Found<Mode>> {
        let answer = number.map(|number| flight.letter(self.mail_start + number * ANSWER_BYTES));
        self.election.conclude(ballot, &answer.unwrap_or_default(), || {
            let mut counts = zeroed(self.election.bins())?;
            if let Some(number) = number {
                let out = bytemuck::cast_slice_mut(&mut counts);
                flight.download(self.saved_counts + (number * out.len()) as u64, out)?;
            }
            Ok(counts)
        })
    }
}

/// A ballot's cost in candidates. Making a ring costs several, and checking a row less than one.
fn work(ballot: &Ballot, steps: u32) -> u64 {
    u64::from(ballot.drawn) * u64::from(steps + 8) + u64::from(ballot.rows()) / 2
}

/// Shares about `blocks` out in proportion to the work, and gives no block less than a few rounds.
fn share_blocks(ballots: &[DeviceBallot], work: &[u64], blocks: u32, threads: u32) -> Vec<Item> {
    let total: u64 = work.iter().sum();
    let item = |(&ballot, &work): (&DeviceBallot, &u64)| Item {
        ballot,
        blocks: (u64::from(blocks) * work / total).min(work / u64::from(2 * threads)).max(1),
    };
    ballots.iter().zip(work).map(item).collect()
}

pub(super) fn candidates(
    gpu: &Gpu,
    ballot: &Ballot,
    phases: &Constant<[f32; 2]>,
) -> Result<Buffer> {
    let (steps, threads, tile) = (phases.len(), 256, 32);
    Buffer::device(gpu, "pairs", DType::F32, &[ballot.drawn as usize, steps, 3], |out| {
        let mut job = gpu.begin(Schedule::Now)?;
        ballot.admit(&mut job)?;
        let parameters = Candidates {
            ballot: ballot.bind(&mut job)?,
            phases: phases.address(&mut job)?,
            out: out.address(),
            tally: job.zeroed(TALLY_BYTES)?,
            mailbox: job.mailbox(size_of::<Audit>())?.at(0),
            steps: steps as u32,
            tile,
        };
        let blocks = [ballot.drawn.div_ceil(tile), 1];
        let launch = Launch { blocks, threads, shared_bytes: tile as usize * RING_BYTES };
        // SAFETY: the ballot was admitted, and `out` has room for all of its candidates.
        unsafe { job.launch(&CANDIDATES, launch, parameters) }?;
        ballot.verdict(&job.answer()?)
    })
}
