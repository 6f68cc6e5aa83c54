//! Layers applied to 32 rows at a time on the CPU, with the arithmetic of `cuda/network.cu`.

use fearless_simd::{Simd, f32x16, prelude::*};

use super::layers::{Dense, PANEL};
use crate::math::above;
use crate::warp::{HALF, Lanes, Tile, WARP};

/// One number of each of 32 rows, for each of a layer's inputs or outputs.
pub(super) fn tile(width: usize) -> Tile {
    Tile::new(width.next_multiple_of(PANEL))
}

/// Sets `out` to the layer's outputs, or with `ADD` adds them to it.
#[inline(always)]
pub(super) fn apply<S: Simd, const ADD: bool>(
    simd: S,
    weights: &[f32],
    layer: &Dense,
    x: &[Lanes],
    out: &mut [Lanes],
) {
    let (x, out) =
        (&x[..layer.inputs as usize], &mut out[..(layer.outputs as usize).next_multiple_of(4)]);
    multiply::<S, ADD>(simd, &weights[layer.start as usize..], layer.stride(), x, out);
}

/// [`apply`] for the outputs from the one whose bias leads `weights`. Their number is a multiple of four.
#[inline(always)]
pub(crate) fn multiply<S: Simd, const ADD: bool>(
    simd: S,
    weights: &[f32],
    stride: usize,
    x: &[Lanes],
    out: &mut [Lanes],
) {
    let (bias, rows) = weights.split_at(stride);
    for (first, out) in (0..).step_by(4).zip(out.as_chunks_mut::<4>().0) {
        for half in [0, HALF] {
            let mut sums = [f32x16::splat(simd, 0.0); 4];
            for (sum, &bias) in sums.iter_mut().zip(&bias[first..first + 4]) {
                *sum = f32x16::splat(simd, bias);
            }
            for (input, x) in x.iter().enumerate() {
                let x = f32x16::from_slice(simd, &x[half..half + HALF]);
                for (sum, &weight) in sums.iter_mut().zip(&rows[input * stride + first..][..4]) {
                    *sum = x.mul_add_precise(f32x16::splat(simd, weight), *sum);
                }
            }
            for (out, &sum) in out.iter_mut().zip(&sums) {
                let out = &mut out[half..half + HALF];
                (if ADD { f32x16::from_slice(simd, out) + sum } else { sum }).store_slice(out);
            }
        }
    }
}

#[inline(always)]
pub(super) fn layer_norm<S: Simd>(simd: S, weights: &[f32], layer: &Dense, x: &mut [Lanes]) {
    let (x, per_output) = (&mut x[..layer.outputs as usize], 1.0 / layer.outputs as f32);
    let (gains, biases) = weights[layer.norm as usize..].split_at(layer.stride());
    for half in [0..HALF, HALF..WARP] {
        let [mut mean, mut spread] = [f32x16::splat(simd, 0.0); 2];
        for x in &*x {
            mean += f32x16::from_slice(simd, &x[half.clone()]);
        }
        mean *= per_output;
        for x in &*x {
            let gap = f32x16::from_slice(simd, &x[half.clone()]) - mean;
            spread = gap.mul_add_precise(gap, spread);
        }
        let factor = f32x16::splat(simd, 1.0) / (spread * per_output + 1e-5).sqrt();
        for ((x, &gain), &bias) in x.iter_mut().zip(gains).zip(biases) {
            let x = &mut x[half.clone()];
            ((f32x16::from_slice(simd, x) - mean) * factor)
                .mul_add_precise(gain, bias)
                .store_slice(x);
        }
    }
}

#[inline(always)]
pub(super) fn rectify(layer: &Dense, x: &mut [Lanes]) {
    x[..layer.outputs as usize].as_flattened_mut().iter_mut().for_each(|x| *x = above(*x, 0.0));
}
