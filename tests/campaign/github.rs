//! What only GitHub does, against the stand-in.

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::operator::{BRANCH, rows};
use crate::stand_in::{StandIn, TOKEN, invalid, reply};

const CREATE: &str = "POST /repos/acme/low/pulls";
const OPEN_LOW: &str = "open --repo low --execute";

#[test]
fn requests_carry_githubs_headers_and_writes_are_a_second_apart() {
    let forge = StandIn::github();
    forge.declare("low", "labels: [improvement]");
    let opened = forge.table("open --execute --draft", "action wave waits_for draft");
    assert_eq!(
        opened,
        ["low create 1 [] true", "mid create 2 [low] true", "top create 3 [low,mid] true"]
    );
    assert_eq!(
        (&forge.pull(0)["draft"], &forge.pull(0)["labels"]),
        (&json!(true), &json!([{"name": "improvement"}]))
    );

    let calls = forge.state().calls.clone();
    let bearer = format!("authorization: bearer {TOKEN}");
    for call in &calls {
        for header in [&bearer, "x-github-api-version: 2022-11-28", "user-agent: rapids-recipegen/"]
        {
            assert!(
                call.headers.iter().any(|sent| sent.starts_with(header)),
                "{}: {header}",
                call.line
            );
        }
    }
    let writes: Vec<_> = calls.iter().filter(|call| call.line.starts_with("POST")).collect();
    assert_eq!(writes.len(), 4);
    assert!(writes.windows(2).all(|pair| pair[1].at - pair[0].at >= Duration::from_secs(1)));
}

#[test]
fn a_422_for_a_duplicate_adopts_the_pull_request() {
    let forge = StandIn::github();
    forge.on(CREATE, 1, |call, state| {
        state.answer(call);
        invalid("A pull request already exists for acme:fleet/update.")
    });
    assert_eq!(forge.table(OPEN_LOW, "action number"), ["low create 1"]);
    assert_eq!(forge.writes(), [CREATE]);
}

#[test]
fn a_422_for_no_commits_is_no_failure() {
    let forge = StandIn::github();
    forge.on(CREATE, 1, |_, _| invalid("No commits between main and fleet/update"));
    assert_eq!(forge.table(OPEN_LOW, "action number"), ["low unchanged null"]);
}

#[test]
fn a_422_for_a_draft_opens_a_plain_pull_request_and_says_so() {
    let forge = StandIn::github();
    forge
        .on(CREATE, 1, |_, _| invalid("Draft pull requests are not supported in this repository."));
    let output = forge.pr("open --repo low --execute --draft").expect_code(0);
    assert_eq!(rows(&output, "action draft"), ["low create false"]);
    assert_eq!(output.rules(), ["pull-request-incomplete"]);
}

#[test]
fn any_other_422_is_quoted_and_not_repeated() {
    let too_long = invalid("body is too long (maximum is 65536 characters)").body;
    let bad_base =
        json!({"message": "Validation Failed", "errors": [{"field": "base", "code": "invalid"}]});
    for (body, quoted) in [(too_long, "body is too long"), (bad_base, "base invalid")] {
        let forge = StandIn::github();
        forge.on(CREATE, 9, move |_, _| reply(422, body.clone()));
        let output = forge.pr(OPEN_LOW).expect_code(1);
        assert!(output.findings("forge")[0]["message"].as_str().unwrap().contains(quoted));
        assert_eq!(forge.writes(), [CREATE]);
    }
}

/// The waits of a minute and more are tested beside the client, on a clock of their own.
#[test]
fn rate_limits_are_waited_out() {
    let forge = StandIn::github();
    let limited = || json!({"message": "API rate limit exceeded"});
    forge.on("GET /repos/acme/low", 1, move |_, _| {
        let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 1;
        reply(403, limited()).header("x-ratelimit-remaining", 0).header("x-ratelimit-reset", reset)
    });
    forge.on(CREATE, 1, move |_, _| reply(429, limited()).header("retry-after", 2));
    let output = forge.pr(OPEN_LOW).expect_code(0);
    assert_eq!(output.stderr.matches("rate limit reached").count(), 2);
    assert_eq!(forge.state().pulls.len(), 1);
    for (line, seconds) in [("GET /repos/acme/low", 1), (CREATE, 2)] {
        let calls = forge.state().calls.clone();
        let times: Vec<_> =
            calls.iter().filter(|call| call.line == line).map(|call| call.at).collect();
        assert!(times[1] - times[0] >= Duration::from_secs(seconds), "{line}");
    }
}

#[test]
fn the_pull_request_is_found_on_a_later_page() {
    let forge = StandIn::github();
    forge.pr(OPEN_LOW).expect_code(0);
    for number in 2..=6 {
        let mut other = forge.pull(0);
        (other["number"], other["state"]) = (number.into(), "closed".into());
        forge.state().pulls.push(other);
    }
    assert_eq!(forge.table(OPEN_LOW, "action number"), ["low unchanged 1"]);
    assert!(forge.state().calls.iter().any(|call| call.query.ends_with("page=3")));
}

#[test]
fn a_moved_repo_is_written_to_under_its_new_name() {
    let forge = StandIn::github();
    forge.sandbox.edit("repos.yaml", "acme/low", "former/low");
    forge.on("GET /repos/former/low", 9, |_, state| {
        reply(301, json!({})).header("Location", format!("{}/repositories/7", state.api_url))
    });
    forge.on("GET /repositories/7", 9, |_, state| reply(200, state.repo("acme/low")));
    let output = forge.pr(OPEN_LOW).expect_code(0);
    assert_eq!(output.findings("repo-moved")[0]["help"], "write `github: acme/low`");
    assert_eq!(forge.writes(), [CREATE]);
}

#[test]
fn a_post_that_fails_is_repeated_only_if_it_had_no_effect() {
    for (takes_effect, posts) in [(true, 1), (false, 2)] {
        let forge = StandIn::github();
        forge.on(CREATE, 1, move |call, state| {
            if takes_effect {
                state.answer(call);
            }
            reply(502, Value::Null)
        });
        assert_eq!(forge.table(OPEN_LOW, "action number"), ["low create 1"]);
        assert_eq!((forge.writes().len(), forge.state().pulls.len()), (posts, 1));
    }
}

#[test]
fn an_apps_token_and_a_minimal_forge_are_enough() {
    let forge = StandIn::github();
    forge.declare("low", "labels: [improvement]");
    forge.on("GET /user", 9, |_, _| reply(403, json!({})));
    forge.on("GET /repos/acme/low", 9, |_, state| {
        let path = state.url("acme/low").replace("file://", "");
        reply(200, json!({"clone_url": path, "permissions": {"push": false, "pull": false}}))
    });
    forge.on("POST /repos/acme/low/issues/1/labels", 9, |_, _| reply(404, json!({})));
    assert_eq!(forge.pr(OPEN_LOW).expect_code(0).rules(), ["pull-request-incomplete"]);
    forge.on("GET /repos/acme/low/pulls", 9, |_, _| {
        reply(200, json!([{"number": 1, "head": {"ref": BRANCH}}]))
    });
    assert_eq!(forge.table(OPEN_LOW, "action"), ["low unchanged"]);
    assert_eq!(forge.table("status --repo low", "state checks reviews"), ["low open none none"]);
    assert_eq!(forge.pr("open --fork").expect_code(2).rules(), ["no-permission"]);
}
