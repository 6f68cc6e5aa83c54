//! The pose job's stages, each alone.

use approx::assert_abs_diff_eq;
use rotvote::{
    Buffer, Classic, DirectionOptions, Engine, PairVotes, PoseOptions, Predictions, View,
};

use crate::common::objects::{Predicted, RANGE, Surface, category, column, minus};
use crate::common::{degrees_between, dot};
use crate::{assert_refused, poses};

on_both!(
    drawn_bins_follow_the_softmax,
    the_stages_give_the_classic_chain_s_pose,
    stages_take_empty_and_bad_input
);

fn bits(buffer: &Buffer) -> Vec<u32> {
    bytemuck::cast_vec(buffer.to_vec::<f32>().unwrap())
}

fn drawn_bins_follow_the_softmax(engine: &mut Engine) {
    const ROWS: usize = 60_000;
    let (predicted, bins) = (Predicted::new(ROWS, 1.0, 1), [13, 13, 50, 50]);
    let logit = |head: usize, bin: usize| match bin % 11 {
        5 => f32::NEG_INFINITY,
        _ => 2.0 * ((bin * (head + 2)) as f32).sin() + 40.0 * head as f32,
    };
    let row: Vec<_> = (0..4)
        .flat_map(|head| (0..bins[head]).map(move |bin| logit(head, bin)))
        .chain([1.0, -2.0, 0.1, 0.2, 0.3])
        .collect();
    let outputs = View::from(&row).strided(0, &[ROWS, row.len()], &[0, 1]).unwrap();
    let predictions = predicted.with(outputs, &category().bins(13, 50));
    let drawn = engine.draw_values(&predictions, 4).unwrap();
    assert_eq!(bits(&drawn), bits(&Engine::cpu().draw_values(&predictions, 4).unwrap()));
    assert_ne!(bits(&drawn), bits(&engine.draw_values(&predictions, 5).unwrap()));

    let (values, pi) = (drawn.to_vec::<[f32; 9]>().unwrap(), std::f64::consts::PI);
    assert!(values.iter().all(|values| values[4..] == row[126..]));
    let bin = |values: &[f32; 9], head: usize| {
        let (low, span) = [(-RANGE, 2.0 * RANGE), (0.0, RANGE), (0.0, pi), (0.0, pi)][head];
        let place = (f64::from(values[head]) - low) / span * (bins[head] - 1) as f64;
        assert_abs_diff_eq!(place, place.round(), epsilon = 1e-4);
        place.round() as usize
    };
    let chance = |head: usize, bin: usize| {
        let mass = |bin| f64::from(logit(head, bin)).exp();
        mass(bin) / (0..bins[head]).map(mass).sum::<f64>()
    };
    // Two heads at a time, which also shows that they are independent.
    for (first, second) in [(0, 1), (1, 2), (3, 0)] {
        let (mut counts, mut chi_squared, mut cells) = ([[0.0; 50]; 50], 0.0, 0f64);
        values.iter().for_each(|values| counts[bin(values, first)][bin(values, second)] += 1.0);
        for (a, b) in (0..bins[first]).flat_map(|a| (0..bins[second]).map(move |b| (a, b))) {
            match ROWS as f64 * chance(first, a) * chance(second, b) {
                0.0 => assert_eq!(counts[a][b], 0.0),
                due => {
                    (chi_squared, cells) =
                        (chi_squared + (counts[a][b] - due).powi(2) / due, cells + 1.0)
                }
            }
        }
        assert!(
            (chi_squared - cells).abs() < 4.0 * (2.0 * cells).sqrt(),
            "{chi_squared} over {cells} cells"
        );
    }
}

fn the_stages_give_the_classic_chain_s_pose(engine: &mut Engine) {
    let predicted = Predicted::new(12_000, 0.3, 2);
    let (logits, Surface { points, normals, .. }) = (predicted.noisy_logits(1), &predicted.surface);
    let (predictions, classic) =
        (predicted.with(&logits, &category()), Classic::default().steps(50));
    let options = PoseOptions::default().classic(classic.clone()).seed(9).subsample(2000);
    let pose = poses(engine, &predictions, &options)[0];

    let values = engine.draw_values(&predictions, 9).unwrap();
    let drawn = predicted.with(&values, &category());
    assert_eq!(engine.pose(&drawn, &options).unwrap().results, [pose]);
    let grid = engine.centre_grid(&drawn, &options).unwrap();
    assert_eq!(grid.best, Some(pose.translation));
    assert_eq!(
        bits(&grid.votes),
        bits(&Engine::cpu().centre_grid(&predictions, &options).unwrap().votes)
    );

    let kept = engine.back_vote(&predictions, pose.translation, &options).unwrap();
    let (rows, all) = (kept.rows.to_vec::<u32>().unwrap(), values.to_vec::<[f32; 9]>().unwrap());
    assert_eq!(
        rows,
        Engine::cpu()
            .back_vote(&predictions, pose.translation, &options)
            .unwrap()
            .rows
            .to_vec::<u32>()
            .unwrap()
    );
    assert!(rows.is_sorted() && rows.len() > 2000);
    assert_eq!(
        kept.pairs.to_vec::<[u32; 2]>().unwrap(),
        rows.iter().map(|&row| predicted.pairs[row as usize]).collect::<Vec<_>>()
    );
    assert_eq!(
        kept.values.to_vec::<[f32; 9]>().unwrap(),
        rows.iter().map(|&row| all[row as usize]).collect::<Vec<_>>()
    );

    let voting = DirectionOptions::default().classic(classic).seed(9).subsample(2000);
    let [up, right] = [2, 3].map(|column| {
        let angles = View::from(&kept.values).strided(column, &[rows.len()], &[9]).unwrap();
        engine
            .direction(&PairVotes::new(points, &kept.pairs, angles).unwrap(), &voting)
            .unwrap()
            .results[0]
            .direction
    });
    let kept = Predictions::new(points, normals, &kept.pairs, &kept.values, &category()).unwrap();
    let rest = engine.signs_and_size(&kept, up, right).unwrap();
    assert_eq!(rest.size, Some(pose.size));
    assert!(rest.evidence.iter().all(|&evidence| evidence > 0.0));
    assert!(engine.signs_and_size(&kept, up.map(|x| -x), right).unwrap().evidence[0] < 0.0);
    assert!(degrees_between(up, column(&pose.rotation, 1)) < 1e-9);
    assert!(
        degrees_between(minus(right, up.map(|x| x * dot(up, right))), column(&pose.rotation, 0))
            < 1e-9
    );
}

fn stages_take_empty_and_bad_input(engine: &mut Engine) {
    let (options, x) = (PoseOptions::default(), [1.0, 0.0, 0.0]);
    let (empty, mut predicted) = (Predicted::new(0, 0.0, 1), Predicted::new(500, 0.0, 1));
    let pose = poses(engine, &predicted.predictions(), &options)[0];
    let none = empty.predictions();
    assert_eq!(engine.draw_values(&none, 0).unwrap().shape(), [0, 9]);
    assert_eq!(engine.centre_grid(&none, &options).unwrap().best, None);
    assert_eq!(engine.back_vote(&none, x, &options).unwrap().pairs.shape(), [0, 2]);
    assert_eq!(engine.signs_and_size(&none, x, x).unwrap().size, None);
    assert_eq!(
        engine.pose_inliers(&none, &pose, &options).unwrap().to_vec::<u8>().unwrap(),
        [0; 2000]
    );
    assert_eq!(
        engine.back_vote(&predicted.predictions(), x, &options).unwrap().values.shape(),
        [0, 9]
    );
    assert_refused(engine.back_vote(&none, [f64::NAN; 3], &options), "centre", None, "finite");
    let mut lost = pose;
    lost.translation[2] = f64::NAN;
    assert_refused(engine.pose_inliers(&none, &lost, &options), "pose", None, "finite");

    predicted.pairs[499][0] = 1 << 31;
    let bad = predicted.predictions();
    for outcome in [
        engine.draw_values(&bad, 0).map(drop),
        engine.centre_grid(&bad, &options).map(drop),
        engine.back_vote(&bad, x, &options).map(drop),
        engine.signs_and_size(&bad, x, x).map(drop),
        engine.pose_inliers(&bad, &pose, &options).map(drop),
    ] {
        assert_refused(outcome, "pairs", Some(499), "2147483648");
    }
}
