//! The largest sizes that are promised. These are too slow for compute-sanitizer's race check.

use ndarray::{arr1, arr2};
use rotvote::{Classic, Engine, PairVotes, Sphere};

use crate::common::Scene;
use crate::randperm::assert_permutation_like_the_cpu_s;
use crate::{assert_refused, counted, reference, with_counts};

on_both!(
    ten_million_are_permuted,
    fifty_million_points_and_pairs,
    a_million_sphere_points,
    candidates_of_sixty_seven_million_pairs,
    thousands_of_objects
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
