//! A thinned scene on the CPU, and the search for its points near a place.

use fearless_simd::Simd;

use crate::math::{above, dot, squared_gap};
use crate::model::contact::Pack;
use crate::model::surface::Oriented;
use crate::warp::{WARP, lanes_in};

/// One level's points, in groups of 32 in turn. A sensor's order keeps each group's bounds small.
pub(super) struct Level {
    pub points: Vec<Oriented>,
    packs: Vec<Pack>,
    groups: Vec<Group>,
}

struct Group {
    low: [f32; 3],
    high: [f32; 3],
    /// A bit for each point that has a normal.
    usable: u32,
}

impl Level {
    pub fn new(points: Vec<Oriented>) -> Self {
        let group = |chunk: &[Oriented]| {
            let along = |k: usize| chunk.iter().map(move |own| own.point[k]);
            let bit = |(own, lane): (&Oriented, u32)| {
                u32::from(dot(own.normal, own.normal) != 0.0) << lane
            };
            Group {
                low: [0, 1, 2].map(|k| along(k).fold(f32::INFINITY, f32::min)),
                high: [0, 1, 2].map(|k| along(k).fold(f32::NEG_INFINITY, f32::max)),
                usable: chunk.iter().zip(0..).map(bit).sum(),
            }
        };
        Self { groups: points.chunks(WARP).map(group).collect(), packs: Pack::all(&points), points }
    }

    /// Those within `radius` of `centre` that have a normal.
    #[inline(always)]
    pub fn near<'v>(
        &self,
        simd: impl Simd,
        centre: [f32; 3],
        radius: f32,
        near: &'v mut Vec<Pack>,
    ) -> &'v [Pack] {
        near.clear();
        let mut count = 0;
        for (number, Group { low, high, usable }) in self.groups.iter().enumerate() {
            let gap = |k: usize| above(above(low[k] - centre[k], centre[k] - high[k]), 0.0);
            if squared_gap([gap(0), gap(1), gap(2)], [0.0; 3]) < radius * radius {
                for lane in lanes_in(usable & self.packs[number].within(simd, centre, radius)) {
                    Pack::push(near, &mut count, &self.points[number * WARP + lane]);
                }
            }
        }
        near
    }
}
