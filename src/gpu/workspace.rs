//! The memory that one job works in, kept for the next job when it ends.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::context::Context;
use super::memory::{Event, Memory, Pinned};
use crate::Result;

/// Device memory handed out piece by piece, and taken back all at once.
#[derive(Default)]
pub(super) struct Arena {
    /// Each with the bytes taken from it.
    chunks: Vec<(Memory, usize)>,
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
        let fits = self.chunks.iter().position(|(chunk, used)| chunk.bytes() - used >= bytes);
        let index = match fits {
            Some(index) => index,
            None => {
                // Outgrown chunks would pile up under ever larger jobs. But freeing one waits for
                // the whole GPU, so small ones stay, and the headroom makes it rare.
                self.chunks.retain(|(chunk, used)| *used != 0 || chunk.bytes() <= 1 << 20);
                let size = (bytes + bytes / 8).max(64 << 10).next_multiple_of(256);
                let chunk = Memory::workspace(context, size)?;
                prepare(&chunk)?;
                self.chunks.push((chunk, 0));
                self.chunks.len() - 1
            }
        };
        let (chunk, used) = &mut self.chunks[index];
        Ok(chunk.address() + std::mem::replace(used, *used + bytes) as u64)
    }

    pub fn chunks(&self) -> impl Iterator<Item = &Memory> {
        self.chunks.iter().map(|(chunk, _)| chunk)
    }

    fn reset(&mut self) {
        self.chunks.iter_mut().for_each(|(_, used)| *used = 0);
    }
}

pub(super) struct Workspace {
    /// Older workspaces have lower numbers.
    number: usize,
    pub scratch: Arena,
    /// Kernels leave this all zero again, which saves clearing it for each launch.
    pub zeroed: Arena,
    /// Words that blocks pass to each other, none with a tag above `last_tag`.
    pub boards: Arena,
    pub last_tag: u32,
    /// Host inputs pass through here on their way to `scratch`.
    pub staging: Option<Pinned>,
    pub mailbox: Option<Pinned>,
    pub event: Event,
    /// Tables that the job in flight reads, in case the engine forgets them meanwhile.
    pub constants: Vec<Arc<Memory>>,
}

/// The workspaces that no job is using. The oldest goes out first, so that the two halves of a job do not
/// swap theirs and grow both.
#[derive(Default)]
pub(super) struct Pool {
    idle: Mutex<Vec<Workspace>>,
    made: AtomicUsize,
}

impl Pool {
    pub fn take(&self, context: &Arc<Context>) -> Result<Workspace> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let Some(mut workspace) = idle else {
            return Ok(Workspace {
                number: self.made.fetch_add(1, Ordering::Relaxed),
                scratch: Arena::default(),
                zeroed: Arena::default(),
                boards: Arena::default(),
                last_tag: 0,
                staging: None,
                mailbox: None,
                event: Event::new(context)?,
                constants: Vec::new(),
            });
        };
        workspace.scratch.reset();
        workspace.zeroed.reset();
        workspace.boards.reset();
        Ok(workspace)
    }

    pub fn give_back(&self, mut workspace: Workspace) {
        workspace.constants.clear();
        let mut idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let place = idle.partition_point(|other| other.number > workspace.number);
        idle.insert(place, workspace);
    }
}
