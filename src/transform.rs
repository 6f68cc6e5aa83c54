//! The pose that every pose job returns, and its other forms.

use crate::math::{add, dot, length, scale};
use crate::quaternion::{canonical, of_rows};

/// Where an object is: `x_camera = scale · rotation · x_object + translation`. The default is all zero, for
/// filling in your own.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Pose {
    /// The rows of `R`: orthonormal, with determinant +1. Its columns are the object's axes.
    pub rotation: [[f64; 3]; 3],
    /// The object's origin in the camera frame.
    pub translation: [f64; 3],
    /// Metres for each unit of the object's coordinates; 1 from pair predictions and from a model.
    pub scale: f64,
    /// The sides of the object's box in metres, along the object's axes.
    pub size: [f64; 3],
    /// The middle of that box in the camera frame.
    pub box_centre: [f64; 3],
    /// Inliers are within this many metres: a pair's circle of the centre, a point of where its
    /// coordinates put it, or a point of a model's surface.
    pub band: f64,
    /// The share of the votes that agree with the whole pose, less what chance would give: from 0 to 1.
    /// For a model it weighs the fit and what the sensor saw, and 0.5 is just enough.
    pub score: f64,
    /// The share of usable votes that are within the `band`.
    pub support: f64,
    /// The expected root-mean-square angle to the true rotation, if the votes' noise is independent.
    /// It leaves out any turn about `free_axis`. A network's errors are not independent, and are often
    /// many times larger.
    pub standard_error: f64,
    /// The same for the distance to the true translation, in metres.
    pub translation_standard_error: f64,
    /// A unit vector in the camera frame about which the votes do not fix the turn. The rotation then
    /// has any turn about it.
    pub free_axis: Option<[f64; 3]>,
    /// A distinct pose of the same object scores about as well, as the mirror image does for a flat
    /// cloud; or a part of the pose that the votes should have fixed is left open.
    pub ambiguous: bool,
}

impl Pose {
    /// The rows of the 4×4 matrix that takes the object's coordinates to the camera frame. It includes
    /// the `scale`.
    pub fn matrix(&self) -> [[f64; 4]; 4] {
        self.scaled_matrix(self.scale)
    }

    /// The rotation as `[x, y, z, w]`, with `w ≥ 0`.
    pub fn quaternion(&self) -> [f64; 4] {
        canonical(of_rows(self.rotation))
    }

    /// The corners of the box in the camera frame. Bits 0, 1 and 2 of a corner's index are set where it
    /// is on the positive side of the object's x, y and z.
    pub fn corners(&self) -> [[f64; 3]; 8] {
        std::array::from_fn(|corner| {
            let offset = [0, 1, 2].map(|k| ((corner >> k & 1) as f64 - 0.5) * self.size[k]);
            add(self.box_centre, self.rotation.map(|row| dot(row, offset)))
        })
    }

    /// NOCS's `RT`: the rows of `[‖size‖ · R | t]`.
    pub fn nocs_rt(&self) -> [[f64; 4]; 4] {
        self.scaled_matrix(length(self.size))
    }

    /// NOCS's `scales`: `size / ‖size‖`.
    pub fn nocs_scales(&self) -> [f64; 3] {
        scale(1.0 / length(self.size).max(f64::MIN_POSITIVE), self.size)
    }

    fn scaled_matrix(&self, factor: f64) -> [[f64; 4]; 4] {
        let row = |k: usize| {
            let [x, y, z] = scale(factor, self.rotation[k]);
            [x, y, z, self.translation[k]]
        };
        [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
    }
}
