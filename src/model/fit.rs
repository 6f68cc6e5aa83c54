//! Point-to-plane steps that move a model onto oriented points. `cuda/placement.cuh` is the same, bit for bit.
//!
//! Each point's terms are rounded to integers, so their sums are exact in any order.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Simd, dispatch};

use super::contact::{ASIDE, Contacts, Pack, Shape};
use crate::math::{above, below, cross, dot, fused_dot, nearest, only_if, scale, sub};
use crate::quaternion::{matrix, turned};
use crate::warp::{Lanes, WARP, at_lane, set_lane};

/// The integers in a unit of slope or weight, and of distance.
const SLOPE: f32 = 4096.0;
const HEIGHT: f32 = 65_536.0;

/// Where a model is: `x_model = turn · (x_scene − centre)`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
pub(crate) struct Placement {
    pub turn: [f32; 4],
    pub centre: [f32; 3],
}

/// The sums of the products of each point's six slopes and its distance, as a lower triangle by rows; and then
/// of its weight with itself.
pub(crate) type Equations = [f32; 29];

/// Those terms of 32 points, each times the weight, as whole numbers.
#[derive(Default)]
struct Terms([Lanes; 8]);

impl Terms {
    #[inline(always)]
    fn set(&mut self, lane: usize, point: [f32; 3], normal: [f32; 3], height: f32, weight: f32) {
        let ([a, b, c], [x, y, z]) = (cross(point, normal), normal);
        let terms = [a, b, c, x, y, z, height * (HEIGHT / SLOPE), 1.0];
        for (lanes, term) in self.0.iter_mut().zip(terms) {
            lanes[lane] = only_if(weight > 0.0, nearest(term * (weight * SLOPE)));
        }
    }

    #[inline(always)]
    fn add_to(&self, sums: &mut [[f64; 8]; 29]) {
        let mut wide = [[0.0; WARP]; 8];
        wide.as_flattened_mut()
            .iter_mut()
            .zip(self.0.as_flattened())
            .for_each(|(wide, &term)| *wide = f64::from(term));
        for row in 0..8 {
            for column in if row == 7 { 7..8 } else { 0..row + 1 } {
                let (sums, a, b) =
                    (&mut sums[entry(row, column).min(28)], &wide[row], &wide[column]);
                for lane in 0..8 {
                    let product = |part: usize| a[lane + 8 * part] * b[lane + 8 * part];
                    sums[lane] += (product(0) + product(1)) + (product(2) + product(3));
                }
            }
        }
    }
}

impl Shape<'_> {
    /// The equations of the points that are within `gate` of the surface.
    #[inline(always)]
    fn equations(
        &self,
        simd: impl Simd,
        at: &Placement,
        points: &[Pack],
        gate: f32,
        has_edges: bool,
    ) -> Equations {
        let (rows, mut sums, per_gate) = (matrix(at.turn), [[0.0; 8]; 29], 1.0 / gate);
        let (mut contacts, mut level, mut along) =
            (Contacts::default(), Terms::default(), Terms::default());
        let (mut edges, mut offsets) = ([[0.0; WARP]; 3], [0.0; WARP]);
        for pack in points {
            self.contacts(simd, &rows, at.centre, pack, &mut contacts);
            for (lane, &index) in
                contacts.indices.iter().enumerate().take(if has_edges { WARP } else { 0 })
            {
                let &[x, y, z, offset] =
                    self.field.edges.get(usize::from(index)).unwrap_or(&[0.0; 4]);
                set_lane(&mut edges, lane, [x, y, z]);
                offsets[lane] = offset;
            }
            let mut any_counts = false;
            for (lane, offset) in offsets.iter().enumerate() {
                let contact = contacts.at(lane);
                let aside = contact.spread.sqrt();
                let beyond = above(aside - ASIDE, 0.0);
                let fading =
                    |distance: f32| above(1.0 - (distance * per_gate) * (distance * per_gate), 0.0);
                let weight = only_if(contact.facing > 0.6, fading(contact.height) * fading(beyond));
                any_counts |= weight > 0.0;
                level.set(lane, contact.point, contact.normal, contact.height, weight);
                // A point past an edge also draws the model along. Nothing else would place a flat face.
                let edge = at_lane(&edges, lane);
                let past = fused_dot(edge, contact.point) - offset;
                let way = |k: usize| if past > beyond { edge[k] } else { contact.aside[k] / aside };
                let past = above(past, beyond);
                along.set(
                    lane,
                    contact.point,
                    [way(0), way(1), way(2)],
                    past,
                    only_if(past > 0.0, 0.5 * weight),
                );
            }
            // In clutter, many packs have no point that counts.
            if any_counts {
                level.add_to(&mut sums);
                along.add_to(&mut sums);
            }
        }
        sums.map(|lanes| lanes.iter().sum::<f64>() as f32)
    }

    /// Moves `at` onto the points, and returns the last equations.
    pub fn settle(&self, at: &mut Placement, points: &[Pack], schedule: Schedule) -> Equations {
        let (mut gate, mut equations) = (schedule.widest, [0.0; 29]);
        for _ in 0..schedule.steps {
            equations = dispatch!(self.level, simd => self.equations(simd, at, points, gate, schedule.edges != 0));
            let Some(moved) = at.step(&equations) else { break };
            let wanted = above(5.0 * noise(&equations), schedule.narrowest);
            let next =
                below(above(wanted, 0.6 * gate), above(schedule.shrink * gate, schedule.floor));
            if moved < schedule.rest * schedule.rest && next > 0.9 * gate {
                break;
            }
            gate = next;
        }
        equations
    }
}

/// How a fit's gate closes. `Schedule` in `cuda/placement.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Schedule {
    pub steps: u32,
    /// The gate starts here, and is multiplied by `shrink` at each step until it reaches `floor`.
    pub widest: f32,
    pub shrink: f32,
    pub floor: f32,
    /// It closes further, as far as this, where the distances are small.
    pub narrowest: f32,
    /// A step shorter than this is the last.
    pub rest: f32,
    /// Not 0 to hold points within the exact planes of edges, which costs a second look-up.
    pub edges: u32,
}

#[inline(always)]
fn entry(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}

/// The points that count, each by its weight.
pub(crate) fn weight(equations: &Equations) -> f32 {
    equations[28] / (SLOPE * SLOPE)
}

/// The weighted root-mean-square distance.
#[inline(always)]
pub(crate) fn noise(equations: &Equations) -> f32 {
    (equations[27] / equations[28]).sqrt() * (SLOPE / HEIGHT)
}

/// Solves the slopes' equations, with `damping` added to their diagonal, for the right-hand side `x`.
fn solve(equations: &Equations, damping: f32, mut x: [f32; 6]) -> [f32; 6] {
    let (mut lower, mut inverse) = ([[0.0; 6]; 6], [0.0; 6]);
    for row in 0..6 {
        for column in 0..=row {
            let mut sum = equations[entry(row, column)] + if row == column { damping } else { 0.0 };
            (0..column).for_each(|k| sum -= lower[row][k] * lower[column][k]);
            match row == column {
                true => inverse[row] = 1.0 / above(sum, damping).sqrt(),
                false => lower[row][column] = sum * inverse[column],
            }
        }
        (0..row).for_each(|k| x[row] -= lower[row][k] * x[k]);
        x[row] *= inverse[row];
    }
    for row in (0..6).rev() {
        (row + 1..6).for_each(|k| x[row] -= lower[k][row] * x[k]);
        x[row] *= inverse[row];
    }
    x
}

/// The inverse's diagonal, summed over the turns and over the shifts.
pub(crate) fn variances(equations: &Equations, damping: f32) -> [f64; 2] {
    let variance =
        |k: usize| solve(equations, damping, std::array::from_fn(|other| f32::from(other == k)))[k];
    [0..3, 3..6].map(|axes| axes.map(variance).map(f64::from).sum::<f64>().max(0.0))
}

impl Placement {
    /// Takes the step that `equations` ask for, and returns its squared length; `None` if too few points count.
    pub fn step(&mut self, equations: &Equations) -> Option<f32> {
        if weight(equations) < 3.0 {
            return None;
        }
        let pull = [0, 1, 2, 3, 4, 5].map(|k| equations[entry(6, k)] * (-SLOPE / HEIGHT));
        let [a, b, c, x, y, z] = solve(equations, 1e-4 * equations[28], pull);
        self.turn = turned(self.turn, [a, b, c]);
        let [e, f, d] = matrix(self.turn);
        self.centre = sub(sub(sub(self.centre, scale(x, e)), scale(y, f)), scale(z, d));
        Some(0.25 * dot([a, b, c], [a, b, c]) + dot([x, y, z], [x, y, z]))
    }
}
