//! A manifest that changes after people have worked on the campaign's branch.

use crate::operator::BRANCH;
use crate::stand_in::StandIn;

const OPEN: &str = "open --repo low --only wheels,cmake --execute";
const PYPROJECT: &str = "python/pyproject.toml";

/// An open pull request that adds numpy to a hand-written wheel.
fn opened() -> (StandIn, String) {
    let forge = StandIn::unpaced();
    let url = forge.url("acme/low");
    forge.sandbox.edit("repos.yaml", "liblow: {", "liblow: {run: [numpy], cmake: CMakeLists.txt, ");
    forge.push_file(&url, "main", PYPROJECT, "[project]\nname = \"liblow\"\ndependencies = []\n");
    forge.push_file(&url, "main", "CMakeLists.txt", "rapids_cuda_init_runtime(USE_STATIC ${X})\n");
    forge.pr(OPEN).expect_code(0);
    (forge, url)
}

/// Changes the manifest, and returns the wheel's file once a rerun changes nothing.
fn switch(forge: &StandIn, url: &str, from: &str, to: &str) -> String {
    forge.sandbox.edit("repos.yaml", from, to);
    assert_eq!(forge.table(OPEN, "push"), ["low true"]);
    assert_eq!(forge.table(OPEN, "action"), ["low unchanged"]);
    forge.history(url, BRANCH);
    forge.sandbox.read(&format!("person/{PYPROJECT}"))
}

#[test]
fn a_withdrawn_change_is_taken_back_after_a_rebase_and_a_commit() {
    let (forge, url) = opened();
    forge.push_file(&url, "main", "NEWS", "Moved on.\n");
    forge.in_clone(&url, BRANCH, |git| _ = git(&["rebase", "origin/main"]));
    forge.push_file(&url, BRANCH, "NOTES", "Mine.\n");
    assert_eq!(forge.table(OPEN, "action"), ["low unchanged"]);

    for (from, to) in [("numpy", "scipy"), ("scipy", "rich")] {
        let text = switch(&forge, &url, from, to);
        assert!(text.contains(&format!("dependencies = [\"{to}\"]")), "{text}");
        assert_eq!(forge.sandbox.read("person/NOTES"), "Mine.\n");
    }
    assert!(!forge.body(0).contains("no longer asks for"));
}

#[test]
fn what_people_put_into_the_tools_commit_is_never_taken_back() {
    for content in ["Text.\n", "\0binary", ""] {
        let (forge, url) = opened();
        forge.in_clone(&url, BRANCH, |git| {
            forge.sandbox.write("person/mine", content);
            git(&["add", "mine"]);
            git(&["commit", "--amend", "--no-edit"]);
        });
        assert_eq!(forge.table(OPEN, "action"), ["low unchanged"]);
        assert!(switch(&forge, &url, "numpy", "scipy").contains("numpy"));
        assert_eq!(forge.sandbox.read("person/mine"), content);
        assert!(forge.body(0).contains("no longer asks for"), "{}", forge.body(0));
    }
}

#[test]
fn a_change_is_taken_back_even_if_people_have_made_the_new_one() {
    let (forge, url) = opened();
    forge.push_file(
        &url,
        "main",
        "other/CMakeLists.txt",
        "rapids_cuda_init_runtime(USE_STATIC OFF)\n",
    );
    forge.push_file(
        &url,
        BRANCH,
        "other/CMakeLists.txt",
        "rapids_cuda_init_runtime(USE_STATIC ON)\n",
    );
    let new = "other: {cmake: other/CMakeLists.txt, conda: {}}\n      liblow: {}\n#";
    let text = switch(&forge, &url, "liblow: {", new);
    assert!(!text.contains("numpy"), "{text}");
}

#[test]
fn a_line_that_people_have_edited_is_not_taken_back() {
    let (forge, url) = opened();
    forge.in_clone(&url, BRANCH, |git| {
        forge.sandbox.edit(&format!("person/{PYPROJECT}"), "\"numpy\"", "\"mine\", \"numpy\"");
        git(&["commit", "--all", "--message", "Add mine"]);
    });
    let text = switch(&forge, &url, "numpy", "scipy");
    assert!(text.contains("[\"mine\", \"numpy\", \"scipy\"]"), "{text}");
    assert!(forge.body(0).contains("no longer asks for"), "{}", forge.body(0));
}

#[test]
fn a_step_that_is_done_leaves_the_body() {
    let (forge, url) = opened();
    assert!(forge.body(0).contains("Steps left"));
    forge.push_file(&url, BRANCH, "CMakeLists.txt", "rapids_cuda_init_runtime(USE_STATIC ON)\n");
    assert_eq!(forge.table(OPEN, "detail"), ["low body"]);
    assert!(!forge.body(0).contains("Steps left"), "{}", forge.body(0));
}

#[test]
fn a_new_command_runs_on_their_branch_too() {
    let (forge, url) = opened();
    forge.push_file(&url, BRANCH, "NOTES", "Mine.\n");
    switch(&forge, &url, "acme/low\n", "acme/low\n    after: [echo made > made.txt]\n");
    assert_eq!(forge.sandbox.read("person/made.txt"), "made\n");
}
