//! What `lint` finds in checkouts that have no manifest.

use crate::shore::{MANIFEST, Shore};

/// The warnings and errors after an edit, each as `severity rule file: message`.
fn found_after(edit: impl FnOnce(&Shore)) -> Vec<String> {
    let shore = Shore::without_manifest();
    edit(&shore);
    let json = shore.json("lint --workspace .").json();
    let findings = json["findings"].as_array().unwrap().iter();
    let line = |finding: &serde_json::Value| {
        let [severity, rule, file, message] =
            ["severity", "rule", "file", "message"].map(|key| finding[key].as_str().unwrap());
        format!("{severity} {rule} {file}: {message}")
    };
    findings.filter(|finding| finding["severity"] != "note").map(line).collect()
}

#[track_caller]
fn assert_finds(start: &str, parts: &[&str], edit: impl FnOnce(&Shore)) {
    let found = found_after(edit);
    let is_it =
        |line: &&String| line.starts_with(start) && parts.iter().all(|part| line.contains(part));
    assert_eq!(found.iter().filter(is_it).count(), 1, "{found:#?}");
}

#[test]
fn consistent_checkouts_have_no_finding() {
    assert_eq!(found_after(|_| {}), [""; 0]);
}

#[test]
fn specs_that_differ_between_the_formats() {
    let places = ["recipe/recipe.yaml", "dependencies.yaml", "scipy"];
    assert_finds("warning spec-mismatch", &places, |shore| {
        shore.by_hand("reef", "scipy >=1.11", "scipy >=1.6");
    });
    assert_finds("error spec-mismatch", &places, |shore| {
        shore.by_hand("reef", "scipy >=1.11", "scipy <1.6");
    });
}

#[test]
fn a_dependency_that_one_format_lacks() {
    assert_finds("warning one-format-only tide/", &["attrs"], |shore| {
        shore.add_to_wheel("tide", "attrs")
    });
    assert_finds("warning one-format-only tide/", &["attrs"], |shore| {
        shore.add_to_recipe("tide", "attrs")
    });
}

#[test]
fn a_conda_constraint_is_compared_with_the_wheels_dependency() {
    let with_constraint = |spec: &'static str| {
        move |shore: &Shore| {
            let recipe = shore.read("tide/recipe/recipe.yaml");
            shore.write(
                "tide/recipe/recipe.yaml",
                format!("{recipe}  run_constraints:\n    - attrs {spec}\n"),
            );
            shore.add_to_wheel("tide", "attrs>=24.1");
        }
    };
    assert_finds("warning spec-mismatch", &["attrs >=24"], with_constraint(">=24"));
    assert_eq!(found_after(with_constraint(">=24.1")), [""; 0]);
}

#[test]
fn differences_by_nature_are_no_mistake() {
    let found = found_after(|shore| {
        shore.by_hand("tide", "numpy >=2.0,<3.0", "numpy >=2.0.0,<3");
        for (conda, wheel) in [
            ("matplotlib-base", "matplotlib"),
            ("pytorch >=2.3", "torch>=2.3"),
            ("pyyaml", "PyYAML"),
        ] {
            shore.add_to_recipe("tide", conda);
            shore.add_to_wheel("tide", wheel);
        }
        shore.add_to_recipe("tide", "libcublas-dev");
        shore.add_to_recipe("tide", "cudatoolkit");
        shore.edit("tide/recipe/recipe.yaml", "<1.35\n    - python\n", "<1.35\n    - python x.x\n");
        // reef's conda package gets polars through tide.
        shore.add_to_wheel("reef", "polars");
    });
    assert_eq!(found, [""; 0]);
}

#[test]
fn a_conflict_across_repos_names_its_chain() {
    assert_finds(
        "error spec-conflict reef/dependencies.yaml",
        &["polars>=1.40", "tide", "<1.35"],
        |shore| {
            shore.add_to_wheel("reef", "polars>=1.40");
        },
    );
}

#[test]
fn conflicts_within_one_repo() {
    assert_finds("error spec-conflict", &["numpy <2"], |shore| {
        shore.edit("tide/recipe/recipe.yaml", "  host:\n", "  host:\n    - numpy <2\n");
    });
    assert_finds("error spec-conflict", &["`all`", "numpy<2"], |shore| {
        shore.edit("tide/dependencies.yaml", "- pytest<9", "- pytest<9\n          - numpy<2");
    });
    assert_finds("error spec-conflict", &["numpy==1.26.*"], |shore| {
        shore.by_hand("tide", "numpy==2.0.*", "numpy==1.26.*");
    });
    assert_finds("error spec-conflict", &["polars>=2"], |shore| {
        let extra = "[project.optional-dependencies]\nfast = [\"polars>=2\"]\n";
        shore.write("tide/python/pyproject.toml", shore.read("tide/python/pyproject.toml") + extra);
    });
}

#[test]
fn a_release_pin_that_was_left_behind() {
    assert_finds("warning stale-release reef/dependencies.yaml", &["26.8", "26.10"], |shore| {
        shore.by_hand("reef", "tide==26.10", "tide==26.8");
    });
}

#[test]
fn a_python_that_a_dependency_does_not_allow() {
    assert_finds("warning python-mismatch reef/python/pyproject.toml", &["tide"], |shore| {
        shore.edit("reef/python/pyproject.toml", ">=3.12", ">=3.11");
    });
}

#[test]
fn import_marks_a_difference_and_the_manifest_then_accepts_it() {
    let shore = Shore::without_manifest();
    shore.by_hand("reef", "scipy >=1.11", "scipy >=1.6");
    let imported = shore.recipegen("import tide reef").expect_code(0);
    assert!(imported.stderr.contains("scipy"), "{imported:?}");
    assert!(imported.stdout.lines().any(|line| line.contains("scipy") && line.contains('#')));
    shore.write(MANIFEST, imported.stdout);
    shore.recipegen("lint --workspace . --strict").expect_code(0);

    shore.edit(MANIFEST, ">=1.6", "<1.6");
    shore.render("");
    assert!(
        shore
            .json("lint --workspace .")
            .expect_code(1)
            .rules()
            .contains(&"spec-mismatch".to_owned())
    );
}
