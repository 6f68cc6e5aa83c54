//! One round of cone voting on the CPU, with the arithmetic of `cuda/cone.cu`.

use bytemuck::Zeroable;
use fearless_simd::{Simd, dispatch};

use super::model::{Cones, Pack};
use super::{FIRST_SCALE, Search};
use crate::cpu::{Cpu, Scratch};
use crate::fit::{self, FORKS, Fit, Round, SLOTS, WARPS, add_up};
use crate::math::{above, dot, frame, normalise, weakest_axis};
use crate::warp::{Lanes, WARP, fold, index_of, rank};

/// The sine of the scoring kernel's half-width, 6.5°, and one less its cosine.
const REACH: [f32; 2] = [0.1132, 0.00643];
/// A spiral's neighbours are a Fibonacci number of points apart.
const NEIGHBOURS: [usize; 11] = [1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144];
/// The cosine of 7.5°.
const NEAR: f32 = 0.9914;
/// Axes are flat if this share of their scatter is off their plane.
const FLAT: f32 = 0.01;
/// Mirror images farther from it than this are peaks of their own: 17°.
const MERGED: f32 = 0.3;
/// Mirrored starts are at least this far from that plane: 4°.
const CLEARANCE: f32 = 0.07;
/// Directions in one thread's task.
const TASK: usize = 64;

/// The axes and cosines of 32 cones, scaled so that `axis · d − cos` is ±1 at the edges of the
/// kernel, and their weights.
type Bands = [Lanes; 5];

pub(crate) struct Field<'a> {
    pub packs: &'a mut [Pack],
    /// Warp after warp, so that each one's share stays in the cache.
    bands: &'a mut [Bands],
}

impl<'a> Field<'a> {
    pub fn bytes(votes: u32) -> usize {
        Self::packs(votes).saturating_mul(size_of::<Pack>() + size_of::<Bands>())
    }

    fn packs(votes: u32) -> usize {
        (votes as usize).div_ceil(WARP)
    }

    /// Room for `votes` cones, all of weight zero.
    pub fn new(scratch: &mut Scratch<'a>, votes: u32) -> Self {
        Self { packs: scratch.take(Self::packs(votes)), bands: scratch.take(Self::packs(votes)) }
    }

    pub fn vote(&mut self, cpu: &Cpu, search: &Search) -> Round {
        let mut round = starts(cpu, search, &self.map(cpu, search));
        if search.settings.keen != 0 && round[0].exists() {
            self.add_mirrors(cpu, &mut round);
        }
        let cones = Cones { packs: self.packs, settings: &search.settings, level: cpu.level };
        match search.settings.keen {
            0 => fit::refine(cpu, &cones, &mut round),
            _ => fit::refine_and_fork(cpu, &cones, &mut round),
        }
        round
    }

    /// The normal of the plane in which the axes lie, if they do.
    pub fn flat_normal(&self, cpu: &Cpu) -> Option<[f32; 3]> {
        let first = &self.packs[..self.packs.len().min(WARPS)];
        let scatter = add_up(
            cpu.level,
            first,
            #[inline(always)]
            |pack, lane, sums: &mut [f32; 6]| {
                let [x, y, z] = [pack.axis[0][lane], pack.axis[1][lane], pack.axis[2][lane]];
                *sums = [x * x, x * y, y * y, x * z, y * z, z * z];
            },
        );
        let (normal, share) = weakest_axis(std::array::from_fn(|k| scatter[k]));
        (normal != [0.0; 3] && share < FLAT).then_some(normal)
    }

    fn add_mirrors(&self, cpu: &Cpu, round: &mut Round) {
        let (Some(normal), peak) = (self.flat_normal(cpu), round[0]) else { return };
        let height = dot(normal, peak.vector());
        if height.abs() >= MERGED {
            return;
        }
        for (slot, side) in [(SLOTS - 2, 1.0), (SLOTS - 1, -1.0)] {
            let lift = side * height.abs().max(CLEARANCE) - height;
            let [x, y, z] = normalise([0, 1, 2].map(|k| peak.value[k] + lift * normal[k])).0;
            round[slot] = Fit::start([x, y, z, 0.0], peak.scale);
        }
    }

    /// Sets aside the votes that `fit` explains.
    pub fn peel(&mut self, cpu: &Cpu, search: &Search, fit: &Fit) {
        let (frame, axial) = (frame(fit.vector()), search.settings.axial != 0);
        dispatch!(cpu.level, _ => for pack in self.packs.iter_mut() {
            for lane in 0..WARP {
                if pack.seen(lane, &frame, axial).residual.abs() < fit.scale {
                    pack.weight[lane] = -pack.weight[lane].abs();
                }
            }
        });
    }

    /// Each point of the spiral, with its score.
    pub fn map(&mut self, cpu: &Cpu, search: &Search) -> Vec<([f32; 3], f32)> {
        let by_warp = (0..WARPS).flat_map(|warp| self.packs.iter().skip(warp).step_by(WARPS));
        for (bands, pack) in self.bands.iter_mut().zip(by_warp) {
            dispatch!(cpu.level, _ => fill_bands(pack, bands));
        }
        let mut map: Vec<_> =
            (0..search.settings.points as usize).map(|i| (search.point(i), 0.0)).collect();
        cpu.for_each(map.chunks_mut(TASK), |points| match search.settings.axial {
            0 => dispatch!(cpu.level, simd => score::<false>(simd, self.bands, points)),
            _ => dispatch!(cpu.level, simd => score::<true>(simd, self.bands, points)),
        });
        map
    }
}

#[inline(always)]
fn fill_bands(pack: &Pack, bands: &mut Bands) {
    let narrowness: Lanes = std::array::from_fn(|lane| {
        1.0 / (REACH[0] * pack.sin[lane] + REACH[1] * pack.cos[lane].abs() + 1e-6)
    });
    for (band, values) in bands.iter_mut().zip(pack.axis.iter().chain([&pack.cos])) {
        *band = std::array::from_fn(|lane| narrowness[lane] * values[lane]);
    }
    bands[4] = pack.weight.map(|weight| above(weight, 0.0));
}

#[inline(always)]
fn score<const AXIAL: bool>(simd: impl Simd, mut bands: &[Bands], points: &mut [([f32; 3], f32)]) {
    let mut of_warp = [[0.0; WARPS]; TASK];
    for warp in 0..WARPS {
        let own;
        (own, bands) = bands.split_at(bands.len().div_ceil(WARPS - warp));
        for (&([x, y, z], _), sums) in points.iter().zip(&mut of_warp) {
            let mut lanes = [0.0; WARP];
            for [a, b, c, cos, weight] in own {
                for lane in 0..WARP {
                    let start = if AXIAL { 0.0 } else { -cos[lane] };
                    let along = a[lane].mul_add(x, b[lane].mul_add(y, c[lane].mul_add(z, start)));
                    let t = if AXIAL { along.abs() - cos[lane] } else { along };
                    lanes[lane] =
                        above((-t).mul_add(t, 1.0), 0.0).mul_add(weight[lane], lanes[lane]);
                }
            }
            sums[warp] = fold(simd, &lanes);
        }
    }
    for ((_, score), sums) in points.iter_mut().zip(&of_warp) {
        *score = fold(simd, sums);
    }
}

fn starts(cpu: &Cpu, search: &Search, map: &[([f32; 3], f32)]) -> Round {
    let settings = &search.settings;
    let score = |index: usize| map.get(index).map_or(0.0, |point| point.1);
    let rank_of = |index: usize| rank(score(index).to_bits(), index);
    let lane = |lane: usize| score(lane) + score(lane + WARP * WARPS);
    let sum = |lanes: Lanes| dispatch!(cpu.level, simd => fold(simd, &lanes));
    let total =
        sum(std::array::from_fn(|warp| sum(std::array::from_fn(|i| lane(warp * WARP + i)))));
    let (mean, highest) = (total / map.len() as f32, (0..map.len()).map(score).fold(0.0, f32::max));
    let floor = (mean + settings.prominence * (highest - mean)).min(highest);

    let is_peak = |&index: &usize| {
        let mut others = NEIGHBOURS.iter().flat_map(|&gap| [index + gap, index.wrapping_sub(gap)]);
        let outranks = |other: usize| {
            other < map.len()
                && rank_of(other) > rank_of(index)
                && dot(map[other].0, map[index].0) > NEAR
        };
        score(index) >= floor && score(index) > 0.0 && !others.any(outranks)
    };
    let mut peaks: Vec<u64> = (0..map.len()).filter(is_peak).map(rank_of).collect();
    peaks.sort_unstable_by(|a, b| b.cmp(a));

    peaks.truncate(FORKS[0]);
    std::array::from_fn(|slot| {
        peaks.get(slot).map_or(Fit::zeroed(), |&peak| {
            let [x, y, z] = map[index_of(peak)].0;
            Fit::start([x, y, z, 0.0], FIRST_SCALE.max(settings.scales.least))
        })
    })
}
