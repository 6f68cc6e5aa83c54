//! Reads JSON files, and the poses in them.

use std::path::Path;

use serde_json::Value;

use crate::cli::Fallible;

pub fn read(path: &Path) -> Fallible<Value> {
    let attempt = || -> Fallible<Value> {
        if !path.metadata()?.is_file() {
            return Err("it is not a regular file".into());
        }
        let bytes = std::fs::read(path)?;
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err("it is UTF-16; save it as UTF-8".into());
        }
        Ok(serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes))?)
    };
    attempt().map_err(|error| format!("{}: {error}", path.display()).into())
}

/// Exactly `N` numbers, in one list or in rows.
pub fn numbers<const N: usize>(value: &Value) -> Option<[f64; N]> {
    let flat = value
        .as_array()?
        .iter()
        .flat_map(|row| row.as_array().map_or(std::slice::from_ref(row), Vec::as_slice));
    flat.map(Value::as_f64).collect::<Option<Vec<_>>>()?.try_into().ok()
}

pub fn rigid(rotation: [f64; 9], translation: [f64; 3]) -> [[f64; 4]; 4] {
    let row =
        |k: usize| [rotation[3 * k], rotation[3 * k + 1], rotation[3 * k + 2], translation[k]];
    [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
}
