//! Real frames and clouds with their trained networks.

use std::path::{Path, PathBuf};

use rotvote::io::{read_depth, read_mask, read_network, read_npy};
use rotvote::{
    Buffer, Classic, Depth, DetectOptions, Device, Engine, Network, PoseOptions, Predictions, Scene,
};
use serde_json::Value;

use crate::answers;
use crate::common::objects::{column, distance};
use crate::common::{data_for, degrees_between, json, median, vector};

on_both!(
    back_projection_reproduces_the_clouds,
    networks_match_pytorch,
    raw_clouds_give_the_up_axis,
    the_mug_is_found_in_its_frame,
);

struct Scan(PathBuf, Value);

fn scans(engine: &Engine) -> Option<Vec<Scan>> {
    let folder = data_for(engine.device() != Device::Cpu, "scans")?;
    let all = json(folder.join("scans.json"));
    Some(all.as_array().unwrap().iter().map(|scan| Scan(folder.clone(), scan.clone())).collect())
}

impl Scan {
    fn path(&self, pointer: &str) -> Option<PathBuf> {
        Some(self.0.join(self.1.pointer(pointer)?.as_str()?))
    }

    fn array(&self, pointer: &str) -> Buffer {
        read_npy(self.path(pointer).unwrap()).unwrap()
    }

    fn network_folder(&self) -> Option<PathBuf> {
        Some(self.0.join("../networks").join(self.1["network"]["name"].as_str()?))
    }

    fn network(&self) -> Option<Network> {
        self.network_folder().map(|folder| read_network(folder).unwrap())
    }

    fn up_error(&self, rotation: &[[f64; 3]; 3]) -> f64 {
        degrees_between(
            column(rotation, 1),
            column(&[0, 1, 2].map(|k| vector(&self.1["network"]["rotation"][k])), 1),
        )
    }

    fn with_frame<T>(&self, work: impl FnOnce(Depth) -> T) -> Option<T> {
        let (depth, mask) =
            (read_depth(self.path("/depth")?).unwrap(), read_mask(self.path("/mask")?).unwrap());
        let frame =
            Depth::new(&depth, [0, 1, 2, 3].map(|k| self.1["intrinsics"][k].as_f64().unwrap()))
                .unwrap();
        Some(work(
            frame
                .unit(self.1["depth_unit"].as_f64()?)
                .mask(&mask)
                .unwrap()
                .label(self.1["label"].as_u64()? as u32),
        ))
    }
}

fn back_projection_reproduces_the_clouds(engine: &mut Engine) {
    let Some(scans) = scans(engine) else { return };
    let mut check = |scan: &Scan| {
        let points = scan.with_frame(|frame| engine.back_project(&frame).unwrap().points)?;
        assert!(points.to_vec::<f32>() == scan.array("/points").to_vec(), "{}", scan.1["name"]);
        if scan.path("/network/points").is_some() {
            assert!(
                engine.thin(&points, 0.004).unwrap().points.to_vec::<f32>()
                    == scan.array("/network/points").to_vec()
            );
        }
        Some(())
    };
    assert_eq!(scans.iter().filter_map(&mut check).count(), 19);
}

/// The arrays of an `.npz` that is not compressed, without their headers.
fn stored(file: &Path, sizes: [usize; 2]) -> [Vec<u32>; 2] {
    let bytes = std::fs::read(file).unwrap();
    let mut starts = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"\x93NUMPY\x01"));
    sizes.map(|size| {
        let at = starts.next().unwrap();
        let data =
            &bytes[at + 10 + usize::from(u16::from_le_bytes([bytes[at + 8], bytes[at + 9]]))..];
        bytemuck::pod_collect_to_vec(&data[..4 * size])
    })
}

fn networks_match_pytorch(engine: &mut Engine) {
    let (Some(scans), mut seen) = (scans(engine), std::collections::HashSet::new()) else { return };
    for scan in
        scans.iter().filter(|scan| scan.network_folder().is_some_and(|folder| seen.insert(folder)))
    {
        let [pairs, theirs] =
            stored(&scan.network_folder().unwrap().join("check.npz"), [512 * 2, 512 * 141]);
        let (network, points, normals) = (
            scan.network().unwrap(),
            scan.array("/network/points"),
            scan.array("/network/normals"),
        );
        let ours = engine
            .network_outputs(&network, &points, &normals, &pairs)
            .unwrap()
            .to_vec::<f32>()
            .unwrap();
        let gap = median(
            ours.iter()
                .zip(theirs)
                .map(|(ours, theirs)| (ours - f32::from_bits(theirs)).abs().into())
                .collect(),
        );
        println!("{}: median difference {gap:.1e}", scan.1["network"]["name"]);
        assert!(gap < 1e-3);
    }
    assert_eq!(seen.len(), 7);
}

fn raw_clouds_give_the_up_axis(engine: &mut Engine) {
    let Some(scans) = scans(engine) else { return };
    let (mut ups, mut centres) = ([Vec::new(), Vec::new()], [Vec::new(), Vec::new()]);
    for (scan, network) in scans.iter().filter_map(|scan| Some((scan, scan.network()?))) {
        let (points, options) = (scan.array("/points"), DetectOptions::default());
        let pose =
            answers(engine, |engine| engine.detect(&Scene::cloud(&points)?, &network, &options))[0];
        let (thinned, normals) = (scan.array("/network/points"), scan.array("/network/normals"));
        let pairs = engine.random_pairs(thinned.shape()[0], 100_000, 0).unwrap();
        let logits = engine.network_outputs(&network, &thinned, &normals, &pairs).unwrap();
        let predictions =
            Predictions::new(&thinned, &normals, &pairs, &logits, network.category()).unwrap();
        let classic = engine
            .pose(&predictions, &PoseOptions::default().classic(Classic::default()))
            .unwrap()
            .results[0];
        for (chain, pose) in [pose, classic].into_iter().enumerate() {
            ups[chain].push(scan.up_error(&pose.rotation));
            centres[chain]
                .push(1e3 * distance(pose.translation, vector(&scan.1["network"]["translation"])));
        }
    }
    assert_eq!(ups[0].len(), 12);
    let ([up, classic_up], centres) = (ups.map(median), centres.map(median));
    println!("median errors: up {up:.1}°, classic {classic_up:.1}°; centre {centres:.1?} mm");
    assert!(up <= 7.0 && up < classic_up && centres[0] < 10.0);
}

fn the_mug_is_found_in_its_frame(engine: &mut Engine) {
    let Some(scans) = scans(engine) else { return };
    let (mug, network) = scans.iter().find_map(|scan| Some((scan, scan.network()?))).unwrap();
    assert_eq!(mug.1["name"], "ycbv_025_mug");
    for seed in 0..3 {
        let options = DetectOptions::default().seed(seed);
        let found = mug.with_frame(|frame| {
            answers(engine, |engine| engine.detect(&frame, &network, &options))
        });
        let error = mug.up_error(&found.unwrap()[0].rotation);
        println!("seed {seed}: the up axis is {error:.2}° off");
        assert!(error < 3.0);
    }
}
