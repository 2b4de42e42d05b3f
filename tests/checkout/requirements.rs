//! Links, run dependencies, constraints and `drop` in recipes.

use insta::assert_snapshot;

use crate::case::{Case, META, RECIPE};

const EXTERNAL: &str = "
pins: {nccl: '>=2.19', numpy: '>=2,<3'}
external:
  libb: {release: fleet}
  nccl: {}
  cublas: {toolkit: true, conda: {name: libcublas, dev: libcublas-dev}}";

fn liba(settings: &str) -> Case {
    Case::new(EXTERNAL, &format!("liba: {{{settings}, conda: {{recipe: recipe}}}}"))
}

#[test]
fn a_link_reaches_host_and_run_in_sorted_places() {
    liba("links: [libb, nccl]")
        .file(
            RECIPE,
            r#"
 context:
   minor_version: ${{ env.get("RELEASE") }}
 package:
   name: liba
 requirements:
   host:
     - cmake
+    - libb =${{ minor_version }}
+    - nccl >=2.19
     # Only for compression.
     - zlib
   run:
     - zlib
     - attrs
+    - libb =${{ minor_version }}
+    - nccl >=2.19"#,
        )
        .file(
            META,
            "
 package:
   name: liba
+requirements:
+  host:
+    - libb =26.10
+    - nccl >=2.19
+  run:
+    - libb =26.10
+    - nccl >=2.19",
        )
        .patches();
}

#[test]
fn a_run_export_counts_as_the_link_unless_it_is_ignored() {
    liba("links: [libb, nccl]")
        .file(
            RECIPE,
            "
 package:
   name: liba
 requirements:
   host:
     - libb =26.8
     - nccl
+  run:
+    - nccl >=2.19
   ignore_run_exports:
     by_name: [nccl]",
        )
        .patches();
}

#[test]
fn a_toolkit_link_builds_against_its_headers_without_their_export() {
    liba("links: [cublas]")
        .file(
            RECIPE,
            "
 cache:
   requirements:
     host:
       - zlib
+      - libcublas-dev
 outputs:
   - package:
       name: liba
+    requirements:
+      host:
+        - libcublas-dev
+      run:
+        - libcublas
+      ignore_run_exports:
+        by_name:
+          - libcublas",
        )
        .patches();
}

#[test]
fn a_sibling_is_pinned_exactly_and_kept_out_of_the_shared_build() {
    let packages = "liba: {conda: {recipe: recipe}}
        liba-tests: {kind: programs, links: [liba], conda: {recipe: recipe}}";
    Case::new("", packages)
        .file(
            META,
            "
 package:
   name: liba-split
 requirements:
   build:
     - {{ compiler('c') }}
 outputs:
   - name: liba
   - name: liba-tests
     requirements:
+      host:
+        - {{ pin_subpackage('liba', exact=True) }}
       run:
         - zlib
+        - {{ pin_subpackage('liba', exact=True) }}",
        )
        .patches();
}

#[test]
fn a_new_condition_on_an_unquoted_variable_is_a_step() {
    liba("run: [{name: old, when: {cuda: 12}}]")
        .file(
            RECIPE,
            r#"
 context:
   cuda_major: ${{ env.get("CUDA") }}
 package:
   name: liba
 requirements:
   run:
     - zlib
+    - if: cuda_major == "12"
+      then: old"#,
        )
        .patches_and_names("unquoted-number");
}

#[test]
fn conditions_are_written_in_each_dialect() {
    liba("run: [{name: mkl, when: {arch: x86_64}}, {name: old, when: {cuda: 12}}]")
        .file(
            RECIPE,
            r#"
 context:
   cuda_major: '${{ env.get("CUDA") }}'
 package:
   name: liba
 requirements:
   run:
     - zlib
+    - if: x86_64
+      then: mkl
+    - if: cuda_major == "12"
+      then: old"#,
        )
        .file(
            META,
            r#"
 {% set cuda_major = environ["CUDA"] %}
 package:
   name: liba
 requirements:
   run:
     {% if flavour == "fancy" %}
     - glitter
     {% endif %}
+    - mkl  # [x86_64]
+    {% if cuda_major == "12" %}
+    - old
+    {% endif %}"#,
        )
        .patches();
}

#[test]
fn constraints_go_under_the_key_of_each_dialect() {
    let recipe = "
 package:
   name: liba
 requirements:
   run:
     - zlib
+  KEY:
+    - numpy >=2,<3";
    Case::new(EXTERNAL, "liba: {conda: {recipe: recipe, constraints: [numpy]}}")
        .file(RECIPE, &recipe.replace("KEY", "run_constraints"))
        .file(META, &recipe.replace("KEY", "run_constrained"))
        .patches();
}

#[test]
fn of_a_key_that_selectors_repeat_the_one_in_use_is_patched() {
    liba("run: [numpy]")
        .file(
            META,
            "
 package:
   name: liba
 requirements:
   run:  # [win]
     - pywin32  # [win]
   run:  # [linux]
     - zlib  # [linux]
+    - numpy >=2,<3",
        )
        .patches();
}

#[test]
fn a_drop_leaves_the_shared_build_to_the_siblings_that_need_it() {
    let recipe = "
 cache:
   requirements:
     host:
?      - libb =26.10
       - zlib
 outputs:
   - package:
       name: liba
     requirements:
       host:
-        - libb =26.10
         - zlib
       run:
-        - libb =26.10
         - zlib";
    liba("drop: [libb]").file(RECIPE, &recipe.replace('?', "-")).patches();
    let sibling = "
+      ignore_run_exports:
+        by_name:
+          - libb
   - package:
       name: other";
    liba("drop: [libb]").file(RECIPE, &(recipe.replace('?', " ") + sibling)).patches();
}

#[test]
fn conditions_that_disagree_with_the_manifest_are_steps() {
    let run = "run: [zlib, {name: mkl, when: {arch: x86_64}}, {name: old, when: {cuda: 12}}]";
    assert_snapshot!(
        liba(run)
            .file(
                RECIPE,
                "
 package:
   name: liba
 requirements:
   run:
     - if: aarch64
       then: zlib
     - mkl"
            )
            .renders()
    );
}
