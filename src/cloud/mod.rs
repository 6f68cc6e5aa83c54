//! From a sensor to what voting needs: back-projection, thinning, neighbours, normals and random pairs.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod normal;
mod oriented;
mod scene;
mod sift;
mod tree;

pub(crate) use oriented::OrientedRows;
pub(crate) use scene::Crop;
pub use scene::{Depth, Scene};
pub(crate) use sift::Reader;
pub(crate) use tree::Tree;

use crate::array::{Kind, Matrix};
use crate::engine::Backend;
use crate::random::Key;
use crate::{Buffer, Engine, Error, Result, View, limits};

/// Stands for a neighbour that there is not.
pub(crate) const NONE: u32 = u32::MAX;

/// Some of a scene's points, in their order.
#[derive(Debug)]
#[non_exhaustive]
pub struct Picked {
    /// `[n, 3]`: `f64` from a cloud of `f64`, and otherwise `f32`.
    pub points: Buffer,
    /// Where each came from, as `u32`: its row of the cloud, or its pixel as `row · columns + column`.
    pub rows: Buffer,
}

/// What is wanted of each point's `k` neighbours.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub k: u32,
    pub neighbours: bool,
    /// Normals that face this.
    pub viewpoint: Option<[f64; 3]>,
    /// After each normal, the root-mean-square distance of the neighbours from their plane.
    pub roughness: bool,
}

impl Wanted {
    pub fn neighbours(k: u32) -> Self {
        Self { k, neighbours: true, viewpoint: None, roughness: false }
    }

    pub fn normals(k: u32, viewpoint: [f64; 3]) -> Self {
        Self { k, neighbours: false, viewpoint: Some(viewpoint), roughness: false }
    }

    /// Of the neighbours and of the normals.
    fn shapes(&self, points: &Matrix) -> [[usize; 2]; 2] {
        let rows = |wanted: bool| if wanted { points.rows() as usize } else { 0 };
        let width = 3 + usize::from(self.roughness);
        [[rows(self.neighbours), self.k as usize], [rows(self.viewpoint.is_some()), width]]
    }
}

impl Engine {
    /// The points of the pixels that are in the mask and no holes, row by row. A mask with no such pixel at
    /// all, hole or not, is an error.
    ///
    /// ```
    /// # use rotvote::*;
    /// let depth = Depth::new(&[[0u16, 2000], [1000, 0]], [500.0, 500.0, 0.0, 0.0])?;
    /// let picked = Engine::auto()?.back_project(&depth)?;
    /// assert_eq!(picked.points.to_vec::<[f32; 3]>()?, [[0.004, 0.0, 2.0], [0.0, 0.002, 1.0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn back_project(&mut self, depth: &Depth) -> Result<Picked> {
        self.sift(&(*depth).into(), 0.0)
    }

    /// The first point of each voxel. Voxels are cubes of this side, one of which has a corner at the
    /// origin. Rows that are not finite are dropped.
    ///
    /// ```
    /// # use rotvote::*;
    /// let points = [[0.01f32, 0.0, 0.0], [0.02, 0.0, 0.0], [0.13, 0.0, 0.0]];
    /// assert_eq!(Engine::auto()?.thin(&points, 0.1)?.rows.to_vec::<u32>()?, [0, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn thin<'a>(&mut self, points: impl Into<View<'a>>, voxel: f64) -> Result<Picked> {
        limits::check_length("voxel", voxel)?;
        self.sift(&Scene::cloud(points)?, voxel)
    }

    /// The rows of each point's `k` nearest points, itself included, as `u32` in the shape `[n, k]`.
    ///
    /// They are in the order of their squared distance in `f32`, and ties go to the lower row. A row that is
    /// not finite has no neighbours and is nobody's. `u32::MAX` fills the places that are left.
    ///
    /// ```
    /// # use rotvote::*;
    /// let points = [[0.0f32, 0.0, 0.0], [3.0, 0.0, 0.0], [1.0, 0.0, 0.0]];
    /// assert_eq!(Engine::auto()?.neighbours(&points, 2)?.to_vec::<[u32; 2]>()?, [[0, 2], [1, 2], [2, 0]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn neighbours<'a>(&mut self, points: impl Into<View<'a>>, k: usize) -> Result<Buffer> {
        self.survey(points.into(), k, None).map(|[neighbours, _]| neighbours)
    }

    /// Each point's unit normal, from the scatter of its `k` [neighbours](Engine::neighbours) and turned to
    /// face `viewpoint`, as `f32` in the shape `[n, 3]`. It is zero for a row that is not finite, and where
    /// the neighbours lie on one line.
    ///
    /// ```
    /// # use rotvote::*;
    /// let wall = [[0.0f32, 0.0, 2.0], [1.0, 0.0, 2.0], [0.0, 1.0, 2.0], [1.0, 1.0, 2.0]];
    /// let normals = Engine::auto()?.normals(&wall, 4, [0.0; 3])?.to_vec::<[f32; 3]>()?;
    /// assert!(normals.iter().all(|normal| normal[2] < -0.999_99));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn normals<'a>(
        &mut self,
        points: impl Into<View<'a>>,
        k: usize,
        viewpoint: [f64; 3],
    ) -> Result<Buffer> {
        limits::check_finite("viewpoint", viewpoint)?;
        self.survey(points.into(), k, Some(viewpoint)).map(|[_, normals]| normals)
    }

    /// `count` random pairs of two different rows of a cloud of `points` rows, as `u32` in the shape
    /// `[count, 2]`.
    ///
    /// ```
    /// # use rotvote::*;
    /// let pairs = Engine::auto()?.random_pairs(10, 50, 0)?.to_vec::<[u32; 2]>()?;
    /// assert!(pairs.len() == 50 && pairs.iter().all(|&[i, j]| i != j && i.max(j) < 10));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn random_pairs(&mut self, points: usize, count: usize, seed: u64) -> Result<Buffer> {
        let points = limits::check("points", points, "points", limits::ROWS)?;
        let (count, key) = (limits::check("count", count, "pairs", limits::ROWS)?, Key::new(seed));
        if points < 2 && count != 0 {
            return Err(Error::input("points", format!("{points} points; expected at least 2")));
        }
        match &mut self.backend {
            Backend::Cpu(_) => cpu::pairs(points, count, key),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::pairs(gpu, points, count, key),
        }
    }

    fn sift(&mut self, scene: &Scene, voxel: f64) -> Result<Picked> {
        scene.check()?;
        match &mut self.backend {
            Backend::Cpu(_) => cpu::sift(scene, voxel),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::sift(gpu, scene, voxel),
        }
    }

    fn survey(
        &mut self,
        points: View,
        k: usize,
        viewpoint: Option<[f64; 3]>,
    ) -> Result<[Buffer; 2]> {
        let points = Matrix::new("points", points, 3, Kind::Real)?;
        let k = limits::check_positive("k", k, "neighbours", limits::NEIGHBOURS)?;
        let wanted = viewpoint.map_or(Wanted::neighbours(k), |from| Wanted::normals(k, from));
        match &mut self.backend {
            Backend::Cpu(cpu) => cpu::survey(cpu, &points, wanted),
            #[cfg(feature = "cuda")]
            Backend::Cuda(gpu) => cuda::survey(gpu, &points, wanted),
        }
    }
}
