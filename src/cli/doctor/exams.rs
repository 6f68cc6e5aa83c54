//! Small jobs with known answers. Between them they load every module of kernels.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::math::dot;
use crate::{
    AlignOptions, Category, Classic, Coordinates, DetectOptions, DirectionOptions, Engine, Found,
    LocateOptions, Matches, Model, ModelOptions, Network, PairVotes, PlaneOptions, Pose,
    PoseOptions, Predictions, Result, RotationOptions, Scene, Sphere, View,
};

/// All that a job returned, in print, for comparing back ends; `None` if its answer was wrong.
pub type Paper = Option<String>;
pub type Exam = fn(&mut Engine, &Sample) -> Result<Paper>;

pub const EXAMS: [(&str, Exam); 8] = [
    ("direction", direction),
    ("sphere_counts", sphere_counts),
    ("plane", plane),
    ("rotation", rotation),
    ("pose", pose),
    ("align", align),
    ("locate", locate),
    ("detect", detect),
];

const HALF_SIDES: [f64; 3] = [0.05, 0.04, 0.03];
const CENTRE: [f64; 3] = [0.3, 0.3, 0.4];

/// The three faces of a box that the camera sees. Its axes are the camera's.
pub struct Sample {
    /// About the box's centre.
    own: Vec<[f64; 3]>,
    points: Vec<[f64; 3]>,
    normals: Vec<[f64; 3]>,
    pairs: Vec<[usize; 2]>,
}

fn is_near(a: [f64; 3], b: [f64; 3], distance: f64) -> bool {
    (0..3).all(|k| (a[k] - b[k]).abs() < distance)
}

impl Sample {
    pub fn new() -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        let normals: Vec<_> =
            (0..6000).map(|row| [0, 1, 2].map(|axis| -f64::from(row % 3 == axis))).collect();
        let on_face = |normal: &[f64; 3]| {
            [0, 1, 2].map(|k| {
                HALF_SIDES[k] * if normal[k] < 0.0 { -1.0 } else { random.random_range(-1.0..1.0) }
            })
        };
        let own: Vec<_> = normals.iter().map(on_face).collect();
        let points = own.iter().map(|own| [0, 1, 2].map(|k| own[k] + CENTRE[k])).collect();
        let pairs = (0..3000).map(|pair| [2 * pair, 2 * pair + 1]).collect();
        Self { own, points, normals, pairs }
    }

    fn axis(&self, [i, j]: [usize; 2]) -> [f64; 3] {
        let axis = [0, 1, 2].map(|k| self.own[i][k] - self.own[j][k]);
        axis.map(|x| x / dot(axis, axis).sqrt())
    }

    fn angles(&self, direction: [f64; 3]) -> Vec<f64> {
        self.pairs.iter().map(|&pair| dot(self.axis(pair), direction).acos()).collect()
    }
}

fn marked<T: std::fmt::Debug>(found: &Found<T>, is_right: impl Fn(&T) -> bool) -> Paper {
    found.best().is_some_and(is_right).then(|| format!("{found:?}"))
}

fn is_the_box(pose: &Pose) -> bool {
    is_near(pose.box_centre, CENTRE, 1e-3) && (0..3).all(|k| pose.rotation[k][k].abs() > 0.999)
}

/// One of the sphere's own points, which classic voting too can find exactly.
fn sphere_point() -> [f64; 3] {
    Sphere::default().points().nth(137).unwrap_or_default()
}

fn direction(engine: &mut Engine, sample: &Sample) -> Result<Paper> {
    let angles = sample.angles(sphere_point());
    let votes = PairVotes::new(&sample.points, &sample.pairs, &angles)?;
    let cones = DirectionOptions::default().subsample(1500);
    let mut paper = |options| {
        let found = engine.direction(&votes, options)?;
        Ok(marked(&found, |mode| is_near(mode.direction, sphere_point(), 1e-4)))
    };
    let classic = cones.clone().classic(Classic::default().keep_counts(true));
    Ok([paper(&classic)?, paper(&cones)?].into_iter().collect())
}

fn sphere_counts(engine: &mut Engine, _: &Sample) -> Result<Paper> {
    let drawn = engine.subsample(&[sphere_point(); 100], 40, 0)?;
    let counts = engine.sphere_counts(&drawn, &Sphere::default(), 0.01)?.to_vec::<u32>()?;
    Ok((counts.get(137) == Some(&40)).then(|| format!("{counts:?}")))
}

fn plane(engine: &mut Engine, sample: &Sample) -> Result<Paper> {
    let found = engine.plane(&sample.points, &PlaneOptions::default())?;
    Ok(marked(&found, |plane| {
        sample.normals[..3].iter().any(|&face| is_near(plane.normal, face, 1e-3))
    }))
}

fn rotation(engine: &mut Engine, sample: &Sample) -> Result<Paper> {
    let turned: Vec<_> = sample.own.iter().map(|&[x, y, z]| [-y, x, z]).collect();
    let found =
        engine.rotation(&Matches::new(&sample.own, &turned)?, &RotationOptions::default())?;
    Ok(marked(&found, |turn| turn.rotation[1][0] > 0.999 && turn.rotation[2][2] > 0.999))
}

fn category() -> Category {
    Category::new(0.004, [0.1, 0.1], HALF_SIDES).regress_right(true).knn(10)
}

fn pose(engine: &mut Engine, sample: &Sample) -> Result<Paper> {
    let Sample { own, points, normals, pairs } = sample;
    let predict = |&pair @ [i, _]: &[usize; 2]| {
        let axis = sample.axis(pair);
        let (along, side) = (dot(own[i], axis), dot(normals[i], axis).signum());
        let (aside, [right, up, _]) = ((dot(own[i], own[i]) - along * along).sqrt(), normals[i]);
        [along, aside, axis[1].acos(), axis[0].acos(), side * up, side * right, 0.0, 0.0, 0.0]
    };
    let outputs: Vec<_> = pairs.iter().map(predict).collect();
    let predictions = Predictions::new(points, normals, pairs, &outputs, &category())?;
    Ok(marked(&engine.pose(&predictions, &PoseOptions::default())?, is_the_box))
}

fn align(engine: &mut Engine, sample: &Sample) -> Result<Paper> {
    let coordinates = Coordinates::new(&sample.points, &sample.own)?;
    Ok(marked(&engine.align(&coordinates, &AlignOptions::default())?, is_the_box))
}

fn locate(engine: &mut Engine, sample: &Sample) -> Result<Paper> {
    // Bit `k` of a corner's number is set on the positive side of axis `k`.
    let corners: [_; 8] = std::array::from_fn(|corner| {
        [0, 1, 2].map(|k| if corner >> k & 1 == 1 { HALF_SIDES[k] } else { -HALF_SIDES[k] })
    });
    let face =
        |(a, b, c): (u32, u32, u32)| [[0, b, b + c], [0, c, b + c], [a, a + b, 7], [a, a + c, 7]];
    let triangles = [(1, 2, 4), (2, 4, 1), (4, 1, 2)].map(face).concat();
    let model = Model::from_mesh(&corners, &triangles, &ModelOptions::default())?;
    let found = engine.locate(&Scene::cloud(&sample.points)?, &model, &LocateOptions::default())?;
    Ok(marked(&found, is_the_box))
}

/// The network is untrained, so no pose is right. The classic chain gives one anyway, which back ends must share.
fn detect(engine: &mut Engine, sample: &Sample) -> Result<Paper> {
    const LAYERS: [(&str, &[usize]); 7] = [
        ("point_encoder.spconvs.0.kernel.0", &[4, 6]),
        ("point_encoder.spconvs.0.outnet", &[4, 8]),
        ("point_encoder.spconvs.0.layer_norm", &[4]),
        ("point_encoder.aggrs.0.linear", &[2, 4]),
        ("ppf_encoder.res_layers.0.fc1", &[16, 16]),
        ("ppf_encoder.res_layers.0.fc2", &[16, 16]),
        ("ppf_encoder.final", &[141, 16]),
    ];
    let mut weights = Vec::new();
    for (layer, shape) in LAYERS {
        for (part, shape) in [("weight", shape), ("bias", &shape[..1])] {
            let numbers = &sample.own.as_flattened()[..shape.iter().product()];
            weights.push((format!("{layer}.{part}"), View::from(numbers).reshape(shape)?));
        }
    }
    let (scene, network) = (Scene::cloud(&sample.points)?, Network::new(weights, &category())?);
    let options = DetectOptions::default().pairs(3000).classic(Classic::default());
    Ok(marked(&engine.detect(&scene, &network, &options)?, |_| true))
}
