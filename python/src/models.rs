//! CAD models and networks. Any engine can use them, and both can be pickled.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyType};
use rotvote::{Device, Symmetries};

use crate::Object;
use crate::arrays::Arrays;
use crate::buffer::to_numpy;
use crate::error::{Result, input, shown};
use crate::options::{Keywords, Options};
use crate::results::Output;
use crate::values::{Value, items, value};

/// A rigid object's shape, ready for `Engine.locate`. `io.read_model` and `io.write_model` load and save one.
#[pyclass(frozen, module = "rotvote")]
pub struct Model(pub rotvote::Model);

#[pymethods]
impl Model {
    /// From `[n, 3]` points and `[k, 3]` triangles on the host. `ModelOptions` lists the keywords.
    ///
    /// The winding does not matter, and the mesh need not be closed.
    #[staticmethod]
    #[pyo3(signature = (points, triangles, **options))]
    fn from_mesh(
        py: Python,
        points: &Object,
        triangles: &Object,
        options: Option<&Keywords>,
    ) -> Result<Self> {
        let (arrays, options) = (Arrays::default(), Options::of(options)?);
        let (points, triangles) =
            (arrays.view("points", points)?, arrays.view("triangles", triangles)?);
        Ok(Self(py.detach(|| rotvote::Model::from_mesh(points, triangles, &options))?))
    }

    /// From `[n, 3]` points on the host, with or without normals. `ModelOptions` lists the keywords.
    #[staticmethod]
    #[pyo3(signature = (points, normals=None, **options))]
    fn from_cloud(
        py: Python,
        points: &Object,
        normals: Option<&Object>,
        options: Option<&Keywords>,
    ) -> Result<Self> {
        let (arrays, options) = (Arrays::default(), Options::of(options)?);
        let (points, normals) =
            (arrays.view("points", points)?, arrays.optional("normals", normals)?);
        Ok(Self(py.detach(|| rotvote::Model::from_cloud(points, normals, &options))?))
    }

    /// From what `to_bytes` returned.
    #[staticmethod]
    fn from_bytes(py: Python, data: &[u8]) -> Result<Self> {
        Ok(Self(py.detach(|| rotvote::Model::from_bytes(data))?))
    }

    /// What `io.write_model` would write.
    fn to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.0.to_bytes())
    }

    /// The sides of its bounding box, in metres.
    #[getter]
    fn size<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        self.0.size().convert(py, Device::Cpu)
    }

    /// All of its symmetries, declared or found.
    #[getter]
    fn symmetries<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        self.0.symmetries().convert(py, Device::Cpu)
    }

    fn __repr__(&self) -> String {
        let ([x, y, z], symmetries) = (self.0.size(), self.0.symmetries());
        let (discrete, continuous) = (symmetries.matrices().len(), symmetries.axes().len());
        format!(
            "<rotvote.Model of {x:.4} × {y:.4} × {z:.4} m, with {discrete} discrete and {continuous} continuous symmetries>"
        )
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Object<'py>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.to_bytes(py),)))
    }
}

impl Value for rotvote::Model {
    const EXPECTED: &str = "a Model";

    fn read(object: &Object) -> Result<Self> {
        Ok(object.cast::<Model>().map_err(PyErr::from)?.get().0.clone())
    }
}

/// A trained CPPF network, for `Engine.detect`. `io.read_network` loads one.
///
/// `weights` maps names to host arrays: both PyTorch state dicts, with "point_encoder." and "ppf_encoder."
/// before their names. The number and the sizes of the layers come from them.
#[pyclass(frozen, module = "rotvote")]
pub struct Network(pub rotvote::Network);

#[pymethods]
impl Network {
    #[new]
    fn new(py: Python, weights: &Object, category: &Object) -> Result<Self> {
        let (arrays, category) = (Arrays::default(), value("category", category)?);
        let refusal =
            |_| input("weights", format!("{}; expected a dict of arrays", shown(weights)));
        let read = |entry: &Object| {
            let (name, array): (String, Object) = entry.extract().map_err(refusal)?;
            Ok((name, arrays.view("weights", &array)?))
        };
        let entries = items("weights", &weights.call_method0("items").map_err(refusal)?)?;
        let weights = entries.iter().map(read).collect::<Result<Vec<_>>>()?;
        Ok(Self(py.detach(|| rotvote::Network::new(weights, &category))?))
    }

    /// The settings that it was trained with.
    #[getter]
    fn category<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        self.0.category().clone().convert(py, Device::Cpu)
    }

    /// A copy of its weights by name, in float32.
    #[getter]
    fn weights<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        let weights = PyDict::new(py);
        for (name, array) in self.0.weights() {
            weights.set_item(name, to_numpy(py, array)?)?;
        }
        Ok(weights)
    }

    fn __repr__(&self, py: Python) -> Result<String> {
        Ok(format!("<rotvote.Network for {}>", self.category(py)?.repr()?))
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> Result<(Bound<'py, PyType>, (Object<'py>, Object<'py>))> {
        Ok((py.get_type::<Self>(), (self.weights(py)?.into_any(), self.category(py)?)))
    }
}

impl Value for rotvote::Network {
    const EXPECTED: &str = "a Network";

    fn read(object: &Object) -> Result<Self> {
        Ok(object.cast::<Network>().map_err(PyErr::from)?.get().0.clone())
    }
}

/// The errors of `estimate` against `truth`, each a rigid `Pose` or 4×4 matrix, as BOP defines them.
///
/// `points` are the model's vertices, `[n, 3]` on the host.
#[pyfunction]
#[pyo3(signature = (points, estimate, truth, symmetries=None))]
pub fn pose_errors<'py>(
    points: &Object<'py>,
    estimate: &Object,
    truth: &Object,
    symmetries: Option<&Object>,
) -> Result<Object<'py>> {
    let (py, arrays) = (points.py(), Arrays::default());
    let (points, estimate, truth) =
        (arrays.view("points", points)?, value("estimate", estimate)?, value("truth", truth)?);
    let symmetries =
        symmetries.map_or(Ok(Symmetries::default()), |given| value("symmetries", given))?;
    py.detach(|| rotvote::pose_errors(points, estimate, truth, &symmetries))?
        .convert(py, Device::Cpu)
}
