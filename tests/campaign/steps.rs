//! Steps left to a person: who waits for them, and when they make a draft.

use serde_json::json;

use crate::common::run;
use crate::operator::{BRANCH, LOADER, Operator, rows};
use crate::stand_in::{StandIn, reply};

pub const OPEN: &str = "open --only loaders,cmake --execute";
const STATIC: &str = "rapids_cuda_init_runtime(USE_STATIC ON)\n";

/// Gives `low` a step, by naming a CMake file that the repo lacks.
pub fn add_step(operator: &Operator) {
    operator.sandbox.edit("repos.yaml", "liblow: {", "liblow: {cmake: CMakeLists.txt, ");
}

/// `low` has a step, and no file that the tool would change.
fn with_only_a_step() -> StandIn {
    let forge = StandIn::unpaced();
    add_step(&forge);
    forge.push_file(&forge.url("acme/low"), "main", LOADER, "# Ours.\n");
    forge
}

#[test]
fn the_next_wave_waits_for_a_repo_that_has_only_steps() {
    let forge = with_only_a_step();
    let wave = |more| forge.table(&format!("{OPEN} --next-wave {more}"), "action wave waits_for");
    assert_eq!(wave(""), ["low unchanged 1 []", "mid blocked 2 [low]", "top blocked 3 [low,mid]"]);
    assert_eq!(wave("--repo mid"), ["mid blocked 2 [low]"]);
    assert_eq!(forge.writes(), [""; 0]);
    forge.push_file(&forge.url("acme/low"), "main", "CMakeLists.txt", STATIC);
    assert_eq!(wave("--repo mid"), ["mid create 1 []"]);
}

#[test]
fn an_open_pull_request_says_that_it_waits_for_the_steps() {
    let forge = with_only_a_step();
    forge.pr(&format!("{OPEN} --repo low,mid")).expect_code(0);
    let body = forge.body(0);
    assert!(body.contains("first:\n\n- low (only steps left to a person)\n"), "{body}");
    let open_mid = || forge.table(&format!("{OPEN} --repo mid"), "action waits_for");
    assert_eq!(open_mid(), ["mid unchanged [low]"]);
    assert_eq!(forge.table("status --repo mid", "waits_for"), ["mid [low]"]);

    forge.push_file(&forge.url("acme/low"), "main", "CMakeLists.txt", STATIC);
    assert_eq!(open_mid(), ["mid update []"]);
    assert_eq!(forge.table("status --repo mid", "waits_for"), ["mid []"]);
}

#[test]
fn a_step_that_run_does_is_not_left_to_a_person() {
    let forge = with_only_a_step();
    let open = || {
        let mut open = forge.pr_command(&format!("{OPEN} --repo low --format json"));
        let command = format!("printf '{STATIC}' > CMakeLists.txt");
        rows(&run(open.args(["--run", &command])).expect_code(0), "action draft")
    };
    assert_eq!(open(), ["low create false"]);
    assert!(!forge.body(0).contains("Steps left"), "{}", forge.body(0));
    forge.push_file(&forge.url("acme/low"), BRANCH, "NOTES", "Mine.\n");
    assert_eq!(open(), ["low unchanged false"]);
}

#[test]
fn a_pull_request_that_gains_a_step_becomes_a_draft_once() {
    let forge = StandIn::enterprise();
    let open = format!("{OPEN} --repo low");
    assert_eq!(forge.table(&open, "draft"), ["low false"]);
    add_step(&forge);
    forge.change_low();
    let foretold = forge.table(&open.replace("--execute", ""), "draft detail");
    assert_eq!(foretold, ["low true branch, draft, body"]);
    assert_eq!(forge.pull(0)["draft"], false);

    // A passing fault stops the repo before the push, so that the next run still sees a new step.
    let tip = forge.tip(&forge.url("acme/low"), BRANCH);
    forge.on("POST /api/graphql", 1, |_, _| {
        reply(200, json!({"errors": [{"message": "API rate limit exceeded"}]}))
    });
    assert_eq!(forge.pr(&open).expect_code(1).findings("forge").len(), 1);
    assert_eq!(forge.tip(&forge.url("acme/low"), BRANCH), tip);
    assert_eq!(forge.table(&open, "draft detail"), foretold);
    assert_eq!(forge.pull(0)["draft"], true);

    // A person has read the step, and marks the pull request as ready.
    forge.state().pulls[0]["draft"] = false.into();
    assert_eq!(forge.table(&open, "action draft"), ["low unchanged false"]);
    forge.sandbox.edit("repos.yaml", "CMakeLists.txt", "cpp/CMakeLists.txt");
    assert_eq!(forge.table(&open.replace("--execute", ""), "draft"), ["low true"]);
}

#[test]
fn a_refusal_to_make_a_draft_is_a_warning() {
    let forge = StandIn::github();
    let open = format!("{OPEN} --repo low");
    forge.pr(&open).expect_code(0);
    add_step(&forge);
    forge.on("POST /graphql", 1, |_, _| {
        reply(200, json!({"errors": [{"message": "Drafts are not supported"}]}))
    });
    let output = forge.pr(&open).expect_code(0);
    assert_eq!(rows(&output, "draft detail"), ["low false body"]);
    let warning = &output.findings("pull-request-incomplete")[0];
    assert!(warning["message"].as_str().unwrap().contains("Drafts are not supported"), "{warning}");
}

#[test]
fn an_old_value_that_is_left_behind_makes_a_draft_unless_run_changes_it() {
    let forge = StandIn::unpaced();
    let low = forge.url("acme/low");
    forge.sandbox.edit("repos.yaml", "defaults:", "manage: [release]\ndefaults:");
    forge.push_file(&low, "main", "VERSION", "26.08.00\n");
    forge.push_file(&low, "main", "image.env", "IMAGE=builder:26.08\n");
    let open = "open --repo low --only versions --format json";
    let mut mended = forge.pr_command(open);
    mended.args(["--run", "echo IMAGE=builder:26.10 > image.env"]);
    assert_eq!(rows(&run(&mut mended).expect_code(0), "draft"), ["low false"]);

    let opened = run(&mut forge.pr_command(&format!("{open} --execute"))).expect_code(0);
    assert_eq!(rows(&opened, "draft"), ["low true"], "{opened:?}");
    let body = forge.body(0);
    assert!(
        body.lines().any(|line| line.starts_with("- ") && line.contains("image.env")),
        "{body}"
    );
}
