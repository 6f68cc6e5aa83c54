//! A GPU spreads a fit over as many blocks as it has room for. The answer must not depend on how many.

use rotvote::{DirectionOptions, Engine};

use crate::common::Scene;
use crate::gpu_engine;

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_size_of_team_gives_the_answer_of_the_cpu() {
    let (mut engine, options) = (gpu_engine(), DirectionOptions::default().subsample(usize::MAX));
    // On either side of the fewest votes for a team, of a segment, and of the most segments for one.
    let scenes = [3072, 3073, 16_384, 16_385, 40_000, 262_144, 262_145].map(|n| Scene::new(n, 1));
    let expected = scenes.each_ref().map(|scene| Engine::cpu().direction(&scene.votes(), &options));
    for first in 0..scenes.len() {
        for count in [1, 2, 3, 5, 9] {
            let items = (0..count).map(|item| first - item % (first + 1));
            let batch: Vec<_> = items.clone().map(|item| scenes[item].votes()).collect();
            for (found, item) in engine.direction_batch(&batch, &options).unwrap().iter().zip(items)
            {
                assert_eq!(
                    found.as_ref().unwrap(),
                    expected[item].as_ref().unwrap(),
                    "{first}, {count}"
                );
            }
        }
    }
}

/// Together they want more blocks than any GPU holds, and each makes enough calls to run out of tags.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn teams_of_many_engines_do_not_wait_for_each_other_for_ever() {
    let (scene, options) =
        (Scene::new(10_000, 2), |seed| DirectionOptions::default().subsample(5000).seed(seed));
    let expected =
        [0, 1, 2].map(|seed| Engine::cpu().direction(&scene.votes(), &options(seed)).unwrap());
    let work = || {
        let mut engine = gpu_engine();
        let resident = scene.upload(&mut engine);
        for seed in (0..3).cycle().take(3000) {
            let found = engine.direction(&resident.votes(), &options(seed)).unwrap();
            assert_eq!(found, expected[seed as usize]);
        }
    };
    std::thread::scope(|scope| (0..6).for_each(|_| drop(scope.spawn(work))));
}
