//! Exact nearest neighbours on the CPU, in the tree that `cuda/tree.cuh` also uses.
//!
//! Points are put in Morton order and dealt into leaves of 32, and every 32 nodes get a parent with their
//! bounding box. The order decides only the speed. A neighbour's key is its squared distance and then its
//! row, and a node's key is a lower bound for all below it, so heaps of duplicates are pruned too.

use bytemuck::Zeroable;

use super::NONE;
use crate::Result;
use crate::array::{Rows, zeroed};
use crate::math::{above, dot, narrow, sub};
use crate::warp::{Lanes, WARP, at_lane, set_lane};

/// 32 points, or the boxes of 32 nodes. `rows` holds the lowest row in each, or [`NONE`].
#[derive(Clone, Copy, Zeroable)]
struct Node {
    low: [Lanes; 3],
    high: [Lanes; 3],
    rows: Lanes<u32>,
}

impl Node {
    #[inline(always)]
    fn keys(&self, point: [f32; 3]) -> Lanes<u64> {
        let mut keys = [0; WARP];
        for (lane, key) in keys.iter_mut().enumerate() {
            let gap = |k: usize| {
                above(above(self.low[k][lane] - point[k], point[k] - self.high[k][lane]), 0.0)
            };
            let gap = [gap(0), gap(1), gap(2)];
            let bits = if self.rows[lane] == NONE { NONE } else { dot(gap, gap).to_bits() };
            *key = u64::from(bits) << 32 | u64::from(self.rows[lane]);
        }
        keys
    }

    fn filled(
        entries: impl ExactSizeIterator<Item = ([f32; 3], [f32; 3], u32)>,
    ) -> Result<Vec<Self>> {
        let mut nodes = zeroed::<Self>(entries.len().div_ceil(WARP))?;
        nodes.last_mut().into_iter().for_each(|last| last.rows.fill(NONE));
        for (place, (low, high, row)) in entries.enumerate() {
            let (node, lane) = (&mut nodes[place / WARP], place % WARP);
            set_lane(&mut node.low, lane, low);
            set_lane(&mut node.high, lane, high);
            node.rows[lane] = row;
        }
        Ok(nodes)
    }

    fn bounds(&self) -> ([f32; 3], [f32; 3], u32) {
        let used = self.rows.iter().filter(|&&row| row != NONE).count();
        let low = self.low.map(|lanes| lanes[..used].iter().copied().fold(f32::INFINITY, f32::min));
        let high =
            self.high.map(|lanes| lanes[..used].iter().copied().fold(f32::NEG_INFINITY, f32::max));
        (low, high, self.rows.into_iter().fold(NONE, u32::min))
    }
}

/// From the leaves up. Holes are left out.
pub(crate) struct Tree(Vec<Vec<Node>>);

/// Spreads 21 bits over every third of 63.
fn spread(x: u64) -> u64 {
    let steps = [
        (32, 0x1f_0000_0000_ffff),
        (16, 0x1f_0000_ff00_00ff),
        (8, 0x100f_00f0_0f00_f00f),
        (4, 0x10c3_0c30_c30c_30c3),
        (2, 0x1249_2492_4924_9249),
    ];
    steps.into_iter().fold(x, |x, (shift, mask)| (x | x << shift) & mask)
}

impl Tree {
    pub fn new(points: &Rows<3>, origin: [f64; 3]) -> Result<Self> {
        let point = |row: u32| narrow(sub(points.reals(row), origin));
        let mut order = zeroed::<(u64, u32)>(points.len() as usize)?;
        order.clear();
        order.extend(
            (0..points.len())
                .filter(|&row| point(row).iter().all(|x| x.is_finite()))
                .map(|row| (0, row)),
        );
        // The cube is many times as wide as most of a sample, so that strays do not set its scale.
        let ranges = [0, 1, 2].map(|k| {
            let mut sample: Vec<_> = order
                .iter()
                .step_by(order.len() / 256 + 1)
                .map(|&(_, row)| point(row)[k])
                .collect();
            sample.sort_unstable_by(f32::total_cmp);
            let trimmed = &sample[sample.len() / 64..sample.len() - sample.len() / 64];
            (trimmed.first().copied().unwrap_or(0.0), trimmed.last().copied().unwrap_or(0.0))
        });
        let per_cell = 65_536.0 / ranges.iter().map(|(low, high)| high - low).fold(1e-20, f32::max);
        for (code, row) in &mut order {
            let cell = |k: usize| {
                ((point(*row)[k] - ranges[k].0) * per_cell + 1_048_576.0).min(2_097_151.0) as u64
            };
            *code = spread(cell(0)) << 2 | spread(cell(1)) << 1 | spread(cell(2));
        }
        order.sort_unstable();
        let mut levels =
            vec![Node::filled(order.iter().map(|&(_, row)| (point(row), point(row), row)))?];
        while let Some(level) = levels.last().filter(|level| level.len() > 1) {
            levels.push(Node::filled(level.iter().map(Node::bounds))?);
        }
        Ok(Self(levels))
    }

    pub fn leaves(&self) -> usize {
        self.0[0].len()
    }

    /// Calls `use_row` with each row of a leaf and its neighbours, nearest first and padded with [`NONE`].
    #[inline(always)]
    pub fn search(&self, leaf: usize, k: usize, mut use_row: impl FnMut(u32, &[u32])) {
        let (own, mut best, mut rows, mut stack) =
            (&self.0[0][leaf], Vec::new(), vec![0; k], Vec::new());
        for lane in (0..WARP).filter(|&lane| own.rows[lane] != NONE) {
            let point = at_lane(&own.low, lane);
            best.clear();
            best.extend(own.keys(point));
            best.sort_unstable();
            best.resize(k, u64::MAX);
            self.improve(point, leaf, &mut best, &mut stack);
            rows.iter_mut().zip(&best).for_each(|(row, &key)| *row = key as u32);
            use_row(own.rows[lane], &rows);
        }
    }

    /// The row that is nearest to `point`, which is given from the tree's origin. The tree must have one.
    pub fn nearest(&self, point: [f32; 3]) -> u32 {
        let mut best = [u64::MAX];
        self.improve(point, usize::MAX, &mut best, &mut Vec::new());
        best[0] as u32
    }

    /// Offers the sorted keys in `best` every point but those of `leaf`.
    #[inline(always)]
    fn improve(
        &self,
        point: [f32; 3],
        leaf: usize,
        best: &mut [u64],
        stack: &mut Vec<(u64, usize, usize)>,
    ) {
        stack.push((0, self.0.len() - 1, 0));
        while let Some((bound, level, node)) = stack.pop() {
            let worst = best[best.len() - 1];
            if bound >= worst || (level, node) == (0, leaf) {
                continue;
            }
            let (keys, before) = (self.0[level][node].keys(point), stack.len());
            let mut open = keys
                .iter()
                .enumerate()
                .fold(0u32, |open, (lane, &key)| open | u32::from(key < worst) << lane);
            while open != 0 {
                let lane = open.trailing_zeros() as usize % WARP;
                match level {
                    0 => insert(best, keys[lane]),
                    _ => stack.push((keys[lane], level - 1, node * WARP + lane)),
                }
                open &= open - 1;
            }
            stack[before..].sort_unstable_by_key(|entry| !entry.0);
        }
    }
}

/// Keeps `sorted` the lowest keys. It has no branch, and vectorises.
#[inline(always)]
fn insert(sorted: &mut [u64], key: u64) {
    let mut previous = 0;
    for entry in sorted {
        (*entry, previous) = ((*entry).min(key.max(previous)), *entry);
    }
}
