//! A run is killed at each of its steps in turn, and the next must finish the campaign.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::common::run;
use crate::operator::BRANCH;
use crate::stand_in::StandIn;

const OPEN: &str = "open --repo low,mid --execute --label improvement";

/// Counts git's runs, and kills the tool after the chosen one has had its effect.
const COUNTING_GIT: &str = r#"#!/bin/sh
PATH="${PATH#*:}" git "$@"
code=$?
step=1
until mkdir "$HOME/step-$step" 2> /dev/null; do step=$((step + 1)); done
[ "$step" != "$KILL_AT" ] || kill -9 "$(cat "$HOME/pid")"
exit $code
"#;

/// Runs the tool, with its process id in `home/pid` from the start. Says whether it was killed.
fn is_killed(forge: &StandIn, tool: &Command) -> bool {
    let mut shell = forge.command("sh");
    shell.args(["-c", r#"echo $$ > "$HOME/pid"; exec "$@""#, "sh"]).arg(tool.get_program());
    shell
        .args(tool.get_args())
        .envs(tool.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let status = shell.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    assert!(status.code().is_none_or(|code| code == 0), "{status}");
    !status.success()
}

/// Tries steps 1, 2, ... until `kill_at` finds the run too short to kill. Gives how many it had.
fn resume_after_each_step(
    open: &str,
    owner: &str,
    kill_at: impl Fn(&StandIn, usize) -> bool,
) -> usize {
    let is_resumed = |step: &usize| {
        let forge = StandIn::unpaced();
        let was_killed = kill_at(&forge, *step);
        forge.pr(open).expect_code(0);
        assert_eq!(forge.state().pulls.len(), 2, "step {step}");
        for (index, repo) in ["low", "mid"].into_iter().enumerate() {
            let pull = forge.pull(index);
            assert_eq!(pull["repo"], format!("acme/{repo}"), "step {step}");
            assert_eq!(pull["labels"], json!([{"name": "improvement"}]), "step {step}");
            let commits = forge.git(&["-C", &format!("forge/{owner}/{repo}"), "rev-list", BRANCH]);
            // One commit on the base, and no push since the pull request was opened.
            assert_eq!(commits.lines().count(), 2, "step {step}");
            assert_eq!(pull["head"]["sha"], commits.lines().next().unwrap(), "step {step}");
        }
        assert!(forge.body(1).contains("- acme/low#1"), "step {step}");
        was_killed
    };
    (1..).take_while(is_resumed).count()
}

#[test]
fn after_each_git_command() {
    let steps = resume_after_each_step(OPEN, "acme", |forge, step| {
        forge.script("bin/git", COUNTING_GIT);
        let path =
            format!("{}:{}", forge.sandbox.path("bin").display(), std::env::var("PATH").unwrap());
        is_killed(forge, forge.pr_command(OPEN).env("PATH", path).env("KILL_AT", step.to_string()))
    });
    assert!(steps >= 20, "{steps}");
}

/// A kill just before a request needs no test: it equals a kill after the step before it.
#[test]
fn after_each_request_has_taken_effect() {
    let open = format!("{OPEN} --fork");
    let steps = resume_after_each_step(&open, "me", |forge, step| {
        let pid = forge.sandbox.path("home/pid");
        forge.intercept(move |call, state| {
            let reply = state.answer(call);
            if state.calls.len() == step && pid.exists() {
                run(Command::new("sh").args(["-c", r#"kill -9 "$(cat "$0")""#]).arg(&pid))
                    .expect_code(0);
            }
            Some(reply)
        });
        let was_killed = is_killed(forge, &forge.pr_command(&open));
        std::fs::remove_file(forge.sandbox.path("home/pid")).unwrap();
        was_killed
    });
    assert!(steps >= 14, "{steps}");
}
