//! Settings are read and written as each builder inherits and spells them.

use crate::case::{Case, META, RECIPE};

const BLOCK: &str = "manage: [blocks]\nblocks: {cache: {env: {JOBS: '8'}}}";
const WITH_BLOCK: &str = "a: {kind: pure, conda: {recipe: recipe, blocks: [cache]}}";

#[test]
fn outputs_that_inherit_a_script_get_a_variable_at_the_top_level() {
    let both = format!("{WITH_BLOCK}\n{}", WITH_BLOCK.replacen("a:", "b:", 1));
    let recipe = r#"
 recipe: {name: split}
 build:
   script:
     content: make install
+    env:
+      JOBS: "8"
 outputs:
   - package: {name: a}
   - package: {name: b}"#;
    Case::new(BLOCK, &both).file(RECIPE, recipe).patches();
}

#[test]
fn one_of_several_heirs_is_a_step() {
    let packages = format!("{WITH_BLOCK}\nb: {{kind: pure, conda: {{recipe: recipe}}}}");
    let recipe = "
 recipe: {name: split}
 build:
   script:
     content: make install
 outputs:
   - package: {name: a}
   - package: {name: b}";
    let printed = Case::new(BLOCK, &packages).file(RECIPE, recipe).renders();
    assert!(printed.contains("others that must not change share this place"), "{printed}");
}

#[test]
fn a_script_that_names_a_file_stays_one() {
    let recipe = r#"
 package: {name: a}
 build:
-  script: make.py
+  script:
+    file: make.py
+    env:
+      JOBS: "8""#;
    Case::new(BLOCK, WITH_BLOCK).file(RECIPE, recipe).file("recipe/make.py", " pass").patches();
}

#[test]
fn a_value_that_looks_like_a_selector_is_quoted() {
    let recipe = r#"
 package:
   name: a
 build:
   script_env:
     - CC
+    - "JOBS=x[1]""#;
    Case::new(&BLOCK.replace("'8'", "'x[1]'"), WITH_BLOCK).file(META, recipe).patches();
}

#[test]
fn the_top_level_tests_of_a_split_recipe_follow_a_pin() {
    let recipe = "
 recipe: {name: split}
 tests:
   - requirements:
       run:
-        - pytest <8
+        - pytest <9
 outputs:
   - package: {name: a}";
    let package = "a: {kind: pure, conda: {recipe: recipe}}";
    Case::new("manage: [pins]\npins: {pytest: '<9'}", package).file(RECIPE, recipe).patches();
}
