//! Each pose's box and axes, drawn over the depth image or a colour image of the same view.

use std::path::Path;

use crate::io::read_colour;
use crate::{Buffer, Pose, Result};
use embedded_graphics::prelude::*;

use crate::cli::boxes::draw_pose;
use crate::cli::canvas::Canvas;
use crate::cli::map::numbers;
use crate::cli::report::Describe;

/// Near is bright, and holes are black. The range is that of most pixels.
fn shaded(depth: &Buffer) -> Result<Vec<[u8; 3]>> {
    let (depths, is_hole) = (numbers(depth)?, |z: &f64| !(z.is_finite() && *z > 0.0));
    let mut sorted: Vec<_> = depths.iter().copied().filter(|z| !is_hole(z)).collect();
    sorted.sort_by(f64::total_cmp);
    // By rank, so that a far wall does not take the contrast from the objects.
    let shade =
        |z: &f64| 1.0 - sorted.partition_point(|other| other < z) as f32 / sorted.len() as f32;
    Ok(depths
        .iter()
        .map(|z| if is_hole(z) { [0; 3] } else { [(50.0 + 180.0 * shade(z)) as u8; 3] })
        .collect())
}

pub fn save(
    path: &Path,
    depth: &Buffer,
    colour: Option<&Path>,
    [fx, fy, cx, cy]: [f64; 4],
    poses: &[Pose],
) -> Result<()> {
    let colour = colour.map(read_colour).transpose()?;
    let (shape, pixels) = match &colour {
        Some(colour) => (colour.shape(), colour.to_vec()?),
        None => (depth.shape(), shaded(depth)?),
    };
    let mut canvas = Canvas::over(
        &pixels,
        [shape[1], shape[0]],
        &poses.iter().map(Pose::entry).collect::<Vec<_>>(),
    );
    // A colour image may be finer or coarser than the depth.
    let [down, along] = [0, 1].map(|axis| shape[axis] as f64 / depth.shape()[axis].max(1) as f64);
    let pixel = |[x, y, z]: [f64; 3]| {
        let at = [(fx * x / z + cx + 0.5) * along, (fy * y / z + cy + 0.5) * down];
        (z > 0.0 && at.iter().all(|x| x.abs() < 1e4))
            .then(|| Point::new(at[0] as i32, at[1] as i32))
    };
    for (index, pose) in poses.iter().enumerate().rev() {
        draw_pose(&mut canvas, index + 1, pose, pixel);
    }
    canvas.save(path, "The frame, with the box and the axes of each pose")
}
