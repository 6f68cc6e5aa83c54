//! The coarse vote for a rotation. `cuda/turns.cuh` is the same, bit for bit.
//!
//! Dividing a quaternion by its largest component puts it in one of four cubes, where great circles
//! are straight lines. The cubes differ only by a half turn of the source. In the first, `y = R x`
//! is the line `(x + y) × v = x − y`. A line adds to one cell in each layer across its steepest axis.

use bytemuck::Zeroable;

use super::model::Pack;
use crate::cpu::Cpu;
use crate::fit::{FORKS, Fit, Round, SLOTS};
use crate::math::sub;
use crate::quaternion::normalised;
use crate::warp::{WARP, at_lane, index_of, rank};

/// Four cubes for the matches as given, and four for the shuffled ones.
pub(super) const CUBES: usize = 8;
/// Each cube is searched in 8 × 8 × 8 regions.
pub(super) const REGIONS: usize = 4 * 512;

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
            for (pack, lane) in
                packs.iter().flat_map(|pack| (0..WARP).map(move |lane| (pack, lane)))
            {
                let target = at_lane(if cube < 4 { &pack.target } else { &pack.stranger }, lane);
                if pack.weight[lane] > 0.0 && target != [0.0; 3] {
                    let source = half_turned(at_lane(&pack.source, lane), cube % 4);
                    self.draw(
                        source,
                        target,
                        (pack.weight[lane] * self.units).ceil() as u32,
                        counts,
                    );
                }
            }
        });
        let mut peaks = vec![[0; 2]; REGIONS];
        cpu.for_each(peaks.chunks_mut(64).enumerate(), |(task, peaks)| {
            for (region, peak) in (64 * task..).zip(peaks) {
                *peak = self.peak_of(region, counts);
            }
        });
        self.starts(&mut peaks, least_scale)
    }

    fn draw(self, x: [f32; 3], y: [f32; 3], units: u32, counts: &mut [u32]) {
        let (along, moment) = ([0, 1, 2].map(|k| x[k] + y[k]), sub(y, x));
        let steeper = if along[1].abs() > along[0].abs() { 1 } else { 0 };
        let m = if along[2].abs() > along[steeper].abs() { 2 } else { steeper };
        if along[m].abs() < 0.5 {
            return;
        }
        // Cell coordinates in the first layer, and their change with each layer, in 65,536ths.
        let (i, j, inverse, side) = ((m + 1) % 3, (m + 2) % 3, 1.0 / along[m], self.side() as f32);
        let course = |slope: f32, shift: f32| {
            let start = (slope * (1.0 / side - 1.0) + shift + 1.0) * (32_768.0 * side);
            (start as i32, (slope * 65_536.0) as i32)
        };
        let (a, b) = (
            course(along[i] * inverse, -moment[j] * inverse),
            course(along[j] * inverse, moment[i] * inverse),
        );

        // The layers in which a coordinate may be inside the cube; the test below decides.
        let span = |(start, slope): (i32, i32)| {
            let per_layer = 1.0 / (slope as f32 + 0.01);
            let ends = [-start as f32 * per_layer, (65_536.0 * side - start as f32) * per_layer];
            if slope == 0 {
                [0.0, side]
            } else {
                [ends[0].min(ends[1]) - 1.0, ends[0].max(ends[1]) + 2.0]
            }
        };
        let ([a_first, a_end], [b_first, b_end]) = (span(a), span(b));
        let shifts = [m, i, j].map(|axis| axis as u32 * self.bits);
        for layer in a_first.max(b_first).max(0.0) as i32..a_end.min(b_end).min(side) as i32 {
            let [a, b] = [a, b].map(|(start, slope)| ((start + layer * slope) >> 16) as u32);
            if (a | b) >> self.bits == 0 {
                counts[((layer as u32) << shifts[0] | a << shifts[1] | b << shifts[2]) as usize] +=
                    units;
            }
        }
    }

    /// The ranks of a region's best 2 × 2 × 2 cells: by their excess over the shuffled matches in
    /// standard deviations, and by their plain count.
    fn peak_of(self, region: usize, counts: &[u32]) -> [u64; 2] {
        let (side, width, mut best) = (self.side(), self.side() / 8, [0; 2]);
        let span = |axis: usize| {
            let first = (region >> (3 * axis) & 7) * width;
            first..(first + width).min(side - 1)
        };
        let block = |cell: usize| {
            let rows = [0, side, side * side, side * side + side];
            rows.iter().map(|row| counts[cell + row] + counts[cell + row + 1]).sum::<u32>()
        };
        for (z, y) in span(2).flat_map(|z| span(1).map(move |y| (z, y))) {
            for cell in span(0).map(|x| (region >> 9) * self.cells() + (z * side + y) * side + x) {
                let (given, shuffled) = (block(cell), block(cell + 4 * self.cells()));
                if given > shuffled {
                    let excess =
                        (given - shuffled) as f32 / (given as f32 + shuffled as f32).sqrt();
                    best[0] = best[0].max(rank(excess.to_bits(), cell));
                }
                if given != 0 {
                    best[1] = best[1].max(rank(given, cell));
                }
            }
        }
        best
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

/// `v` as it is, or after half a turn about x, y or z.
fn half_turned(v: [f32; 3], cube: usize) -> [f32; 3] {
    [0, 1, 2].map(|k| if cube == 0 || cube == k + 1 { v[k] } else { -v[k] })
}
