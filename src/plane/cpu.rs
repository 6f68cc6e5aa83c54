//! The plane on the CPU, with the arithmetic of `cuda/plane.cu`.

use super::{Plane, SAMPLE};
use crate::array::Rows;
use crate::cpu::Cpu;
use crate::direction::classic::Election;
use crate::direction::cpu::elect;
use crate::math::{dot, narrow};
use crate::random::Key;
use crate::votes::Ballot;
use crate::{Found, Result};

/// The run holds this part of the sample.
const RUN_SHARE: usize = 8;

pub(super) fn plane(
    cpu: &mut Cpu,
    election: &Election,
    ballot: &Ballot,
    key: Key,
) -> Result<Found<Plane>> {
    let (found, points) = (elect(cpu, election, ballot)?, ballot.points().on_host()?);
    Ok(found.filter_map(|mode| Plane::through(anchor(&points, mode.direction, key)?, mode)))
}

/// The sampled point in the middle of the densest run of heights.
fn anchor(points: &Rows<3>, normal: [f64; 3], key: Key) -> Option<[f64; 3]> {
    let normal = narrow(normal).map(f64::from);
    let sample = || (0..SAMPLE).map(|slot| key.point(slot, points));
    let mut heights: Vec<f64> =
        sample().map(|point| dot(point, normal)).filter(|height| height.is_finite()).collect();
    heights.sort_unstable_by(f64::total_cmp);

    let span = heights.len() / RUN_SHARE;
    let width = |run: &&[f64]| ((run[span] - run[0]) as f32).abs().to_bits();
    let middle = heights.windows(span + 1).min_by_key(width)?[span / 2];
    sample().find(|&point| dot(point, normal) == middle)
}
