//! CPPF's centre grid and its back-vote. `cuda/grid.cuh` is the same, bit for bit.
//!
//! The grid spans the cloud, so a few far points make it huge. It is therefore counted a run of cells
//! at a time, and only its best cell is kept.

use std::f32::consts::TAU;
use std::ops::Range;

use fearless_simd::dispatch;

use super::circle::{Circle, Phases, STRIDE, shortlist};
use super::reader::TASK;
use super::summary::Summary;
use crate::array::Rows;
use crate::cpu::{Cpu, pieces};
use crate::math::{dot, only_if, rounded, scale, sub};
use crate::warp::{index_of, lanes_in, rank};
use crate::{Error, Result, limits};

/// The most cells that the CPU counts at a time.
const RUN: u32 = 1 << 20;

/// What a whole vote adds to a cell. One circle adds less than four of them.
pub(super) fn units(pairs: u32) -> f32 {
    ((1 << 30) / pairs.max(1)).min(1 << 14) as f32
}

#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub corner: [f64; 3],
    pub shape: [u32; 3],
    pub res: f64,
    pub steps: u32,
}

impl Grid {
    pub const EMPTY: Self = Self { corner: [0.0; 3], shape: [0; 3], res: 1.0, steps: 0 };

    /// The grid that a chain voted in, with no steps.
    pub fn of(summary: &Summary, res: f64) -> Self {
        Self { corner: summary.origin, shape: summary.shape, res, steps: 0 }
    }

    /// With no finite point it is empty.
    pub fn around(points: &Rows<3>, res: f64, steps: u32) -> Self {
        let all = (0..points.len()).map(|row| points.reals(row));
        let widen = |(low, high): ([f64; 3], [f64; 3]), (point, _): ([f64; 3], _)| {
            ([0, 1, 2].map(|k| low[k].min(point[k])), [0, 1, 2].map(|k| high[k].max(point[k])))
        };
        let finite = all.filter(|point| point.iter().all(|x| x.is_finite()));
        let Some((low, high)) = finite.map(|point| (point, point)).reduce(widen) else {
            return Self::EMPTY;
        };
        let shape = sub(high, low).map(|side| (side as f32 / res as f32).min(4e9) as u32 + 1);
        Self { corner: low.map(|x| x + 0.0), shape, res, steps }
    }

    pub fn cells(&self) -> Result<u32> {
        let cells: f64 = self.shape.map(f64::from).iter().product();
        if cells <= limits::CELLS as f64 {
            return Ok(cells as u32);
        }
        let problem = format!(
            "they span {:?} cells of {} m, beyond the classic chain's limit of {} in all. Are they \
             in metres, and free of strays?",
            self.shape,
            self.res,
            limits::CELLS
        );
        Err(Error::input("points", problem))
    }

    /// The coordinates of the cell that has this rank.
    pub fn cell_of(&self, peak: u64) -> Option<[u32; 3]> {
        let (cell, [_, y, z]) = (index_of(peak) as u32, self.shape);
        (peak != 0).then(|| [cell / z / y, cell / z % y, cell % z])
    }

    /// Where the cell lies that has this rank.
    pub fn best(&self, peak: u64) -> Option<[f64; 3]> {
        let cell = self.cell_of(peak)?;
        Some([0, 1, 2].map(|k| self.corner[k] + self.res * f64::from(cell[k])))
    }

    /// A position in cells.
    pub fn place(&self, position: [f64; 3]) -> [f32; 3] {
        sub(position, self.corner).map(|x| (x / self.res) as f32)
    }

    #[inline(always)]
    fn steps_round(&self, circle: &Circle) -> u32 {
        (TAU * (circle.radius / self.res as f32)).min(self.steps as f32) as u32
    }

    #[inline(always)]
    fn holds(&self, spot: [f32; 3], margin: f32) -> bool {
        let within =
            |k: usize| (spot[k] >= margin) & (spot[k] < self.shape[k] as f32 - (1.0 + margin));
        within(0) & within(1) & within(2)
    }

    /// The room that [`Grid::vote`] needs.
    pub fn counters(&self, cpu: &Cpu) -> Result<usize> {
        Ok(cpu.counters(self.cells()?.min(RUN) as usize))
    }

    /// Returns the rank of the best cell. `keep` gets the first cell and the counts of every run that
    /// has a vote.
    pub fn vote(
        &self,
        cpu: &Cpu,
        circles: &[Circle],
        room: &mut [u32],
        mut keep: impl FnMut(u32, &[u32]),
    ) -> Result<u64> {
        // No candidate is inside a thinner grid, and an empty one has no layers to divide by.
        if self.cells()? == 0 || self.shape.contains(&1) {
            return Ok(0);
        }
        let (units, phases, mut peak) = (units(circles.len() as u32), Phases::new(self.steps), 0);
        for run in pieces(0..self.cells()?, RUN) {
            let reaches = self.reaches(&run);
            if !circles.iter().any(&reaches) {
                continue;
            }
            let counts = cpu.count_in(room, run.len(), circles.chunks(TASK), |counts, circles| {
                dispatch!(cpu.level, _ => for circle in circles.iter().filter(|circle| reaches(circle)) {
                    self.add(circle, circle.weight * units, &phases, run.start, counts);
                });
            });
            let ranks = (run.start as usize..).zip(counts).filter(|(_, count)| **count != 0);
            peak = ranks.map(|(cell, &count)| rank(count, cell)).fold(peak, u64::max);
            keep(run.start, counts);
        }
        Ok(peak)
    }

    /// Whether a circle may add to these cells. It errs towards yes.
    fn reaches(&self, run: &Range<u32>) -> impl Fn(&Circle) -> bool + Sync {
        let (layer, per_cell) = (self.shape[1] * self.shape[2], 1.0 / self.res as f32);
        let (low, high) = ((run.start / layer) as f32, (run.end / layer) as f32);
        move |circle| {
            let (x, reach) = (circle.hub()[0] * per_cell, 1.02 * circle.radius * per_cell + 2.0);
            circle.weight > 0.0 && x + reach >= 0.9999 * low && x - reach <= 1.0001 * high
        }
    }

    #[inline(always)]
    fn add(&self, circle: &Circle, amount: f32, phases: &Phases, first: u32, counts: &mut [u32]) {
        let (row, layer) = (self.shape[2], self.shape[1] * self.shape[2]);
        let orbit = circle.orbit(1.0 / self.res as f32);
        for [cos, sin] in phases.get(self.steps_round(circle)).iter() {
            let (mut held, mut cells, mut shares) = (0u32, [0u32; STRIDE], [[0; STRIDE]; 8]);
            for lane in 0..STRIDE {
                let spot = orbit(cos[lane], sin[lane]);
                let holds = self.holds(spot, 0.01);
                let low = [spot[0].floor(), spot[1].floor(), spot[2].floor()];
                // SAFETY: a spot that the grid holds is within its shape, and so within a `u32`.
                let index = |k: usize| unsafe { only_if(holds, low[k]).to_int_unchecked::<u32>() };
                held |= u32::from(holds) << lane;
                cells[lane] = (index(0) * layer + index(1) * row + index(2)).wrapping_sub(first);
                let [a, b, c] = sub(spot, low);
                let sides = [(1.0 - a) * (1.0 - b), (1.0 - a) * b, a * (1.0 - b), a * b];
                for (corner, shares) in shares.iter_mut().enumerate() {
                    shares[lane] = rounded(sides[corner / 2] * ([1.0 - c, c][corner % 2] * amount));
                }
            }
            for lane in lanes_in(held).map(|lane| lane % STRIDE) {
                for (corner, shares) in shares.iter().enumerate() {
                    let offset = [0, row, layer, layer + row][corner / 2] + corner as u32 % 2;
                    if let Some(count) = counts.get_mut(cells[lane].wrapping_add(offset) as usize) {
                        *count = count.wrapping_add(shares[lane]);
                    }
                }
            }
        }
    }

    /// The rows whose circles have a candidate in the grid within three cells of `centre`, which is in cells.
    pub fn back_vote(&self, cpu: &Cpu, circles: &[Circle], centre: [f32; 3]) -> Vec<u32> {
        let (cell, phases) = (self.res as f32, Phases::new(self.steps));
        shortlist(
            cpu,
            circles,
            #[inline(always)]
            |circle| {
                let mut kept = false;
                if circle.passes(scale(cell, centre), 3.1 * cell + 0.02 * circle.radius) {
                    let orbit = circle.orbit(1.0 / cell);
                    for [cos, sin] in phases.get(self.steps_round(circle)).iter() {
                        for lane in 0..STRIDE {
                            let spot = orbit(cos[lane], sin[lane]);
                            kept |= self.holds(spot, 0.0)
                                & (dot(sub(spot, centre), sub(spot, centre)) <= 9.0);
                        }
                    }
                }
                kept
            },
        )
    }
}
