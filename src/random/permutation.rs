//! A random permutation that is evaluated one entry at a time, with no sort and no memory.
//!
//! An index is split into two digits, one below a power of two near `sqrt(length)` and one below
//! whatever covers the rest. A Feistel network adds a hash of each digit to the other in turn,
//! which is a bijection. Results beyond `length` go through it again (cycle walking), and since
//! the two digits cover barely more than `length`, that is rare and GPU threads stay in step.

use bytemuck::{Pod, Zeroable};

use super::Key;

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub(crate) struct Permutation {
    pub key: Key,
    length: u32,
    low_bits: u32,
    high_bound: u32,
    rounds: u32,
}
const _: () = assert!(size_of::<Permutation>() == 24);

impl Permutation {
    pub fn new(length: u32, key: Key) -> Self {
        // Small digits mix slowly, so they are at least 8 and get more rounds.
        let low_bits = (length.max(1).ilog2() / 2).max(3);
        let high_bound = length.div_ceil(1 << low_bits).max(8);
        Self { key, length, low_bits, high_bound, rounds: if low_bits < 6 { 16 } else { 8 } }
    }

    /// The order in which `keep` of `length` rows are taken: as they stand, if that is all of them.
    pub fn subsample(length: u32, keep: usize, key: Key) -> (Self, u32) {
        match u32::try_from(keep) {
            Ok(keep) if keep < length => (Self::new(length, key), keep),
            _ => (Self { rounds: 0, ..Self::new(length, key) }, length),
        }
    }

    /// Fills `out` with the entries from the `first`th on, all of which must be below the length.
    #[inline(always)]
    pub fn fill(&self, first: u32, out: &mut [u32]) {
        assert!(first as usize + out.len() <= self.length as usize);
        for (index, entry) in (first..).zip(&mut *out) {
            *entry = index;
        }
        // Rounds outside, entries inside: the inner loop vectorises.
        for round in (0..self.rounds).step_by(2) {
            for entry in &mut *out {
                *entry = self.two_rounds(round, *entry);
            }
        }
        for entry in out {
            while *entry >= self.length {
                *entry =
                    (0..self.rounds).step_by(2).fold(*entry, |x, round| self.two_rounds(round, x));
            }
        }
    }

    /// The first `count` entries.
    pub fn first(&self, count: u32) -> Vec<u32> {
        let mut entries = vec![0; count.min(self.length) as usize];
        self.fill(0, &mut entries);
        entries
    }

    #[inline(always)]
    fn two_rounds(&self, round: u32, index: u32) -> u32 {
        let low_bound = 1 << self.low_bits;
        let high = index >> self.low_bits;
        let low = (index + self.key.below(round, high, low_bound)) & (low_bound - 1);
        let high = high + self.key.below(round + 1, low, self.high_bound);
        high.min(high.wrapping_sub(self.high_bound)) << self.low_bits | low
    }
}
