//! The `rotvote` command.

mod args;
mod bop;
mod boxes;
mod canvas;
mod doctor;
mod info;
mod jobs;
mod json;
mod map;
mod model;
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

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// What a command prints on standard output, and its exit status.
struct Outcome {
    text: String,
    status: u8,
}

fn run(command: &Command) -> Fallible<Outcome> {
    Ok(match command {
        Command::Doctor(args) => doctor::run(args),
        Command::Info(args) => info::run(args)?,
        Command::Direction(args) => jobs::direction(args)?,
        Command::Plane(args) => jobs::plane(args)?,
        Command::Rotation(args) => jobs::rotation(args)?,
        Command::Pose(args) => pose::run(args)?,
        Command::Prepare(args) => model::prepare(args)?,
        Command::Bop(args) => bop::run(args)?,
    })
}

fn main() -> ExitCode {
    let failure = match run(&Args::checked().command) {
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
