//! The Point Cloud Library's PCD format.

mod header;
mod lzf;

use header::{Encoding, Field, Header};

use super::axes::TextRows;
use super::text::{Headed, Line, decode, lines};
use super::triples::{self, Column};
use super::{Cloud, Parsed};

/// Whether a file that starts with this text is PCD. Its opening comment and VERSION are optional.
pub(super) fn has_magic(start: &str) -> bool {
    let keys = lines(start, 1).filter(|line| !line.text.starts_with('#'));
    let mut keys = keys.skip_while(|line| line.starts_with("VERSION"));
    ["FIELDS", "SIZE"].iter().all(|key| keys.next().is_some_and(|line| line.starts_with(key)))
}

pub(super) fn parse(bytes: &[u8]) -> Parsed<Cloud> {
    let file = Headed::split(bytes, "DATA")?;
    let header = Header::parse(&file.header)?;
    match header.encoding {
        Encoding::Ascii => ascii(&header, lines(&decode(file.body)?, file.body_line)),
        Encoding::Binary => binary(&header, file.body),
        Encoding::Compressed => compressed(&header, file.body),
    }
}

fn ascii<'a>(header: &Header, mut lines: impl Iterator<Item = Line<'a>>) -> Parsed<Cloud> {
    let (mut rows, mut words) = (TextRows::new(header.axes), Vec::new());
    let Header { points, values, fields, .. } = header;
    for row in 0..*points {
        let line = lines.next().ok_or_else(|| {
            format!("it is truncated: its header promises {points} points, and it holds {row}")
        })?;
        words.clear();
        words.extend(line.words());
        if words.len() != *values {
            return Err(line.fault(format!("it has {} values; expected {values}", words.len())));
        }
        rows.push(line, |field| words[fields[field].values_before])?;
    }
    if let Some(line) = lines.next() {
        return Err(line.is_not(&format!("the end of the file, after {points} points")));
    }
    rows.finish(|field| fields[field].dtype)
}

/// One record after another.
fn binary(header: &Header, body: &[u8]) -> Parsed<Cloud> {
    let data = unpadded(body, header.points.saturating_mul(header.bytes))?;
    gather(header, data, |field| (field.bytes_before, header.bytes))
}

/// Two sizes and an LZF stream, which holds the first field of every point, then the second...
fn compressed(header: &Header, body: &[u8]) -> Parsed<Cloud> {
    let (packed, size, rest) = match body.split_at_checked(8) {
        Some((sizes, rest)) => {
            let [packed, size] = [&sizes[..4], &sizes[4..]].map(|size| triples::bits(size, false));
            (packed as usize, size as usize, rest)
        }
        None if header.points == 0 => (0, 0, body),
        None => return Err("it is truncated before the sizes of its compressed data".into()),
    };
    let (points, needed) = (header.points, header.points.saturating_mul(header.bytes));
    if size != needed {
        return Err(format!(
            "its compressed data stands for {size} bytes; expected {needed} for {points} points"
        ));
    }
    let data = lzf::unpack(unpadded(rest, packed)?, size)?;
    gather(header, &data, |field| (points * field.bytes_before, field.dtype.size()))
}

/// The first `size` bytes. PCL pads its files with zeros, and other writers add a newline.
fn unpadded(body: &[u8], size: usize) -> Parsed<&[u8]> {
    let fault = match body.split_at_checked(size) {
        Some((data, b"\n" | b"\r\n")) => return Ok(data),
        Some((data, rest)) if rest.iter().all(|&byte| byte == 0) => return Ok(data),
        Some(_) => "it has bytes left over",
        None => "it is truncated",
    };
    Err(format!("{fault}: its header promises {size} bytes of data, and it holds {}", body.len()))
}

/// `place` gives where a field's first value starts in `data`, and the step to the next.
fn gather(header: &Header, data: &[u8], place: impl Fn(&Field) -> (usize, usize)) -> Parsed<Cloud> {
    let column = |position: usize| {
        let field = &header.fields[position];
        let (start, stride) = place(field);
        Column { dtype: field.dtype, start, stride }
    };
    Cloud::from_fields(header.axes, |fields| {
        triples::reals(data, header.points, fields.map(column), false)
    })
}
