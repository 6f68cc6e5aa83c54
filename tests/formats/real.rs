//! Files that other programs wrote.

use rotvote::DType;
use rotvote::io::read_cloud;

use crate::common::{data, json, vector};
use crate::{rows, triangles};

#[test]
fn every_file_has_the_counts_and_bounds_that_other_readers_find() {
    let Some(folder) = data("formats") else { return };
    let cases = json(folder.join("expected.json"));
    let cases = cases.as_array().unwrap();
    assert_eq!(cases.len() + 1, folder.read_dir().unwrap().count());
    for case in cases {
        let name = case["file"].as_str().unwrap();
        let mut points = rows(&read_cloud(folder.join(name)).unwrap().points);
        assert_eq!(case["points"], points.len(), "{name}");
        points.retain(|point| point.iter().all(|x| x.is_finite()));
        assert_eq!(case["finite"], points.len(), "{name}");
        for (key, pick) in [("min", f64::min as fn(f64, f64) -> f64), ("max", f64::max)] {
            let bound = points.iter().copied().reduce(|a, b| [0, 1, 2].map(|k| pick(a[k], b[k])));
            assert_eq!(bound.is_none(), case[key].is_null(), "{name}");
            let Some(bound) = bound else { continue };
            // serde_json's own parsing can be a last digit off.
            for (found, expected) in bound.into_iter().zip(vector(&case[key])) {
                assert!((found - expected).abs() <= 1e-15 * expected.abs(), "{name}: {bound:?}");
            }
        }
    }
}

#[test]
fn precision_normals_and_faces_are_as_the_files_declare() {
    let Some(folder) = data("formats") else { return };
    for (name, dtype, has_normals, count) in [
        ("blender_ascii_quads.ply", DType::F32, true, 12),
        ("blender_binary_empty.ply", DType::F32, true, 0),
        ("binary_normals_colors.ply", DType::F32, true, 8),
        ("binary_big_endian.ply", DType::F32, false, 1000),
        ("negative_indices.obj", DType::F64, false, 12),
        ("binary.stl", DType::F32, false, 894),
        ("ascii.stl", DType::F64, false, 8),
        ("cloudcompare_utm.xyz", DType::F64, false, 0),
    ] {
        let cloud = read_cloud(folder.join(name)).unwrap();
        let found = (cloud.points.dtype(), cloud.normals.is_some(), triangles(&cloud).len());
        assert_eq!(found, (dtype, has_normals, count), "{name}");
    }
    let [big, little] = ["binary_big_endian.ply", "meshlab_binary_textured.ply"]
        .map(|name| read_cloud(folder.join(name)).unwrap());
    assert_eq!((rows(&big.points), triangles(&big)), (rows(&little.points), triangles(&little)));
}

#[test]
fn the_models_of_the_scans_are_read() {
    let Some(folder) = data("scans/models") else { return };
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let bytes = std::fs::read(&path).unwrap();
        let header = String::from_utf8_lossy(&bytes[..1000]);
        let declared = |element| {
            let count = header.lines().find_map(|line| line.strip_prefix(element));
            count.map_or(0, |count| count.parse::<usize>().unwrap())
        };
        let cloud = read_cloud(&path).unwrap();
        let points = rows(&cloud.points);
        assert_eq!(points.len(), declared("element vertex "), "{path:?}");
        assert_eq!(triangles(&cloud).len(), declared("element face "), "{path:?}");
        assert_eq!(cloud.normals.is_some(), header.contains("float nx"), "{path:?}");
        assert!(points.as_flattened().iter().all(|x| x.abs() < 1e3), "{path:?}");
    }
}
