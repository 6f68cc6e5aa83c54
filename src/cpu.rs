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
        let counters = stride(bins) * Team::of(&self.pool, tasks.len()).size;
        reserve(&mut self.scratch, 4 * counters)?;
        let room = Scratch(&mut self.scratch).take(counters);
        Ok(Team::of(&self.pool, tasks.len()).count(room, bins, tasks, work))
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

/// The gap keeps two threads' counters off one cache line.
fn stride(bins: usize) -> usize {
    bins + 32
}

/// Makes the first `bytes` bytes of `words` zero, and grows it if need be.
fn reserve(words: &mut Vec<u64>, bytes: usize) -> Result<()> {
    match words.get_mut(..bytes.div_ceil(8)) {
        Some(words) => words.fill(0),
        None => *words = zeroed(bytes.div_ceil(8))?,
    }
    Ok(())
}

/// Memory to be handed out piece by piece.
pub(crate) struct Scratch<'a>(&'a mut [u64]);

impl<'a> Scratch<'a> {
    pub fn take<T: bytemuck::Pod>(&mut self, len: usize) -> &'a mut [T] {
        let (bytes, piece) = (len * size_of::<T>(), std::mem::take(&mut self.0));
        let (piece, rest) = piece.split_at_mut(bytes.div_ceil(8));
        self.0 = rest;
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<u64, u8>(piece)[..bytes])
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

    /// `room` starts with zeros for every thread.
    fn count<'r, T>(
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

#[cfg(test)]
mod tests {
    use fearless_simd::Level;
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::Cpu;
    use crate::engine::Backend;
    use crate::{Classic, DirectionOptions, Engine, Matches, PairVotes, Sphere};

    /// Every instruction set that this machine can run, the portable code first.
    fn levels() -> Vec<Level> {
        let best = Level::new();
        let mut levels = vec![Level::fallback(), Level::baseline(), best];
        #[cfg(target_arch = "x86_64")]
        levels.extend(
            [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)].iter().flatten(),
        );
        levels
    }

    #[test]
    fn every_instruction_set_gives_the_portable_code_s_bits() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let points: Vec<[f32; 3]> = (0..300).map(|_| rng.random()).collect();
        let pairs: Vec<[u32; 2]> =
            (0..3000).map(|_| [0; 2].map(|_| rng.random_range(0..300))).collect();
        let angles: Vec<f32> = (0..3000).map(|_| rng.random_range(-0.5..3.5)).collect();
        let votes = PairVotes::new(&points, &pairs, &angles).unwrap();
        let sphere = Sphere::fibonacci(5000).unwrap();
        let classic = Classic::default().steps(37).sphere(sphere.clone()).keep_counts(true);
        let options = DirectionOptions::default().classic(classic).subsample(1001);

        let flat: Vec<_> = points.iter().map(|&[x, y, z]| [x, y, 0.01 * z]).collect();
        let rise = |&[i, j]: &[u32; 2]| {
            let [x, y, z] = [0, 1, 2].map(|k| points[i as usize][k] - points[j as usize][k]);
            x.hypot(y).atan2(z)
        };
        let noisy: Vec<_> =
            pairs.iter().zip(&angles).map(|(pair, noise)| rise(pair) + 0.01 * noise).collect();
        let (cones, matches) = (
            PairVotes::new(&points, &pairs, &noisy).unwrap(),
            Matches::new(&points, &points).unwrap(),
        );

        let outputs = levels().into_iter().map(|level| {
            let mut engine = Engine::new(Backend::Cpu(Cpu::new(level)));
            let candidates = engine.candidates(&votes, 37).unwrap();
            let counts = engine.sphere_counts(&candidates, &sphere, 0.03).unwrap();
            let bits: Vec<u32> = bytemuck::cast_vec(candidates.to_vec::<f32>().unwrap());
            let fits = (
                engine.direction(&cones, &Default::default()).unwrap().results[0],
                engine.plane(&flat, &Default::default()).unwrap().results[0],
                engine.rotation(&matches, &Default::default()).unwrap().results[0],
            );
            (
                engine.direction(&votes, &options).unwrap(),
                bits,
                counts.to_vec::<u32>().unwrap(),
                fits,
            )
        });
        let outputs: Vec<_> = outputs.collect();
        assert!(outputs[0].0.best().is_some());
        assert!(outputs.iter().all(|output| *output == outputs[0]));
    }
}
