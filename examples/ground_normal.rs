//! Finds the ground, or the table top, in a cloud file.
//!
//!     cargo run --release --example ground_normal -- scan.bin

use std::process::ExitCode;

use rotvote::{Engine, Found, Plane, PlaneOptions};

fn ground(path: &std::ffi::OsStr) -> rotvote::Result<Found<Plane>> {
    let cloud = rotvote::io::read_cloud(path)?;
    Engine::auto()?.plane(&cloud, &PlaneOptions::default())
}

fn main() -> ExitCode {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: ground_normal CLOUD");
        return ExitCode::from(2);
    };
    match ground(&path).map(|found| found.best().copied()) {
        Ok(Some(plane)) => {
            println!("normal {:.4?}, {:.3} m from the sensor", plane.normal, plane.offset);
            if plane.ambiguous {
                println!("another plane has about as many votes");
            }
            ExitCode::SUCCESS
        }
        Ok(None) => {
            eprintln!("no plane found");
            ExitCode::from(3)
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
