//! CAD models in generated views.

use rotvote::{Engine, LocateOptions, Model, ModelOptions, Scene, Symmetries};

use crate::common::parts::{Frame, Matrix, Mesh, Part, apply, diagonal, pose, product, rigid};
use crate::common::shapes::degrees_apart;
use crate::common::{Random, degrees_between, median};
use crate::{answers, assert_sound, checked, located};

on_both!(
    noisy_views_give_half_a_degree_and_half_a_millimetre,
    a_bin_gives_each_visible_part_once,
    refinement_converges_from_far_away,
    refinement_reports_a_lost_object,
    a_still_box_never_jumps,
    a_box_seen_face_on_shows_its_whole_face,
    a_turning_box_follows_its_previous_pose,
    a_cylinder_is_free_to_turn,
    slender_parts_keep_their_roll_or_say_so,
    a_cone_is_found_from_its_base,
    a_small_patch_is_no_large_part,
    an_absent_part_gives_no_pose,
    a_plate_is_right_or_not_found,
    a_cube_along_the_axes_is_right,
    a_merged_cloud_needs_no_viewpoint,
    map_coordinates_lose_nothing,
    standard_errors_are_of_the_errors_size,
    batches_and_queues_equal_single_calls,
);

fn carton() -> Part {
    Part::new(Mesh::cuboid([0.1, 0.07, 0.04]))
}

fn noisy(objects: &[(&Mesh, Matrix)]) -> Frame {
    let mut random = Random::new(9);
    Frame::of(objects, || 0.001 * random.normal())
}

fn noisy_views_give_half_a_degree_and_half_a_millimetre(engine: &mut Engine) {
    for part in [Part::new(Mesh::bracket()), carton()] {
        for (count, label) in [(15, Some(1)), (5, None)] {
            for errors in part.accuracy(&mut checked(engine), count, label) {
                assert!(
                    errors.iter().all(|&error| error < 3.0) && median(errors.clone()) < 0.5,
                    "{errors:?}"
                );
            }
        }
    }
}

fn a_bin_gives_each_visible_part_once(engine: &mut Engine) {
    for (seed, part) in [
        (0, Part::new(Mesh::bracket())),
        (1, carton()),
        (2, Part::new(Mesh::cylinder(0.025, 0.09, 48))),
    ] {
        let [visible, found, twice, wrong] = part.picking(&mut checked(engine), seed);
        assert!(visible >= 8 && 10 * found >= 9 * visible, "{found} of {visible}");
        assert_eq!((twice, wrong), (0, 0));
    }
}

fn refinement_converges_from_far_away(engine: &mut Engine) {
    let part = Part::new(Mesh::bracket());
    let refine = |scene: &Scene, start| {
        answers(engine, |engine| {
            engine.refine(scene, &part.model, start, &LocateOptions::default())
        })
    };
    let converged = part.tracking(refine, 100);
    assert!(converged >= 95, "{converged}");
}

fn refinement_reports_a_lost_object(engine: &mut Engine) {
    let part = Part::new(Mesh::bracket());
    let (frame, truth) = part.view(&mut Random::new(4));
    let points = Engine::cpu().back_project(&frame.depth().unwrap()).unwrap().points;
    for scene in [frame.scene(None).unwrap(), Scene::cloud(&points).unwrap()] {
        let mut from = |shift: [f64; 3]| {
            let start = product(&pose([0.0; 3], shift), &truth);
            answers(engine, |engine| {
                engine.refine(&scene, &part.model, start, &LocateOptions::default())
            })
        };
        let near = from([0.005, 0.0, 0.0]);
        assert!(near.len() == 1 && part.is_right(&near[0], truth));
        assert_sound(&near[0]);
        // In the wall, in the air, and behind the camera.
        for shift in [[0.12, 0.11, 0.07], [0.0, 0.0, -0.3], [0.0, 0.0, -3.0]] {
            assert_eq!(from(shift), []);
        }
    }
}

fn a_still_box_never_jumps(engine: &mut Engine) {
    let part = carton();
    // At 45° and 90°, two equal poses are as close to the identity as each other.
    for (angles, frames) in
        [([30.0, 40.0, 10.0], 100), ([45.0, 0.0, 90.0], 15), ([90.0, 45.0, 0.0], 15)]
    {
        let wander = part.wander(&mut checked(engine), pose(angles, [0.02, 0.0, 0.6]), frames);
        assert!(wander < 2.0, "{wander}° at {angles:?}");
    }
}

fn a_box_seen_face_on_shows_its_whole_face(engine: &mut Engine) {
    // The narrow face would also fit within the wide one.
    let (part, truth) = (carton(), pose([90.0, 45.0, 0.0], [0.0, 0.0, 0.6]));
    let frame = noisy(&[(&part.mesh, truth)]);
    let found =
        located(engine, &frame.scene(None).unwrap(), &part.model, &LocateOptions::default());
    assert!(part.is_right(&found[0], truth), "{found:?}");
}

fn a_turning_box_follows_its_previous_pose(engine: &mut Engine) {
    let part = carton();
    let truth = |step: i32| pose([30.0, 25.0, 30.0 * f64::from(step)], [0.0, 0.0, 0.6]);
    let mut last = truth(0);
    for step in 1..12 {
        let (frame, options) =
            (noisy(&[(&part.mesh, truth(step))]), LocateOptions::default().previous([last]));
        let found = located(engine, &frame.scene(None).unwrap(), &part.model, &options)[0];
        assert!(
            part.errors(&found, truth(step)).rotation.to_degrees() < 1.0 && !found.ambiguous,
            "{step}: {found:?}"
        );
        last = found.matrix();
    }
}

fn a_cylinder_is_free_to_turn(engine: &mut Engine) {
    // Its origin is off its axis, so a turn about that moves the origin too.
    let part = Part::new(
        Mesh::default().and(&Mesh::cylinder(0.025, 0.09, 48), pose([0.0; 3], [0.03, 0.01, 0.0])),
    );
    let place = pose([60.0, 20.0, 0.0], [0.0, 0.0, 0.5]);
    let found = [0.0, 77.0].map(|turn| {
        let truth = product(
            &product(&place, &pose([0.0, 0.0, turn], [0.0; 3])),
            &pose([0.0; 3], [-0.03, -0.01, 0.0]),
        );
        let found = located(
            engine,
            &noisy(&[(&part.mesh, truth)]).scene(None).unwrap(),
            &part.model,
            &Default::default(),
        )[0];
        let tilt = degrees_between(found.free_axis.unwrap(), [0, 1, 2].map(|k| place[k][2]));
        assert!(
            tilt.min(180.0 - tilt) < 0.5 && part.is_right(&found, truth) && !found.ambiguous,
            "{found:?}"
        );
        found
    });
    assert!(degrees_apart(&found[0].rotation, &found[1].rotation) < 1.0);
}

fn slender_parts_keep_their_roll_or_say_so(engine: &mut Engine) {
    let random = &mut Random::new(10);
    for mesh in [
        Mesh::cuboid([0.2, 0.01, 0.005]),
        Mesh::cuboid([0.2, 0.02, 0.01]),
        Mesh::cylinder(0.004, 0.2, 32),
    ] {
        let part = Part::new(mesh);
        for _ in 0..4 {
            let truth = rigid(random.rotation(), [0.0, 0.0, 0.35]);
            let frame = Frame::of(&[(&part.mesh, truth)], || 0.0);
            let found = located(
                engine,
                &frame.scene(None).unwrap(),
                &part.model,
                &LocateOptions::default(),
            )[0];
            let miss = part.errors(&found, truth).mssd;
            assert!(miss < if found.ambiguous { 0.015 } else { 0.003 }, "{miss}: {found:?}");
        }
    }
}

fn a_cone_is_found_from_its_base(engine: &mut Engine) {
    let mut cone = Mesh::cylinder(0.03, 0.08, 48);
    cone.points
        .iter_mut()
        .filter(|point| point[2] > 0.0)
        .for_each(|point| *point = [0.0, 0.0, 0.04]);
    let part = Part::new(cone);
    for tilt in [0.0, 5.0, 15.0] {
        let truth = pose([tilt, 0.0, 0.0], [0.0, 0.0, 0.4]);
        let found = located(
            engine,
            &noisy(&[(&part.mesh, truth)]).scene(None).unwrap(),
            &part.model,
            &Default::default(),
        );
        assert!(found.len() == 1 && part.is_right(&found[0], truth), "{tilt}: {found:?}");
    }
}

fn a_small_patch_is_no_large_part(engine: &mut Engine) {
    let (coin, part) = (Mesh::cylinder(0.02, 0.002, 32), carton());
    let frame = noisy(&[(&coin, pose([20.0, 10.0, 0.0], [0.0, 0.0, 0.4]))]);
    assert_eq!(located(engine, &frame.scene(None).unwrap(), &part.model, &Default::default()), []);
    // Seen from its own middle, a cube's cloud is six walls, with room for a cube behind each.
    let cube = Part::new(Mesh::cuboid([0.06; 3]));
    let points = cube.skin(8000, &mut Random::new(1));
    assert_eq!(
        located(engine, &Scene::cloud(&points).unwrap(), &cube.model, &Default::default()),
        []
    );
}

fn an_absent_part_gives_no_pose(engine: &mut Engine) {
    let (bracket, carton, random) = (Part::new(Mesh::bracket()), carton(), &mut Random::new(5));
    for (there, asked) in [(&bracket, &carton), (&carton, &bracket)] {
        for _ in 0..3 {
            let (frame, _) = there.view(random);
            assert_eq!(
                located(
                    engine,
                    &frame.scene(None).unwrap(),
                    &asked.model,
                    &LocateOptions::default().top(3)
                ),
                []
            );
        }
    }
    let fog = random.block(5000, [0.15; 3], &crate::common::shapes::turn([1.0, 0.0, 0.0], 0.0));
    for single_view in [true, false] {
        let scene = Scene::cloud(&fog).unwrap().viewpoint([0.0, 0.0, -0.5]);
        assert_eq!(
            located(
                engine,
                &scene,
                &bracket.model,
                &LocateOptions::default().single_view(single_view)
            ),
            []
        );
    }
}

fn a_plate_is_right_or_not_found(engine: &mut Engine) {
    let (table, top) = (pose([150.0, 10.0, 0.0], [0.0, 0.0, 0.6]), Mesh::cuboid([0.5, 0.4, 0.02]));
    for thickness in [0.0, 0.002, 0.006, 0.015] {
        let part = Part::new(Mesh::cuboid([0.12, 0.08, thickness]));
        let truth = product(&table, &pose([0.0, 0.0, 25.0], [0.02, 0.0, 0.0101 + 0.5 * thickness]));
        let frame = noisy(&[(&part.mesh, truth), (&top, table)]);
        let mut found = |frame: &Frame, label| {
            located(
                engine,
                &frame.scene(label).unwrap(),
                &part.model,
                &LocateOptions::default().top(4),
            )
        };
        let (masked, whole) = (found(&frame, Some(1)), found(&frame, None));
        assert!(
            masked.len() == 1 && whole.len() <= 1 && (thickness < 0.015 || whole.len() == 1),
            "{thickness}: {masked:?} {whole:?}"
        );
        assert!(masked.iter().chain(&whole).all(|pose| part.is_right(pose, truth)), "{thickness}");
        assert_eq!(found(&noisy(&[(&top, table)]), None), []);
    }
}

fn a_cube_along_the_axes_is_right(engine: &mut Engine) {
    let part = Part::new(Mesh::cuboid([0.0625; 3]));
    // One face in view, two, and three.
    for place in [[0.0, 0.0, 0.5], [0.125, 0.0, 0.5], [0.125, 0.125, 0.5]] {
        let truth = pose([0.0; 3], place);
        let frame = Frame::of(&[(&part.mesh, truth)], || 0.0);
        let found = located(
            engine,
            &frame.scene(None).unwrap(),
            &part.model,
            &LocateOptions::default().top(2),
        );
        assert!(
            found.len() == 1 && part.errors(&found[0], truth).add < 0.02 * diagonal(&part.model),
            "{found:?}"
        );
    }
}

fn a_merged_cloud_needs_no_viewpoint(engine: &mut Engine) {
    // The origin is inside the part.
    let (part, truth) =
        (Part::new(Mesh::bracket()), pose([20.0, 130.0, 70.0], [0.001, 0.002, 0.0]));
    let points: Vec<_> = part
        .skin(8000, &mut Random::new(6))
        .into_iter()
        .map(|point| apply(&truth, point))
        .collect();
    let (scene, options) =
        (Scene::cloud(&points).unwrap(), LocateOptions::default().single_view(false).top(2));
    let found = located(engine, &scene, &part.model, &options);
    assert!(found.len() == 1 && part.errors(&found[0], truth).mssd < 0.001, "{found:?}");
    assert_eq!(located(engine, &scene, &carton().model, &options), []);
}

fn map_coordinates_lose_nothing(engine: &mut Engine) {
    let (mesh, far) = (Mesh::bracket(), [4e5, 5e6, 100.0]);
    let (truth, part) = (pose([120.0, 20.0, 50.0], [0.0, 0.0, 0.5]), Part::new(mesh));
    let points =
        Engine::cpu().back_project(&noisy(&[(&part.mesh, truth)]).depth().unwrap()).unwrap().points;
    let moved = |point: &[f32; 3]| apply(&pose([0.0; 3], far), point.map(f64::from));
    let points: Vec<_> = points.to_vec().unwrap().iter().map(moved).collect();
    let (scene, truth) =
        (Scene::cloud(&points).unwrap().viewpoint(far), product(&pose([0.0; 3], far), &truth));
    let found = located(engine, &scene, &part.model, &Default::default())[0];
    let refined =
        answers(engine, |engine| engine.refine(&scene, &part.model, truth, &Default::default()))[0];
    assert!([found, refined].iter().all(|pose| part.errors(pose, truth).mssd < 0.001));
}

fn standard_errors_are_of_the_errors_size(engine: &mut Engine) {
    let (part, random) = (Part::new(Mesh::bracket()), &mut Random::new(7));
    let mut ratios = [Vec::new(), Vec::new()];
    for (frame, truth) in (0..15).map(|_| part.view(random)) {
        let found =
            located(engine, &frame.scene(Some(1)).unwrap(), &part.model, &Default::default())[0];
        let errors = part.errors(&found, truth);
        ratios[0].push(errors.rotation / found.standard_error);
        ratios[1].push(errors.translation / found.translation_standard_error);
        assert!(
            crate::common::objects::distance(found.box_centre, apply(&truth, [0.0, 0.0, 0.019]))
                < 0.002
        );
        approx::assert_abs_diff_eq!(&found.size[..], &[0.09, 0.05, 0.05][..], epsilon = 1e-9);
    }
    assert!(
        ratios.clone().map(median).iter().all(|ratio| (0.4..3.0).contains(ratio)),
        "{ratios:?}"
    );
}

fn batches_and_queues_equal_single_calls(engine: &mut Engine) {
    let (part, options) = (Part::new(Mesh::bracket()), LocateOptions::default());
    let plain = ModelOptions::default().symmetries(Symmetries::default());
    let other = Model::from_mesh(&carton().mesh.points, &carton().mesh.triangles, &plain).unwrap();
    let (frame, truth) = part.view(&mut Random::new(8));
    let [own, lacking] = [1, 99].map(|label| frame.scene(Some(label)).unwrap());
    let empty = Scene::cloud(&[[0f32; 3]; 0]).unwrap();
    let objects = [
        (own, &part.model),
        (lacking, &part.model),
        (empty, &other),
        (own, &other),
        (own, &part.model),
    ];

    let singles: Vec<_> =
        objects.iter().map(|(scene, model)| engine.locate(scene, model, &options)).collect();
    assert!(singles[0].as_ref().unwrap().best().is_some() && singles[1].is_err());
    assert_eq!(engine.locate_batch(&objects, &options).unwrap(), singles);
    let pending = [
        engine.queue().locate_batch(&objects, &options).unwrap(),
        engine.queue().locate_batch(&objects[..1], &options).unwrap(),
    ];
    assert_eq!(
        pending.map(|pending| pending.wait().unwrap()),
        [singles.clone(), singles[..1].to_vec()]
    );

    let objects = objects.map(|(scene, model)| (scene, model, truth));
    let singles: Vec<_> = objects
        .iter()
        .map(|(scene, model, start)| engine.refine(scene, model, *start, &options))
        .collect();
    assert_eq!(engine.refine_batch(&objects, &options).unwrap(), singles);
    assert_eq!(
        engine.queue().refine(&own, &part.model, truth, &options).unwrap().wait(),
        singles[0]
    );
    assert_eq!(engine.locate_batch(&[], &options).unwrap(), []);
}
