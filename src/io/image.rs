//! Depth images, masks and colour images.

use std::path::Path;

use png::ColorType;

use super::npy::{self, Npy};
use super::raster::{self, Raster};
use super::{Parsed, read};
use crate::{Buffer, DType, Result, View};

/// Reads a depth image as `[rows, columns]`, in the file's own unit and element type:
///
/// - PNG: 16-bit grey, as `u16`.
/// - NPY: `u16` or floats. A first or last axis of length 1 is dropped.
///
/// A PNG may have up to 2²⁷ pixels, and 2²⁰ along a side.
pub fn read_depth(path: impl AsRef<Path>) -> Result<Buffer> {
    read(path.as_ref(), |bytes| match bytes {
        _ if bytes.starts_with(raster::MAGIC) => depth_from_png(&Raster::decode(bytes)?),
        _ if bytes.starts_with(npy::MAGIC) => depth_from_npy(&Npy::parse(bytes)?.array()?),
        _ => Err(unknown(bytes, "a 16-bit grey PNG or an NPY file")),
    })
}

/// Reads an image of labels as `[rows, columns]`. Values are never rescaled.
///
/// - PNG: the grey value, the palette index, or the first channel. The result is `u16` if the file
///   has 16 bits, and otherwise `u8`.
/// - NPY: booleans, or integers from 0 to 65535. The result is `u8` if the file has one byte to a
///   pixel, and otherwise `u16`.
///
/// Shapes and limits are those of [`read_depth`].
pub fn read_mask(path: impl AsRef<Path>) -> Result<Buffer> {
    read(path.as_ref(), |bytes| match bytes {
        _ if bytes.starts_with(raster::MAGIC) => first_channel(&Raster::decode(bytes)?),
        _ if bytes.starts_with(npy::MAGIC) => {
            mask_from_npy(&Npy::parse(bytes)?.array_or_booleans()?)
        }
        _ => Err(unknown(bytes, "a PNG or an NPY file")),
    })
}

/// Reads any PNG as `u8` red, green and blue, `[rows, columns, 3]`.
///
/// Samples of other depths are rescaled to 0..=255. Transparency, gamma and colour profiles are
/// ignored. Limits are those of [`read_depth`].
pub fn read_colour(path: impl AsRef<Path>) -> Result<Buffer> {
    read(path.as_ref(), |bytes| match bytes {
        _ if bytes.starts_with(raster::MAGIC) => colour_from_png(&Raster::decode(bytes)?),
        _ => Err(unknown(bytes, "a PNG file")),
    })
}

fn unknown(bytes: &[u8], expected: &str) -> String {
    let found = match bytes {
        [] => "it is empty",
        [0xff, 0xd8, 0xff, ..] => "it is a JPEG image",
        [b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..] => "it is a TIFF image",
        [0x76, 0x2f, 0x31, 0x01, ..] => "it is an OpenEXR image",
        [b'P', b'K', ..] => "it is a zip archive such as .npz",
        _ if bytes.starts_with(npy::MAGIC) => "it is an NPY file",
        _ => "its format is not known",
    };
    format!("{found}; expected {expected}")
}

fn depth_from_png(raster: &Raster) -> Parsed<Buffer> {
    match (raster.colour, raster.bits) {
        (ColorType::Grayscale, 16) => first_channel(raster),
        (ColorType::Grayscale | ColorType::GrayscaleAlpha, bits @ ..16) => Err(format!(
            "its samples are {bits}-bit; a depth image must have 16 bits. Is it a mask, or was it \
             saved for display?"
        )),
        (ColorType::GrayscaleAlpha, _) => {
            Err("it has an alpha channel; a depth image must have one grey channel of 16 bits"
                .into())
        }
        _ => {
            Err("it is a colour image; a depth image must have one grey channel of 16 bits. Is it \
                  the camera's colour frame, or depth coloured for display?"
                .into())
        }
    }
}

fn first_channel(raster: &Raster) -> Parsed<Buffer> {
    let dtype = if raster.bits == 16 { DType::U16 } else { DType::U8 };
    image(dtype, &[raster.rows, raster.columns], |out| {
        raster.for_each(0, |pixel, value| store(out, dtype, pixel, value));
    })
}

fn colour_from_png(raster: &Raster) -> Parsed<Buffer> {
    let (brightest, mut stray) = ((1u32 << raster.bits) - 1, None);
    let colours = image(DType::U8, &[raster.rows, raster.columns, 3], |out| {
        let (out, _) = out.as_chunks_mut::<3>();
        let scale = |value| ((u32::from(value) * 255 + brightest / 2) / brightest) as u8;
        match raster.colour {
            ColorType::Grayscale | ColorType::GrayscaleAlpha => {
                raster.for_each(0, |pixel, value| out[pixel] = [scale(value); 3]);
            }
            ColorType::Rgb | ColorType::Rgba => (0..3).for_each(|channel| {
                raster.for_each(channel, |pixel, value| out[pixel][channel] = scale(value));
            }),
            ColorType::Indexed => {
                raster.for_each(0, |pixel, index| match raster.palette.get(usize::from(index)) {
                    Some(&colour) => out[pixel] = colour,
                    None => stray = Some(index),
                });
            }
        }
    })?;
    stray.map_or(Ok(colours), |index| {
        let length = raster.palette.len();
        Err(format!("a pixel has the index {index}; expected one of its {length} palette colours"))
    })
}

fn depth_from_npy(array: &Buffer) -> Parsed<Buffer> {
    let (dtype, shape) = (array.dtype(), rows_and_columns(array)?);
    if dtype != DType::U16 && !dtype.is_real() {
        return Err(format!("it holds {dtype}; a depth image must have 16 bits (u16) or floats"));
    }
    image(dtype, &shape, |out| View::from(array).pack(0, out))
}

fn mask_from_npy(array: &Buffer) -> Parsed<Buffer> {
    let (held, shape) = (array.dtype(), rows_and_columns(array)?);
    if held.is_real() {
        return Err(format!("it holds {held}; expected a mask of integers or booleans"));
    }
    let mut bytes = vec![0; shape[0] * shape[1] * held.size()];
    View::from(array).pack(0, &mut bytes);
    let labels = bytes.chunks_exact(held.size()).map(|element| held.integer(native(element)));
    let stray = labels.clone().enumerate().find(|(_, label)| u16::try_from(*label).is_err());
    if let Some((pixel, label)) = stray {
        let (row, column) = (pixel / shape[1], pixel % shape[1]);
        return Err(format!(
            "row {row}, column {column} holds {label}; expected labels from 0 to 65535"
        ));
    }
    let dtype = if held.size() == 1 { DType::U8 } else { DType::U16 };
    image(dtype, &shape, |out| {
        labels.enumerate().for_each(|(pixel, label)| store(out, dtype, pixel, label as u16));
    })
}

/// The bits of an integer in this machine's byte order, extended with zeros.
fn native(element: &[u8]) -> u64 {
    let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
    if cfg!(target_endian = "big") {
        element.iter().fold(0, append)
    } else {
        element.iter().rev().fold(0, append)
    }
}

fn rows_and_columns(array: &Buffer) -> Parsed<[usize; 2]> {
    match *array.shape() {
        [rows, columns] | [rows, columns, 1] | [1, rows, columns] | [1, rows, columns, 1] => {
            Ok([rows, columns])
        }
        ref shape => Err(format!("its shape is {shape:?}; expected [rows, columns]")),
    }
}

fn store(out: &mut [u8], dtype: DType, pixel: usize, value: u16) {
    match dtype {
        DType::U8 => out[pixel] = value as u8,
        _ => out.as_chunks_mut().0[pixel] = value.to_ne_bytes(),
    }
}

fn image(dtype: DType, shape: &[usize], fill: impl FnOnce(&mut [u8])) -> Parsed<Buffer> {
    let buffer = Buffer::host("the image", dtype, shape, |out| {
        fill(out);
        Ok(())
    });
    buffer.map_err(|error| error.to_string())
}
