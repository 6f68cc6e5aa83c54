//! What happens to a CAD model on the host: preparing, saving, and measuring a pose's errors.

#[path = "../common/mod.rs"]
mod common;
mod errors;
mod files;
mod meshes;
mod symmetries;

use common::Random;
use common::parts::{Frame, Matrix, Mesh, pose};
use rotvote::{Engine, Model, Pose, Result};

fn truth() -> Matrix {
    pose([130.0, 20.0, 50.0], [0.01, 0.0, 0.5])
}

/// The pose of `model` in a noisy view of `mesh` at the [`truth`].
fn found(mesh: &Mesh, model: &Model) -> Pose {
    let mut random = Random::new(1);
    let frame = Frame::of(&[(mesh, truth())], || 0.001 * random.normal());
    *Engine::cpu()
        .locate(&frame.scene(None).unwrap(), model, &Default::default())
        .unwrap()
        .best()
        .unwrap()
}

/// The most that a vertex is off in that pose, but for the model's symmetries.
fn miss(mesh: &Mesh, model: &Model) -> f64 {
    rotvote::pose_errors(&mesh.points, found(mesh, model).matrix(), truth(), model.symmetries())
        .unwrap()
        .mssd
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}
