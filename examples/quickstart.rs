//! Finds a hidden direction from noisy votes, half of them wrong, on the GPU if there is one.
//!
//!     cargo run --release --example quickstart

use std::f32::consts::PI;
use std::time::Instant;

use ndarray::{Array1, Array2, array};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rotvote::{DirectionOptions, Engine, PairVotes};

fn main() -> Result<(), rotvote::Error> {
    // A cloud, random pairs of its points, and for each pair the angle between its axis and the
    // hidden direction. In CPPF a network predicts these angles.
    let mut rng = StdRng::seed_from_u64(1);
    let truth = array![0.36f32, -0.8, 0.48];
    let points = Array2::from_shape_fn((2000, 3), |_| rng.random_range(-0.1f32..0.1));
    let pairs = Array2::from_shape_fn((100_000, 2), |_| rng.random_range(0..points.nrows()));
    let angles = Array1::from_iter(pairs.rows().into_iter().map(|pair| {
        let axis = &points.row(pair[0]) - &points.row(pair[1]);
        let exact = (axis.dot(&truth) / axis.dot(&axis).sqrt()).acos();
        if rng.random_bool(0.5) {
            exact + rng.random_range(-0.03..0.03)
        } else {
            rng.random_range(0.0..PI)
        }
    }));

    let mut engine = Engine::auto()?;
    println!("device:    {} ({})", engine.device(), engine.description());
    if let Some(reason) = engine.fallback_reason() {
        println!("no GPU:    {reason}");
    }

    let votes = PairVotes::new(&points, &pairs, &angles)?;
    let options = DirectionOptions::default();
    // The first call loads kernels and builds tables, so time the second.
    engine.direction(&votes, &options)?;
    let start = Instant::now();
    let found = engine.direction(&votes, &options)?;
    let time = start.elapsed();

    let Some(mode) = found.best() else {
        println!("no consensus");
        return Ok(());
    };
    let truth = truth.mapv(f64::from);
    let cosine = Array1::from_iter(mode.direction).dot(&truth) / truth.dot(&truth).sqrt();
    println!("direction: {:.3?}, from {:.0}% of the votes", mode.direction, 100.0 * mode.support);
    let (error, expected) = (cosine.min(1.0).acos().to_degrees(), mode.standard_error.to_degrees());
    println!("error:     {error:.3}°, where {expected:.3}° was to be expected");
    println!("time:      {time:.0?} for {} votes, from host memory", found.drawn);
    Ok(())
}
