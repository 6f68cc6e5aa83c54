//! Turns predictions into circles and sums on the CPU, as `cuda/predictions.cuh` does on the GPU.

use bytemuck::Zeroable;
use fearless_simd::dispatch;

use super::circle::Circle;
use super::heads::{Heads, OFFSETS, TAIL};
use super::predictions::{LastLayer, Predictions, Rules, blame};
use super::summary::{Sums, fixed};
use crate::array::{Rows, WideRows};
use crate::cloud::OrientedRows;
use crate::cpu::Cpu;
use crate::fit::weight::LIGHTEST;
use crate::math::{dot, narrow, normalise, scale, sub};
use crate::random::Key;
use crate::warp::{Lanes, WARP};
use crate::{Result, votes};

/// Rows in one thread's task.
pub(super) const TASK: usize = 2048;
/// No length is longer, so that squares are finite.
const FARTHEST: f32 = 1e12;

pub(super) struct Reader<'a> {
    pub cloud: OrientedRows<'a>,
    pairs: Rows<'a, 2>,
    pub outputs: WideRows<'a>,
    pub last: Option<LastLayer<'a>>,
    /// With the heaviest.
    weights: Option<(Rows<'a, 1>, f64)>,
    pub rules: Rules,
    pub key: Key,
    pub rows: u32,
}

impl<'a> Reader<'a> {
    /// It fails if any row is an error, so that no later read can be out of range.
    pub fn new(predictions: &Predictions<'a>, key: Key) -> Result<Self> {
        let (rules, rows, outputs) = (predictions.rules, predictions.rows(), &predictions.outputs);
        if rows != 0 {
            let columns = 2..2 + if rules.is_plain() && predictions.last.is_none() {
                rules.axes as usize
            } else {
                0
            };
            let angles: Vec<_> = columns
                .map(|column| outputs.columns(column, 1).on_host())
                .collect::<Result<_>>()?;
            votes::cpu::Reader::check(&predictions.ballot(), &angles).map_err(blame)?;
        }
        let with_heaviest = |weights: Rows<'a, 1>| {
            let all = (0..weights.len()).map(|row| weights.reals(row)[0]);
            (weights, all.filter(|weight| weight.is_finite()).fold(0.0, f64::max))
        };
        let weights = predictions.weights.map(|weights| weights.on_host()).transpose()?;
        Ok(Self {
            cloud: OrientedRows::new(&predictions.points, &predictions.normals)?,
            pairs: predictions.pairs.on_host()?,
            outputs: WideRows::new(outputs)?,
            last: predictions.last,
            weights: weights.map(with_heaviest),
            rules,
            key,
            rows,
        })
    }

    #[inline(always)]
    pub fn pair(&self, row: u32) -> [u32; 2] {
        let [i, j] = self.pairs.indices(row);
        [i as u32, j as u32]
    }

    /// The normal of a pair's first point, turned to the side of the pair's `axis`, and its sign logits as far as they can be used.
    #[inline(always)]
    pub fn signs(&self, row: u32, axis: [f32; 3], [up, right]: [f32; 2]) -> ([f32; 3], [f32; 2]) {
        let normal = self.cloud.normal(self.pair(row)[0]);
        let logit =
            |x: f32| if x.is_nan() || normal == [0.0; 3] { 0.0 } else { x.clamp(-1e4, 1e4) };
        (scale(if dot(normal, axis) < 0.0 { -1.0 } else { 1.0 }, normal), [logit(up), logit(right)])
    }

    /// Fills in every pair's circle, and returns how many were skipped. With `fine`, as in the
    /// default chain, the probability of the drawn bins is part of the weight.
    pub fn circles(&self, cpu: &Cpu, origin: [f64; 3], fine: bool, circles: &mut [Circle]) -> u32 {
        let skipped = cpu.map(circles.chunks_mut(TASK).enumerate(), |(task, circles)| {
            let mut heads = Heads::new(self, cpu.level);
            for (first, circles) in
                ((task * TASK) as u32..).step_by(WARP).zip(circles.chunks_mut(WARP))
            {
                let rows: Lanes<u32> = std::array::from_fn(|lane| first + lane as u32);
                heads.read(&rows[..circles.len()], OFFSETS);
                let [along, radius] = [0, 1].map(|head| heads.draw(head, fine));
                dispatch!(cpu.level, _ => for (lane, circle) in circles.iter_mut().enumerate() {
                    let drawn = [along[0][lane], radius[0][lane], along[1][lane] * radius[1][lane]];
                    *circle = self.circle(rows[lane], origin, fine, drawn);
                });
            }
            circles.iter().filter(|circle| circle.weight == 0.0).count() as u32
        });
        skipped.into_iter().sum()
    }

    #[inline(always)]
    fn circle(
        &self,
        row: u32,
        origin: [f64; 3],
        fine: bool,
        [along, radius, chance]: [f32; 3],
    ) -> Circle {
        let [i, j] = self.pair(row);
        let way = self.cloud.difference([i, j]);
        let (axis, mut usable) = normalise(way);
        let start = narrow(sub(self.cloud.points.reals(i), origin));
        usable &= along.abs() < FARTHEST
            && radius.abs() < FARTHEST
            && dot(start, start) < FARTHEST * FARTHEST;
        let mut weight = if fine { chance } else { 1.0 };
        if let Some((weights, heaviest)) = &self.weights {
            for own in [weights.reals(i)[0], weights.reals(j)[0]] {
                usable &= own > 0.0 && own.is_finite();
                weight *= (own / heaviest) as f32;
            }
        }
        let radius = if radius > 0.0 { radius } else { 0.0 };
        // Both ends of a pair on one object are within the range of its centre.
        let range = self.rules.range[0].max(self.rules.range[1]);
        let side = if fine && dot(way, way) > 4.0 * range * range { -1.0 } else { 1.0 };
        if usable {
            Circle { start, along, axis, radius, weight: side * weight.max(LIGHTEST) }
        } else {
            Circle::zeroed()
        }
    }

    /// The sums over `rows`, with the sign evidence for `axes`.
    pub fn sums(&self, cpu: &Cpu, rows: &[u32], axes: [[f32; 3]; 2]) -> Sums {
        let parts = cpu.map(rows.chunks(TASK), |rows| {
            let (mut heads, mut sums) = (Heads::new(self, cpu.level), Sums::default());
            for rows in rows.chunks(WARP) {
                heads.read(rows, TAIL);
                dispatch!(cpu.level, _ => for (lane, &row) in rows.iter().enumerate() {
                    sums = sums.and(self.row_sums(row, heads.tail(lane), axes));
                });
            }
            sums
        });
        parts.into_iter().fold(Sums::default(), Sums::and)
    }

    #[inline(always)]
    fn row_sums(&self, row: u32, [up, right, logs @ ..]: [f32; 5], axes: [[f32; 3]; 2]) -> Sums {
        let (axis, true) = normalise(self.cloud.difference(self.pair(row))) else {
            return Sums::default();
        };
        let (normal, logits) = self.signs(row, axis, [up, right]);
        let sized = logs.iter().all(|log| log.abs() < 30.0);
        Sums {
            log_size: logs.map(|log| if sized { fixed(log) } else { 0 }),
            sized: sized.into(),
            normal: self.cloud.normal(self.pair(row)[0]).map(|x| fixed(x.clamp(-1.0, 1.0))),
            signs: [0, 1]
                .map(|k| fixed(if dot(normal, axes[k]) > 0.0 { logits[k] } else { -logits[k] })),
        }
    }
}
