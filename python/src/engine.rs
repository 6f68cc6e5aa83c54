//! The engine's class. `jobs`, `batches` and `stages` add its methods.

use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use rotvote::Device;

use crate::Object;
use crate::arrays::Arrays;
use crate::error::{Result, input, shown, unavailable};
use crate::exit::Call;
use crate::results::Output;

/// Runs jobs on one device: "auto", "cpu", "cuda", "cuda:N", a GPU's number or a `torch.device`.
///
/// "auto" takes GPU 0 if it is usable, and otherwise the CPU; the others never fall back. Keep an engine,
/// because the first call of a kind loads kernels and builds tables. Other threads run during a call, but
/// those that share an engine take turns with it. An engine belongs to the process that made it.
///
/// Arrays may come from NumPy, or from any library with DLPack or `__cuda_array_interface__`. Those on
/// the engine's GPU are read where they lie, after the work on their library's current stream. Lengths are
/// in metres and angles in radians.
#[pyclass(frozen, module = "rotvote")]
pub struct Engine {
    /// `None` only while it is dropped.
    engine: Mutex<Option<rotvote::Engine>>,
    pub device: Device,
    /// The GPU's number, and the engine's stream there.
    consumer: Option<(usize, usize)>,
    process: u32,
    /// The device in words: the GPU's model and driver, or the CPU's instruction set.
    #[pyo3(get)]
    description: String,
    /// Why "auto" did not choose the GPU, or `None`.
    #[pyo3(get)]
    fallback_reason: Option<String>,
}

impl Engine {
    pub fn arrays(&self) -> Arrays {
        Arrays::for_gpu(self.consumer)
    }

    /// Runs `job` while other threads have the interpreter.
    pub fn detached<T: Send>(
        &self,
        py: Python,
        job: impl FnOnce(&mut rotvote::Engine) -> rotvote::Result<T> + Send,
    ) -> Result<T> {
        // A fork has neither its parent's threads nor its CUDA context, and would wait for ever.
        if self.process != std::process::id() {
            return Err(unavailable(
                "this engine was made before the process forked. Make one in each process, and \
                 start processes that use a GPU with \"spawn\".",
            ));
        }
        Ok(py.detach(|| {
            let mut engine = self.engine.lock().unwrap_or_else(PoisonError::into_inner);
            job(engine.as_mut().expect("taken only on drop"))
        })?)
    }

    pub fn run<'py, T: Output + Send>(
        &self,
        py: Python<'py>,
        job: impl FnOnce(&mut rotvote::Engine) -> rotvote::Result<T> + Send,
    ) -> Result<Object<'py>> {
        let _call = Call::default();
        self.detached(py, job)?.convert(py, self.device)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(self.engine.get_mut().unwrap_or_else(PoisonError::into_inner).take());
        }
    }
}

/// `None` is "auto".
fn choice(given: &Object) -> Result<Option<Device>> {
    if let (Ok(ordinal), false) = (given.extract(), given.extract::<bool>().is_ok()) {
        return Ok(Some(Device::Cuda(ordinal)));
    }
    let text = given.str()?.to_string();
    let device = (!text.eq_ignore_ascii_case("auto")).then(|| text.parse()).transpose();
    device.map_err(|_| {
        input("device", format!("{}; expected auto, cpu, cuda, cuda:N or a number", shown(given)))
    })
}

#[pymethods]
impl Engine {
    #[new]
    #[pyo3(signature = (device=None), text_signature = "(device='auto')")]
    fn new(py: Python, device: Option<&Object>) -> Result<Self> {
        let choice = device.map(choice).transpose()?.flatten();
        let engine =
            py.detach(|| choice.map_or_else(rotvote::Engine::auto, rotvote::Engine::open))?;
        let consumer = match (engine.device(), engine.stream()) {
            (Device::Cuda(ordinal), Some(stream)) => Some((ordinal, stream.as_raw())),
            _ => None,
        };
        Ok(Self {
            device: engine.device(),
            consumer,
            process: std::process::id(),
            description: engine.description(),
            fallback_reason: engine.fallback_reason().map(ToString::to_string),
            engine: Mutex::new(Some(engine)),
        })
    }

    /// "cpu" or "cuda:N".
    #[getter(device)]
    fn device_name(&self) -> String {
        self.device.to_string()
    }

    /// The memory that the engine keeps between jobs, on the host and the device together.
    #[getter]
    fn workspace_bytes(&self, py: Python) -> Result<usize> {
        self.detached(py, |engine| Ok(engine.workspace_bytes()))
    }

    fn __repr__(&self) -> String {
        format!("<rotvote.Engine on {}: {}>", self.device, self.description)
    }
}
