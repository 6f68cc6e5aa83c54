//! Pose errors against plain loops over BOP's definitions.

use approx::assert_abs_diff_eq;
use rotvote::{Symmetries, pose_errors};

use crate::assert_says;
use crate::common::Random;
use crate::common::objects::distance;
use crate::common::parts::{Matrix, apply, pose, product, rigid};
use crate::common::shapes::turn;

#[test]
fn errors_equal_their_definitions() {
    let random = &mut Random::new(1);
    let points: Vec<_> = (0..400).map(|_| random.blur([0.02, 0.0, 0.1], 0.03)).collect();
    let (flip, offset) = (pose([180.0, 0.0, 0.0], [0.0, 0.0, 0.2]), [0.02, 0.0, 0.0]);
    let symmetries =
        Symmetries::default().discrete(flip).unwrap().continuous([0.0, 0.0, 2.0], offset).unwrap();
    let about = |step: i32| {
        product(
            &pose([0.0, 0.0, 360.0 * f64::from(step) / 315.0], offset),
            &pose([0.0; 3], offset.map(|x| -x)),
        )
    };
    let all: Vec<_> =
        (0..315).flat_map(|step| [about(step), product(&about(step), &flip)]).collect();

    for angle in [1e-7, 0.01, 1.0, std::f64::consts::PI] {
        let truth = rigid(random.rotation(), [0.1, 0.2, 1.0]);
        let estimate =
            product(&truth, &rigid(turn(random.direction(), angle), [0.003, 0.0, 0.004]));
        let gaps = |truth: Matrix| {
            points.iter().map(move |&point| distance(apply(&estimate, point), apply(&truth, point)))
        };
        let nearest = |&point: &[f64; 3]| {
            points
                .iter()
                .map(|&other| distance(apply(&truth, point), apply(&estimate, other)))
                .fold(9.0, f64::min)
        };
        let mssd = all
            .iter()
            .map(|motion| gaps(product(&truth, motion)).fold(0.0, f64::max))
            .fold(9.0, f64::min);
        let expected = [
            angle,
            0.005,
            gaps(truth).sum::<f64>() / 400.0,
            points.iter().map(nearest).sum::<f64>() / 400.0,
            mssd,
        ];
        let own = pose_errors(&points, estimate, truth, &symmetries).unwrap();
        assert_abs_diff_eq!(
            &[own.rotation, own.translation, own.add, own.add_s, own.mssd][..],
            &expected[..],
            epsilon = 1e-9
        );
    }
}

#[test]
fn holes_are_left_out_and_bad_poses_refused() {
    let (truth, none) = (pose([0.0; 3], [0.0; 3]), Symmetries::default());
    let own =
        pose_errors(&[[f32::NAN; 3], [1.0; 3]], pose([0.0; 3], [0.0, 2.0, 0.0]), truth, &none)
            .unwrap();
    assert_eq!([own.add, own.add_s, own.mssd], [2.0; 3]);
    assert_says(pose_errors(&[[f32::NAN; 3]], truth, truth, &none), "none is finite");
    assert_says(
        pose_errors(&[[1f32; 3]], truth.map(|row| row.map(|x| 2.0 * x)), truth, &none),
        "estimate",
    );
}
