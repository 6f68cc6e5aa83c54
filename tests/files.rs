//! Reading and writing NPY and KITTI files.

mod common;

use std::fs;

use half::f16;
use ndarray::{Array3, ArrayD, s};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rotvote::io::{read_cloud, read_npy, write_npy};
use rotvote::{Buffer, Result};

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let header = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

fn floats(values: impl IntoIterator<Item = u8>) -> Vec<u8> {
    values.into_iter().flat_map(|value| f32::from(value).to_le_bytes()).collect()
}

fn cloud(name: &str, bytes: &[u8]) -> Result<Buffer> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    read_cloud(folder.path().join(name)).map(|cloud| cloud.points)
}

const TWO_POINTS: [[f32; 3]; 2] = [[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]];

#[test]
fn every_spelling_of_a_cloud_gives_the_same_points() {
    let big_endian: Vec<u8> = (0..6u8).flat_map(|value| f32::from(value).to_be_bytes()).collect();
    let fields = "[('i', '<u4'), ('Z', '<f4'), ('x', '<f4'), ('y', '<f4')]";
    for (name, bytes) in [
        ("plain.npy", npy("'<f4'", false, "(2, 3)", &floats(0..6))),
        ("misnamed.bin", npy("'<f4'", false, "(2, 3)", &floats(0..6))),
        ("fortran.npy", npy("'<f4'", true, "(2, 3)", &floats([0, 3, 1, 4, 2, 5]))),
        ("big.npy", npy("'>f4'", false, "(2, 3)", &big_endian)),
        ("batch.npy", npy("'<f4'", false, "(1, 2, 3)", &floats(0..6))),
        ("wide.npy", npy("'<f4'", false, "(2, 4)", &floats([0, 1, 2, 9, 3, 4, 5, 9]))),
        ("fields.npy", npy(fields, false, "(2,)", &floats([9, 2, 0, 1, 9, 5, 3, 4]))),
        ("SCAN.BIN", floats([0, 1, 2, 9, 3, 4, 5, 9])),
    ] {
        assert_eq!(
            cloud(name, &bytes).unwrap().to_vec::<[f32; 3]>().unwrap(),
            TWO_POINTS,
            "{name}"
        );
    }
    let map = [665_171.374_98, 5_648_298.096_676, 228.049_194f64];
    let bytes = npy("'<f8'", false, "(1, 3)", map.map(f64::to_le_bytes).as_flattened());
    assert_eq!(cloud("map.npy", &bytes).unwrap().to_vec::<f64>().unwrap(), map);
    assert_eq!(cloud("empty.bin", &[]).unwrap().shape(), [0, 3]);
    assert_eq!(cloud("empty.npy", &npy("'<f4'", false, "(0, 3)", &[])).unwrap().shape(), [0, 3]);
}

#[test]
fn a_bad_file_is_named_with_its_fault() {
    let nested = format!("{}'<f4'{}", "[".repeat(5000), "]".repeat(5000));
    for (name, bytes, words) in [
        ("a.npy", npy("'<f4'", false, "(2, 3)", &floats(0..5)), "truncated"),
        ("a.npy", npy("'<f4'", false, "(2, 3)", &floats(0..7)), "left over"),
        ("a.npy", npy("'<f8'", false, "(99999999999999, 3)", &floats(0..6)), "truncated"),
        ("a.npy", npy("'<f8'", true, "(4294967296, 4294967296, 3)", &[]), "truncated"),
        ("a.npy", npy("'<f4'", false, "(4294967296, 4294967296, 0, 3)", &[]), "shape"),
        ("a.npy", npy("'<f4'", false, "(3, 5)", &floats(0..15)), "transposed"),
        ("a.npy", npy("'<f4'", false, "(6,)", &floats(0..6)), "expected [n, 3]"),
        ("a.npy", npy("'<i4'", false, "(2, 3)", &floats(0..6)), "expected floats"),
        ("a.npy", npy("'|O'", false, "(2, 3)", &[]), "element type"),
        ("a.npy", npy("[('x', '<f4')]", false, "(1,)", &floats([1])), "x, y and z"),
        ("a.npy", npy(&nested, false, "(2, 3)", &[]), "nested"),
        ("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "truncated"),
        ("a.npy", b"0 1 2\n".to_vec(), "not an NPY file"),
        ("a.npz", b"PK\x03\x04".to_vec(), "zip archive"),
        ("a.bin", floats(0..6), "KITTI"),
        ("a.dat", floats(0..8), "format is not known"),
    ] {
        let message = cloud(name, &bytes).unwrap_err().to_string();
        assert!(message.contains(name) && message.contains(words), "{message}");
    }
    let folder = tempfile::tempdir().unwrap();
    assert!(read_npy(folder.path()).unwrap_err().to_string().contains("not a regular file"));
    assert!(
        read_npy(folder.path().join("absent.npy")).unwrap_err().to_string().contains("absent.npy")
    );
}

#[test]
fn what_is_written_is_read_back_by_us_and_by_ndarray_npy() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    let whole = Array3::from_shape_fn((4, 3, 5), |(i, j, k)| (100 * i + 10 * j + k) as i64 - 50);
    let array = whole.slice(s![..;-1, .., 1..;2]).into_dyn();
    write_npy(&path, &array).unwrap();
    assert_eq!(ndarray_npy::read_npy::<_, ArrayD<i64>>(&path).unwrap(), array);

    // ndarray-npy writes a transposed array in Fortran order.
    ndarray_npy::write_npy(&path, &whole.t()).unwrap();
    assert_eq!(ArrayD::<i64>::try_from(&read_npy(&path).unwrap()).unwrap(), whole.t().into_dyn());

    write_npy(&path, &[f16::ONE, f16::MAX]).unwrap();
    assert_eq!(read_npy(&path).unwrap().to_vec::<f16>().unwrap(), [f16::ONE, f16::MAX]);
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.npy");
    write_npy(&path, &[7u32]).unwrap();
    assert!(write_npy(&path, &[half::bf16::ONE]).is_err());
    assert!(write_npy(folder.path(), &[1u32]).is_err());
    assert!(write_npy(folder.path().join("absent/out.npy"), &[1u32]).is_err());
    assert_eq!(read_npy(&path).unwrap().to_vec::<u32>().unwrap(), [7]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_structured_cloud_from_another_tool_is_read() {
    let Some(path) = common::data("formats/pyntcloud.npy") else { return };
    let points = read_cloud(path).unwrap().points.to_vec::<[f32; 3]>().unwrap();
    assert_eq!(points.len(), 6);
    assert!(points.as_flattened().iter().all(|x| (0.0..=1.0).contains(x)));
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_file_is_an_error_or_a_cloud_no_larger_than_itself(
        structured: bool,
        edits in prop::collection::vec((0usize..110, prop::sample::select(b"0139(),'[]<>|fuV \xff\x00".to_vec())), 1..4),
        cut in prop::option::weighted(0.2, 0usize..140),
    ) {
        let mut bytes = match structured {
            true => npy("[('x', '<f4'), ('y', '<f4'), ('z', '<f4')]", false, "(4,)", &floats(0..12)),
            false => npy("'<f4'", true, "(4, 3)", &floats(0..12)),
        };
        edits.into_iter().for_each(|(at, byte)| bytes[at] = byte);
        bytes.truncate(cut.unwrap_or(usize::MAX));
        if let Ok(points) = cloud("a.npy", &bytes) {
            prop_assert_eq!(points.shape()[1], 3);
            prop_assert!(points.shape()[0] * 3 * points.dtype().size() <= bytes.len());
        }
    }
}
