//! Reads host views. A strided view cannot be a slice, because its gaps may be borrowed elsewhere,
//! so every read of its pointer is in this file, behind a bounds check.

use std::marker::PhantomData;
use std::ops::Range;

use half::slice::HalfFloatSliceExt;

use super::element::{with_real, with_unsigned};
use super::layout::MAX_RANK;
use super::view::Place;
use super::{DType, Matrix, View};
use crate::Result;

impl View<'_> {
    /// Fills `out` with the elements from the `first`th on, in row-major order.
    /// The view must be on the host.
    pub(crate) fn pack(&self, first: usize, out: &mut [u8]) {
        let (size, count) = (self.dtype.size(), out.len() / self.dtype.size());
        if count == 0 {
            return;
        }
        let Place::Host(data) = self.place else { panic!("not a host view") };
        assert!(first + count <= self.layout.len());
        if self.layout.is_packed() {
            // SAFETY: a packed view is contiguous, and the range was checked.
            let source =
                unsafe { std::slice::from_raw_parts(data.add(first * size), count * size) };
            return out.copy_from_slice(source);
        }

        let (shape, strides) = self.layout.padded();
        let (mut index, mut rest, mut offset) = ([0; MAX_RANK], first, 0);
        for axis in (0..MAX_RANK).rev() {
            (index[axis], rest) = (rest % shape[axis], rest / shape[axis]);
            offset += index[axis] as isize * strides[axis];
        }
        let rank = self.layout.shape().len();
        with_unsigned!(self.dtype, T => for element in out.chunks_exact_mut(size_of::<T>()) {
            // SAFETY: `offset` is that of `index`, which is within the shape.
            element.copy_from_slice(&unsafe { data.cast::<T>().offset(offset).read() }.to_ne_bytes());
            for axis in (0..rank).rev() {
                if index[axis] + 1 < shape[axis] {
                    index[axis] += 1;
                    offset += strides[axis];
                    break;
                }
                offset -= std::mem::take(&mut index[axis]) as isize * strides[axis];
            }
        });
    }
}

/// A matrix of `COLUMNS` columns that is known to be on the host.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, const COLUMNS: usize> {
    data: *const u8,
    dtype: DType,
    rows: usize,
    strides: [isize; 2],
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: this is a shared borrow of plain numbers.
unsafe impl<const COLUMNS: usize> Sync for Rows<'_, COLUMNS> {}

impl<'a> Matrix<'a> {
    pub(crate) fn on_host<const COLUMNS: usize>(&self) -> Result<Rows<'a, COLUMNS>> {
        let view = self.view();
        let (shape, strides) = view.layout.padded();
        assert_eq!(shape[1], COLUMNS);
        Ok(Rows {
            data: view.host(self.argument)?,
            dtype: view.dtype,
            rows: shape[0],
            strides: [strides[0], strides[1]],
            borrow: PhantomData,
        })
    }
}

// The conversions below are no-ops for the widest type of each macro.
#[allow(clippy::useless_conversion)]
impl<const COLUMNS: usize> Rows<'_, COLUMNS> {
    pub fn len(&self) -> u32 {
        self.rows as u32
    }

    #[inline(always)]
    fn get<T: bytemuck::Pod>(&self, row: usize) -> [T; COLUMNS] {
        assert!(row < self.rows && size_of::<T>() == self.dtype.size());
        let start = row as isize * self.strides[0];
        // SAFETY: row and column are within the shape, and `T` has the element's size.
        std::array::from_fn(|column| unsafe {
            self.data.cast::<T>().offset(start + column as isize * self.strides[1]).read()
        })
    }

    #[inline(always)]
    pub fn reals(&self, row: u32) -> [f64; COLUMNS] {
        with_real!(self.dtype, T => self.get::<T>(row as usize).map(f64::from))
    }

    /// The row's integers read as unsigned, which makes a negative one large.
    #[inline(always)]
    pub fn indices(&self, row: u32) -> [u64; COLUMNS] {
        with_unsigned!(self.dtype, T => self.get::<T>(row as usize).map(u64::from))
    }

    /// The first of `rows` with a real number for which `is_bad` holds.
    #[inline(always)]
    pub fn find_real(&self, rows: Range<u32>, is_bad: impl Fn(f64) -> bool) -> Option<u32> {
        with_real!(self.dtype, T => self.find(rows, |value: T| is_bad(value.into())))
    }

    /// The first of `rows` with an index that, read as unsigned, is not below `bound`.
    #[inline(always)]
    pub fn find_index(&self, rows: Range<u32>, bound: u32) -> Option<u32> {
        with_unsigned!(self.dtype, T => {
            let bound = T::try_from(u64::from(bound)).ok()?;
            self.find(rows, |value: T| value >= bound)
        })
    }

    #[inline(always)]
    fn find<T: bytemuck::Pod>(&self, rows: Range<u32>, is_bad: impl Fn(T) -> bool) -> Option<u32> {
        let mut rows = rows.start..rows.end.min(self.len());
        let packed = self.strides[0] == COLUMNS as isize && (COLUMNS == 1 || self.strides[1] == 1);
        if packed && !rows.is_empty() {
            assert!(size_of::<T>() == self.dtype.size());
            // SAFETY: packed rows are contiguous, and the range and the size were checked.
            let values = unsafe {
                let start = self.data.cast::<T>().add(rows.start as usize * COLUMNS);
                std::slice::from_raw_parts(start, rows.len() * COLUMNS)
            };
            // Input is nearly always good, and a loop with no early exit vectorises.
            if !values.iter().fold(false, |any, &value| any | is_bad(value)) {
                return None;
            }
        }
        rows.find(|&row| self.get(row as usize).into_iter().any(&is_bad))
    }
}

/// A matrix of any width that is known to be on the host.
#[derive(Clone, Copy)]
pub(crate) struct WideRows<'a> {
    first: Rows<'a, 1>,
    columns: usize,
}

impl<'a> WideRows<'a> {
    pub fn new(matrix: &Matrix<'a>) -> Result<Self> {
        let columns = matrix.view().layout.shape()[1];
        Ok(Self { first: matrix.columns(0, 1).on_host()?, columns })
    }

    #[inline(always)]
    pub fn column(&self, column: u32) -> Rows<'a, 1> {
        assert!((column as usize) < self.columns);
        let offset = column as isize * self.first.strides[1] * self.first.dtype.size() as isize;
        Rows { data: self.first.data.wrapping_offset(offset), ..self.first }
    }

    /// Fills `out` with the elements of `row` from the `first`th on.
    #[inline(always)]
    #[allow(clippy::useless_conversion)]
    pub fn floats(&self, row: u32, first: usize, out: &mut [f32]) {
        let Rows { data, dtype, rows, strides: [down, along], .. } = self.first;
        assert!((row as usize) < rows && first + out.len() <= self.columns && dtype.is_real());
        let start = row as isize * down + first as isize * along;
        // SAFETY: the elements were checked to be within the shape, and are adjacent where `along` is 1.
        unsafe {
            let data = data.offset(start * dtype.size() as isize);
            match (dtype, along) {
                (DType::F32, 1) => {
                    out.copy_from_slice(std::slice::from_raw_parts(data.cast(), out.len()))
                }
                (DType::F16, 1) => std::slice::from_raw_parts::<half::f16>(data.cast(), out.len())
                    .convert_to_f32_slice(out),
                _ => with_real!(dtype, T => for (column, value) in out.iter_mut().enumerate() {
                    *value = f64::from(data.cast::<T>().offset(column as isize * along).read()) as f32;
                }),
            }
        }
    }
}
