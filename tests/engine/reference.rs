//! The classic method as plain loops, for the engine to be held against.

use std::f64::consts::TAU;

use crate::common::{cross, unit};

pub fn candidates(axis: [f64; 3], angle: f64, steps: usize) -> Vec<[f64; 3]> {
    if axis == [0.0; 3] {
        return vec![[0.0; 3]; steps];
    }
    let u = unit(axis);
    let e = unit(if u[1].hypot(u[2]) < 1e-7 { [-u[1], u[0], 0.0] } else { [0.0, -u[2], u[1]] });
    let (f, sin) = (cross(e, u), angle.sin().abs().copysign(angle.cos()));
    let at = |phi: f64| {
        [0, 1, 2].map(|k| angle.cos() * u[k] + sin * (phi.cos() * e[k] + phi.sin() * f[k]))
    };
    (0..steps).map(|step| at(TAU * step as f64 / steps as f64)).collect()
}

/// Every direction against every point, in the arithmetic that the docs promise.
pub fn counts(directions: &[[f32; 3]], sphere: &rotvote::Sphere, tolerance: f64) -> Vec<u32> {
    let chord = 2.0 * libm::sin(tolerance / 2.0);
    let count = |point: [f64; 3]| {
        let is_near = |direction: &&[f32; 3]| {
            let [x, y, z] = [0, 1, 2].map(|k| direction[k] - point[k] as f32);
            **direction != [0.0; 3] && x * x + y * y + z * z < (chord * chord) as f32
        };
        directions.iter().filter(is_near).count() as u32
    };
    sphere.points().map(count).collect()
}
