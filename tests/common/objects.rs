//! Generated objects, with what a network would say about them.

use std::f64::consts::PI;

use rotvote::{Buffer, Category, Coordinates, Engine, Pose, Predictions, View};

use super::shapes::{Rows, apply, degrees_apart};
use super::{Random, angle_between, cross, dot, unit};

pub const RANGE: f64 = 0.14;
pub const SCALE_MEAN: [f64; 3] = [0.07, 0.045, 0.055];

/// Two axes, 32 and 36 bins, and cells of 4 mm.
pub fn category() -> Category {
    Category::new(0.004, [RANGE; 2], SCALE_MEAN).regress_right(true)
}

pub fn minus(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|k| a[k] - b[k])
}

pub fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    dot(minus(a, b), minus(a, b)).sqrt()
}

pub fn column(rows: &Rows, k: usize) -> [f64; 3] {
    rows.map(|row| row[k])
}

#[derive(Clone, Copy, Debug)]
pub struct Truth {
    pub rotation: Rows,
    pub translation: [f64; 3],
    pub size: [f64; 3],
}

impl Truth {
    pub fn at(translation: [f64; 3], random: &mut Random) -> Self {
        let size = SCALE_MEAN.map(|half| 2.0 * half * (0.85 + 0.3 * random.unit()));
        Self { rotation: random.rotation(), translation, size }
    }

    pub fn place(&self, v: [f64; 3]) -> [f64; 3] {
        minus(self.translation, apply(&self.rotation, v).map(|x| -x))
    }

    /// In degrees and millimetres.
    pub fn errors(&self, pose: &Pose) -> (f64, f64) {
        (
            degrees_apart(&self.rotation, &pose.rotation),
            1e3 * distance(self.translation, pose.translation),
        )
    }
}

/// Points and normals, each with the object that it lies on.
#[derive(Clone, Default)]
pub struct Surface {
    pub truths: Vec<Truth>,
    pub points: Vec<[f32; 3]>,
    pub normals: Vec<[f32; 3]>,
    /// `None` for clutter.
    pub owners: Vec<Option<usize>>,
}

impl Surface {
    /// Adds `count` points of an ellipsoid whose normals have at least this cosine to the camera.
    pub fn ellipsoid(self, truth: Truth, count: usize, facing: f64, random: &mut Random) -> Self {
        let point = || loop {
            let way = random.direction();
            let normal = apply(&truth.rotation, unit([0, 1, 2].map(|k| way[k] / truth.size[k])));
            if -dot(normal, unit(truth.translation)) > facing {
                return (truth.place([0, 1, 2].map(|k| 0.5 * way[k] * truth.size[k])), normal);
            }
        };
        self.and(Some(truth), std::iter::repeat_with(point).take(count))
    }

    /// Adds a square that faces the camera, `depth` in front of the object's centre.
    pub fn square(self, truth: Truth, count: usize, depth: f64, random: &mut Random) -> Self {
        let normal = unit(minus(random.direction().map(|x| 0.6 * x), unit(truth.translation)));
        let e = unit(cross(normal, random.direction()));
        let point = || {
            let [a, b] = [0; 2].map(|_| 0.12 * random.unit() - 0.05);
            (
                [0, 1, 2].map(|k| {
                    truth.translation[k] + a * e[k] + b * cross(normal, e)[k] + depth * normal[k]
                }),
                normal,
            )
        };
        self.and(Some(truth), std::iter::repeat_with(point).take(count))
    }

    pub fn and(
        mut self,
        truth: Option<Truth>,
        points: impl Iterator<Item = ([f64; 3], [f64; 3])>,
    ) -> Self {
        for (point, normal) in points {
            self.points.push(point.map(|x| x as f32));
            self.normals.push(normal.map(|x| x as f32));
            self.owners.push(truth.map(|_| self.truths.len()));
        }
        self.truths.extend(truth);
        self
    }

    /// Random pairs. Those within one object are exact, but for a share of `outliers`; all others are random.
    pub fn predict(self, pairs: usize, outliers: f64, random: &mut Random) -> Predicted {
        let pairs: Vec<_> =
            (0..pairs).map(|_| [0; 2].map(|_| random.below(self.points.len()) as u32)).collect();
        let values = |&[i, j]: &[u32; 2]| {
            let junk = [2.0 * RANGE, RANGE, PI, PI, 8.0, 8.0, 0.4, 0.4, 0.4]
                .map(|span| span * random.unit());
            let junk = std::array::from_fn(|k| {
                junk[k] - [RANGE, 0.0, 0.0, 0.0, 4.0, 4.0, 0.2, 0.2, 0.2][k]
            });
            let owner =
                self.owners[i as usize].filter(|&owner| self.owners[j as usize] == Some(owner));
            let owner = owner.filter(|_| i != j && random.unit() >= outliers);
            owner.map_or(junk, |owner| self.exact(&self.truths[owner], [i, j])).map(|x| x as f32)
        };
        Predicted { values: pairs.iter().map(values).collect(), pairs, surface: self }
    }

    fn exact(&self, truth: &Truth, pair: [u32; 2]) -> [f64; 9] {
        let [a, b] = pair.map(|index| self.points[index as usize].map(f64::from));
        let (axis, offset, normal) = (
            unit(minus(a, b)),
            minus(a, truth.translation),
            self.normals[pair[0] as usize].map(f64::from),
        );
        let (along, side) = (dot(offset, axis), if dot(normal, axis) < 0.0 { -4.0 } else { 4.0 });
        let axes = [1, 0].map(|k| column(&truth.rotation, k));
        let [up, right] = axes.map(|way| angle_between(axis, way));
        let [up_sign, right_sign] =
            axes.map(|way| if dot(normal, way) > 0.0 { side } else { -side });
        let [x, y, z] = [0, 1, 2].map(|k| libm::log(0.5 * truth.size[k] / SCALE_MEAN[k]));
        [along, distance(offset, axis.map(|x| along * x)), up, right, up_sign, right_sign, x, y, z]
    }
}

#[derive(Clone)]
pub struct Predicted {
    pub surface: Surface,
    pub pairs: Vec<[u32; 2]>,
    pub values: Vec<[f32; 9]>,
}

impl Predicted {
    /// The visible side of one object, in 2,000 points.
    pub fn new(pairs: usize, outliers: f64, seed: u64) -> Self {
        let random = &mut Random::new(seed);
        let truth = Truth::at(random.blur([0.0, 0.0, 0.8], 0.1), random);
        Surface::default().ellipsoid(truth, 2000, 0.0, random).predict(pairs, outliers, random)
    }

    pub fn truth(&self) -> Truth {
        self.surface.truths[0]
    }

    pub fn predictions(&self) -> Predictions<'_> {
        self.with(&self.values, &category())
    }

    pub fn with<'a>(
        &'a self,
        outputs: impl Into<View<'a>>,
        category: &Category,
    ) -> Predictions<'a> {
        Predictions::new(
            &self.surface.points,
            &self.surface.normals,
            &self.pairs,
            outputs,
            category,
        )
        .unwrap()
    }

    pub fn upload<'a>(&self, engine: &mut Engine, outputs: impl Into<View<'a>>) -> Uploaded {
        let arrays = [
            (&self.surface.points).into(),
            (&self.surface.normals).into(),
            (&self.pairs).into(),
            outputs.into(),
        ];
        Uploaded(arrays.map(|array: View| engine.upload(array).unwrap()), category())
    }

    /// Flat rows of logits: a Gaussian of `blur` bins about each value.
    pub fn logits(&self, [offsets, angles]: [usize; 2], blur: f32) -> Vec<f32> {
        let row = |values: &[f32; 9]| {
            let shares = [
                0.5 + 0.5 * values[0] / RANGE as f32,
                values[1] / RANGE as f32,
                values[2] / PI as f32,
                values[3] / PI as f32,
            ];
            let head = move |(share, bins): (f32, usize)| {
                (0..bins)
                    .map(move |bin| (bin as f32 - share * (bins - 1) as f32) / blur)
                    .map(|z| -0.5 * z * z)
            };
            shares
                .into_iter()
                .zip([offsets, offsets, angles, angles])
                .flat_map(head)
                .chain(values[4..].to_vec())
        };
        self.values.iter().flat_map(row).collect()
    }

    /// As a noisy network would give them: 5 mm and 5° off, and a bin wide.
    pub fn noisy_logits(&self, seed: u64) -> Vec<f32> {
        let (random, mut noisy) = (&mut Random::new(seed), self.clone());
        for values in &mut noisy.values {
            for (value, noise) in values.iter_mut().zip([0.005, 0.005, 0.087, 0.087]) {
                *value += (noise * random.normal()) as f32;
            }
        }
        noisy.logits([32, 36], 1.0)
    }
}

/// Points, normals, pairs and outputs on an engine's device.
pub struct Uploaded(pub [Buffer; 4], pub Category);

impl Uploaded {
    pub fn predictions(&self) -> Predictions<'_> {
        let [points, normals, pairs, outputs] = &self.0;
        Predictions::new(points, normals, pairs, outputs, &self.1).unwrap()
    }
}

/// Points with coordinates: `x_camera = scale · R · coords + t`.
#[derive(Clone)]
pub struct Mapped {
    pub truth: Truth,
    pub points: Vec<[f32; 3]>,
    pub coords: Vec<[f32; 3]>,
}

impl Mapped {
    pub const SCALE: f64 = 0.2;

    pub fn new(count: usize, noise: f64, outliers: f64, seed: u64) -> Self {
        let random = &mut Random::new(seed);
        let truth = Truth::at(random.blur([0.0, 0.0, 0.8], 0.1), random);
        Self::of(truth, Surface::default().ellipsoid(truth, count, 0.0, random).points)
            .spoilt(noise, outliers, 0.5, random)
    }

    pub fn of(truth: Truth, points: Vec<[f32; 3]>) -> Self {
        let back = [0, 1, 2].map(|k| column(&truth.rotation, k));
        let coord = |point: &[f32; 3]| {
            apply(&back, minus(point.map(f64::from), truth.translation))
                .map(|x| (x / Self::SCALE) as f32)
        };
        Self { truth, coords: points.iter().map(coord).collect(), points }
    }

    /// Outliers are uniform within `reach` of the origin along each axis.
    pub fn spoilt(mut self, noise: f64, outliers: f64, reach: f64, random: &mut Random) -> Self {
        for coord in &mut self.coords {
            let (noisy, junk) = (
                random.blur(coord.map(f64::from), noise),
                [0; 3].map(|_| reach * (2.0 * random.unit() - 1.0)),
            );
            *coord = if random.unit() < outliers { junk } else { noisy }.map(|x| x as f32);
        }
        self
    }

    pub fn coordinates(&self) -> Coordinates<'_> {
        Coordinates::new(&self.points, &self.coords).unwrap()
    }
}

/// The real scans that have object coordinates, which are rescaled to [`Mapped::SCALE`].
#[cfg(feature = "io")]
pub fn mapped_scans(folder: &std::path::Path) -> Vec<(String, Mapped)> {
    let scan = |scan: &serde_json::Value| {
        let read = |key: &str| {
            rotvote::io::read_npy(folder.join(scan[key].as_str()?))
                .unwrap()
                .to_vec::<[f32; 3]>()
                .ok()
        };
        let (coords, factor) = (read("coords")?, (scan["scale"].as_f64()? / Mapped::SCALE) as f32);
        let rotation = [0, 1, 2].map(|k| super::vector(&scan["rotation"][k]));
        let truth =
            Truth { rotation, translation: super::vector(&scan["translation"]), size: [0.0; 3] };
        let coords = coords.iter().map(|coord| coord.map(|x| factor * x)).collect();
        Some((scan["name"].as_str()?.into(), Mapped { truth, points: read("points")?, coords }))
    };
    super::json(folder.join("scans.json")).as_array().unwrap().iter().filter_map(scan).collect()
}
