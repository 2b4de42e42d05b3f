//! `explain` and `graph`.

use crate::common::Sandbox;
use crate::{EXAMPLE, manifest};

#[test]
fn explain_gives_the_reasons_and_the_chain() {
    let sandbox = Sandbox::with_manifest(EXAMPLE);
    for package in ["ucxx-tests", "libucxx", "ucx", "nccl"] {
        insta::assert_snapshot!(
            format!("explain-{package}"),
            sandbox.recipegen(&format!("explain {package}")).expect_code(0).stdout
        );
    }
    let conda = &sandbox.recipegen("explain ucxx-tests --format json").expect_code(0).json()["explanation"]
        ["formats"][0];
    assert_eq!(conda["broken_by"], serde_json::json!(["ucxx-tests", "ucxx", "libucxx", "libucx"]));
    assert!(
        sandbox
            .recipegen("explain ucxx-test")
            .expect_code(2)
            .stderr
            .contains("did you mean `ucxx-tests`?")
    );
}

#[test]
fn only_a_pure_package_loses_compatibility_through_run() {
    let packages = "d: {cudart: dynamic, conda: {}}\nlib: {cudart: static, run: [d], conda: {}}\npy: {kind: pure, run: [d], conda: {}}";
    let sandbox = Sandbox::with_manifest(&manifest("", packages));
    assert!(sandbox.recipegen("explain lib").stdout.contains("compatibility: yes"));
    assert!(
        sandbox.recipegen("explain py").stdout.contains("compatibility: no, broken by py -> d")
    );
}

#[test]
fn the_graph_is_coloured_by_cudart() {
    let sandbox = Sandbox::with_manifest(
        &EXAMPLE
            .replace("conda: {recipe: conda/recipes/libucxx}", "conda: {recipe: x, links: [nccl]}"),
    );
    insta::assert_snapshot!("graph-mermaid", sandbox.recipegen("graph").expect_code(0).stdout);
    insta::assert_snapshot!("graph-dot", sandbox.recipegen("graph --as dot").expect_code(0).stdout);
}

#[test]
fn a_key_that_mermaid_would_misread_gets_another_id() {
    let drawn = Sandbox::with_manifest(&manifest("", "end: {links: [a.b]}\na.b: {conda: {}}"))
        .recipegen("graph")
        .expect_code(0)
        .stdout;
    assert!(drawn.contains("id__end --> id__a_db"), "{drawn}");
}
