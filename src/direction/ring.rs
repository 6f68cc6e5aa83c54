//! The circle of candidates that one vote allows. `cuda/ring.cuh` is the same, bit for bit.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};

use crate::math::{TINY, cross, scale};
use crate::sphere::cpu::{TILE, Tile};
use crate::votes::cpu::Votes;

/// The cosine of `angle`, and the sine with the cosine's sign, after folding it into 0..π.
///
/// The folding is in `f64`, because an angle just either side of π/2 decides the sign. What is left
/// is at most π/4, where the Taylor series is good to the last place of an `f32`.
#[inline(always)]
fn cone_cos_sin(angle: f64) -> (f32, f32) {
    let angle = angle.abs();
    let angle = if angle > PI { (TAU - angle).abs() } else { angle };
    let obtuse = angle > FRAC_PI_2;
    let angle = if obtuse { PI - angle } else { angle };
    let steep = angle > FRAC_PI_4;
    let x = (if steep { FRAC_PI_2 - angle } else { angle }) as f32;
    let xx = x * x;
    let sine =
        x + x * xx * (-1. / 6. + xx * (1. / 120. + xx * (-1. / 5040. + xx * (1. / 362880.))));
    let cosine = 1. + xx * (-1. / 2. + xx * (1. / 24. + xx * (-1. / 720. + xx * (1. / 40320.))));
    let sign = if obtuse { -1.0 } else { 1.0 };
    if steep { (sign * sine, sign * cosine) } else { (sign * cosine, sign * sine) }
}

/// The rings of a tile of votes. A candidate is `centre + (cos · first + sin · second)`.
pub(super) struct Rings {
    centre: Tile,
    first: Tile,
    second: Tile,
}

impl Rings {
    #[inline(always)]
    pub fn of(votes: &Votes) -> Self {
        let empty = [[0.0; TILE]; 3];
        let mut rings = Self { centre: empty, first: empty, second: empty };
        for i in 0..votes.len.min(TILE) {
            let u @ [x, y, z] = [votes.axes[0][i], votes.axes[1][i], votes.axes[2][i]];
            let side = (y * y + z * z).sqrt();
            let usual = [0.0, -z / side, y / side];
            let e = if side < TINY { [-y, x, 0.0] } else { usual };
            let (cos, sin) = cone_cos_sin(votes.angles[i]);
            let (centre, first, second) = (scale(cos, u), scale(sin, e), scale(sin, cross(e, u)));
            for axis in 0..3 {
                rings.centre[axis][i] = centre[axis];
                rings.first[axis][i] = first[axis];
                rings.second[axis][i] = second[axis];
            }
        }
        rings
    }

    /// One coordinate of ring `i`'s candidate at `phase`.
    #[inline(always)]
    pub fn at(&self, i: usize, axis: usize, [cos, sin]: [f32; 2]) -> f32 {
        self.centre[axis][i] + (cos * self.first[axis][i] + sin * self.second[axis][i])
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn sine_and_cosine_are_accurate_over_the_whole_range() {
        for step in -3000..=6000 {
            let angle = PI * f64::from(step) / 3000.0 + 1e-9;
            let (cos, sin) = cone_cos_sin(angle);
            assert_abs_diff_eq!(f64::from(cos), angle.cos(), epsilon = 1.5e-7);
            assert_abs_diff_eq!(
                f64::from(sin),
                angle.sin().copysign(angle.cos()),
                epsilon = 1.5e-7
            );
        }
    }
}
