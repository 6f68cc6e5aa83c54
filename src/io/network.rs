//! A CPPF checkpoint folder.

use std::io::ErrorKind;
use std::path::Path;

use super::read_config;
use super::weights::read_weights;
use crate::{Error, Network, Result};

/// Reads a folder as CPPF's training writes it: `.hydra/config.yaml`, `point_encoder_epochbest.pth` and
/// `ppf_encoder_epochbest.pth`. A `weights.safetensors` may stand in for the last two, and a `config.yaml`
/// beside them for the first. Nothing in the files is run.
pub fn read_network(folder: impl AsRef<Path>) -> Result<Network> {
    let folder = folder.as_ref();
    let weights = read_weights(folder)?;
    let [usual, beside] = [".hydra/config.yaml", "config.yaml"].map(|name| folder.join(name));
    let category = read_config(if !usual.exists() && beside.exists() { beside } else { usual })?;
    Network::new(&weights, &category).map_err(|error| Error::File {
        path: folder.into(),
        kind: ErrorKind::InvalidData,
        problem: error.to_string(),
    })
}
