//! The coarse vote for a rotation. `cuda/turns.cuh` is the same, bit for bit.
//!
//! Dividing a quaternion by its largest component puts it in one of four cubes, where great circles
//! are straight lines. The cubes differ only by a half turn of the source. In the first, `y = R x`
//! is the line `(x + y) × v = x − y`. A line adds to one cell in each layer across its steepest axis.

use bytemuck::Zeroable;
use fearless_simd::dispatch;

use super::lines::Lines;
use super::model::Pack;
use crate::cpu::Cpu;
use crate::fit::{FORKS, Fit, Round, SLOTS};
use crate::quaternion::normalised;
use crate::warp::{Lanes, index_of, rank};

/// Four cubes for the matches as given, and four for the shuffled ones.
pub(super) const CUBES: usize = 8;
/// Each cube is searched in 8 × 8 × 8 regions.
pub(super) const REGIONS: usize = 4 * 512;

/// The most cells to a side.
const WIDEST: usize = 64;

/// `Grid` in `cuda/turns.cuh`.
#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, Zeroable)]
pub(super) struct Grid {
    /// A cube has `2^bits` cells to a side.
    bits: u32,
    /// What a match of weight 1 adds to a cell.
    units: f32,
}

impl Grid {
    /// Cells are at most 7.2° wide, or 3.6° where there are enough matches to drown a peak.
    pub fn new(matches: u32) -> Self {
        let bits = if matches > 1 << 17 { 6 } else { 5 };
        Self { bits, units: (u32::MAX / 4 / matches.max(1)).min(1024) as f32 }
    }

    pub fn side(self) -> usize {
        1 << self.bits
    }

    /// The cells of one cube.
    pub fn cells(self) -> usize {
        1 << (3 * self.bits)
    }

    /// Fills `counts`, which has room for all cubes, and returns where to start.
    pub fn vote(self, cpu: &Cpu, packs: &[Pack], counts: &mut [u32], least_scale: f32) -> Round {
        cpu.for_each(counts.chunks_mut(self.cells()).enumerate(), |(cube, counts)| {
            counts.fill(0);
            let mut lines = Lines::new(self.bits, self.units);
            dispatch!(cpu.level, simd => for pack in packs {
                let targets = if cube < 4 { &pack.target } else { &pack.stranger };
                lines.draw(simd, [&half_turned(&pack.source, cube % 4), targets], &pack.weight, counts);
            });
        });
        let mut peaks = vec![[0; 2]; REGIONS];
        cpu.for_each(peaks.chunks_mut(64).enumerate(), |(task, peaks)| {
            dispatch!(cpu.level, _ => for (row, peaks) in (8 * task..).zip(peaks.chunks_mut(8)) {
                self.find_peaks(row, counts, peaks);
            });
        });
        self.starts(&mut peaks, least_scale)
    }

    /// For a row of eight regions, the ranks of each one's best 2 × 2 × 2 cells: by their excess over the
    /// shuffled matches in standard deviations, and by their plain count.
    #[inline(always)]
    fn find_peaks(self, row: usize, counts: &[u32], peaks: &mut [[u64; 2]]) {
        let (side, width) = (self.side(), self.side() / 8);
        let span = |region: usize| region % 8 * width..(region % 8 * width + width).min(side - 1);
        let [mut by_excess, mut by_count] = [[0; WIDEST]; 2];
        for z in span(row / 8) {
            for y in span(row) {
                let first = row / 64 * self.cells() + (z * side + y) * side;
                let given = self.blocks(&counts[first..]);
                let shuffled = self.blocks(&counts[first + 4 * self.cells()..]);
                for x in 0..side.min(WIDEST) {
                    let (given, shuffled, cell) = (given[x], shuffled[x], first.wrapping_add(x));
                    let excess = given.wrapping_sub(shuffled) as f32
                        / (given as f32 + shuffled as f32).sqrt();
                    by_excess[x] = by_excess[x].max(if given > shuffled {
                        rank(excess.to_bits(), cell)
                    } else {
                        0
                    });
                    by_count[x] = by_count[x].max(if given != 0 { rank(given, cell) } else { 0 });
                }
            }
        }
        for (region, peak) in peaks.iter_mut().enumerate() {
            *peak = [&by_excess, &by_count]
                .map(|ranks| ranks[span(region)].iter().copied().fold(0, u64::max));
        }
    }

    /// The sums of the 2 × 2 × 2 cells that start in the first row of `counts`.
    #[inline(always)]
    fn blocks(self, counts: &[u32]) -> [u32; WIDEST] {
        let (side, mut sums) = (self.side(), [0u32; WIDEST + 1]);
        for row in [0, side, side * side, side * side + side] {
            for (sum, count) in sums.iter_mut().zip(&counts[row..row + side]) {
                *sum = sum.wrapping_add(*count);
            }
        }
        let mut blocks = [0; WIDEST];
        for (x, block) in blocks.iter_mut().enumerate() {
            *block = sums[x].wrapping_add(sums[x + 1]);
        }
        blocks
    }

    /// The quaternion in the middle of the block whose first cell has this `rank`.
    fn rotation_at(self, rank: u64) -> [f32; 4] {
        let (cell, step) = (index_of(rank), 2.0 / self.side() as f32);
        let [x, y, z] =
            [0, 1, 2].map(|k| ((cell >> (k * self.bits)) % self.side() + 1) as f32 * step - 1.0);
        normalised(match cell >> (3 * self.bits) {
            0 => [x, y, z, 1.0],
            1 => [1.0, z, -y, -x],
            2 => [-z, 1.0, x, -y],
            _ => [y, -x, 1.0, -z],
        })
    }

    /// The best peaks that are well apart, and in the last slot the highest plain count, which is
    /// the answer where all vectors are parallel.
    fn starts(self, peaks: &mut [[u64; 2]], least_scale: f32) -> Round {
        let reach = 6.0 / self.side() as f32;
        let start = |rank: u64| Fit::start(self.rotation_at(rank), reach.max(least_scale));
        let best = |peaks: &[[u64; 2]], kind: usize| {
            peaks.iter().map(|peak| peak[kind]).max().filter(|&rank| rank != 0)
        };
        let excess = |rank: u64| f32::from_bits((rank >> 32) as u32);
        let floor = 0.5 * excess(best(peaks, 0).unwrap_or(0));

        let mut round = Round::zeroed();
        round[SLOTS - 1] = best(peaks, 1).map_or(Fit::zeroed(), start);
        for (_, slot) in
            round[..SLOTS - 1].iter_mut().enumerate().filter(|(slot, _)| !FORKS.contains(slot))
        {
            let Some(rank) = best(peaks, 0).filter(|&rank| excess(rank) >= floor) else { break };
            *slot = start(rank);
            for [other, _] in
                peaks.iter_mut().filter(|[other, _]| *other != 0 && excess(*other) >= floor)
            {
                let (a, b) = (slot.value, self.rotation_at(*other));
                if (a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]).abs()
                    > 1.0 - 0.5 * reach * reach
                {
                    *other = 0;
                }
            }
        }
        round
    }
}

/// `vectors` as they are, or after half a turn about x, y or z.
#[inline(always)]
fn half_turned(vectors: &[Lanes; 3], cube: usize) -> [Lanes; 3] {
    let mut turned = *vectors;
    for (k, lanes) in turned.iter_mut().enumerate() {
        let sign = if cube == 0 || cube == k + 1 { 1.0 } else { -1.0 };
        for value in lanes {
            *value *= sign;
        }
    }
    turned
}
