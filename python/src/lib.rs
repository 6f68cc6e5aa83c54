//! `rotvote._core`. It only converts: Python's arguments into the library's, and its results back.
//!
//! The plain-data classes are written in Python, under `rotvote/`. `rotvote/_core.pyi` has the types
//! of everything here, and CI compares the two.

mod arrays;
mod batches;
mod buffer;
mod dtypes;
mod engine;
mod error;
mod exit;
mod files;
mod inputs;
mod jobs;
mod models;
mod options;
mod results;
mod stages;
mod values;

use std::ffi::OsString;

use pyo3::prelude::*;

type Object<'py> = Bound<'py, PyAny>;

/// A class of the `rotvote` package, looked up once.
macro_rules! class {
    ($py:expr, $name:expr) => {{
        static CLASS: pyo3::sync::PyOnceLock<Py<pyo3::types::PyType>> =
            pyo3::sync::PyOnceLock::new();
        CLASS.import($py, "rotvote", $name)
    }};
}
use class;

/// Runs the `rotvote` command and returns its exit status.
#[pyfunction]
fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| rotvote::cli::run(arguments))
}

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        buffer::Buffer,
        command,
        engine::Engine,
        files::{
            read_cloud, read_config, read_depth, read_mask, read_model, read_network, write_model,
            write_ply,
        },
        models::{Model, Network, pose_errors},
        results::pose_forms,
        stages::sphere_points,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        // The numpy crate loads NumPy on first use, and panics if an interrupt is pending then.
        module.py().import("numpy")?;
        numpy::dtype::<f64>(module.py());
        super::exit::register(module.py())
    }
}
