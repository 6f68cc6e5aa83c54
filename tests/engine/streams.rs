//! Ordering against the caller's streams.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use rotvote::{DType, PairVotes, View};

use crate::common::Scene;
use crate::{counted, gpu_engine};

/// Spins for the given time.
const SLOW: &str = "
.version 6.0
.target sm_60
.address_size 64
.visible .entry slow(.param .u64 nanoseconds) {
    .reg .u64 now, end;
    .reg .pred early;
    ld.param.u64 end, [nanoseconds];
    mov.u64 now, %globaltimer;
    add.u64 end, end, now;
again:
    mov.u64 now, %globaltimer;
    setp.lt.u64 early, now, end;
    @early bra again;
    ret;
}";

/// Angles that are all NaN until the stream that writes them has got past a slow kernel.
struct Late {
    scene: Scene,
    context: Arc<CudaContext>,
    slow: cudarc::driver::CudaFunction,
    source: CudaSlice<f32>,
    angles: CudaSlice<f32>,
}

impl Late {
    fn new(owner: &Arc<CudaStream>) -> Self {
        let (scene, context) = (Scene::new(3000, 1), owner.context().clone());
        let slow = context.load_module(Ptx::from_src(SLOW)).unwrap().load_function("slow").unwrap();
        let source = owner.clone_htod(&scene.angles).unwrap();
        let angles = owner.clone_htod(&vec![f32::NAN; 3000]).unwrap();
        owner.synchronize().unwrap();
        Self { scene, context, slow, source, angles }
    }

    fn stall(&self, stream: &CudaStream) {
        let one = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        // SAFETY: the kernel takes one u64 and touches no memory.
        unsafe { stream.launch_builder(&self.slow).arg(&200_000_000u64).launch(one) }.unwrap();
    }

    fn write(&mut self, writer: &Arc<CudaStream>) {
        writer.memcpy_htod(&vec![f32::NAN; 3000], &mut self.angles).unwrap();
        self.context.synchronize().unwrap();
        self.stall(writer);
        writer.memcpy_dtod(&self.source, &mut self.angles).unwrap();
    }
}

fn new_streams<const N: usize>() -> [Arc<CudaStream>; N] {
    let context = CudaContext::new(0).unwrap();
    [(); N].map(|()| context.new_stream().unwrap())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn input_written_behind_a_slow_kernel_is_waited_for() {
    let mut engine = gpu_engine();
    let [owner, other, third] = new_streams();
    let mut late = Late::new(&owner);
    let scene = late.scene.clone();
    let points = other.clone_htod(scene.points.as_flattened()).unwrap();
    // Warm, so that no first-call allocation happens to wait in our place.
    let expected = engine.direction(&scene.votes(), &counted());
    assert!(expected.as_ref().unwrap().best().is_some());

    // On the buffer's own stream, and on one that only cudarc's events know of.
    for writer in [&owner, &third] {
        late.write(writer);
        let votes = PairVotes::new(&scene.points, &scene.pairs, &late.angles).unwrap();
        assert_eq!(engine.direction(&votes, &counted()), expected);
    }
    // With the job on another input's stream.
    late.write(&owner);
    let votes = PairVotes::new(&points, &scene.pairs, &late.angles).unwrap();
    assert_eq!(engine.direction(&votes, &counted()), expected);

    // As a raw pointer, with the job queued on a stream of the caller's.
    late.write(&owner);
    let address = late.angles.device_ptr(&owner).0;
    // SAFETY: the buffer outlives the job, and only earlier work on `owner` writes it.
    let raw =
        unsafe { View::from_raw_device(address, DType::F32, &[3000], None, Some((&owner).into())) };
    let votes = PairVotes::new(&points, &scene.pairs, raw.unwrap()).unwrap();
    assert_eq!(engine.queue_on(&third).direction(&votes, &counted()).unwrap().wait(), expected);

    late.write(&owner);
    assert_eq!(engine.upload(&late.angles).unwrap().to_vec::<f32>().unwrap(), scene.angles);
}

/// compute-sanitizer runs one kernel at a time, so it must skip the tests named `overlap_`.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn overlap_a_queued_job_holds_up_neither_the_caller_nor_other_streams() {
    let mut engine = gpu_engine();
    let [stalled] = new_streams();
    let late = Late::new(&stalled);
    let resident = late.scene.upload(&mut engine);
    let (votes, options) = (resident.votes(), rotvote::DirectionOptions::default());
    // Two jobs at once leave two warm workspaces.
    let warm = [(); 2].map(|()| engine.queue().direction(&votes, &options).unwrap());
    let [expected, _] = warm.map(|pending| pending.wait());

    late.stall(&stalled);
    let pending = engine.queue_on(&stalled).direction(&votes, &options).unwrap();
    assert_eq!(engine.direction(&votes, &options), expected);
    assert!(!pending.is_ready());
    assert_eq!(pending.wait(), expected);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_input_is_not_reused_while_a_forgotten_job_still_needs_it() {
    let mut engine = gpu_engine();
    let [owner, stalled] = new_streams();
    let late = Late::new(&owner);
    let (scene, angles) = (&late.scene, owner.clone_htod(&late.scene.angles).unwrap());
    let expected = engine.direction(&scene.votes(), &counted());

    late.stall(&stalled);
    let votes = PairVotes::new(&scene.points, &scene.pairs, &angles).unwrap();
    std::mem::forget(engine.queue_on(&stalled).direction(&votes, &counted()).unwrap());
    drop(angles);
    // The free is on `owner`, so once that is done the job must be too.
    owner.synchronize().unwrap();
    // SAFETY: the stream is alive.
    unsafe { cudarc::driver::sys::cuStreamQuery(stalled.cu_stream()) }.result().unwrap();
    assert_eq!(engine.direction(&scene.votes(), &counted()), expected);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_thread_s_default_stream_is_refused_on_another_thread() {
    let (mut engine, scene) = (gpu_engine(), Scene::new(100, 1));
    // SAFETY: every thread has a default stream.
    let stream = unsafe { rotvote::Stream::from_raw(2) };
    let mut run = || engine.queue_on(stream).direction(&scene.votes(), &counted())?.wait();
    assert!(run().is_ok());
    let elsewhere = std::thread::scope(|scope| scope.spawn(run).join().unwrap());
    crate::assert_refused(elsewhere, "stream", None, "another thread");
}
