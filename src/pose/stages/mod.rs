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
    pub fn draw_values(&mut self, predictions: &Predictions, seed: u64) -> Result<Buffer> {
        let plan = Plan::new(&mut self.tables, &PoseOptions::default().seed(seed))?;
        on_backend!(self, values(&plan, predictions))
    }

    /// The classic chain's centre grid. Of `options` it reads the seed and the classic `steps`.
    pub fn centre_grid(
        &mut self,
        predictions: &Predictions,
        options: &PoseOptions,
    ) -> Result<CentreGrid> {
        let plan = self.classic_plan(options)?;
        on_backend!(self, centre_grid(&plan, predictions))
    }

    /// The pairs that have a candidate inside that grid and within three cells of `centre`.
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
