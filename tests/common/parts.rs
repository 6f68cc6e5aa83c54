//! Generated views of parts, and the trials that the tests and the benchmarks both run on them.

#[path = "../../examples/support/stage.rs"]
mod stage;

use rotvote::{Engine, LocateOptions, Model, Pose, PoseErrors, Scene, pose_errors};
pub use stage::*;

use super::shapes::{Rows, degrees_apart, turn};
use super::{Random, cross, dot};

/// Runs one match, so that a test can also compare the back ends.
pub type Locate<'a> = &'a mut dyn FnMut(&Scene, &Model, &LocateOptions) -> Vec<Pose>;

pub fn on(engine: &mut Engine) -> impl FnMut(&Scene, &Model, &LocateOptions) -> Vec<Pose> {
    |scene, model, options| engine.locate(scene, model, options).unwrap().results
}

pub fn rigid(rows: Rows, place: [f64; 3]) -> Matrix {
    let row = |k: usize| [rows[k][0], rows[k][1], rows[k][2], place[k]];
    [row(0), row(1), row(2), [0.0, 0.0, 0.0, 1.0]]
}

pub fn diagonal(model: &Model) -> f64 {
    dot(model.size(), model.size()).sqrt()
}

/// A part with its model.
pub struct Part {
    pub mesh: Mesh,
    pub model: Model,
}

impl Part {
    pub fn new(mesh: Mesh) -> Self {
        Self {
            model: Model::from_mesh(&mesh.points, &mesh.triangles, &Default::default()).unwrap(),
            mesh,
        }
    }

    pub fn errors(&self, pose: &Pose, truth: Matrix) -> PoseErrors {
        pose_errors(&self.mesh.points, pose.matrix(), truth, self.model.symmetries()).unwrap()
    }

    /// No vertex is off by 4% of the diagonal, but for a symmetry.
    pub fn is_right(&self, pose: &Pose, truth: Matrix) -> bool {
        let offset = [0, 1, 2].map(|k| pose.translation[k] - truth[k][3]);
        let size = diagonal(&self.model);
        dot(offset, offset).sqrt() < 0.5 * size && self.errors(pose, truth).mssd < 0.04 * size
    }

    /// Random points on its faces, evenly by area.
    pub fn skin(&self, count: usize, random: &mut Random) -> Vec<[f64; 3]> {
        let corners = |triangle: usize| {
            self.mesh.triangles[triangle].map(|index| self.mesh.points[index as usize])
        };
        let mut totals = vec![0.0];
        for [a, b, c] in (0..self.mesh.triangles.len()).map(corners) {
            let normal = cross([0, 1, 2].map(|k| b[k] - a[k]), [0, 1, 2].map(|k| c[k] - a[k]));
            totals.push(totals[totals.len() - 1] + dot(normal, normal).sqrt());
        }
        let mut point = |_| {
            let along = random.unit() * totals[totals.len() - 1];
            let [p, q, r] = corners(totals.partition_point(|&total| total <= along) - 1);
            let (a, b) = (random.unit().sqrt(), random.unit());
            [0, 1, 2].map(|k| (1.0 - a) * p[k] + a * (1.0 - b) * q[k] + a * b * r[k])
        };
        (0..count).map(&mut point).collect()
    }

    /// The part at any turn, 5 diagonals away, among other things in front of a wall. It has the label 1.
    pub fn view(&self, random: &mut Random) -> (Frame, Matrix) {
        let size = diagonal(&self.model);
        let centre = random.blur([0.0, 0.0, 5.0 * size], 0.2 * size);
        let (truth, wall) =
            (rigid(random.rotation(), centre), Mesh::cuboid([3.2 * size, 2.6 * size, 0.1 * size]));
        let clutter = [
            Mesh::cuboid([0.5, 0.35, 0.3].map(|x| x * size)),
            Mesh::cylinder(0.2 * size, 0.6 * size, 24),
        ];
        let mut objects = vec![
            (&self.mesh, truth),
            (&wall, pose([10.0, 5.0, 0.0], [centre[0], centre[1], centre[2] + 0.7 * size])),
        ];
        for (k, [x, y]) in
            [[0.8, 0.1], [-0.8, -0.2], [0.1, -0.8], [0.0, 0.8]].into_iter().enumerate()
        {
            let place = [centre[0] + x * size, centre[1] + y * size, centre[2] + 0.3 * size];
            objects.push((&clutter[k % 2], rigid(random.rotation(), place)));
        }
        (Frame::of(&objects, || 0.001 * random.normal()), truth)
    }

    /// The errors over `count` views, in degrees and millimetres; infinite where nothing was found.
    pub fn accuracy(&self, locate: Locate, count: usize, label: Option<u32>) -> [Vec<f64>; 2] {
        let (random, mut errors) = (&mut Random::new(1), [Vec::new(), Vec::new()]);
        for (frame, truth) in (0..count).map(|_| self.view(random)) {
            let found = locate(
                &frame.scene(label).unwrap(),
                &self.model,
                &LocateOptions::default().previous([truth]),
            );
            let own = found.first().map(|pose| self.errors(pose, truth));
            errors[0].push(own.map_or(f64::INFINITY, |own| own.rotation.to_degrees()));
            errors[1].push(own.map_or(f64::INFINITY, |own| 1e3 * own.translation));
        }
        errors
    }

    /// Twenty of the part at any turn in a bin. Each is let down from above until it touches something.
    pub fn bin(&self, seed: u64) -> Bin {
        let (random, size) = (&mut Random::new(seed), diagonal(&self.model));
        let (floor, side) = (6.0 * size, 3.2 * size);
        let wall = Mesh::cuboid([side, 0.04 * size, size]);
        let walls = (0..4).fold(Mesh::cuboid([side, side, 0.02 * size]), |bin, k| {
            bin.and(
                &wall,
                product(
                    &pose([0.0, 0.0, 90.0 * f64::from(k)], [0.0; 3]),
                    &pose([0.0; 3], [0.0, 0.5 * side, -0.5 * size]),
                ),
            )
        });
        let mut objects = vec![(&walls, pose([0.0; 3], [0.0, 0.0, floor]))];
        // The heights of the pile, on a grid across the bin.
        let (mut pile, skin) = (vec![floor - 0.01 * size; 64 * 64], self.skin(20_000, random));
        let cell =
            |[x, y, _]: [f64; 3]| [x, y].map(|at| (((at / side + 0.5) * 64.0) as usize).min(63));
        for _ in 0..20 {
            let mut drop = || {
                let [x, y] = [0; 2].map(|_| (random.unit() - 0.5) * (side - size));
                let mut pose = rigid(random.rotation(), [x, y, 0.0]);
                let room = skin
                    .iter()
                    .map(|&point| apply(&pose, point))
                    .map(|point| pile[cell(point)[0] * 64 + cell(point)[1]] - point[2]);
                pose[2][3] = room.fold(f64::INFINITY, f64::min);
                pose
            };
            let lowest = (0..4).map(|_| drop()).max_by(|a, b| a[2][3].total_cmp(&b[2][3])).unwrap();
            for point in skin.iter().map(|&point| apply(&lowest, point)) {
                let height = &mut pile[cell(point)[0] * 64 + cell(point)[1]];
                *height = height.min(point[2]);
            }
            objects.push((&self.mesh, lowest));
        }
        let frame = Frame::of(&objects, || 0.001 * random.normal());
        let pixels = |frame: &Frame, label: usize| {
            frame.labels.iter().filter(|&&own| usize::from(own) == label).count() as f64
        };
        let part = |k: usize| {
            (objects[k].1, pixels(&frame, k + 1) / pixels(&Frame::of(&objects[k..=k], || 0.0), 1))
        };
        Bin { parts: (1..=20).map(part).collect(), frame }
    }

    /// Of the parts in a bin that are at least half visible: how many there are and how many are found; and
    /// how many poses are repeats, and how many are no part's.
    pub fn picking(&self, locate: Locate, seed: u64) -> [usize; 4] {
        let Bin { frame, parts } = self.bin(seed);
        let found =
            locate(&frame.scene(None).unwrap(), &self.model, &LocateOptions::default().top(20));
        let hits = |truth: Matrix| found.iter().filter(|pose| self.is_right(pose, truth)).count();
        let visible = || parts.iter().filter(|(_, share)| *share >= 0.5);
        [
            visible().count(),
            visible().filter(|(truth, _)| hits(*truth) != 0).count(),
            parts.iter().map(|(truth, _)| hits(*truth).saturating_sub(1)).sum(),
            found.len() - parts.iter().map(|(truth, _)| hits(*truth)).sum::<usize>(),
        ]
    }

    /// How many of `count` refinements in whole frames end with every vertex within 1% of the diagonal, from
    /// 15° and 10% away.
    pub fn tracking(
        &self,
        mut refine: impl FnMut(&Scene, Matrix) -> Vec<Pose>,
        count: usize,
    ) -> usize {
        let (random, size, mut converged) = (&mut Random::new(2), diagonal(&self.model), 0);
        for _ in 0..count / 4 {
            let (frame, truth) = self.view(random);
            for _ in 0..4 {
                let error = rigid(
                    turn(random.direction(), 15f64.to_radians()),
                    random.direction().map(|x| 0.1 * size * x),
                );
                let errors = refine(&frame.scene(None).unwrap(), product(&truth, &error))
                    .first()
                    .map(|pose| self.errors(pose, truth));
                converged += usize::from(errors.is_some_and(|errors| errors.mssd < 0.01 * size));
            }
        }
        converged
    }

    /// The widest turn in degrees from the first pose, over `count` noisy frames of the still part.
    pub fn wander(&self, locate: Locate, truth: Matrix, count: usize) -> f64 {
        let (random, clean) = (&mut Random::new(3), Frame::of(&[(&self.mesh, truth)], || 0.0));
        let mut rotation = |_| {
            let depth = clean
                .depth
                .iter()
                .map(|&z| if z > 0.0 { z + (0.001 * random.normal()) as f32 } else { z });
            let frame = Frame { depth: depth.collect(), labels: Vec::new() };
            locate(&frame.scene(None).unwrap(), &self.model, &LocateOptions::default())[0].rotation
        };
        let first = rotation(0);
        (1..count)
            .map(rotation)
            .map(|rotation| degrees_apart(&first, &rotation))
            .fold(0.0, f64::max)
    }
}

pub struct Bin {
    pub frame: Frame,
    /// Each part's pose, and the share of it that is visible.
    pub parts: Vec<(Matrix, f64)>,
}
