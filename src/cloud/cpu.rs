//! Neighbours, normals and pairs on the CPU.

use std::sync::{Mutex, PoisonError};

use fearless_simd::dispatch;

pub(crate) use super::sift::sift;
use super::tree::Tree;
use super::{NONE, Wanted, normal::normal};
use crate::array::Matrix;
use crate::cpu::{Cpu, pieces};
use crate::random::Key;
use crate::{Buffer, DType, Result};

/// Leaves in one thread's task.
const TASK: u32 = 8;

/// What to take from the points before they are rounded to `f32`.
pub(crate) fn origin(points: &Matrix) -> Result<[f64; 3]> {
    let is_wide = points.view().dtype == DType::F64 && points.rows() != 0;
    Ok(if is_wide { Key::new(0).middle(&points.on_host()?) } else { [0.0; 3] })
}

/// The neighbours and the normals. One that is not `wanted` has no rows.
pub(crate) fn survey(cpu: &Cpu, points: &Matrix, wanted: Wanted) -> Result<[Buffer; 2]> {
    let (rows, k, [neighbours, normals]) =
        (points.on_host()?, wanted.k as usize, wanted.shapes(points));
    let origin = origin(points)?;
    let mut listed = Buffer::host("k", DType::U32, &neighbours, |_| Ok(()))?;
    let (tree, lists) = (Tree::new(&rows, origin)?, listed.host_mut::<u32>());
    lists.fill(NONE);
    let width = normals[1];
    let normals = Buffer::host("points", DType::F32, &normals, |normals| {
        // A task's rows are scattered, so it keeps its results until it is done.
        let out = Mutex::new((lists, bytemuck::cast_slice_mut::<_, f32>(normals)));
        cpu.for_each(pieces(0..tree.leaves() as u32, TASK), |leaves| {
            let (mut found, mut lists) = (Vec::new(), Vec::new());
            dispatch!(cpu.level, simd => for leaf in leaves {
                tree.search(simd, leaf as usize, k, #[inline(always)] |row, near| {
                    found.push((row as usize, match wanted.viewpoint { Some(from) => normal(simd, &rows, row, near, from), None => [0.0; 4] }));
                    lists.extend_from_slice(if wanted.neighbours { near } else { &[] });
                });
            });
            let mut out = out.lock().unwrap_or_else(PoisonError::into_inner);
            for (&(row, _), near) in found.iter().zip(lists.chunks(k)) {
                out.0[row * k..][..k].copy_from_slice(near);
            }
            for (row, normal) in found.iter().filter(|_| wanted.viewpoint.is_some()) {
                out.1[row * width..][..width].copy_from_slice(&normal[..width]);
            }
        });
        Ok(())
    })?;
    Ok([listed, normals])
}

/// `points` is at least 2.
pub(crate) fn pairs(points: u32, count: u32, key: Key) -> Result<Buffer> {
    Buffer::host("count", DType::U32, &[count as usize, 2], |out| {
        for (row, pair) in (0..).zip(bytemuck::cast_slice_mut(out)) {
            let first = key.below(96, row, points);
            *pair = [first, (first + 1 + key.below(97, row, points - 1)) % points];
        }
        Ok(())
    })
}
