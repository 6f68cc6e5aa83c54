//! Finds a model's exact symmetries. Each guess is fitted to the model, and kept only if nothing sticks out.

use super::Symmetries;
use crate::math::{
    add, cross, dot, frame, length, narrow, normalise, scale, sub, turn, unit, weakest_axis,
};
use crate::model::contact::{Pack, Shape};
use crate::model::field::Field;
use crate::model::fit::{Placement, Schedule};
use crate::model::surface::{Oriented, Surface};
use crate::quaternion::{canonical, matrix};
use crate::rigid::Rigid;
use fearless_simd::{Level, dispatch};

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
        let (rows, reach) = (matrix(at.turn), 0.022 + slack);
        let sticks_out = |probe: &&Oriented| {
            let contact = self
                .shape
                .contact([turn(&rows, sub(probe.point, at.centre)), turn(&rows, probe.normal)]);
            contact.gap() > reach * reach
                || (contact.facing > 0.95 && contact.height.abs() > 0.004 + slack)
        };
        // Deep in a hollow, the samples are too few to tell.
        probes.iter().filter(|probe| probe.views >= 8).filter(sticks_out).nth(allowed).is_none()
    }

    fn first(&self, count: usize) -> &[Oriented] {
        &self.shape.samples[..self.shape.samples.len().min(count)]
    }

    fn settle(&self, at: &mut Placement, packs: usize, schedule: Schedule) {
        let packs = &self.packs[..self.packs.len().min(packs)];
        dispatch!(Level::new(), _ => self.shape.settle(at, packs, schedule));
    }

    fn placed(guess: &Rigid) -> Placement {
        Placement { turn: guess.quaternion().map(|x| x as f32), centre: [0.0; 3] }
    }

    /// The symmetry near the rotation of `guess`, if there is one.
    fn confirm(&self, guess: &Rigid) -> Option<Rigid> {
        let (mut at, Surface { centroid, diameter, samples, .. }) =
            (Self::placed(guess), self.surface);
        self.settle(&mut at, 12, SCHEDULE);
        self.holds(&at, self.first(384), 0.002, 2).then_some(())?;
        self.settle(&mut at, 128, Schedule { widest: 0.006, ..SCHEDULE });
        let from = add(*centroid, scale(*diameter, at.centre.map(f64::from)));
        let motion = Rigid::taking(matrix(canonical(at.turn.map(f64::from))), from, *centroid);
        self.holds(&at, samples, 0.0, samples.len() / 4000).then_some(motion)
    }

    /// The line near `axis` about which any turn is a symmetry.
    fn continuous(&self, axis: [f64; 3]) -> Option<[[f64; 3]; 2]> {
        let centroid = self.surface.centroid;
        let half = self.confirm(&Rigid::about(axis, centroid, std::f64::consts::PI))?;
        let [x, y, z, _] = half.quaternion();
        let line @ [axis, point] =
            [unit([x, y, z]), scale(0.5, add(centroid, half.apply(centroid)))];
        let holds = |angle: f64| {
            let turn = Rigid::about(axis, point, angle);
            let centre = narrow(scale(
                1.0 / self.surface.diameter,
                sub(turn.inverse().apply(centroid), centroid),
            ));
            self.holds(
                &Placement { centre, ..Self::placed(&turn) },
                self.shape.samples,
                0.0,
                self.shape.samples.len() / 4000,
            )
        };
        [0.1, 1.0, 2.4].into_iter().all(holds).then_some(line)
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
        shape: Shape { samples: &surface.samples, field, unsigned: false },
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
    for guess in search.guesses() {
        let is_near = |other: &Rigid| other.likeness(&guess) > 2.98;
        if tried.len() == TRIES
            || tried.iter().any(is_near)
            || group.with_identity().any(|other| is_near(&other))
        {
            continue;
        }
        tried.push(guess);
        if let Some(motion) = search.confirm(&guess).filter(|motion| !group.has(motion, 0.04)) {
            found.discrete.push(motion);
            match found.closed() {
                Ok(closed) => group = closed,
                Err(_) => drop(found.discrete.pop()),
            }
        }
    }
    // A product of fitted motions has the sum of their errors, and may be no symmetry at all.
    let mut discrete: Vec<_> =
        group.discrete.iter().filter_map(|motion| search.confirm(motion)).collect();
    discrete.retain(|motion| motion.angle_to(&Rigid::IDENTITY) > 0.02);
    Symmetries { discrete, ..group }
}
