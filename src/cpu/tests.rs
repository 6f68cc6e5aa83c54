//! Holds every instruction set to the portable code.

use fearless_simd::Level;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Cpu;
use crate::engine::Backend;
use crate::{Classic, DirectionOptions, Engine, Matches, PairVotes, Sphere};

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
