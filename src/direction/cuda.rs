//! Queues cone voting for a direction, with no host step between its kernels.

use super::{Plan, modes};
use crate::cone::cuda::{DRAW, GROUP, PEEL, WEIGH, extent};
use crate::fit::cuda::{Letters, drawing};
use crate::gpu::{Gpu, Job, Launch};
use crate::schedule::Schedule;
use crate::votes::Ballot;
use crate::votes::cuda::Roll;
use crate::{Found, Mode, Pending, Result};

pub(super) fn start<'a>(
    gpu: &Gpu,
    plan: Plan,
    ballots: impl Iterator<Item = Result<Ballot<'a>>>,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Mode>>>>> {
    let mut job = gpu.begin(schedule)?;
    let roll = Roll::admit(&mut job, ballots)?;
    let letters = Letters::with_audits(&mut job, roll.cast.len(), plan.top)?;
    if !roll.cast.is_empty() {
        launch(&mut job, &plan, &roll, &letters)?;
    }
    Ok(Pending::in_flight(job.submit()?, move |flight| {
        Ok(roll.outcomes(|ballot, item| {
            let round = |round| letters.round(flight, item, round);
            modes::conclude(&plan.search, plan.top, ballot, &letters.audit(flight, item), round)
        }))
    }))
}

fn launch(job: &mut Job, plan: &Plan, roll: &Roll, letters: &Letters) -> Result<()> {
    let (fields, fitting) = plan.search.fields(job, &roll.cast)?;
    let ballots: Vec<_> = roll.voters().map(|(_, ballot)| ballot).collect();
    for (group, (fields, ballots)) in fields.chunks(GROUP).zip(ballots.chunks(GROUP)).enumerate() {
        let (mut stage, first) = (plan.search.stage(job, fields, fitting)?, group * GROUP);
        let each_cone = Launch::covering(extent(fields).1).rows(fields.len());
        let rows = ballots.iter().map(|ballot| ballot.rows()).max().unwrap_or(0);
        stage.equal_mass = plan.equal_mass.into();
        // SAFETY: the ballots were admitted, and the fields and letters were sized for them.
        unsafe {
            job.launch(&DRAW, drawing(fields.len(), extent(fields).1, rows), stage)?;
            if ballots.iter().any(|ballot| plan.is_weighted(ballot)) {
                job.launch(&WEIGH, each_cone, stage)?;
            }
            for round in 0..plan.top {
                if round != 0 {
                    job.launch(&PEEL, each_cone, stage)?;
                }
                stage.fitting = fitting.posted(letters, first, round);
                stage.fitting.only_posted = (round + 1 == plan.top).into();
                stage.vote(job, fields, letters.audits(first, round))?;
            }
        }
    }
    Ok(())
}
