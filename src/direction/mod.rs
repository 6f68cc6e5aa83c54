//! Direction voting.
//!
//! A pair and an angle say that the wanted direction lies on a cone about the pair's axis. Classic
//! voting draws a subsample of the pairs, steps round each one's cone, counts the candidates near
//! each point of a sphere, and answers with the point that has the most.

pub(crate) mod classic;
pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod ring;

pub use classic::Classic;
use classic::Election;

use crate::engine::Backend;
use crate::random::Key;
use crate::schedule::Schedule;
use crate::votes::Ballot;
use crate::{Buffer, Engine, Found, PairVotes, Pending, Queue, Result, limits};

/// Settings of [`Engine::direction`].
#[derive(Clone, Debug, PartialEq)]
pub struct DirectionOptions {
    classic: Classic,
    subsample: usize,
    seed: u64,
}

impl Default for DirectionOptions {
    fn default() -> Self {
        Self { classic: Classic::default(), subsample: 10_000, seed: 0 }
    }
}

impl DirectionOptions {
    /// Votes by the classic method, with these settings.
    #[must_use]
    pub fn classic(self, classic: Classic) -> Self {
        Self { classic, ..self }
    }

    /// The most pairs that vote, drawn without replacement; 10,000 by default. `usize::MAX` takes all.
    #[must_use]
    pub fn subsample(self, subsample: usize) -> Self {
        Self { subsample, ..self }
    }

    /// Chooses the subsample; 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

/// A direction that the votes agree on.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mode {
    /// A unit vector.
    pub direction: [f64; 3],
    /// From 0 to 1, higher is better: the winner's count over the number of usable votes, at most 1.
    /// Scores are comparable between calls with the same settings.
    pub score: f64,
    /// Another direction did about as well: one that is more than 10°, and more than twice the
    /// tolerance, away has at least 90% of the winner's count.
    pub ambiguous: bool,
}

impl Engine {
    /// The direction that most votes agree on.
    ///
    /// On a GPU this is one kernel launch, which stores no candidates and returns only the answer.
    pub fn direction(
        &mut self,
        votes: &PairVotes,
        options: &DirectionOptions,
    ) -> Result<Found<Mode>> {
        start(self, std::slice::from_ref(votes), options, Schedule::Now)?.single().wait()
    }

    /// [`Engine::direction`] for many objects at once. Each item is what the single call would
    /// return, so bad input fails only its own item; bad options or a device failure fail the call.
    pub fn direction_batch(
        &mut self,
        votes: &[PairVotes],
        options: &DirectionOptions,
    ) -> Result<Vec<Result<Found<Mode>>>> {
        start(self, votes, options, Schedule::Now)?.wait()
    }

    /// `steps` directions round the cone of every pair, as `f32` in the shape `[pairs, steps, 3]`.
    /// The candidates of a skipped vote are zero.
    ///
    /// With [`Engine::subsample`] and [`Engine::sphere_counts`] this gives exactly the counts of the
    /// fused job:
    ///
    /// ```
    /// # use rotvote::*;
    /// # let (points, pairs, angles) = ([[0.0f32; 3], [0.0, 1.0, 0.0]], [[1u32, 0]], [0.0f32]);
    /// # let mut engine = Engine::auto()?;
    /// let pairs = engine.subsample(&pairs, 10_000, 0)?;
    /// let angles = engine.subsample(&angles, 10_000, 0)?;
    /// let candidates = engine.candidates(&PairVotes::new(&points, &pairs, &angles)?, 72)?;
    /// let counts = engine.sphere_counts(&candidates, &Sphere::default(), 1.5f64.to_radians())?;
    /// # assert_eq!(counts.to_vec::<u32>()?[0], 72);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn candidates(&mut self, votes: &PairVotes, steps: usize) -> Result<Buffer> {
        let phases = self.tables.phases(steps)?;
        let ballot = Ballot::of_pairs(votes, usize::MAX, Key::new(0));
        limits::check(
            "pairs",
            (ballot.drawn as usize).saturating_mul(steps),
            "candidates",
            limits::ROWS,
        )?;
        match &mut self.backend {
            Backend::Cpu(cpu) => cpu::candidates(cpu, &ballot, &phases),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::candidates(gpu, &ballot, &phases),
        }
    }
}

impl Queue<'_, '_> {
    /// Starts [`Engine::direction`].
    pub fn direction<'a>(
        &mut self,
        votes: &PairVotes<'a>,
        options: &DirectionOptions,
    ) -> Result<Pending<'a, Found<Mode>>> {
        self.direction_batch(std::slice::from_ref(votes), options).map(Pending::single)
    }

    /// Starts [`Engine::direction_batch`].
    pub fn direction_batch<'a>(
        &mut self,
        votes: &[PairVotes<'a>],
        options: &DirectionOptions,
    ) -> Result<Pending<'a, Vec<Result<Found<Mode>>>>> {
        let schedule = self.schedule();
        start(self.engine, votes, options, schedule)
    }
}

#[cfg_attr(not(feature = "cuda"), allow(unused_variables))]
fn start<'a>(
    engine: &mut Engine,
    votes: &[PairVotes<'a>],
    options: &DirectionOptions,
    schedule: Schedule,
) -> Result<Pending<'a, Vec<Result<Found<Mode>>>>> {
    let subsample = options.subsample.min(limits::ROWS);
    limits::check_positive("subsample", subsample, "pairs", limits::ROWS)?;
    let election = Election::new(&mut engine.tables, &options.classic, false)?;
    let key = Key::new(options.seed);
    let ballots = votes.iter().map(|votes| Ballot::of_pairs(votes, subsample, key));

    match &mut engine.backend {
        Backend::Cpu(cpu) => {
            Ok(Pending::ready(ballots.map(|ballot| cpu::elect(cpu, &election, &ballot)).collect()))
        }
        #[cfg(feature = "cuda")]
        Backend::Cuda(gpu) => cuda::start(gpu, election, ballots.map(Ok), schedule),
    }
}
