//! Conversions from cudarc's buffers and streams.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr};

use super::driver::call;
use crate::{Row, Stream, View};

impl<'a> From<&'a CudaStream> for Stream<'a> {
    fn from(stream: &'a CudaStream) -> Self {
        // SAFETY: the borrow keeps the stream alive.
        unsafe { Stream::from_raw(stream.cu_stream() as usize) }
    }
}

impl<'a> From<&'a Arc<CudaStream>> for Stream<'a> {
    fn from(stream: &'a Arc<CudaStream>) -> Self {
        Self::from(&**stream)
    }
}

fn view_of<'a, R: Row>(buffer: &'a impl DevicePtr<R>) -> View<'a> {
    let (stream, mut previous) = (buffer.stream(), null_mut());
    // `device_ptr` orders the buffer's own stream after its last write on any other. It may also
    // make the buffer's context current, which is undone.
    // SAFETY: a buffer exists, so the driver is loaded; `previous` is this thread's own context.
    let address = unsafe {
        let known = call!(cuCtxGetCurrent(&mut previous)).is_ok();
        let address = buffer.device_ptr(stream).0;
        if known {
            let _ = call!(cuCtxSetCurrent(previous));
        }
        address
    };
    View::device_rows::<R>(address, buffer.len(), stream.into())
}

impl<'a, R: Row> From<&'a CudaSlice<R>> for View<'a> {
    fn from(buffer: &'a CudaSlice<R>) -> Self {
        view_of(buffer)
    }
}

impl<'a, R: Row> From<&'a CudaView<'_, R>> for View<'a> {
    fn from(buffer: &'a CudaView<'_, R>) -> Self {
        view_of(buffer)
    }
}

impl<'a, R: Row> From<&'a CudaViewMut<'_, R>> for View<'a> {
    fn from(buffer: &'a CudaViewMut<'_, R>) -> Self {
        view_of(buffer)
    }
}
