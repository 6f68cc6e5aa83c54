//! Directions, planes, rotations and object poses, found by voting on the GPU or, with the same
//! results, on the CPU. At run time the GPU path needs only the NVIDIA driver.
//!
//! ```
//! use rotvote::{DirectionOptions, Engine, PairVotes};
//!
//! // Each pair of points votes with the angle between its axis and the wanted direction.
//! let points = [[0.0f32, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
//! let pairs = [[1u32, 0], [2, 0], [3, 0]];
//! let angles = [90f32, 0.0, 90.0].map(f32::to_radians);
//!
//! let mut engine = Engine::auto()?;
//! let votes = PairVotes::new(&points, &pairs, &angles)?;
//! let found = engine.direction(&votes, &DirectionOptions::default())?;
//! assert!(found.best().is_some_and(|mode| mode.direction[1] > 0.999_999));
//! # Ok::<(), rotvote::Error>(())
//! ```
//!
//! An [`Engine`] has one method for each job:
//!
//! | Job | From | Finds |
//! |---|---|---|
//! | [`direction`](Engine::direction) | [`PairVotes`]: axes, each with an angle | [`Mode`]s |
//! | [`plane`](Engine::plane) | A cloud | [`Plane`]s |
//! | [`rotation`](Engine::rotation) | [`Matches`] of vectors | [`Rotation`]s |
//! | [`locate`](Engine::locate), [`refine`](Engine::refine) | A [`Depth`] image or a [`Scene`], and a CAD [`Model`] | [`Pose`]s |
//! | [`detect`](Engine::detect) | The same, and a CPPF [`Network`] | [`Pose`]s |
//! | [`pose`](Engine::pose) | A network's [`Predictions`] | [`Pose`]s |
//! | [`align`](Engine::align) | Object [`Coordinates`] | [`Pose`]s |
//!
//! Each returns a [`Found`], which has no results when there is no consensus. Each has a `_batch` form, and
//! can be started on a [`Queue`] and read later. Inputs are [`View`]s of host or device memory: slices, ndarray
//! arrays or device buffers. Large outputs are [`Buffer`]s that stay on the engine's device.
//!
//! Lengths are in metres and angles in radians. Matrices are arrays of rows. The camera has x right, y down and
//! z forward, and a pose maps the object to the camera.
//!
//! | Feature | Default | Adds |
//! |---|---|---|
//! | `cuda` | yes | The GPU back end and the conversions from cudarc |
//! | `io` | yes | The `io` module, which reads and writes files |
//! | `cli` | no | The `rotvote` command, and `cli::run`, which is that command as a function |

mod align;
mod array;
mod category;
mod classic;
#[cfg(feature = "cli")]
pub mod cli;
mod cloud;
mod cone;
mod count;
mod cpu;
mod detect;
mod direction;
mod engine;
mod error;
mod fit;
mod found;
#[cfg(feature = "cuda")]
mod gpu;
#[cfg(feature = "io")]
pub mod io;
mod limits;
mod locate;
mod math;
mod metrics;
mod model;
mod network;
mod plane;
mod pose;
mod quaternion;
mod queue;
mod random;
mod rigid;
mod rotation;
mod sample;
mod schedule;
mod sphere;
mod stream;
mod tables;
mod transform;
mod votes;
mod warp;

pub use align::{AlignOptions, Coordinates};
pub use array::{Buffer, DType, Element, Row, View};
pub use category::Category;
pub use classic::Classic;
pub use cloud::{Depth, Picked, Scene};
pub use detect::DetectOptions;
pub use direction::DirectionOptions;
pub use engine::{Device, Engine};
pub use error::{Error, Result};
pub use found::{Found, Mode};
pub use locate::LocateOptions;
pub use metrics::{PoseErrors, pose_errors};
pub use model::{Model, ModelOptions, Symmetries};
pub use network::Network;
pub use plane::{Plane, PlaneOptions};
pub use pose::{CentreGrid, Kept, PoseOptions, Predictions, SignsAndSize};
pub use queue::{Pending, Queue};
pub use rotation::{Matches, Rotation, RotationOptions};
pub use sphere::Sphere;
pub use stream::Stream;
pub use transform::Pose;
pub use votes::PairVotes;
