//! The entries of an uncompressed zip archive, with or without zip64 records.

use std::collections::BTreeMap;

use super::Parsed;
use super::unread::{Unread, quoted};

pub(super) const MAGIC: &[u8] = b"PK\x03\x04";
const LISTING: &[u8] = b"PK\x01\x02";
const END: &[u8] = b"PK\x05\x06";
const END_64: &[u8] = b"PK\x06\x06";
const LOCATOR_64: &[u8] = b"PK\x06\x07";
/// The end record with the longest comment.
const LONGEST_END: usize = 22 + u16::MAX as usize;

pub(super) struct Entry<'a> {
    /// `None` if it is compressed or encrypted.
    pub content: Option<&'a [u8]>,
    checksum: u64,
}

/// Each entry by its name. Checksums are verified.
pub(super) fn entries(bytes: &[u8]) -> Parsed<BTreeMap<&[u8], Entry<'_>>> {
    let (count, start) = directory(bytes)?;
    let mut listings = Unread::at(bytes, start, "the zip directory");
    let (mut entries, mut unclaimed) = (BTreeMap::new(), bytes.len());
    for _ in 0..count {
        let (name, entry) = entry(bytes, &mut listings)?;
        if let Some(content) = entry.content {
            // Entries that share bytes could make the checksums take quadratic time.
            unclaimed = unclaimed.checked_sub(content.len()).ok_or("its zip entries overlap")?;
            // PyTorch can be told to leave checksums at zero.
            if entry.checksum != 0 && entry.checksum != u64::from(crc32fast::hash(content)) {
                return Err(format!("it is damaged: {} fails its checksum", quoted(name)));
            }
        }
        entries.insert(name, entry);
    }
    Ok(entries)
}

/// How many entries the directory lists, and where it starts.
fn directory(bytes: &[u8]) -> Parsed<(u64, u64)> {
    let mut places = (0..bytes.len().saturating_sub(21)).rev().take(LONGEST_END);
    let end = places.find(|&at| bytes[at..].starts_with(END)).ok_or_else(|| {
        format!("it is truncated: its {} bytes end before the zip directory", bytes.len())
    })?;
    let locator = end.checked_sub(20).and_then(|at| bytes[at..].strip_prefix(LOCATOR_64));
    let Some(locator) = locator else {
        let mut record = Unread::at(bytes, end as u64 + 10, "the zip end record");
        let [count, _length, start] = record.numbers([2, 4, 4])?;
        return Ok((count, start));
    };
    let place = Unread::at(locator, 4, "the zip64 locator").number(8)?;
    let mut record = Unread::at(bytes, place, "the zip64 end record");
    expect(&mut record, END_64, 28)?;
    let [count, _length, start] = record.numbers([8; 3])?;
    Ok((count, start))
}

/// Sizes come from the directory, since a local header has none where a data descriptor follows.
fn entry<'a>(bytes: &'a [u8], listing: &mut Unread<'a>) -> Parsed<(&'a [u8], Entry<'a>)> {
    expect(listing, LISTING, 4)?;
    let [flags, method, _time, checksum, mut stored, mut full] =
        listing.numbers([2, 2, 4, 4, 4, 4])?;
    let [name, extra, comment, _attributes, mut place] = listing.numbers([2, 2, 2, 8, 4])?;
    let (name, extra) = (listing.take(name)?, listing.take(extra)?);
    listing.take(comment)?;

    let mut wide = Unread::at(zip64_field(extra).unwrap_or_default(), 0, "a zip64 field");
    for field in [&mut full, &mut stored, &mut place] {
        if *field == u64::from(u32::MAX) {
            *field = wide.number(8)?;
        }
    }
    let mut local = Unread::at(bytes, place, "a zip entry");
    expect(&mut local, MAGIC, 22)?;
    let [name_again, padding] = local.numbers([2, 2])?;
    local.take(name_again + padding)?;
    let is_plain = method == 0 && flags & 1 == 0;
    Ok((name, Entry { content: is_plain.then_some(local.take(stored)?), checksum }))
}

fn zip64_field(extra: &[u8]) -> Option<&[u8]> {
    let mut fields = Unread::at(extra, 0, "a zip field");
    loop {
        if let (1, field) = (fields.number(2).ok()?, fields.counted(2).ok()?) {
            return Some(field);
        }
    }
}

/// Passes over a record's signature and the `unused` bytes after it.
fn expect(record: &mut Unread, signature: &[u8], unused: u64) -> Parsed<()> {
    if !record.take(4 + unused)?.starts_with(signature) {
        return Err("it is damaged: a zip record is not where the archive says".into());
    }
    Ok(())
}
