//! The `rotvote` command as a function, which the binary and the Python package both call.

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

use std::ffi::OsString;
use std::io::{ErrorKind, Write};

use args::{Args, Command};

const FAILED: u8 = 1;
const NO_CONSENSUS: u8 = 3;

type Fallible<T> = Result<T, Box<dyn std::error::Error>>;

/// What a command prints on standard output, and its exit status.
struct Outcome {
    text: String,
    status: u8,
}

fn dispatch(command: &Command) -> Fallible<Outcome> {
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

/// Runs the command line, whose first word is the program's name, and returns the exit status: 0 when done, 1 for
/// an error, 2 for misuse and 3 for no consensus. It prints as the command does, and never ends the process.
///
/// ```
/// assert_eq!(rotvote::cli::run(["rotvote", "--version"]), 0);
/// ```
pub fn run(words: impl IntoIterator<Item = impl Into<OsString>>) -> u8 {
    run_words(words.into_iter().map(Into::into).collect())
}

fn run_words(words: Vec<OsString>) -> u8 {
    let args = match Args::checked(words) {
        Ok(args) => args,
        Err(usage) => {
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let mut out = std::io::stdout();
    let failure = match dispatch(&args.command) {
        Ok(Outcome { text, status }) => {
            match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
                Err(error) if error.kind() != ErrorKind::BrokenPipe => error.to_string(),
                _ => return status,
            }
        }
        Err(error) => error.to_string(),
    };
    tell(&format!("error: {failure}"));
    FAILED
}

/// A message on standard error. Unlike `eprintln!`, it does not panic if that is closed.
fn tell(message: &str) {
    let _ = writeln!(std::io::stderr(), "{message}");
}
