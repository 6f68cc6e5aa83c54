//! Votes that are skipped, and input that is an error.

use std::f32::consts::{PI, TAU};

use ndarray::{ArrayD, arr1};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rotvote::{Classic, DType, Engine, PairVotes, PlaneOptions, Sphere, View};

use crate::common::Scene;
use crate::{assert_refused, counted, views, vote, with_counts};

on_both!(
    nothing_to_vote_on_is_no_consensus,
    unusable_votes_are_skipped_and_counted,
    a_bad_index_names_the_first_row_whatever_the_seed,
    a_negative_index_is_an_error_in_every_type,
    a_negative_weight_names_its_row,
    angles_a_little_outside_are_folded_back,
    angles_far_outside_suggest_degrees,
    bad_options_are_named,
    limits_are_quick_errors,
    arbitrary_bits_give_an_error_or_a_finite_result,
);

fn nothing_to_vote_on_is_no_consensus(engine: &mut Engine) {
    let scene = Scene::new(10, 1);
    let no_pairs = Scene { pairs: Vec::new(), angles: Vec::new(), ..scene.clone() };
    let no_points = Scene { points: Vec::new(), ..scene };
    for empty in [&no_pairs, &no_points] {
        let found = vote(engine, &views(empty), &counted()).unwrap();
        assert_eq!((found.best(), found.drawn, &found.counts), (None, 0, &Some(vec![0; 480])));
        let candidates = engine.candidates(&empty.votes(), 72).unwrap();
        assert_eq!(candidates.shape(), [0, 72, 3]);
        let counts = engine.sphere_counts(&candidates, &Sphere::default(), 0.1).unwrap();
        assert_eq!(counts.to_vec::<u32>().unwrap(), [0; 480]);
    }
    assert_eq!(engine.plane(&no_points.points, &PlaneOptions::default()).unwrap().best(), None);
    assert_eq!(engine.direction_batch(&[], &counted()).unwrap(), []);
}

fn unusable_votes_are_skipped_and_counted(engine: &mut Engine) {
    let mut good = Scene::new(500, 2);
    good.pairs.iter_mut().for_each(|pair| pair[1] = (pair[0] + 1 + pair[1] % 900) % 1000);
    let mut scene = good.clone();
    let [x, y, z] = scene.points[0];
    scene.points.extend([
        [x, y, z],
        [f32::NAN, 0.0, 0.0],
        [0.0, f32::INFINITY, 0.0],
        [0.0; 3],
        [1e-9, 0.0, 0.0],
    ]);
    let mut weights = vec![3.0f32; 500];
    let bad_pairs = [[5, 5], [0, 1000], [1001, 3], [3, 1002], [1002, 1002], [1003, 1004]]
        .map(|pair| (pair, 1.0, 1.0));
    let bad_angles = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY].map(|angle| ([1, 2], angle, 1.0));
    let bad_weights =
        [0.0, -0.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY].map(|weight| ([1, 2], 1.0, weight));
    for (i, &(pair, angle, weight)) in
        [&bad_pairs[..], &bad_angles, &bad_weights].concat().iter().enumerate()
    {
        scene.pairs.insert(i * 37, pair);
        scene.angles.insert(i * 37, angle);
        weights.insert(i * 37, weight);
    }
    let arrays = [&views(&scene)[..], &[(&weights).into()]].concat();

    let (found, expected) = (
        vote(engine, &arrays, &counted()).unwrap(),
        vote(engine, &views(&good), &counted()).unwrap(),
    );
    assert_eq!((found.drawn, found.skipped), (514, 14));
    assert_eq!((found.results, found.counts), (expected.results, expected.counts));

    // Only the drawn votes are counted as skipped.
    let rows = crate::randperm::randperm(engine, 514, 300, 0);
    let bad_rows = rows.iter().filter(|&row| row % 37 == 0).count();
    assert_eq!(vote(engine, &arrays, &counted().subsample(300)).unwrap().skipped, bad_rows);

    let candidates = engine
        .candidates(&scene.votes().weights(&weights).unwrap(), 2)
        .unwrap()
        .to_vec::<f32>()
        .unwrap();
    assert!(
        candidates.chunks(6).enumerate().all(|(row, ring)| (ring == [0.0; 6]) == (row % 37 == 0))
    );

    scene.angles.fill(f32::NAN);
    let found = vote(engine, &views(&scene), &counted()).unwrap();
    assert_eq!((found.best(), found.skipped), (None, 514));
}

fn a_bad_index_names_the_first_row_whatever_the_seed(engine: &mut Engine) {
    let good = Scene::new(40_000, 3);
    let expected = engine.direction(&good.votes(), &counted()).unwrap();
    let mut scene = good.clone();
    (scene.pairs[39_999][0], scene.angles[0]) = (i32::MAX, 90.0);
    assert_refused(vote(engine, &views(&scene), &counted()), "pairs", Some(39_999), "2147483647");
    (scene.pairs[31_234][1], scene.pairs[31_235][0]) = (1000, -1);
    for seed in 0..3 {
        let outcome = vote(engine, &views(&scene), &counted().subsample(1).seed(seed));
        assert_refused(outcome, "pairs", Some(31_234), "index 1000; expected 0 to 999");
    }
    assert_refused(engine.candidates(&scene.votes(), 4), "pairs", Some(31_234), "index 1000");
    assert_eq!(engine.direction(&good.votes(), &counted()).unwrap(), expected);
}

fn a_negative_index_is_an_error_in_every_type(engine: &mut Engine) {
    // With this many points, the bits of a small negative i8 or i16 would be a valid index.
    let points = vec![[0.0f32; 3]; 70_000];
    let mut check = |pairs: View, words| {
        let outcome = vote(engine, &[(&points).into(), pairs, (&[1f32; 2]).into()], &counted());
        assert_refused(outcome, "pairs", Some(1), words);
    };
    check((&[0i8, 1, 2, -3]).into(), "index -3;");
    check((&[0i16, 1, -3, 2]).into(), "index -3;");
    check((&[0i32, 1, 2, -3]).into(), "index -3;");
    check((&[0i64, 1, i64::MIN, 2]).into(), "index -9223372036854775808;");
    check((&[0i64, 1, 2, (1 << 32) + 1]).into(), "index 4294967297;");
    check((&[0u64, 1, 2, u64::MAX]).into(), "index 18446744073709551615;");
}

fn a_negative_weight_names_its_row(engine: &mut Engine) {
    let scene = Scene::new(3000, 4);
    let mut weights = vec![1.0f64; 3000];
    (weights[2001], weights[2900]) = (-1e-300, -2.0);
    let arrays = [&views(&scene)[..], &[(&weights).into()]].concat();
    assert_refused(
        vote(engine, &arrays, &counted().subsample(5)),
        "weights",
        Some(2001),
        "-1e-300 is negative",
    );
}

fn angles_a_little_outside_are_folded_back(engine: &mut Engine) {
    let scene = Scene::new(600, 5);
    let [points, pairs, _] = views(&scene);
    // Multiples of 2^-10 come back from 2π minus them without rounding.
    let inside: Vec<f64> =
        scene.angles.iter().map(|&angle| (f64::from(angle) * 1024.0).floor() / 1024.0).collect();
    let expected = vote(engine, &[points, pairs, (&inside).into()], &counted()).unwrap();
    for fold in [|angle: f64| -angle, |angle| std::f64::consts::TAU - angle] {
        let outside: Vec<_> = inside.iter().copied().map(fold).collect();
        assert_eq!(
            vote(engine, &[points, pairs, (&outside).into()], &counted()).unwrap(),
            expected
        );
    }
    let ends = [-PI, TAU].repeat(300);
    assert_eq!(
        vote(engine, &[points, pairs, (&ends).into()], &counted()).unwrap().skipped,
        expected.skipped
    );
}

fn angles_far_outside_suggest_degrees(engine: &mut Engine) {
    let scene = Scene::new(600, 6);
    let [points, pairs, _] = views(&scene);
    for (angle, words) in [(6.3, "6.3;"), (-3.2, "-3.2;"), (90.0, "degrees"), (1e300, "1e300")] {
        let mut angles = vec![1.0f64; 600];
        angles[417] = angle;
        let outcome = vote(engine, &[points, pairs, (&angles).into()], &counted().subsample(3));
        assert_refused(outcome, "angles", Some(417), words);
    }
}

fn bad_options_are_named(engine: &mut Engine) {
    let scene = Scene::new(10, 7);
    let mut run = |options| engine.direction(&scene.votes(), &options);
    for tolerance in [0.0, -1.0, 15.0, f64::NAN] {
        assert_refused(
            run(with_counts(Classic::default().tolerance(tolerance))),
            "tolerance",
            None,
            "radians",
        );
    }
    assert_refused(run(with_counts(Classic::default().steps(0))), "steps", None, "at least 1");
    assert_refused(run(counted().subsample(0)), "subsample", None, "at least 1");
    assert_refused(
        engine.plane(&scene.points, &PlaneOptions::default().subsample(0)),
        "subsample",
        None,
        "at least 1",
    );
}

fn limits_are_quick_errors(engine: &mut Engine) {
    let (points, pair, angle) = ([[0.0f32; 3], [1.0; 3]], arr1(&[0u32, 1]), arr1(&[1f32]));
    let votes = |rows: usize| {
        PairVotes::new(&points, pair.broadcast((rows, 2)).unwrap(), angle.broadcast(rows).unwrap())
    };
    assert_refused(votes(1 << 40), "pairs", None, "limit");
    let many = votes(100_000_000).unwrap();
    assert_refused(
        engine.direction(&many, &counted().subsample(usize::MAX)),
        "steps",
        None,
        "limit",
    );
    assert_refused(engine.candidates(&many, 72), "pairs", None, "limit");
    assert_refused(engine.candidates(&many, usize::MAX), "steps", None, "limit");
    assert_refused(engine.randperm(usize::MAX, 1, 0), "n", None, "limit");
    assert_refused(
        engine.upload(angle.broadcast((1 << 20, 1 << 20)).unwrap()),
        "array",
        None,
        "limit",
    );
    assert_refused(
        engine.plane(&points, &PlaneOptions::default().subsample(usize::MAX - 1)),
        "subsample",
        None,
        "limit",
    );
    assert_refused(Sphere::fibonacci(usize::MAX), "sphere", None, "limit");
}

fn arbitrary_bits_give_an_error_or_a_finite_result(engine: &mut Engine) {
    let real = prop_oneof![8 => -1.0f32..4.0, 1 => any::<u32>().prop_map(f32::from_bits)];
    let index = prop_oneof![200 => 0i32..6, 1 => any::<i32>()];
    let points = prop::collection::vec(prop::array::uniform3(real.clone()), 6);
    let rows = prop::collection::vec((prop::array::uniform2(index), real), 0..12);
    let engines = std::cell::RefCell::new((engine, Engine::cpu()));
    let config = Config {
        cases: 100,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&(points, rows), |(points, rows)| {
        let (engine, cpu) = &mut *engines.borrow_mut();
        let (pairs, angles): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let votes = PairVotes::new(&points, &pairs, &angles).unwrap();
        let options = with_counts(Classic::default().tolerance(0.2));
        // A NaN anywhere would make these unequal, even on one back end.
        prop_assert_eq!(engine.direction(&votes, &options), cpu.direction(&votes, &options));
        let options = PlaneOptions::default().classic(Classic::default()).subsample(50);
        prop_assert_eq!(engine.plane(&points, &options), cpu.plane(&points, &options));
        let (cones, matches) = (
            rotvote::DirectionOptions::default().top(2),
            rotvote::Matches::new(&points[..3], &points[3..]).unwrap(),
        );
        prop_assert_eq!(engine.direction(&votes, &cones), cpu.direction(&votes, &cones));
        let weighted = votes.weights(&angles).unwrap();
        prop_assert_eq!(engine.direction(&weighted, &cones), cpu.direction(&weighted, &cones));
        let options = PlaneOptions::default().subsample(50);
        prop_assert_eq!(engine.plane(&points, &options), cpu.plane(&points, &options));
        prop_assert_eq!(
            engine.rotation(&matches, &Default::default()),
            cpu.rotation(&matches, &Default::default())
        );
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn wrong_shapes_and_types_name_the_argument() {
    let scene = Scene::new(12, 8);
    let [points, pairs, angles] = views(&scene);
    let new = PairVotes::new;
    assert_refused(
        new(points.reshape(&[3, 1000]).unwrap(), pairs, angles),
        "points",
        None,
        "[3, 1000]; expected [n, 3]",
    );
    assert_refused(
        new(points.reshape(&[2, 500, 3]).unwrap(), pairs, angles),
        "points",
        None,
        "[2, 500, 3]",
    );
    assert_refused(
        new(pairs.reshape(&[8, 3]).unwrap(), pairs, angles),
        "points",
        None,
        "i32; expected f32",
    );
    assert_refused(
        new(points, angles.reshape(&[6, 2]).unwrap(), angles),
        "pairs",
        None,
        "f32; expected integers",
    );
    assert_refused(
        new(points, pairs, (&scene.angles[..11]).into()),
        "angles",
        None,
        "11 rows; expected 12",
    );
    assert_refused(scene.votes().weights(&[1f32; 13]), "weights", None, "13 rows; expected 12");
    let deep = ArrayD::<f32>::zeros(vec![1, 1, 1, 4, 3]);
    assert_refused(new((&deep).into(), pairs, angles), "points", None, "5 axes");

    assert_refused(Sphere::fibonacci(1), "sphere", None, "at least 2");
    assert_refused(
        Sphere::from_points(&[[1.0, 0.0, 0.0], [0.0; 3]]),
        "sphere",
        Some(1),
        "other than zero",
    );
    let buffer = Engine::cpu().upload(points).unwrap();
    assert_refused(buffer.to_vec::<f64>(), "buffer", None, "f32 [1000, 3]");
    assert_refused(buffer.to_vec::<[f32; 2]>(), "buffer", None, "f32 [1000, 3]");
}

#[test]
fn a_window_cannot_leave_its_array() {
    let view = View::from(&[0f32; 12]);
    assert_refused(view.reshape(&[5, 3]), "shape", None, "12 elements");
    assert_refused(view.strided(1, &[4, 3], &[3, 1]), "strides", None, "outside");
    assert_refused(view.strided(2, &[4], &[-1]), "strides", None, "outside");
    assert_refused(view.strided(0, &[3, 3], &[isize::MAX, isize::MAX]), "strides", None, "outside");
    assert_refused(view.strided(usize::MAX, &[1], &[1]), "strides", None, "outside");
    assert_refused(view.strided(0, &[4, 3], &[3]), "strides", None, "one for each axis");
    assert_refused(view.strided(0, &[6], &[2]).unwrap().reshape(&[2, 3]), "view", None, "packed");
}

#[test]
fn the_cpu_refuses_device_memory_without_reading_it() {
    // SAFETY: no job ever reads this view.
    let points = unsafe { View::from_raw_device(0x1000, DType::F32, &[5, 3], None, None) }.unwrap();
    let votes = PairVotes::new(points, &[0u8, 1], &[1f32]).unwrap();
    assert_refused(Engine::cpu().direction(&votes, &counted()), "points", None, "runs on the CPU");
    assert_refused(Engine::cpu().upload(points), "array", None, "runs on the CPU");
    assert_refused(Sphere::from_points(points), "sphere", None, "expected host memory");
}
