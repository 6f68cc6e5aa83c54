//! The samples of a PNG, as stored. The png crate decodes rows; sizes are checked here first.

use std::io::Cursor;

use png::{ColorType, Decoder, DecodingError};

use super::Parsed;

pub(super) const MAGIC: &[u8] = b"\x89PNG\r\n\x1a\n";
const MOST_PIXELS: u64 = 1 << 27;
/// The decoder sets a whole row aside before it has read one.
const LONGEST_SIDE: u32 = 1 << 20;
/// Deflate spends at least two bits on a run of 258 bytes.
const BEST_COMPRESSION: u64 = 1032;

/// The first row and column of a pass over the image, and its steps down and across.
type Pass = [usize; 4];
const PLAIN: &[Pass] = &[[0, 0, 1, 1]];
const ADAM7: &[Pass] = &[
    [0, 0, 8, 8],
    [0, 4, 8, 8],
    [4, 0, 8, 4],
    [0, 2, 4, 4],
    [2, 0, 4, 2],
    [0, 1, 2, 2],
    [1, 0, 2, 1],
];

pub(super) struct Raster {
    pub rows: usize,
    pub columns: usize,
    pub colour: ColorType,
    /// Of one sample.
    pub bits: usize,
    pub palette: Vec<[u8; 3]>,
    passes: &'static [Pass],
    /// The unfiltered rows of each pass, one after the other.
    data: Vec<u8>,
}

impl Raster {
    pub fn decode(bytes: &[u8]) -> Parsed<Self> {
        let (essentials, compressed) = essential_chunks(bytes)?;
        let damaged = |error: DecodingError| format!("it is a damaged PNG: {error}");
        let mut decoder = Decoder::new(Cursor::new(essentials));
        let header = decoder.read_header_info().map_err(damaged)?;
        check_size(header.width, header.height, header.bits_per_pixel(), compressed)?;

        let mut reader = decoder.read_info().map_err(damaged)?;
        let mut data = Vec::new();
        while let Some(row) = reader.next_row().map_err(damaged)? {
            data.try_reserve(row.data().len()).map_err(|_| "its pixels do not fit in memory")?;
            data.extend_from_slice(row.data());
        }
        let info = reader.info();
        Ok(Self {
            rows: info.height as usize,
            columns: info.width as usize,
            colour: info.color_type,
            bits: info.bit_depth as usize,
            palette: info.palette.as_deref().unwrap_or_default().as_chunks().0.to_vec(),
            passes: if info.interlaced { ADAM7 } else { PLAIN },
            data,
        })
    }

    /// Calls `visit` with the row-major index of each pixel and its sample in `channel`.
    pub fn for_each(&self, channel: usize, mut visit: impl FnMut(usize, u16)) {
        let (channels, mut rest) = (self.colour.samples(), &self.data[..]);
        for &[top, left, down, across] in self.passes {
            let columns = (left..self.columns).step_by(across);
            let length = (columns.len() * channels * self.bits).div_ceil(8);
            for row in (top..self.rows).step_by(down) {
                let Some(line) = rest.split_off(..length) else { return };
                for (k, column) in columns.clone().enumerate() {
                    visit(row * self.columns + column, self.sample(line, k * channels + channel));
                }
            }
        }
    }

    fn sample(&self, line: &[u8], index: usize) -> u16 {
        let bit = index * self.bits;
        match self.bits {
            16 => u16::from_be_bytes([line[bit / 8], line[bit / 8 + 1]]),
            bits => u16::from(line[bit / 8] << (bit % 8) >> (8 - bits)),
        }
    }
}

/// The file without its ancillary chunks, and how many bytes of compressed pixels it holds.
///
/// Text, profiles and animation frames change no sample, and some of them inflate.
fn essential_chunks(bytes: &[u8]) -> Parsed<(Vec<u8>, u64)> {
    let mut rest = bytes.strip_prefix(MAGIC).ok_or("it is not a PNG file")?;
    let (mut kept, mut compressed) = (MAGIC.to_vec(), 0);
    while let Some(&[a, b, c, d, ref kind @ ..]) = rest.first_chunk::<8>() {
        let length = u32::from_be_bytes([a, b, c, d]);
        let Some(chunk) = rest.split_off(..(length as usize).saturating_add(12)) else { break };
        if !kind[0].is_ascii_lowercase() {
            kept.extend_from_slice(chunk);
        }
        match kind {
            b"IDAT" => compressed += u64::from(length),
            b"IEND" => return Ok((kept, compressed)),
            _ => {}
        }
    }
    Err(format!("it is truncated: its {} bytes end before the PNG's last chunk", bytes.len()))
}

fn check_size(width: u32, height: u32, pixel_bits: usize, compressed: u64) -> Parsed<()> {
    let pixels = u64::from(width) * u64::from(height);
    if pixels.saturating_mul(pixel_bits as u64) / 8 > compressed.saturating_mul(BEST_COMPRESSION) {
        return Err(format!(
            "it is truncated: its header promises {width} × {height} pixels, which its \
             {compressed} compressed bytes cannot hold"
        ));
    }
    if pixels > MOST_PIXELS || width.max(height) > LONGEST_SIDE {
        return Err(format!(
            "it has {width} × {height} pixels; expected at most {MOST_PIXELS} in all and \
             {LONGEST_SIDE} along a side"
        ));
    }
    Ok(())
}
