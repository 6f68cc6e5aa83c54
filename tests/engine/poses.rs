//! Poses from simulated pair predictions.

use std::f32::consts::PI;

use approx::assert_abs_diff_eq;
use half::{bf16, f16};
use ndarray::{Array2, s};
use rotvote::{Category, Classic, Engine, Pose, PoseOptions, Predictions, View};

use crate::common::objects::*;
use crate::common::shapes::apply;
use crate::common::{Random, cross, degrees_between, dot};
use crate::{assert_refused, poses};

on_both!(
    exact_predictions_give_the_pose,
    logits_of_any_bins_and_types_give_the_pose,
    the_classic_chain_is_within_its_rounding,
    a_flat_cloud_gives_the_centre_behind_it_and_is_ambiguous,
    symmetric_axes_take_their_signs_from_the_logits,
    the_category_says_which_axes_there_are,
    three_instances_are_found_with_their_points,
    far_points_change_neither_the_answer_nor_the_memory,
    weights_choose_the_instance,
    map_coordinates_and_strided_arrays_change_nothing,
    a_batch_equals_its_single_calls,
);

pub fn classic() -> PoseOptions {
    PoseOptions::default().classic(Classic::default())
}

fn best(engine: &mut Engine, predictions: &Predictions) -> Pose {
    poses(engine, predictions, &PoseOptions::default())[0]
}

#[track_caller]
fn assert_exact(truth: &Truth, pose: &Pose) {
    let (degrees, millimetres) = truth.errors(pose);
    assert!(degrees < 0.1 && millimetres < 0.5, "{degrees}° and {millimetres} mm off: {pose:?}");
}

fn exact_predictions_give_the_pose(engine: &mut Engine) {
    for (seed, (points, facing, pairs, outliers)) in (0..).zip([
        (2000, 0.0, 20_000, 0.0),
        (2000, 0.0, 20_000, 0.9),
        (100, 0.0, 20_000, 0.0),
        (100, 0.0, 12, 0.0),
        (1000, 0.85, 20_000, 0.5),
    ]) {
        let random = &mut Random::new(seed);
        let truth = Truth::at([0.02, -0.03, 0.9], random);
        let predicted = Surface::default()
            .ellipsoid(truth, points, facing, random)
            .predict(pairs, outliers, random);
        let pose = best(engine, &predicted.predictions());
        assert_exact(&truth, &pose);
        assert_abs_diff_eq!(pose.size[..], truth.size[..], epsilon = 1e-4);
        assert_abs_diff_eq!(pose.support, 1.0 - outliers, epsilon = 0.02);
        assert!(pose.score > 0.9 * pose.support && !pose.ambiguous && pose.free_axis.is_none());
        assert_eq!((pose.scale, pose.box_centre), (1.0, pose.translation));
        if facing > 0.0 {
            // The centre is behind every point, and so outside the classic grid.
            assert!(predicted.surface.points.iter().all(|point| point[2] < 0.89));
            let found = poses(engine, &predicted.predictions(), &classic());
            assert!(found.iter().all(|pose| truth.errors(pose).1 > 10.0));
        }
    }
}

fn logits_of_any_bins_and_types_give_the_pose(engine: &mut Engine) {
    let predicted = Predicted::new(12_000, 0.0, 1);
    for (bins @ [offsets, angles], blur) in
        [([32, 36], 0.05), ([32, 36], 1.0), ([17, 73], 0.7), ([101, 19], 0.7)]
    {
        let logits = predicted.logits(bins, blur);
        assert_exact(
            &predicted.truth(),
            &best(engine, &predicted.with(&logits, &category().bins(offsets, angles))),
        );
    }
    let logits = predicted.logits([32, 36], 0.7);
    let halves: Vec<_> = logits.iter().copied().map(f16::from_f32).collect();
    let brains: Vec<_> = logits.iter().copied().map(bf16::from_f32).collect();
    let doubles: Vec<_> = logits.iter().copied().map(f64::from).collect();
    let masked: Vec<_> =
        logits.iter().map(|&logit| if logit < -30.0 { f32::NEG_INFINITY } else { logit }).collect();
    for view in [View::from(&halves), (&brains).into(), (&doubles).into(), (&masked).into()] {
        let (pose, resident) =
            (best(engine, &predicted.with(view, &category())), predicted.upload(engine, view));
        assert_exact(&predicted.truth(), &pose);
        assert_eq!(
            engine.pose(&resident.predictions(), &PoseOptions::default()).unwrap().results,
            [pose]
        );
    }
}

fn the_classic_chain_is_within_its_rounding(engine: &mut Engine) {
    let random = &mut Random::new(2);
    let truth = Truth::at([0.0, 0.1, 0.8], random);
    let mut predicted =
        Surface::default().ellipsoid(truth, 1500, -1.0, random).predict(15_000, 0.3, random);
    let logits = predicted.noisy_logits(1);
    let pose = poses(engine, &predicted.with(&logits, &category()), &classic().top(3));
    let (degrees, millimetres) = truth.errors(&pose[0]);
    assert!(pose.len() == 1 && degrees < 12.0 && millimetres < 5.0, "{degrees}°, {millimetres} mm");
    assert_abs_diff_eq!(pose[0].size[..], truth.size[..], epsilon = 0.003);

    // Where the sign logits oppose the cones outright, they win in both chains.
    predicted.values.iter_mut().for_each(|values| values[4] = -values[4]);
    for options in [classic(), PoseOptions::default()] {
        let up = column(&poses(engine, &predicted.predictions(), &options)[0].rotation, 1);
        assert!(degrees_between(up, column(&truth.rotation, 1)) > 170.0);
    }
}

fn a_flat_cloud_gives_the_centre_behind_it_and_is_ambiguous(engine: &mut Engine) {
    for (seed, depth) in (0..).zip([0.04, 0.04, 0.01, 0.002, 0.0]) {
        let random = &mut Random::new(seed);
        let truth = Truth::at([0.1, 0.0, 0.7], random);
        let mut predicted =
            Surface::default().square(truth, 500, depth, random).predict(8000, 0.3, random);
        let pose = best(engine, &predicted.predictions());
        assert_exact(&truth, &pose);
        assert!(pose.ambiguous);
        let logits = predicted.logits([32, 36], 0.7);
        assert!(truth.errors(&best(engine, &predicted.with(&logits, &category()))).1 < 0.5);
        // Without normals that agree, behind means away from the camera.
        predicted
            .surface
            .normals
            .iter_mut()
            .step_by(2)
            .for_each(|normal| *normal = normal.map(|x| -x));
        assert!(truth.errors(&best(engine, &predicted.predictions())).1 < 0.5);
    }
}

fn symmetric_axes_take_their_signs_from_the_logits(engine: &mut Engine) {
    for (seed, [up, right]) in
        (0..6).zip([[true, false], [false, true], [true, true]].into_iter().cycle())
    {
        let mut predicted = Predicted::new(8000, 0.2, seed);
        for values in &mut predicted.values {
            for (angle, _) in values[2..].iter_mut().zip([up, right]).filter(|(_, folded)| *folded)
            {
                *angle = angle.min(PI - *angle);
            }
        }
        let (category, logits) =
            (category().up_sym(up).right_sym(right), predicted.logits([32, 36], 0.7));
        for outputs in [View::from(&predicted.values), (&logits).into()] {
            let pose = best(engine, &predicted.with(outputs, &category));
            assert_exact(&predicted.truth(), &pose);
            assert!(!pose.ambiguous);
        }
        predicted.values.iter_mut().for_each(|values| values[4..6].fill(0.0));
        assert!(best(engine, &predicted.with(&predicted.values, &category)).ambiguous);
    }
}

fn the_category_says_which_axes_there_are(engine: &mut Engine) {
    let (mut predicted, random) = (Predicted::new(8000, 0.0, 3), &mut Random::new(1));
    let [right, up] = [0, 1].map(|k| column(&predicted.truth().rotation, k));
    let pose = best(engine, &predicted.with(&predicted.values, &category().z_right(true)));
    for (k, axis) in [cross(up, right), up, right].into_iter().enumerate() {
        assert!(degrees_between(column(&pose.rotation, k), axis) < 0.01);
    }

    predicted.values.iter_mut().for_each(|values| values[3] = PI * random.unit() as f32);
    let pose = best(engine, &predicted.predictions());
    assert!(pose.ambiguous && degrees_between(pose.free_axis.unwrap(), up) < 0.1);

    // A column that the category does not use may hold anything.
    predicted.values.iter_mut().for_each(|values| values[3] = 1e9);
    let upright = predicted.with(&predicted.values, &category().regress_right(false));
    for (options, degrees) in [(PoseOptions::default(), 0.01), (classic(), 10.0)] {
        let pose = poses(engine, &upright, &options)[0];
        let found @ [_, y, z] = column(&pose.rotation, 1);
        assert!(degrees_between(found, up) < degrees && pose.free_axis == Some(found));
        assert!(degrees_between(column(&pose.rotation, 0), [0.0, -z, y]) < 1e-4);
    }
    assert!(!best(engine, &upright).ambiguous);
}

/// The second is a whole period of the folded space from the first, and the third touches the first.
fn crowd(random: &mut Random) -> Surface {
    let table = |random: &mut Random| {
        ([random.unit() - 0.3, 0.12, 0.5 + 0.6 * random.unit()], [0.0, -1.0, 0.0])
    };
    let places = [
        ([0.0, 0.0, 0.8], 900),
        ([160.0 * RANGE / 31.0, 0.0, 0.8], 700),
        ([-0.14, 0.02, 0.8], 500),
    ];
    let add = |surface: Surface, (place, points)| {
        surface.ellipsoid(Truth::at(place, random), points, 0.0, random)
    };
    places.into_iter().fold(Surface::default(), add).and(None, (0..600).map(|_| table(random)))
}

fn three_instances_are_found_with_their_points(engine: &mut Engine) {
    let random = &mut Random::new(4);
    let predicted = crowd(random).predict(60_000, 0.2, random);
    let (logits, options) = (predicted.noisy_logits(1), PoseOptions::default().top(5));
    for (outputs, limit) in [(View::from(&predicted.values), 0.1), ((&logits).into(), 1.5)] {
        let predictions = predicted.with(outputs, &category());
        let found = poses(engine, &predictions, &options);
        assert_eq!(found.len(), 3);
        assert_eq!(found[0], best(engine, &predictions));
        for (number, (pose, truth)) in found.iter().zip(&predicted.surface.truths).enumerate() {
            let (degrees, millimetres) = truth.errors(pose);
            assert!(
                degrees < limit && millimetres < limit && !pose.ambiguous,
                "{number}: {degrees}°, {millimetres} mm"
            );
            let mask = |engine: &mut Engine| {
                engine.pose_inliers(&predictions, pose, &options).unwrap().to_vec::<u8>().unwrap()
            };
            let (mask, on_cpu) = (mask(engine), mask(&mut Engine::cpu()));
            let wrong = mask
                .iter()
                .zip(&predicted.surface.owners)
                .filter(|&(&flag, &owner)| (flag == 1) != (owner == Some(number)));
            assert!(
                wrong.clone().count() < 130 && mask == on_cpu,
                "{number}: {} points",
                wrong.count()
            );
        }
    }
}

fn far_points_change_neither_the_answer_nor_the_memory(engine: &mut Engine) {
    let random = &mut Random::new(5);
    let truth = Truth::at([0.1, 0.05, 0.8], random);
    let near = Surface::default().ellipsoid(truth, 1500, -1.0, random).predict(10_000, 0.3, random);
    let mut far = near.clone();
    far.surface.points[..6]
        .iter_mut()
        .for_each(|point| *point = point.map(|x| x * (1.0 + 5.0 / point[2])));
    for (options, limit) in [(PoseOptions::default(), 0.01), (classic(), 4.0)] {
        let (before, bytes) =
            (poses(engine, &near.predictions(), &options)[0], engine.workspace_bytes());
        let after = poses(engine, &far.predictions(), &options)[0];
        let (degrees, millimetres) =
            Truth { rotation: before.rotation, translation: before.translation, ..truth }
                .errors(&after);
        assert!(degrees < 0.01 && millimetres < limit, "{degrees}°, {millimetres} mm");
        // The CPU counts a large classic grid in runs of 4 MB for each of up to eight threads.
        assert!(engine.workspace_bytes() <= bytes + if limit < 1.0 { 0 } else { 33 << 20 });
    }
    far.surface.points[6] = [f32::MAX; 3];
    assert_exact(&truth, &best(engine, &far.predictions()));
    assert_refused(engine.pose(&far.predictions(), &classic()), "points", None, "strays");
}

fn weights_choose_the_instance(engine: &mut Engine) {
    let random = &mut Random::new(6);
    let add = |surface: Surface, (x, points)| {
        surface.ellipsoid(Truth::at([x, 0.0, 0.8], random), points, -1.0, random)
    };
    let predicted = [(0.0, 600), (0.2, 300)]
        .into_iter()
        .fold(Surface::default(), add)
        .predict(15_000, 0.0, random);
    for (options, other) in [PoseOptions::default(), classic()]
        .into_iter()
        .flat_map(|options| [(options.clone(), 0.0), (options, 1e29)])
    {
        let weights: Vec<_> = predicted
            .surface
            .owners
            .iter()
            .map(|&owner| if owner == Some(1) { 1e30 } else { other })
            .collect();
        let [plain, weighted] =
            [predicted.predictions(), predicted.predictions().weights(&weights).unwrap()];
        assert!(predicted.surface.truths[0].errors(&poses(engine, &plain, &options)[0]).1 < 4.0);
        assert!(predicted.surface.truths[1].errors(&poses(engine, &weighted, &options)[0]).1 < 4.0);
        assert_eq!(engine.pose(&weighted, &options).unwrap().skipped > 10_000, other == 0.0);
    }
}

fn map_coordinates_and_strided_arrays_change_nothing(engine: &mut Engine) {
    let predicted = Predicted::new(6000, 0.3, 7);
    let (logits, Surface { points, normals, .. }) = (predicted.noisy_logits(1), &predicted.surface);
    let offset = [5e5, -4e6, 1e3];
    let moved: Vec<_> = points.iter().map(|point| minus(point.map(f64::from), offset)).collect();
    // Column-major, with spare columns on both sides, and the rows in reverse.
    let wide = Array2::from_shape_fn((150, 6000), |(column, row)| {
        logits[(5999 - row) * 141 + (column + 137) % 141]
    });
    let (outputs, pairs) = (
        wide.slice(s![4..145, ..;-1]).reversed_axes(),
        predicted.pairs.iter().map(|pair| pair.map(i64::from)),
    );
    let pairs: Vec<_> = pairs.collect();
    for options in [PoseOptions::default(), classic()] {
        let plain = poses(engine, &predicted.with(&logits, &category()), &options)[0];
        let other = poses(
            engine,
            &Predictions::new(&moved, normals, &pairs, outputs, &category()).unwrap(),
            &options,
        )[0];
        assert!(distance(minus(plain.translation, offset), other.translation) < 1e-8);
        assert_eq!(
            (plain.rotation, plain.size, plain.score),
            (other.rotation, other.size, other.score)
        );
    }
}

fn a_batch_equals_its_single_calls(engine: &mut Engine) {
    let mut objects: Vec<_> = (0..19)
        .map(|seed| Predicted::new([3000, 40, 0, 900][seed % 4], 0.2, seed as u64))
        .collect();
    objects[5].pairs[7][1] = 2000;
    let logits: Vec<_> = objects.iter().map(|object| object.logits([20, 45], 0.7)).collect();
    let categories = [
        category(),
        category().regress_right(false).z_right(true),
        Category::new(0.006, [RANGE; 2], [0.1; 3]).up_sym(true),
    ];
    let item = |k: usize| match (k % 5, categories[k % 3].clone().bins(20, 45)) {
        (0 | 1, category) => objects[k].with(&logits[k], &category),
        (_, category) => objects[k].with(&objects[k].values, &category),
    };
    // With five that are empty, more than one group still reaches a GPU.
    let batch: Vec<_> = (0..19).chain(3..9).map(item).collect();
    for options in [PoseOptions::default().seed(3).top(2), classic().subsample(500)] {
        let singles: Vec<_> = batch.iter().map(|item| Engine::cpu().pose(item, &options)).collect();
        assert_eq!(engine.queue().pose_batch(&batch, &options).unwrap().wait().unwrap(), singles);
        assert!(singles[0].as_ref().unwrap().best().is_some() && singles[5].is_err());
        assert_eq!(engine.pose_batch(&[], &options).unwrap(), []);
    }
}

#[test]
fn a_pose_converts_to_its_other_forms() {
    for seed in 0..8 {
        let mapped = Mapped::new(200, 0.0, 0.0, seed);
        let pose =
            Engine::cpu().align(&mapped.coordinates(), &Default::default()).unwrap().results[0];
        let times = |matrix: [[f64; 4]; 4], v| {
            [0, 1, 2].map(|k| dot([matrix[k][0], matrix[k][1], matrix[k][2]], v) + matrix[k][3])
        };
        assert!(
            distance(
                times(pose.matrix(), mapped.coords[0].map(f64::from)),
                mapped.points[0].map(f64::from)
            ) < 1e-6
        );
        assert_eq!([pose.matrix()[3], pose.nocs_rt()[3]], [[0.0, 0.0, 0.0, 1.0]; 2]);
        assert_abs_diff_eq!(dot(pose.nocs_scales(), pose.nocs_scales()), 1.0, epsilon = 1e-12);
        // In NOCS's form, half the scales are a corner of the box.
        let [x, y, z] = pose.nocs_scales().map(|side| 0.5 * side);
        assert!(distance(times(pose.nocs_rt(), [x, -y, z]), pose.corners()[0b101]) < 1e-12);
        let edge = apply(&pose.rotation, [0.0, pose.size[1], 0.0]);
        assert!(distance(minus(pose.corners()[0b010], pose.corners()[0]), edge) < 1e-12);
        crate::assert_same_turn(&pose.rotation, pose.quaternion());
    }
}
