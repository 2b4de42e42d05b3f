//! What a campaign decides, and what it leaves to people.

use serde_json::json;

use crate::common::run;
use crate::operator::{BRANCH, LOADER, rows};
use crate::stand_in::StandIn;

const OPEN_LOW: &str = "open --repo low --execute";

#[test]
fn a_dry_run_writes_nothing_and_foretells_the_real_one() {
    let forge = StandIn::unpaced();
    forge.pr("open --repo top --execute").expect_code(0);
    let (writes, fields) = (forge.writes(), "action wave push detail");
    let foretold = forge.table("open", fields);
    assert_eq!(
        foretold,
        ["low create 1 true 1 file", "mid create 2 true 1 file", "top update 3 false body"]
    );
    forge.pr("close").expect_code(0);
    let shown = run(&mut forge.pr_command("open --diff")).expect_code(0);
    assert!(shown.stdout.contains(&format!("+++ b/low/{LOADER}\n")), "{shown:?}");
    assert!(shown.stderr.contains("2 create, 1 update; this was a dry run"), "{shown:?}");
    assert_eq!(forge.writes(), writes);
    assert_eq!(forge.tip(&forge.url("acme/low"), BRANCH), None);
    assert!(forge.tip(&forge.url("acme/top"), BRANCH).is_some());
    assert_eq!(forge.table("open --execute", fields), foretold);
}

#[test]
fn the_branch_holds_what_render_writes_and_what_the_commands_add() {
    let forge = StandIn::unpaced();
    let url = forge.url("acme/low");
    forge.push_file(&url, "release/26.10", ".gitignore", "load.py\nbuild\n");
    forge.declare("low", "base: release/26.10");
    forge.declare("low", &format!("after: ['wc -l < {LOADER} > lines.txt', 'touch build']"));
    let mut open = forge.pr_command("open --repo low --execute --signoff --issue acme/plan#7");
    run(open.args(["--title", "# Load $(it) right", "--body", "Because."])).expect_code(0);

    assert_eq!(forge.history(&url, BRANCH), ["# Load $(it) right", "Write .gitignore", "Start"]);
    assert_eq!(
        Vec::from_iter(forge.sandbox.files("person").into_keys()),
        [".gitignore", "README.md", "lines.txt", LOADER]
    );
    forge
        .sandbox
        .recipegen("render --checkout person --repo low --only loaders --check")
        .expect_code(0);
    let message = forge.git(&["-C", "person", "log", "-1", "--format=%B"]);
    assert!(message.ends_with("Signed-off-by: Operator <operator@example.invalid>"), "{message}");
    assert_eq!(forge.pull(0)["base"]["ref"], "release/26.10");
    let expected = format!(
        "Because.\n\nPart of acme/plan#7\n\nChanges:\n\n- `{LOADER}`: created for liblow\n- `lines.txt`: regenerated\n"
    );
    assert!(forge.body(0).contains(&expected), "{}", forge.body(0));
}

#[test]
fn commits_are_signed_as_the_users_git_says() {
    let forge = StandIn::unpaced();
    forge.sign_with("printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo a-signature");
    assert_eq!(forge.pr("open --repo low").expect_code(0).rules(), [""; 0]);
    forge.pr(OPEN_LOW).expect_code(0);
    let commit = forge.git(&["-C", "forge/acme/low", "cat-file", "commit", BRANCH]);
    assert!(commit.contains("gpgsig a-signature"), "{commit}");
    assert_eq!(forge.table(OPEN_LOW, "action"), ["low unchanged"]);
}

#[test]
fn only_the_packages_that_change_set_the_order() {
    let forge = StandIn::unpaced();
    let plugin =
        "      libplugin: {links: [libmid], bundled: [libplugin.so], wheel: {path: plugin}}\n";
    forge.sandbox.write("repos.yaml", forge.sandbox.read("repos.yaml") + plugin);
    let cycle = forge.table("open --execute --next-wave", "action wave waits_for");
    assert_eq!(cycle, ["mid create 1 []", "low create 1 []", "top blocked 2 [mid,low]"]);
    assert!(forge.body(0).contains("merge together:\n\n- low\n"), "{}", forge.body(0));

    // With a loader of its own the plugin does not change, and the cycle is gone.
    forge.push_file(&forge.url("acme/low"), "main", "plugin/libplugin/load.py", "# Ours.\n");
    assert_eq!(forge.table("open", "wave"), ["low 1", "mid 2", "top 3"]);
    assert_eq!(forge.table("open --adopt", "wave"), ["mid 1", "low 1", "top 2"]);
}

#[test]
fn selecting_one_repo_keeps_its_prerequisites() {
    let forge = StandIn::unpaced();
    forge.pr("open --repo low,mid --execute").expect_code(0);
    assert_eq!(
        forge.table("open --repo mid --execute", "action waits_for"),
        ["mid unchanged [low]"]
    );
    assert_eq!(
        forge.table("open --repo top --next-wave", "action detail"),
        ["top blocked waits for low, mid"]
    );
    assert_eq!(forge.table("status --repo mid", "waits_for"), ["mid [low]"]);
}

#[test]
fn peoples_words_and_labels_are_kept() {
    let forge = StandIn::unpaced();
    forge.declare("low", "labels: [improvement, non-breaking]");
    forge.pr(OPEN_LOW).expect_code(0);
    let edited =
        format!("Read this first.\r\n{}\r\nAnd this.", forge.body(0).replace('\n', "\r\n"));
    forge.state().pulls[0]["body"] = edited.into();
    forge.state().pulls[0]["title"] = "A better title".into();
    forge.state().pulls[0]["labels"][1]["name"] = "breaking".into();
    assert_eq!(forge.table(OPEN_LOW, "action"), ["low unchanged"]);

    let more = format!("{OPEN_LOW} --label urgent --body Now.");
    assert_eq!(forge.table(&more, "action detail"), ["low update labels, body"]);
    let body = forge.body(0);
    assert!(
        body.starts_with("Read this first.")
            && body.contains("Now.")
            && body.ends_with("And this.")
    );
    assert_eq!(
        forge.pull(0)["labels"],
        json!([{"name": "improvement"}, {"name": "breaking"}, {"name": "urgent"}])
    );
    assert_eq!(forge.pull(0)["title"], "A better title");
    assert_eq!(forge.table(&format!("{more} --title New"), "detail"), ["low title"]);
}

#[test]
fn an_amended_commit_counts_as_a_persons() {
    let forge = StandIn::unpaced();
    let url = forge.url("acme/low");
    forge.pr(OPEN_LOW).expect_code(0);
    forge.in_clone(&url, BRANCH, |git| {
        forge.sandbox.write("person/README.md", "Amended.\n");
        git(&["commit", "--all", "--amend", "--no-edit"]);
    });
    forge.change_low();
    assert_eq!(forge.table(OPEN_LOW, "action"), ["low update"]);
    assert_eq!(forge.history(&url, BRANCH).len(), 3);
    assert_eq!(forge.sandbox.read("person/README.md"), "Amended.\n");
}

#[test]
fn a_push_during_the_run_breaks_the_lease() {
    let forge = StandIn::unpaced();
    let url = forge.url("acme/low");
    forge.pr(OPEN_LOW).expect_code(0);
    let ours = forge.tip(&url, BRANCH).unwrap();
    let theirs = forge.push_file(&url, BRANCH, "NOTES", "Mine.\n");
    let bare = forge.sandbox.path("forge/acme/low").display().to_string();
    forge.git(&["-C", &bare, "branch", "--force", BRANCH, &ours]);
    // The hook runs between the tool's look at the branch and its push.
    let hook = format!("#!/bin/sh\ngit --git-dir={bare} update-ref refs/heads/{BRANCH} {theirs}\n");
    forge.script("hooks/post-commit", &hook);
    forge.git(&[
        "config",
        "--global",
        "core.hooksPath",
        forge.sandbox.path("hooks").to_str().unwrap(),
    ]);

    forge.change_low();
    assert_eq!(forge.pr(OPEN_LOW).expect_code(1).rules(), ["branch-in-use"]);
    assert_eq!(forge.tip(&url, BRANCH), Some(theirs));
}

#[test]
fn a_branch_that_no_campaign_made_is_not_touched() {
    let forge = StandIn::unpaced();
    let url = forge.url("acme/low");
    forge.push_file(&url, "release/26.08", "NOTES", "Old.\n");
    for branch in ["release/26.08", "main"] {
        let before = forge.tip(&url, branch);
        let output = forge.pr(&format!("{OPEN_LOW} --branch {branch}")).expect_code(1);
        assert_eq!(output.rules(), ["branch-in-use"]);
        forge.pr(&format!("close --execute --branch {branch}")).expect_code(0);
        assert_eq!(forge.tip(&url, branch), before);
    }
    assert_eq!(forge.writes(), [""; 0]);
}

#[test]
fn close_ends_only_what_a_campaign_began() {
    let forge = StandIn::unpaced();
    forge.pr(OPEN_LOW).expect_code(0);
    forge.state().pulls[0]["body"] = "Rewritten by a person.".into();
    forge.push_file(&forge.url("acme/mid"), BRANCH, "NOTES", "Other work.\n");
    forge.state().create("acme/mid", &json!({"head": BRANCH, "base": "main", "body": "Mine."}));
    let closed = forge.table("close --execute", "action");
    assert_eq!(closed, ["top unchanged", "mid unchanged", "low close"]);
    assert_eq!([&forge.pull(0)["state"], &forge.pull(1)["state"]], ["closed", "open"]);
}

#[test]
fn another_head_or_base_makes_no_second_pull_request() {
    let forge = StandIn::unpaced();
    forge.pr("open --repo low --execute --fork").expect_code(0);
    assert_eq!(
        forge.pr(OPEN_LOW).expect_code(1).findings("branch-in-use")[0]["help"],
        "give `--fork me`"
    );
    forge.declare("low", "base: next");
    assert_eq!(
        forge.pr("open --repo low --execute --fork").expect_code(1).rules(),
        ["branch-in-use"]
    );
    assert_eq!(forge.state().pulls.len(), 1);
}

#[test]
fn another_accounts_fork_makes_no_second_pull_request() {
    let forge = StandIn::unpaced();
    forge.pr("open --repo low --execute --fork").expect_code(0);
    let output = forge.pr("open --repo low --execute --fork other").expect_code(1);
    assert_eq!(output.findings("branch-in-use")[0]["help"], "give `--fork me`");
    assert_eq!(forge.state().pulls.len(), 1);
}

#[test]
fn the_next_wave_waits_for_an_unselected_repo_that_has_no_pull_request_yet() {
    let forge = StandIn::unpaced();
    let open = "open --repo mid --next-wave --execute";
    assert_eq!(forge.table(open, "action waits_for"), ["mid blocked [low]"]);
    forge.push_file(&forge.url("acme/low"), "main", LOADER, "# Ours.\n");
    assert_eq!(forge.table(open, "action waits_for"), ["mid create []"]);
}

#[test]
fn a_rerun_adds_a_sign_off_and_keeps_the_subject() {
    let forge = StandIn::unpaced();
    forge.pr(&format!("{OPEN_LOW} --title Static")).expect_code(0);
    let signed = format!("{OPEN_LOW} --signoff");
    assert_eq!(forge.table(&signed, "action push"), ["low update true"]);
    assert_eq!(forge.table(&signed, "action"), ["low unchanged"]);
    assert_eq!(forge.history(&forge.url("acme/low"), BRANCH), ["Static", "Start"]);
    assert!(forge.git(&["-C", "person", "log", "-1"]).contains("Signed-off-by"));
}

#[test]
fn a_pull_request_that_a_person_closed_stays_closed() {
    let forge = StandIn::unpaced();
    forge.pr(OPEN_LOW).expect_code(0);
    forge.state().pulls[0]["state"] = "closed".into();
    let output = forge.pr(OPEN_LOW).expect_code(0);
    assert_eq!(rows(&output, "action"), ["low blocked"]);
    assert_eq!(output.rules(), ["pull-request-declined"]);
    forge.pr("close --repo low --execute").expect_code(0);
    assert_eq!(forge.table(OPEN_LOW, "action number"), ["low create 2"]);
}

#[test]
fn a_repo_that_needs_nothing_gets_nothing() {
    let forge = StandIn::unpaced();
    forge.pr("open --repo mid --execute").expect_code(0);
    forge.push_file(&forge.url("acme/mid"), "main", "python/libmid/load.py", "# Ours.\n");
    // The command undoes the change, which leaves an empty commit.
    forge.declare("low", "after: [rm -r python]");
    let output = forge.pr("open --repo low,mid --execute").expect_code(0);
    assert_eq!(rows(&output, "action push"), ["mid unchanged false", "low unchanged false"]);
    assert_eq!(output.rules(), ["pull-request-obsolete"]);
    assert_eq!(forge.writes().len(), 1);
}

/// A repo whose wheel's dependencies come from `dependencies.yaml`, with a pin that is out of date.
fn with_hand_written_files() -> StandIn {
    let forge = StandIn::unpaced();
    forge.sandbox.edit("repos.yaml", "liblow: {", "liblow: {run: [numpy >=2.1], ");
    forge.in_clone(&forge.url("acme/low"), "main", |git| {
        forge.sandbox.write("person/python/pyproject.toml", PYPROJECT);
        forge.sandbox.write("person/dependencies.yaml", DEPENDENCIES);
        git(&["add", "."]);
        git(&["commit", "--message", "Package it"]);
    });
    forge
}

const PYPROJECT: &str = r#"[project]
name = "liblow"

[tool.rapids-build-backend]
dependencies-file = "../dependencies.yaml"
"#;

const DEPENDENCIES: &str = "\
files:
  py_run:
    output: pyproject
    pyproject_dir: python
    extras: {table: project}
    includes: [run]
dependencies:
  run:
    common:
      - output_types: [pyproject]
        packages:
          - numpy>=2.0
";

#[test]
fn a_step_left_to_a_person_makes_a_draft_and_stays_listed() {
    let forge = with_hand_written_files();
    let open = "open --repo low --only wheels --execute";
    let output = forge.pr(open).expect_code(0);
    assert_eq!(rows(&output, "action draft"), ["low create true"]);
    assert_eq!(output.findings("generator-pending")[0]["severity"], "warning");
    let body = forge.body(0);
    assert!(
        body.contains("Changes:\n\n- `dependencies.yaml`: ") && body.contains(">=2.1"),
        "{body}"
    );
    assert!(body.contains("Steps left to a person:\n\n- `dependencies.yaml`: "), "{body}");

    forge.push_file(&forge.url("acme/low"), BRANCH, "NOTES", "Something else.\n");
    assert_eq!(forge.table(open, "action"), ["low unchanged"]);
}

#[test]
fn a_repo_that_runs_its_generator_leaves_no_step() {
    let forge = with_hand_written_files();
    forge.declare("low", "after: [grep numpy dependencies.yaml > requirements.txt]");
    let output = forge.pr("open --repo low --only wheels --execute").expect_code(0);
    assert_eq!((rows(&output, "draft").concat(), output.rules()), ("low false".into(), vec![]));
    forge.history(&forge.url("acme/low"), BRANCH);
    assert_eq!(forge.sandbox.read("person/requirements.txt").trim(), "- numpy>=2.1");
}
