//! Reading depth images, masks and colour images.

mod common;

use std::path::{Path, PathBuf};

use common::Random;
use ndarray::{Array2, array};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rotvote::io::{read_colour, read_depth, read_mask, read_npy};
use rotvote::{Buffer, DType, Result};

const GREY: u8 = 0;
const RGB: u8 = 2;
const PALETTE: u8 = 3;
const GREY_ALPHA: u8 = 4;
const RGBA: u8 = 6;
/// Every colour type, with each bit depth that it may have.
const FORMATS: [(u8, u8); 15] = [
    (GREY, 1),
    (GREY, 2),
    (GREY, 4),
    (GREY, 8),
    (GREY, 16),
    (RGB, 8),
    (RGB, 16),
    (PALETTE, 1),
    (PALETTE, 2),
    (PALETTE, 4),
    (PALETTE, 8),
    (GREY_ALPHA, 8),
    (GREY_ALPHA, 16),
    (RGBA, 8),
    (RGBA, 16),
];

type Reader = fn(PathBuf) -> Result<Buffer>;
type Chunks = Vec<([u8; 4], Vec<u8>)>;

struct Picture {
    colour: u8,
    bits: u8,
    rows: usize,
    columns: usize,
    pixels: Vec<Vec<u16>>,
}

impl Picture {
    fn new((colour, bits): (u8, u8), rows: usize, columns: usize) -> Self {
        let (mut random, channels) = (Random::new(1), [1, 0, 3, 1, 2, 0, 4][usize::from(colour)]);
        let pixel = |_| (0..channels).map(|_| random.below(1 << bits) as u16).collect();
        Self { colour, bits, rows, columns, pixels: (0..rows * columns).map(pixel).collect() }
    }

    fn scanlines(&self, interlaced: bool) -> Vec<u8> {
        let tile = ["16462646", "77777777", "56565656", "77777777", "36463646"];
        let pass_of = |row: usize, column: usize| match interlaced {
            true => tile[if row % 8 > 4 { row % 4 } else { row % 8 }].as_bytes()[column % 8],
            false => b'1',
        };
        let mut out = Vec::new();
        for (pass, row) in (b'1'..=b'7').flat_map(|p| (0..self.rows).map(move |row| (p, row))) {
            let bits: Vec<u8> = (0..self.columns)
                .filter(|&column| pass_of(row, column) == pass)
                .flat_map(|column| &self.pixels[row * self.columns + column])
                .flat_map(|sample| (0..self.bits).rev().map(move |bit| (sample >> bit & 1) as u8))
                .collect();
            out.extend(bits.first().map(|_| 0));
            out.extend(bits.chunks(8).map(|byte| {
                byte.iter().enumerate().map(|(place, bit)| bit << (7 - place)).sum::<u8>()
            }));
        }
        out
    }

    fn chunks(&self, interlaced: bool) -> Chunks {
        let size = [self.columns, self.rows].map(|side| (side as u32).to_be_bytes());
        let header = [size.as_flattened(), &[self.bits, self.colour, 0, 0, interlaced.into()]];
        let mut chunks = vec![(*b"IHDR", header.concat()), (*b"gAMA", vec![0, 0, 177, 143])];
        if self.colour == PALETTE {
            chunks.push((*b"PLTE", (0..1 << self.bits).flat_map(palette).collect()));
            chunks.push((*b"tRNS", vec![0]));
        }
        chunks.extend(zlib(&self.scanlines(interlaced)).chunks(99).map(|d| (*b"IDAT", d.into())));
        chunks.push((*b"IEND", Vec::new()));
        chunks
    }
}

fn palette(index: u16) -> [u8; 3] {
    [255 - index as u8, 7, index as u8 / 2]
}

/// One stored block.
fn zlib(data: &[u8]) -> Vec<u8> {
    let add = |(a, b), &byte| ((a + u32::from(byte)) % 65521, (b + a + u32::from(byte)) % 65521);
    let ((a, b), length) = (data.iter().fold((1, 0), add), data.len() as u16);
    let lengths = [length, !length].map(u16::to_le_bytes);
    [&[0x78, 1, 1], lengths.as_flattened(), data, &(b << 16 | a).to_be_bytes()].concat()
}

fn png(chunks: &Chunks) -> Vec<u8> {
    let mut out = b"\x89PNG\r\n\x1a\n".to_vec();
    for (kind, data) in chunks {
        let body = [&kind[..], data].concat();
        out.extend((data.len() as u32).to_be_bytes());
        out.extend(&body);
        out.extend(crc32fast::hash(&body).to_be_bytes());
    }
    out
}

fn npy(array: &impl ndarray_npy::WriteNpyExt) -> Vec<u8> {
    let mut out = Vec::new();
    array.write_npy(&mut out).unwrap();
    out
}

fn read(reader: Reader, bytes: &[u8]) -> Result<Buffer> {
    let file = tempfile::NamedTempFile::with_suffix("frame.png").unwrap();
    std::fs::write(&file, bytes).unwrap();
    reader(file.path().into())
}

fn labels(mask: &Buffer) -> Vec<u16> {
    mask.to_vec()
        .unwrap_or_else(|_| mask.to_vec::<u8>().unwrap().into_iter().map(u16::from).collect())
}

#[test]
fn every_kind_of_png_gives_its_samples() {
    for format @ (colour, bits) in FORMATS {
        for (rows, columns) in [(1, 1), (1, 9), (9, 1), (2, 3), (5, 4), (11, 19)] {
            let picture = Picture::new(format, rows, columns);
            let first: Vec<_> = picture.pixels.iter().map(|pixel| pixel[0]).collect();
            let scale = |x: u16| (f64::from(x) * 255.0 / f64::from((1 << bits) - 1)).round() as u8;
            let shown = |pixel: &Vec<u16>| match colour {
                PALETTE => palette(pixel[0]),
                RGB | RGBA => [0, 1, 2].map(|channel| scale(pixel[channel])),
                _ => [scale(pixel[0]); 3],
            };
            let shown: Vec<_> = picture.pixels.iter().map(shown).collect();
            for interlaced in [false, true] {
                let bytes = png(&picture.chunks(interlaced));
                let case = format!("{format:?}, {rows} × {columns}, {interlaced}");
                let mask = read(read_mask, &bytes).unwrap();
                assert_eq!(mask.shape(), [rows, columns], "{case}");
                assert_eq!(mask.dtype(), if bits == 16 { DType::U16 } else { DType::U8 });
                assert_eq!(labels(&mask), first, "{case}");
                let colours = read(read_colour, &bytes).unwrap();
                assert_eq!(colours.shape(), [rows, columns, 3], "{case}");
                assert_eq!(colours.to_vec::<[u8; 3]>().unwrap(), shown, "{case}");
                match read(read_depth, &bytes) {
                    Ok(depth) => assert!(format == (GREY, 16) && labels(&depth) == first),
                    Err(error) => {
                        assert!(format != (GREY, 16) && error.to_string().contains("16 bits"));
                    }
                }
            }
        }
    }
}

#[test]
fn a_blank_image_is_not_too_well_compressed() {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 2000, 1000);
    encoder.set_compression(png::Compression::High);
    encoder.set_filter(png::Filter::NoFilter);
    encoder.write_header().unwrap().write_image_data(&vec![0; 2_000_000]).unwrap();
    assert!(bytes.len() < 2200, "{}", bytes.len());
    assert_eq!(read(read_mask, &bytes).unwrap().shape(), [1000, 2000]);
}

#[test]
fn arrays_serve_as_depth_and_as_masks() {
    let depth = read(read_depth, &npy(&array![[1u16, 2, 3], [4, 5, 60000]].t())).unwrap();
    assert_eq!(depth.to_vec::<[u16; 2]>().unwrap(), [[1, 4], [2, 5], [3, 60000]]);
    let depth = read(read_depth, &npy(&array![[[0.5f32], [f32::INFINITY]]])).unwrap();
    assert_eq!(depth.to_vec::<[f32; 2]>().unwrap(), [[0.5, f32::INFINITY]]);
    assert_eq!(read(read_depth, &npy(&Array2::<f64>::zeros((0, 4)))).unwrap().shape(), [0, 4]);

    for (bytes, dtype, expected) in [
        (npy(&array![[true, true], [false, false]].t()), DType::U8, [1, 0, 1, 0]),
        (npy(&array![[0u8, 1], [2, 255]]), DType::U8, [0, 1, 2, 255]),
        (npy(&array![[[0i8, 1], [2, 127]]]), DType::U8, [0, 1, 2, 127]),
        (npy(&array![[0i64, 1], [300, 65535]]), DType::U16, [0, 1, 300, 65535]),
    ] {
        let mask = read(read_mask, &bytes).unwrap();
        assert_eq!((mask.shape(), mask.dtype()), (&[2, 2][..], dtype));
        assert_eq!(labels(&mask), expected);
    }
}

#[test]
fn a_bad_image_is_named_with_its_fault() {
    let chunks = |format| Picture::new(format, 4, 4).chunks(false);
    let sized = |columns: u32, rows: u32, padding| {
        let mut chunks = chunks((GREY, 1));
        chunks[0].1[..8].copy_from_slice([columns, rows].map(u32::to_be_bytes).as_flattened());
        chunks.insert(3, (*b"IDAT", vec![0; padding]));
        chunks.insert(1, (*b"teXt", vec![0; 100_000]));
        png(&chunks)
    };
    let (whole, mut short_palette) = (png(&chunks((GREY, 16))), chunks((PALETTE, 8)));
    short_palette[2].1.truncate(6);
    let mut flipped = whole.clone();
    flipped[70] ^= 1;
    let cases: [(Reader, _, _); 17] = [
        (read_depth, png(&chunks((GREY, 8))), "8-bit; a depth image must have 16 bits"),
        (read_depth, png(&chunks((RGB, 16))), "colour image"),
        (read_depth, png(&chunks((PALETTE, 8))), "colour image"),
        (read_depth, whole[..80].to_vec(), "truncated"),
        (read_depth, flipped, "damaged"),
        (read_depth, Vec::new(), "empty"),
        (read_depth, npy(&array![[1u8]]), "holds u8"),
        (read_depth, npy(&array![1f32, 2.0]), "expected [rows, columns]"),
        (read_mask, sized(10_000, 10_000, 0), "cannot hold"),
        (read_mask, sized(i32::MAX as u32, i32::MAX as u32, 0), "cannot hold"),
        (read_mask, sized(10_000, 10_000, 20_000), "damaged"),
        (read_mask, sized(20_000, 20_000, 50_000), "at most"),
        (read_mask, npy(&array![[1f32]]), "integers or booleans"),
        (read_mask, npy(&array![[0, 0], [-1i32, 0]]), "row 1, column 0 holds -1"),
        (read_mask, npy(&array![[65536u32]]), "holds 65536"),
        (read_colour, png(&short_palette), "2 palette colours"),
        (read_colour, b"\xff\xd8\xff\xe0".to_vec(), "JPEG"),
    ];
    for (reader, bytes, words) in cases {
        let message = read(reader, &bytes).unwrap_err().to_string();
        assert!(message.contains("frame.png") && message.contains(words), "{words}: {message}");
    }
}

#[test]
fn real_frames_hold_the_depths_of_their_scans() {
    let Some(folder) = common::data("scans") else { return };
    let mut checked = 0;
    for scan in common::json(folder.join("scans.json")).as_array().unwrap() {
        let path = |key: &str| scan[key].as_str().map(|name| folder.join(Path::new(name)));
        let Some(depth) = path("depth") else { continue };
        let depth = read_depth(depth).unwrap().to_vec::<u16>().unwrap();
        let mask = labels(&read_mask(path("mask").unwrap()).unwrap());
        let (label, unit) = (&scan["label"], scan["depth_unit"].as_f64().unwrap());
        let chosen = depth.iter().zip(mask).filter(|&(&z, value)| z != 0 && *label == value);
        let points = read_npy(path("points").unwrap()).unwrap().to_vec::<[f32; 3]>().unwrap();
        assert_eq!(chosen.clone().count(), points.len(), "{}", scan["name"]);
        for ((&z, _), point) in chosen.zip(points) {
            assert!((f64::from(z) * unit - f64::from(point[2])).abs() < 1e-6, "{}", scan["name"]);
        }
        checked += 1;
    }
    assert_eq!(checked, 19);
    let colours = read_colour(folder.join("frames/ycbv_000001-color.png")).unwrap();
    assert_eq!(colours.shape(), [480, 640, 3]);
}

proptest! {
    #![proptest_config(Config { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// Edits inside chunks get a right checksum, so that they reach the decoder.
    #[test]
    fn a_damaged_png_is_an_error_or_an_image_that_it_could_hold(
        format in prop::sample::select(&FORMATS[..]),
        interlaced: bool,
        edits in prop::collection::vec((0usize..8, 0usize..99, prop_oneof![0u8..9, any::<u8>()]), 0..3),
        stray in prop::option::weighted(0.2, (0usize..1000, any::<u8>())),
        cut in prop::option::weighted(0.1, 0usize..200),
    ) {
        let mut chunks = Picture::new(format, 5, 6).chunks(interlaced);
        for (chunk, at, byte) in edits {
            let chunk = chunk % (chunks.len() - 1);
            let data = &mut chunks[chunk].1;
            let at = at % data.len();
            data[at] = byte;
        }
        let mut bytes = png(&chunks);
        if let Some((at, byte)) = stray {
            let at = at % bytes.len();
            bytes[at] = byte;
        }
        bytes.truncate(cut.unwrap_or(usize::MAX));
        for reader in [read_depth as Reader, read_mask, read_colour] {
            if let Ok(image) = read(reader, &bytes) {
                prop_assert!((1..=8 * bytes.len()).contains(&(image.shape()[0] * image.shape()[1])));
            }
        }
    }
}
