//! What the sensor saw where a placed model says there is a surface. `cuda/evidence.cuh` is the same, bit for
//! bit.
//!
//! A small camera looks at the model from the viewpoint. One of its buffers finds the samples that the model
//! itself hides. The other holds the nearest of a cloud's points; a depth image is read directly instead.

use bytemuck::{Pod, Zeroable};

use super::tally::WHOLE;
use crate::cloud::Reader;
use crate::math::{
    add, below, dot, frame, fused_dot, is_between, normalise, rounded, scale, sub, turn,
};
use crate::model::Prepared;
use crate::model::fit::Placement;
use crate::model::surface::Oriented;
use crate::quaternion::{conjugate, matrix};

const SIDE: usize = 40;
/// The samples that are drawn, those that are checked, and those whose outcome is kept.
const DRAWN: usize = 8192;
const PROBES: usize = 2048;
pub(super) const MARKED: usize = 512;
/// From fewer of its radii away, a model does not fit into the camera, and nothing confirms it.
const CLOSEST: f32 = 1.25;
/// Sensors lose a surface whose normal has a smaller cosine to the ray.
const GRAZING: f32 = 0.2;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(super) struct Sight {
    /// The area in view where the surface itself was seen.
    pub confirmed: u32,
    /// Where something behind it was, which the object would have hidden.
    pub pierced: u32,
    /// Where something just in front of it was; and something well in front, or outside the mask.
    pub sunk: u32,
    pub hidden: u32,
    /// Where nothing was.
    pub blank: u32,
    /// The length of the outline.
    pub outline: u32,
    /// Of the part of it that was seen: where the scene falls away behind it, rises in front of it, runs on
    /// smoothly, or has nothing.
    pub falling: u32,
    pub rising: u32,
    pub flush: u32,
    pub open: u32,
    /// A bit for each of the first samples that is confirmed.
    pub marks: [u32; MARKED / 32],
}

/// Where the depths come from. Lengths are in spans.
pub(super) enum Sensor<'a> {
    Image { reader: Reader<'a>, per_span: f32 },
    Cloud(&'a [Oriented]),
}

/// The small camera, with its two buffers.
struct Lookout<'a> {
    sensor: &'a Sensor<'a>,
    centre: [f32; 3],
    axes: [[f32; 3]; 3],
    range: f32,
    /// Cells to a span.
    zoom: f32,
    /// The model's least depth in each cell.
    own: [f32; SIDE * SIDE],
    /// A cloud's least depth, and the point that has it.
    nearest: [(f32, u32); SIDE * SIDE],
}

#[inline(always)]
fn cell_at([column, row]: [i32; 2]) -> Option<usize> {
    ((column as u32).max(row as u32) < SIDE as u32).then(|| row as usize * SIDE + column as usize)
}

impl Lookout<'_> {
    /// The cell and the depth of what is at `offset` from the model's centre.
    #[inline(always)]
    fn project(&self, offset: [f32; 3]) -> Option<(usize, f32)> {
        let [x, y, z] = turn(&self.axes, offset);
        let (zoom, half) = (self.zoom * self.range / (self.range + z), 0.5 * SIDE as f32);
        let (column, row) = (x * zoom + half, y * zoom + half);
        let is_inside = is_between(column, 0.0, SIDE as f32) & is_between(row, 0.0, SIDE as f32);
        (is_inside & (zoom > 0.0)).then(|| (row as u32 as usize * SIDE + column as u32 as usize, z))
    }

    /// What was seen towards `offset`, which is in `cell`, likewise as an offset; NaN for nothing. And whether
    /// that is within the mask.
    #[inline(always)]
    fn seen(&self, offset: [f32; 3], cell: Option<usize>) -> ([f32; 3], bool) {
        let (point, is_masked) = match self.sensor {
            Sensor::Cloud(points) => {
                let point = cell.and_then(|cell| points.get(self.nearest[cell].1 as usize));
                (point.map_or([f32::NAN; 3], |seen| seen.point), true)
            }
            Sensor::Image { reader, per_span } => match reader.pixel(add(self.centre, offset)) {
                Some(pixel) => (scale(*per_span, reader.point(pixel)), reader.is_masked(pixel)),
                None => ([f32::NAN; 3], true),
            },
        };
        (sub(point, self.centre), is_masked)
    }

    #[inline(always)]
    fn depth_at(&self, place: [i32; 2]) -> f32 {
        let along = |k: usize| {
            scale((place[k] as f32 + (0.5 - 0.5 * SIDE as f32)) / self.zoom, self.axes[k])
        };
        fused_dot(self.seen(add(along(0), along(1)), cell_at(place)).0, self.axes[2])
    }

    /// Adds a sample of the surface, which is at `offset`. True if it is confirmed.
    #[inline(always)]
    fn probe(&self, offset: [f32; 3], normal: [f32; 3], band: f32, sight: &mut Sight) -> bool {
        let ray = normalise(add(scale(self.range, self.axes[2]), offset)).0;
        let facing = -fused_dot(normal, ray);
        if facing.is_nan() || facing <= GRAZING {
            return false;
        }
        let area = rounded(WHOLE * facing);
        let Some((cell, depth)) = self.project(offset) else {
            sight.blank += area;
            return false;
        };
        if (depth - self.own[cell]) * facing > 1.5 / self.zoom {
            return false;
        }
        let (seen, is_masked) = self.seen(offset, Some(cell));
        // How far in front of the sample that is: along its normal, and along the ray.
        let (height, ahead) =
            (fused_dot(sub(seen, offset), normal), -fused_dot(sub(seen, offset), ray));
        *match () {
            () if !height.is_finite() => &mut sight.blank,
            () if height.abs() < band => &mut sight.confirmed,
            () if height < 0.0 => &mut sight.pierced,
            () if is_masked && ahead < 0.1 + band => &mut sight.sunk,
            () => &mut sight.hidden,
        } += area;
        height.abs() < band
    }

    /// Adds the side of a cell that faces `outwards`, if the outline runs there.
    #[inline(always)]
    fn trace(&self, place: [i32; 2], outwards: [i32; 2], band: f32, sight: &mut Sight) {
        let step = |cells: i32| [place[0] + cells * outwards[0], place[1] + cells * outwards[1]];
        let own = |cells: i32| cell_at(step(cells)).map_or(f32::INFINITY, |cell| self.own[cell]);
        if !own(0).is_finite() || own(1).is_finite() || own(2).is_finite() {
            return;
        }
        sight.outline += 1;
        let (inner, inside, outside) =
            (self.depth_at(step(-3)), self.depth_at(step(-1)), self.depth_at(step(2)));
        if (inside - own(0)).abs() < 0.2 {
            let (bend, least) = ((outside - inside) - 1.5 * (inside - inner), 3.0 * band);
            sight.falling += u32::from(bend > least);
            sight.rising += u32::from(bend < -least);
            sight.flush += u32::from(bend.abs() <= least);
            sight.open += u32::from(outside.is_nan());
        }
    }
}

impl Sight {
    #[inline(always)]
    pub fn of(model: &Prepared, at: &Placement, sensor: &Sensor, eye: [f32; 3], band: f32) -> Self {
        let (mut sight, way, samples) =
            (Self::default(), sub(at.centre, eye), &model.surface.samples);
        let (forward, is_usable) = normalise(way);
        if !(is_usable && dot(way, forward) > CLOSEST * model.radius) {
            return sight;
        }
        let mut lookout = Lookout {
            sensor,
            centre: at.centre,
            axes: frame(forward),
            range: dot(way, forward),
            zoom: 0.42 * SIDE as f32 / model.radius,
            own: [f32::INFINITY; _],
            nearest: [(f32::INFINITY, u32::MAX); _],
        };
        let rows = matrix(conjugate(at.turn));
        for sample in samples.iter().take(DRAWN) {
            if let Some((cell, depth)) = lookout.project(turn(&rows, sample.point)) {
                lookout.own[cell] = below(depth, lookout.own[cell]);
            }
        }
        for (index, point) in
            (0..).zip(if let Sensor::Cloud(points) = sensor { *points } else { &[] })
        {
            if let Some((cell, depth)) = lookout.project(sub(point.point, at.centre))
                && depth < lookout.nearest[cell].0
            {
                lookout.nearest[cell] = (depth, index);
            }
        }

        for (index, probe) in samples.iter().take(PROBES).enumerate() {
            if lookout.probe(turn(&rows, probe.point), turn(&rows, probe.normal), band, &mut sight)
                && index < MARKED
            {
                sight.marks[index / 32] |= 1 << (index % 32);
            }
        }
        for cell in 0..(SIDE * SIDE) as i32 {
            for outwards in [[1, 0], [-1, 0], [0, 1], [0, -1]] {
                lookout.trace([cell % SIDE as i32, cell / SIDE as i32], outwards, band, &mut sight);
            }
        }
        sight
    }
}
