//! Samples of what can be seen of a mesh.
//!
//! It is drawn from 48 directions, and each pixel gives a point whose normal faces that view. So the winding
//! is never read, both sides of a wall are kept however thin it is, and inner faces are not.

use std::f64::consts::PI;

use bytemuck::{Pod, Zeroable};

use super::raster::Raster;
use crate::array::zeroed;
use crate::math::{add, cross, dot, frame, length, narrow, normalise, scale, sub, turn, unit};
use crate::random::Key;
use crate::{Error, Result};

const AXES: usize = 24;
/// Pixels to a span.
const PIXELS: f32 = 160.0;
/// The pixels in a voxel of this side that face the same way make one sample.
pub(crate) const VOXEL: f32 = 1.0 / 80.0;
/// What fewer views see is a glimpse through a gap.
const LEAST_VIEWS: u32 = 3;
/// The field names a sample in 16 bits.
pub(crate) const MOST_SAMPLES: usize = 65_535;
pub(crate) const LEAST_SAMPLES: usize = 32;
/// A part with fewer samples is sampled again, up to this many times as finely.
const USUAL_SAMPLES: usize = 6000;
const SLENDEREST: f64 = 2.5;
/// Pixels drawn in one view, over and over: a few seconds for them all.
const MOST_WORK: usize = 100_000_000;

/// A point with its unit normal. `Oriented` in `cuda/field.cuh`.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(crate) struct Oriented {
    pub point: [f32; 3],
    /// Of a scene's point: its neighbours' distance from their plane.
    pub roughness: f32,
    pub normal: [f32; 3],
    /// Of a mesh's sample: the views that saw it.
    pub views: u32,
}

pub(crate) struct Surface {
    /// The lowest and the highest corner. These three are in metres, in the object's frame.
    pub bounds: [[f64; 3]; 2],
    pub centroid: [f64; 3],
    /// The unit of the samples: the diameter, or less for a slender part, whose detail would otherwise be lost.
    pub span: f64,
    /// In random order, so that the first few stand for all.
    pub samples: Vec<Oriented>,
}

/// Directions that spread over half the sphere, none along an axis.
fn axes() -> impl Iterator<Item = [f64; 3]> + Clone {
    (0..AXES).map(|k| {
        let z = (k as f64 + 0.5) / AXES as f64;
        let (sin, cos) = libm::sincos(0.3 + k as f64 * PI * (3.0 - 5f64.sqrt()));
        [cos * (1.0 - z * z).sqrt(), sin * (1.0 - z * z).sqrt(), z]
    })
}

/// The bounds of finite points, and their diameter to within a few per cent.
pub(super) fn extent(points: impl Iterator<Item = [f64; 3]>) -> Result<([[f64; 3]; 2], f64)> {
    let axes: Vec<_> = axes().collect();
    let mut bounds = [[f64::INFINITY; 3], [f64::NEG_INFINITY; 3]];
    let mut ends = [[(f64::NEG_INFINITY, [0.0; 3]); 2]; AXES];
    for point in points {
        bounds = [
            [0, 1, 2].map(|k| bounds[0][k].min(point[k])),
            [0, 1, 2].map(|k| bounds[1][k].max(point[k])),
        ];
        for (ends, &axis) in ends.iter_mut().zip(&axes) {
            for (end, along) in ends.iter_mut().zip([dot(axis, point), -dot(axis, point)]) {
                *end = if along > end.0 { (along, point) } else { *end };
            }
        }
    }
    let diameter = ends.iter().map(|[a, b]| length(sub(a.1, b.1))).fold(0.0, f64::max);
    match (1e-5..=1e6).contains(&diameter) && bounds.as_flattened().iter().all(|x| x.abs() < 1e12) {
        true => Ok((bounds, diameter)),
        false => Err(Error::input(
            "points",
            format!(
                "the model is {diameter:e} m across; expected from 1e-5 to 1e6 m, near the origin. Is its unit right?"
            ),
        )),
    }
}

fn normal_of(points: &[[f64; 3]], corners: &[u32; 3]) -> [f32; 3] {
    let [a, b, c] = corners.map(|index| points[index as usize]);
    narrow(unit(cross(sub(b, a), sub(c, a))))
}

/// The samples of a mesh that is within `radius` spans of `middle`, measured from there.
fn seen(
    points: &[[f64; 3]],
    (triangles, normals): (&[[u32; 3]], &[[f32; 3]]),
    middle: [f64; 3],
    span: f64,
    radius: f32,
) -> Result<Vec<Oriented>> {
    let local = |point| narrow(scale(1.0 / span, sub(point, middle)));
    let (mut raster, mut voxels) =
        (Raster::new((2.0 * radius * PIXELS) as usize + 1), Voxels::new(radius));
    let mut drawn = zeroed::<[f32; 3]>(points.len())?;
    for (number, axis) in axes().enumerate() {
        let axes @ [e, f, d] = frame(narrow(axis));
        for (out, &point) in drawn.iter_mut().zip(points) {
            let [x, y, z] = turn(&axes, local(point));
            *out = [(x + radius) * PIXELS, (y + radius) * PIXELS, z];
        }
        raster.clear();
        let mut work = 0;
        for (triangle, corners) in (0..).zip(triangles) {
            work += raster.draw(triangle, corners.map(|index| drawn[index as usize]));
            if work > MOST_WORK {
                return Err(Error::input(
                    "triangles",
                    "they lie thousands deep; expected one object's surface",
                ));
            }
        }
        for (pixel, hits) in
            raster.pixels.iter().enumerate().filter(|(_, hits)| hits[0].0.is_finite())
        {
            let [x, y] =
                [pixel % raster.side, pixel / raster.side].map(|at| at as f32 / PIXELS - radius);
            for (side, &(z, triangle)) in hits.iter().enumerate() {
                let normal = normals[triangle as usize];
                let facing = dot(normal, d) * (2.0 * side as f32 - 1.0);
                if facing.abs() > 0.1 {
                    let point = add(add(scale(x, e), scale(y, f)), scale(z, d));
                    voxels.add(point, scale(facing.signum(), normal), 2 * number + side);
                }
            }
        }
    }

    Ok(voxels.samples())
}

impl Surface {
    pub(super) fn of_mesh(points: &[[f64; 3]], mut triangles: Vec<[u32; 3]>) -> Result<Self> {
        triangles.retain(|corners| normalise(normal_of(points, corners)).1);
        if triangles.is_empty() {
            return Err(Error::input("triangles", "none has an area; expected at least one"));
        }
        let mut normals = zeroed(triangles.len())?;
        normals
            .iter_mut()
            .zip(&triangles)
            .for_each(|(out, corners)| *out = normal_of(points, corners));
        let mut used = zeroed::<bool>(points.len())?;
        triangles.as_flattened().iter().for_each(|&index| used[index as usize] = true);
        let corners =
            || points.iter().zip(&used).filter_map(|(&point, used)| used.then_some(point));
        let (bounds, diameter) = extent(corners())?;

        let middle = scale(0.5, add(bounds[0], bounds[1]));
        let radius = corners().map(|point| length(sub(point, middle))).fold(0.0, f64::max);
        let look = |span: f64| {
            seen(points, (&triangles, &normals), middle, span, (radius / span) as f32 + VOXEL)
        };
        let (mut span, mut samples) = (diameter, look(diameter)?);
        if (LEAST_SAMPLES..USUAL_SAMPLES).contains(&samples.len()) {
            span *= (samples.len() as f64 / USUAL_SAMPLES as f64).sqrt().max(1.0 / SLENDEREST);
            samples = look(span)?;
        }
        let key = Key::new(0);
        if samples.len() < LEAST_SAMPLES {
            return Err(Error::input(
                "points",
                "the model has almost no surface for its size. Is there a stray part far from it?",
            ));
        }
        let sum =
            samples.iter().fold([0.0; 3], |sum, sample| add(sum, sample.point.map(f64::from)));
        let mean = narrow(scale(1.0 / samples.len() as f64, sum));
        (1..samples.len() as u32)
            .for_each(|k| samples.swap(k as usize, key.below(0, k, k + 1) as usize));
        samples.truncate(MOST_SAMPLES);
        samples.iter_mut().for_each(|sample| sample.point = sub(sample.point, mean));
        let centroid = add(middle, scale(span, mean.map(f64::from)));
        Ok(Self { bounds, centroid, span, samples })
    }

    /// The root-mean-square distance of the samples from their long axis.
    pub(super) fn girth(&self) -> f32 {
        let points = || self.samples.iter().take(512).map(|sample| sample.point);
        let farthest = points().fold([0.0; 3], |a, b| if dot(b, b) > dot(a, a) { b } else { a });
        let stretched = |axis, _| {
            normalise(
                points().fold([0.0; 3], |sum, point| add(sum, scale(dot(axis, point), point))),
            )
            .0
        };
        let axis = (0..4).fold(farthest, stretched);
        (points().map(|point| cross(axis, point)).map(|arm| dot(arm, arm)).sum::<f32>()
            / points().count() as f32)
            .sqrt()
    }

    /// From the share of the samples that have nothing well in front of their face.
    pub(super) fn convexity(&self) -> f64 {
        let probes = &self.samples[..self.samples.len().min(512)];
        let is_outermost = |own: &&Oriented| {
            probes.iter().all(|other| dot(own.normal, sub(other.point, own.point)) < 0.05)
        };
        let share = probes.iter().filter(is_outermost).count() as f64 / probes.len() as f64;
        ((share - 0.6) / 0.2).clamp(0.0, 1.0)
    }
}

/// The sums of one voxel's pixels that face as its `first` does.
#[derive(Default)]
struct Patch {
    first: [f32; 3],
    points: [f32; 3],
    normals: [f32; 3],
    pixels: f32,
    views: u64,
    /// The voxel's next patch, or 0.
    next: u32,
}

struct Voxels {
    radius: f32,
    side: usize,
    heads: Vec<u32>,
    patches: Vec<Patch>,
}

impl Voxels {
    fn new(radius: f32) -> Self {
        let side = (2.0 * radius / VOXEL) as usize + 1;
        Self { radius, side, heads: vec![0; side.pow(3)], patches: vec![Patch::default()] }
    }

    fn add(&mut self, point: [f32; 3], normal: [f32; 3], view: usize) {
        let [x, y, z] = point.map(|x| (((x + self.radius) / VOXEL) as usize).min(self.side - 1));
        let head = &mut self.heads[(z * self.side + y) * self.side + x];
        let mut at = *head as usize;
        while at != 0 && dot(self.patches[at].first, normal) < 0.8 {
            at = self.patches[at].next as usize;
        }
        if at == 0 {
            at = self.patches.len();
            self.patches.push(Patch {
                first: normal,
                next: std::mem::replace(head, at as u32),
                ..Patch::default()
            });
        }
        let patch = &mut self.patches[at];
        (patch.points, patch.normals) = (add(patch.points, point), add(patch.normals, normal));
        (patch.pixels, patch.views) = (patch.pixels + 1.0, patch.views | 1 << view);
    }

    fn samples(&self) -> Vec<Oriented> {
        let sample = |patch: &Patch| Oriented {
            point: scale(1.0 / patch.pixels, patch.points),
            normal: normalise(patch.normals).0,
            views: patch.views.count_ones(),
            roughness: 0.0,
        };
        self.patches.iter().map(sample).filter(|sample| sample.views >= LEAST_VIEWS).collect()
    }
}
