//! Waits for a queued job and reads its answer.
//!
//! Kernels post small answers straight into pinned host memory, as `post` in `cuda/common.cuh`
//! describes. Watching that memory is several microseconds quicker than a copy and a stream wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use bytemuck::Pod;

use super::context::Context;
use super::driver::call;
use super::memory::{self, Pinned};
use super::workspace::{Pool, Workspace};
use super::{Gpu, StreamHandle};
use crate::{Error, Result};

/// After this long the driver does the waiting: it also reports faults, and flushes on Windows.
const WATCH: Duration = Duration::from_micros(200);

/// Work on a stream, with the workspace that it uses. Dropping it waits.
pub(crate) struct Flight {
    context: Arc<Context>,
    pool: Arc<Pool>,
    workspace: Option<Workspace>,
    /// Set once something is queued.
    pub(super) stream: Option<StreamHandle>,
    /// Every kernel was queued, so every letter will come.
    pub(super) submitted: bool,
    /// The workspace's event marks the end, so later work on the stream is not waited for.
    pub(super) marked: bool,
    words: usize,
    outcome: Option<Result<()>>,
}

impl Flight {
    pub(super) fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            workspace: Some(gpu.pool.take(&gpu.context)?),
            context: gpu.context.clone(),
            pool: gpu.pool.clone(),
            stream: None,
            submitted: false,
            marked: false,
            words: 0,
            outcome: None,
        })
    }

    pub(super) fn workspace(&mut self) -> &mut Workspace {
        self.workspace.as_mut().expect("taken only on drop")
    }

    pub(super) fn open_mailbox(&mut self, bytes: usize) -> Result<u64> {
        assert_eq!(self.words, 0, "a job has one mailbox");
        let (context, needed) = (&self.context, 2 * bytes);
        let slot = &mut self.workspace.as_mut().expect("taken only on drop").mailbox;
        let address = match slot {
            Some(mailbox) if mailbox.bytes >= needed => mailbox.address,
            _ => slot.insert(Pinned::new(context, needed.max(4096))?).address,
        };
        self.words = bytes / 4;
        self.mail().iter().for_each(|word| word.store(0, Ordering::Release));
        Ok(address)
    }

    fn mail(&self) -> &[AtomicU64] {
        let mailbox = self.workspace.as_ref().and_then(|workspace| workspace.mailbox.as_ref());
        // SAFETY: the mailbox is page-aligned, has room for `words`, and lives as long as `self`.
        // The GPU writes each word whole.
        mailbox.map_or(&[], |mailbox| unsafe {
            std::slice::from_raw_parts(mailbox.host().cast(), self.words)
        })
    }

    /// Whether every word arrives within `patience`.
    fn watch(&self, patience: Duration) -> bool {
        let start = Instant::now();
        for word in self.mail() {
            while word.load(Ordering::Acquire) == 0 {
                if start.elapsed() >= patience {
                    return false;
                }
                std::hint::spin_loop();
            }
        }
        self.words != 0
    }

    /// Whether [`Flight::wait`] would return at once. Only for jobs that were queued for later.
    pub fn is_ready(&self) -> bool {
        let (true, Some(workspace)) = (self.marked, &self.workspace) else { return true };
        self.watch(Duration::ZERO)
            || self.context.enter().map_or(true, |_current| workspace.event.has_ended())
    }

    pub fn wait(&mut self) -> Result<()> {
        if self.outcome.is_none() {
            self.outcome = Some(self.wait_once());
        }
        self.outcome.clone().unwrap_or(Ok(()))
    }

    fn wait_once(&mut self) -> Result<()> {
        let Some(stream) = self.stream else { return Ok(()) };
        if self.submitted && self.watch(WATCH) {
            return Ok(());
        }
        let _current = self.context.enter()?;
        if self.marked {
            self.workspace().event.wait()?;
        } else {
            // SAFETY: the call that queued the job has not returned, so the stream is borrowed.
            unsafe { call!(cuStreamSynchronize(stream as _)) }?;
        }
        if self.submitted && self.words != 0 && !self.watch(WATCH) {
            let description = "the kernel ended without an answer".into();
            return Err(Error::Driver { call: "cuLaunchKernel", code: 999, description });
        }
        Ok(())
    }

    /// The letter that starts `offset` bytes into the mail. Call it after [`Flight::wait`].
    pub fn letter<T: Pod>(&self, offset: usize) -> T {
        let mut letter = T::zeroed();
        let words = bytemuck::bytes_of_mut(&mut letter).chunks_exact_mut(4);
        for (bytes, word) in words.zip(&self.mail()[offset / 4..]) {
            bytes.copy_from_slice(&(word.load(Ordering::Acquire) as u32).to_ne_bytes());
        }
        letter
    }

    /// Copies from the job's scratch memory. Call it after [`Flight::wait`].
    pub fn download(&self, address: u64, out: &mut [u8]) -> Result<()> {
        memory::download(&self.context, address, out)
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        // After a failure, or half a job, its zeroed memory may not be zero, so it is not used again.
        let whole = self.submitted || self.stream.is_none();
        if let (Ok(()), true, Some(workspace)) = (self.wait(), whole, self.workspace.take()) {
            self.pool.give_back(workspace);
        }
    }
}
