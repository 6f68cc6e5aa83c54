//! Reads a ballot on the CPU, as `cuda/votes.cuh` does on the GPU.

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::{Audit, Ballot, Fault, Source};
use crate::Result;
use crate::array::Rows;
use crate::math::{narrow, normalise, sub};
use crate::random::Permutation;
use crate::sphere::cpu::{TILE, Tile};

/// The usable votes among up to [`TILE`] draws.
pub(crate) struct Votes {
    pub len: usize,
    pub axes: Tile,
    pub angles: [f64; TILE],
    /// Which draw of the tile each vote was.
    pub places: [u32; TILE],
    /// The row of each draw of the tile, usable or not.
    pub rows: [u32; TILE],
}

impl Votes {
    pub fn new() -> Self {
        Self {
            len: 0,
            axes: [[0.0; TILE]; 3],
            angles: [0.0; TILE],
            places: [0; TILE],
            rows: [0; TILE],
        }
    }
}

/// The bounds are rounded to f32, outwards as it happens, so that an f32 of -π or 2π passes.
#[inline(always)]
pub(crate) fn is_angle(angle: f64) -> bool {
    (angle >= f64::from(-PI as f32)) & (angle <= f64::from(TAU as f32))
}

#[inline(always)]
fn bad_angle(angles: &Rows<1>, rows: Range<u32>) -> Option<Fault> {
    let row = angles.find_real(rows, |angle| angle.is_finite() & !is_angle(angle))?;
    Some(Fault { kind: Fault::ANGLE, row, value: angles.reals(row)[0].to_bits() })
}

struct Columns<'a> {
    pairs: Option<Rows<'a, 2>>,
    angles: Option<Rows<'a, 1>>,
    weights: Option<Rows<'a, 1>>,
    index_bound: u32,
}

/// Shared by the threads of one job.
pub(crate) struct Reader<'a> {
    points: Rows<'a, 3>,
    given: Option<Columns<'a>>,
    order: Permutation,
    drawn: u32,
    rows: u32,
    audit: Mutex<Audit>,
}

impl<'a> Reader<'a> {
    pub fn new(ballot: &Ballot<'a>) -> Result<Self> {
        let points = ballot.points().on_host()?;
        let given = match &ballot.source {
            Source::Cloud(_) => None,
            Source::Given(votes) => Some(Columns {
                pairs: votes.pairs.map(|pairs| pairs.on_host()).transpose()?,
                angles: votes.angles.map(|angles| angles.on_host()).transpose()?,
                weights: votes.weights.map(|weights| weights.on_host()).transpose()?,
                index_bound: votes.index_bound(),
            }),
        };
        let (order, drawn, rows) = (ballot.order, ballot.drawn, ballot.rows());
        Ok(Self { points, given, order, drawn, rows, audit: Mutex::default() })
    }

    /// Looks at every row of `ballot` for errors, and at every row of `angles`, in place of reading it.
    pub fn check(ballot: &Ballot<'a>, angles: &[Rows<1>]) -> Result<()> {
        let given = Self::new(ballot)?.given.and_then(|given| given.inspect(0..u32::MAX));
        let angle = angles
            .iter()
            .filter_map(|angles| bad_angle(angles, 0..u32::MAX))
            .min_by_key(|fault| fault.row);
        let fault = given.into_iter().chain(angle).min().unwrap_or_default();
        ballot.verdict(&Audit { fault, ..Audit::default() })
    }

    /// Reads up to [`TILE`] `draws`, and looks at the same share of all rows for errors.
    #[inline(always)]
    pub fn read(&self, draws: Range<u32>, votes: &mut Votes) {
        let share = |draw| (u64::from(draw) * u64::from(self.rows) / u64::from(self.drawn)) as u32;
        let fault = match &self.given {
            Some(given) => given.inspect(share(draws.start)..share(draws.end)),
            None => None,
        };

        // Loads first, in a loop of their own, so that many are in flight.
        let len = draws.len().min(TILE);
        self.order.fill(draws.start, &mut votes.rows[..len]);
        for place in 0..len {
            let (ends, angle) = self.vote(votes.rows[place]).unwrap_or_default();
            [votes.axes[0][place], votes.axes[1][place], votes.axes[2][place]] =
                narrow(sub(ends[0], ends[1]));
            votes.angles[place] = angle;
        }
        let [x, y, z] = &mut votes.axes;
        for place in 0..len {
            let (axis, usable) = normalise([x[place], y[place], z[place]]);
            ([x[place], y[place], z[place]], votes.places[place]) = (axis, usable.into());
        }
        votes.len = 0;
        for place in 0..len {
            let (to, usable) = (votes.len, votes.places[place]);
            (x[to], y[to], z[to]) = (x[place], y[place], z[place]);
            (votes.angles[to], votes.places[to]) = (votes.angles[place], place as u32);
            votes.len += usable as usize;
        }

        if fault.is_some() || votes.len < len {
            let mut audit = self.audit.lock().unwrap_or_else(PoisonError::into_inner);
            audit.skipped += (len - votes.len) as u32;
            if let Some(fault) = fault.filter(|&fault| audit.fault.kind == 0 || fault < audit.fault)
            {
                audit.fault = fault;
            }
        }
    }

    /// The two points and the angle of a row, or `None` if it is to be skipped.
    #[inline(always)]
    fn vote(&self, row: u32) -> Option<([[f64; 3]; 2], f64)> {
        let Some(given) = &self.given else {
            let (key, points) = (self.order.key, &self.points);
            return Some(([key.point(2 * row, points), key.point(2 * row + 1, points)], FRAC_PI_2));
        };
        let angle = given.angles.as_ref().map_or(0.0, |angles| angles.reals(row)[0]);
        if !is_angle(angle)
            || !self.weight(row).is_none_or(|weight| weight > 0.0 && weight.is_finite())
        {
            return None;
        }
        let Some(pairs) = &given.pairs else {
            return Some(([self.points.reals(row), [0.0; 3]], angle));
        };
        let [i, j] = pairs.indices(row);
        if i.max(j) >= given.index_bound.into() {
            return None;
        }
        Some(([self.points.reals(i as u32), self.points.reals(j as u32)], angle))
    }

    #[inline(always)]
    pub fn weight(&self, row: u32) -> Option<f64> {
        Some(self.given.as_ref()?.weights.as_ref()?.reals(row)[0])
    }

    /// Counts votes that were read as usable and proved not to be.
    pub fn skip(&self, votes: u32) {
        self.audit.lock().unwrap_or_else(PoisonError::into_inner).skipped += votes;
    }

    /// Call it once every draw has been read.
    pub fn audit(self) -> Audit {
        self.audit.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Columns<'_> {
    #[inline(always)]
    fn inspect(&self, rows: Range<u32>) -> Option<Fault> {
        if let Some(pairs) = &self.pairs
            && let Some(row) = pairs.find_index(rows.clone(), self.index_bound)
        {
            let [i, j] = pairs.indices(row);
            let value = if i >= self.index_bound.into() { i } else { j };
            return Some(Fault { kind: Fault::INDEX, row, value });
        }
        if let Some(fault) = self.angles.as_ref().and_then(|angles| bad_angle(angles, rows.clone()))
        {
            return Some(fault);
        }
        let weights = self.weights.as_ref()?;
        let row = weights.find_real(rows, |weight| weight.is_finite() & (weight < 0.0))?;
        Some(Fault { kind: Fault::WEIGHT, row, value: weights.reals(row)[0].to_bits() })
    }
}
