//! Reads predictions on the CPU, as `cuda/predictions.cuh` does on the GPU.

use bytemuck::Zeroable;
use fearless_simd::dispatch;

use super::circle::Circle;
use super::predictions::{LastLayer, Predictions, Rules, blame};
use super::softmax::{self, Drawn, LANES};
use super::summary::{Sums, fixed};
use crate::array::{Rows, WideRows};
use crate::category::VALUES;
use crate::cloud::OrientedRows;
use crate::cpu::Cpu;
use crate::fit::weight::LIGHTEST;
use crate::math::{dot, narrow, normalise, scale, sub};
use crate::network::PANEL;
use crate::random::Key;
use crate::{Result, limits, votes};

/// Rows in one thread's task.
pub(super) const TASK: usize = 2048;
/// No length is longer, so that squares are finite.
const FARTHEST: f32 = 1e12;

/// Room for one head's logits.
pub(super) type Logits = Vec<[f32; LANES]>;

pub(super) struct Reader<'a> {
    pub cloud: OrientedRows<'a>,
    pairs: Rows<'a, 2>,
    outputs: WideRows<'a>,
    last: Option<LastLayer<'a>>,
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

    /// Fills `out` with a pair's outputs from the `first`th on.
    #[inline(always)]
    fn floats(&self, row: u32, first: usize, out: &mut [f32]) {
        let Some(last) = &self.last else { return self.outputs.floats(row, first, out) };
        let hidden = &mut [0.0; limits::WIDTH][..last.inputs];
        self.outputs.floats(row, 0, hidden);
        for (first, out) in (first..).step_by(PANEL).zip(out.chunks_mut(PANEL)) {
            let line = |line: usize| &last.weights[line * last.stride + first..][..PANEL];
            let mut sums = [0.0; PANEL];
            sums.copy_from_slice(line(0));
            for (input, &x) in hidden.iter().enumerate() {
                for (sum, weight) in sums.iter_mut().zip(line(input + 1)) {
                    *sum = weight.mul_add(x, *sum);
                }
            }
            out.copy_from_slice(&sums[..out.len()]);
        }
    }

    /// The value that is drawn for one head, and its bin's probability. NaN if there is none. With `fine`
    /// it moves towards the nearest peak, which takes most of the drawing's own noise away.
    #[inline(always)]
    pub fn draw(&self, row: u32, head: u32, fine: bool, room: &mut Logits) -> (f32, f32) {
        let (first, bins) = self.rules.head(head);
        room.resize(bins.div_ceil(LANES), [0.0; LANES]);
        room[(bins - 1) / LANES] = [f32::NEG_INFINITY; LANES];
        self.floats(row, first, &mut room.as_flattened_mut()[..bins]);
        if bins == 1 {
            return (room[0][0], 1.0);
        }
        match softmax::draw(room, bins, |total| self.key.below(64 + head, row, total)) {
            Some(Drawn { bin, fine: peak, probability }) => {
                (self.rules.value(head, if fine { peak } else { bin as f32 }), probability)
            }
            None => (f32::NAN, 0.0),
        }
    }

    /// The sign logits and the log sizes.
    #[inline(always)]
    pub fn tail(&self, row: u32) -> [f32; 5] {
        let mut tail = [0.0; 5];
        self.floats(row, self.rules.tail(), &mut tail);
        tail
    }

    #[inline(always)]
    pub fn values(&self, row: u32, room: &mut Logits) -> [f32; VALUES] {
        let mut values = [0.0; VALUES];
        for head in 0..4 {
            values[head as usize] = self.draw(row, head, false, room).0;
        }
        values[4..].copy_from_slice(&self.tail(row));
        values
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
            let room = &mut Logits::new();
            dispatch!(cpu.level, _ => for (row, circle) in ((task * TASK) as u32..).zip(&mut *circles) {
                *circle = self.circle(row, origin, fine, room);
            });
            circles.iter().filter(|circle| circle.weight == 0.0).count() as u32
        });
        skipped.into_iter().sum()
    }

    #[inline(always)]
    fn circle(&self, row: u32, origin: [f64; 3], fine: bool, room: &mut Logits) -> Circle {
        let ((along, first), (radius, second)) =
            (self.draw(row, 0, fine, room), self.draw(row, 1, fine, room));
        let [i, j] = self.pair(row);
        let way = self.cloud.difference([i, j]);
        let (axis, mut usable) = normalise(way);
        let start = narrow(sub(self.cloud.points.reals(i), origin));
        usable &= along.abs() < FARTHEST
            && radius.abs() < FARTHEST
            && dot(start, start) < FARTHEST * FARTHEST;
        let mut weight = if fine { first * second } else { 1.0 };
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
            // Loads first, so that many are in flight.
            let mut tails = vec![[0.0; 5]; rows.len()];
            dispatch!(cpu.level, _ => for (tail, &row) in tails.iter_mut().zip(rows) {
                *tail = self.tail(row);
            });
            let sums = rows.iter().zip(tails).map(|(&row, tail)| self.row_sums(row, tail, axes));
            sums.fold(Sums::default(), Sums::and)
        });
        parts.into_iter().fold(Sums::default(), Sums::and)
    }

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
