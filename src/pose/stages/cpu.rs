//! The pose job's stages on the CPU.

use super::{CentreGrid, Kept};
use crate::category::VALUES;
use crate::cpu::Cpu;
use crate::math::{narrow, sub};
use crate::pose::claims::{Claims, Record};
use crate::pose::cpu::with_circles;
use crate::pose::grid::{self, Grid};
use crate::pose::heads::Heads;
use crate::pose::reader::{Reader, TASK};
use crate::pose::summary::Sums;
use crate::pose::{Plan, Predictions};
use crate::warp::WARP;
use crate::{Buffer, DType, Result};

/// The values of `count` pairs, of which `row` gives the rows.
fn write_values(
    cpu: &Cpu,
    reader: &Reader,
    count: usize,
    row: impl Fn(usize) -> u32 + Sync,
) -> Result<Buffer> {
    Buffer::host("outputs", DType::F32, &[count, VALUES], |out| {
        cpu.for_each(bytemuck::cast_slice_mut(out).chunks_mut(TASK).enumerate(), |(task, out)| {
            let mut heads = Heads::new(reader, cpu.level);
            for (first, out) in (task * TASK..).step_by(WARP).zip(out.chunks_mut(WARP)) {
                let rows: Vec<_> = (first..first + out.len()).map(&row).collect();
                heads.values(&rows, out);
            }
        });
        Ok(())
    })
}

pub(super) fn values(cpu: &Cpu, plan: &Plan, predictions: &Predictions) -> Result<Buffer> {
    let reader = Reader::new(predictions, plan.key)?;
    write_values(cpu, &reader, reader.rows as usize, |place| place as u32)
}

pub(super) fn centre_grid(
    cpu: &mut Cpu,
    plan: &Plan,
    predictions: &Predictions,
) -> Result<CentreGrid> {
    let reader = Reader::new(predictions, plan.key)?;
    let grid = match reader.rows {
        0 => Grid::EMPTY,
        _ => Grid::around(&reader.cloud.points, reader.rules.res, plan.steps),
    };
    let (counters, units, mut peak) = (grid.counters(cpu)?, grid::units(reader.rows), 0);
    let votes = Buffer::host("points", DType::F32, &grid.shape.map(|side| side as usize), |out| {
        let votes: &mut [f32] = bytemuck::cast_slice_mut(out);
        with_circles(
            cpu,
            &reader,
            (grid.corner, false),
            4 * counters,
            |cpu, circles, _, scratch| {
                peak = grid.vote(cpu, circles, scratch.take(counters), |first, counts| {
                    let votes = votes[first as usize..].iter_mut();
                    votes.zip(counts).for_each(|(vote, &count)| *vote = count as f32 / units);
                })?;
                Ok(())
            },
        )
    })?;
    Ok(CentreGrid { votes, corner: grid.corner, best: grid.best(peak) })
}

pub(super) fn back_vote(
    cpu: &mut Cpu,
    plan: &Plan,
    predictions: &Predictions,
    centre: [f64; 3],
) -> Result<Kept> {
    let reader = Reader::new(predictions, plan.key)?;
    let grid = Grid::around(&reader.cloud.points, reader.rules.res, plan.steps);
    let centre = grid.place(centre);
    let rows = with_circles(cpu, &reader, (grid.corner, false), 0, |cpu, circles, _, _| {
        Ok(grid.back_vote(cpu, circles, centre))
    })?;
    let pairs: Vec<_> = rows.iter().flat_map(|&row| reader.pair(row)).collect();
    let buffer = |shape: &[usize], words| Buffer::of_words("pairs", shape, words);
    Ok(Kept {
        rows: buffer(&[rows.len()], &rows)?,
        pairs: buffer(&[rows.len(), 2], &pairs)?,
        values: write_values(cpu, &reader, rows.len(), |place| rows[place])?,
    })
}

pub(super) fn sums(
    cpu: &Cpu,
    plan: &Plan,
    predictions: &Predictions,
    axes: [[f32; 3]; 2],
) -> Result<Sums> {
    let reader = Reader::new(predictions, plan.key)?;
    Ok(reader.sums(cpu, &(0..reader.rows).collect::<Vec<_>>(), axes))
}

pub(super) fn inliers(
    cpu: &mut Cpu,
    plan: &Plan,
    predictions: &Predictions,
    centre: [f64; 3],
    band: f32,
) -> Result<Buffer> {
    let reader = Reader::new(predictions, plan.key)?;
    let points = reader.cloud.points.len() as usize;
    Buffer::host("points", DType::U8, &[points], |out| {
        if reader.rows == 0 {
            return Ok(());
        }
        let origin = reader.key.middle(&reader.cloud.points);
        with_circles(
            cpu,
            &reader,
            (origin, true),
            points * size_of::<Record>(),
            |cpu, circles, _, scratch| {
                let claims = Claims::new(
                    cpu,
                    &reader,
                    circles,
                    (narrow(sub(centre, origin)), band),
                    scratch.take(points),
                );
                (0..).zip(out).for_each(|(point, flag)| *flag = claims.has(point).into());
                Ok(())
            },
        )
    })
}
