//! Small arguments. Whatever is wrong with one is an `InputError` that names it.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyType;

use crate::error::{Failure, Result, shown};
use crate::{Object, class};

pub type Matrix = [[f64; 4]; 4];

pub trait Value: Sized {
    const EXPECTED: &str;

    fn read(object: &Object) -> Result<Self>;
}

pub fn value<T: Value>(argument: &str, object: &Object) -> Result<T> {
    T::read(object).map_err(|failure| {
        failure.blaming(object.py(), argument, |_| {
            format!("{}; expected {}", shown(object), T::EXPECTED)
        })
    })
}

/// An attribute of `record`.
pub fn field<T: Value>(record: &Object, name: &str) -> Result<T> {
    value(name, &record.getattr(name)?)
}

/// `object`, if it is an instance of `class`.
pub fn instance<'a, 'py>(
    object: &'a Object<'py>,
    class: PyResult<&Bound<PyType>>,
) -> Result<&'a Object<'py>> {
    match object.is_instance(class?)? {
        true => Ok(object),
        false => Err(mismatch()),
    }
}

/// For [`Value::read`] to return, which [`value`] then explains.
pub fn mismatch() -> Failure {
    pyo3::exceptions::PyTypeError::new_err("wrong type").into()
}

/// The numbers of any library's array as lists, wherever it lies.
fn listed<'py>(object: &Object<'py>) -> PyResult<Object<'py>> {
    let to_list = object.getattr_opt(intern!(object.py(), "tolist"))?;
    to_list.map_or_else(|| Ok(object.clone()), |to_list| to_list.call0())
}

macro_rules! plain {
    ($($type:ty => $expected:literal,)*) => {$(
        impl Value for $type {
            const EXPECTED: &str = $expected;

            fn read(object: &Object) -> Result<Self> {
                Ok(object.extract().or_else(|_| listed(object)?.extract())?)
            }
        }
    )*};
}

plain! {
    bool => "True or False",
    f64 => "a number",
    u32 => "a whole number from 0 to 2**32 - 1",
    u64 => "a whole number from 0 to 2**64 - 1",
    usize => "a whole number that is not negative",
    [f64; 2] => "two numbers",
    [f64; 3] => "three numbers",
    [f64; 4] => "four numbers",
    [[f64; 3]; 3] => "a 3×3 matrix",
    [[f64; 3]; 2] => "an axis and a point",
    ([f64; 3], [f64; 3], usize) => "an axis, a point and a count",
}

impl Value for Matrix {
    const EXPECTED: &str = "a Pose or a 4×4 matrix";

    fn read(object: &Object) -> Result<Self> {
        match object.is_instance(class!(object.py(), "Pose")?)? {
            true => Ok(rotvote::Pose::read(object)?.matrix()),
            false => Ok(listed(object)?.extract()?),
        }
    }
}

impl<T: Value> Value for Option<T> {
    const EXPECTED: &str = T::EXPECTED;

    fn read(object: &Object) -> Result<Self> {
        (!object.is_none()).then(|| T::read(object)).transpose()
    }
}

/// The items of a list, or of any other collection that has a length.
pub fn items<'py>(argument: &str, object: &Object<'py>) -> Result<Vec<Object<'py>>> {
    let (length, items) =
        object.len().and_then(|length| Ok((length, object.try_iter()?))).map_err(|error| {
            let problem = |_: &_| format!("{}; expected a list", shown(object));
            Failure(error).blaming(object.py(), argument, problem)
        })?;
    Ok(items.take(length).collect::<PyResult<_>>()?)
}

pub fn each<T: Value>(argument: &str, object: &Object) -> Result<Vec<T>> {
    items(argument, object)?.iter().map(|item| value(argument, item)).collect()
}

/// A number of votes, or "all".
pub struct Subsample(pub usize);

impl Value for Subsample {
    const EXPECTED: &str = "a whole number or \"all\"";

    fn read(object: &Object) -> Result<Self> {
        let is_all = object.extract::<&str>().is_ok_and(|text| text == "all");
        Ok(Self(if is_all { usize::MAX } else { usize::read(object)? }))
    }
}

/// `[fx, fy, cx, cy]`.
pub struct Intrinsics(pub [f64; 4]);

impl Value for Intrinsics {
    const EXPECTED: &str = "fx, fy, cx and cy, or a 3×3 camera matrix with no skew";

    fn read(object: &Object) -> Result<Self> {
        match <[[f64; 3]; 3]>::read(object) {
            Ok([[fx, 0.0, cx], [0.0, fy, cy], [0.0, 0.0, 1.0]]) => Ok(Self([fx, fy, cx, cy])),
            _ => Value::read(object).map(Self),
        }
    }
}
