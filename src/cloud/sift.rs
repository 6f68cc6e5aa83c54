//! Back-projection and thinning on the CPU. `cuda/sift.cuh` is the same, bit for bit.

use std::collections::HashSet;

use super::Picked;
use super::scene::{Camera, Scene};
use crate::array::{Rows, WideRows};
use crate::math::narrow;
use crate::{Buffer, DType, Result};

enum Reader<'a> {
    Cloud(Rows<'a, 3>),
    Image(WideRows<'a>, Option<WideRows<'a>>, Camera),
}

impl Reader<'_> {
    /// `None` outside the mask, and not finite for a hole.
    #[inline(always)]
    fn point(&self, index: u32) -> Option<[f64; 3]> {
        let (depth, mask, camera) = match self {
            Self::Cloud(points) => return Some(points.reals(index)),
            Self::Image(depth, mask, camera) => (depth, mask, camera),
        };
        let (row, column, [fx, fy, cx, cy]) =
            (index / camera.width, index % camera.width, camera.intrinsics);
        let is_wanted = |label| {
            if camera.by_label != 0 { label == u64::from(camera.label) } else { label != 0 }
        };
        if !mask.as_ref().is_none_or(|mask| is_wanted(mask.column(column).indices(row)[0])) {
            return None;
        }
        let z = camera.unit
            * match camera.largest {
                0 => depth.column(column).reals(row)[0],
                largest => Some(depth.column(column).indices(row)[0])
                    .filter(|&raw| raw <= largest)
                    .unwrap_or(0) as f64,
            };
        let z = if z > 0.0 && z >= camera.range[0] && z <= camera.range[1] { z } else { f64::NAN };
        Some(
            narrow([(f64::from(column) - cx) * z / fx, (f64::from(row) - cy) * z / fy, z])
                .map(f64::from),
        )
    }
}

/// The scene's points that are no holes, in order; with a `voxel` other than 0, the first of each.
pub(crate) fn sift(scene: &Scene, voxel: f64) -> Result<Picked> {
    let source = &scene.source;
    let reader = match source.camera.width {
        _ if scene.rows() == 0 => None,
        0 => Some(Reader::Cloud(source.values.on_host()?)),
        _ => Some(Reader::Image(
            WideRows::new(&source.values)?,
            source.mask.as_ref().map(WideRows::new).transpose()?,
            source.camera,
        )),
    };
    let (mut seen, mut last, mut rows, mut masked) = (HashSet::new(), None, Vec::new(), 0);
    let point = |row| reader.as_ref()?.point(row);
    for (row, point) in (0..scene.rows()).filter_map(|row| Some((row, point(row)?))) {
        masked += 1;
        // Neighbouring rows are mostly in one voxel, which saves the hash.
        let mut is_first = || {
            let cell = point.map(|x| ((x / voxel).floor() + 0.0).to_bits());
            last.replace(cell) != Some(cell) && seen.insert(cell)
        };
        if point.iter().all(|x| x.is_finite()) && (voxel == 0.0 || is_first()) {
            rows.push(row);
        }
    }
    scene.check_masked(masked)?;
    let points = Buffer::host("points", scene.dtype(), &[rows.len(), 3], |out| {
        let kept = rows.iter().filter_map(|&row| point(row));
        match scene.dtype() {
            DType::F64 => bytemuck::cast_slice_mut(out)
                .iter_mut()
                .zip(kept)
                .for_each(|(out, point)| *out = point),
            _ => bytemuck::cast_slice_mut(out)
                .iter_mut()
                .zip(kept)
                .for_each(|(out, point)| *out = narrow(point)),
        }
        Ok(())
    })?;
    Ok(Picked { points, rows: Buffer::of_words("points", &[rows.len()], &rows)? })
}
