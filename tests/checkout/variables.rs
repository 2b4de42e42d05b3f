//! A variable means what its readers make of it, and has the type that its builder gives it.

use crate::case::{Case, META, PYPROJECT, RECIPE, VARIANTS};

const PACKAGE: &str = "a: {kind: pure, conda: {recipe: recipe}}";
const PYTHONS: &str = "manage: [python]\npython: ['3.12', '3.13']";

#[test]
fn only_a_variable_that_python_reads_is_a_python_version() {
    let recipe = r#"
 context:
   pytorch_min: "2.4"
   py_other: "3.11"
-  oldest: "3.11"
+  oldest: "3.12"
 package: {name: a}
 requirements:
   run:
     - python >=${{ oldest }}
     - pytorch >=${{ pytorch_min }}
     - other >=${{ py_other }}"#;
    Case::new(PYTHONS, PACKAGE).file(RECIPE, recipe).patches();
}

#[test]
fn a_half_made_change_of_python_is_finished() {
    let project = r#"
 [project]
 name = "other"
-requires-python = ">=3.12,<3.13"
+requires-python = ">=3.12,<3.14"
 classifiers = ["Programming Language :: Python :: 3.12", "Programming Language :: Python :: 3.13"]"#;
    Case::new(PYTHONS, PACKAGE)
        .file(RECIPE, " package: {name: a}")
        .file(PYPROJECT, project)
        .patches();
}

#[test]
fn a_new_python_variant_gets_a_build_string_that_exists() {
    let variants = "
 python:
-  - 3.11.* *_cpython
   - 3.12.* *_cpython
+  - 3.13.* *_cp313";
    Case::new(PYTHONS, PACKAGE)
        .file(META, " package:\n   name: a")
        .file(VARIANTS, variants)
        .patches();
}

#[test]
fn a_new_condition_compares_a_number_with_a_number() {
    let recipe = r#"
 context:
   cuda_major: ${{ env.get("MAJOR") | int }}
 package: {name: a}
 requirements:
   run:
     - attrs
+    - if: cuda_major == 13
+      then: zlib"#;
    let package = "a: {kind: pure, run: [{name: zlib, when: {cuda: 13}}], conda: {recipe: recipe}}";
    Case::new("", package).file(RECIPE, recipe).patches();
}

#[test]
fn dropping_a_major_keeps_what_the_cpu_variant_must_not_get() {
    let recipe = r#"
 package:
   name: a
 requirements:
   host:
     - libcublas-dev  # [(cuda_compiler_version or "").startswith("12")]
-    - cudatoolkit  # [(cuda_compiler_version or "").startswith("11")]"#;
    let variants = " cuda_compiler_version:\n   - None\n-  - \"11.8\"\n   - \"12.9\"";
    let top = "manage: [cuda]\ncuda: ['12.9']\nother_cuda: []";
    Case::new(top, PACKAGE).file(META, recipe).file(VARIANTS, variants).patches();
}

#[test]
fn a_variant_for_another_platform_stays() {
    let recipe = " package:\n   name: a\n requirements:\n   host:\n     - zlib {{ zlib_version }}";
    let variants = "
 zlib_version:
-  - \">=1.2\"  # [linux]
+  - \">=1.3\"  # [linux]
   - \">=1.1\"  # [osx]";
    let case = Case::new("manage: [pins]\npins: {zlib: '>=1.3'}", PACKAGE);
    case.file(META, recipe).file(VARIANTS, variants).patches();
}

#[test]
fn import_records_classifiers_that_lag_and_keeps_managing_python() {
    let sandbox = crate::common::Sandbox::new();
    let project = |name: &str, pythons: &[&str]| {
        let classifiers: Vec<_> = pythons
            .iter()
            .map(|python| format!("Programming Language :: Python :: {python}"))
            .collect();
        let text = format!(
            "[project]\nname = \"{name}\"\nrequires-python = \">=3.11\"\nclassifiers = {classifiers:?}\n"
        );
        sandbox.write(&format!("demo/python/{name}/pyproject.toml"), text);
    };
    project("ahead", &["3.11", "3.12", "3.13"]);
    project("behind", &["3.11", "3.12"]);
    sandbox.write("repos.yaml", sandbox.recipegen("import demo").expect_code(0).stdout);
    assert!(sandbox.read("repos.yaml").contains("unlisted_pythons: [\"3.13\"]"));
    sandbox.recipegen("render --checkout demo --check").expect_code(0);
    sandbox.recipegen("bump python --drop 3.11").expect_code(0);
    sandbox.recipegen("render --checkout demo").expect_code(0);
    let behind = sandbox.read("demo/python/behind/pyproject.toml");
    assert!(!behind.contains("3.11") && !behind.contains("3.13"), "{behind}");
}
