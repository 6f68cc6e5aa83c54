//! Queues one job's copies and kernels on a stream.

use std::ops::Range;
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;

use super::context::Current;
use super::driver::{call, code};
use super::memory::Pinned;
use super::{Flight, Gpu, Kernel, Memory, StreamHandle};
use crate::schedule::Schedule;
use crate::{Error, Result};

/// Pinned memory is scarce on WSL, so larger uploads go through it in turns.
const STAGING_BYTES: usize = 2 << 20;
/// Tags start again from here: too seldom to cost anything, and often enough for tests to see it.
const TAGS: u32 = 1 << 16;

#[derive(Clone, Copy)]
pub(crate) struct Launch {
    pub blocks: [u32; 2],
    pub threads: u32,
    pub shared_bytes: usize,
}

impl Launch {
    /// `RUNS` in `cuda/runs.cuh`.
    pub const RUNS: u32 = 128;

    /// A block for each run of a list of this many rows.
    pub fn listing(rows: u32) -> Self {
        Self::of(Self::RUNS, rows.div_ceil(Self::RUNS).next_multiple_of(32).clamp(64, 1024))
    }

    /// One thread for each of `items`.
    pub fn covering(items: u32) -> Self {
        Self::of(items.div_ceil(256), 256)
    }

    pub fn of(blocks: u32, threads: u32) -> Self {
        Self { blocks: [blocks, 1], threads, shared_bytes: 0 }
    }

    /// The same for each of `rows` items.
    pub fn rows(self, rows: usize) -> Self {
        Self { blocks: [self.blocks[0], rows as u32], ..self }
    }
}

/// A job being queued. Name every input's stream with [`Job::follow`] before queueing anything.
pub(crate) struct Job<'g> {
    pub gpu: &'g Gpu,
    // Dropped before `current`, and waits for whatever was queued if the job is abandoned.
    flight: Flight,
    schedule: Schedule,
    /// The caller's choice of stream.
    chosen: Option<StreamHandle>,
    producers: Vec<StreamHandle>,
    staged: usize,
    current: Current,
}

impl Gpu {
    pub fn begin(&self, schedule: Schedule) -> Result<Job<'_>> {
        let current = self.context.enter()?;
        let flight = Flight::new(self)?;
        let chosen = match schedule {
            Schedule::Later(Some(stream)) => Some(stream.here("stream")?),
            _ => None,
        };
        let job =
            Job { gpu: self, flight, schedule, chosen, producers: Vec::new(), staged: 0, current };
        chosen.map_or(Ok(()), |stream| job.check_stream("stream", stream))?;
        Ok(job)
    }

    /// Makes `memory` zero, and waits.
    pub fn clear(&self, memory: &Memory) -> Result<()> {
        let mut job = self.begin(Schedule::Now)?;
        job.clear(memory)?;
        job.submit()?.wait()
    }
}

impl Job<'_> {
    /// Orders the job after the work that is now on `stream`.
    pub fn follow(&mut self, argument: &'static str, stream: StreamHandle) -> Result<()> {
        assert!(self.flight.stream.is_none(), "the job has started");
        if !self.producers.contains(&stream) {
            self.check_stream(argument, stream)?;
            self.producers.push(stream);
        }
        Ok(())
    }

    /// The job's stream. By choice it is the first input's own, which needs no event.
    fn stream(&mut self) -> Result<StreamHandle> {
        if let Some(stream) = self.flight.stream {
            return Ok(stream);
        }
        let stream =
            self.chosen.or(self.producers.first().copied()).unwrap_or(self.gpu.context.stream);
        self.producers.retain(|&producer| producer != stream);
        let event = &self.flight.workspace().event;
        for &producer in &self.producers {
            event.record(producer)?;
            event.hold_back(stream)?;
        }
        Ok(*self.flight.stream.insert(stream))
    }

    /// Uninitialised memory that lasts until the flight is dropped.
    pub fn scratch(&mut self, bytes: usize) -> Result<u64> {
        self.flight.workspace().scratch.take(&self.gpu.context, bytes, |_| Ok(()))
    }

    /// Scratch memory in which each `group` of items lie one after the other, where the group before
    /// them lay. Returns their addresses.
    pub fn grouped(
        &mut self,
        group: usize,
        sizes: impl Iterator<Item = usize>,
    ) -> Result<Vec<u64>> {
        let (mut end, mut most) = (0, 0);
        let offset = |(item, size): (usize, usize)| {
            let start = if item % group == 0 { 0 } else { end };
            end = start + size.next_multiple_of(256);
            most = most.max(end);
            start as u64
        };
        let offsets: Vec<_> = sizes.enumerate().map(offset).collect();
        let base = self.scratch(most)?;
        Ok(offsets.into_iter().map(|offset| base + offset).collect())
    }

    /// Memory that is zero, and that every kernel which uses it must leave zero.
    pub fn zeroed(&mut self, bytes: usize) -> Result<u64> {
        let stream = self.stream()?;
        self.flight.workspace().zeroed.take(&self.gpu.context, bytes, |chunk| clear(chunk, stream))
    }

    /// Memory for 64-bit words whose upper halves are tags from [`Job::tags`].
    pub fn board(&mut self, bytes: usize) -> Result<u64> {
        let stream = self.stream()?;
        self.flight.workspace().boards.take(&self.gpu.context, bytes, |chunk| clear(chunk, stream))
    }

    /// The first of `count` tags that no word of any board has when the next launch starts.
    pub fn tags(&mut self, count: u32) -> Result<u32> {
        let stream = self.stream()?;
        let workspace = self.flight.workspace();
        if workspace.last_tag >= TAGS {
            workspace.boards.chunks().try_for_each(|chunk| clear(chunk, stream))?;
            workspace.last_tag = 0;
        }
        workspace.last_tag += count;
        Ok(workspace.last_tag - count + 1)
    }

    pub fn clear(&mut self, memory: &Memory) -> Result<()> {
        clear(memory, self.stream()?)
    }

    /// # Safety
    /// `range` must be scratch memory of this job.
    pub unsafe fn clear_scratch(&mut self, range: Range<u64>) -> Result<()> {
        let (stream, bytes) = (self.stream()? as _, (range.end - range.start) as usize);
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemsetD8Async(range.start, 0, bytes, stream)) }
    }

    /// The address of a copy of `data` that is made once and kept in `copy`.
    pub fn constant(&mut self, data: &[u8], copy: &OnceLock<Arc<Memory>>) -> Result<u64> {
        let memory = match copy.get() {
            Some(memory) => memory,
            None => {
                let memory = Arc::new(Memory::constant(&self.gpu.context, data)?);
                copy.get_or_init(|| memory)
            }
        };
        self.flight.workspace().constants.push(memory.clone());
        Ok(memory.address())
    }

    /// Sends `count` pieces of `size` bytes to `target`. `fill` gets the index of a first piece and
    /// room for a whole number of them. Its source is not read after this returns.
    pub fn upload(
        &mut self,
        target: u64,
        count: usize,
        size: usize,
        mut fill: impl FnMut(usize, &mut [u8]),
    ) -> Result<()> {
        let stream = self.stream()? as _;
        let staging = match &mut self.flight.workspace().staging {
            Some(staging) => staging,
            none => none.insert(Pinned::new(&self.gpu.context, STAGING_BYTES)?),
        };
        let mut done = 0;
        while done < count {
            if STAGING_BYTES - self.staged < size {
                // SAFETY: the stream was checked.
                unsafe { call!(cuStreamSynchronize(stream)) }?;
                self.staged = 0;
            }
            let bytes = ((STAGING_BYTES - self.staged) / size).min(count - done) * size;
            let to = target + (done * size) as u64;
            // SAFETY: the room lies in the staging memory, after all that earlier copies may still
            // be reading. The driver checks the target.
            unsafe {
                let room = std::slice::from_raw_parts_mut(staging.host().add(self.staged), bytes);
                fill(done, room);
                call!(cuMemcpyHtoDAsync_v2(to, room.as_ptr().cast(), bytes, stream))?;
            }
            self.staged = (self.staged + bytes).next_multiple_of(64);
            done += bytes / size;
        }
        Ok(())
    }

    /// The two fields of `Batch` in `cuda/common.cuh`. `items` must not be empty.
    pub fn batch<T: Pod>(&mut self, items: &[T]) -> Result<(T, u64)> {
        if let [only] = items {
            return Ok((*only, 0));
        }
        let (bytes, size) = (bytemuck::cast_slice::<T, u8>(items), size_of::<T>());
        let all = self.scratch(bytes.len())?;
        self.upload(all, items.len(), size, |first, room| {
            room.copy_from_slice(&bytes[first * size..][..room.len()]);
        })?;
        Ok((items[0], all))
    }

    /// Room for letters of `bytes` bytes in all, every one of which the kernels must post.
    pub fn mailbox(&mut self, bytes: usize) -> Result<Mailbox> {
        self.flight.open_mailbox(bytes).map(Mailbox)
    }

    /// # Safety
    /// `parameters` must be the kernel's one argument, and every address in it must be valid for
    /// what the kernel does with it under this `launch`.
    pub unsafe fn launch(
        &mut self,
        kernel: &Kernel,
        launch: Launch,
        mut parameters: impl Pod,
    ) -> Result<()> {
        let (stream, [x, y]) = (self.stream()? as _, launch.blocks);
        let (threads, shared) = (launch.threads, launch.shared_bytes as u32);
        let arguments = &mut (&raw mut parameters).cast();
        // SAFETY: the caller's promise. The driver copies the parameters before it returns.
        self.gpu.context.with_function(kernel, &self.current, |function| unsafe {
            call!(cuLaunchKernel(
                function,
                x,
                y,
                1,
                threads,
                1,
                1,
                shared,
                stream,
                arguments,
                null_mut()
            ))
        })
    }

    /// A launch whose blocks all run at once, so that they may wait for each other. False, with nothing
    /// queued, if the driver cannot promise that, as when MPS holds some multiprocessors back.
    ///
    /// # Safety
    /// As for [`Job::launch`].
    pub unsafe fn launch_together(
        &mut self,
        kernel: &Kernel,
        Launch { blocks: [x, y], threads, shared_bytes }: Launch,
        mut parameters: impl Pod,
    ) -> Result<bool> {
        let (stream, shared) = (self.stream()? as _, shared_bytes as u32);
        let arguments = &mut (&raw mut parameters).cast();
        // SAFETY: as in `launch`.
        let outcome = self.gpu.context.with_function(kernel, &self.current, |function| unsafe {
            call!(cuLaunchCooperativeKernel(
                function, x, y, 1, threads, 1, 1, shared, stream, arguments
            ))
        });
        match outcome {
            Err(Error::Driver {
                code: code::COOPERATIVE_LAUNCH_TOO_LARGE | code::NOT_SUPPORTED,
                ..
            }) => Ok(false),
            outcome => outcome.map(|()| true),
        }
    }

    /// Submits, waits, and reads the first letter.
    pub fn answer<T: Pod>(self) -> Result<T> {
        let mut flight = self.submit()?;
        flight.wait()?;
        Ok(flight.letter(0))
    }

    pub fn submit(mut self) -> Result<Flight> {
        if let (Schedule::Later(_), Some(stream)) = (self.schedule, self.flight.stream) {
            let event = &self.flight.workspace().event;
            event.record(stream)?;
            // An input may be freed on its own stream as soon as the handle is forgotten.
            self.producers.iter().try_for_each(|&producer| event.hold_back(producer))?;
            self.flight.marked = true;
        }
        self.flight.submitted = true;
        Ok(self.flight)
    }
}

/// The device address of a job's mailbox.
#[derive(Clone, Copy)]
pub(crate) struct Mailbox(u64);

impl Mailbox {
    /// Where the letter goes that [`Flight::letter`] reads at `offset`.
    pub fn at(self, offset: usize) -> u64 {
        self.0 + 2 * offset as u64
    }
}

fn clear(memory: &Memory, stream: StreamHandle) -> Result<()> {
    // SAFETY: the range is exactly the allocation.
    unsafe { call!(cuMemsetD8Async(memory.address(), 0, memory.bytes(), stream as _)) }
}
