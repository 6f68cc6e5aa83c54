//! Finds a box's pose twice: from what a CPPF network would say about pairs of its points, and from object
//! coordinates. Both are simulated, with noise, and mostly wrong.
//!
//!     cargo run --release --example object_pose

use std::f32::consts::PI;
use std::time::Instant;

use ndarray::{Array1, Array2, ArrayView1, Axis, array};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rotvote::{AlignOptions, Category, Coordinates, Engine, Found, Pose, PoseOptions, Predictions};

const POINTS: usize = 3000;
const HALF_SIDES: [f32; 3] = [0.08, 0.05, 0.03];

fn main() -> Result<(), rotvote::Error> {
    // Three faces of a box, in its own frame and in the camera's.
    let mut rng = StdRng::seed_from_u64(1);
    let rotation = array![[0.8f32, 0.0, -0.6], [0.36, -0.8, 0.48], [-0.48, -0.6, -0.64]];
    let centre = array![0.1f32, -0.05, 0.7];
    let faces = Array2::from_shape_fn((POINTS, 3), |(row, axis)| f32::from(row % 3 == axis));
    let own = faces.mapv(|on| if on == 1.0 { 1.0 } else { rng.random_range(-1.0..1.0) })
        * ArrayView1::from(&HALF_SIDES);
    let (points, normals) = (own.dot(&rotation.t()) + &centre, faces.dot(&rotation.t()));

    // A regression network's nine values for each pair. Logits are passed in the same way.
    let pairs = Array2::from_shape_fn((100_000, 2), |_| rng.random_range(0..POINTS));
    let mut outputs = Array2::<f32>::zeros((pairs.nrows(), 9));
    for (pair, mut values) in pairs.rows().into_iter().zip(outputs.rows_mut()) {
        let (first, normal) = (own.row(pair[0]), faces.row(pair[0]));
        let axis = &first - &own.row(pair[1]);
        let axis = &axis / axis.dot(&axis).sqrt();
        let (along, side) = (first.dot(&axis), normal.dot(&axis).signum());
        let exact =
            [along, (first.dot(&first) - along * along).sqrt(), axis[1].acos(), axis[0].acos()];
        let is_wrong = rng.random_bool(0.7);
        for (column, span) in [0.1, 0.1, PI, PI].into_iter().enumerate() {
            let noisy = exact[column] + span * rng.random_range(-0.02..0.02);
            values[column] = if is_wrong { span * rng.random::<f32>() } else { noisy };
        }
        (values[4], values[5]) = (side * normal[1], side * normal[0]);
    }

    let mut engine = Engine::auto()?;
    println!("device: {} ({})", engine.device(), engine.description());
    let mut show = |name: &str, job: &dyn Fn(&mut Engine) -> rotvote::Result<Found<Pose>>| {
        // The first call loads kernels and builds tables, so time the second.
        job(&mut engine)?;
        let start = Instant::now();
        let (found, time) = (job(&mut engine)?, start.elapsed());
        let Some(pose) = found.best() else {
            println!("{name}: no consensus");
            return Ok(());
        };
        let turn = Array2::from(pose.rotation.to_vec()) - rotation.mapv(f64::from);
        let shift = Array1::from_iter(pose.translation) - centre.mapv(f64::from);
        let (degrees, millimetres) =
            ((turn.pow2().sum() / 2.0).sqrt().to_degrees(), 1e3 * shift.dot(&shift).sqrt());
        println!(
            "{name}: {degrees:.3}° and {millimetres:.3} mm off, size {:.3?} m, in {time:.0?}",
            pose.size
        );
        Ok::<_, rotvote::Error>(())
    };

    // With a real network, this comes from `rotvote::io::read_config`.
    let category = Category::new(0.004, [0.1, 0.1], HALF_SIDES.map(f64::from)).regress_right(true);
    let predictions = Predictions::new(&points, &normals, &pairs, &outputs, &category)?;
    show("from pairs", &|engine| engine.pose(&predictions, &PoseOptions::default()))?;

    // Coordinates in units of 0.2 m, nine in ten of them random.
    let mut coords = own / 0.2;
    for (row, mut coord) in coords.axis_iter_mut(Axis(0)).enumerate() {
        coord.mapv_inplace(|x| {
            if row % 10 == 0 {
                x + rng.random_range(-0.005..0.005)
            } else {
                rng.random_range(-0.5..0.5)
            }
        });
    }
    let coordinates = Coordinates::new(&points, &coords)?;
    show("from coordinates", &|engine| engine.align(&coordinates, &AlignOptions::default()))
}
