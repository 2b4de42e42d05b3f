use std::process::ExitCode;

/// Reading YAML makes many small allocations, on which the system's allocator spends a fifth of a run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    rapids_recipegen::run(std::env::args_os())
}
