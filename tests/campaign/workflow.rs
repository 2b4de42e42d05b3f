//! The shell steps of the example workflows. `tests/install.rs` gives them to actionlint.

#[path = "../common/runner.rs"]
mod runner;

use std::path::Path;
use std::process::Command;

use runner::{inputs, read_yaml, run_steps, shell, with_example_origins};
use serde_yaml::Value;

use crate::common::{BINARY, Output, Sandbox, shipped_manifest, tool};

/// The steps of a job, but for those that install tools.
fn steps<'a>(workflow: &'a Value, job: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let installs =
        |step: &Value| step["name"].as_str().is_some_and(|name| name.starts_with("Install"));
    workflow["jobs"][job]["steps"].as_sequence().unwrap().iter().filter(move |step| !installs(step))
}

/// Makes a shell work in `fleet`, with the sandbox's `bin`, the tool and the venv on its `PATH`.
fn in_manifest_repo(sandbox: &Sandbox, bash: &mut Command) {
    let first = [sandbox.path("bin"), Path::new(BINARY).with_file_name(""), tool("venv/bin")];
    let inherited = std::env::var_os("PATH").unwrap();
    let path = std::env::join_paths(first.into_iter().chain(std::env::split_paths(&inherited)));
    bash.env("PATH", path.unwrap()).current_dir(sandbox.path("fleet"));
    bash.env("GIT_CONFIG_GLOBAL", sandbox.path("gitconfig"));
    bash.env("GITHUB_SERVER_URL", format!("file://{}", sandbox.path("origin").display()));
}

fn stand_in(sandbox: &Sandbox, name: &str, script: &str) {
    sandbox.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
    shell(sandbox, &format!("chmod +x bin/{name}"));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn sync_keeps_one_pull_request_for_as_long_as_there_are_edits() {
    let (sandbox, workflow) = (with_example_origins(), read_yaml("examples/workflows/sync.yaml"));
    stand_in(
        &sandbox,
        "gh",
        r#"case $2 in
            list) cat ../open ;;
            create) echo 7 > ../open; echo create >> ../calls ;;
            *) echo "$2 $3" >> ../calls ;;
        esac"#,
    );
    ["open", "calls"].iter().for_each(|file| sandbox.write(file, ""));
    let run_workflow = || {
        shell(&sandbox, "rm -rf fleet runner && git clone -q origin/me/fleet");
        let prepare = |bash: &mut Command| in_manifest_repo(&sandbox, bash);
        run_steps(&sandbox, steps(&workflow, "sync"), prepare, |_| "token".to_owned())
            .expect_code(0);
        sandbox.read("calls")
    };
    let change_cap = |edit: &str| {
        let files = "pyproject.toml conda/recipes/solver/meta.yaml";
        shell(
            &sandbox,
            &format!("cd origin/me/solver; sed -i '{edit}' {files}; git commit -qam cap"),
        );
    };
    assert_eq!(run_workflow(), "");

    change_cap("s/<1.17/<1.18/");
    assert_eq!(run_workflow(), "create\n");
    change_cap("s/<1.18/<1.19/");
    assert_eq!(run_workflow(), "create\nedit 7\n");
    assert!(sandbox.read("runner/body.md").contains("<1.19"));
    let proposed = shell(&sandbox, "git -C origin/me/fleet diff -U0 main sync-manifest | tail -2");
    assert_eq!(proposed, "-  scipy: \">=1.13,<1.17\"\n+  scipy: \">=1.13,<1.19\"\n");

    shell(&sandbox, "git -C origin/me/fleet merge -q sync-manifest");
    assert_eq!(run_workflow(), "create\nedit 7\nclose 7\n");
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_campaign_has_one_branch_and_revision_however_it_is_started() {
    let sandbox = with_example_origins();
    let workflow = read_yaml("examples/workflows/campaign.yaml");
    let before = shell(&sandbox, "git clone -q origin/me/fleet && git -C fleet rev-parse HEAD");
    let (before, short) = (before.trim(), &before[..10]);
    shell(&sandbox, "git -C fleet commit -q --allow-empty -m change");
    // The real tool must accept the arguments. With no manifest it then stops before any request.
    let script = format!(
        r#"echo "$*" >> ../calls; '{BINARY}' -m none.yaml "$@" 2>&1 | grep -q 'no such manifest'"#
    );
    stand_in(&sandbox, "rapids-recipegen", &script);
    for revision in [before, short] {
        sandbox.write("calls", "");
        let prepare = |bash: &mut Command| {
            in_manifest_repo(&sandbox, bash);
            bash.env("GITHUB_API_URL", "http://127.0.0.1/unused");
        };
        run_steps(&sandbox, steps(&workflow, "open"), prepare, |_| revision.to_owned())
            .expect_code(0);
        let calls = sandbox.read("calls");
        assert!(calls.starts_with(&format!("pr open --branch manifest-{short} --since {before} ")));
        assert!(calls.contains(&format!("\npr status --branch manifest-{short} ")), "{calls}");
    }
}

fn compute_matrix(sandbox: &Sandbox, given: &[(&str, &str)]) -> Output {
    let workflow = read_yaml("examples/workflows/compute-matrix.yaml");
    let prepare = |bash: &mut Command| {
        bash.current_dir(sandbox.path("out/shared-workflows"));
        bash.env("MATRIX_FILE", workflow["env"]["MATRIX_FILE"].as_str().unwrap());
        let inherited = std::env::var("PATH").unwrap();
        bash.env("PATH", format!("{inherited}:{}", tool("forge/bin").display()));
    };
    let evaluate = inputs(&workflow["on"]["workflow_call"]["inputs"], given);
    run_steps(sandbox, steps(&workflow, "compute-matrix"), prepare, evaluate)
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn compute_matrix_gives_the_rows_that_the_matrix_command_does() {
    let sandbox = Sandbox::with_manifest(&shipped_manifest());
    sandbox.recipegen("render --only matrix").expect_code(0);
    let arm = r#"map(select(.ARCH == "arm64"))"#;
    let newest = "--where ARCH=amd64 --highest PY_VER";
    let cases: [(_, &[_], _); 8] = [
        ("wheels-test", &[], String::new()),
        ("wheels-test", &[("build_type", "branch")], "--type nightly".to_owned()),
        ("wheels-test", &[("matrix_type", "nightly")], "--type nightly".to_owned()),
        ("wheels-test", &[("matrix_filter", arm)], "--where ARCH=arm64".to_owned()),
        ("wheels-build", &[("pure_wheel", "true")], format!("{newest} --per CUDA_VER")),
        (
            "wheels-build",
            &[("pure_wheel", "true"), ("matrix_filter", arm)],
            "--where ARCH=arm64".to_owned(),
        ),
        ("conda-python-build", &[("pure-conda", "true")], format!("{newest} --where CUDA_VER=13")),
        (
            "conda-python-build",
            &[("pure-conda", "cuda_major")],
            format!("{newest} --per CUDA_VER.major"),
        ),
    ];
    for (name, given, options) in cases {
        let given = [given, &[("matrix_name", name), ("build_type", "pull-request")]].concat();
        compute_matrix(&sandbox, &given).expect_code(0);
        let expected = sandbox.recipegen(&format!("matrix {name} {options}")).expect_code(0).stdout;
        assert_eq!(sandbox.read("runner/output"), format!("matrix={expected}"), "{given:?}");
    }
    for (input, value) in [
        ("matrix_name", "wheels"),
        ("matrix_name", "//"),
        ("build_type", "release"),
        ("matrix_type", "branch"),
        ("matrix_filter", "map(select(false))"),
    ] {
        let given = [(input, value), ("matrix_name", "wheels-test"), ("build_type", "nightly")];
        let printed = compute_matrix(&sandbox, &given).expect_code(1).stdout;
        assert!(printed.starts_with("::error::") && printed.contains(input), "{printed}");
        assert_eq!(sandbox.read("runner/output"), "");
    }
}
