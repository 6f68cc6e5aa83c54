//! The dominant plane of generated clouds.

use approx::assert_abs_diff_eq;
use rotvote::{Classic, Engine, Plane, PlaneOptions, View};

use crate::common::{Random, cross, degrees_between, dot, unit};

on_both!(
    a_plane_is_found_among_clutter_and_holes,
    an_exact_plane_is_exact,
    map_coordinates_give_the_same_plane,
    a_line_and_a_cube_are_ambiguous,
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
    *engine.plane(points, &PlaneOptions::default().pairs(4000)).unwrap().best().unwrap()
}

fn a_plane_is_found_among_clutter_and_holes(engine: &mut Engine) {
    let mut random = Random::new(1);
    for holes in [0, 0, 5000, 45_000] {
        let normal = random.direction();
        let mut points = cloud(&mut random, normal, 1.2);
        points.extend(std::iter::repeat_n([f64::NAN; 3], holes));
        let plane = best(engine, &points);
        assert!(degrees_between(plane.normal, normal) < 2.0 && !plane.ambiguous, "{plane:?}");
        assert_abs_diff_eq!(plane.offset, 1.2, epsilon = 0.01);
    }
}

fn an_exact_plane_is_exact(engine: &mut Engine) {
    for (y, side) in [(1.5, -1.0), (-1.5, 1.0)] {
        let points: Vec<_> = (0..400).map(|i| [(i % 20) as f32, y, (i / 20) as f32]).collect();
        let found =
            engine.plane(&points, &PlaneOptions::default().classic(Classic::default())).unwrap();
        let plane = found.best().unwrap();
        assert_eq!((plane.normal, plane.offset, plane.ambiguous), ([0.0, side, 0.0], 1.5, false));
    }
}

fn map_coordinates_give_the_same_plane(engine: &mut Engine) {
    let shift = [665_171.0, 5_648_298.0, 230.0];
    let centred = cloud(&mut Random::new(2), [0.6, 0.0, 0.8], 1.0);
    let shifted: Vec<_> =
        centred.iter().map(|point| [0, 1, 2].map(|k| point[k] + shift[k])).collect();
    let (near, far) = (best(engine, &centred), best(engine, &shifted));
    assert_abs_diff_eq!(dot(near.normal, far.normal).abs(), 1.0, epsilon = 1e-12);
    let distance = |plane: Plane, point| (dot(plane.normal, point) + plane.offset).abs();
    assert_abs_diff_eq!(distance(far, shift), distance(near, [0.0; 3]), epsilon = 1e-4);
}

fn a_line_and_a_cube_are_ambiguous(engine: &mut Engine) {
    let line: Vec<_> = (0..50).map(|i| [i as f32, 1.0, 2.0]).collect();
    let plane = best(engine, &line);
    assert!(plane.ambiguous && plane.normal[0].abs() < 0.03, "{plane:?}");
    let cube: Vec<_> = (0..8).map(|i| [i & 1, i >> 1 & 1, i >> 2].map(|bit| bit as f32)).collect();
    assert!(engine.plane(&cube, &PlaneOptions::default()).unwrap().best().unwrap().ambiguous);
}

fn holes_or_one_point_are_no_consensus(engine: &mut Engine) {
    for points in [vec![[f32::NAN; 3]; 100], vec![[1.0; 3]], vec![[1.0; 3]; 100]] {
        let found = engine.plane(&points, &PlaneOptions::default().pairs(500)).unwrap();
        assert_eq!((found.best(), found.drawn, found.skipped), (None, 500, 500));
    }
}

fn each_cloud_of_a_batch_is_the_single_call(engine: &mut Engine) {
    let mut random = Random::new(3);
    let [a, b] = [[1.0, 0.0, 0.0], [0.0, 0.0, -1.0]].map(|normal| cloud(&mut random, normal, 0.7));
    let b = engine.upload(&b).unwrap();
    let clouds = [(&a).into(), (&[0f32; 4]).into(), (&[0f32; 0]).into(), View::from(&b)];
    let options = PlaneOptions::default()
        .pairs(2000)
        .classic(Classic::default().tolerance(0.1).keep_counts(true));
    let batch = engine.plane_batch(&clouds, &options).unwrap();
    assert_eq!(batch, clouds.map(|cloud| engine.plane(cloud, &options)));
    assert_eq!(batch, clouds.map(|cloud| engine.queue().plane(cloud, &options)?.wait()));
    assert_eq!(
        batch.iter().map(|found| Some(found.as_ref().ok()?.results.len())).collect::<Vec<_>>(),
        [Some(1), None, Some(0), Some(1)]
    );
}
