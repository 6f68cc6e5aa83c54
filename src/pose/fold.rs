//! The coarse vote for a centre. `cuda/centre.cuh` is the same, bit for bit.
//!
//! Space is folded onto one cube of cells, several objects wide, so neither far points nor a centre
//! outside the cloud cost anything. A peak then stands for a lattice of places a period apart, and the
//! circles that pass through it say which one they mean.

use std::f32::consts::TAU;

use fearless_simd::dispatch;

use super::circle::{Circle, Phases, STRIDE};
use super::reader::TASK;
use crate::cpu::Cpu;
use crate::math::{add, rounded, scale};
use crate::warp::{index_of, rank};

/// Candidates are a cell apart, up to this many.
const MOST_STEPS: u32 = 128;
const SIDE: usize = 64;
pub(super) const CELLS: usize = SIDE * SIDE * SIDE;

/// What a candidate of weight 1 adds to a cell.
pub(super) fn units(pairs: u32) -> f32 {
    ((1 << 29) / pairs.max(1)).min(1 << 12) as f32
}

#[derive(Clone, Copy)]
pub(super) struct Fold {
    cell: f32,
}

impl Fold {
    pub fn new(grain: f32) -> Self {
        Self { cell: 2.5 * grain }
    }

    /// The circles that pass this close to a peak are the ones to refine it with.
    pub fn reach(self) -> f32 {
        3.0 * self.cell
    }

    /// The middle of the best 2 × 2 × 2 cells, in some period.
    pub fn vote(self, cpu: &Cpu, circles: &[Circle], room: &mut [u32]) -> Option<[f32; 3]> {
        let (units, phases) = (units(circles.len() as u32), Phases::new(MOST_STEPS));
        let counts = cpu.count_in(room, CELLS, circles.chunks(TASK), |counts, circles| {
            dispatch!(cpu.level, _ => for circle in circles.iter().filter(|circle| circle.weight > 0.0) {
                self.add(circle, (circle.weight * units).ceil() as u32, &phases, counts);
            });
        });
        let peaks = cpu.map(0..SIDE, |x| dispatch!(cpu.level, _ => peak_of_layer(counts, x)));
        let peak = peaks.into_iter().max().filter(|peak| peak >> 32 != 0)?;
        Some([12, 6, 0].map(|shift| (((index_of(peak) >> shift) % SIDE) as f32 + 0.5) * self.cell))
    }

    #[inline(always)]
    fn add(self, circle: &Circle, amount: u32, phases: &Phases, counts: &mut [u32]) {
        let per_cell = 1.0 / self.cell;
        let steps = (TAU * (circle.radius * per_cell)).min((MOST_STEPS - 1) as f32) as u32 + 1;
        let (orbit, mut cells) =
            (circle.orbit(per_cell), [[0; STRIDE]; MOST_STEPS as usize / STRIDE]);
        for ([cos, sin], cells) in phases.get(steps).iter().zip(&mut cells) {
            for lane in 0..STRIDE {
                let [x, y, z] = orbit(cos[lane], sin[lane]);
                cells[lane] = (rounded(x) & 63) << 12 | (rounded(y) & 63) << 6 | rounded(z) & 63;
            }
        }
        for &cell in &cells.as_flattened()[..steps as usize] {
            counts[cell as usize] = counts[cell as usize].wrapping_add(amount);
        }
    }

    /// The place that `peak` stands for near this circle, and a number below 512 that tells it from
    /// the places around it.
    #[inline(always)]
    pub fn unfold(self, peak: [f32; 3], circle: &Circle) -> ([f32; 3], usize) {
        let period = SIDE as f32 * self.cell;
        let periods @ [x, y, z] = circle.periods(peak, period);
        let number = (rounded(x) & 7) << 6 | (rounded(y) & 7) << 3 | rounded(z) & 7;
        (add(peak, scale(period, periods)), number as usize)
    }

    /// The place that most of `circles` take `peak` for.
    pub fn choose(self, peak: [f32; 3], circles: &[Circle]) -> Option<[f32; 3]> {
        let (number, mut counts) = (|circle| self.unfold(peak, circle).1, [0; 512]);
        circles.iter().for_each(|circle| counts[number(circle)] += 1);
        let ranks =
            circles.iter().enumerate().map(|(index, circle)| rank(counts[number(circle)], index));
        Some(self.unfold(peak, &circles[index_of(ranks.max()?)]).0)
    }
}

#[inline(always)]
fn peak_of_layer(counts: &[u32], x: usize) -> u64 {
    let mut peak = 0;
    for y in 0..SIDE {
        let mut sums = [0u32; SIDE + 1];
        for (x, y) in [(x, y), (x, y + 1), (x + 1, y), (x + 1, y + 1)] {
            let row = &counts[(x % SIDE * SIDE + y % SIDE) * SIDE..][..SIDE];
            sums.iter_mut().zip(row).for_each(|(sum, count)| *sum = sum.wrapping_add(*count));
        }
        sums[SIDE] = sums[0];
        for z in 0..SIDE {
            peak = peak.max(rank(sums[z].wrapping_add(sums[z + 1]), (x * SIDE + y) * SIDE + z));
        }
    }
    peak
}
