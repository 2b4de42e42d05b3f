//! Blocks are kept in hand-written recipes of both dialects.

use serde_json::{Value, json};

use crate::builders::{Builder, Target};
use crate::common::Sandbox;
use crate::kiln::{MANIFEST, META, RECIPE, changed_lines, kiln, kiln_with_cache, render, steps};

const JOBS: &str = "      JOBS: \"{env:JOBS=4}\"\n";
const DAY: &str = "{day: \"{env:BUILD_DAY=0}\"}";
const ALLOWLIST: &str = "{missing_dso_allowlist: [libdriver.so.1]}";

/// The checkout, rendered after these edits of the manifest with no step left.
#[track_caller]
fn after(edits: &[(&str, &str)]) -> Sandbox {
    let sandbox = kiln();
    edits.iter().for_each(|(from, to)| sandbox.edit(MANIFEST, from, to));
    assert_eq!(steps(&render(&sandbox, "")), [""; 0]);
    sandbox
}

#[test]
fn another_spelling_of_the_same_value_is_left_alone() {
    assert_eq!(after(&[]).files("out"), kiln().files("out"));
}

#[test]
fn a_new_variable_is_one_line_in_each_recipe() {
    let sandbox = after(&[(JOBS, &format!("{JOBS}      INK: \"{{env:INK=blue}}\"\n"))]);
    assert_eq!(
        changed_lines(&sandbox, RECIPE),
        [r#"+ INK: ${{ env.get("INK", default="blue") }}"#]
    );
    assert_eq!(changed_lines(&sandbox, META), [r#"+ - INK={{ environ.get("INK", "blue") }}"#]);
    assert!(sandbox.read(RECIPE).contains("only this repo has it\n          INK:"));
}

#[test]
fn a_value_that_looks_like_a_number_stays_text() {
    let sandbox = after(&[(JOBS, &format!("{JOBS}      MASK: \"007\"\n"))]);
    assert_eq!(changed_lines(&sandbox, RECIPE), [r#"+ MASK: "007""#]);
}

#[test]
fn without_manage_no_block_reaches_a_hand_written_recipe() {
    let sandbox = after(&[("manage: [blocks]\n", ""), ("JOBS=4", "JOBS=5")]);
    assert_eq!(sandbox.files("out"), kiln().files("out"));
}

#[test]
fn a_key_goes_only_when_the_manifest_says_that_it_must() {
    assert_eq!(after(&[(JOBS, "")]).files("out"), kiln().files("out"));

    let sandbox = after(&[(JOBS, "      JOBS: null\n"), ("secrets:", "drop_secrets:")]);
    assert_eq!(
        changed_lines(&sandbox, RECIPE),
        ["- secrets:", "- - CACHE_TOKEN", r#"- JOBS: ${{ env.get("JOBS", default=4) }}"#]
    );
    assert_eq!(
        changed_lines(&sandbox, META),
        ["- - CACHE_TOKEN", r#"- - JOBS={{ environ.get("JOBS", "4") }}"#]
    );
}

#[test]
fn a_table_of_options_can_go_whole() {
    let in_block = (ALLOWLIST, "null");
    let in_defaults =
        ("compilers: [],", "compilers: [], settings: {build: {dynamic_linking: null}},");
    for edit in [in_block, in_defaults] {
        let sandbox = after(&[edit]);
        assert_eq!(
            changed_lines(&sandbox, RECIPE),
            ["- dynamic_linking:", r#"- missing_dso_allowlist: ["libdriver.so.1"]"#]
        );
        assert_eq!(
            changed_lines(&sandbox, META),
            ["- missing_dso_whitelist:", "- - libdriver.so.1"]
        );
    }
}

#[test]
fn a_renamed_variable_leaves_no_orphan() {
    let sandbox = after(&[("{day:", "{date:"), ("_{day}", "_{date}")]);
    for path in [RECIPE, META] {
        let text = sandbox.read(path);
        assert!(!text.contains("day") && text.matches("BUILD_DAY").count() == 1, "{text}");
    }
}

#[test]
fn a_new_variable_is_defined_above_those_that_read_it() {
    let sandbox = after(&[(DAY, r#"{hour: "{env:HOUR=1}", time: "t{hour}", day: "d{time}"}"#)]);
    for (path, sign) in [(RECIPE, ": "), (META, " = ")] {
        let text = sandbox.read(path);
        let places =
            ["hour", "time", "day"].map(|name| text.find(&format!(" {name}{sign}")).unwrap());
        assert!(places.is_sorted(), "{text}");
    }
}

#[test]
fn a_variable_that_reads_a_later_one_is_a_step() {
    let sandbox = kiln();
    sandbox.edit(MANIFEST, DAY, r#"{hour: "1", day: "d{hour}"}"#);
    sandbox.edit(RECIPE, "'0') }}\n", "'0') }}\n  hour: \"1\"\n");
    assert_eq!(
        steps(&render(&sandbox, "")),
        ["the recipe variable day reads hour, which is defined below it"]
    );
}

#[test]
fn outputs_that_want_different_values_in_their_shared_build_are_a_step() {
    let with_cache = ("blocks: [stamp]", "blocks: [cache, stamp]");
    assert_eq!(after(&[with_cache]).files("out"), kiln().files("out"));

    let sandbox = kiln();
    sandbox.edit(MANIFEST, "blocks: [stamp]", "blocks: [stamp], settings: {env: {JOBS: \"9\"}}");
    let steps = steps(&render(&sandbox, ""));
    assert!(
        matches!(&steps[..], [step] if step.contains("share the script variable JOBS")),
        "{steps:?}"
    );
}

#[test]
fn a_setting_under_a_selector_is_a_step() {
    let sandbox = kiln();
    sandbox.edit(META, "\"4\") }}\n", "\"4\") }}  # [x86_64]\n");
    let before = sandbox.read(META);
    let steps = steps(&render(&sandbox, ""));
    assert!(matches!(&steps[..], [step] if step.contains("JOBS")), "{steps:?}");
    assert_eq!(sandbox.read(META), before);
}

#[test]
fn an_unknown_placeholder_is_an_error() {
    for placeholder in ["{nmae}", "{ name }", "{cuda-major}", "{env:}", "{name|upper}"] {
        let sandbox = kiln();
        sandbox.edit(MANIFEST, "{name}", placeholder);
        let errors = sandbox.recipegen("render --workspace out").expect_code(2).stderr;
        assert!(errors.contains(&format!("unknown placeholder `{placeholder}`")), "{errors}");
        assert!(errors.contains("repos.yaml:14:"), "{errors}");
        assert_eq!(sandbox.files("out"), kiln().files("out"));
    }
    after(&[("libdriver.so.1", "\"lib{a,b}.so\"")]);
}

#[test]
fn import_makes_blocks_of_what_recurs() {
    let sandbox = kiln();
    let imported = sandbox.recipegen("import out/kiln").expect_code(0).stdout;
    let manifest: Value = serde_yaml::from_str(&imported).unwrap();
    let env = json!({"CACHE_KEY": "{name}-cuda{cuda_major}", "JOBS": "{env:JOBS=4}"});
    assert_eq!(manifest["blocks"]["cache"]["env"], env, "{imported}");
    assert_eq!(imported.matches("cuda{cuda_major}_{day}").count(), 1, "{imported}");
    let glaze = &manifest["repos"]["kiln"]["packages"]["glaze"];
    assert_eq!(glaze["conda"]["settings"], json!({"env": {"HEAT": "low"}}));
    sandbox.write(MANIFEST, imported);
    sandbox.recipegen("render --workspace out --check").expect_code(0);
}

#[test]
fn sync_changes_a_block_only_if_all_of_its_recipes_have_changed() {
    let synced = |is_in_both: bool| {
        let sandbox = kiln();
        sandbox.edit(META, "\"4\"", "\"6\"");
        if is_in_both {
            sandbox.edit(RECIPE, "default=4", "default=6");
            sandbox.edit(META, "HEAT=low", "HEAT=high");
        }
        sandbox.recipegen("sync --workspace out").expect_code(0);
        sandbox.recipegen("render --workspace out --check").expect_code(0);
        changed_lines(&sandbox, MANIFEST)
    };
    assert_eq!(
        synced(true),
        [r#"- JOBS: "{env:JOBS=4}""#, r#"+ JOBS: "{env:JOBS=6}""#, "+ HEAT: high"]
    );
    let own = synced(false).concat();
    assert!(own.contains("settings") && own.contains("JOBS=6") && !own.contains("JOBS=4"), "{own}");
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn each_builder_sees_the_change_and_nothing_else() {
    let target = Target { variables: &[("HOUR", "07")], arch: "aarch64" };
    for builder in Builder::ALL {
        let sandbox = if builder == Builder::RattlerCache { kiln_with_cache() } else { kiln() };
        let is_meta = builder == Builder::CondaBuild;
        let name = if is_meta { "glaze" } else { "libkiln" };
        let rendered = || builder.render(&sandbox, target).remove(name).unwrap().whole;
        let mut expected = rendered();

        sandbox.edit(MANIFEST, JOBS, "      JOBS: null\n      KIND: \"{arch}: #1\"\n");
        sandbox.edit(MANIFEST, DAY, r#"{hour: "{env:HOUR=1}", time: "t{hour}"}"#);
        sandbox.edit(MANIFEST, "_{day}", "_{time}");
        let options =
            "{missing_dso_allowlist: [libnew.so]}, prefix_detection: {ignore_binary_files: true}";
        sandbox.edit(MANIFEST, ALLOWLIST, options);
        render(&sandbox, "");

        let build = &mut expected["build"];
        build["string"] = json!("cuda13_t07");
        if is_meta {
            build["missing_dso_whitelist"] = json!(["libnew.so"]);
            build["detect_binary_files_with_prefix"] = json!(false);
            build["script_env"] =
                json!(["CACHE_KEY=glaze-cuda13", "CACHE_TOKEN", "HEAT=low", "KIND=aarch64: #1"]);
        } else {
            build["dynamic_linking"]["missing_dso_allowlist"] = json!(["libnew.so"]);
            build["prefix_detection"] = json!({"ignore_binary_files": true});
            expected["context"] =
                json!({"version": "1.0.0", "cuda_major": "13", "hour": "07", "time": "t07"});
            let shared =
                if builder == Builder::RattlerCache { "/cache" } else { "/staging_caches/0" };
            expected.pointer_mut(shared).unwrap()["build"]["script"]["env"] =
                json!({"CACHE_KEY": "libkiln-cuda13", "HEAT": "high", "KIND": "aarch64: #1"});
        }
        assert_eq!(rendered(), expected, "{builder:?}");
    }
}
