//! Symmetries, found and declared.

use rotvote::{Model, ModelOptions, Result, Symmetries};

use crate::common::parts::{Mesh, Part, apply, pose};
use crate::common::{Random, objects::distance};
use crate::{assert_says, miss};

const Z: [f64; 3] = [0.0, 0.0, 1.0];

fn counts(model: &Model) -> (usize, usize) {
    (model.symmetries().matrices().len() + 1, model.symmetries().axes().len())
}

fn declared(mesh: &Mesh, symmetries: Symmetries) -> Result<Model> {
    Model::from_mesh(&mesh.points, &mesh.triangles, &ModelOptions::default().symmetries(symmetries))
}

#[test]
fn exact_symmetries_are_found_wherever_the_mesh_stands() {
    let (carton, can) = (Mesh::cuboid([0.1, 0.07, 0.04]), Mesh::cylinder(0.03, 0.08, 64));
    let stud = Mesh::cuboid([0.006; 3]);
    let shapes = [
        (Mesh::bracket(), (1, 0)),
        (carton.clone(), (4, 0)),
        (Mesh::cuboid([0.05, 0.05, 0.1]), (8, 0)),
        (Mesh::cuboid([0.05; 3]), (24, 0)),
        (Mesh::cylinder(0.04, 0.02, 6), (12, 0)),
        (Mesh::cylinder(0.04, 0.03, 5), (10, 0)),
        (Mesh::cylinder(0.04, 0.03, 3), (6, 0)),
        (Mesh::cuboid([0.3, 0.008, 0.004]), (4, 0)),
        (Mesh::cylinder(0.005, 0.2, 6), (12, 0)),
        (can.clone(), (2, 1)),
        (
            can.clone().and(&Mesh::cylinder(0.012, 0.04, 48), pose([0.0; 3], [0.0, 0.0, 0.05])),
            (1, 1),
        ),
        // One small feature is enough to tell the poses apart.
        (carton.and(&stud, pose([0.0; 3], [0.03, 0.02, 0.022])), (1, 0)),
        (can.and(&stud, pose([0.0; 3], [0.032, 0.0, 0.02])), (1, 0)),
    ];
    for (number, (mesh, expected)) in shapes.into_iter().enumerate() {
        for place in [pose([0.0; 3], [0.0; 3]), pose([17.0, 61.0, 140.0], [0.3, -0.2, 0.1])] {
            let Part { mesh, model } = Part::new(Mesh::default().and(&mesh, place));
            assert_eq!(counts(&model), expected, "shape {number}");
            for motion in model.symmetries().matrices().iter().filter(|_| expected.1 == 0) {
                let gap = |point| {
                    mesh.points
                        .iter()
                        .map(|&other| distance(apply(motion, point), other))
                        .fold(1.0, f64::min)
                };
                assert!(mesh.points.iter().all(|&point| gap(point) < 1e-4), "shape {number}");
            }
        }
    }
}

#[test]
fn every_tooth_of_a_gear_counts() {
    for teeth in [17, 72] {
        let tooth = Mesh::cuboid([0.088, 0.0018, 0.01]);
        let add = |gear: Mesh, k: u32| {
            gear.and(&tooth, pose([0.0, 0.0, 360.0 * f64::from(k) / f64::from(teeth)], [0.0; 3]))
        };
        let gear = (0..teeth).fold(Mesh::cylinder(0.04, 0.01, 4 * teeth as usize), add);
        // Each bar makes two teeth, which for an odd number lie between the others.
        assert_eq!(
            counts(&Part::new(gear).model),
            (2 * teeth as usize * (1 + teeth as usize % 2), 0)
        );
    }
}

#[test]
fn a_ball_is_free_about_every_axis() {
    let random = &mut Random::new(1);
    let points: Vec<_> = (0..20_000).map(|_| random.direction().map(|x| 0.04 * x)).collect();
    assert_eq!(counts(&Model::from_cloud(&points, None, &Default::default()).unwrap()), (1, 3));
}

#[test]
fn declared_symmetries_are_combined_and_replace_the_search() -> Result<()> {
    let cube = Mesh::cuboid([0.05; 3]);
    assert_eq!(counts(&declared(&cube, Symmetries::default())?), (1, 0));
    let quarters = Symmetries::default().turns(Z, [0.0; 3], 4)?;
    assert_eq!(counts(&declared(&cube, quarters.clone())?), (4, 0));
    let model = declared(&cube, quarters.turns([1.0, 0.0, 0.0], [0.0; 3], 4)?)?;
    assert!(counts(&model) == (24, 0) && miss(&cube, &model) < 0.0007);

    let can = Symmetries::default().continuous(Z, [0.0; 3])?.turns(Z, [0.0; 3], 6)?.turns(
        [1.0, 0.0, 0.0],
        [0.0; 3],
        2,
    )?;
    assert_eq!(counts(&declared(&Mesh::cylinder(0.03, 0.08, 12), can)?), (2, 1));
    assert_eq!(
        counts(&declared(
            &Mesh::cylinder(0.03, 0.01, 90),
            Symmetries::default().turns(Z, [0.0; 3], 90)?
        )?),
        (90, 0)
    );
    Ok(())
}

#[test]
fn wrong_symmetries_are_refused() -> Result<()> {
    let (none, carton) = (Symmetries::default, Mesh::cuboid([0.1, 0.04, 0.04]));
    assert_says(declared(&carton, none().turns(Z, [0.0; 3], 4)?), "far from itself");
    assert_says(declared(&carton, none().turns(Z, [35.0, 0.0, 0.0], 2)?), "in metres");
    assert_says(declared(&carton, none().continuous(Z, [0.0; 3])?), "far from itself");
    let endless = none().turns(Z, [0.0; 3], 50)?.turns([0.1, 0.0, 1.0], [0.0; 3], 49)?;
    assert_says(declared(&Mesh::cylinder(0.03, 0.03, 50), endless), "do not come to an end");
    assert_says(none().turns([0.0; 3], [0.0; 3], 2), "direction");
    assert_says(none().turns(Z, [0.0; 3], 0), "at least 1");
    assert_says(none().turns(Z, [0.0; 3], usize::MAX), "limit");
    assert_says(
        none().discrete([
            [1.0, 0.0, 0.0, 0.0],
            [0.0, -1.0, 0.0, 0.0],
            [0.0, 0.0, 1.0, 0.0],
            [0.0, 0.0, 0.0, 1.0],
        ]),
        "mirror",
    );
    Ok(())
}
