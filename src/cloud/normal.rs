//! A point's normal from its neighbours. `normal_of` in `cuda/tree.cuh` is the same, bit for bit.

use fearless_simd::Simd;

use super::NONE;
use crate::array::Rows;
use crate::math::{above, cross, dot, leading_column, narrow, normalise, scale, sub};
use crate::warp::{WARP, at_lane, fold, set_lane};

/// The normal and then the roughness; zero if the neighbours lie on one line.
#[inline(always)]
pub(super) fn normal(
    simd: impl Simd,
    points: &Rows<3>,
    row: u32,
    neighbours: &[u32],
    viewpoint: [f64; 3],
) -> [f32; 4] {
    // On a GPU the last neighbour is in the last lane.
    let (own, mut sums) = (points.reals(row), [[0.0; WARP]; 10]);
    for near in neighbours.rchunks(WARP).rev() {
        let (mut offsets, mut ones) = ([[0.0; WARP]; 3], [0.0; WARP]);
        for (lane, &other) in
            (WARP - near.len()..WARP).zip(near).filter(|(_, other)| **other != NONE)
        {
            set_lane(&mut offsets, lane, narrow(sub(points.reals(other), own)));
            ones[lane] = 1.0;
        }
        for (lane, one) in ones.iter().enumerate() {
            let [x, y, z] = at_lane(&offsets, lane);
            for (sums, term) in
                sums.iter_mut().zip([x * x, x * y, y * y, x * z, y * z, z * z, x, y, z, *one])
            {
                sums[lane] += term;
            }
        }
    }
    let mut totals = [0.0; 10];
    for (total, sums) in totals.iter_mut().zip(&sums) {
        *total = fold(simd, sums);
    }
    let [xx, xy, yy, xz, yz, zz, x, y, z, count] = totals;
    let mean = scale(1.0 / count, [x, y, z]);
    let scatter = [
        sub([xx, xy, xz], scale(x, mean)),
        sub([xy, yy, yz], scale(y, mean)),
        sub([xz, yz, zz], scale(z, mean)),
    ];

    // The adjugate's largest eigenvector is the scatter's smallest, and squaring it singles that out.
    let [a, b, c] = shares(scatter);
    let mut power = [cross(b, c), cross(c, a), cross(a, b)];
    let is_flat = power[0][0] + power[1][1] + power[2][2] > 1e-6;
    for _ in 0..8 {
        let [a, b, c] = shares(power);
        let row = |v| [dot(v, a), dot(v, b), dot(v, c)];
        power = [row(a), row(b), row(c)];
    }
    match normalise(leading_column(power)) {
        (normal, true) if is_flat => {
            let facing = dot(normal, narrow(sub(viewpoint, own)));
            let [x, y, z] = scale(if facing < 0.0 { -1.0 } else { 1.0 }, normal);
            let spread = dot(normal, scatter.map(|row| dot(row, normal)));
            [x, y, z, (above(spread, 0.0) / count).sqrt()]
        }
        _ => [0.0; 4],
    }
}

/// A matrix over its trace.
#[inline(always)]
fn shares([a, b, c]: [[f32; 3]; 3]) -> [[f32; 3]; 3] {
    let per_trace = 1.0 / (a[0] + b[1] + c[2]);
    [scale(per_trace, a), scale(per_trace, b), scale(per_trace, c)]
}
