//! Cone voting, as the direction and plane jobs share it.
//!
//! Every cone is scored whole against a spiral of directions 4.5° apart, with a kernel wide enough
//! to bridge them. The highest local maxima are then refined by [`crate::fit`].

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
pub(crate) mod model;

use std::f64::consts::PI;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use crate::array::Constant;
use crate::fit::Scales;
use crate::math::{angle_between, dot, frame, narrow, scale, unit, upright};
use crate::tables::{SPIRAL, Tables};
use crate::{Error, Result, limits};

/// The scale at which refinement starts: 9°.
pub(crate) const FIRST_SCALE: f32 = 0.157;

/// A limit on where an answer may lie.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cap {
    pub centre: [f64; 3],
    pub radius: f64,
}

impl Cap {
    /// The same cap, with a centre of length 1.
    fn checked(self) -> Result<Self> {
        let largest = self.centre.into_iter().fold(0.0, |largest, x| x.abs().max(largest));
        let centre = unit(self.centre.map(|x| x / largest));
        if !centre.iter().all(|x| x.is_finite()) {
            let problem = format!("{:?}; expected a finite vector that is not zero", self.centre);
            return Err(Error::input("near", problem));
        }
        limits::check_radius("within", self.radius)?;
        Ok(Self { centre, ..self })
    }
}

/// `Settings` in `cuda/cone.cuh`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Settings {
    /// The spiral winds about the last of these axes.
    frame: [[f32; 3]; 3],
    /// How far each of its points lies below the one before, along that axis.
    drop: f32,
    pub points: u32,
    /// A direction and its opposite are one answer.
    pub axial: u32,
    /// Up to four peaks are refined, if they rise above the mean by this share of what the highest does.
    prominence: f32,
    /// Adds starts that part modes that are too close for the spiral: forks
    /// of the highest peak, and its mirror images if it and the axes lie near one plane.
    keen: u32,
    pub scales: Scales,
}
const _: () = assert!(size_of::<Settings>() == 72);

/// Checked settings, with their table.
#[derive(Clone)]
pub(crate) struct Search {
    pub settings: Settings,
    pub spiral: Arc<Constant<[f32; 2]>>,
    cap: Option<Cap>,
}

impl Search {
    pub fn for_directions(
        tables: &mut Tables,
        cap: Option<Cap>,
        axial: bool,
        noise: Option<f64>,
    ) -> Result<Self> {
        let scales = Scales::of_angles(4e-4, noise)?;
        // The highest peak in a cap may be the foot of a mode outside it.
        let prominence = if cap.is_some() { 0.15 } else { 0.6 };
        let settings = Settings { prominence, keen: 1, scales, ..Zeroable::zeroed() };
        Self::new(tables, settings, cap, axial)
    }

    /// A plane's share of the pairs is small beside what the cloud's shape adds, so any peak above
    /// the mean will do, and the scale stays narrow.
    pub fn for_normals(tables: &mut Tables, cap: Option<Cap>) -> Result<Self> {
        let scales = Scales { least: 0.02, most: FIRST_SCALE, fixed: 0, steps: 4 };
        Self::new(tables, Settings { scales, ..Zeroable::zeroed() }, cap, true)
    }

    fn new(tables: &mut Tables, settings: Settings, cap: Option<Cap>, axial: bool) -> Result<Self> {
        let cap = cap.map(Cap::checked).transpose()?;
        let Cap { centre, radius } = cap.unwrap_or(Cap { centre: [0.0, 0.0, 1.0], radius: PI });
        let depth = 1.0 - libm::cos(radius.min(if axial { 94f64.to_radians() } else { PI }));
        let points = ((SPIRAL as f64 * depth / 2.0).ceil() as u32).clamp(16, SPIRAL as u32);
        let (frame, drop) = (frame(narrow(centre)), (depth / f64::from(points)) as f32);
        let settings = Settings { frame, drop, points, axial: axial.into(), ..settings };
        Ok(Self { settings, spiral: tables.spiral(), cap })
    }

    /// `direction`, unless it is outside the cap. Of two opposites that are one answer, it is the one
    /// nearer the cap's centre, or else the one whose largest component is positive.
    pub fn admit(&self, direction: [f32; 3]) -> Option<[f64; 3]> {
        let direction = unit(direction.map(f64::from));
        let axial = self.settings.axial != 0;
        let Some(Cap { centre, radius }) = self.cap else {
            return Some(if axial { upright(direction) } else { direction });
        };
        let direction =
            scale(if axial && dot(centre, direction) < 0.0 { -1.0 } else { 1.0 }, direction);
        (angle_between(centre, direction) <= radius).then_some(direction)
    }

    fn point(&self, index: usize) -> [f32; 3] {
        let Settings { frame: [e, f, centre], drop, .. } = self.settings;
        let (depth, [cos, sin]) = ((index as f32 + 0.5) * drop, self.spiral[index]);
        let radius = (depth * (2.0 - depth)).sqrt();
        [0, 1, 2].map(|k| radius * cos * e[k] + radius * sin * f[k] + (1.0 - depth) * centre[k])
    }
}
