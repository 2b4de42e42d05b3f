//! Published packages, against the shipped manifest.

use std::path::PathBuf;
use std::process::Command;

use crate::common::{
    BINARY, Output, Sandbox, project, published_wheel, run, shipped_manifest, tool,
};
use crate::fixtures::{each, expect};

const LIBUCX: &str = "libucx-cu12==1.21.0";
const BUILD_FOLDER: &str = "warning build-rpath: /__w/ucx-wheels";

/// The folder that `download` fills, given as its last argument, on first use.
fn downloaded(name: &str, download: &mut Command) -> PathBuf {
    let folder = tool("").join(name);
    if !folder.exists() {
        let staging = tempfile::tempdir_in(tool("")).unwrap();
        run(download.arg(staging.path())).expect_code(0);
        std::fs::rename(staging.path(), &folder).unwrap();
    }
    folder
}

fn audit(sandbox: &Sandbox, artifacts: &[PathBuf]) -> Output {
    run(sandbox.command(BINARY).args(["audit", "--format", "json"]).args(artifacts))
}

fn shipped() -> Sandbox {
    Sandbox::with_manifest(&shipped_manifest())
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_published_wheels_are_as_declared() {
    let wheels = [
        ("rapids-logger==0.3.0", "rapids-logger", "none"),
        ("libkvikio-cu12==26.10.0", "libkvikio", "none"),
        ("librmm-cu12==26.10.0", "librmm", "static"),
        ("libraft-cu12==26.10.0", "libraft", "static"),
        ("libucxx-cu12==0.52.0", "libucxx", "static"),
        ("librapidsmpf-cu12==26.10.0", "librapidsmpf", "static"),
        (LIBUCX, "libucx", "dynamic"),
    ];
    let output = expect(
        audit(&shipped(), &wheels.map(|(requirement, ..)| published_wheel(requirement))),
        &[
            "note unused-link: libraft: `links` has nccl",
            "note unused-link: libucxx: `links` has librmm",
            BUILD_FOLDER,
            "warning mixed-cudart: the static one of librapidsmpf, librmm, libucxx",
        ],
    );
    assert_eq!(each(&output, "package"), wheels.map(|(_, package, _)| package));
    assert_eq!(each(&output, "cudart"), wheels.map(|(.., cudart)| cudart));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn published_extensions_have_routes_with_or_without_their_dependencies() {
    let extensions = ["ucxx-cu12==0.52.0", "rmm-cu12==26.10.0"].map(published_wheel);
    let libraries = ["libucxx-cu12==0.52.0", "librmm-cu12==26.10.0"].map(published_wheel);
    expect(audit(&shipped(), &extensions), &[]);
    let output = audit(&shipped(), &[extensions, libraries].concat());
    expect(output, &["note unused-link: libucxx: `links` has librmm"]);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn declaring_libucx_static_fails_and_names_the_plugin() {
    let (sandbox, wheel) = (shipped(), [published_wheel(LIBUCX)]);
    expect(audit(&sandbox, &wheel), &[BUILD_FOLDER]);
    sandbox.edit("repos.yaml", "cudart: dynamic  # in two plugins", "cudart: static  #");
    expect(audit(&sandbox, &wheel), &["error cudart-mismatch: libucm_cuda", BUILD_FOLDER]);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn aarch64_wheels_are_classified_alike() {
    let mut pip = Command::new(tool("venv/bin/pip"));
    pip.args(["download", "--no-deps", "--only-binary=:all:", "--platform=manylinux_2_28_aarch64"]);
    let folder = downloaded("wheels-aarch64", pip.args(["librmm-cu12==26.10.0", LIBUCX, "-d"]));
    let output = expect(audit(&shipped(), &[folder]), &[BUILD_FOLDER]);
    assert_eq!(each(&output, "cudart"), ["static", "dynamic"]);
    assert!(each(&output, "elf_files").iter().all(|files| files[0]["arch"] == "aarch64"));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn conda_forges_ucx_is_dynamic_and_does_not_install_the_runtime() {
    let mut python = Command::new(tool("venv/bin/python"));
    python.arg(project("scripts/conda_forge.py")).args(["download", "ucx=1.22.0"]);
    let folder = downloaded("ucx-1.22.0", &mut python);
    let output = expect(audit(&shipped(), &[folder]), &["warning missing-cudart: libucm_cuda"]);
    assert_eq!(each(&output, "package"), ["libucx"]);
    assert_eq!(each(&output, "cudart"), ["dynamic"]);
}
