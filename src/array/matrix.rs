//! Reads the shapes that users have as the rows and columns that jobs want.

use super::{Layout, View};
use crate::{Error, Result, limits};

/// What the elements of an argument stand for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Real,
    Index,
}

/// A view with exactly two axes, a fitting element type, and rows within the limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Matrix<'a> {
    pub argument: &'static str,
    view: View<'a>,
}

impl<'a> Matrix<'a> {
    /// Accepts `[n, columns]` and a flat `[n * columns]`, each with or without a leading axis of 1.
    /// Only single columns can be both flat and batched.
    pub fn new(argument: &'static str, view: View<'a>, columns: usize, kind: Kind) -> Result<Self> {
        let layout = view.layout.checked(argument)?;
        let (_, strides) = layout.padded();
        let (rows, row_stride, column_stride) = match *layout.shape() {
            [n, c] if c == columns => (n, strides[0], strides[1]),
            [1, n, c] if c == columns => (n, strides[1], strides[2]),
            [1, n] if columns == 1 => (n, strides[1], 0),
            [n] if n % columns == 0 => {
                (n / columns, strides[0].wrapping_mul(columns as isize), strides[0])
            }
            ref shape => {
                let expected = if columns == 1 { "[n]".into() } else { format!("[n, {columns}]") };
                return Err(Error::input(
                    argument,
                    format!("shape {shape:?}; expected {expected}"),
                ));
            }
        };
        Self::from_parts(argument, view, [rows, columns], [row_stride, column_stride], kind)
    }

    /// Like [`Matrix::new`], and any leading axes become rows. `None` if no one stride walks them.
    pub fn stacked(argument: &'static str, view: View<'a>, columns: usize) -> Result<Option<Self>> {
        let layout = view.layout.checked(argument)?;
        let rank = layout.shape().len();
        if rank < 3 || layout.shape()[rank - 1] != columns {
            return Self::new(argument, view, columns, Kind::Real).map(Some);
        }
        let column_stride = layout.padded().1[rank - 1];
        let matrix = |(rows, stride)| {
            Self::from_parts(argument, view, [rows, columns], [stride, column_stride], Kind::Real)
        };
        layout.merged(rank - 1).map(matrix).transpose()
    }

    fn from_parts(
        argument: &'static str,
        mut view: View<'a>,
        shape: [usize; 2],
        strides: [isize; 2],
        kind: Kind,
    ) -> Result<Self> {
        if view.dtype.is_real() != (kind == Kind::Real) && shape[0] != 0 {
            let expected = if kind == Kind::Real { "f32, f64, f16 or bf16" } else { "integers" };
            let problem = format!("elements of type {}; expected {expected}", view.dtype);
            return Err(Error::input(argument, problem));
        }
        limits::check(argument, shape[0], "rows", limits::ROWS)?;
        view.layout = Layout::new(&shape, &strides);
        Ok(Self { argument, view })
    }

    /// `count` of its columns, from the `first`th on.
    pub fn columns(&self, first: usize, count: usize) -> Self {
        let (shape, strides) = self.view.layout.padded();
        assert!(first + count <= shape[1]);
        let layout = Layout::new(&[shape[0], count], &strides[..2]);
        // SAFETY: every element of those columns is one of this view's.
        let view = unsafe { self.view.moved((first as isize).wrapping_mul(strides[1]), layout) };
        Self { view, ..*self }
    }

    /// The two `[n, 3]` halves of `[n, 2, 3]`, `[n, 6]` or `[2 n, 3]`.
    pub fn ends(argument: &'static str, view: View<'a>) -> Result<[Self; 2]> {
        let layout = view.layout.checked(argument)?;
        let (_, strides) = layout.padded();
        let (rows, [row, end, column]) = match *layout.shape() {
            [n, 2, 3] => (n, [strides[0], strides[1], strides[2]]),
            [1, n, 2, 3] => (n, [strides[1], strides[2], strides[3]]),
            [n, 3] if n % 2 == 0 => (n / 2, [strides[0].wrapping_mul(2), strides[0], strides[1]]),
            _ => {
                let both = Self::new(argument, view, 6, Kind::Real)?;
                return Ok([0, 3].map(|first| both.columns(first, 3)));
            }
        };
        // SAFETY: as the arms above show, each half lies within the view.
        let second = unsafe { view.moved(end, layout) };
        let half = |view| Self::from_parts(argument, view, [rows, 3], [row, column], Kind::Real);
        Ok([half(view)?, half(second)?])
    }

    pub fn view(&self) -> &View<'a> {
        &self.view
    }

    pub fn rows(&self) -> u32 {
        self.view.layout.shape()[0] as u32
    }

    /// An error unless there is one row for each of `other`'s.
    pub fn matching(self, other: &Matrix) -> Result<Self> {
        if self.rows() == other.rows() {
            return Ok(self);
        }
        let (rows, expected, name) = (self.rows(), other.rows(), other.argument);
        let problem = format!("{rows} rows; expected {expected}, one for each row of {name}");
        Err(Error::input(self.argument, problem))
    }
}
