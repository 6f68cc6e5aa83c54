//! Holds both back ends to `digests.txt`, which a GPU wrote. CI, which has no GPU, thereby checks
//! the CPU against one. The `randperm` lines are a promise and must never change.

use std::fmt::{Debug, Write};

use rotvote::{
    Classic, Depth, DetectOptions, Device, DirectionOptions, Engine, PlaneOptions, PoseOptions,
    RotationOptions, Sphere,
};

use crate::common::objects::{Mapped, Predicted, category};
use crate::common::parts::{Mesh, Part};
use crate::common::shapes::Matched;
use crate::common::{Random, Scene};
use crate::with_counts;

on_both!(results_have_the_committed_digests);

fn digests(engine: &mut Engine) -> String {
    let mut text = String::new();
    let mut add = |name: String, words: &[u32]| {
        let bytes = words.iter().flat_map(|word| word.to_le_bytes());
        let hash = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
        writeln!(text, "{hash:016x} {name}").unwrap();
    };
    let words = |values: &[f64]| -> Vec<u32> {
        values
            .iter()
            .flat_map(|value| [value.to_bits() as u32, (value.to_bits() >> 32) as u32])
            .collect()
    };

    for (n, seed) in [(2, 1), (7, 0), (1000, 1), (4096, 2), (100_000, 0), (50_000_000, u64::MAX)] {
        let entries = engine.randperm(n, 100_000, seed).unwrap();
        add(format!("randperm n={n} seed={seed}"), &entries.to_vec().unwrap());
    }
    let scene = Scene::new(30_000, 11);
    let candidates =
        engine.candidates(&Scene::new(2000, 12).votes(), 35).unwrap().to_vec::<f32>().unwrap();
    add("candidates".into(), bytemuck::cast_slice(&candidates));

    for (points, degrees, steps) in
        [(480, 1.5, 72), (720, 2.0, 180), (18_335, 1.5, 72), (100, 40.0, 5), (80_000, 0.5, 35)]
    {
        let (sphere, tolerance) = (Sphere::fibonacci(points).unwrap(), f64::to_radians(degrees));
        let name = format!("sphere={points} tolerance={degrees} steps={steps}");
        let counts = engine.sphere_counts(&scene.points, &sphere, tolerance).unwrap();
        add(format!("sphere_counts {name}"), &counts.to_vec().unwrap());

        let classic = Classic::default().sphere(sphere).tolerance(tolerance).steps(steps);
        let found =
            engine.direction(&scene.votes(), &with_counts(classic.clone()).seed(3)).unwrap();
        let mode = found.best().unwrap();
        let summary = [
            words(&mode.direction),
            words(&[mode.score]),
            vec![mode.ambiguous.into(), found.skipped as u32],
        ];
        add(
            format!("direction {name}"),
            &[found.counts.clone().unwrap(), summary.concat()].concat(),
        );

        let found = engine
            .plane(&scene.points, &PlaneOptions::default().classic(classic).subsample(3000))
            .unwrap();
        let plane = found.best().unwrap();
        add(
            format!("plane {name}"),
            &[words(&plane.normal), words(&[plane.offset, plane.score])].concat(),
        );
    }
    // `Debug` prints every field, and floats so that they read back exactly.
    let mut add_printed = |name: &str, found: &dyn Debug| {
        add(name.into(), &format!("{found:?}").chars().map(u32::from).collect::<Vec<_>>());
    };
    let (cones, weights) = (DirectionOptions::default().top(2), [1f32, 0.3, 0.0].repeat(10_000));
    add_printed("cones", &engine.direction(&scene.votes(), &cones).unwrap());
    let (votes, cones) =
        (scene.votes().weights(&weights).unwrap(), cones.axial(true).subsample(20_000));
    add_printed("cones axial weighted", &engine.direction(&votes, &cones).unwrap());
    let flattened = |(row, &[x, y, z]): (usize, &[f32; 3])| {
        [x, y, if row % 3 == 0 { z } else { 0.01 * z + 0.3 * x }]
    };
    let points: Vec<_> = scene.points.iter().enumerate().map(flattened).collect();
    let found = engine.plane(&points, &PlaneOptions::default().top(2)).unwrap();
    assert!(found.best().is_some());
    add_printed("plane cones", &found);
    let matched = Matched::new(20_000, 0.9, 13);
    add_printed(
        "rotation",
        &engine.rotation(&matched.matches(), &RotationOptions::default()).unwrap(),
    );
    let predicted = Predicted::new(20_000, 0.5, 14);
    let logits = predicted.noisy_logits(15);
    let (predictions, options) =
        (predicted.with(&logits, &category()), PoseOptions::default().seed(2));
    let grid = engine.centre_grid(&predictions, &options).unwrap();
    add_printed("centre grid", &grid.votes.to_vec::<f32>().unwrap());
    add_printed("pose", &engine.pose(&predictions, &options).unwrap());
    add_printed(
        "pose classic",
        &engine.pose(&predictions, &options.classic(Classic::default())).unwrap(),
    );
    let mapped = Mapped::new(20_000, 0.01, 0.9, 16);
    add_printed("align", &engine.align(&mapped.coordinates(), &Default::default()).unwrap());
    let ((raw, _), network) = (crate::networks::bumps(), &crate::networks::networks()[1]);
    let depth = Depth::new(&raw, [200.0, 200.0, 30.0, 20.0]).unwrap();
    let points = engine.back_project(&depth).unwrap().points;
    let (normals, pairs) = (
        engine.normals(&points, 30, [0.0; 3]).unwrap(),
        engine.random_pairs(2400, 200, 1).unwrap(),
    );
    let outputs = engine.network_outputs(network, &points, &normals, &pairs).unwrap();
    add_printed("normals", &normals.to_vec::<f32>().unwrap());
    add_printed("network", &outputs.to_vec::<f32>().unwrap());
    let options = DetectOptions::default().pairs(5000).classic(Classic::default());
    add_printed("detect classic", &engine.detect(&depth, network, &options).unwrap());
    let part = Part::new(Mesh::bracket());
    let ((frame, truth), options) = (part.view(&mut Random::new(17)), Default::default());
    let (whole, cloud) =
        (frame.scene(None).unwrap(), engine.back_project(&frame.depth().unwrap()).unwrap().points);
    add_printed("locate", &engine.locate(&whole, &part.model, &options).unwrap());
    let cloud = rotvote::Scene::cloud(&cloud).unwrap();
    add_printed("refine", &engine.refine(&cloud, &part.model, truth, &options).unwrap());
    text
}

fn results_have_the_committed_digests(engine: &mut Engine) {
    let digests = digests(engine);
    if let (Some(path), Device::Cuda(_)) =
        (std::env::var_os("ROTVOTE_WRITE_DIGESTS"), engine.device())
    {
        std::fs::write(path, format!("# {}\n{digests}", engine.description())).unwrap();
    }
    let (_, committed) = include_str!("digests.txt").split_once('\n').unwrap();
    assert_eq!(digests.lines().collect::<Vec<_>>(), committed.lines().collect::<Vec<_>>());
}
