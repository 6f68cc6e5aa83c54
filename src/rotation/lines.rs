//! Draws matches into one cube of the [grid](super::grid), 32 at a time. `cuda/turns.cuh` adds to the same cells.

use fearless_simd::{Simd, f32x16, i32x16, prelude::*, u32x16};

use crate::math::{above, add, below, only_if, sub};
use crate::warp::{HALF, Lanes, WARP, at_lane};

/// The lines of 32 matches, as whole numbers.
#[derive(Default)]
struct Courses {
    /// The axis across which a line's layers lie.
    axis: Lanes,
    /// The next two axes' cell coordinates in layer 0, and their change with each layer, in 65,536ths.
    starts: [Lanes; 2],
    slopes: [Lanes; 2],
    /// The layers in which it may be inside the cube.
    first: Lanes,
    count: Lanes,
    /// What it adds to a cell.
    amount: Lanes,
}

impl Courses {
    /// It has no branch, so that a loop over lanes vectorises.
    #[inline(always)]
    fn set(&mut self, lane: usize, [x, y]: [[f32; 3]; 2], amount: f32, side: f32) {
        let (along, moment) = (add(x, y), sub(y, x));
        let is_y = along[1].abs() > along[0].abs();
        let is_z = along[2].abs() > above(along[1].abs(), along[0].abs());
        let ([steepest, a, b], [_, moment_a, moment_b]) =
            (leading(along, is_y, is_z), leading(moment, is_y, is_z));
        let inverse = 1.0 / steepest;
        let (mut first, mut end) = (0.0, side);
        for (k, [slope, shift]) in [[a, -moment_b], [b, moment_a]].into_iter().enumerate() {
            let (slope, shift) = (slope * inverse, shift * inverse);
            let start = ((slope * (1.0 / side - 1.0) + shift + 1.0) * (32_768.0 * side)).trunc();
            let slope = (slope * 65_536.0).trunc();
            (self.starts[k][lane], self.slopes[k][lane]) = (start, slope);

            let per_layer = 1.0 / (slope + 0.01);
            let [low, high] = [-start * per_layer, (65_536.0 * side - start) * per_layer];
            first = above(if slope == 0.0 { 0.0 } else { below(low, high) - 1.0 }, first);
            end = below(if slope == 0.0 { side } else { above(low, high) + 2.0 }, end);
        }
        let has_target = (y[0] != 0.0) | (y[1] != 0.0) | (y[2] != 0.0);
        let is_drawn = (amount > 0.0) & has_target & (steepest.abs() >= 0.5) & (first < end);
        self.axis[lane] = leading([0.0, 1.0, 2.0], is_y, is_z)[0];
        self.first[lane] = first;
        self.count[lane] = only_if(is_drawn, end.trunc() - first.trunc());
        self.amount[lane] = amount.ceil();
    }
}

/// `v` from its steepest axis on: z if `is_z`, or else y if `is_y`.
#[inline(always)]
fn leading([x, y, z]: [f32; 3], is_y: bool, is_z: bool) -> [f32; 3] {
    let pick = |x: f32, y: f32, z: f32| {
        if is_z {
            z
        } else if is_y {
            y
        } else {
            x
        }
    };
    [pick(x, y, z), pick(y, z, x), pick(z, x, y)]
}

/// Rounds towards zero. Unlike a cast, it vectorises.
#[inline(always)]
fn integers<S: Simd>(simd: S, lanes: &Lanes) -> Lanes<i32> {
    let mut integers = [0; WARP];
    for half in [0..HALF, HALF..WARP] {
        f32x16::from_slice(simd, &lanes[half.clone()])
            .to_int::<i32x16<S>>()
            .store_slice(&mut integers[half]);
    }
    integers
}

/// Lists the lines' cells a vector at a time, and then adds to them in one loop whose end is easy to predict.
pub(super) struct Lines {
    bits: u32,
    units: f32,
    cells: Vec<u32>,
    amounts: Vec<u32>,
}

impl Lines {
    /// For a cube with `2^bits` cells to a side, to which a match of weight 1 adds `units`.
    pub fn new(bits: u32, units: f32) -> Self {
        Self { bits, units, cells: vec![0; WARP << bits], amounts: vec![0; WARP << bits] }
    }

    #[inline(always)]
    pub fn draw(
        &mut self,
        simd: impl Simd,
        [sources, targets]: [&[Lanes; 3]; 2],
        weights: &Lanes,
        counts: &mut [u32],
    ) {
        let (bits, side, mut lines) = (self.bits, 1usize << self.bits, Courses::default());
        for (lane, weight) in weights.iter().enumerate() {
            lines.set(
                lane,
                [at_lane(sources, lane), at_lane(targets, lane)],
                weight * self.units,
                side as f32,
            );
        }
        let starts = [integers(simd, &lines.starts[0]), integers(simd, &lines.starts[1])];
        let slopes = [integers(simd, &lines.slopes[0]), integers(simd, &lines.slopes[1])];
        let (axis, amount) = (integers(simd, &lines.axis), integers(simd, &lines.amount));
        let (first, count) = (integers(simd, &lines.first), integers(simd, &lines.count));

        let (steps, zero) = (u32x16::from_fn(simd, |step| step as u32), u32x16::splat(simd, 0));
        let (shifts, mut listed) = ([0, bits, 2 * bits, 0, bits], 0);
        for lane in 0..WARP {
            let shifts = &shifts[axis[lane] as usize..][..3];
            for part in (0..side).step_by(HALF) {
                let layer = steps + first[lane] as u32 + part as u32;
                let a = (layer * slopes[0][lane] as u32 + starts[0][lane] as u32) >> 16;
                let b = (layer * slopes[1][lane] as u32 + starts[1][lane] as u32) >> 16;
                let (is_inside, place) =
                    ((a | b).simd_lt(side as u32), listed + part..listed + part + HALF);
                let cell = layer << shifts[0] | a << shifts[1] | b << shifts[2];
                (cell & ((1 << (3 * bits)) - 1)).store_slice(&mut self.cells[place.clone()]);
                is_inside
                    .select(u32x16::splat(simd, amount[lane] as u32), zero)
                    .store_slice(&mut self.amounts[place]);
            }
            listed += count[lane] as usize;
        }
        for (&cell, &amount) in self.cells[..listed].iter().zip(&self.amounts) {
            counts[cell as usize] += amount;
        }
    }
}
