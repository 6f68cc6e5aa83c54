//! The library's results as the classes of `rotvote/_results.py`, and back where a job takes one.

use numpy::{PyArray1, PyArrayMethods};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};
use rotvote::{
    Category, CentreGrid, Device, Found, Kept, Mode, Picked, Plane, Pose, PoseErrors, Rotation,
    SignsAndSize, Symmetries,
};

use crate::buffer::Buffer;
use crate::error::Result;
use crate::exit::Call;
use crate::values::{Value, instance, value};
use crate::{Object, class};

pub trait Output {
    /// `device` is where its buffers are.
    fn convert(self, py: Python<'_>, device: Device) -> Result<Object<'_>>;
}

macro_rules! plain {
    ($($type:ty)*) => {$(
        impl Output for $type {
            fn convert(self, py: Python<'_>, _: Device) -> Result<Object<'_>> {
                Ok(self.into_bound_py_any(py)?)
            }
        }
    )*};
}
plain!(bool f64 usize);

impl<const N: usize> Output for [f64; N] {
    fn convert(self, py: Python<'_>, _: Device) -> Result<Object<'_>> {
        Ok(PyArray1::from_slice(py, &self).into_any())
    }
}

impl<const ROWS: usize, const N: usize> Output for [[f64; N]; ROWS] {
    fn convert(self, py: Python<'_>, _: Device) -> Result<Object<'_>> {
        Ok(PyArray1::from_slice(py, self.as_flattened()).reshape([ROWS, N])?.into_any())
    }
}

impl Output for rotvote::Buffer {
    fn convert(self, py: Python<'_>, device: Device) -> Result<Object<'_>> {
        Ok(Buffer::on(device, self).into_bound_py_any(py)?)
    }
}

/// Bytes that are 0 or 1. As numbers, they would pick rows 0 and 1 of whatever they indexed.
pub struct Mask(pub rotvote::Buffer);

impl Output for Mask {
    fn convert(self, py: Python<'_>, device: Device) -> Result<Object<'_>> {
        Ok(Buffer::on(device, self.0).boolean(true).into_bound_py_any(py)?)
    }
}

/// Rows of another array, as `u32`. They are exported as int32, which every library can index with.
pub struct Indices(pub rotvote::Buffer);

impl Output for Indices {
    fn convert(self, py: Python<'_>, device: Device) -> Result<Object<'_>> {
        Ok(Buffer::on(device, self.0).indices().into_bound_py_any(py)?)
    }
}

impl<T: Output> Output for Option<T> {
    fn convert(self, py: Python<'_>, device: Device) -> Result<Object<'_>> {
        self.map_or_else(|| Ok(py.None().into_bound(py)), |value| value.convert(py, device))
    }
}

/// An instance of the Python class with these keywords.
macro_rules! record {
    ($py:ident, $class:ident { $($field:ident: $value:expr),* }) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(pyo3::intern!($py, stringify!($field)), $value)?;)*
        Ok(class!($py, stringify!($class))?.call((), Some(&fields))?)
    }};
}
pub(crate) use record;

/// Sets these fields of a struct from the attributes of the same names.
macro_rules! fill {
    ($target:ident from $given:ident: $($field:ident)*) => {
        $($target.$field = $crate::values::field($given, stringify!($field))?;)*
    };
}
pub(crate) use fill;

/// `field(Wrapper)` converts as that type does, and `as` adds the way back.
macro_rules! records {
    ($($type:ident { $($field:ident $(($wrapper:ident))?)* } $(as $expected:literal)?;)*) => {$(
        impl Output for $type {
            fn convert(self, py: Python<'_>, device: Device) -> Result<Object<'_>> {
                record!(py, $type { $($field: $($wrapper)?(self.$field).convert(py, device)?),* })
            }
        }
        records!(@back $type { $($field)* } $($expected)?);
    )*};
    (@back $type:ident { $($field:ident)* }) => {};
    (@back $type:ident { $($field:ident)* } $expected:literal) => {
        impl Value for $type {
            const EXPECTED: &str = $expected;

            fn read(object: &Object) -> Result<Self> {
                let given = instance(object, class!(object.py(), stringify!($type)))?;
                let mut result = Self::default();
                fill!(result from given: $($field)*);
                Ok(result)
            }
        }
    };
}

records! {
    Mode { direction score support standard_error ambiguous };
    Plane { normal offset centre band score support standard_error ambiguous } as "a Plane";
    Rotation { rotation quaternion band score support standard_error free_axis ambiguous } as "a Rotation";
    Pose {
        rotation translation scale size box_centre band score support standard_error
        translation_standard_error free_axis ambiguous
    } as "a Pose";
    PoseErrors { rotation translation add add_s mssd };
    Picked { points rows(Indices) };
    CentreGrid { votes corner best };
    Kept { rows(Indices) pairs(Indices) values };
    SignsAndSize { evidence size };
    Category {
        res vote_range scale_mean tr_num_bins rot_num_bins knn regress_right up_sym right_sym z_right
    };
}

impl<T: Output> Output for Found<T> {
    fn convert(self, py: Python<'_>, device: Device) -> Result<Object<'_>> {
        let results = self.results.into_iter().map(|result| result.convert(py, device));
        let results = PyList::new(py, results.collect::<Result<Vec<_>>>()?)?;
        let counts = self.counts.map(|counts| PyArray1::from_vec(py, counts));
        record!(
            py,
            Found { results: results, drawn: self.drawn, skipped: self.skipped, counts: counts }
        )
    }
}

impl Output for &Symmetries {
    fn convert(self, py: Python<'_>, device: Device) -> Result<Object<'_>> {
        let discrete = self.matrices().into_iter().map(|matrix| matrix.convert(py, device));
        let continuous = self.axes().iter().map(|line| line.convert(py, device));
        record!(
            py,
            Symmetries {
                discrete: PyTuple::new(py, discrete.collect::<Result<Vec<_>>>()?)?,
                continuous: PyTuple::new(py, continuous.collect::<Result<Vec<_>>>()?)?
            }
        )
    }
}

/// The properties of a `Pose` that follow from its fields.
#[pyfunction]
pub fn pose_forms<'py>(pose: &Object<'py>) -> Result<Bound<'py, PyDict>> {
    let _call = Call::default();
    let (py, pose) = (pose.py(), value::<Pose>("pose", pose)?);
    let forms = PyDict::new(py);
    forms.set_item("matrix", pose.matrix().convert(py, Device::Cpu)?)?;
    forms.set_item("quaternion", pose.quaternion().convert(py, Device::Cpu)?)?;
    forms.set_item("corners", pose.corners().convert(py, Device::Cpu)?)?;
    forms.set_item("nocs_rt", pose.nocs_rt().convert(py, Device::Cpu)?)?;
    forms.set_item("nocs_scales", pose.nocs_scales().convert(py, Device::Cpu)?)?;
    Ok(forms)
}
