//! Lines and numbers, for the text formats and for the headers of the binary ones.

use std::borrow::Cow;
use std::fmt::Display;

use super::Parsed;

/// Bytes that are not UTF-8 are replaced: in a comment they do no harm, and no number has them.
pub(super) fn decode(bytes: &[u8]) -> Parsed<Cow<'_, str>> {
    if bytes.contains(&0) {
        return Err("it is UTF-16 or not text; expected text in UTF-8 or ASCII".into());
    }
    Ok(String::from_utf8_lossy(bytes))
}

/// Where the first line ends and where the next starts. LF, CRLF and CR each end a line.
fn line_end(bytes: &[u8]) -> (usize, usize) {
    match bytes.iter().position(|byte| matches!(byte, b'\n' | b'\r')) {
        Some(end) if bytes[end..].starts_with(b"\r\n") => (end, end + 2),
        Some(end) => (end, end + 1),
        None => (bytes.len(), bytes.len()),
    }
}

/// A file that is text up to some line, and may be binary after it.
pub(super) struct Headed<'a> {
    pub header: Cow<'a, str>,
    pub body: &'a [u8],
    /// The number of the body's first line.
    pub body_line: usize,
}

impl<'a> Headed<'a> {
    /// Splits after the first line whose first word is `last`.
    pub fn split(bytes: &'a [u8], last: &str) -> Parsed<Self> {
        let (mut body, mut body_line) = (bytes, 1);
        while !body.is_empty() {
            let (end, next) = line_end(body);
            let word = body[..end].trim_ascii().split(u8::is_ascii_whitespace).next();
            (body, body_line) = (&body[next..], body_line + 1);
            if word.is_some_and(|word| word.eq_ignore_ascii_case(last.as_bytes())) {
                let header = String::from_utf8_lossy(&bytes[..bytes.len() - body.len()]);
                return Ok(Self { header, body, body_line });
            }
        }
        if bytes.is_empty() {
            return Err("it is empty; expected a header".into());
        }
        decode(bytes.get(..64).unwrap_or(bytes))?;
        Err(format!("it has no `{last}` line; it is truncated or in another format"))
    }
}

/// A line that is not blank, without the spaces around it. Tabs stay, since they may delimit cells.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub number: usize,
    pub text: &'a str,
}

/// The lines that are not blank, counted from `first`.
pub(super) fn lines(mut text: &str, first: usize) -> impl Iterator<Item = Line<'_>> + Clone {
    let all = (first..).map_while(move |number| {
        let (end, next) = (!text.is_empty()).then(|| line_end(text.as_bytes()))?;
        // A byte-order mark can start any line of joined files, and DOS ends a file with 0x1a.
        let line = text[..end].trim_matches([' ', '\u{feff}', '\u{1a}']);
        text = &text[next..];
        Some(Line { number, text: line })
    });
    all.filter(|line| !line.text.trim_start().is_empty())
}

impl<'a> Line<'a> {
    pub fn words(self) -> std::str::SplitWhitespace<'a> {
        self.text.split_whitespace()
    }

    pub fn starts_with(self, keyword: &str) -> bool {
        self.words().next().is_some_and(|word| word.eq_ignore_ascii_case(keyword))
    }

    pub fn fault(self, problem: impl Display) -> String {
        format!("line {}: {problem}", self.number)
    }

    /// The fault of holding something other than `expected`.
    pub fn is_not(self, expected: &str) -> String {
        self.fault(format_args!("it is {}; expected {expected}", quoted(self.text)))
    }
}

/// Short and printable, whatever the file held.
pub(super) fn quoted(text: &str) -> String {
    let mut rest = text.chars();
    let start: String = rest.by_ref().take(40).collect();
    format!("{start:?}{}", if rest.next().is_some() { "..." } else { "" })
}

/// A number with a decimal point or a decimal comma.
pub(super) fn number(word: &str) -> Option<f64> {
    word.parse().ok().or_else(|| {
        let plain = word.to_ascii_lowercase().replace(',', ".").replace('\u{2212}', "-");
        // Microsoft's C library has its own spellings of what is not finite.
        match plain.trim_start_matches(['+', '-']).trim_end_matches('0') {
            "nan(ind)" | "nan(snan)" | "1.#qnan" | "1.#snan" | "1.#ind" => Some(f64::NAN),
            "1.#inf" => plain.replace("1.#", "").trim_end_matches('0').parse().ok(),
            _ if word.ends_with(',') => None,
            _ => plain.parse().ok(),
        }
    })
}

/// Reads one file's numbers. They must agree on the decimal mark, or one mark groups thousands.
#[derive(Default)]
pub(super) struct Numbers {
    /// The first line with a decimal point.
    pub point: Option<usize>,
    /// The first line with a decimal comma.
    pub comma: Option<usize>,
}

impl Numbers {
    pub fn read(&mut self, line: Line, name: &str, word: &str) -> Parsed<f64> {
        let fault = |rest: &str| line.fault(format_args!("{name} is {}{rest}", quoted(word)));
        let value = number(word).ok_or_else(|| match word.matches(['.', ',', '\'']).count() {
            0 | 1 => fault("; expected a number"),
            _ => fault("; expected one number, without thousands separators"),
        })?;
        let (own, other, mark) = match word.bytes().find(|byte| matches!(byte, b'.' | b',')) {
            Some(b'.') => (&mut self.point, self.comma, "comma"),
            Some(_) => (&mut self.comma, self.point, "point"),
            None => return Ok(value),
        };
        own.get_or_insert(line.number);
        other.map_or(Ok(value), |other| {
            Err(fault(&format!(
                ", but line {other} has a decimal {mark}; expected one decimal mark throughout, \
                 and no thousands separators"
            )))
        })
    }

    /// The next three of `words`, as x, y and z.
    pub fn triple<'a>(
        &mut self,
        line: Line,
        words: &mut impl Iterator<Item = &'a str>,
    ) -> Parsed<[f64; 3]> {
        let mut next = |name| {
            let word =
                words.next().ok_or_else(|| line.is_not("three numbers after its keyword"))?;
            self.read(line, name, word)
        };
        Ok([next("x")?, next("y")?, next("z")?])
    }
}
