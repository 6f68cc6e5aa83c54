//! Finds the driver and says why it cannot be used.
//!
//! cudarc panics when the library or a symbol is missing. So driver functions are called only
//! through [`call!`], which knows just the ones that [`load`] has looked up first.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use libloading::Library;

use crate::{Error, Result};

macro_rules! functions {
    ($($name:ident)*) => {
        pub(super) mod api {
            pub use cudarc::driver::sys::{$($name),*};
        }
        const SYMBOLS: &[&str] = &[$(stringify!($name)),*];
    };
}

functions! {
    cuInit cuDriverGetVersion
    cuDeviceGetCount cuDeviceGet cuDeviceGetName cuDeviceGetAttribute
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2
    cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 cuCtxGetCurrent cuCtxSetCurrent cuCtxSynchronize
    cuModuleLoadDataEx cuModuleUnload cuModuleGetFunction
    cuFuncGetAttribute cuFuncSetAttribute cuLaunchKernel cuLaunchCooperativeKernel
    cuMemAlloc_v2 cuMemFree_v2 cuMemHostAlloc cuMemHostGetDevicePointer_v2 cuMemFreeHost
    cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemsetD8Async cuPointerGetAttributes
    cuStreamCreate cuStreamDestroy_v2 cuStreamSynchronize cuStreamWaitEvent cuStreamGetCtx
    cuEventCreate cuEventDestroy_v2 cuEventRecord cuEventSynchronize cuEventQuery
}

/// Calls a driver function and turns its status into a `Result`. It needs an `unsafe` block.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::gpu::driver::check(stringify!($name), $crate::gpu::driver::api::$name($($argument),*) as u32)
    };
}
pub(super) use call;

/// Values of `CUresult`, as numbers because cudarc's names vary with the toolkit.
pub(super) mod code {
    pub const OUT_OF_MEMORY: u32 = 2;
    pub const STUB_LIBRARY: u32 = 34;
    pub const NO_DEVICE: u32 = 100;
    pub const NO_BINARY_FOR_GPU: u32 = 209;
    pub const INVALID_PTX: u32 = 218;
    pub const JIT_COMPILER_NOT_FOUND: u32 = 221;
    pub const UNSUPPORTED_PTX_VERSION: u32 = 222;
    pub const NOT_READY: u32 = 600;
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: u32 = 720;
    pub const NOT_SUPPORTED: u32 = 801;
    pub const SYSTEM_DRIVER_MISMATCH: u32 = 803;
    pub const COMPAT_NOT_SUPPORTED: u32 = 804;
    pub const UNKNOWN: u32 = 999;
}

#[inline]
pub(super) fn check(call: &'static str, code: u32) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(failure(call, code)) }
}

#[cold]
fn failure(call: &'static str, code: u32) -> Error {
    // Loading a module, launching and making a stream or an event all take device memory. What
    // `cuInit` lacks is the host's address space.
    if code == code::OUT_OF_MEMORY && call != "cuInit" || code == code::UNKNOWN && is_full() {
        return Error::OutOfMemory { memory: "device", bytes: 0 };
    }
    Error::Driver { call, code, description: describe(code) }
}

/// Whether the current context has next to no memory. A launch that finds none for its kernel may give only an
/// unknown error.
fn is_full() -> bool {
    let mut address = 0;
    // SAFETY: `address` outlives the call, and nothing else learns of the memory.
    unsafe {
        let code = api::cuMemAlloc_v2(&mut address, 256 << 20) as u32;
        if code == 0 {
            api::cuMemFree_v2(address);
        }
        code == code::OUT_OF_MEMORY
    }
}

fn describe(code: u32) -> String {
    // cudarc's enum may lack this code, so the function is called with a plain number.
    type GetErrorString = unsafe extern "system" fn(u32, *mut *const c_char) -> u32;
    let mut text = std::ptr::null();
    if let Some(Ok(library)) = LIBRARY.get() {
        // SAFETY: that is the function's signature, and `text` outlives the call.
        unsafe {
            library.get::<GetErrorString>("cuGetErrorString").map(|get| get(code, &mut text)).ok()
        };
    }
    if text.is_null() {
        return "the driver has no description for it".into();
    }
    // SAFETY: the driver returns a static C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned()
}

pub(super) fn unavailable(problem: impl Into<String>, remedy: impl Into<String>) -> Error {
    Error::Unavailable { problem: problem.into(), remedy: remedy.into() }
}

static LIBRARY: OnceLock<Result<Library>> = OnceLock::new();

/// Loads and initialises the driver. Returns its CUDA version, such as `(12, 4)`.
pub(super) fn load() -> Result<(u32, u32)> {
    LIBRARY.get_or_init(open_library).as_ref().map_err(Clone::clone)?;
    let mut version = 0;
    // SAFETY: the symbols exist, and `version` outlives the call.
    unsafe {
        call!(cuInit(0)).map_err(explain_init)?;
        call!(cuDriverGetVersion(&mut version))?;
    }
    Ok((version as u32 / 1000, version as u32 % 1000 / 10))
}

/// The library that cudarc will pick: the first of its names that loads.
fn open_library() -> Result<Library> {
    let found = ["cuda", "nvcuda"].into_iter().flat_map(cudarc::get_lib_name_candidates).find_map(
        // SAFETY: loading the NVIDIA driver runs only its own initialisers.
        |name| unsafe { Library::new(&name) }.ok().map(|library| (name, library)),
    );
    let Some((name, library)) = found else {
        return Err(unavailable(
            "no NVIDIA driver was found (libcuda.so.1, or nvcuda.dll on Windows)",
            "Install the driver; no CUDA toolkit is needed. On WSL install it on the Windows \
             side, and start a container with `--gpus all`.",
        ));
    };
    // SAFETY: the symbol is only looked up, never called through this type.
    let missing = |symbol: &&&str| unsafe { library.get::<*const ()>(**symbol) }.is_err();
    match SYMBOLS.iter().find(missing) {
        None => Ok(library),
        Some(symbol) => Err(unavailable(
            format!("the driver library {name} lacks the symbol {symbol}"),
            "Update the NVIDIA driver, and check that no old or partial copy of that library \
             comes first on the library path.",
        )),
    }
}

fn explain_init(error: Error) -> Error {
    let Error::Driver { code, .. } = error else { return error };
    match code {
        code::STUB_LIBRARY => unavailable(
            "the CUDA library that was loaded is the toolkit's link-time stub, not the driver",
            "Take the toolkit's `stubs` folder off LD_LIBRARY_PATH, and install the NVIDIA driver \
             if there is none.",
        ),
        code::NO_DEVICE => no_device(),
        code::SYSTEM_DRIVER_MISMATCH | code::COMPAT_NOT_SUPPORTED => unavailable(
            format!("the driver's library does not match its kernel module ({error})"),
            "Reboot if the driver was just updated, and take any `compat` folder off \
             LD_LIBRARY_PATH.",
        ),
        _ => unavailable(
            format!("the NVIDIA driver does not start ({error})"),
            "Check that `nvidia-smi` works for this user; on Jetson, join the `video` group.",
        ),
    }
}

pub(super) fn no_device() -> Error {
    unavailable(
        "the NVIDIA driver sees no GPU",
        "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, and start a container with `--gpus all`.",
    )
}
