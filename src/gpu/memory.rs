//! Owned device memory, pinned host memory and events.

use std::ptr::null_mut;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use cudarc::driver::sys;

use super::StreamHandle;
use super::context::Context;
use super::driver::{call, code};
use crate::{Error, Result};

fn explain(error: Error, memory: &'static str, bytes: usize) -> Error {
    match error {
        Error::OutOfMemory { .. } => Error::OutOfMemory { memory, bytes: bytes.max(1) },
        error => error,
    }
}

pub(crate) struct Memory {
    context: Arc<Context>,
    address: u64,
    bytes: usize,
    /// It counts towards the engine's workspace.
    held: bool,
}

impl Memory {
    pub(super) fn output(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let _current = context.enter()?;
        let mut address = 0;
        // SAFETY: the context is current, and `address` outlives the call.
        unsafe { call!(cuMemAlloc_v2(&mut address, bytes.max(1))) }
            .map_err(|error| explain(error, "device", bytes))?;
        Ok(Self { context: context.clone(), address, bytes, held: false })
    }

    pub(super) fn workspace(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let mut memory = Self::output(context, bytes)?;
        context.held.fetch_add(bytes, Ordering::Relaxed);
        memory.held = true;
        Ok(memory)
    }

    /// Workspace that holds `data` by the time this returns, and zeros up to a whole `uint4`.
    pub(super) fn constant(context: &Arc<Context>, data: &[u8]) -> Result<Self> {
        let memory = Self::workspace(context, data.len().next_multiple_of(16))?;
        let (_current, stream) = (context.enter()?, context.stream as _);
        // SAFETY: both sides have at least `data.len()` bytes, and the copy ends before `data` does.
        unsafe {
            call!(cuMemsetD8Async(memory.address, 0, memory.bytes, stream))?;
            call!(cuMemcpyHtoDAsync_v2(memory.address, data.as_ptr().cast(), data.len(), stream))?;
            call!(cuStreamSynchronize(stream))?;
        }
        Ok(memory)
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn ordinal(&self) -> usize {
        self.context.ordinal
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Copies the start of this memory, whose writers must have finished, to `out`.
    pub fn download(&self, out: &mut [u8]) -> Result<()> {
        assert!(out.len() <= self.bytes);
        download(&self.context, self.address, out)
    }
}

pub(super) fn download(context: &Context, address: u64, out: &mut [u8]) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let (_current, stream) = (context.enter()?, context.stream as _);
    // SAFETY: the copy fills exactly `out` and ends before this returns. The driver checks the source.
    unsafe {
        call!(cuMemcpyDtoHAsync_v2(out.as_mut_ptr().cast(), address, out.len(), stream))?;
        call!(cuStreamSynchronize(stream))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.held {
            self.context.held.fetch_sub(self.bytes, Ordering::Relaxed);
        }
        if let Ok(_current) = self.context.enter() {
            // SAFETY: the memory is ours. A forgotten job or the caller's own kernel may still be
            // reading it, and the driver does not promise that freeing waits, so wait first.
            let _ = unsafe { call!(cuCtxSynchronize()).and(call!(cuMemFree_v2(self.address))) };
        }
    }
}

/// Host memory that kernels can address. It is not write-combined, so reading it is fast.
pub(super) struct Pinned {
    context: Arc<Context>,
    host: usize,
    pub address: u64,
    pub bytes: usize,
}

impl Pinned {
    pub fn new(context: &Arc<Context>, bytes: usize) -> Result<Self> {
        let _current = context.enter()?;
        let mut host = null_mut();
        // SAFETY: the context is current, and `host` outlives the call.
        unsafe { call!(cuMemHostAlloc(&mut host, bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP)) }
            .map_err(|error| explain(error, "pinned host", bytes))?;
        context.held.fetch_add(bytes, Ordering::Relaxed);
        let mut pinned = Self { context: context.clone(), host: host as usize, address: 0, bytes };
        // SAFETY: `host` is a fresh mapped allocation of `bytes` bytes.
        unsafe {
            host.cast::<u8>().write_bytes(0, bytes);
            call!(cuMemHostGetDevicePointer_v2(&mut pinned.address, host, 0))?;
        }
        Ok(pinned)
    }

    pub fn host(&self) -> *mut u8 {
        self.host as _
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.context.held.fetch_sub(self.bytes, Ordering::Relaxed);
        if let Ok(_current) = self.context.enter() {
            // SAFETY: the memory is ours, and its workspace is not in flight.
            let _ = unsafe { call!(cuMemFreeHost(self.host as _)) };
        }
    }
}

/// Its methods need the context to be current.
pub(super) struct Event {
    context: Arc<Context>,
    handle: usize,
}

impl Event {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let mut handle = null_mut();
        let flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: `handle` outlives the call.
        unsafe { call!(cuEventCreate(&mut handle, flags)) }?;
        Ok(Self { context: context.clone(), handle: handle as usize })
    }

    /// Marks the work that is on `stream` now.
    pub fn record(&self, stream: StreamHandle) -> Result<()> {
        // SAFETY: the event is ours, and streams are checked before a job starts.
        unsafe { call!(cuEventRecord(self.handle as _, stream as _)) }
    }

    /// Makes later work on `stream` wait for the marked work.
    pub fn hold_back(&self, stream: StreamHandle) -> Result<()> {
        // SAFETY: as in `record`.
        unsafe { call!(cuStreamWaitEvent(stream as _, self.handle as _, 0)) }
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is ours.
        unsafe { call!(cuEventSynchronize(self.handle as _)) }
    }

    /// False only while the marked work is still to finish; a failure counts as an end.
    pub fn has_ended(&self) -> bool {
        // SAFETY: the event is ours.
        unsafe { super::driver::api::cuEventQuery(self.handle as _) as u32 != code::NOT_READY }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        if let Ok(_current) = self.context.enter() {
            // SAFETY: the event is ours, and the driver lets it outlive any wait on it.
            let _ = unsafe { call!(cuEventDestroy_v2(self.handle as _)) };
        }
    }
}
