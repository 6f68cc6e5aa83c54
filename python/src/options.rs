//! Keywords, and the classes of `rotvote/_inputs.py`, as the library's options. The defaults are the library's.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rotvote::{
    AlignOptions, Category, Classic, DetectOptions, DirectionOptions, LocateOptions, ModelOptions,
    PlaneOptions, PoseOptions, RotationOptions, Sphere, Symmetries,
};

use crate::arrays::Arrays;
use crate::error::{Result, input};
use crate::values::{Subsample, Value, each, field, instance, value};
use crate::{Object, class};

pub type Keywords<'py> = Bound<'py, PyDict>;

pub trait Options: Sized {
    fn of(keywords: Option<&Keywords>) -> Result<Self>;
}

/// Each keyword goes to the builder method of its name, but for the few that have a rule here.
macro_rules! options {
    ($($type:ident: $($key:ident)*;)*) => {$(
        impl Options for $type {
            fn of(keywords: Option<&Keywords>) -> Result<Self> {
                let mut options = Self::default();
                let Some(keywords) = keywords else { return Ok(options) };
                for (key, given) in keywords {
                    options = match key.extract::<&str>()? {
                        $(stringify!($key) if given.is_none() => options,
                        stringify!($key) => options!(@set options, $key, &given, keywords),)*
                        other => {
                            let known = [$(stringify!($key)),*].join(", ");
                            let message = format!("unexpected keyword '{other}'; the options are {known}");
                            return Err(PyTypeError::new_err(message).into());
                        }
                    };
                }
                Ok(options)
            }
        }
    )*};
    (@set $options:ident, subsample, $given:expr, $all:ident) => {
        $options.subsample(value::<Subsample>("subsample", $given)?.0)
    };
    (@set $options:ident, classic, $given:expr, $all:ident) => {
        match $given.extract::<bool>() {
            Ok(false) => $options,
            Ok(true) => $options.classic(Classic::default()),
            Err(_) => $options.classic(value("classic", $given)?),
        }
    };
    (@set $options:ident, near, $given:expr, $all:ident) => {
        $options.near(value("near", $given)?, value("within", &partner($all, "near", "within")?)?)
    };
    (@set $options:ident, within, $given:expr, $all:ident) => {
        partner($all, "within", "near").map(|_| $options)?
    };
    (@set $options:ident, previous, $given:expr, $all:ident) => {
        $options.previous(each("previous", $given)?)
    };
    (@set $options:ident, $key:ident, $given:expr, $all:ident) => {
        $options.$key(value(stringify!($key), $given)?)
    };
}

options! {
    DirectionOptions: classic subsample seed top near within axial noise equal_mass;
    PlaneOptions: classic subsample seed top near within band;
    RotationOptions: subsample seed top noise;
    PoseOptions: classic subsample seed top;
    DetectOptions: classic pairs subsample seed top;
    AlignOptions: scale subsample seed top;
    LocateOptions: top least_score single_view previous;
    ModelOptions: unit symmetries;
}

fn partner<'py>(keywords: &Keywords<'py>, key: &str, needed: &str) -> Result<Object<'py>> {
    let given = keywords.get_item(needed)?.filter(|given| !given.is_none());
    given.ok_or_else(|| input(key, format!("it needs `{needed}` too")))
}

impl Value for Classic {
    const EXPECTED: &str = "True, False or a Classic";

    fn read(object: &Object) -> Result<Self> {
        let given = instance(object, class!(object.py(), "Classic"))?;
        Ok(Self::default()
            .steps(field(given, "steps")?)
            .sphere(field(given, "sphere")?)
            .tolerance(field(given, "tolerance")?)
            .keep_counts(field(given, "keep_counts")?))
    }
}

impl Value for Sphere {
    const EXPECTED: &str = "a number of points, or an array of them";

    fn read(object: &Object) -> Result<Self> {
        Ok(match object.len() {
            Ok(_) => Self::from_points(Arrays::default().view("sphere", object)?)?,
            Err(_) => Self::fibonacci(usize::read(object)?)?,
        })
    }
}

impl Value for Category {
    const EXPECTED: &str = "a Category";

    fn read(object: &Object) -> Result<Self> {
        let given = instance(object, class!(object.py(), "Category"))?;
        let mut category = Self::new(
            field(given, "res")?,
            field(given, "vote_range")?,
            field(given, "scale_mean")?,
        );
        crate::results::fill!(category from given:
            tr_num_bins rot_num_bins knn regress_right up_sym right_sym z_right);
        Ok(category)
    }
}

impl Value for Symmetries {
    const EXPECTED: &str = "a Symmetries";

    fn read(object: &Object) -> Result<Self> {
        let given = instance(object, class!(object.py(), "Symmetries"))?;
        let mut all = Self::default();
        for matrix in each("discrete", &given.getattr("discrete")?)? {
            all = all.discrete(matrix)?;
        }
        for (axis, point, count) in each("turns", &given.getattr("turns")?)? {
            all = all.turns(axis, point, count)?;
        }
        for [axis, point] in each::<[_; 2]>("continuous", &given.getattr("continuous")?)? {
            all = all.continuous(axis, point)?;
        }
        Ok(all)
    }
}
