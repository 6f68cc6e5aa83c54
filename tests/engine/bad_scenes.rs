//! Scenes and options that a CAD model cannot be located with.

use rotvote::{Depth, Engine, LocateOptions, Model, ModelOptions, Scene};

use crate::common::Random;
use crate::common::parts::{COLUMNS, Frame, INTRINSICS, Mesh, Part, pose};
use crate::{assert_refused, located};

on_both!(
    small_and_odd_scenes_give_no_consensus,
    wrong_units_are_named,
    bad_options_are_refused,
    strays_and_holes_change_nothing
);

fn seen(engine: &mut Engine) -> (Part, Frame, Vec<[f32; 3]>) {
    let part = Part::new(Mesh::bracket());
    let frame = Frame::of(&[(&part.mesh, pose([120.0, 20.0, 50.0], [0.0, 0.0, 0.5]))], || 0.0);
    let points = engine.back_project(&frame.depth().unwrap()).unwrap().points.to_vec().unwrap();
    (part, frame, points)
}

fn small_and_odd_scenes_give_no_consensus(engine: &mut Engine) {
    let (part, _, points) = seen(engine);
    let line: Vec<_> = (0..500).map(|k| [0.001 * k as f32, 0.0, 0.5]).collect();
    let five: Vec<_> = points.iter().step_by(700).take(5).copied().collect();
    for cloud in
        [&[][..], &points[..1], &five, &[[0.1, 0.2, 0.5]; 1000], &[[f32::NAN; 3]; 100], &line]
    {
        for options in [LocateOptions::default(), LocateOptions::default().single_view(false)] {
            assert_eq!(located(engine, &Scene::cloud(cloud).unwrap(), &part.model, &options), []);
        }
    }
    let holes = Depth::new(&[[0u16; COLUMNS]; 4], INTRINSICS).unwrap();
    assert_eq!(located(engine, &holes.into(), &part.model, &LocateOptions::default()), []);
}

fn wrong_units_are_named(engine: &mut Engine) {
    let ((part, frame, points), options) = (seen(engine), LocateOptions::default());
    let scaled = |unit| {
        Model::from_mesh(
            &part.mesh.points,
            &part.mesh.triangles,
            &ModelOptions::default().unit(unit),
        )
        .unwrap()
    };
    let (metres, millimetres) = (
        frame.scene(None).unwrap(),
        points.iter().map(|point| point.map(|x| 1e3 * x)).collect::<Vec<_>>(),
    );
    assert_refused(engine.locate(&metres, &scaled(1e3), &options), "model", None, "millimetres");
    assert_refused(
        engine.refine(&metres, &scaled(1e3), pose([0.0; 3], [0.0, 0.0, 0.5]), &options),
        "model",
        None,
        "millimetres",
    );
    assert_refused(engine.locate(&metres, &scaled(1e-3), &options), "scene", None, "unit");
    assert_refused(
        engine.locate(&Scene::cloud(&millimetres).unwrap(), &part.model, &options),
        "scene",
        None,
        "millimetres",
    );
    // Both in millimetres is no fault.
    assert_eq!(
        located(engine, &Scene::cloud(&millimetres).unwrap(), &scaled(1e3), &options).len(),
        1
    );
}

fn bad_options_are_refused(engine: &mut Engine) {
    let ((part, frame, _), options) = (seen(engine), LocateOptions::default);
    let (scene, good) = (frame.scene(None).unwrap(), pose([120.0, 20.0, 50.0], [0.0, 0.0, 0.5]));
    assert_refused(
        engine.locate(&scene, &part.model, &options().top(0)),
        "top",
        None,
        "at least 1",
    );
    assert_refused(
        engine.locate(&scene, &part.model, &options().least_score(f64::NAN)),
        "least_score",
        None,
        "0 to 1",
    );
    let transposed = [0, 1, 2, 3].map(|k| good.map(|row| row[k]));
    let mirrored = [good[1], good[0], good[2], good[3]];
    for (bad, words) in
        [(transposed, "transposed"), (mirrored, "mirror"), ([[f64::NAN; 4]; 4], "finite")]
    {
        assert_refused(engine.refine(&scene, &part.model, bad, &options()), "pose", None, words);
        assert_refused(
            engine.locate(&scene, &part.model, &options().previous([bad])),
            "previous",
            None,
            words,
        );
    }
    assert_eq!(located(engine, &scene, &part.model, &options().top(usize::MAX)).len(), 1);
}

fn strays_and_holes_change_nothing(engine: &mut Engine) {
    let ((part, _, mut points), random) = (seen(engine), &mut Random::new(1));
    for _ in 0..300 {
        let stray = [0; 3].map(|_| f32::from_bits(random.below(1 << 32) as u32));
        points.insert(random.below(points.len()), stray);
    }
    points.extend([[f32::MAX; 3], [f32::INFINITY; 3], [0.0; 3]]);
    let found = located(
        engine,
        &Scene::cloud(&points).unwrap(),
        &part.model,
        &LocateOptions::default().top(2),
    );
    assert!(
        found.len() == 1
            && part.errors(&found[0], pose([120.0, 20.0, 50.0], [0.0, 0.0, 0.5])).mssd < 0.001
    );
}
