//! The cells of a table's line.

use crate::io::text::Line;

/// In order of preference, where several fit. A space stands for any run of white space.
pub(super) const DELIMITERS: [char; 5] = [';', '\t', ',', '|', ' '];

/// The cells, without their quotes and the spaces around them.
pub(super) fn cells(text: &str, delimiter: char) -> impl Iterator<Item = &str> {
    let spaced = delimiter == ' ';
    let mut in_quotes = false;
    let ends_cell = move |c: char| {
        in_quotes ^= c == '"';
        !in_quotes && if spaced { c.is_whitespace() } else { c == delimiter }
    };
    let cells = text.split(ends_cell).filter(move |cell| !(spaced && cell.is_empty()));
    cells.map(|cell| cell.trim().trim_matches(['"', '\'']).trim())
}

/// How many cells a row has. Spreadsheets add empty ones at the end, which may count or not.
#[derive(Clone, Copy)]
pub(super) struct Width {
    pub filled: usize,
    pub all: usize,
}

impl Width {
    pub fn of(cells: &[impl AsRef<str>]) -> Self {
        let last = cells.iter().rposition(|cell| !cell.as_ref().is_empty());
        Self { filled: last.map_or(0, |last| last + 1), all: cells.len() }
    }

    pub fn fits(self, other: Self) -> bool {
        self.filled <= other.all && other.filled <= self.all
    }
}

/// The line without the delimiters that a spreadsheet pads it with.
pub(super) fn bare(line: Line<'_>) -> &str {
    line.text.trim_matches(|c| DELIMITERS.contains(&c) || c == '"')
}

/// What follows the `#`, `//` or `%` of a comment.
pub(super) fn comment(line: Line<'_>) -> Option<&str> {
    let text = line.text.trim_start();
    let rest = ["#", "//", "%"].iter().find_map(|mark| text.strip_prefix(mark))?;
    // A spreadsheet's #N/A or #DIV/0! in the first cell starts a row.
    let is_error = rest.split_once([',', ';', '\t']).is_some_and(|(code, _)| {
        matches!(code, "N/A" | "NV") || code.ends_with(['!', '?']) && !code.contains(' ')
    });
    (!is_error).then_some(rest)
}

/// The number of points, where a line holds nothing else, as in PTS.
pub(super) fn count(line: Line) -> Option<usize> {
    bare(line).parse().ok()
}

/// Whether it is what spreadsheets, R or pandas write for a value that is not there.
pub(super) fn is_missing(cell: &str) -> bool {
    ["", "na", "n/a", "#n/a", "null"].iter().any(|missing| cell.eq_ignore_ascii_case(missing))
}
