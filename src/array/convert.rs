//! Conversions from slices and ndarray, and back to ndarray.

use ndarray::{ArrayBase, ArrayD, ArrayRef, ArrayView, Data, Dimension};

use super::element::private::Token;
use super::view::{Place, layout_of_rows};
use super::{Buffer, Element, Layout, Row, View};
use crate::{Error, Result};

impl<'a, R: Row> From<&'a [R]> for View<'a> {
    fn from(rows: &'a [R]) -> Self {
        let place = Place::Host(rows.as_ptr().cast());
        // SAFETY: the layout covers exactly the slice.
        unsafe { Self::new(place, R::dtype(Token), layout_of_rows::<R>(rows.len())) }
    }
}

impl<'a, R: Row, const N: usize> From<&'a [R; N]> for View<'a> {
    fn from(rows: &'a [R; N]) -> Self {
        rows.as_slice().into()
    }
}

impl<'a, R: Row> From<&'a Vec<R>> for View<'a> {
    fn from(rows: &'a Vec<R>) -> Self {
        rows.as_slice().into()
    }
}

impl<'a> From<&View<'a>> for View<'a> {
    fn from(view: &View<'a>) -> Self {
        *view
    }
}

impl<'a, T: Element, D: Dimension> From<ArrayView<'a, T, D>> for View<'a> {
    fn from(array: ArrayView<'a, T, D>) -> Self {
        let layout = Layout::new(array.shape(), array.strides());
        // SAFETY: these are ndarray's own pointer, shape and strides, borrowed for `'a`.
        unsafe { Self::new(Place::Host(array.as_ptr().cast()), T::dtype(Token), layout) }
    }
}

impl<'a, T: Element, S: Data<Elem = T>, D: Dimension> From<&'a ArrayBase<S, D>> for View<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        array.view().into()
    }
}

impl<'a, T: Element, D: Dimension> From<&'a ArrayRef<T, D>> for View<'a> {
    fn from(array: &'a ArrayRef<T, D>) -> Self {
        array.view().into()
    }
}

/// Copies the buffer to the host. It fails if `T` is not the buffer's element type.
impl<T: Element> TryFrom<&Buffer> for ArrayD<T> {
    type Error = Error;

    fn try_from(buffer: &Buffer) -> Result<Self> {
        Self::from_shape_vec(buffer.shape(), buffer.to_vec()?)
            .map_err(|error| Error::input("buffer", error.to_string()))
    }
}
