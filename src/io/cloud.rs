//! Point clouds and meshes from files.

use std::path::Path;

use super::axes::Axes;
use super::npy::{MAGIC, Npy};
use super::triples::{self, Column};
use super::{Parsed, obj, pcd, ply, read, stl, table};
use crate::{Buffer, DType, Result, View};

/// A point cloud or a mesh on the host. Pass `&cloud` wherever a job takes points.
#[derive(Debug)]
#[non_exhaustive]
pub struct Cloud {
    /// `[n, 3]`, in the file's own precision; f64 where it declares none. Rows that are not finite
    /// are kept.
    pub points: Buffer,
    /// `[n, 3]`, if the file declares a normal for each point. They are not scaled to length 1.
    pub normals: Option<Buffer>,
    /// `u32` of shape `[k, 3]`, if the file has faces. Each index is a row of `points`. A polygon
    /// becomes a fan about its first corner, wound as it was.
    pub triangles: Option<Buffer>,
}

impl Cloud {
    fn from_points(points: Buffer) -> Self {
        Self { points, normals: None, triangles: None }
    }

    /// `gather` gives the fields at three positions as `[n, 3]`.
    pub(super) fn from_fields(
        axes: Axes,
        gather: impl Fn([usize; 3]) -> Parsed<Buffer>,
    ) -> Parsed<Self> {
        let points = gather(axes.point)?;
        Ok(Self { points, normals: axes.normal.map(gather).transpose()?, triangles: None })
    }
}

impl<'a> From<&'a Cloud> for View<'a> {
    fn from(cloud: &'a Cloud) -> Self {
        (&cloud.points).into()
    }
}

/// Reads a cloud or a mesh from one of these:
///
/// - PLY: ASCII, or binary of either byte order.
/// - PCD: `ascii`, `binary` or `binary_compressed`.
/// - OBJ.
/// - STL: ASCII or binary. Each facet gives three points.
/// - A table (`.xyz`, `.csv`, `.tsv`, `.pts`, `.txt`, `.asc`): the columns that a header names x, y
///   and z, or else the first three.
/// - NPY: floats of shape `[n, k]` or `[rows, columns, k]`, where the first three of `k` values are
///   x, y and z; or a structured array with the fields x, y and z.
/// - KITTI `.bin`: little-endian `f32` x, y, z and reflectance.
///
/// NPY, PLY, PCD and STL are known by their content, and the others by their extension, in any
/// letter case. Units are not converted.
pub fn read_cloud(path: impl AsRef<Path>) -> Result<Cloud> {
    let path = path.as_ref();
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    read(path, |bytes| {
        let start = String::from_utf8_lossy(bytes.get(..4096).unwrap_or(bytes));
        match extension.as_str() {
            _ if bytes.starts_with(MAGIC) => from_npy(bytes).map(Cloud::from_points),
            _ if ply::has_magic(&start) => ply::parse(bytes),
            _ if pcd::has_magic(&start) => pcd::parse(bytes),
            _ if stl::has_magic(&start) => stl::parse(bytes),
            "npy" | "npz" => from_npy(bytes).map(Cloud::from_points),
            "bin" => from_kitti(bytes).map(Cloud::from_points),
            "ply" => ply::parse(bytes),
            "pcd" => pcd::parse(bytes),
            "stl" => stl::parse(bytes),
            "obj" => obj::parse(bytes),
            "xyz" | "csv" | "tsv" | "pts" | "txt" | "asc" => table::parse(bytes),
            _ if stl::is_whole_binary(bytes) => stl::parse(bytes),
            _ => {
                Err("its format is not known; expected PLY, PCD, STL or NPY, or a name that ends \
                      in .obj, .xyz, .csv, .tsv, .pts, .txt, .asc or, for KITTI, .bin"
                    .into())
            }
        }
    })
}

fn from_npy(bytes: &[u8]) -> Parsed<Buffer> {
    /// More values than this to a point is far more likely a transposed cloud or an image.
    const WIDEST: usize = 16;
    let npy = Npy::parse(bytes)?;
    let array = match *npy.shape() {
        _ if npy.has_fields() => npy.xyz_fields(),
        [3, width] | [1, 3, width] if width > 3 => npy.array(),
        [_, width @ 3..=WIDEST] | [_, _, width @ 3..=WIDEST] => npy.first_columns(width),
        _ => npy.array(),
    }?;
    if !array.dtype().is_real() {
        return Err(format!("it holds {}; expected floats, in metres", array.dtype()));
    }
    match *array.shape() {
        [_, 3] => Ok(array),
        [0] => triples::from_rows(&[], [array.dtype(); 3]),
        ref shape @ ([3, width] | [1, 3, width]) if width > 3 => {
            Err(format!("its shape is {shape:?}; expected [n, 3]. Is it transposed?"))
        }
        ref shape => Err(format!("its shape is {shape:?}; expected [n, 3]")),
    }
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
    let columns = [0, 4, 8].map(|start| Column { dtype: DType::F32, start, stride: 16 });
    triples::reals(bytes, records.len(), columns, false)
}
