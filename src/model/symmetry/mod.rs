//! The motions that leave an object as it was, and the choice among the poses that they make equal.

mod search;

use std::f64::consts::TAU;

pub(super) use search::search;

use super::contact::Shape;
use super::field::Field;
use super::surface::Surface;
use crate::math::{add, cross, dot, length, narrow, scale, sub, unit};
use crate::rigid::Rigid;
use crate::{Error, Result, limits};

/// The rigid motions, in the object's frame, that leave it looking the same. The default has none.
///
/// ```
/// # use rotvote::*;
/// // A can that stands along z about its middle: any turn about z, and upside down.
/// let can = Symmetries::default().continuous([0.0, 0.0, 1.0], [0.0; 3])?.turns([1.0, 0.0, 0.0], [0.0; 3], 2)?;
/// assert_eq!((can.axes().len(), can.matrices().len()), (1, 1));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Symmetries {
    /// Without the identity.
    pub(crate) discrete: Vec<Rigid>,
    pub(crate) continuous: Vec<[[f64; 3]; 2]>,
}

fn line(axis: [f64; 3], point: [f64; 3]) -> Result<[[f64; 3]; 2]> {
    match (1e-15..1e15).contains(&length(axis)) && length(point) < 1e15 {
        true => Ok([unit(axis), point]),
        false => Err(Error::input(
            "symmetries",
            format!(
                "the axis {axis:?} through {point:?}; expected finite numbers, and a direction"
            ),
        )),
    }
}

fn endless() -> Error {
    let problem = "their combinations do not come to an end; expected those of one solid";
    Error::input("symmetries", problem)
}

impl Symmetries {
    /// Adds one motion, as the rows of a 4×4 matrix. BOP's `symmetries_discrete` are such, but in millimetres.
    pub fn discrete(mut self, matrix: [[f64; 4]; 4]) -> Result<Self> {
        limits::check("symmetries", self.discrete.len() + 2, "symmetries", limits::SYMMETRIES)?;
        self.discrete.push(Rigid::checked("symmetries", matrix)?);
        Ok(self)
    }

    /// Adds the turns by every multiple of a `count`th of a circle about the line through `point` along `axis`.
    pub fn turns(self, axis: [f64; 3], point: [f64; 3], count: usize) -> Result<Self> {
        let [axis, point] = line(axis, point)?;
        limits::check_positive("symmetries", count, "turns", limits::SYMMETRIES)?;
        (1..count).try_fold(self, |all, k| {
            all.discrete(Rigid::about(axis, point, TAU * k as f64 / count as f64).rows())
        })
    }

    /// Adds every turn about that line: an entry of BOP's `symmetries_continuous`.
    pub fn continuous(mut self, axis: [f64; 3], point: [f64; 3]) -> Result<Self> {
        limits::check("symmetries", self.continuous.len() + 1, "continuous axes", 3)?;
        self.continuous.push(line(axis, point)?);
        Ok(self)
    }

    /// The discrete motions, without the identity.
    pub fn matrices(&self) -> Vec<[[f64; 4]; 4]> {
        self.discrete.iter().map(Rigid::rows).collect()
    }

    /// The continuous ones, each as a unit axis and a point on it.
    pub fn axes(&self) -> &[[[f64; 3]; 2]] {
        &self.continuous
    }

    fn with_identity(&self) -> impl Iterator<Item = Rigid> + Clone {
        std::iter::once(Rigid::IDENTITY).chain(self.discrete.iter().copied())
    }

    /// The identity and each discrete motion, alone and followed by each of `steps` turns about each axis.
    pub(crate) fn stepped(&self, steps: usize) -> impl Iterator<Item = Rigid> {
        let turns = move |&[axis, point]: &[[f64; 3]; 2]| {
            (1..steps).map(move |k| Rigid::about(axis, point, TAU * k as f64 / steps as f64))
        };
        let turns = std::iter::once(Rigid::IDENTITY).chain(self.continuous.iter().flat_map(turns));
        turns.flat_map(|turn| self.with_identity().map(move |first| turn.after(&first)))
    }

    /// Enough of them to come within 10° of any.
    pub(super) fn quaternions(&self) -> Vec<[f32; 4]> {
        let mut kept = Vec::<Rigid>::new();
        for motion in self.stepped(24) {
            if kept.len() < 128 && kept.iter().all(|other| other.likeness(&motion) < 2.97) {
                kept.push(motion);
            }
        }
        kept.iter().map(|motion| motion.quaternion().map(|x| x as f32)).collect()
    }

    /// `pose` after the identity, and after each discrete motion.
    pub(crate) fn variants(&self, pose: &Rigid) -> impl Iterator<Item = Rigid> {
        self.with_identity().map(|motion| pose.after(&motion))
    }

    /// Of the poses that equal `pose`, the one whose rotation is closest to `target`'s.
    pub(crate) fn closest(&self, pose: &Rigid, target: &Rigid) -> Rigid {
        self.closest_of(self.variants(pose), target)
    }

    /// The same, from a pose's [`Self::variants`].
    pub(crate) fn closest_of(
        &self,
        variants: impl Iterator<Item = Rigid>,
        target: &Rigid,
    ) -> Rigid {
        let about = |pose: Rigid, &[axis, point]: &[[f64; 3]; 2]| {
            let apart = target.inverse().after(&pose);
            let [a, b, c] = apart.rotation;
            let sin = dot(axis, [b[2] - c[1], c[0] - a[2], a[1] - b[0]]);
            let cos = a[0] + b[1] + c[2] - dot(axis, apart.turn(axis));
            pose.after(&Rigid::about(axis, point, libm::atan2(sin, cos)))
        };
        // A ball's axes are taken in turn until they agree.
        let rounds = self.continuous.len().pow(3);
        let turned = |variant| self.continuous.iter().cycle().take(rounds).fold(variant, about);
        let closer =
            |a: Rigid, b: Rigid| if b.likeness(target) > a.likeness(target) { b } else { a };
        variants.map(turned).reduce(closer).expect("the identity is among them")
    }

    /// Whether one of them is within `angle` of `motion`.
    pub(crate) fn has(&self, motion: &Rigid, angle: f64) -> bool {
        self.closest(&Rigid::IDENTITY, motion).angle_to(motion) < angle
    }

    /// These, if they roughly fit the model, with all their combinations.
    pub(crate) fn completed(&self, surface: &Surface, field: &Field) -> Result<Self> {
        let shape = Shape::new(surface, field);
        // A wrong one would turn every right pose into a wrong one.
        let fits = |motion: Rigid| {
            let probes = &surface.samples[..surface.samples.len().min(256)];
            let shift =
                scale(1.0 / surface.span, sub(motion.apply(surface.centroid), surface.centroid));
            let near = probes.iter().filter(|probe| {
                let point = narrow(add(motion.turn(probe.point.map(f64::from)), shift));
                shape.contact([point, narrow(motion.turn(probe.normal.map(f64::from)))]).gap()
                    < 0.01
            });
            5 * near.count() >= 4 * probes.len()
        };
        if !self.stepped(5).all(fits) {
            return Err(Error::input(
                "symmetries",
                "one of them takes the model far from itself. Are the axis and its point right, and in metres?",
            ));
        }
        let angles = self.discrete.iter().map(|motion| motion.angle_to(&Rigid::IDENTITY));
        let same = angles.filter(|&angle| angle > 0.004).fold(0.35, f64::min) / 2.0;
        let group = self.closed(same)?;
        // Small steps about a slightly wrong axis each pass for a known motion. Large ones show the drift.
        let mut probes = self.discrete.iter().step_by(1 + self.discrete.len() / 12);
        let stays = |probe: &Rigid| {
            group.discrete.iter().all(|known| group.holds(&probe.after(known), same))
        };
        if probes.all(stays) { Ok(group) } else { Err(endless()) }
    }

    /// As [`Self::has`], but quicker where there is no continuous axis.
    fn holds(&self, motion: &Rigid, angle: f64) -> bool {
        let least = 1.0 + 2.0 * libm::cos(angle);
        match self.continuous.is_empty() {
            true => self.with_identity().any(|other| other.likeness(motion) >= least),
            false => self.has(motion, angle),
        }
    }

    /// These, with all their combinations. Two within the angle `same` are one.
    fn closed(&self, same: f64) -> Result<Self> {
        let mut group = Self::default();
        let mut offer_axis = |line @ [axis, _]: [[f64; 3]; 2]| {
            if group.continuous.len() < 3
                && group.continuous.iter().all(|other| length(cross(other[0], axis)) > 0.1)
            {
                group.continuous.push(line);
            }
        };
        self.continuous.iter().copied().for_each(&mut offer_axis);
        // Only those that bring something new are combined.
        let mut generators = Vec::new();
        for motion in &self.discrete {
            if group.holds(motion, same) {
                continue;
            }
            generators.push(*motion);
            group.discrete.push(*motion);
            let mut done = 0;
            while let Some(&known) = group.discrete.get(done) {
                for product in generators.iter().map(|other| other.after(&known)) {
                    if !group.holds(&product, same) {
                        group.discrete.push(product);
                    }
                }
                if group.discrete.len()
                    >= limits::SYMMETRIES.min(if group.continuous.is_empty() {
                        usize::MAX
                    } else {
                        2
                    })
                {
                    return Err(endless());
                }
                done += 1;
            }
        }
        Ok(group)
    }
}
