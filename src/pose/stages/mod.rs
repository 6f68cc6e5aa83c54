//! The steps of the pose job, each alone.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use super::{Plan, PoseOptions, Predictions};
use crate::engine::Backend;
use crate::limits::{check_band, check_finite};
use crate::math::narrow;
use crate::{Buffer, Engine, Pose, Result};

/// The classic chain's votes for the centre.
#[derive(Debug)]
#[non_exhaustive]
pub struct CentreGrid {
    /// `f32` in the shape `[x, y, z]`. Each candidate is shared among eight cells.
    pub votes: Buffer,
    /// Where the first cell lies: the cloud's lowest corner. Cells are `res` apart.
    pub corner: [f64; 3],
    /// Where the first of the highest cells lies; `None` if no cell has a vote.
    pub best: Option<[f64; 3]>,
}

/// The pairs that voted for a centre, in their order.
#[derive(Debug)]
#[non_exhaustive]
pub struct Kept {
    /// Their rows, as `u32`.
    pub rows: Buffer,
    /// Their indices, as `u32` in the shape `[kept, 2]`.
    pub pairs: Buffer,
    /// Their plain values, as `f32` in the shape `[kept, 9]`.
    pub values: Buffer,
}

/// What pairs say besides the centre and the axes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SignsAndSize {
    /// For up and for right: positive if the sign logits favour it, negative if they favour its opposite.
    pub evidence: [f64; 2],
    /// `2 · scale_mean · exp(mean log size)`; `None` if no pair has a size.
    pub size: Option<[f64; 3]>,
}

/// Calls the function of this name for the engine's back end.
macro_rules! on_backend {
    ($engine:expr, $stage:ident($($argument:expr),*)) => {
        match &mut $engine.backend {
            Backend::Cpu(cpu) => cpu::$stage(cpu, $($argument),*),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::$stage(gpu, $($argument),*),
        }
    };
}

/// The stages of [`Engine::pose`]. With [`Engine::direction`] for the axes, they give exactly what the
/// classic chain does.
impl Engine {
    /// The plain values that a job with this `seed` draws from the logits, as `f32` in the shape
    /// `[pairs, 9]`. Logits that hold a NaN, or whose largest is not finite, give NaN.
    ///
    /// ```
    /// # use rotvote::*;
    /// // All logits but one of each prediction are −∞, so its last bin is drawn.
    /// let mut logits = [[f32::NEG_INFINITY; 141]];
    /// [31, 63, 99, 135].iter().for_each(|&column| logits[0][column] = 0.0);
    /// logits[0][136..].fill(0.0);
    /// let (points, category) = ([[0.0f32, 0.0, 1.0], [0.1, 0.0, 1.0]], Category::new(0.004, [0.25, 0.5], [0.05; 3]));
    /// let predictions = Predictions::new(&points, &[[0.0f32, 0.0, -1.0]; 2], &[[0, 1]], &logits, &category)?;
    /// let values = Engine::auto()?.draw_values(&predictions, 0)?.to_vec::<[f32; 9]>()?;
    /// assert_eq!(values[0][..3], [0.25, 0.5, std::f32::consts::PI]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn draw_values(&mut self, predictions: &Predictions, seed: u64) -> Result<Buffer> {
        let plan = Plan::new(&mut self.tables, &PoseOptions::default().seed(seed))?;
        on_backend!(self, values(&plan, predictions))
    }

    /// The classic chain's centre grid. Of `options` it reads the seed and the classic `steps`.
    ///
    /// ```
    #[doc = include_str!("../doctest.txt")]
    /// let predictions = Predictions::new(&points, &normals, &pairs, &outputs, &category)?;
    /// let options = PoseOptions::default().classic(Classic::default());
    /// let grid = engine.centre_grid(&predictions, &options)?;
    /// assert_eq!(grid.best, engine.pose(&predictions, &options)?.best().map(|pose| pose.translation));
    /// assert!(grid.best.is_some_and(|centre| (centre[2] - 0.7).abs() < category.res));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn centre_grid(
        &mut self,
        predictions: &Predictions,
        options: &PoseOptions,
    ) -> Result<CentreGrid> {
        let plan = self.classic_plan(options)?;
        on_backend!(self, centre_grid(&plan, predictions))
    }

    /// The pairs that have a candidate inside that grid and within three cells of `centre`.
    ///
    /// ```
    #[doc = include_str!("../doctest.txt")]
    /// let predictions = Predictions::new(&points, &normals, &pairs, &outputs, &category)?;
    /// let kept = engine.back_vote(&predictions, [0.0, 0.0, 0.7], &PoseOptions::default())?;
    /// assert!(kept.rows.shape()[0] > pairs.len() * 9 / 10);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn back_vote(
        &mut self,
        predictions: &Predictions,
        centre: [f64; 3],
        options: &PoseOptions,
    ) -> Result<Kept> {
        let (plan, centre) = (self.classic_plan(options)?, check_finite("centre", centre)?);
        on_backend!(self, back_vote(&plan, predictions, centre))
    }

    /// The sign evidence for two unit vectors, and the size, from all of `predictions`.
    ///
    /// ```
    #[doc = include_str!("../doctest.txt")]
    /// let predictions = Predictions::new(&points, &normals, &pairs, &outputs, &category)?;
    /// // The true up axis, and the opposite of the true right axis.
    /// let said = engine.signs_and_size(&predictions, [0.0, 1.0, 0.0], [-1.0, 0.0, 0.0])?;
    /// assert!(said.evidence[0] > 0.0 && said.evidence[1] < 0.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn signs_and_size(
        &mut self,
        predictions: &Predictions,
        up: [f64; 3],
        right: [f64; 3],
    ) -> Result<SignsAndSize> {
        let plan = Plan::new(&mut self.tables, &PoseOptions::default())?;
        let axes = [check_finite("up", up)?, check_finite("right", right)?].map(narrow);
        let sums = on_backend!(self, sums(&plan, predictions, axes))?;
        Ok(SignsAndSize { evidence: sums.evidence(), size: sums.size(predictions.scale_mean) })
    }

    /// For every point, 1 if it supports `pose`, else 0; as `u8`. A point does if the pairs that start at
    /// it pass the centre at least 0.3 times as often as is usual. Of `options` it reads the seed.
    ///
    /// ```
    #[doc = include_str!("../doctest.txt")]
    /// let predictions = Predictions::new(&points, &normals, &pairs, &outputs, &category)?;
    /// let options = PoseOptions::default();
    /// let pose = engine.pose(&predictions, &options)?.results[0];
    /// assert_eq!(engine.pose_inliers(&predictions, &pose, &options)?.to_vec::<u8>()?, vec![1; points.len()]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn pose_inliers(
        &mut self,
        predictions: &Predictions,
        pose: &Pose,
        options: &PoseOptions,
    ) -> Result<Buffer> {
        check_finite("pose", pose.translation)?;
        check_band("pose", pose.band)?;
        let plan = Plan::new(&mut self.tables, &PoseOptions::default().seed(options.seed))?;
        on_backend!(self, inliers(&plan, predictions, pose.translation, pose.band as f32))
    }

    fn classic_plan(&mut self, options: &PoseOptions) -> Result<Plan> {
        Plan::new(
            &mut self.tables,
            &options.clone().classic(options.classic.clone().unwrap_or_default()),
        )
    }
}
