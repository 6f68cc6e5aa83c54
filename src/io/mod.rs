//! Reading and writing files.
//!
//! No reader allocates more than the file's real size warrants, whatever its header promises.

mod cloud;
mod npy;

use std::io::Write;
use std::path::Path;

pub use cloud::{Cloud, read_cloud};
pub use npy::{read_npy, write_npy};

use crate::{Error, Result};

/// What is wrong with a file's contents, before its path is added.
type Parsed<T> = std::result::Result<T, String>;

fn at<T>(path: &Path, outcome: Parsed<T>) -> Result<T> {
    outcome.map_err(|problem| Error::File { path: path.into(), problem })
}

fn read(path: &Path) -> Parsed<Vec<u8>> {
    // A device or a pipe could go on, or block, for ever.
    if !path.metadata().map_err(|error| error.to_string())?.is_file() {
        return Err("it is not a regular file".into());
    }
    std::fs::read(path).map_err(|error| error.to_string())
}

/// Leaves either the old file or the whole new one.
fn write_atomically(path: &Path, parts: &[&[u8]]) -> std::io::Result<()> {
    // Write through a link rather than replace it.
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(std::io::Error::other("it is not a regular file"));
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
