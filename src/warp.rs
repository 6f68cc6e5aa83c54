//! A GPU's warp on the CPU: 32 lanes that vectorise, with its order of adding and its way to find a maximum.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Simd, f32x8, f32x16, prelude::*};

pub(crate) const WARP: usize = 32;
/// Lanes in one vector.
pub(crate) const HALF: usize = WARP / 2;

/// One number of each of 32 consecutive votes or points.
pub(crate) type Lanes<T = f32> = [T; WARP];

/// A list of [`Lanes`] that starts on a cache line, so that no vector straddles two.
#[derive(Default)]
pub(crate) struct Tile(Vec<Aligned>);

#[repr(C, align(64))]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Aligned(Lanes);

impl Tile {
    pub fn new(len: usize) -> Self {
        Self(vec![Aligned::zeroed(); len])
    }

    pub fn resize(&mut self, len: usize) {
        self.0.resize(len, Aligned::zeroed());
    }
}

impl Deref for Tile {
    type Target = [Lanes];

    #[inline(always)]
    fn deref(&self) -> &[Lanes] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Tile {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lanes] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// The sum, by folding halves onto each other.
#[inline(always)]
pub(crate) fn fold(simd: impl Simd, lanes: &Lanes) -> f32 {
    let (low, high) = lanes.split_at(HALF);
    let (low, high) = (f32x16::from_slice(simd, low) + f32x16::from_slice(simd, high)).split();
    let (low, high) = (low + high).split();
    let [a, b, c, d] = (low + high).to_array();
    (a + c) + (b + d)
}

#[inline(always)]
pub(crate) fn at_lane(vectors: &[Lanes; 3], lane: usize) -> [f32; 3] {
    [vectors[0][lane], vectors[1][lane], vectors[2][lane]]
}

#[inline(always)]
pub(crate) fn set_lane(vectors: &mut [Lanes; 3], lane: usize, v: [f32; 3]) {
    [vectors[0][lane], vectors[1][lane], vectors[2][lane]] = v;
}

/// The columns of the 32 rows that `row` gives.
#[inline(always)]
pub(crate) fn transpose<'a, S: Simd>(simd: S, row: impl Fn(usize) -> &'a [f32; 8]) -> [Lanes; 8] {
    let mut columns = [[0.0; WARP]; 8];
    for half in [0, HALF] {
        let mut vectors = [f32x16::splat(simd, 0.0); 8];
        for (k, vector) in vectors.iter_mut().enumerate() {
            let first = f32x8::load_array_ref(simd, row(half + 2 * k));
            *vector = first.combine(f32x8::load_array_ref(simd, row(half + 2 * k + 1)));
        }
        // Each round moves the lowest bit of every number's place to the top.
        for _ in 0..3 {
            let before = vectors;
            for k in 0..4 {
                (vectors[k], vectors[4 + k]) = before[2 * k].deinterleave(before[2 * k + 1]);
            }
        }
        for (column, vector) in columns.iter_mut().zip(&vectors) {
            vector.store_slice(&mut column[half..half + HALF]);
        }
    }
    columns
}

/// The lanes whose bits are set, in order.
#[inline(always)]
pub(crate) fn lanes_in(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % WARP);
            mask &= mask.wrapping_sub(1);
            lane
        },
    )
}

/// Orders positive values, and equal ones by the lower index.
pub(crate) fn rank(value: u32, index: usize) -> u64 {
    u64::from(value) << 32 | u64::from(!(index as u32))
}

pub(crate) fn index_of(rank: u64) -> usize {
    !(rank as u32) as usize
}
