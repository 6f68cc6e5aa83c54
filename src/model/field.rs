//! The sample that is nearest to a place and faces a given way, in one look-up. `cuda/field.cuh` reads it.
//!
//! Each cell of a grid names six samples: the nearest of those that lean towards +x, towards −x, and so on.
//! A point therefore meets its own side of a thin wall, and its own face at an edge.

use bytemuck::{Pod, Zeroable};

use super::surface::Oriented;
use crate::math::{above, add, below, digits, dot, rounded, scale, squared_gap, sub};

/// Cells to a span.
const CELLS: f32 = 64.0;
/// Cells round the samples. A place beyond them is looked up at the border.
const MARGIN: f32 = 4.0;
/// The least share of its normal that a sample has along a direction that it is listed for.
const LEAN: f32 = 0.3;
/// Samples this close may be the two sides of an edge.
const EDGE: f32 = 0.03;
const NONE: u16 = u16::MAX;

/// `Grid` in `cuda/field.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Grid {
    /// The middle of the first cell.
    corner: [f32; 3],
    sides: [u32; 3],
}

pub(crate) struct Field {
    pub grid: Grid,
    pub nearest: Vec<[u16; 6]>,
    /// For each sample, the plane of the face round a convex edge beside it: a normal and an offset, or zeros.
    pub edges: Vec<[f32; 4]>,
}

/// Which of +x, −x, +y, −y, +z and −z is closest to `normal`.
#[inline(always)]
pub(crate) fn facing_of([x, y, z]: [f32; 3]) -> u32 {
    let (facing, part) = if z.abs() > y.abs() { (4, z) } else { (2, y) };
    let (facing, part) = if x.abs() >= part.abs() { (0, x) } else { (facing, part) };
    facing | u32::from(part < 0.0)
}

impl Grid {
    #[inline(always)]
    fn cell(&self, point: [f32; 3]) -> [u32; 3] {
        let along = |k: usize| {
            rounded(below(
                above((point[k] - self.corner[k]) * CELLS, 0.0),
                self.sides[k] as f32 - 1.0,
            ))
        };
        [along(0), along(1), along(2)]
    }

    #[inline(always)]
    fn index(&self, [x, y, z]: [u32; 3]) -> usize {
        digits(digits(z, self.sides[1], y), self.sides[0], x) as usize
    }

    /// Where the field names the sample for a point and its normal.
    #[inline(always)]
    pub fn entry(&self, [point, normal]: [[f32; 3]; 2]) -> u32 {
        digits(self.index(self.cell(point)) as u32, 6, facing_of(normal))
    }

    fn middle(&self, cell: [u32; 3]) -> [f32; 3] {
        add(self.corner, scale(1.0 / CELLS, cell.map(|at| at as f32)))
    }
}

impl Field {
    pub fn new(samples: &[Oriented]) -> Self {
        let along = |k: usize| samples.iter().map(move |sample| sample.point[k]);
        let corner = [0, 1, 2].map(|k| along(k).fold(0.0, f32::min) - MARGIN / CELLS);
        let sides = [0, 1, 2]
            .map(|k| ((along(k).fold(0.0, f32::max) - corner[k]) * CELLS + MARGIN) as u32 + 2);
        let (grid, cells) = (Grid { corner, sides }, sides.iter().product::<u32>() as usize);
        let mut nearest = vec![[NONE; 6]; cells];
        // Each cell's squared distance to its sample, the way there, and the sample.
        let mut best = Vec::new();
        for facing in 0..6 {
            best.clear();
            best.resize(cells, (f32::INFINITY, [f32::INFINITY; 3], NONE));
            let sign = 1.0 - 2.0 * (facing % 2) as f32;
            for (index, sample) in
                (0..NONE).zip(samples).filter(|(_, sample)| sign * sample.normal[facing / 2] > LEAN)
            {
                let [x, y, z] = grid.cell(sample.point);
                for cell in (0..27).map(|k| [x + k % 3 - 1, y + k / 3 % 3 - 1, z + k / 9 - 1]) {
                    let (middle, own) = (grid.middle(cell), &mut best[grid.index(cell)]);
                    let gap = squared_gap(sample.point, middle);
                    if gap < own.0 {
                        *own = (gap, sub(sample.point, middle), index);
                    }
                }
            }
            // The rest take over their neighbours' samples, in a sweep each way along each axis.
            let mut stride = 1;
            for (axis, side) in sides.into_iter().enumerate() {
                for block in best.chunks_exact_mut(stride * side as usize) {
                    let end = block.len();
                    let mut offer = |from: usize, to: usize, shift: f32| {
                        let (_, mut way, index) = block[from];
                        way = add(way, [0, 1, 2].map(|k| if k == axis { shift } else { 0.0 }));
                        if dot(way, way) < block[to].0 {
                            block[to] = (dot(way, way), way, index);
                        }
                    };
                    (stride..end).for_each(|to| offer(to - stride, to, -1.0 / CELLS));
                    (0..end - stride).rev().for_each(|to| offer(to + stride, to, 1.0 / CELLS));
                }
                stride *= side as usize;
            }
            nearest.iter_mut().zip(&best).for_each(|(nearest, best)| nearest[facing] = best.2);
        }
        let edge = |own: &Oriented| {
            let others = nearest[grid.index(grid.cell(own.point))]
                .into_iter()
                .filter_map(|other| samples.get(usize::from(other)));
            let depth = |other: &Oriented| dot(other.normal, sub(other.point, own.point));
            let is_round_an_edge = |other: &&Oriented| {
                dot(own.normal, other.normal).abs() < 0.6
                    && squared_gap(own.point, other.point) < EDGE * EDGE
                    && depth(other) > 0.0
                    && dot(own.normal, sub(own.point, other.point)) > 0.0
            };
            let next = others.filter(is_round_an_edge).min_by(|a, b| depth(a).total_cmp(&depth(b)));
            next.map_or([0.0; 4], |&Oriented { point, normal: normal @ [x, y, z], .. }| {
                [x, y, z, dot(normal, point)]
            })
        };
        Self { grid, edges: samples.iter().map(edge).collect(), nearest }
    }
}
