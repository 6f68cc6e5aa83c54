//! Votes as the caller gives them, which of them are drawn, and what makes a row an error.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;

use bytemuck::{Pod, Zeroable};

use crate::array::{Kind, Matrix};
use crate::random::{Key, Permutation};
use crate::{Error, Result, View};

/// Pairs of points, each with the angle that its axis makes with the wanted direction.
///
/// The pair `(i, j)` has the axis `p[i] − p[j]`. The arrays may be anywhere and of any layout that a
/// [`View`] can describe, each with an optional leading axis of 1.
#[derive(Clone, Copy, Debug)]
pub struct PairVotes<'a>(Given<'a>);

impl<'a> PairVotes<'a> {
    /// `points` is `[n, 3]`, `pairs` is `[m, 2]` integers, and `angles` is `[m]` or `[m, 1]` in
    /// radians. Points and pairs may also be flat.
    ///
    /// This checks types and shapes. The job checks the values.
    pub fn new(
        points: impl Into<View<'a>>,
        pairs: impl Into<View<'a>>,
        angles: impl Into<View<'a>>,
    ) -> Result<Self> {
        let vectors = Matrix::new("points", points.into(), 3, Kind::Real)?;
        let pairs = Matrix::new("pairs", pairs.into(), 2, Kind::Index)?;
        Given { pairs: Some(pairs), ..Given::of(vectors) }.with_angles(angles.into()).map(Self)
    }

    /// Votes whose `axes`, `[m, 3]` and of any length, are known already: surface normals, say.
    pub fn from_axes(axes: impl Into<View<'a>>, angles: impl Into<View<'a>>) -> Result<Self> {
        Given::of(Matrix::new("axes", axes.into(), 3, Kind::Real)?)
            .with_angles(angles.into())
            .map(Self)
    }

    /// Gives each vote a weight; only their ratios matter. A vote whose weight is zero or not finite
    /// is skipped, and a negative weight is an error. Classic voting counts every other vote once.
    pub fn weights(self, weights: impl Into<View<'a>>) -> Result<Self> {
        self.0.with_weights(weights.into()).map(Self)
    }
}

/// The caller's arrays. Without `pairs`, each of `vectors` is a vote's axis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Given<'a> {
    vectors: Matrix<'a>,
    pairs: Option<Matrix<'a>>,
    angles: Option<Matrix<'a>>,
    weights: Option<Matrix<'a>>,
}

impl<'a> Given<'a> {
    pub fn of(vectors: Matrix<'a>) -> Self {
        Self { vectors, pairs: None, angles: None, weights: None }
    }

    /// The array that has a row for each vote.
    fn leading(&self) -> &Matrix<'a> {
        self.pairs.as_ref().unwrap_or(&self.vectors)
    }

    fn column(&self, argument: &'static str, view: View<'a>) -> Result<Option<Matrix<'a>>> {
        Matrix::new(argument, view, 1, Kind::Real)?.matching(self.leading()).map(Some)
    }

    fn with_angles(self, angles: View<'a>) -> Result<Self> {
        Ok(Self { angles: self.column("angles", angles)?, ..self })
    }

    pub fn with_weights(self, weights: View<'a>) -> Result<Self> {
        Ok(Self { weights: self.column("weights", weights)?, ..self })
    }

    /// The smallest index that is an error when read as unsigned, as every negative one then is.
    fn index_bound(&self) -> u32 {
        let dtype = self.leading().view().dtype;
        let positive =
            if dtype.is_signed_integer() { 1 << (8 * dtype.size() - 1) } else { u64::MAX };
        u64::from(self.vectors.rows()).min(positive) as u32
    }
}

#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant)] // Boxing would put an allocation in every call.
enum Source<'a> {
    Given(Given<'a>),
    /// Random pairs of this cloud, each with a right angle.
    Cloud(Matrix<'a>),
}

/// One object's votes, and which of them are drawn.
#[derive(Clone, Copy)]
pub(crate) struct Ballot<'a> {
    source: Source<'a>,
    order: Permutation,
    pub drawn: u32,
}

impl<'a> Ballot<'a> {
    pub fn of_pairs(PairVotes(given): &PairVotes<'a>, subsample: usize, key: Key) -> Self {
        let rows = if given.vectors.rows() == 0 { 0 } else { given.leading().rows() };
        let (order, drawn) = Permutation::subsample(rows, subsample, key);
        Self { source: Source::Given(*given), order, drawn }
    }

    pub fn in_order(given: &Given<'a>) -> Self {
        Self::of_pairs(&PairVotes(*given), usize::MAX, Key::new(0))
    }

    /// Arrays whose rows are only to be looked at for errors. It draws every pair, or every point if there are no
    /// `pairs`, and nothing if there are no points. `weights` may have any number of rows.
    pub fn to_check(
        points: Matrix<'a>,
        pairs: Option<Matrix<'a>>,
        weights: Option<Matrix<'a>>,
    ) -> Self {
        Self::in_order(&Given { pairs, weights, ..Given::of(points) })
    }

    /// The votes come in random order even if all are drawn.
    pub fn shuffled(given: &Given<'a>, subsample: u32, key: Key) -> Self {
        let rows = given.leading().rows();
        Self {
            source: Source::Given(*given),
            order: Permutation::new(rows, key),
            drawn: rows.min(subsample),
        }
    }

    pub fn is_weighted(&self) -> bool {
        matches!(&self.source, Source::Given(given) if given.weights.is_some())
    }

    pub fn of_cloud(points: Matrix<'a>, pairs: u32, key: Key) -> Self {
        let (order, drawn) =
            Permutation::subsample(if points.rows() == 0 { 0 } else { pairs }, usize::MAX, key);
        Self { source: Source::Cloud(points), order, drawn }
    }

    pub fn points(&self) -> &Matrix<'a> {
        match &self.source {
            Source::Given(votes) => &votes.vectors,
            Source::Cloud(points) => points,
        }
    }

    /// The rows that must be looked at for errors.
    pub fn rows(&self) -> u32 {
        match &self.source {
            Source::Given(votes) if self.drawn != 0 => votes.leading().rows(),
            _ => 0,
        }
    }

    /// The error that `audit` found, if any.
    pub fn verdict(&self, audit: &Audit) -> Result<()> {
        let Source::Given(votes) = &self.source else { return Ok(()) };
        let Fault { kind, row, value } = audit.fault;
        let real = |matrix: Option<&Matrix>| match matrix.map(|matrix| matrix.view().dtype.size()) {
            Some(8) => format!("{:?}", f64::from_bits(value)),
            _ => format!("{:?}", f64::from_bits(value) as f32),
        };
        let (argument, problem) = match kind {
            Fault::INDEX => {
                let (index, points) =
                    (votes.leading().view().dtype.integer(value), votes.vectors.rows());
                (
                    "pairs",
                    format!("index {index}; expected 0 to {} for {points} points", points - 1),
                )
            }
            Fault::ANGLE => {
                let angle = real(votes.angles.as_ref());
                ("angles", format!("{angle}; expected radians from 0 to π. Are these degrees?"))
            }
            Fault::WEIGHT => (
                "weights",
                format!("{} is negative; expected 0 or more", real(votes.weights.as_ref())),
            ),
            _ => return Ok(()),
        };
        Err(Error::row(argument, row as usize, problem))
    }
}

/// A row that is an error. Of several, the smallest is reported.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
struct Fault {
    /// 0 if there is none.
    kind: u32,
    row: u32,
    /// The bits of the index, or of the angle or weight as an `f64`.
    value: u64,
}

impl Fault {
    const INDEX: u32 = 1;
    const ANGLE: u32 = 2;
    const WEIGHT: u32 = 3;
}

/// What reading a ballot turned up. It is `Audit` in `cuda/votes.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Default, Pod, Zeroable)]
pub(crate) struct Audit {
    fault: Fault,
    pub skipped: u32,
    unused: u32,
}
const _: () = assert!(size_of::<Audit>() == 24);
