//! The weights in a network's folder.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use super::{Parsed, failure, pth, read, safetensors};
use crate::{Buffer, Error, Result};

#[cfg(test)]
mod tests;
#[cfg(test)]
mod writers;

const SAFETENSORS: &str = "weights.safetensors";
/// The prefix of each encoder's names, and its checkpoint.
const ENCODERS: [(&str, &str); 2] = [
    ("point_encoder.", "point_encoder_epochbest.pth"),
    ("ppf_encoder.", "ppf_encoder_epochbest.pth"),
];

type Weights = BTreeMap<String, Buffer>;

/// Reads `weights.safetensors` if the folder has it, and otherwise both encoders' `.pth` files.
///
/// The result is every tensor of floats as packed `f32`, under names such as
/// `ppf_encoder.final.bias`. Names, shapes and values are not compared with any architecture. No
/// code from a file is run.
pub(crate) fn read_weights(folder: &Path) -> Result<Weights> {
    // A broken link counts as present, so that it is reported and not passed over.
    let has = |name| folder.join(name).symlink_metadata().is_ok();
    if has(SAFETENSORS) {
        return read_file(&folder.join(SAFETENSORS), |bytes| both(safetensors::parse(bytes)?));
    }
    if let Some((_, absent)) = ENCODERS.iter().find(|(_, name)| !has(name)) {
        return Err(incomplete(folder, absent));
    }
    let mut weights = Weights::new();
    for (prefix, name) in ENCODERS {
        let encoder = read_file(&folder.join(name), pth::parse)?;
        weights.extend(encoder.into_iter().map(|(name, array)| (format!("{prefix}{name}"), array)));
    }
    Ok(weights)
}

fn read_file(path: &Path, parse: impl FnOnce(&[u8]) -> Parsed<Weights>) -> Result<Weights> {
    read(path, |bytes| match bytes {
        [] => Err("it is empty; expected weights. Copy or download it again".into()),
        _ if bytes.starts_with(b"version https://git-lfs") => {
            Err("it is a Git LFS pointer; expected the weights. Fetch them with `git lfs pull`"
                .into())
        }
        _ => parse(bytes),
    })
}

/// `weights`, if each encoder has some.
fn both(weights: Weights) -> Parsed<Weights> {
    for (prefix, _) in ENCODERS {
        if !weights.keys().any(|name| name.starts_with(prefix)) {
            return Err(format!(
                "none of its {} tensors of floats has a name that starts with `{prefix}`; expected \
                 both encoders' state dicts, under `point_encoder.` and `ppf_encoder.`",
                weights.len()
            ));
        }
    }
    Ok(weights)
}

fn incomplete(folder: &Path, absent: &str) -> Error {
    let (kind, found) = match folder.metadata() {
        Err(error) => return failure(folder, &error, ""),
        Ok(found) if found.is_dir() => (ErrorKind::NotFound, format!("it has no {absent}")),
        Ok(_) => (ErrorKind::NotADirectory, "it is a file".into()),
    };
    let [(_, point), (_, ppf)] = ENCODERS;
    let problem = format!(
        "{found}; expected the folder that CPPF's training writes, with {point} and {ppf}, or a \
         folder with {SAFETENSORS}"
    );
    Error::File { path: folder.into(), kind, problem }
}
