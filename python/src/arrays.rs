//! Borrows other libraries' arrays where they lie, with the stream that they must be read after.

use std::cell::RefCell;

use dlpark::ffi::DLDeviceType as Kind;
use dlpark::python::ImportedDlpack;
use dlpark::python::consumer::exchange::ExchangeApi;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use rotvote::{DType, Error, Stream, View};

use crate::buffer::Buffer;
use crate::error::{Failure, Result, input, shown};
use crate::exit::Call;
use crate::{Object, dtypes};

/// The legacy default stream, in both protocols and in the driver.
const DEFAULT_STREAM: usize = 1;

/// Keeps the arrays of one call alive. Drop it while attached to the interpreter.
#[derive(Default)]
pub struct Arrays {
    /// The engine's GPU and its stream there.
    consumer: Option<(usize, usize)>,
    objects: RefCell<Vec<Py<PyAny>>>,
    tensors: RefCell<Vec<ImportedDlpack>>,
    _call: Call,
}

/// What every protocol says of an array.
struct Raw {
    address: u64,
    dtype: DType,
    shape: Vec<usize>,
    /// In bytes.
    strides: Option<Vec<isize>>,
    place: Place,
}

#[derive(Clone, Copy)]
enum Place {
    Host,
    /// With the stream that may still be writing it.
    Device(Option<usize>),
}

impl Arrays {
    pub fn for_gpu(consumer: Option<(usize, usize)>) -> Self {
        Self { consumer, ..Self::default() }
    }

    pub fn view(&self, argument: &str, object: &Object) -> Result<View<'_>> {
        let raw = self.describe(argument, object).map_err(|failure| {
            failure.blaming(object.py(), argument, |cause| {
                format!("it cannot be read as an array ({cause})")
            })
        })?;
        // SAFETY: `self` keeps the owner alive, and the rest is the owner's word.
        unsafe { raw.view(argument) }
    }

    pub fn optional(&self, argument: &str, object: Option<&Object>) -> Result<Option<View<'_>>> {
        object
            .filter(|object| !object.is_none())
            .map(|object| self.view(argument, object))
            .transpose()
    }

    fn describe(&self, argument: &str, object: &Object) -> Result<Raw> {
        let py = object.py();
        self.objects.borrow_mut().push(object.clone().unbind());
        if let Ok(array) = object.cast::<PyUntypedArray>() {
            return self.numpy(argument, array);
        }
        if let Ok(buffer) = object.cast::<Buffer>() {
            let buffer = buffer.get();
            let (address, dtype, shape) = buffer.contents();
            let place = if buffer.is_on_host() { Place::Host } else { Place::Device(None) };
            return Ok(Raw { address, dtype, shape: shape.into(), strides: None, place });
        }
        if object.hasattr(intern!(py, "__dlpack__"))? {
            return self.dlpack(argument, object);
        }
        if let Some(interface) = object.getattr_opt(intern!(py, "__cuda_array_interface__"))? {
            return cuda_array(argument, object, &interface);
        }
        let array = py.import("numpy")?.call_method1("asarray", (object,))?;
        if array.getattr("ndim")?.eq(0)? {
            return Err(input(argument, format!("{}; expected an array", shown(object))));
        }
        self.describe(argument, &array)
    }

    fn numpy(&self, argument: &str, array: &Bound<PyUntypedArray>) -> Result<Raw> {
        let (py, given) = (array.py(), array.dtype());
        if !array.is_exact_instance_of::<PyUntypedArray>()
            && array.is_instance(&py.import("numpy.ma")?.getattr("MaskedArray")?)?
        {
            return Err(input(argument, "a masked array; expected a plain one, from its `filled`"));
        }
        let dtype =
            dtypes::of_kind(given.kind().into(), given.itemsize(), || Some(given.to_string()))
                .ok_or_else(|| {
                    input(argument, format!("elements of type {given}; {}", dtypes::EXPECTED))
                })?;
        // SAFETY: this reads a field of a live array.
        let address =
            unsafe { (*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data } as u64;
        let (shape, strides) = (array.shape().into(), Some(array.strides().into()));
        let raw = Raw { address, dtype, shape, strides, place: Place::Host };
        if given.is_native_byteorder() != Some(false) && raw.is_aligned() {
            return Ok(raw);
        }
        let native = given.call_method1("newbyteorder", ("=",))?;
        self.describe(argument, &array.call_method1("astype", (native, "C"))?)
    }

    fn dlpack(&self, argument: &str, object: &Object) -> Result<Raw> {
        let py = object.py();
        // PyTorch exports a lazily negated tensor without its sign.
        let resolved =
            object.getattr_opt(intern!(py, "resolve_neg"))?.map(|f| f.call0()).transpose()?;
        let object = resolved.as_ref().unwrap_or(object);
        // DLPack's C interface is many times quicker, and names the stream instead of waiting on it.
        let (tensor, stream) = match ExchangeApi::from_object(object.as_borrowed()) {
            Ok(Some(api)) => {
                let (tensor, stream) =
                    api.import_managed_no_sync(object.as_borrowed())?.into_parts();
                (ImportedDlpack::Versioned(tensor), stream as usize)
            }
            _ => self.negotiate(argument, object)?,
        };
        let given = tensor.validate().map_err(|error| input(argument, error))?;
        let dtype = dtypes::of_dlpack(given.dtype()).ok_or_else(|| {
            let name = object.getattr("dtype").map_or("unknown".into(), |name| name.to_string());
            input(argument, format!("elements of type {name}; {}", dtypes::EXPECTED))
        })?;
        // CuPy divides a negative stride in bytes as if it had no sign, which wrapping undoes.
        let bytes = |&stride: &i64| (stride as isize).wrapping_mul(dtype.size() as isize);
        let mut address = (given.data_ptr() as u64).wrapping_add(given.byte_offset());
        // A PyTorch tensor with no memory, such as a fake one, exports its offset from the null pointer.
        if resolved.is_some() {
            let offset: u64 = object.call_method0(intern!(py, "storage_offset"))?.extract()?;
            address *= u64::from(address != offset.wrapping_mul(dtype.size() as u64));
        }
        let raw = Raw {
            address,
            dtype,
            shape: given.shape().iter().map(|&length| length as usize).collect(),
            strides: given.strides().map(|strides| strides.iter().map(bytes).collect()),
            place: place(argument, given.device().device_type, stream)?,
        };
        self.tensors.borrow_mut().push(tensor);
        Ok(raw)
    }

    /// Calls `__dlpack__`, and returns the stream that the producer has made wait for its data.
    fn negotiate(&self, argument: &str, object: &Object) -> Result<(ImportedDlpack, usize)> {
        let py = object.py();
        let object = match object.getattr_opt(intern!(py, "requires_grad"))? {
            Some(flag) if flag.is_truthy()? => &object.call_method0("detach")?,
            _ => object,
        };
        let (kind, id): (u32, i64) =
            object.call_method0(intern!(py, "__dlpack_device__"))?.extract()?;
        let stream = self.consumer.filter(|&(ordinal, _)| ordinal as i64 == id);
        let stream = stream.map_or(DEFAULT_STREAM, |(_, stream)| stream);
        let keywords = [(intern!(py, "max_version"), (1, 0))].into_py_dict(py)?;
        if let Place::Device(_) = place(argument, Kind(kind), stream)? {
            keywords.set_item(intern!(py, "stream"), stream)?;
        }
        let export = || object.call_method(intern!(py, "__dlpack__"), (), Some(&keywords));
        let capsule = match export() {
            Err(error) if error.is_instance_of::<PyTypeError>(py) => {
                keywords.del_item("max_version").and_then(|()| export())
            }
            outcome => outcome,
        }?;
        Ok((dlpark::python::from_dlpack(capsule.as_borrowed(), None, None)?, stream))
    }
}

fn place(argument: &str, kind: Kind, stream: usize) -> Result<Place> {
    match kind {
        Kind::CPU | Kind::CUDAHOST => Ok(Place::Host),
        Kind::CUDA | Kind::CUDAMANAGED => Ok(Place::Device(Some(stream))),
        Kind(other) => Err(input(
            argument,
            format!("it is on a device of DLPack type {other}; expected the host or an NVIDIA GPU"),
        )),
    }
}

fn cuda_array(argument: &str, owner: &Object, interface: &Object) -> Result<Raw> {
    let interface = interface.cast::<PyDict>().map_err(PyErr::from)?;
    let optional = |key| Ok::<_, PyErr>(interface.get_item(key)?.filter(|value| !value.is_none()));
    let needed = |key| {
        optional(key)?
            .ok_or_else(|| input(argument, format!("its __cuda_array_interface__ has no {key}")))
    };
    if optional("mask")?.is_some() {
        return Err(input(argument, "a masked array; expected a plain one"));
    }
    let typestr: String = needed("typestr")?.extract()?;
    let named = || owner.getattr("dtype").ok().map(|name| name.to_string());
    let dtype = match *typestr.as_bytes() {
        [b'<' | b'|' | b'=', kind, size @ b'1'..=b'8'] => {
            dtypes::of_kind(kind.into(), (size - b'0').into(), named)
        }
        _ => None,
    };
    let dtype = dtype.ok_or_else(|| {
        input(argument, format!("elements of type {typestr}; {}, little-endian", dtypes::EXPECTED))
    })?;
    // Only an explicit `None` says that the data is complete. Before version 3 there was no such key.
    let stream =
        interface.get_item("stream")?.map_or(Ok(Some(DEFAULT_STREAM)), |given| given.extract())?;
    Ok(Raw {
        address: needed("data")?.get_item(0)?.extract::<Option<u64>>()?.unwrap_or(0),
        dtype,
        shape: needed("shape")?.extract()?,
        strides: optional("strides")?.map(|strides| strides.extract()).transpose()?,
        place: Place::Device(stream),
    })
}

impl Raw {
    fn is_aligned(&self) -> bool {
        let size = self.dtype.size();
        let mut axes = self.strides.iter().flatten().zip(&self.shape);
        self.shape.contains(&0)
            || self.address.is_multiple_of(size as u64)
                && axes.all(|(stride, &length)| length == 1 || stride % size as isize == 0)
    }

    /// # Safety
    /// The memory and the stream must last for `'a`.
    unsafe fn view<'a>(mut self, argument: &str) -> Result<View<'a>> {
        let (address, dtype) = (self.address, self.dtype);
        if !self.is_aligned() {
            let problem = format!("its pointer or its strides are not aligned for {dtype}");
            return Err(input(argument, problem));
        }
        self.strides.iter_mut().flatten().for_each(|stride| *stride /= dtype.size() as isize);
        let (shape, strides) = (&self.shape, self.strides.as_deref());
        // SAFETY: the caller's promise.
        let view = unsafe {
            match self.place {
                Place::Host => View::from_raw_host(address as _, dtype, shape, strides),
                Place::Device(stream) => {
                    let stream = stream.map(|handle| Stream::from_raw(handle));
                    View::from_raw_device(address, dtype, shape, strides, stream)
                }
            }
        };
        view.map_err(|error| match error {
            Error::Input { problem, .. } => input(argument, problem),
            other => Failure::from(other),
        })
    }
}
