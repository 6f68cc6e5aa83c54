//! A stand-in for libcuda that `main.rs` compiles. `MOCK` in the environment says how it is broken.
//! It runs no kernel, so `doctor` must never call it usable.
#![allow(non_snake_case)]

fn is(fault: &str) -> bool {
    std::env::var("MOCK").is_ok_and(|mock| mock == fault)
}

/// Functions that succeed and do nothing.
macro_rules! succeed {
    ($($name:ident)*) => {$(
        #[no_mangle]
        extern "C" fn $name() -> u32 {
            0
        }
    )*};
}

succeed! {
    cuDeviceGet cuDeviceGetName cuDevicePrimaryCtxRelease_v2
    cuCtxPushCurrent_v2 cuCtxPopCurrent_v2 cuCtxGetCurrent cuCtxSetCurrent cuCtxSynchronize
    cuModuleUnload cuFuncGetAttribute cuFuncSetAttribute cuLaunchCooperativeKernel
    cuMemHostGetDevicePointer_v2 cuMemFree_v2 cuMemFreeHost cuMemcpyHtoDAsync_v2
    cuMemcpyDtoHAsync_v2 cuMemsetD8Async cuPointerGetAttributes
    cuStreamDestroy_v2 cuStreamSynchronize cuStreamWaitEvent
    cuEventDestroy_v2 cuEventRecord cuEventSynchronize cuEventQuery
}
#[cfg(not(partial))]
succeed!(cuStreamGetCtx);

/// Functions that run out of memory under the fault that is named for them.
macro_rules! need_memory {
    ($($name:ident $fault:literal)*) => {$(
        #[no_mangle]
        extern "C" fn $name() -> u32 {
            if is($fault) { 2 } else { 0 }
        }
    )*};
}

need_memory! {
    cuMemAlloc_v2 "full" cuDevicePrimaryCtxRetain "full-at-context" cuStreamCreate "full-at-stream"
    cuEventCreate "full-at-event" cuModuleGetFunction "full-at-function" cuLaunchKernel "full-at-launch"
}

#[no_mangle]
extern "C" fn cuInit() -> u32 {
    [("stub", 34), ("no-gpu", 100), ("mismatch", 803)].iter().find(|(fault, _)| is(fault)).map_or(0, |found| found.1)
}

#[no_mangle]
extern "C" fn cuDriverGetVersion(version: &mut i32) -> u32 {
    *version = if is("old-driver") { 10_020 } else { 13_000 };
    0
}

#[no_mangle]
extern "C" fn cuDeviceGetCount(count: &mut i32) -> u32 {
    *count = 1;
    0
}

#[no_mangle]
extern "C" fn cuDeviceGetAttribute(value: &mut i32, attribute: u32) -> u32 {
    const MAJOR: u32 = 75;
    *value = if attribute == MAJOR && !is("old-gpu") { 9 } else { 5 };
    0
}

#[no_mangle]
extern "C" fn cuModuleLoadDataEx() -> u32 {
    if is("refuses-ptx") { 222 } else if is("full-at-module") { 2 } else { 0 }
}

#[no_mangle]
extern "C" fn cuMemHostAlloc(host: &mut *mut u64, bytes: usize) -> u32 {
    if is("full-at-pinned") {
        return 2;
    }
    *host = vec![0u64; bytes.div_ceil(8)].leak().as_mut_ptr();
    0
}
