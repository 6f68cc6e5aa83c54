//! Queues either chain whole, with no host step between its kernels.

pub(super) mod object;
pub(super) mod stage;

use object::{GROUP, Placed};
use stage::Stage;
use stage::Step::*;

use super::judge::{self, Instance};
use super::predictions::blame;
use super::summary::Summary;
use super::{Method, Plan, Predictions, classic};
use crate::classic::Election;
use crate::classic::cuda::{ANSWER_BYTES, Poll};
use crate::cone::Search;
use crate::fit::cuda::{Fitting, Letters};
use crate::gpu::{Flight, Gpu, Job};
use crate::schedule::Schedule;
use crate::votes::Ballot;
use crate::votes::cuda::Roll;
use crate::{DType, Found, PairVotes, Pending, Pose, Result, View};

const SUMMARY_BYTES: usize = size_of::<Summary>();

pub(super) fn start<'a>(
    gpu: &Gpu,
    plan: Plan,
    items: &[Predictions<'a>],
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
    queue(gpu.begin(schedule)?, plan, items.iter().copied().map(Ok).collect())
}

/// Ends `job` with the chain. An item that is an error already stays one.
///
/// The mail holds each object's summaries, one a round. Then come two rounds of fits for each of them, or
/// else the classic answers.
pub(crate) fn queue<'a>(
    mut job: Job,
    plan: Plan,
    items: Vec<Result<Predictions<'a>>>,
) -> Result<Pending<'a, Vec<Result<Found<Pose>>>>> {
    let mut admit = |item: &Result<Predictions<'a>>| {
        let item = item.clone()?;
        plan.check(&item)?;
        item.admit_rest(&mut job).map(|()| item.ballot())
    };
    let ballots: Vec<_> = items.iter().map(&mut admit).collect();
    let roll = Roll::admit(&mut job, ballots.into_iter())?;
    let cast: Vec<_> = roll.voters().filter_map(|(place, _)| items[place].clone().ok()).collect();
    let placed =
        object::place(&mut job, &plan, plan.top > 1, cast.iter().zip(roll.cast.iter().copied()))?;
    let summaries = placed.len() * plan.top * SUMMARY_BYTES;
    let (letters, polls) = match &plan.method {
        Method::Cones(searches) => {
            let letters = Letters::after(&mut job, summaries, placed.len(), 2 * plan.top)?;
            by_cones(&mut job, &plan, searches, &placed, &letters)?;
            (letters, Vec::new())
        }
        Method::Classic(election) => {
            let answers: usize =
                placed.iter().map(|placed| placed.object.rules.axes as usize * ANSWER_BYTES).sum();
            let letters = Letters::after(&mut job, summaries + answers, 0, 0)?;
            (letters, by_counts(&mut job, &plan, election, &placed, &letters)?)
        }
    };

    Ok(Pending::in_flight(job.submit()?, move |flight: &Flight| {
        let modes: Vec<_> = polls
            .iter()
            .map(|poll| poll.roll.outcomes(|ballot, number| poll.read(flight, ballot, number)))
            .collect();
        Ok(roll.outcomes(|ballot, number| {
            let Some(number) = number else { return Ok(Found::new(Vec::new(), 0, 0)) };
            let summary = |round: usize| {
                flight.letter::<Summary>((number * plan.top + round) * SUMMARY_BYTES)
            };
            let (first, object) = (summary(0), &placed[number].object);
            ballot.verdict(&first.audit).map_err(blame)?;
            if let Some(modes) = modes.get(number / GROUP) {
                let mode = |axis: u32| match axis < object.rules.axes {
                    true => modes[(object.first_winner + axis) as usize]
                        .clone()
                        .map(|found| found.best().copied()),
                    false => Ok(None),
                };
                return classic::conclude(&cast[number], &first, [mode(0)?, mode(1)?]);
            }
            Ok(judge::conclude(&cast[number], plan.top, first.audit.skipped, |round| Instance {
                summary: summary(round),
                centres: letters.round(flight, Some(number), 2 * round),
                axes: letters.round(flight, Some(number), 2 * round + 1),
            }))
        }))
    }))
}

fn by_cones(
    job: &mut Job,
    plan: &Plan,
    searches: &[Search; 2],
    placed: &[Placed],
    letters: &Letters,
) -> Result<()> {
    let sample = placed.iter().map(|placed| placed.object.most_sampled).max().unwrap_or(1);
    let fitting = |job: &mut Job| Fitting::new(job, placed.len().min(GROUP), sample);
    let (centres, axes) = (fitting(job)?, fitting(job)?);
    for (first, group) in (0..).step_by(GROUP).zip(placed.chunks(GROUP)) {
        let mut stage = Stage::new(job, plan, group)?;
        stage.parameters.settings = [searches[0].settings, searches[1].settings];
        stage.parameters.spiral = searches[0].spiral.address(job)?;
        (stage.parameters.centres, stage.parameters.mail_stride) = (centres.fits, plan.top as u32);
        for round in 0..plan.top {
            stage.parameters.summaries =
                letters.mailbox.at((first * plan.top + round) * SUMMARY_BYTES);
            let (centres, axes) = (
                centres.posted(letters, first, 2 * round),
                axes.posted(letters, first, 2 * round + 1),
            );
            // SAFETY: the steps are in order, and the letters and the fits were sized for all objects.
            unsafe {
                if round == 0 {
                    stage.run(job, &[Survey, DrawCircles])?;
                } else {
                    stage.run(job, &[RecordPasses, AddRates, Peel])?;
                    stage.clear_round(job)?;
                }
                stage.run(
                    job,
                    &[VoteInFold, FindPeak, ListNearPeak, SampleCircles, RefineCentres(centres)],
                )?;
                stage.run(
                    job,
                    &[ListNearCentre, CastCones, ScoreAxes, RefineAxes(axes), Summarise],
                )?;
            }
        }
    }
    Ok(())
}

/// Returns each group's election.
fn by_counts(
    job: &mut Job,
    plan: &Plan,
    election: &Election,
    placed: &[Placed],
    letters: &Letters,
) -> Result<Vec<Poll<'static>>> {
    let (winners, mut mail_start, mut polls) =
        (job.scratch(2 * GROUP * 4)?, placed.len() * SUMMARY_BYTES, Vec::new());
    for (first, group) in (0..).step_by(GROUP).zip(placed.chunks(GROUP)) {
        let mut stage = Stage::new(job, plan, group)?;
        (stage.parameters.sphere, stage.parameters.winners) =
            (election.table.points.address(job)?, winners);
        (stage.parameters.summaries, stage.parameters.mail_stride) =
            (letters.mailbox.at(first * SUMMARY_BYTES), 1);
        // SAFETY: the steps are in order.
        unsafe {
            stage.run(job, &[Survey, DrawCircles, VoteInGrid, FindCell, BackVote, CastBallots])
        }?;

        let ballots = group.iter().flat_map(|placed| {
            (0..placed.object.rules.axes).map(|axis| ballot(plan, placed, axis))
        });
        let mut poll = Poll::admit(job, election.clone(), ballots)?;
        // Every answer must be posted, or the job would wait for it.
        poll.roll.outcomes(|_, _| Ok(())).into_iter().collect::<Result<()>>()?;
        (poll.mail_start, mail_start) = (mail_start, mail_start + poll.mail_bytes());
        poll.launch(job, letters.mailbox, winners)?;
        // SAFETY: the election leaves a winner for each axis, and the letters were sized for all objects.
        unsafe { stage.run(job, &[Summarise]) }?;
        polls.push(poll);
    }
    Ok(polls)
}

/// The votes that `cast_ballots` leaves for one axis.
fn ballot(plan: &Plan, placed: &Placed, axis: u32) -> Result<Ballot<'static>> {
    let (address, rows) = (placed.object.ballots, placed.object.most_sampled as usize);
    // SAFETY: this is the job's own memory, and only that job reads the views, after writing them.
    let view = |column: u32, shape: &[usize]| unsafe {
        View::from_raw_device(
            address + 4 * u64::from(column) * rows as u64,
            DType::F32,
            shape,
            None,
            None,
        )
    };
    let votes = PairVotes::from_axes(view(0, &[rows, 3])?, view(3 + axis, &[rows])?)?;
    Ok(Ballot::of_pairs(&votes, usize::MAX, plan.key))
}
