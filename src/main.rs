use std::process::ExitCode;

fn main() -> ExitCode {
    rapids_recipegen::run(std::env::args_os())
}
