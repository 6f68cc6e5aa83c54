//! Everything that talks to the CUDA driver; no other module names cudarc.
//!
//! A [`Gpu`] starts a [`Job`], which queues copies and kernels on one stream and becomes a
//! [`Flight`] that can be waited for. Each job in flight has a workspace of its own, so jobs on
//! different streams share nothing that they write.

mod context;
mod driver;
mod flight;
pub(crate) mod interop;
mod job;
mod memory;
mod module;
mod pointer;
mod workspace;

use std::sync::Arc;

use context::Context;
pub(crate) use flight::Flight;
pub(crate) use job::{Job, Launch, Mailbox};
pub(crate) use memory::Memory;
pub(crate) use module::Kernel;
use workspace::Pool;

use crate::{Error, Result, Stream};

/// A `CUstream`, as a number so that it can cross threads.
pub(crate) type StreamHandle = usize;

pub(crate) struct Gpu {
    context: Arc<Context>,
    pool: Arc<Pool>,
    shape: Option<Shape>,
}

/// How the counting kernels spread over the GPU.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub threads: u32,
    pub blocks_per_multiprocessor: u32,
}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<Self> {
        let shape = Shape::from_environment()?;
        Ok(Self { context: Context::open(ordinal)?, pool: Arc::default(), shape })
    }

    pub fn ordinal(&self) -> usize {
        self.context.ordinal
    }

    pub fn description(&self) -> &str {
        &self.context.description
    }

    pub fn stream(&self) -> Stream<'_> {
        // SAFETY: the context keeps its stream.
        unsafe { Stream::from_raw(self.context.stream) }
    }

    pub fn multiprocessors(&self) -> u32 {
        self.context.multiprocessors
    }

    /// How many blocks, each filling a multiprocessor, [`Job::launch_together`] can take.
    pub fn blocks_together(&self) -> u32 {
        if self.context.cooperates { self.context.multiprocessors } else { 0 }
    }

    /// The blocks that `shape` asks for on this GPU.
    pub fn blocks(&self, shape: Shape) -> u32 {
        self.context.multiprocessors * shape.blocks_per_multiprocessor
    }

    /// The shared memory that a launch may ask for, leaving room for a kernel's fixed part.
    pub fn shared_bytes(&self) -> usize {
        self.context.shared_bytes - 1024
    }

    /// The job's own choice, unless `ROTVOTE_LAUNCH` overrides it.
    pub fn shape(&self, usual: Shape) -> Shape {
        self.shape.unwrap_or(usual)
    }

    pub fn workspace_bytes(&self) -> usize {
        self.context.workspace_bytes()
    }

    /// Memory for the caller to keep.
    pub fn output(&self, bytes: usize) -> Result<Memory> {
        Memory::output(&self.context, bytes)
    }
}

impl Shape {
    fn from_environment() -> Result<Option<Self>> {
        let Ok(text) = std::env::var("ROTVOTE_LAUNCH") else { return Ok(None) };
        let shape = text.split_once('x').and_then(|(blocks, threads)| {
            let (blocks, threads) = (blocks.parse().ok()?, threads.parse().ok()?);
            ((1..=64).contains(&blocks) && (64..=1024).contains(&threads) && threads % 64 == 0)
                .then_some(Self { threads, blocks_per_multiprocessor: blocks })
        });
        let expected = "expected BLOCKSxTHREADS such as 2x512, with up to 64 blocks and a \
                        multiple of 64 threads up to 1024";
        shape
            .map(Some)
            .ok_or_else(|| Error::input("ROTVOTE_LAUNCH", format!("{text:?}; {expected}")))
    }
}
