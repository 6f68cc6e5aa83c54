//! Element types, shapes and strides that all mean the same.

use half::{bf16, f16};
use ndarray::{Array1, Array2, Array3, Axis, ShapeBuilder, arr1, s};
use rotvote::{DType, Element, Engine, Found, Mode, PairVotes, Sphere, View};

use crate::common::{Random, Scene};
use crate::{counted, views, vote};

on_both!(
    every_float_type_is_accepted,
    every_index_type_is_accepted,
    extra_axes_and_flat_arrays_are_accepted,
    ndarray_strides_equal_a_packed_copy,
    strides_in_resident_memory_equal_a_packed_copy,
    stacked_directions_may_have_any_strides,
    map_coordinates_equal_the_centred_cloud,
);

/// Small whole numbers and eighths, which every float type holds exactly.
fn exact_scene() -> Scene {
    let mut random = Random::new(1);
    Scene {
        truth: [0.0; 3],
        points: (0..120).map(|_| [0; 3].map(|_| random.below(200) as f32 - 100.0)).collect(),
        pairs: (0..900).map(|_| [0; 2].map(|_| random.below(120) as i32)).collect(),
        angles: (0..900).map(|_| random.below(26) as f32 / 8.0).collect(),
    }
}

/// Fewer than all pairs vote, so that the permutation is in play.
fn result(engine: &mut Engine, arrays: &[View]) -> Found<Mode> {
    let found = vote(engine, arrays, &counted().subsample(700)).unwrap();
    assert!(found.best().is_some());
    found
}

fn every_float_type_is_accepted(engine: &mut Engine) {
    fn as_type<T: Element>(
        engine: &mut Engine,
        scene: &Scene,
        convert: fn(f32) -> T,
    ) -> Found<Mode> {
        let points: Vec<_> = scene.points.iter().map(|point| point.map(convert)).collect();
        let angles: Vec<_> = scene.angles.iter().copied().map(convert).collect();
        result(
            engine,
            &[
                (&points).into(),
                (&scene.pairs).into(),
                (&angles).into(),
                (&vec![convert(0.5); 900]).into(),
            ],
        )
    }
    let scene = exact_scene();
    let expected = result(engine, &views(&scene));
    assert_eq!(as_type(engine, &scene, f64::from), expected);
    assert_eq!(as_type(engine, &scene, f16::from_f32), expected);
    assert_eq!(as_type(engine, &scene, bf16::from_f32), expected);
}

fn every_index_type_is_accepted(engine: &mut Engine) {
    let scene = exact_scene();
    let [points, _, angles] = views(&scene);
    let expected = result(engine, &views(&scene));
    macro_rules! check {
        ($($type:ty),*) => {$(
            let pairs: Vec<_> = scene.pairs.iter().map(|pair| pair.map(|index| index as $type)).collect();
            assert_eq!(result(engine, &[points, (&pairs).into(), angles]), expected, stringify!($type));
        )*};
    }
    check!(i8, u8, i16, u16, u32, i64, u64, isize, usize);
}

fn extra_axes_and_flat_arrays_are_accepted(engine: &mut Engine) {
    let scene = exact_scene();
    let plain = views(&scene);
    let expected = result(engine, &plain);
    let shapes: [[&[usize]; 3]; 3] = [
        [&[360], &[1800], &[900, 1]],
        [&[1, 120, 3], &[1, 900, 2], &[1, 900]],
        [&[120, 3], &[1, 900, 2], &[1, 900, 1]],
    ];
    for shapes in shapes {
        assert_eq!(
            result(engine, &[0, 1, 2].map(|i| plain[i].reshape(shapes[i]).unwrap())),
            expected
        );
    }
}

fn ndarray_strides_equal_a_packed_copy(engine: &mut Engine) {
    let scene = exact_scene();
    let expected = result(engine, &views(&scene));

    let points = Array2::from_shape_fn((120, 3).f(), |(i, k)| scene.points[i][k]);
    let pairs = Array2::from_shape_fn((900, 2).f(), |(i, k)| scene.pairs[i][k]);
    let angles = Array1::from(scene.angles.clone());
    assert_eq!(result(engine, &[(&points).into(), (&pairs).into(), (&angles).into()]), expected);

    let wide = Array2::from_shape_fn((120, 6), |(i, k)| {
        scene.points[i].get(k).copied().unwrap_or(f32::NAN)
    });
    let pairs = Array2::from_shape_fn((900, 2), |(i, k)| scene.pairs[899 - i][1 - k]);
    let angles =
        Array1::from_shape_fn(1800, |i| if i % 2 == 1 { scene.angles[899 - i / 2] } else { 99.0 });
    let sliced = [
        wide.slice(s![.., ..3]).into(),
        pairs.slice(s![..;-1, ..;-1]).into(),
        angles.slice(s![..;-2]).into(),
    ];
    assert_eq!(result(engine, &sliced), expected);

    let one = arr1(&[1.25f32]);
    let [points, pairs, _] = views(&scene);
    let broadcast = result(engine, &[points, pairs, one.broadcast(900).unwrap().into()]);
    assert_eq!(broadcast, result(engine, &[points, pairs, (&[1.25f32; 900]).into()]));
}

fn strides_in_resident_memory_equal_a_packed_copy(engine: &mut Engine) {
    let scene = exact_scene();
    let wide: Vec<_> =
        scene.points.iter().map(|&[x, y, z]| [f32::NAN, x, y, z, 0.0, 0.0]).collect();
    let columns: Vec<_> = (0..1800).map(|i| i64::from(scene.pairs[i % 900][i / 900])).collect();
    let reversed: Vec<_> = scene.angles.iter().rev().map(|&angle| f16::from_f32(angle)).collect();
    let [wide, columns, reversed, one] =
        [(&wide).into(), (&columns).into(), (&reversed).into(), View::from(&[2f64])]
            .map(|view| engine.upload(view).unwrap());
    let strided = [
        View::from(&wide).strided(1, &[120, 3], &[6, 1]).unwrap(),
        View::from(&columns).strided(0, &[900, 2], &[1, 900]).unwrap(),
        View::from(&reversed).strided(899, &[900], &[-1]).unwrap(),
        View::from(&one).strided(0, &[900], &[0]).unwrap(),
    ];
    assert_eq!(result(engine, &strided), result(engine, &views(&scene)));
}

fn stacked_directions_may_have_any_strides(engine: &mut Engine) {
    let mut random = Random::new(2);
    let whole = Array3::from_shape_fn((40, 30, 4), |_| random.normal());
    for part in [whole.slice(s![.., .., ..3]), whole.slice(s![..;-1, 3..20, 1..])] {
        let packed: Vec<f64> = part.iter().copied().collect();
        let mut count = |view: View| {
            engine.sphere_counts(view, &Sphere::default(), 0.2).unwrap().to_vec::<u32>().unwrap()
        };
        let expected = count((&packed).into());
        assert!(expected.iter().sum::<u32>() > 1000);
        assert_eq!(count(part.into()), expected);
        assert_eq!(count(part.insert_axis(Axis(0)).into()), expected);
    }
}

fn map_coordinates_equal_the_centred_cloud(engine: &mut Engine) {
    // Multiples of 2^-20 m survive the shift exactly in f64, and not at all in f32.
    let scene = Scene::new(3000, 3);
    let snap = |x: f32| (f64::from(x) * 1048576.0).round() / 1048576.0;
    let centred: Vec<_> = scene.points.iter().map(|point| point.map(snap)).collect();
    let shifted: Vec<_> =
        centred.iter().map(|&[x, y, z]| [x + 665_171.0, y + 5_648_298.0, z - 1e6]).collect();
    let mut run = |points| {
        engine
            .direction(&PairVotes::new(points, &scene.pairs, &scene.angles).unwrap(), &counted())
            .unwrap()
    };
    assert_eq!(run(&shifted), run(&centred));
}

#[test]
fn raw_host_memory_is_read_in_place() {
    let engine = &mut Engine::cpu();
    let mut buffer = engine.upload(&[1u32, 2, 3, 4]).unwrap();
    let data = buffer.host_address().unwrap();
    // SAFETY: the last element is the buffer's, and so is every element of the views that are read.
    let view = |data: *mut u8, length| unsafe {
        View::from_raw_host(data, DType::U32, &[length], Some(&[-2]))
    };
    let last = data.wrapping_add(12);
    // SAFETY: as above.
    unsafe { last.cast::<u32>().write(9) };
    assert_eq!(engine.upload(view(last, 2).unwrap()).unwrap().to_vec::<u32>().unwrap(), [9, 2]);
    assert_eq!(engine.upload(view(std::ptr::null_mut(), 0).unwrap()).unwrap().shape(), [0]);
    assert!(view(std::ptr::null_mut(), 1).is_err() && view(data.wrapping_add(1), 1).is_err());
}
