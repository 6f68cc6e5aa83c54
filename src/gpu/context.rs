//! One GPU's primary context, which PyTorch, CuPy and cudarc share, and the engine's stream in it.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};

use super::StreamHandle;
use super::driver::{self, call, code, unavailable};
use super::module::{Kernel, Modules, Platform};
use crate::{Error, Result};

pub(super) struct Context {
    pub ordinal: usize,
    pub description: String,
    pub multiprocessors: u32,
    pub shared_bytes: usize,
    /// The GPU has cooperative launches.
    pub cooperates: bool,
    pub handle: usize,
    pub stream: StreamHandle,
    /// Bytes of device and pinned memory that the engine holds for itself.
    pub held: AtomicUsize,
    device: sys::CUdevice,
    modules: Mutex<Modules>,
}

/// Keeps the context current on this thread, and then restores the one that was.
pub(super) struct Current(PhantomData<*const ()>);

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this undoes the push in `enter`, on the same thread.
        let _ = unsafe { call!(cuCtxPopCurrent_v2(&mut null_mut())) };
    }
}

impl Context {
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let driver = driver::load()?;
        let device = find_device(ordinal)?;
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: `value` outlives the call.
            unsafe { call!(cuDeviceGetAttribute(&mut value, which, device)) }.map(|()| value as u32)
        };
        let capability = (
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        let modules = Modules::new(Platform { driver, capability })?;
        let multiprocessors = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        let shared = attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let cooperates = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0;
        let description = format!(
            "{}, compute capability {}.{}, driver for CUDA {}.{}",
            device_name(device)?,
            capability.0,
            capability.1,
            driver.0,
            driver.1
        );

        let mut handle = null_mut();
        // SAFETY: `handle` outlives the call. `drop` releases the context.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut handle, device)) }.map_err(|error| {
            unavailable(
                format!("GPU {ordinal} cannot be opened ({error})"),
                "See in `nvidia-smi` whether another process holds it or all of its memory.",
            )
        })?;
        let mut context = Self {
            ordinal,
            description,
            multiprocessors: multiprocessors.max(1),
            shared_bytes: (shared as usize).max(48 << 10),
            cooperates,
            handle: handle as usize,
            stream: 0,
            held: AtomicUsize::new(0),
            device,
            modules: Mutex::new(modules),
        };
        let _current = context.enter()?;
        // Loading one module proves that the driver can compile; the others wait for their job.
        context.modules.get_mut().unwrap_or_else(PoisonError::into_inner).load_first()?;
        let mut stream = null_mut();
        let flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the context is current, and `stream` outlives the call.
        unsafe { call!(cuStreamCreate(&mut stream, flags)) }?;
        context.stream = stream as usize;
        Ok(Arc::new(context))
    }

    pub fn enter(&self) -> Result<Current> {
        // SAFETY: `self` retains the context.
        unsafe { call!(cuCtxPushCurrent_v2(self.handle as _)) }?;
        Ok(Current(PhantomData))
    }

    /// Calls `launch` with the kernel's function.
    ///
    /// The driver loads a kernel's code at its first use. If that finds no memory, the kernel may fail for good
    /// with an unknown error, so its module is loaded anew.
    pub fn with_function(
        &self,
        kernel: &Kernel,
        _: &Current,
        mut launch: impl FnMut(sys::CUfunction) -> Result<()>,
    ) -> Result<()> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        let mut attempt = || {
            let outcome = modules.function(kernel, self.shared_bytes).and_then(&mut launch);
            if let Err(Error::OutOfMemory { .. } | Error::Driver { code: code::UNKNOWN, .. }) =
                outcome
            {
                modules.forget(kernel.module);
            }
            outcome
        };
        match attempt() {
            Err(Error::Driver { code: code::UNKNOWN, .. }) => attempt(),
            outcome => outcome,
        }
    }

    pub fn workspace_bytes(&self) -> usize {
        self.held.load(Ordering::Relaxed)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Ok(_current) = self.enter() {
            self.modules.get_mut().unwrap_or_else(PoisonError::into_inner).unload();
            if self.stream != 0 {
                // SAFETY: the stream is ours, and every job that used it held this context alive.
                let _ = unsafe { call!(cuStreamDestroy_v2(self.stream as _)) };
            }
        }
        // SAFETY: this matches the retain in `open`.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}

fn find_device(ordinal: usize) -> Result<sys::CUdevice> {
    let (mut count, mut device) = (0, 0);
    // SAFETY: `count` outlives the call.
    unsafe { call!(cuDeviceGetCount(&mut count)) }?;
    if count <= 0 {
        return Err(driver::no_device());
    }
    if ordinal >= count as usize {
        return Err(unavailable(
            format!("there is no GPU {ordinal}: the driver sees {count}"),
            "GPUs are numbered from 0, among those that CUDA_VISIBLE_DEVICES lists.",
        ));
    }
    // SAFETY: `device` outlives the call.
    unsafe { call!(cuDeviceGet(&mut device, ordinal as i32)) }?;
    Ok(device)
}

fn device_name(device: sys::CUdevice) -> Result<String> {
    let mut name = [0u8; 256];
    // SAFETY: the driver writes at most 255 bytes.
    unsafe { call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device)) }?;
    Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
}
