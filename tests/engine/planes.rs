//! The planes of generated clouds.

use approx::assert_abs_diff_eq;
use rotvote::{Classic, Engine, Plane, PlaneOptions, Sphere, View};

use crate::{assert_refused, planes};

use crate::common::{Random, cross, degrees_between, dot, unit};

on_both!(
    a_plane_is_found_among_clutter_and_holes,
    an_exact_plane_is_exact,
    map_coordinates_give_the_same_plane,
    a_room_gives_its_floor_and_walls,
    a_cap_picks_a_wall,
    the_mask_and_the_band_agree,
    the_offset_follows_the_largest_layer,
    a_road_is_parted_from_its_verges,
    levels_of_depth_are_no_planes,
    shelves_are_not_one_slab,
    equal_planes_are_ambiguous,
    bad_options_are_named,
    holes_or_one_point_are_no_consensus,
    each_cloud_of_a_batch_is_the_single_call,
);

/// 60% of the points lie within 2 mm of `normal · x + offset = 0`; the others are on the origin's side.
fn cloud(random: &mut Random, normal: [f64; 3], offset: f64) -> Vec<[f64; 3]> {
    let e = unit(cross(normal, random.direction()));
    let f = cross(normal, e);
    let point = |_| {
        let (a, b) = (random.unit() - 0.5, random.unit() - 0.5);
        let height =
            if random.unit() < 0.6 { 0.002 * random.normal() } else { 0.5 * random.unit() };
        [0, 1, 2].map(|k| a * e[k] + b * f[k] + (height - offset) * normal[k])
    };
    (0..5000).map(point).collect()
}

fn best<'a>(engine: &mut Engine, points: impl Into<View<'a>>) -> Plane {
    planes(engine, points, &PlaneOptions::default().subsample(4000))[0]
}

fn a_plane_is_found_among_clutter_and_holes(engine: &mut Engine) {
    let mut random = Random::new(1);
    for holes in [0, 0, 5000, 45_000] {
        let normal = random.direction();
        let mut points = cloud(&mut random, normal, 1.2);
        points.extend(std::iter::repeat_n([if holes == 5000 { 0.0 } else { f64::NAN }; 3], holes));
        let plane = best(engine, &points);
        assert!(degrees_between(plane.normal, normal) < 0.1 && !plane.ambiguous, "{plane:?}");
        assert_abs_diff_eq!(plane.offset, 1.2, epsilon = 0.001);
    }
}

fn an_exact_plane_is_exact(engine: &mut Engine) {
    for (y, side) in [(1.5, -1.0), (-1.5, 1.0)] {
        let points: Vec<_> = (0..400).map(|i| [(i % 20) as f32, y, (i / 20) as f32]).collect();
        for options in
            [PlaneOptions::default(), PlaneOptions::default().classic(Classic::default())]
        {
            let plane = planes(engine, &points, &options)[0];
            assert!(
                degrees_between(plane.normal, [0.0, side, 0.0]) < 1e-4 && !plane.ambiguous,
                "{plane:?}"
            );
            assert_abs_diff_eq!(plane.offset, 1.5, epsilon = 1e-5);
            assert_eq!(plane.support, 1.0);
        }
    }
}

fn map_coordinates_give_the_same_plane(engine: &mut Engine) {
    let shift = [665_171.0, 5_648_298.0, 230.0];
    let centred = cloud(&mut Random::new(2), [0.6, 0.0, 0.8], 1.0);
    let shifted: Vec<_> =
        centred.iter().map(|point| [0, 1, 2].map(|k| point[k] + shift[k])).collect();
    let (near, far) = (best(engine, &centred), best(engine, &shifted));
    assert_abs_diff_eq!(dot(near.normal, far.normal).abs(), 1.0, epsilon = 1e-10);
    let distance = |plane: Plane, point| (dot(plane.normal, point) + plane.offset).abs();
    assert_abs_diff_eq!(distance(far, shift), distance(near, [0.0; 3]), epsilon = 1e-4);
}

/// Rectangles with 3 mm of noise, each as a number of points, a corner and a size.
fn rectangles(parts: &[(usize, [f64; 3], [f64; 3])]) -> Vec<[f64; 3]> {
    let mut random = Random::new(4);
    let mut point = |corner: [f64; 3], size: [f64; 3]| {
        let exact = [0, 1, 2].map(|k| corner[k] + size[k] * random.unit());
        random.blur(exact, 0.003)
    };
    parts
        .iter()
        .flat_map(|&(count, corner, size)| {
            (0..count).map(|_| point(corner, size)).collect::<Vec<_>>()
        })
        .collect()
}

/// A floor at z = −1, walls at x = 2 and y = 3, and clutter.
fn room() -> Vec<[f64; 3]> {
    rectangles(&[
        (3000, [-2.0, -1.0, -1.0], [4.0, 4.0, 0.0]),
        (1500, [2.0, -1.0, -1.0], [0.0, 4.0, 2.5]),
        (700, [-2.0, 3.0, -1.0], [4.0, 0.0, 2.5]),
        (800, [-2.0, -1.0, -1.0], [4.0, 4.0, 2.5]),
    ])
}

#[track_caller]
fn assert_is(plane: &Plane, normal: [f64; 3], offset: f64) {
    assert!(
        degrees_between(plane.normal, normal) < 0.1 && (plane.offset - offset).abs() < 0.002,
        "{plane:?}"
    );
}

fn a_room_gives_its_floor_and_walls(engine: &mut Engine) {
    let found = planes(engine, &room(), &PlaneOptions::default().top(4));
    assert!(found.len() == 3 && found.iter().all(|plane| !plane.ambiguous), "{found:?}");
    assert_is(&found[0], [0.0, 0.0, 1.0], 1.0);
    assert_is(&found[1], [-1.0, 0.0, 0.0], 2.0);
    assert_is(&found[2], [0.0, -1.0, 0.0], 3.0);
}

fn a_cap_picks_a_wall(engine: &mut Engine) {
    let near = |direction| PlaneOptions::default().near(direction, 0.3);
    assert_is(&planes(engine, &room(), &near([1.0, 0.1, 0.1]))[0], [-1.0, 0.0, 0.0], 2.0);
    assert_eq!(planes(engine, &room(), &near([1.0; 3])), []);
}

fn the_mask_and_the_band_agree(engine: &mut Engine) {
    let mut points = room();
    points[0][1] = f64::NAN;
    for (options, band) in
        [(PlaneOptions::default(), 0.012), (PlaneOptions::default().band(0.05), 0.05)]
    {
        let plane = planes(engine, &points, &options)[0];
        assert_abs_diff_eq!(plane.band, band, epsilon = 0.002);
        assert_abs_diff_eq!(plane.centre[..], [0.0, 1.0, -1.0][..], epsilon = 0.08);
        let mask = engine.plane_inliers(&points, &plane).unwrap().to_vec::<u8>().unwrap();
        let inside = |&point: &[f64; 3]| {
            u8::from((dot(plane.normal, point) + plane.offset).abs() < plane.band)
        };
        assert!(mask == points.iter().map(inside).collect::<Vec<_>>());
        let share = mask.iter().map(|&flag| f64::from(flag)).sum::<f64>() / 5999.0;
        assert!(share > 0.499 && (share - plane.support).abs() < 1e-3, "{share}: {plane:?}");
    }
    // The first is a hole, although the plane goes through it.
    let grid: Vec<_> = (0..100).map(|i| [(i % 10) as f32, 0.0, (i / 10) as f32]).collect();
    let plane = best(engine, &grid);
    assert_eq!(engine.plane_inliers(&grid[..2], &plane).unwrap().to_vec::<u8>().unwrap(), [0, 1]);
    assert_refused(engine.plane_inliers(&grid, &Plane::default()), "plane", None, "unit normal");
    let mut negative = plane;
    negative.band = -1.0;
    assert_refused(engine.plane_inliers(&grid, &negative), "plane", None, "band");
}

fn both_methods() -> [PlaneOptions; 2] {
    let dense = Classic::default().sphere(Sphere::fibonacci(18_335).unwrap());
    [PlaneOptions::default(), PlaneOptions::default().subsample(3000).classic(dense)]
}

fn the_offset_follows_the_largest_layer(engine: &mut Engine) {
    let floor = (3000, [-2.0, 1.0, -2.0], [4.0, 0.0, 4.0]);
    let mut points = rectangles(&[floor, (800, [0.0, 0.4, 0.0], [0.2, 0.0, 0.2])]);
    points.extend([[0.0; 3]; 1000]);
    for options in both_methods() {
        let plane = planes(engine, &points, &options)[0];
        assert!(
            plane.normal[1] < -0.999 && (plane.offset - 1.0).abs() < 0.01 && !plane.ambiguous,
            "{plane:?}"
        );
    }
}

fn a_road_is_parted_from_its_verges(engine: &mut Engine) {
    let road = (3000, [-10.0, -3.0, -1.7], [20.0, 6.0, 0.0]);
    let verges = [
        (1200, [-10.0, 3.0, -1.62], [20.0, 5.0, 0.1]),
        (1200, [-10.0, -8.0, -1.88], [20.0, 5.0, 0.1]),
    ];
    let points = rectangles(&[road, verges[0], verges[1]]);
    for options in [PlaneOptions::default(), PlaneOptions::default().band(0.03)] {
        assert_is(&planes(engine, &points, &options)[0], [0.0, 0.0, 1.0], 1.7);
    }
}

fn levels_of_depth_are_no_planes(engine: &mut Engine) {
    for (step, tilt) in [(0.01, 0.017), (0.02, 0.035)] {
        let mut wall = rectangles(&[(5000, [-0.5, -0.5, 3.003], [1.0, 1.0, 0.0])]);
        wall.iter_mut().for_each(|[x, _, z]| *z = ((*z + tilt * *x) / step).round() * step);
        let found = planes(engine, &wall, &PlaneOptions::default().top(2));
        assert!(found.len() == 1 && found[0].support > 0.99, "{found:?}");
        assert!(degrees_between(found[0].normal, unit([tilt, 0.0, -1.0])) < 0.3, "{found:?}");
    }
}

fn shelves_are_not_one_slab(engine: &mut Engine) {
    let heights = [1.0, 1.1, 1.2];
    let shelves = rectangles(&heights.map(|y| (1500, [-2.0, y, -2.0], [4.0, 0.0, 4.0])));
    let mut found = planes(engine, &shelves, &PlaneOptions::default().top(3));
    found.sort_by(|a, b| a.offset.total_cmp(&b.offset));
    assert!(found.len() == 3 && found.iter().all(|shelf| shelf.ambiguous), "{found:?}");
    found
        .iter()
        .zip(heights)
        .for_each(|(shelf, height)| assert_is(shelf, [0.0, -1.0, 0.0], height));
}

fn equal_planes_are_ambiguous(engine: &mut Engine) {
    let side = |y| (2000, [-2.0, y, -2.0], [4.0, 0.0, 4.0]);
    for options in both_methods() {
        let plane = planes(engine, &rectangles(&[side(1.0), side(-1.5)]), &options)[0];
        assert!(plane.ambiguous && plane.normal[1].abs() > 0.999, "{plane:?}");
    }
    let face = |i: usize| {
        let face = [
            (i % 2) as f32 - 0.5,
            (i / 6 % 15) as f32 / 15.0 - 0.47,
            (i / 90) as f32 / 15.0 - 0.47,
        ];
        [0, 1, 2].map(|k| face[(k + i / 2) % 3])
    };
    let cube: Vec<_> = (0..1350).map(face).collect();
    let found = planes(engine, &cube, &PlaneOptions::default().top(6));
    assert!(
        found.len() == 6
            && found.iter().all(|face| face.ambiguous && (face.offset - 0.5).abs() < 1e-4),
        "{found:?}"
    );

    let line: Vec<_> = (0..50).map(|i| [i as f32, 1.0, 2.0]).collect();
    let [cones, classic] = both_methods().map(|options| planes(engine, &line, &options));
    assert!(
        cones.is_empty() && classic[0].ambiguous && classic[0].normal[0].abs() < 0.03,
        "{classic:?}"
    );
}

fn bad_options_are_named(engine: &mut Engine) {
    for (options, name, words) in [
        (PlaneOptions::default().band(0.0), "band", "expected a length"),
        (PlaneOptions::default().band(f64::NAN), "band", "NaN"),
        (PlaneOptions::default().top(0), "top", "at least 1"),
        (
            PlaneOptions::default().near([1.0; 3], 0.1).classic(Classic::default()),
            "near",
            "only cone voting",
        ),
    ] {
        assert_refused(engine.plane(&[1f32; 9], &options), name, None, words);
    }
}

fn holes_or_one_point_are_no_consensus(engine: &mut Engine) {
    for points in [vec![[f32::NAN; 3]; 100], vec![[1.0; 3]], vec![[1.0; 3]; 100]] {
        let found = engine.plane(&points, &PlaneOptions::default().subsample(500)).unwrap();
        assert_eq!((found.best(), found.drawn, found.skipped), (None, 500, 500));
    }
}

fn each_cloud_of_a_batch_is_the_single_call(engine: &mut Engine) {
    let mut random = Random::new(3);
    let [a, b] = [[1.0, 0.0, 0.0], [0.0, 0.0, -1.0]].map(|normal| cloud(&mut random, normal, 0.7));
    let b = engine.upload(&b).unwrap();
    let clouds = [(&a).into(), (&[0f32; 4]).into(), (&[0f32; 0]).into(), View::from(&b)];
    let classic = Classic::default().tolerance(0.1).keep_counts(true);
    for options in [
        PlaneOptions::default().subsample(2000).top(2),
        PlaneOptions::default().subsample(2000).classic(classic),
    ] {
        let batch = engine.plane_batch(&clouds, &options).unwrap();
        assert_eq!(batch, clouds.map(|cloud| engine.plane(cloud, &options)));
        assert_eq!(batch, clouds.map(|cloud| engine.queue().plane(cloud, &options)?.wait()));
        let counts: Vec<_> =
            batch.iter().map(|found| Some(found.as_ref().ok()?.results.len())).collect();
        assert_eq!(counts, [Some(1), None, Some(0), Some(1)]);
    }
}
