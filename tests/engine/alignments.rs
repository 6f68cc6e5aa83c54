//! Poses from simulated object coordinates.

use approx::assert_abs_diff_eq;
use rotvote::{AlignOptions, Coordinates, Engine, Pose, View};

use crate::common::Random;
use crate::common::objects::{Mapped, Surface, Truth, distance, minus};
use crate::common::shapes::turn;
use crate::{alignments, assert_refused};

on_both!(
    exact_coordinates_give_the_pose_and_the_box,
    noise_and_outliers_cost_what_the_standard_errors_say,
    the_scale_can_be_fixed,
    pairs_give_what_their_ends_would,
    holes_weights_strays_and_map_coordinates_do_no_harm,
    instances_and_rivals_are_told_apart,
    unrelated_coordinates_are_no_consensus,
    a_batch_equals_its_single_calls,
    bad_coordinates_are_refused,
    arbitrary_bits_give_finite_poses,
);

fn best(engine: &mut Engine, coordinates: &Coordinates) -> Pose {
    alignments(engine, coordinates, &AlignOptions::default())[0]
}

#[track_caller]
fn assert_within(mapped: &Mapped, pose: &Pose, limit: f64) {
    let ((degrees, millimetres), percent) =
        (mapped.truth.errors(pose), 100.0 * (pose.scale / Mapped::SCALE - 1.0));
    assert!(
        degrees.max(millimetres).max(percent.abs()) < limit,
        "{degrees}°, {millimetres} mm, {percent}%"
    );
}

fn exact_coordinates_give_the_pose_and_the_box(engine: &mut Engine) {
    for (seed, (count, outliers)) in
        (0..).zip([(3, 0.0), (4, 0.0), (30, 0.5), (3000, 0.0), (40_000, 0.95)])
    {
        let mapped = Mapped::new(count, 0.0, outliers, seed);
        let (pose, exact) =
            (best(engine, &mapped.coordinates()), Mapped::of(mapped.truth, mapped.points.clone()));
        assert_within(&mapped, &pose, 0.005);
        let inliers: Vec<_> =
            mapped.coords.iter().zip(&exact.coords).map(|(a, b)| u8::from(a == b)).collect();
        assert_eq!(
            engine.align_inliers(&mapped.coordinates(), &pose).unwrap().to_vec::<u8>().unwrap(),
            inliers
        );
        let kept = || exact.coords.iter().zip(&inliers).filter(|(_, inlier)| **inlier == 1);
        let size = [0, 1, 2].map(|k| {
            2.0 * pose.scale
                * kept().map(|(coord, _)| f64::from(coord[k].abs())).fold(0.0, f64::max)
        });
        assert_abs_diff_eq!(pose.size[..], size[..], epsilon = 1e-12);
        assert_abs_diff_eq!(pose.support, kept().count() as f64 / count as f64, epsilon = 0.01);
        assert!(!pose.ambiguous && pose.box_centre == pose.translation);
    }
    let random = &mut Random::new(1);
    for axis in [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]] {
        let truth = Truth {
            rotation: turn(axis, std::f64::consts::PI),
            ..Truth::at([0.0, 0.0, 1.0], random)
        };
        let flat = Mapped::of(truth, Surface::default().square(truth, 500, 0.02, random).points)
            .spoilt(0.0, 0.6, 0.5, random);
        assert_within(&flat, &best(engine, &flat.coordinates()), 0.005);
    }
}

fn noise_and_outliers_cost_what_the_standard_errors_say(engine: &mut Engine) {
    let (mut squares, mut scales, trials) = ([0.0; 2], 0.0, 30);
    for seed in 0..trials {
        let mapped = Mapped::new(3000, 0.02, 0.85, seed);
        let pose = best(engine, &mapped.coordinates());
        assert_within(&mapped, &pose, 1.5);
        let (degrees, millimetres) = mapped.truth.errors(&pose);
        squares[0] += (degrees.to_radians() / pose.standard_error).powi(2);
        squares[1] += (1e-3 * millimetres / pose.translation_standard_error).powi(2);
        scales += pose.scale / Mapped::SCALE;
    }
    let ratios = squares.map(|sum| (sum / trials as f64).sqrt());
    assert!(ratios.iter().all(|ratio| (0.7..1.4).contains(ratio)), "{ratios:?}");
    // Regressing the points on these noisy coordinates would be 2% short.
    assert_abs_diff_eq!(scales / trials as f64, 1.0, epsilon = 0.003);
}

fn the_scale_can_be_fixed(engine: &mut Engine) {
    let mapped = Mapped::new(20_000, 0.005, 0.97, 1);
    let fixed = AlignOptions::default().scale(Mapped::SCALE);
    for options in [fixed.clone(), fixed.subsample(usize::MAX)] {
        let pose = alignments(engine, &mapped.coordinates(), &options)[0];
        assert_within(&mapped, &pose, 0.3);
        assert_eq!(pose.scale, Mapped::SCALE);
    }
    assert_eq!(alignments(engine, &mapped.coordinates(), &AlignOptions::default().scale(1.0)), []);
}

fn pairs_give_what_their_ends_would(engine: &mut Engine) {
    let (random, exact) = (&mut Random::new(2), Mapped::new(1000, 0.0, 0.0, 2));
    let pairs: Vec<_> = (0..4000).map(|_| [0; 2].map(|_| random.below(900) as i16)).collect();
    let points = pairs.as_flattened().iter().map(|&index| exact.points[index as usize]).collect();
    let ends = Mapped::of(exact.truth, points).spoilt(0.005, 0.8, 0.5, random);
    let expected = best(engine, &ends.coordinates());
    for shape in [&[4000, 2, 3][..], &[4000, 6], &[8000, 3], &[1, 4000, 2, 3], &[24_000]] {
        let view = View::from(&ends.coords).reshape(shape).unwrap();
        let (coordinates, resident) = (
            Coordinates::from_pairs(&exact.points, &pairs, view).unwrap(),
            engine.upload(view).unwrap(),
        );
        let pose = best(engine, &coordinates);
        assert_within(&ends, &pose, 0.2);
        assert!(distance(pose.translation, expected.translation) < 1e-5);
        let coordinates = Coordinates::from_pairs(&exact.points, &pairs, &resident).unwrap();
        assert_eq!(engine.align(&coordinates, &AlignOptions::default()).unwrap().results, [pose]);
        let mask = engine.align_inliers(&coordinates, &pose).unwrap().to_vec::<u8>().unwrap();
        assert!(
            mask[..900].iter().filter(|&&flag| flag == 1).count() > 700 && mask[900..] == [0; 100]
        );
    }
}

fn holes_weights_strays_and_map_coordinates_do_no_harm(engine: &mut Engine) {
    let mut mapped = Mapped::new(12_000, 0.003, 0.7, 3);
    let plain = best(engine, &mapped.coordinates());
    let offset = [4e5, 5e6, -100.0];
    let moved: Vec<_> =
        mapped.points.iter().map(|point| minus(point.map(f64::from), offset)).collect();
    let far = best(engine, &Coordinates::new(&moved, &mapped.coords).unwrap());
    assert!(
        far.rotation == plain.rotation
            && distance(far.translation, minus(plain.translation, offset)) < 1e-8
    );

    // A network's background, mask bleed, and holes.
    mapped.coords[..5000].fill([0.0; 3]);
    mapped.points[5000..5500].iter_mut().for_each(|point| *point = point.map(|x| 7.0 * x));
    mapped.points[5500..10_000].fill([f32::NAN; 3]);
    assert_within(&mapped, &best(engine, &mapped.coordinates()), 0.2);
    assert_eq!(
        engine.align(&mapped.coordinates(), &AlignOptions::default()).unwrap().skipped,
        4500
    );

    let (large, small) = (Mapped::new(2000, 0.003, 0.0, 4), Mapped::new(300, 0.003, 0.0, 5));
    let [points, coords] =
        [[&large.points[..], &small.points].concat(), [&large.coords[..], &small.coords].concat()];
    for other in [0.0, 1e-32] {
        let weights = [vec![other; 2000], vec![1e-30; 300]].concat();
        assert_within(
            &small,
            &best(engine, &Coordinates::new(&points, &coords).unwrap().weights(&weights).unwrap()),
            0.3,
        );
    }
}

fn instances_and_rivals_are_told_apart(engine: &mut Engine) {
    let random = &mut Random::new(6);
    let mut object = |x: f64, count| {
        let truth = Truth::at([x, 0.0, 0.8], random);
        Mapped::of(truth, Surface::default().ellipsoid(truth, count, 0.0, random).points)
            .spoilt(0.005, 0.3, 0.5, random)
    };
    for (objects, ambiguous) in [
        (vec![object(0.0, 900), object(0.3, 850), object(0.6, 500)], false),
        (vec![object(0.0, 900), object(0.0, 860)], true),
    ] {
        let points: Vec<_> = objects.iter().flat_map(|object| object.points.clone()).collect();
        let coords: Vec<_> = objects.iter().flat_map(|object| object.coords.clone()).collect();
        let coordinates = Coordinates::new(&points, &coords).unwrap();
        let found = alignments(engine, &coordinates, &AlignOptions::default().top(5));
        assert_eq!((found.len(), best(engine, &coordinates).ambiguous), (objects.len(), ambiguous));
        for object in &objects {
            let pose = found.iter().find(|pose| object.truth.errors(pose).0 < 1.0).unwrap();
            assert_within(object, pose, 0.3);
            assert_eq!(pose.ambiguous, ambiguous);
        }
    }
}

fn unrelated_coordinates_are_no_consensus(engine: &mut Engine) {
    for (seed, count) in (0..).zip([0, 1, 2, 3, 5, 20, 20, 300, 300, 5000]) {
        let [mut shuffled, mut constant, mut line, mut holes] =
            [0; 4].map(|_| Mapped::new(count, 0.0, 0.0, seed));
        shuffled.coords.rotate_left(count / 2);
        constant.coords.fill([0.1; 3]);
        line.points.iter_mut().chain(&mut line.coords).for_each(|row| *row = [row[0], 0.0, 0.0]);
        holes.points.fill([f32::INFINITY; 3]);
        for mapped in [shuffled, constant, line, holes, Mapped::new(count, 0.0, 1.0, seed)] {
            assert_eq!(
                alignments(engine, &mapped.coordinates(), &AlignOptions::default().top(2)),
                [],
                "{count}"
            );
        }
    }
}

fn a_batch_equals_its_single_calls(engine: &mut Engine) {
    let objects: Vec<_> = (0..44)
        .map(|seed| Mapped::new([300, 20, 0, 900, 50][seed % 5], 0.005, 0.3, seed as u64))
        .collect();
    let mut batch: Vec<_> = objects.iter().map(Mapped::coordinates).collect();
    batch[1] = batch[1].weights(&[-1f32; 20]).unwrap();
    batch[6] = batch[6].weights(&[0.5f32; 20]).unwrap();
    let options = AlignOptions::default().seed(2).top(2).subsample(500);
    let singles: Vec<_> = batch.iter().map(|item| Engine::cpu().align(item, &options)).collect();
    assert_eq!(engine.queue().align_batch(&batch, &options).unwrap().wait().unwrap(), singles);
    assert!(singles[0].as_ref().unwrap().best().is_some() && singles[1].is_err());
    assert_eq!(engine.align_batch(&[], &options).unwrap(), []);
}

fn bad_coordinates_are_refused(engine: &mut Engine) {
    let (mapped, options) = (Mapped::new(100, 0.0, 0.0, 7), AlignOptions::default());
    let (Mapped { points, coords, .. }, mut pairs) = (&mapped, [[0i64, 1]; 50]);
    assert_refused(Coordinates::new(points, &coords[1..]), "coords", None, "99 rows; expected 100");
    assert_refused(
        Coordinates::from_pairs(points, &pairs[1..], coords),
        "coords",
        None,
        "[49, 2, 3]",
    );
    assert_refused(
        engine.align(&mapped.coordinates(), &options.clone().scale(0.0)),
        "scale",
        None,
        "expected a length",
    );
    pairs[31][1] = -4;
    let (bad, pose) = (
        Coordinates::from_pairs(points, &pairs, coords).unwrap(),
        best(engine, &mapped.coordinates()),
    );
    assert_refused(engine.align(&bad, &options.subsample(3)), "pairs", Some(31), "index -4");
    assert_refused(engine.align_inliers(&bad, &pose), "pairs", Some(31), "index -4");
    let mut spoilt = [pose; 3];
    (spoilt[0].scale, spoilt[1].band, spoilt[2].translation[0]) = (0.0, f64::NAN, f64::NAN);
    for (bad, words) in spoilt.iter().zip(["scale", "band", "finite"]) {
        assert_refused(engine.align_inliers(&mapped.coordinates(), bad), "pose", None, words);
    }
    assert_eq!(best(engine, &mapped.coordinates()), pose);
}

fn arbitrary_bits_give_finite_poses(engine: &mut Engine) {
    let odd = [f32::NAN, f32::INFINITY, -f32::MAX, 1e20, 1e8, -1e-40, 1e-20, 0.0];
    for seed in 0..40 {
        let (random, mut mapped) = (
            &mut Random::new(seed),
            Mapped::new([200, 33, 6][seed as usize % 3], 0.002, 0.1, seed),
        );
        let (share, shrink) =
            ([0.02, 0.4][seed as usize % 2], [1.0, 1e-15, 1e8, 1e-6, 1.0][seed as usize % 5]);
        mapped.coords.as_flattened_mut().iter_mut().for_each(|value| *value *= shrink);
        for value in mapped.points.iter_mut().chain(&mut mapped.coords).flatten() {
            *value = if random.unit() < share { odd[random.below(odd.len())] } else { *value };
        }
        alignments(engine, &mapped.coordinates(), &AlignOptions::default().top(2))
            .iter()
            .for_each(crate::assert_sound);
    }
}
