//! The last steps of the classic chain, which run on the host for both back ends.

use super::Predictions;
use super::grid::Grid;
use super::judge::orient;
use super::summary::Summary;
use crate::math::scale;
use crate::{Found, Mode, Pose, Result};

/// `modes` are the winners for up and right.
pub(super) fn conclude(
    predictions: &Predictions,
    summary: &Summary,
    modes: [Option<Mode>; 2],
) -> Result<Found<Pose>> {
    let (res, rows, skipped) = (predictions.rules.res, predictions.rows(), summary.audit.skipped);
    let grid = Grid::of(summary, res);
    grid.cells()?;
    let pose = || {
        let (centre, up, evidence) = (grid.best(summary.peak)?, modes[0]?, summary.sums.evidence());
        let signed = |mode: Mode, axis: usize| {
            scale(if evidence[axis] < 0.0 { -1.0 } else { 1.0 }, mode.direction)
        };
        let (rotation, free_axis) =
            orient(signed(up, 0), modes[1].map(|right| signed(right, 1)), predictions.z_right);
        let support = f64::from(summary.kept) / f64::from(rows - skipped);
        Some(Pose {
            rotation,
            translation: centre,
            scale: 1.0,
            size: summary.sums.size(predictions.scale_mean)?,
            box_centre: centre,
            band: 3.0 * res,
            score: support,
            support,
            standard_error: up.standard_error
                * if free_axis.is_some() { 1.0 } else { 1.5f64.sqrt() },
            translation_standard_error: 0.5 * res,
            free_axis,
            ambiguous: modes.iter().flatten().any(|mode| mode.ambiguous)
                || predictions.rules.axes == 2 && free_axis.is_some(),
        })
    };
    Ok(Found::new(pose().into_iter().collect(), rows, skipped))
}
