//! A change of one clause keeps the other clauses of each place.

use crate::shore::{MANIFEST, Shore};

const TIDE: &str = "tide/recipe/recipe.yaml";
const REEF: &str = "reef/recipe/recipe.yaml";

/// The manifest does not pin attrs, and each repo's recipe has a spec of its own.
fn with_attrs(in_tide: &str, in_reef: &str) -> Shore {
    let shore = Shore::new();
    shore.add_to_recipe("tide", format!("attrs {in_tide}").trim());
    shore.add_to_recipe("reef", format!("attrs {in_reef}").trim());
    shore
}

fn attrs(shore: &Shore) -> [String; 2] {
    [TIDE, REEF].map(|path| {
        let text = shore.read(path);
        text.split_once("- attrs").unwrap().1.lines().next().unwrap().trim().to_owned()
    })
}

#[test]
fn a_name_without_a_pin_keeps_each_repos_other_clauses() {
    for (option, expected) in [
        ("--exclude 23.1", [">=22,!=23.1,<25", ">=21,!=23.1"]),
        ("--floor 23", [">=23,<25", ">=23"]),
        ("--cap 24", [">=22,<24", ">=21,<24"]),
        ("--no-cap", [">=22", ">=21"]),
    ] {
        let shore = with_attrs(">=22,<25", ">=21");
        shore.edits(&format!("bump pin attrs {option}"));
        shore.render("");
        assert_eq!(attrs(&shore), expected, "{option}");
    }
}

#[test]
fn an_emergency_cap_reaches_a_bare_entry_and_names_a_tighter_cap() {
    let shore = with_attrs(">=22,<23", "");
    shore.edits("bump pin attrs --cap 24");
    let notes = shore.json("render --workspace .").expect_code(0).findings("hidden-pin");
    assert_eq!(attrs(&shore), [">=22,<23", "<24"]);
    assert_eq!(notes[0]["file"], TIDE);

    shore.edits("bump pin attrs --no-cap --cap 26");
    shore.render("");
    assert_eq!(attrs(&shore), [">=22,<26", "<26"]);
}

#[test]
fn a_cap_that_is_raised_later_moves_in_the_files() {
    let shore = with_attrs(">=22", "");
    for cap in ["24", "26"] {
        shore.edits(&format!("bump pin attrs --cap {cap}"));
        shore.render("");
        assert_eq!(attrs(&shore), [format!(">=22,<{cap}"), format!("<{cap}")]);
    }
}

#[test]
fn an_entry_that_is_held_to_one_version_stays_and_is_named() {
    let shore = with_attrs("==22.1", ">=21");
    shore.edits("bump pin attrs --floor 23");
    let notes = shore.json("render --workspace .").expect_code(0).findings("hidden-pin");
    assert_eq!(attrs(&shore), ["==22.1", ">=23"]);
    assert_eq!(notes[0]["file"], TIDE);
}

#[test]
fn a_floor_above_an_entrys_own_cap_is_a_step() {
    let shore = with_attrs(">=21,<22", ">=21,!=22.1");
    shore.edits("bump pin attrs --floor 23");
    let steps = shore.json("render --workspace .").expect_code(0).findings("manual-step");
    assert_eq!(attrs(&shore), [">=21,<22", ">=23"]);
    assert_eq!(steps[0]["file"], TIDE);
}

#[test]
fn a_list_with_a_held_spec_keeps_it_under_a_new_cap() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "\">=2.0,<3.0\"", "{spec: \">=2.0,<3.0\", lists: {host: \"==2.0.1\"}}");
    let output = shore.json("bump pin numpy --cap 2.9").expect_code(0);
    assert!(shore.read(MANIFEST).contains("{spec: \">=2.0,<2.9\", lists: {host: \"==2.0.1\"}}"));
    assert!(output.stdout.contains("is held to one version"), "{output:?}");
}

/// The checkouts are those of an older branch, where numpy has `spec`.
fn on_a_branch_with(spec: &str) -> Shore {
    let shore = Shore::new();
    shore.commit(".", 0);
    ["tide", "reef"].iter().for_each(|repo| shore.by_hand(repo, ">=2.0,<3.0", spec));
    shore
}

#[test]
fn since_carries_only_the_clause_that_changed() {
    let shore = on_a_branch_with(">=1.26,<2.8");
    shore.edits("bump pin numpy --exclude 2.2.1");
    let changed = shore.render("--since HEAD");
    assert_eq!(changed[TIDE], ["-- numpy >=1.26,<2.8", "+- numpy >=1.26,!=2.2.1,<2.8"]);
    assert_eq!(changed["tide/dependencies.yaml"].len(), 2);
}

#[test]
fn a_clause_that_both_sides_changed_is_a_step() {
    let shore = on_a_branch_with(">=2.0,<2.8");
    shore.edits("bump pin numpy --cap 2.9");
    let before = shore.checkouts();
    let output = shore.json("render --workspace . --since HEAD").expect_code(0);
    assert_eq!(shore.checkouts(), before);
    assert!(output.findings("manual-step").iter().any(|step| step["file"] == TIDE), "{output:?}");
}
