//! Launches `cuda/align.cu`.

use bytemuck::{Pod, Zeroable};

use super::judge::{self, Summary};
use super::triangles::PROPOSALS;
use super::{Coordinates, Plan, Target};
use crate::array::cuda::DeviceMatrix;
use crate::fit::MOST_STEPS;
use crate::fit::cuda::{Fitting, Letters, drawing};
use crate::gpu::{Gpu, Job, Kernel, Launch};
use crate::random::{Key, Permutation};
use crate::schedule::Schedule;
use crate::votes::cuda::{DeviceBallot, Roll};
use crate::votes::{Audit, Ballot};
use crate::{Buffer, DType, Found, Pending, Pose, Result};

const DRAW: Kernel = Kernel { module: "align", name: c"draw" };
const WEIGH: Kernel = Kernel { module: "align", name: c"weigh" };
const PEEL: Kernel = Kernel { module: "align", name: c"peel" };
const PROPOSE: Kernel = Kernel { module: "align", name: c"propose" };
const REFINE: Kernel = Kernel { module: "align", name: c"refine_similarities" };
const MEASURE: Kernel = Kernel { module: "align", name: c"measure" };
const INLIERS: Kernel = Kernel { module: "align", name: c"inliers" };

/// The objects of a batch that share launches. The next as many reuse their memory.
const GROUP: usize = 32;
/// The sizes of `Ledger`, of two origins, of all `Proposal`s and of a `Match`.
const LEDGER_BYTES: usize = 48;
const ORIGINS_BYTES: usize = 48;
const PROPOSALS_BYTES: usize = PROPOSALS * 76;
const MATCH_BYTES: usize = 32;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Object {
    ballot: DeviceBallot,
    coords: [DeviceMatrix; 2],
    order: Permutation,
    matches: u64,
    proposals: u64,
    origins: u64,
    ledger: u64,
}
const _: () = assert!(size_of::<Object>() == 280);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Stage {
    only: Object,
    all: u64,
    fitting: Fitting,
    summaries: u64,
    mail_stride: u32,
    units: f32,
}
const _: () = assert!(size_of::<Stage>() == 368);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Inliers {
    object: Object,
    target: Target,
    out: u64,
    mailbox: u64,
}
const _: () = assert!(size_of::<Inliers>() == 400);

impl<'a> Coordinates<'a> {
    /// Admits what its ballot does not, and returns that.
    fn admit_rest(&self, job: &mut Job) -> Result<Ballot<'a>> {
        self.coords.iter().try_for_each(|coords| coords.admit(job)).map(|()| self.ballot())
    }

    /// With no memory of its own yet.
    fn bind(
        &self,
        job: &mut Job,
        ballot: DeviceBallot,
        (order, drawn): (Permutation, u32),
    ) -> Result<Object> {
        let first = self.coords[0].bind(job)?;
        let coords = [first, if self.pairs.is_some() { self.coords[1].bind(job)? } else { first }];
        let mut object = Object { ballot, coords, order, ..Object::zeroed() };
        object.ballot.drawn = drawn;
        Ok(object)
    }
}

/// The mail holds each object's summaries, one a round, and then its rounds of fits.
pub(super) fn start<'a>(
    gpu: &Gpu,
    plan: Plan,
    items: &[Coordinates<'a>],
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
    let mut job = gpu.begin(schedule)?;
    let ballots: Vec<_> = items.iter().map(|item| item.admit_rest(&mut job)).collect();
    let roll = Roll::admit(&mut job, ballots.into_iter())?;
    let cast: Vec<_> = roll.voters().map(|(place, _)| items[place]).collect();
    let summary_at =
        move |item: usize, round: usize| (item * plan.top + round) * size_of::<Summary>();
    let letters = Letters::after(&mut job, summary_at(cast.len(), 0), cast.len(), plan.top)?;

    let drawn = || cast.iter().map(|item| plan.draw(item).1);
    let sizes = drawn().map(|drawn| ORIGINS_BYTES + PROPOSALS_BYTES + MATCH_BYTES * drawn as usize);
    let (rooms, ledgers) = (job.grouped(GROUP, sizes)?, job.zeroed(GROUP * LEDGER_BYTES)?);
    let fitting = Fitting::new(&mut job, cast.len().min(GROUP), drawn().max().unwrap_or(0))?;
    for (first, group) in (0..).step_by(GROUP).zip(cast.chunks(GROUP)) {
        let mut objects = Vec::new();
        for (number, item) in (first..).zip(group) {
            objects.push(Object {
                origins: rooms[number],
                proposals: rooms[number] + ORIGINS_BYTES as u64,
                matches: rooms[number] + (ORIGINS_BYTES + PROPOSALS_BYTES) as u64,
                ledger: ledgers + (number % GROUP * LEDGER_BYTES) as u64,
                ..item.bind(&mut job, roll.cast[number], plan.draw(item))?
            });
        }
        let (only, all) = job.batch(&objects)?;
        for round in 0..plan.top {
            let (fitting, summaries) = (
                fitting.posted(&letters, first, round),
                letters.mailbox.at(summary_at(first, round)),
            );
            let stage = Stage {
                only,
                all,
                fitting,
                summaries,
                mail_stride: plan.top as u32,
                units: plan.units,
            };
            // SAFETY: the group was admitted, and the memory and the letters were sized for all items.
            unsafe { stage.launch(&mut job, &plan, group, round) }?;
        }
    }

    Ok(Pending::in_flight(job.submit()?, move |flight| {
        Ok(roll.outcomes(|ballot, item| {
            let Some(number) = item else { return Ok(Found::new(Vec::new(), 0, 0)) };
            let summary = |round| flight.letter::<Summary>(summary_at(number, round));
            let audit = summary(0).audit;
            ballot.verdict(&audit)?;
            let round = |round| (summary(round), letters.round(flight, item, round));
            Ok(judge::conclude(&plan, plan.draw(&cast[number]).1, audit.skipped, round))
        }))
    }))
}

impl Stage {
    /// # Safety
    /// `group` must be what this stage holds, and the rounds before this one must have been queued.
    unsafe fn launch(
        self,
        job: &mut Job,
        plan: &Plan,
        group: &[Coordinates],
        round: usize,
    ) -> Result<()> {
        let (objects, votes) =
            (group.len(), group.iter().map(Coordinates::votes).max().unwrap_or(1));
        let drawn = votes.min(plan.subsample);
        let each_match = Launch::covering(drawn).rows(objects);
        // SAFETY: the caller's promise, and each launch follows those that it reads from.
        unsafe {
            if round != 0 {
                job.launch(&PEEL, each_match, self)?;
            } else {
                job.launch(&DRAW, drawing(objects, drawn, votes), self)?;
                if group.iter().any(|item| item.weights.is_some()) {
                    job.launch(&WEIGH, each_match, self)?;
                }
            }
            job.launch(&PROPOSE, Launch::of(PROPOSALS as u32 / 16, 512).rows(objects), self)?;
            self.fitting.run(job, &REFINE, (objects, drawn), MOST_STEPS, |fitting| Self {
                fitting,
                ..self
            })?;
            job.launch(&MEASURE, Launch::covering(votes.min(1 << 17)).rows(objects), self)
        }
    }
}

pub(super) fn inliers(gpu: &Gpu, coordinates: &Coordinates, target: &Target) -> Result<Buffer> {
    let votes = coordinates.votes();
    Buffer::device(gpu, "points", DType::U8, &[coordinates.points.rows() as usize], |out| {
        if votes == 0 {
            return gpu.clear(out);
        }
        let mut job = gpu.begin(Schedule::Now)?;
        let ballot = coordinates.admit_rest(&mut job)?;
        ballot.admit(&mut job)?;
        let bound = ballot.bind(&mut job)?;
        let object =
            coordinates.bind(&mut job, bound, (Permutation::new(votes, Key::new(0)), votes))?;
        let parameters = Inliers {
            object: Object { ledger: job.zeroed(LEDGER_BYTES)?, ..object },
            target: *target,
            out: out.address(),
            mailbox: job.mailbox(size_of::<Audit>())?.at(0),
        };
        job.clear(out)?;
        // SAFETY: the arrays were admitted, and `out` has a byte for each point.
        unsafe { job.launch(&INLIERS, Launch::covering(votes), parameters) }?;
        ballot.verdict(&job.answer()?)
    })
}
