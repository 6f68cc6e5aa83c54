//! `write_ply`.

use half::f16;
use ndarray::{Array2, s};
use rotvote::DType;
use rotvote::io::{Ply, read_cloud, write_ply};

use crate::rows;
use crate::samples::little;

#[test]
fn what_is_written_is_read_back() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.ply");
    let map = Array2::from_shape_fn((4, 6), |(i, j)| 5e6 + 0.001 * (10 * i + j) as f64);
    let normals = [[f16::ONE, f16::ZERO, f16::NEG_INFINITY]; 4];
    let ply = Ply::new(map.slice(s![..;-1, ..3])).normals(&normals).labels(&[0u8, 1, 2, 255]);
    write_ply(&path, &ply).unwrap();
    let cloud = read_cloud(&path).unwrap();
    assert_eq!(Array2::from(rows(&cloud.points)), map.slice(s![..;-1, ..3]));
    let normals = cloud.normals.unwrap().to_vec::<[f32; 3]>().unwrap();
    assert_eq!(normals, [[1.0, 0.0, f32::NEG_INFINITY]; 4]);
    assert_eq!(std::fs::read(&path).unwrap().last(), Some(&255));

    write_ply(&path, &Ply::new(&[[0f32; 3]; 0])).unwrap();
    let points = read_cloud(&path).unwrap().points;
    assert_eq!((points.shape(), points.dtype()), (&[0, 3][..], DType::F32));
}

#[test]
fn the_bytes_are_those_of_binary_little_endian_ply() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.ply");
    write_ply(&path, &Ply::new(&[1f32, 2.0, 3.0]).labels(&[0x0102_0304u32])).unwrap();
    let header = "ply\nformat binary_little_endian 1.0\nelement vertex 1\nproperty float x\n\
                  property float y\nproperty float z\nproperty uint label\nend_header\n";
    let expected = [header.as_bytes(), &little(&[1.0, 2.0, 3.0]), &[4, 3, 2, 1]].concat();
    assert_eq!(std::fs::read(&path).unwrap(), expected);
}

#[test]
fn a_bad_array_is_named_and_the_old_file_stays() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.ply");
    let good = Ply::new(&[[1f32; 3]; 2]);
    write_ply(&path, &good).unwrap();
    for (ply, words) in [
        (Ply::new(&[[0f32; 2]; 2]), "points: shape [2, 2]"),
        (good.normals(&[[0f32; 3]]), "normals: 1 rows; expected 2"),
        (good.labels(&[0u8]), "labels: 1 rows; expected 2"),
        (good.labels(&[0i64; 2]), "labels: elements of type i64; expected u8 or u32"),
    ] {
        let message = write_ply(&path, &ply).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    assert_eq!(rows(&read_cloud(&path).unwrap().points), [[1.0; 3]; 2]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
