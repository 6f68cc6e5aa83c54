//! The `rotvote` command.

mod args;
mod boxes;
mod canvas;
mod doctor;
mod info;
mod jobs;
mod map;
mod overlay;
mod picture;
mod pose;
mod report;
mod scene;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use args::{Args, Command};

const FAILED: u8 = 1;
const NO_CONSENSUS: u8 = 3;

/// What a command prints on standard output, and its exit status.
struct Outcome {
    text: String,
    status: u8,
}

fn main() -> ExitCode {
    let outcome = match Args::checked().command {
        Command::Doctor(args) => Ok(doctor::run(&args)),
        Command::Info(args) => info::run(&args),
        Command::Direction(args) => jobs::direction(&args),
        Command::Plane(args) => jobs::plane(&args),
        Command::Rotation(args) => jobs::rotation(&args),
        Command::Pose(args) => pose::run(&args),
    };
    let failure = match outcome {
        Ok(Outcome { text, status }) => match std::io::stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => error.to_string(),
            _ => return status.into(),
        },
        Err(error) => error.to_string(),
    };
    tell(&format!("error: {failure}"));
    FAILED.into()
}

/// A message on standard error. Unlike `eprintln!`, it does not panic if that is closed.
fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
