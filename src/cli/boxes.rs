//! A cloud with each pose's box and axes, seen from the front and from above.

use std::path::Path;

use crate::{Buffer, Pose, Result};
use embedded_graphics::pixelcolor::Rgb888;
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::{Line, PrimitiveStyle, Rectangle};
use embedded_graphics::text::Alignment;

use crate::cli::canvas::{Canvas, place};
use crate::cli::map::{SIDE, numbers};
use crate::cli::report::Describe;

const POINT: Rgb888 = Rgb888::new(130, 140, 155);
const BOX: Rgb888 = Rgb888::new(235, 140, 0);
const AXES: [Rgb888; 3] =
    [Rgb888::new(225, 30, 30), Rgb888::new(20, 160, 40), Rgb888::new(30, 80, 235)];

type Vector = [f64; 3];

/// The cube that both panels show.
struct Window {
    middle: Vector,
    side: f64,
}

impl Window {
    /// It holds the boxes and all but the outermost points, so that strays do not shrink the picture.
    fn around(points: &[Vector], poses: &[Pose]) -> Self {
        let ranges = [0, 1, 2].map(|k| {
            let mut values: Vec<_> = points.iter().map(|point| point[k]).collect();
            values.sort_by(f64::total_cmp);
            let inner = &values[values.len() / 50..values.len() - values.len() / 50];
            let corners = poses.iter().flat_map(Pose::corners).map(|corner| corner[k]);
            let all = inner.iter().copied().chain(corners);
            all.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| [low.min(x), high.max(x)])
        });
        let side = ranges.iter().map(|[low, high]| high - low).fold(1e-9, f64::max);
        Self { middle: ranges.map(|[low, high]| 0.5 * (low + high)), side: 1.15 * side }
    }

    fn pixel(&self, panel: usize, point: Vector) -> Option<Point> {
        let [x, y, z] = [0, 1, 2].map(|k| (point[k] - self.middle[k]) / self.side);
        let at = [0.5 + x, if panel == 0 { 0.5 + y } else { 0.5 - z }];
        at.iter()
            .all(|share| (0.0..1.0).contains(share))
            .then(|| place(panel, at.map(|share| share * SIDE as f64)))
    }
}

/// `pixel` says where a point is on the canvas, if it is anywhere.
pub fn draw_pose(
    canvas: &mut Canvas,
    number: usize,
    pose: &Pose,
    pixel: impl Fn(Vector) -> Option<Point>,
) {
    let line = |canvas: &mut Canvas, ends: [Vector; 2], colour, width| {
        if let [Some(from), Some(to)] = ends.map(&pixel) {
            let Ok(()) = Line::new(from, to)
                .into_styled(PrimitiveStyle::with_stroke(colour, width))
                .draw(canvas);
        }
    };
    let corners = pose.corners();
    for (corner, bit) in (0..8).flat_map(|corner| [1, 2, 4].map(|bit| (corner, bit))) {
        line(canvas, [corners[corner & !bit], corners[corner | bit]], BOX, 2);
    }
    for (((name, way), colour), size) in pose.marks().into_iter().zip(AXES).zip(pose.size) {
        let tip = [0, 1, 2].map(|k| pose.box_centre[k] + 0.5 * size * way[k]);
        line(canvas, [pose.box_centre, tip], colour, 3);
        if let Some(at) = pixel(tip) {
            canvas.label(&format!("{number}{name}"), at + Point::new(14, -4));
        }
    }
}

pub fn save(path: &Path, points: &Buffer, poses: &[Pose]) -> Result<()> {
    let mut points = numbers(points)?.as_chunks::<3>().0.to_vec();
    points.retain(|point| point.iter().all(|x| x.is_finite()));
    let window = Window::around(&points, poses);
    let mut canvas = Canvas::with_legend(&poses.iter().map(Pose::entry).collect::<Vec<_>>());
    for (panel, view) in
        ["from the front: x right, y down", "from above: x right, z up"].into_iter().enumerate()
    {
        for at in points.iter().filter_map(|&point| window.pixel(panel, point)) {
            let Ok(()) = canvas.fill_solid(&Rectangle::new(at, Size::new(2, 2)), POINT);
        }
        for (index, pose) in poses.iter().enumerate().rev() {
            draw_pose(&mut canvas, index + 1, pose, |point| window.pixel(panel, point));
        }
        let caption = format!("{view}; {:.2} m wide", window.side);
        canvas.text(
            &caption,
            place(panel, [SIDE as f64 / 2.0, SIDE as f64 + 20.0]),
            Alignment::Center,
        );
    }
    canvas.save(path, "The cloud, with the box and the axes of each pose")
}
