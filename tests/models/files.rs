//! Saved models.

use std::path::{Path, PathBuf};

use rotvote::io::{Ply, read_model, write_model, write_ply};
use rotvote::{Model, ModelOptions, Result, Symmetries};

use crate::common::Random;
use crate::common::parts::{Mesh, Part, pose};
use crate::{assert_says, found, miss};

/// Format version 1 of [`crank`]. Every release must open it, so it is never written again.
fn sample() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/crank-v1.rvm")
}

/// A half turn about z leaves it as it was.
fn crank() -> Mesh {
    let arm = Mesh::cuboid([0.012, 0.04, 0.012]);
    Mesh::cuboid([0.16, 0.012, 0.012])
        .and(&arm, pose([0.0; 3], [0.074, 0.02, 0.006]))
        .and(&arm, pose([0.0; 3], [-0.074, -0.02, 0.006]))
}

fn read(bytes: &[u8]) -> Result<Model> {
    let file = tempfile::Builder::new().suffix(".rvm").tempfile().unwrap();
    std::fs::write(&file, bytes).unwrap();
    read_model(&file, &ModelOptions::default())
}

#[test]
fn the_committed_sample_opens_whole() {
    let model = read_model(sample(), &ModelOptions::default()).unwrap();
    approx::assert_abs_diff_eq!(&model.size()[..], &[0.16, 0.08, 0.018][..], epsilon = 1e-9);
    let half_turn = pose([0.0, 0.0, 180.0], [0.0; 3]);
    approx::assert_abs_diff_eq!(
        model.symmetries().matrices().as_flattened().as_flattened(),
        half_turn.as_flattened(),
        epsilon = 1e-4
    );
    assert!(miss(&crank(), &model) < 0.001);
}

#[test]
fn a_saved_model_gives_the_same_poses_under_any_name() {
    let (folder, options) = (tempfile::tempdir().unwrap(), ModelOptions::default());
    for (name, mesh) in [("can.rvm", Mesh::cylinder(0.03, 0.08, 64)), ("crank.ply", crank())] {
        let (Part { mesh, model }, path) = (Part::new(mesh), folder.path().join(name));
        write_model(&path, &model).unwrap();
        let loaded = read_model(&path, &options).unwrap();
        assert_eq!(
            (found(&mesh, &loaded), loaded.symmetries()),
            (found(&mesh, &model), model.symmetries())
        );
        assert_says(read_model(&path, &options.clone().unit(0.001)), "in metres already");
        assert_eq!(
            read_model(&path, &options.clone().symmetries(Symmetries::default()))
                .unwrap()
                .symmetries(),
            &Symmetries::default()
        );
    }
}

#[test]
fn a_file_with_no_faces_is_a_cloud() {
    let (folder, part) = (tempfile::tempdir().unwrap(), Part::new(Mesh::bracket()));
    let path = folder.path().join("cloud.ply");
    write_ply(&path, &Ply::new(&part.skin(20_000, &mut Random::new(1)))).unwrap();
    assert!(miss(&part.mesh, &read_model(&path, &ModelOptions::default()).unwrap()) < 0.001);
}

#[test]
fn damaged_and_newer_files_are_refused() {
    let (bytes, random) = (std::fs::read(sample()).unwrap(), &mut Random::new(1));
    let changed = |at: usize, new: &[u8]| [&bytes[..at], new, &bytes[at + new.len()..]].concat();
    assert_says(read(&changed(16, &[2])), "format version 2");
    assert_says(read(&changed(20, &[255; 12])), "header promises");
    assert_says(read(&changed(5000, &[!bytes[5000]])), "checksum");
    assert_says(read(&[&bytes[..14], &bytes[15..]].concat()), "start is damaged");
    for length in (0..40).chain([bytes.len() / 2, bytes.len() - 1]) {
        assert_says(read(&bytes[..length]), if length < 16 { "not a saved" } else { "truncated" });
    }
    for at in (0..300).chain((0..100).map(|_| random.below(bytes.len()))) {
        assert!(read(&changed(at, &[bytes[at] ^ 1 << (at % 8)])).is_err(), "byte {at}");
    }
    // With the checksum made good: the diameter, a symmetry, and a sample.
    for (at, new) in [
        (104, &[0; 8][..]),
        (112, &9f64.to_le_bytes()),
        (208, &1e9f32.to_le_bytes()),
        (220, &f32::NAN.to_le_bytes()),
    ] {
        let body = &changed(at, new)[..bytes.len() - 4];
        assert_says(
            read(&[body, &crc32fast::hash(body).to_le_bytes()].concat()),
            "numbers that no model has",
        );
    }
}

#[test]
fn bytes_are_the_file() {
    let bytes = std::fs::read(sample()).unwrap();
    assert!(Model::from_bytes(&bytes).unwrap().to_bytes() == bytes);
    assert_says(Model::from_bytes(&bytes[..100]), "truncated");
}
