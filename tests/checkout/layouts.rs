//! The many ways to lay out one recipe.

use insta::assert_snapshot;

use crate::case::{Case, META, RECIPE};

/// `requirements` of a package that gains `numpy >=2,<3` and loses `old`, in both dialects.
#[track_caller]
fn patches(requirements: &str) {
    let recipe = format!(" package: {{name: liba}}{requirements}");
    Case::new("", "liba: {run: ['numpy >=2,<3'], drop: [old], conda: {recipe: recipe}}")
        .file(RECIPE, &recipe)
        .file(META, &recipe)
        .patches();
}

#[test]
fn flow_lists_stay_flow_lists() {
    patches(
        "\n requirements:\n-  run: [attrs, old, zlib]  # why\n+  run: [attrs, \"numpy >=2,<3\", zlib]  # why",
    );
    patches("\n-requirements: {run: [old, numpy]}\n+requirements: {run: [\"numpy >=2,<3\"]}");
    patches("\n-requirements: {run: [old]}\n+requirements: {run: [\"numpy >=2,<3\"]}");
    patches(
        r#"
 requirements:
   run: [
-    old,  # going
-    zlib  # staying
+    zlib,  # staying
+    "numpy >=2,<3"
   ]"#,
    );
}

#[test]
fn an_empty_list_is_opened() {
    for empty in ["", " []", " ~", " null", " old"] {
        patches(&format!(
            "\n requirements:\n-  run:{empty}  # why\n+  run:  # why\n+    - numpy >=2,<3\n about: {{}}"
        ));
    }
    patches("\n requirements:\n+  run:\n+    - numpy >=2,<3");
}

#[test]
fn a_lone_value_becomes_the_first_item() {
    patches(
        "\n requirements:\n-  run: zlib  # why\n+  run:\n+    - zlib  # why\n+    - numpy >=2,<3",
    );
}

#[test]
fn new_lines_are_indented_as_the_file_is() {
    patches("\n requirements:\n     host:\n         - zlib\n+    run:\n+        - numpy >=2,<3");
    patches("\n requirements:\n   host:\n   - zlib\n+  run:\n+  - numpy >=2,<3");
    patches("\n requirements:\n   run:\n-    -\n-      old\n     - zlib\n+    - numpy >=2,<3");
}

#[test]
fn comments_markers_and_accents_survive() {
    let recipe = "
 # Écrit à la main.
 ---
 package: {name: liba}  # naïve
 requirements:
   run:
     # Café first.
     - attrs
+    - zlib

     # About what follows.
-    - old  # goes with its line
   # A last word.
 ...";
    Case::new("", "liba: {run: [zlib], drop: [old], conda: {recipe: ./my recipes/é/}}")
        .file("my recipes/é/recipe.yaml", recipe)
        .file("my recipes/é/meta.yaml", recipe)
        .patches();
}

#[test]
fn jinja_that_is_not_yaml_is_read_past() {
    Case::new("", "liba: {drop: [old], conda: {recipe: recipe}}")
        .file(
            META,
            r#"
 {# A comment: with [yaml #}
 {% macro more() %}{% endmacro %}
 {% set name = "LibA" %}
 package:
   name: {{ name | lower }}
 build:
   script: echo {% raw %}${#PATH}{% endraw %}
 requirements:
   run:
-    - old
     {{ more() }}
     {% for extra in extras %}
     - {{ extra }}
     {% endfor %}"#,
        )
        .patches();
}

fn siblings(first: &str, second: &str) -> Case {
    Case::new(
        "",
        &format!(
            "b: {{{second}, conda: {{recipe: recipe}}}}\na: {{{first}, conda: {{recipe: recipe}}}}"
        ),
    )
}

const SHARED_LIST: &str = "
 outputs:
   - package: {name: a}
     requirements: &needs
       run: &run
-        - old
-        - numpy >=1
+        - numpy >=2
+        - zlib
   - package: {name: b}
     requirements: ";

#[test]
fn a_shared_list_is_patched_once_when_all_its_outputs_agree() {
    let wish = "run: ['numpy >=2', zlib], drop: [old]";
    for alias in ["{run: *run}", "{<<: *needs}", "*needs"] {
        siblings(wish, wish).file(RECIPE, &format!("{SHARED_LIST}{alias}")).patches();
    }
}

#[test]
fn an_alias_is_removed_before_its_anchor() {
    let recipe = "
 outputs:
   - package: {name: a}
     requirements:
       run:
?        - &old old
         - zlib
   - package: {name: b}
     requirements:
       run:
-        - *old
         - zlib";
    siblings("drop: [old]", "drop: [old]").file(RECIPE, &recipe.replace('?', "-")).patches();
    let unused_anchor =
        recipe.replace("?        - &old old", "-        - &old old\n+        - old");
    siblings("run: [old]", "drop: [old]").file(RECIPE, &unused_anchor).patches();
}

#[test]
fn a_shared_list_is_a_step_when_its_outputs_differ() {
    let kept = SHARED_LIST.lines().filter(|line| !line.starts_with('+'));
    let recipe = kept.collect::<Vec<_>>().join("\n").replace("\n-", "\n ") + "{run: *run}";
    let steps = [
        ("drop: [old]", "run: []"),
        ("run: []", "run: [zlib]"),
        ("run: ['numpy >=2']", "run: ['numpy >=3']"),
    ]
    .map(|(first, second)| siblings(first, second).file(RECIPE, &recipe).renders());
    assert_snapshot!(steps.join("\n"));
}

#[test]
fn layouts_with_no_room_for_an_entry_are_refused() {
    let package = "liba: {run: [{name: mkl, when: {arch: x86_64}}], conda: {recipe: recipe}}";
    let refusals = [
        (RECIPE, " requirements: {host: [zlib]}"),
        (RECIPE, " requirements:\n   run: [zlib]"),
        (META, " requirements:\n   run: [zlib]"),
        (RECIPE, " requirements:\n   run:\n     zlib: yes"),
        (RECIPE, " requirements:\n   run:  # why\n     zlib"),
        (META, " requirements:\n   run:  # [win]\n     - zlib"),
    ]
    .map(|(path, rest)| {
        Case::new("", package).file(path, &format!(" package: {{name: liba}}\n{rest}")).is_refused()
    });
    assert_snapshot!(refusals.join("\n"));
}

#[test]
fn an_output_is_not_made_to_lose_the_top_level_build() {
    assert_snapshot!(
        Case::new("", "liba: {cudart: static, conda: {recipe: recipe}}")
            .file(
                META,
                "
 build:
   script_env: [TOKEN]
 outputs:
   - name: liba
     requirements:
       host: [cuda-cudart-dev]"
            )
            .is_refused()
    );
}

#[test]
fn macros_and_block_assignments_are_passed_over_and_an_inline_statement_is_named() {
    let case = |top: &str, entry: &str| {
        let meta = format!(
            "{top}\n package:\n   name: a\n requirements:\n   run:\n{entry}-    - numpy >=1\n+    - numpy >=2"
        );
        Case::new("", "a: {run: [numpy >=2], conda: {recipe: recipe}}").file(META, &meta)
    };
    case(" {% macro m(a) -%}\n {{ a }}-é\n {%- endmacro %}", "").patches();
    case(" {% set text %}\n hello: there: you\n {% endset %}", "").patches();
    let refusal = case(" # A comment.", "     {% if true %}- zlib{% endif %}\n").is_refused();
    assert!(
        refusal.contains("behind a Jinja statement") && refusal.contains("meta.yaml:6"),
        "{refusal}"
    );
}
