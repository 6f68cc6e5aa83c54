//! Polygons as triangles.

use super::{Parsed, triples};
use crate::{Buffer, DType};

/// `index` as a row of `points` points.
#[inline(always)]
pub(super) fn corner(index: i64, points: usize) -> Parsed<u32> {
    #[cold]
    fn fault(index: i64, points: usize) -> String {
        format!("a corner is {index}; expected an index, from 0, of one of the {points} points")
    }
    let inside = u32::try_from(index).ok().filter(|&row| (row as usize) < points);
    inside.ok_or_else(|| fault(index, points))
}

/// Emits the triangles that share a polygon's first corner, each wound as the polygon is.
#[inline(always)]
pub(super) fn fan(
    mut corners: impl Iterator<Item = Parsed<u32>>,
    mut emit: impl FnMut([u32; 3]),
) -> Parsed<()> {
    let Some(first) = corners.next().transpose()? else { return Ok(()) };
    let Some(mut last) = corners.next().transpose()? else { return Ok(()) };
    for corner in corners {
        let corner = corner?;
        emit([first, last, corner]);
        last = corner;
    }
    Ok(())
}

/// The `count` triangles that `fill` writes; `None` for none.
pub(super) fn build(
    count: usize,
    fill: impl FnOnce(&mut [[u32; 3]]) -> Parsed<()>,
) -> Parsed<Option<Buffer>> {
    triples::build(DType::U32, count, fill).map(|buffer| (count != 0).then_some(buffer))
}

pub(super) fn from_rows(triangles: &[[u32; 3]]) -> Parsed<Option<Buffer>> {
    build(triangles.len(), |out| {
        out.copy_from_slice(triangles);
        Ok(())
    })
}
