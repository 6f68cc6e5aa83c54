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
pub struct PairVotes<'a> {
    points: Matrix<'a>,
    pairs: Matrix<'a>,
    angles: Matrix<'a>,
    weights: Option<Matrix<'a>>,
}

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
        let points = Matrix::new("points", points.into(), 3, Kind::Real)?;
        let pairs = Matrix::new("pairs", pairs.into(), 2, Kind::Index)?;
        let angles = Matrix::new("angles", angles.into(), 1, Kind::Real)?.matching(&pairs)?;
        Ok(Self { points, pairs, angles, weights: None })
    }

    /// Gives each pair a weight. A vote whose weight is zero or not finite is skipped, and a negative
    /// weight is an error. Classic voting counts every other vote once, whatever its weight.
    pub fn weights(self, weights: impl Into<View<'a>>) -> Result<Self> {
        let weights =
            Matrix::new("weights", weights.into(), 1, Kind::Real)?.matching(&self.pairs)?;
        Ok(Self { weights: Some(weights), ..self })
    }

    /// The smallest index that is an error when read as unsigned, as every negative one then is.
    fn index_bound(&self) -> u32 {
        let dtype = self.pairs.view().dtype;
        let positive =
            if dtype.is_signed_integer() { 1 << (8 * dtype.size() - 1) } else { u64::MAX };
        u64::from(self.points.rows()).min(positive) as u32
    }
}

#[derive(Clone, Copy)]
#[allow(clippy::large_enum_variant)] // Boxing would put an allocation in every call.
enum Source<'a> {
    Pairs(PairVotes<'a>),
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
    pub fn of_pairs(votes: &PairVotes<'a>, subsample: usize, key: Key) -> Self {
        let rows = if votes.points.rows() == 0 { 0 } else { votes.pairs.rows() };
        let (order, drawn) = Permutation::subsample(rows, subsample, key);
        Self { source: Source::Pairs(*votes), order, drawn }
    }

    pub fn of_cloud(points: Matrix<'a>, pairs: u32, key: Key) -> Self {
        let (order, drawn) =
            Permutation::subsample(if points.rows() == 0 { 0 } else { pairs }, usize::MAX, key);
        Self { source: Source::Cloud(points), order, drawn }
    }

    pub fn points(&self) -> &Matrix<'a> {
        match &self.source {
            Source::Pairs(votes) => &votes.points,
            Source::Cloud(points) => points,
        }
    }

    /// The rows that must be looked at for errors.
    pub fn rows(&self) -> u32 {
        match &self.source {
            Source::Pairs(votes) if self.drawn != 0 => votes.pairs.rows(),
            _ => 0,
        }
    }

    /// The error that `audit` found, if any.
    pub fn verdict(&self, audit: &Audit) -> Result<()> {
        let Source::Pairs(votes) = &self.source else { return Ok(()) };
        let Fault { kind, row, value } = audit.fault;
        let real = |matrix: Option<&Matrix>| match matrix.map(|matrix| matrix.view().dtype.size()) {
            Some(8) => format!("{:?}", f64::from_bits(value)),
            _ => format!("{:?}", f64::from_bits(value) as f32),
        };
        let (argument, problem) = match kind {
            Fault::INDEX => {
                let (index, points) =
                    (votes.pairs.view().dtype.integer(value), votes.points.rows());
                (
                    "pairs",
                    format!("index {index}; expected 0 to {} for {points} points", points - 1),
                )
            }
            Fault::ANGLE => {
                let angle = real(Some(&votes.angles));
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
