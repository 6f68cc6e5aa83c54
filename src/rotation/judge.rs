//! Turns fits to matches into rotations.

use super::Rotation;
use super::model::WIDE;
use super::model::tally::*;
use crate::fit::verdict::{APART, Candidate, Evidence, choose, resolution};
use crate::fit::{Fit, Round, Spread};
use crate::math::{angle_between, dot, unit, upright};
use crate::quaternion::{canonical, matrix};
use crate::votes::{Audit, Ballot};
use crate::{Found, Result};

impl Rotation {
    /// `Rᵀ v`.
    fn undo(&self, v: [f64; 3]) -> [f64; 3] {
        [0, 1, 2].map(|k| dot(self.rotation.map(|row| row[k]), v))
    }
}

impl Candidate for Rotation {
    fn score(&self) -> f64 {
        self.score
    }

    /// At a like scale, a fit that claims to fix a turn gives way to one that found it free.
    fn swallows(&self, other: &Self) -> bool {
        let keener = match (self.free_axis, other.free_axis) {
            (None, Some(_)) => other.score > 0.85 * self.score && other.band < 2.0 * self.band,
            (Some(_), None) => other.score > 0.6 * self.score && other.band <= 0.5 * self.band,
            _ => other.score > 0.25 * self.score && other.band < 0.7 * self.band,
        };
        keener && self.is_same(other, 1.0)
    }

    fn is_same(&self, other: &Self, blur: f64) -> bool {
        let cos: f64 = self.quaternion.iter().zip(other.quaternion).map(|(a, b)| a * b).sum();
        let angle = match self.free_axis.or(other.free_axis) {
            Some(axis) => angle_between(self.undo(axis), other.undo(axis)),
            None => 2.0 * libm::acos(cos.abs().min(1.0)),
        };
        angle
            < resolution([self.standard_error, other.standard_error], [self.band, other.band], blur)
    }

    fn mark_ambiguous(&mut self) {
        self.ambiguous = true;
    }
}

/// `whole` is the weight of all matches, and `usable` their number.
fn judge(fit: &Fit, whole: f64, usable: f64) -> Option<Rotation> {
    let (sums, band) = (fit.sums.map(f64::from), f64::from(fit.scale));
    let (total, inside) = (sums[TOTAL], sums[INSIDE]);
    let unit_weight = (sums[TOTAL_SQUARES] / total).max(sums[INSIDE_SQUARES] / inside);
    let spreads = Spread::of(&fit.sums[HESSIAN..SCATTER], &fit.sums[SCATTER..ALIKE]);

    // With parallel inliers some turn always catches a few outliers, which then seem to fix it.
    let outliers = (total - inside).max(0.0) / unit_weight;
    let strays = (outliers * band * band / 4.0).max(sums[BEYOND] / unit_weight);
    let luck = if outliers * band < 0.01 { 0.0 } else { 1.5 + strays + 3.0 * strays.sqrt() };
    let holding = sums[LEVER] * sums[LEVER] / sums[LEVER_SQUARES];
    let narrowed = sums[SHUFFLED_WIDE] * (band / f64::from(WIDE)).powi(2).min(1.0);
    let shuffled = Evidence::counted(sums[SHUFFLED], unit_weight).max(narrowed);
    let around = Evidence::counted(sums[BEYOND], unit_weight).max(total * band * band / 4.0);
    let beats = |chance: f64| {
        let (expected, places) = (chance + sums[HOLLOW].max(0.0), 20.0 / band.powi(3));
        Evidence { total, inside, expected, unit: unit_weight, freedom: 1.5, places }.stands_out()
    };
    // Shuffling changes nothing where nearly all vectors are parallel, but then they fix no turn.
    let matched = beats(around.max(shuffled));
    if !(matched || sums[ALIKE] > 0.65 * total && beats(around)) {
        return None;
    }
    let free = !matched || spreads[0].error > APART || holding < luck;

    let free_axis = free.then(|| upright(unit(spreads[0].axis)));
    let quaternion = canonical(fit.value.map(f64::from));
    Some(Rotation {
        rotation: matrix(quaternion),
        quaternion,
        band,
        score: ((inside - sums[BEYOND]) / whole).clamp(0.0, 1.0),
        support: (sums[COUNT] / usable).min(1.0),
        standard_error: Spread::angle(
            &spreads[usize::from(free)..],
            1.0,
            inside / unit_weight,
            1.5,
        ),
        free_axis,
        ambiguous: free,
    })
}

pub(super) fn conclude(
    top: usize,
    ballot: &Ballot,
    audit: &Audit,
    mut round: impl FnMut(usize) -> Round,
) -> Result<Found<Rotation>> {
    ballot.verdict(audit)?;
    let (usable, mut whole) = (f64::from(ballot.drawn - audit.skipped), 0f64);
    let rotations = choose(if usable > 0.0 { top } else { 0 }, |number| {
        let fits = round(number).into_iter().filter(Fit::exists);
        fits.filter_map(|fit| {
            whole = whole.max(fit.sums[TOTAL].into());
            judge(&fit, whole, usable)
        })
        .collect()
    });
    Ok(Found::new(rotations, ballot.drawn, audit.skipped))
}
