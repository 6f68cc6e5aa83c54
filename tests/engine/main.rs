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

mod bad_input;
mod batches;
mod classic;
#[path = "../common/mod.rs"]
mod common;
#[cfg(feature = "cuda")]
mod device_memory;
mod digests;
mod large;
mod layouts;
mod planes;
mod randperm;
#[cfg(feature = "io")]
mod recorded;
mod reference;
#[cfg(feature = "cuda")]
mod streams;

use rotvote::{Classic, DirectionOptions, Engine, Error, Found, Mode, PairVotes, Result, View};

#[cfg(feature = "cuda")]
fn gpu_engine() -> Engine {
    // One engine stays alive, so that the context is not torn down and rebuilt between tests.
    static KEEPER: std::sync::Once = std::sync::Once::new();
    KEEPER.call_once(|| std::mem::forget(Engine::cuda(0)));
    Engine::cuda(0).unwrap()
}

fn with_counts(classic: Classic) -> DirectionOptions {
    DirectionOptions::default().classic(classic.keep_counts(true))
}

/// The default options, with the counts kept so that comparing two results compares them all.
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
