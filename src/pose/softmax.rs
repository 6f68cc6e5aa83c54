//! Draws a bin from logits. `draw_head` in `cuda/predictions.cuh` is the same, bit for bit.
//!
//! Each bin's mass is an integer, so sums are exact in any order. Bins are dealt to eight lanes, and
//! the draw picks a lane and then one of its bins.

use crate::math::{above, nearest, rounded};

pub(super) const LANES: usize = 8;

/// `exp(logit − top)` in units of 2⁻¹⁹, which leaves room for 4,096 bins.
#[inline(always)]
fn mass(logit: f32, top: f32) -> u32 {
    let exponent = above((logit - top) * std::f32::consts::LOG2_E, -30.0);
    let (x, whole) = (exponent - nearest(exponent), rounded(exponent));
    let cubic = x.mul_add(0.009_676, 0.055_922).mul_add(x, 0.240_221).mul_add(x, 0.693_121);
    rounded(cubic.mul_add(x, 1.0) * f32::from_bits(whole.wrapping_add(127 + 19) << 23))
}

/// What was drawn.
pub(super) struct Drawn {
    pub bin: u32,
    /// Where its neighbours put the peak, in bins.
    pub fine: f32,
    pub probability: f32,
}

/// `None` if a logit is NaN or the largest is not finite. `logits` is padded beyond its `bins` with −∞, and `below` gives a
/// random number below its argument.
#[inline(always)]
pub(super) fn draw(
    logits: &[[f32; LANES]],
    bins: usize,
    below: impl FnOnce(u32) -> u32,
) -> Option<Drawn> {
    let mut tops = [f32::NEG_INFINITY; LANES];
    for logits in logits {
        for (top, &logit) in tops.iter_mut().zip(logits) {
            *top = above(if logit.is_nan() { f32::INFINITY } else { logit }, *top);
        }
    }
    let top = tops.into_iter().fold(f32::NEG_INFINITY, above);
    if !top.is_finite() {
        return None;
    }
    let mut totals = [0; LANES];
    for logits in logits {
        totals.iter_mut().zip(logits).for_each(|(total, &logit)| *total += mass(logit, top));
    }
    let total = totals.iter().sum();
    let (lane, rest) = locate(totals.into_iter(), below(total));
    let bin = locate(logits.iter().map(|logits| mass(logits[lane], top)), rest).0 * LANES + lane;
    let logit = |bin: usize| logits.as_flattened().get(bin).copied().unwrap_or(f32::NEG_INFINITY);
    // At either end the three bins are the last three.
    let middle_bin = bin.max(1).min(bins - 2);
    let [before, own, after] = [middle_bin.wrapping_sub(1), middle_bin, middle_bin + 1].map(logit);
    let [low, middle, high] =
        [mass(before, top) as f32, mass(own, top) as f32, mass(after, top) as f32];
    // A parabola through three logits finds a Gaussian's middle. It is no use where they are nearly
    // level, or so sharp that the far one says nothing.
    let bend = (own - before) + (own - after);
    let shift = match bend > 0.3 && bend < 5.0 {
        true => (0.5 * (after - before) / bend).clamp(-2.0, 2.0),
        false => (high - low) / (low + middle + high),
    };
    let fine = (middle_bin as f32 + shift).clamp(0.0, (bins - 1) as f32);
    Some(Drawn { bin: bin as u32, fine, probability: mass(logit(bin), top) as f32 / total as f32 })
}

/// Which of `masses` holds the `pick`th unit, and which unit of it that is. It has no branch to mispredict.
#[inline(always)]
fn locate(masses: impl Iterator<Item = u32>, pick: u32) -> (usize, u32) {
    let (mut place, mut end, mut rest) = (0, 0, pick);
    for mass in masses {
        end += mass;
        (place, rest) = (place + usize::from(end <= pick), rest.min(pick.wrapping_sub(end)));
    }
    (place, rest)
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
