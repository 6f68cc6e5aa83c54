//! The figures of `docs/performance.md` from a depth image to a pose, and for the stages between.
//!
//!     cargo bench --bench sensors -- [--gpu]
//!
//! `--gpu` leaves out the CPU. All but the normals need the real data.

#[path = "../tests/common/mod.rs"]
mod common;
mod timing;

use std::path::Path;

use common::{Random, degrees_between, median};
use rotvote::io::{read_depth, read_mask, read_network, read_npy};
use rotvote::{Depth, DetectOptions, Engine, Scene};
use serde_json::Value;
use timing::{time, workspace};

const NONE: &Value = &Value::Null;

fn measure_normals(mut engine: Engine) {
    let random = &mut Random::new(1);
    let mut cloud = |count: usize, point: fn(&mut Random) -> [f64; 3]| -> Vec<_> {
        (0..count).map(|_| point(random).map(|x| x as f32)).collect()
    };
    for (name, points) in [
        ("1e5 on a sphere", cloud(100_000, Random::direction)),
        ("1e6 on a sphere", cloud(1_000_000, Random::direction)),
        ("1e6 in a cube", cloud(1_000_000, |random| [0; 3].map(|_| random.unit()))),
        ("1e6 the same", cloud(1_000_000, |_| [1.0; 3])),
    ] {
        let resident = engine.upload(&points).unwrap();
        time(&format!("normals, {name}"), NONE, |_| engine.normals(&resident, 30, [0.0; 3]));
        if name.ends_with("sphere") {
            let normals = engine.normals(&resident, 30, [0.0; 3]).unwrap().to_vec().unwrap();
            let error = |(normal, point): (&[f32; 3], &[f32; 3])| {
                degrees_between(normal.map(f64::from), point.map(|x| -f64::from(x)))
            };
            println!("      {:.2}°", median(normals.iter().zip(&points).map(error).collect()));
        }
        workspace(&engine);
    }
}

fn measure_frames(mut engine: Engine, data: &Path) {
    println!("{engine:?}");
    let scans = common::json(data.join("scans/scans.json"));
    for scan in scans.as_array().unwrap().iter().filter(|scan| scan["network"].is_object()) {
        let (name, file) = (scan["name"].as_str().unwrap(), |key: &str| {
            Some(data.join("scans").join(scan[key].as_str()?))
        });
        let network =
            read_network(data.join("networks").join(scan["network"]["name"].as_str().unwrap()))
                .unwrap();
        let detect = |engine: &mut Engine, name: &str, scene: Scene| {
            time(name, NONE, |seed| {
                engine.detect(&scene, &network, &DetectOptions::default().seed(seed))
            });
        };
        let Some(depth) = file("depth") else {
            let points = engine.upload(&read_npy(file("points").unwrap()).unwrap()).unwrap();
            detect(&mut engine, &format!("cloud, {name}"), Scene::cloud(&points).unwrap());
            continue;
        };
        let host = [read_depth(depth).unwrap(), read_mask(file("mask").unwrap()).unwrap()];
        let resident = [0, 1].map(|image| engine.upload(&host[image]).unwrap());
        let [from_host, frame] = [&host, &resident].map(|[depth, mask]| {
            let frame =
                Depth::new(depth, [0, 1, 2, 3].map(|k| scan["intrinsics"][k].as_f64().unwrap()))
                    .unwrap();
            frame
                .unit(scan["depth_unit"].as_f64().unwrap())
                .mask(mask)
                .unwrap()
                .label(scan["label"].as_u64().unwrap() as u32)
        });
        detect(&mut engine, &format!("depth, {name}"), frame.into());
        if name != "ycbv_025_mug" {
            continue;
        }
        workspace(&engine);
        detect(&mut engine, "  from host memory", from_host.into());
        let points = engine.back_project(&frame).unwrap().points;
        let thinned = engine.thin(&points, 0.004).unwrap().points;
        let (normals, pairs) = (
            engine.normals(&thinned, 60, [0.0; 3]).unwrap(),
            engine.random_pairs(thinned.shape()[0], 100_000, 0).unwrap(),
        );
        time("  back_project", NONE, |_| engine.back_project(&frame));
        time("  thin", NONE, |_| engine.thin(&points, 0.004));
        time("  normals", NONE, |_| engine.normals(&thinned, 60, [0.0; 3]));
        time("  network_outputs", NONE, |_| {
            engine.network_outputs(&network, &thinned, &normals, &pairs)
        });
    }
}

fn main() {
    for open in timing::engines() {
        common::data("").inspect(|data| measure_frames(open(), data));
        measure_normals(open());
    }
}
