//! Direction voting.
//!
//! A pair and an angle say that the wanted direction lies on a cone about the pair's axis. This job
//! draws the votes and hands them to [`crate::cone`], or to [`crate::classic`] on request.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod modes;

use crate::classic::{self, Election};
use crate::cone::{Cap, Search};
use crate::engine::Backend;
use crate::fit::verdict;
use crate::random::Key;
use crate::schedule::Schedule;
use crate::votes::Ballot;
use crate::{Classic, Engine, Found, Mode, PairVotes, Pending, Queue, Result, limits};

/// Settings of [`Engine::direction`]. The defaults need no tuning from 0.2° to 8° of noise.
#[derive(Clone, Debug, PartialEq)]
pub struct DirectionOptions {
    classic: Option<Classic>,
    subsample: usize,
    seed: u64,
    top: usize,
    cap: Option<Cap>,
    axial: bool,
    noise: Option<f64>,
    equal_mass: bool,
}

impl Default for DirectionOptions {
    fn default() -> Self {
        Self {
            classic: None,
            subsample: 10_000,
            seed: 0,
            top: 1,
            cap: None,
            axial: false,
            noise: None,
            equal_mass: false,
        }
    }
}

impl DirectionOptions {
    /// Votes by the classic method instead of with cones. It gives one mode whatever `top` is, and
    /// `near`, `axial`, `noise` and `equal_mass` are errors with it.
    #[must_use]
    pub fn classic(self, classic: Classic) -> Self {
        Self { classic: Some(classic), ..self }
    }

    /// The most votes that count, drawn without replacement; 10,000 by default. `usize::MAX` takes all.
    #[must_use]
    pub fn subsample(self, subsample: usize) -> Self {
        Self { subsample, ..self }
    }

    /// Chooses the subsample; 0 by default.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most modes to return; 1 by default, and never more than 32. Each costs about a call.
    #[must_use]
    pub fn top(self, top: usize) -> Self {
        Self { top, ..self }
    }

    /// Looks only `within` this many radians of `direction`, such as gravity. Its length is ignored.
    #[must_use]
    pub fn near(self, direction: [f64; 3], within: f64) -> Self {
        Self { cap: Some(Cap { centre: direction, radius: within }), ..self }
    }

    /// Makes `d` and `−d` one mode, which θ and π − θ both vote for. It is returned on the side of
    /// `near`, or else with its largest component positive.
    #[must_use]
    pub fn axial(self, axial: bool) -> Self {
        Self { axial, ..self }
    }

    /// The standard deviation of the inliers' angles, in radians. By default it comes from the data.
    #[must_use]
    pub fn noise(self, noise: f64) -> Self {
        Self { noise: Some(noise), ..self }
    }

    /// Divides each weight by `max(sin θ, 0.1)`, so that a wide cone does not outvote a narrow one
    /// merely by being longer. Use it on a network's output, whose wrong angles crowd round 90°. It is
    /// off by default because it does harm where they are uniform.
    #[must_use]
    pub fn equal_mass(self, equal_mass: bool) -> Self {
        Self { equal_mass, ..self }
    }
}

impl Engine {
    /// The directions that the votes agree on, best first; none if nothing stands out from chance.
    ///
    /// On a GPU every stage runs there, and only the answer comes back.
    ///
    /// ```
    /// # use rotvote::*;
    /// // The normals of walls are at right angles to up. Every third is of something else.
    /// let normal = |k: i32| [f64::from(k).cos(), f64::from(k).sin(), if k % 3 == 0 { f64::from(k * k).sin() } else { 0.0 }];
    /// let (normals, angles): (Vec<_>, _) = ((0..300).map(normal).collect(), [90f64.to_radians(); 300]);
    /// let options = DirectionOptions::default().near([0.0, 0.2, 1.0], 30f64.to_radians());
    /// let found = Engine::auto()?.direction(&PairVotes::from_axes(&normals, &angles)?, &options)?;
    /// let up = found.best().expect("two thirds agree");
    /// assert!(up.direction[2] > 0.999_999 && up.support > 0.6);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn direction(
        &mut self,
        votes: &PairVotes,
        options: &DirectionOptions,
    ) -> Result<Found<Mode>> {
        start(self, std::slice::from_ref(votes), options, Schedule::Now)?.single().wait()
    }

    /// [`Engine::direction`] for many objects at once. Each item is what the single call would
    /// return, so bad input fails only its own item; bad options or a device failure fail the call.
    ///
    /// ```
    /// # use rotvote::*;
    /// let axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    /// let degrees = [90f64, 0.0, 90.0];
    /// let radians = degrees.map(f64::to_radians);
    /// let votes = [PairVotes::from_axes(&axes, &radians)?, PairVotes::from_axes(&axes, &degrees)?];
    /// let found = Engine::auto()?.direction_batch(&votes, &DirectionOptions::default())?;
    /// assert!(found[0].as_ref().is_ok_and(|found| found.best().is_some()));
    /// assert!(matches!(found[1], Err(Error::Input { argument: "angles", row: Some(0), .. })));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn direction_batch(
        &mut self,
        votes: &[PairVotes],
        options: &DirectionOptions,
    ) -> Result<Vec<Result<Found<Mode>>>> {
        start(self, votes, options, Schedule::Now)?.wait()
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

/// Checked settings of cone voting.
struct Plan {
    search: Search,
    top: usize,
    equal_mass: bool,
}

impl Plan {
    fn is_weighted(&self, ballot: &Ballot) -> bool {
        self.equal_mass || ballot.is_weighted()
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
    let &DirectionOptions { cap, axial, noise, equal_mass, .. } = options;
    let (top, key) = (verdict::rounds(options.top)?, Key::new(options.seed));
    let ballots = votes.iter().map(|votes| Ballot::of_pairs(votes, subsample, key));

    if let Some(settings) = &options.classic {
        classic::refuse(&[
            ("near", cap.is_some()),
            ("axial", axial),
            ("noise", noise.is_some()),
            ("equal_mass", equal_mass),
        ])?;
        let election = Election::new(&mut engine.tables, settings, false)?;
        return match &mut engine.backend {
            Backend::Cpu(cpu) => Ok(Pending::ready(
                ballots.map(|ballot| classic::cpu::elect(cpu, &election, &ballot)).collect(),
            )),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => classic::cuda::start(gpu, election, ballots.map(Ok), schedule),
        };
    }
    let search = Search::for_directions(&mut engine.tables, cap, axial, noise)?;
    let plan = Plan { search, top, equal_mass };
    match &mut engine.backend {
        Backend::Cpu(cpu) => {
            Ok(Pending::ready(ballots.map(|ballot| cpu::direction(cpu, &plan, &ballot)).collect()))
        }
        #[cfg(feature = "cuda")]
        Backend::Cuda(gpu) => cuda::start(gpu, plan, ballots.map(Ok), schedule),
    }
}
