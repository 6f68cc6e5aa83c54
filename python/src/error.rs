//! The library's errors as the exceptions of `rotvote/_errors.py`.

use std::io::ErrorKind;

use pyo3::exceptions::{PyException, PyKeyboardInterrupt};
use pyo3::prelude::*;
use rotvote::Error;

use crate::{Object, class};

/// Converts into a `PyErr`, so that `?` takes errors from both sides.
pub struct Failure(pub PyErr);

pub type Result<T> = std::result::Result<T, Failure>;

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        raise(|py| {
            let message = error.to_string();
            match error {
                Error::Input { argument, row, .. } => {
                    class!(py, "InputError")?.call1((message, argument, row))
                }
                Error::Unavailable { .. } => class!(py, "UnavailableError")?.call1((message,)),
                Error::OutOfMemory { .. } => class!(py, "OutOfMemoryError")?.call1((message,)),
                Error::Driver { code, .. } => class!(py, "DriverError")?.call1((message, code)),
                Error::File { path, kind: ErrorKind::NotFound, .. } => {
                    class!(py, "MissingFileError")?.call1((message, path))
                }
                Error::File { path, .. } => class!(py, "FileError")?.call1((message, path)),
                _ => class!(py, "Error")?.call1((message,)),
            }
        })
    }
}

fn raise(make: impl FnOnce(Python) -> PyResult<Object>) -> Failure {
    Failure(Python::attach(|py| make(py).map_or_else(|error| error, PyErr::from_value)))
}

pub fn input(argument: &str, problem: impl std::fmt::Display) -> Failure {
    raise(|py| class!(py, "InputError")?.call1((format!("{argument}: {problem}"), argument)))
}

pub fn unavailable(message: &str) -> Failure {
    raise(|py| class!(py, "UnavailableError")?.call1((message,)))
}

/// For `count` of `T` on the host.
pub fn out_of_memory<T>(count: usize) -> Failure {
    let message = format!("out of host memory for {} bytes", count * size_of::<T>());
    raise(|py| class!(py, "OutOfMemoryError")?.call1((message,)))
}

impl Failure {
    /// Whether it is one of rotvote's own exceptions.
    pub fn is_ours(&self, py: Python) -> bool {
        class!(py, "Error").is_ok_and(|base| self.0.is_instance(py, base))
    }

    /// Another library's exception as the cause of an `InputError`. An interrupt stays what it is.
    pub fn blaming(
        self,
        py: Python,
        argument: &str,
        problem: impl FnOnce(&PyErr) -> String,
    ) -> Self {
        if self.is_ours(py) || !self.0.is_instance_of::<PyException>(py) {
            return self;
        }
        let failure = input(argument, problem(&self.0));
        failure.0.set_cause(py, Some(self.0));
        failure
    }
}

/// The start of an object's `repr`, for a message.
pub fn shown(object: &Object) -> String {
    let text = object.repr().map(|text| text.to_string()).unwrap_or_else(|error| {
        if error.is_instance_of::<PyKeyboardInterrupt>(object.py()) {
            // SAFETY: it only marks the signal as pending again.
            unsafe { pyo3::ffi::PyErr_SetInterrupt() };
        }
        String::new()
    });
    let text = text.split_whitespace().take(60).collect::<Vec<_>>().join(" ");
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
