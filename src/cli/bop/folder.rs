//! A data set in BOP's folder layout, whose lengths are millimetres.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::io::read_model;
use crate::{Model, ModelOptions, Symmetries};
use serde_json::Value;

use crate::cli::Fallible;
use crate::cli::jobs::given;
use crate::cli::json::{self, numbers};

pub struct Folder {
    root: PathBuf,
    split: PathBuf,
    models: PathBuf,
    info: Value,
}

pub struct Image {
    pub scene: u64,
    pub number: u64,
    folder: PathBuf,
    camera: Value,
    /// The object of each true instance, in the order of their masks.
    pub instances: Option<Vec<u64>>,
    /// Each object to look for, and how many of it there are.
    pub wanted: BTreeMap<u64, usize>,
}

/// The folders in `path`, with their names, in order.
fn folders(path: &Path) -> Fallible<Vec<(String, PathBuf)>> {
    let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|error| format!("{}: {error}", path.display()))?;
    let mut all: Vec<_> = entries
        .iter()
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
        .collect();
    all.retain(|(_, path)| path.is_dir());
    all.sort();
    Ok(all)
}

fn optional(path: &Path) -> Fallible<Value> {
    if path.exists() { json::read(path) } else { Ok(Value::Null) }
}

/// An object's entries, whose keys are numbers.
fn numbered(value: &Value) -> BTreeMap<u64, &Value> {
    value
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, value)| Some((key.parse().ok()?, value)))
        .collect()
}

impl Folder {
    /// `path` is the data set, or a folder that holds just one.
    pub fn open(path: &Path, split: Option<&str>) -> Fallible<Self> {
        let models = |root: &Path| {
            ["models", "models_cad"]
                .map(|name| root.join(name))
                .into_iter()
                .find(|path| path.is_dir())
        };
        let inner: Vec<_> =
            folders(path)?.into_iter().filter(|(_, path)| models(path).is_some()).collect();
        let root = match inner.as_slice() {
            [(_, only)] if models(path).is_none() => only,
            _ => path,
        };
        let models = models(root).ok_or_else(|| {
            format!("{}: it has no `models` folder; expected one BOP data set", path.display())
        })?;
        let mut splits = folders(root)?;
        splits.retain(|(name, _)| split.map_or(name.starts_with("test"), |split| name == split));
        let split = match splits.as_slice() {
            [(_, only)] => only.clone(),
            [(name, first), ..] if name == "test" => first.clone(),
            _ => {
                return Err(format!(
                    "{}: it has no one folder `{}`; name one with --split",
                    root.display(),
                    split.unwrap_or("test")
                )
                .into());
            }
        };
        Ok(Self {
            root: root.into(),
            split,
            info: optional(&models.join("models_info.json"))?,
            models,
        })
    }

    /// Those of the targets, if there are any; otherwise all, with their true objects or else every model.
    pub fn images(&self, targets: Option<&Path>) -> Fallible<Vec<Image>> {
        let usual = self.root.join("test_targets_bop19.json");
        let is_test =
            self.split.file_name().is_some_and(|name| name.to_string_lossy().starts_with("test"));
        let targets = targets
            .or((is_test && usual.exists()).then_some(&usual))
            .map(read_targets)
            .transpose()?;
        let mut images = Vec::new();
        for (scene, folder) in folders(&self.split)?
            .into_iter()
            .filter_map(|(name, path)| Some((name.parse().ok()?, path)))
        {
            let (cameras, truths) = (
                json::read(&folder.join("scene_camera.json"))?,
                optional(&folder.join("scene_gt.json"))?,
            );
            let truths = numbered(&truths);
            for (number, camera) in numbered(&cameras) {
                let objects = |truth: &&Value| {
                    let objects = truth.as_array().and_then(|all| {
                        all.iter().map(|one| one["obj_id"].as_u64()).collect::<Option<Vec<_>>>()
                    });
                    objects.ok_or_else(|| {
                        format!(
                            "{}: scene_gt.json lacks an obj_id for image {number}",
                            folder.display()
                        )
                    })
                };
                let (instances, mut wanted) =
                    (truths.get(&number).map(objects).transpose()?, BTreeMap::new());
                match (&targets, &instances) {
                    (Some(targets), _) => {
                        wanted = targets.get(&(scene, number)).cloned().unwrap_or_default()
                    }
                    (None, Some(instances)) => {
                        instances.iter().for_each(|&object| *wanted.entry(object).or_default() += 1)
                    }
                    (None, None) => {
                        wanted.extend(numbered(&self.info).into_keys().map(|object| (object, 1)))
                    }
                }
                if !wanted.is_empty() {
                    images.push(Image {
                        scene,
                        number,
                        folder: folder.clone(),
                        camera: camera.clone(),
                        instances,
                        wanted,
                    });
                }
            }
        }
        match images.is_empty() {
            true => {
                Err(format!("{}: no image there has an object to look for", self.split.display())
                    .into())
            }
            false => Ok(images),
        }
    }

    pub fn model(&self, object: u64) -> Fallible<Model> {
        let (info, path) =
            (&self.info[object.to_string()], self.models.join(format!("obj_{object:06}.ply")));
        let [discrete, continuous] =
            ["symmetries_discrete", "symmetries_continuous"].map(|key| info[key].as_array());
        let (mut declared, unreadable) =
            (Symmetries::default(), "models_info.json has a symmetry that is not in BOP's form");
        for entry in discrete.into_iter().flatten() {
            let values = numbers::<16>(entry).ok_or(unreadable)?;
            let unit = |row: usize, column: usize| if column == 3 && row < 3 { 0.001 } else { 1.0 };
            declared = declared.discrete([0, 1, 2, 3].map(|row| {
                [0, 1, 2, 3].map(|column| values[4 * row + column] * unit(row, column))
            }))?;
        }
        for entry in continuous.into_iter().flatten() {
            let (axis, offset) =
                numbers(&entry["axis"]).zip(numbers::<3>(&entry["offset"])).ok_or(unreadable)?;
            declared = declared.continuous(axis, offset.map(|x| 0.001 * x))?;
        }
        let declared = discrete.or(continuous).map(|_| declared);
        Ok(read_model(
            path,
            &given(ModelOptions::default().unit(0.001), declared, ModelOptions::symmetries),
        )?)
    }
}

/// For each scene and image, the count of each object.
type Targets = BTreeMap<(u64, u64), BTreeMap<u64, usize>>;

fn read_targets(path: &Path) -> Fallible<Targets> {
    let (listed, mut targets) = (json::read(path)?, Targets::new());
    for target in listed.as_array().map_or(std::slice::from_ref(&listed), Vec::as_slice) {
        let [Some(scene), Some(image), Some(object), Some(count)] =
            ["scene_id", "im_id", "obj_id", "inst_count"].map(|key| target[key].as_u64())
        else {
            return Err(format!(
                "{}: expected a list of scene_id, im_id, obj_id and inst_count, as whole numbers",
                path.display()
            )
            .into());
        };
        targets.entry((scene, image)).or_default().insert(object, count as usize);
    }
    Ok(targets)
}

impl Image {
    pub fn depth(&self) -> PathBuf {
        self.folder.join(format!("depth/{:06}.png", self.number))
    }

    pub fn mask(&self, instance: usize) -> PathBuf {
        self.folder.join(format!("mask_visib/{:06}_{instance:06}.png", self.number))
    }

    /// The intrinsics, and the metres in a unit of depth.
    pub fn camera(&self) -> Fallible<([f64; 4], f64)> {
        let ([fx, _, cx, _, fy, cy, ..], scale) = numbers::<9>(&self.camera["cam_K"])
            .zip(self.camera["depth_scale"].as_f64())
            .ok_or("scene_camera.json needs nine numbers as cam_K and one as depth_scale")?;
        Ok(([fx, fy, cx, cy], 0.001 * scale))
    }
}
