//! How the scene's points lie to a placed model. `cuda/evidence.cuh` is the same, bit for bit.

use bytemuck::{Pod, Zeroable};
use fearless_simd::{Simd, dispatch};

use crate::math::{above, below, only_if, rounded};
use crate::model::contact::{ASIDE, Contacts, Pack, Shape};
use crate::model::fit::Placement;
use crate::quaternion::matrix;
use crate::warp::WARP;

/// What a point that agrees exactly counts for.
pub(super) const WHOLE: f32 = 256.0;

#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub(super) struct Tally {
    /// Points on the surface, and the sums of their closeness and of their roughness, in 65,536ths.
    pub inliers: u32,
    pub closeness: u32,
    pub roughness: u32,
    /// Points that carry a face on past its edge, as a table does that the model is sunk into.
    pub leaks: u32,
    /// Other points that are just off the surface.
    pub misfits: u32,
}

impl Tally {
    /// Inliers are within `band`.
    pub fn of(shape: &Shape, at: &Placement, points: &[Pack], band: f32) -> Self {
        dispatch!(shape.level, simd => Self::count(simd, shape, at, points, band))
    }

    #[inline(always)]
    fn count(simd: impl Simd, shape: &Shape, at: &Placement, points: &[Pack], band: f32) -> Self {
        let (rows, mut tally, mut contacts) =
            (matrix(at.turn), Self::default(), Contacts::default());
        for pack in points {
            shape.contacts(simd, &rows, at.centre, pack, &mut contacts);
            for lane in 0..WARP {
                let contact = contacts.at(lane);
                let closeness = 1.0 - (contact.height / band) * (contact.height / band);
                let is_inlier = (closeness > 0.0)
                    & (contact.spread < 2.25 * ASIDE * ASIDE)
                    & (contact.facing > 0.7);
                let is_leak = !is_inlier
                    & (closeness > 0.0)
                    & (contact.spread < 0.01)
                    & (contact.facing > 0.9);
                let is_near = (contact.gap() < 9.0 * band * band) & (contact.facing > 0.0);
                tally.inliers += u32::from(is_inlier);
                tally.closeness += rounded(only_if(is_inlier, WHOLE * closeness));
                tally.roughness +=
                    rounded(only_if(is_inlier, 65_536.0 * below(pack.roughness[lane], 0.1)));
                tally.leaks += u32::from(is_leak);
                tally.misfits += u32::from(is_near & !is_inlier & !is_leak);
            }
        }
        tally
    }

    /// What guesses are ranked by; 0 for one that is of no use.
    pub fn merit(&self) -> u32 {
        // A flat face that is still on its way to its place has many leaks.
        self.closeness
            .saturating_sub(256 * self.leaks + 128 * self.misfits)
            .max(self.closeness / 16)
    }

    /// The distance within which these inliers' noise lies, and no less than a real sensor's bias.
    pub fn band(&self) -> f32 {
        let roughness = self.roughness as f32 / (65_536.0 * self.inliers.max(1) as f32);
        below(above(3.0 * roughness, 0.025), 0.06)
    }
}
