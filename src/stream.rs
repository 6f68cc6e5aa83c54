//! The caller's CUDA streams.

use std::marker::PhantomData;
use std::thread::{self, ThreadId};

#[cfg(feature = "cuda")]
use crate::{Error, Result};

/// A borrowed CUDA stream.
///
/// It converts from cudarc's `&CudaStream`, or wraps another library's handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream<'a> {
    handle: usize,
    /// The thread whose default stream this is, if `handle` means another stream on every thread.
    thread: Option<ThreadId>,
    borrow: PhantomData<&'a ()>,
}

impl Stream<'_> {
    /// Wraps a `CUstream` or `cudaStream_t`. 0 is the legacy default stream, and 2 is the calling
    /// thread's own default stream, which jobs on other threads refuse.
    ///
    /// # Safety
    /// The stream must exist for the lifetime chosen.
    pub unsafe fn from_raw(handle: usize) -> Self {
        Self { handle, thread: (handle == 2).then(|| thread::current().id()), borrow: PhantomData }
    }

    /// The `CUstream`.
    pub fn as_raw(self) -> usize {
        self.handle
    }

    /// The handle, if it means this stream on the calling thread.
    #[cfg(feature = "cuda")]
    pub(crate) fn here(self, argument: &'static str) -> Result<usize> {
        if self.thread.is_none_or(|owner| owner == thread::current().id()) {
            return Ok(self.handle);
        }
        let problem =
            "its stream is another thread's default stream; expected a stream that was created";
        Err(Error::input(argument, problem))
    }

    /// For a holder that keeps the borrow itself.
    pub(crate) fn unbound(self) -> Stream<'static> {
        Stream { handle: self.handle, thread: self.thread, borrow: PhantomData }
    }
}
