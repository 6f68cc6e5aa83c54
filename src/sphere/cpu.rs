//! Counts a tile of directions on the CPU.
//!
//! Whether a cell is empty, whether a test passes and where a list ends are all coin flips, so none
//! is a branch. The directions that still have an entry to try are kept packed together, and each
//! round tries one entry for every one of them, eight at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x4, f32x8, i32x8, mask32x8};

use super::Table;
use super::table::LAST_ENTRY;
use crate::math::{dot, sub};

/// Directions handled together: few enough for the first-level cache.
pub(crate) const TILE: usize = 256;
const LANES: usize = 8;

/// One array for each of x, y and z.
pub(crate) type Tile = [[f32; TILE]; 3];

pub(crate) struct Counter {
    /// The caller fills this for each call of [`Counter::add`], which reorders it.
    pub directions: Tile,
    /// Each direction's cell, and then the place of the next entry that it must try.
    next: [i32; TILE],
    /// A copy of those entries.
    entries: [[f32; 4]; TILE],
    hits: [i32; TILE],
}

impl Counter {
    pub fn new() -> Self {
        Self {
            directions: [[0.0; TILE]; 3],
            next: [0; TILE],
            entries: [[0.0; 4]; TILE],
            hits: [0; TILE],
        }
    }

    /// Adds the first `len` directions, which must have length 1, to `counts`.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, table: &Table, len: usize, counts: &mut [u32]) {
        let mut waiting = self.look_up(simd, table, len.min(TILE));
        while waiting != 0 {
            waiting = self.try_entries(simd, table, waiting.min(TILE), counts);
        }
    }

    /// Keeps the directions whose cell has a list, and returns how many they are.
    #[inline(always)]
    fn look_up<S: Simd>(&mut self, simd: S, table: &Table, len: usize) -> usize {
        for at in (0..len).step_by(LANES) {
            cells_of(self.load(simd, at), table.side).store_slice(&mut self.next[at..at + LANES]);
        }
        // The number of cells is a power of two, so the mask changes none; it spares a bounds check.
        let cells = &*table.cells;
        let Some(mask) = cells.len().checked_sub(1) else { return 0 };
        self.next[..len].iter_mut().for_each(|next| *next = cells[*next as usize & mask] as i32);
        self.next[len..len.next_multiple_of(LANES)].fill(0);

        let mut kept = 0;
        for at in (0..len).step_by(LANES) {
            let next = i32x8::from_slice(simd, &self.next[at..at + LANES]);
            self.keep(&mut kept, self.load(simd, at), next, next.simd_gt(0));
        }
        kept
    }

    /// Tries one entry for each direction, and keeps those whose list goes on.
    #[inline(always)]
    fn try_entries<S: Simd>(
        &mut self,
        simd: S,
        table: &Table,
        len: usize,
        counts: &mut [u32],
    ) -> usize {
        let entries: &[[f32; 4]] = bytemuck::cast_slice(&table.entries);
        for (copy, &next) in self.entries.iter_mut().zip(&self.next[..len]) {
            *copy = entries[next as usize];
        }
        // Spare lanes get an entry that ends its list and is near nothing.
        self.entries[len..len.next_multiple_of(LANES)].fill([
            f32::NAN,
            0.0,
            0.0,
            f32::from_bits(LAST_ENTRY),
        ]);

        let (mut kept, mut hits) = (0, 0);
        for at in (0..len).step_by(LANES) {
            let (low, high) = self.entries[at..at + LANES].as_flattened().split_at(16);
            let (low, high) =
                (f32x4::load_four_interleaved(simd, low), f32x4::load_four_interleaved(simd, high));
            let point = [low[0].combine(high[0]), low[1].combine(high[1]), low[2].combine(high[2])];
            let index: i32x8<S> = low[3].combine(high[3]).bitcast();

            let direction = self.load(simd, at);
            let chord = sub(direction, point);
            let hit = dot(chord, chord).simd_lt(table.chord_squared);
            index.compress(hit).store_slice(&mut self.hits[hits..hits + LANES]);
            hits += hit.to_bitmask().count_ones() as usize;
            // LAST_ENTRY is the sign bit.
            let goes_on = index.simd_ge(0);
            let next = i32x8::from_slice(simd, &self.next[at..at + LANES]);
            self.keep(&mut kept, direction, next + 1, goes_on);
        }
        self.hits[..hits]
            .iter()
            .for_each(|&index| counts[(index as u32 & !LAST_ENTRY) as usize] += 1);
        kept
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, at: usize) -> [f32x8<S>; 3] {
        let [x, y, z] = &self.directions;
        let lanes = at..at + LANES;
        [
            f32x8::from_slice(simd, &x[lanes.clone()]),
            f32x8::from_slice(simd, &y[lanes.clone()]),
            f32x8::from_slice(simd, &z[lanes]),
        ]
    }

    /// Appends the `chosen` lanes at `kept`. That is never past where they were loaded from, so the
    /// whole vector can be stored.
    #[inline(always)]
    fn keep<S: Simd>(
        &mut self,
        kept: &mut usize,
        direction: [f32x8<S>; 3],
        next: i32x8<S>,
        chosen: mask32x8<S>,
    ) {
        let to = *kept..*kept + LANES;
        for (coordinates, lanes) in self.directions.iter_mut().zip(direction) {
            lanes.compress(chosen).store_slice(&mut coordinates[to.clone()]);
        }
        next.compress(chosen).store_slice(&mut self.next[to]);
        *kept += chosen.to_bitmask().count_ones() as usize;
    }
}

/// `cell_of` in `cuda/sphere.cuh`.
#[inline(always)]
fn cells_of<S: Simd>([x, y, z]: [f32x8<S>; 3], side: u32) -> i32x8<S> {
    let middle = side as f32 / 2.0;
    // Just short of the full scale, so that the far edge falls in the last cell.
    let scale = f32x8::splat(x.token(), 0.99999 * middle) / (x.abs() + y.abs() + z.abs());
    let column: i32x8<S> = ((x + y) * scale + middle).to_int();
    let row: i32x8<S> = ((x - y) * scale + middle).to_int();
    (z.simd_lt(0.0).select(row + side as i32, row) << side.ilog2()) | column
}
