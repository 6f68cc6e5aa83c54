//! Which fits are answers. This runs on the host, from the sums that either back end returns.

use crate::{Result, limits};

/// An answer with this share of another's score is about as good.
pub(crate) const RIVAL: f64 = 0.85;

/// Answers farther apart than this are distinct however unsure they are, and one that is less sure
/// than this is one of many equals: 10°.
pub(crate) const APART: f64 = 0.1745;

/// The angle within which two fits with these standard errors and scales are one answer.
/// [`Candidate::is_same`] explains `blur`.
pub(crate) fn resolution(errors: [f64; 2], scales: [f64; 2], blur: f64) -> f64 {
    (3.0 * (errors[0] + errors[1])).min(APART).max(blur * scales[0].max(scales[1]))
}

/// How many answers were asked for, which is also the number of rounds.
pub(crate) fn rounds(top: usize) -> Result<usize> {
    limits::check_positive("top", top.min(limits::TOP), "answers", limits::TOP)
        .map(|top| top as usize)
}

/// How far `share` lies on the way from `chance` to 1.
pub(crate) fn above_chance(share: f64, chance: f64) -> f64 {
    ((share - chance) / (1.0 - chance)).clamp(0.0, 1.0)
}

/// The weight that agrees with a fit, against what chance would give.
pub(crate) struct Evidence {
    pub total: f64,
    pub inside: f64,
    pub expected: f64,
    /// The weight of a typical vote: `Σ w² / Σ w`.
    pub unit: f64,
    /// The votes that an answer can always fit exactly.
    pub freedom: f64,
    /// How many different answers the search could have told apart.
    pub places: f64,
}

impl Evidence {
    /// Whether chance would do as well anywhere less than once in about 400 calls, by Chernoff's
    /// bound on the binomial tail.
    pub fn stands_out(&self) -> bool {
        let votes = self.total / self.unit;
        let (n, k) = (votes - self.freedom, self.inside / self.unit - self.freedom);
        let p = self.expected / self.total;
        if !(k > 0.0 && k > n * p) {
            return false;
        }
        let term =
            |seen: f64, due: f64| if seen > 0.0 { seen * libm::log(seen / due) } else { 0.0 };
        let surprise = term(k, n * p) + term(n - k, n * (1.0 - p));
        surprise > libm::log(self.places).min(self.freedom * libm::log(votes)) + 6.0
    }

    /// An expected weight that was itself counted, raised by its likely error.
    pub fn counted(weight: f64, unit: f64) -> f64 {
        weight + (1.5 * (weight * unit).sqrt()).min(0.3 * weight)
    }
}

/// A fit that stands out from chance.
pub(crate) trait Candidate: Copy {
    fn score(&self) -> f64;
    /// Whether this is a blur of `other` and its surroundings, and should give way to it.
    fn swallows(&self, other: &Self) -> bool;
    /// `blur` is the share of their scale within which two fits are one answer in any case.
    fn is_same(&self, other: &Self, blur: f64) -> bool;
    fn mark_ambiguous(&mut self);
}

/// Up to `top` distinct answers, best first: the best of each round and its rivals.
/// `round` is asked for rounds from 0 on, and for none after one that is empty.
pub(crate) fn choose<C: Candidate>(top: usize, mut round: impl FnMut(usize) -> Vec<C>) -> Vec<C> {
    let best_first = |a: &C, b: &C| b.score().total_cmp(&a.score());
    let mut chosen = Vec::<C>::new();
    for number in 0..top {
        let all = round(number);
        let mut candidates: Vec<_> = all
            .iter()
            .filter(|own| !all.iter().any(|other| own.swallows(other)))
            .copied()
            .collect();
        candidates.sort_by(best_first);
        let Some(lead) = candidates.first().map(C::score) else { break };
        // Fewer votes are left in later rounds, which moves an answer that is found again.
        let blur = if number == 0 { 0.1 } else { 0.6 };
        // What a wide fit swallowed may be set aside with it, so it gets no later round.
        let is_due =
            |own: &C| own.score() >= RIVAL * lead || all.iter().any(|wide| wide.swallows(own));
        for candidate in candidates.into_iter().filter(is_due) {
            if !chosen.iter().any(|known| known.is_same(&candidate, blur)) {
                chosen.push(candidate);
            }
        }
    }
    chosen.sort_by(best_first);
    for next in 1..chosen.len() {
        if chosen[next].score() >= RIVAL * chosen[next - 1].score() {
            chosen[next - 1..=next].iter_mut().for_each(C::mark_ambiguous);
        }
    }
    chosen.truncate(top);
    chosen
}
