//! Launches `cuda/sample.cu`.

use bytemuck::{Pod, Zeroable};

use crate::array::Layout;
use crate::gpu::{Gpu, Kernel, Launch};
use crate::random::Permutation;
use crate::schedule::Schedule;
use crate::{Buffer, DType, Result, View};

const RANDPERM: Kernel = Kernel { module: "sample", name: c"randperm" };
const GATHER: Kernel = Kernel { module: "sample", name: c"gather" };

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Shuffle {
    order: Permutation,
    out: u64,
    kept: u64,
}
const _: () = assert!(size_of::<Shuffle>() == 40);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Gather {
    order: Permutation,
    data: u64,
    out: u64,
    strides: [i64; 4],
    shape: [u32; 4],
    elements: u32,
    element_size: u32,
}
const _: () = assert!(size_of::<Gather>() == 96);

pub(super) fn randperm(gpu: &Gpu, order: Permutation, kept: usize) -> Result<Buffer> {
    Buffer::device(gpu, "keep", DType::U32, &[kept], |out| {
        let mut job = gpu.begin(Schedule::Now)?;
        let shuffle = Shuffle { order, out: out.address(), kept: kept as u64 };
        // SAFETY: `out` has room for `kept` entries.
        unsafe { job.launch(&RANDPERM, Launch::covering(kept as u32), shuffle) }?;
        job.submit()?.wait()
    })
}

pub(super) fn gather(
    gpu: &Gpu,
    view: &View,
    order: Permutation,
    shape: &[usize],
) -> Result<Buffer> {
    Buffer::device(gpu, "array", view.dtype, shape, |out| {
        let mut job = gpu.begin(Schedule::Now)?;
        view.admit(&mut job, "array")?;
        if view.is_on_host() && shape == view.layout.shape() {
            view.upload_to(&mut job, out.address())?;
        } else {
            let (layout, (data, strides)) = (Layout::packed(shape), view.bind(&mut job)?);
            let gather = Gather {
                order,
                data,
                out: out.address(),
                strides,
                shape: layout.padded().0.map(|length| length as u32),
                elements: layout.len() as u32,
                element_size: view.dtype.size() as u32,
            };
            // SAFETY: the view was admitted, `order` gives only its rows, and `out` has this shape.
            unsafe { job.launch(&GATHER, Launch::covering(gather.elements), gather) }?;
        }
        job.submit()?.wait()
    })
}
