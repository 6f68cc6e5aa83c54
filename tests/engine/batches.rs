//! Batches, queued jobs, threads, and what an engine keeps between calls.

use rotvote::{Classic, Device, Engine, Sphere};

use crate::common::Scene;
use crate::common::shapes::Matched;
use crate::{counted, with_counts};

on_both!(
    each_item_of_a_batch_is_the_single_call,
    queued_jobs_can_be_read_in_any_order,
    pending_jobs_can_be_dropped_forgotten_or_outlive_the_engine,
    two_engines_on_two_threads_agree_with_one,
    outputs_belong_to_the_caller,
    the_workspace_grows_only_for_a_larger_job,
);

fn another(engine: &Engine) -> Engine {
    match engine.device() {
        Device::Cuda(ordinal) => Engine::cuda(ordinal).unwrap(),
        _ => Engine::cpu(),
    }
}

fn each_item_of_a_batch_is_the_single_call(engine: &mut Engine) {
    let sizes = [5000, 0, 1, 300, 2500, 40, 700, 3, 64, 900];
    let mut scenes: Vec<_> =
        (0..).zip(sizes).map(|(seed, pairs)| Scene::new(pairs, seed)).collect();
    scenes[3].pairs[17][1] = -4;
    let resident: Vec<_> = scenes.iter().map(|scene| scene.upload(engine)).collect();
    let votes: Vec<_> =
        (0..10).map(|i| if i % 2 == 0 { scenes[i].votes() } else { resident[i].votes() }).collect();

    // The counts of the last sphere are too many for one launch to serve the whole batch.
    for (points, tolerance) in [(480, 0.03), (18_335, 0.02), (130_000, 0.005)] {
        let classic = Classic::default()
            .sphere(Sphere::fibonacci(points).unwrap())
            .tolerance(tolerance)
            .steps(20);
        let options = with_counts(classic).subsample(2000).seed(4);
        let batch = engine.direction_batch(&votes, &options).unwrap();
        let singles: Vec<_> = votes.iter().map(|votes| engine.direction(votes, &options)).collect();
        assert!(batch == singles, "{points} points");
        assert_eq!(
            batch.iter().map(Result::is_err).collect::<Vec<_>>(),
            (0..10).map(|i| i == 3).collect::<Vec<_>>()
        );
        assert!(engine.queue().direction_batch(&votes, &options).unwrap().wait().unwrap() == batch);
    }
}

fn queued_jobs_can_be_read_in_any_order(engine: &mut Engine) {
    let scenes: Vec<_> = (0..12).map(|seed| Scene::new(600, seed)).collect();
    // Each job has its own table, so the engine forgets the first while their jobs are in flight.
    let options =
        |i: usize| with_counts(Classic::default().tolerance(0.02 + 0.001 * i as f64).steps(30 + i));
    let pending: Vec<_> = (0..12)
        .map(|i| engine.queue().direction(&scenes[i].votes(), &options(i)).unwrap())
        .collect();
    for (i, pending) in pending.into_iter().enumerate().rev() {
        assert_eq!(pending.wait(), engine.direction(&scenes[i].votes(), &options(i)));
    }
}

fn pending_jobs_can_be_dropped_forgotten_or_outlive_the_engine(engine: &mut Engine) {
    let scene = Scene::new(3000, 1);
    let expected = engine.direction(&scene.votes(), &counted());
    drop(engine.queue().direction(&scene.votes(), &counted()).unwrap());
    let (host, resident) = (scene.clone(), scene.upload(engine));
    std::mem::forget(engine.queue().direction(&host.votes(), &counted()).unwrap());
    std::mem::forget(engine.queue().direction(&resident.votes(), &counted()).unwrap());
    drop((host, resident));
    assert_eq!(engine.direction(&scene.votes(), &counted()), expected);

    let pending = another(engine).queue().direction(&scene.votes(), &counted()).unwrap();
    while !pending.is_ready() {
        std::thread::yield_now();
    }
    assert_eq!(
        std::thread::scope(|scope| scope.spawn(|| pending.wait()).join().unwrap()),
        expected
    );
}

fn two_engines_on_two_threads_agree_with_one(engine: &mut Engine) {
    let scene = Scene::new(3000, 2);
    let resident = scene.upload(engine);
    let run = |engine: &mut Engine| -> Vec<_> {
        let votes = [scene.votes(), resident.votes()];
        (0..20)
            .map(|seed| {
                engine
                    .direction(&votes[seed % 2], &counted().subsample(1000).seed(seed as u64))
                    .unwrap()
            })
            .collect()
    };
    let expected = run(engine);
    std::thread::scope(|scope| {
        let threads = [another(engine), another(engine)]
            .map(|mut engine| scope.spawn(move || run(&mut engine)));
        threads.into_iter().for_each(|thread| assert!(thread.join().unwrap() == expected));
    });
}

fn outputs_belong_to_the_caller(engine: &mut Engine) {
    let mut maker = another(engine);
    let first = maker.candidates(&Scene::new(200, 1).votes(), 8).unwrap();
    let contents = first.to_vec::<f32>().unwrap();
    let second = maker.candidates(&Scene::new(200, 2).votes(), 8).unwrap();
    drop(maker);
    assert_ne!(second.to_vec::<f32>().unwrap(), contents);
    assert_eq!(engine.upload(&first).unwrap().to_vec::<f32>().unwrap(), contents);
}

fn the_workspace_grows_only_for_a_larger_job(engine: &mut Engine) {
    let (large, small) = (Scene::new(30_000, 1), Scene::new(2000, 2));
    let matched = [&large, &small].map(|scene| Matched::new(scene.pairs.len() / 10, 0.5, 1));
    let run = |engine: &mut Engine, size: usize| {
        let scene = [&large, &small][size];
        for options in [counted(), Default::default()] {
            engine.direction(&scene.votes(), &options).unwrap();
        }
        engine.rotation(&matched[size].matches(), &Default::default()).unwrap();
        engine.workspace_bytes()
    };
    let bytes = run(engine, 0);
    assert!(bytes > 0);
    assert_eq!([1, 0, 1, 0].map(|size| run(engine, size)), [bytes; 4]);
}

#[test]
fn the_thread_count_changes_nothing() {
    let (scene, matched) = (Scene::new(20_000, 3), Matched::new(20_000, 0.9, 3));
    let run = || {
        let mut engine = Engine::cpu();
        let modes = [counted(), Default::default()]
            .map(|options| engine.direction(&scene.votes(), &options));
        (modes, engine.rotation(&matched.matches(), &Default::default()))
    };
    let expected = run();
    for threads in [1, 3, 16] {
        assert_eq!(
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(run),
            expected
        );
    }
}

#[test]
fn auto_says_what_it_chose_and_cuda_never_falls_back() {
    let auto = Engine::auto().unwrap();
    match Engine::cuda(0) {
        Ok(gpu) => assert_eq!(
            (auto.device(), gpu.device(), auto.fallback_reason()),
            (Device::Cuda(0), Device::Cuda(0), None)
        ),
        Err(reason) => {
            assert_eq!((auto.device(), auto.fallback_reason()), (Device::Cpu, Some(&reason)))
        }
    }
    assert!(matches!(Engine::cuda(usize::MAX), Err(rotvote::Error::Unavailable { .. })));
}

#[test]
fn devices_parse_as_they_print() {
    for device in [Device::Cpu, Device::Cuda(12)] {
        assert_eq!(device.to_string().parse(), Ok(device));
    }
    assert_eq!("CUDA".parse(), Ok(Device::Cuda(0)));
    assert!(["", "gpu", "cuda:", "cuda:-1"].iter().all(|text| text.parse::<Device>().is_err()));
}
