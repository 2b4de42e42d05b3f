//! A copy of `examples/fleet`, and a look inside what is built from it.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::common::{BINARY, Output, Sandbox, run, tool};

/// What `cudaRuntimeGetVersion` answers in the toolkit that the example builds with.
pub const RUNTIME: u32 = 12090;

/// Builds take every core, so they take turns.
pub fn build_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The example, rendered after `change` has had its manifest.
pub fn rendered(change: impl Fn(&str) -> String) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("examples/fleet", "");
    sandbox.write("repos.yaml", change(&sandbox.read("repos.yaml")));
    sandbox.recipegen("render --workspace . --adopt").expect_code(0);
    sandbox
}

/// The files in `folder` that have this extension, in order.
pub fn artifacts(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|own| own == extension)).collect();
    paths.sort();
    paths
}

/// Whether an ELF file has the shared CUDA runtime in `DT_NEEDED`.
pub fn needs_cudart(sandbox: &Sandbox, file: &str) -> bool {
    let mut patchelf = sandbox.command(tool("venv/bin/patchelf"));
    let needed = run(patchelf.args(["--print-needed", file])).expect_code(0).stdout;
    needed.lines().any(|soname| soname == "libcudart.so.12")
}

/// Has librelay link the shared runtime behind the manifest's back.
pub fn mislink(sandbox: &Sandbox) {
    sandbox.edit("relay/CMakeLists.txt", "USE_STATIC ON", "USE_STATIC OFF");
}

/// Audits the conda packages or the wheels that have been built.
pub fn audit(sandbox: &Sandbox, folder: &str, extension: &str) -> Output {
    let built = artifacts(&sandbox.path(folder), extension);
    run(sandbox.command(BINARY).args(["audit", "--format", "json"]).args(built))
}

#[track_caller]
pub fn assert_librelay_is_caught(audit: Output) {
    let findings = audit.expect_code(1).findings("cudart-mismatch");
    assert_eq!(findings.len(), 1, "{findings:#?}");
    assert!(findings[0]["message"].as_str().unwrap().contains("lib/librelay.so"), "{findings:#?}");
}
