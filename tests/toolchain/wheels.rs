//! pip builds the example's wheels, auditwheel repairs them, and the generated loaders load them.

use std::process::Command;

use crate::common::{Sandbox, run, tool};
use crate::example::{self, RUNTIME, artifacts, build_turn, needs_cudart};

const SITE: &str = "env/site";

/// A command that finds the provisioned tools, toolkit and third-party wheels.
pub fn with_tools(sandbox: &Sandbox, program: &str) -> Command {
    let inherited = std::env::var_os("PATH").unwrap();
    let path = [tool("venv/bin")].into_iter().chain(std::env::split_paths(&inherited));
    let mut command = sandbox.command("nice");
    command.env("PATH", std::env::join_paths(path).unwrap());
    command.env("CUDA_HOME", tool("cudart")).env("WHEELHOUSE", tool("wheelhouse")).arg(program);
    command
}

fn build(sandbox: &Sandbox) {
    let _turn = build_turn();
    run(&mut with_tools(sandbox, "./build-wheels.sh")).expect_code(0);
}

/// Makes an empty virtual environment in `env`, with its packages at `env/site`.
pub fn create_environment(sandbox: &Sandbox) {
    run(with_tools(sandbox, "python").args(["-m", "venv", "--without-pip", "env"])).expect_code(0);
    let version = std::fs::read_dir(sandbox.path("env/lib")).unwrap().next().unwrap().unwrap();
    std::os::unix::fs::symlink(version.path().join("site-packages"), sandbox.path(SITE)).unwrap();
}

/// `pip install` into that environment, without an index.
pub fn pip_install(sandbox: &Sandbox) -> Command {
    let mut pip = with_tools(sandbox, "pip");
    pip.args(["--python", "env/bin/python", "install", "--no-index", "-f", "dist", "-f"]);
    pip.arg(tool("wheelhouse"));
    pip
}

/// Runs a script under `-W error`, and gives its output, then the path of each library of `names`.
pub fn loaded(python: &mut Command, script: &str, names: &[&str]) -> Vec<String> {
    let script = format!(
        "{script}
import os
with open('/proc/self/maps') as maps:
    paths = {{os.path.relpath(line.split()[-1]) for line in maps}}
for name in {names:?}:
    print(*(path.split('site-packages/')[-1] for path in paths if f'/{{name}}.so' in path))"
    );
    let output = run(python.args(["-W", "error", "-c", &script])).expect_code(0);
    assert_eq!(output.stderr, "");
    output.stdout.lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_extension_imports_through_the_generated_loaders() {
    let sandbox = example::rendered(str::to_owned);
    build(&sandbox);
    assert_eq!(artifacts(&sandbox.path("dist"), "whl").len(), 3);
    assert_eq!(example::audit(&sandbox, "dist", "whl").expect_code(0).rules(), ["mixed-cudart"]);
    create_environment(&sandbox);
    run(pip_install(&sandbox).arg("pyrelay")).expect_code(0);

    let installed = sandbox.files(SITE).into_keys();
    assert_eq!(installed.filter(|path| path.contains(".libs/")).collect::<Vec<_>>(), [""; 0]);
    assert!(needs_cudart(&sandbox, &format!("{SITE}/libtransport/lib/libtransport_cuda.so")));
    assert!(!needs_cudart(&sandbox, &format!("{SITE}/librelay/lib/librelay.so")));

    // A second copy of librelay is on the library path throughout.
    std::fs::create_dir(sandbox.path("system")).unwrap();
    let installed = sandbox.path(&format!("{SITE}/librelay/lib/librelay.so"));
    std::fs::copy(installed, sandbox.path("system/librelay.so")).unwrap();
    let assert_uses = |relay: &str, prefer_system: &str, script: &str| {
        let mut python = sandbox.command(sandbox.path("env/bin/python"));
        python.env("LD_LIBRARY_PATH", sandbox.path("system"));
        python.env("RAPIDS_LIBRELAY_PREFER_SYSTEM_LIBRARY", prefer_system);
        let script = format!("import pyrelay; print(*pyrelay.runtime_versions())\n{script}");
        assert_eq!(
            loaded(&mut python, &script, &["librelay", "libtransport", "libcudart"]),
            [
                &format!("{RUNTIME} {RUNTIME}"),
                relay,
                "libtransport/lib/libtransport.so",
                "nvidia/cuda_runtime/lib/libcudart.so.12"
            ]
        );
    };
    assert_uses("librelay/lib/librelay.so", "", "");
    assert_uses("system/librelay.so", "1", "");

    let editable = ["--force-reinstall", "--no-deps", "-e", "relay/python/librelay"];
    run(pip_install(&sandbox).args(editable)).expect_code(0);
    let from_source = "import librelay; assert '/relay/python/' in librelay.load.__file__";
    assert_uses("librelay/lib/librelay.so", "", from_source);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_mislinked_wheel_fails_the_audit() {
    let sandbox = example::rendered(str::to_owned);
    example::mislink(&sandbox);
    build(&sandbox);
    example::assert_librelay_is_caught(example::audit(&sandbox, "dist", "whl"));
}
