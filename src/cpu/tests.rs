//! Holds every instruction set to the portable code.

use fearless_simd::Level;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Cpu;
use crate::engine::Backend;
use crate::{
    Category, Classic, Coordinates, DirectionOptions, Engine, Matches, Model, PairVotes,
    Predictions, Scene, Sphere,
};

/// Every instruction set that this machine can run, the portable code first.
fn levels() -> Vec<Level> {
    let best = Level::new();
    let mut levels = vec![Level::fallback(), Level::baseline(), best];
    #[cfg(target_arch = "x86_64")]
    levels.extend(
        [best.as_sse4_2().map(Level::Sse4_2), best.as_avx2().map(Level::Avx2)].iter().flatten(),
    );
    levels
}

#[test]
fn every_instruction_set_gives_the_portable_code_s_bits() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    let points: Vec<[f32; 3]> = (0..300).map(|_| rng.random()).collect();
    let pairs: Vec<[u32; 2]> =
        (0..3000).map(|_| [0; 2].map(|_| rng.random_range(0..300))).collect();
    let angles: Vec<f32> = (0..3000).map(|_| rng.random_range(-0.5..3.5)).collect();
    let votes = PairVotes::new(&points, &pairs, &angles).unwrap();
    let sphere = Sphere::fibonacci(5000).unwrap();
    let classic = Classic::default().steps(37).sphere(sphere.clone()).keep_counts(true);
    let options = DirectionOptions::default().classic(classic).subsample(1001);

    let flat: Vec<_> = points.iter().map(|&[x, y, z]| [x, y, 0.01 * z]).collect();
    let rise = |&[i, j]: &[u32; 2]| {
        let [x, y, z] = [0, 1, 2].map(|k| points[i as usize][k] - points[j as usize][k]);
        x.hypot(y).atan2(z)
    };
    let noisy: Vec<_> =
        pairs.iter().zip(&angles).map(|(pair, noise)| rise(pair) + 0.01 * noise).collect();
    let (cones, matches) =
        (PairVotes::new(&points, &pairs, &noisy).unwrap(), Matches::new(&points, &points).unwrap());

    let outputs = levels().into_iter().map(|level| {
        let mut engine = Engine::new(Backend::Cpu(Cpu::new(level)));
        let candidates = engine.candidates(&votes, 37).unwrap();
        let counts = engine.sphere_counts(&candidates, &sphere, 0.03).unwrap();
        let bits: Vec<u32> = bytemuck::cast_vec(candidates.to_vec::<f32>().unwrap());
        let fits = (
            engine.direction(&cones, &Default::default()).unwrap().results[0],
            engine.plane(&flat, &Default::default()).unwrap().results[0],
            engine.rotation(&matches, &Default::default()).unwrap().results[0],
        );
        (engine.direction(&votes, &options).unwrap(), bits, counts.to_vec::<u32>().unwrap(), fits)
    });
    let outputs: Vec<_> = outputs.collect();
    assert!(outputs[0].0.best().is_some());
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}

#[test]
fn every_instruction_set_gives_the_same_neighbours_draws_and_poses() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
    let corners = [[0.0, 0.0, 0.5], [0.1, 0.0, 0.55], [0.0, 0.07, 0.56], [-0.05, -0.04, 0.54f32]];
    let faces = [[0u32, 1, 2], [0, 2, 3], [0, 3, 1], [1, 3, 2]];
    let model = Model::from_mesh(&corners, &faces, &Default::default()).unwrap();
    let on_face = |row: usize| {
        let ([a, b, c], [s, t]) =
            (faces[row % 3].map(|k| corners[k as usize]), rng.random::<[f32; 2]>());
        [0, 1, 2].map(|k| a[k] + s.sqrt() * (b[k] - a[k] + t * (c[k] - b[k])))
    };
    let points: Vec<_> = (0..1500).map(on_face).collect();
    let pairs: Vec<[u32; 2]> = (0..70).map(|_| [0; 2].map(|_| rng.random_range(0..1500))).collect();
    let mut logits: Vec<f32> = (0..70 * 141).map(|_| rng.random_range(-9.0..9.0)).collect();
    logits[3] = f32::NEG_INFINITY;
    (logits[141], logits[2 * 141 + 40]) = (f32::NAN, f32::INFINITY);
    let category = Category::new(0.004, [0.1; 2], [0.1; 3]);
    let predictions = Predictions::new(&points, &points, &pairs, &logits, &category).unwrap();
    let (scene, coordinates) =
        (Scene::cloud(&points).unwrap(), Coordinates::new(&points, &points).unwrap());

    let outputs = levels().into_iter().map(|level| {
        let mut engine = Engine::new(Backend::Cpu(Cpu::new(level)));
        let floats = [engine.normals(&points, 45, [0.0; 3]), engine.draw_values(&predictions, 0)];
        let poses = [
            engine.locate(&scene, &model, &Default::default()),
            engine.align(&coordinates, &Default::default()),
        ];
        (
            poses.map(|found| found.unwrap().results[0]),
            floats.map(|out| bytemuck::cast_vec::<f32, u32>(out.unwrap().to_vec().unwrap())),
            engine.neighbours(&points, 13).unwrap().to_vec::<u32>().unwrap(),
        )
    });
    let outputs: Vec<_> = outputs.collect();
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}
