//! Rigid motions in `f64`, for the host's part of a job.

use crate::math::{add, cross, dot, length, scale, sub, unit};
use crate::quaternion::{canonical, matrix, of_rows};
use crate::{Error, Result};

/// `x → rotation · x + translation`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rigid {
    pub rotation: [[f64; 3]; 3],
    pub translation: [f64; 3],
}

impl Rigid {
    pub const IDENTITY: Self = Self {
        rotation: [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
        translation: [0.0; 3],
    };

    /// From the rows of a 4×4 matrix. Its rotation may have been rounded to three places, and is made exact.
    pub fn checked(argument: &'static str, rows: [[f64; 4]; 4]) -> Result<Self> {
        let [a, b, c] = [0, 1, 2].map(|k| [rows[k][0], rows[k][1], rows[k][2]]);
        let faults = [dot(a, a) - 1.0, dot(b, b) - 1.0, dot(a, b), length(sub(cross(a, b), c))];
        let problem = match () {
            () if !rows.as_flattened().iter().all(|x| x.abs() < 1e15) => "finite numbers",
            () if rows[3] != [0.0, 0.0, 0.0, 1.0] => {
                "0, 0, 0, 1 in its last row. Is it transposed?"
            }
            () if faults.iter().any(|fault| fault.abs() > 0.01) => {
                "a rotation with no scale or mirror"
            }
            () => {
                let rotation = matrix(canonical(of_rows([a, b, c])));
                return Ok(Self { rotation, translation: [0, 1, 2].map(|k| rows[k][3]) });
            }
        };
        Err(Error::input(argument, format!("{rows:?}; expected {problem}")))
    }

    /// The motion with this rotation that takes `from` to `to`.
    pub fn taking(rotation: [[f64; 3]; 3], from: [f64; 3], to: [f64; 3]) -> Self {
        Self { rotation, translation: sub(to, rotation.map(|row| dot(row, from))) }
    }

    /// The turn by `angle` about the line through `point` along `axis`.
    pub fn about(axis: [f64; 3], point: [f64; 3], angle: f64) -> Self {
        let (sin, cos) = libm::sincos(0.5 * angle);
        let [x, y, z] = scale(sin, unit(axis));
        Self::taking(matrix([x, y, z, cos]), point, point)
    }

    pub fn rows(&self) -> [[f64; 4]; 4] {
        let row = |k: usize| {
            let [x, y, z] = self.rotation[k];
            [x, y, z, self.translation[k]]
        };
        [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
    }

    #[inline]
    pub fn turn(&self, v: [f64; 3]) -> [f64; 3] {
        self.rotation.map(|row| dot(row, v))
    }

    #[inline]
    pub fn apply(&self, point: [f64; 3]) -> [f64; 3] {
        add(self.turn(point), self.translation)
    }

    pub fn inverse(&self) -> Self {
        Self::taking([0, 1, 2].map(|k| self.rotation.map(|row| row[k])), self.translation, [0.0; 3])
    }

    /// `first`, and then this.
    pub fn after(&self, first: &Self) -> Self {
        let back = first.inverse();
        Self {
            rotation: self.rotation.map(|row| back.turn(row)),
            translation: self.apply(first.translation),
        }
    }

    pub fn quaternion(&self) -> [f64; 4] {
        canonical(of_rows(self.rotation))
    }

    /// The angle between the two rotations.
    pub fn angle_to(&self, other: &Self) -> f64 {
        let [x, y, z, w] = self.after(&other.inverse()).quaternion();
        2.0 * libm::atan2(length([x, y, z]), w)
    }

    /// One more than twice the cosine of that angle, which is quicker.
    pub fn likeness(&self, other: &Self) -> f64 {
        (0..3).map(|k| dot(self.rotation[k], other.rotation[k])).sum()
    }
}
