//! Counter-based random numbers: any thread can evaluate the n-th one alone, in integers, so every
//! back end draws the same. `cuda/random.cuh` repeats this. Results must never change.

mod permutation;

use bytemuck::{Pod, Zeroable};
pub(crate) use permutation::Permutation;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

use crate::array::Rows;

/// Tries at finding a usable point, such as one that is no hole.
pub(crate) const ATTEMPTS: u32 = 32;

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Key {
    first: u32,
    second: u32,
}

impl Key {
    /// Neighbouring seeds give unrelated keys. rand keeps this generator's output stable.
    pub fn new(seed: u64) -> Self {
        let bits = Xoshiro256PlusPlus::seed_from_u64(seed).next_u64();
        Self { first: bits as u32, second: (bits >> 32) as u32 }
    }

    /// A number below `bound`: a keyed xor-shift-multiply hash, with MurmurHash3's constants.
    #[inline(always)]
    pub fn below(self, round: u32, counter: u32, bound: u32) -> u32 {
        let h = counter.wrapping_add(self.first).wrapping_add(round.wrapping_mul(0x9e37_79b9));
        let h = (h ^ h >> 16).wrapping_mul(0x85eb_ca6b);
        let h = (h ^ h >> 13 ^ self.second).wrapping_mul(0xc2b2_ae35);
        ((u64::from(h ^ h >> 16) * u64::from(bound)) >> 32) as u32
    }

    /// The `counter`th random point of a cloud. A hole is drawn again a few times, because a depth
    /// image can be mostly holes.
    #[inline(always)]
    pub fn point(self, counter: u32, points: &Rows<3>) -> [f64; 3] {
        let mut attempt = 0;
        loop {
            let point = points.reals(self.below(attempt, counter, points.len()));
            attempt += 1;
            if attempt == ATTEMPTS || point.iter().all(|value| value.is_finite()) {
                return point;
            }
        }
    }

    /// An origin among a cloud's points, which a few strays do not move: on each axis, the median of
    /// three random ones.
    pub fn middle(self, points: &Rows<3>) -> [f64; 3] {
        let [a, b, c] = [0, 1, 2].map(|counter| self.point(counter, points));
        let median = |k: usize| a[k].min(b[k]).max(a[k].max(b[k]).min(c[k]));
        [0, 1, 2].map(|k| if median(k).is_finite() { median(k) + 0.0 } else { 0.0 })
    }
}
