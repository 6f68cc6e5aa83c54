//! How well the votes pin a fit down along each of its principal axes.

use std::f64::consts::FRAC_PI_2;

use crate::math::dot;

type Symmetric = [[f64; 3]; 3];

/// One principal axis of a fit's Hessian.
#[derive(Clone, Copy)]
pub(crate) struct Spread {
    pub axis: [f64; 3],
    pub curvature: f64,
    /// Infinite where the Hessian is flat to within rounding.
    pub error: f64,
}

impl Spread {
    /// The axes, weakest first, of a 2×2 or 3×3 `hessian`. `scatter` is the sum of the squares of the
    /// votes' gradients, and errors come from Huber's sandwich, `H⁻¹ S H⁻¹`.
    pub fn of(hessian: &[f32], scatter: &[f32]) -> Vec<Self> {
        let ((curvatures, axes), scatter) = (eigen(unpack(hessian)), unpack(scatter));
        let flat = 1e-5 * curvatures.into_iter().fold(0.0, f64::max);
        let spread = |(curvature, axis): (f64, [f64; 3])| {
            let variance = dot(axis, scatter.map(|row| dot(row, axis))).max(0.0);
            let error = if curvature > flat { variance.sqrt() / curvature } else { f64::INFINITY };
            Self { axis, curvature, error }
        };
        let size = if hessian.len() == 3 { 2 } else { 3 };
        let mut spreads: Vec<_> = curvatures.into_iter().zip(axes).take(size).map(spread).collect();
        spreads.sort_by(|a, b| a.curvature.total_cmp(&b.curvature));
        spreads
    }

    /// The root-mean-square angle over `spreads`, for a fit to `inliers` votes. It is never less than
    /// the arithmetic's own error, or more than a right angle.
    pub fn angle(spreads: &[Self], per_unit: f64, inliers: f64, freedom: f64) -> f64 {
        let variance: f64 = spreads.iter().map(|spread| spread.error * spread.error).sum();
        let angle = per_unit * (variance * inliers / (inliers - freedom).max(0.25)).sqrt();
        if angle < FRAC_PI_2 { angle.max(1e-6) } else { FRAC_PI_2 }
    }
}

fn unpack(packed: &[f32]) -> Symmetric {
    [[0, 1, 3], [1, 2, 4], [3, 4, 5]]
        .map(|row| row.map(|at| packed.get(at).map_or(0.0, |&x| x.into())))
}

/// Jacobi's method. An axis that is coupled to no other keeps its place.
fn eigen(mut m: Symmetric) -> ([f64; 3], Symmetric) {
    let mut axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    for (p, q) in [(0, 1), (0, 2), (1, 2)].into_iter().cycle().take(18) {
        if m[p][q].abs() <= 1e-14 * (m[p][p].abs() + m[q][q].abs()) {
            continue;
        }
        let ratio = (m[q][q] - m[p][p]) / (2.0 * m[p][q]);
        let tan = ratio.signum() / (ratio.abs() + (ratio * ratio + 1.0).sqrt());
        let cos = 1.0 / (tan * tan + 1.0).sqrt();
        let turn = |a: f64, b: f64| (cos * (a - tan * b), cos * (b + tan * a));
        for row in &mut m {
            (row[p], row[q]) = turn(row[p], row[q]);
        }
        for rows in [&mut m, &mut axes] {
            let turned = [0, 1, 2].map(|k| turn(rows[p][k], rows[q][k]));
            (rows[p], rows[q]) = (turned.map(|pair| pair.0), turned.map(|pair| pair.1));
        }
    }
    ([m[0][0], m[1][1], m[2][2]], axes)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn axes_are_eigenvectors_weakest_first() {
        let packed = [4.0, 1.0, 3.0, -2.0, 0.5, 6.0];
        let spreads = Spread::of(&packed, &packed);
        assert!(spreads.is_sorted_by_key(|spread| spread.curvature));
        for Spread { axis, curvature, error } in spreads {
            let image = unpack(&packed).map(|row| dot(row, axis));
            assert_abs_diff_eq!(image[..], axis.map(|x| curvature * x)[..], epsilon = 1e-12);
            assert_abs_diff_eq!(error, curvature.powf(-0.5), epsilon = 1e-12);
        }
    }
}
