//! Sets of directions to vote for, and the tables that find the ones near a given direction.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
mod table;

use std::f64::consts::PI;
use std::fmt;
use std::sync::Arc;

pub(crate) use table::Table;

use crate::array::{Kind, Matrix};
use crate::math::{dot, scale};
use crate::{Error, Result, View, limits};

/// The directions that classic voting chooses among. Cloning it is cheap.
///
/// The default is CPPF's: the Fibonacci sphere of 480 points.
#[derive(Clone, PartialEq)]
pub struct Sphere(Points);

#[derive(Clone)]
enum Points {
    Fibonacci(usize),
    Given(Arc<[[f64; 3]]>),
}

impl PartialEq for Points {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Fibonacci(a), Self::Fibonacci(b)) => a == b,
            (Self::Given(a), Self::Given(b)) => Arc::ptr_eq(a, b) || a == b,
            _ => false,
        }
    }
}

impl Default for Sphere {
    fn default() -> Self {
        Self(Points::Fibonacci(480))
    }
}

impl Sphere {
    /// `points` evenly spread directions on a spiral from +y to −y; at least two.
    pub fn fibonacci(points: usize) -> Result<Self> {
        if limits::check("sphere", points, "points", limits::SPHERE_POINTS)? < 2 {
            return Err(Error::input("sphere", format!("{points} points; expected at least 2")));
        }
        Ok(Self(Points::Fibonacci(points)))
    }

    /// The caller's own directions, as `[n, 3]` on the host. They are copied and scaled to length 1.
    pub fn from_points<'a>(points: impl Into<View<'a>>) -> Result<Self> {
        let matrix = Matrix::new("sphere", points.into(), 3, Kind::Real)?;
        limits::check_positive("sphere", matrix.rows() as usize, "points", limits::SPHERE_POINTS)?;
        let rows = matrix.on_host::<3>().map_err(|_| {
            Error::input("sphere", "its points are in device memory; expected host memory")
        })?;
        let unit = |row| {
            let point = rows.reals(row);
            let length = dot(point, point).sqrt();
            length.is_normal().then(|| scale(1.0 / length, point)).ok_or_else(|| {
                let problem = format!("{point:?}; expected a finite vector other than zero");
                Error::row("sphere", row as usize, problem)
            })
        };
        Ok(Self(Points::Given((0..rows.len()).map(unit).collect::<Result<_>>()?)))
    }

    /// The directions, in the order of their counts.
    pub fn points(&self) -> impl ExactSizeIterator<Item = [f64; 3]> + '_ {
        (0..self.len()).map(|index| self.point(index))
    }

    pub(crate) fn len(&self) -> usize {
        match &self.0 {
            Points::Fibonacci(len) => *len,
            Points::Given(points) => points.len(),
        }
    }

    pub(crate) fn point(&self, index: usize) -> [f64; 3] {
        match &self.0 {
            Points::Given(points) => points[index],
            Points::Fibonacci(len) => {
                let y = 1.0 - 2.0 * index as f64 / (len - 1) as f64;
                let ring = (1.0 - y * y).max(0.0).sqrt();
                // libm's results are the same on every platform; the standard library's are not.
                let (sin, cos) = libm::sincos(PI * (3.0 - 5f64.sqrt()) * index as f64);
                [ring * cos, y, ring * sin]
            }
        }
    }
}

impl fmt::Debug for Sphere {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if matches!(self.0, Points::Fibonacci(_)) { "Fibonacci" } else { "given" };
        write!(f, "Sphere({} {kind} points)", self.len())
    }
}
