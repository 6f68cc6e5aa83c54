//! Wavefront's OBJ format: its `v`, `vn` and `f` statements.

use super::text::{Line, Numbers, decode, lines, quoted};
use super::{Cloud, Parsed, faces, triples};
use crate::DType;

#[derive(Default)]
struct Mesh {
    numbers: Numbers,
    points: Vec<[f64; 3]>,
    normals: Vec<[f64; 3]>,
    triangles: Vec<[u32; 3]>,
    /// Normals belong to corners. They are the points' own only if every corner says so.
    has_corner_normals: bool,
    /// The highest index, from 1, and its line. A face may come before its points.
    highest: (u32, usize),
}

pub(super) fn parse(bytes: &[u8]) -> Parsed<Cloud> {
    let (text, mut mesh) = (decode(bytes)?, Mesh::default());
    let mut lines = lines(&text, 1)
        .map(|line| Line { text: line.text.split('#').next().unwrap_or_default(), ..line })
        .filter(|line| line.words().next().is_some());
    let first = lines.clone().next();
    while let Some(line) = lines.next() {
        let Some(start) = line.text.strip_suffix('\\') else {
            mesh.statement(line)?;
            continue;
        };
        // A backslash joins the next line on.
        let mut joined = start.to_owned();
        for next in lines.by_ref() {
            joined.extend([" ", next.text.trim_end_matches('\\')]);
            if !next.text.ends_with('\\') {
                break;
            }
        }
        mesh.statement(Line { text: &joined, ..line })?;
    }
    match first {
        Some(line) if mesh.points.is_empty() => {
            Err(line.is_not("points such as `v 0 0 1` there or later, and the file has none"))
        }
        _ => mesh.finish(),
    }
}

impl Mesh {
    fn statement(&mut self, line: Line) -> Parsed<()> {
        let mut words = line.words();
        match words.next().unwrap_or_default() {
            "v" | "V" => self.points.push(self.numbers.triple(line, &mut words)?),
            "vn" | "VN" | "Vn" => self.normals.push(self.numbers.triple(line, &mut words)?),
            "f" | "F" if words.clone().nth(2).is_none() => {
                return Err(line.is_not("a face of three or more corners"));
            }
            "f" | "F" => {
                let mut triangles = std::mem::take(&mut self.triangles);
                let corners = words.map(|word| self.corner(line, word));
                faces::fan(corners, |triangle| triangles.push(triangle))?;
                self.triangles = triangles;
            }
            // Skipping what may be a damaged point would shift every index after it.
            word if !word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !self.points.is_empty() =>
            {
                return Err(line.is_not("a keyword such as v or f, and then a space"));
            }
            _ => {}
        }
        Ok(())
    }

    /// The point of `point`, `point/texture`, `point//normal` or `point/texture/normal`.
    fn corner(&mut self, line: Line, word: &str) -> Parsed<u32> {
        let mut parts = word.split('/');
        let point = row(parts.next(), self.points.len()).ok_or_else(|| {
            line.fault(format!(
                "a corner is {}; expected an index from 1, or from -1 back among the {} points so far",
                quoted(word),
                self.points.len()
            ))
        })?;
        self.has_corner_normals |= row(parts.nth(1), self.normals.len()) != Some(point);
        self.highest = self.highest.max((point + 1, line.number));
        Ok(point)
    }

    fn finish(self) -> Parsed<Cloud> {
        let ((highest, line), count) = (self.highest, self.points.len());
        if highest as usize > count {
            return Err(format!(
                "line {line}: a corner is {highest}; expected an index, from 1, of one of the \
                 {count} points"
            ));
        }
        let buffer = |rows| triples::from_rows(rows, [DType::F64; 3]);
        let per_point = count != 0 && self.normals.len() == count && !self.has_corner_normals;
        Ok(Cloud {
            points: buffer(&self.points)?,
            normals: per_point.then(|| buffer(&self.normals)).transpose()?,
            triangles: faces::from_rows(&self.triangles)?,
        })
    }
}

/// The row, from 0, of an index that counts from 1, or from -1 back among the rows `so_far`.
fn row(word: Option<&str>, so_far: usize) -> Option<u32> {
    match word?.parse::<i32>().ok()? {
        0 => None,
        index @ 1.. => Some(index as u32 - 1),
        index => i32::try_from(so_far).ok()?.checked_add(index)?.try_into().ok(),
    }
}
