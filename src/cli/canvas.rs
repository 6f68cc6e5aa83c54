//! Two square panels, or an image, over a legend, as a PNG or SVG file.

use std::convert::Infallible;
use std::path::Path;

use crate::Result;
use crate::io::write_atomically;
use base64::Engine as _;
use embedded_graphics::mono_font::{MonoTextStyle, MonoTextStyleBuilder, iso_8859_1::FONT_9X15};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::text::{Alignment, Text};

use crate::cli::map::SIDE;

const MARGIN: usize = 36;
const WIDTH: usize = 2 * SIDE + 4 * MARGIN;
const LINE: usize = 20;
const INK: Rgb888 = Rgb888::new(30, 30, 30);

/// One answer: its line in the legend, and the directions that stand for it with their labels.
pub struct Entry {
    pub legend: String,
    pub marks: Vec<(&'static str, [f64; 3])>,
}

pub struct Canvas {
    pixels: Vec<[u8; 3]>,
    width: usize,
}

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        Size::new(self.width as u32, (self.pixels.len() / self.width) as u32)
    }
}

impl DrawTarget for Canvas {
    type Color = Rgb888;
    type Error = Infallible;

    fn draw_iter<I: IntoIterator<Item = Pixel<Rgb888>>>(
        &mut self,
        pixels: I,
    ) -> Result<(), Infallible> {
        let bounds = self.bounding_box();
        for Pixel(at, colour) in pixels.into_iter().filter(|pixel| bounds.contains(pixel.0)) {
            self.pixels[at.y as usize * self.width + at.x as usize] =
                [colour.r(), colour.g(), colour.b()];
        }
        Ok(())
    }
}

/// Where a pixel of a panel lies on the canvas.
pub fn place(panel: usize, [column, row]: [f64; 2]) -> Point {
    Point::new(
        (MARGIN + panel * (SIDE + 2 * MARGIN)) as i32 + column as i32,
        MARGIN as i32 + row as i32,
    )
}

impl Canvas {
    pub fn with_legend(entries: &[Entry]) -> Self {
        Self::over(&[], [WIDTH, SIDE + 2 * MARGIN], entries)
    }

    /// `image` has this many columns and rows, or is empty for a white one.
    pub fn over(image: &[[u8; 3]], [columns, top]: [usize; 2], entries: &[Entry]) -> Self {
        let longest = entries.iter().map(|entry| entry.legend.len()).max().unwrap_or(0);
        let width = columns.max(MARGIN + 9 * (longest + 14));
        let mut canvas = Self {
            pixels: vec![[255; 3]; width * (top + LINE * (entries.len().max(1) + 1))],
            width,
        };
        for (row, given) in canvas.pixels.chunks_mut(width).zip(image.chunks(columns.max(1))) {
            row[..columns].copy_from_slice(given);
        }
        let line = |number: usize| Point::new(MARGIN as i32, (top + LINE * (number + 1)) as i32);
        for (index, entry) in entries.iter().enumerate() {
            canvas.text(&format!("{}: {}", index + 1, entry.legend), line(index), Alignment::Left);
        }
        if entries.is_empty() {
            canvas.text("no consensus", line(0), Alignment::Left);
        }
        canvas
    }

    pub fn text(&mut self, text: &str, at: Point, alignment: Alignment) {
        let Ok(_) = Text::with_alignment(text, at, MonoTextStyle::new(&FONT_9X15, INK), alignment)
            .draw(self);
    }

    /// Centred text on a white ground.
    pub fn label(&mut self, label: &str, at: Point) {
        let style = MonoTextStyleBuilder::new()
            .font(&FONT_9X15)
            .text_color(INK)
            .background_color(Rgb888::WHITE);
        let Ok(_) = Text::with_alignment(label, at, style.build(), Alignment::Center).draw(self);
    }

    /// `title` is the program's own text, and needs no escaping.
    pub fn save(&self, path: &Path, title: &'static str) -> Result<()> {
        let (Size { width, height }, mut bytes) = (self.size(), Vec::new());
        let mut encoder = png::Encoder::new(&mut bytes, width, height);
        encoder.set_color(png::ColorType::Rgb);
        let written = encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(self.pixels.as_flattened()));
        written.expect("the pixels fill the canvas, and memory takes every byte");
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg")) {
            return write_atomically(path, &[&bytes]);
        }
        let data = base64::engine::general_purpose::STANDARD.encode(bytes);
        let svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
         <title>{title}</title>\n\
         <image width=\"{width}\" height=\"{height}\" href=\"data:image/png;base64,{data}\"/>\n</svg>\n"
        );
        write_atomically(path, &[svg.as_bytes()])
    }
}
