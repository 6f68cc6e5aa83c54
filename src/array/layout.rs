//! Shapes and strides.

use std::ops::Range;

use crate::{Error, Result, limits};

pub(crate) const MAX_RANK: usize = 4;

/// Strides count elements. A conversion that cannot fail may leave `rank` above [`MAX_RANK`];
/// [`Layout::checked`] reports that where the array is used.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

impl Layout {
    pub fn new(shape: &[usize], strides: &[isize]) -> Self {
        Self {
            rank: shape.len(),
            shape: std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(1)),
            strides: std::array::from_fn(|axis| strides.get(axis).copied().unwrap_or(0)),
        }
    }

    /// Row-major, with no gaps.
    pub fn packed(shape: &[usize]) -> Self {
        let mut layout = Self::new(shape, &[]);
        let mut stride = 1isize;
        for axis in (0..MAX_RANK).rev() {
            layout.strides[axis] = stride;
            stride = stride.saturating_mul(layout.shape[axis].try_into().unwrap_or(isize::MAX));
        }
        layout
    }

    /// `shape` with `strides`, or packed without, as long as they agree in rank.
    pub fn given(shape: &[usize], strides: Option<&[isize]>) -> Result<Self> {
        match strides {
            None => Self::packed(shape).checked("shape"),
            Some(strides) if strides.len() == shape.len() => {
                Self::new(shape, strides).checked("shape")
            }
            Some(strides) => {
                let problem = format!("{strides:?}; expected one for each axis of {shape:?}");
                Err(Error::input("strides", problem))
            }
        }
    }

    pub fn checked(self, argument: &'static str) -> Result<Self> {
        if self.rank > MAX_RANK {
            let problem = format!("{} axes; expected at most {MAX_RANK}", self.rank);
            return Err(Error::input(argument, problem));
        }
        Ok(self)
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank.min(MAX_RANK)]
    }

    /// The shape and strides, filled up at the end with axes of length 1.
    pub fn padded(&self) -> ([usize; MAX_RANK], [isize; MAX_RANK]) {
        (self.shape, self.strides)
    }

    /// The number of elements; it saturates.
    pub fn len(&self) -> usize {
        self.shape.iter().fold(1, |product, &length| product.saturating_mul(length))
    }

    /// The number of elements, if an array that large may be created.
    pub fn len_within_limit(&self, argument: &'static str) -> Result<u32> {
        limits::check(argument, self.len(), "elements", limits::ELEMENTS)
    }

    pub fn is_packed(&self) -> bool {
        let packed = Self::packed(&self.shape);
        self.len() == 0
            || (0..MAX_RANK).all(|i| self.shape[i] == 1 || self.strides[i] == packed.strides[i])
    }

    /// The offsets, in elements, that the array touches; `None` if they overflow.
    pub fn span(&self) -> Option<Range<isize>> {
        if self.len() == 0 {
            return Some(0..0);
        }
        let (mut low, mut high) = (0isize, 1isize);
        for (length, stride) in self.shape.into_iter().zip(self.strides) {
            let reach = isize::try_from(length - 1).ok()?.checked_mul(stride)?;
            low = low.checked_add(reach.min(0))?;
            high = high.checked_add(reach.max(0))?;
        }
        Some(low..high)
    }

    /// The first `axes` axes as one: its length and stride, if a single stride can walk them.
    pub fn merged(&self, axes: usize) -> Option<(usize, isize)> {
        if self.shape[..axes].contains(&0) {
            return Some((0, 0));
        }
        let mut long = (0..axes).rev().filter(|&axis| self.shape[axis] > 1);
        let Some(inner) = long.next() else { return Some((1, 0)) };
        let stride = self.strides[inner];
        long.try_fold((self.shape[inner], stride), |(length, _), axis| {
            let follows = isize::try_from(length).ok()?.checked_mul(stride)? == self.strides[axis];
            follows.then_some((length.saturating_mul(self.shape[axis]), stride))
        })
    }
}
