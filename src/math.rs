//! Vector arithmetic in the order of `cuda/common.cuh` and `cuda/geometry.cuh`.
//!
//! Only single IEEE operations appear, fused just where `mul_add` says so, so every instruction set
//! and the GPU give the same bits.
//! What runs for each vote is inlined, so that it takes on the caller's instruction set.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};
use std::ops::{Add, Mul, Sub};

/// Vectors shorter than this have no direction.
pub(crate) const TINY: f32 = 1e-7;

#[inline(always)]
pub(crate) fn dot<T: Copy + Add<Output = T> + Mul<Output = T>>(a: [T; 3], b: [T; 3]) -> T {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
pub(crate) fn add<T: Copy + Add<Output = T>>(a: [T; 3], b: [T; 3]) -> [T; 3] {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

#[inline(always)]
pub(crate) fn sub<T: Copy + Sub<Output = T>>(a: [T; 3], b: [T; 3]) -> [T; 3] {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

#[inline(always)]
pub(crate) fn scale<T: Copy + Mul<Output = T>>(s: T, a: [T; 3]) -> [T; 3] {
    [s * a[0], s * a[1], s * a[2]]
}

#[inline(always)]
pub(crate) fn cross<T: Copy + Sub<Output = T> + Mul<Output = T>>(a: [T; 3], b: [T; 3]) -> [T; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

#[inline(always)]
pub(crate) fn narrow(a: [f64; 3]) -> [f32; 3] {
    [a[0] as f32, a[1] as f32, a[2] as f32]
}

/// `v` at length 1, and whether that means anything: false if `v` is too short or not finite.
/// It has no branch, so loops over it vectorise.
#[inline(always)]
pub(crate) fn normalise(v: [f32; 3]) -> ([f32; 3], bool) {
    const SHRINK: f32 = 1.0 / (1u128 << 66) as f32;
    let v = scale(if dot(v, v) == f32::INFINITY { SHRINK } else { 1.0 }, v);
    let length = dot(v, v).sqrt();
    ([v[0] / length, v[1] / length, v[2] / length], (length >= TINY) & length.is_finite())
}

#[inline(always)]
pub(crate) fn fused_dot(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0].mul_add(b[0], a[1].mul_add(b[1], a[2] * b[2]))
}

#[inline(always)]
pub(crate) fn turn(rows: &[[f32; 3]; 3], v: [f32; 3]) -> [f32; 3] {
    [fused_dot(rows[0], v), fused_dot(rows[1], v), fused_dot(rows[2], v)]
}

#[inline(always)]
pub(crate) fn squared_gap(a: [f32; 3], b: [f32; 3]) -> f32 {
    fused_dot(sub(a, b), sub(a, b))
}

/// `max` in one instruction; `value` is never NaN.
#[inline(always)]
pub(crate) fn above(value: f32, least: f32) -> f32 {
    if value > least { value } else { least }
}

#[inline(always)]
pub(crate) fn below(value: f32, most: f32) -> f32 {
    if value < most { value } else { most }
}

#[inline(always)]
pub(crate) fn only_if(condition: bool, value: f32) -> f32 {
    if condition { value } else { 0.0 }
}

/// `Range::contains` without its branch.
#[inline(always)]
pub(crate) fn is_between(value: f32, start: f32, end: f32) -> bool {
    (value >= start) & (value < end)
}

/// Adding this to a number below 2²² rounds it, and leaves the integer in the low bits.
const ROUNDER: f32 = 12_582_912.0;

#[inline(always)]
pub(crate) fn nearest(x: f32) -> f32 {
    (x + ROUNDER) - ROUNDER
}

/// [`nearest`] in two's complement. Unlike a cast, it vectorises.
#[inline(always)]
pub(crate) fn rounded(x: f32) -> u32 {
    (x + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits())
}

/// CPPF's unit vector at right angles to the unit vector `u`.
#[inline(always)]
pub(crate) fn across([x, y, z]: [f32; 3]) -> [f32; 3] {
    let side = (y * y + z * z).sqrt();
    let usual = [0.0, -z / side, y / side];
    if side < TINY { [-y, x, 0.0] } else { usual }
}

/// `1 / sqrt(x)` to five parts in a million, by two Newton steps from a guess that halves the
/// exponent. The exact value is slow on a GPU, and the hardware's estimates differ.
#[inline(always)]
pub(crate) fn inverse_root(x: f32) -> f32 {
    let (half, guess) = (-0.5 * x, f32::from_bits(0x5f37_5a86 - (x.to_bits() >> 1)));
    let better = guess * (half * guess).mul_add(guess, 1.5);
    better * (half * better).mul_add(better, 1.5)
}

/// Orthonormal axes that end with the unit vector `d`: the turn that takes ±z to it the short way.
pub(crate) fn frame(d @ [x, y, z]: [f32; 3]) -> [[f32; 3]; 3] {
    let sign = if z < 0.0 { -1.0 } else { 1.0 };
    let k = 1.0 / (1.0 + sign * z);
    [[1.0 - k * x * x, -k * x * y, -sign * x], [-k * x * y, 1.0 - k * y * y, -sign * y], d]
}

/// The unit vector `d`, moved by `a` and `b` along the first two axes of its [`frame`].
pub(crate) fn shifted(d: [f32; 3], a: f32, b: f32) -> [f32; 3] {
    let [e, f, _] = frame(d);
    let moved = [0, 1, 2].map(|k| d[k] + a * e[k] + b * f[k]);
    scale(1.0 / dot(moved, moved).sqrt(), moved)
}

/// The column with the largest entry on the diagonal.
pub(crate) fn leading_column([x, y, z]: [[f32; 3]; 3]) -> [f32; 3] {
    if z[2] > x[0].max(y[1]) {
        z
    } else if y[1] > x[0] {
        y
    } else {
        x
    }
}

/// Roughly the eigenvector of the smallest eigenvalue of a symmetric matrix, stored as xx, xy, yy, xz,
/// yz, zz, if that is much the smallest; and about that eigenvalue's share of the trace. It is the
/// longest column of the adjugate. A matrix of rank 1 gives zeros.
pub(crate) fn weakest_axis(m: [f32; 6]) -> ([f32; 3], f32) {
    let per_trace = 1.0 / (m[0] + m[2] + m[5]);
    let [a, b, c] = [[m[0], m[1], m[3]], [m[1], m[2], m[4]], [m[3], m[4], m[5]]]
        .map(|row| scale(per_trace, row));
    let [x, y, z] = [cross(b, c), cross(c, a), cross(a, b)];
    match normalise(leading_column([x, y, z])) {
        (axis, true) => (axis, dot(a, x) / (x[0] + y[1] + z[2])),
        _ => ([0.0; 3], 0.0),
    }
}

pub(crate) fn unit(v: [f64; 3]) -> [f64; 3] {
    v.map(|x| x / dot(v, v).sqrt())
}

/// Of `v` and its opposite, the one whose largest component is positive.
pub(crate) fn upright(v: [f64; 3]) -> [f64; 3] {
    scale(v.into_iter().fold(0f64, |a, b| if b.abs() > a.abs() { b } else { a }).signum(), v)
}

pub(crate) fn length(v: [f64; 3]) -> f64 {
    dot(v, v).sqrt()
}

pub(crate) fn angle_between(a: [f64; 3], b: [f64; 3]) -> f64 {
    libm::atan2(dot(cross(a, b), cross(a, b)).sqrt(), dot(a, b))
}

/// The cosine of `angle`, and the sine with the cosine's sign, after folding it into 0..π.
///
/// The folding is in `f64`, because an angle just either side of π/2 decides the sign. What is left
/// is at most π/4, where the Taylor series is good to the last place of an `f32`.
#[inline(always)]
pub(crate) fn cone_cos_sin(angle: f64) -> (f32, f32) {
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

/// `high * base + low`, which must fit. A check for overflow would keep a test build's loops from being vectorised.
#[inline(always)]
pub(crate) fn digits(high: u32, base: u32, low: u32) -> u32 {
    high.wrapping_mul(base).wrapping_add(low)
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
