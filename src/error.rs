//! The crate's one error type.

use std::path::PathBuf;

/// The result of every call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. The engine that returned it is still usable.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An array or an option held something that the job cannot use.
    #[error("{argument}{}: {problem}", row.map(|row| format!(", row {row}")).unwrap_or_default())]
    #[non_exhaustive]
    Input {
        /// The name of the argument or option.
        argument: &'static str,
        /// The first row at fault, counted from 0, if the fault lies in one.
        row: Option<usize>,
        /// What it held, and what was expected.
        problem: String,
    },
    /// The GPU cannot be used on this machine.
    #[error("{problem}. {remedy}")]
    #[non_exhaustive]
    Unavailable {
        /// What was found.
        problem: String,
        /// What to do about it.
        remedy: String,
    },
    /// An allocation failed.
    #[error("out of {memory} memory: {}", match bytes {
        0 => "the driver has no room for a context, a kernel, a stream or an event".into(),
        _ => format!("cannot allocate {bytes} bytes"),
    })]
    #[non_exhaustive]
    OutOfMemory {
        /// `"host"`, `"pinned host"` or `"device"`.
        memory: &'static str,
        /// The size asked for, or 0 if it was the driver that needed memory for itself.
        bytes: usize,
    },
    /// The CUDA driver refused a call.
    #[error("{call} failed with CUDA error {code}: {description}")]
    #[non_exhaustive]
    Driver {
        /// The driver function.
        call: &'static str,
        /// Its `CUresult`.
        code: u32,
        /// The driver's words for it.
        description: String,
    },
    /// A file could not be read or written.
    #[error("{}: {problem}", path.display())]
    #[non_exhaustive]
    File {
        /// The file.
        path: PathBuf,
        /// The system's error, or `InvalidData` where the contents are at fault.
        kind: std::io::ErrorKind,
        /// What is wrong with it.
        problem: String,
    },
}

impl Error {
    pub(crate) fn input(argument: &'static str, problem: impl Into<String>) -> Self {
        Self::Input { argument, row: None, problem: problem.into() }
    }

    /// The same error, blaming the argument that the caller knows.
    pub(crate) fn about(self, argument: &'static str) -> Self {
        match self {
            Self::Input { row, problem, .. } => Self::Input { argument, row, problem },
            other => other,
        }
    }

    pub(crate) fn row(argument: &'static str, row: usize, problem: impl Into<String>) -> Self {
        Self::Input { argument, row: Some(row), problem: problem.into() }
    }
}
