//! Keeps the tables that an engine used last.

#[cfg(feature = "cuda")]
mod cuda;

use std::f64::consts::{PI, TAU};
use std::sync::Arc;

#[cfg(feature = "cuda")]
pub(crate) use cuda::Copies;

use crate::array::Constant;
use crate::sphere::{Sphere, Table};
use crate::{Result, limits};

/// A cache forgets its least recently used entries beyond either bound, but never its newest.
const ENTRIES: usize = 8;
const BYTES: usize = 32 << 20;

/// The directions that cone voting scores on a whole sphere.
pub(crate) const SPIRAL: usize = 2048;

struct Cache<K, V, const MOST: usize = ENTRIES>(Vec<(K, Arc<V>, usize)>);

impl<K, V, const MOST: usize> Default for Cache<K, V, MOST> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: PartialEq, V, const MOST: usize> Cache<K, V, MOST> {
    /// `make` returns the value and its size in bytes.
    fn get(&mut self, key: K, make: impl FnOnce() -> (V, usize)) -> Arc<V> {
        let (value, bytes) = match self.0.iter().rposition(|(known, ..)| *known == key) {
            Some(at) => {
                let (_, value, bytes) = self.0.remove(at);
                (value, bytes)
            }
            None => {
                let (value, bytes) = make();
                while !self.0.is_empty() && (self.0.len() >= MOST || self.bytes() + bytes > BYTES) {
                    self.0.remove(0);
                }
                (Arc::new(value), bytes)
            }
        };
        self.0.push((key, value.clone(), bytes));
        value
    }

    fn bytes(&self) -> usize {
        self.0.iter().map(|(.., bytes)| bytes).sum()
    }
}

/// Equal only to itself. Holding it keeps its address from being used again.
struct Identity(Arc<[f32]>);

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Default)]
pub(crate) struct Tables {
    /// A frame may have a network for each of many labels.
    weights: Cache<Identity, Constant<f32>, 256>,
    lookups: Cache<(Sphere, f64), Table>,
    phases: Cache<usize, Constant<[f32; 2]>>,
    spiral: Option<Arc<Constant<[f32; 2]>>>,
}

impl Tables {
    pub fn lookup(&mut self, sphere: &Sphere, tolerance: f64) -> Result<Arc<Table>> {
        limits::check_radius("tolerance", tolerance)?;
        Ok(self.lookups.get((sphere.clone(), tolerance), || {
            let table = Table::new(sphere, tolerance);
            let bytes = table.bytes();
            (table, bytes)
        }))
    }

    /// This engine's copy of a network's weights.
    #[cfg(feature = "cuda")]
    pub fn weights(&mut self, weights: &Arc<[f32]>) -> Arc<Constant<f32>> {
        self.weights.get(Identity(weights.clone()), || {
            (Constant::new(weights.to_vec()), size_of_val(&**weights))
        })
    }

    /// The cosine and sine of `steps` equal steps round a circle.
    pub fn phases(&mut self, steps: usize) -> Result<Arc<Constant<[f32; 2]>>> {
        limits::check_positive("steps", steps, "steps", limits::STEPS)?;
        Ok(self.phases.get(steps, || {
            let phases = circle(steps, |step| TAU * step / steps as f64);
            let bytes = phases.bytes();
            (phases, bytes)
        }))
    }

    /// The cosine and sine of [`SPIRAL`] steps of the golden angle.
    pub fn spiral(&mut self) -> Arc<Constant<[f32; 2]>> {
        let make = || Arc::new(circle(SPIRAL, |step| PI * (3.0 - 5f64.sqrt()) * step));
        self.spiral.get_or_insert_with(make).clone()
    }

    pub fn bytes(&self) -> usize {
        self.lookups.bytes()
            + self.weights.bytes()
            + self.phases.bytes()
            + self.spiral.as_ref().map_or(0, |spiral| spiral.bytes())
    }
}

fn circle(steps: usize, angle: impl Fn(f64) -> f64) -> Constant<[f32; 2]> {
    let phase = |step| {
        let (sin, cos) = libm::sincos(angle(step as f64));
        [cos as f32, sin as f32]
    };
    Constant::new((0..steps).map(phase).collect())
}
