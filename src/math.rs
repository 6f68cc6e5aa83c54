//! Vector arithmetic in the order of `cuda/common.cuh`.
//!
//! Only single IEEE operations appear, never `mul_add`, so every instruction set and the GPU give
//! the same bits. Everything is inlined so that it takes on the caller's instruction set.

use std::ops::{Add, Mul, Sub};

/// Vectors shorter than this have no direction.
pub(crate) const TINY: f32 = 1e-7;

#[inline(always)]
pub(crate) fn dot<T: Copy + Add<Output = T> + Mul<Output = T>>(a: [T; 3], b: [T; 3]) -> T {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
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
pub(crate) fn cross(a: [f32; 3], b: [f32; 3]) -> [f32; 3] {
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
