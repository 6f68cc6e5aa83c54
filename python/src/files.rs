//! `rotvote.io`.

use std::path::PathBuf;

use pyo3::prelude::*;
use rotvote::{Device, io};

use crate::arrays::Arrays;
use crate::buffer::to_numpy;
use crate::error::Result;
use crate::exit::Call;
use crate::models::{Model, Network};
use crate::options::{Keywords, Options};
use crate::results::{Output, record};
use crate::values::value;
use crate::{Object, class};

/// Reads a cloud or a mesh: PLY, PCD, OBJ, STL, NPY, KITTI .bin or a table. Units are not converted.
#[pyfunction]
pub fn read_cloud<'py>(py: Python<'py>, path: PathBuf) -> Result<Object<'py>> {
    let _call = Call::default();
    let cloud = py.detach(|| io::read_cloud(path))?;
    let optional = |array: &Option<_>| array.as_ref().map(|array| to_numpy(py, array)).transpose();
    let signed = |indices: Object<'py>| indices.call_method1("view", ("int32",));
    record!(
        py,
        Cloud {
            points: to_numpy(py, &cloud.points)?,
            normals: optional(&cloud.normals)?,
            triangles: optional(&cloud.triangles)?.map(signed).transpose()?
        }
    )
}

/// Reads a depth image, a 16-bit PNG or an NPY file, in its own unit and element type.
#[pyfunction]
pub fn read_depth(py: Python<'_>, path: PathBuf) -> Result<Object<'_>> {
    to_numpy(py, &py.detach(|| io::read_depth(path))?)
}

/// Reads an image of labels, a PNG or an NPY file. Values are never rescaled.
#[pyfunction]
pub fn read_mask(py: Python<'_>, path: PathBuf) -> Result<Object<'_>> {
    to_numpy(py, &py.detach(|| io::read_mask(path))?)
}

/// Reads a network's settings from its `.hydra/config.yaml`.
#[pyfunction]
pub fn read_config(py: Python<'_>, path: PathBuf) -> Result<Object<'_>> {
    let _call = Call::default();
    py.detach(|| io::read_config(path))?.convert(py, Device::Cpu)
}

/// Reads a folder as CPPF's training writes it. Nothing in its files is run.
#[pyfunction]
pub fn read_network(py: Python, folder: PathBuf) -> Result<Network> {
    Ok(Network(py.detach(|| io::read_network(folder))?))
}

/// Reads a saved model, or prepares one from a mesh or a cloud. `ModelOptions` lists the keywords.
#[pyfunction]
#[pyo3(signature = (path, **options))]
pub fn read_model(py: Python, path: PathBuf, options: Option<&Keywords>) -> Result<Model> {
    let options = Options::of(options)?;
    Ok(Model(py.detach(|| io::read_model(path, &options))?))
}

/// Saves a prepared model, atomically. Every later release will open the file.
#[pyfunction]
pub fn write_model(py: Python, path: PathBuf, model: &Object) -> Result<()> {
    let model = value("model", model)?;
    Ok(py.detach(|| io::write_model(path, &model))?)
}

/// Writes host arrays as a binary PLY file, atomically. `labels` are uint8 or uint32.
#[pyfunction]
#[pyo3(signature = (path, points, normals=None, labels=None))]
pub fn write_ply(
    path: PathBuf,
    points: &Object,
    normals: Option<&Object>,
    labels: Option<&Object>,
) -> Result<()> {
    let arrays = Arrays::default();
    let ply = io::Ply::new(arrays.view("points", points)?);
    let ply = arrays.optional("normals", normals)?.map_or(ply, |normals| ply.normals(normals));
    let ply = arrays.optional("labels", labels)?.map_or(ply, |labels| ply.labels(labels));
    Ok(points.py().detach(|| io::write_ply(path, &ply))?)
}
