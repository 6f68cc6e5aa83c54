//! Unpacks LZF, which compressed PCD files use.
//!
//! The top three bits of a token's first byte say what it is. If they are 0, the other five plus 1
//! count the literal bytes that follow. Otherwise it repeats earlier output: the three bits plus 2
//! are the length, to which another byte adds if they are 7, and the five bits and a last byte, plus
//! 1, are the distance back.

use std::hint::select_unpredictable;

use crate::array::zeroed;
use crate::io::Parsed;

/// The longest literal. Short tokens copy this much whatever their length, which takes no loop.
const BLOCK: usize = 32;
const LONGEST_REPEAT: usize = 7 + 255 + 2;

/// The `size` bytes that `input` stands for. Memory follows what comes out, not what is promised.
pub(super) fn unpack(input: &[u8], size: usize) -> Parsed<Vec<u8>> {
    let (mut out, mut read, mut written) = (Vec::new(), 0, 0);
    while read < input.len() && written <= size {
        if out.len() < written + LONGEST_REPEAT {
            let room = written.max(input.len()).saturating_mul(4).min(size);
            let mut larger =
                zeroed(room.saturating_add(LONGEST_REPEAT)).map_err(|error| error.to_string())?;
            larger[..written].copy_from_slice(&out[..written]);
            out = larger;
        }
        (read, written) = any_token(input, &mut out, read, written).ok_or_else(|| {
            format!("its compressed data is damaged at byte {read} of {}", input.len())
        })?;
        while let Some(next) = short_token(input, &mut out, read, written) {
            (read, written) = next;
        }
    }
    if written != size {
        let held = if written > size { "more".into() } else { written.to_string() };
        return Err(format!(
            "its compressed data is damaged: {size} bytes are due, and it has {held}"
        ));
    }
    out.truncate(size);
    Ok(out)
}

/// The positions after the token at `read`, or `None` if it reaches outside the data.
fn any_token(input: &[u8], out: &mut [u8], read: usize, written: usize) -> Option<(usize, usize)> {
    let byte = |at: usize| input.get(read + at).copied().map(usize::from);
    let (kind, low) = (byte(0)? >> 5, byte(0)? & 31);
    if kind == 0 {
        let literal = input.get(read + 1..read + low + 2)?;
        out.get_mut(written..=written + low)?.copy_from_slice(literal);
        return Some((read + low + 2, written + low + 1));
    }
    let (length, last) = if kind == 7 { (byte(1)? + 9, 2) } else { (kind + 2, 1) };
    let from = written.checked_sub((low << 8) + byte(last)? + 1)?;
    let (out, mut end) = (out.get_mut(..written + length)?, written);
    // A repeat may overlap itself. Then each copy doubles what the next can take.
    while end < out.len() {
        let count = (end - from).min(out.len() - end);
        out.copy_within(from..from + count, end);
        end += count;
    }
    Some((read + last + 1, end))
}

/// Like [`any_token`], for a literal or a short repeat that is clear of itself and of the ends.
/// In measured coordinates the two come in no order, so it does not branch on which it is.
#[inline(always)]
fn short_token(
    input: &[u8],
    out: &mut [u8],
    read: usize,
    written: usize,
) -> Option<(usize, usize)> {
    let (&first, literal) = input.get(read..)?.split_first()?;
    let literal = literal.first_chunk::<BLOCK>()?;
    let (kind, low) = (usize::from(first >> 5), usize::from(first & 31));
    let is_literal = kind == 0;
    let length = select_unpredictable(is_literal, low + 1, kind + 2);
    let distance =
        select_unpredictable(is_literal, BLOCK, (low << 8) + usize::from(literal[0]) + 1);
    if kind == 7 || distance < length {
        return None;
    }
    let earlier = out.get(written.checked_sub(distance)?..)?.first_chunk()?;
    let block = *select_unpredictable(is_literal, literal, earlier);
    *out.get_mut(written..)?.first_chunk_mut()? = block;
    Some((read + select_unpredictable(is_literal, low + 2, 2), written + length))
}
