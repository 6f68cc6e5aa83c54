//! Permutations and subsamples on the CPU.

use fearless_simd::dispatch;

use crate::cpu::Cpu;
use crate::random::Permutation;
use crate::{Buffer, DType, Result, View};

/// Rows evaluated together, and rows in one thread's task.
const RUN: usize = 256;
const TASK: usize = 64 * RUN;

pub(super) fn randperm(cpu: &Cpu, order: Permutation, kept: usize) -> Result<Buffer> {
    Buffer::host("keep", DType::U32, &[kept], |out| {
        cpu.for_each(bytemuck::cast_slice_mut(out).chunks_mut(TASK).enumerate(), |(task, out)| {
            for (run, out) in out.chunks_mut(RUN).enumerate() {
                dispatch!(cpu.level, _ => order.fill((task * TASK + run * RUN) as u32, out));
            }
        });
        Ok(())
    })
}

pub(super) fn gather(
    cpu: &Cpu,
    view: &View,
    order: Permutation,
    shape: &[usize],
) -> Result<Buffer> {
    view.host("array")?;
    Buffer::host("array", view.dtype, shape, |out| {
        if shape == view.layout.shape() || out.is_empty() {
            view.pack(0, out);
            return Ok(());
        }
        let row_bytes = out.len() / shape[0];
        cpu.for_each(out.chunks_mut(TASK * row_bytes).enumerate(), |(task, out)| {
            let mut rows = [0; RUN];
            for (run, out) in out.chunks_mut(RUN * row_bytes).enumerate() {
                let rows = &mut rows[..out.len() / row_bytes];
                dispatch!(cpu.level, _ => order.fill((task * TASK + run * RUN) as u32, rows));
                for (&row, out) in rows.iter().zip(out.chunks_mut(row_bytes)) {
                    view.pack(row as usize * (row_bytes / view.dtype.size()), out);
                }
            }
        });
        Ok(())
    })
}
