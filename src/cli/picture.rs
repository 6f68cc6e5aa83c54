//! A map of votes, with the answers marked.

use std::path::Path;

use crate::Result;
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Circle, PrimitiveStyle};
use embedded_graphics::text::Alignment;

use crate::cli::canvas::{Canvas, Entry, place};
use crate::cli::map::{Map, SIDE, project};

const MARK: Rgb888 = Rgb888::new(255, 40, 40);
/// From few votes to many.
const RAMP: [[f32; 3]; 5] =
    [[16., 18., 56.], [36., 72., 132.], [30., 146., 146.], [140., 206., 96.], [255., 250., 200.]];

/// `share` is from 0 to 1.
fn ramp(share: f32) -> [u8; 3] {
    let along = share * (RAMP.len() - 1) as f32;
    let stop = (along as usize).min(RAMP.len() - 2);
    [0, 1, 2].map(|k| {
        (RAMP[stop][k] + (RAMP[stop + 1][k] - RAMP[stop][k]) * (along - stop as f32)) as u8
    })
}

impl Canvas {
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
            let [r, g, b] = ramp(((value - least) / (most - least).max(1e-30)).powf(0.65));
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
        self.label(&label, at);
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
    let mut canvas = Canvas::with_legend(entries);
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
    for (index, entry) in entries.iter().enumerate().rev() {
        for (suffix, direction) in &entry.marks {
            canvas.mark(index, suffix, *direction);
        }
    }
    canvas
}

pub fn save(path: &Path, map: &Map, entries: &[Entry]) -> Result<()> {
    draw(map, entries).save(path, "Equal-area map of the votes")
}
