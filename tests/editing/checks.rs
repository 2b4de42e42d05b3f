//! What `render` and `diff` find in the result of a change.

use crate::shore::Shore;

const SCRIPT: &str = "tide/ci/test.sh";

fn with_a_copy_in_a_script() -> Shore {
    let shore = Shore::new();
    shore.write(SCRIPT, "set -e\npip install 'numpy>=2.0,<3.0'\npip install numpy==2.0.*\n");
    shore.write("tide/CHANGELOG.md", "- Needs numpy>=2.0,<3.0\n");
    shore.commit(".", 0);
    shore
}

#[test]
fn a_copy_of_the_old_spec_is_one_step_with_its_lines() {
    let shore = with_a_copy_in_a_script();
    shore.edits("bump pin numpy --floor 2.1");
    for command in ["diff --since HEAD", "render"] {
        let output = shore.recipegen(&format!("{command} --workspace .")).expect_code(0);
        let printed = output.stdout + &output.stderr;
        assert_eq!(printed.matches("on lines 2").count(), 1, "{printed}");
        assert!(!printed.contains("CHANGELOG"), "{printed}");
    }
}

#[test]
fn strict_fails_on_a_step_and_writes_all_the_same() {
    let shore = with_a_copy_in_a_script();
    shore.edits("bump pin numpy --floor 2.1");
    let output = shore.json("render --workspace . --strict").expect_code(1);
    assert_eq!(output.findings("left-behind")[0]["file"], SCRIPT);
    assert!(shore.read("tide/recipe/recipe.yaml").contains("numpy >=2.1"));

    shore.edits("bump pin scipy --floor 1.12");
    shore.recipegen("render --workspace . --strict").expect_code(0);
}

#[test]
fn explain_lists_the_copies_too() {
    let shore = with_a_copy_in_a_script();
    let output = shore.json("explain numpy --workspace .").expect_code(0).json();
    let copies = output["places"].as_array().unwrap().iter().filter(|one| one["role"] == "text");
    let lines: Vec<_> =
        copies.map(|place| format!("{} {}", place["file"], place["line"])).collect();
    assert_eq!(lines, ["\"ci/test.sh\" 2", "\"ci/test.sh\" 3"]);
}

#[test]
fn a_mistake_that_the_change_makes_is_a_step_and_an_older_one_is_not() {
    let shore = Shore::new();
    let excepted = "{spec: \">=2.0,<3.0\", except: [dependencies=oldest]}";
    shore.edit("repos.yaml", "\">=2.0,<3.0\"", excepted);
    shore.edits("bump pin numpy --floor 2.1");
    let made = |shore: &Shore| {
        let output = shore.json("render --checkout tide").expect_code(0);
        output.stdout.matches("after this change, ").count()
    };
    assert_eq!(made(&shore), 1);
    shore.edits("bump pin polars --floor 1.31");
    assert_eq!(made(&shore), 0);
}

#[test]
fn tracked_files_are_searched_in_a_folder_that_looks_like_an_environment() {
    let shore = Shore::new();
    shore.write("tide/tests/conda-meta/history", "");
    shore.write("tide/tests/needs.txt", "numpy>=2.0,<3.0\n");
    shore.commit("tide", 0);
    shore.edits("bump pin numpy --floor 2.1");
    let output = shore.json("render --checkout tide").expect_code(0);
    assert_eq!(output.findings("left-behind")[0]["file"], "tide/tests/needs.txt");
}

#[test]
fn a_pin_that_reaches_nothing_names_the_copies_of_its_spec() {
    let shore = Shore::new();
    shore.write(SCRIPT, "pip install 'hypothesis>=5'\n");
    shore.edits("bump pin hypothesis --floor 6");
    let output = shore.json("render --workspace .").expect_code(0);
    let message = output.findings("unreached-pin")[0]["message"].to_string();
    assert!(message.contains("tide/ci/test.sh:1"), "{message}");
}
