//! The memory that one job works in, kept for the next job when it ends.

use std::sync::{Arc, Mutex, PoisonError};

use super::context::Context;
use super::memory::{Event, Memory, Pinned};
use crate::Result;

/// Device memory handed out piece by piece, and taken back all at once.
#[derive(Default)]
pub(super) struct Arena {
    chunks: Vec<Memory>,
    /// Bytes taken from the last chunk.
    used: usize,
    /// The least size of the next chunk.
    wanted: usize,
}

impl Arena {
    /// The address of `bytes` bytes. `prepare` sees each chunk that has to be allocated.
    pub fn take(
        &mut self,
        context: &Arc<Context>,
        bytes: usize,
        prepare: impl FnOnce(&Memory) -> Result<()>,
    ) -> Result<u64> {
        let bytes = bytes.max(1).next_multiple_of(256);
        if self.chunks.last().is_none_or(|chunk| chunk.bytes() - self.used < bytes) {
            let size = bytes.max(std::mem::take(&mut self.wanted)).max(64 << 10);
            let chunk = Memory::workspace(context, size)?;
            prepare(&chunk)?;
            self.chunks.push(chunk);
            self.used = 0;
        }
        self.used += bytes;
        Ok(self.chunks[self.chunks.len() - 1].address() + (self.used - bytes) as u64)
    }

    /// Takes everything back. Several chunks give way to one of their total size.
    fn reset(&mut self) {
        if self.chunks.len() > 1 {
            self.wanted = self.chunks.drain(..).map(|chunk| chunk.bytes()).sum();
        }
        self.used = 0;
    }
}

pub(super) struct Workspace {
    pub scratch: Arena,
    /// Kernels leave this all zero again, which saves clearing it for each launch.
    pub zeroed: Arena,
    /// Host inputs pass through here on their way to `scratch`.
    pub staging: Option<Pinned>,
    pub mailbox: Option<Pinned>,
    pub event: Event,
    /// Tables that the job in flight reads, in case the engine forgets them meanwhile.
    pub constants: Vec<Arc<Memory>>,
}

/// The workspaces that no job is using.
#[derive(Default)]
pub(super) struct Pool(Mutex<Vec<Workspace>>);

impl Pool {
    pub fn take(&self, context: &Arc<Context>) -> Result<Workspace> {
        let idle = self.0.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let Some(mut workspace) = idle else {
            return Ok(Workspace {
                scratch: Arena::default(),
                zeroed: Arena::default(),
                staging: None,
                mailbox: None,
                event: Event::new(context)?,
                constants: Vec::new(),
            });
        };
        workspace.scratch.reset();
        workspace.zeroed.reset();
        Ok(workspace)
    }

    pub fn give_back(&self, mut workspace: Workspace) {
        workspace.constants.clear();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(workspace);
    }
}
