//! A perception loop. In each depth frame it measures the table, and follows a part from its last pose. When there
//! is no last pose, or the part is lost, it searches the whole frame.
//!
//!     cargo run --release --example perception_loop

#[path = "support/stage.rs"]
mod stage;

use rotvote::{Depth, Engine, LocateOptions, Model, ModelOptions, PlaneOptions, Pose, View};
use stage::{COLUMNS, Frame, INTRINSICS, Matrix, Mesh, ROWS, pose, product};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let part = Mesh::bracket();
    let model = Model::from_mesh(&part.points, &part.triangles, &ModelOptions::default())?;
    let (mut engine, options) = (Engine::auto()?, LocateOptions::default());
    let mut last: Option<Pose> = None;

    // The part slides 5 mm a frame, is taken away, and is put back elsewhere.
    for place in [Some(0.0), Some(0.005), Some(0.01), None, Some(-0.1), Some(-0.095)] {
        let (millimetres, truth) = camera(&part, place);
        let depth = Depth::new(View::from(&millimetres).reshape(&[ROWS, COLUMNS])?, INTRINSICS)?;

        let cloud = engine.back_project(&depth)?.points;
        let planes = engine.plane(&cloud, &PlaneOptions::default())?;
        let table = planes.best().ok_or("there is no table")?;
        print!("table {:.3} m away; ", table.offset);

        let followed = match last {
            Some(last) => engine.refine(&depth, &model, last.matrix(), &options)?.best().copied(),
            None => None,
        };
        last = match followed {
            Some(pose) => Some(pose),
            None => engine.locate(&depth, &model, &options)?.best().copied(),
        };

        match (last, truth) {
            (Some(pose), Some(truth)) => {
                let errors =
                    rotvote::pose_errors(&part.points, pose.matrix(), truth, model.symmetries())?;
                let how = if followed.is_some() { "followed" } else { "found" };
                println!("part {how} at {:.3?}, {:.2} mm off", pose.translation, 1e3 * errors.add);
                assert!(errors.add < 0.002);
            }
            (None, None) => println!("no part"),
            _ => return Err("the part was missed, or seen where there is none".into()),
        }
    }
    Ok(())
}

/// Stands for a depth camera: its pixels row by row, with the part this far along the table; and the true pose.
fn camera(part: &Mesh, place: Option<f64>) -> (Vec<u16>, Option<Matrix>) {
    let table = pose([135.0, 0.0, 0.0], [0.0, 0.0, 0.5]);
    let lying = |turn: f64, place: [f64; 3]| product(&table, &pose([0.0, 0.0, turn], place));
    let (top, can) = (Mesh::cuboid([0.5, 0.35, 0.02]), Mesh::cylinder(0.025, 0.07, 40));
    let truth = place.map(|x| lying(-35.0 + 400.0 * x, [x, 0.0, 0.006]));
    let mut objects =
        vec![(&top, lying(0.0, [0.0, 0.0, -0.01])), (&can, lying(0.0, [0.12, 0.05, 0.035]))];
    objects.extend(truth.map(|truth| (part, truth)));
    let metres = Frame::of(&objects, || 0.0).depth;
    (metres.iter().map(|z| (1e3 * z).round() as u16).collect(), truth)
}
