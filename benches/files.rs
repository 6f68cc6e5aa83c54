//! How fast `read_cloud` is, in megabytes of file a second, from the page cache and on one thread.
//!
//! `cargo bench --bench files` times a generated mesh in every format, and `-- FILE...` your own.

#[path = "../tests/common/mod.rs"]
mod common;
#[path = "../tests/formats/samples.rs"]
mod samples;

use std::path::Path;
use std::time::{Duration, Instant};

use rotvote::io::read_cloud;
use samples::{BINARY, Mesh, TEXT};

fn main() {
    let files: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    if !files.is_empty() {
        return files.iter().for_each(|file| time(Path::new(file)));
    }
    let (folder, mut random) = (tempfile::tempdir().unwrap(), common::Random::new(0));
    // A depth frame's worth of points, and so many that every buffer is fresh from the system.
    for (samples, side) in [(&BINARY[..], 550), (&BINARY[..], 2000), (&TEXT[..], 550)] {
        println!("{} points", side * side);
        let mesh = Mesh::sheet(side, || random.unit());
        for (name, write) in samples {
            let path = folder.path().join(name);
            std::fs::write(&path, write(&mesh)).unwrap();
            time(&path);
            std::fs::remove_file(path).unwrap();
        }
    }
}

fn time(path: &Path) {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 7 || start.elapsed() < Duration::from_millis(500) {
        let call = Instant::now();
        std::hint::black_box(read_cloud(path).unwrap());
        times.push(call.elapsed().as_secs_f64());
    }
    let (name, median) = (path.file_name().unwrap().to_string_lossy(), common::median(times));
    let megabytes = path.metadata().unwrap().len() as f64 / 1e6;
    let (milliseconds, speed) = (1e3 * median, megabytes / median);
    println!("  {name:<28} {megabytes:>7.2} MB {milliseconds:>8.2} ms {speed:>7.0} MB/s");
}
