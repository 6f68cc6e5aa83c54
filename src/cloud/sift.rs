//! Back-projection and thinning on the CPU. `cuda/sift.cuh` is the same, bit for bit.

use foldhash::{HashSet, HashSetExt};

use super::Picked;
use super::scene::{Camera, Scene};
use crate::array::{Rows, WideRows};
use crate::math::narrow;
use crate::{Buffer, DType, Error, Result};

/// A depth image and its mask on the host.
pub(crate) struct Reader<'a> {
    depth: WideRows<'a>,
    mask: Option<WideRows<'a>>,
    camera: Camera,
    height: u32,
}

impl<'a> Reader<'a> {
    /// `None` for a cloud, and for an image with no pixel.
    pub fn of(scene: &Scene<'a>) -> Result<Option<Self>> {
        let source = &scene.source;
        if !scene.is_image() || scene.rows() == 0 {
            return Ok(None);
        }
        Ok(Some(Self {
            depth: WideRows::new(&source.values)?,
            mask: source.mask.as_ref().map(WideRows::new).transpose()?,
            camera: source.camera,
            height: source.values.rows(),
        }))
    }

    #[inline(always)]
    pub fn is_masked(&self, [row, column]: [u32; 2]) -> bool {
        let Camera { by_label, label, .. } = self.camera;
        self.mask.as_ref().is_none_or(|mask| {
            let [value] = mask.column(column).indices(row);
            if by_label != 0 { value == u64::from(label) } else { value != 0 }
        })
    }

    /// Not finite for a hole.
    #[inline(always)]
    pub fn point(&self, [row, column]: [u32; 2]) -> [f32; 3] {
        let Camera { intrinsics: [fx, fy, cx, cy], unit, range: [near, far], largest, .. } =
            self.camera;
        let depth = self.depth.column(column);
        let z = unit
            * match largest {
                0 => depth.reals(row)[0],
                _ => Some(depth.indices(row)[0]).filter(|&raw| raw <= largest).unwrap_or(0) as f64,
            };
        let z = if z > 0.0 && z >= near && z <= far { z } else { f64::NAN };
        narrow([(f64::from(column) - cx) * z / fx, (f64::from(row) - cy) * z / fy, z])
    }

    /// The row and the column that see `point`.
    #[inline(always)]
    pub fn pixel(&self, [x, y, z]: [f32; 3]) -> Option<[u32; 2]> {
        let [fx, fy, cx, cy] = self.camera.intrinsics.map(|value| value as f32);
        let (row, column) = (fy * y / z + cy + 0.5, fx * x / z + cx + 0.5);
        let pixel = [row as u32, column as u32];
        let is_inside = pixel[0] < self.height && pixel[1] < self.camera.width;
        (z > 0.0 && row >= 0.0 && column >= 0.0 && is_inside).then_some(pixel)
    }
}

/// The scene's points that are no holes, in order; with a `voxel` other than 0, the first of each.
pub(crate) fn sift(scene: &Scene, voxel: f64) -> Result<Picked> {
    let (mut seen, mut last, mut rows, mut masked) = (HashSet::new(), None, Vec::new(), 0);
    let mut offer = |row: u32, point: [f64; 3]| {
        masked += 1;
        if rows.len() == rows.capacity() {
            let (more, cells) = (rows.len().max(1024), usize::from(voxel != 0.0));
            if rows.try_reserve_exact(more).is_err() || seen.try_reserve(cells * more).is_err() {
                return Err(Error::OutOfMemory { memory: "host", bytes: (8 + 48 * cells) * more });
            }
        }
        // Neighbouring rows are mostly in one voxel, which saves the hash.
        let mut is_first = || {
            let cell = point.map(|x| ((x / voxel).floor() + 0.0).to_bits());
            last.replace(cell) != Some(cell) && seen.insert(cell)
        };
        let is_wanted = point.iter().all(|x| x.is_finite()) && scene.crop.keeps(point);
        if is_wanted && (voxel == 0.0 || is_first()) {
            rows.push(row);
        }
        Ok(())
    };
    let (image, width) = (Reader::of(scene)?, scene.source.camera.width);
    let cloud: Option<Rows<3>> = (image.is_none() && scene.rows() != 0)
        .then(|| scene.source.values.on_host())
        .transpose()?;
    if let Some(image) = &image {
        for row in 0..image.height {
            for column in (0..width).filter(|&column| image.is_masked([row, column])) {
                offer(row * width + column, image.point([row, column]).map(f64::from))?;
            }
        }
    }
    if let Some(cloud) = &cloud {
        (0..cloud.len()).try_for_each(|row| offer(row, cloud.reals(row)))?;
    }
    scene.check_masked(masked)?;
    let point = |row: u32| match &image {
        Some(image) => Some(image.point([row / width, row % width]).map(f64::from)),
        None => cloud.map(|cloud| cloud.reals(row)),
    };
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
