//! Turns similarity fits into poses. This runs on the host for both back ends.

use bytemuck::{Pod, Zeroable};

use super::Plan;
use super::model::tally::*;
use crate::fit::verdict::{APART, Evidence, RIVAL, resolution};
use crate::fit::{Fit, Round, Spread, best_of};
use crate::math::{add, dot, length, scale, sub, unit, upright};
use crate::quaternion::{canonical, matrix};
use crate::votes::Audit;
use crate::{Found, Pose};

/// What a round reports besides its fits. `Summary` in `cuda/align.cu`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(super) struct Summary {
    pub audit: Audit,
    /// From which points and coordinates count.
    pub origins: [[f64; 3]; 2],
    /// The largest magnitude of each coordinate among all inliers of the best fit.
    pub extent: [f32; 3],
    pub unused: u32,
}
const _: () = assert!(size_of::<Summary>() == 88);

/// `round` is asked for rounds from 0 on, and for none after one without a pose.
pub(super) fn conclude(
    plan: &Plan,
    drawn: u32,
    skipped: u32,
    round: impl FnMut(usize) -> (Summary, Round),
) -> Found<Pose> {
    let (mut poses, mut whole) = (Vec::<Pose>::new(), 0f64);
    for (summary, fits) in (0..plan.top).map(round) {
        let Some(best) = best_of(&fits) else { break };
        whole = whole.max(best.sums[TOTAL].into());
        let judge = |fit: &Fit| judge(plan, &summary, fit, whole, (drawn - skipped).into());
        let Some(mut pose) = judge(best) else { break };
        let rivals: Vec<_> = fits.iter().filter(|fit| fit.exists()).filter_map(judge).collect();
        let is_rival = |other: &Pose, pose: &Pose| {
            other.score >= RIVAL * pose.score && overlaps(pose, other) && !is_same(pose, other, 0.5)
        };
        pose.ambiguous |= rivals.iter().any(|other| is_rival(other, &pose));
        if !poses.iter().any(|known| is_same(known, &pose, 1.5)) {
            pose.ambiguous |= poses.iter().any(|known| is_rival(known, &pose));
            poses.iter_mut().for_each(|known| known.ambiguous |= is_rival(&pose, known));
            poses.push(pose);
        }
    }
    poses.sort_by(|a, b| b.score.total_cmp(&a.score));
    Found::new(poses, drawn, skipped)
}

/// Poses that do are two accounts of one object, and not two objects.
fn overlaps(a: &Pose, b: &Pose) -> bool {
    length(sub(a.translation, b.translation)) < 0.25 * length(a.size)
}

/// `blur` is the share of their band within which two poses are one in any case.
fn is_same(a: &Pose, b: &Pose, blur: f64) -> bool {
    let reach = 0.5 * length(a.size);
    let angle =
        resolution([a.standard_error, b.standard_error], [a.band / reach, b.band / reach], blur);
    let moved =
        |pose: &Pose, v| add(pose.translation, pose.rotation.map(|row| pose.scale * dot(row, v)));
    let corner =
        |index: usize| [0, 1, 2].map(|k| ((index >> k & 1) as f64 - 0.5) * a.size[k] / a.scale);
    (0..8)
        .map(corner)
        .all(|corner| length(sub(moved(a, corner), moved(b, corner))) < 2.0 * angle * reach)
}

/// `whole` is the weight of all votes, and `usable` their number.
fn judge(plan: &Plan, summary: &Summary, fit: &Fit, whole: f64, usable: f64) -> Option<Pose> {
    let (sums, band) = (fit.sums.map(f64::from), f64::from(fit.scale));
    let (total, inside) = (sums[TOTAL], sums[INSIDE]);
    let unit_weight = (sums[TOTAL_SQUARES] / total).max(sums[INSIDE_SQUARES] / inside);
    let (inliers, reach) = (inside / unit_weight, (sums[REACH] / inside).sqrt());
    let shuffled = if sums[TRIALS] > 0.0 { sums[SHUFFLED] * total / sums[TRIALS] } else { 0.0 };
    let chance = shuffled.max(sums[BEYOND]);
    let expected =
        Evidence::counted(1.1 * chance, unit_weight).max(0.25 * total * (band / reach).powi(3));
    let (freedom, places) = (7.0 / 3.0, (4.0 * reach / band).powi(7));
    if !(Evidence { total, inside, expected, unit: unit_weight, freedom, places }).stands_out() {
        return None;
    }

    let back = matrix(canonical(fit.value.map(f64::from)));
    let rotation = [0, 1, 2].map(|k| back.map(|row| row[k]));
    let (factor, [points, coords]) =
        (plan.scale.unwrap_or(1.0 / f64::from(fit.grain)), summary.origins);
    let (image, turned) =
        (add(coords, fit.weakest.map(f64::from)), |v| rotation.map(|row| dot(row, v)));
    let translation = sub(add(points, fit.anchor), scale(factor, turned(image)));

    let spreads = Spread::of(&fit.sums[HESSIAN..SCATTER], &fit.sums[SCATTER..TOTAL]);
    let free = spreads[0].error > APART;
    let standard_error = Spread::angle(&spreads[usize::from(free)..], 1.0, inliers, freedom);
    // The anchor's own error, and what the errors of the turn and the scale make of the way to the origin.
    let shift = sums[MISS] / inside / (inliers - freedom).max(0.25);
    let stretch = if plan.scale.is_some() { 0.0 } else { shift / (3.0 * reach * reach) };
    let variance =
        shift + dot(image, image) * (2.0 / 3.0 * standard_error * standard_error + stretch);
    Some(Pose {
        rotation,
        translation,
        scale: factor,
        size: summary.extent.map(|extent| 2.0 * factor * f64::from(extent)),
        box_centre: translation,
        band: factor * band,
        score: ((inside - chance) / whole).clamp(0.0, 1.0),
        support: (sums[COUNT] / usable).min(1.0),
        standard_error,
        translation_standard_error: factor * variance.sqrt(),
        free_axis: free.then(|| upright(unit(turned(spreads[0].axis)))),
        ambiguous: free,
    })
}
