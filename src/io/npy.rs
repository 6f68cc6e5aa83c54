//! NumPy's `.npy` format. ndarray-npy parses the header; sizes are checked here before it sees them.

use std::path::Path;

use ndarray_npy::npy::header::{Header, Layout as Order};

use super::triples::{self, Column};
use super::{Parsed, read, write_atomically};
use crate::array::{Layout, zeroed};
use crate::{Buffer, DType, Error, Result, View};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// The header's parser is recursive and backtracks, so its input is kept small and shallow.
const LONGEST_HEADER: usize = 10_000;
const DEEPEST_HEADER: usize = 5;

const TYPES: [(&str, DType); 11] = [
    ("f2", DType::F16),
    ("f4", DType::F32),
    ("f8", DType::F64),
    ("i1", DType::I8),
    ("i2", DType::I16),
    ("i4", DType::I32),
    ("i8", DType::I64),
    ("u1", DType::U8),
    ("u2", DType::U16),
    ("u4", DType::U32),
    ("u8", DType::U64),
];
const NATIVE: char = if cfg!(target_endian = "little") { '<' } else { '>' };

/// Reads an array of floats or integers, of either byte order, in C or Fortran order.
pub fn read_npy(path: impl AsRef<Path>) -> Result<Buffer> {
    read(path.as_ref(), |bytes| Npy::parse(bytes)?.array())
}

/// Writes a host array in C order. The file is replaced whole or not at all.
pub fn write_npy<'a>(path: impl AsRef<Path>, array: impl Into<View<'a>>) -> Result<()> {
    let (path, view) = (path.as_ref(), array.into());
    let layout = view.layout.checked("array")?;
    view.host("array")
        .map_err(|_| Error::input("array", "it is in device memory; expected host memory"))?;
    let Some((code, _)) = TYPES.iter().find(|(_, dtype)| *dtype == view.dtype) else {
        return Err(Error::input("array", format!("NPY has no type for {}", view.dtype)));
    };
    let mut data =
        zeroed((layout.len_within_limit("array")? as usize).saturating_mul(view.dtype.size()))?;
    view.pack(0, &mut data);

    let header = || -> std::result::Result<_, Box<dyn std::error::Error>> {
        let type_descriptor = format!("'{NATIVE}{code}'").parse()?;
        let shape = layout.shape().into();
        Ok(Header { type_descriptor, layout: Order::Standard, shape }.to_bytes()?)
    };
    let header = header().map_err(|error| Error::input("array", error.to_string()))?;
    write_atomically(path, &[&header, &data])
}

/// An element type as a header spells it.
#[derive(Clone, Copy, PartialEq)]
struct Scalar {
    dtype: DType,
    swapped: bool,
}

impl Scalar {
    fn parse(text: &str) -> Parsed<Self> {
        let code = text.trim_start_matches(['<', '>', '|', '=']);
        let swapped = text.starts_with(['<', '>']) && !text.starts_with(NATIVE);
        let known = TYPES.iter().find(|(known, _)| *known == code);
        known
            .map(|&(_, dtype)| Self { dtype, swapped })
            .ok_or_else(|| format!("its element type is {text:?}; expected floats or integers"))
    }

    /// A buffer of the elements that start at `offsets` in `data`.
    fn collect(
        self,
        shape: &[usize],
        data: &[u8],
        offsets: impl Iterator<Item = usize>,
    ) -> Parsed<Buffer> {
        let size = self.dtype.size();
        self.buffer(shape, |out| {
            for (element, offset) in out.chunks_exact_mut(size).zip(offsets) {
                element.copy_from_slice(&data[offset..offset + size]);
            }
        })
    }

    /// `rows` of the three columns that begin at `starts` in `data`.
    fn columns(
        self,
        data: &[u8],
        rows: usize,
        starts: [usize; 3],
        stride: usize,
    ) -> Parsed<Buffer> {
        let columns = starts.map(|start| Column { dtype: self.dtype, start, stride });
        triples::copy(data, rows, columns, self.swapped)
    }

    fn buffer(self, shape: &[usize], fill: impl FnOnce(&mut [u8])) -> Parsed<Buffer> {
        let buffer = Buffer::host("the array", self.dtype, shape, |out| {
            fill(out);
            if self.swapped {
                out.chunks_exact_mut(self.dtype.size()).for_each(<[u8]>::reverse);
            }
            Ok(())
        });
        buffer.map_err(|error| error.to_string())
    }
}

pub(super) struct Npy<'a> {
    header: Header,
    data: &'a [u8],
}

impl<'a> Npy<'a> {
    pub fn parse(bytes: &'a [u8]) -> Parsed<Self> {
        let (length, start) = match bytes.strip_prefix(MAGIC) {
            Some(&[1, _, a, b, ..]) => (usize::from(u16::from_le_bytes([a, b])), 10),
            Some(&[2 | 3, _, a, b, c, d, ..]) => (u32::from_le_bytes([a, b, c, d]) as usize, 12),
            Some(_) => return Err("its NPY header is cut short or of an unknown version".into()),
            None if bytes.starts_with(b"PK") => {
                return Err(
                    "it is a zip archive such as .npz; expected one array, from numpy.save".into(),
                );
            }
            None => return Err("it is not an NPY file".into()),
        };
        let text = bytes[start..].get(..length).ok_or("it is truncated inside its header")?;
        if length > LONGEST_HEADER || !is_shallow(text) {
            return Err("its NPY header is too long or too deeply nested".into());
        }
        let mut data = bytes;
        // The parser's own message quotes the header, however long it is.
        let header = Header::from_reader(&mut data).map_err(|_| "its NPY header is damaged")?;
        Ok(Self { header, data })
    }

    /// The data, if it holds exactly one item of `size` bytes for each element of the shape.
    fn items(&self, size: usize) -> Parsed<&'a [u8]> {
        let layout = Layout::packed(&self.header.shape).checked("the array");
        let promised = layout.map_err(|error| error.to_string())?.len().saturating_mul(size);
        let (shape, held) = (&self.header.shape, self.data.len());
        if held == promised {
            return Ok(self.data);
        }
        let fault = if held < promised { "it is truncated" } else { "it has bytes left over" };
        Err(format!(
            "{fault}: the shape {shape:?} needs {promised} bytes of data, and it holds {held}"
        ))
    }

    pub fn has_fields(&self) -> bool {
        self.header.type_descriptor.is_list()
    }

    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    fn scalar(&self) -> Parsed<Scalar> {
        let descriptor = self.header.type_descriptor.as_string();
        Scalar::parse(descriptor.ok_or("it has named fields; expected a plain array")?)
    }

    pub fn array(&self) -> Parsed<Buffer> {
        self.array_of(self.scalar()?)
    }

    /// Like [`Npy::array`], and booleans are read as `u8`.
    pub fn array_or_booleans(&self) -> Parsed<Buffer> {
        match self.header.type_descriptor.as_string() {
            Some(code) if code == "|b1" => self.array_of(Scalar::parse("u1")?),
            _ => self.array(),
        }
    }

    fn array_of(&self, scalar: Scalar) -> Parsed<Buffer> {
        let (shape, size) = (&self.header.shape, scalar.dtype.size());
        let data = self.items(size)?;
        if self.header.layout == Order::Standard {
            return scalar.buffer(shape, |out| out.copy_from_slice(data));
        }
        // In Fortran order the first index runs fastest, so the digits of an index are reversed.
        let offset = |index| {
            let digits = shape.iter().rev();
            size * digits.fold((index, 0), |(rest, at), &n| (rest / n, at * n + rest % n)).1
        };
        scalar.collect(shape, data, (0..data.len() / size).map(offset))
    }

    /// The first three values along the last axis, as `[n, 3]`. The array has two or three axes, and
    /// the last has the length `width`, which is at least 3.
    pub fn first_columns(&self, width: usize) -> Parsed<Buffer> {
        let scalar = self.scalar()?;
        let size = scalar.dtype.size();
        let data = self.items(size)?;
        let rows = data.len() / (size * width);
        match *self.shape() {
            _ if self.header.layout == Order::Standard => {
                scalar.columns(data, rows, [0, size, 2 * size], size * width)
            }
            [down, across, _] => {
                let first = |row| row / across + row % across * down;
                let offsets = (0..rows).flat_map(|row| [0, 1, 2].map(|k| first(row) + k * rows));
                scalar.collect(&[rows, 3], data, offsets.map(|offset| offset * size))
            }
            _ => scalar.columns(data, rows, [0, 1, 2].map(|k| k * rows * size), size),
        }
    }

    /// The fields x, y and z of a structured array, as `[n, 3]`.
    pub fn xyz_fields(&self) -> Parsed<Buffer> {
        let (mut record, mut found) = (0usize, [None; 3]);
        for field in self.header.type_descriptor.as_list().into_iter().flatten() {
            let (name, code) = match field.as_tuple().map(Vec::as_slice) {
                Some([name, code]) => name.as_string().zip(code.as_string()),
                _ => None,
            }
            .ok_or("it has a nested field; expected one number in each")?;
            if let Some(axis) =
                ["x", "y", "z"].iter().position(|axis| name.eq_ignore_ascii_case(axis))
            {
                found[axis] = Some((Scalar::parse(code)?, record));
            }
            record = record.saturating_add(field_size(code).ok_or_else(|| {
                format!("its field {name:?} has the type {code:?}, of no fixed size")
            })?);
        }
        let [Some((scalar, x)), Some((y_scalar, y)), Some((z_scalar, z))] = found else {
            return Err("its fields do not include x, y and z".into());
        };
        if scalar != y_scalar || scalar != z_scalar {
            return Err("its fields x, y and z differ in type".into());
        }
        let data = self.items(record)?;
        scalar.columns(data, data.len() / record, [x, y, z], record)
    }
}

/// The bytes that a type such as `<f4`, `|V3`, `<U8` or `<M8[ns]` takes.
fn field_size(code: &str) -> Option<usize> {
    let code = code.trim_start_matches(['<', '>', '|', '=']);
    let count: usize = code.get(1..)?.split('[').next()?.parse().ok()?;
    count.checked_mul(if code.starts_with('U') { 4 } else { 1 })
}

/// Whether brackets nest no deeper than a real header's.
fn is_shallow(text: &[u8]) -> bool {
    let (mut depth, mut quote) = (0usize, None);
    // Escapes and triple quotes could make this and the parser disagree on what is a string.
    let plain = !text.contains(&b'\\') && !text.windows(3).any(|w| w == b"'''" || w == b"\"\"\"");
    plain
        && text.iter().all(|&byte| {
            match (quote, byte) {
                (None, b'\'' | b'"') => quote = Some(byte),
                (Some(open), _) if open == byte => quote = None,
                (None, b'{') if depth != 0 => return false,
                (None, b'(' | b'[' | b'{') => depth += 1,
                (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
                _ => {}
            }
            depth <= DEEPEST_HEADER
        })
}
