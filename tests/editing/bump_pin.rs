use crate::shore::{MANIFEST, Shore};

fn with_reefs_own_numpy() -> Shore {
    let shore = Shore::new();
    shore.edit(MANIFEST, "  reef:\n", "  reef:\n    pins: {numpy: \">=2.0,<2.5\"}\n");
    shore.render("");
    shore
}

#[test]
fn each_option_changes_its_clause_and_keeps_the_others() {
    for (options, spec) in [
        ("--floor 2.1", ">=2.1,<3.0"),
        ("--cap 2.9", ">=2.0,<2.9"),
        ("--no-cap", ">=2.0"),
        ("--exclude 2.2.0 --exclude 2.3.1", ">=2.0,!=2.2.0,!=2.3.1,<3.0"),
        (">=2.2", ">=2.2"),
    ] {
        let lines = Shore::new().edits(&format!("bump pin numpy {options}"));
        assert_eq!(lines, ["-numpy: \">=2.0,<3.0\"".to_owned(), format!("+numpy: \"{spec}\"")]);
    }
}

#[test]
fn a_floor_reaches_every_list_and_the_oldest_version() {
    let shore = Shore::new();
    shore.edits("bump pin numpy --floor 2.1");
    let changed = shore.render("");
    for repo in ["tide", "reef"] {
        assert_eq!(
            changed[&format!("{repo}/dependencies.yaml")],
            ["-- numpy>=2.0,<3.0", "+- numpy>=2.1,<3.0", "-- numpy==2.0.*", "+- numpy==2.1.*"]
        );
        assert_eq!(
            changed[&format!("{repo}/recipe/recipe.yaml")],
            ["-- numpy >=2.0,<3.0", "+- numpy >=2.1,<3.0"]
        );
    }
    assert_eq!(changed.len(), 4);
}

#[test]
fn a_tool_is_bumped_beside_its_comment_and_back() {
    let shore = Shore::new();
    let original = shore.files("");
    assert_eq!(
        shore.edits("bump pin cython --floor 3.2")[1],
        "+cython: \">=3.2\"  # for the new buffer syntax"
    );
    assert_eq!(shore.render("")["tide/recipe/recipe.yaml"], ["-- cython >=3.1", "+- cython >=3.2"]);
    shore.edits("bump pin cython --floor 3.1");
    shore.render("");
    assert_eq!(shore.files(""), original);
}

#[test]
fn a_clause_changes_in_each_override_and_a_whole_spec_replaces_them() {
    let shore = with_reefs_own_numpy();
    let lines = shore.edits("bump pin numpy --floor 2.1");
    assert_eq!(lines[3], "+pins: {numpy: \">=2.1,<2.5\"}");
    let lines = shore.edits("bump pin numpy >=2.2");
    assert_eq!(lines[1..], ["+numpy: \">=2.2\"", "-pins: {numpy: \">=2.1,<2.5\"}"]);
}

#[test]
fn an_override_that_hides_an_edit_of_the_fleets_pin_is_named() {
    let shore = with_reefs_own_numpy();
    shore.edit(MANIFEST, ">=2.0,<3.0", ">=2.1,<3.0");
    let hidden = shore.json("render --workspace .").expect_code(0).findings("hidden-pin");
    assert!(hidden[0]["message"].as_str().unwrap().contains("but not reef"), "{hidden:?}");
}

#[test]
fn a_package_without_a_pin_gets_one() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "  pytest: \"<9\"\n", "");
    assert_eq!(shore.edits("bump pin pytest <10"), ["+pytest: \"<10\""]);
    assert_eq!(shore.render("")["reef/dependencies.yaml"], ["-- pytest<9", "+- pytest<10"]);
}

#[test]
fn a_pin_that_shares_an_anchor_moves_alone() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "cython: \">=3.1\"", "cython: &tools \">=3.1\"");
    shore.edit(MANIFEST, "pytest: \"<9\"", "pytest: *tools");
    shore.render("");
    shore.edits("bump pin cython --floor 3.2");
    assert_eq!(shore.render("")["tide/dependencies.yaml"], ["-- cython>=3.1", "+- cython>=3.2"]);
}

#[test]
fn a_manifest_as_windows_saves_it_stays_so() {
    let (clean, windows) = (Shore::new(), Shore::new());
    let saved = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    windows.write(MANIFEST, saved(clean.read(MANIFEST)));
    for shore in [&clean, &windows] {
        shore.edits("bump pin zarr >=3");
    }
    assert_eq!(windows.read(MANIFEST), saved(clean.read(MANIFEST)));
}

#[test]
fn bad_input_is_refused() {
    let shore = Shore::new();
    for (arguments, cause) in [
        ("numpy --floor 3.5", "no version"),
        ("numpy >=3,<2", "no version"),
        ("numpy --floor >=2", "is not a version"),
        ("numpy >=2|<1", "wheel"),
        ("nunpy --floor 2.1", "did you mean `numpy`"),
    ] {
        let printed = shore.refusal(&format!("bump pin {arguments}"));
        assert!(printed.contains(cause), "{arguments}: {printed}");
    }
}

#[test]
fn a_pin_that_reaches_nothing_is_reported_and_a_tools_pin_is_not() {
    let shore = Shore::new();
    assert_eq!(shore.json("lint --workspace . --strict").expect_code(0).rules(), [""; 0]);
    shore.edits("bump pin zarr >=3");
    assert_eq!(shore.json("lint --workspace .").rules(), ["unreached-pin"]);
}

#[test]
fn explain_lists_each_place_and_whether_it_agrees() {
    let shore = Shore::new();
    shore.by_hand("reef", "cython>=3.1", "cython>=3.0");
    let printed = shore.recipegen("explain cython --workspace .").expect_code(0).stdout;
    insta::assert_snapshot!(printed);
}

#[test]
fn a_generated_array_is_named_until_the_generator_has_run() {
    let shore = Shore::new();
    let pending =
        || shore.json("render --checkout tide --check").expect_code(0).findings("outdated-array");
    shore.edits("bump pin polars --no-cap");
    shore.render("");
    assert_eq!(pending()[0]["file"], "tide/python/pyproject.toml");
    shore.edit("tide/python/pyproject.toml", ",<1.35", "");
    assert_eq!(pending().len(), 0);
}

#[test]
fn a_list_that_is_bare_on_purpose_outlasts_a_whole_spec() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "pytest: \"<9\"", "pytest: {spec: \"<9\", lists: {docs: \"*\"}}");
    let notes = shore.json("bump pin pytest >=8,<10").findings("hidden-pin");
    assert!(notes[0]["message"].to_string().contains("no spec on purpose"), "{notes:?}");
    assert!(shore.read(MANIFEST).contains("{spec: \">=8,<10\", lists: {docs: \"*\"}}"));
}

#[test]
fn a_repo_that_is_not_rendered_is_not_said_to_hide_a_pin() {
    let shore = Shore::new();
    shore.edit(
        MANIFEST,
        "  reef:\n    packages",
        "  reef:\n    pins: {numpy: \">=2.0\"}\n    packages",
    );
    shore.edits("bump pin numpy --floor 2.1");
    assert_eq!(shore.json("render --checkout tide").findings("hidden-pin").len(), 0);
}
