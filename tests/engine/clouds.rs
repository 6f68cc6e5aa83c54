//! Back-projection, thinning, neighbours, normals and pairs.

use std::collections::HashSet;

use half::f16;
use ndarray::{Array2, s};
use rotvote::{Buffer, Depth, Engine, Picked, Result, View};

use crate::assert_refused;
use crate::common::shapes::apply;
use crate::common::{Random, degrees_between, dot};

on_both!(
    back_projection_follows_the_pinhole_model,
    bad_images_each_get_their_message,
    thinning_keeps_the_first_point_of_each_voxel,
    neighbours_equal_a_brute_force_search,
    normals_are_right_on_planes_and_ignore_holes,
    random_pairs_are_uniform_and_the_same_everywhere,
);

const CAMERA: [f64; 4] = [500.0, 400.0, 20.5, 10.0];

fn parts(picked: Result<Picked>) -> (Vec<[f32; 3]>, Vec<u32>) {
    let picked = picked.unwrap();
    (picked.points.to_vec().unwrap(), picked.rows.to_vec().unwrap())
}

fn back_projection_follows_the_pinhole_model(engine: &mut Engine) {
    let raw = Array2::from_shape_fn((70, 90), |(row, column)| {
        ((row * 31 + column * 17) % 23 * 100) as u16
    });
    let labels =
        Array2::from_shape_fn((70, 90), |(row, column)| (row / 30 * 150 + column / 80) as i64);
    let expected = |keeps: &dyn Fn(f64, i64) -> bool| -> (Vec<_>, Vec<_>) {
        let pixels = raw.indexed_iter().map(|(at, &raw)| (at, f64::from(raw) * 1e-3));
        let point = |((row, column), z): ((usize, usize), f64)| {
            let [fx, fy, cx, cy] = CAMERA;
            (
                [(column as f64 - cx) * z / fx, (row as f64 - cy) * z / fy, z].map(|x| x as f32),
                (90 * row + column) as u32,
            )
        };
        pixels.filter(|&(at, z)| z > 0.0 && keeps(z, labels[at])).map(point).unzip()
    };
    let (depth, all) = (Depth::new(&raw, CAMERA).unwrap(), expected(&|_, _| true));
    assert_eq!(parts(engine.back_project(&depth)), all);
    assert_eq!(
        parts(engine.back_project(&depth.range(0.5, 1.0))),
        expected(&|z, _| (0.5..=1.0).contains(&z))
    );
    assert_eq!(
        parts(engine.back_project(&depth.mask(&labels).unwrap())),
        expected(&|_, label| label != 0)
    );
    let resident = [engine.upload(&raw).unwrap(), engine.upload(&labels).unwrap()];
    let masked = Depth::new(&resident[0], CAMERA).unwrap().mask(&resident[1]).unwrap();
    assert_eq!(parts(engine.back_project(&masked.label(301))), expected(&|_, label| label == 301));
    assert_eq!(parts(engine.back_project(&masked.range(9.0, 10.0))).1, [0u32; 0]);

    let holes = [f32::NAN, f32::INFINITY, -1.0, 0.0];
    let floats = Array2::from_shape_fn((90, 70), |(column, row)| match raw[(row, 89 - column)] {
        0 => holes[row % 4],
        raw => raw.into(),
    });
    let signed = raw.mapv(|raw| if raw == 0 { -5 } else { i32::from(raw) });
    let turned = floats.slice(s![..;-1, ..]).reversed_axes();
    for view in [
        turned.into(),
        View::from(&signed).reshape(&[1, 70, 90]).unwrap(),
        View::from(&raw).reshape(&[70, 90, 1]).unwrap(),
    ] {
        assert_eq!(parts(engine.back_project(&Depth::new(view, CAMERA).unwrap().unit(1e-3))), all);
    }
    for shape in [(0, 5), (5, 0)] {
        assert_eq!(
            parts(engine.back_project(&Depth::new(&Array2::<u16>::zeros(shape), CAMERA).unwrap()))
                .1,
            [0u32; 0]
        );
    }
}

fn bad_images_each_get_their_message(engine: &mut Engine) {
    let depth = Depth::new(&[[900u16; 4]; 3], CAMERA).unwrap();
    assert_refused(Depth::new(&[[90u8; 4]; 3], CAMERA), "depth", None, "8 bits");
    assert_refused(Depth::new(&[900u16; 4], CAMERA), "depth", None, "expected [rows, columns]");
    assert_refused(Depth::new(&[[900u16; 4]; 3], [0.0; 4]), "intrinsics", None, "not zero");
    assert_refused(depth.mask(&[[1u8; 3]; 4]), "mask", None, "3 × 4 pixels; expected 4 × 3");
    assert_refused(depth.mask(&[[1f32; 4]; 3]), "mask", None, "expected integers");
    assert_refused(
        engine.back_project(&depth.mask(&[[0u8; 4]; 3]).unwrap()),
        "mask",
        None,
        "every pixel is zero",
    );
    assert_refused(
        engine.back_project(&depth.mask(&[[1u8; 4]; 3]).unwrap().label(257)),
        "mask",
        None,
        "the label 257",
    );
    assert_refused(engine.back_project(&depth.label(1)), "label", None, "no mask");
    assert_refused(engine.back_project(&depth.unit(0.0)), "unit", None, "positive");
    assert_refused(engine.back_project(&depth.range(2.0, 1.0)), "range", None, "nearer first");
    assert_refused(engine.thin(&[0f32; 3], -1.0), "voxel", None, "length");
    assert_refused(engine.neighbours(&[0f32; 3], 0), "k", None, "at least 1");
    assert_refused(engine.normals(&[0f32; 3], 257, [0.0; 3]), "k", None, "limit of 256");
    assert_refused(engine.random_pairs(1, 5, 0), "points", None, "at least 2");
    assert_eq!(parts(engine.back_project(&depth)).1.len(), 12);
}

/// Random points, a grid, heaps of duplicates, a line and strays; each with some holes.
fn clouds(count: usize) -> Vec<Vec<[f32; 3]>> {
    let random = &mut Random::new(count as u64);
    let rows = random.rotation();
    let block = random.block(count, [0.2, 0.1, 0.05], &rows);
    let grid = (0..count)
        .map(|i| [i % 17, i / 17 % 13, i / 221].map(|step| 0.01 * step as f32 - 0.05))
        .collect();
    let heaps = (0..count).map(|_| block[random.below(3.min(count))]).collect();
    let line = (0..count).map(|i| [(i * 7 % count) as f32, 0.0, -0.0]).collect();
    let strays = (0..count)
        .map(|i| {
            block[i]
                .map(|x| x * [1.0, 1e30, 1e3][usize::from(i % 97 == 5) + usize::from(i % 194 == 5)])
        })
        .collect();
    let mut clouds = vec![block, grid, heaps, line, strays];
    for point in clouds.iter_mut().flat_map(|cloud| cloud.iter_mut().skip(4).step_by(53)) {
        point[random.below(3)] = [f32::NAN, f32::INFINITY][random.below(2)];
    }
    clouds
}

fn is_finite(point: &[f32; 3]) -> bool {
    point.iter().all(|x| x.is_finite())
}

fn thinning_keeps_the_first_point_of_each_voxel(engine: &mut Engine) {
    for cloud in [0, 1, 9000].into_iter().flat_map(clouds) {
        let mut seen = HashSet::new();
        let voxel =
            |point: [f32; 3]| point.map(|x| format!("{}", (f64::from(x) / 0.013).floor() + 0.0));
        let expected = cloud
            .iter()
            .copied()
            .zip(0..)
            .filter(|(point, _)| is_finite(point) && seen.insert(voxel(*point)))
            .unzip();
        assert_eq!(parts(engine.thin(&cloud, 0.013)), expected);
    }
    let far = [[5e6, 0.0, 0.0], [5e6 + 1e-3, 0.0, 0.0], [5e6 + 0.011, 0.0, 0.0f64]];
    assert_eq!(
        engine.thin(&far, 0.01).unwrap().points.to_vec::<[f64; 3]>().unwrap(),
        [far[0], far[2]]
    );
}

fn brute_force(cloud: &[[f32; 3]], row: usize, k: usize) -> Vec<u32> {
    let gap = |other: &[f32; 3]| {
        [0, 1, 2].map(|axis| (other[axis] - cloud[row][axis]).powi(2)).iter().sum::<f32>()
    };
    let usable =
        cloud.iter().zip(0..).filter(|(other, _)| is_finite(other) && is_finite(&cloud[row]));
    let mut all: Vec<_> = usable.map(|(other, index)| (gap(other).to_bits(), index)).collect();
    all.sort_unstable();
    all.into_iter().map(|(_, index)| index).chain(std::iter::repeat(u32::MAX)).take(k).collect()
}

fn words(buffer: Result<Buffer>) -> Vec<u32> {
    let buffer = buffer.unwrap();
    buffer.to_vec().unwrap_or_else(|_| bytemuck::cast_vec(buffer.to_vec::<f32>().unwrap()))
}

fn neighbours_equal_a_brute_force_search(engine: &mut Engine) {
    for (count, k) in [
        (0, 5),
        (1, 1),
        (7, 30),
        (32, 32),
        (33, 60),
        (1025, 65),
        (1500, 256),
        (4100, 1),
        (9000, 30),
    ] {
        for (kind, cloud) in clouds(count).into_iter().enumerate() {
            let found = words(engine.neighbours(&cloud, k));
            assert_eq!(found.len(), count * k);
            for row in (0..count).filter(|row| row % (count / 200 + 1) == 0 || row % 53 == 4) {
                assert_eq!(
                    found[row * k..][..k],
                    brute_force(&cloud, row, k),
                    "cloud {kind} of {count}, row {row}"
                );
            }
            assert!(found == words(Engine::cpu().neighbours(&cloud, k)), "cloud {kind} of {count}");
            let normals = |engine: &mut Engine| words(engine.normals(&cloud, k, [0.0, 0.0, -1.0]));
            assert!(normals(engine) == normals(&mut Engine::cpu()), "cloud {kind} of {count}");
        }
    }
    let halves: Vec<_> = clouds(300)[0].iter().map(|point| point.map(f16::from_f32)).collect();
    let (floats, moved): (Vec<_>, Vec<_>) = halves
        .iter()
        .map(|point| (point.map(f32::from), point.map(|x| f64::from(x) + 4e6)))
        .unzip();
    assert_eq!(words(engine.neighbours(&halves, 9)), words(engine.neighbours(&floats, 9)));
    assert_eq!(words(engine.neighbours(&moved, 9)), words(engine.neighbours(&floats, 9)));
}

fn normals_are_right_on_planes_and_ignore_holes(engine: &mut Engine) {
    let random = &mut Random::new(1);
    let axes = (0..3)
        .map(|first| [0, 1, 2].map(|row| [0, 1, 2].map(|k| f64::from((row + first) % 3 == k))));
    for (number, rows) in axes.chain((0..20).map(|_| random.rotation())).enumerate() {
        let (step, side) =
            ([0.01, 1e-5, 300.0][number % 3], if number % 2 == 0 { 1.0 } else { -1.0 });
        let plane: Vec<_> = (0..400)
            .map(|i| apply(&rows, [f64::from(i % 20) * step, f64::from(i / 20) * step * 0.5, 0.0]))
            .collect();
        let facing = apply(&rows, [0.0, 0.0, side]);
        let mut normals = |cloud: &[[f64; 3]]| {
            engine
                .normals(cloud, 12, facing.map(|x| x * step))
                .unwrap()
                .to_vec::<[f32; 3]>()
                .unwrap()
        };
        for normal in normals(&plane).into_iter().map(|normal| normal.map(f64::from)) {
            assert!(
                degrees_between(normal, facing) < 0.001 && (dot(normal, normal) - 1.0).abs() < 1e-6,
                "{number}: {normal:?}"
            );
        }
    }
    let rows = random.rotation();
    let block = random.block(500, [0.2, 0.1, 0.02], &rows);
    let holed: Vec<_> = block.iter().flat_map(|&point| [[f32::NAN, 0.0, 0.0], point]).collect();
    let [plain, holed] = [&block, &holed]
        .map(|cloud| engine.normals(cloud, 30, [0.0; 3]).unwrap().to_vec::<[f32; 3]>().unwrap());
    assert_eq!(holed, plain.iter().flat_map(|&normal| [[0.0; 3], normal]).collect::<Vec<_>>());
    let line: Vec<_> = (0..9).map(|i| [1.0, 2.0, 0.5].map(|x| x * i as f32)).collect();
    assert_eq!(words(engine.normals(&line, 5, [0.0; 3])), [0; 27]);
}

fn random_pairs_are_uniform_and_the_same_everywhere(engine: &mut Engine) {
    let (pairs, mut counts) = (words(engine.random_pairs(7, 42_000, 3)), [[0f64; 7]; 7]);
    assert!(
        pairs == words(Engine::cpu().random_pairs(7, 42_000, 3))
            && pairs != words(engine.random_pairs(7, 42_000, 4))
    );
    pairs.chunks(2).for_each(|pair| counts[pair[0] as usize][pair[1] as usize] += 1.0);
    for (i, j) in (0..49).map(|cell| (cell / 7, cell % 7)) {
        assert!(
            if i == j { counts[i][j] == 0.0 } else { (counts[i][j] - 1000.0).abs() < 130.0 },
            "{counts:?}"
        );
    }
    assert_eq!(engine.random_pairs(0, 0, 0).unwrap().shape(), [0, 2]);
}
