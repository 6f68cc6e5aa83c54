//! What every voting job returns.

/// The answers of a voting job, best first, and how many votes they rest on.
///
/// Having no answer is an ordinary result: it means that there was no consensus.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Found<T> {
    /// The answers, best first.
    pub results: Vec<T>,
    /// The number of votes drawn.
    pub drawn: usize,
    /// How many of the drawn votes were unusable: coincident points, a zero weight, NaN or infinity.
    pub skipped: usize,
    /// The count of each sphere point, if [`Classic::keep_counts`](crate::Classic::keep_counts)
    /// asked for them.
    pub counts: Option<Vec<u32>>,
}

impl<T> Found<T> {
    /// The best answer, or `None` if there was no consensus.
    pub fn best(&self) -> Option<&T> {
        self.results.first()
    }

    /// The same votes with each answer converted, or dropped where `convert` gives `None`.
    pub(crate) fn filter_map<U>(self, convert: impl FnMut(T) -> Option<U>) -> Found<U> {
        let Self { results, drawn, skipped, counts } = self;
        Found { results: results.into_iter().filter_map(convert).collect(), drawn, skipped, counts }
    }
}
