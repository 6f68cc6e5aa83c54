//! The votes of a job, drawn onto two equal-area discs: one for z ≥ 0 and one for z < 0.

use std::f64::consts::{FRAC_PI_2, TAU};

use crate::{Buffer, DType, Element, Engine, Result};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// A disc's width in pixels, which are about 0.4° wide.
pub const SIDE: usize = 440;
/// More votes than this change the time that drawing takes, but hardly the picture.
const MOST_VOTES: usize = 50_000;

type Vector = [f64; 3];

/// Lambert's azimuthal projection: the disc, and the column and row in it. x is right and y is up.
pub fn project([x, y, z]: Vector) -> (usize, [f64; 2]) {
    let (middle, shrink) = (SIDE as f64 / 2.0, (1.0 + z.abs()).sqrt());
    (usize::from(z < 0.0), [middle * (1.0 + x / shrink), middle * (1.0 - y / shrink)])
}

fn unit(v: Vector) -> Option<Vector> {
    let length = v[0].hypot(v[1]).hypot(v[2]);
    (length >= 1e-7 && length.is_finite()).then(|| v.map(|x| x / length))
}

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

/// Every element of an array that a job has accepted.
pub fn numbers(array: &Buffer) -> Result<Vec<f64>> {
    fn read<T: Element>(array: &Buffer, widen: fn(T) -> f64) -> Result<Vec<f64>> {
        Ok(array.to_vec()?.into_iter().map(widen).collect())
    }
    match array.dtype() {
        DType::F16 => read::<half::f16>(array, f64::from),
        DType::F32 => read::<f32>(array, f64::from),
        DType::I8 => read::<i8>(array, f64::from),
        DType::I16 => read::<i16>(array, f64::from),
        DType::I32 => read::<i32>(array, f64::from),
        DType::I64 => read(array, |x: i64| x as f64),
        DType::U8 => read::<u8>(array, f64::from),
        DType::U16 => read::<u16>(array, f64::from),
        DType::U32 => read::<u32>(array, f64::from),
        DType::U64 => read(array, |x: u64| x as f64),
        _ => array.to_vec(),
    }
}

fn vectors(array: &Buffer) -> Result<Vec<Vector>> {
    Ok(numbers(array)?.as_chunks().0.to_vec())
}

/// Which votes a job drew, and their weights.
pub struct Draw<'a> {
    pub votes: usize,
    pub seed: u64,
    pub weights: Option<&'a Buffer>,
}

impl Draw<'_> {
    /// The usable ones of `rows`, each with its weight as a share of the largest.
    fn rows(&self, rows: usize) -> Result<Vec<(usize, f64)>> {
        let drawn =
            Engine::cpu().randperm(rows, self.votes.min(MOST_VOTES), self.seed)?.to_vec::<u32>()?;
        let weights = self.weights.map(numbers).transpose()?;
        let weighted = drawn
            .into_iter()
            .map(|row| (row as usize, weights.as_ref().map_or(1.0, |all| all[row as usize])));
        let usable: Vec<_> =
            weighted.filter(|(_, weight)| *weight > 0.0 && weight.is_finite()).collect();
        let largest = usable.iter().map(|&(_, weight)| weight).fold(0.0, f64::max);
        Ok(usable.into_iter().map(|(row, weight)| (row, weight / largest)).collect())
    }
}

/// The weight of the cones that pass through each pixel of each disc.
pub struct Map(pub [Vec<f32>; 2]);

impl Map {
    fn new() -> Self {
        Self([vec![0.0; SIDE * SIDE], vec![0.0; SIDE * SIDE]])
    }

    fn add(&mut self, axis: Vector, angle: f64, weight: f64) {
        let Some(u) = unit(axis).filter(|_| angle.is_finite()) else { return };
        let e = unit(cross(u, if u[0].abs() < 0.5 { [1.0, 0.0, 0.0] } else { [0.0, 1.0, 0.0] }))
            .unwrap_or_default();
        let (f, (sin, cos)) = (cross(u, e), angle.sin_cos());
        // A cone that shrinks to a point weighs as much as a line does across the blur.
        let steps = (sin.abs() * 2.5 * SIDE as f64).ceil().max(8.0);
        let ((turn_sin, turn_cos), mut phase) = ((TAU / steps).sin_cos(), [sin, 0.0]);
        for _ in 0..steps as usize {
            let (disc, place) =
                project([0, 1, 2].map(|k| cos * u[k] + phase[0] * e[k] + phase[1] * f[k]));
            let [column, row] = place.map(|at| (at as usize).min(SIDE - 1));
            self.0[disc][row * SIDE + column] += weight as f32;
            phase = [
                turn_cos * phase[0] - turn_sin * phase[1],
                turn_sin * phase[0] + turn_cos * phase[1],
            ];
        }
    }

    /// Without `pairs`, `points` are the axes. `weigh` gives the factor for an angle.
    pub fn of_cones(
        points: &Buffer,
        pairs: Option<&Buffer>,
        angles: &Buffer,
        draw: &Draw,
        axial: bool,
        weigh: impl Fn(f64) -> f64,
    ) -> Result<Self> {
        let (points, pairs, angles) =
            (vectors(points)?, pairs.map(numbers).transpose()?, numbers(angles)?);
        let mut map = Self::new();
        for (row, weight) in draw.rows(angles.len())? {
            let end = |pairs: &Vec<f64>, end: usize| points[pairs[2 * row + end] as usize];
            let axis = pairs.as_ref().map_or_else(
                || points[row],
                |pairs| [0, 1, 2].map(|k| end(pairs, 0)[k] - end(pairs, 1)[k]),
            );
            for sign in [1.0, -1.0].into_iter().take(1 + usize::from(axial)) {
                map.add(axis.map(|x| sign * x), angles[row], weight * weigh(angles[row]));
            }
        }
        Ok(map)
    }

    /// Random pairs, each at right angles to the normal.
    pub fn of_normals(points: &Buffer, draw: &Draw) -> Result<Self> {
        let (mut points, mut map) = (vectors(points)?, Self::new());
        points.retain(|point| point.iter().all(|x| x.is_finite()) && *point != [0.0; 3]);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(draw.seed);
        for _ in (0..draw.votes.min(MOST_VOTES)).filter(|_| !points.is_empty()) {
            let [a, b] = [(); 2].map(|()| points[rng.random_range(0..points.len())]);
            map.add([0, 1, 2].map(|k| a[k] - b[k]), FRAC_PI_2, 1.0);
        }
        Ok(map)
    }

    /// A match is three cones: row k of the rotation makes the angle `acos(target[k])` with the source.
    pub fn of_rows(source: &Buffer, target: &Buffer, draw: &Draw) -> Result<Self> {
        let (source, target, mut map) = (vectors(source)?, vectors(target)?, Self::new());
        for (row, weight) in draw.rows(source.len())? {
            for cos in unit(target[row]).into_iter().flatten() {
                map.add(source[row], cos.clamp(-1.0, 1.0).acos(), weight);
            }
        }
        Ok(map)
    }
}
