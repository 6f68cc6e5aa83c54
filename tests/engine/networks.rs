//! Generated networks, and detection with them.

use std::collections::BTreeMap;

use approx::assert_abs_diff_eq;
use ndarray::{Array2, ArrayD};
use rotvote::{
    Category, Classic, Depth, DetectOptions, Engine, Found, Network, Pose, PoseOptions,
    Predictions, Scene,
};
use serde_json::Value;

use crate::assert_refused;
use crate::common::objects::{Predicted, category};

on_both!(
    other_sizes_match_the_reference,
    holes_disturb_no_other_pair,
    detection_equals_its_stages,
    a_frame_equals_its_single_calls,
);

type Weights = BTreeMap<String, ArrayD<f32>>;

/// As in `tests/fixtures/networks.py`.
fn wave(shape: &[usize], start: usize) -> ArrayD<f32> {
    let values = (start..start + shape.iter().product::<usize>()).map(|k| k as f64);
    ArrayD::from_shape_vec(shape, values.map(|k| libm::sin(0.37 * k * k + k) as f32).collect())
        .unwrap()
}

fn cases() -> Vec<(Weights, Category, Vec<f32>)> {
    let case = |case: &Value| {
        let whole = |value: &Value| value.as_u64().unwrap() as usize;
        let tensor = |(name, shape): (&String, &Value)| {
            let shape: Vec<_> = shape.as_array().unwrap().iter().map(whole).collect();
            (name.clone(), wave(&shape, name.len()) / (shape[shape.len() - 1] as f32).sqrt())
        };
        let category = category()
            .knn(whole(&case["knn"]))
            .bins(whole(&case["bins"][0]), whole(&case["bins"][1]));
        let outputs =
            case["outputs"].as_array().unwrap().iter().map(|x| x.as_f64().unwrap() as f32);
        (
            case["shapes"].as_object().unwrap().iter().map(tensor).collect(),
            category,
            outputs.collect(),
        )
    };
    serde_json::from_str::<Vec<Value>>(include_str!("../fixtures/networks.json"))
        .unwrap()
        .iter()
        .map(case)
        .collect()
}

/// Their offsets are kept small, so that even a regression network's circles pass through the cloud.
pub fn networks() -> Vec<Network> {
    let network = |(mut weights, category, _): (Weights, Category, _)| {
        weights
            .iter_mut()
            .filter(|(name, tensor)| name.contains("final") && tensor.shape()[0] == 9)
            .for_each(|(_, tensor)| *tensor = 0.05 * tensor.abs());
        Network::new(&weights, &category).unwrap()
    };
    cases().into_iter().map(network).collect()
}

fn other_sizes_match_the_reference(engine: &mut Engine) {
    let (points, normals) = (0.1 * wave(&[90, 3], 1), wave(&[90, 3], 500));
    let pairs: Vec<_> = (0..70).map(|k| [k % 6, 89 - 7 * (k % 6)]).collect();
    for (weights, category, expected) in cases() {
        let network = Network::new(&weights, &category).unwrap();
        let outputs = |engine: &mut Engine| {
            engine
                .network_outputs(&network, &points, &normals, &pairs)
                .unwrap()
                .to_vec::<f32>()
                .unwrap()
        };
        let found = outputs(engine);
        assert_abs_diff_eq!(found[..expected.len()], expected[..], epsilon = 1e-4);
        assert!(
            found.chunks(expected.len()).all(|rows| found.starts_with(rows))
                && found == outputs(&mut Engine::cpu())
        );
    }
}

fn holes_disturb_no_other_pair(engine: &mut Engine) {
    let (network, Predicted { mut surface, mut pairs, .. }) =
        (&networks()[1], Predicted::new(100, 0.0, 1));
    let mut outputs = |points: &[[f32; 3]], normals: &[[f32; 3]], pairs: &[[u32; 2]]| {
        engine
            .network_outputs(network, points, normals, pairs)
            .and_then(|outputs| outputs.to_vec::<f32>())
    };
    let plain = outputs(&surface.points, &surface.normals, &pairs).unwrap();
    surface.points.push([f32::NAN; 3]);
    surface.normals.push([f32::INFINITY; 3]);
    pairs.extend([[2000, 3], [4, 4]]);
    let holed = outputs(&surface.points, &surface.normals, &pairs).unwrap();
    assert!(holed.starts_with(&plain) && holed.iter().all(|x| x.is_finite()));
    assert_eq!(outputs(&[], &[], &pairs), Ok(Vec::new()));
    pairs[40][1] = 2001;
    assert_refused(
        outputs(&surface.points, &surface.normals, &pairs),
        "pairs",
        Some(40),
        "index 2001",
    );
}

fn by_stages(
    engine: &mut Engine,
    points: &[[f64; 3]],
    network: &Network,
    knn: usize,
    options: &PoseOptions,
) -> Found<Pose> {
    let thinned = engine.thin(points, 0.004).unwrap().points;
    let normals = engine.normals(&thinned, knn, [0.3, 0.0, 0.0]).unwrap();
    let pairs = engine.random_pairs(thinned.shape()[0], 3000, 5).unwrap();
    let outputs = engine.network_outputs(network, &thinned, &normals, &pairs).unwrap();
    engine
        .pose(
            &Predictions::new(&thinned, &normals, &pairs, &outputs, network.category()).unwrap(),
            options,
        )
        .unwrap()
}

/// These networks know nothing, but the classic chain answers whatever it is given.
fn detection_equals_its_stages(engine: &mut Engine) {
    let points: Vec<_> = Predicted::new(0, 0.0, 2).surface.points[..700]
        .iter()
        .map(|point| point.map(f64::from))
        .collect();
    let (scene, options) = (
        Scene::cloud(&points).unwrap().viewpoint([0.3, 0.0, 0.0]),
        DetectOptions::default().pairs(3000).seed(5),
    );
    for (network, knn) in networks().iter().zip([60, 20, 200]) {
        let staged = PoseOptions::default().seed(5);
        let classic = (
            options.clone().classic(Classic::default()),
            staged.clone().classic(Classic::default()),
        );
        for ((options, staged), answers) in [(classic, 1), ((options.clone(), staged), 0)] {
            let found = engine.detect(&scene, network, &options).unwrap();
            assert!(found.results.len() >= answers && found.drawn == 3000);
            assert_eq!(found, by_stages(engine, &points, network, knn, &staged));
            assert_eq!(found, Engine::cpu().detect(&scene, network, &options).unwrap());
        }
        for few in [0, 1] {
            assert_eq!(
                engine
                    .detect(&Scene::cloud(&points[..few]).unwrap(), network, &options)
                    .unwrap()
                    .drawn,
                0
            );
        }
    }
}

pub fn bumps() -> (Array2<u16>, Array2<u8>) {
    let depth = |(row, column): (usize, usize)| {
        700.0 + 30.0 * libm::sin(0.2 * row as f64) * libm::cos(0.15 * column as f64)
    };
    (
        Array2::from_shape_fn((40, 60), |at| depth(at) as u16),
        Array2::from_shape_fn((40, 60), |(row, column)| (row / 20 * 3 + column / 20) as u8),
    )
}

fn a_frame_equals_its_single_calls(engine: &mut Engine) {
    let (networks, (mut raw, labels)) = (networks(), bumps());
    raw.zip_mut_with(&labels, |depth, &label| *depth *= u16::from(label != 2));
    let frame = Depth::new(&raw, [200.0, 200.0, 30.0, 20.0]).unwrap().mask(&labels).unwrap();
    let options = DetectOptions::default().pairs(2000).classic(Classic::default());
    let objects: Vec<_> = [1, 9, 2, 3, 5, 0].into_iter().zip(networks.iter().cycle()).collect();
    let single = |&(label, network): &(u32, &Network)| {
        Engine::cpu().detect(&frame.label(label), network, &options)
    };
    let (found, singles) = (
        engine.detect_frame(&frame, &objects, &options).unwrap(),
        objects.iter().map(single).collect::<Vec<_>>(),
    );
    assert_eq!(found, singles);
    assert_refused(found[1].clone(), "mask", None, "label 9");
    assert!(found[2].as_ref().unwrap().drawn == 0 && found[4].as_ref().unwrap().best().is_some());
    let pending = [0, 3].map(|item| {
        engine.queue().detect(&frame.label(objects[item].0), objects[item].1, &options).unwrap()
    });
    assert_eq!(pending.map(|pending| pending.wait()), [singles[0].clone(), singles[3].clone()]);
    let queued = engine.queue().detect_frame(&frame, &objects, &options).unwrap();
    assert_eq!(queued.wait().unwrap(), singles);
    assert_eq!(engine.detect_batch(&[], &options).unwrap(), []);
}

#[test]
fn weights_that_are_not_a_cppf_network_s_are_refused() {
    let (weights, category, _) = cases().swap_remove(1);
    let changed = |name: &str, tensor: Option<ArrayD<f32>>| {
        let mut weights = weights.clone();
        weights.remove(name);
        weights.extend(tensor.map(|tensor| (name.to_owned(), tensor)));
        Network::new(&weights, &category)
    };
    assert_refused(
        changed("ppf_encoder.final.bias", None),
        "weights",
        None,
        "`ppf_encoder.final.bias` is missing",
    );
    assert_refused(
        changed("ppf_encoder.res_layers.1.fc0.weight", None),
        "weights",
        None,
        "fc0.weight` is missing",
    );
    assert_refused(
        changed("ppf_encoder.final.weight", Some(wave(&[115, 8], 0))),
        "weights",
        None,
        "shape [115, 8]",
    );
    assert_refused(
        changed("ppf_encoder.final.bias", Some(wave(&[115], 0) / 0.0)),
        "weights",
        None,
        "finite",
    );
    assert_refused(
        changed("point_encoder.spconvs.1.outnet.bias", Some(wave(&[3], 0))),
        "weights",
        None,
        "no layer",
    );
    assert_refused(
        Network::new(&weights, &category.clone().bins(32, 36)),
        "ppf_encoder.final",
        None,
        "115 columns; expected 141",
    );
    assert_refused(Network::new(&weights, &category.knn(0)), "knn", None, "at least 1");
}
