//! Rotation from generated matches.

use std::f64::consts::PI;

use approx::assert_abs_diff_eq;
use ndarray::{Array2, s};
use rotvote::{Engine, Matches, Rotation, RotationOptions};

use crate::common::shapes::{Matched, apply, degrees_apart, turn};
use crate::common::{Random, degrees_between, dot, unit};
use crate::{assert_refused, rotations};

on_both!(
    no_turn_half_turns_and_coplanar_vectors_work,
    the_mask_marks_the_inliers,
    two_rotations_are_both_found_and_weights_rank_them,
    close_rotations_are_not_averaged,
    parallel_vectors_leave_a_free_axis,
    a_narrow_field_of_view_fixes_the_turn,
    unusable_matches_are_skipped_and_bad_ones_named,
    lengths_types_and_strides_change_nothing,
    each_item_of_a_batch_is_the_single_call,
);

fn options() -> RotationOptions {
    RotationOptions::default()
}

#[track_caller]
fn only(engine: &mut Engine, matched: &Matched, degrees: f64) -> Rotation {
    let found = rotations(engine, &matched.matches(), &options());
    let error = degrees_apart(&found[0].rotation, &matched.truth);
    assert!(error < degrees && !found[0].ambiguous, "{error}°: {found:?}");
    found[0]
}

fn no_turn_half_turns_and_coplanar_vectors_work(engine: &mut Engine) {
    let mut random = Random::new(1);
    // The last is where the search's four cubes meet.
    for (axis, angle) in [
        ([1.0, 0.0, 0.0], 0.0),
        ([0.0, 1.0, 0.0], PI),
        ([0.6, 0.0, 0.8], PI),
        (unit([1.0; 3]), PI / 1.5),
    ] {
        only(
            engine,
            &Matched::with(turn(axis, angle), 200, 0.0, 0.5, &mut random, Random::direction),
            0.001,
        );
        let flat = |random: &mut Random| unit([random.normal(), 0.0, random.normal()]);
        only(engine, &Matched::with(turn(axis, angle), 1000, 0.01, 0.9, &mut random, flat), 0.4);
    }
    only(
        engine,
        &Matched::with(random.rotation(), 2, 0.0, 0.0, &mut random, Random::direction),
        0.001,
    );
}

fn the_mask_marks_the_inliers(engine: &mut Engine) {
    let matched = Matched::new(2000, 0.8, 2);
    let best = only(engine, &matched, 0.2);
    let mask = engine.rotation_inliers(&matched.matches(), &best).unwrap().to_vec::<u8>().unwrap();
    let count = |rows: &[u8]| rows.iter().map(|&flag| f64::from(flag)).sum::<f64>();
    assert!(count(&mask[..400]) > 396.0 && count(&mask[400..]) < 5.0);
    assert_abs_diff_eq!(best.support, count(&mask) / 2000.0, epsilon = 1e-3);
    assert_abs_diff_eq!(best.band, 0.04, epsilon = 0.008);
    let fixed = rotations(engine, &matched.matches(), &options().noise(0.02).subsample(500))[0];
    assert_abs_diff_eq!(fixed.band, 0.08, epsilon = 1e-6);
    let mut negative = best;
    negative.band = -best.band;
    for (bad, words) in [(negative, "band"), (Rotation::default(), "a rotation")] {
        assert_refused(engine.rotation_inliers(&matched.matches(), &bad), "rotation", None, words);
    }
}

fn two_rotations_are_both_found_and_weights_rank_them(engine: &mut Engine) {
    let (first, second) = (Matched::new(1200, 0.5, 3), Matched::new(600, 0.7, 4));
    let both = first.clone().and(&second);
    let weights: Vec<f64> = (0..1800).map(|row| if row < 1200 { 1e-200 } else { 1e-199 }).collect();
    for (matches, order) in [
        (both.matches(), [&first, &second]),
        (both.matches().weights(&weights).unwrap(), [&second, &first]),
    ] {
        let found = rotations(engine, &matches, &options().top(3));
        assert!(found.len() == 2 && !found[0].ambiguous, "{found:?}");
        assert!(
            found
                .iter()
                .zip(order)
                .all(|(found, matched)| degrees_apart(&found.rotation, &matched.truth) < 0.3)
        );
    }
    let even = first.and(&Matched::new(1200, 0.5, 5));
    assert!(rotations(engine, &even.matches(), &options())[0].ambiguous);
}

fn close_rotations_are_not_averaged(engine: &mut Engine) {
    let mut random = Random::new(12);
    let [a, b] = [1.0, 1.08].map(|angle| {
        Matched::with(
            turn([0.6, 0.0, 0.8], angle),
            9000,
            0.003,
            0.8,
            &mut random,
            Random::direction,
        )
    });
    let found = rotations(engine, &a.clone().and(&b).matches(), &options().top(2));
    for truth in [a.truth, b.truth] {
        assert!(
            found
                .iter()
                .any(|found| found.ambiguous && degrees_apart(&found.rotation, &truth) < 0.05),
            "{found:?}"
        );
    }
}

fn parallel_vectors_leave_a_free_axis(engine: &mut Engine) {
    let mut random = Random::new(6);
    for (noise, strays) in [(0.0, 0), (0.01, 0), (0.01, 20), (0.01, 2000)] {
        let (truth, along) = (random.rotation(), random.direction());
        let parallel = Matched::with(truth, 500, noise, 0.0, &mut random, |_| along);
        let found =
            rotations(engine, &parallel.and(&Matched::new(strays, 1.0, 7)).matches(), &options());
        let (image, axis) =
            (apply(&truth, along), found[0].free_axis.unwrap_or_else(|| panic!("{found:?}")));
        assert!(
            found[0].ambiguous && found[0].standard_error < 0.01 && dot(axis, image).abs() > 0.9998,
            "{found:?}"
        );
        assert!(degrees_between(apply(&found[0].rotation, along), image) < 0.15);
    }
}

fn a_narrow_field_of_view_fixes_the_turn(engine: &mut Engine) {
    let mut random = Random::new(8);
    let ahead = |random: &mut Random| unit(random.blur([0.0, 0.0, 1.0], 0.08));
    let matched = Matched::with(random.rotation(), 1000, 0.002, 0.5, &mut random, ahead);
    only(engine, &matched, 0.2);
    assert_eq!(rotations(engine, &matched.shuffled(&mut random).matches(), &options()), []);
}

fn unusable_matches_are_skipped_and_bad_ones_named(engine: &mut Engine) {
    let mut matched = Matched::new(600, 0.5, 9);
    let mut weights = vec![1f32; 600];
    weights[..3].copy_from_slice(&[0.0, f32::NAN, f32::INFINITY]);
    (matched.source[3], matched.target[4]) = ([0.0; 3], [0.0; 3]);
    (matched.source[5][0], matched.target[6][2]) = (f32::INFINITY, f32::NAN);
    let matches = matched.matches().weights(&weights).unwrap();
    let found = engine.rotation(&matches, &options()).unwrap();
    assert_eq!((found.drawn, found.skipped), (600, 7));
    assert!(degrees_apart(&found.results[0].rotation, &matched.truth) < 0.3);
    let mask =
        engine.rotation_inliers(&matches, &found.results[0]).unwrap().to_vec::<u8>().unwrap();
    assert_eq!(mask[..8], [0, 0, 0, 0, 0, 0, 0, 1]);

    weights[555] = -2.0;
    let negative = matched.matches().weights(&weights).unwrap();
    assert_refused(
        engine.rotation(&negative, &options().subsample(3)),
        "weights",
        Some(555),
        "-2.0",
    );
    assert_refused(
        engine.rotation_inliers(&negative, &found.results[0]),
        "weights",
        Some(555),
        "-2.0",
    );
    assert_refused(
        Matches::new(&matched.source, &matched.target[1..]),
        "target",
        None,
        "599 rows; expected 600",
    );
    assert_refused(
        engine.rotation(&matched.matches(), &options().top(0)),
        "top",
        None,
        "at least 1",
    );
    for matches in [
        matched.matches().weights(&[0f32; 600]).unwrap(),
        Matches::new(&[0f32; 0], &[0f32; 0]).unwrap(),
    ] {
        assert_eq!(rotations(engine, &matches, &options()), []);
    }
}

fn lengths_types_and_strides_change_nothing(engine: &mut Engine) {
    let matched = Matched::new(500, 0.5, 10);
    let expected = rotations(engine, &matched.matches(), &options());
    let wide = Array2::from_shape_fn((6, 500), |(k, row)| {
        if k < 3 {
            1024.0 * f64::from(matched.source[row][k])
        } else {
            f64::from(matched.target[row][k - 3]) / 64.0
        }
    });
    let matches = Matches::new(
        wide.slice(s![..3, ..]).reversed_axes(),
        wide.slice(s![3.., ..]).reversed_axes(),
    );
    assert_eq!(rotations(engine, &matches.unwrap(), &options()), expected);
}

fn each_item_of_a_batch_is_the_single_call(engine: &mut Engine) {
    // The second is longer than one block sums.
    let all = [300, 17_000, 0, 50].map(|rows| Matched::new(rows, 0.7, 11));
    let (mut matches, target) =
        (all.each_ref().map(Matched::matches).to_vec(), engine.upload(&all[0].target).unwrap());
    matches[3] = matches[3].weights(&[-1f32; 50]).unwrap();
    matches.push(Matches::new(&all[0].source, &target).unwrap());
    let batch = engine.rotation_batch(&matches, &options()).unwrap();
    let singly = matches.iter().map(|matches| engine.queue().rotation(matches, &options())?.wait());
    assert_eq!(batch, singly.collect::<Vec<_>>());
    assert_eq!(batch[1].as_ref().unwrap().results, rotations(engine, &matches[1], &options()));
    let counts: Vec<_> =
        batch.iter().map(|found| Some(found.as_ref().ok()?.results.len())).collect();
    assert_eq!(counts, [Some(1), Some(1), Some(0), None, Some(1)]);
}
