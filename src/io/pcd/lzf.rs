//! Unpacks LZF, which compressed PCD files use.
//!
//! The top three bits of a token's first byte say what it is. If they are 0, the other five plus 1
//! count the literal bytes that follow. Otherwise it repeats earlier output: the three bits plus 2
//! are the length, to which another byte adds if they are 7, and the five bits and a last byte, plus
//! 1, are the distance back.

use std::hint::select_unpredictable;

use crate::array::zeroed;
use crate::io::Parsed;

// Short tokens copy the most that their kind can hold, whatever their length, which takes no loop.
const LONGEST_LITERAL: usize = 32;
const SHORT_REPEAT: usize = 6 + 2;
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
        (read, written) = short_tokens(input, &mut out, read, written);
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

/// Takes tokens for as long as they are literals or short repeats, clear of themselves and of the
/// ends. In measured coordinates the two come in no order, so each round copies a literal, which may
/// be empty, and then a repeat, and does not branch on which came.
fn short_tokens(
    input: &[u8],
    out: &mut [u8],
    mut read: usize,
    mut written: usize,
) -> (usize, usize) {
    while written + LONGEST_LITERAL + SHORT_REPEAT <= out.len() {
        let Some(tokens) = input[read..].first_chunk::<{ LONGEST_LITERAL + 3 }>() else { break };
        let first = usize::from(tokens[0]);
        let (length, taken) = select_unpredictable(first < 32, (first + 1, first + 2), (0, 0));
        out[written..][..LONGEST_LITERAL].copy_from_slice(&tokens[1..][..LONGEST_LITERAL]);
        (read, written) = (read + taken, written + length);

        let [first, last] = [tokens[taken], tokens[taken + 1]].map(usize::from);
        let (length, distance) = ((first >> 5) + 2, ((first & 31) << 8) + last + 1);
        if first < 32 {
            continue;
        }
        if length > SHORT_REPEAT || distance < length || distance > written {
            break;
        }
        out.copy_within(written - distance..written - distance + SHORT_REPEAT, written);
        (read, written) = (read + 2, written + length);
    }
    (read, written)
}
