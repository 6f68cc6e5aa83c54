//! The body of an ASCII PLY file: one row to a line.

use std::ops::Range;

use super::header::{Element, Header, NO_POINTS, Role};
use crate::io::axes::TextRows;
use crate::io::text::{Line, quoted};
use crate::io::{Cloud, Parsed, faces};

pub(super) fn parse<'a>(
    header: &Header,
    mut lines: impl Iterator<Item = Line<'a>>,
) -> Parsed<Cloud> {
    let (mut cloud, mut triangles) = (None, Vec::new());
    for element in &header.elements {
        match element.role {
            Role::Points(axes) => {
                let mut rows = TextRows::new(axes);
                walk(element, &mut lines, |line, words, spans| {
                    rows.push(line, |property| words[spans[property].start])
                })?;
                cloud = Some(rows.finish(|property| element.properties[property].dtype)?);
            }
            Role::Faces(list) => walk(element, &mut lines, |line, words, spans| {
                let corners = words[spans[list].clone()].iter().map(|word| match word.parse() {
                    Ok(index) => faces::corner(index, header.points),
                    Err(_) => Err(format!("a corner is {}; expected an index", quoted(word))),
                });
                faces::fan(corners, |triangle| triangles.push(triangle))
                    .map_err(|problem| line.fault(problem))
            })?,
            Role::Skipped => walk(element, &mut lines, |_, _, _| Ok(()))?,
        }
    }
    if let Some(line) = lines.next() {
        return Err(line.is_not("the end of the file, after the rows that its header promises"));
    }
    Ok(Cloud { triangles: faces::from_rows(&triangles)?, ..cloud.ok_or(NO_POINTS)? })
}

/// Gives `visit` the words of each row, and the span of them that each property's values take.
fn walk<'a>(
    element: &Element,
    lines: &mut impl Iterator<Item = Line<'a>>,
    mut visit: impl FnMut(Line, &[&str], &[Range<usize>]) -> Parsed<()>,
) -> Parsed<()> {
    let (mut words, mut spans) = (Vec::new(), Vec::new());
    for row in 0..element.rows {
        let line = lines.next().ok_or_else(|| element.truncated(row))?;
        words.clear();
        words.extend(line.words());
        spans.clear();
        let mut end = 0usize;
        for property in &element.properties {
            let start = end.saturating_add(property.length.is_some().into());
            let length = match words.get(end).filter(|_| property.length.is_some()) {
                Some(word) => word.parse().map_err(|_| {
                    let (name, word) = (quoted(property.name), quoted(word));
                    line.fault(format!("the length of {name} is {word}; expected a whole number"))
                })?,
                None => property.length.is_none().into(),
            };
            end = start.saturating_add(length);
            spans.push(start..end);
        }
        if words.len() != end {
            let (held, name) = (words.len(), quoted(element.name));
            return Err(line.fault(format!("it has {held} values; expected {end} for a {name}")));
        }
        visit(line, &words, &spans)?;
    }
    Ok(())
}
