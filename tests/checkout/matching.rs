//! Which repo a `--checkout` is.

use insta::assert_snapshot;

use crate::case::refusal;
use crate::common::{Sandbox, run};

/// Two repos, and an empty git checkout in `folder` with these remotes.
fn checkout(folder: &str, remotes: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::with_manifest(
        "schema: 1
release: '26.10'
repos:
  one: {github: org/first, packages: {a: {conda: {recipe: a}}}}
  two: {github: org/second, packages: {b: {conda: {recipe: b}}}}",
    );
    run(sandbox.command("git").args(["init", "-q", folder])).expect_code(0);
    for (name, url) in remotes {
        run(sandbox.command("git").args(["-C", folder, "remote", "add", name, url])).expect_code(0);
    }
    sandbox
}

#[track_caller]
fn matched(sandbox: &Sandbox, arguments: &str) -> serde_json::Value {
    let output = sandbox.recipegen(&format!("render --check --format json --checkout {arguments}"));
    output.expect_code(1).json()["changes"][0]["repo"].clone()
}

#[test]
fn the_option_wins_over_the_name_and_the_name_over_the_remote() {
    let sandbox = checkout("two", &[("origin", "https://forge.invalid/org/first.git")]);
    assert_eq!(matched(&sandbox, "two/"), "two");
    assert_eq!(matched(&sandbox, "two/.git/.."), "two");
    assert_eq!(matched(&sandbox, "two --repo one"), "one");
}

#[test]
fn a_remote_matches_in_any_spelling_and_as_a_fork() {
    for url in [
        "https://forge.invalid/ORG/second/",
        "git@forge.invalid:org/second.git",
        "ssh://forge.invalid/me/second",
    ] {
        assert_eq!(matched(&checkout("work", &[("origin", url)]), "work"), "two", "{url}");
    }
}

#[test]
fn a_checkout_that_matches_nothing_is_refused() {
    let sandbox = checkout("work", &[("origin", "https://forge.invalid/org/third")]);
    let commands = ["render --checkout work", "render --checkout work --repo one --repo two"];
    assert_snapshot!(commands.map(|command| refusal(&sandbox, command)).join("\n"));
}

#[test]
fn import_records_the_upstream_and_never_a_password() {
    let imported = |remotes| {
        let sandbox = checkout("work", remotes);
        sandbox.write("work/recipe/recipe.yaml", "package: {name: a}\n");
        let output = sandbox.recipegen("import work").expect_code(0);
        output.stdout + &output.stderr
    };
    let fork = [("origin", "git@forge.invalid:me/a"), ("upstream", "git@forge.invalid:org/a")];
    assert!(imported(&fork).contains("github: org/a\n"));
    assert!(!imported(&[("origin", "https://me:sesame@forge.invalid/a.git")]).contains("sesame"));
}
