//! Cone voting on generated votes.

use std::f64::consts::PI;

use approx::assert_abs_diff_eq;
use rotvote::{Classic, DirectionOptions, Engine, Mode, PairVotes};

use crate::common::shapes::{apply, turn};
use crate::common::{Random, Scene, cross, degrees_between, dot, unit};
use crate::{assert_refused, modes, views, vote};

on_both!(
    one_direction_is_one_sure_mode,
    a_flat_cloud_gives_both_mirror_images,
    a_line_gives_one_of_its_equals,
    close_directions_are_not_averaged,
    axes_and_angles_at_their_ends_are_exact,
    weights_choose_between_two_directions,
    weights_of_any_size_are_only_ratios,
    unusable_votes_are_skipped_and_bad_ones_named,
    a_cap_picks_the_weaker_mode_or_none,
    opposites_can_be_one_mode,
    normals_vote_as_axes,
    a_known_noise_fixes_the_band,
    equal_mass_lets_narrow_cones_win,
    each_item_of_a_batch_is_the_single_call,
    bad_options_are_named,
);

fn options() -> DirectionOptions {
    DirectionOptions::default()
}

#[track_caller]
fn assert_near(mode: &Mode, truth: [f64; 3], degrees: f64) {
    let error = degrees_between(mode.direction, truth);
    assert!(error < degrees, "{error}° from {truth:?}: {mode:?}");
}

/// Every `step`th vote goes to a second direction, which is returned.
fn divided(step: usize) -> (Scene, [f64; 3]) {
    let (mut scene, mut random) = (Scene::with(3000, 4, 1.0, 0.2), Random::new(4));
    let other = unit(cross(scene.truth, [0.0, 0.6, 0.8]));
    for row in (0..3000).step_by(step) {
        scene.angles[row] = scene.angle(row, other, &mut random, 1.0, 0.2);
    }
    (scene, other)
}

fn one_direction_is_one_sure_mode(engine: &mut Engine) {
    let scene = Scene::new(12_000, 1);
    let [mode] = modes(engine, &scene.votes(), &options().top(2))[..] else {
        panic!("not one mode")
    };
    assert_near(&mode, scene.truth, 0.2);
    assert_abs_diff_eq!(mode.support, 0.5, epsilon = 0.02);
    assert!(!mode.ambiguous && mode.score > 0.4 && mode.score < mode.support, "{mode:?}");
    assert_abs_diff_eq!(dot(mode.direction, mode.direction), 1.0, epsilon = 1e-12);
    assert_eq!(vote(engine, &views(&scene), &options()).unwrap().results, [mode]);
}

fn a_flat_cloud_gives_both_mirror_images(engine: &mut Engine) {
    for degrees in [3f64, 40.0, 90.0] {
        let mut random = Random::new(2);
        let points = random.block(500, [0.3, 0.2, 0.0], &turn([0.0, 0.0, 1.0], 1.0));
        let mut scene = Scene::on(points, 3000, &mut random, 0.0, 0.0);
        let (sin, cos) = degrees.to_radians().sin_cos();
        scene.angles =
            (0..3000).map(|row| scene.angle(row, [cos, 0.0, sin], &mut random, 0.5, 0.3)).collect();

        let mut found = modes(engine, &scene.votes(), &options().top(3));
        found.sort_by(|a, b| a.direction[2].total_cmp(&b.direction[2]));
        assert!(found.len() == 2 && found.iter().all(|mode| mode.ambiguous), "{found:?}");
        assert_near(&found[0], [cos, 0.0, -sin], 0.3);
        assert_near(&found[1], [cos, 0.0, sin], 0.3);
        assert!(modes(engine, &scene.votes(), &options())[0].ambiguous);
    }
}

fn close_directions_are_not_averaged(engine: &mut Engine) {
    for (degrees, noise) in [(2f64, 0.0), (10.0, 0.5)] {
        let (mut scene, mut random) = (Scene::with(4000, 3, noise, 0.2), Random::new(3));
        let other = apply(
            &turn(unit(cross(scene.truth, [0.0, 0.6, 0.8])), degrees.to_radians()),
            scene.truth,
        );
        for row in (0..4000).step_by(2) {
            scene.angles[row] = scene.angle(row, other, &mut random, noise, 0.2);
        }
        let mut found = modes(engine, &scene.votes(), &options().top(2));
        found.sort_by(|a, b| dot(a.direction, other).total_cmp(&dot(b.direction, other)));
        assert_near(&found[0], scene.truth, 0.2);
        assert_near(&found[1], other, 0.2);
        assert!(modes(engine, &scene.votes(), &options())[0].ambiguous);
    }
}

fn a_line_gives_one_of_its_equals(engine: &mut Engine) {
    let found = modes(
        engine,
        &PairVotes::from_axes(&[[2f32, 0.0, 0.0]; 50], &[1f32; 50]).unwrap(),
        &options(),
    );
    assert!(found[0].ambiguous && found[0].standard_error > 1.0, "{found:?}");
    assert_abs_diff_eq!(found[0].direction[0], 1f64.cos(), epsilon = 1e-5);
}

fn axes_and_angles_at_their_ends_are_exact(engine: &mut Engine) {
    let axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    for (angles, truth) in
        [([0.0, PI / 2.0, PI / 2.0], axes[0]), ([-PI / 2.0, 1.5 * PI, PI], [0.0, 0.0, -1.0])]
    {
        assert_near(
            &modes(engine, &PairVotes::from_axes(&axes, &angles).unwrap(), &options())[0],
            truth,
            0.01,
        );
    }
    let scene = Scene::in_one_bin(2000);
    let mode = modes(engine, &scene.votes(), &options())[0];
    assert_near(&mode, scene.truth, 0.01);
    assert!(!mode.ambiguous && mode.score > 0.999, "{mode:?}");
}

fn weights_choose_between_two_directions(engine: &mut Engine) {
    let (scene, other) = divided(3);
    let found = modes(engine, &scene.votes(), &options().top(3));
    assert!(
        found.len() == 2 && !found[0].ambiguous && found[0].score > found[1].score,
        "{found:?}"
    );
    assert_near(&found[0], scene.truth, 0.3);
    assert_near(&found[1], other, 0.4);
    let weights = [5f32, 1.0, 1.0].repeat(1000);
    assert_near(
        &modes(engine, &scene.votes().weights(&weights).unwrap(), &options())[0],
        other,
        0.3,
    );
    assert!(modes(engine, &divided(2).0.votes(), &options())[0].ambiguous);
}

fn weights_of_any_size_are_only_ratios(engine: &mut Engine) {
    let scene = Scene::new(1500, 5);
    let expected = modes(engine, &scene.votes(), &options());
    for weight in [1.0, 1e-300, 5e-324, 1e300] {
        assert_eq!(
            modes(engine, &scene.votes().weights(&[weight; 1500]).unwrap(), &options()),
            expected
        );
    }
}

fn unusable_votes_are_skipped_and_bad_ones_named(engine: &mut Engine) {
    let mut scene = Scene::new(2000, 6);
    let axes: Vec<_> = (0..2000).map(|row| scene.axis(row)).collect();
    let coincident = axes.iter().filter(|&&axis| axis == [0.0; 3]).count();
    let mut weights = vec![2f32; 2000];
    weights[..4].copy_from_slice(&[0.0, f32::NAN, f32::INFINITY, -0.0]);
    scene.angles[4] = f32::NAN;
    let mut run = |angles: &[f32], weights: &[f32]| {
        engine.direction(&PairVotes::from_axes(&axes, angles)?.weights(weights)?, &options())
    };
    let found = run(&scene.angles, &weights).unwrap();
    assert!(coincident > 0 && found.skipped == 5 + coincident, "{found:?}");
    assert_near(&found.results[0], scene.truth, 0.5);

    let nothing = run(&scene.angles, &[0.0; 2000]).unwrap();
    assert_eq!((nothing.best(), nothing.skipped), (None, 2000));
    weights[1700] = -1.0;
    assert_refused(run(&scene.angles, &weights), "weights", Some(1700), "negative");
    assert_refused(run(&[45.0; 2000], &[1.0; 2000]), "angles", Some(0), "degrees");
    assert_eq!(run(&scene.angles, &[1.0; 2000]).unwrap().skipped, 1 + coincident);
    scene.pairs[1999][1] = 1000;
    assert_refused(
        vote(engine, &views(&scene), &options().subsample(1)),
        "pairs",
        Some(1999),
        "index 1000",
    );
    assert_eq!(modes(engine, &Scene::new(0, 1).votes(), &options()), []);
}

fn a_cap_picks_the_weaker_mode_or_none(engine: &mut Engine) {
    let (scene, other) = divided(4);
    for (centre, degrees) in
        [(apply(&turn([1.0, 0.0, 0.0], 0.2), other), 30f64), (other.map(|x| 1e300 * x), 1.0)]
    {
        let found = modes(engine, &scene.votes(), &options().near(centre, degrees.to_radians()));
        assert_near(&found[0], other, 0.5);
    }
    let aside = apply(&turn([1.0, 0.0, 0.0], 0.3), scene.truth);
    let within = 0.5 * degrees_between(aside, scene.truth).to_radians();
    assert_eq!(modes(engine, &scene.votes(), &options().near(aside, within)), []);
}

fn opposites_can_be_one_mode(engine: &mut Engine) {
    let mut scene = Scene::new(3000, 7);
    scene.angles.iter_mut().for_each(|angle| *angle = angle.min(PI as f32 - *angle));
    assert!(modes(engine, &scene.votes(), &options())[0].ambiguous);
    for side in [scene.truth, scene.truth.map(|x| -x)] {
        let found = modes(engine, &scene.votes(), &options().axial(true).near(side, 2.0).top(2));
        assert!(found.len() == 1 && !found[0].ambiguous, "{found:?}");
        assert_near(&found[0], side, 0.4);
        assert_abs_diff_eq!(found[0].support, 0.5, epsilon = 0.04);
    }
}

fn normals_vote_as_axes(engine: &mut Engine) {
    let mut random = Random::new(8);
    let up = random.direction();
    let normals: Vec<_> = (0..3000)
        .map(|i| if i % 20 == 0 { random.blur(up, 0.03) } else { random.direction() })
        .collect();
    let angles = [0f32; 3000];
    let found = modes(engine, &PairVotes::from_axes(&normals, &angles).unwrap(), &options());
    assert_near(&found[0], up, 0.6);
    assert_abs_diff_eq!(found[0].support, 0.05, epsilon = 0.01);
    let strays: Vec<_> = (0..3000).map(|_| random.direction()).collect();
    assert_eq!(modes(engine, &PairVotes::from_axes(&strays, &angles).unwrap(), &options()), []);

    let scene = Scene::new(500, 8);
    let axes: Vec<_> = (0..500).map(|row| scene.axis(row)).collect();
    for options in [options(), options().classic(Classic::default())] {
        let as_axes = modes(engine, &PairVotes::from_axes(&axes, &scene.angles).unwrap(), &options);
        assert_eq!(as_axes, modes(engine, &scene.votes(), &options));
    }
}

fn a_known_noise_fixes_the_band(engine: &mut Engine) {
    let scene = Scene::with(3000, 9, 3.0, 0.0);
    let mode = modes(engine, &scene.votes(), &options().noise(1.5f64.to_radians()))[0];
    assert_near(&mode, scene.truth, 1.0);
    // Three times the stated noise is 1.5 times the real one.
    assert_abs_diff_eq!(mode.support, 0.86, epsilon = 0.03);
}

fn equal_mass_lets_narrow_cones_win(engine: &mut Engine) {
    let mut random = Random::new(10);
    let (narrow, wide) = ([0.0, 0.0, 1.0], [1.0, 0.0, 0.0]);
    let mut cone = |row: usize| {
        let (truth, axis) = if row < 300 {
            (narrow, random.blur(narrow, 0.15))
        } else {
            (wide, random.direction())
        };
        (axis, crate::common::angle_between(axis, truth))
    };
    let (axes, angles): (Vec<_>, Vec<_>) = (0..900).map(&mut cone).unzip();
    let votes = PairVotes::from_axes(&axes, &angles).unwrap();
    assert_near(&modes(engine, &votes, &options())[0], wide, 0.01);
    assert_near(&modes(engine, &votes, &options().equal_mass(true))[0], narrow, 0.01);
}

fn each_item_of_a_batch_is_the_single_call(engine: &mut Engine) {
    // The first is longer than one block sums.
    let mut scenes = [17_000, 0, 700, 40].map(|pairs| Scene::new(pairs, 11));
    scenes[3].pairs[7][0] = -1;
    let (weights, resident) = ([1f32, 3.0].repeat(350), scenes[2].upload(engine));
    let mut votes = scenes.each_ref().map(Scene::votes).to_vec();
    votes.push(resident.votes().weights(&weights).unwrap());
    let options = options().subsample(usize::MAX).top(2);
    let batch = engine.direction_batch(&votes, &options).unwrap();
    assert_eq!(
        batch,
        votes.iter().map(|votes| engine.direction(votes, &options)).collect::<Vec<_>>()
    );
    assert_eq!(batch[0].as_ref().unwrap().results, modes(engine, &votes[0], &options));
    assert_eq!(batch, engine.queue().direction_batch(&votes, &options).unwrap().wait().unwrap());
    let counts: Vec<_> =
        batch.iter().map(|found| Some(found.as_ref().ok()?.results.len())).collect();
    assert_eq!(counts, [Some(1), Some(0), Some(1), None, Some(1)]);
}

fn bad_options_are_named(engine: &mut Engine) {
    let (scene, up) = (Scene::new(100, 12), [0.0, 1.0, 0.0]);
    for (options, name, words) in [
        (options().top(0), "top", "at least 1"),
        (options().near([0.0; 3], 1.0), "near", "not zero"),
        (options().near([f64::NAN, 1.0, 0.0], 1.0), "near", "finite"),
        (options().near(up, 20.0), "within", "radians"),
        (options().near(up, 0.0), "within", "more than 0"),
        (options().noise(2.0), "noise", "radians"),
        (options().noise(f64::NAN), "noise", "NaN"),
        (options().axial(true).classic(Classic::default()), "axial", "only cone voting"),
    ] {
        assert_refused(engine.direction(&scene.votes(), &options), name, None, words);
    }
}
