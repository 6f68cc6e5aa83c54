//! Rotations as `[x, y, z, w]`. `cuda/quaternion.cuh` is the same, bit for bit.

use std::ops::{Add, Mul, Neg, Sub};

use crate::math::{add, cross, dot, scale};

/// The rows of a unit quaternion's matrix.
pub(crate) fn matrix<T>([x, y, z, w]: [T; 4]) -> [[T; 3]; 3]
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    let twice = |value: T| value + value;
    [
        [(w * w + x * x) - (y * y + z * z), twice(x * y - z * w), twice(x * z + y * w)],
        [twice(x * y + z * w), (w * w + y * y) - (x * x + z * z), twice(y * z - x * w)],
        [twice(x * z - y * w), twice(y * z + x * w), (w * w + z * z) - (x * x + y * y)],
    ]
}

pub(crate) fn normalised(q: [f32; 4]) -> [f32; 4] {
    let inverse = 1.0 / (q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]).sqrt();
    q.map(|x| x * inverse)
}

/// At length 1, with `w ≥ 0`.
pub(crate) fn canonical(q: [f64; 4]) -> [f64; 4] {
    let length = q.iter().map(|x| x * x).sum::<f64>().sqrt();
    q.map(|x| x / if q[3] < 0.0 { -length } else { length })
}

/// `q`, and then a small turn by the rotation vector `step`.
pub(crate) fn turned([x, y, z, w]: [f32; 4], step: [f32; 3]) -> [f32; 4] {
    let (half, v) = (scale(0.5, step), [x, y, z]);
    let [x, y, z] = [0, 1, 2].map(|k| v[k] + w * half[k] + cross(half, v)[k]);
    normalised([x, y, z, w - dot(half, v)])
}

/// A multiple of the quaternion of the rotation with these rows: the column of `4 q qᵀ` that has the
/// largest entry on the diagonal.
pub(crate) fn of_rows<T>([a, b, c]: [[T; 3]; 3]) -> [T; 4]
where
    T: Copy + PartialOrd + From<f32> + Add<Output = T> + Sub<Output = T>,
{
    let one = T::from(1.0);
    let (xy, xz, yz) = (a[1] + b[0], a[2] + c[0], b[2] + c[1]);
    let (xw, yw, zw) = (c[1] - b[2], a[2] - c[0], b[0] - a[1]);
    match (c[2] < T::from(0.0), a[0] > b[1], a[0] + b[1] < T::from(0.0)) {
        (true, true, _) => [one + a[0] - b[1] - c[2], xy, xz, xw],
        (true, false, _) => [xy, one - a[0] + b[1] - c[2], yz, yw],
        (false, _, true) => [xz, yz, one - a[0] - b[1] + c[2], zw],
        (false, _, false) => [xw, yw, zw, one + a[0] + b[1] + c[2]],
    }
}

/// The turn `b`, and then `a`.
pub(crate) fn product([x, y, z, w]: [f32; 4], b: [f32; 4]) -> [f32; 4] {
    let (u, v) = ([x, y, z], [b[0], b[1], b[2]]);
    let [x, y, z] = add(add(scale(w, v), scale(b[3], u)), cross(u, v));
    [x, y, z, w * b[3] - dot(u, v)]
}

/// The turn back.
pub(crate) fn conjugate<T: Neg<Output = T>>([x, y, z, w]: [T; 4]) -> [T; 4] {
    [-x, -y, -z, w]
}
