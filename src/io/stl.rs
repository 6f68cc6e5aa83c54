//! The STL format. Facets share no points, so each gives three.

use super::text::{Numbers, decode, lines};
use super::{Cloud, Parsed, faces, triples};
use crate::{Buffer, DType};

/// Free text, then the number of facets.
const HEADER: usize = 84;
/// A normal and three corners as f32, then two spare bytes.
const FACET: usize = 50;

/// Whether a file that starts with this text is ASCII STL.
pub(super) fn has_magic(start: &str) -> bool {
    let mut lines = lines(start, 1);
    ["solid", "facet"].iter().all(|key| lines.next().is_some_and(|line| line.starts_with(key)))
}

/// Binary STL has no magic, but it has just the size that its header promises.
pub(super) fn is_whole_binary(bytes: &[u8]) -> bool {
    promised(bytes).is_some_and(|(count, body)| count * FACET as u64 == body.len() as u64)
}

fn promised(bytes: &[u8]) -> Option<(u64, &[u8])> {
    let (header, body) = bytes.split_at_checked(HEADER)?;
    Some((triples::bits(&header[HEADER - 4..], false), body))
}

pub(super) fn parse(bytes: &[u8]) -> Parsed<Cloud> {
    // Many binary files start with "solid" too, so that word decides nothing.
    let points = match promised(bytes) {
        Some((_, body)) if is_whole_binary(bytes) => binary(body)?,
        Some((count, body)) if bytes.contains(&0) && !is_utf16(bytes) => {
            let (size, held) = (count * FACET as u64, body.len() as u64);
            let fault = if held < size { "it is truncated" } else { "it has bytes left over" };
            return Err(format!(
                "{fault}: {count} facets of binary STL need {size} bytes, and it holds {held}"
            ));
        }
        None if bytes.is_empty() => return Err("it is empty; expected a header".into()),
        None if bytes.contains(&0) => return Err("it is truncated inside its header".into()),
        _ => ascii(&decode(bytes)?)?,
    };
    let triangles = faces::build(points.shape()[0] / 3, |out| {
        out.as_flattened_mut().iter_mut().zip(0..).for_each(|(corner, row)| *corner = row);
        Ok(())
    })?;
    Ok(Cloud { points, normals: None, triangles })
}

fn is_utf16(bytes: &[u8]) -> bool {
    matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

fn binary(body: &[u8]) -> Parsed<Buffer> {
    let (facets, _) = body.as_chunks::<FACET>();
    triples::build(DType::F32, 3 * facets.len(), |out| {
        for (corners, facet) in out.as_flattened_mut().chunks_exact_mut(9).zip(facets) {
            for (value, bytes) in corners.iter_mut().zip(facet[12..].as_chunks().0) {
                *value = f32::from_le_bytes(*bytes);
            }
        }
        Ok(())
    })
}

/// A file may hold several solids.
fn ascii(text: &str) -> Parsed<Buffer> {
    const FACET_LINES: [&str; 7] =
        ["facet", "outer", "vertex", "vertex", "vertex", "endloop", "endfacet"];
    let (mut points, mut numbers) = (Vec::new(), Numbers::default());
    // `step` is the line of a facet that is due, while a solid is open.
    let (mut step, mut ended) = (None, false);
    for line in lines(text, 1) {
        step = match step {
            None if line.starts_with("solid") => Some(0),
            None => return Err(line.is_not("`solid`, which starts ASCII STL")),
            Some(0) if line.starts_with("endsolid") => None,
            Some(at) if line.starts_with(FACET_LINES[at]) => Some((at + 1) % FACET_LINES.len()),
            Some(at) => return Err(line.is_not(&format!("`{}`", FACET_LINES[at]))),
        };
        ended = step.is_none();
        if line.starts_with("vertex") {
            let mut words = line.words().skip(1);
            points.push(numbers.triple(line, &mut words)?);
            if words.next().is_some() {
                return Err(line.is_not("three numbers after its keyword"));
            }
        }
    }
    if !ended {
        return Err("it is truncated: it ends without `endsolid`".into());
    }
    triples::from_rows(&points, [DType::F64; 3])
}
