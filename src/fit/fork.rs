//! Parts two answers that one wide fit has taken for noise.
//!
//! True noise pulls a fit alike in all directions, for their stiffness: `H⁻¹ S` is a multiple of the
//! identity. Two answers pull harder along the line between them, so narrower fits start at both ends
//! of it. `cuda/step.cuh` is the same, bit for bit.

use bytemuck::Zeroable;

use super::step::solve;
use super::{Fit, MOST_STEPS, Model};
use crate::math::{dot, leading_column, normalise, scale};

/// The slots that hold the two sides of slot 0.
pub(crate) const FORKS: [usize; 2] = [4, 5];

fn times(m: &[f32; 6], v: [f32; 3]) -> [f32; 3] {
    [dot([m[0], m[1], m[3]], v), dot([m[1], m[2], m[4]], v), dot([m[3], m[4], m[5]], v)]
}

/// Half the way from one answer to the other. The sums start with the Hessian and the scatter.
fn rift(fit: &Fit, dimensions: usize) -> Option<[f32; 3]> {
    let size = 3 * (dimensions - 1);
    let matrix = |first: usize| {
        let entry = |k: usize| if k < size { fit.sums[first + k] } else { 0.0 };
        let per_trace = 1.0 / (entry(0) + entry(2) + entry(5));
        std::array::from_fn(|k| per_trace * entry(k))
    };
    let (hessian, scatter) = (matrix(0), matrix(size));
    let pull = |v| solve(&hessian, 1e-4, times(&scatter, v));
    let [x, y, z] = [pull([1.0, 0.0, 0.0])?, pull([0.0, 1.0, 0.0])?, pull([0.0, 0.0, 1.0])?];
    let (trace, mut axis) = (x[0] + y[1] + z[2], leading_column([x, y, z]));
    for _ in 0..4 {
        axis = [0, 1, 2].map(|k| axis[0] * x[k] + axis[1] * y[k] + axis[2] * z[k]);
    }
    let axis = normalise(axis).0;
    let stiffness = dot(axis, times(&hessian, axis));
    let along = dot(axis, times(&scatter, axis)) / stiffness;
    let is_rift = stiffness > 0.02 && along * (dimensions - 1) as f32 > 1.6 * (trace - along);
    is_rift.then(|| scale(0.25 * fit.scale / stiffness.sqrt(), axis))
}

/// A start on this `side`, 1 or −1, of `fit`; or an empty slot.
pub(super) fn start<M: Model>(model: &M, mut fit: Fit, side: f32) -> Fit {
    let may_fork = fit.exists() && fit.steps < MOST_STEPS / 2;
    let Some(rift) = rift(&fit, M::DIMENSIONS).filter(|_| may_fork) else { return Fit::zeroed() };
    let sums = fit.sums;
    let scales = model.advance(&mut fit, scale(side, rift), &sums);
    if scales.fixed != 0 || fit.scale < 3.0 * scales.least {
        return Fit::zeroed();
    }
    Fit { scale: 0.3 * fit.scale, phase: Fit::CLIMBING, ..fit }
}
