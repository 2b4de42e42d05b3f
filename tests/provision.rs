//! `scripts/provision.py`, with a stand-in for py-rattler.

mod common;

use common::{Output, Sandbox, project, run};

/// Like the real one now and then, it crashes when the interpreter shuts down.
const RATTLER: &str = r#"
import atexit, os, types

atexit.register(os.abort)
VirtualPackage = types.SimpleNamespace(detect=list)

async def solve(channels, specs, virtual_packages):
    return specs

async def install(records, prefix, show_progress):
    os.makedirs(prefix)
    assert "broken" not in records
"#;

const ENSURE: &str = "
import pathlib, sys, provision
provision.TOOLS, provision.PYTHON = pathlib.Path('tools'), sys.executable
provision.ensure('set', sys.argv[1:], provision.install_conda)
";

fn ensure(sandbox: &Sandbox, spec: &str) -> Output {
    sandbox.write("rattler/__init__.py", RATTLER);
    sandbox.write("rattler/package_streaming.py", "download_to_path = None\n");
    let folders = std::env::join_paths([project("scripts"), sandbox.path("")]).unwrap();
    let mut python = sandbox.command("python3");
    run(python.args(["-B", "-c", ENSURE, spec]).env("PYTHONPATH", folders))
}

#[test]
fn a_finished_install_counts_though_shutting_down_would_crash() {
    let sandbox = Sandbox::new();
    assert_eq!(ensure(&sandbox, "tool").expect_code(0).stderr, "installing set: tool\n");
    assert_eq!(ensure(&sandbox, "tool").expect_code(0).stderr, "");
}

#[test]
fn a_failed_install_fails_and_is_tried_again() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        assert!(ensure(&sandbox, "broken").expect_code(1).stderr.starts_with("installing set"));
    }
}
