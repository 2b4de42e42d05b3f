//! The shell commands of `--run` and `after`.

use std::fs::File;
use std::process::Stdio;

use crate::common::{Output, run};
use crate::operator::{BRANCH, LOADER, eventually, rows};
use crate::stand_in::{StandIn, TOKEN};

/// The manifest gives the repos no CMake file, so this asks for no change.
const OPEN_UNCHANGED: &str = "open --only cmake --execute";

fn open_with(forge: &StandIn, arguments: &str, commands: &[&str]) -> Output {
    let mut open = forge.pr_command(arguments);
    run(open.args(commands.iter().flat_map(|command| ["--run", command])).args(["--format=json"]))
}

/// A command that never ends, in a child of the shell that holds a lock on `home/held`.
const ENDLESS: &str = "flock $HOME/held sh -c 'echo working; touch $HOME/began; sleep 9999'; true";

fn wait_for_endless_to_die(forge: &StandIn) {
    let held = File::open(forge.sandbox.path("home/held")).unwrap();
    eventually("the command's children to end", || held.try_lock().is_ok());
}

#[test]
fn run_comes_between_the_manifest_and_after() {
    let forge = StandIn::unpaced();
    forge.declare("low", "after: [echo after >> log, touch generated]");
    let commands = [&*format!("ls {LOADER} > log"), "echo second >> log"];
    open_with(&forge, "open --repo low --execute", &commands).expect_code(0);
    forge.history(&forge.url("acme/low"), BRANCH);
    assert_eq!(forge.sandbox.read("person/log"), format!("{LOADER}\nsecond\nafter\n"));
    let body = forge.body(0);
    assert!(body.contains("- `log`: changed by a command\n- `generated`: regenerated\n"), "{body}");
}

#[test]
fn a_file_that_a_command_changes_gets_the_manifests_copyright_header() {
    let forge = StandIn::unpaced();
    let url = forge.url("acme/low");
    forge.push_file(&url, "main", "list.toml", "# Copyright 2020 Acme\n");
    forge.declare("low", "after: [echo more >> list.toml]");
    forge.declare("low", "copyright: [\"Copyright (c) {years}, Acme Inc.\"]");
    let mut open = forge.pr_command("open --repo low --execute");
    run(open.env("SOURCE_DATE_EPOCH", "1800000000")).expect_code(0);
    forge.history(&url, BRANCH);
    assert_eq!(
        forge.sandbox.read("person/list.toml"),
        "# Copyright (c) 2020-2027, Acme Inc.\nmore\n"
    );
}

#[test]
fn run_alone_makes_a_campaign_in_link_order() {
    let forge = StandIn::unpaced();
    forge.declare("top", "release: \"0.51\"");
    forge.declare("mid", "after: [touch generated]");
    let command = "[ $RECIPEGEN_REPO = mid ] || echo $RECIPEGEN_REPO $RECIPEGEN_RELEASE > stamp";
    let open = || open_with(&forge, OPEN_UNCHANGED, &[command]).expect_code(0);
    assert_eq!(
        rows(&open(), "action files waits_for"),
        ["low create [stamp] []", "top create [stamp] [low]", "mid unchanged [] []"]
    );
    for (repo, stamp) in [("low", "low 26.10"), ("top", "top 0.51")] {
        let bare = format!("forge/acme/{repo}");
        assert_eq!(forge.git(&["-C", &bare, "show", &format!("{BRANCH}:stamp")]), stamp);
    }
    assert_eq!(rows(&open(), "action"), ["low unchanged", "top unchanged", "mid unchanged"]);
    assert_eq!(forge.table("status --repo top", "waits_for"), ["top [low]"]);
}

#[test]
fn run_is_not_repeated_on_a_branch_that_people_work_on() {
    let forge = StandIn::unpaced();
    let (url, arguments) = (forge.url("acme/low"), format!("{OPEN_UNCHANGED} --repo low"));
    let pushes = |command| rows(&open_with(&forge, &arguments, &[command]).expect_code(0), "push");
    assert_eq!(pushes("echo one >> README.md"), ["low true"]);
    forge.push_file(&url, BRANCH, "NOTES", "Mine.\n");
    assert_eq!(pushes("echo one >> README.md"), ["low false"]);
    assert_eq!(pushes("echo two >> README.md"), ["low true"]);
    forge.history(&url, BRANCH);
    assert_eq!(forge.sandbox.read("person/README.md"), "A library.\ntwo\n");
    assert_eq!(forge.sandbox.read("person/NOTES"), "Mine.\n");
}

#[test]
fn a_commit_that_a_command_makes_is_folded_into_the_tools() {
    let forge = StandIn::unpaced();
    let command = "touch new && git add new && git commit --message Theirs";
    open_with(&forge, "open --repo low --execute --title Ours", &[command]).expect_code(0);
    assert_eq!(forge.history(&forge.url("acme/low"), BRANCH), ["Ours", "Start"]);
    assert_eq!(
        Vec::from_iter(forge.sandbox.files("person").into_keys()),
        ["README.md", "new", LOADER]
    );
}

#[test]
fn run_sees_no_token_and_its_failure_blocks_only_its_repo() {
    let forge = StandIn::unpaced();
    let command = "env > $HOME/seen-$RECIPEGEN_REPO; echo oh no >&2; [ $RECIPEGEN_REPO != mid ]";
    let output = open_with(&forge, "open --repo low,mid --execute", &[command]).expect_code(1);
    assert_eq!(rows(&output, "action"), ["low create", "mid blocked"]);
    let finding = &output.findings("command-failed")[0];
    assert!(finding["message"].as_str().unwrap().ends_with("1\noh no"), "{finding}");
    assert!(finding["help"].as_str().unwrap().contains("`--run`"), "{finding}");
    assert!(!forge.sandbox.read("home/seen-low").contains(TOKEN));
    assert_eq!(forge.tip(&forge.url("acme/mid"), BRANCH), None);
}

#[test]
fn a_command_that_times_out_is_stopped_with_its_children() {
    let forge = StandIn::unpaced();
    forge.declare("low", &format!("after: [\"{ENDLESS}\"]"));
    // One prints without end. The other closes its output, and gets the signal that a read from
    // the terminal would send to its whole group.
    let command = "case $RECIPEGEN_REPO in \
                   mid) yes | head -c 200000; while echo y; do sleep 0.1; done;; \
                   top) exec >&- 2>&-; kill -s TTIN 0; sleep 9999;; esac";
    let output = open_with(&forge, "open --execute --command-timeout 2", &[command]).expect_code(1);
    assert_eq!(rows(&output, "action"), ["low blocked", "mid blocked", "top blocked"]);
    assert_eq!(output.rules(), ["command-failed"; 3]);
    for (finding, said) in output.findings("command-failed").iter().zip(["\nworking", "\ny", ""]) {
        let message = finding["message"].as_str().unwrap();
        assert!(message.contains(&format!("timed out after 2 s{said}")), "{message}");
        assert!(finding["help"].as_str().unwrap().contains("--command-timeout"));
    }
    assert_eq!(forge.writes(), [""; 0]);
    wait_for_endless_to_die(&forge);
    forge.pr("open --command-timeout 0").expect_code(2);
}

#[test]
fn a_command_does_not_outlive_the_tool() {
    let forge = StandIn::unpaced();
    let mut open = forge.pr_command("open --repo low");
    let mut tool = open.args(["--run", ENDLESS]).stderr(Stdio::null()).spawn().unwrap();
    eventually("the command to begin", || forge.sandbox.path("home/began").exists());
    tool.kill().unwrap();
    tool.wait().unwrap();
    wait_for_endless_to_die(&forge);
    assert_eq!(forge.table("open --repo low", "action"), ["low create"]);
}
