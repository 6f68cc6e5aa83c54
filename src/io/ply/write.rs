//! Results as PLY, for viewers such as CloudCompare and MeshLab.

use std::path::Path;

use crate::array::{Kind, Matrix, Rows, zeroed};
use crate::io::write_atomically;
use crate::{DType, Error, Result, View};

/// The host arrays that [`write_ply`] writes.
///
/// ```
/// use rotvote::io::{Ply, read_cloud, write_ply};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("inliers.ply");
/// let points = [[0.0f32, 0.0, 1.0], [0.1, 0.0, 1.0]];
/// write_ply(&path, &Ply::new(&points).labels(&[1u8, 0]))?;
/// assert_eq!(read_cloud(&path)?.points.to_vec::<[f32; 3]>()?, points);
/// # Ok::<(), rotvote::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Ply<'a> {
    points: View<'a>,
    normals: Option<View<'a>>,
    labels: Option<View<'a>>,
}

impl<'a> Ply<'a> {
    /// Points of shape `[n, 3]`. f64 is written as `double`, and narrower floats as `float`.
    pub fn new(points: impl Into<View<'a>>) -> Self {
        Self { points: points.into(), normals: None, labels: None }
    }

    /// A normal for each point, written as the properties `nx`, `ny` and `nz`.
    pub fn normals(self, normals: impl Into<View<'a>>) -> Self {
        Self { normals: Some(normals.into()), ..self }
    }

    /// A `u8` or `u32` for each point, written as the property `label`.
    pub fn labels(self, labels: impl Into<View<'a>>) -> Self {
        Self { labels: Some(labels.into()), ..self }
    }
}

/// Writes a binary little-endian PLY file. The file is replaced whole or not at all.
pub fn write_ply(path: impl AsRef<Path>, ply: &Ply) -> Result<()> {
    let points = Matrix::new("points", ply.points, 3, Kind::Real)?;
    let mut parts = vec![Part::reals(&points, &["x", "y", "z"])?];
    if let Some(normals) = ply.normals {
        let normals = Matrix::new("normals", normals, 3, Kind::Real)?.matching(&points)?;
        parts.push(Part::reals(&normals, &["nx", "ny", "nz"])?);
    }
    if let Some(labels) = ply.labels {
        parts.push(Part::labels(labels, &points)?);
    }

    let rows = points.rows();
    let mut header = format!("ply\nformat binary_little_endian 1.0\nelement vertex {rows}\n");
    let record: usize = parts.iter().map(Part::width).sum();
    let (mut body, mut start) = (zeroed((rows as usize).saturating_mul(record))?, 0);
    for part in &parts {
        header.extend(part.names.iter().map(|name| format!("property {} {name}\n", part.kind)));
        for (row, record) in (0..rows).zip(body.chunks_exact_mut(record)) {
            let values = record[start..][..part.width()].chunks_exact_mut(part.size);
            for (value, bits) in values.zip((part.bits)(row)) {
                value.copy_from_slice(&bits.to_le_bytes()[..part.size]);
            }
        }
        start += part.width();
    }
    write_atomically(path, &[header.as_bytes(), b"end_header\n", &body])
}

/// The properties that one array gives, each of `size` bytes and of the PLY type `kind`.
struct Part<'a> {
    names: &'static [&'static str],
    kind: &'static str,
    size: usize,
    /// The bits of a row's values.
    bits: Box<dyn Fn(u32) -> [u64; 3] + 'a>,
}

impl<'a> Part<'a> {
    fn reals(matrix: &Matrix<'a>, names: &'static [&'static str]) -> Result<Self> {
        let (rows, wide) = (on_host::<3>(matrix)?, matrix.view().dtype == DType::F64);
        let (kind, size) = if wide { ("double", 8) } else { ("float", 4) };
        let bits = move |x: f64| if wide { x.to_bits() } else { (x as f32).to_bits().into() };
        Ok(Self { names, kind, size, bits: Box::new(move |row| rows.reals(row).map(bits)) })
    }

    fn labels(labels: View<'a>, points: &Matrix) -> Result<Self> {
        let (kind, size) = match labels.dtype {
            DType::U8 => ("uchar", 1),
            DType::U32 => ("uint", 4),
            other => {
                let problem = format!("elements of type {other}; expected u8 or u32");
                return Err(Error::input("labels", problem));
            }
        };
        let rows = on_host::<1>(&Matrix::new("labels", labels, 1, Kind::Index)?.matching(points)?)?;
        let bits = Box::new(move |row| [rows.indices(row)[0], 0, 0]);
        Ok(Self { names: &["label"], kind, size, bits })
    }

    fn width(&self) -> usize {
        self.names.len() * self.size
    }
}

fn on_host<'a, const COLUMNS: usize>(matrix: &Matrix<'a>) -> Result<Rows<'a, COLUMNS>> {
    let problem = "it is in device memory; expected host memory";
    matrix.on_host().map_err(|_| Error::input(matrix.argument, problem))
}
