//! The CPU back end's threads, instruction set and scratch memory.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use fearless_simd::Level;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Result;
use crate::array::zeroed;

pub(crate) struct Cpu {
    pub level: Level,
    /// Started by the first job that is worth sharing; `None` if threads cannot be had.
    pool: OnceLock<Option<ThreadPool>>,
    scratch: Vec<u32>,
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

    /// Gives each thread `bins` counters for `work` to add to, and returns their sums.
    pub fn count<T>(
        &mut self,
        bins: usize,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(&mut [u32], T) + Sync,
    ) -> Result<&[u32]> {
        let team = Team::of(&self.pool, tasks.len());
        // The gap keeps two threads' counters off one cache line.
        let stride = bins + 32;
        if self.scratch.len() < stride * team.size {
            self.scratch = zeroed(stride * team.size)?;
        }
        let scratch = &mut self.scratch[..stride * team.size];
        scratch.fill(0);
        team.run(scratch.chunks_mut(stride), tasks, |counts, task| work(&mut counts[..bins], task));

        let (totals, others) = scratch.split_at_mut(stride);
        for counts in others.chunks(stride) {
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        Ok(&totals[..bins])
    }
}

/// `range` in consecutive pieces of at most `size`.
pub(crate) fn pieces(range: Range<u32>, size: u32) -> impl ExactSizeIterator<Item = Range<u32>> {
    range.clone().step_by(size as usize).map(move |start| start..range.end.min(start + size))
}

/// The calling thread and its helpers.
struct Team<'a> {
    /// `None` where the caller is itself a rayon thread, whose pool is then used.
    pool: Option<&'a ThreadPool>,
    size: usize,
}

impl<'a> Team<'a> {
    /// The engine has a pool of its own, because merely using rayon's global one fixes its size.
    fn of(own: &'a OnceLock<Option<ThreadPool>>, tasks: usize) -> Self {
        if tasks <= 1 {
            return Self { pool: None, size: 1 };
        }
        if rayon::current_thread_index().is_some() {
            return Self { pool: None, size: rayon::current_num_threads().min(tasks) };
        }
        let start =
            || ThreadPoolBuilder::new().thread_name(|i| format!("rotvote-{i}")).build().ok();
        let pool = own.get_or_init(start).as_ref();
        Self { pool, size: pool.map_or(1, ThreadPool::current_num_threads).min(tasks) }
    }

    /// One thread to each of `states` takes tasks until none is left. The caller is the first, so
    /// work starts before any helper has woken.
    fn run<S: Send, T>(
        &self,
        mut states: impl Iterator<Item = S>,
        tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(&mut S, T) + Sync,
    ) {
        let tasks = Mutex::new(tasks);
        let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        let serve =
            &|mut state: S| std::iter::from_fn(next).for_each(|task| work(&mut state, task));
        let Some(own) = states.next() else { return };
        match self.pool {
            _ if self.size == 1 => serve(own),
            Some(pool) => pool.in_place_scope(|scope| spread(scope, own, states, serve)),
            None => rayon::in_place_scope(|scope| spread(scope, own, states, serve)),
        }
    }
}

fn spread<'scope, S: Send + 'scope>(
    scope: &rayon::Scope<'scope>,
    own: S,
    others: impl Iterator<Item = S>,
    serve: &'scope (impl Fn(S) + Sync),
) {
    others.for_each(|state| scope.spawn(move |_| serve(state)));
    serve(own);
}
