//! Reading clouds and meshes, and writing PLY.

#[path = "../common/mod.rs"]
mod common;
mod damage;
#[cfg(feature = "cli")]
mod info;
mod meshes;
mod real;
mod samples;
mod tables;
mod writing;

use rotvote::io::{Cloud, read_cloud};
use rotvote::{Buffer, DType, Result};

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Cloud> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    read_cloud(folder.path().join(name))
}

fn rows(buffer: &Buffer) -> Vec<[f64; 3]> {
    match buffer.dtype() {
        DType::F32 => {
            buffer.to_vec::<[f32; 3]>().unwrap().iter().map(|row| row.map(f64::from)).collect()
        }
        _ => buffer.to_vec().unwrap(),
    }
}

fn triangles(cloud: &Cloud) -> Vec<[u32; 3]> {
    cloud.triangles.as_ref().map_or(Vec::new(), |triangles| triangles.to_vec().unwrap())
}

#[track_caller]
fn assert_refused(name: &str, bytes: impl AsRef<[u8]>, words: &str) {
    let shown = String::from_utf8_lossy(bytes.as_ref()).into_owned();
    let message = read(name, bytes).expect_err(&shown).to_string();
    assert!(message.contains(name) && message.contains(words), "{message}\nlacks: {words}");
}
