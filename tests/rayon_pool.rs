//! This needs a process of its own, in which nothing else has touched rayon's global pool.

mod common;

use rotvote::{DirectionOptions, Engine};

#[test]
fn the_global_pool_is_left_for_the_caller_to_configure() {
    let scene = common::Scene::new(10_000, 1);
    let found = Engine::cpu().direction(&scene.votes(), &DirectionOptions::default()).unwrap();
    assert!(found.best().is_some());
    rayon::ThreadPoolBuilder::new().num_threads(3).build_global().unwrap();
}
