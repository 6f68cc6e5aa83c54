//! The body of a binary PLY file. `BIG` is whether it is big-endian.

use super::header::{Element, Header, NO_POINTS, Property, Role};
use crate::io::axes::Axes;
use crate::io::text::quoted;
use crate::io::triples::{self, Column};
use crate::io::{Cloud, Parsed, faces};
use crate::{Buffer, DType};

pub(super) fn parse<const BIG: bool>(header: &Header, mut body: &[u8]) -> Parsed<Cloud> {
    let (mut cloud, mut triangles) = (None, None);
    for element in &header.elements {
        match element.role {
            Role::Points(axes) => cloud = Some(points::<BIG>(element, axes, &mut body)?),
            Role::Faces(list) => {
                triangles = match plain_triangles::<BIG>(element, list, header.points, &mut body) {
                    None => fans::<BIG>(element, list, header.points, &mut body)?,
                    plain => plain,
                }
            }
            Role::Skipped if has_lists(element) => walk::<BIG>(element, &mut body, |_, _| Ok(()))?,
            Role::Skipped => _ = records(element, &mut body)?,
        }
    }
    // Some writers end the file with a newline.
    if !matches!(body, b"" | b"\n" | b"\r\n") {
        let extra = body.len();
        return Err(format!("it has {extra} bytes left over after the rows its header promises"));
    }
    Ok(Cloud { triangles, ..cloud.ok_or(NO_POINTS)? })
}

fn has_lists(element: &Element) -> bool {
    element.properties.iter().any(|property| property.length.is_some())
}

/// The bytes that those which are not lists take.
fn scalar_size(properties: &[Property]) -> usize {
    let scalars = properties.iter().filter(|property| property.length.is_none());
    scalars.map(|property| property.dtype.size()).sum()
}

/// Takes an element without lists off the front of `body`.
fn records<'a>(element: &Element, body: &mut &'a [u8]) -> Parsed<&'a [u8]> {
    let (size, held) = (scalar_size(&element.properties), body.len());
    body.split_off(..size.saturating_mul(element.rows))
        .ok_or_else(|| element.truncated(held / size))
}

/// Takes any element off the front of `body`, and gives `visit` each property's position and values.
#[inline(always)]
fn walk<const BIG: bool>(
    element: &Element,
    body: &mut &[u8],
    mut visit: impl FnMut(usize, &[u8]) -> Parsed<()>,
) -> Parsed<()> {
    let mut rest = *body;
    for row in 0..element.rows {
        let fault = |problem| format!("row {row} of {}: {problem}", quoted(element.name));
        let mut take = |size| rest.split_off(..size).ok_or_else(|| element.truncated(row));
        for (position, property) in element.properties.iter().enumerate() {
            let length = match property.length {
                // Nearly every file has this type, and each row's place depends on the one before.
                Some(DType::U8) => take(1)?[0].into(),
                Some(dtype) => integer::<BIG>(dtype, take(dtype.size())?),
                None => 1,
            };
            let length = usize::try_from(length)
                .map_err(|_| fault(format!("a list's length is {length}; expected 0 or more")))?;
            visit(position, take(length.saturating_mul(property.dtype.size()))?).map_err(fault)?;
        }
    }
    *body = rest;
    Ok(())
}

#[inline(always)]
fn integer<const BIG: bool>(dtype: DType, bytes: &[u8]) -> i64 {
    dtype.integer(triples::bits(bytes, BIG)) as i64
}

fn points<const BIG: bool>(element: &Element, axes: Axes, body: &mut &[u8]) -> Parsed<Cloud> {
    let (properties, mut scalars) = (&element.properties, Vec::new());
    let data = if has_lists(element) {
        walk::<BIG>(element, body, |position, values| {
            if properties[position].length.is_none() {
                scalars.extend_from_slice(values);
            }
            Ok(())
        })?;
        &scalars
    } else {
        records(element, body)?
    };
    let column = |position: usize| Column {
        dtype: properties[position].dtype,
        start: scalar_size(&properties[..position]),
        stride: scalar_size(properties),
    };
    Cloud::from_fields(axes, |fields| triples::reals(data, element.rows, fields.map(column), BIG))
}

/// Most meshes have only triangles, with a length of one byte and corners of four, so their rows
/// are all one size. `None` for any other mesh, and for a faulty one.
fn plain_triangles<const BIG: bool>(
    element: &Element,
    list: usize,
    points: usize,
    body: &mut &[u8],
) -> Option<Buffer> {
    let properties = &element.properties;
    let lists = properties.iter().filter_map(|it| Some((it.length?.size(), it.dtype.size())));
    if !lists.eq([(1, 4)]) {
        return None;
    }
    let (start, size) = (scalar_size(&properties[..list]), scalar_size(properties) + 13);
    let (data, rest) = body.split_at_checked(size.checked_mul(element.rows)?)?;
    let bound = points.min(i32::MAX as usize) as u32;
    let triangles = triples::build(DType::U32, element.rows, |out| {
        let all_plain = out.iter_mut().zip(data.chunks_exact(size)).all(|(out, row)| {
            let row = &row[start..][..13];
            *out =
                [&row[1..5], &row[5..9], &row[9..]].map(|bytes| triples::bits(bytes, BIG) as u32);
            row[0] == 3 && out.iter().all(|&corner| corner < bound)
        });
        if all_plain { Ok(()) } else { Err(String::new()) }
    });
    triangles.ok().inspect(|_| *body = rest)
}

/// Walks the faces twice, so that the triangles are known to be there before they get memory.
fn fans<const BIG: bool>(
    element: &Element,
    list: usize,
    points: usize,
    body: &mut &[u8],
) -> Parsed<Option<Buffer>> {
    let (dtype, mut again, mut bytes) = (element.properties[list].dtype, *body, 0);
    let size = dtype.size();
    walk::<BIG>(element, body, |position, corners| {
        bytes += if position == list { corners.len().saturating_sub(2 * size) } else { 0 };
        Ok(())
    })?;
    faces::build(bytes / size, |out| {
        let mut out = out.iter_mut();
        let mut emit = |triangle| out.next().into_iter().for_each(|slot| *slot = triangle);
        let corner = |dtype, bytes: &[u8]| faces::corner(integer::<BIG>(dtype, bytes), points);
        walk::<BIG>(element, &mut again, |position, corners| match dtype {
            _ if position != list => Ok(()),
            // The usual size, which makes a much shorter loop when it is known.
            DType::I32 | DType::U32 => {
                let (corners, _) = corners.as_chunks::<4>();
                faces::fan(corners.iter().map(|bytes| corner(dtype, bytes)), &mut emit)
            }
            _ => faces::fan(corners.chunks(size).map(|bytes| corner(dtype, bytes)), &mut emit),
        })
    })
}
