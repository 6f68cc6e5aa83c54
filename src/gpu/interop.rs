//! Reads cudarc's buffers and streams.

use std::ptr::null_mut;
use std::sync::Arc;

pub(crate) use cudarc::driver::{CudaSlice, CudaView, CudaViewMut};
use cudarc::driver::{CudaStream, DevicePtr};

use super::driver::call;
use crate::Stream;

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

/// A buffer's address, its length, and the stream after which it may be read.
pub(crate) fn parts<R>(buffer: &impl DevicePtr<R>) -> (u64, usize, Stream<'_>) {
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
    (address, buffer.len(), stream.into())
}
