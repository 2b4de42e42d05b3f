//! Each way to install the tool gives one that works away from this repository.
//!
//! All of them build in one target folder, so the dependencies are compiled once.

mod common;

use std::path::Path;
use std::process::Command;

use common::{Output, Sandbox, project, run, shipped_manifest, tool};

fn command(sandbox: &Sandbox, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = sandbox.command(program);
    command
        .env("CARGO_TARGET_DIR", project("target/install"))
        .env("PRE_COMMIT_HOME", sandbox.path("hooks"));
    // What is tested is the packaging, so the build may be a quick one.
    command.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0").env("CARGO_PROFILE_RELEASE_LTO", "off");
    command
}

fn commit_all(sandbox: &Sandbox, folder: &str) {
    let script = "git init -q && git add -A && git -c user.name=test -c user.email=test@example.org -c commit.gpgsign=false commit -qm test";
    run(sandbox.command("sh").args(["-c", script]).current_dir(sandbox.path(folder)))
        .expect_code(0);
}

/// A sandbox with the files of this repository, as they now are, committed in `source`.
fn with_source() -> Sandbox {
    let sandbox = Sandbox::with_manifest(&shipped_manifest());
    let listed = run(Command::new("git")
        .args(["ls-files", "--cached", "--others", "--exclude-standard"])
        .current_dir(project("")));
    for path in listed.expect_code(0).stdout.lines().filter(|path| project(path).is_file()) {
        sandbox.write(&format!("source/{path}"), std::fs::read(project(path)).unwrap());
    }
    commit_all(&sandbox, "source");
    sandbox
}

fn assert_renders_the_fleet(sandbox: &Sandbox, installed: &Path) {
    std::fs::remove_dir_all(sandbox.path("source")).unwrap();
    run(sandbox.command(installed).arg("render")).expect_code(0);
    sandbox.recipegen("render --check").expect_code(0);
}

fn pip_install(sandbox: &Sandbox, what: &str) {
    run(sandbox.command("python3").args(["-m", "venv", "venv"])).expect_code(0);
    run(command(sandbox, sandbox.path("venv/bin/pip")).args(["install", "--no-cache-dir", what]))
        .expect_code(0);
    assert_renders_the_fleet(sandbox, &sandbox.path("venv/bin/rapids-recipegen"));
}

/// The tests take turns, since they would overwrite each other's binary.
fn take_turn() -> std::fs::File {
    let lock = std::fs::File::create(tool("").join("install.lock")).unwrap();
    lock.lock().unwrap();
    lock
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn cargo_installs_from_git() {
    let (_turn, sandbox) = (take_turn(), with_source());
    let url = format!("file://{}", sandbox.path("source").display());
    run(command(&sandbox, "cargo").args([
        "install",
        "--locked",
        "--root",
        "prefix",
        "--git",
        &url,
        "rapids-recipegen",
    ]))
    .expect_code(0);
    assert_renders_the_fleet(&sandbox, &sandbox.path("prefix/bin/rapids-recipegen"));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn pip_installs_from_git() {
    let (_turn, sandbox) = (take_turn(), with_source());
    pip_install(&sandbox, &format!("git+file://{}", sandbox.path("source").display()));
}

/// Runs the action's steps as a runner would, with these inputs over its defaults.
fn run_action(sandbox: &Sandbox, inputs: &[(&str, &str)]) -> Output {
    let action: serde_yaml::Value =
        serde_yaml::from_str(&std::fs::read_to_string(project("action.yml")).unwrap()).unwrap();
    let input = |expression: &str| {
        let name = expression.strip_prefix("${{ inputs.").unwrap().strip_suffix(" }}").unwrap();
        inputs
            .iter()
            .find(|(given, _)| *given == name)
            .map_or(action["inputs"][name]["default"].as_str().unwrap(), |(_, value)| value)
    };
    sandbox.write("path", "");
    let outputs = action["runs"]["steps"].as_sequence().unwrap().iter().map(|step| {
        let mut bash = command(sandbox, "bash");
        bash.args(["-eo", "pipefail", "-c", step["run"].as_str().unwrap()]);
        bash.env("RUNNER_TEMP", sandbox.path("runner")).env("GITHUB_PATH", sandbox.path("path"));
        bash.env("PATH", sandbox.read("path").replace('\n', ":") + &std::env::var("PATH").unwrap());
        let variables = step["env"].as_mapping().unwrap().iter();
        run(bash.envs(
            variables.map(|(name, value)| (name.as_str().unwrap(), input(value.as_str().unwrap()))),
        ))
    });
    outputs
        .reduce(|earlier, next| {
            earlier.expect_code(0);
            next
        })
        .unwrap()
}

/// The example's `relay` as a checkout that is up to date, with the manifest above it.
fn example_checkout(sandbox: &Sandbox) {
    sandbox.copy("examples/fleet", "fleet");
    sandbox.recipegen("-m fleet/repos.yaml render --workspace fleet").expect_code(0);
    commit_all(sandbox, "fleet/relay");
}

fn drift(sandbox: &Sandbox) {
    sandbox.edit(
        "fleet/relay/python/librelay/librelay/load.py",
        "_PREFERENCE = \"wheel\"",
        "_PREFERENCE = \"system\"",
    );
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_built_wheel_installs_and_serves_the_action() {
    let (_turn, sandbox) = (take_turn(), with_source());
    let mut maturin = command(&sandbox, tool("venv/bin/maturin"));
    run(maturin
        .args(["build", "--release", "--out", "../dist"])
        .current_dir(sandbox.path("source")))
    .expect_code(0);
    let wheel = std::fs::read_dir(sandbox.path("dist"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .display()
        .to_string();
    pip_install(&sandbox, &wheel);

    example_checkout(&sandbox);
    let inputs =
        [("wheel", &*wheel), ("manifest", "fleet/repos.yaml"), ("checkout", "fleet/relay")];
    run_action(&sandbox, &inputs).expect_code(0);
    drift(&sandbox);
    let annotated = run_action(&sandbox, &inputs).expect_code(1).stdout;
    assert!(
        annotated.contains("::error file=fleet/relay/python/librelay/librelay/load.py,line="),
        "{annotated}"
    );
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn pre_commit_runs_both_hooks_and_fails_on_drift() {
    let (_turn, sandbox) = (take_turn(), with_source());
    example_checkout(&sandbox);
    let try_repo = || {
        let mut pre_commit = command(&sandbox, tool("venv/bin/pre-commit"));
        run(pre_commit
            .arg("try-repo")
            .arg(sandbox.path("source"))
            .arg("--all-files")
            .current_dir(sandbox.path("fleet/relay")))
    };
    assert_eq!(try_repo().expect_code(0).stdout.matches("Passed").count(), 2);
    drift(&sandbox);
    let failed = try_repo().expect_code(1).stdout;
    assert!(
        failed.contains("+_PREFERENCE = \"wheel\"") && failed.matches("Passed").count() == 1,
        "{failed}"
    );
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_workflows_pass_actionlint() {
    let mut actionlint = Command::new(tool("forge/bin/actionlint"));
    let workflows =
        std::fs::read_dir(project(".github/workflows")).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(run(actionlint.args(workflows).current_dir(project(""))).expect_code(0).stdout, "");
}
