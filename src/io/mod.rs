//! Reading and writing files.
//!
//! No reader allocates more than the file's real size warrants, whatever its header promises.

mod axes;
mod cloud;
mod config;
mod faces;
mod image;
mod model;
mod network;
mod npy;
mod obj;
mod pcd;
mod pickle;
mod ply;
mod pth;
mod raster;
mod safetensors;
mod stl;
mod table;
mod tensor;
mod text;
mod triples;
mod unread;
mod weights;
mod zip;

use std::io::{ErrorKind, Write};
use std::path::Path;

pub use cloud::{Cloud, read_cloud};
pub use config::read_config;
pub use image::{read_colour, read_depth, read_mask};
pub use model::{read_model, write_model};
pub use network::read_network;
pub use npy::{read_npy, write_npy};
pub use ply::{Ply, write_ply};

use crate::{Error, Result};

/// What is wrong with a file's contents, before its path is added.
type Parsed<T> = std::result::Result<T, String>;

fn failure(path: &Path, error: &std::io::Error, prefix: &str) -> Error {
    Error::File { path: path.into(), kind: error.kind(), problem: format!("{prefix}{error}") }
}

fn read<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Parsed<T>) -> Result<T> {
    let attempt = || {
        // A device or a pipe could go on, or block, for ever.
        if !path.metadata()?.is_file() {
            return Err(not_regular());
        }
        parse(&std::fs::read(path)?)
            .map_err(|problem| std::io::Error::new(ErrorKind::InvalidData, problem))
    };
    attempt().map_err(|error| failure(path, &error, ""))
}

fn not_regular() -> std::io::Error {
    std::io::Error::new(ErrorKind::InvalidInput, "it is not a regular file")
}

/// Writes `parts` one after the other, and leaves either the old file or the whole new one.
pub(crate) fn write_atomically(path: impl AsRef<Path>, parts: &[&[u8]]) -> Result<()> {
    let path = path.as_ref();
    replace(path, parts).map_err(|error| failure(path, &error, "cannot write it: "))
}

fn replace(path: &Path, parts: &[&[u8]]) -> std::io::Result<()> {
    // Write through a link rather than replace it.
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(not_regular());
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let create = |path: &Path| std::fs::File::create_new(path);
    let mut file = tempfile::Builder::new().make_in(folder.unwrap_or(Path::new(".")), create)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.as_file().sync_all()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
