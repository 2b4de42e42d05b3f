//! `lint` in a checkout: each rule fires on one edit of a clean checkout, and not on its near miss.

use insta::assert_snapshot;

use crate::common::Sandbox;
use crate::widget::*;

type Edit<'a> = (&'a str, &'a str, &'a str);

fn edited(edits: &[Edit<'_>]) -> Sandbox {
    let sandbox = widget();
    edits.iter().for_each(|(path, from, to)| sandbox.edit(path, from, to));
    sandbox
}

#[track_caller]
fn is_clean(edits: &[Edit<'_>]) {
    edited(edits).recipegen("lint --checkout widget --strict").expect_code(0);
}

/// The text form of the findings, once JSON and annotations are seen to agree. All have `rule`,
/// but for those that compare the same edit with the manifest or with the other format.
#[track_caller]
fn fires(rule: &str, edits: &[Edit<'_>]) -> String {
    let sandbox = edited(edits);
    let lint = |options: &str| sandbox.recipegen(&format!("lint --checkout widget {options}"));
    let (json, github, text) =
        (lint("--format json"), lint("--format github"), lint("--strict").expect_code(1));
    let (rules, findings) = (json.rules(), json.json()["findings"].as_array().unwrap().clone());
    let is_expected = |found: &String| {
        [rule, "manifest-drift", "manual-step", "one-format-only", "spec-mismatch"]
            .contains(&&**found)
    };
    assert!(!json.findings(rule).is_empty() && rules.iter().all(is_expected), "{}", json.stdout);
    assert_eq!(github.stdout.lines().count(), findings.len());
    for (finding, annotation) in findings.iter().zip(github.stdout.lines()) {
        let [severity, rule, file, message] =
            ["severity", "rule", "file", "message"].map(|key| finding[key].as_str().unwrap());
        let file = file.strip_prefix("widget/").unwrap();
        let (line, severity) =
            (finding["line"].as_u64().unwrap(), severity.replace("note", "notice"));
        let start = format!("::{severity} file={file},line={line},title={rule}::{message}");
        assert!(annotation.starts_with(&start), "{annotation}\n{start}");
    }
    text.stdout + &text.stderr
}

const DEPENDS_ON_CUDART: Edit<'_> =
    (LIBRARY_RECIPE, "      run:\n", "      run:\n        - cuda-cudart\n");

#[test]
fn the_checkout_is_clean() {
    is_clean(&[]);
}

#[test]
fn cmake_mismatch() {
    assert_snapshot!(
        fires("cmake-mismatch", &[DEPENDS_ON_CUDART])
            + &fires("cmake-mismatch", &[(CMAKE, "ON", "OFF")])
    );
    for choice in ["OFF", "${CHOICE}"] {
        let sandbox = edited(&[DEPENDS_ON_CUDART, (CMAKE, "ON", choice)]);
        let found = sandbox.recipegen("lint --checkout widget --format json");
        assert!(found.findings("cmake-mismatch").is_empty(), "{}", found.stdout);
    }
}

#[test]
fn cudart_leak() {
    let undecided = (CMAKE, "ON", "${CHOICE}");
    let inherits = (LIBRARY_RECIPE, "{from: everything, run_exports: false}", "everything");
    let unignored = (PYTHON_RECIPE, "- cuda-cudart-dev", "- zlib");
    assert_snapshot!(fires("cudart-leak", &[undecided, inherits, unignored]));
    is_clean(&[(PYTHON_RECIPE, "_from:\n    - cuda-cudart-dev", ":\n    - cuda-cudart")]);
}

#[test]
fn unprovided_preload() {
    let loads_libnew = (
        LOADER,
        "import libgear\n",
        "import libgear\n    import libnew\n    libnew.load_library()\n",
    );
    // Of a wheel from another repo whose links it does not know, the manifest suspects nothing.
    is_clean(&[loads_libnew]);
    let explored = (
        "repos.yaml",
        "[libbase.so], preload: libbase}",
        "[libbase.so], preload: libbase, links: [zlib]}\n  zlib: {}",
    );
    assert_snapshot!(fires("unprovided-preload", &[loads_libnew, explored]));
    is_clean(&[
        loads_libnew,
        explored,
        ("repos.yaml", "links: [libbase], ", "links: [libbase, libnew], "),
    ]);
    is_clean(&[explored, (LOADER, "    try:", "    # libnew.load_library()\n    try:")]);
}

#[test]
fn preload_order() {
    let swapped =
        (LOADER, "libbase.load_library()\n    libgear", "libgear.load_library()\n    libbase");
    assert_snapshot!(fires("preload-order", &[swapped]));
    is_clean(&[swapped, ("repos.yaml", "links: [libbase], ", "")]);
}

#[test]
fn missing_preload_is_a_note_until_the_loader_has_it() {
    let notes = |edits: &[Edit<'_>]| {
        let output = edited(edits).recipegen("lint --checkout widget --format json");
        let found = output.expect_code(0).findings("missing-preload");
        assert!(found.iter().all(|note| note["severity"] == "note" && note["file"] == LOADER));
        found.iter().map(|note| note["message"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let links_libnew = ("repos.yaml", "[libbase, libgear]", "[libbase, libgear, libnew]");
    let dynamic = ("repos.yaml", "cudart: static", "cudart: dynamic");
    let in_a_comment = (LOADER, "    try:", "    # libnew, cudart\n    try:");
    assert_eq!(
        notes(&[links_libnew, dynamic, in_a_comment]),
        ["the hand-written loader of libwidget does not load cudart (pathfinder), libnew"]
    );
    let through_libgear = ("repos.yaml", "links: [libbase], ", "links: [libbase, libnew], ");
    let in_another_way = (LOADER, "    try:", "    load_all(['libnew'])\n    try:");
    for edits in [&[][..], &[links_libnew, through_libgear], &[links_libnew, in_another_way]] {
        assert_eq!(notes(edits), [""; 0], "{edits:?}");
    }
}

#[test]
fn missing_exclude() {
    assert_snapshot!(fires(
        "missing-exclude",
        &[(SCRIPT, "--exclude \"libgear.so\"", "# libgear.so")]
    ));
    is_clean(&[(SCRIPT, "\"libgear.so\"", "'libg*'")]);
    is_clean(&[(SCRIPT, "--exclude \"libgear.so\"", "$(flags auditwheel-excludes.txt)")]);
}

#[test]
fn an_indirect_link_is_a_note_once_there_is_a_list() {
    let sandbox = edited(&[("repos.yaml", "links: [libbase], ", "links: [libbase, libnew], ")]);
    let lint = || sandbox.recipegen("lint --checkout widget --strict").expect_code(0).stdout;
    assert_eq!(lint(), "");
    sandbox.recipegen("render --checkout widget --adopt").expect_code(0);
    assert!(lint().starts_with("note[missing-exclude]: the links of libwidget lead to libnew.so"));
}

#[test]
fn wheel_dependency() {
    assert_snapshot!(fires(
        "wheel-dependency",
        &[
            (DEPENDENCIES, "numpy>=2.0", "numpy>=1.23"),
            (DEPENDENCIES, "libgear-cu12", "libgear"),
            (DEPENDENCIES, "      - depends_on_libwidget\n", "      - depends_on_libbase\n"),
            ("repos.yaml", "run: [numpy]", "run: [numpy]\n        drop: [libbase]"),
        ]
    ));
    is_clean(&[(DEPENDENCIES, "numpy>=2.0,<3.0", "numpy <3, >=2")]);
    let undeclared = edited(&[(DEPENDENCIES, "<3.0", "<3.0\n          - rich")]);
    assert_eq!(
        undeclared.recipegen("lint --checkout widget --format json").rules(),
        ["one-format-only"]
    );
}

#[test]
fn undeclared_package() {
    let output = (LIBRARY_RECIPE, "outputs:\n", "outputs:\n  - package: {name: libwidget-docs}\n");
    let wheel = ("repos.yaml", "        wheel: {path: python/widget}\n", "");
    assert_snapshot!(fires("undeclared-package", &[output, wheel]));

    let sandbox = widget();
    sandbox.write("widget/python/widget/tests/data/pyproject.toml", "[project]\nname = 'sample'\n");
    sandbox.write("widget/pyproject.toml", "[tool.ruff]\n");
    sandbox.recipegen("lint --checkout widget --strict").expect_code(0);
}

#[test]
fn undefined_variable() {
    let misspelled = (PYTHON_RECIPE, "numpy_version", "numpy_versoin");
    let absent =
        (LIBRARY_RECIPE, "      host:\n", "        - cmake ${{ cmake_version }}\n      host:\n");
    assert_snapshot!(fires("undefined-variable", &[misspelled, absent]));
    is_clean(&[(
        PYTHON_RECIPE,
        "- python\n",
        "- python {{ python }}\n    - a {{ b | default('1') }}  # {{ c }}\n",
    )]);
}
