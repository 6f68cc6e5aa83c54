//! Where fits to points start. `cuda/layers.cuh` is the same, bit for bit.

use bytemuck::Zeroable;

use super::model::{Local, Settings, tally};
use crate::fit::{Fit, Round};
use crate::math::{dot, fused_dot, narrow, normalise, shifted, sub};
use crate::random::Key;
use crate::warp::{index_of, rank};

/// Random points that vote for a start; `None` where none was found.
pub(super) type Witnesses = [Option<[f64; 3]>; 512];
/// Triples of them that are tried in the search for a thinner layer.
const TRIALS: u32 = 1024;

/// Starts at up to two parallel planes with each of the first four `normals`.
pub(super) fn layers(picks: &Witnesses, normals: &Round, settings: Settings) -> Round {
    let mut round = Round::zeroed();
    let Some(extent) = typical_distance(picks) else { return round };
    let grain = Some(depth_step(picks)).filter(|&step| step < 0.05 * extent).unwrap_or(0.0);
    for (normal, slots) in
        normals.iter().zip(round.chunks_mut(2)).filter(|(normal, _)| normal.exists())
    {
        let (slab, [x, y, z]) =
            (extent * (0.25 * normal.scale).max(settings.fixed_normal), normal.vector());
        let mut start = Fit::start([x, y, z, extent], (2.0 * slab).max(settings.band));
        start.grain = grain;
        for (slot, anchor) in slots.iter_mut().zip(densest_layers(picks, [x, y, z], slab)) {
            *slot = start.through(anchor);
        }
    }
    round
}

/// About the geometric mean of the distances between neighbours in `picks`, which a few far points
/// hardly move. A float's upper bits are close to its logarithm.
fn typical_distance(picks: &[Option<[f64; 3]>]) -> Option<f32> {
    let distances = picks.windows(2).filter_map(|ends| {
        let between = narrow(sub(ends[0]?, ends[1]?));
        normalise(between).1.then(|| dot(between, between).sqrt().to_bits() >> 16)
    });
    let (sum, count) = distances.fold((0, 0), |(sum, count), log| (sum + log, count + 1));
    u32::checked_div(sum, count).map(|log| f32::from_bits(log << 16))
}

/// The least difference in z, other than none. A depth camera's levels are exact planes, but not the
/// scene's, so no band may be narrower than their spacing.
fn depth_step(picks: &Witnesses) -> f32 {
    let mut depths: Vec<_> = picks.iter().flatten().map(|point| point[2] as f32).collect();
    depths.sort_unstable_by(f32::total_cmp);
    depths
        .windows(2)
        .map(|ends| ends[1] - ends[0])
        .filter(|&gap| gap > 0.0)
        .fold(f32::INFINITY, f32::min)
}

/// The witness with the most others within `slab` of its height, and then the best that lies well
/// apart from it, if that has half as many.
fn densest_layers(picks: &[Option<[f64; 3]>], normal: [f32; 3], slab: f32) -> Vec<[f64; 3]> {
    let origin = picks.iter().find_map(|&pick| pick).unwrap_or_default();
    let height = |pick: &Option<_>| {
        pick.map_or(f32::NAN, |point| fused_dot(narrow(sub(point, origin)), normal))
    };
    let heights: Vec<_> = picks.iter().map(height).collect();
    let crowd = |own: f32| heights.iter().map(|other| u32::from((other - own).abs() < slab)).sum();
    let ranks: Vec<_> =
        heights.iter().enumerate().map(|(index, &own)| rank(crowd(own), index)).collect();

    let best = ranks.iter().copied().max().unwrap_or(0);
    let is_apart =
        |&other: &u64| (heights[index_of(other)] - heights[index_of(best)]).abs() > 3.0 * slab;
    let second = ranks
        .iter()
        .copied()
        .filter(is_apart)
        .max()
        .filter(|other| 2 * (other >> 32) >= best >> 32);
    [best].into_iter().chain(second).filter_map(|rank| picks[index_of(rank)]).collect()
}

/// A start at the thin layer, in or near `thick`, that holds the most witnesses. A road and its verges
/// make a fair plane together, from which small steps never reach the road alone.
pub(super) fn thinner(picks: &Witnesses, thick: &Fit, settings: Settings, key: Key) -> Option<Fit> {
    let (reach, band) = match settings.band {
        0.0 => (thick.scale, 0.08 * thick.scale),
        band => (4.0 * band, 0.5 * band),
    };
    let local = Local::of(thick);
    let near = |pick: &Option<_>| {
        pick.map(|point| local.place(point)).filter(|place| place[2].abs() < reach)
    };
    let places: Vec<_> = picks.iter().filter_map(near).collect();
    let columns = [0, 1, 2].map(|k| places.iter().map(|place| place[k]).collect::<Vec<_>>());

    // The plane `height = a x + b y + c` through a random triple.
    let through = |trial: u32| {
        let [p, q, r] =
            [0, 1, 2].map(|corner| places[key.below(corner, trial, places.len() as u32) as usize]);
        let (u, v) = (sub(q, p), sub(r, p));
        let inverse = 1.0 / (u[0] * v[1] - u[1] * v[0]);
        let (a, b) = ((u[2] * v[1] - u[1] * v[2]) * inverse, (u[0] * v[2] - u[2] * v[0]) * inverse);
        [a, b, p[2] - a * p[0] - b * p[1]]
    };
    let held = |[a, b, c]: [f32; 3]| {
        let rows = columns[0].iter().zip(&columns[1]).zip(&columns[2]);
        let count =
            rows.map(|((x, y), height)| u32::from((a * x + b * y + c - height).abs() < band)).sum();
        if a.abs() + b.abs() < 4.0 * reach { count } else { 0 }
    };
    let trials = (0..TRIALS)
        .filter(|_| !places.is_empty())
        .map(|trial| rank(held(through(trial)), trial as usize));
    let [a, b, c] = through(index_of(trials.max().filter(|best| best >> 32 != 0)?) as u32);

    let (normal, extent) = (thick.vector(), thick.value[3]);
    let [x, y, z] = shifted(normal, -a / extent, -b / extent);
    let anchor = [0, 1, 2].map(|k| thick.anchor[k] + f64::from(c * normal[k]));
    let mut thin = Fit::start([x, y, z, extent], 2.0 * band).through(anchor);
    thin.grain = thick.grain;
    Some(thin)
}

/// `thin`, if it is a layer in its own right that holds much of `thick`. It keeps the merit of the
/// whole, so that a plane loses no rank by being measured more finely.
pub(super) fn keener(thick: &Fit, thin: &Fit, settings: Settings) -> Fit {
    let (inside, whole) = (thin.sums[tally::INSIDE], thick.sums[tally::INSIDE]);
    let beside = thin.sums[tally::ABOVE].max(thin.sums[tally::BELOW]);
    let better = match settings.band {
        0.0 => {
            thin.scale < 0.5 * thick.scale
                && (inside > 0.4 * whole && inside > 5.0 * beside
                    || inside > 0.15 * whole && inside > 20.0 * beside)
        }
        _ => thin.merit > thick.merit,
    };
    let mut chosen = *if thin.exists() && better { thin } else { thick };
    chosen.merit = chosen.merit.max(thick.merit);
    chosen
}
