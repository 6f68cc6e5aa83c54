//! What both back ends are to do for one object: the checked inputs, the sizes and the fits' schedules.

use super::{Item, LocateOptions};
use crate::cloud::{Crop, Wanted};
use crate::fit::verdict;
use crate::math::{length, narrow, normalise, sub};
use crate::model::Prepared;
use crate::model::fit::Schedule;
use crate::rigid::Rigid;
use crate::{Error, Model, Result, Scene, limits};

/// The first level's voxel, in spans.
pub(super) const FINEST: f64 = 1.0 / 48.0;
/// The given pose, and one to either side of it along and about each axis.
pub(super) const STARTS: u32 = 13;
const MOST_REFERENCES: u32 = 16_384;

#[derive(Clone)]
pub(super) struct Settings {
    pub top: usize,
    pub least_score: f64,
    pub single_view: bool,
    pub previous: Vec<Rigid>,
}

impl LocateOptions {
    pub(super) fn checked(&self) -> Result<Settings> {
        let &Self { top, least_score, single_view, ref previous } = self;
        if !(0.0..=1.0).contains(&least_score) {
            return Err(Error::input(
                "least_score",
                format!("{least_score}; expected from 0 to 1"),
            ));
        }
        let previous =
            previous.iter().map(|&rows| Rigid::checked("previous", rows)).collect::<Result<_>>()?;
        Ok(Settings { top: verdict::rounds(top)?, least_score, single_view, previous })
    }
}

pub(super) struct Plan<'a> {
    pub scene: Scene<'a>,
    pub model: &'a Model,
    /// The turn that a refinement starts from. Its centre is that of the scene's crop.
    pub start: Option<[f32; 4]>,
    pub settings: Settings,
    /// How far from a model's centroid the points are that a fit reads.
    pub reach: f32,
}

/// The work for a scene whose levels have these numbers of points.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub levels: [u32; 3],
    /// The level whose points are the references, and how many of them vote; or the starts.
    pub level: usize,
    pub guesses: u32,
    /// The guesses that are fitted in full.
    pub chosen: u32,
}

/// How much farther than usual a turn moves the model's ends.
fn stretch(model: &Model) -> f32 {
    (model.0.radius / 0.65).max(1.0)
}

impl<'a> Plan<'a> {
    pub fn new((mut scene, model, start): Item<'a>, settings: &Settings) -> Result<Self> {
        scene.check()?;
        let (surface, mut settings) = (&model.0.surface, settings.clone());
        if scene.is_image() {
            (scene.viewpoint, settings.single_view) = ([0.0; 3], true);
        }
        let start = start.map(|rows| Rigid::checked("pose", rows)).transpose()?;
        let reach = model.0.radius + if start.is_some() { 0.25 * stretch(model) } else { 0.15 };
        if let Some(start) = start {
            // What lies before and behind the object in a cloud is evidence too. An image is read directly.
            let centre = start.apply(surface.centroid);
            let (axis, is_usable) = normalise(narrow(sub(centre, scene.viewpoint)));
            let axis = if is_usable && settings.single_view && !scene.is_image() {
                axis
            } else {
                [0.0; 3]
            };
            scene.crop = Crop { centre, axis, radius: (reach + 0.1) * surface.span as f32 };
            (settings.top, settings.previous) = (1, vec![start]);
        }
        let start = start.map(|start| start.inverse().quaternion().map(|x| x as f32));
        Ok(Self { scene, model, start, settings, reach })
    }

    pub fn prepared(&self) -> &'a Prepared {
        &self.model.0
    }

    /// Each level's voxel holds eight of the last one's exactly, so its first point is one of theirs.
    pub fn voxel(&self, level: usize) -> f64 {
        self.prepared().surface.span * FINEST * f64::from(1 << level)
    }

    pub fn wanted(&self) -> Wanted {
        Wanted { roughness: true, ..Wanted::normals(20, self.scene.viewpoint) }
    }

    /// `None` if the scene is too small to hold anything.
    pub fn sizes(&self, levels: [u32; 3]) -> Result<Option<Sizes>> {
        let diameter = length(self.model.size());
        if diameter > 2.0 && (1..100).contains(&levels[0]) && levels[2] <= 16 {
            let problem = format!(
                "it is {diameter:.1} m across, and the scene is far smaller. Are its units millimetres? Then set its unit to 0.001"
            );
            return Err(Error::input("model", problem));
        }
        if levels[0] as usize > limits::THINNED {
            let problem = format!(
                "{} points are left after thinning for a model {diameter:.3} m across; the limit is {}. Crop it, and check both units",
                levels[0],
                limits::THINNED
            );
            return Err(Error::input("scene", problem));
        }
        let level = if levels[2] < 256 { 1 } else { 2 };
        let (guesses, chosen) = match self.start {
            Some(_) => (STARTS, 3),
            None => {
                let guesses = levels[level].min(MOST_REFERENCES);
                (guesses, (levels[2] / 8).clamp(16, 128).max(6 * self.settings.top as u32))
            }
        };
        Ok((levels[0] >= 24).then_some(Sizes {
            levels,
            level,
            guesses,
            chosen: chosen.min(guesses),
        }))
    }

    /// Of the fit to the middle level.
    pub fn rough(&self) -> Schedule {
        let usual = Schedule {
            steps: 4,
            widest: 0.1,
            shrink: 0.75,
            floor: 0.04,
            narrowest: 0.04,
            rest: 2e-3,
            edges: 0,
        };
        if self.start.is_some() {
            Schedule { steps: 16, widest: 0.2 * stretch(self.model), shrink: 0.85, ..usual }
        } else {
            usual
        }
    }

    /// Of the fit to the finest level.
    pub fn fine(&self) -> Schedule {
        Schedule {
            steps: 16,
            widest: 0.06,
            shrink: 0.85,
            floor: 0.04,
            narrowest: 0.006,
            rest: 1e-4,
            edges: 1,
        }
    }
}
