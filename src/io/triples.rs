//! `[n, 3]` buffers, out of binary records or parsed numbers.

use super::Parsed;
use crate::{Buffer, DType};

/// A buffer that `fill` writes as rows of three `T`, which has the size of `dtype`.
pub(super) fn build<T: bytemuck::Pod>(
    dtype: DType,
    rows: usize,
    fill: impl FnOnce(&mut [[T; 3]]) -> Parsed<()>,
) -> Parsed<Buffer> {
    let mut filled = Ok(());
    let buffer = Buffer::host("the cloud", dtype, &[rows, 3], |out| {
        filled = fill(bytemuck::cast_slice_mut(out));
        Ok(())
    });
    filled.and(buffer.map_err(|error| error.to_string()))
}

/// Rounds to f32 only if all three were `declared` so.
pub(super) fn from_rows(rows: &[[f64; 3]], declared: [DType; 3]) -> Parsed<Buffer> {
    if declared == [DType::F32; 3] {
        return build(DType::F32, rows.len(), |out| {
            out.iter_mut().zip(rows).for_each(|(out, row)| *out = row.map(|x| x as f32));
            Ok(())
        });
    }
    build(DType::F64, rows.len(), |out| {
        out.copy_from_slice(rows);
        Ok(())
    })
}

/// Numbers of one type at regular steps through some bytes.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub dtype: DType,
    pub start: usize,
    pub stride: usize,
}

/// Three columns side by side, in their own type. `data` must hold `rows` of each, and `swapped`
/// says that its byte order is not the machine's.
pub(super) fn copy(
    data: &[u8],
    rows: usize,
    columns: [Column; 3],
    swapped: bool,
) -> Parsed<Buffer> {
    macro_rules! copy_as {
        ($T:ty) => {
            build(columns[0].dtype, rows, |out| {
                for (row, out) in out.iter_mut().enumerate() {
                    for (out, Column { start, stride, .. }) in out.iter_mut().zip(columns) {
                        let bytes = &data[start + row * stride..][..size_of::<$T>()];
                        let bits: $T = bytemuck::pod_read_unaligned(bytes);
                        *out = if swapped { bits.swap_bytes() } else { bits };
                    }
                }
                Ok(())
            })
        };
    }
    match columns[0].dtype.size() {
        1 => copy_as!(u8),
        2 => copy_as!(u16),
        4 => copy_as!(u32),
        _ => copy_as!(u64),
    }
}

/// Like [`copy`], and integers or a mixture of types become f64.
pub(super) fn reals(
    data: &[u8],
    rows: usize,
    columns: [Column; 3],
    big_endian: bool,
) -> Parsed<Buffer> {
    if columns.iter().all(|column| column.dtype.is_real() && column.dtype == columns[0].dtype) {
        return copy(data, rows, columns, big_endian != cfg!(target_endian = "big"));
    }
    build(DType::F64, rows, |out| {
        for (row, out) in out.iter_mut().enumerate() {
            for (out, Column { dtype, start, stride }) in out.iter_mut().zip(columns) {
                let bits = bits(&data[start + row * stride..][..dtype.size()], big_endian);
                *out = match dtype {
                    DType::F32 => f32::from_bits(bits as u32).into(),
                    DType::F64 => f64::from_bits(bits),
                    DType::U64 => bits as f64,
                    _ => dtype.integer(bits) as i64 as f64,
                };
            }
        }
        Ok(())
    })
}

/// The bits of a number of 1, 2, 4 or 8 bytes, extended with zeros.
#[inline(always)]
pub(super) fn bits(bytes: &[u8], big_endian: bool) -> u64 {
    let little = match *bytes {
        [a] => return a.into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        _ => u64::from_le_bytes(bytes.try_into().unwrap_or_default()),
    };
    if big_endian { little.swap_bytes() >> (64 - 8 * bytes.len()) } else { little }
}
