//! Jobs that are started now and read later.

use std::fmt;

#[cfg(feature = "cuda")]
use crate::gpu::Flight;
use crate::schedule::Schedule;
use crate::{Engine, Result, Stream};

/// Starts jobs without waiting for them. It has the engine's job methods, each of which returns a
/// [`Pending`] result. A CPU engine runs the job before the method returns.
#[derive(Debug)]
pub struct Queue<'e, 's> {
    pub(crate) engine: &'e mut Engine,
    stream: Option<Stream<'s>>,
}

impl Queue<'_, '_> {
    pub(crate) fn schedule(&self) -> Schedule {
        Schedule::Later(self.stream.map(Stream::unbound))
    }
}

impl Engine {
    /// Queues jobs on the stream of their first input that has one, or else on the engine's own.
    ///
    /// ```
    /// # use rotvote::*;
    /// # let (points, pairs, angles) = ([[0.0f32; 3], [0.0, 1.0, 0.0]], [[1u32, 0]; 9], [0.0f32; 9]);
    /// # let mut engine = Engine::auto()?;
    /// let votes = PairVotes::new(&points, &pairs, &angles)?;
    /// let pending = engine.queue().direction(&votes, &DirectionOptions::default())?;
    /// // ... other work, or more jobs ...
    /// let found = pending.wait()?;
    /// assert!(found.best().unwrap().direction[1] > 0.99);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn queue(&mut self) -> Queue<'_, 'static> {
        Queue { engine: self, stream: None }
    }

    /// Queues jobs on the caller's stream, after the work that is already there.
    pub fn queue_on<'s>(&mut self, stream: impl Into<Stream<'s>>) -> Queue<'_, 's> {
        Queue { engine: self, stream: Some(stream.into()) }
    }
}

/// A job that may still be running. It borrows the job's inputs but not the engine, so several can
/// be in flight. Dropping it waits for the job; forgetting it leaks that job's workspace.
#[must_use = "dropping a pending job waits for it and discards its result"]
pub struct Pending<'a, T> {
    #[cfg(feature = "cuda")]
    flight: Option<Flight>,
    read: Read<'a, T>,
}

#[cfg(feature = "cuda")]
type Read<'a, T> = Box<dyn FnOnce(Option<&Flight>) -> Result<T> + Send + 'a>;
#[cfg(not(feature = "cuda"))]
type Read<'a, T> = Box<dyn FnOnce(Option<&()>) -> Result<T> + Send + 'a>;

impl<'a, T: Send + 'a> Pending<'a, T> {
    pub(crate) fn ready(value: T) -> Self {
        Self {
            #[cfg(feature = "cuda")]
            flight: None,
            read: Box::new(|_| Ok(value)),
        }
    }

    /// `read` runs once the flight has ended.
    #[cfg(feature = "cuda")]
    pub(crate) fn in_flight(
        flight: Flight,
        read: impl FnOnce(&Flight) -> Result<T> + Send + 'a,
    ) -> Self {
        Self {
            flight: Some(flight),
            read: Box::new(|flight| read(flight.expect("set beside this"))),
        }
    }
}

#[cfg(feature = "cuda")]
impl<'a, T: 'a> Pending<'a, T> {
    /// Keeps the memory of an `earlier` job until this one has ended.
    pub(crate) fn holding(self, earlier: Flight) -> Self {
        let Self { flight, read } = self;
        let read = move |flight: Option<&Flight>| {
            let _memory = earlier;
            read(flight)
        };
        Self { flight, read: Box::new(read) }
    }
}

impl<'a, T: 'a> Pending<'a, Vec<Result<T>>> {
    /// The one item of a batch of one.
    pub(crate) fn single(self) -> Pending<'a, T> {
        let read = self.read;
        Pending {
            #[cfg(feature = "cuda")]
            flight: self.flight,
            read: Box::new(|flight| read(flight)?.swap_remove(0)),
        }
    }
}

impl<T> Pending<'_, T> {
    /// Whether the job has ended, so that [`Pending::wait`] will not have to wait for it.
    pub fn is_ready(&self) -> bool {
        #[cfg(feature = "cuda")]
        return self.flight.as_ref().is_none_or(Flight::is_ready);
        #[cfg(not(feature = "cuda"))]
        true
    }

    /// Waits for the job and returns what the engine's method of the same name would have.
    pub fn wait(self) -> Result<T> {
        #[cfg(feature = "cuda")]
        if let Some(mut flight) = self.flight {
            flight.wait()?;
            return (self.read)(Some(&flight));
        }
        (self.read)(None)
    }
}

impl<T> fmt::Debug for Pending<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").field("is_ready", &self.is_ready()).finish()
    }
}
