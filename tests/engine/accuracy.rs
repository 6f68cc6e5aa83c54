//! Errors over many trials. These are too slow for compute-sanitizer. `--nocapture` shows the figures.

use std::f64::consts::PI;

use rotvote::{Device, DirectionOptions, Engine, Mode, PlaneOptions, RotationOptions};

use crate::common::shapes::{Matched, apply, degrees_apart, turn};
use crate::common::{Random, Scene, cross, data_for, degrees_between, median, scans, unit};
use crate::{modes, planes, rotations};

on_both!(
    directions_on_real_scans,
    the_standard_error_is_honest,
    two_directions_twenty_degrees_apart,
    random_angles_are_no_consensus,
    rotations_among_many_outliers,
    shuffled_matches_are_no_consensus,
    clouds_without_a_plane_are_no_consensus,
);

type Cloud = Vec<[f32; 3]>;
/// From a uniform number to an angle.
type Law = fn(f64) -> f64;
type Source = fn(&mut Random) -> [f64; 3];

fn real_clouds(engine: &Engine) -> Option<Vec<Cloud>> {
    data_for(engine.device() != Device::Cpu, "scans").map(|folder| scans(&folder))
}

/// 10,000 votes on each cloud in turn.
fn scenes(clouds: &[Cloud], trials: u64, noise: f64, outliers: f64) -> impl Iterator<Item = Scene> {
    let scene = move |(seed, cloud): (u64, &Cloud)| {
        Scene::on(cloud.clone(), 10_000, &mut Random::new(seed), noise, outliers)
    };
    (0..trials).zip(clouds.iter().cycle()).map(scene)
}

fn best(engine: &mut Engine, scene: &Scene) -> Option<Mode> {
    modes(engine, &scene.votes(), &DirectionOptions::default()).pop()
}

fn directions_on_real_scans(engine: &mut Engine) {
    let Some(clouds) = real_clouds(engine) else { return };
    let mut errors = |trials, noise, outliers| {
        let error = |scene: Scene| {
            best(engine, &scene).map_or(180.0, |mode| degrees_between(mode.direction, scene.truth))
        };
        let mut errors: Vec<_> = scenes(&clouds, trials, noise, outliers).map(error).collect();
        errors.sort_by(f64::total_cmp);
        let (middle, near) = (median(errors.clone()), errors.partition_point(|&error| error < 1.0));
        println!(
            "noise {noise}°, outliers {outliers}: median {middle:.5}°, worst {:.5}°, {near} of {trials} within 1°",
            errors[errors.len() - 1]
        );
        errors
    };
    assert!(errors(48, 0.0, 0.0)[47] < 0.01 && errors(48, 0.0, 0.5)[47] < 0.01);
    assert!(median(errors(100, 2.0, 0.5)) <= 0.1);
    assert!(errors(100, 2.0, 0.95)[89] < 1.0);
    // The error follows the noise, with the same settings.
    for noise in [0.2, 8.0] {
        let errors = errors(48, noise, 0.5);
        assert!(errors[24] < 0.05 * noise && errors[47] < 0.15 * noise);
    }
}

fn the_standard_error_is_honest(engine: &mut Engine) {
    let Some(clouds) = real_clouds(engine) else { return };
    for (trials, noise, outliers) in [(1000, 2.0, 0.5), (100, 0.2, 0.9), (100, 8.0, 0.0)] {
        let (mut seen, mut reported) = (0.0, 0.0);
        for scene in scenes(&clouds, trials, noise, outliers) {
            let mode = best(engine, &scene).unwrap();
            seen += degrees_between(mode.direction, scene.truth).powi(2);
            reported += mode.standard_error.to_degrees().powi(2);
        }
        let ratio = f64::sqrt(seen / reported);
        println!(
            "noise {noise}°, outliers {outliers}: the RMS error is {ratio:.2} standard errors"
        );
        assert!((0.7..1.4).contains(&ratio));
    }
}

fn two_directions_twenty_degrees_apart(engine: &mut Engine) {
    let Some(clouds) = real_clouds(engine) else { return };
    let (mut random, mut both) = (Random::new(1), 0);
    for mut scene in scenes(&clouds, 100, 2.0, 0.4) {
        let other = apply(
            &turn(unit(cross(scene.truth, random.direction())), 20f64.to_radians()),
            scene.truth,
        );
        for row in (0..10_000).filter(|row| row % 5 < 2) {
            scene.angles[row] = scene.angle(row, other, &mut random, 2.0, 0.4);
        }
        let found = modes(engine, &scene.votes(), &DirectionOptions::default().top(2));
        let is_found = |&truth: &[f64; 3]| {
            found.iter().any(|mode| degrees_between(mode.direction, truth) < 2.0)
        };
        both += u32::from([scene.truth, other].iter().all(is_found));
    }
    println!("both directions were found in {both} of 100");
    assert!(both >= 95);
}

fn random_angles_are_no_consensus(engine: &mut Engine) {
    let mut random = Random::new(2);
    let mut blocks = |size| {
        (0..10)
            .map(|_| {
                let rows = random.rotation();
                random.block(1000, size, &rows)
            })
            .collect()
    };
    let mut kinds: Vec<(_, Vec<Cloud>)> =
        vec![("thin", blocks([1.0, 0.01, 0.01])), ("flat", blocks([1.0, 1.0, 0.0]))];
    kinds.extend(real_clouds(engine).map(|clouds| ("real", clouds)));
    let laws: [(_, Law); 3] = [
        ("uniform", |x| PI * x),
        ("of random directions", |x| (2.0 * x - 1.0).acos()),
        ("in 36 bins", |x| (36.0 * x).floor() * PI / 35.0),
    ];
    for (kind, clouds) in &kinds {
        for (law, angle) in laws {
            let answers = |mut scene: Scene| {
                scene.angles.fill_with(|| angle(random.unit()) as f32);
                best(engine, &scene)
            };
            let invented = scenes(clouds, 100, 0.0, 1.0).filter_map(answers).count();
            println!("{kind} clouds, angles {law}: {invented} answers in 100");
            assert!(invented <= 3);
        }
    }
}

fn rotations_among_many_outliers(engine: &mut Engine) {
    for (rows, outliers, trials, limit) in [(100_000, 0.99, 21, 0.07), (1_000_000, 0.999, 5, 0.3)] {
        let error = |seed| {
            let matched = Matched::new(rows, outliers, seed);
            degrees_apart(
                &rotations(engine, &matched.matches(), &RotationOptions::default())[0].rotation,
                &matched.truth,
            )
        };
        let error = median((0..trials).map(error).collect());
        println!("{rows} matches, outliers {outliers}: median {error:.3}°");
        assert!(error <= limit);
    }
}

fn shuffled_matches_are_no_consensus(engine: &mut Engine) {
    let mut random = Random::new(3);
    let kinds: [Source; 4] = [
        Random::direction,
        |random| unit([random.normal(), random.normal(), 0.0]),
        |random| unit(random.blur([0.0, 0.0, 1.0], 0.3)),
        |random| turn([1.0, 0.0, 0.0], 0.0)[random.below(3)],
    ];
    for (vector, rows) in
        kinds.into_iter().flat_map(|kind| [300, 3000, 30_000].map(|rows| (kind, rows)))
    {
        for _ in 0..8 {
            let matched = Matched::with(random.rotation(), rows, 0.01, 0.0, &mut random, vector)
                .shuffled(&mut random);
            assert_eq!(rotations(engine, &matched.matches(), &RotationOptions::default()), []);
        }
    }
}

fn clouds_without_a_plane_are_no_consensus(engine: &mut Engine) {
    let mut random = Random::new(4);
    let kinds: [(_, Source); 5] = [
        ("a full box", |random| [1.0, 0.8, 0.6].map(|side| side * random.unit())),
        ("a blob", |random| random.blur([1.0; 3], 0.3)),
        ("a ball", |random| random.direction()),
        ("a pole", |random| {
            let along = random.unit();
            random.blur([along, 1.0, 1.0], 0.005)
        }),
        ("a pole in clutter", |random| {
            let place = [0; 3].map(|_| random.unit());
            if random.unit() < 0.5 { place } else { random.blur([place[0], 0.5, 0.5], 0.005) }
        }),
    ];
    for (kind, point) in kinds {
        let invented = (0..40).filter(|trial| {
            let (rows, count) = (random.rotation(), [300, 5000][trial % 2]);
            let points: Vec<_> = (0..count).map(|_| apply(&rows, point(&mut random))).collect();
            !planes(engine, &points, &PlaneOptions::default()).is_empty()
        });
        let invented = invented.count();
        println!("{kind}: {invented} planes in 40");
        assert!(invented <= 1, "{kind}");
    }
}
