//! Generated clouds and matched vectors.

use rotvote::Matches;

use super::{Random, cross, dot, unit};

pub type Rows = [[f64; 3]; 3];

/// The rotation by `angle` about the unit vector `axis`.
pub fn turn(axis: [f64; 3], angle: f64) -> Rows {
    let (sin, cos) = libm::sincos(angle);
    let row = |e: [f64; 3]| {
        [0, 1, 2]
            .map(|k| cos * e[k] - sin * cross(axis, e)[k] + (1.0 - cos) * dot(axis, e) * axis[k])
    };
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(row)
}

pub fn apply(rows: &Rows, v: [f64; 3]) -> [f64; 3] {
    rows.map(|row| dot(row, v))
}

pub fn degrees_apart(a: &Rows, b: &Rows) -> f64 {
    let squares: f64 =
        a.as_flattened().iter().zip(b.as_flattened()).map(|(a, b)| (a - b) * (a - b)).sum();
    2.0 * (squares / 8.0).sqrt().min(1.0).asin().to_degrees()
}

impl Random {
    pub fn rotation(&mut self) -> Rows {
        let x = self.direction();
        let y = unit(cross(x, self.direction()));
        [x, y, cross(x, y)]
    }

    /// `v` with Gaussian noise on each component.
    pub fn blur(&mut self, v: [f64; 3], noise: f64) -> [f64; 3] {
        v.map(|x| x + noise * self.normal())
    }

    /// `count` points that fill a box of this size, turned by `rows`.
    pub fn block(&mut self, count: usize, size: [f64; 3], rows: &Rows) -> Vec<[f32; 3]> {
        (0..count)
            .map(|_| apply(rows, size.map(|side| side * self.unit())).map(|x| x as f32))
            .collect()
    }
}

#[derive(Clone)]
pub struct Matched {
    pub truth: Rows,
    pub source: Vec<[f32; 3]>,
    pub target: Vec<[f32; 3]>,
}

impl Matched {
    /// Uniform unit vectors under a random rotation, with noise of 0.01.
    pub fn new(rows: usize, outliers: f64, seed: u64) -> Self {
        let mut random = Random::new(seed);
        Self::with(random.rotation(), rows, 0.01, outliers, &mut random, Random::direction)
    }

    /// Sources come from `vector`. The first rows are the inliers, and the others' targets are uniform.
    pub fn with(
        truth: Rows,
        rows: usize,
        noise: f64,
        outliers: f64,
        random: &mut Random,
        vector: impl Fn(&mut Random) -> [f64; 3],
    ) -> Self {
        let inliers = ((1.0 - outliers) * rows as f64).round() as usize;
        let pair = |row| {
            let source = vector(random);
            let target = if row < inliers {
                random.blur(apply(&truth, source), noise)
            } else {
                random.direction()
            };
            (source.map(|x| x as f32), unit(target).map(|x| x as f32))
        };
        let (source, target) = (0..rows).map(pair).unzip();
        Self { truth, source, target }
    }

    pub fn shuffled(mut self, random: &mut Random) -> Self {
        (1..self.target.len()).rev().for_each(|row| self.target.swap(row, random.below(row + 1)));
        self
    }

    pub fn and(mut self, other: &Self) -> Self {
        self.source.extend(&other.source);
        self.target.extend(&other.target);
        self
    }

    pub fn matches(&self) -> Matches<'_> {
        Matches::new(&self.source, &self.target).unwrap()
    }
}
