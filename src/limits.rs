//! The largest inputs. They keep every row, element and count within 32 bits, and bound what one
//! call can allocate. `docs/limits.md` lists them for users.

use crate::{Error, Result};

/// Rows of any one array.
pub(crate) const ROWS: usize = 200_000_000;
/// Elements of an array that rotvote creates.
pub(crate) const ELEMENTS: usize = 1 << 30;
pub(crate) const SPHERE_POINTS: usize = 4_000_000;
/// Answers of one job.
pub(crate) const TOP: usize = 32;
pub(crate) const STEPS: usize = 1 << 16;
/// Bins of one prediction.
pub(crate) const BINS: usize = 4096;
pub(crate) const NEIGHBOURS: usize = 256;
/// Outputs of a hidden layer.
pub(crate) const WIDTH: usize = 128;
/// Points of a scene after it has been thinned for a model.
pub(crate) const THINNED: usize = 4_000_000;
/// Distinct discrete symmetries of a model, the identity included.
pub(crate) const SYMMETRIES: usize = 720;
/// Cells of a classic centre grid.
pub(crate) const CELLS: usize = u32::MAX as usize;
/// Drawn votes times steps.
pub(crate) const CANDIDATES: usize = u32::MAX as usize;

/// `amount` as a `u32`, or an error if it is above `limit`.
pub(crate) fn check(
    argument: &'static str,
    amount: usize,
    unit: &str,
    limit: usize,
) -> Result<u32> {
    u32::try_from(amount).ok().filter(|_| amount <= limit).ok_or_else(|| {
        Error::input(argument, format!("{amount} {unit} are beyond the limit of {limit}"))
    })
}

/// Like [`check`], and zero is an error too.
pub(crate) fn check_positive(
    argument: &'static str,
    amount: usize,
    unit: &str,
    limit: usize,
) -> Result<u32> {
    if amount == 0 {
        return Err(Error::input(argument, format!("0 {unit}; expected at least 1")));
    }
    check(argument, amount, unit, limit)
}

/// An error unless `radians` can be the radius of a cap. An `f32` of π passes.
pub(crate) fn check_radius(argument: &'static str, radians: f64) -> Result<()> {
    if radians > 0.0 && radians <= f64::from(std::f32::consts::PI) {
        return Ok(());
    }
    Err(Error::input(
        argument,
        format!("{radians} radians; expected more than 0 and at most π (180°)"),
    ))
}

/// An error unless `metres` is a length whose square is far from the ends of an `f32`.
pub(crate) fn check_length(argument: &'static str, metres: f64) -> Result<()> {
    if (1e-6..=1e6).contains(&metres) {
        return Ok(());
    }
    Err(Error::input(argument, format!("{metres}; expected a length from 1e-6 to 1e6")))
}

pub(crate) fn check_finite(argument: &'static str, vector: [f64; 3]) -> Result<[f64; 3]> {
    match vector.iter().all(|x| x.is_finite()) {
        true => Ok(vector),
        false => Err(Error::input(argument, format!("{vector:?}; expected finite numbers"))),
    }
}

/// Of an answer that the caller may have filled in.
pub(crate) fn check_band(argument: &'static str, band: f64) -> Result<()> {
    match band >= 0.0 {
        true => Ok(()),
        false => Err(Error::input(argument, format!("a band of {band:?}; expected 0 or more"))),
    }
}
