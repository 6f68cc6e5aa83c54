//! Other libraries' device memory, and pointers that only claim to be that.

use cudarc::driver::{CudaContext, DevicePtr, sys};
use rotvote::{DType, Engine, PairVotes, PlaneOptions, Stream, View};

use crate::common::Scene;
use crate::{assert_refused, counted, gpu_engine};

fn raw(address: u64, shape: &[usize], strides: Option<&[isize]>) -> View<'static> {
    // SAFETY: each test keeps its memory alive, or expects the engine to refuse the pointer unread.
    unsafe { View::from_raw_device(address, DType::F32, shape, strides, None) }.unwrap()
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cudarc_buffers_and_raw_pointers_are_used_in_place() {
    let (mut engine, scene) = (gpu_engine(), Scene::new(3000, 1));
    let expected = Engine::cpu().direction(&scene.votes(), &counted());
    let context = CudaContext::new(0).unwrap();
    for stream in
        [context.default_stream(), context.per_thread_stream(), context.new_stream().unwrap()]
    {
        let points = stream.clone_htod(scene.points.as_flattened()).unwrap();
        let pairs = stream.clone_htod(scene.pairs.as_flattened()).unwrap();
        let padded = stream.clone_htod(&[&[99.0], &scene.angles[..]].concat()).unwrap();
        let angles = padded.slice(1..);
        assert_eq!(
            engine.direction(&PairVotes::new(&points, &pairs, &angles).unwrap(), &counted()),
            expected
        );

        // SAFETY: the buffer and the stream outlive the job.
        let points = unsafe {
            let handle = Stream::from_raw(stream.cu_stream() as usize);
            View::from_raw_device(
                points.device_ptr(&stream).0,
                DType::F32,
                &[1000, 3],
                None,
                Some(handle),
            )
        };
        assert_eq!(
            engine.direction(
                &PairVotes::new(points.unwrap(), &pairs, &scene.angles).unwrap(),
                &counted()
            ),
            expected
        );
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_pointer_that_is_not_this_gpu_s_memory_says_what_it_is() {
    let (mut engine, scene) = (gpu_engine(), Scene::new(500, 2));
    let expected = engine.direction(&scene.votes(), &counted());
    let buffer = engine.upload(&scene.points).unwrap();
    let device = buffer.device_address().unwrap();
    // SAFETY: the memory is never read.
    let pinned = unsafe { CudaContext::new(0).unwrap().alloc_pinned::<f32>(3000) }.unwrap();

    for (points, words) in [
        (raw(scene.points.as_ptr() as u64, &[1000, 3], None), "is host memory"),
        (raw(pinned.as_ptr().unwrap() as u64, &[1000, 3], None), "is pinned host memory"),
        (raw(0, &[1000, 3], None), "is null"),
        (raw(device, &[1001, 3], None), "beyond its allocation"),
        (raw(device, &[1000, 3], Some(&[-3, 1])), "beyond its allocation"),
        (raw(device, &[1000, 3], Some(&[isize::MAX / 2, 1])), "address space"),
        (raw(device + 2, &[999, 3], None), "not aligned"),
    ] {
        let votes = PairVotes::new(points, &scene.pairs, &scene.angles).unwrap();
        assert_refused(engine.direction(&votes, &counted()), "points", None, words);
        assert_refused(engine.candidates(&votes, 3), "points", None, words);
        assert_refused(engine.plane(points, &PlaneOptions::default()), "points", None, words);
        assert_refused(
            engine.sphere_counts(points, &Default::default(), 0.1),
            "directions",
            None,
            words,
        );
        assert_refused(engine.upload(points), "array", None, words);
        let batch = engine.direction_batch(&[votes, scene.votes()], &counted()).unwrap();
        assert!(batch[0].is_err() && batch[1] == expected);
    }
}

/// A context other than the primary one. Which of cudarc's constructors exist varies by toolkit.
fn new_context() -> std::sync::Arc<CudaContext> {
    type Create = unsafe extern "system" fn(*mut sys::CUcontext, u32, i32) -> u32;
    let mut context = std::ptr::null_mut();
    // SAFETY: that is the function's signature, and cudarc takes over the new context.
    unsafe {
        let create = sys::culib().get::<Create>("cuCtxCreate_v2").unwrap();
        assert_eq!(create(&mut context, 0, 0), 0);
        CudaContext::from_raw_context(0, 0, context).unwrap()
    }
}

fn current_context() -> usize {
    let mut context = std::ptr::null_mut();
    // SAFETY: `context` outlives the call.
    unsafe { sys::cuCtxGetCurrent(&mut context) }.result().unwrap();
    context as usize
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn another_context_is_left_current_and_its_memory_is_refused() {
    let (_keeper, scene) = (gpu_engine(), Scene::new(500, 3));
    let ours =
        CudaContext::new(0).unwrap().new_stream().unwrap().clone_htod(&scene.angles).unwrap();
    let work = || {
        let before = current_context();
        let mut engine = gpu_engine();
        let pairs = engine.upload(&scene.pairs).unwrap();
        let votes = PairVotes::new(&scene.points, &pairs, &ours).unwrap();
        assert_eq!(
            engine.queue().direction(&votes, &counted()).unwrap().wait(),
            engine.direction(&votes, &counted())
        );
        drop((engine, pairs));
        assert_eq!(current_context(), before);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert_eq!(current_context(), 0);
            work();
            let other = new_context();
            other.bind_to_thread().unwrap();
            work();

            // SAFETY: the other context is current, and the memory is never read.
            let address = unsafe { cudarc::driver::result::malloc_sync(12_000) }.unwrap();
            assert_refused(
                gpu_engine().upload(raw(address, &[1000, 3], None)),
                "array",
                None,
                "context",
            );
            // SAFETY: nothing uses the memory.
            unsafe { cudarc::driver::result::free_sync(address) }.unwrap();
            let stream = other.new_stream().unwrap();
            let outcome = gpu_engine().queue_on(&stream).direction(&scene.votes(), &counted());
            assert_refused(outcome, "stream", None, "another GPU or context");
        });
    });
}
