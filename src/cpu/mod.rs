//! The CPU back end's threads, instruction set and scratch memory.

mod scratch;
mod team;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::Level;
use rayon::ThreadPool;
pub(crate) use scratch::Scratch;
use scratch::reserve;
use team::{Team, stride};

use crate::Result;

pub(crate) struct Cpu {
    pub level: Level,
    /// Started by the first job that is worth sharing; `None` if threads cannot be had.
    pool: OnceLock<Option<ThreadPool>>,
    scratch: Vec<u64>,
}

impl Cpu {
    pub fn new(level: Level) -> Self {
        Self { level, pool: OnceLock::new(), scratch: Vec::new() }
    }

    pub fn description(&self) -> String {
        let level = format!("{:?}", self.level);
        format!("{}, {}", std::env::consts::ARCH, level.split('(').next().unwrap_or_default())
    }

    pub fn workspace_bytes(&self) -> usize {
        size_of_val(self.scratch.as_slice())
    }

    /// Runs `work` on every task, in no fixed order.
    pub fn for_each<T>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) + Sync,
    ) {
        let team = Team::of(&self.pool, tasks.len());
        team.run(std::iter::repeat_n((), team.size), tasks, |(), task| work(task));
    }

    /// What `work` returns for each task, in their order.
    pub fn map<T: Send, U: Default + Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> U + Sync,
    ) -> Vec<U> {
        let mut results: Vec<_> = std::iter::repeat_with(U::default).take(tasks.len()).collect();
        self.for_each(tasks.zip(&mut results), |(task, result)| *result = work(task));
        results
    }

    /// Lends `work` at least `bytes` bytes of zeros.
    pub fn with_scratch<T>(
        &mut self,
        bytes: usize,
        work: impl FnOnce(&Self, &mut Scratch) -> Result<T>,
    ) -> Result<T> {
        reserve(&mut self.scratch, bytes)?;
        let mut words = std::mem::take(&mut self.scratch);
        let outcome = work(self, &mut Scratch(&mut words));
        self.scratch = words;
        outcome
    }

    /// Gives each thread `bins` counters for `work` to add to, and returns their sums.
    pub fn count<T>(
        &mut self,
        bins: usize,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(&mut [u32], T) + Sync,
    ) -> Result<&[u32]> {
        let team = Team::of(&self.pool, tasks.len());
        let counters = stride(bins) * team.size;
        reserve(&mut self.scratch, 4 * counters)?;
        let room = Scratch(&mut self.scratch).take(counters);
        Ok(team.count(room, bins, tasks, work))
    }

    /// The room that [`Cpu::count_in`] can use. Beyond eight threads, adding up their counters would
    /// cost more than sharing the work saves.
    pub fn counters(&self, bins: usize) -> usize {
        stride(bins) * Team::of(&self.pool, 8).size
    }

    /// [`Cpu::count`] in the caller's `room`.
    pub fn count_in<'r, T>(
        &self,
        room: &'r mut [u32],
        bins: usize,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(&mut [u32], T) + Sync,
    ) -> &'r [u32] {
        let team = Team::of(&self.pool, tasks.len().min(room.len() / stride(bins)));
        room[..stride(bins) * team.size].fill(0);
        team.count(room, bins, tasks, work)
    }
}

/// `range` in consecutive pieces of at most `size`.
pub(crate) fn pieces(range: Range<u32>, size: u32) -> impl ExactSizeIterator<Item = Range<u32>> {
    range.clone().step_by(size as usize).map(move |start| start..range.end.min(start + size))
}
