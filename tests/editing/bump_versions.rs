use crate::shore::{MANIFEST, Shore};

#[test]
fn a_release_moves_version_files_and_pins_in_each_spelling() {
    let shore = Shore::new();
    assert_eq!(shore.edits("bump release 27.02"), ["-release: \"26.10\"", "+release: \"27.02\""]);
    let changed = shore.render("");
    assert_eq!(changed["tide/VERSION"], ["-26.10.00", "+27.02.00"]);
    assert_eq!(changed["reef/dependencies.yaml"][1], "+- tide==27.2.*,>=0.0.0a0");
    assert_eq!(changed["reef/recipe/recipe.yaml"][1], "+- tide =27.02.*");
    assert_eq!(changed.len(), 4);
}

#[test]
fn a_version_file_that_holds_no_version_is_a_step() {
    for text in ["", "unreleased\n"] {
        let shore = Shore::new();
        shore.write("tide/VERSION", text);
        let output = shore.json("render --workspace .").expect_code(0);
        assert_eq!(output.findings("manual-step")[0]["file"], "tide/VERSION");
        assert_eq!(shore.read("tide/VERSION"), text);
    }
}

#[test]
fn a_series_of_its_own_moves_with_all_that_pins_it() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "  tide:\n", "  tide:\n    release: \"0.51\"\n");
    shore.render("");
    assert_eq!(shore.edits("bump release 0.52 --from 0.51")[1], "+release: \"0.52\"");
    let changed = shore.render("");
    assert_eq!(changed["tide/VERSION"][1], "+0.52.00");
    assert_eq!(changed["reef/dependencies.yaml"][1], "+- tide==0.52.*,>=0.0.0a0");
    assert!(!changed.contains_key("reef/VERSION"));
}

#[test]
fn other_files_follow_or_are_named() {
    let shore = Shore::new();
    let texts = "elsewhere:\n  - {files: \"*.json\", text: \"builder:{release}\"}\n  - {files: \"*.json\", text: \"runner:{release}\"}\npins:\n";
    shore.edit(MANIFEST, "pins:\n", texts);
    shore.write("tide/image.json", "{\"base\": \"builder:26.10-cpp\"}\n");
    shore.write("tide/docs.sh", "VERSION=26.10\n");
    shore.edits("bump release 26.12");
    let output = shore.json("render --workspace .").expect_code(0);
    assert_eq!(shore.read("tide/image.json"), "{\"base\": \"builder:26.12-cpp\"}\n");
    let named = output.findings("old-release");
    assert_eq!(Vec::from_iter(named.iter().map(|note| &note["file"])), ["tide/docs.sh"]);
    assert!(output.findings("unmatched-text")[0]["message"].as_str().unwrap().contains("runner:"));
}

#[test]
fn many_notes_of_one_kind_get_one_line_each() {
    let shore = Shore::new();
    (0..4).for_each(|index| shore.add_to_recipe("tide", &format!("tool{index} ==1.0")));
    for index in 0..4 {
        shore.edit(MANIFEST, "pins:\n", &format!("pins:\n  tool{index}: {{within: '>=2'}}\n"));
    }
    insta::assert_snapshot!(shore.recipegen("render --checkout tide").expect_code(0).stderr);
}

#[test]
fn a_new_cuda_minor_builds_its_major_and_the_old_entry_stays() {
    let shore = Shore::new();
    shore.edits("bump cuda --add 13.4");
    assert_eq!(
        shore.render("")["tide/dependencies.yaml"],
        [
            "-cuda: [\"12.9\", \"13.3\"]",
            "+cuda: [\"12.9\", \"13.4\"]",
            "+- matrix:",
            "+cuda: \"13.4\"",
            "+packages:",
            "+- cuda-version=13.4"
        ]
    );
}

#[test]
fn a_new_cuda_major_leaves_its_specs_to_a_person() {
    let shore = Shore::new();
    let pin = "pins:\n  cuda-python: {cuda: {12: \">=12.9,<13\", 13: \">=13.0,<14\"}}\n";
    shore.edit(MANIFEST, "pins:\n", pin);
    shore.edit(MANIFEST, "run: [numpy, polars]", "run: [cuda-python, numpy, polars]");
    shore.render("");
    assert!(shore.edits("bump cuda --add 14.0").concat().contains("14: todo"));
    let steps = shore.json("render --workspace .").expect_code(0).findings("manual-step");
    assert!(steps.iter().any(|step| step["message"].as_str().unwrap().contains("cuda-python")));
    assert!(shore.read("tide/dependencies.yaml").contains("cuda-version=14.0"));
    assert!(!shore.checkouts().values().any(|text| text.contains(">=14") || text.contains("todo")));
}

#[test]
fn a_new_cuda_major_gets_a_list_where_only_an_extra_names_the_major() {
    let shore = Shore::new();
    let list = |major| {
        format!(
            "          - matrix: {{cuda: \"{major}.*\"}}\n            packages: [\"buoy[cu{major}]>=1\"]\n"
        )
    };
    let lists = format!(
        "    specific:\n      - output_types: pyproject\n        matrices:\n{}{}          \
         - matrix:\n            packages: [buoy>=1]\n  test:\n",
        list(12),
        list(13)
    );
    shore.edit("reef/dependencies.yaml", "  test:\n", &lists);
    shore.edits("bump cuda --add 14.0");
    assert_eq!(shore.json("render --workspace .").findings("manual-step").len(), 0);
    assert!(shore.read("reef/dependencies.yaml").contains(&list(14)));
}

#[test]
fn what_a_new_major_only_borrowed_is_not_left_behind() {
    let shore = Shore::new();
    let lists = "    specific:\n      - output_types: conda\n        matrices:\n          \
                 - matrix: {cuda: \"12.*\"}\n            packages: [buoy>=1]\n          \
                 - matrix:\n            packages: [buoy>=2]\n  test:\n";
    shore.edit("reef/dependencies.yaml", "  test:\n", lists);
    shore.write("reef/README.md", "With CUDA 13, install buoy>=2.\n");
    shore.edit(MANIFEST, "pins:\n", "pins:\n  buoy: {cuda: {12: \">=1\", 13: \">=2\"}}\n");
    shore.edits("bump cuda --add 14.0");
    let output = shore.json("render --workspace .");
    assert!(shore.read("reef/dependencies.yaml").contains("cuda: \"14.*\""));
    assert_eq!(output.findings("left-behind").len(), 0, "{}", output.stdout);
}

#[test]
fn a_repo_that_loses_a_major_which_the_fleet_keeps_is_named() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "other_cuda: []", "other_cuda: [\"13.2\"]");
    shore.edit(MANIFEST, "  tide:\n    packages", "  tide:\n    other_cuda: []\n    packages");
    let warnings = shore.json("bump cuda --drop 13.3").findings("hidden-pin");
    assert_eq!(warnings[0]["message"], "tide no longer builds for CUDA 13, though the fleet does");
    assert_eq!((warnings.len(), &warnings[0]["severity"]), (1, &"warning".into()));
}

#[test]
fn dropping_a_major_removes_its_entries_and_settles_conditions() {
    let shore = Shore::new();
    let conditions =
        "  host:\n    - if: cuda_major == \"12\"\n      then: old-shim\n      else: new-shim\n";
    shore.edit("tide/recipe/recipe.yaml", "  host:\n", conditions);
    let major =
        "context:\n  cuda_major: ${{ (env.get(\"RAPIDS_CUDA_VERSION\") | split(\".\"))[0] }}\n";
    shore.edit("tide/recipe/recipe.yaml", "context:\n", major);
    shore.edits("bump cuda --drop 12");
    shore.render("");
    assert!(
        shore.read("tide/recipe/recipe.yaml").contains("  host:\n    - new-shim\n    - cython")
    );
    assert!(!shore.checkouts().values().any(|text| text.contains("12.9")));
}

#[test]
fn python_versions_move_entries_floors_and_classifiers() {
    let shore = Shore::new();
    assert_eq!(
        shore.edits("bump python --add 3.14 --drop 3.12")[1],
        "+python: [\"3.13\", \"3.14\"]"
    );
    let changed = shore.render("");
    assert_eq!(
        changed["tide/python/pyproject.toml"],
        [
            "-requires-python = \">=3.12\"",
            "+requires-python = \">=3.13\"",
            "-\"Programming Language :: Python :: 3.12\",",
            "+\"Programming Language :: Python :: 3.14\","
        ]
    );
    let lists = shore.read("tide/dependencies.yaml");
    assert!(lists.contains("python=3.14") && lists.contains("python>=3.13,<3.15"), "{lists}");
    assert!(!lists.contains("3.12"));
}

#[test]
fn one_render_finishes_what_an_unsupported_version_had_hidden() {
    let shore = Shore::new();
    let edit = |path: &str, from: &str, to: &str| {
        shore.write(path, shore.read(path).replace(from, to));
    };
    edit("tide/dependencies.yaml", "[\"12.9\", \"13.3\"]", "[\"13.3\", \"14.0\"]");
    edit("tide/python/pyproject.toml", "Python :: 3.12", "Python :: 3.9");
    shore.edits("bump python --add 3.11");
    shore.json("render --workspace .").expect_code(0);
    assert!(shore.read("tide/dependencies.yaml").contains("cuda: [\"12.9\", \"13.3\"]"));
    assert!(shore.read("tide/python/pyproject.toml").contains("requires-python = \">=3.11\""));
    shore.json("render --workspace . --check").expect_code(0);
}

#[test]
fn the_shipped_matrices_follow_in_the_same_command() {
    let shore = Shore::new();
    shore.write(MANIFEST, crate::common::shipped_manifest());
    shore.edits("bump python --add 3.15 --drop 3.11");
    let rows = shore.recipegen("matrix wheels-test").expect_code(0).stdout;
    assert!(rows.contains("3.15") && !rows.contains("3.11"), "{rows}");
    assert_eq!(shore.json("lint").expect_code(0).findings("matrix-outdated").len(), 0);
}

#[test]
fn an_imported_repo_takes_every_command() {
    let shore = Shore::new();
    shore.write(MANIFEST, shore.recipegen("import reef").expect_code(0).stdout);
    for bump in ["release 26.12", "cuda --add 13.4", "cuda --drop 13.3", "python --add 3.14"] {
        assert!(!shore.edits(&format!("bump {bump}")).is_empty());
        assert!(shore.render("").contains_key("reef/dependencies.yaml"), "{bump}");
    }
}

#[test]
fn bad_input_is_refused() {
    let shore = Shore::new();
    for (arguments, cause) in [
        ("python --drop 3.12 --drop 3.13", "no Python left"),
        ("python --drop 3.9", "3.9"),
        ("python --add three", "three"),
        ("cuda --drop 12 --drop 13", "no CUDA version left"),
        ("cuda --drop 11", "11"),
        ("cuda --add 13.x", "13.x"),
        ("release 26.12 --from 25.02", "25.02"),
        ("release next", "next"),
    ] {
        let printed = shore.refusal(&format!("bump {arguments}"));
        assert!(printed.contains(cause), "{arguments}: {printed}");
    }
}

#[test]
fn a_new_major_splits_host_as_it_splits_run() {
    let shore = Shore::new();
    let entry = "    - if: cuda_major == \"12\"\n      then: twig >=12\n      else: twig >=13\n";
    let recipe = "tide/recipe/recipe.yaml";
    shore.edit(recipe, "context:\n", "context:\n  cuda_major: ${{ env.get(\"CUDA_MAJOR\") }}\n");
    for list in ["  host:\n", "  run:\n"] {
        shore.edit(recipe, list, &format!("{list}{entry}"));
    }
    shore.edit(MANIFEST, "pins:\n", "pins:\n  twig: {cuda: {12: \">=12\", 13: \">=13\"}}\n");
    shore.edit(MANIFEST, "&recipe {recipe: recipe}", "{recipe: recipe, run: [twig]}");
    shore.edit(MANIFEST, "*recipe", "{recipe: recipe}");
    shore.edits("bump cuda --add 14.0");
    shore.edit(MANIFEST, "todo", "\">=14\"");
    shore.render("");
    for major in [12, 13, 14] {
        let lines = format!("- if: cuda_major == \"{major}\"\n      then: twig >={major}\n");
        assert_eq!(shore.read(recipe).matches(&lines).count(), 2, "{}", shore.read(recipe));
    }
}

#[test]
fn the_newest_python_and_toolkit_can_be_dropped_again() {
    let shore = Shore::new();
    let before = shore.checkouts();
    for (added, dropped) in
        [("python --add 3.14", "python --drop 3.14"), ("cuda --add 13.4", "cuda --drop 13.4")]
    {
        shore.edits(&format!("bump {added}"));
        assert!(!shore.render("").is_empty());
        shore.edits(&format!("bump {dropped}"));
        shore.render("");
        assert_eq!(shore.checkouts(), before, "{dropped}");
    }
}
