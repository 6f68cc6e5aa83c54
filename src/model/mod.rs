//! A CAD model, prepared on the host for [`locate`](crate::Engine::locate).
//!
//! 1. The mesh, or a cloud's [`surfels`], is looked at from all round, and what is seen becomes its [`surface`].
//! 2. A [`field`] gives the nearest sample for any place and facing, by which a [`fit`] moves a pose.
//! 3. A [`table`] lists the pairs of a few hundred samples by their features.
//! 4. Its [`symmetry`] is searched for, unless it was declared.
//!
//! All of these measure from the surface's centroid, in spans of about the diameter, so no constant depends on
//! the size.

pub(crate) mod contact;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
pub(crate) mod field;
pub(crate) mod fit;
mod raster;
pub(crate) mod surface;
mod surfels;
mod symmetry;
pub(crate) mod table;

use std::fmt;
use std::sync::Arc;

use field::Field;
use surface::Surface;
pub use symmetry::Symmetries;
use table::Table;

use crate::array::{Kind, Matrix, zeroed};
use crate::math::{dot, scale, sub};
use crate::{Error, Result, View};

/// Settings for preparing a [`Model`].
#[derive(Clone, Debug, PartialEq)]
pub struct ModelOptions {
    pub(crate) unit: f64,
    pub(crate) symmetries: Option<Symmetries>,
}

impl Default for ModelOptions {
    fn default() -> Self {
        Self { unit: 1.0, symmetries: None }
    }
}

impl ModelOptions {
    /// The metres in one unit of the points: 1 by default, and 0.001 for millimetres.
    #[must_use]
    pub fn unit(self, unit: f64) -> Self {
        Self { unit, ..self }
    }

    /// The motions that count as leaving the object as it was, in metres whatever the `unit`. All their
    /// combinations count too. By default the model's exact symmetries are searched for; an empty set turns
    /// that off.
    #[must_use]
    pub fn symmetries(self, symmetries: Symmetries) -> Self {
        Self { symmetries: Some(symmetries), ..self }
    }
}

/// A rigid object's shape, ready to be [located](crate::Engine::locate). Cloning it is cheap, and any engine
/// can use it. `io::read_model` and `io::write_model` load and save one.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Prepared>);

pub(crate) struct Prepared {
    pub surface: Surface,
    /// The farthest that a sample is from the centroid.
    pub radius: f32,
    /// 1 for a convex shape, and 0 for one with hollows or limbs.
    pub convexity: f64,
    /// Its cross-section is too small to fix the turn about its length.
    pub is_slender: bool,
    pub field: Field,
    pub table: Table,
    pub symmetries: Symmetries,
    /// The symmetries as quaternions, with continuous ones in steps.
    pub turns: Vec<[f32; 4]>,
}

impl Model {
    /// `points` is `[n, 3]` and `triangles` holds `[k, 3]` rows of it, both on the host.
    ///
    /// The winding does not matter, and the mesh need not be closed. Faces that cannot be seen from outside,
    /// have no area or have a corner that is not finite are left out.
    pub fn from_mesh<'a>(
        points: impl Into<View<'a>>,
        triangles: impl Into<View<'a>>,
        options: &ModelOptions,
    ) -> Result<Self> {
        let points = in_metres(points.into(), options)?;
        let rows = Matrix::new("triangles", triangles.into(), 3, Kind::Index)?.on_host::<3>()?;
        if let Some(row) = rows.find_index(0..rows.len(), points.len() as u32) {
            let problem = format!("an index is negative, or not below the {} points", points.len());
            return Err(Error::row("triangles", row as usize, problem));
        }
        let mut triangles = zeroed(rows.len() as usize)?;
        (0..)
            .zip(&mut triangles)
            .for_each(|(row, out)| *out = rows.indices(row).map(|index| index as u32));
        Self::prepare(Surface::of_mesh(&points, triangles)?, options)
    }

    /// `points` is `[n, 3]`, on the host, and `normals` has a row for each. Their signs do not matter, and
    /// those that are absent, zero or not finite are estimated.
    pub fn from_cloud<'a>(
        points: impl Into<View<'a>>,
        normals: Option<View<'a>>,
        options: &ModelOptions,
    ) -> Result<Self> {
        let points = points.into();
        let rows = Matrix::new("points", points, 3, Kind::Real)?;
        let checked =
            |normals| Matrix::new("normals", normals, 3, Kind::Real)?.matching(&rows)?.on_host();
        let (normals, points) = (normals.map(checked).transpose()?, in_metres(points, options)?);
        Self::prepare(surfels::surface(&points, normals)?, options)
    }

    fn prepare(surface: Surface, options: &ModelOptions) -> Result<Self> {
        let field = Field::new(&surface.samples);
        let symmetries = match &options.symmetries {
            Some(declared) => declared.completed(&surface, &field)?,
            None => symmetry::search(&surface, &field),
        };
        Ok(Self::from_parts(surface, field, symmetries))
    }

    /// `symmetries` must be complete.
    pub(crate) fn from_parts(surface: Surface, field: Field, symmetries: Symmetries) -> Self {
        let (table, turns) = (Table::new(&surface.samples), symmetries.quaternions());
        let squares = surface.samples.iter().map(|sample| dot(sample.point, sample.point));
        let radius = squares.fold(0.01, f32::max).sqrt();
        Self(Arc::new(Prepared {
            convexity: surface.convexity(),
            is_slender: surface.girth() < 0.06,
            surface,
            radius,
            field,
            table,
            symmetries,
            turns,
        }))
    }

    /// The sides of its bounding box, in metres.
    pub fn size(&self) -> [f64; 3] {
        let [low, high] = self.0.surface.bounds;
        sub(high, low)
    }

    /// All of its symmetries, declared or found.
    pub fn symmetries(&self) -> &Symmetries {
        &self.0.symmetries
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Model({:.4?} m, {} samples)", self.size(), self.0.surface.samples.len())
    }
}

fn in_metres(points: View, options: &ModelOptions) -> Result<Vec<[f64; 3]>> {
    if !(options.unit > 0.0 && options.unit.is_finite()) {
        return Err(Error::input("unit", format!("{}; expected a positive length", options.unit)));
    }
    let rows = Matrix::new("points", points, 3, Kind::Real)?.on_host::<3>()?;
    let mut points = zeroed(rows.len() as usize)?;
    (0..).zip(&mut points).for_each(|(row, point)| *point = scale(options.unit, rows.reals(row)));
    Ok(points)
}
