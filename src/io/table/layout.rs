//! Where a table's rows start, what delimits their cells, and which cells are wanted.

use super::cells::{DELIMITERS, Width, bare, cells, comment, count, is_missing};
use crate::io::Parsed;
use crate::io::axes::Axes;
use crate::io::text::{Line, number};

pub(super) struct Layout<'a> {
    /// The first row of numbers.
    pub first: Line<'a>,
    pub delimiter: char,
    pub axes: Axes,
    pub width: Width,
    /// The row that names the columns.
    pub header: Option<Line<'a>>,
}

#[derive(Clone, Copy)]
struct Names<'a> {
    line: Line<'a>,
    axes: Axes,
    width: Width,
}

impl<'a> Layout<'a> {
    /// Looks past titles, comments and a header. `None` if the table has no rows.
    pub fn find(lines: impl Iterator<Item = Line<'a>>) -> Parsed<Option<Self>> {
        let (mut names, mut title) = (None::<Names>, None);
        for line in lines.filter(|&line| count(line).is_none() && !bare(line).is_empty()) {
            if comment(line).is_none() {
                if let Some(delimiter) = delimiter(line, names.map(|names| names.axes)) {
                    return Self::new(line, delimiter, names, title).map(Some);
                }
                // Only one row, of units, may stand between the names and the numbers.
                if names.is_some_and(|names| {
                    comment(names.line).is_none()
                        && title.is_some_and(|title: Line| title.number > names.line.number)
                }) {
                    return Err(line.is_not("numbers in the columns x, y and z"));
                }
                title = Some(line);
            }
            names = Names::find(line)?.or(names);
        }
        match (title, names) {
            (Some(line), names) if names.is_none_or(|names| names.line.number < line.number) => {
                Err(line.is_not("rows of three or more numbers, and the file has none"))
            }
            _ => Ok(None),
        }
    }

    fn new(
        first: Line<'a>,
        delimiter: char,
        names: Option<Names<'a>>,
        title: Option<Line>,
    ) -> Parsed<Self> {
        let width_of = |line: Line| Width::of(&cells(line.text, delimiter).collect::<Vec<_>>());
        let width = width_of(first);
        let plain = Self { first, delimiter, axes: Axes::FIRST_THREE, width, header: None };
        match (names, title) {
            // A remark such as "x y z in metres" need not name every column. A header with a name
            // too few is another matter: R leaves out that of the row numbers, which come first.
            (Some(Names { line, axes, width: named }), _)
                if !named.fits(width)
                    && (named.filled > width.filled || comment(line).is_some())
                    && axes.point == [0, 1, 2]
                    && delimiter != ',' =>
            {
                Ok(plain)
            }
            (Some(Names { line, axes, width }), _) => {
                Ok(Self { axes, width, header: Some(line), ..plain })
            }
            // The first column could as well be a row number or a time.
            (None, Some(line)) if width.filled > 3 && width_of(line).filled == width.filled => {
                Err(line.is_not("a header that names which columns are x, y and z"))
            }
            (None, _) => Ok(plain),
        }
    }
}

/// The delimiter that gives the most numbers for x, y and z, if the line is a row at all. A row
/// with a bad cell must still count as one, or it would be skipped as a title.
fn delimiter(line: Line, named: Option<Axes>) -> Option<char> {
    let (wanted, enough) = named.map_or(([0, 1, 2], 2), |axes| (axes.point, 1));
    let tally = |delimiter, test: fn(&str) -> bool| {
        let cells = cells(line.text, delimiter).enumerate();
        cells.filter(|(at, cell)| wanted.contains(at) && test(cell)).count()
    };
    let score = |delimiter| {
        let all_missing = named.is_some() && tally(delimiter, is_missing) == 3;
        let likely = if all_missing { 3 } else { tally(delimiter, looks_numeric) };
        (likely, tally(delimiter, |cell| number(cell).is_some()))
    };
    // Of equals, this takes the last.
    let best = DELIMITERS.into_iter().rev().max_by_key(|&delimiter| score(delimiter));
    best.filter(|&delimiter| score(delimiter).0 >= enough)
}

/// A number, or digits in groups.
fn looks_numeric(cell: &str) -> bool {
    let digits = cell.trim_start_matches(['+', '-']);
    let is_part = |c: char| c.is_ascii_digit() || ".,'’\u{a0}\u{202f}".contains(c);
    number(cell).is_some()
        || digits.starts_with(|c: char| c.is_ascii_digit()) && digits.chars().all(is_part)
}

impl<'a> Names<'a> {
    fn find(line: Line<'a>) -> Parsed<Option<Self>> {
        let text = comment(line).unwrap_or(line.text);
        for delimiter in DELIMITERS {
            let is_unit = |cell: &&str| delimiter == ' ' && cell.starts_with(['(', '[']);
            let names: Vec<_> =
                cells(text, delimiter).filter(|cell| !is_unit(cell)).map(name).collect();
            if let Some(axes) = Axes::find(&names).map_err(|problem| line.fault(problem))? {
                return Ok(Some(Self { line, axes, width: Width::of(&names) }));
            }
        }
        Ok(None)
    }
}

/// The usual name for what a header's cell says, whatever its unit and punctuation.
fn name(cell: &str) -> &str {
    let stem = cell.split(['(', '[']).next().unwrap_or_default();
    let letters: String = stem.chars().filter(|c| c.is_alphanumeric()).take(16).collect();
    match letters.to_lowercase().as_str() {
        "x" | "xm" | "posx" | "positionx" | "points0" => "x",
        "y" | "ym" | "posy" | "positiony" | "points1" => "y",
        "z" | "zm" | "posz" | "positionz" | "points2" => "z",
        "nx" | "normalx" | "normals0" => "nx",
        "ny" | "normaly" | "normals1" => "ny",
        "nz" | "normalz" | "normals2" => "nz",
        _ => cell,
    }
}
