//! Each way to install the tool gives one that works away from this repository.
//!
//! What is tested is the packaging, so the builds use the dev profile and the dependencies that
//! are already compiled. The crate is compiled at most twice: by cargo, and by pip for the rest.

mod common;
#[path = "common/runner.rs"]
mod runner;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use common::{Output, Sandbox, project, run, shipped_manifest, tool};
use runner::{inputs, read_yaml, run_steps, shell, with_example_origins};

/// A profile of its own gives the crate other file names than those that the other tests run.
const CARGO_CONFIG: &str =
    "[profile.dev.package.rapids-recipegen]\ndebug = false\nincremental = false\n";

/// A folder that is emptied once in each run. Its path stays the same, since cargo would keep the
/// build of each new git URL for ever.
static WORK: LazyLock<PathBuf> = LazyLock::new(|| {
    let work = Path::new(env!("CARGO_TARGET_TMPDIR")).join("install");
    _ = std::fs::remove_dir_all(&work);
    std::fs::create_dir_all(&work).unwrap();
    work
});

/// The URL of a git repository that holds the files of this one, as they are now.
static SOURCE: LazyLock<String> = LazyLock::new(|| {
    let (sandbox, source) = (Sandbox::new(), WORK.join("source"));
    let listed = run(Command::new("git")
        .args(["ls-files", "--cached", "--others", "--exclude-standard"])
        .current_dir(project("")));
    for path in listed.expect_code(0).stdout.lines().filter(|path| project(path).is_file()) {
        std::fs::create_dir_all(source.join(path).parent().unwrap()).unwrap();
        std::fs::copy(project(path), source.join(path)).unwrap();
    }
    let source = source.display();
    shell(&sandbox, &format!("cd '{source}' && git init -q && git add -A && git commit -qm test"));
    format!("file://{source}")
});

/// The wheel that pip builds from that URL, as it does for `pip install git+URL`.
static WHEEL: LazyLock<String> = LazyLock::new(|| {
    let (sandbox, dist) = (Sandbox::new(), WORK.join("dist"));
    let mut pip = builder(&sandbox, tool("venv/bin/pip"));
    pip.args(["wheel", "--no-deps", "--no-cache-dir", &format!("git+{}", *SOURCE), "--wheel-dir"])
        .arg(&dist);
    run(pip.env("MATURIN_PEP517_ARGS", "--profile dev")).expect_code(0);
    std::fs::read_dir(dist).unwrap().next().unwrap().unwrap().path().display().to_string()
});

/// A command whose cargo shares this test's compiled dependencies, but not its binary.
fn builder(sandbox: &Sandbox, program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    // pip builds in a folder below TMPDIR, where cargo finds this file.
    sandbox.write(".cargo/config.toml", CARGO_CONFIG);
    command.current_dir(sandbox.path("")).env("TMPDIR", sandbox.path(""));
    command.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    command.env("CARGO_TARGET_DIR", sandbox.path("target"));
    // cargo sets these for a test. Build scripts that watch them would run again.
    let is_for_tests = |name: &String| {
        ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.starts_with(start))
    };
    for name in std::env::vars().map(|(name, _)| name).filter(is_for_tests) {
        command.env_remove(name);
    }
    command
}

fn assert_works(installed: &Path) {
    let sandbox = Sandbox::with_manifest(&shipped_manifest());
    let recipegen = |arguments: &str| {
        run(sandbox.command(installed).args(arguments.split(' '))).expect_code(0);
    };
    recipegen("render");
    sandbox.recipegen("render --check").expect_code(0);

    sandbox.copy("examples/workspace", "");
    recipegen("bump pin numpy --floor 2.1");
    recipegen("render --workspace .");
    assert!(sandbox.read("mesh/dependencies.yaml").contains("numpy==2.1.*"));
    raise_scipy_cap(&sandbox, &["solver/pyproject.toml", SOLVER_RECIPE]);
    recipegen("sync --workspace .");
    assert!(sandbox.read("repos.yaml").contains("scipy: \">=1.13,<1.18\""));
}

/// The wheel brings uv along, though only the tool itself is put on the `PATH`.
fn assert_finds_its_own_uv(installed: &Path) {
    let sandbox = Sandbox::new();
    sandbox.copy("examples/workspace", "");
    let mut script = sandbox.command(project("scripts/local_index.py"));
    run(script.arg(project("examples/releases.txt")).arg(".")).expect_code(0);
    let mut solve = sandbox.command(installed);
    solve.args(["solve", "--only", "wheel", "--index", "./simple"]);
    run(solve.env("PATH", "").env("HOME", sandbox.path("home"))).expect_code(0);
}

const SOLVER_RECIPE: &str = "solver/conda/recipes/solver/meta.yaml";

fn raise_scipy_cap(sandbox: &Sandbox, files: &[&str]) {
    files.iter().for_each(|file| sandbox.edit(file, "<1.17", "<1.18"));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn cargo_installs_from_git() {
    let sandbox = Sandbox::new();
    let mut cargo = builder(&sandbox, "cargo");
    cargo.args(["install", "--locked", "--git", &SOURCE, "rapids-recipegen"]);
    run(cargo.args(["--root", "prefix", "--debug", "--config", ".cargo/config.toml"]))
        .expect_code(0);
    assert_works(&sandbox.path("prefix/bin/rapids-recipegen"));
}

/// Runs the action's steps with these inputs. Its first step installs the wheel, once in a sandbox.
fn run_action(sandbox: &Sandbox, given: &[(&str, &str)]) -> Output {
    let action = read_yaml("action.yml");
    let given = [given, &[("wheel", &**WHEEL)]].concat();
    let installed = sandbox.path("runner/rapids-recipegen/only");
    let was_installed = installed.exists();
    let steps = action["runs"]["steps"].as_sequence().unwrap().iter().skip(was_installed.into());
    let prepare = |bash: &mut Command| {
        bash.env("XDG_CACHE_HOME", sandbox.path("cache"));
        if was_installed {
            bash.env("PATH", format!("{}:{}", installed.display(), std::env::var("PATH").unwrap()));
        }
    };
    run_steps(sandbox, steps, prepare, inputs(&action["inputs"], &given))
}

fn manifest_url(sandbox: &Sandbox) -> String {
    format!("file://{}#main:repos.yaml", sandbox.path("origin/me/fleet").display())
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_wheel_built_from_git_installs_and_serves_the_action() {
    let sandbox = with_example_origins();
    let base = shell(&sandbox, "git -C origin/me/solver rev-parse HEAD");
    // As actions/checkout leaves it: in a subfolder, and without the base.
    shell(
        &sandbox,
        r#"git -C origin/me/solver commit -q --allow-empty -m next
        git clone -q --depth 1 "file://$PWD/origin/me/solver""#,
    );
    let url = manifest_url(&sandbox);
    let strict = [("manifest", "origin/me/fleet/repos.yaml"), ("checkout", "solver")];
    let recommended = [("manifest", &*url), ("checkout", "solver"), ("base", base.trim())];
    let without_manifest = [("manifest", ""), ("checkout", "solver"), ("strict", "true")];
    run_action(&sandbox, &strict).expect_code(0);
    assert_works(&sandbox.path("runner/rapids-recipegen/bin/rapids-recipegen"));
    assert_finds_its_own_uv(&sandbox.path("runner/rapids-recipegen/only/rapids-recipegen"));

    raise_scipy_cap(&sandbox, &["solver/pyproject.toml"]);
    for given in [&recommended, &without_manifest] {
        let annotated = run_action(&sandbox, given).expect_code(1).stdout;
        let annotation =
            "::warning file=conda/recipes/solver/meta.yaml,line=29,title=spec-mismatch";
        assert!(annotated.contains(annotation), "{annotated}");
    }

    raise_scipy_cap(&sandbox, &[SOLVER_RECIPE]);
    run_action(&sandbox, &recommended).expect_code(0);
    run_action(&sandbox, &without_manifest).expect_code(0);
    let annotated = run_action(&sandbox, &strict).expect_code(1).stdout;
    assert!(annotated.contains("::error file=pyproject.toml,line=16,title=drift"), "{annotated}");
}

/// The pre-commit configuration that the docs show, with local URLs.
fn documented_hooks(sandbox: &Sandbox) -> String {
    let page = std::fs::read_to_string(project("docs/reference/ci.md")).unwrap();
    let snippet = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    // This repository's hooks, with a package that only depends on the wheel, to save a build.
    sandbox.write(
        "hooks/.pre-commit-hooks.yaml",
        std::fs::read(project(".pre-commit-hooks.yaml")).unwrap(),
    );
    let dependency = format!("rapids-recipegen @ file://{}", *WHEEL);
    let package =
        format!("[project]\nname = 'hooks'\nversion = '0'\ndependencies = ['{dependency}']");
    sandbox.write("hooks/pyproject.toml", package);
    shell(sandbox, "cd hooks && git init -q && git add -A && git commit -qm test && git tag TAG");
    let local = |path: &str| format!("file://{}", sandbox.path(path).display());
    let config = snippet
        .replace("https://github.com/OWNER/rapids-recipegen", &local("hooks"))
        .replace("https://github.com/OWNER/fleet", &local("origin/me/fleet"));
    assert!(!config.contains("https://"), "{config}");
    config
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_documented_hook_stops_a_mistake_and_lets_a_consistent_edit_through() {
    let sandbox = with_example_origins();
    let config = documented_hooks(&sandbox);
    shell(&sandbox, "git clone -q origin/me/solver");
    let run_hook = |id: &str| {
        sandbox
            .write("config.yaml", config.replace("id: rapids-recipegen\n", &format!("id: {id}\n")));
        shell(&sandbox, "git -C solver add -A");
        let mut pre_commit = sandbox.command(tool("venv/bin/pre-commit"));
        pre_commit.env("PRE_COMMIT_HOME", sandbox.path("cache/pre-commit"));
        pre_commit.env("XDG_CACHE_HOME", sandbox.path("cache")).current_dir(sandbox.path("solver"));
        run(pre_commit.args(["run", "--config", "../config.yaml", id]))
    };
    run_hook("rapids-recipegen-check").expect_code(0);

    raise_scipy_cap(&sandbox, &["solver/pyproject.toml"]);
    assert!(run_hook("rapids-recipegen").expect_code(1).stdout.contains("spec-mismatch"));
    assert!(run_hook("rapids-recipegen-lint").expect_code(0).stdout.contains("spec-mismatch"));

    raise_scipy_cap(&sandbox, &[SOLVER_RECIPE]);
    run_hook("rapids-recipegen").expect_code(0);
    let failed = run_hook("rapids-recipegen-check").expect_code(1).stdout;
    assert!(failed.contains("+    \"scipy>=1.13,<1.17\","), "{failed}");
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_workflows_pass_actionlint() {
    let mut actionlint = Command::new(tool("forge/bin/actionlint"));
    let workflows = [".github/workflows", "examples/workflows"]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(project(folder)).unwrap())
        .map(|entry| entry.unwrap().path());
    assert_eq!(run(actionlint.args(workflows).current_dir(project(""))).expect_code(0).stdout, "");
}
