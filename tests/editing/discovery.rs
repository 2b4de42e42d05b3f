//! The entries of `elsewhere` that `import` and `sync` write.

use crate::shore::{MANIFEST, Shore};

const WORKFLOW: &str = ".github/workflows/pr.yaml";

/// Imports both repos, and gives the notes. The manifest must ask for no change.
fn import(shore: &Shore) -> String {
    let output = shore.recipegen("import tide reef").expect_code(0);
    shore.write(MANIFEST, output.stdout);
    assert!(shore.render("").is_empty());
    output.stderr
}

fn in_both(shore: &Shore, path: &str, text: &str) {
    ["tide", "reef"].iter().for_each(|repo| shore.write(&format!("{repo}/{path}"), text));
}

#[test]
fn the_lines_that_moved_last_time_follow() {
    let shore = Shore::without_manifest();
    let guide = |moving: &str| {
        format!("This is tide {moving}.\nThe format of 26.10 is final.\nDeprecated in {moving}.\n")
    };
    let commit = |release: &str, day| {
        shore.write("tide/VERSION", format!("{release}.00\n"));
        shore.write("tide/GUIDE.md", guide(release));
        shore.write("tide/CHANGELOG.md", format!("# tide {release}\n"));
        shore.write("tide/Tool.cfg", format!("needs {}\n", release.replace(".0", ".")));
        shore.write(&format!("tide/fix-{release}.diff"), "");
        shore.write("tide/patches.json", format!("[\"fix-{release}.diff\"]\n"));
        shore.commit("tide", day);
    };
    commit("26.08", 0);
    commit("26.10", 1);
    import(&shore);
    shore.edits("bump release 27.02");
    let changed = shore.render("");
    assert_eq!(changed["tide/GUIDE.md"], ["-This is tide 26.10.", "+This is tide 27.02."]);
    assert_eq!(shore.read("tide/Tool.cfg"), "needs 27.2\n");
    assert!(
        !changed.contains_key("tide/CHANGELOG.md") && !changed.contains_key("tide/patches.json")
    );
}

#[test]
fn without_history_the_clear_cases_follow_and_the_rest_is_named() {
    let shore = Shore::without_manifest();
    in_both(&shore, WORKFLOW, "image: acme/builder:26.10-latest\n");
    in_both(&shore, ".devcontainer/cuda13.3/devcontainer.json", "{\"CUDA\": \"13.3\"}\n");
    shore.write("tide/README.md", "Needs gcc version 13.3+\n");
    shore.write("tide/check.py", "if version == \"26.10\":\n    pass\n");
    let notes = import(&shore);
    assert!(notes.contains("does not name: check.py\n"), "{notes}");
    assert_eq!(shore.read(MANIFEST).matches("builder:{release}").count(), 1, "shared by the fleet");

    shore.edits("bump release 26.12");
    shore.edits("bump cuda --add 13.4");
    let changed = shore.render("");
    assert_eq!(shore.read(&format!("reef/{WORKFLOW}")), "image: acme/builder:26.12-latest\n");
    assert_eq!(
        shore.read("tide/.devcontainer/cuda13.4/devcontainer.json"),
        "{\"CUDA\": \"13.4\"}\n"
    );
    assert!(!changed.contains_key("tide/README.md") && !changed.contains_key("tide/check.py"));
}

#[test]
fn a_trial_branch_stays_until_the_branch_is_bumped() {
    let shore = Shore::without_manifest();
    let calls = |branch: &str| {
        format!("uses: acme/shared/.github/workflows/build.yaml@{branch}\nuses: acme/lint@main\n")
    };
    in_both(&shore, WORKFLOW, &calls("cuda-13.3.0"));
    import(&shore);
    shore.edits("bump cuda --add 13.4");
    assert!(!shore.render("").keys().any(|path| path.ends_with(WORKFLOW)));
    for branch in ["main", "release/26.10"] {
        shore.edits(&format!("bump branch {branch}"));
        shore.render("");
        assert_eq!(shore.read(&format!("tide/{WORKFLOW}")), calls(branch));
    }
}

#[test]
fn sync_adds_a_new_place_only_under_its_word() {
    let shore = Shore::new();
    shore.write(&format!("tide/{WORKFLOW}"), "image: acme/builder:26.10-latest\n");
    assert!(shore.edits("sync --workspace .").is_empty());
    shore.edit(MANIFEST, "cuda, python]", "cuda, python, elsewhere]");
    assert!(shore.edits("sync --workspace .").concat().contains("builder:{release}"));
    assert!(shore.edits("sync --workspace .").is_empty());
}

#[test]
fn sync_takes_the_branch_that_the_checkouts_are_on() {
    let shore = Shore::without_manifest();
    in_both(&shore, "FLEET_BRANCH", "main\n");
    import(&shore);
    in_both(&shore, "FLEET_BRANCH", "release/26.10\n");
    assert_eq!(shore.edits("sync --workspace ."), ["+branch: release/26.10"]);
}

#[test]
fn the_generator_cleans_where_the_hook_does() {
    let shore = Shore::without_manifest();
    let hook =
        "repos:\n  - hooks:\n      - {id: rapids-dependency-file-generator, args: [--clean]}\n";
    shore.write("tide/.pre-commit-config.yaml", hook);
    import(&shore);
    assert_eq!(shore.read(MANIFEST).matches("generator --clean").count(), 1);
    shore.edits("bump cuda --add 13.4");
    let output = shore.json("render --checkout tide").expect_code(0);
    assert_eq!(
        output.findings("generator-pending")[0]["help"],
        "run `rapids-dependency-file-generator --clean`"
    );
}
