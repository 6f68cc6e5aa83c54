//! The PLY format: a text header that declares elements, then the rows of each in turn.

mod ascii;
mod binary;
mod header;
mod write;

use header::{Format, Header};
pub use write::{Ply, write_ply};

use super::text::{Headed, decode, lines};
use super::{Cloud, Parsed};

/// Whether a file that starts with this text is PLY.
pub(super) fn has_magic(start: &str) -> bool {
    lines(start, 1).next().is_some_and(|line| line.text.trim().eq_ignore_ascii_case("ply"))
}

pub(super) fn parse(bytes: &[u8]) -> Parsed<Cloud> {
    let file = Headed::split(bytes, "end_header")?;
    let header = Header::parse(&file.header)?;
    match header.format {
        Format::Ascii => ascii::parse(&header, lines(&decode(file.body)?, file.body_line)),
        Format::LittleEndian => binary::parse::<false>(&header, file.body),
        Format::BigEndian => binary::parse::<true>(&header, file.body),
    }
}
