//! How far one pose is from another, as the BOP benchmark measures it.

use crate::array::{Kind, Matrix};
use crate::cloud::Tree;
use crate::math::{length, narrow, sub};
use crate::rigid::Rigid;
use crate::{Error, Result, Symmetries, View};

/// The errors of an estimated pose. Lengths are in the unit of the points and the poses.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct PoseErrors {
    /// The angle between the rotations. It takes no account of symmetries.
    pub rotation: f64,
    /// The distance between the translations.
    pub translation: f64,
    /// ADD: the mean distance between each point's two positions.
    pub add: f64,
    /// ADD-S, which BOP calls ADI: the mean distance from each truly placed point to the nearest of the
    /// estimated ones.
    pub add_s: f64,
    /// MSSD: the largest distance between a point's two positions, under the symmetry that makes it least.
    /// A continuous symmetry is tried in 315 steps.
    pub mssd: f64,
}

/// The errors of `estimate` against `truth`, for a model whose vertices are `points` (`[n, 3]`, on the
/// host). Both poses are rigid 4×4 matrices by rows, such as [`Pose::matrix`](crate::Pose::matrix). Rows of
/// `points` that are not finite are left out.
///
/// ```
/// # use rotvote::*;
/// let rod = [[-1.0, 0.0, 0.0], [1.0, 0.0, 0.0]];
/// let truth = [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
/// let reversed = [[-1.0, 0.0, 0.0, 0.0], [0.0, -1.0, 0.0, 0.0], truth[2], truth[3]];
/// let half_turn = Symmetries::default().turns([0.0, 0.0, 1.0], [0.0; 3], 2)?;
/// let errors = pose_errors(&rod, reversed, truth, &half_turn)?;
/// assert!(errors.add == 2.0 && errors.add_s == 0.0 && errors.mssd < 1e-12);
/// # Ok::<(), Error>(())
/// ```
pub fn pose_errors<'a>(
    points: impl Into<View<'a>>,
    estimate: [[f64; 4]; 4],
    truth: [[f64; 4]; 4],
    symmetries: &Symmetries,
) -> Result<PoseErrors> {
    let (estimate, truth) =
        (Rigid::checked("estimate", estimate)?, Rigid::checked("truth", truth)?);
    let rows = Matrix::new("points", points.into(), 3, Kind::Real)?.on_host::<3>()?;
    let points =
        || (0..rows.len()).map(|row| rows.reals(row)).filter(|p| p.iter().all(|x| x.abs() < 1e15));
    let Some(origin) = points().next() else {
        return Err(Error::input("points", "none is finite; expected at least one"));
    };
    let count = points().count() as f64;
    let mean = |distance: &dyn Fn([f64; 3]) -> f64| points().map(distance).sum::<f64>() / count;

    // Distances are taken in the estimate's frame, where its points are the model's own.
    let (tree, error) = (Tree::new(&rows, origin)?, estimate.inverse().after(&truth));
    let to_nearest =
        |point| length(sub(point, rows.reals(tree.nearest(narrow(sub(point, origin))))));
    let mssd = symmetries.stepped(315).fold(f64::INFINITY, |least, symmetry| {
        let error = error.after(&symmetry);
        let mut distances = points().map(|point| length(sub(error.apply(point), point)));
        distances
            .try_fold(0.0, |most, next| (next < least).then(|| next.max(most)))
            .unwrap_or(least)
    });
    Ok(PoseErrors {
        rotation: estimate.angle_to(&truth),
        translation: length(sub(estimate.translation, truth.translation)),
        add: mean(&|point| length(sub(error.apply(point), point))),
        add_s: mean(&|point| to_nearest(error.apply(point))),
        mssd,
    })
}
