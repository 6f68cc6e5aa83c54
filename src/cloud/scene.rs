//! What a sensor gives: a depth image with its mask, or a cloud.

use bytemuck::{Pod, Zeroable};

use crate::array::{Kind, Matrix};
use crate::math::{dot, narrow, scale, sub};
use crate::{DType, Error, Result, View, limits};

/// An undistorted depth image, and which of its pixels to use.
///
/// The pixel in `column` and `row` is the point `((column − cx) · z / fx, (row − cy) · z / fy, z)`. A depth
/// that is zero, negative or not finite is a hole.
#[derive(Clone, Copy, Debug)]
pub struct Depth<'a> {
    pub(super) values: Matrix<'a>,
    pub(super) mask: Option<Matrix<'a>>,
    pub(super) camera: Camera,
}

/// `Camera` in `cuda/sift.cuh`. A cloud's is all zero.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(super) struct Camera {
    pub intrinsics: [f64; 4],
    pub unit: f64,
    pub range: [f64; 2],
    /// The largest depth that is positive if the type is a signed integer; 0 if it is no integer.
    pub largest: u64,
    pub width: u32,
    pub label: u32,
    /// Only `label` is used, and not everything but zero.
    pub by_label: u64,
}

/// `[rows, columns]`, with or without an axis of 1 before or after.
fn image<'a>(argument: &'static str, view: View<'a>, kind: Kind) -> Result<Matrix<'a>> {
    let view = match *view.layout.checked(argument)?.shape() {
        [_, _, 1] => view.without_last_axis(),
        [_, _] | [1, _, _] => view,
        ref shape => {
            let advice = if shape.len() == 1 { ". Reshape it" } else { "" };
            return Err(Error::input(
                argument,
                format!("shape {shape:?}; expected [rows, columns]{advice}"),
            ));
        }
    };
    limits::check(argument, view.layout.len(), "pixels", limits::ROWS)?;
    Matrix::new(argument, view, view.layout.shape()[view.layout.shape().len() - 1], kind)
}

impl<'a> Depth<'a> {
    /// `depth` is `[rows, columns]`: integers of at least 16 bits, in millimetres unless [`Depth::unit`]
    /// says otherwise, or floats in metres. `intrinsics` are `[fx, fy, cx, cy]` in pixels.
    ///
    /// ```
    /// # use rotvote::*;
    /// // A camera's flat buffer needs its shape.
    /// let (pixels, rows, columns) = (vec![1500u16; 48 * 64], 48, 64);
    /// let depth = Depth::new(View::from(&pixels).reshape(&[rows, columns])?, [60.0, 60.0, 31.5, 23.5])?;
    /// assert_eq!(Engine::auto()?.back_project(&depth)?.points.shape(), [48 * 64, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new(depth: impl Into<View<'a>>, intrinsics: [f64; 4]) -> Result<Self> {
        let (view, [fx, fy, ..]) = (depth.into(), intrinsics);
        if matches!(view.dtype, DType::U8 | DType::I8) {
            return Err(Error::input(
                "depth",
                "it has 8 bits, as a picture of a depth image does; expected 16, or floats",
            ));
        }
        if !(intrinsics.iter().all(|x| x.is_finite()) && fx != 0.0 && fy != 0.0) {
            return Err(Error::input(
                "intrinsics",
                format!(
                    "{intrinsics:?}; expected finite fx, fy, cx and cy, the first two not zero"
                ),
            ));
        }
        let (kind, unit, largest) = match view.dtype {
            real if real.is_real() => (Kind::Real, 1.0, 0),
            whole => (
                Kind::Index,
                1e-3,
                u64::MAX >> (64 - 8 * whole.size() + usize::from(whole.is_signed_integer())),
            ),
        };
        let values = image("depth", view, kind)?;
        let width = values.view().layout.shape()[1] as u32;
        let camera = Camera {
            intrinsics,
            unit,
            range: [0.0, f64::INFINITY],
            largest,
            width,
            ..Camera::default()
        };
        Ok(Self { values, mask: None, camera })
    }

    /// The metres in one unit of the image.
    #[must_use]
    pub fn unit(self, unit: f64) -> Self {
        Self { camera: Camera { unit, ..self.camera }, ..self }
    }

    /// Depths below `near` or above `far` metres are holes.
    #[must_use]
    pub fn range(self, near: f64, far: f64) -> Self {
        Self { camera: Camera { range: [near, far], ..self.camera }, ..self }
    }

    /// Uses only the pixels where `mask`, an integer image of the same size, is not zero.
    pub fn mask(self, mask: impl Into<View<'a>>) -> Result<Self> {
        let mask = image("mask", mask.into(), Kind::Index)?;
        let [own, other] = [&mask, &self.values].map(|image| image.view().layout.shape());
        if own != other {
            let problem = format!(
                "it is {} × {} pixels; expected {} × {}, as the depth is",
                own[1], own[0], other[1], other[0]
            );
            return Err(Error::input("mask", problem));
        }
        Ok(Self { mask: Some(mask), ..self })
    }

    /// Uses only the pixels where the mask has this value.
    #[must_use]
    pub fn label(self, label: u32) -> Self {
        Self { camera: Camera { label, by_label: 1, ..self.camera }, ..self }
    }
}

/// The points in which to look for an object: a [cloud](Scene::cloud) or a [`Depth`] image. A job that takes a
/// scene takes `&depth` too.
#[derive(Clone, Copy, Debug)]
pub struct Scene<'a> {
    pub(super) source: Depth<'a>,
    pub(crate) viewpoint: [f64; 3],
    pub(crate) crop: Crop,
}

/// The points within `radius` of a line, or of `centre` if `axis` is zero; all points if `radius` is zero.
/// `Crop` in `cuda/sift.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(crate) struct Crop {
    pub centre: [f64; 3],
    pub axis: [f32; 3],
    pub radius: f32,
}

impl Crop {
    #[inline(always)]
    pub fn keeps(&self, point: [f64; 3]) -> bool {
        let offset = narrow(sub(point, self.centre));
        let aside = sub(offset, scale(dot(offset, self.axis), self.axis));
        self.radius == 0.0 || dot(aside, aside) <= self.radius * self.radius
    }
}

impl<'a> From<Depth<'a>> for Scene<'a> {
    fn from(source: Depth<'a>) -> Self {
        Self { source, viewpoint: [0.0; 3], crop: Crop::default() }
    }
}

impl<'a> Scene<'a> {
    /// `points` is `[n, 3]`. Rows that are not finite are holes.
    pub fn cloud(points: impl Into<View<'a>>) -> Result<Self> {
        let values = Matrix::new("points", points.into(), 3, Kind::Real)?;
        Ok(Depth { values, mask: None, camera: Camera::default() }.into())
    }

    /// Where the sensor was, for normals to face; the origin by default.
    #[must_use]
    pub fn viewpoint(self, viewpoint: [f64; 3]) -> Self {
        Self { viewpoint, ..self }
    }

    pub(crate) fn is_image(&self) -> bool {
        self.source.camera.intrinsics[0] != 0.0
    }

    /// Points or pixels.
    pub(super) fn rows(&self) -> u32 {
        self.source.values.rows() * if self.is_image() { self.source.camera.width } else { 1 }
    }

    /// Of the points that come from it.
    pub(crate) fn dtype(&self) -> DType {
        if !self.is_image() && self.source.values.view().dtype == DType::F64 {
            DType::F64
        } else {
            DType::F32
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        limits::check_finite("viewpoint", self.viewpoint)?;
        let Camera { unit, range: [near, far], by_label, .. } = self.source.camera;
        match () {
            () if !self.is_image() => Ok(()),
            () if !(unit > 0.0 && unit.is_finite()) => {
                Err(Error::input("unit", format!("{unit}; expected a positive length")))
            }
            () if near.is_nan() || far.is_nan() || near > far => {
                Err(Error::input("range", format!("{near} to {far}; expected the nearer first")))
            }
            () if by_label != 0 && self.source.mask.is_none() => {
                Err(Error::input("label", "it is set, but there is no mask"))
            }
            () => Ok(()),
        }
    }

    /// An error if there is a mask and it has no pixel for this scene.
    pub(super) fn check_masked(&self, masked: u32) -> Result<()> {
        match self.source.camera {
            _ if masked != 0 || self.source.mask.is_none() => Ok(()),
            Camera { by_label: 0, .. } => {
                Err(Error::input("mask", "it is empty: every pixel is zero"))
            }
            Camera { label, .. } => Err(Error::input(
                "mask",
                format!("it is empty for this object: no pixel has the label {label}"),
            )),
        }
    }
}
