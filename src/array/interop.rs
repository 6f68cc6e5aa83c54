//! Conversions from cudarc's buffers.

use super::element::private::Token;
use super::view::{Place, layout_of_rows};
use super::{Row, View};
use crate::Stream;
use crate::gpu::interop::{CudaSlice, CudaView, CudaViewMut, parts};

fn view_of<R: Row>((address, rows, stream): (u64, usize, Stream<'_>)) -> View<'_> {
    let place = Place::Device { address, stream: Some(stream.unbound()), owner: None };
    // SAFETY: the place is not on the host.
    unsafe { View::new(place, R::dtype(Token), layout_of_rows::<R>(rows)) }
}

impl<'a, R: Row> From<&'a CudaSlice<R>> for View<'a> {
    fn from(buffer: &'a CudaSlice<R>) -> Self {
        view_of::<R>(parts(buffer))
    }
}

impl<'a, R: Row> From<&'a CudaView<'_, R>> for View<'a> {
    fn from(buffer: &'a CudaView<'_, R>) -> Self {
        view_of::<R>(parts(buffer))
    }
}

impl<'a, R: Row> From<&'a CudaViewMut<'_, R>> for View<'a> {
    fn from(buffer: &'a CudaViewMut<'_, R>) -> Self {
        view_of::<R>(parts(buffer))
    }
}
