//! Tables of text with a point to a row: XYZ, CSV, PTS and the like.

mod cells;
mod layout;

use cells::{Width, bare, cells, comment, count, is_missing};
use layout::Layout;

use super::axes::{Axes, TextRows};
use super::text::{Line, decode, lines, quoted};
use super::{Cloud, Parsed};
use crate::DType;

pub(super) fn parse(bytes: &[u8]) -> Parsed<Cloud> {
    let text = decode(bytes)?;
    let layout = Layout::find(lines(&text, 1))?;
    let mut rows = TextRows::new(layout.as_ref().map_or(Axes::FIRST_THREE, |layout| layout.axes));
    let (mut row, mut commas) = (Vec::new(), Commas::default());
    // The last line that gave a count, and the points that there must be when its rows end.
    let mut promise = None::<(Line, usize)>;

    for line in lines(&text, 1).filter(|&line| comment(line).is_none() && !bare(line).is_empty()) {
        let held = rows.points.len();
        let may_count = promise.map_or(held == 0, |(_, due)| due == held);
        if let Some(count) = count(line).filter(|_| may_count) {
            promise = Some((line, held.saturating_add(count)));
        } else if let Some(layout) = layout.as_ref().filter(|layout| layout.has_row(line)) {
            row.clear();
            row.extend(cells(line.text, layout.delimiter));
            layout.check_row(line, &row)?;
            rows.push(line, |column| layout.value(&row, column))?;
            layout.axes.all().for_each(|column| commas.see(line, layout.value(&row, column)));
        }
    }

    let held = rows.points.len();
    if let Some((line, due)) = promise.filter(|&(_, due)| due != held) {
        let fault = if held < due { "it is truncated" } else { "it has rows left over" };
        let line = line.number;
        return Err(format!(
            "{fault}: by line {line} it promises {due} points, and it holds {held}"
        ));
    }
    if let Some(layout) = &layout {
        layout.check_doubts(&rows, &commas, &text)?;
    }
    rows.finish(|_| DType::F64)
}

impl Layout<'_> {
    /// Joined files repeat their header.
    fn has_row(&self, line: Line) -> bool {
        line.number >= self.first.number && self.header.is_none_or(|names| names.text != line.text)
    }

    /// A cell too few or too many would move the wanted ones, and a sum is no point.
    fn check_row(&self, line: Line, row: &[&str]) -> Parsed<()> {
        let (width, expected) = (Width::of(row), self.width.filled);
        let is_sum = |cell: &str| ["total", "sum"].iter().any(|sum| cell.eq_ignore_ascii_case(sum));
        match row {
            [first, ..] if is_sum(first) => return Err(line.is_not("a point, not a row of sums")),
            [_, _, _, ..] if width.fits(self.width) => return Ok(()),
            _ if line.text.matches('"').count() % 2 == 1 => {
                return Err(line.is_not("quotes in pairs, and no line break within a cell"));
            }
            [_, _, _, ..] => {}
            _ => return Err(line.is_not("three or more values, delimited alike in every row")),
        }
        let (held, model) = (width.filled, self.header.unwrap_or(self.first).number);
        let hint = match self.delimiter {
            ',' if held > expected => ". Decimal commas need `;` between the values",
            _ => "",
        };
        Err(line.fault(format!("it has {held} values; expected {expected}, as line {model}{hint}")))
    }

    /// Without a header, a gap more likely means that the columns are not the first three.
    fn value<'a>(&self, row: &[&'a str], column: usize) -> &'a str {
        let cell = row.get(column).copied().unwrap_or_default();
        if self.header.is_some() && is_missing(cell) { "nan" } else { cell }
    }

    /// Refuses a table that reads well in two ways.
    fn check_doubts(&self, rows: &TextRows, commas: &Commas, text: &str) -> Parsed<()> {
        if let Some((line, cell)) = commas.doubtful().filter(|_| self.delimiter != ';') {
            return Err(line.fault(format!(
                "the comma of {} could mark decimals or thousands, and no other value settles it; \
                 expected decimal points, or `;` between the values",
                quoted(cell)
            )));
        }
        if self.header.is_some() || self.delimiter != ',' {
            return Ok(());
        }
        let mut body = lines(text, 1).filter(|&line| self.has_row(line) && comment(line).is_none());
        let mut first = cells(self.first.text, ',').enumerate();
        let doubt = if rows.numbers.point.is_some() {
            let counts_up = first.all(|(column, cell)| cell.parse() == Ok(column));
            counts_up.then_some("a point, or the columns' numbers as pandas writes them")
        } else {
            let is_whole =
                rows.numbers.comma.is_none() && !body.any(|line| line.text.contains('.'));
            (is_whole && self.width.filled >= 6).then_some("whole numbers, or have decimal commas")
        };
        doubt.map_or(Ok(()), |doubt| {
            let row = quoted(self.first.text);
            Err(self.first.fault(format!(
                "{row} could be {doubt}; expected a header that names every column, such as x,y,z"
            )))
        })
    }
}

/// Whether a table's commas could all be thousands separators, as that of `1,234` could.
#[derive(Default)]
struct Commas<'a> {
    first: Option<(Line<'a>, &'a str)>,
    are_decimal: bool,
}

impl<'a> Commas<'a> {
    fn see(&mut self, line: Line<'a>, cell: &'a str) {
        if let Some((whole, rest)) = cell.trim_start_matches(['+', '-', '−']).split_once(',') {
            self.first.get_or_insert((line, cell));
            self.are_decimal |= !(1..=3).contains(&whole.len())
                || whole.starts_with('0')
                || rest.len() != 3
                || rest.contains(['e', 'E']);
        }
    }

    fn doubtful(&self) -> Option<(Line<'a>, &'a str)> {
        self.first.filter(|_| !self.are_decimal)
    }
}
