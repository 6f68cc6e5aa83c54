//! Exact nearest neighbours on the CPU, in the tree that `cuda/tree.cuh` also uses.
//!
//! Points are put in Morton order and dealt into leaves of 32, and every 32 nodes get a parent with their
//! bounding box. The order decides only the speed. A neighbour's key is its squared distance and then its
//! row, and a node's key is a lower bound for all below it, so heaps of duplicates are pruned too.

use bytemuck::Zeroable;
use fearless_simd::{Level, Simd, dispatch, f32x16, f64x8, prelude::*, u32x16};

use super::NONE;
use crate::Result;
use crate::array::{Rows, zeroed};
use crate::math::{narrow, sub};
use crate::warp::{HALF, Lanes, WARP, at_lane, lanes_in, set_lane};

/// 32 points, or the boxes of 32 nodes. `rows` holds the lowest row in each, or [`NONE`].
#[derive(Clone, Copy, Zeroable)]
#[repr(align(64))]
struct Node {
    low: [Lanes; 3],
    high: [Lanes; 3],
    rows: Lanes<u32>,
}

impl Node {
    /// The bits of the squared distances to `point`, and a bit for each lane whose key is below `worst`.
    #[inline(always)]
    fn measure(&self, simd: impl Simd, point: [f32; 3], worst: u64) -> (Lanes<u32>, u32) {
        let (mut distances, mut open) = ([0; WARP], 0);
        for half in [0, HALF] {
            let mut squared = f32x16::splat(simd, 0.0);
            for ((low, high), &x) in self.low.iter().zip(&self.high).zip(&point) {
                let low = f32x16::from_slice(simd, &low[half..half + HALF]);
                let high = f32x16::from_slice(simd, &high[half..half + HALF]);
                let gap = (low - x).max(-(high - x)).max(0.0);
                squared += gap * gap;
            }
            let (bits, rows) =
                (squared.to_bits(), u32x16::from_slice(simd, &self.rows[half..half + HALF]));
            let (distance, row) = ((worst >> 32) as u32, worst as u32);
            let is_below = bits.simd_lt(distance) | bits.simd_eq(distance) & rows.simd_lt(row);
            open |= ((is_below & rows.simd_ne(NONE)).to_bitmask() as u32) << half;
            bits.store_slice(&mut distances[half..half + HALF]);
        }
        (distances, open)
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
    pub fn search(
        &self,
        simd: impl Simd,
        leaf: usize,
        k: usize,
        mut use_row: impl FnMut(u32, &[u32]),
    ) {
        let (own, mut best, mut rows, mut stack) =
            (&self.0[0][leaf], Best::new(simd, k), vec![0; k], Vec::new());
        for lane in (0..WARP).filter(|&lane| own.rows[lane] != NONE) {
            let point = at_lane(&own.low, lane);
            best.clear(simd);
            self.improve(simd, point, Some(leaf), &mut best, &mut stack);
            for (place, row) in rows.iter_mut().enumerate() {
                *row = best.at(place) as u32;
            }
            use_row(own.rows[lane], &rows);
        }
    }

    /// The row that is nearest to `point`, which is given from the tree's origin. The tree must have one.
    pub fn nearest(&self, point: [f32; 3]) -> u32 {
        dispatch!(Level::new(), simd => {
            let mut best = Best::new(simd, 1);
            self.improve(simd, point, None, &mut best, &mut Vec::new());
            best.at(0) as u32
        })
    }

    /// Offers `best` every point, and first those of the `own` leaf.
    #[inline(always)]
    fn improve<S: Simd>(
        &self,
        simd: S,
        point: [f32; 3],
        own: Option<usize>,
        best: &mut Best<S>,
        stack: &mut Vec<(u64, usize, usize)>,
    ) {
        let root = self.0.len() - 1;
        stack.extend((root != 0 || own.is_none()).then_some((0, root, 0)));
        stack.extend(own.map(|leaf| (0, 0, leaf)));
        while let Some((bound, level, index)) = stack.pop() {
            let worst = best.at(best.k - 1);
            if bound >= worst {
                continue;
            }
            let (node, before) = (&self.0[level][index], stack.len());
            let (distances, open) = node.measure(simd, point, worst);
            for lane in lanes_in(open) {
                let (key, child) = (
                    u64::from(distances[lane]) << 32 | u64::from(node.rows[lane]),
                    index * WARP + lane,
                );
                match level {
                    0 => best.insert(simd, key),
                    1 if own == Some(child) => (),
                    _ => stack.push((key, level - 1, child)),
                }
            }
            stack[before..].sort_unstable_by_key(|entry| !entry.0);
        }
    }
}

/// The lowest keys so far, in order: `k` of them, and some more to fill a vector.
///
/// They are kept as the `f64` with their bits, which orders alike, because few instruction sets have a minimum
/// of 64-bit integers.
struct Best<S: Simd> {
    keys: Vec<f64x8<S>>,
    k: usize,
}

impl<S: Simd> Best<S> {
    /// Added to a key, this keeps it from being subnormal.
    const BIAS: u64 = f64::MIN_POSITIVE.to_bits();
    /// Above every key, and with the row [`NONE`].
    const EMPTY: f64 = f64::MAX;

    #[inline(always)]
    fn new(simd: S, k: usize) -> Self {
        Self { keys: vec![f64x8::splat(simd, Self::EMPTY); k.div_ceil(8)], k }
    }

    #[inline(always)]
    fn clear(&mut self, simd: S) {
        self.keys.fill(f64x8::splat(simd, Self::EMPTY));
    }

    #[inline(always)]
    fn at(&self, place: usize) -> u64 {
        self.keys[place / 8][place % 8].to_bits() - Self::BIAS
    }

    /// Each entry stays, or becomes `key` or the entry before it, so there is no branch.
    #[inline(always)]
    fn insert(&mut self, simd: S, key: u64) {
        let (key, mut previous) = (f64::from_bits(key + Self::BIAS), f64x8::splat(simd, 0.0));
        for keys in &mut self.keys {
            (*keys, previous) = ((*keys).min(previous.slide::<7>(*keys).max(key)), *keys);
        }
    }
}
