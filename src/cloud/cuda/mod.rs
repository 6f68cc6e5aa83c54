//! Launches `cuda/cloud.cu`.

mod search;
mod sift;

use bytemuck::{Pod, Zeroable};
pub(crate) use search::search;
pub(crate) use sift::Sieve;

use super::{Picked, Scene, Wanted};
use crate::array::Matrix;
use crate::gpu::{Gpu, Job, Kernel, Launch};
use crate::random::Key;
use crate::schedule::Schedule;
use crate::{Buffer, DType, Result};

const PAIRS: Kernel = Kernel { module: "cloud", name: c"random_pairs" };

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Pairs {
    out: u64,
    key: Key,
    points: u32,
    count: u32,
}
const _: () = assert!(size_of::<Pairs>() == 24);

/// # Safety
/// `out` must have room for `count` pairs of `u32`, and `count` must not be 0.
pub(crate) unsafe fn draw_pairs(
    job: &mut Job,
    points: u32,
    count: u32,
    key: Key,
    out: u64,
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { job.launch(&PAIRS, Launch::covering(count), Pairs { out, key, points, count }) }
}

pub(super) fn pairs(gpu: &Gpu, points: u32, count: u32, key: Key) -> Result<Buffer> {
    Buffer::device(gpu, "count", DType::U32, &[count as usize, 2], |out| {
        let mut job = gpu.begin(Schedule::Now)?;
        // SAFETY: `out` has that shape, and is not empty.
        unsafe { draw_pairs(&mut job, points, count, key, out.address()) }?;
        job.submit()?.wait()
    })
}

pub(super) fn sift(gpu: &Gpu, scene: &Scene, voxel: f64) -> Result<Picked> {
    let (sieves, _memory) = Sieve::shake(gpu, Schedule::Now, &[Ok((*scene, voxel))])?;
    let [sieve] = sieves[0].clone()?;
    let points = Buffer::unfilled(gpu, "points", scene.dtype(), &[sieve.kept as usize, 3])?;
    let rows = Buffer::unfilled(gpu, "points", DType::U32, &[sieve.kept as usize])?;
    if sieve.kept != 0 {
        let mut job = gpu.begin(Schedule::Now)?;
        // SAFETY: the first job's memory is still held, and both buffers have room for what it kept.
        unsafe { sieve.pour(&mut job, points.address(), rows.address()) }?;
        job.submit()?.wait()?;
    }
    Ok(Picked { points, rows })
}

pub(super) fn survey(gpu: &Gpu, points: &Matrix, wanted: Wanted) -> Result<[Buffer; 2]> {
    let [neighbours, normals] = wanted.shapes(points);
    let neighbours = Buffer::unfilled(gpu, "k", DType::U32, &neighbours)?;
    let normals = Buffer::unfilled(gpu, "points", DType::F32, &normals)?;
    if points.rows() != 0 {
        let mut job = gpu.begin(Schedule::Now)?;
        points.admit(&mut job)?;
        let bound = points.bind(&mut job)?;
        // SAFETY: the points were admitted, and each buffer that is wanted has a row for each of them.
        unsafe { search(&mut job, bound, wanted, [neighbours.address(), normals.address()]) }?;
        job.submit()?.wait()?;
    }
    Ok([neighbours, normals])
}
