use crate::shore::{MANIFEST, Shore};

/// Syncs, and gives the changed lines of the manifest. `render` must then have nothing to do.
#[track_caller]
fn synced(shore: &Shore, options: &str) -> Vec<String> {
    let lines = shore.edits(&format!("sync {options}"));
    shore.recipegen(&format!("render {options} --check")).expect_code(0);
    lines
}

#[test]
fn a_pin_with_one_user_moves_beside_its_comment() {
    let shore = Shore::new();
    shore.by_hand("tide", "<1.35", "<1.36");
    assert_eq!(
        synced(&shore, "--checkout tide"),
        [
            "-polars: \">=1.30,<1.35\"  # only tide has it",
            "+polars: \">=1.30,<1.36\"  # only tide has it"
        ]
    );
}

#[test]
fn a_shared_pin_gets_an_override_until_all_agree() {
    let shore = Shore::new();
    let original = shore.read(MANIFEST);
    shore.by_hand("tide", "<3.0", "<2.9");
    assert_eq!(synced(&shore, "--workspace ."), ["+pins:", "+numpy: \">=2.0,<2.9\""]);
    shore.by_hand("reef", "<3.0", "<2.9");
    synced(&shore, "--workspace .");
    assert_eq!(shore.read(MANIFEST), original.replace("<3.0", "<2.9"));
}

#[test]
fn an_override_that_is_no_longer_needed_goes() {
    let shore = Shore::new();
    let original = shore.read(MANIFEST);
    shore.by_hand("tide", ">=3.1\n", ">=3.2\n");
    assert!(!synced(&shore, "--checkout tide").is_empty());
    shore.by_hand("tide", ">=3.2\n", ">=3.1\n");
    synced(&shore, "--checkout tide");
    assert_eq!(shore.read(MANIFEST), original);
}

#[test]
fn an_edit_becomes_the_fleets() {
    let shore = Shore::new();
    shore.by_hand("tide", ">=3.1\n", ">=3.2\n");
    assert_eq!(shore.edits("sync --workspace . --fleet").len(), 2);
    let changed = shore.render("");
    assert_eq!(
        Vec::from_iter(changed.keys()),
        ["reef/dependencies.yaml", "reef/recipe/recipe.yaml"]
    );
}

#[test]
fn checkouts_that_contradict_each_other_cannot_both_be_the_fleets() {
    let shore = Shore::new();
    shore.by_hand("tide", ">=3.1\n", ">=3.2\n");
    shore.by_hand("reef", ">=3.1\n", ">=3.3\n");
    assert!(
        shore.refusal("sync --workspace . --fleet").contains("tide and reef have both changed")
    );
}

#[test]
fn dependencies_come_and_go() {
    let shore = Shore::new();
    shore.add_to_recipe("tide", "attrs");
    shore.add_to_wheel("tide", "attrs");
    assert_eq!(synced(&shore, "--workspace .")[1], "+run: [attrs, numpy, polars]");
    shore.by_hand("reef", "          - scipy>=1.11\n", "");
    shore.by_hand("reef", "    - scipy >=1.11\n", "");
    assert_eq!(
        synced(&shore, "--workspace ."),
        ["-scipy: \">=1.11\"", "-run: [numpy, scipy, tide]", "+run: [numpy, tide]"]
    );
}

#[test]
fn a_package_comes_and_goes() {
    let shore = Shore::new();
    let original = shore.read(MANIFEST);
    let recipe = shore.read("tide/recipe/recipe.yaml").replace("name: tide", "name: tide-tools");
    shore.write("tide/conda/tools/recipe.yaml", recipe);
    assert!(synced(&shore, "--workspace .").contains(&"+tide-tools:".to_owned()));
    std::fs::remove_dir_all(shore.path("tide/conda")).unwrap();
    synced(&shore, "--workspace .");
    assert_eq!(shore.read(MANIFEST), original);
}

#[test]
fn releases_and_versions_follow() {
    let shore = Shore::new();
    let original = shore.read(MANIFEST);
    shore.edits("bump release 26.12");
    shore.edits("bump python --add 3.14");
    shore.edits("bump cuda --add 13.4");
    shore.render("");
    let bumped = shore.read(MANIFEST);
    shore.write(MANIFEST, original);
    synced(&shore, "--workspace .");
    assert_eq!(shore.read(MANIFEST), bumped);
}

#[test]
fn a_loosened_pin_and_a_change_of_cudart_are_pointed_out() {
    let shore = Shore::new();
    shore.edit(
        MANIFEST,
        "      tide:\n",
        "      tide:\n        kind: extension\n        cudart: none\n",
    );
    shore.render("");
    shore.by_hand("tide", ",<1.35", "");
    shore.add_to_recipe("tide", "cuda-cudart");
    let output = shore.json("sync --checkout tide").expect_code(0);
    let notes = format!("{:?}", output.findings("risky-edit"));
    assert!(notes.contains("loosened") && notes.contains("CUDA runtime"), "{output:?}");
}

#[test]
fn check_prints_the_diff_and_writes_nothing() {
    let shore = Shore::new();
    shore.recipegen("sync --workspace . --check").expect_code(0);
    shore.by_hand("tide", "<1.35", "<1.36");
    let files = shore.files("");
    let output = shore.recipegen("sync --workspace . --check").expect_code(1);
    assert!(output.stdout.contains("+  polars: \">=1.30,<1.36\""), "{output:?}");
    assert_eq!(shore.files(""), files);
}

#[test]
fn drift_cites_both_lines_and_offers_both_ways() {
    let shore = Shore::new();
    shore.by_hand("tide", "<1.35", "<1.36");
    let printed = shore.recipegen("lint --checkout tide --strict").expect_code(1).stdout;
    for part in ["repos.yaml:12", "tide/recipe/recipe.yaml:14", "sync", "render"] {
        assert!(printed.contains(part), "{part}: {printed}");
    }
}

#[test]
fn an_edit_of_one_format_is_pointed_out() {
    let shore = Shore::new();
    shore.by_hand("tide", "polars>=1.30", "polars>=1.31");
    let notes = shore.json("sync --checkout tide").expect_code(0).findings("risky-edit");
    assert!(notes[0]["message"].as_str().unwrap().contains("conda and the wheel now differ"));
}
