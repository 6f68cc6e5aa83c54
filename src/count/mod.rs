//! Sphere counts of stored directions.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;

use crate::array::Matrix;
use crate::engine::Backend;
use crate::{Buffer, Engine, Result, Sphere, View};

impl Engine {
    /// For each point of `sphere`, the number of `directions` strictly within `tolerance` radians of
    /// it, as `u32`.
    ///
    /// `directions` has 3 as its last axis, like the output of [`Engine::candidates`]. Their length
    /// does not matter; those shorter than 1e-7 or not finite are left out.
    ///
    /// ```
    /// # use rotvote::*;
    /// let axes = Sphere::from_points(&[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]])?;
    /// let normals = [[0.0f32, 1.0, 0.0], [0.1, 2.0, 0.0], [1.0, 1.0, 0.0]];
    /// let counts = Engine::auto()?.sphere_counts(&normals, &axes, 10f64.to_radians())?;
    /// assert_eq!(counts.to_vec::<u32>()?, [0, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sphere_counts<'a>(
        &mut self,
        directions: impl Into<View<'a>>,
        sphere: &Sphere,
        tolerance: f64,
    ) -> Result<Buffer> {
        let view = directions.into();
        let Some(directions) = Matrix::stacked("directions", view, 3)? else {
            view.layout.len_within_limit("directions")?;
            let packed = self.upload(view).map_err(|error| error.about("directions"))?;
            return self.sphere_counts(View::from(&packed), sphere, tolerance);
        };
        let table = self.tables.lookup(sphere, tolerance)?;
        match &mut self.backend {
            Backend::Cpu(cpu) => cpu::count(cpu, &directions, &table),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::count(gpu, &directions, &table),
        }
    }
}
