//! Sums over votes in the order of a GPU block, so that rounding is the same on every back end.
//!
//! Within a segment, lane `l` of 1,024 adds up votes `l`, `l + 1024` and so on. Halves are then folded
//! onto each other, first within each warp of 32 lanes and then across the warps. Segments are added
//! in turn.

use fearless_simd::{Level, Simd, dispatch};

use super::Sums;
use crate::warp::{WARP, fold};

pub(crate) const WARPS: usize = 32;
pub(crate) const SEGMENT: usize = 16_384;

/// `add` gets a pack of 32 votes and a lane. It must be inlined and have no branch, so that the loop
/// over lanes vectorises. Lanes beyond the last vote have the weight zero.
#[inline(always)]
pub(crate) fn add_up<P, const N: usize>(
    level: Level,
    packs: &[P],
    add: impl Fn(&P, usize, &mut [f32; N]),
) -> Sums {
    dispatch!(level, simd => add_segments(simd, packs, &add))
}

#[inline(always)]
fn add_segments<P, const N: usize>(
    simd: impl Simd,
    packs: &[P],
    add: &impl Fn(&P, usize, &mut [f32; N]),
) -> Sums {
    let mut totals = Sums::default();
    for segment in packs.chunks(SEGMENT / WARP) {
        let mut of_warp = [[0.0; WARPS]; N];
        for warp in 0..WARPS.min(segment.len()) {
            let mut lanes = [[0.0; WARP]; N];
            for pack in segment[warp..].iter().step_by(WARPS) {
                for lane in 0..WARP {
                    let mut sums = [0.0; N];
                    sums.iter_mut().zip(&lanes).for_each(|(sum, lanes)| *sum = lanes[lane]);
                    add(pack, lane, &mut sums);
                    sums.iter().zip(&mut lanes).for_each(|(sum, lanes)| lanes[lane] = *sum);
                }
            }
            for (sums, lanes) in of_warp.iter_mut().zip(&lanes) {
                sums[warp] = fold(simd, lanes);
            }
        }
        for (total, sums) in totals.iter_mut().zip(&of_warp) {
            *total += fold(simd, sums);
        }
    }
    totals
}

#[inline(always)]
pub(crate) fn add_vector(v: [f32; 3], sums: &mut [f32]) {
    sums[0] += v[0];
    sums[1] += v[1];
    sums[2] += v[2];
}

/// Adds the symmetric part of `a bᵀ`, twice over.
#[inline(always)]
pub(crate) fn add_product(a: [f32; 3], b: [f32; 3], sums: &mut [f32]) {
    let mut add =
        |at: usize, i: usize, j: usize| sums[at] = a[i].mul_add(b[j], a[j].mul_add(b[i], sums[at]));
    add(0, 0, 0);
    add(1, 0, 1);
    add(2, 1, 1);
    add(3, 0, 2);
    add(4, 1, 2);
    add(5, 2, 2);
}
