//! Forks that are slow to appear, have another name, or have fallen behind.

use serde_json::json;

use crate::operator::{BRANCH, rows};
use crate::stand_in::{StandIn, reply};

const CREATE: &str = "POST /repos/acme/low/pulls";
const SYNC: &str = "POST /repos/me/low/merge-upstream";
const DRY_RUN: &str = "open --repo low --fork";
const OPEN: &str = "open --repo low --fork --execute";

/// Refuses, in GitHub's words, a push with workflows that the fork does not have yet.
const WORKFLOW_GUARD: &str = r#"#!/bin/sh
read -r old new name
git diff --quiet main "$new" -- .github/workflows && exit 0
echo 'refusing to allow an OAuth App to create or update workflow `ci.yaml` without `workflow` scope'
exit 1
"#;

/// Upstream's `main` has changed a workflow since the fork was made.
fn with_fork_behind() -> StandIn {
    let forge = StandIn::unpaced();
    forge.state().copy("acme/low", "me/low");
    forge.script("forge/me/low/hooks/pre-receive", WORKFLOW_GUARD);
    forge.push_file(&forge.url("acme/low"), "main", ".github/workflows/ci.yaml", "on: push\n");
    forge
}

#[test]
fn a_slow_fork_is_waited_for() {
    let forge = StandIn::github();
    forge.on("POST /repos/acme/low/forks", 1, |_, state| reply(202, state.repo("me/low")));
    // Absent before it is asked for and once after; then known to the API, but not yet to git.
    forge.on("GET /repos/me/low", 2, |_, _| reply(404, json!({})));
    forge.on("GET /repos/me/low", 1, |_, state| reply(200, state.repo("me/low")));
    forge.on("GET /repos/me/low", 1, |call, state| {
        state.copy("acme/low", "me/low");
        state.answer(call)
    });
    let output = forge.pr("open --repo low --fork --execute").expect_code(0);
    assert_eq!(output.stderr.matches("waiting for the fork me/low").count(), 2);
    assert_eq!(forge.pull(0)["head"]["label"], format!("me:{BRANCH}"));
    assert_eq!(forge.tip(&forge.url("acme/low"), BRANCH), None);
    assert_eq!(forge.table("status --repo low", "state"), ["low open"]);
}

#[test]
fn a_fork_under_another_name_is_resumed() {
    let forge = StandIn::github();
    forge.state().copy("acme/low", "team/my-low");
    forge.on("POST /repos/acme/low/forks", 9, |call, state| {
        assert_eq!(call.body["organization"], "team");
        reply(202, state.repo("team/my-low"))
    });
    forge.on(CREATE, 1, |_, _| reply(403, json!({})));
    let open = "open --repo low --fork team --execute";
    forge.pr(open).expect_code(1);
    assert_eq!(forge.table(open, "action push"), ["low create false"]);
    assert_eq!(forge.table(open, "action"), ["low unchanged"]);
}

#[test]
fn a_fork_that_is_behind_is_synced_before_the_push() {
    for base in ["main", "release/26.10"] {
        let forge = with_fork_behind();
        let upstream = forge.url("acme/low");
        // The fork lacks the release branch, so its default branch is synced in its place.
        forge.push_file(&upstream, base, "NEWS", "News.\n");
        forge.declare("low", &format!("base: {base}"));
        assert_eq!(forge.pr(DRY_RUN).expect_code(0).rules(), ["fork-behind"]);
        assert_eq!(forge.writes(), [""; 0]);

        assert_eq!(rows(&forge.pr(OPEN).expect_code(0), "action"), ["low create"]);
        assert_eq!(forge.tip(&forge.url("me/low"), "main"), forge.tip(&upstream, "main"));
        forge.change_low();
        assert_eq!(forge.pr(OPEN).expect_code(0).rules(), [""; 0]);
        assert_eq!(forge.writes(), [SYNC, CREATE]);
    }
}

#[test]
fn a_push_that_is_still_refused_names_the_scope() {
    let forge = with_fork_behind();
    forge.on(SYNC, 1, |_, _| reply(422, json!({"message": "refusing to allow an OAuth App"})));
    let output = forge.pr(OPEN).expect_code(1);
    assert_eq!(output.rules(), ["fork-behind", "no-permission"]);
    let refusal = &output.findings("no-permission")[0];
    assert!(refusal["help"].as_str().unwrap().contains("the `workflow` scope"), "{refusal}");
    assert_eq!(forge.writes(), [SYNC]);
}

#[test]
fn a_dry_run_warns_of_a_token_that_lacks_the_scope() {
    let forge = with_fork_behind();
    let rules = |scopes: &'static str, arguments| {
        forge.on("GET /user", 1, move |call, state| {
            state.answer(call).header("X-OAuth-Scopes", scopes)
        });
        forge.pr(arguments).expect_code(0).rules()
    };
    assert_eq!(rules("gist, repo", DRY_RUN), ["fork-behind", "no-permission"]);
    assert_eq!(rules("repo, workflow", DRY_RUN), ["fork-behind"]);
    assert_eq!(rules("repo", "open --repo low"), [""; 0]);
    forge.declare("low", "after: [rm .github/workflows/ci.yaml]");
    assert_eq!(rules("repo", "open --repo low"), ["no-permission"]);
}

#[test]
fn a_fork_that_cannot_be_synced_is_pushed_to_all_the_same() {
    let forge = StandIn::unpaced();
    forge.state().copy("acme/low", "me/low");
    let own = forge.push_file(&forge.url("me/low"), "main", "NEWS", "Mine.\n");
    for news in ["One.\n", "Two.\n"] {
        forge.push_file(&forge.url("acme/low"), "main", "NEWS", news);
    }
    let output = forge.pr(OPEN).expect_code(0);
    assert_eq!(rows(&output, "action"), ["low create"]);
    let note = &output.findings("fork-behind")[0];
    assert!(note["message"].as_str().unwrap().contains("merge conflicts"), "{note}");
    assert_eq!(forge.tip(&forge.url("me/low"), "main"), Some(own));
    assert_eq!(forge.history(&forge.url("me/low"), BRANCH).len(), 4);
}
