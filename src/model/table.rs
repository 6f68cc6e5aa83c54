//! Point-pair features (Drost et al., CVPR 2010), and the model's pairs listed by theirs.
//! `cuda/features.cuh` is the same, bit for bit.

use std::f32::consts::PI;

use fearless_simd::{Level, dispatch};

use super::contact::Pack;
use super::surface::Oriented;
use crate::math::{
    add, below, cross, digits, dot, frame, fused_dot, normalise, rounded, scale, sub, turn,
};
use crate::warp::{Lanes, WARP};

/// With 32 turns for each, their 16-bit counters fit in the shared memory of any GPU.
pub(crate) const MOST_ANCHORS: usize = 700;
/// Listed for one feature.
pub(crate) const MOST_ENTRIES: usize = 128;
/// Steps round a normal in which a pair's bearing is given. Two make one bin of the vote.
pub(crate) const BEARINGS: usize = 64;

/// Bins of an angle from 0 to π, and of a distance to a span.
const ANGLES: u32 = 13;
const DISTANCES: f32 = 20.0;
/// The distances of a pair. A closer one has no clear direction, and a farther one is mostly clutter.
const NEAREST: f32 = 0.1;
pub(crate) const FARTHEST: f32 = 0.9;

pub(crate) struct Table {
    /// The samples that are paired, with normals as smooth as a scene's.
    pub anchors: Vec<Oriented>,
    /// Where each feature's entries start, and where the last one's end.
    pub starts: Vec<u32>,
    /// A pair's first anchor times [`BEARINGS`], plus the bearing of its second. Zeros follow, so that
    /// 32 can be read from any start.
    pub entries: Vec<u16>,
}

/// Right-handed axes that end with `normal`.
#[inline(always)]
pub(crate) fn axes(normal: [f32; 3]) -> [[f32; 3]; 3] {
    let [e, ..] = frame(normal);
    [e, cross(normal, e), normal]
}

/// The bin of the angle with this cosine. Their number is odd, so a right angle is in the middle of one.
#[inline(always)]
fn angle_bin(cosine: f32) -> u32 {
    let x = below(cosine.abs(), 1.0);
    let from_level = 0.5 * PI - (1.0 - x).sqrt() * (1.5702 + x * (-0.2012 + x * 0.0462));
    let steps = rounded(below(from_level * (ANGLES as f32 / PI), (ANGLES / 2) as f32));
    (ANGLES / 2).wrapping_add(if cosine < 0.0 { steps } else { steps.wrapping_neg() })
}

/// The angle of a vector, in [`BEARINGS`] steps, by a rough arctangent.
#[inline(always)]
fn bearing(x: f32, y: f32) -> u32 {
    let (along, across) = (x.abs(), y.abs());
    let is_steep = across > along;
    let ratio = if is_steep { along / across } else { across / (along + 1e-30) };
    let steps = rounded(ratio * (8.0 + 2.78 * (1.0 - ratio))) & 15;
    let steps = if is_steep { 16u32.wrapping_sub(steps) } else { steps };
    let steps = if x < 0.0 { 32u32.wrapping_sub(steps) } else { steps };
    (if y < 0.0 { 64u32.wrapping_sub(steps) } else { steps }) % BEARINGS as u32
}

/// The feature of a pair times [`BEARINGS`], plus the bearing of its second point, which is at `offset` from a
/// first that has these `axes`; or 0 if they are too close or too far apart.
#[inline(always)]
fn feature(axes: &[[f32; 3]; 3], offset: [f32; 3], normal: [f32; 3]) -> u32 {
    let squared = fused_dot(offset, offset);
    let (distance, [x, y, z]) = (squared.sqrt(), turn(axes, offset));
    let mut key = rounded(distance * DISTANCES) & 63;
    key = digits(key, ANGLES, angle_bin(z / distance));
    key = digits(key, ANGLES, angle_bin(fused_dot(normal, offset) / distance));
    key = digits(key, ANGLES, angle_bin(fused_dot(normal, axes[2])));
    let is_pair = (squared > NEAREST * NEAREST)
        & (squared < FARTHEST * FARTHEST)
        & (dot(normal, normal) != 0.0);
    if is_pair { digits(key, BEARINGS as u32, bearing(x, y)) } else { 0 }
}

/// The [`feature`] of a point at `origin` with each of `partners`, whose normals are taken with this `sign`.
#[inline(always)]
pub(crate) fn features(
    axes: &[[f32; 3]; 3],
    origin: [f32; 3],
    partners: &Pack,
    sign: f32,
) -> Lanes<u32> {
    let mut features = [0; WARP];
    for (lane, out) in features.iter_mut().enumerate() {
        let [point, normal] = partners.at(lane);
        *out = feature(axes, sub(point, origin), scale(sign, normal));
    }
    features
}

fn distance_squared(a: &Oriented, b: &Oriented) -> f32 {
    dot(sub(a.point, b.point), sub(a.point, b.point))
}

/// Samples that are `spacing` apart unless they face different ways; `None` if they would be too many.
fn spread(samples: &[Oriented], spacing: f32) -> Option<Vec<Oriented>> {
    let mut anchors = Vec::<Oriented>::new();
    for sample in samples {
        let is_close = |anchor: &Oriented| {
            distance_squared(anchor, sample) < spacing * spacing
                && dot(anchor.normal, sample.normal) > 0.5
        };
        if !anchors.iter().any(is_close) {
            anchors.push(*sample);
        }
        if anchors.len() > MOST_ANCHORS {
            return None;
        }
    }
    Some(anchors)
}

impl Table {
    pub fn new(samples: &[Oriented]) -> Self {
        let mut spacings = std::iter::successors(Some(0.04), |spacing| Some(1.06 * spacing));
        let pool = &samples[..samples.len().min(6000)];
        let mut anchors = spacings.find_map(|spacing| spread(pool, spacing)).unwrap_or_default();
        for anchor in &mut anchors {
            let is_near = |other: &&Oriented| {
                distance_squared(other, anchor) < 0.04 * 0.04
                    && dot(other.normal, anchor.normal) > 0.3
            };
            anchor.normal = normalise(
                pool.iter().filter(is_near).fold([0.0; 3], |sum, other| add(sum, other.normal)),
            )
            .0;
        }

        let keys = DISTANCES as usize * ANGLES.pow(3) as usize;
        let (mut pairs, mut counts) = (Vec::new(), vec![0u32; keys]);
        let (packs, level) = (Pack::all(&anchors), Level::new());
        for (index, first) in anchors.iter().enumerate() {
            let axes = axes(first.normal);
            for pack in &packs {
                let features = dispatch!(level, _ => features(&axes, first.point, pack, 1.0));
                for pair in features.into_iter().filter(|&pair| pair != 0).map(|pair| pair as usize)
                {
                    pairs.push((
                        (pair / BEARINGS) as u32,
                        (index * BEARINGS + pair % BEARINGS) as u16,
                    ));
                    counts[pair / BEARINGS] += 1;
                }
            }
        }
        // A common feature says little and costs much, so only an even share of its pairs is listed.
        // Those of one plane say least, and most of a scene's pairs are such.
        let flat = (ANGLES / 2 * ANGLES + ANGLES / 2) * ANGLES;
        let room = |key: usize| {
            counts[key].min(if key as u32 % ANGLES.pow(3) == flat {
                32
            } else {
                MOST_ENTRIES as u32
            })
        };
        let mut starts = vec![0];
        (0..keys).for_each(|key| starts.push(starts[key] + room(key)));
        let (mut entries, mut seen) = (vec![0; starts[keys] as usize + WARP], vec![0; keys]);
        for (key, entry) in pairs {
            let key = key as usize;
            entries[(starts[key] + seen[key] * room(key) / counts[key]) as usize] = entry;
            seen[key] += 1;
        }
        Self { anchors, starts, entries }
    }
}
