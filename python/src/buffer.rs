//! Large outputs, and their export to other libraries.

use std::sync::Arc;

use dlpark::ffi::{DLDevice, DLManagedTensor, DLManagedTensorVersioned};
use dlpark::metadata::Dynamic;
use dlpark::python::ExportRequest;
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use half::{bf16, f16};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyAttributeError, PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple, PyType};
use rotvote::{DType, Device, View};

use crate::arrays::Arrays;
use crate::error::Result;
use crate::{Object, dtypes};

/// An array that a stage returned, on the device of its engine.
///
/// Pass it to any job, or to `from_dlpack` of PyTorch, CuPy, JAX or NumPy, which share its memory. It is
/// complete when it is returned, so any stream may read it at once.
///
/// `Buffer(array)` copies a host array. Pickling copies to the host too, as `numpy` does.
#[pyclass(frozen, module = "rotvote")]
pub struct Buffer {
    /// Every export has a share.
    storage: Arc<rotvote::Buffer>,
    address: u64,
    device: Device,
    /// Its bytes are exported as booleans.
    is_boolean: bool,
    /// The storage's, or int32 for indices.
    dtype: DType,
}

impl Buffer {
    pub fn on(device: Device, mut buffer: rotvote::Buffer) -> Self {
        let host = buffer.host_address().map(|address| address as u64);
        let address = host.or(buffer.device_address()).unwrap_or(0);
        let device = host.map_or(device, |_| Device::Cpu);
        Self {
            dtype: buffer.dtype(),
            storage: Arc::new(buffer),
            address,
            device,
            is_boolean: false,
        }
    }

    pub fn boolean(self, is_boolean: bool) -> Self {
        Self { is_boolean: is_boolean && self.storage.dtype() == DType::U8, ..self }
    }

    /// Shows `u32` as int32. Every index is below 2³¹, and the filler `u32::MAX` becomes −1.
    pub fn indices(self) -> Self {
        Self { dtype: if self.dtype == DType::U32 { DType::I32 } else { self.dtype }, ..self }
    }

    /// Keeps bfloat16, which a way through NumPy would not.
    fn host_copy(&self, py: Python) -> Result<Self> {
        if self.storage.dtype() != DType::BF16 {
            return Self::new(&self.numpy(py)?);
        }
        let copy = py.detach(|| {
            let elements = self.storage.to_vec::<bf16>()?;
            rotvote::Engine::cpu().upload(View::from(&elements).reshape(self.storage.shape())?)
        })?;
        Ok(Self::on(Device::Cpu, copy))
    }

    pub fn contents(&self) -> (u64, DType, &[usize]) {
        let shape = self.storage.shape();
        // Both protocols want a null pointer for an empty array.
        (if shape.contains(&0) { 0 } else { self.address }, self.dtype, shape)
    }

    pub fn is_on_host(&self) -> bool {
        self.device == Device::Cpu
    }

    fn dlpack_device(&self) -> DLDevice {
        match self.device {
            Device::Cuda(ordinal) => DLDevice::cuda(ordinal as i32),
            _ => DLDevice::CPU,
        }
    }

    fn export<M: ManagedTensorBase>(&self) -> PyResult<Managed<M>> {
        let (address, dtype, shape) = self.contents();
        let mut tensor = Dynamic::compact(shape)
            .initialize_as::<M>(self.storage.clone())
            .map_err(|error| PyBufferError::new_err(error.to_string()))?;
        tensor
            .set_data(address as _)
            .set_device(self.dlpack_device())
            .set_dtype(if self.is_boolean { dtypes::BOOLEAN } else { dtypes::dlpack(dtype) });
        // SAFETY: it describes the storage that it has a share of.
        Ok(unsafe { tensor.finish() })
    }
}

/// Whether any library's array holds booleans, which the library takes as bytes.
pub fn is_boolean(array: &Object) -> bool {
    array.getattr("dtype").is_ok_and(|dtype| dtype.to_string().ends_with("bool"))
}

/// A copy on the host. NumPy has no bfloat16, which becomes float32.
pub fn to_numpy<'py>(py: Python<'py>, buffer: &rotvote::Buffer) -> Result<Object<'py>> {
    fn copy<'py, T: rotvote::Element, U: numpy::Element + From<T>>(
        py: Python<'py>,
        buffer: &rotvote::Buffer,
    ) -> Result<Object<'py>> {
        let elements = py.detach(|| buffer.to_vec::<T>())?.into_iter().map(U::from).collect();
        Ok(PyArray1::from_vec(py, elements).reshape(buffer.shape())?.into_any())
    }
    match buffer.dtype() {
        DType::F16 => copy::<f16, f16>(py, buffer),
        DType::BF16 => copy::<bf16, f32>(py, buffer),
        DType::F32 => copy::<f32, f32>(py, buffer),
        DType::I8 => copy::<i8, i8>(py, buffer),
        DType::I16 => copy::<i16, i16>(py, buffer),
        DType::I32 => copy::<i32, i32>(py, buffer),
        DType::I64 => copy::<i64, i64>(py, buffer),
        DType::U8 => copy::<u8, u8>(py, buffer),
        DType::U16 => copy::<u16, u16>(py, buffer),
        DType::U32 => copy::<u32, u32>(py, buffer),
        DType::U64 => copy::<u64, u64>(py, buffer),
        _ => copy::<f64, f64>(py, buffer),
    }
}

#[pymethods]
impl Buffer {
    #[new]
    fn new(array: &Object) -> Result<Self> {
        let arrays = Arrays::default();
        let view = arrays.view("array", array)?;
        let copy = array.py().detach(|| rotvote::Engine::cpu().upload(view))?;
        Ok(Self::on(Device::Cpu, copy).boolean(is_boolean(array)))
    }

    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.storage.shape())
    }

    /// The element type's name, such as "float32".
    #[getter]
    fn dtype(&self) -> &'static str {
        if self.is_boolean { "bool" } else { dtypes::name(self.dtype) }
    }

    /// "cpu" or "cuda:N".
    #[getter]
    fn device(&self) -> String {
        self.device.to_string()
    }

    /// A copy on the host. bfloat16 becomes float32.
    fn numpy<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let array = to_numpy(py, &self.storage)?;
        let is_recast = self.is_boolean || self.dtype != self.storage.dtype();
        Ok(if is_recast { array.call_method1("view", (self.dtype(),))? } else { array })
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<Object<'py>>,
        copy: Option<bool>,
    ) -> PyResult<Object<'py>> {
        if copy == Some(false) {
            return Err(PyValueError::new_err("only from_dlpack shares a Buffer's memory"));
        }
        py.import("numpy")?.call_method1("asarray", (self.numpy(py)?, dtype))
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None, copy=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Object<'py>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Py<PyAny>> {
        let to_host = dl_device.map_or(self.is_on_host(), |device| device == DLDevice::CPU.into());
        if to_host && copy.unwrap_or(!self.is_on_host()) {
            return self.host_copy(py)?.__dlpack__(py, None, max_version, None, None);
        }
        // The contents are complete, so `stream` has nothing to wait for.
        ExportRequest::parse(stream.as_ref(), max_version, dl_device, copy)?.export_zero_copy(
            py,
            self.dlpack_device(),
            DlpackFlags::empty(),
            || self.export::<DLManagedTensor>(),
            || self.export::<DLManagedTensorVersioned>(),
        )
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        self.dlpack_device().into()
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        if self.is_on_host() {
            return Err(PyAttributeError::new_err("this Buffer is on the host"));
        }
        let ((address, dtype, _), interface) = (self.contents(), PyDict::new(py));
        interface.set_item("version", 3)?;
        interface.set_item("shape", self.shape(py)?)?;
        let typestr = if self.is_boolean { "|b1".into() } else { dtypes::typestr(dtype) };
        interface.set_item("typestr", typestr)?;
        interface.set_item("data", (address, false))?;
        interface.set_item("strides", py.None())?;
        interface.set_item("stream", py.None())?;
        Ok(interface)
    }

    fn __len__(&self) -> PyResult<usize> {
        self.storage.shape().first().copied().ok_or_else(|| PyTypeError::new_err("it has no axes"))
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        Ok(format!(
            "Buffer(shape={}, dtype='{}', device='{}')",
            self.shape(py)?,
            self.dtype(),
            self.device
        ))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<(Bound<'py, PyType>, (Object<'py>,))> {
        Ok((py.get_type::<Self>(), (self.numpy(py)?,)))
    }
}
