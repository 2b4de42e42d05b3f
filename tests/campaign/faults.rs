//! Bad input, failing repos, and where the token may go.

use serde_json::json;

use crate::common::run;
use crate::operator::{BRANCH, rows};
use crate::stand_in::{StandIn, TOKEN, reply};

#[test]
fn a_failing_repo_is_named_and_stops_no_other() {
    type Fault = fn(&StandIn);
    let faults: [(Fault, &str, &str); 7] = [
        (
            |forge| forge.sandbox.edit("repos.yaml", "acme/mid", "acme/gone"),
            "forge",
            "no repo acme/gone",
        ),
        (|forge| forge.sandbox.edit("repos.yaml", "github: acme/mid", ""), "missing-key", "hosted"),
        (|forge| forge.declare("mid", "base: absent"), "git", "refs/heads/absent"),
        (
            |forge| forge.declare("mid", "after: ['echo oh no; exit 3']"),
            "command-failed",
            "3\noh no",
        ),
        (
            |forge| forge.describe("acme/mid", json!({"archived": true})),
            "no-permission",
            "archived",
        ),
        (
            |forge| {
                forge.describe("acme/mid", json!({"permissions": {"pull": true, "push": false}}))
            },
            "no-permission",
            "may not push to acme/mid",
        ),
        (
            |forge| {
                _ = forge.push_file(
                    &forge.url("acme/mid"),
                    "main",
                    "python/libmid/load.py",
                    "#\0 \0",
                )
            },
            "encoding",
            "UTF-16",
        ),
    ];
    for (fault, rule, cause) in faults {
        let forge = StandIn::unpaced();
        fault(&forge);
        let output = forge.pr("open --execute").expect_code(1);
        assert_eq!(rows(&output, "action"), ["low create", "mid blocked", "top create"]);
        let finding = &output.findings(rule)[0];
        assert_eq!(finding["repo"], "mid");
        assert!(finding["message"].as_str().unwrap().contains(cause), "{finding}");
        assert_eq!(forge.tip(&forge.url("acme/mid"), BRANCH), None);
        assert!(forge.body(1).contains("- acme/low#1\n- mid (no pull request yet)"));
    }
}

#[test]
fn status_and_close_go_on_past_a_failing_repo() {
    let forge = StandIn::unpaced();
    forge.pr("open --execute").expect_code(0);
    forge.on("GET /repos/acme/mid/pulls", 99, |_, _| reply(500, json!({})));
    assert_eq!(
        rows(&forge.pr("status").expect_code(1), "state"),
        ["low open", "mid unknown", "top open"]
    );
    let closed = forge.pr("close --execute").expect_code(1);
    assert_eq!(rows(&closed, "action"), ["top close", "mid blocked", "low close"]);
}

#[test]
fn bad_arguments_are_refused_before_any_request() {
    let forge = StandIn::unpaced();
    for arguments in [
        "open --branch a..b",
        "close --branch=-f",
        "status --repo lwo",
        "open --issue 7",
        "open --fork a/b",
        "open --title=",
    ] {
        assert_eq!(forge.pr(arguments).expect_code(2).rules(), ["usage"], "{arguments}");
    }
    let anonymous = run(forge.pr_command("open --execute").env_remove("GH_TOKEN")).expect_code(2);
    assert!(anonymous.stderr.contains("`--execute` needs a token"));
    let with_password = forge.api_url.replace("//", "//me:hunter2@");
    let refused =
        forge.sandbox.recipegen(&format!("pr status --branch b --api-url {with_password}"));
    assert!(!refused.expect_code(2).stderr.contains("hunter2"));
    assert!(forge.state().calls.is_empty());
}

#[test]
fn a_rejected_token_stops_the_run_and_is_not_repeated() {
    let forge = StandIn::github();
    forge.on("GET /user", 1, |_, _| {
        reply(401, json!({"message": format!("Bad credentials {TOKEN}")}))
    });
    let output = forge.pr("open --execute").expect_code(2);
    assert!(output.stdout.contains("Bad credentials ***"), "{output:?}");
    assert_eq!(forge.state().calls.len(), 1);
}

#[test]
fn a_missing_identity_is_foretold() {
    let forge = StandIn::unpaced();
    forge.sandbox.write("home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    assert_eq!(
        forge.pr("open --repo low").expect_code(0).findings("git")[0]["severity"],
        "warning"
    );
    assert_eq!(forge.pr("open --repo low --execute").expect_code(1).rules(), ["git"]);
}

#[test]
fn signing_that_cannot_work_is_foretold_with_one_trial() {
    let forge = StandIn::unpaced();
    forge.sign_with("echo >> $HOME/asked; echo No secret key >&2; exit 2");
    let foretold = forge.pr("open --repo low,mid").expect_code(0).findings("git");
    assert_eq!(foretold.len(), 2);
    assert!(foretold[0]["message"].as_str().unwrap().contains("cannot sign"), "{foretold:?}");
    assert_eq!(forge.sandbox.read("home/asked"), "\n");
    let failed = forge.pr("open --repo low --execute").expect_code(1).findings("git");
    assert_eq!(failed[0]["help"], foretold[0]["help"]);
}

#[test]
fn a_clash_of_branch_names_is_foretold() {
    let forge = StandIn::unpaced();
    forge.git(&["-C", "forge/acme/low", "branch", "camp/old"]);
    for arguments in ["camp", "camp/old/new", "camp --fork", "camp --execute"] {
        let output = forge.pr(&format!("open --repo low --branch {arguments}")).expect_code(1);
        let message = output.findings("branch-in-use")[0]["message"].to_string();
        assert!(message.contains("acme/low has the branch `camp/old`"), "{message}");
    }
    for branch in ["camp/older", "cam"] {
        assert_eq!(
            forge.table(&format!("open --repo low --branch {branch}"), "action"),
            ["low create"]
        );
    }
    assert_eq!(forge.writes(), [""; 0]);
}

#[test]
fn a_damaged_cache_is_replaced_and_the_callers_repository_is_safe() {
    let forge = StandIn::unpaced();
    forge.git(&["init"]);
    forge.sandbox.write("precious", "Not committed.\n");
    let open = || {
        let mut command = forge.pr_command("open --repo low --execute --cache clones");
        run(command
            .env("GIT_DIR", forge.sandbox.path(".git"))
            .env("GIT_WORK_TREE", forge.sandbox.path("")))
    };
    open().expect_code(0);
    let host = std::fs::read_dir(forge.sandbox.path("clones")).unwrap().next().unwrap().unwrap();
    for damaged in ["index.lock", "index", "HEAD", "shallow"] {
        std::fs::write(host.path().join("low/clone/.git").join(damaged), "damaged").unwrap();
        assert!(open().expect_code(0).stdout.contains("unchanged"), "{damaged}");
    }
    assert_eq!(forge.sandbox.read("precious"), "Not committed.\n");
    assert_eq!(forge.git(&["for-each-ref"]), "");
}

#[test]
fn a_declared_command_never_sees_the_token() {
    let forge = StandIn::unpaced();
    forge.declare("low", "after: [env > $HOME/seen]");
    let mut open = forge.pr_command("open --repo low");
    open.env("GITHUB_TOKEN", "another-token")
        .env("INPUT_URL", format!("x:{TOKEN}@y"))
        .env("KEPT", "yes");
    run(&mut open).expect_code(0);
    let seen = forge.sandbox.read("home/seen");
    assert!(
        seen.contains("KEPT=yes") && !seen.contains(TOKEN) && !seen.contains("another-token"),
        "{seen}"
    );
}

#[test]
fn the_token_goes_to_no_other_server() {
    let (forge, other) = (StandIn::unpaced(), StandIn::github());
    let elsewhere = format!("{}/user", other.api_url);
    forge.describe("acme/low", json!({"clone_url": format!("{}/low.git", other.api_url)}));
    let moved = elsewhere.clone();
    forge
        .on("GET /repos/acme/mid", 9, move |_, _| reply(301, json!({})).header("Location", &moved));
    forge.on("GET /repos/acme/top/pulls", 9, move |_, _| {
        reply(200, json!([])).header("Link", format!("<{elsewhere}>; rel=\"next\""))
    });
    let output = forge.pr("open --execute").expect_code(1);
    assert_eq!(output.rules(), ["git", "forge", "forge"]);
    let calls = other.state().calls.clone();
    assert!(!calls.is_empty() && calls.iter().all(|call| call.line.starts_with("GET /low.git/")));
    assert!(
        !calls
            .iter()
            .flat_map(|call| &call.headers)
            .any(|header| header.starts_with("authorization"))
    );
}

#[test]
fn git_does_not_follow_a_redirect_with_the_token() {
    let (forge, other) = (StandIn::github(), StandIn::github());
    forge.describe("acme/low", json!({"clone_url": format!("{}/low.git", forge.api_url)}));
    let elsewhere = format!("{}/low.git/info/refs?service=git-upload-pack", other.api_url);
    forge.on("GET /low.git/info/refs", 9, move |_, _| {
        reply(302, json!({})).header("Location", &elsewhere)
    });
    assert_eq!(forge.pr("open --repo low").expect_code(1).rules(), ["git"]);
    let last = forge.state().calls.pop().unwrap();
    assert!(last.headers.iter().any(|header| header.starts_with("authorization: basic")));
    assert!(other.state().calls.is_empty());
}

#[test]
fn git_in_a_command_stays_in_a_clone_whose_path_has_spaces() {
    let forge = StandIn::unpaced();
    forge.git(&["init"]);
    forge.git(&["config", "--global", "safe.bareRepository", "explicit"]);
    let open = |options: &[&str]| {
        run(forge.pr_command("open --repo low").args(["--cache", "my clones"]).args(options))
    };
    open(&[]).expect_code(0);
    let failed = open(&["--run", "rm .git/HEAD; git config stray.setting yes"]);
    assert!(
        failed.code != Some(0) && format!("{failed:?}").contains("command-failed"),
        "{failed:?}"
    );
    assert!(!forge.sandbox.read(".git/config").contains("stray"));
    open(&[]).expect_code(0);
}

#[test]
fn a_repo_that_holds_anothers_packages_gets_no_pull_request() {
    let forge = StandIn::unpaced();
    let url = forge.sandbox.path("forge/acme/low").display().to_string();
    forge.push_file(&url, "main", "python/pyproject.toml", "[project]\nname = \"libmid\"\n");
    let output = forge.pr("open --repo low --execute");
    assert_eq!(output.rules(), ["wrong-checkout"], "{output:?}");
    assert!(output.code != Some(0) && forge.state().pulls.is_empty());
}
