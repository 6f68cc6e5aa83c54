//! The threads that share one list of tasks.

use std::sync::{Mutex, OnceLock, PoisonError};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// The gap keeps two threads' counters off one cache line.
pub(super) fn stride(bins: usize) -> usize {
    bins + 32
}

/// The calling thread and its helpers.
pub(super) struct Team<'a> {
    /// `None` where the caller is itself a rayon thread, whose pool is then used.
    pool: Option<&'a ThreadPool>,
    pub size: usize,
}

impl<'a> Team<'a> {
    /// The engine has a pool of its own, because merely using rayon's global one fixes its size.
    pub fn of(own: &'a OnceLock<Option<ThreadPool>>, tasks: usize) -> Self {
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

    /// `room` starts with zeros for every thread.
    pub fn count<'r, T>(
        &self,
        room: &'r mut [u32],
        bins: usize,
        tasks: impl Iterator<Item = T> + Send,
        work: impl Fn(&mut [u32], T) + Sync,
    ) -> &'r [u32] {
        let room = &mut room[..stride(bins) * self.size];
        self.run(room.chunks_mut(stride(bins)), tasks, |counts, task| {
            work(&mut counts[..bins], task)
        });
        let (totals, others) = room.split_at_mut(stride(bins));
        for counts in others.chunks(stride(bins)) {
            totals
                .iter_mut()
                .zip(counts)
                .for_each(|(total, count)| *total = total.wrapping_add(*count));
        }
        &totals[..bins]
    }

    /// One thread to each of `states` takes tasks until none is left. The caller is the first, so
    /// work starts before any helper has woken.
    pub fn run<S: Send, T>(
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
