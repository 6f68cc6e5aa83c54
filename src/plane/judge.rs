//! Turns fits to points into planes.

use super::model::tally::*;
use super::{Plan, Plane};
use crate::Mode;
use crate::cone::Search;
use crate::fit::verdict::{Candidate, Evidence, choose};
use crate::fit::{Fit, MOST_STEPS, Round, Spread, best_of};
use crate::math::{dot, scale, sub};

#[derive(Clone, Copy)]
struct Slab {
    plane: Plane,
    converged: bool,
}

impl Slab {
    /// `None` if the sums overflowed.
    fn new(fit: &Fit, normal: [f64; 3]) -> Option<Self> {
        let (sums, height) = (fit.sums.map(f64::from), dot(normal, fit.anchor));
        let spreads = Spread::of(&fit.sums[HESSIAN..SCATTER], &fit.sums[SCATTER..SHAPE]);
        let plane = Plane {
            normal: scale(if height > 0.0 { -1.0 } else { 1.0 }, normal),
            offset: height.abs(),
            centre: fit.anchor,
            band: fit.scale.into(),
            score: (f64::from(fit.merit) / sums[TOTAL_OF_ALL]).max(0.0),
            support: sums[INSIDE_OF_ALL] / sums[TOTAL_OF_ALL],
            standard_error: Spread::angle(
                &spreads,
                1.0 / f64::from(fit.value[3]),
                sums[INSIDE],
                3.0,
            ),
            ambiguous: false,
        };
        (height + plane.band + plane.support)
            .is_finite()
            .then_some(Self { plane, converged: fit.steps < MOST_STEPS })
    }
}

impl Candidate for Slab {
    fn score(&self) -> f64 {
        self.plane.score
    }

    fn swallows(&self, other: &Self) -> bool {
        let (thick, thin) = (&self.plane, &other.plane);
        other.converged
            && thin.band < 0.6 * thick.band
            && thin.score > 0.6 * thick.score
            && dot(thick.normal, thin.normal).abs() > 0.95
            && dot(thick.normal, sub(self.plane.centre, other.plane.centre)).abs() < thick.band
    }

    /// Within 5° of each other, and one goes through the middle of the other.
    fn is_same(&self, other: &Self, _: f64) -> bool {
        let gap =
            |plane: &Plane| dot(plane.normal, sub(self.plane.centre, other.plane.centre)).abs();
        dot(self.plane.normal, other.plane.normal).abs() > 0.996
            && gap(&self.plane).min(gap(&other.plane)) < self.plane.band.max(other.plane.band)
    }

    fn mark_ambiguous(&mut self) {
        self.plane.ambiguous = true;
    }
}

/// Whether the band holds a thin layer, and not a slice of something thick or a line.
/// It must hold `contrast` times what the fuller of its sides would suggest.
fn is_a_layer(fit: &Fit, contrast: f64) -> bool {
    let sums = fit.sums.map(f64::from);
    let around = 2.0 * sums[ABOVE].max(sums[BELOW]);
    // The way in which the inliers spread least.
    let narrow = Spread::of(&fit.sums[SHAPE..TOTAL], &[])[0];
    let breadth = f64::from(fit.value[3]) * (narrow.curvature / sums[INSIDE]).sqrt();
    let thickness = f64::from(fit.scale) / breadth;
    let evidence = Evidence {
        total: sums[TOTAL],
        inside: sums[INSIDE],
        expected: Evidence::counted(around, 1.0).max(0.4 * thickness * sums[TOTAL]),
        unit: 1.0,
        freedom: 3.0,
        places: (2.0 / thickness).powi(3).max(100.0),
    };
    // A pole would make a plane with the clutter beside it.
    let is_pole = sums[INSIDE] - sums[SPINE] < around + 0.3 * (sums[INSIDE] - around);
    narrow.error.is_finite()
        && !is_pole
        && sums[INSIDE] > contrast * around
        && evidence.stands_out()
}

pub(super) fn cones(
    search: &Search,
    plan: &Plan,
    mut round: impl FnMut(usize) -> Round,
) -> Vec<Plane> {
    // The caller's band may be narrower than the noise, which leaves part of the plane beside it.
    let contrast = if plan.settings.band == 0.0 { 2.0 } else { 1.2 };
    // Once the planes are gone, the rest of a low scene is itself a slab, but a far thicker one.
    let mut thickest = f32::INFINITY;
    let slabs = choose(plan.top, |number| {
        let is_plane = |fit: &&Fit| {
            fit.exists() && fit.scale / fit.value[3] < thickest && is_a_layer(fit, contrast)
        };
        let round = round(number);
        let slabs = round
            .iter()
            .filter(is_plane)
            .filter_map(|fit| Slab::new(fit, search.admit(fit.vector())?));
        let slabs = slabs.collect();
        if let (0, Some(best)) = (number, best_of(&round)) {
            thickest = (4.0 * best.scale / best.value[3]).max(0.08);
        }
        slabs
    });
    // A thin layer scores for all of a thicker one, so its equals show only in their support.
    let rivals = |own: f64| {
        slabs
            .iter()
            .map(|slab| slab.plane.support)
            .filter(|other| other.min(own) > 0.9 * other.max(own))
            .count()
            - 1
    };
    slabs
        .iter()
        .map(|&Slab { plane, .. }| Plane {
            ambiguous: plane.ambiguous || rivals(plane.support) != 0,
            ..plane
        })
        .collect()
}

/// The best offset for a normal from classic voting, however poor it is.
pub(super) fn classic(mode: Mode, round: &Round) -> Option<Plane> {
    let slabs = choose(1, |_| {
        let slabs = round
            .iter()
            .filter(|fit| fit.exists())
            .filter_map(|fit| Slab::new(fit, mode.direction));
        slabs.collect()
    });
    slabs.first().map(|&Slab { plane, .. }| Plane {
        score: mode.score,
        standard_error: mode.standard_error,
        ambiguous: mode.ambiguous || plane.ambiguous,
        ..plane
    })
}
