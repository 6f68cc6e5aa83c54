//! Launches `cuda/count.cu`.

use bytemuck::{Pod, Zeroable};

use crate::array::Matrix;
use crate::array::cuda::DeviceMatrix;
use crate::gpu::{Gpu, Kernel, Launch, Shape};
use crate::schedule::Schedule;
use crate::sphere::Table;
use crate::sphere::cuda::DeviceTable;
use crate::{Buffer, DType, Result};

const COUNT: [Kernel; 3] = [
    Kernel { module: "count", name: c"count_small" },
    Kernel { module: "count", name: c"count_medium" },
    Kernel { module: "count", name: c"count_large" },
];

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Count {
    directions: DeviceMatrix,
    table: DeviceTable,
    totals: u64,
}
const _: () = assert!(size_of::<Count>() == 72);

pub(super) fn count(gpu: &Gpu, directions: &Matrix, table: &Table) -> Result<Buffer> {
    Buffer::device(gpu, "sphere", DType::U32, &[table.points.len()], |totals| {
        let mut job = gpu.begin(Schedule::Now)?;
        directions.admit(&mut job)?;
        job.clear(totals)?;
        if directions.rows() != 0 {
            let shape = gpu.shape(Shape { threads: 1024, blocks_per_multiprocessor: 1 });
            let blocks = gpu.blocks(shape).min(directions.rows().div_ceil(shape.threads));
            let (kernel, shared_bytes) = table.choose(&COUNT, gpu.shared_bytes());
            let launch = Launch { blocks: [blocks, 1], threads: shape.threads, shared_bytes };
            let (directions, table) = (directions.bind(&mut job)?, table.bind(&mut job)?);
            // SAFETY: the directions were admitted, and `totals` has a counter for every bin.
            unsafe {
                job.launch(kernel, launch, Count { directions, table, totals: totals.address() })
            }?;
        }
        job.submit()?.wait()
    })
}
