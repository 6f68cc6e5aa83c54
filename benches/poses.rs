//! The pose figures of `docs/performance.md`: the median wall time of single calls, and memory.
//!
//!     cargo bench --bench poses -- [--gpu] [FOLDER]
//!
//! `FOLDER` is what `benches/baseline/torch_pose.py` was given. Its inputs are then used here, and the
//! speed-ups are printed; without it the logits are simulated. `--gpu` leaves out the CPU.

#[path = "../tests/common/mod.rs"]
mod common;
mod timing;

use std::path::Path;

use common::Random;
use common::objects::{Mapped, Predicted, Uploaded, mapped_scans};
use half::f16;
use rotvote::{AlignOptions, Classic, Coordinates, Device, Engine, PoseOptions, View};
use serde_json::Value;
use timing::{predictions, time, workspace};

fn measure_predictions(mut engine: Engine, folder: Option<&Path>) {
    println!("{engine:?}");
    let file = folder
        .map(|folder| folder.join("torch.json"))
        .filter(|file| file.exists() && engine.device() != Device::Cpu);
    let (baselines, none) = (file.map(common::json).unwrap_or_default(), &Value::Null);
    let (cones, classic) =
        (PoseOptions::default(), PoseOptions::default().classic(Classic::default()));
    let run =
        |engine: &mut Engine, name: &str, given: &Uploaded, options: &PoseOptions, baselines| {
            time(name, baselines, |seed| {
                engine.pose(&given.predictions(), &options.clone().seed(seed))
            });
        };
    let given = predictions(&mut engine);
    run(&mut engine, "default", &given, &cones, &baselines);
    workspace(&engine);
    run(&mut engine, "classic", &given, &classic, &baselines);
    run(&mut engine, "default, top 3", &given, &cones.clone().top(3), none);

    let mut halves = predictions(&mut engine);
    let logits: Vec<_> = halves.0[3].to_vec().unwrap().into_iter().map(f16::from_f32).collect();
    halves.0[3] = engine.upload(View::from(&logits).reshape(given.0[3].shape()).unwrap()).unwrap();
    run(&mut engine, "default, f16", &halves, &cones, none);

    let mut strays = predictions(&mut engine);
    let mut points = strays.0[0].to_vec::<[f32; 3]>().unwrap();
    points[..5].iter_mut().for_each(|point| *point = point.map(|x| x * (1.0 + 5.0 / point[2])));
    strays.0[0] = engine.upload(&points).unwrap();
    run(&mut engine, "default, 5 points 5 m behind", &strays, &cones, none);
    run(&mut engine, "classic, 5 points 5 m behind", &strays, &classic, none);
    workspace(&engine);

    for (name, outliers) in [("default, exact values", 0.0), ("default, random values", 1.0)] {
        let predicted = Predicted::new(100_000, outliers, 1);
        let values = predicted.upload(&mut engine, &predicted.values);
        run(&mut engine, name, &values, &cones, none);
    }
    let objects: Vec<_> = (0..8).map(|_| predictions(&mut engine)).collect();
    let batch: Vec<_> = objects.iter().map(Uploaded::predictions).collect();
    for (name, options) in [("default, batch of 8", &cones), ("classic, batch of 8", &classic)] {
        time(name, none, |seed| engine.pose_batch(&batch, &options.clone().seed(seed)));
    }
    workspace(&engine);
}

fn measure_coordinates(mut engine: Engine) {
    let scans = common::data("scans").map_or(Vec::new(), |folder| mapped_scans(&folder));
    let scans = scans
        .into_iter()
        .map(|(name, scan)| (name, scan.spoilt(0.01, 0.9, 0.5, &mut Random::new(1))));
    let made = [("100,000 points", 100_000, 0.9), ("random coordinates", 20_000, 1.0)];
    for (name, mapped) in scans.chain(
        made.map(|(name, count, outliers)| (name.into(), Mapped::new(count, 0.01, outliers, 1))),
    ) {
        let [points, coords] =
            [&mapped.points, &mapped.coords].map(|rows| engine.upload(rows).unwrap());
        let coordinates = Coordinates::new(&points, &coords).unwrap();
        time(&format!("align {name}"), &Value::Null, |seed| {
            engine.align(&coordinates, &AlignOptions::default().seed(seed))
        });
    }
    workspace(&engine);
}

fn main() {
    for open in timing::engines() {
        measure_predictions(open(), timing::folder().as_deref());
        measure_coordinates(open());
    }
}
