//! A map of votes as a PNG or SVG file, with the answers marked.

use std::convert::Infallible;
use std::path::Path;

use base64::Engine as _;
use embedded_graphics::mono_font::{MonoTextStyle, MonoTextStyleBuilder, iso_8859_1::FONT_9X15};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Circle, PrimitiveStyle};
use embedded_graphics::text::{Alignment, Text};
use rotvote::Result;
use rotvote::io::write_atomically;

use crate::map::{Map, SIDE, project};

const MARGIN: usize = 36;
const WIDTH: usize = 2 * SIDE + 4 * MARGIN;
const LINE: usize = 20;
const INK: Rgb888 = Rgb888::new(30, 30, 30);
const MARK: Rgb888 = Rgb888::new(255, 40, 40);
/// From few votes to many.
const RAMP: [[f32; 3]; 5] =
    [[16., 18., 56.], [36., 72., 132.], [30., 146., 146.], [140., 206., 96.], [255., 250., 200.]];

/// One answer: its line in the legend, and the directions that stand for it with their labels.
pub struct Entry {
    pub legend: String,
    pub marks: Vec<(&'static str, [f64; 3])>,
}

struct Canvas(Vec<[u8; 3]>);

impl OriginDimensions for Canvas {
    fn size(&self) -> Size {
        Size::new(WIDTH as u32, (self.0.len() / WIDTH) as u32)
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
            self.0[at.y as usize * WIDTH + at.x as usize] = [colour.r(), colour.g(), colour.b()];
        }
        Ok(())
    }
}

/// Where a pixel of a disc lies on the canvas.
fn place(disc: usize, [column, row]: [f64; 2]) -> Point {
    Point::new(
        (MARGIN + disc * (SIDE + 2 * MARGIN)) as i32 + column as i32,
        MARGIN as i32 + row as i32,
    )
}

impl Canvas {
    fn text(&mut self, text: &str, at: Point, alignment: Alignment) {
        let Ok(_) = Text::with_alignment(text, at, MonoTextStyle::new(&FONT_9X15, INK), alignment)
            .draw(self);
    }

    fn heat(&mut self, map: &Map) {
        let is_inside = |pixel: usize| {
            let [x, y] =
                [pixel % SIDE, pixel / SIDE].map(|at| (2 * at + 1) as f32 / SIDE as f32 - 1.0);
            x * x + y * y < 1.0
        };
        // Dividing by the blurred disc keeps the rim from darkening.
        let cover =
            blurred(&(0..SIDE * SIDE).map(|pixel| f32::from(is_inside(pixel))).collect::<Vec<_>>());
        let mut pixels = Vec::new();
        for (disc, votes) in map.0.iter().map(|votes| blurred(votes)).enumerate() {
            let inside = (0..SIDE * SIDE).filter(|&pixel| is_inside(pixel));
            pixels.extend(inside.map(|pixel| (disc, pixel, votes[pixel] / cover[pixel])));
        }
        let values = || pixels.iter().map(|&(.., value)| value);
        let (least, most) = (values().fold(f32::MAX, f32::min), values().fold(0.0, f32::max));
        let Ok(()) = self.draw_iter(pixels.iter().map(|&(disc, pixel, value)| {
            let along =
                ((value - least) / (most - least).max(1e-30)).powf(0.65) * (RAMP.len() - 1) as f32;
            let stop = (along as usize).min(RAMP.len() - 2);
            let [r, g, b] = [0, 1, 2].map(|k| {
                (RAMP[stop][k] + (RAMP[stop + 1][k] - RAMP[stop][k]) * (along - stop as f32)) as u8
            });
            Pixel(place(disc, [(pixel % SIDE) as f64, (pixel / SIDE) as f64]), Rgb888::new(r, g, b))
        }));
    }

    fn mark(&mut self, index: usize, suffix: &str, direction: [f64; 3]) {
        let (disc, at) = project(direction);
        let centre = place(disc, at);
        for (colour, width) in [(Rgb888::WHITE, 4), (MARK, 2)] {
            let Ok(()) = Circle::with_center(centre, 29)
                .into_styled(PrimitiveStyle::with_stroke(colour, width))
                .draw(self);
        }
        // Labels take turns round their rings, so that those of close answers do not cover each other.
        let [x, y] = [[28, -12], [-28, -12], [28, 20], [-28, 20]][index % 4];
        let (label, at) = (format!("{}{suffix}", index + 1), centre + Point::new(x, y));
        let style = MonoTextStyleBuilder::new()
            .font(&FONT_9X15)
            .text_color(INK)
            .background_color(Rgb888::WHITE);
        let Ok(_) = Text::with_alignment(&label, at, style.build(), Alignment::Center).draw(self);
    }
}

/// A binomial blur of about 0.6°, along rows and then along columns.
fn blurred(image: &[f32]) -> Vec<f32> {
    const TAPS: [f32; 9] = [1., 8., 28., 56., 70., 56., 28., 8., 1.];
    let transposing = |image: &[f32]| -> Vec<f32> {
        let pixel = |pixel: usize| {
            let (row, middle) = (&image[pixel % SIDE * SIDE..][..SIDE], pixel / SIDE);
            let taps = TAPS.iter().enumerate();
            taps.filter_map(|(tap, weight)| Some(weight * row.get((middle + tap).checked_sub(4)?)?))
                .sum()
        };
        (0..SIDE * SIDE).map(pixel).collect()
    };
    transposing(&transposing(image))
}

fn draw(map: &Map, entries: &[Entry]) -> Canvas {
    let top = SIDE + 2 * MARGIN;
    let mut canvas = Canvas(vec![[255; 3]; WIDTH * (top + LINE * entries.len().max(1) + LINE / 2)]);
    canvas.heat(map);
    let (side, middle) = (SIDE as f64, SIDE as f64 / 2.0);
    for (disc, title) in ["+z at the centre", "-z at the centre"].into_iter().enumerate() {
        for (text, at) in [
            ("+x", [side + 14.0, middle + 4.0]),
            ("+y", [middle, -8.0]),
            (title, [middle, side + 20.0]),
        ] {
            canvas.text(text, place(disc, at), Alignment::Center);
        }
    }
    let line = |number: usize| Point::new(MARGIN as i32, (top + LINE * number + LINE / 2) as i32);
    for (index, entry) in entries.iter().enumerate().rev() {
        canvas.text(&format!("{}: {}", index + 1, entry.legend), line(index), Alignment::Left);
        for (suffix, direction) in &entry.marks {
            canvas.mark(index, suffix, *direction);
        }
    }
    if entries.is_empty() {
        canvas.text("no consensus", line(0), Alignment::Left);
    }
    canvas
}

fn is_svg(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("svg"))
}

pub fn save(path: &Path, map: &Map, entries: &[Entry]) -> Result<()> {
    let (canvas, mut bytes) = (draw(map, entries), Vec::new());
    let Size { width, height } = canvas.size();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(png::ColorType::Rgb);
    let written = encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(canvas.0.as_flattened()));
    written.expect("the pixels fill the canvas, and memory takes every byte");
    if !is_svg(path) {
        return write_atomically(path, &[&bytes]);
    }
    let data = base64::engine::general_purpose::STANDARD.encode(bytes);
    let svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\">\n\
         <title>Equal-area map of the votes</title>\n\
         <image width=\"{width}\" height=\"{height}\" href=\"data:image/png;base64,{data}\"/>\n</svg>\n"
    );
    write_atomically(path, &[svg.as_bytes()])
}
