//! Finds a model's exact symmetries. Each guess is fitted to the model, and kept only if nothing sticks out.

use super::Symmetries;
use crate::math::{
    add, cross, dot, frame, length, narrow, normalise, scale, squared_gap, sub, turn, unit,
    weakest_axis,
};
use crate::model::contact::{Pack, Shape};
use crate::model::field::Field;
use crate::model::fit::{Placement, Schedule};
use crate::model::surface::{Oriented, Surface};
use crate::quaternion::{canonical, matrix};
use crate::rigid::Rigid;
use fearless_simd::dispatch;

const SCHEDULE: Schedule = Schedule {
    steps: 12,
    widest: 0.08,
    shrink: 0.7,
    floor: 0.02,
    narrowest: 0.004,
    rest: 2e-5,
    edges: 0,
};
/// Guesses that are fitted.
const TRIES: usize = 160;

struct Search<'a> {
    surface: &'a Surface,
    shape: Shape<'a>,
    packs: Vec<Pack>,
}

impl Search<'_> {
    /// Whether at most `allowed` of `probes` are farther from the surface than `slack` beyond rounding.
    fn holds(&self, at: &Placement, probes: &[Oriented], slack: f32, allowed: usize) -> bool {
        let (rows, reach, mut out) = (matrix(at.turn), 0.022 + slack, 0);
        dispatch!(self.shape.level, _ => {
            // Deep in a hollow, the samples are too few to tell.
            for probe in probes.iter().filter(|probe| probe.views >= 8) {
                let moved = [turn(&rows, sub(probe.point, at.centre)), turn(&rows, probe.normal)];
                let contact = self.shape.contact(moved);
                let is_lifted = contact.facing > 0.95 && contact.height.abs() > 0.004 + slack;
                out += usize::from(contact.gap() > reach * reach || is_lifted);
                if out > allowed {
                    return false;
                }
            }
            true
        })
    }

    fn first(&self, count: usize) -> &[Oriented] {
        &self.shape.samples[..self.shape.samples.len().min(count)]
    }

    fn settle(&self, at: &mut Placement, packs: usize, schedule: Schedule) {
        let packs = &self.packs[..self.packs.len().min(packs)];
        self.shape.settle(at, packs, schedule);
    }

    fn placed(guess: &Rigid) -> Placement {
        Placement { turn: guess.quaternion().map(|x| x as f32), centre: [0.0; 3] }
    }

    /// With its shift too. The samples' centroid is only near a symmetry's axis.
    fn placement(&self, motion: &Rigid) -> Placement {
        let Surface { centroid, span, .. } = *self.surface;
        let centre = narrow(scale(1.0 / span, sub(motion.inverse().apply(centroid), centroid)));
        Placement { centre, ..Self::placed(motion) }
    }

    /// Whether the whole surface lands on itself, and faces the same way. On a slender part, whose faces are all
    /// close together, only the second tells.
    fn is_exact(&self, at: &Placement) -> bool {
        let (rows, Shape { samples, field, .. }) = (matrix(at.turn), self.shape);
        let is_alike = |probe: &&Oriented| {
            let moved @ [point, normal] =
                [turn(&rows, sub(probe.point, at.centre)), turn(&rows, probe.normal)];
            let mut near = field.nearest[field.grid.entry(moved) as usize / 6]
                .iter()
                .filter_map(|&index| samples.get(usize::from(index)));
            near.any(|other| {
                dot(other.normal, normal) > 0.96 && squared_gap(other.point, point) < 0.03 * 0.03
            })
        };
        4 * self.first(512).iter().filter(is_alike).count() >= 3 * self.first(512).len()
            && self.holds(at, samples, 0.0, samples.len() / 4000)
    }

    fn motion(&self, at: &Placement) -> Rigid {
        let Surface { centroid, span, .. } = *self.surface;
        let from = add(centroid, scale(span, at.centre.map(f64::from)));
        Rigid::taking(matrix(canonical(at.turn.map(f64::from))), from, centroid)
    }

    /// The symmetry near the rotation of `guess`, if there is one.
    fn confirm(&self, guess: &Rigid) -> Option<Rigid> {
        let mut at = Self::placed(guess);
        self.settle(&mut at, 12, SCHEDULE);
        self.holds(&at, self.first(384), 0.002, 2).then_some(())?;
        self.settle(&mut at, 128, Schedule { widest: 0.006, ..SCHEDULE });
        self.is_exact(&at).then(|| self.motion(&at))
    }

    /// The line near `axis` about which any turn is a symmetry.
    fn continuous(&self, axis: [f64; 3]) -> Option<[[f64; 3]; 2]> {
        let centroid = self.surface.centroid;
        let half = self.confirm(&Rigid::about(axis, centroid, std::f64::consts::PI))?;
        let [x, y, z, _] = half.quaternion();
        let line @ [axis, point] =
            [unit([x, y, z]), scale(0.5, add(centroid, half.apply(centroid)))];
        let holds = |angle: f64| self.is_exact(&self.placement(&Rigid::about(axis, point, angle)));
        [0.1, 0.45, 1.0, 2.4].into_iter().all(holds).then_some(line)
    }

    /// Turns that take the farthest sample, and one well to the side of it, to others like them.
    fn guesses(&self) -> Vec<Rigid> {
        let probes: Vec<_> = self
            .first(1500)
            .iter()
            .map(|probe| [probe.point, probe.normal].map(|v| v.map(f64::from)))
            .collect();
        let farthest = |measure: &dyn Fn([f64; 3]) -> f64| {
            probes
                .iter()
                .copied()
                .fold(probes[0], |a, b| if measure(b[0]) > measure(a[0]) { b } else { a })
        };
        let [a, _] = farthest(&length);
        let [b, _] = farthest(&|point| length(cross(a, point)));
        let alike = |own: [f64; 3]| {
            let mut alike = Vec::<[f64; 3]>::new();
            for &[point, _] in &probes {
                if (length(point) - length(own)).abs() < 0.05
                    && alike.iter().all(|&other| length(sub(other, point)) > 0.04)
                {
                    alike.push(point);
                }
            }
            alike
        };
        let axes = |a, b| Rigid {
            rotation: [unit(a), unit(cross(a, b)), unit(cross(a, cross(a, b)))],
            ..Rigid::IDENTITY
        };
        let (firsts, seconds, cosine) = (alike(a), alike(b), dot(unit(a), unit(b)));
        let pairs =
            firsts.iter().flat_map(|&first| seconds.iter().map(move |&second| (first, second)));
        let pairs = pairs.filter(|&(first, second)| {
            (dot(unit(first), unit(second)) - cosine).abs() < 0.12
                && length(cross(first, second)) > 1e-4
        });
        let guesses = pairs.map(|(first, second)| axes(first, second).inverse().after(&axes(a, b)));
        guesses
            .filter(|guess| {
                guess.likeness(guess).is_finite()
                    && self.holds(&Self::placed(guess), self.first(48), 0.04, 3)
            })
            .take(4000)
            .collect()
    }
}

pub(in crate::model) fn search(surface: &Surface, field: &Field) -> Symmetries {
    let search = Search {
        surface,
        shape: Shape::new(surface, field),
        packs: Pack::all(&surface.samples[..surface.samples.len().min(4096)]),
    };
    let mut found = Symmetries::default();

    // About a continuous axis, no normal has a moment.
    let mut moments = [1e-6, 0.0, 1e-6, 0.0, 0.0, 1e-6];
    for probe in search.first(4096) {
        let [x, y, z] = cross(probe.point, probe.normal);
        moments
            .iter_mut()
            .zip([x * x, x * y, y * y, x * z, y * z, z * z])
            .for_each(|(sum, term)| *sum += term);
    }
    let (axis, is_usable) = normalise(weakest_axis(moments).0);
    if let Some(line @ [axis, point]) =
        is_usable.then(|| search.continuous(axis.map(f64::from))).flatten()
    {
        let [e, f, _] = frame(narrow(axis)).map(|v| v.map(f64::from));
        found.continuous.push(line);
        match search.continuous(e) {
            Some([_, point]) => {
                found.continuous = vec![[axis, point], [unit(e), point], [unit(f), point]]
            }
            None => {
                found.discrete.extend(search.confirm(&Rigid::about(e, point, std::f64::consts::PI)))
            }
        }
        return found;
    }

    let (mut tried, mut group) = (Vec::<Rigid>::new(), Symmetries::default());
    // Motions within this angle are one. It is wide for a slender part, which is fitted less exactly about its length.
    let same = f64::from(0.007 / surface.girth()).clamp(0.02, 0.17);
    let mut offer = |group: &mut Symmetries, guess: &Rigid| {
        let Some(motion) = search.confirm(guess).filter(|motion| !group.has(motion, same)) else {
            return;
        };
        found.discrete.push(motion);
        match found.closed(same) {
            Ok(closed) => *group = closed,
            Err(_) => drop(found.discrete.pop()),
        }
    };
    for guess in search.guesses() {
        let is_near = |other: &Rigid| other.likeness(&guess) > 2.98;
        if tried.len() < TRIES
            && !tried.iter().any(is_near)
            && !group.with_identity().any(|other| is_near(&other))
        {
            tried.push(guess);
            offer(&mut group, &guess);
        }
    }
    // A gear's teeth may be closer together than the guesses.
    for parts in [2.0, 2.0, 2.0, 3.0, 3.0, 5.0, 7.0] {
        let Some(&least) = group
            .discrete
            .iter()
            .max_by(|a, b| a.likeness(&Rigid::IDENTITY).total_cmp(&b.likeness(&Rigid::IDENTITY)))
        else {
            break;
        };
        let ([x, y, z, _], angle) = (least.quaternion(), least.angle_to(&Rigid::IDENTITY));
        if angle < 0.5 && angle / parts > 2.0 * same {
            offer(&mut group, &Rigid::about([x, y, z], surface.centroid, angle / parts));
        }
    }
    // A product of fitted motions has the sum of their errors.
    let packs = (2048 / group.discrete.len().max(1)).clamp(16, 128);
    for motion in &mut group.discrete {
        let mut at = search.placement(motion);
        search.settle(&mut at, packs, Schedule { widest: 0.01, steps: 4, ..SCHEDULE });
        *motion = search.motion(&at);
    }
    group
}
