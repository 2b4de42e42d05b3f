//! However a requirement is spelled, an edit changes its spec and keeps the rest.

use crate::case::{Case, RECIPE};

const PACKAGE: &str = "a: {kind: pure, conda: {recipe: recipe}}";

#[track_caller]
fn becomes(pins: &str, old: &str, new: &str) {
    let recipe = format!(
        " package: {{name: a}}\n requirements:\n   run:\n-    - {old}\n+    - {new}\n     - zlib"
    );
    Case::new(&format!("manage: [pins]\npins: {{{pins}}}"), PACKAGE)
        .file(RECIPE, &recipe)
        .patches();
}

#[test]
fn spaces_brackets_channels_and_comments_stay() {
    let pin = "numpy: '>=2,<3'";
    becomes(pin, "numpy >=1.24, <3  # why", "numpy >=2, <3  # why");
    becomes(pin, "numpy >=1.24,<3[build=py*]", "numpy >=2,<3[build=py*]");
    becomes(pin, "conda-forge::numpy >=1.24", "conda-forge::numpy >=2,<3");
    becomes(pin, "numpy >=1.24 py*", "numpy >=2,<3 py*");
}

#[test]
fn a_pin_of_a_wheel_leaves_its_conda_namesake_alone() {
    let pin = "python-graphviz: '>=0.20'";
    becomes(pin, "python-graphviz >=0.19", "python-graphviz >=0.20");
    becomes(pin, "graphviz >=12", "graphviz >=12");
}

#[test]
fn a_spec_that_follows_the_build_is_a_step() {
    let recipe = r#"
 context:
   cuda_version: ${{ env.get("RAPIDS_CUDA_VERSION") }}
 package: {name: a}
 requirements:
   host:
     - cuda-version =${{ cuda_version }}"#;
    let top = "manage: [pins]\npins: {cuda-version: {conda: '>=12'}}";
    let printed = Case::new(top, PACKAGE).file(RECIPE, recipe).renders();
    assert!(printed.contains("follows the CUDA version of each build"), "{printed}");
}
