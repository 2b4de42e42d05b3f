//! What a pull request says of its change, and which changes make a repo wait.

use serde_json::json;

use crate::common::{BINARY, run};
use crate::operator::BRANCH;
use crate::stand_in::StandIn;

const OPEN: &str = "open --only recipes,wheels,versions";

/// The fleet of `fixtures/shore` on a forge: reef, in `top`, needs tide, in `low`.
fn shore() -> StandIn {
    let forge = StandIn::unpaced();
    forge.sandbox.copy("tests/fixtures/shore", "");
    for (repo, hosted) in [("tide", "low"), ("reef", "top")] {
        let key = format!("\n  {repo}:\n");
        forge.sandbox.edit("repos.yaml", &key, &format!("{key}    github: acme/{hosted}\n"));
        forge.in_clone(&forge.url(&format!("acme/{hosted}")), "main", |git| {
            git(&["rm", "-r", "--ignore-unmatch", "."]);
            forge.sandbox.copy(&format!("tests/fixtures/shore/{repo}"), "person");
            git(&["add", "--all"]);
            git(&["commit", "--message", "Package it"]);
        });
    }
    forge
}

fn bump(forge: &StandIn, arguments: &str) {
    run(forge.command(BINARY).arg("bump").args(arguments.split(' '))).expect_code(0);
}

#[test]
fn the_title_says_what_changes_and_a_repo_waits_only_for_what_it_needs() {
    let forge = shore();
    let manifest = forge.sandbox.read("repos.yaml");
    for (arguments, title, wave) in [
        ("pin numpy --floor 2.1", "Require numpy 2.1", 1),
        ("pin numpy --exclude 2.3.1", "Exclude numpy 2.3.1", 1),
        ("pin numpy --cap 2.5", "Cap numpy below 2.5", 1),
        ("pin numpy --no-cap", "Lift the cap on numpy", 1),
        ("pin numpy --floor 1.26", "Lower the floor of numpy to 1.26", 1),
        ("pin cython --floor 3.2", "Require cython 3.2", 1),
        ("python --drop 3.12", "Drop Python 3.12", 1),
        ("release 26.10.01", "Move to release 26.10.01", 1),
        ("rename cython cython3", "Rename cython to cython3", 1),
        // reef could not be installed beside a tide that still asks for `<3`.
        ("pin numpy >=3,<4", "Require numpy 3, raise the cap on numpy to 4", 2),
        ("release 26.12", "Move to release 26.12", 2),
        ("python --add 3.14 --drop 3.12", "Add Python 3.14, drop Python 3.12", 2),
        ("cuda --add 13.4", "Build with CUDA 13.4", 2),
        ("cuda --add 14.0", "Add CUDA 14.0", 2),
    ] {
        forge.sandbox.write("repos.yaml", &manifest);
        bump(&forge, arguments);
        let expected = [format!("tide {title} 1"), format!("reef {title} {wave}")];
        assert_eq!(forge.table(OPEN, "title wave"), expected);
    }
}

#[test]
fn a_generated_recipe_is_described_like_a_patched_one() {
    let forge = shore();
    forge.sandbox.edit("repos.yaml", "{recipe: recipe}", "{recipe: recipe, generate: true}");
    forge.in_clone(&forge.url("acme/low"), "main", |git| {
        let render = ["render", "--checkout", "person", "--repo", "tide"];
        run(forge.command(BINARY).args(render)).expect_code(0);
        git(&["add", "--all"]);
        git(&["commit", "--message", "Generate the recipe"]);
    });
    bump(&forge, "pin numpy --floor 2.1");
    assert_eq!(forge.table("open --only recipes --repo tide", "title"), ["tide Require numpy 2.1"]);
}

#[test]
fn the_body_names_each_edit_once_and_status_agrees_about_the_order() {
    let forge = shore();
    bump(&forge, "pin numpy --floor 2.1");
    forge.pr(&format!("{OPEN} --execute")).expect_code(0);
    insta::assert_snapshot!(forge.body(1));
    assert_eq!(forge.table("status", "waits_for"), ["tide []", "reef []"]);
    bump(&forge, "release 26.12");
    forge.pr(&format!("{OPEN} --execute")).expect_code(0);
    assert_eq!(forge.table("status", "waits_for"), ["tide []", "reef [tide]"]);
}

#[test]
fn the_tools_own_title_follows_the_change_and_a_persons_stays() {
    let forge = shore();
    bump(&forge, "pin numpy --floor 2.1");
    let open = format!("{OPEN} --execute");
    forge.pr(&open).expect_code(0);
    forge.state().pulls[1]["title"] = json!("Mine");
    bump(&forge, "pin numpy --floor 2.2");
    assert_eq!(forge.table(&open, "title"), ["tide Require numpy 2.2", "reef Mine"]);
    assert_eq!(forge.table(&open, "action"), ["tide unchanged", "reef unchanged"]);
    assert!(forge.pull(0)["title"].as_str().unwrap().ends_with("Require numpy 2.2"));
    assert_eq!(forge.history(&forge.url("acme/low"), BRANCH)[0], "Require numpy 2.2");
}

#[test]
fn a_release_waits_for_a_run_dependency_that_is_not_linked() {
    let forge = shore();
    forge.sandbox.edit("repos.yaml", "kind: pure", "kind: extension");
    bump(&forge, "release 26.12");
    assert_eq!(forge.table(OPEN, "waits_for"), ["tide []", "reef [tide]"]);
}

#[test]
fn the_title_owns_up_to_files_that_change_for_another_reason() {
    let forge = shore();
    forge.push_file(&forge.url("acme/low"), "main", "ci.env", "image:26.08\n");
    let mention = "elsewhere: [{files: ci.env, text: \"image:{release}\"}]\npins:\n";
    forge.sandbox.edit("repos.yaml", "pins:\n", mention);
    let title = || forge.table(&format!("{OPEN} --repo tide"), "title");
    assert_eq!(title(), ["tide Change 26.08 to 26.10"]);
    bump(&forge, "pin numpy --floor 2.1");
    assert_eq!(title(), ["tide Require numpy 2.1, update 1 other file"]);
}

#[test]
fn a_missing_base_branch_is_named() {
    let output = shore().pr(&format!("{OPEN} --base release/26.06 --repo tide")).expect_code(1);
    assert!(output.stdout.contains("there is no branch `release/26.06`"), "{}", output.stdout);
}
