//! Hands a ballot to a kernel.

use bytemuck::{Pod, Zeroable};

use super::{Ballot, Source};
use crate::Result;
use crate::array::Matrix;
use crate::array::cuda::DeviceMatrix;
use crate::gpu::Job;
use crate::random::Permutation;

/// The size of `Tally` in `cuda/votes.cuh`.
pub(crate) const TALLY_BYTES: usize = 16;

/// `Ballot` in `cuda/votes.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct DeviceBallot {
    pub points: DeviceMatrix,
    pairs: DeviceMatrix,
    angles: DeviceMatrix,
    weights: DeviceMatrix,
    order: Permutation,
    pub drawn: u32,
    index_bound: u32,
}
const _: () = assert!(size_of::<DeviceBallot>() == 160);

impl Ballot<'_> {
    pub fn admit(&self, job: &mut Job) -> Result<()> {
        self.points().admit(job)?;
        let Source::Given(given) = &self.source else { return Ok(()) };
        [&given.pairs, &given.angles, &given.weights]
            .into_iter()
            .flatten()
            .try_for_each(|array| array.admit(job))
    }

    /// The ballot must have been admitted, and must draw at least one vote.
    pub fn bind(&self, job: &mut Job) -> Result<DeviceBallot> {
        let (points, order, drawn) = (self.points().bind(job)?, self.order, self.drawn);
        let mut bound = DeviceBallot { points, order, drawn, ..Zeroable::zeroed() };
        if let Source::Given(given) = &self.source {
            let mut bind = |array: Option<Matrix>| {
                array.map_or(Ok(DeviceMatrix::default()), |array| array.bind(job))
            };
            (bound.pairs, bound.angles, bound.weights) =
                (bind(given.pairs)?, bind(given.angles)?, bind(given.weights)?);
            bound.index_bound = given.index_bound();
        }
        Ok(bound)
    }
}

/// The ballots of a batch. Those that are good and not empty are "cast": they reach the GPU, where
/// they are numbered in order.
pub(crate) struct Roll<'a> {
    ballots: Vec<Result<Ballot<'a>>>,
    pub cast: Vec<DeviceBallot>,
}

impl<'a> Roll<'a> {
    pub fn admit(job: &mut Job, ballots: impl Iterator<Item = Result<Ballot<'a>>>) -> Result<Self> {
        let ballots = ballots
            .map(|ballot| ballot.and_then(|ballot| ballot.admit(job).map(|()| ballot)))
            .collect();
        let roll = Self { ballots, cast: Vec::new() };
        Ok(Self {
            cast: roll.voters().map(|(_, ballot)| ballot.bind(job)).collect::<Result<_>>()?,
            ..roll
        })
    }

    /// The cast ballots, each with its place in the batch.
    pub fn voters(&self) -> impl Iterator<Item = (usize, &Ballot<'a>)> {
        let good = self
            .ballots
            .iter()
            .enumerate()
            .filter_map(|(place, ballot)| Some((place, ballot.as_ref().ok()?)));
        good.filter(|(_, ballot)| ballot.drawn != 0)
    }

    /// `conclude` gets each good ballot, with its number if it was cast.
    pub fn outcomes<T>(
        &self,
        conclude: impl Fn(&Ballot, Option<usize>) -> Result<T>,
    ) -> Vec<Result<T>> {
        let mut numbers = 0..;
        let outcome = |ballot: &Result<Ballot>| {
            let ballot = ballot.as_ref().map_err(Clone::clone)?;
            conclude(ballot, if ballot.drawn == 0 { None } else { numbers.next() })
        };
        self.ballots.iter().map(outcome).collect()
    }
}
