//! The engine's behaviour. Most test bodies run on both back ends, as `cpu::NAME` and `gpu::NAME`.

/// Turns functions of an engine into a CPU test and an ignored GPU test each.
macro_rules! on_both {
    ($($name:ident),* $(,)?) => {
        mod cpu {
            $(#[test]
            fn $name() {
                super::$name(&mut rotvote::Engine::cpu());
            })*
        }
        #[cfg(feature = "cuda")]
        mod gpu {
            $(#[test]
            #[ignore = "needs an NVIDIA GPU"]
            fn $name() {
                super::$name(&mut crate::gpu_engine());
            })*
        }
    };
}

#[cfg(feature = "io")]
mod accuracy;
mod alignments;
mod bad_input;
mod bad_predictions;
mod bad_scenes;
mod batches;
#[cfg(feature = "io")]
mod cad_scans;
mod classic;
mod clouds;
#[path = "../common/mod.rs"]
mod common;
mod cones;
#[cfg(feature = "cuda")]
mod device_memory;
mod digests;
mod large;
mod layouts;
mod locating;
mod networks;
#[cfg(feature = "cuda")]
mod out_of_memory;
mod planes;
#[cfg(feature = "cuda")]
#[path = "../pool/mod.rs"]
mod pool;
mod pose_stages;
mod poses;
mod randperm;
#[cfg(feature = "io")]
mod recorded;
mod reference;
mod rotations;
#[cfg(feature = "io")]
mod scans;
#[cfg(feature = "cuda")]
mod streams;
#[cfg(feature = "cuda")]
mod teams;

use rotvote::{
    AlignOptions, Classic, Coordinates, Device, DirectionOptions, Engine, Error, Found,
    LocateOptions, Matches, Mode, Model, PairVotes, Plane, PlaneOptions, Pose, PoseOptions,
    Predictions, Result, Rotation, RotationOptions, Scene, View,
};

#[cfg(feature = "cuda")]
fn gpu_engine() -> Engine {
    // One engine stays alive, so that the context is not torn down and rebuilt between tests.
    static KEEPER: std::sync::Once = std::sync::Once::new();
    KEEPER.call_once(|| std::mem::forget(Engine::cuda(0)));
    Engine::cuda(0).unwrap()
}

/// The answers of a job on host arrays. A GPU's must be the CPU's, bit for bit.
#[track_caller]
fn answers<T: PartialEq + std::fmt::Debug>(
    engine: &mut Engine,
    job: impl Fn(&mut Engine) -> Result<Found<T>>,
) -> Vec<T> {
    let found = job(engine).unwrap();
    if engine.device() != Device::Cpu {
        assert_eq!(found, job(&mut Engine::cpu()).unwrap());
    }
    found.results
}

#[track_caller]
fn modes(engine: &mut Engine, votes: &PairVotes, options: &DirectionOptions) -> Vec<Mode> {
    answers(engine, |engine| engine.direction(votes, options))
}

#[track_caller]
fn planes<'a>(
    engine: &mut Engine,
    points: impl Into<View<'a>>,
    options: &PlaneOptions,
) -> Vec<Plane> {
    let points = points.into();
    answers(engine, |engine| engine.plane(points, options))
}

/// It also checks that each is a rotation, and that its quaternion is the same one.
#[track_caller]
fn rotations(engine: &mut Engine, matches: &Matches, options: &RotationOptions) -> Vec<Rotation> {
    let found = answers(engine, |engine| engine.rotation(matches, options));
    found.iter().for_each(|found| assert_same_turn(&found.rotation, found.quaternion));
    found
}

#[track_caller]
fn assert_same_turn(rotation: &[[f64; 3]; 3], [x, y, z, w]: [f64; 4]) {
    let sin = common::dot([x, y, z], [x, y, z]).sqrt();
    let same =
        common::shapes::turn([x, y, z].map(|part| part / sin.max(1e-300)), 2.0 * sin.atan2(w));
    approx::assert_abs_diff_eq!(rotation.as_flattened(), same.as_flattened(), epsilon = 1e-12);
    assert!(w >= 0.0 && (sin.hypot(w) - 1.0).abs() < 1e-12);
}

/// Its rotation is one, and nothing in it is NaN or infinite.
fn assert_sound(pose: &Pose) {
    assert_same_turn(&pose.rotation, pose.quaternion());
    let printed = format!("{pose:?}");
    assert!(!printed.contains("NaN") && !printed.contains("inf") && pose.scale > 0.0, "{printed}");
    assert!((0.0..=1.0).contains(&pose.score) && (0.0..=1.0).contains(&pose.support));
}

#[track_caller]
fn poses(engine: &mut Engine, predictions: &Predictions, options: &PoseOptions) -> Vec<Pose> {
    answers(engine, |engine| engine.pose(predictions, options))
        .into_iter()
        .inspect(assert_sound)
        .collect()
}

#[track_caller]
fn alignments(engine: &mut Engine, coordinates: &Coordinates, options: &AlignOptions) -> Vec<Pose> {
    answers(engine, |engine| engine.align(coordinates, options))
        .into_iter()
        .inspect(assert_sound)
        .collect()
}

#[track_caller]
fn located(
    engine: &mut Engine,
    scene: &Scene,
    model: &Model,
    options: &LocateOptions,
) -> Vec<Pose> {
    answers(engine, |engine| engine.locate(scene, model, options))
        .into_iter()
        .inspect(assert_sound)
        .collect()
}

/// [`located`], for the trials of `common::parts`.
fn checked(engine: &mut Engine) -> impl FnMut(&Scene, &Model, &LocateOptions) -> Vec<Pose> {
    |scene, model, options| located(engine, scene, model, options)
}

fn with_counts(classic: Classic) -> DirectionOptions {
    DirectionOptions::default().classic(classic.keep_counts(true))
}

/// Classic voting's defaults, with the counts kept so that comparing two results compares them all.
fn counted() -> DirectionOptions {
    with_counts(Classic::default())
}

/// Votes on points, pairs, angles and perhaps weights, both as given and from copies on the
/// engine's device, which must agree.
fn vote(engine: &mut Engine, arrays: &[View], options: &DirectionOptions) -> Result<Found<Mode>> {
    let copies: Vec<_> = arrays.iter().map(|array| engine.upload(array).unwrap()).collect();
    let mut run = |arrays: &[View]| {
        let votes = PairVotes::new(arrays[0], arrays[1], arrays[2])?;
        engine
            .direction(&arrays.get(3).map_or(Ok(votes), |weights| votes.weights(weights))?, options)
    };
    let found = run(arrays);
    assert_eq!(found, run(&copies.iter().map(View::from).collect::<Vec<_>>()));
    found
}

fn views(scene: &common::Scene) -> [View<'_>; 3] {
    [(&scene.points).into(), (&scene.pairs).into(), (&scene.angles).into()]
}

/// The outcome is an input error that names `name` and `at`, and whose message has `words`.
#[track_caller]
fn assert_refused<T: std::fmt::Debug>(
    outcome: Result<T>,
    name: &str,
    at: Option<usize>,
    words: &str,
) {
    let error = outcome.unwrap_err();
    let named =
        matches!(&error, Error::Input { argument, row, .. } if *argument == name && *row == at);
    assert!(named && error.to_string().contains(words), "{error}");
}
