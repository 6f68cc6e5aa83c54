//! How oriented points lie to a model's surface. `cuda/field.cuh` is the same, bit for bit.

use fearless_simd::{Level, Simd, f32x16, prelude::*};

use super::field::Field;
use super::surface::{Oriented, Surface};
use crate::math::{fused_dot, scale, sub, turn};
use crate::warp::{HALF, Lanes, WARP, at_lane, set_lane, transpose};

/// A point over the surface is never this far to the side of its sample; one beyond an edge may be.
pub(crate) const ASIDE: f32 = 0.02;

/// Stands for a sample that there is not. Nothing is near it or faces as it does.
const NOWHERE: Oriented = Oriented { point: [1e3; 3], normal: [0.0; 3], roughness: 0.0, views: 0 };

/// A point in the model's frame, and how it lies to its nearest sample.
pub(crate) struct Contact {
    pub point: [f32; 3],
    /// The sample's.
    pub normal: [f32; 3],
    /// Its offset along that normal, the rest of its offset, and the square of that.
    pub height: f32,
    pub aside: [f32; 3],
    pub spread: f32,
    /// The cosine between the two normals.
    pub facing: f32,
}

impl Contact {
    #[inline(always)]
    fn new([point, own]: [[f32; 3]; 2], [on, normal]: [[f32; 3]; 2]) -> Self {
        let height = fused_dot(sub(point, on), normal);
        let aside = sub(sub(point, on), scale(height, normal));
        Self {
            point,
            normal,
            height,
            aside,
            spread: fused_dot(aside, aside),
            facing: fused_dot(own, normal),
        }
    }

    /// The squared distance to the sample.
    #[inline(always)]
    pub fn gap(&self) -> f32 {
        self.height * self.height + self.spread
    }
}

/// 32 oriented points. Lanes that are not used have no normal, and count for nothing.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Pack {
    point: [Lanes; 3],
    normal: [Lanes; 3],
    pub roughness: Lanes,
}

impl Pack {
    #[inline(always)]
    pub fn at(&self, lane: usize) -> [[f32; 3]; 2] {
        [at_lane(&self.point, lane), at_lane(&self.normal, lane)]
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, [point, normal]: [[f32; 3]; 2]) {
        set_lane(&mut self.point, lane, point);
        set_lane(&mut self.normal, lane, normal);
    }

    /// A bit for each lane that is within `radius` of `centre`, used or not.
    #[inline(always)]
    pub fn within(&self, simd: impl Simd, centre: [f32; 3], radius: f32) -> u32 {
        let mut mask = 0;
        for half in [0, HALF] {
            let x = f32x16::from_slice(simd, &self.point[0][half..half + HALF]) - centre[0];
            let y = f32x16::from_slice(simd, &self.point[1][half..half + HALF]) - centre[1];
            let z = f32x16::from_slice(simd, &self.point[2][half..half + HALF]) - centre[2];
            let gap = x.mul_add_precise(x, y.mul_add_precise(y, z * z));
            mask |= (gap.simd_lt(radius * radius).to_bitmask() as u32) << half;
        }
        mask
    }

    /// Appends a point to `packs`, which hold `count`.
    #[inline(always)]
    pub fn push(packs: &mut Vec<Self>, count: &mut usize, own: &Oriented) {
        let lane = *count % WARP;
        if lane == 0 {
            packs.push(Self::default());
        }
        packs[*count / WARP].set(lane, [own.point, own.normal]);
        packs[*count / WARP].roughness[lane] = own.roughness;
        *count += 1;
    }

    pub fn all(points: &[Oriented]) -> Vec<Self> {
        let (mut packs, mut count) = (Vec::new(), 0);
        points.iter().for_each(|own| Self::push(&mut packs, &mut count, own));
        packs
    }
}

/// A pack in the model's frame, and each lane's sample.
#[derive(Default)]
pub(crate) struct Contacts {
    own: Pack,
    samples: Pack,
    pub indices: Lanes<u16>,
}

impl Contacts {
    #[inline(always)]
    pub fn at(&self, lane: usize) -> Contact {
        Contact::new(self.own.at(lane), self.samples.at(lane))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Shape<'a> {
    pub samples: &'a [Oriented],
    pub field: &'a Field,
    /// The points' normals may be reversed.
    pub unsigned: bool,
    pub level: Level,
}

impl<'a> Shape<'a> {
    /// For normals with the right sign, and the best instruction set.
    pub fn new(surface: &'a Surface, field: &'a Field) -> Self {
        Self { samples: &surface.samples, field, unsigned: false, level: Level::new() }
    }

    #[inline(always)]
    fn index(&self, entry: u32) -> u16 {
        self.field.nearest.as_flattened()[entry as usize]
    }

    #[inline(always)]
    fn oriented(&self, index: u16) -> &Oriented {
        self.samples.get(usize::from(index)).unwrap_or(&NOWHERE)
    }

    #[inline(always)]
    fn sample(&self, index: u16) -> [[f32; 3]; 2] {
        [self.oriented(index).point, self.oriented(index).normal]
    }

    /// Of a point and a normal in the model's frame, which is taken to have the right sign.
    #[inline(always)]
    pub fn contact(&self, own: [[f32; 3]; 2]) -> Contact {
        Contact::new(own, self.sample(self.index(self.field.grid.entry(own))))
    }

    /// Of a pack under `x_model = rows · (x − centre)`.
    #[inline(always)]
    pub fn contacts(
        &self,
        simd: impl Simd,
        rows: &[[f32; 3]; 3],
        centre: [f32; 3],
        pack: &Pack,
        out: &mut Contacts,
    ) {
        let (Contacts { own, samples, indices }, grid, mut entries) =
            (out, self.field.grid, [0; WARP]);
        for (lane, entry) in entries.iter_mut().enumerate() {
            let [point, normal] = pack.at(lane);
            let moved = [turn(rows, sub(point, centre)), turn(rows, normal)];
            own.set(lane, moved);
            *entry = grid.entry(moved);
        }
        // Loads first, in a loop of their own, so that many are in flight.
        for (index, &entry) in indices.iter_mut().zip(&entries) {
            *index = self.index(entry);
        }
        let [x, y, z, _, a, b, c, _] =
            transpose(simd, |lane| bytemuck::cast_ref(self.oriented(indices[lane])));
        (samples.point, samples.normal) = ([x, y, z], [a, b, c]);
        for (lane, &entry) in entries.iter().enumerate().take(if self.unsigned { WARP } else { 0 })
        {
            let (front @ [point, normal], behind) =
                (own.at(lane), self.sample(self.index(entry ^ 1)));
            if Contact::new(front, behind).gap() < Contact::new(front, samples.at(lane)).gap() {
                own.set(lane, [point, scale(-1.0, normal)]);
                samples.set(lane, behind);
                indices[lane] = self.index(entry ^ 1);
            }
        }
    }
}
