//! The `rotvote` command.

fn main() -> std::process::ExitCode {
    rotvote::cli::run(std::env::args_os()).into()
}
