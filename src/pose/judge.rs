//! Turns the default chain's fits into poses. This runs on the host for both back ends.

use std::f64::consts::PI;

use bytemuck::Zeroable;

use super::predictions::Rules;
use super::summary::Summary;
use super::{Predictions, centre, orientation};
use crate::fit::verdict::{APART, Evidence, RIVAL, above_chance};
use crate::fit::{Fit, Round, Spread, best_of};
use crate::math::{across, add, angle_between, cross, dot, length, narrow, scale, sub, unit};
use crate::{Found, Pose};

/// What one round found. All zero, it found nothing.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Instance {
    pub summary: Summary,
    pub centres: Round,
    pub axes: Round,
}

/// `instance` is asked for rounds from 0 on, and for none after one without a centre.
pub(super) fn conclude(
    predictions: &Predictions,
    top: usize,
    skipped: u32,
    instance: impl FnMut(usize) -> Instance,
) -> Found<Pose> {
    let (rows, mut poses) = (predictions.rows(), Vec::<Pose>::new());
    for instance in (0..top).map(instance) {
        let Some(centre) = Centre::of(&predictions.rules, &instance) else { break };
        let Some(pose) = pose(predictions, &instance, &centre, (rows - skipped).into()) else {
            continue;
        };
        // Two objects cannot be in one place, so this is a part of one that the network misread.
        let is_inside = |known: &Pose| {
            let offset = sub(pose.translation, known.translation);
            let reach = |k: usize| {
                dot(known.rotation.map(|row| row[k]), offset)
                    / (0.5 * known.size[k]).max(known.band)
            };
            length([0, 1, 2].map(reach)) < 1.0
        };
        if !poses.iter().any(is_inside) {
            poses.push(pose);
        }
    }
    poses.sort_by(|a, b| b.score.total_cmp(&a.score));
    Found::new(poses, rows, skipped)
}

fn pose(
    predictions: &Predictions,
    instance: &Instance,
    centre: &Centre,
    usable: f64,
) -> Option<Pose> {
    let (summary, turn) = (&instance.summary, Turn::of(&predictions.rules, &instance.axes)?);
    let (rotation, free_axis) = orient(turn.up, turn.right, predictions.z_right);
    Some(Pose {
        rotation,
        translation: centre.position,
        scale: 1.0,
        size: summary.sums.size(predictions.scale_mean)?,
        box_centre: centre.position,
        band: centre.band,
        score: centre.inliers / usable * turn.agreement,
        support: f64::from(summary.kept) / usable,
        standard_error: turn.error,
        translation_standard_error: centre.error,
        free_axis,
        ambiguous: centre.ambiguous || turn.ambiguous,
    })
}

/// The rows of the rotation with these axes, and the free axis if there is no right across up.
pub(super) fn orient(
    up: [f64; 3],
    right: Option<[f64; 3]>,
    z_right: bool,
) -> ([[f64; 3]; 3], Option<[f64; 3]>) {
    let up = unit(up);
    let level = |v| sub(v, scale(dot(v, up), up));
    let given = right.map(level).filter(|&right| length(right) > 1e-6);
    let right = unit(given.unwrap_or_else(|| level(across(narrow(up)).map(f64::from))));
    let columns =
        if z_right { [cross(up, right), up, right] } else { [right, up, cross(right, up)] };
    ([0, 1, 2].map(|k| columns.map(|column| column[k])), given.is_none().then_some(up))
}

/// The fits that are about as good as the best. One that found the votes much keener than another did
/// is the better, whatever their merits at the widest scale.
fn contenders(round: &Round) -> Vec<&Fit> {
    let best = best_of(round).map_or(0.0, |fit| f64::from(fit.merit));
    let mut fits: Vec<_> = round
        .iter()
        .filter(|fit| fit.merit > 0.0 && f64::from(fit.merit) >= RIVAL * best)
        .collect();
    let keenest = fits.iter().map(|fit| fit.scale).fold(f32::INFINITY, f32::min);
    fits.retain(|fit| fit.scale < 1.5 * keenest);
    fits
}

struct Centre {
    position: [f64; 3],
    band: f64,
    /// The pairs that pass it beyond those that chance would give.
    inliers: f64,
    error: f64,
    ambiguous: bool,
}

impl Centre {
    fn of(rules: &Rules, Instance { summary, centres, .. }: &Instance) -> Option<Self> {
        let (band, chance) = (f64::from(best_of(centres)?.scale), summary.chance);
        let (total, inside) = (f64::from(chance.live), f64::from(summary.kept));
        let shuffled = f64::from(chance.passes) * total / f64::from(chance.trials.max(1));
        // A band this wide holds this share of a plane of offsets twelve grains across.
        let narrowness = band / f64::from(rules.grain);
        let expected =
            Evidence::counted(1.15 * shuffled, 1.0).max(total * (narrowness / 40.0).powi(2));
        let places = (160.0 / narrowness).powi(3);
        if !(Evidence { total, inside, expected, unit: 1.0, freedom: 1.5, places }).stands_out() {
            return None;
        }

        let mut fits = contenders(centres);
        fits.sort_by(|a, b| b.merit.total_cmp(&a.merit));
        let position = |fit: &Fit| add(summary.origin, fit.vector().map(f64::from));
        let (mut fit, mut mirrored) = (*fits.first()?, false);
        if let Some(&mirror) = fits.get(1) {
            let way = sub(position(mirror), position(fit));
            mirrored = length(way) > 0.2 * band;
            // Normals face the viewer. Where they do not agree, the camera is taken to be at the origin.
            let outward = dot(summary.sums.normal(), unit(way)) / inside;
            let deeper = if outward.abs() > 0.3 {
                outward < 0.0
            } else {
                length(position(mirror)) > length(position(fit))
            };
            fit = if deeper { mirror } else { fit };
        }
        use centre::tally::*;
        // The pairs that start at one point agree with each other wherever that point has strayed to.
        let mean = |at: usize| f64::from(fit.sums[at] / fit.sums[MERIT]);
        let way = [0, 1, 2].map(|k| mean(WAY + k));
        if mean(WAY_SQUARED) - dot(way, way) < 1e-3 * mean(WAY_SQUARED) {
            return None;
        }
        let spreads = Spread::of(&fit.sums[HESSIAN..SCATTER], &fit.sums[SCATTER..MERIT]);
        let variance: f64 = spreads.iter().map(|spread| spread.error * spread.error).sum();
        let error = variance.sqrt().clamp(1e-7, rules.range[0].max(rules.range[1]).into());
        Some(Self {
            position: position(fit),
            band,
            inliers: total * above_chance(inside / total, shuffled / total),
            error,
            ambiguous: mirrored || error > rules.centre_scales.most.into(),
        })
    }
}

struct Turn {
    up: [f64; 3],
    right: Option<[f64; 3]>,
    /// The share of the cones that agree beyond chance, averaged over the axes.
    agreement: f64,
    error: f64,
    ambiguous: bool,
}

impl Turn {
    fn of(rules: &Rules, round: &Round) -> Option<Self> {
        use orientation::tally::*;
        // From −1 to 1, as the sign logits oppose or favour an axis.
        let favour =
            |fit: &Fit, axis: usize| fit.sums[SIGN + axis] / fit.sums[WHOLE_SIGN + axis].max(1e-30);
        let is_directed = |axis: &usize| rules.symmetric[*axis] == 0;
        // The signs part mirror images, which the cones of a flat cloud cannot.
        let worth = |fit: &Fit| {
            let favours: f32 =
                (0..rules.axes as usize).filter(is_directed).map(|axis| favour(fit, axis)).sum();
            fit.merit * (1.0 + 0.03 * favours)
        };
        let fits = contenders(round);
        let fit = fits
            .iter()
            .copied()
            .reduce(|best, fit| if worth(fit) > worth(best) { fit } else { best })?;

        let agreements =
            [Some(agreement(rules, fit, 0)?), agreement(rules, fit, 1).filter(|_| rules.axes == 2)];
        let spreads = Spread::of(&fit.sums[HESSIAN..SCATTER], &fit.sums[SCATTER..MERIT]);
        let axes = if agreements[1].is_some() { 2 } else { 1 };
        let part = |at: usize| [0, 3, 5].map(|k| fit.sums[at + k]);
        let spreads = if axes == 2 { spreads } else { Spread::of(&part(HESSIAN), &part(SCATTER)) };
        let error = Spread::angle(&spreads, 1.0, fit.sums[INSIDE].into(), 2.0);

        // A sign logit is weaker evidence than the cones, so it overrules them only when it is clear.
        let flips = |fit: &Fit, axis: usize| {
            favour(fit, axis) < if is_directed(&axis) { -0.5 } else { 0.0 }
        };
        let direction = |fit: &Fit, axis: usize| {
            scale(
                if flips(fit, axis) { -1.0 } else { 1.0 },
                [fit.vector(), fit.weakest][axis].map(f64::from),
            )
        };
        let is_distinct = |other: &&Fit| {
            let apart = (3.0 * error).min(APART).max(0.5 * f64::from(fit.scale));
            (0..axes)
                .any(|axis| angle_between(direction(fit, axis), direction(other, axis)) > apart)
        };
        let is_doubted = |axis: usize| {
            if is_directed(&axis) {
                favour(fit, axis) < 0.0
            } else {
                favour(fit, axis).abs() < 0.05
            }
        };
        Some(Self {
            up: direction(fit, 0),
            right: agreements[1].map(|_| direction(fit, 1)),
            agreement: agreements.iter().flatten().sum::<f64>() / f64::from(rules.axes),
            error,
            ambiguous: fits.iter().any(is_distinct)
                || (0..axes).any(is_doubted)
                || error > APART
                || axes < rules.axes as usize,
        })
    }
}

/// The share of an axis's cones that agree with `fit` beyond chance, if they stand out from it.
fn agreement(rules: &Rules, fit: &Fit, axis: usize) -> Option<f64> {
    use orientation::tally::*;
    let (sums, width) = (fit.sums.map(f64::from), f64::from(fit.scale));
    let (total, inside) = (sums[COUNT], sums[INSIDE + axis]);
    let uniform = (width / PI * f64::from(1 + rules.symmetric[axis])).min(1.0);
    // Shuffling changes nothing where all angles are alike, as across a flat cloud; but then hardly any
    // lie just beyond the band.
    let counted = (1.05 * sums[SHUFFLED + axis]).min(4.0 * sums[BEYOND + axis]);
    let expected = Evidence::counted(counted, 1.0).max(total * uniform);
    let evidence = Evidence {
        total,
        inside,
        expected,
        unit: 1.0,
        freedom: 2.0,
        places: 16.0 / (width * width),
    };
    evidence.stands_out().then(|| above_chance(inside / total, uniform))
}
