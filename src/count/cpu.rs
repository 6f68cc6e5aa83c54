//! Sphere counts on the CPU.

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use crate::array::{Matrix, Rows};
use crate::cpu::{Cpu, pieces};
use crate::math::{dot, narrow, normalise};
use crate::sphere::Table;
use crate::sphere::cpu::{Counter, TILE};
use crate::{Buffer, DType, Result};

/// Vectors this close to length 1 are left as they are, so that stored candidates count exactly as
/// they do in the fused job.
const UNIT_SLACK: f32 = 1e-5;

pub(super) fn count(cpu: &mut Cpu, directions: &Matrix, table: &Table) -> Result<Buffer> {
    let (directions, level, bins) = (directions.on_host()?, cpu.level, table.points.len());
    let tasks = pieces(0..directions.len(), 32 * TILE as u32);
    let counts = cpu.count(bins, tasks, |counts, rows| {
        dispatch!(level, simd => count_rows(simd, &directions, rows, table, counts));
    })?;
    Buffer::host("sphere", DType::U32, &[bins], |out| {
        out.copy_from_slice(bytemuck::cast_slice(counts));
        Ok(())
    })
}

#[inline(always)]
fn count_rows<S: Simd>(
    simd: S,
    directions: &Rows<3>,
    rows: Range<u32>,
    table: &Table,
    counts: &mut [u32],
) {
    let mut counter = Counter::new();
    for rows in pieces(rows, TILE as u32) {
        let mut len = 0;
        for row in rows {
            let (mut direction, mut usable) = (narrow(directions.reals(row)), true);
            let is_unit = (dot(direction, direction) - 1.0).abs() <= UNIT_SLACK;
            if !is_unit {
                (direction, usable) = normalise(direction);
            }
            let [x, y, z] = &mut counter.directions;
            [x[len], y[len], z[len]] = direction;
            len += usize::from(usable);
        }
        counter.add(simd, table, len, counts);
    }
}
