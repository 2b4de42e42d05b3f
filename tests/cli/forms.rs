//! Manifests as people save them give the same files as a clean one.

use std::collections::BTreeMap;

use crate::common::Sandbox;
use crate::{EXAMPLE, manifest};

fn rendered(text: &str) -> BTreeMap<String, String> {
    let sandbox = Sandbox::with_manifest(text);
    sandbox.recipegen("render").expect_code(0);
    sandbox.files("out")
}

#[test]
fn each_form_means_the_same() {
    let clean = rendered(EXAMPLE);
    let whole = [
        format!("\u{feff}{EXAMPLE}"),
        EXAMPLE.replace('\n', "\r\n"),
        format!("---\n{EXAMPLE}...\n"),
        format!("\u{feff}---\n# é\n{}", EXAMPLE.trim_end()),
    ];
    let edits = [
        ("\"26.10\"", "26.10"),
        ("\"0.52\"", "0.52"),
        ("schema: 1", "schema: '1'"),
        ("cudart: static", "cudart: Static"),
        ("cudart: dynamic", "cudart: {conda: DYNAMIC, wheel: dynamic}"),
        ("kind: extension", "kind: Extension"),
        ("supplies_cudart: true", "supplies_cudart: Yes"),
        ("nvidia-ml-py >=12", "nvidia-ml-py>=12"),
        ("nvidia-ml-py >=12", " nvidia-ml-py  >= 12 "),
        (">=2.0,<3.0", ">= 2.0, < 3.0"),
        ("path: python/libucxx", "path: ./python//libucxx/"),
        ("links: [libucx]", "links: libucx"),
        ("links: [libucx]", "links: [[libucx], []]"),
        ("bundled: [libucxx.so]", "bundled: [libucxx.so]\n        run:"),
    ];
    let edited = edits.iter().map(|(from, to)| {
        assert!(EXAMPLE.contains(from), "{from}");
        EXAMPLE.replace(from, to)
    });
    let anchored = EXAMPLE
        .replacen(
            "schema: 1",
            "schema: 1\nx-base: &base {kind: pure, conda: {recipe: conda/recipes/ucxx}}",
            1,
        )
        .replacen("conda: {recipe: conda/recipes/ucxx}            #", "<<: *base #", 1);
    assert!(anchored.contains("<<"));
    for text in whole.into_iter().chain(edited).chain([anchored]) {
        assert!(rendered(&text) == clean, "{text}");
    }
}

#[test]
fn unquoted_numbers_keep_their_spelling() {
    let text = manifest(
        "python: 3.10\npins: {b: 1.10}",
        "a: {kind: extension, run: [b], conda: {recipe: a, variants: {v: 2.30}}}",
    )
    .replace("\"26.10\"", "26.10");
    let files = rendered(&text);
    assert!(
        ["\"26.10.0\"", "\"3.10\"", "- b 1.10.*\n"]
            .iter()
            .all(|kept| files["r/a/recipe.yaml"].contains(kept))
    );
    assert!(files["r/a/conda_build_config.yaml"].contains("\"2.30\""));
}

#[test]
fn accents_and_spaces_are_kept() {
    let files = rendered(
        &manifest("", "a: {summary: Café für alle, conda: {recipe: mes recettes/é}}")
            .replace("  r:", "  my repo:"),
    );
    let recipe: serde_yaml::Value =
        serde_yaml::from_str(&files["my repo/mes recettes/é/recipe.yaml"]).unwrap();
    assert_eq!(recipe["about"]["summary"], "Café für alle");
}
