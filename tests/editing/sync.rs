use crate::common::{BINARY, run};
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
fn a_clause_that_becomes_the_fleets_changes_in_other_repos_own_pins() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "  reef:\n", "  reef:\n    pins: {cython: \">=3.1,<3.3\"}\n");
    shore.render("");
    shore.by_hand("tide", ">=3.1\n", ">=3.2\n");
    assert_eq!(shore.edits("sync --checkout tide --fleet")[3], "+pins: {cython: \">=3.2,<3.3\"}");
    assert_eq!(shore.render("")["reef/recipe/recipe.yaml"][1], "+- cython >=3.2,<3.3");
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

#[test]
fn what_had_no_use_before_stays_whatever_else_is_synced() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "  scipy:", "  zarr: \">=3\"\n  scipy:");
    let own = r#"  reef:
    pins:
      attrs: ">=24"
      cython: ">=3.1"
      numpy: {except: [docs, later], lists: {benchmarks: ">=2.2"}, oldest: "2.0"}
"#;
    shore.edit(MANIFEST, "  reef:\n", own);
    assert_eq!(synced(&shore, "--workspace ."), [""; 0]);
    shore.by_hand("tide", "<1.35", "<1.36");
    assert_eq!(synced(&shore, "--workspace .").len(), 2);
    ["tide", "reef"].iter().for_each(|repo| shore.by_hand(repo, "<3.0", "<2.9"));
    assert_eq!(
        synced(&shore, "--workspace ."),
        ["-numpy: \">=2.0,<3.0\"", "+numpy: \">=2.0,<2.9\""]
    );
}

#[test]
fn a_spec_that_no_version_fits_is_refused_at_its_line() {
    for options in ["--checkout tide", "--checkout tide --fleet", "--workspace . --check"] {
        let edited = Shore::new();
        edited.by_hand("tide", ">=2.0,<3.0", ">=3.0,<3.0");
        let added = Shore::new();
        added.add_to_recipe("tide", "attrs >=25,<24");
        for shore in [edited, added] {
            let printed = shore.refusal(&format!("sync {options}"));
            assert!(
                printed.contains("no version fits") && printed.contains("recipe.yaml:13"),
                "{printed}"
            );
        }
    }
}

#[test]
fn a_clause_that_another_repos_pin_cannot_take_is_refused_as_by_bump() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "  reef:\n", "  reef:\n    pins: {cython: \">=3.1,<3.2\"}\n");
    shore.render("");
    shore.by_hand("tide", ">=3.1\n", ">=3.2\n");
    for command in ["bump pin cython --floor 3.2", "sync --checkout tide --fleet"] {
        assert!(shore.refusal(command).contains("in reef's own pin, no version of cython fits"));
    }
}

#[test]
fn an_empty_spec_on_the_command_line_is_refused() {
    let shore = Shore::new();
    let original = shore.read(MANIFEST);
    for arguments in
        [&[""][..], &[" "], &[","], &["", "--floor", "2.1"], &["--floor", ""], &["--cap", ""]]
    {
        let mut bump = shore.command(BINARY);
        let output = run(bump.args(["bump", "pin", "numpy"]).args(arguments)).expect_code(2);
        assert!(output.stderr.contains("invalid-spec"), "{output:?}");
        assert_eq!(shore.read(MANIFEST), original);
    }
    assert_eq!(shore.edits("bump pin numpy *")[1], "+numpy: \"*\"");
}

#[test]
fn an_edit_of_a_generated_file_is_named_and_not_synced() {
    let shore = Shore::new();
    std::fs::remove_file(shore.path("tide/recipe/recipe.yaml")).unwrap();
    shore.render("");
    let notes = || shore.json("sync --checkout tide").expect_code(0).findings("not-synced");
    assert!(notes().is_empty());
    shore.add_to_recipe("tide", "rich");
    let found = notes();
    assert!(found.len() == 1 && found[0]["file"] == "tide/recipe/recipe.yaml", "{found:?}");
}

#[test]
fn a_key_on_which_the_files_contradict_each_other_is_given_up_and_the_rest_is_synced() {
    let shore = Shore::new();
    let settings =
        "        kind: extension\n        cudart: static\n        cmake: CMakeLists.txt\n";
    shore.edit(MANIFEST, "      tide:\n", &format!("      tide:\n{settings}"));
    shore.edit(MANIFEST, "        wheel: {path: python}\n", "");
    std::fs::remove_dir_all(shore.path("tide/python")).unwrap();
    shore.write("tide/CMakeLists.txt", "project(tide)\nrapids_cuda_init_runtime(USE_STATIC ON)\n");
    shore.add_to_recipe("tide", "cuda-cudart");
    shore.by_hand("tide", "<1.35", "<1.36");
    let expected = shore.read(MANIFEST).replace("<1.35", "<1.36");
    let printed = shore.recipegen("sync --checkout tide").expect_code(0).stderr;
    assert!(
        printed.contains("warning[not-synced]: `sync` gave up on repos.tide.packages.tide.cudart"),
        "{printed}"
    );
    assert_eq!(shore.read(MANIFEST), expected);
    shore.edit("tide/recipe/recipe.yaml", "    - cuda-cudart\n", "");
    assert!(shore.json("sync --checkout tide").expect_code(0).findings("not-synced").is_empty());
}
