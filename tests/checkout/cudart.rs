//! The CUDA runtime in recipes.

use insta::assert_snapshot;

use crate::case::{Case, META, RECIPE};

fn liba(cudart: &str) -> Case {
    Case::new("", &format!("liba: {{cudart: {cudart}, conda: {{recipe: recipe}}}}")).built_static()
}

/// `liba` and `liba-tests`, from one recipe.
fn pair(library: &str, tests: &str) -> Case {
    Case::new(
        "",
        &format!(
            "liba: {{cudart: {library}, conda: {{recipe: recipe}}}}
         liba-tests: {{kind: programs, cudart: {tests}, conda: {{recipe: recipe}}}}"
        ),
    )
    .built_static()
}

#[test]
fn going_static_removes_one_line_and_dynamic_restores_it() {
    let recipe = "
 package:
   name: liba
 requirements:
   host:
     - cuda-cudart-dev
   run:
     # Kept for old drivers.
     - attrs  # why not
?    - cuda-cudart
     - zlib
   ignore_run_exports:
     by_name:
       - cuda-cudart";
    liba("static").file(RECIPE, &recipe.replace('?', "-")).patches();
    liba("dynamic").file(RECIPE, &recipe.replace('?', "+")).patches();
}

#[test]
fn both_static_spellings_are_at_rest() {
    for requirements in [
        "{run: [zlib]}",
        "{host: [cuda-cudart-dev], ignore_run_exports: {by_name: [cuda-cudart]}}",
        "{host: [cuda-cudart-dev], ignore_run_exports: {from_package: [cuda-cudart-dev]}}",
    ] {
        let recipe = format!(" package: {{name: liba}}\n requirements: {requirements}");
        liba("static").file(RECIPE, &recipe).patches();
    }
}

#[test]
fn going_dynamic_from_no_mention_brings_the_headers() {
    liba("dynamic")
        .file(
            RECIPE,
            "
 package:
   name: liba
 requirements:
+  host:
+    - cuda-cudart-dev
   run:
     - zlib
+    - cuda-cudart
+  ignore_run_exports:
+    by_name:
+      - cuda-cudart
 about:
   license: MIT",
        )
        .file(
            META,
            "
 package:
   name: liba
 build:
   number: 0
+  ignore_run_exports:
+    - cuda-cudart
 requirements:
+  host:
+    - cuda-cudart-dev
   run:
     - zlib
+    - cuda-cudart",
        )
        .patches();
}

#[test]
fn a_run_export_is_enough_for_a_dynamic_package() {
    liba("dynamic")
        .file(RECIPE, " package: {name: liba}\n requirements: {host: [cuda-cudart-dev]}")
        .patches();
}

#[test]
fn a_leak_is_ignored_in_the_spelling_that_the_output_uses() {
    liba("static")
        .file(
            RECIPE,
            r#"
 package:
   name: liba
 requirements:
   host:
     - cuda-cudart-dev
   ignore_run_exports:
     from_package:
       - ${{ compiler("cuda") }}
+      - cuda-cudart-dev"#,
        )
        .file(
            META,
            "
 package:
   name: liba
 build:
   ignore_run_exports_from:
     - {{ compiler('cuda') }}
+    - cuda-cudart-dev
 requirements:
   host:
     - cuda-cudart-dev
   ignore_run_exports:  # conda-build does not look here
     - cuda-cudart",
        )
        .patches();
}

#[test]
fn none_loses_the_headers_too() {
    liba("none")
        .file(
            RECIPE,
            "
 package:
   name: liba
 requirements:
   host:
-    - cuda-cudart-dev
     - zlib
-  run:
+  run: []
-    - cuda-cudart",
        )
        .patches();
}

#[test]
fn a_leak_from_the_cache_is_stopped_only_in_the_static_output() {
    pair("static", "dynamic")
        .file(
            RECIPE,
            "
 cache:
   requirements:
     host:
       - cuda-cudart-dev
 outputs:
   - package:
       name: liba
     requirements:
       run:
-        - cuda-cudart
         - zlib
+      ignore_run_exports:
+        by_name:
+          - cuda-cudart
   - package:
       name: liba-tests
     requirements:
       run:
         - cuda-cudart",
        )
        .patches();
}

#[test]
fn a_staging_output_leaks_only_to_those_that_inherit_its_exports() {
    pair("static", "static")
        .file(
            RECIPE,
            "
 outputs:
   - staging:
       name: everything
     requirements:
       host:
         - cuda-cudart-dev
   - package:
       name: liba
+    requirements:
+      ignore_run_exports:
+        by_name:
+          - cuda-cudart
     inherit: everything
   - package:
       name: liba-tests
     inherit: {from: everything, run_exports: false}",
        )
        .patches();
}

#[test]
fn a_condition_goes_with_its_last_entry() {
    liba("static")
        .file(
            RECIPE,
            r#"
 package:
   name: liba
 requirements:
   run:
-    - if: cuda_major != "11"
-      then: cuda-cudart
     - if: cuda_major == "11"
       then: cudatoolkit
-      else: cuda-cudart
     - if: x86_64
       then:
-        - if: linux
-          then: [cuda-cudart]
         - libcufile
     - if: aarch64
-      then: cuda-cudart
+      then: []
       else: zlib"#,
        )
        .patches();
}

#[test]
fn so_does_a_jinja_block() {
    pair("static", "static")
        .file(
            META,
            r#"
 {% set cuda_major = environ["CUDA"].split(".")[0] %}
 package:
   name: liba-split
 outputs:
   - name: liba
     requirements:
       run:
         {% if cuda_major == "11" %}
         - cudatoolkit
-        {% else %}
-        - cuda-cudart
         {% endif %}
   - name: liba-tests
     requirements:
       run:
-        {%- if cuda_major != "11" %}
-        - cuda-cudart
-        {%- endif %}
-        - cuda-cudart  # [aarch64]
     about:
       home: nowhere"#,
        )
        .patches();
}

#[test]
fn cuda_11_has_no_runtime_package() {
    Case::new(r#"cuda: ["11.8", "12.5"]"#, "liba: {cudart: dynamic, conda: {recipe: recipe}}")
        .file(
            META,
            r#"
 {% set cuda_major = environ["CUDA"].split(".")[0] %}
 package:
   name: liba
 build:
   ignore_run_exports_from: [cuda-cudart-dev]
 requirements:
   host:
     - cuda-cudart-dev
   run:
     - zlib
+    {% if cuda_major != "11" %}
+    - cuda-cudart
+    {% endif %}"#,
        )
        .patches();
}

#[test]
fn supplies_cudart_follows_what_is_linked() {
    let recipe = "
 package:
   name: liba-tests
 requirements:
   run:
?    - cuda-cudart
     - libb
     - zlib";
    for (cudart, mark) in [("dynamic", "+"), ("dynamic", " "), ("static", "-")] {
        let top = format!("external: {{libb: {{links: [libc]}}, libc: {{cudart: {cudart}}}}}");
        let package = "liba-tests: {kind: programs, cudart: static, supplies_cudart: true, links: [libb], conda: {recipe: recipe}}";
        let printed = Case::new(&top, package).file(RECIPE, &recipe.replace('?', mark)).renders();
        // Nothing in this checkout shows that libc has gone static, so a person must check.
        let step = "loses cuda-cudart because libc is declared static, which no build file shows";
        assert_eq!(printed.contains(step), mark == "-", "{printed}");
    }
}

#[test]
fn an_undeclared_runtime_and_an_undeclared_output_are_left_alone() {
    Case::new("", "liba: {conda: {recipe: recipe}}")
        .file(
            RECIPE,
            "
 outputs:
   - package: {name: liba}
     requirements: {run: [cuda-cudart]}
   - package: {name: other}
     requirements: {run: [cuda-cudart]}",
        )
        .patches();
}

#[test]
fn a_runtime_under_a_condition_is_a_step() {
    assert_snapshot!(
        liba("dynamic")
            .file(
                META,
                "
 package:
   name: liba
 requirements:
   run:
     - cuda-cudart  # [x86_64]"
            )
            .renders()
    );
}

#[test]
fn a_missing_output_is_a_step() {
    assert_snapshot!(pair("static", "static").file(RECIPE, " package:\n   name: liba").renders());
}
