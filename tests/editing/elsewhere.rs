//! Versions, branches and paths that `elsewhere` names.

use std::os::unix::fs::PermissionsExt;

use crate::common::run;
use crate::shore::{MANIFEST, Shore};

const NOTES: &str = "tide/notes.txt";
const WORKFLOW: &str = "tide/.github/workflows/pr.yaml";
const CONTAINER: &str = "tide/.devcontainer/cuda13.3-pip/run.sh";
const MOVED_CONTAINER: &str = "tide/.devcontainer/cuda13.4-pip/run.sh";

fn with_entries(entries: &str) -> Shore {
    let shore = Shore::new();
    shore.edit(MANIFEST, "repos:\n", &format!("elsewhere: [{entries}]\nrepos:\n"));
    shore
}

/// What a file holds after a bump, if `text` is for it.
fn after(bump: &str, text: &str, content: &str) -> String {
    let shore = with_entries(&format!("{{files: notes.txt, text: {text}}}"));
    shore.write(NOTES, content);
    shore.edits(&format!("bump {bump}"));
    shore.render("");
    shore.read(NOTES)
}

#[test]
fn a_dropped_major_never_becomes_the_twin_of_another() {
    assert_eq!(after("cuda --drop 12", "'cuda={cuda}'", "cuda=12.9\n"), "cuda=13.3\n");
    let shore = with_entries(
        "{files: ['*.txt', '.devcontainer/**'], text: 'cuda{cuda}', path: 'cuda{cuda}'}",
    );
    let old_container = CONTAINER.replace("13.3", "12.9");
    let files = [
        (NOTES, "[cuda12.9, cuda13.3]\n"),
        (&old_container, "cuda12.9\n"),
        (CONTAINER, "cuda13.3\n"),
    ];
    files.iter().for_each(|(path, text)| shore.write(path, text));
    shore.edits("bump cuda --drop 12");
    let steps = steps(&shore, "manual-step");
    assert!(
        steps.contains("`cuda12.9` is for CUDA 12") && steps.contains("remove one of the two"),
        "{steps}"
    );
    files.iter().for_each(|(path, text)| assert_eq!(shore.read(path), *text));
}

fn steps(shore: &Shore, rule: &str) -> String {
    let found = shore.json("render --workspace .").expect_code(0).findings(rule);
    found.iter().map(|step| format!("{} {}\n", step["message"], step["help"])).collect()
}

#[test]
fn each_place_keeps_its_spelling() {
    let cases = [
        (
            "release 27.02",
            "'v={release}'",
            "v=26.08 v=26.8 v=26.08.00 v=26.8.0",
            "v=27.02 v=27.2 v=27.02.00 v=27.2.0",
        ),
        (
            "release 27.02",
            "['a={release}', 'b={release_pep440}']",
            "a=26.10 b=26.10.0",
            "a=27.02 b=27.2.0",
        ),
        (
            "release 26.10.01",
            "'v={release}'",
            "v=26.10 v=26.10.00 v=26.10.0",
            "v=26.10 v=26.10.01 v=26.10.1",
        ),
        (
            "cuda --add 13.4",
            "'cu{cuda}'",
            "cu133 cu13.3 cu13.3.1 cu12.9.1",
            "cu134 cu13.4 cu13.4.0 cu12.9.1",
        ),
        (
            "python --add 3.14",
            "['lo={python_min}', 'hi={python_max}']",
            "lo=3.12.9 hi=3.13.2",
            "lo=3.12.9 hi=3.14.0",
        ),
        (
            "python --drop 3.12",
            "'py{python_min_tag}'",
            "\u{feff}py312\r\npy312\r\n",
            "\u{feff}py313\r\npy313\r\n",
        ),
    ];
    for (bump, text, old, new) in cases {
        assert_eq!(after(bump, text, old), new, "{bump}");
    }
}

#[test]
fn a_value_that_only_looks_alike_stays() {
    let cases = [
        ("release 27.02", "'v={release}'", "v=3.1 v=26 v=126.10 env=26.10 v=26.10.0.1"),
        ("cuda --add 13.4", "'cu{cuda}'", "cu13 cu8.6 cu1303 cu2024.1"),
        ("python --drop 3.12", "'py{python_min}'", "py2.7 py3 numpy3.12"),
        ("branch release/26.10", "'@{branch}'", "@v4 @mainline @0123abc @main-old"),
    ];
    for (bump, text, content) in cases {
        assert_eq!(after(bump, text, content), content, "{bump}");
    }
}

#[test]
fn a_hotfix_moves_the_version_and_no_pin() {
    let shore = Shore::new();
    shore.edits("bump release 26.10.01");
    assert_eq!(Vec::from_iter(shore.render("").into_keys()), ["reef/VERSION", "tide/VERSION"]);
    assert_eq!(shore.read("tide/VERSION"), "26.10.01\n");
}

#[test]
fn a_file_that_cannot_be_edited_is_named_and_left_as_it_is() {
    for (bytes, cause) in [
        (&b"v=26.10\0"[..], "binary"),
        (b"caf\xe9 v=26.10", "UTF-8"),
        (b"\xff\xfev\0", "cannot be searched"),
    ] {
        let shore = with_entries("{files: notes.txt, text: 'v={release}'}");
        shore.write(NOTES, bytes);
        shore.recipegen("bump release 26.12").expect_code(0);
        let steps = steps(&shore, "manual-step");
        assert!(steps.contains(cause), "{steps}");
        assert_eq!(std::fs::read(shore.path(NOTES)).unwrap(), bytes);
    }
}

#[test]
fn two_texts_that_want_different_values_in_one_place_are_a_step() {
    let shore = with_entries("{files: notes.txt, text: ['py{python_min}', 'py{python_max}']}");
    shore.write(NOTES, "py3.12\n");
    assert!(steps(&shore, "manual-step").contains("wants 3.12 here"));
    assert_eq!(shore.read(NOTES), "py3.12\n");
}

#[test]
fn line_except_and_repos_narrow_an_entry() {
    let shore = with_entries(
        "{files: '*.txt', except: old.txt, line: image, text: ':{release}', repos: tide}",
    );
    for path in [NOTES, "tide/old.txt", "reef/notes.txt"] {
        shore.write(path, "image:26.10\nother:26.10\n");
    }
    shore.edits("bump release 26.12");
    let mut changed = shore.render("");
    changed.retain(|path, _| path.ends_with(".txt"));
    assert_eq!(Vec::from_iter(changed.keys()), [NOTES]);
    assert_eq!(shore.read(NOTES), "image:26.12\nother:26.10\n");
}

fn with_a_container() -> Shore {
    let shore = with_entries("{files: '.devcontainer/**', path: 'cuda{cuda}', text: 'cuda{cuda}'}");
    shore.write(CONTAINER, "#!/bin/sh\nstart cuda13.3\n");
    std::fs::set_permissions(shore.path(CONTAINER), PermissionsExt::from_mode(0o755)).unwrap();
    shore.edits("bump cuda --add 13.4");
    shore
}

#[test]
fn a_folder_moves_with_its_version_and_keeps_its_modes() {
    let shore = with_a_container();
    let output = shore.json("render --workspace .").expect_code(0).json();
    let moved = output["changes"]
        .as_array()
        .unwrap()
        .iter()
        .find(|change| change["action"] == "move")
        .unwrap();
    assert_eq!(moved["from"], CONTAINER["tide/".len()..]);
    assert_eq!(shore.read(MOVED_CONTAINER), "#!/bin/sh\nstart cuda13.4\n");
    assert_eq!(shore.path(MOVED_CONTAINER).metadata().unwrap().permissions().mode() & 0o777, 0o755);
    assert!(!shore.path(CONTAINER).parent().unwrap().exists());
    assert!(shore.render("").is_empty());
}

#[test]
fn git_applies_the_diff_of_a_move() {
    let shore = with_a_container();
    shore.write("tide/.devcontainer/cuda13.3-pip/with space.txt", "The same.\n");
    shore.write(
        "change.diff",
        shore
            .recipegen("render --workspace . --check")
            .expect_code(1)
            .stdout
            .split("note[")
            .next()
            .unwrap(),
    );
    assert!(shore.read("change.diff").contains(&format!("rename to {MOVED_CONTAINER}\n")));
    run(shore.command("git").args(["apply", "change.diff"])).expect_code(0);
    assert!(!shore.path(CONTAINER).exists());
    shore.recipegen("render --workspace . --check").expect_code(0);
}

#[test]
fn a_move_replaces_no_file() {
    let shore = with_a_container();
    shore.write(MOVED_CONTAINER, "Mine.\n");
    assert!(steps(&shore, "manual-step").contains("there is such a file already"));
    assert_eq!(shore.read(MOVED_CONTAINER), "Mine.\n");
    assert!(shore.path(CONTAINER).exists());
}

#[test]
fn a_folder_that_no_entry_moves_is_named() {
    let shore = Shore::new();
    shore.write(CONTAINER, "");
    shore.edits("bump cuda --add 13.4");
    assert!(steps(&shore, "left-behind").contains(".devcontainer/cuda13.3-pip still has"));
}

fn with_branches() -> Shore {
    let shore = with_entries(
        "{files: BRANCH, text: '{branch}'}, {files: '.github/**', line: shared, text: '@{branch:fleet}'}",
    );
    ["tide", "reef"].iter().for_each(|repo| shore.write(&format!("{repo}/BRANCH"), "main\n"));
    shore.write(WORKFLOW, "uses: acme/shared/build.yaml@main\nuses: acme/lint@main\n");
    shore
}

#[test]
fn the_branch_is_cut_and_goes_back() {
    let shore = with_branches();
    shore.edit(MANIFEST, "  tide:\n    packages", "  tide:\n    release: \"0.52\"\n    packages");
    shore.render("");
    let on_main = shore.checkouts();
    shore.edits("bump branch release/26.10");
    shore.render("");
    assert_eq!(
        [shore.read("reef/BRANCH"), shore.read("tide/BRANCH")],
        ["release/26.10\n", "release/0.52\n"]
    );
    assert_eq!(
        shore.read(WORKFLOW),
        "uses: acme/shared/build.yaml@release/26.10\nuses: acme/lint@main\n"
    );
    shore.edits("bump branch main");
    shore.render("");
    assert_eq!(shore.checkouts(), on_main);
}

#[test]
fn diff_gives_a_new_branch_only_to_the_repos_that_name_one() {
    let shore = with_entries("{files: BRANCH, text: '{branch}', repos: tide}");
    shore.commit(".", 0);
    shore.edits("bump branch release/26.10");
    let shown = shore.recipegen("diff --since HEAD").expect_code(0).stdout;
    assert!(
        shown.contains("  tide: branch main → release/26.10\n") && !shown.contains("reef"),
        "{shown}"
    );
}

#[test]
fn a_trial_branch_is_taken_back_too() {
    let shore = with_branches();
    let on_main = shore.checkouts();
    shore.edits("bump branch try-it");
    assert_eq!(shore.render("").len(), 3);
    shore.edits("bump branch main");
    shore.render("");
    assert_eq!(shore.checkouts(), on_main);
}

#[test]
fn an_unknown_branch_and_a_link_to_the_old_one_are_named() {
    let shore = with_branches();
    shore.write("tide/BRANCH", "release/26.08\n");
    shore.write(WORKFLOW, "uses: acme/shared/build.yaml@try-it\n");
    shore.write("tide/README.md", "See acme/tide/blob/release/26.08/GUIDE.md\n");
    shore.edits("bump branch release/26.10");
    let steps = steps(&shore, "left-behind");
    assert!(
        steps.contains("pr.yaml still has the branch try-it") && steps.contains("README.md"),
        "{steps}"
    );
}

#[test]
fn a_branch_that_would_reach_nothing_or_is_no_name_is_refused() {
    assert!(Shore::new().refusal("bump branch release/26.10").contains("does not say where"));
    assert!(with_branches().refusal("bump branch a..b").contains("a..b"));
}

#[test]
fn a_hotfix_since_a_revision_leaves_a_checkout_of_another_release_alone() {
    let shore = with_entries("{files: notes.txt, text: 'image:{release}'}");
    shore.write("tide/VERSION", "26.08.00\n");
    shore.write(NOTES, "image:26.08\n");
    shore.commit(".", 0);
    shore.edits("bump release 26.10.01");
    assert_eq!(Vec::from_iter(shore.render("--since HEAD").into_keys()), ["reef/VERSION"]);
}
