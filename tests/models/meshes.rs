//! Meshes and clouds as they come.

use rotvote::{Model, ModelOptions, Result, View};

use crate::common::Random;
use crate::common::parts::{Mesh, Part, pose};
use crate::{assert_says, miss};

fn model(mesh: &Mesh) -> Result<Model> {
    Model::from_mesh(&mesh.points, &mesh.triangles, &ModelOptions::default())
}

#[test]
fn the_winding_does_not_matter() {
    for every in [1, 2, 3] {
        let mut mesh = Mesh::bracket();
        mesh.triangles.iter_mut().step_by(every).for_each(|corners| corners.reverse());
        assert!(miss(&mesh, &model(&mesh).unwrap()) < 0.0007, "{every}");
    }
}

#[test]
fn degenerate_faces_and_unused_points_are_left_out() {
    let (clean, mut mesh) = (Mesh::bracket(), Mesh::bracket());
    let next = mesh.points.len() as u32;
    mesh.points.extend([
        [f64::NAN; 3],
        [f64::INFINITY; 3],
        [50.0, 0.0, 0.0],
        [60.0, 0.0, 0.0],
        [70.0, 0.0, 0.0],
    ]);
    mesh.triangles.extend([
        [0, 0, 0],
        [1, 1, 2],
        [0, 1, next],
        [0, next + 1, 2],
        [next + 2, next + 3, next + 4],
    ]);
    mesh.triangles.extend(&clean.triangles);
    let model = model(&mesh).unwrap();
    assert!(miss(&clean, &model) < 0.0007 && model.size() == Part::new(clean).model.size());
}

#[test]
fn thin_walls_and_open_sheets_keep_both_sides() {
    for wall in [0.001, 0.0] {
        let tray = Mesh::cuboid([0.1, 0.07, wall])
            .and(&Mesh::cuboid([wall, 0.07, 0.04]), pose([0.0; 3], [0.05, 0.0, 0.02]))
            .and(&Mesh::cuboid([0.06, wall, 0.03]), pose([0.0; 3], [0.02, 0.035, 0.015]));
        for mesh in [tray.clone(), Mesh::default().and(&tray, pose([180.0, 0.0, 0.0], [0.0; 3]))] {
            let miss = miss(&mesh, &model(&mesh).unwrap());
            assert!(miss < 0.0015, "{wall}: {miss}");
        }
    }
}

#[test]
fn the_model_keeps_its_origin_and_takes_its_unit() {
    let mesh = Mesh::default().and(&Mesh::bracket(), pose([10.0, 20.0, 30.0], [0.05, -0.03, 0.08]));
    let millimetres: Vec<_> =
        mesh.points.iter().map(|point| point.map(|x| (1e3 * x) as f32)).collect();
    let wide: Vec<_> = mesh.triangles.iter().map(|corners| corners.map(i64::from)).collect();
    assert!(
        miss(
            &mesh,
            &Model::from_mesh(&millimetres, &wide, &ModelOptions::default().unit(0.001)).unwrap()
        ) < 0.0007
    );
}

#[test]
fn a_cloud_is_a_model_with_or_without_normals() {
    let part = Part::new(Mesh::bracket());
    for (count, most) in [(30_000, 0.001), (2000, 0.002)] {
        let points = part.skin(count, &mut Random::new(2));
        let unusable = vec![[f32::NAN, 0.0, 0.0]; count];
        for normals in [None, Some(View::from(&unusable))] {
            let miss = miss(
                &part.mesh,
                &Model::from_cloud(&points, normals, &Default::default()).unwrap(),
            );
            assert!(miss < most, "{count}: {miss}");
        }
    }
    // An egg's normals, all pointing in.
    let (random, sides) = (&mut Random::new(3), [0.05, 0.03, 0.02]);
    let on_egg =
        |d: [f64; 3]| ([0, 1, 2].map(|k| d[k] * sides[k]), [0, 1, 2].map(|k| -d[k] / sides[k]));
    let (points, normals): (Vec<_>, Vec<_>) = (0..5000).map(|_| on_egg(random.direction())).unzip();
    let egg = Model::from_cloud(&points, Some((&normals).into()), &Default::default()).unwrap();
    assert_eq!(egg.symmetries().matrices().len(), 3);
}

#[test]
fn what_has_no_surface_is_refused() {
    let (Mesh { points, triangles }, options) = (Mesh::bracket(), ModelOptions::default());
    assert_says(Model::from_mesh(&points, &[[0, 1, 2], [0, -1, 2]], &options), "triangles, row 1");
    assert_says(Model::from_mesh(&points[..4], &triangles, &options), "not below the 4 points");
    assert_says(Model::from_mesh(&points, &[[0u32, 0, 1]], &options), "none has an area");
    assert_says(Model::from_mesh(&points, &triangles[..0], &options), "none has an area");
    assert_says(
        Model::from_mesh(&points, &triangles, &options.clone().unit(0.0)),
        "positive length",
    );
    assert_says(Model::from_mesh(&points, &triangles, &options.clone().unit(1e-9)), "unit");
    assert_says(
        model(&Mesh::bracket().and(&Mesh::bracket(), pose([0.0; 3], [500.0, 0.0, 0.0]))),
        "stray",
    );
    assert_says(Model::from_cloud(&points[..5], None, &options), "at least 24");
    assert_says(Model::from_cloud(&[[1.0f32; 3]; 100], None, &options), "across");
    assert_says(
        Model::from_cloud(
            &(0..100).map(|k| [k as f32, 0.0, 0.0]).collect::<Vec<_>>(),
            None,
            &options,
        ),
        "line",
    );
    assert_says(
        Model::from_cloud(&points, Some((&points[1..]).into()), &options),
        "one for each row",
    );
}

#[test]
fn a_soup_of_triangles_is_a_model_or_an_error() {
    let random = &mut Random::new(4);
    for count in [1, 2, 3, 10, 300] {
        let points: Vec<_> = (0..3 * count)
            .map(|_| [0.1, 0.1, 0.1 * random.unit().powi(8)].map(|x| x * random.unit()))
            .collect();
        let mesh =
            Mesh { points, triangles: (0..count).map(|k| [3 * k, 3 * k + 1, 3 * k + 2]).collect() };
        match model(&mesh) {
            Ok(model) => assert!(model.size().iter().all(|side| (0.0..=0.1).contains(side))),
            outcome => assert_says(outcome, "no surface"),
        }
    }
}
