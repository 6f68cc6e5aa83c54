//! What a call costs that does nothing: the floor under every job on a GPU.

use std::ffi::c_void;
use std::time::Duration;

use cudarc::driver::result::{self, stream};
use cudarc::driver::{CudaContext, DriverError, sys};

use crate::timing::Timing;

/// Writes its second argument to its first.
const KERNEL: &std::ffi::CStr = c"
.version 6.0
.target sm_60
.address_size 64
.visible .entry answer(.param .u64 place, .param .u64 value) {
    .reg .b64 %r<2>;
    ld.param.u64 %r0, [place];
    ld.param.u64 %r1, [value];
    st.volatile.u64 [%r0], %r1;
    ret;
}";

pub fn measure() -> Result<(), DriverError> {
    let context = CudaContext::new(0)?;
    context.bind_to_thread()?;
    let stream = stream::create(stream::StreamKind::NonBlocking)?;
    let mut calls = 0u64;
    // SAFETY: the kernel writes one word, each allocation has one, and each call ends before the next. With
    // unified addressing, a kernel reaches pinned memory at its host address.
    unsafe {
        let module = result::module::load_data(KERNEL.as_ptr().cast())?;
        let function = result::module::get_function(module, c"answer".into())?;
        let device = result::malloc_sync(8)?;
        let host = result::malloc_host(8, sys::CU_MEMHOSTALLOC_DEVICEMAP)?.cast::<u64>();
        host.write_volatile(0);
        let mut launch = |mut place: u64| {
            calls += 1;
            let mut arguments = [&raw mut place, &raw mut calls].map(<*mut u64>::cast::<c_void>);
            result::launch_kernel(function, (1, 1, 1), (1, 1, 1), 0, stream, &mut arguments)
                .map(|()| calls)
        };
        let patience = Duration::from_millis(200);
        let copied = Timing::of(100, patience, |_| {
            launch(device)?;
            result::memcpy_dtoh_async(std::slice::from_raw_parts_mut(host, 1), device, stream)?;
            stream::synchronize(stream)
        });
        let watched = Timing::of(100, patience, |_| {
            launch(host as u64).map(|number| {
                while host.read_volatile() != number {
                    std::hint::spin_loop();
                }
            })
        });
        println!("  an empty launch, a copy back and a wait: {:.1} µs", copied.median);
        println!("  an empty launch that writes to the host: {:.1} µs", watched.median);
    }
    Ok(())
}
