//! Memory that the CPU back end keeps between jobs.

use crate::Result;
use crate::array::zeroed;

/// Pieces start on a cache line, so that no vector straddles two.
const LINE: usize = 64;
/// What that may skip, for up to 16 pieces.
const GAPS: usize = 16 * LINE;

/// Makes room for pieces of `bytes` bytes in all at the start of `words`, and makes it zero.
pub(super) fn reserve(words: &mut Vec<u64>, bytes: usize) -> Result<()> {
    let bytes = bytes.saturating_add(GAPS);
    match words.get_mut(..bytes.div_ceil(8)) {
        Some(words) => words.fill(0),
        None => *words = zeroed(bytes.div_ceil(8))?,
    }
    Ok(())
}

/// Memory to be handed out piece by piece.
pub(crate) struct Scratch<'a>(pub(super) &'a mut [u64]);

impl<'a> Scratch<'a> {
    pub fn take<T: bytemuck::Pod>(&mut self, len: usize) -> &'a mut [T] {
        let (bytes, piece) = (len * size_of::<T>(), std::mem::take(&mut self.0));
        let gap = piece.as_ptr().addr().wrapping_neg() % LINE / 8;
        let (piece, rest) = piece[gap..].split_at_mut(bytes.div_ceil(8));
        self.0 = rest;
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<u64, u8>(piece)[..bytes])
    }
}
