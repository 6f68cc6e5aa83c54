//! A full GPU is an error that the engine survives. This takes all of the card's memory, so nothing
//! else may run beside it: neither other tests nor a sanitizer.

use std::sync::Arc;

use cudarc::driver::{CudaContext, result, sys};
use rotvote::{Engine, Error};

use crate::gpu_engine;
use crate::pool::{Case, Family, families};

/// The driver maps device memory in pages of this size.
const PAGE: usize = 2 << 20;
/// Enough for any one job with its kernels. The rest of the card is filled only once.
const ROOM: usize = 512 << 20;

/// Plain device allocations that are never used.
struct Ballast {
    context: Arc<CudaContext>,
    pieces: Vec<sys::CUdeviceptr>,
}

impl Ballast {
    fn new(context: &Arc<CudaContext>) -> Self {
        Self { context: context.clone(), pieces: Vec::new() }
    }

    fn add(&mut self, bytes: usize) -> bool {
        self.context.bind_to_thread().unwrap();
        // SAFETY: the context is current, and the memory is never read.
        match unsafe { result::malloc_sync(bytes) } {
            Ok(piece) => self.pieces.push(piece),
            Err(error) if error.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => return false,
            Err(error) => panic!("cannot allocate {bytes} bytes: {error}"),
        }
        true
    }

    /// Takes all but about [`ROOM`], in few pieces.
    fn leave_room(&mut self) {
        for bytes in (4..=12).rev().map(|bits| PAGE << bits) {
            while self.context.mem_get_info().unwrap().0 > ROOM + bytes && self.add(bytes) {}
        }
    }

    /// Takes the rest: whole pages, which are the first to be released, and all that is left of others.
    fn fill(&mut self) {
        while self.add(PAGE) {}
        let pages = self.pieces.len();
        for bytes in (8..PAGE.ilog2()).rev().map(|bits| 1 << bits) {
            while self.add(bytes) {}
        }
        self.pieces.rotate_left(pages);
    }

    /// Whether there was anything to release.
    fn release(&mut self, pieces: usize) -> bool {
        let had_some = !self.pieces.is_empty();
        self.context.bind_to_thread().unwrap();
        for piece in self.pieces.drain(self.pieces.len().saturating_sub(pieces)..) {
            // SAFETY: nothing uses the memory.
            unsafe { result::free_sync(piece) }.unwrap();
        }
        had_some
    }
}

impl Drop for Ballast {
    fn drop(&mut self) {
        self.release(usize::MAX);
    }
}

/// Whether the call ran out of memory. If not, its outcome must be the expected one.
fn is_refused(engine: &mut Engine, family: &Family, case: &Case) -> Result<bool, String> {
    match family.job.run(engine, case.input(&case.arrays)) {
        Err(Error::OutOfMemory { .. }) => Ok(true),
        outcome => case.mismatch(&outcome).map_or(Ok(false), Err),
    }
}

/// Fills the card and frees it bit by bit, so that the family's largest call fails ever later on its way:
/// at its tables, its workspace, its kernels and its output. Returns how often it did.
fn squeeze(
    engine: &mut Engine,
    family: &Family,
    context: &Arc<CudaContext>,
) -> Result<usize, String> {
    let (mut ballast, mut refusals) = (Ballast::new(context), 0);
    ballast.fill();
    while is_refused(engine, family, &family.good[1])? {
        refusals += 1;
        if !ballast.release(1 + refusals / 8) {
            return Err(format!("{} is still refused with its memory back", family.good[1].name));
        }
    }
    drop(ballast);
    for case in family.good.iter().chain(&family.bad) {
        if is_refused(engine, family, case)? {
            return Err(format!("{} is refused with its memory back", case.name));
        }
    }
    Ok(refusals)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_job_is_refused_on_a_full_card_and_right_afterwards() {
    let (families, _keeper) = (families(2), gpu_engine());
    let context = CudaContext::new(0).unwrap();
    let (mut bulk, mut faults) = (Ballast::new(&context), Vec::new());
    for family in &families {
        // A new engine has loaded few kernels and has no workspace, so every job needs memory. Another
        // process may free some at just the wrong time, though.
        let mut cold = Ok(0);
        for _ in 0..3 {
            if cold == Ok(0) {
                bulk.leave_room();
                cold = squeeze(&mut gpu_engine(), family, &context);
            }
        }
        // A used one has to grow the workspace that a smaller call left, unless that is enough.
        let mut engine = gpu_engine();
        let warm = is_refused(&mut engine, family, &family.good[0])
            .and_then(|_| squeeze(&mut engine, family, &context));

        let name = &family.good[1].name;
        println!(
            "{name}: refusals when new {:?}, when used {:?}",
            cold.as_ref().ok(),
            warm.as_ref().ok()
        );
        faults.extend((cold == Ok(0)).then(|| format!("{name} never ran out of memory")));
        faults.extend([cold, warm].into_iter().filter_map(Result::err));
    }

    let mut ballast = Ballast::new(&context);
    ballast.fill();
    let opened = Engine::cuda(0);
    drop((ballast, bulk));
    // It may fit into memory that the driver holds already.
    let mut engine = match opened {
        Err(Error::OutOfMemory { .. }) => gpu_engine(),
        opened => opened.unwrap_or_else(|error| panic!("{error}; and {faults:#?}")),
    };
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(is_refused(&mut engine, &families[0], &families[0].good[1]), Ok(false));
}
