//! Finds the sphere points within a tolerance of a direction without trying them all.
//!
//! Each half of the sphere, `z >= 0` and `z < 0`, is projected from the centre onto the octahedron
//! `|x| + |y| + |z| = 1`, where `(x + y, x - y)` fills a square. A grid on the two squares lists, for
//! each cell, every point whose cap could reach into it. The lists err on the generous side and
//! each listed point is then tested exactly, so the grid affects the time but never a count.
//!
//! The test is `|d - s|² < (2 sin(tolerance / 2))²`. For unit vectors that equals
//! `d · s > cos(tolerance)`, but in `f32` it stays accurate for small tolerances.

use std::collections::HashMap;
use std::f64::consts::PI;

use bytemuck::{Pod, Zeroable};

use super::Sphere;
use crate::array::Constant;
use crate::math::{dot, narrow, scale};

/// Set in the index of the last entry of a cell's list.
pub(crate) const LAST_ENTRY: u32 = 1 << 31;
/// The GPU loads entries in groups of four, so it may go this far past the end of a list.
const OVERREAD: usize = 3;
/// Allows for rounding in finding a direction's cell, and in the direction's length.
const MARGIN: f64 = 1e-4;
/// The grid is refined within this size, or 128 bytes a point if that is more.
const BUDGET: usize = 6 << 20;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Entry {
    pub point: [f32; 3],
    pub index: u32,
}

pub(crate) struct Table {
    pub points: Constant<[f32; 3]>,
    /// Where each cell's list starts in `entries`; 0 for an empty cell.
    pub cells: Constant<u32>,
    pub entries: Constant<Entry>,
    /// Cells along the edge of each square.
    pub side: u32,
    pub chord_squared: f32,
}

impl Table {
    pub fn new(sphere: &Sphere, tolerance: f64) -> Self {
        let points: Vec<[f32; 3]> = sphere.points().map(narrow).collect();
        let chord = 2.0 * libm::sin(tolerance / 2.0);
        let reach = 2.0 * ((chord + MARGIN) / 2.0).min(1.0).asin() + MARGIN;
        let budget = BUDGET.max(128 * points.len());

        // Two cells to a side make a whole number of 16-byte words, which the GPU copies.
        let mut grid = Grid::whole(points.len()).refined(&points, reach);
        while grid.side < 1024 && grid.mean_list() > 0.5 && grid.bytes() < budget / 2 {
            let finer = grid.refined(&points, reach);
            if finer.bytes() > budget
                || (grid.side >= 16 && finer.mean_list() > 0.9 * grid.mean_list())
            {
                break;
            }
            grid = finer;
        }

        // Cells with the same list share it, which lets a sparse table fit in shared memory.
        let mut entries = vec![Entry::zeroed()];
        let mut starts = HashMap::from([(&[][..], 0)]);
        let mut start_of = |list| {
            *starts.entry(list).or_insert_with(|| {
                let start = entries.len();
                let entry = |&index: &u32| Entry { point: points[index as usize], index };
                entries.extend(list.iter().map(entry));
                entries[start + list.len() - 1].index |= LAST_ENTRY;
                start as u32
            })
        };
        let cells = (0..grid.cells()).map(|cell| start_of(grid.list(cell))).collect();
        entries.extend([Entry::zeroed(); OVERREAD]);
        Self {
            cells: Constant::new(cells),
            entries: Constant::new(entries),
            points: Constant::new(points),
            side: grid.side as u32,
            // An exact match counts at any tolerance, however small.
            chord_squared: ((chord * chord) as f32).max(f32::MIN_POSITIVE),
        }
    }

    pub fn bytes(&self) -> usize {
        self.points.bytes() + self.cells.bytes() + self.entries.bytes()
    }
}

/// The lists at one resolution. A finer cell picks its list from its parent's.
struct Grid {
    side: usize,
    starts: Vec<usize>,
    members: Vec<u32>,
}

impl Grid {
    fn whole(points: usize) -> Self {
        let members = (0..points as u32).chain(0..points as u32).collect();
        Self { side: 1, starts: vec![0, points, 2 * points], members }
    }

    fn cells(&self) -> usize {
        2 * self.side * self.side
    }

    fn list(&self, cell: usize) -> &[u32] {
        &self.members[self.starts[cell]..self.starts[cell + 1]]
    }

    fn mean_list(&self) -> f64 {
        self.members.len() as f64 / self.cells() as f64
    }

    fn bytes(&self) -> usize {
        self.members.len() * size_of::<Entry>() + self.cells() * size_of::<u32>()
    }

    fn refined(&self, points: &[[f32; 3]], reach: f64) -> Self {
        let side = 2 * self.side;
        let mut finer = Self { side, starts: vec![0], members: Vec::new() };
        for cell in 0..finer.cells() {
            let (row, column) = (cell / side, cell % side);
            let parent = self.list(row / 2 * self.side + column / 2);
            if !parent.is_empty() {
                // Four caps round the quarters hug the cell more closely than one round the whole.
                let quarters = [[0, 0], [0, 1], [1, 0], [1, 1]]
                    .map(|[i, j]| Cap::round_cell(2 * side, 2 * row + i, 2 * column + j, reach));
                finer.members.extend(parent.iter().filter(|&&index| {
                    quarters.iter().any(|cap| cap.holds(points[index as usize].map(f64::from)))
                }));
            }
            finer.starts.push(finer.members.len());
        }
        finer
    }
}

struct Cap {
    centre: [f64; 3],
    cosine: f64,
}

impl Cap {
    /// A cap that holds everything within `reach` of a cell. Rows from `side` on have `z < 0`.
    fn round_cell(side: usize, row: usize, column: usize, reach: f64) -> Self {
        let sign = if row < side { 1.0 } else { -1.0 };
        let direction = |[down, across]: [f64; 2]| {
            let sum = (column as f64 + across) * 2.0 / side as f64 - 1.0;
            let difference = ((row % side) as f64 + down) * 2.0 / side as f64 - 1.0;
            let (x, y) = ((sum + difference) / 2.0, (sum - difference) / 2.0);
            let v = [x, y, sign * (1.0 - x.abs() - y.abs())];
            scale(1.0 / dot(v, v).sqrt(), v)
        };
        // The octahedron's edges cross a cell only from corner to corner, so a cell is two
        // spherical triangles, and its farthest point from the centre is a corner.
        let centre = direction([0.5, 0.5]);
        let corners = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]].map(direction);
        let farthest = corners.into_iter().map(|corner| dot(corner, centre)).fold(1.0, f64::min);
        // The points were rounded to f32, which moves a cosine by up to 1e-7.
        Self { centre, cosine: (farthest.acos() + reach).min(PI).cos() - 2e-7 }
    }

    fn holds(&self, point: [f64; 3]) -> bool {
        dot(self.centre, point) >= self.cosine
    }
}
