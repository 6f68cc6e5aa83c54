//! The largest sizes that are promised. These are too slow for compute-sanitizer's race check.

use ndarray::{arr1, arr2};
use rotvote::{Classic, DirectionOptions, Engine, PairVotes, PlaneOptions, Sphere, View};

use crate::common::{Random, Scene, degrees_between};
use crate::randperm::assert_permutation_like_the_cpu_s;
use crate::{assert_refused, counted, modes, planes, reference, with_counts};

on_both!(
    ten_million_are_permuted,
    fifty_million_points_and_pairs,
    a_million_sphere_points,
    candidates_of_sixty_seven_million_pairs,
    thousands_of_objects,
    more_objects_than_share_a_launch,
    long_samples_and_many_rounds,
);

fn ten_million_are_permuted(engine: &mut Engine) {
    for n in [(1 << 20) - 1, (1 << 23) + 1, 10_000_000] {
        assert_permutation_like_the_cpu_s(engine, n);
    }
}

fn fifty_million_points_and_pairs(engine: &mut Engine) {
    const N: usize = 50_000_000;
    let mut points = vec![[0f32; 3]; N];
    points[N - 1][1] = 1.0;
    let (pair, angle) = (arr2(&[[N as u32 - 1, 0]]), arr1(&[0f32]));
    let votes =
        PairVotes::new(&points, pair.broadcast((N, 2)).unwrap(), angle.broadcast(N).unwrap())
            .unwrap();
    let found = engine
        .direction(&votes, &with_counts(Classic::default().steps(2)).subsample(usize::MAX))
        .unwrap();
    assert_eq!(found.counts.unwrap()[0], 2 * N as u32);

    let mut angles = vec![0f32; N];
    angles[N - 1] = 45.0;
    let votes = PairVotes::new(&points, pair.broadcast((N, 2)).unwrap(), &angles).unwrap();
    assert_refused(engine.direction(&votes, &counted()), "angles", Some(N - 1), "45.0");
}

/// At 2²⁶ pairs, a count of all threads no longer fits eight times into 32 bits.
fn candidates_of_sixty_seven_million_pairs(engine: &mut Engine) {
    const N: usize = 1 << 26;
    let (points, pair, angle) = ([[0f32; 3], [0.0, 1.0, 0.0]], arr2(&[[1u8, 0]]), arr1(&[0f32]));
    let votes =
        PairVotes::new(&points, pair.broadcast((N, 2)).unwrap(), angle.broadcast(N).unwrap())
            .unwrap();
    let candidates = engine.candidates(&votes, 1).unwrap();
    let counts = engine.sphere_counts(&candidates, &Sphere::default(), 0.01).unwrap();
    assert_eq!(counts.to_vec::<u32>().unwrap()[0], N as u32);
    assert_refused(engine.candidates(&votes, 3), "pairs", None, "beyond the limit");
}

fn a_million_sphere_points(engine: &mut Engine) {
    let (scene, sphere) = (Scene::new(12, 1), Sphere::fibonacci(1_000_000).unwrap());
    let candidates = engine.candidates(&scene.votes(), 10).unwrap().to_vec().unwrap();
    let options = with_counts(Classic::default().sphere(sphere.clone()).steps(10));
    let counts = engine.direction(&scene.votes(), &options).unwrap().counts.unwrap();
    assert!(counts == reference::counts(&candidates, &sphere, 1.5f64.to_radians()));
}

fn thousands_of_objects(engine: &mut Engine) {
    let scenes = [1, 2, 3].map(|seed| Scene::new(30, seed));
    let resident = scenes.each_ref().map(|scene| scene.upload(engine));
    let expected = scenes.each_ref().map(|scene| engine.direction(&scene.votes(), &counted()));
    let votes: Vec<_> = (0..5000).map(|i| resident[i % 3].votes()).collect();
    let batch = engine.direction_batch(&votes, &counted()).unwrap();
    assert!(batch.len() == 5000 && batch.iter().zip(expected.iter().cycle()).all(|(a, b)| a == b));
}

fn slab(points: usize, seed: u64) -> Vec<[f32; 3]> {
    let (mut random, rows) = (Random::new(seed), Random::new(seed).rotation());
    random.block(points, [1.0, 1.0, 0.01], &rows)
}

fn more_objects_than_share_a_launch(engine: &mut Engine) {
    let (scenes, options) =
        ([300, 100, 200].map(|pairs| Scene::new(pairs, 1)), DirectionOptions::default());
    let votes: Vec<_> = scenes.iter().cycle().take(70).map(Scene::votes).collect();
    let expected = scenes.each_ref().map(|scene| engine.direction(&scene.votes(), &options));
    assert!(
        engine
            .direction_batch(&votes, &options)
            .unwrap()
            .iter()
            .eq(expected.iter().cycle().take(70))
    );

    let clouds = [300, 100, 200].map(|points| slab(points, points as u64));
    let views: Vec<_> = clouds.iter().cycle().take(70).map(View::from).collect();
    for options in [
        PlaneOptions::default().subsample(300),
        PlaneOptions::default().subsample(300).classic(Classic::default()),
    ] {
        let expected = clouds.each_ref().map(|cloud| engine.plane(cloud, &options));
        assert!(expected.iter().all(|found| found.as_ref().unwrap().best().is_some()));
        assert!(
            engine
                .plane_batch(&views, &options)
                .unwrap()
                .iter()
                .eq(expected.iter().cycle().take(70))
        );
    }
}

fn long_samples_and_many_rounds(engine: &mut Engine) {
    let scene = Scene::new(200_000, 2);
    let found = modes(engine, &scene.votes(), &DirectionOptions::default().subsample(usize::MAX));
    assert!(degrees_between(found[0].direction, scene.truth) < 0.04);
    assert_eq!(
        modes(engine, &scene.votes(), &DirectionOptions::default().subsample(500).top(usize::MAX))
            .len(),
        1
    );
    assert_eq!(
        planes(engine, &slab(50_000, 3), &PlaneOptions::default().subsample(40_000).top(2)).len(),
        1
    );
}
