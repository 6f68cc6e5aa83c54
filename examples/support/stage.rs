//! Generated parts, and a depth camera that looks at them. The tests and benchmarks use this too.
#![allow(dead_code)]

use std::f64::consts::TAU;

pub type Matrix = [[f64; 4]; 4];

pub const INTRINSICS: [f64; 4] = [600.0, 600.0, 319.5, 239.5];
pub const COLUMNS: usize = 640;
pub const ROWS: usize = 480;

#[derive(Clone, Default)]
pub struct Mesh {
    pub points: Vec<[f64; 3]>,
    pub triangles: Vec<[u32; 3]>,
}

pub fn apply(pose: &Matrix, [x, y, z]: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|k| pose[k][0] * x + pose[k][1] * y + pose[k][2] * z + pose[k][3])
}

/// `b`, and then `a`.
pub fn product(a: &Matrix, b: &Matrix) -> Matrix {
    a.map(|row| [0, 1, 2, 3].map(|column| (0..4).map(|k| row[k] * b[k][column]).sum()))
}

/// Turns by these degrees about z, then y, then x, and then a move to `place`.
pub fn pose(degrees: [f64; 3], [x, y, z]: [f64; 3]) -> Matrix {
    let mut pose =
        [[1.0, 0.0, 0.0, x], [0.0, 1.0, 0.0, y], [0.0, 0.0, 1.0, z], [0.0, 0.0, 0.0, 1.0]];
    for (axis, angle) in degrees.into_iter().enumerate() {
        let ((sin, cos), i, j) = (libm::sincos(angle.to_radians()), (axis + 1) % 3, (axis + 2) % 3);
        pose.iter_mut().for_each(|row| {
            (row[i], row[j]) = (cos * row[i] + sin * row[j], cos * row[j] - sin * row[i])
        });
    }
    pose
}

impl Mesh {
    /// A convex outline in x and y, drawn out along z to this height.
    pub fn prism(outline: &[[f64; 2]], height: f64) -> Self {
        let count = outline.len() as u32;
        let points =
            outline.iter().flat_map(|&[x, y]| [[x, y, -0.5 * height], [x, y, 0.5 * height]]);
        let sides = (0..count).map(|k| (2 * k, 2 * ((k + 1) % count)));
        let triangles = sides
            .flat_map(|(a, b)| [[a, b, b + 1], [a, b + 1, a + 1], [0, b, a], [1, a + 1, b + 1]]);
        Self {
            points: points.collect(),
            triangles: triangles.filter(|&[a, b, c]| a != b && a != c).collect(),
        }
    }

    pub fn cuboid([x, y, z]: [f64; 3]) -> Self {
        Self::prism(
            &[[1.0, 1.0], [-1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]]
                .map(|[a, b]| [0.5 * a * x, 0.5 * b * y]),
            z,
        )
    }

    pub fn cylinder(radius: f64, height: f64, sides: usize) -> Self {
        let corner = |k| libm::sincos(TAU * k as f64 / sides as f64);
        Self::prism(
            &(0..sides)
                .map(corner)
                .map(|(sin, cos)| [radius * cos, radius * sin])
                .collect::<Vec<_>>(),
            height,
        )
    }

    /// With `other` added at `pose`. The two may overlap.
    pub fn and(mut self, other: &Self, pose: Matrix) -> Self {
        let first = self.points.len() as u32;
        self.points.extend(other.points.iter().map(|&point| apply(&pose, point)));
        self.triangles
            .extend(other.triangles.iter().map(|corners| corners.map(|index| first + index)));
        self
    }

    /// Moved so that the mean of its points is the origin.
    pub fn centred(&self) -> Self {
        let mean = |k: usize| {
            self.points.iter().map(|point| point[k]).sum::<f64>() / self.points.len() as f64
        };
        Self::default().and(self, pose([0.0; 3], [-mean(0), -mean(1), -mean(2)]))
    }

    /// A bracket 9 cm long, with a boss and a rib and no symmetry.
    pub fn bracket() -> Self {
        let rib = Self::prism(&[[0.0, 0.0], [0.03, 0.0], [0.0, 0.03]], 0.008);
        Self::cuboid([0.09, 0.05, 0.012])
            .and(&Self::cuboid([0.012, 0.05, 0.05]), pose([0.0; 3], [-0.039, 0.0, 0.019]))
            .and(&Self::cylinder(0.013, 0.03, 32), pose([0.0; 3], [0.025, 0.008, 0.015]))
            .and(&rib, pose([90.0, 0.0, 0.0], [-0.033, -0.018, 0.006]))
    }
}

/// What the camera sees, row by row.
pub struct Frame {
    /// In metres; 0 where there is nothing.
    pub depth: Vec<f32>,
    /// Each pixel's object, counted from 1.
    pub labels: Vec<u8>,
}

impl Frame {
    /// The objects must be in front of the camera. `noise` is added to each depth.
    pub fn of(objects: &[(&Mesh, Matrix)], mut noise: impl FnMut() -> f64) -> Self {
        let (mut nearness, mut labels) = (vec![0.0; ROWS * COLUMNS], vec![0; ROWS * COLUMNS]);
        let [fx, fy, cx, cy] = INTRINSICS;
        for (label, (mesh, pose)) in (1..).zip(objects) {
            for corners in &mesh.triangles {
                let corners = corners.map(|index| apply(pose, mesh.points[index as usize]));
                let [a, b, c] =
                    corners.map(|[x, y, z]| [fx * x / z + cx, fy * y / z + cy, 1.0 / z]);
                let span = |k: usize, end: usize| {
                    a[k].min(b[k]).min(c[k]).ceil() as usize
                        ..((a[k].max(b[k]).max(c[k]) + 1.0) as usize).min(end)
                };
                for (row, column) in
                    span(1, ROWS).flat_map(|row| span(0, COLUMNS).map(move |column| (row, column)))
                {
                    let (x, y, pixel) = (column as f64, row as f64, row * COLUMNS + column);
                    let areas = [(b, c), (c, a), (a, b)]
                        .map(|(p, q)| (p[0] - x) * (q[1] - y) - (p[1] - y) * (q[0] - x));
                    let shares = areas.map(|area| area / areas.iter().sum::<f64>());
                    let own = shares[0] * a[2] + shares[1] * b[2] + shares[2] * c[2];
                    if shares.iter().all(|&share| share >= -1e-9) && own > nearness[pixel] {
                        (nearness[pixel], labels[pixel]) = (own, label);
                    }
                }
            }
        }
        let depth =
            |nearness: f64| if nearness > 0.0 { (1.0 / nearness + noise()) as f32 } else { 0.0 };
        Self { depth: nearness.into_iter().map(depth).collect(), labels }
    }

    pub fn depth(&self) -> rotvote::Result<rotvote::Depth<'_>> {
        rotvote::Depth::new(self.depth.as_chunks::<COLUMNS>().0, INTRINSICS)
    }

    /// All of it, or one object's pixels.
    pub fn scene(&self, label: Option<u32>) -> rotvote::Result<rotvote::Scene<'_>> {
        let depth = self.depth()?;
        Ok(match label {
            Some(label) => depth.mask(self.labels.as_chunks::<COLUMNS>().0)?.label(label).into(),
            None => depth.into(),
        })
    }
}
