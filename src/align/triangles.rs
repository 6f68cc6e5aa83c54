//! The coarse vote for a similarity. `cuda/triangles.cuh` is the same, bit for bit.
//!
//! A proposal is the best of 512 random triangles: the one whose shape is most alike in both frames.
//! That test is far cheaper than a count, and raises the share of right proposals a hundredfold. Each is
//! then scored by how many more of a pool's matches it explains than it would if they were shuffled.

use bytemuck::Zeroable;
use fearless_simd::dispatch;

use super::model::{Map, Pack};
use crate::cpu::Cpu;
use crate::fit::{Fit, Round};
use crate::math::{add, cross, dot, fused_dot, normalise, scale, squared_gap, sub};
use crate::quaternion::{normalised, of_rows};
use crate::random::Key;
use crate::warp::{Lanes, WARP, at_lane, index_of, rank};

pub(super) const PROPOSALS: usize = 2048;
const SHARE: usize = PROPOSALS / 4;
/// The most matches that vote. On a GPU they fit in shared memory.
const POOL: usize = 1536;
/// Each try is 32 triangles, at consecutive places of the pool.
const TRIES: u32 = 16;

/// The first matches that are still to be explained, and then the first 32 of them again.
struct Pool {
    /// x, y and z of the points, and then of the coordinates.
    columns: Vec<[f32; POOL + WARP]>,
    /// In 1,024ths, rounded up.
    weights: Vec<u32>,
    len: usize,
}

/// Three points, and their coordinates.
type Triangle = [[[f32; 3]; 3]; 2];

/// Of 32 triangles, each as a point and its coordinates.
type Corners = [[[Lanes; 3]; 2]; 3];

#[inline(always)]
fn triangle([a, b, c]: &Corners, lane: usize) -> Triangle {
    [
        [at_lane(&a[0], lane), at_lane(&b[0], lane), at_lane(&c[0], lane)],
        [at_lane(&a[1], lane), at_lane(&b[1], lane), at_lane(&c[1], lane)],
    ]
}

/// Where the third corner lies if the first two are 0 and 1, and the squared length of their side.
#[inline(always)]
fn shape([a, b, c]: [[f32; 3]; 3]) -> (f32, f32, f32) {
    let (first, second) = (sub(b, a), sub(c, a));
    let (side, normal) = (fused_dot(first, first), cross(first, second));
    let inverse = 1.0 / side;
    (fused_dot(first, second) * inverse, fused_dot(normal, normal).sqrt() * inverse, side)
}

/// The higher the more alike, and 0 for a needle. Distances between shapes are hyperbolic, so that it
/// does not matter which corner comes first.
#[inline(always)]
fn likeness([points, coords]: Triangle, units: f32) -> u32 {
    let ((x, y, side), (u, v, other)) = (shape(points), shape(coords));
    let side = side * (units * units);
    let stretch =
        if units == 0.0 { 0.0 } else { 0.25 * (side - other) * (side - other) / (side * other) };
    let unlike = ((x - u) * (x - u) + (y - v) * (y - v)) / (y * v) + stretch;
    if (unlike < 1.0) & (y > 0.01) & (y < 100.0) & (v > 0.01) { !unlike.to_bits() } else { 0 }
}

/// The similarity that takes a triangle's points to their coordinates.
fn start([points, coords]: Triangle, units: f32) -> Fit {
    let survey = |[a, b, c]: [[f32; 3]; 3]| {
        let unit = |v: [f32; 3]| scale(1.0 / dot(v, v).sqrt(), v);
        let (first, middle) = (unit(sub(b, a)), scale(1.0 / 3.0, add(add(a, b), c)));
        let normal = normalise(cross(first, unit(sub(c, a)))).0;
        let reach = ((squared_gap(a, middle) + squared_gap(b, middle) + squared_gap(c, middle))
            / 3.0)
            .sqrt();
        ([first, cross(normal, first), normal], middle, reach)
    };
    let ((from, anchor, metres), (to, image, reach)) = (survey(points), survey(coords));
    let row = |k: usize| {
        add(add(scale(to[0][k], from[0]), scale(to[1][k], from[1])), scale(to[2][k], from[2]))
    };
    let mut fit = Fit::start(normalised(of_rows([0, 1, 2].map(row))), 0.35 * reach)
        .through(anchor.map(f64::from));
    (fit.weakest, fit.grain, fit.merit) =
        (image, if units == 0.0 { reach / metres } else { units }, reach);
    fit
}

impl Pool {
    fn new(packs: &[Pack]) -> Self {
        let lanes = packs.iter().flat_map(|pack| (0..WARP).map(move |lane| (pack, lane)));
        let mut pool = Self { columns: vec![[0.0; POOL + WARP]; 6], weights: Vec::new(), len: 0 };
        for (pack, lane) in lanes.filter(|(pack, lane)| pack.weight[*lane] > 0.0).take(POOL) {
            let values = [at_lane(&pack.point, lane), at_lane(&pack.coord, lane)];
            pool.columns
                .iter_mut()
                .zip(values.as_flattened())
                .for_each(|(column, &x)| column[pool.len] = x);
            pool.weights.push((1024.0 * pack.weight[lane]).ceil() as u32);
            pool.len += 1;
        }
        for column in &mut pool.columns {
            (0..WARP).for_each(|place| column[pool.len + place] = column[place]);
        }
        pool
    }

    /// 32 matches from the `first`th on.
    #[inline(always)]
    fn run(&self, first: usize) -> [[Lanes; 3]; 2] {
        let mut run = [[[0.0; WARP]; 3]; 2];
        for (lanes, column) in run.as_flattened_mut().iter_mut().zip(&self.columns) {
            lanes.copy_from_slice(&column[first..first + WARP]);
        }
        run
    }

    /// The three corners of a try's triangles.
    #[inline(always)]
    fn corners(&self, key: Key, attempt: u32) -> Corners {
        let first = |corner: u32| key.below(80 + corner, attempt, self.len as u32) as usize;
        [self.run(first(0)), self.run(first(1)), self.run(first(2))]
    }

    /// The `number`th proposal, with its score, which is 0 if it is none.
    #[inline(always)]
    fn propose(&self, key: Key, number: u32, units: f32) -> (f32, Triangle) {
        let mut best = 0;
        for attempt in 0..TRIES {
            let (corners, mut likes) = (self.corners(key, number * TRIES + attempt), [0; WARP]);
            for (lane, like) in likes.iter_mut().enumerate() {
                *like = likeness(triangle(&corners, lane), units);
            }
            for (lane, &like) in likes.iter().enumerate() {
                best = best.max(rank(like, attempt as usize * WARP + lane));
            }
        }
        if best >> 32 == 0 {
            return Default::default();
        }
        let (attempt, lane) = (index_of(best) / WARP, index_of(best) % WARP);
        let triangle = triangle(&self.corners(key, number * TRIES + attempt as u32), lane);
        let fit = start(triangle, units);
        let (map, limit, [mut given, mut shuffled]) =
            (Map::of(&fit), fit.scale * fit.scale, [0u32; 2]);
        let column = |k: usize| &self.columns[k][..self.len + 1];
        let (points, coords) =
            ([column(0), column(1), column(2)], [column(3), column(4), column(5)]);
        for (place, &weight) in self.weights[..self.len].iter().enumerate() {
            let image = map.apply(at(&points, place));
            given += weight * u32::from(squared_gap(at(&coords, place), image) < limit);
            shuffled += weight * u32::from(squared_gap(at(&coords, place + 1), image) < limit);
        }
        (given.saturating_sub(shuffled) as f32 / ((given + shuffled + 1) as f32).sqrt(), triangle)
    }
}

#[inline(always)]
fn at([x, y, z]: &[&[f32]; 3], place: usize) -> [f32; 3] {
    [x[place], y[place], z[place]]
}

/// Each slot starts at the best of a share of the proposals, if that is not far below the best of all. The
/// upper slots look for a rival: they take only triangles that the best does not explain.
pub(super) fn vote(cpu: &Cpu, packs: &[Pack], key: Key, units: f32) -> Round {
    let pool = Pool::new(packs);
    if pool.len < 3 {
        return Round::zeroed();
    }
    let mut proposals = vec![(0.0, Triangle::default()); PROPOSALS];
    cpu.for_each(proposals.chunks_mut(64).enumerate(), |(task, proposals)| {
        dispatch!(cpu.level, _ => for (number, proposal) in (64 * task as u32..).zip(proposals) {
            *proposal = pool.propose(key, number, units);
        });
    });
    let rank_of = |number: usize| rank(proposals[number].0.to_bits(), number);
    let (highest, best) = proposals[index_of((0..PROPOSALS).map(rank_of).fold(0, u64::max))];
    let (map, reach) = (Map::of(&start(best, units)), start(best, units).scale);
    let is_rival = |number: usize| {
        let [points, coords] = proposals[number].1;
        !(0..3).any(|k| squared_gap(coords[k], map.apply(points[k])) < reach * reach)
    };
    std::array::from_fn(|slot| {
        let share = (slot % 4 * SHARE..).take(SHARE).filter(|&number| slot < 4 || is_rival(number));
        let own = share.map(rank_of).max().map(|rank| proposals[index_of(rank)]);
        let own = own.filter(|&(score, _)| score > 0.0 && score >= 0.6 * highest);
        own.map_or(Fit::zeroed(), |(_, triangle)| start(triangle, units))
    })
}
