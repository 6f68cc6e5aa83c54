//! The real scans with their CAD models.

use std::collections::HashMap;
use std::path::Path;

use rotvote::io::{read_cloud, read_depth, read_mask, read_model, read_npy};
use rotvote::{
    Buffer, DType, Depth, Engine, Model, ModelOptions, Pose, PoseErrors, Scene, pose_errors,
};
use serde_json::Value;

use super::parts::{Matrix, Mesh, diagonal, rigid};
use super::{json, vector};

/// In metres.
pub fn mesh(path: &Path, unit: f64) -> Mesh {
    let cloud = read_cloud(path).unwrap();
    let points = match cloud.points.dtype() {
        DType::F32 => cloud
            .points
            .to_vec::<[f32; 3]>()
            .unwrap()
            .iter()
            .map(|point| point.map(f64::from))
            .collect(),
        _ => cloud.points.to_vec::<[f64; 3]>().unwrap(),
    };
    Mesh {
        points: points.iter().map(|point| point.map(|x| x * unit)).collect(),
        triangles: cloud.triangles.map_or(Vec::new(), |triangles| triangles.to_vec().unwrap()),
    }
}

pub struct Scan {
    pub name: String,
    pub entry: Value,
    pub model: Model,
    /// In metres.
    pub vertices: Vec<[f64; 3]>,
    pub truth: Matrix,
    pub points: Buffer,
    /// The depth and the mask.
    pub images: Option<[Buffer; 2]>,
}

impl Scan {
    /// All of them, with the arrays on the engine's device.
    pub fn all(folder: &Path, engine: &mut Engine) -> Vec<Self> {
        let mut models = HashMap::new();
        let mut scan = |entry: &Value| {
            let file = |key: &str| Some(folder.join(entry[key].as_str()?));
            let (path, unit) = (file("model").unwrap(), entry["model_unit"].as_f64().unwrap());
            let prepare = || read_model(&path, &ModelOptions::default().unit(unit)).unwrap();
            let mut upload =
                |array: rotvote::Result<Buffer>| engine.upload(&array.unwrap()).unwrap();
            Self {
                name: entry["name"].as_str().unwrap().into(),
                model: models.entry(path.clone()).or_insert_with(prepare).clone(),
                vertices: mesh(&path, unit).points,
                truth: rigid(
                    [0, 1, 2].map(|k| vector(&entry["rotation"][k])),
                    vector(&entry["translation"]),
                ),
                points: upload(read_npy(file("points").unwrap())),
                images: file("depth").map(|depth| {
                    [upload(read_depth(depth)), upload(read_mask(file("mask").unwrap()))]
                }),
                entry: entry.clone(),
            }
        };
        json(folder.join("scans.json")).as_array().unwrap().iter().map(&mut scan).collect()
    }

    /// Its published pose is good enough to judge by.
    pub fn is_exact(&self) -> bool {
        self.entry["truth"] != "loose"
    }

    pub fn data_set(&self) -> &str {
        self.name.split('_').next().unwrap()
    }

    pub fn cloud(&self) -> Scene<'_> {
        Scene::cloud(&self.points).unwrap()
    }

    pub fn depth(&self) -> Option<Depth<'_>> {
        let intrinsics = [0, 1, 2, 3].map(|k| self.entry["intrinsics"][k].as_f64().unwrap_or(1.0));
        let depth = Depth::new(&self.images.as_ref()?[0], intrinsics).unwrap();
        Some(depth.unit(self.entry["depth_unit"].as_f64()?))
    }

    pub fn frame(&self) -> Option<Scene<'_>> {
        self.depth().map(Scene::from)
    }

    /// The frame with its mask, or the cloud if there is no frame.
    pub fn masked(&self) -> Scene<'_> {
        let Some((depth, [_, mask])) = self.depth().zip(self.images.as_ref()) else {
            return self.cloud();
        };
        depth.mask(mask).unwrap().label(self.entry["label"].as_u64().unwrap() as u32).into()
    }

    pub fn errors(&self, pose: &Pose) -> PoseErrors {
        pose_errors(&self.vertices, pose.matrix(), self.truth, &Default::default()).unwrap()
    }

    /// The first pose has an ADD-S under 2% of the diagonal.
    pub fn is_right(&self, poses: &[Pose]) -> bool {
        poses.first().is_some_and(|pose| self.errors(pose).add_s < 0.02 * diagonal(&self.model))
    }
}

/// Each frame (`depth`) or each scan (`points`), with each model of the other data sets.
pub fn absences<'s>(scans: &'s [Scan], key: &'static str) -> Vec<(&'s Scan, &'s Scan)> {
    let firsts = |key: &'static str| {
        let is_first = move |&(k, scan): &(usize, &Scan)| {
            scan.entry[key].is_string()
                && scans[..k].iter().all(|other| other.entry[key] != scan.entry[key])
        };
        scans.iter().enumerate().filter(is_first).map(|(_, scan)| scan)
    };
    let others = |frame| firsts("model").map(move |model| (frame, model));
    firsts(key)
        .flat_map(others)
        .filter(|(frame, model)| frame.data_set() != model.data_set())
        .collect()
}
