//! Runs the shell steps of a GitHub workflow or action, as a runner would.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::process::Command;

use serde_yaml::Value;

use crate::common::{Output, Sandbox, project, run};

pub fn read_yaml(path: &str) -> Value {
    serde_yaml::from_str(&std::fs::read_to_string(project(path)).unwrap()).unwrap()
}

/// The value of each `${{ inputs.NAME }}`: the given one, or else its declared default.
pub fn inputs<'a>(declared: &'a Value, given: &'a [(&str, &str)]) -> impl Fn(&str) -> String + 'a {
    assert!(given.iter().all(|(name, _)| declared.get(name).is_some()), "{given:?}");
    move |expression| {
        let name = expression.strip_prefix("inputs.").unwrap();
        match (given.iter().find(|(own, _)| *own == name), &declared[name]["default"]) {
            (Some((_, value)), _) => (*value).to_owned(),
            (None, Value::Bool(default)) => default.to_string(),
            (None, default) => default.as_str().unwrap().to_owned(),
        }
    }
}

/// Runs each of `steps` that has a `run`, until one fails, and returns the last one's output.
///
/// `prepare` sets up each shell, and `evaluate` gives the value of a `${{ }}` under `env`. What the
/// steps write to `$GITHUB_OUTPUT` is left in `runner/output`.
pub fn run_steps<'a>(
    sandbox: &Sandbox,
    steps: impl IntoIterator<Item = &'a Value>,
    prepare: impl Fn(&mut Command),
    evaluate: impl Fn(&str) -> String,
) -> Output {
    let files = [("GITHUB_ENV", "env"), ("GITHUB_OUTPUT", "output"), ("GITHUB_PATH", "path")];
    files.iter().for_each(|(_, name)| sandbox.write(&format!("runner/{name}"), ""));
    let mut last = None::<Output>;
    for step in steps {
        let Some(script) = step["run"].as_str() else { continue };
        if last.as_ref().is_some_and(|output| output.code != Some(0)) {
            break;
        }
        let mut bash = sandbox.command("bash");
        bash.args(["-eo", "pipefail", "-c", script]).env("RUNNER_TEMP", sandbox.path("runner"));
        bash.envs(
            files.map(|(variable, name)| (variable, sandbox.path(&format!("runner/{name}")))),
        );
        bash.env_remove("GITHUB_REF").env_remove("GITHUB_SHA");
        bash.envs(sandbox.read("runner/env").lines().filter_map(|line| line.split_once('=')));
        let added = sandbox.read("runner/path").replace('\n', ":");
        bash.env("PATH", added + &std::env::var("PATH").unwrap());
        for (name, value) in step["env"].as_mapping().into_iter().flatten() {
            let value = value.as_str().unwrap();
            let expression = value.strip_prefix("${{ ").and_then(|rest| rest.strip_suffix(" }}"));
            bash.env(name.as_str().unwrap(), expression.map_or(value.to_owned(), &evaluate));
        }
        prepare(&mut bash);
        last = Some(run(&mut bash));
    }
    last.unwrap()
}

/// Runs a script that must succeed, with an identity for git and none of the user's settings.
#[track_caller]
pub fn shell(sandbox: &Sandbox, script: &str) -> String {
    let mut bash = sandbox.command("bash");
    bash.args(["-eo", "pipefail", "-c", script]).env("GIT_CONFIG_GLOBAL", "/dev/null");
    for role in ["AUTHOR", "COMMITTER"] {
        bash.env(format!("GIT_{role}_NAME"), "test");
        bash.env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
    }
    run(&mut bash).expect_code(0).stdout
}

/// A sandbox with the example workspace's repos and manifest as git repositories, in `origin/me`.
pub fn with_example_origins() -> Sandbox {
    let sandbox = Sandbox::new();
    let scratch = project("examples/scratch.sh");
    let scratch = scratch.display();
    shell(
        &sandbox,
        &format!(
            r#"mkdir origin && mv "$(TMPDIR=$PWD '{scratch}' workspace)" origin/me && cd origin/me
            mkdir fleet && mv .git repos.yaml fleet"#
        ),
    );
    sandbox
}
