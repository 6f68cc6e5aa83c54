//! Little-endian fields, taken from the front of a slice.

use super::Parsed;

/// The bytes that are left, and the name of what they belong to, for messages.
pub(super) struct Unread<'a> {
    rest: &'a [u8],
    part: &'static str,
}

impl<'a> Unread<'a> {
    /// Starts `offset` bytes in. Past the end there is nothing left.
    pub fn at(bytes: &'a [u8], offset: u64, part: &'static str) -> Self {
        let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
        Self { rest: rest.unwrap_or_default(), part }
    }

    pub fn take(&mut self, count: u64) -> Parsed<&'a [u8]> {
        let taken = usize::try_from(count).ok().and_then(|count| self.rest.split_off(..count));
        taken.ok_or_else(|| {
            let (part, left) = (self.part, self.rest.len());
            format!("it is truncated or damaged: {part} needs {count} bytes where {left} are left")
        })
    }

    /// An unsigned integer of `width` bytes, at most 8.
    pub fn number(&mut self, width: u64) -> Parsed<u64> {
        Ok(self.take(width)?.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// Unsigned integers of these widths, one after the other.
    pub fn numbers<const N: usize>(&mut self, mut widths: [u64; N]) -> Parsed<[u64; N]> {
        for field in &mut widths {
            *field = self.number(*field)?;
        }
        Ok(widths)
    }

    /// Bytes that follow their count, which is `width` bytes wide.
    pub fn counted(&mut self, width: u64) -> Parsed<&'a [u8]> {
        let count = self.number(width)?;
        self.take(count)
    }

    /// The bytes before the next line feed, which is taken too.
    pub fn line(&mut self) -> Parsed<&'a [u8]> {
        let length = self.rest.iter().take_while(|&&byte| byte != b'\n').count();
        Ok(&self.take(length as u64 + 1)?[..length])
    }
}

/// The start of a name from a file, fit to print.
pub(super) fn quoted(name: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&name[..name.len().min(80)]))
}
