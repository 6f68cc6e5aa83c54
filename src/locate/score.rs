//! What a fit's counts say for it.
//!
//! Each kind of doubt has a cost, and the score is `1 / (1 + cost)`. The weights were fitted to real frames with
//! and without the object, and rounded.

use super::judge::Fitted;
use super::plan::{FINEST, Plan};
use super::sight::Sight;
use crate::model::fit::{Equations, variances};
use crate::model::surface::VOXEL;

#[derive(Clone, Copy)]
pub(super) struct Rating {
    pub score: f64,
    /// What rivals for the same points are ranked by. Unlike the score, it grows with what a pose explains.
    pub merit: f64,
    /// The share of the scene's points that are inliers.
    pub support: f64,
    /// The share of what should be in view that was seen.
    pub coverage: f64,
    /// From 0, where the inliers hold the pose as firmly as a box's corner does, to 1 where they let it slide.
    pub blandness: f64,
}

/// From the summed variances that one point of unit noise would leave, which are about 30 for a corner.
fn blandness(equations: &Equations) -> f64 {
    let [turn, shift] = variances(equations, 1e-6 * equations[28]);
    libm::log10(((0.1 * turn + shift) * f64::from(equations[28]) / 30.0).clamp(1.0, 10.0))
}

/// The cost of an outline that the scene does not bear out. Most poses of an absent object are sunk into some
/// larger surface.
fn blending(sight: &Sight, blandness: f64) -> f64 {
    let share = |length: u32| f64::from(length) / f64::from(sight.outline.max(1));
    let [falling, rising, flush, open] =
        [sight.falling, sight.rising, sight.flush, sight.open].map(share);
    let short_of = |wanted: f64, edges: f64| (1.0 - (edges + 0.35 * open) / wanted).max(0.0);
    1.5 * short_of(0.2, falling)
        + 0.55 * short_of(0.5, falling + rising)
        + (0.4 + 0.7 * blandness) * flush / (falling + rising + flush + open + 0.05)
        + 0.15 * blandness
}

impl Rating {
    /// `None` if too little of the model was seen to say anything.
    pub fn of(plan: &Plan, fit: &Fitted, points: u32) -> Option<Self> {
        let (Fitted { tally, sight, .. }, inliers) = (fit, f64::from(fit.tally.inliers));
        let [leaks, misfits] = [tally.leaks, tally.misfits].map(|count| f64::from(count) / inliers);
        let support = inliers / f64::from(points);
        // Even a corner says little if the model is convex, as any bump of about its size is.
        let blandness = blandness(&fit.equations).max(0.4 * plan.prepared().convexity);
        // What explains most of the scene was cut out of it by the caller, and need not stand out again.
        let doubt = 1.0 - support;
        // A sensor that blurs edges also sees through the rims of what is there. A clean one has no such excuse.
        let cleanness = (1.0 - misfits / 0.12).max(0.0);
        let (coverage, contrary, unproven) = if plan.settings.single_view {
            let share = |area: u32| f64::from(area) / f64::from(sight.confirmed);
            let [pierced, sunk, hidden, blank] =
                [sight.pierced, sight.sunk, sight.hidden, sight.blank].map(share);
            // Half of an object is often hidden. What is left of less could belong to anything.
            let beyond = |most: f64| (hidden + blank - most).max(0.0);
            // Above all if it is a flat patch, with no surroundings to bear out an outline.
            let flatness = 0.3 * blandness + support * blandness.powi(4);
            let unseen = 0.16 * (hidden + blank) * (0.2 + 0.8 * doubt)
                + 0.3 * beyond(1.3)
                + flatness * beyond(0.6);
            (
                1.0 / (1.0 + pierced + sunk + hidden + blank),
                pierced + 0.05 * sunk,
                unseen + doubt * blending(sight, blandness),
            )
        } else {
            let whole =
                plan.prepared().surface.samples.len() as f64 * (f64::from(VOXEL) / FINEST).powi(2);
            let coverage = (inliers / whole).min(1.0);
            (coverage, 0.0, (0.1 + doubt) * (1.0 / coverage - 1.0))
        };
        // A smooth shape fits a piece of almost anything, so it must fit well. A distinctive one is let off more.
        let unfit = 3.0 * leaks + (0.1 + 4.6 * blandness) * misfits;
        let score = 1.0 / (1.0 + unfit + (1.1 + 5.0 * cleanness) * contrary + unproven);
        let against = 2.0 * contrary + leaks + misfits + 0.5 * unproven + 0.15 * (1.0 - coverage);
        let merit = f64::from(tally.closeness) / (1.0 + against);
        (tally.inliers >= 24 && coverage >= 0.1 && merit.is_finite()).then_some(Self {
            score,
            merit,
            support,
            coverage,
            blandness,
        })
    }
}
