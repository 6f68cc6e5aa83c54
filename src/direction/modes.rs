//! Turns cone fits into modes.

use std::f64::consts::PI;

use crate::cone::Search;
use crate::cone::model::{SCORE_REACH, WIDEST_TEST, tally};
use crate::fit::verdict::{APART, Candidate, Evidence, above_chance, choose, resolution};
use crate::fit::{Fit, Round, Spread, best_of};
use crate::math::{angle_between, scale};
use crate::votes::{Audit, Ballot};
use crate::{Found, Mode, Result};

#[derive(Clone, Copy)]
struct Peak {
    mode: Mode,
    scale: f64,
    axial: bool,
}

impl Peak {
    fn angle_to(&self, other: &Self) -> f64 {
        let apart = |sign| angle_between(self.mode.direction, scale(sign, other.mode.direction));
        if self.axial { apart(1.0).min(apart(-1.0)) } else { apart(1.0) }
    }
}

impl Candidate for Peak {
    fn score(&self) -> f64 {
        self.mode.score
    }

    fn swallows(&self, other: &Self) -> bool {
        other.scale < 0.7 * self.scale
            && other.score() > 0.6 * self.score()
            && self.angle_to(other) < self.scale
    }

    fn is_same(&self, other: &Self, blur: f64) -> bool {
        let errors = [self.mode.standard_error, other.mode.standard_error];
        self.angle_to(other) < resolution(errors, [self.scale, other.scale], blur)
    }

    fn mark_ambiguous(&mut self) {
        self.mode.ambiguous = true;
    }
}

struct Judge<'a> {
    search: &'a Search,
    usable: f64,
    /// The weight of all votes.
    total: f64,
    /// The width of the residuals that earlier rounds took out.
    taken: f64,
}

impl Judge<'_> {
    fn peak(&self, fit: &Fit) -> Option<Peak> {
        use tally::*;
        let (sums, axial) = (fit.sums.map(f64::from), self.search.settings.axial != 0);
        let (scale, total) = (f64::from(fit.scale), sums[TOTAL]);
        // The share of random votes that a kernel catches, from its width and, for pointed votes, its
        // solid angle over 4π.
        let (pointed, folds) = (sums[POINTED] / total, if axial { 2.0 } else { 1.0 });
        let chance = |width: f64, area: f64, taken: f64| {
            (1.0 - pointed) * width / (PI / folds - taken).max(0.5 * PI / folds)
                + pointed * folds * area
        };
        let within = |band: f64, taken| chance(2.0 * band, band * band / 4.0, taken);
        let reach = f64::from(SCORE_REACH);
        let scored = |taken| chance(16.0 / 15.0 * reach, reach * reach / 12.0, taken);

        let band = (0.5 * scale).min(WIDEST_TEST.into());
        let unit = (sums[TOTAL_SQUARES] / total).max(sums[INSIDE_SQUARES] / sums[INSIDE]);
        // Random angles need not be uniform, so the band must also beat its own surroundings.
        let around = Evidence::counted(1.05 * sums[BEYOND], unit);
        let expected = around.max(total * within(band, self.taken)) + sums[HOLLOW].max(0.0);
        let places = 4.0 / (band * band);
        let evidence =
            Evidence { total, inside: sums[INSIDE], expected, unit, freedom: 2.0, places };
        // Angles that come in bins make narrow bands stand out on a thin cloud, but not broad ones.
        let due = total * scored(self.taken);
        let broad =
            sums[SCORE] - 1.04 * due > (3.0 * (0.76 * due * unit).sqrt()).min(0.25 * sums[INSIDE]);
        if !(evidence.stands_out() && broad) {
            return None;
        }

        let spreads = Spread::of(&fit.sums[HESSIAN..SCATTER], &fit.sums[SCATTER..TOTAL]);
        let standard_error = Spread::angle(&spreads, 1.0, sums[INSIDE] / unit, 2.0);
        let mode = Mode {
            direction: self.search.admit(fit.vector())?,
            score: above_chance(sums[SCORE_OF_ALL] / self.total, scored(0.0)),
            support: above_chance(sums[COUNT] / self.usable, within(0.75 * scale, 0.0)),
            standard_error,
            ambiguous: standard_error > APART,
        };
        Some(Peak { mode, scale, axial })
    }
}

pub(super) fn conclude(
    search: &Search,
    top: usize,
    ballot: &Ballot,
    audit: &Audit,
    mut round: impl FnMut(usize) -> Round,
) -> Result<Found<Mode>> {
    ballot.verdict(audit)?;
    let usable = f64::from(ballot.drawn - audit.skipped);
    let mut judge = Judge { search, usable, total: 0.0, taken: 0.0 };
    let peaks = choose(if usable > 0.0 { top } else { 0 }, |number| {
        let round = round(number);
        let Some(best) = best_of(&round) else { return Vec::new() };
        judge.total = judge.total.max(best.sums[tally::TOTAL].into());
        let peaks =
            round.iter().filter(|fit| fit.exists()).filter_map(|fit| judge.peak(fit)).collect();
        judge.taken += 2.0 * f64::from(best.scale);
        peaks
    });
    Ok(Found::new(peaks.into_iter().map(|peak| peak.mode).collect(), ballot.drawn, audit.skipped))
}
