//! What `pr status` makes of GitHub's checks, reviews and verdict on merging.

use serde_json::{Value, json};

use crate::common::run;
use crate::stand_in::{StandIn, reply};

const OPEN_LOW: &str = "open --repo low --execute";

#[test]
fn check_runs_and_statuses_are_summed_up() {
    let forge = StandIn::github();
    forge.pr(OPEN_LOW).expect_code(0);
    forge.intercept(|call, state| {
        let key = if call.line.ends_with("/check-runs") { "check_runs" } else { "statuses" };
        let is_asked =
            call.line.contains(&format!("/commits/{}/", state.pulls[0]["head"]["sha"].as_str()?));
        is_asked.then(|| match state.pulls[0][key].as_array() {
            Some(items) => state.page(call, items, Some(key)),
            None => reply(403, json!({})),
        })
    });
    let done = |conclusion| json!({"status": "completed", "conclusion": conclusion});
    let running = json!({"status": "in_progress", "conclusion": null});
    let named = |id, app, name, conclusion| json!({"id": id, "app": {"id": app}, "name": name, "conclusion": conclusion});
    let failed = named(1, 7, "build", "failure");
    for (runs, statuses, expected) in [
        (json!([done("success"), done("action_required")]), json!([]), "pending"),
        (json!([named(2, 7, "build", "success"), failed]), json!([]), "success"),
        (json!([failed, named(2, 7, "build", "success")]), json!([]), "success"),
        (json!([failed, named(0, 7, "build", "success")]), json!([]), "failure"),
        (json!([failed, named(2, 7, "test", "success")]), json!([]), "failure"),
        (json!([failed, named(2, 8, "build", "success")]), json!([]), "failure"),
        (json!([]), json!([]), "none"),
        (json!([done("skipped")]), json!([]), "none"),
        (json!([done("success"), done("neutral")]), json!([]), "success"),
        (json!([done("success"), running]), json!([]), "pending"),
        (json!([done("success"), running, done("timed_out")]), json!([]), "failure"),
        (json!([done("success")]), json!([{"state": "error"}]), "failure"),
        (Value::Null, json!([{"state": "success"}]), "unknown"),
    ] {
        forge.state().pulls[0]["check_runs"] = runs;
        forge.state().pulls[0]["statuses"] = statuses;
        assert_eq!(forge.table("status --repo low", "checks"), [format!("low {expected}")]);
    }
}

#[test]
fn only_the_same_workflow_replaces_a_failed_job() {
    let forge = StandIn::github();
    forge.pr(OPEN_LOW).expect_code(0);
    forge.intercept(|call, state| {
        let job = |id, conclusion| json!({"id": id, "name": "build", "check_suite": {"id": id}, "conclusion": conclusion});
        match &state.pulls[0]["workflow_runs"] {
            _ if call.line.ends_with("/check-runs") => {
                Some(reply(200, json!({"check_runs": [job(1, "failure"), job(2, "success")]})))
            }
            _ if !call.line.ends_with("/actions/runs") => None,
            Value::Null => Some(reply(403, json!({}))),
            runs => Some(reply(200, json!({"workflow_runs": runs}))),
        }
    });
    let run = |suite, workflow, event| json!({"check_suite_id": suite, "workflow_id": workflow, "event": event});
    for (runs, expected) in [
        (json!([run(1, 10, "push"), run(2, 10, "push")]), "success"),
        (json!([run(1, 10, "push"), run(2, 20, "push")]), "failure"),
        (json!([run(1, 10, "push"), run(2, 10, "pull_request")]), "failure"),
        (Value::Null, "failure"),
    ] {
        forge.state().pulls[0]["workflow_runs"] = runs;
        assert_eq!(forge.table("status --repo low", "checks"), [format!("low {expected}")]);
    }
}

#[test]
fn each_reviewers_last_verdict_counts() {
    let forge = StandIn::github();
    forge.pr(OPEN_LOW).expect_code(0);
    for (reviews, expected) in [
        (&[("a", "COMMENTED")][..], "none"),
        (&[("a", "CHANGES_REQUESTED"), ("a", "APPROVED"), ("a", "COMMENTED")], "approved"),
        (&[("a", "CHANGES_REQUESTED"), ("b", "APPROVED")], "changes-requested"),
    ] {
        let review = |(user, state): &(_, _)| json!({"user": {"login": user}, "state": state});
        forge.on("GET /repos/acme/low/pulls/1/reviews", 1, move |_, _| {
            reply(200, reviews.iter().map(review).collect())
        });
        assert_eq!(forge.table("status --repo low", "reviews"), [format!("low {expected}")]);
    }
}

#[test]
fn a_pull_request_is_ready_only_when_the_forge_says_so() {
    let forge = StandIn::github();
    forge.pr(OPEN_LOW).expect_code(0);
    forge.intercept(|call, _| {
        let labeler = json!({"name": "labeler", "conclusion": "success"});
        match call.line.rsplit('/').next()? {
            "check-runs" => Some(reply(200, json!({"check_runs": [labeler]}))),
            "reviews" => Some(reply(200, json!([{"state": "APPROVED"}]))),
            _ => None,
        }
    });
    for (state, merge, waits_for) in [
        (json!("blocked"), "blocked", "required checks or reviews"),
        (json!("unstable"), "blocked", "required checks or reviews"),
        (json!("behind"), "behind", "an update from the base branch"),
        (json!("dirty"), "conflicts", "conflicts to be resolved"),
        (Value::Null, "unknown", "the forge to call it mergeable"),
        (json!("clean"), "ready", "a person to merge it"),
    ] {
        forge.state().pulls[0]["mergeable_state"] = state;
        assert_eq!(forge.table("status --repo low", "merge"), [format!("low {merge}")]);
        let table = run(&mut forge.pr_command("status --repo low")).expect_code(0).stdout;
        assert!(table.ends_with(&format!("/pull/1  {waits_for}\n")), "{table}");
    }
    forge.on("GET /repos/acme/low/pulls/1", 1, |_, _| {
        reply(200, json!({"mergeable_state": "unknown"}))
    });
    assert_eq!(forge.table("status --repo low", "merge"), ["low ready"]);
}
