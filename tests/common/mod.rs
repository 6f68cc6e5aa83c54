//! Generated votes, and the real data's location. The benchmarks use this too.
#![allow(dead_code)]

#[cfg(feature = "io")]
pub mod cad;
pub mod objects;
pub mod parts;
pub mod shapes;

use std::f64::consts::{PI, TAU};
use std::path::PathBuf;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};
use rotvote::{Buffer, Engine, PairVotes};

/// Only a portable generator's raw output and libm, so that the digests hold on every platform.
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn unit(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.unit() * bound as f64) as usize
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * libm::log(1.0 - self.unit())).sqrt() * libm::cos(TAU * self.unit())
    }

    pub fn direction(&mut self) -> [f64; 3] {
        unit([0; 3].map(|_| self.normal()))
    }
}

pub fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|k| a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3])
}

pub fn unit(v: [f64; 3]) -> [f64; 3] {
    v.map(|x| x / dot(v, v).sqrt())
}

pub fn angle_between(a: [f64; 3], b: [f64; 3]) -> f64 {
    libm::atan2(dot(cross(a, b), cross(a, b)).sqrt(), dot(a, b))
}

pub fn degrees_between(a: [f64; 3], b: [f64; 3]) -> f64 {
    angle_between(a, b).to_degrees()
}

#[derive(Clone)]
pub struct Scene {
    pub truth: [f64; 3],
    pub points: Vec<[f32; 3]>,
    pub pairs: Vec<[i32; 2]>,
    pub angles: Vec<f32>,
}

impl Scene {
    /// Pairs of 1,000 points in a box, whose angles have 2° of noise and are half random.
    pub fn new(pairs: usize, seed: u64) -> Self {
        Self::with(pairs, seed, 2.0, 0.5)
    }

    pub fn with(pairs: usize, seed: u64, noise_degrees: f64, outliers: f64) -> Self {
        let mut random = Random::new(seed);
        let points =
            (0..1000).map(|_| [0.2, 0.1, 0.15].map(|size| (size * random.unit()) as f32)).collect();
        Self::on(points, pairs, &mut random, noise_degrees, outliers)
    }

    pub fn on(
        points: Vec<[f32; 3]>,
        pairs: usize,
        random: &mut Random,
        noise_degrees: f64,
        outliers: f64,
    ) -> Self {
        let truth = random.direction();
        let pairs = (0..pairs).map(|_| [0; 2].map(|_| random.below(points.len()) as i32)).collect();
        let mut scene = Self { truth, points, pairs, angles: Vec::new() };
        scene.angles = (0..scene.pairs.len())
            .map(|row| scene.angle(row, truth, random, noise_degrees, outliers))
            .collect();
        scene
    }

    /// A vote of this row for `direction`, which is uniform in angle if it is an outlier.
    pub fn angle(
        &self,
        row: usize,
        direction: [f64; 3],
        random: &mut Random,
        noise_degrees: f64,
        outliers: f64,
    ) -> f32 {
        let noisy =
            angle_between(self.axis(row), direction) + noise_degrees.to_radians() * random.normal();
        (if random.unit() < outliers { PI * random.unit() } else { noisy }).clamp(0.0, PI) as f32
    }

    /// Every candidate of every vote is +y, which is point 0 of every Fibonacci sphere.
    pub fn in_one_bin(pairs: usize) -> Self {
        let points = (0..1000).map(|i| [0.0, i as f32 * 1e-3, 0.0]).collect();
        let pairs: Vec<_> =
            (0..pairs).map(|row| [500 + (row % 499) as i32, (row % 500) as i32]).collect();
        Self { truth: [0.0, 1.0, 0.0], points, angles: vec![0.0; pairs.len()], pairs }
    }

    /// Not scaled to length 1.
    pub fn axis(&self, row: usize) -> [f64; 3] {
        let [a, b] = self.pairs[row].map(|index| self.points[index as usize].map(f64::from));
        [0, 1, 2].map(|k| a[k] - b[k])
    }

    pub fn votes(&self) -> PairVotes<'_> {
        PairVotes::new(&self.points, &self.pairs, &self.angles).unwrap()
    }

    pub fn upload(&self, engine: &mut Engine) -> Resident {
        Resident(
            [engine.upload(&self.points), engine.upload(&self.pairs), engine.upload(&self.angles)]
                .map(Result::unwrap),
        )
    }
}

/// Points, pairs and angles on an engine's device.
pub struct Resident(pub [Buffer; 3]);

impl Resident {
    pub fn votes(&self) -> PairVotes<'_> {
        PairVotes::new(&self.0[0], &self.0[1], &self.0[2]).unwrap()
    }
}

/// A file or folder of the real data. Without the data it says so, and the test should return.
pub fn data(path: &str) -> Option<PathBuf> {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/data");
    let path = std::env::var_os("ROTVOTE_DATA").map_or_else(beside, PathBuf::from).join(path);
    if path.exists() {
        return Some(path);
    }
    let message = format!("{} is absent; set ROTVOTE_DATA", path.display());
    assert!(std::env::var_os("ROTVOTE_REQUIRE_DATA").is_none_or(|value| value != "1"), "{message}");
    // Written directly, because the test harness hides what `eprintln!` prints in a passing test.
    let _ = std::io::Write::write_all(
        &mut std::io::stderr(),
        format!("NOT CHECKED: {message}\n").as_bytes(),
    );
    None
}

/// Like [`data`], but a GPU test may not pass by skipping.
pub fn data_for(on_gpu: bool, path: &str) -> Option<PathBuf> {
    let found = data(path);
    assert!(found.is_some() || !on_gpu, "GPU tests need the real data; set ROTVOTE_DATA");
    found
}

pub fn json(path: PathBuf) -> serde_json::Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

pub fn vector(value: &serde_json::Value) -> [f64; 3] {
    [0, 1, 2].map(|axis| value[axis].as_f64().unwrap())
}

/// The clouds of the real scans.
#[cfg(feature = "io")]
pub fn scans(folder: &std::path::Path) -> Vec<Vec<[f32; 3]>> {
    let scan = |scan: &serde_json::Value| {
        let points = rotvote::io::read_npy(folder.join(scan["points"].as_str().unwrap())).unwrap();
        points.to_vec().unwrap()
    };
    json(folder.join("scans.json")).as_array().unwrap().iter().map(scan).collect()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
