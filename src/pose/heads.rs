//! Reads a network's outputs on the CPU, for up to 32 pairs at a time with one in each lane.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch};

use super::reader::Reader;
use super::softmax;
use crate::array::WideRows;
use crate::category::VALUES;
use crate::network::multiply;
use crate::warp::{Lanes, Tile, WARP, transpose};

/// The offsets μ and ν, the angles to up and right, and the signs and sizes, for [`Heads::read`].
pub(super) const OFFSETS: Range<u32> = 0..2;
pub(super) const ANGLES_AND_TAIL: Range<u32> = 2..5;
pub(super) const TAIL: Range<u32> = 4..5;

/// One thread's room for that. Lanes beyond the pairs that were read hold anything.
pub(super) struct Heads<'a> {
    reader: &'a Reader<'a>,
    level: Level,
    /// The pairs that were read, and their outputs from the `first`th on.
    rows: Lanes<u32>,
    first: usize,
    columns: Tile,
    blocks: Vec<[f32; 8]>,
    hidden: Tile,
    masses: Vec<Lanes<u32>>,
}

impl<'a> Heads<'a> {
    pub fn new(reader: &'a Reader<'a>, level: Level) -> Self {
        let (columns, blocks, hidden, masses) = Default::default();
        Self { reader, level, rows: [0; WARP], first: 0, columns, blocks, hidden, masses }
    }

    /// Reads these `heads` of `rows`, for the methods below. The tail counts as a fifth.
    pub fn read(&mut self, rows: &[u32], heads: Range<u32>) {
        let Reader { outputs, last, rules, .. } = self.reader;
        let start = |head: u32| {
            if head < 4 { rules.head(head).0 } else { rules.tail() + 5 * (head as usize - 4) }
        };
        let wanted = start(heads.start)..start(heads.end);
        self.rows[..rows.len()].copy_from_slice(rows);
        self.first = wanted.start;
        let (columns, loaded) = match last {
            Some(last) => (0..last.inputs, &mut self.hidden),
            None => (wanted.clone(), &mut self.columns),
        };
        dispatch!(self.level, simd => load(simd, outputs, (rows, columns), &mut self.blocks, loaded));
        if let Some(last) = last {
            self.columns.resize(wanted.len().next_multiple_of(4));
            let (weights, hidden) = (&last.weights[wanted.start..], &self.hidden[..last.inputs]);
            dispatch!(self.level, simd => multiply::<_, false>(simd, weights, last.stride, hidden, &mut self.columns));
        }
    }

    /// The values that are drawn for one head, and their bins' probabilities. NaN where there is none. With
    /// `fine` they move towards the nearest peak, which takes most of the drawing's own noise away.
    pub fn draw(&mut self, head: u32, fine: bool) -> [Lanes; 2] {
        let (Reader { rules, key, .. }, rows) = (self.reader, &self.rows);
        let (first, bins) = rules.head(head);
        let logits = &self.columns[first - self.first..][..bins];
        if let [values] = logits {
            return [*values, [1.0; WARP]];
        }
        self.masses.resize(bins, [0; WARP]);
        dispatch!(self.level, simd => {
            let drawn = softmax::draw(
                simd,
                logits,
                &mut self.masses,
                #[inline(always)]
                |lane, total| key.below(64 + head, rows[lane], total),
            );
            let mut values = if fine { drawn.fine } else { drawn.bin };
            for value in &mut values {
                *value = rules.value(head, *value);
            }
            [values, drawn.probability]
        })
    }

    /// A lane's sign logits and log sizes.
    #[inline(always)]
    pub fn tail(&self, lane: usize) -> [f32; 5] {
        let tail = &self.columns[self.reader.rules.tail() - self.first..][..5];
        std::array::from_fn(|k| tail[k][lane])
    }

    /// Reads all that `rows` have, and writes their plain values.
    pub fn values(&mut self, rows: &[u32], out: &mut [[f32; VALUES]]) {
        self.read(rows, OFFSETS.start..TAIL.end);
        let [a, b, c, d] = [0, 1, 2, 3].map(|head| self.draw(head, false)[0]);
        for (lane, out) in out.iter_mut().enumerate() {
            let [up, right, x, y, z] = self.tail(lane);
            *out = [a[lane], b[lane], c[lane], d[lane], up, right, x, y, z];
        }
    }
}

/// Turns some of a matrix's rows and columns into lanes, by way of `room`.
#[inline(always)]
fn load(
    simd: impl Simd,
    matrix: &WideRows,
    (rows, columns): (&[u32], Range<usize>),
    room: &mut Vec<[f32; 8]>,
    out: &mut Tile,
) {
    let blocks = columns.len().div_ceil(8);
    room.resize(WARP * blocks, [0.0; 8]);
    out.resize(8 * blocks);
    for (&row, room) in rows.iter().zip(room.chunks_exact_mut(blocks)) {
        matrix.floats(row, columns.start, &mut room.as_flattened_mut()[..columns.len()]);
    }
    for (block, out) in out.as_chunks_mut().0.iter_mut().enumerate() {
        *out = transpose(simd, |lane| &room[lane * blocks + block]);
    }
}
