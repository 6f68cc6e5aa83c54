//! Hands a ballot to a kernel.

use bytemuck::{Pod, Zeroable};

use super::{Ballot, Source};
use crate::Result;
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
    drawn: u32,
    index_bound: u32,
}
const _: () = assert!(size_of::<DeviceBallot>() == 160);

impl Ballot<'_> {
    pub fn admit(&self, job: &mut Job) -> Result<()> {
        self.points().admit(job)?;
        let Source::Pairs(votes) = &self.source else { return Ok(()) };
        [&votes.pairs, &votes.angles]
            .into_iter()
            .chain(&votes.weights)
            .try_for_each(|array| array.admit(job))
    }

    /// The ballot must have been admitted, and must draw at least one vote.
    pub fn bind(&self, job: &mut Job) -> Result<DeviceBallot> {
        let (points, order, drawn) = (self.points().bind(job)?, self.order, self.drawn);
        let mut bound = DeviceBallot { points, order, drawn, ..Zeroable::zeroed() };
        if let Source::Pairs(votes) = &self.source {
            bound.pairs = votes.pairs.bind(job)?;
            bound.angles = votes.angles.bind(job)?;
            bound.weights =
                votes.weights.map(|weights| weights.bind(job)).transpose()?.unwrap_or_default();
            bound.index_bound = votes.index_bound();
        }
        Ok(bound)
    }
}
