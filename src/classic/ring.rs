//! The circle of candidates that one vote allows. `cuda/ring.cuh` is the same, bit for bit.

use crate::math::{across, cone_cos_sin, cross, scale};
use crate::sphere::cpu::{TILE, Tile};
use crate::votes::cpu::Votes;

/// The rings of a tile of votes. A candidate is `centre + (cos · first + sin · second)`.
pub(super) struct Rings {
    centre: Tile,
    first: Tile,
    second: Tile,
}

impl Rings {
    #[inline(always)]
    pub fn of(votes: &Votes) -> Self {
        let empty = [[0.0; TILE]; 3];
        let mut rings = Self { centre: empty, first: empty, second: empty };
        for i in 0..votes.len.min(TILE) {
            let u = [votes.axes[0][i], votes.axes[1][i], votes.axes[2][i]];
            let e = across(u);
            let (cos, sin) = cone_cos_sin(votes.angles[i]);
            let (centre, first, second) = (scale(cos, u), scale(sin, e), scale(sin, cross(e, u)));
            for axis in 0..3 {
                rings.centre[axis][i] = centre[axis];
                rings.first[axis][i] = first[axis];
                rings.second[axis][i] = second[axis];
            }
        }
        rings
    }

    /// One coordinate of ring `i`'s candidate at `phase`.
    #[inline(always)]
    pub fn at(&self, i: usize, axis: usize, [cos, sin]: [f32; 2]) -> f32 {
        self.centre[axis][i] + (cos * self.first[axis][i] + sin * self.second[axis][i])
    }
}
