//! Finds a part in a cluttered depth image from its mesh alone, and draws what it found.
//!
//!     cargo run --release --example cad_pose [PICTURE.png]

#[path = "support/stage.rs"]
mod stage;

use std::time::Instant;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rotvote::{Depth, Engine, LocateOptions, Model, ModelOptions, pose_errors};
use stage::{COLUMNS, Frame, INTRINSICS, Matrix, Mesh, ROWS, pose, product};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let part = Mesh::bracket();
    let (frame, truth) = photograph(&part);

    let start = Instant::now();
    let model = Model::from_mesh(&part.points, &part.triangles, &ModelOptions::default())?;
    println!("prepared the model in {:.0?}", start.elapsed());

    let mut engine = Engine::auto()?;
    let depth = Depth::new(frame.depth.as_chunks::<COLUMNS>().0, INTRINSICS)?;
    // The first call loads kernels and takes memory.
    engine.locate(&depth, &model, &LocateOptions::default())?;
    let start = Instant::now();
    let found = engine.locate(&depth, &model, &LocateOptions::default())?;
    println!("searched the whole frame in {:.1?} on {}", start.elapsed(), engine.description());

    let best = found.best().ok_or("the part was not found")?;
    let errors = pose_errors(&part.points, best.matrix(), truth, model.symmetries())?;
    println!(
        "found it with score {:.2}, {:.2}° and {:.2} mm from the truth",
        best.score,
        errors.rotation.to_degrees(),
        1e3 * errors.translation
    );

    let path = std::env::args().nth(1).unwrap_or("cad_pose.png".into());
    // A failed write must not spoil an older picture.
    let draft = format!("{path}.{}.tmp", std::process::id());
    std::fs::write(&draft, picture(&frame, &Frame::of(&[(&part, best.matrix())], || 0.0))?)?;
    std::fs::rename(&draft, &path)?;
    println!("wrote {path}");
    Ok(())
}

/// The part among other things on a table, with 1 mm of noise; and its pose.
fn photograph(part: &Mesh) -> (Frame, Matrix) {
    let table = pose([135.0, 0.0, 0.0], [0.0, 0.0, 0.5]);
    let lying = |turn: f64, place: [f64; 3]| product(&table, &pose([0.0, 0.0, turn], place));
    let (top, carton, can) = (
        Mesh::cuboid([1.1, 0.75, 0.02]),
        Mesh::cuboid([0.1, 0.06, 0.045]),
        Mesh::cylinder(0.025, 0.07, 40),
    );
    let (nut, truth) = (Mesh::cylinder(0.028, 0.025, 6), lying(-35.0, [0.0, 0.0, 0.006]));
    let objects = [
        (part, truth),
        (&top, lying(0.0, [0.0, 0.1, -0.01])),
        (&carton, lying(25.0, [-0.13, 0.05, 0.0225])),
        (&carton, lying(-50.0, [0.12, 0.1, 0.0225])),
        (&can, lying(0.0, [0.065, -0.075, 0.035])),
        (&can, lying(0.0, [-0.02, 0.13, 0.035])),
        (&nut, lying(10.0, [-0.07, -0.07, 0.0125])),
    ];
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    (Frame::of(&objects, || (0..3).map(|_| random.random_range(-0.001..0.001)).sum()), truth)
}

/// The depth as a relief, as a PNG, with the found part in green where it is in view.
fn picture(frame: &Frame, found: &Frame) -> Result<Vec<u8>> {
    let colour = |pixel: usize| {
        let rise = |step: usize| {
            frame.depth[(pixel + step).min(ROWS * COLUMNS - 1)]
                - frame.depth[pixel.saturating_sub(step)]
        };
        let relief: f32 = (1..5).map(|k| rise(k) - rise(k * COLUMNS)).sum();
        let grey = 150.0 - 90.0 * (20.0 * relief).tanh();
        let is_part =
            (found.depth[pixel] - frame.depth[pixel]).abs() < 0.004 && found.depth[pixel] > 0.0;
        (if is_part { [0.35, 1.2, 0.5] } else { [1.0; 3] }).map(|tint| (tint * grey) as u8)
    };
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, COLUMNS as u32, ROWS as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder
        .write_header()?
        .write_image_data(&(0..ROWS * COLUMNS).flat_map(colour).collect::<Vec<_>>())?;
    Ok(bytes)
}
