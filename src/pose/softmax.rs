//! Draws a bin from logits. `draw_head` in `cuda/predictions.cuh` is the same, bit for bit.
//!
//! Each bin's mass is an integer, so sums are exact in any order. A GPU deals the bins to eight
//! threads, and picks a thread and then one of its bins. Here each lane has a pair, and meets its bins in that order.

use fearless_simd::{Simd, f32x16, prelude::*, u32x16};

use crate::math::{above, below, nearest, only_if, rounded};
use crate::warp::{HALF, Lanes, WARP, at_lane};

const THREADS: usize = 8;

/// `exp(logit − top)` in units of 2⁻¹⁹, which leaves room for 4,096 bins.
#[inline(always)]
fn mass(logit: f32, top: f32) -> u32 {
    let exponent = above((logit - top) * std::f32::consts::LOG2_E, -30.0);
    let (x, whole) = (exponent - nearest(exponent), rounded(exponent));
    let cubic = x.mul_add(0.009_676, 0.055_922).mul_add(x, 0.240_221).mul_add(x, 0.693_121);
    rounded(cubic.mul_add(x, 1.0) * f32::from_bits(whole.wrapping_add(127 + 19) << 23))
}

/// What was drawn. Where a logit is NaN or the largest is not finite, it is NaN with the probability zero.
#[derive(Default)]
pub(super) struct Drawn {
    pub bin: Lanes,
    /// Where its neighbours put the peak, in bins.
    pub fine: Lanes,
    pub probability: Lanes,
}

/// `masses` has room for every bin, and `random` gives a lane a number below a bound.
#[inline(always)]
pub(super) fn draw(
    simd: impl Simd,
    logits: &[Lanes],
    masses: &mut [Lanes<u32>],
    random: impl Fn(usize, u32) -> u32,
) -> Drawn {
    let (top, mut total, mut picks) = (largest(simd, logits), [0u32; WARP], [0; WARP]);
    for (logits, masses) in logits.iter().zip(&mut *masses) {
        for lane in 0..WARP {
            masses[lane] = mass(logits[lane], top[lane]);
            total[lane] = total[lane].wrapping_add(masses[lane]);
        }
    }
    for (lane, pick) in picks.iter_mut().enumerate() {
        *pick = random(lane, total[lane]);
    }
    let bins = locate(simd, masses, &picks);

    // At either end the three bins are the last three.
    let (mut middle, mut around, mut own) = ([0.0; WARP], [[0.0; WARP]; 3], [0; WARP]);
    for lane in 0..WARP {
        let bin = (bins[lane] as usize).max(1).min(logits.len() - 2);
        for (around, bin) in around.iter_mut().zip([bin.wrapping_sub(1), bin, bin + 1]) {
            around[lane] = logits.get(bin).map_or(f32::NEG_INFINITY, |logits| logits[lane]);
        }
        (middle[lane], own[lane]) = (bin as u32 as f32, masses[bins[lane] as usize][lane]);
    }
    let (mut drawn, last) = (Drawn::default(), (logits.len() - 1) as f32);
    for lane in 0..WARP {
        let fine = middle[lane] + shift(at_lane(&around, lane), top[lane]);
        let exists = top[lane].is_finite();
        drawn.bin[lane] = if exists { bins[lane] as f32 } else { f32::NAN };
        drawn.fine[lane] = if exists { below(above(fine, 0.0), last) } else { f32::NAN };
        drawn.probability[lane] = only_if(exists, own[lane] as f32 / total[lane] as f32);
    }
    drawn
}

/// NaN counts as infinite.
#[inline(always)]
fn largest(simd: impl Simd, logits: &[Lanes]) -> Lanes {
    let (mut tops, infinite) = ([0.0; WARP], f32x16::splat(simd, f32::INFINITY));
    for half in [0..HALF, HALF..WARP] {
        let mut top = -infinite;
        for logits in logits {
            let logit = f32x16::from_slice(simd, &logits[half.clone()]);
            top = top.max(logit.is_nan().select(infinite, logit));
        }
        top.store_slice(&mut tops[half]);
    }
    tops
}

/// The bin that holds the `pick`th unit of mass.
#[inline(always)]
fn locate(simd: impl Simd, masses: &[Lanes<u32>], picks: &Lanes<u32>) -> Lanes<u32> {
    let mut bins = [0; WARP];
    for half in [0..HALF, HALF..WARP] {
        let pick = u32x16::from_slice(simd, &picks[half.clone()]);
        let [mut start, mut found] = [u32x16::splat(simd, 0); 2];
        for thread in 0..THREADS {
            for bin in (thread..masses.len()).step_by(THREADS) {
                found = start.simd_le(pick).select(u32x16::splat(simd, bin as u32), found);
                start += u32x16::from_slice(simd, &masses[bin][half.clone()]);
            }
        }
        found.store_slice(&mut bins[half]);
    }
    bins
}

/// From the middle of three bins to their peak.
#[inline(always)]
fn shift([before, own, after]: [f32; 3], top: f32) -> f32 {
    let [low, middle, high] =
        [mass(before, top) as f32, mass(own, top) as f32, mass(after, top) as f32];
    // A parabola through three logits finds a Gaussian's middle. It is no use where they are nearly
    // level, or so sharp that the far one says nothing.
    let bend = (own - before) + (own - after);
    let vertex = below(above(0.5 * (after - before) / bend, -2.0), 2.0);
    if (bend > 0.3) & (bend < 5.0) { vertex } else { (high - low) / (low + middle + high) }
}

#[cfg(test)]
mod tests {
    use super::mass;

    #[test]
    fn masses_follow_the_exponential() {
        for step in 0..2000 {
            let logit = -0.01 * step as f32;
            let exact = f64::from(logit).exp() * f64::from(1 << 19);
            assert!((f64::from(mass(logit, 0.0)) - exact).abs() < 0.51 + 1e-5 * exact, "{logit}");
        }
    }
}
