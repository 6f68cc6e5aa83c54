//! Pair predictions that are malformed or describe no object.

use std::f32::consts::FRAC_PI_2;

use rotvote::{Category, Engine, PoseOptions, Predictions, View};

use crate::common::Random;
use crate::common::objects::*;
use crate::poses::classic;
use crate::{assert_refused, poses};

on_both!(
    what_is_no_object_is_no_consensus,
    bad_predictions_are_refused,
    arbitrary_bits_give_an_error_or_finite_poses,
);

fn what_is_no_object_is_no_consensus(engine: &mut Engine) {
    let good = Predicted::new(5000, 0.0, 8);
    let spoilt = |spoil: &dyn Fn(usize, &mut [f32; 9])| {
        let mut predicted = good.clone();
        predicted.values.iter_mut().enumerate().for_each(|(row, values)| spoil(row, values));
        predicted
    };
    let mut coincident = good.clone();
    coincident.surface.points.fill([0.0, 0.0, 1.0]);
    let nothing = [
        spoilt(&|_, values| values.fill(f32::NAN)),
        spoilt(&|_, values| values[2..4].fill(f32::NAN)),
        spoilt(&|_, values| values[6] = f32::NAN),
        spoilt(&|row, values| values[0] = 50.0 + row as f32),
        coincident,
        Predicted::new(0, 0.0, 1),
    ];
    for options in [PoseOptions::default().top(2), classic()] {
        for predicted in &nothing {
            assert_eq!(poses(engine, &predicted.predictions(), &options), []);
        }
        for logit in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            let found =
                engine.pose(&good.with(&vec![logit; 5000 * 141], &category()), &options).unwrap();
            assert_eq!((found.best(), found.drawn, found.skipped), (None, 5000, 5000));
        }
    }

    let mut millimetres = good.clone();
    millimetres.surface.points.iter_mut().for_each(|point| *point = point.map(|x| 1000.0 * x));
    let mut one_point = good.clone();
    one_point.values = good
        .values
        .iter()
        .zip(&good.pairs)
        .map(|(&values, pair)| if pair[0] == good.pairs[0][0] { values } else { [f32::NAN; 9] })
        .collect();
    let random = [
        millimetres,
        one_point,
        spoilt(&|row, values| *values = good.values[(row + 1) % 5000]),
        spoilt(&|row, values| values[2] = good.values[(row + 1) % 5000][2]),
        spoilt(&|_, values| values[2..4].fill(FRAC_PI_2)),
    ];
    for predicted in random
        .into_iter()
        .chain((0..12).map(|seed| Predicted::new([8, 100, 5000][seed % 3], 1.0, seed as u64)))
    {
        assert_eq!(poses(engine, &predicted.predictions(), &PoseOptions::default().top(2)), []);
    }
    assert_eq!(
        poses(engine, &good.with(&vec![0f32; 5000 * 141], &category()), &PoseOptions::default()),
        []
    );
}

fn bad_predictions_are_refused(engine: &mut Engine) {
    let good = Predicted::new(3000, 0.0, 9);
    let Surface { points, normals, .. } = &good.surface;
    let new = |outputs: View<'static>, category: &Category| {
        Predictions::new(points, normals, &good.pairs, outputs, category).map(drop)
    };
    assert_refused(
        new((&[[0f32; 140]; 1]).into(), &category()),
        "outputs",
        None,
        "140 columns; expected 141",
    );
    assert_refused(
        new((&[[0f32; 141]; 1]).into(), &category().bins(16, 36)),
        "outputs",
        None,
        "expected 109",
    );
    assert_refused(
        new((&[[0f32; 141]; 1]).into(), &category()),
        "outputs",
        None,
        "1 rows; expected 3000",
    );
    assert_refused(new((&[[0i32; 9]; 1]).into(), &category()), "outputs", None, "type i32");
    assert_refused(
        new((&[[0f32; 141]; 1]).into(), &category().bins(1, 36)),
        "tr_num_bins",
        None,
        "at least 2",
    );
    assert_refused(
        new((&[0f32; 0]).into(), &Category::new(f64::NAN, [0.1; 2], [0.1; 3])),
        "res",
        None,
        "NaN",
    );
    assert_refused(
        Predictions::new(points, &normals[1..], &good.pairs, &good.values, &category()),
        "normals",
        None,
        "1999 rows",
    );
    assert_refused(good.predictions().weights(&[1f32; 3000]), "weights", None, "expected 2000");
    assert_refused(
        engine.pose(&good.predictions(), &PoseOptions::default().top(0)),
        "top",
        None,
        "at least 1",
    );
    assert_refused(
        engine.pose(&good.predictions(), &PoseOptions::default().subsample(0)),
        "subsample",
        None,
        "at least 1",
    );

    for options in [PoseOptions::default(), classic()] {
        let (mut bad, mut weights) = (good.clone(), vec![1f32; 2000]);
        weights[1999] = -2.0;
        let mut run =
            |bad: &Predicted| engine.pose(&bad.predictions().weights(&weights).unwrap(), &options);
        assert_refused(run(&bad), "weights", Some(1999), "-2.0 is negative");
        (bad.values[2900][2], bad.values[77][3]) = (45.0, 90.0);
        assert_refused(run(&bad), "outputs", Some(77), "90.0; expected radians");
        (bad.pairs[2999][0], bad.pairs[1500][1]) = (u32::MAX, 2000);
        assert_refused(run(&bad), "pairs", Some(1500), "index 2000");
        assert_eq!(poses(engine, &good.predictions(), &options).len(), 1);
    }
}

fn arbitrary_bits_give_an_error_or_finite_poses(engine: &mut Engine) {
    let odd = [f32::NAN, f32::INFINITY, -f32::MAX, 1e20, 1e11, -1e-40, 0.0, 6.0];
    for seed in 0..40 {
        let (random, mut predicted) =
            (&mut Random::new(seed), Predicted::new([300, 33, 1][seed as usize % 3], 0.1, seed));
        let (mut logits, share) =
            (predicted.logits([32, 36], 0.7), [0.002, 0.05][seed as usize % 2]);
        let Surface { points, normals, .. } = &mut predicted.surface;
        let arrays = [
            points.as_flattened_mut(),
            normals.as_flattened_mut(),
            predicted.values.as_flattened_mut(),
            &mut logits,
        ];
        for value in arrays.into_iter().flatten() {
            *value = if random.unit() < share { odd[random.below(odd.len())] } else { *value };
        }
        predicted
            .values
            .iter_mut()
            .flat_map(|values| &mut values[2..4])
            .for_each(|angle| *angle %= 6.1);
        let options = if seed % 5 == 0 { classic() } else { PoseOptions::default().top(2) };
        for predictions in [predicted.predictions(), predicted.with(&logits, &category())] {
            let outcome = engine.pose(&predictions, &options);
            assert_eq!(outcome, Engine::cpu().pose(&predictions, &options), "{seed}");
            outcome.iter().flat_map(|found| &found.results).for_each(crate::assert_sound);
        }
    }
}
