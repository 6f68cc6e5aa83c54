//! A GPU spreads a fit over as many blocks as it has room for. The answer must not depend on how many.

use rotvote::{DirectionOptions, Engine, LocateOptions};

use crate::common::parts::{Mesh, Part, apply, pose};
use crate::common::{Random, Scene};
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

/// The more poses are wanted, the fewer blocks each fit gets.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_size_of_gang_gives_the_poses_of_the_cpu() {
    let (mut engine, part) = (gpu_engine(), Part::new(Mesh::bracket()));
    let (frame, _) = part.view(&mut Random::new(2));
    let scene = frame.scene(Some(1)).unwrap();
    for top in [1, 3, 4, 5, 6, 8, 12] {
        let options = LocateOptions::default().top(top).least_score(0.0);
        let expected = Engine::cpu().locate(&scene, &part.model, &options).unwrap();
        assert!(expected.best().is_some());
        assert_eq!(engine.locate(&scene, &part.model, &options).unwrap(), expected, "{top}");
    }
}

/// Fog fills more voxels than any surface, and far more than a block can list at once.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_fit_in_fog_gives_the_pose_of_the_cpu() {
    let (part, random) = (Part::new(Mesh::bracket()), &mut Random::new(3));
    let (truth, mut points) = (pose([20.0, 130.0, 70.0], [0.0; 3]), part.skin(30_000, random));
    points.extend((0..150_000).map(|_| [0; 3].map(|_| 0.2 * random.unit() - 0.1)));
    let points: Vec<_> = points.into_iter().map(|point| apply(&truth, point)).collect();
    let (scene, options) = (
        rotvote::Scene::cloud(&points).unwrap(),
        LocateOptions::default().single_view(false).least_score(0.0),
    );
    let expected = Engine::cpu().refine(&scene, &part.model, truth, &options).unwrap();
    assert!(expected.best().is_some());
    assert_eq!(gpu_engine().refine(&scene, &part.model, truth, &options).unwrap(), expected);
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
