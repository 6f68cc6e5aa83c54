//! The pose job's stages on the GPU.

use super::{CentreGrid, Kept};
use crate::category::VALUES;
use crate::gpu::{Flight, Gpu, Job};
use crate::pose::cuda::object::{self, Placed};
use crate::pose::cuda::stage::Step::*;
use crate::pose::cuda::stage::{Given, Parameters, Stage, Step};
use crate::pose::grid::Grid;
use crate::pose::predictions::blame;
use crate::pose::summary::{Summary, Sums};
use crate::pose::{Plan, Predictions};
use crate::schedule::Schedule;
use crate::{Buffer, DType, Result};

/// A job that has ended, with the memory that it left. A second job can go on from there once the host
/// has learnt how large the output is.
struct Done {
    summary: Summary,
    placed: Placed,
    parameters: Parameters,
    _memory: Flight,
}

/// Checks the rows, runs `steps`, and sums up. There must be a pair.
fn run(
    gpu: &Gpu,
    plan: &Plan,
    predictions: &Predictions,
    given: Given,
    steps: &[Step],
) -> Result<Done> {
    let (mut job, ballot) = (gpu.begin(Schedule::Now)?, predictions.ballot());
    predictions.admit_rest(&mut job)?;
    ballot.admit(&mut job)?;
    let bound = ballot.bind(&mut job)?;
    let placed =
        object::place(&mut job, plan, given.mask != 0, [(predictions, bound)].into_iter())?;
    let mut stage = Stage::new(&mut job, plan, &placed)?;
    stage.parameters.given = Given { alone: 1, ..given };
    // SAFETY: each caller gives its steps in order, with room for what they write.
    let (summary, memory) = unsafe { finish(job, &mut stage, &[&[Survey], steps].concat()) }?;
    ballot.verdict(&summary.audit).map_err(blame)?;
    Ok(Done { summary, placed: placed[0], parameters: stage.parameters, _memory: memory })
}

/// # Safety
/// As for [`Stage::run`].
unsafe fn finish(mut job: Job, stage: &mut Stage, steps: &[Step]) -> Result<(Summary, Flight)> {
    stage.parameters.summaries = job.mailbox(size_of::<Summary>())?.at(0);
    // SAFETY: the caller's promise.
    unsafe { stage.run(&mut job, &[steps, &[Summarise]].concat()) }?;
    let mut flight = job.submit()?;
    flight.wait()?;
    Ok((flight.letter(0), flight))
}

impl Done {
    /// # Safety
    /// As for [`Stage::run`].
    unsafe fn resume(&self, job: Job, steps: &[Step]) -> Result<Summary> {
        let stage =
            &mut Stage { parameters: self.parameters, group: std::slice::from_ref(&self.placed) };
        // SAFETY: the caller's promise, and `self` keeps the memory and the first job's uploads.
        unsafe { finish(job, stage, steps) }.map(|(summary, _)| summary)
    }
}

pub(super) fn values(gpu: &Gpu, plan: &Plan, predictions: &Predictions) -> Result<Buffer> {
    Buffer::device(gpu, "outputs", DType::F32, &[predictions.rows() as usize, VALUES], |out| {
        run(
            gpu,
            plan,
            predictions,
            Given { values: out.address(), ..Given::default() },
            &[WriteValues],
        )
        .map(drop)
    })
}

pub(super) fn centre_grid(gpu: &Gpu, plan: &Plan, predictions: &Predictions) -> Result<CentreGrid> {
    let done = (predictions.rows() != 0)
        .then(|| run(gpu, plan, predictions, Given::default(), &[DrawCircles]))
        .transpose()?;
    let grid =
        done.as_ref().map_or(Grid::EMPTY, |done| Grid::of(&done.summary, predictions.rules.res));
    let (cells, mut peak) = (grid.cells()?, 0);
    let votes =
        Buffer::device(gpu, "points", DType::F32, &grid.shape.map(|side| side as usize), |out| {
            let Some(mut done) = done else { return Ok(()) };
            let Parameters { only: object, given, .. } = &mut done.parameters;
            (object.cells, object.room, given.values) = (out.address(), cells, out.address());
            let mut job = gpu.begin(Schedule::Now)?;
            job.clear(out)?;
            // SAFETY: the circles are drawn, and `out` is zero and has room for every cell.
            peak = unsafe { done.resume(job, &[VoteInGrid, FindCell]) }?.peak;
            Ok(())
        })?;
    Ok(CentreGrid { votes, corner: grid.corner, best: grid.best(peak) })
}

pub(super) fn back_vote(
    gpu: &Gpu,
    plan: &Plan,
    predictions: &Predictions,
    centre: [f64; 3],
) -> Result<Kept> {
    let given = Given { centre, ..Given::default() };
    let done = (predictions.rows() != 0)
        .then(|| run(gpu, plan, predictions, given, &[DrawCircles, BackVote]))
        .transpose()?;
    let count = done.as_ref().map_or(0, |done| done.summary.kept as usize);
    let room = |dtype, shape: &[usize]| Buffer::unfilled(gpu, "outputs", dtype, shape);
    let values = room(DType::F32, &[count, VALUES])?;
    let kept =
        Kept { rows: room(DType::U32, &[count])?, pairs: room(DType::U32, &[count, 2])?, values };
    if let Some(mut done) = done.filter(|_| count != 0) {
        let [rows, pairs, values] = [&kept.rows, &kept.pairs, &kept.values].map(Buffer::address);
        done.parameters.given = Given { rows, pairs, values, ..given };
        // SAFETY: the rows are listed, and each buffer has room for all of them.
        unsafe { done.resume(gpu.begin(Schedule::Now)?, &[WriteValues]) }?;
    }
    Ok(kept)
}

pub(super) fn sums(
    gpu: &Gpu,
    plan: &Plan,
    predictions: &Predictions,
    axes: [[f32; 3]; 2],
) -> Result<Sums> {
    if predictions.rows() == 0 {
        return Ok(Sums::default());
    }
    Ok(run(gpu, plan, predictions, Given { axes, unlisted: 1, ..Given::default() }, &[])?
        .summary
        .sums)
}

pub(super) fn inliers(
    gpu: &Gpu,
    plan: &Plan,
    predictions: &Predictions,
    centre: [f64; 3],
    band: f32,
) -> Result<Buffer> {
    Buffer::device(gpu, "points", DType::U8, &[predictions.points.rows() as usize], |out| {
        if predictions.rows() == 0 {
            return gpu.clear(out);
        }
        let given = Given { centre, band, mask: out.address(), ..Given::default() };
        run(gpu, plan, predictions, given, &[DrawCircles, RecordPasses, AddRates, WriteMask])
            .map(drop)
    })
}
