//! Point clouds from files.

use std::path::Path;

use super::npy::{MAGIC, Npy};
use super::{Parsed, read};
use crate::{Buffer, DType, Result, View};

/// A point cloud on the host. Pass `&cloud` wherever a job takes points.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cloud {
    /// `[n, 3]`, in the file's own precision. Rows that are not finite are kept.
    pub points: Buffer,
}

impl<'a> From<&'a Cloud> for View<'a> {
    fn from(cloud: &'a Cloud) -> Self {
        (&cloud.points).into()
    }
}

/// Reads a cloud from one of these:
///
/// - NPY: floats of shape `[n, k]` or `[rows, columns, k]`, where the first three of `k` values are
///   x, y and z; or a structured array with the fields x, y and z.
/// - KITTI `.bin`: little-endian `f32` x, y, z and reflectance.
pub fn read_cloud(path: impl AsRef<Path>) -> Result<Cloud> {
    let path = path.as_ref();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let points = read(path, |bytes| match extension.as_str() {
        _ if bytes.starts_with(MAGIC) => from_npy(bytes),
        "npy" | "npz" => from_npy(bytes),
        "bin" => from_kitti(bytes),
        _ => Err("its format is not known; expected NPY or KITTI .bin".into()),
    });
    points.map(|points| Cloud { points })
}

fn from_npy(bytes: &[u8]) -> Parsed<Buffer> {
    /// More values than this to a point is far more likely a transposed cloud or an image.
    const WIDEST: usize = 16;
    let npy = Npy::parse(bytes)?;
    let array = if npy.has_fields() { npy.xyz_fields() } else { npy.array() }?;
    if !array.dtype().is_real() {
        return Err(format!("it holds {}; expected floats, in metres", array.dtype()));
    }
    let (rows, width) = match *array.shape() {
        [_, 3] => return Ok(array),
        [0] => (0, 3),
        [3, width] | [1, 3, width] if width > 3 => {
            let shape = array.shape();
            return Err(format!("its shape is {shape:?}; expected [n, 3]. Is it transposed?"));
        }
        [rows, width @ 3..=WIDEST] => (rows, width),
        [rows, columns, width @ 3..=WIDEST] => (rows * columns, width),
        ref shape => return Err(format!("its shape is {shape:?}; expected [n, 3]")),
    };
    let points = View::from(&array).strided(0, &[rows, 3], &[width as isize, 1]).and_then(|view| {
        Buffer::host("the cloud", array.dtype(), &[rows, 3], |out| {
            view.pack(0, out);
            Ok(())
        })
    });
    points.map_err(|error| error.to_string())
}

fn from_kitti(bytes: &[u8]) -> Parsed<Buffer> {
    let (records, rest) = bytes.as_chunks::<16>();
    if !rest.is_empty() {
        return Err(format!(
            "its {} bytes are not a whole number of KITTI points (x, y, z and reflectance as f32); \
             it is truncated or in another layout",
            bytes.len()
        ));
    }
    let points = Buffer::host("the cloud", DType::F32, &[records.len(), 3], |out| {
        for (point, record) in bytemuck::cast_slice_mut::<_, [f32; 3]>(out).iter_mut().zip(records)
        {
            let (values, _) = record.as_chunks();
            *point = [0, 1, 2].map(|axis| f32::from_le_bytes(values[axis]));
        }
        Ok(())
    });
    points.map_err(|error| error.to_string())
}
