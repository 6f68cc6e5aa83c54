//! Launches kernels that call `refine` in `cuda/fit.cuh`, and reads their letters.

use bytemuck::{Pod, Zeroable};

use super::sum::{SEGMENT, WARPS};
use super::{MOST_STEPS, Round, SLOTS, Sums};
use crate::Result;
use crate::gpu::{Flight, Job, Kernel, Launch, Mailbox};
use crate::votes::Audit;

/// The size of `WeightedTally` in `cuda/fit.cuh`.
pub(crate) const TALLY_BYTES: usize = 32;
/// More than the passes of any fit.
const TAGS: u32 = 2 * MOST_STEPS;
/// With this many blocks to a segment, each warp has a scheduler to itself.
const MOST_MEMBERS: usize = 8;
/// A lone block adds up this many votes as soon as a team would have swapped its sums.
const FEW_VOTES: u32 = 3072;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Fitting {
    /// A [`Round`] for each item.
    pub fits: u64,
    partial: u64,
    arrivals: u64,
    mailbox: u64,
    mail_stride: u32,
    segments: u32,
    fresh: u32,
    member_bits: u32,
    board: u64,
    first_tag: u32,
    /// No kernel reads the fits once they are posted.
    pub only_posted: u32,
}
const _: () = assert!(size_of::<Fitting>() == 64);

impl Fitting {
    /// Room for `items` fits to at most `votes` votes each.
    pub fn new(job: &mut Job, items: usize, votes: u32) -> Result<Self> {
        let segments = (votes as usize).div_ceil(SEGMENT);
        let parts = items * SLOTS * segments;
        let mut fitting = Self {
            fits: job.scratch(items * size_of::<Round>())?,
            segments: segments as u32,
            ..Self::zeroed()
        };
        let members = (job.gpu.blocks_together() as usize / parts.max(1)).min(MOST_MEMBERS);
        // A batch's shorter items would leave blocks idle, which might read their item after its letter is out.
        if votes > FEW_VOTES && members * segments > 1 && (items == 1 || segments == 1) {
            fitting.member_bits = members.ilog2();
            // Each sum takes twice its bytes with its tag, and there are two sets of pages.
            fitting.board = job.board(4 * parts * WARPS * size_of::<Sums>())?;
        }
        if segments > 1 {
            fitting.partial = job.scratch(parts * size_of::<Sums>())?;
        }
        if segments > 1 || fitting.board != 0 {
            fitting.arrivals = job.zeroed(items * SLOTS * 4)?;
        }
        Ok(fitting)
    }

    /// The same room, with the fits posted as this `round` of the items from `first` on.
    pub fn posted(self, letters: &Letters, first: usize, round: usize) -> Self {
        let mailbox = letters.mailbox.at(letters.round_at(first, round));
        Self { mailbox, mail_stride: (letters.rounds * SLOTS) as u32, ..self }
    }

    /// Refines `items` rounds, in up to `steps` steps.
    ///
    /// # Safety
    /// As for [`Job::launch`], with what `parameters` returns. The items must fit this room.
    pub unsafe fn run<P: Pod>(
        self,
        job: &mut Job,
        kernel: &Kernel,
        (items, votes): (usize, u32),
        steps: u32,
        parameters: impl Fn(Self) -> P,
    ) -> Result<()> {
        let segments = (votes as usize).div_ceil(SEGMENT);
        let grid = |blocks: usize| Launch::of((blocks * SLOTS) as u32, 1024).rows(items);
        if self.board != 0 {
            let teams = Self { fresh: 1, first_tag: job.tags(TAGS)?, ..self };
            let grid = grid(segments << self.member_bits);
            // SAFETY: the caller's promise.
            if unsafe { job.launch_together(kernel, grid, parameters(teams)) }? {
                return Ok(());
            }
        }
        let mut launch = |segments: usize, fitting: Self| {
            let alone = Self { member_bits: 0, board: 0, ..fitting };
            // SAFETY: the caller's promise.
            unsafe { job.launch(kernel, grid(segments), parameters(alone)) }
        };
        if segments == 1 {
            return launch(1, Self { fresh: 1, ..self });
        }
        // A fit that forks is assessed twice.
        for pass in 0..steps + 2 {
            launch(
                segments,
                Self { fresh: (pass == 0).into(), mailbox: 0, only_posted: 0, ..self },
            )?;
        }
        // Letters go last and alone, because the workspace is free once they have arrived.
        if self.mailbox == 0 { Ok(()) } else { launch(1, self) }
    }
}

/// The grid that `draw_all` in `cuda/fit.cuh` needs for `items` that draw and have at most this many rows.
pub(crate) fn drawing(items: usize, drawn: u32, rows: u32) -> Launch {
    Launch::of(2 * drawn.max(rows / 8).div_ceil(256).clamp(1, 2048), 256).rows(items)
}

/// A job's mail: its audits, or other letters of as many bytes, and then each item's rounds.
#[derive(Clone, Copy)]
pub(crate) struct Letters {
    pub mailbox: Mailbox,
    start: usize,
    rounds: usize,
}

impl Letters {
    pub fn with_audits(job: &mut Job, items: usize, rounds: usize) -> Result<Self> {
        Self::after(job, items * size_of::<Audit>(), items, rounds)
    }

    pub fn after(job: &mut Job, start: usize, items: usize, rounds: usize) -> Result<Self> {
        Ok(Self {
            mailbox: job.mailbox(start + items * rounds * size_of::<Round>())?,
            start,
            rounds,
        })
    }

    /// Where the audits of the items from `first` on go; null after the first round.
    pub fn audits(&self, first: usize, round: usize) -> u64 {
        if round == 0 { self.mailbox.at(first * size_of::<Audit>()) } else { 0 }
    }

    fn round_at(&self, item: usize, round: usize) -> usize {
        self.start + (item * self.rounds + round) * size_of::<Round>()
    }

    /// `item` is `None` for one that was empty, as below.
    pub fn audit(&self, flight: &Flight, item: Option<usize>) -> Audit {
        item.map_or(Audit::default(), |item| flight.letter(item * size_of::<Audit>()))
    }

    pub fn round(&self, flight: &Flight, item: Option<usize>, round: usize) -> Round {
        item.map_or(Round::zeroed(), |item| flight.letter(self.round_at(item, round)))
    }
}
