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
    /// How many of the drawn votes were unusable: coincident points, a vector or a weight of zero,
    /// NaN or infinity.
    pub skipped: usize,
    /// The count of each sphere point, if [`Classic::keep_counts`](crate::Classic::keep_counts)
    /// asked for them.
    pub counts: Option<Vec<u32>>,
}

impl<T> Found<T> {
    pub(crate) fn new(results: Vec<T>, drawn: u32, skipped: u32) -> Self {
        Self { results, drawn: drawn as usize, skipped: skipped as usize, counts: None }
    }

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

/// A direction that the votes agree on. [`Classic`](crate::Classic) says what the fields hold after
/// classic voting.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mode {
    /// A unit vector.
    pub direction: [f64; 3],
    /// How closely the weighted votes agree: 1 if all pass through the direction, and 0 if no more
    /// pass within 8° than random angles would. Scores are comparable between calls.
    pub score: f64,
    /// The share of usable votes that are inliers: within three times the noise, less the share that
    /// random angles would put there.
    pub support: f64,
    /// The expected root-mean-square angle to the truth, if the votes' noise is independent.
    pub standard_error: f64,
    /// Another distinct mode, returned or not, scores about as well, as the mirror image does for a
    /// flat cloud; or the standard error is above 10°.
    pub ambiguous: bool,
}
