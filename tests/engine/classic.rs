//! The definition of classic voting, stage by stage.

use std::f64::consts::{FRAC_PI_2, PI};

use approx::assert_abs_diff_eq;
use rotvote::{Classic, DirectionOptions, Engine, PairVotes, Sphere};

use crate::common::{Random, Scene, degrees_between, dot, unit};
use crate::{counted, reference, views, vote, with_counts};

on_both!(
    candidates_follow_the_formula,
    special_axes_and_angles_follow_the_formula,
    counts_equal_a_plain_loop_at_any_tolerance,
    counts_follow_the_cosine_test,
    counts_ignore_length_and_unusable_directions,
    the_fused_job_equals_its_stages,
    finds_the_direction_among_outliers,
    the_end_angles_point_along_and_against_the_axis,
    a_tie_goes_to_the_lowest_index_and_is_ambiguous,
    a_flat_cloud_and_a_cube_are_ambiguous,
    random_angles_still_get_the_highest_count,
    every_vote_in_one_bin_is_counted,
    no_count_is_no_consensus,
);

fn candidates_follow_the_formula(engine: &mut Engine) {
    let scene = Scene::new(700, 1);
    for steps in [1, 35, 72] {
        let candidates = engine.candidates(&scene.votes(), steps).unwrap();
        assert_eq!(candidates.shape(), [700, steps, 3]);
        assert_eq!(candidates.device_address().is_some(), engine.device() != rotvote::Device::Cpu);
        let expected = (0..700).flat_map(|row| {
            reference::candidates(scene.axis(row), scene.angles[row].into(), steps)
        });
        for (got, expected) in candidates.to_vec::<[f32; 3]>().unwrap().into_iter().zip(expected) {
            assert_abs_diff_eq!(got.map(f64::from)[..], expected[..], epsilon = 1e-6);
        }
    }
}

fn special_axes_and_angles_follow_the_formula(engine: &mut Engine) {
    let right = f64::from(FRAC_PI_2 as f32);
    let axes = [
        [1.0, 0.0, 0.0],
        [-2.0, 0.0, 0.0],
        [1.0, 1e-8, 0.0],
        [1.0, 0.0, 1e-5],
        [0.0, 3.0, 0.0],
        [0.0, 0.0, -1.0],
        [1e30, 2e30, 0.0],
        [0.0, 2e-7, 0.0],
    ];
    for axis in axes {
        let (points, angles) = ([axis, [0.0; 3]], [0.0, FRAC_PI_2, right, PI, 1e-4, PI - 1e-4]);
        let votes = PairVotes::new(&points, &[[0u8, 1]; 6], &angles).unwrap();
        let got = engine.candidates(&votes, 7).unwrap().to_vec::<[f32; 3]>().unwrap();
        let expected = angles.iter().flat_map(|&angle| reference::candidates(axis, angle, 7));
        for (got, expected) in got.into_iter().zip(expected) {
            assert_abs_diff_eq!(got.map(f64::from)[..], expected[..], epsilon = 1e-6);
        }
    }
}

/// Random directions, and those on the lookup grid's seams: the axes, the diagonals and the planes.
fn awkward_directions(random: &mut Random) -> Vec<[f64; 3]> {
    let lattice =
        (1..125).map(|i| [i % 5, i / 5 % 5, i / 25].map(|k| [0.0, 1.0, -1.0, 0.5, -1e-9][k]));
    let mut directions: Vec<_> = lattice.map(unit).collect();
    for i in 0..1500 {
        let mut direction = random.direction();
        if i % 3 == 0 {
            direction[i / 3 % 3] = 0.0;
        }
        directions.push(unit(direction));
    }
    directions
}

fn counts_equal_a_plain_loop_at_any_tolerance(engine: &mut Engine) {
    let mut random = Random::new(2);
    let own = awkward_directions(&mut random);
    let clustered: Vec<_> = own.iter().map(|d| [d[0] * 0.02, d[1] * 0.02, 1.0]).collect();
    let mut spheres = [2, 480, 5000].map(|points| Sphere::fibonacci(points).unwrap()).to_vec();
    spheres.extend(
        [&own[..], &clustered, &own[..1]].map(|points| Sphere::from_points(points).unwrap()),
    );

    for sphere in &spheres {
        for degrees in [0.01, 1.5, 20.0, 90.0, 179.0, 180.0] {
            let tolerance = f64::to_radians(degrees);
            let mut directions = awkward_directions(&mut random);
            // Directions at the very edge of a cap are the ones that a tight table would lose.
            let edge =
                |point| reference::candidates(point, tolerance * (1.0 - 1e-4 * random.unit()), 5);
            directions.extend(sphere.points().take(300).flat_map(edge));
            let directions: Vec<_> = directions.iter().map(|d| d.map(|x| x as f32)).collect();
            let counts = engine
                .sphere_counts(&directions, sphere, tolerance)
                .unwrap()
                .to_vec::<u32>()
                .unwrap();
            assert!(
                counts == reference::counts(&directions, sphere, tolerance),
                "{sphere:?} at {degrees}°"
            );
            assert!(counts[0] > 0);
        }
    }
}

fn counts_follow_the_cosine_test(engine: &mut Engine) {
    let mut random = Random::new(3);
    let directions: Vec<_> = (0..5000).map(|_| random.direction()).collect();
    for tolerance in [0.03, 0.5, 2.0] {
        let counts = engine.sphere_counts(&directions, &Sphere::default(), tolerance).unwrap();
        for (count, point) in
            counts.to_vec::<u32>().unwrap().into_iter().zip(Sphere::default().points())
        {
            let within = |angle: f64| {
                directions.iter().filter(|&&d| dot(d, point) > angle.cos()).count() as u32
            };
            assert!((within(tolerance - 1e-6)..=within(tolerance + 1e-6)).contains(&count));
        }
    }
}

fn counts_ignore_length_and_unusable_directions(engine: &mut Engine) {
    let sphere = Sphere::from_points(&[[0.0, 5.0, 0.0], [0.0, -1.0, 0.0]]).unwrap();
    let up = [1.0, 1e-3, 7.0, 1e30].map(|y| [0.0f32, y, 0.0]);
    let unusable = [0.0, 1e-9, f32::NAN, f32::INFINITY].map(|y| [0.0, y, 0.0]);
    for tolerance in [0.01, 3.0] {
        let counts = engine.sphere_counts(&[up, unusable].concat(), &sphere, tolerance).unwrap();
        assert_eq!(counts.to_vec::<u32>().unwrap(), [4, 0]);
    }
}

fn the_fused_job_equals_its_stages(engine: &mut Engine) {
    let scene = Scene::new(3000, 4);
    // On a GPU these keep the table and the counts, only the counts, and neither in shared memory.
    for (points, degrees, steps, keep) in
        [(480, 1.5, 72, 1000), (18_335, 1.5, 35, 3000), (70_000, 0.6, 1100, 37)]
    {
        let (sphere, tolerance) = (Sphere::fibonacci(points).unwrap(), f64::to_radians(degrees));
        let pairs = engine.subsample(&scene.pairs, keep, 9).unwrap();
        let angles = engine.subsample(&scene.angles, keep, 9).unwrap();
        let candidates = engine
            .candidates(&PairVotes::new(&scene.points, &pairs, &angles).unwrap(), steps)
            .unwrap();
        let counts =
            engine.sphere_counts(&candidates, &sphere, tolerance).unwrap().to_vec::<u32>().unwrap();

        let classic = Classic::default().steps(steps).sphere(sphere.clone()).tolerance(tolerance);
        let found =
            vote(engine, &views(&scene), &with_counts(classic).subsample(keep).seed(9)).unwrap();
        assert!(found.counts.as_ref() == Some(&counts), "{sphere:?}");
        assert_eq!(found.drawn, keep);
        let winner = counts.iter().position(|count| Some(count) == counts.iter().max()).unwrap();
        assert_eq!(found.best().unwrap().direction, sphere.points().nth(winner).unwrap());
    }
}

fn dense() -> DirectionOptions {
    with_counts(Classic::default().sphere(Sphere::fibonacci(18_335).unwrap()))
}

fn finds_the_direction_among_outliers(engine: &mut Engine) {
    for seed in 0..3 {
        let scene = Scene::new(20_000, seed);
        let found = engine.direction(&scene.votes(), &dense()).unwrap();
        let mode = found.best().unwrap();
        assert!(degrees_between(mode.direction, scene.truth) < 2.0, "{mode:?}");
        assert!(!mode.ambiguous && mode.score > 0.05 && mode.score < 0.5, "{mode:?}");
        assert_ne!(
            found.counts,
            engine.direction(&scene.votes(), &dense().seed(1)).unwrap().counts
        );
    }
}

fn the_end_angles_point_along_and_against_the_axis(engine: &mut Engine) {
    let points = [[0.0f32, 2.0, 0.0], [0.0, 1.0, 0.0]];
    for (angle, y) in [(0.0, 1.0), (std::f32::consts::PI, -1.0)] {
        let found =
            vote(engine, &[(&points).into(), (&[0u32, 1]).into(), (&[angle]).into()], &counted())
                .unwrap();
        assert_eq!(found.best().unwrap().direction, [0.0, y, 0.0]);
    }
}

fn a_tie_goes_to_the_lowest_index_and_is_ambiguous(engine: &mut Engine) {
    let mut directions = vec![[1.0, 0.0, 0.0]; 3000];
    (directions[1500], directions[2999]) = ([0.0, -1.0, 0.0], [0.0, 1.0, 0.0]);
    let options = with_counts(Classic::default().sphere(Sphere::from_points(&directions).unwrap()));
    let points = [[0.0f32, 2.0, 0.0], [0.0, 1.0, 0.0]];
    let found =
        vote(engine, &[(&points).into(), (&[0u32, 1, 1, 0]).into(), (&[0f32; 2]).into()], &options)
            .unwrap();
    assert_eq!(
        found.best().map(|mode| (mode.direction, mode.ambiguous)),
        Some(([0.0, -1.0, 0.0], true))
    );
}

fn a_flat_cloud_and_a_cube_are_ambiguous(engine: &mut Engine) {
    // Right angles to pairs in the plane y = 0 fit +y and -y alike.
    let mut flat = Scene::new(2000, 5);
    flat.points.iter_mut().for_each(|point| point[1] = 0.0);
    flat.angles.fill(FRAC_PI_2 as f32);
    let mode = *vote(engine, &views(&flat), &counted().classic(Classic::default().steps(360)))
        .unwrap()
        .best()
        .unwrap();
    assert!(mode.direction[1].abs() == 1.0 && mode.ambiguous, "{mode:?}");

    // Right angles to a cube's edges fit each of its six faces.
    let corners: Vec<[f32; 3]> =
        (0..8).map(|i| [i & 1, i >> 1 & 1, i >> 2].map(|bit| bit as f32)).collect();
    let edges: Vec<[u8; 2]> = (0..8).flat_map(|i| [1, 2, 4].map(|bit| [i, i ^ bit])).collect();
    let arrays = [(&corners).into(), (&edges).into(), (&[FRAC_PI_2; 24]).into()];
    let mode = *vote(engine, &arrays, &dense()).unwrap().best().unwrap();
    assert!(mode.direction.iter().any(|x| x.abs() > 0.999) && mode.ambiguous, "{mode:?}");
}

fn random_angles_still_get_the_highest_count(engine: &mut Engine) {
    let scene = Scene::with(5000, 6, 0.0, 1.0);
    let candidates = engine.candidates(&scene.votes(), 72).unwrap().to_vec().unwrap();
    let expected = reference::counts(&candidates, &Sphere::default(), 1.5f64.to_radians());
    let found = engine.direction(&scene.votes(), &counted()).unwrap();
    assert!(
        found.best().is_some_and(|mode| mode.ambiguous && mode.score < 0.03),
        "{:?}",
        found.best()
    );
    assert_eq!(found.counts.unwrap(), expected);
}

fn every_vote_in_one_bin_is_counted(engine: &mut Engine) {
    for (points, degrees) in [(480, 1.5), (18_335, 0.5), (70_000, 0.2)] {
        let classic = Classic::default()
            .sphere(Sphere::fibonacci(points).unwrap())
            .tolerance(f64::to_radians(degrees));
        let found =
            engine.direction(&Scene::in_one_bin(2000).votes(), &with_counts(classic)).unwrap();
        assert_eq!(
            found.best().map(|mode| (mode.direction, mode.score)),
            Some(([0.0, 1.0, 0.0], 1.0))
        );
        let counts = found.counts.unwrap();
        assert_eq!((counts[0], counts.iter().sum()), (144_000, 144_000));
    }
}

fn no_count_is_no_consensus(engine: &mut Engine) {
    let elsewhere = Classic::default().sphere(Sphere::from_points(&[1.0, 0.0, 0.0]).unwrap());
    let found = engine.direction(&Scene::in_one_bin(100).votes(), &with_counts(elsewhere)).unwrap();
    assert_eq!(
        (found.best(), found.drawn, found.skipped, &found.counts),
        (None, 100, 0, &Some(vec![0]))
    );
}
