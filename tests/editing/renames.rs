//! `bump rename`.

use crate::shore::Shore;

const RECIPE: &str = "tide/recipe/recipe.yaml";

#[test]
fn only_the_name_changes_in_every_list() {
    let shore = Shore::new();
    shore.edit(RECIPE, "<1.35\n", "<1.35  # polars is fast\n");
    let before = shore.checkouts();
    let edits = shore.edits("bump rename polars bears");
    assert!(
        edits.contains(&"+bears: \">=1.30,<1.35\"  # only tide has it".to_owned()),
        "{edits:?}"
    );
    shore.render("");
    for path in [RECIPE, "tide/dependencies.yaml"] {
        let expected = before[path].replace("- polars", "- bears");
        assert_ne!(expected, before[path]);
        assert_eq!(shore.read(path), expected);
    }
}

#[test]
fn a_dependency_that_no_package_declares_is_renamed_and_can_be_renamed_back() {
    let shore = Shore::new();
    let before = shore.checkouts();
    shore.edits("bump rename pytest trial");
    assert!(shore.render("").values().flatten().any(|line| line.contains("trial")));
    shore.edits("bump rename trial pytest");
    shore.render("");
    assert_eq!(shore.checkouts(), before);
}

#[test]
fn a_list_with_both_names_and_a_script_with_the_old_one_are_named() {
    let shore = Shore::new();
    shore.add_to_recipe("tide", "bears");
    shore.write("tide/ci/test.sh", "pip install polars\npython -c 'import polars'\n");
    shore.edits("bump rename polars bears");
    let output = shore.recipegen("render --checkout tide").expect_code(0).stderr;
    assert!(output.contains("this list has `bears` too"), "{output}");
    assert!(output.contains("ci/test.sh still has `polars`, on line 1\n"), "{output}");
}

#[test]
fn what_cannot_be_renamed_is_refused() {
    let shore = Shore::new();
    for (names, cause) in [
        ("polars bears>=2", "not a package's name"),
        ("polars Polars", "are one name"),
        ("tide ebb", "builds `tide` itself"),
        ("numpyy bears", "numpy"),
    ] {
        let message = shore.refusal(&format!("bump rename {names}"));
        assert!(message.contains(cause), "{message}");
    }
}
