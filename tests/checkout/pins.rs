//! Version specs in recipes, wherever they are defined.

use insta::assert_snapshot;

use crate::case::{Case, META, RECIPE, VARIANTS};

fn pinned(pins: &str, run: &str) -> Case {
    Case::new(
        &format!("pins: {{{pins}}}"),
        &format!("liba: {{run: [{run}], conda: {{recipe: recipe}}}}"),
    )
}

fn numpy() -> Case {
    pinned("numpy: '>=2,<3'", "numpy")
}

#[test]
fn a_literal_keeps_its_spacing_quotes_channel_and_comment() {
    for (old, new) in [
        ("numpy >=1  # why", "numpy >=2,<3  # why"),
        ("numpy>=1", "numpy>=2,<3"),
        ("numpy", "numpy >=2,<3"),
        ("'numpy >=1'", "'numpy >=2,<3'"),
        ("\"NumPy 1.26.*\"", "\"NumPy >=2,<3\""),
        ("conda-forge::numpy >=1", "conda-forge::numpy >=2,<3"),
        ("numpy >=1 *_cuda", "numpy >=2,<3 *_cuda"),
        ("numpy <3.0, >=2.0.0", "numpy <3.0, >=2.0.0"),
    ] {
        let recipe = format!(
            " package: {{name: liba}}\n requirements:\n   run:\n-    - {old}\n+    - {new}"
        );
        numpy().file(RECIPE, &recipe).file(META, &recipe).patches();
    }
}

#[test]
fn rattler_build_gets_its_strict_spelling() {
    let recipe = |b: &str, c: &str| {
        format!(
            " package: {{name: liba}}\n requirements:\n   run:\n-    - b >=1\n+    - b {b}\n+    - c {c}"
        )
    };
    pinned("b: '==1.2.*', c: '3.10'", "b, c")
        .file(RECIPE, &recipe("1.2.*", "3.10.*"))
        .file(META, &recipe("==1.2.*", "3.10"))
        .patches();
}

#[test]
fn host_follows_run_only_where_it_said_the_same() {
    pinned("numpy: '>=2', ucx: '>=1.19', cmake: '>=4', ninja: '>=1.12'", "numpy, ucx")
        .file(
            RECIPE,
            "
 package:
   name: liba
 requirements:
   build:
-    - cmake >=3.30
+    - cmake >=4
     - ninja
   host:
-    - numpy >=1
+    - numpy >=2
     - ucx ==1.15.0
   run:
-    - numpy >=1
-    - ucx >=1.15
+    - numpy >=2
+    - ucx >=1.19
 tests:
   - requirements:
       run:
         - numpy ==1.23",
        )
        .patches_and_names("recipe.yaml:9");
}

#[test]
fn a_variable_changes_where_it_is_defined() {
    let recipe = "
 package:
   name: liba
 requirements:
   run:
     - numpy ${{ numpy_version }}";
    let variants = r#"
 numpy_version:
-  - ">=1"  # why
+  - ">=2,<3"  # why
 other:
   - ">=1""#;
    numpy()
        .file(RECIPE, recipe)
        .file(META, &recipe.replace('$', ""))
        .file(VARIANTS, variants)
        .patches();
    let context = " context:\n-  numpy_version: 1.26.*\n+  numpy_version: \">=2,<3\"";
    numpy().file(RECIPE, &format!("{context}{recipe}")).patches();
    let set = "-{% set numpy_version = '>=1' %}\n+{% set numpy_version = '>=2,<3' %}";
    numpy().file(META, &format!("{set}{}", recipe.replace('$', ""))).patches();
}

#[test]
fn a_variable_after_an_operator_stays_text() {
    pinned("numpy: '>=2.10'", "numpy")
        .file(
            RECIPE,
            " package: {name: liba}\n requirements:\n   run:\n     - numpy >=${{ floor }}",
        )
        .file(VARIANTS, " floor:\n-  - 1.9\n+  - \"2.10\"")
        .patches();
}

const SHARED_VARIABLE: &str = r#"
 context:
-  dask_version: ">=2024"
+  dask_version: ">=2026"
 package:
   name: liba
 requirements:
   host:
     - libdask-dev ${{ dask_version }}
   run:
     - dask ${{ dask_version }}
     - distributed ${{ dask_version }}"#;

#[test]
fn a_shared_variable_moves_when_all_its_packages_do() {
    pinned("dask: '>=2026', distributed: '>=2026'", "dask").file(RECIPE, SHARED_VARIABLE).patches();
}

#[test]
fn a_variable_that_something_else_reads_is_a_step() {
    let unchanged =
        SHARED_VARIABLE.replace("\n-", "\n ").replace("\n+  dask_version: \">=2026\"", "");
    assert_snapshot!(
        pinned("dask: '>=2026'", "dask")
            .file(RECIPE, &unchanged)
            .file(
                META,
                r#"
 {% set version = "2024" %}
 package:
   name: liba
   version: {{ version }}
 requirements:
   run:
     - dask >={{ version }}"#
            )
            .renders()
    );
}

const BY_MAJOR: &str = "cuda-python: {cuda: {12: '>=12.9', 13: '>=13.1'}}";

#[test]
fn each_branch_gets_the_pin_of_its_major() {
    pinned(BY_MAJOR, "cuda-python")
        .file(
            RECIPE,
            r#"
 package:
   name: liba
 requirements:
   run:
     - if: cuda_major == "12"
-      then: cuda-python >=12.6
-      else: cuda-python >=13.0
+      then: cuda-python >=12.9
+      else: cuda-python >=13.1"#,
        )
        .file(
            META,
            r#"
 package:
   name: liba
 requirements:
   run:
     {% if cuda_major == "11" %}
     - cuda-python >=11.8
     {% elif cuda_major == "12" %}
-    - cuda-python >=12.6
+    - cuda-python >=12.9
     {% else %}
-    - cuda-python >=13.0
+    - cuda-python >=13.1
     {% endif %}"#,
        )
        .patches();
}

#[test]
fn one_entry_gives_way_to_one_for_each_major() {
    pinned(BY_MAJOR, "cuda-python")
        .file(
            RECIPE,
            r#"
 context:
   cuda_major: '${{ env.get("CUDA") }}'
 package:
   name: liba
 requirements:
   run:
-    - cuda-python >=12
     - zlib
+    - if: cuda_major == "12"
+      then: cuda-python >=12.9
+    - if: cuda_major == "13"
+      then: cuda-python >=13.1"#,
        )
        .patches();
}

#[test]
fn release_pins_are_left_to_release_scripts_unless_a_pin_names_the_release() {
    let top = "pins: {logger: {release: '0.3'}}\nexternal: {libb: {release: fleet}, logger: {release: '0.4'}}";
    Case::new(top, "liba: {links: [libb, logger], conda: {recipe: recipe}}")
        .file(
            RECIPE,
            "
 package:
   name: liba
 requirements:
   run:
     - libb =25.12
-    - logger =0.2
+    - logger =0.3",
        )
        .patches();
}

#[test]
fn a_spec_that_jinja_joins_to_the_name_is_read() {
    numpy()
        .file(
            META,
            r#"
 {% set numpy_spec = ">=2,<3" %}
 package:
   name: liba
 requirements:
   run:
     - numpy{{ numpy_spec }}"#,
        )
        .patches();
}

#[test]
fn specs_that_only_a_builder_knows_are_steps() {
    assert_snapshot!(
        pinned("a: '>=2', b: '>=2', c: '>=2', d: '>=2'", "a, b, c, d")
            .file(
                RECIPE,
                r#"
 package:
   name: liba
 requirements:
   run:
     - ${{ pin_compatible("a") }}
     - b ${{ env.get("B") }}
     - c ${{ c_version }}
     - d[version=">=1"]"#
            )
            .file(VARIANTS, " c_version: ['>=0', '>=1']")
            .renders()
    );
}

#[test]
fn declared_variants_are_set_unless_they_have_several_values() {
    let package = "liba: {conda: {recipe: recipe, variants: {gcc: 14, absent: 1, blas: mkl}}}";
    assert_snapshot!(
        Case::new("", package)
            .file(RECIPE, " package: {name: liba}")
            .file(
                VARIANTS,
                "
 gcc:
-  - 13
+  - 14
 blas:
   - mkl  # [x86_64]
   - openblas  # [aarch64]"
            )
            .renders()
    );
}

#[test]
fn a_build_string_after_an_equals_sign_stays_too() {
    let case = |pin, entry| {
        let recipe = format!(" package: {{name: a}}\n requirements:\n   run:\n{entry}");
        Case::new(
            &format!("pins: {{torch: {{conda: '{pin}'}}}}"),
            "a: {run: [torch], conda: {recipe: recipe}}",
        )
        .file(RECIPE, &recipe)
    };
    case(">=2.1", "-    - torch=1.0=*cuda*\n+    - torch>=2.1 *cuda*").patches();
    case("=1.0", "     - torch=1.0=*cuda*").patches();
}
