//! New entries of `dependencies.yaml` pass the checks that RAPIDS' repos run on it.

use crate::case::{Case, PYPROJECT};
use crate::reading::fed_wheel;

const TOP: &str = "manage: [release]
external:
  libb: {release: fleet}
  nccl: {wheel: {name: nvidia-nccl, suffix: true}}";

fn suffixed(case: Case, matrix_entry: &str) -> Case {
    case.file(
        PYPROJECT,
        &format!(
            "
 [project]
 name = 'a'
 [tool.rapids-build-backend]
 dependencies-file = '../dependencies.yaml'
 matrix-entry = 'cuda_suffixed=true{matrix_entry}'"
        ),
    )
}

#[test]
fn a_package_of_the_fleet_keeps_its_alpha_floor_beside_a_spec_of_its_own() {
    let groups = |entry: &str| {
        format!(
            "
     includes: [run]
 dependencies:
   run:
     common:
       - output_types: pyproject
         packages:
           - attrs{entry}
+          - libb>=26.8,>=0.0.0a0"
        )
    };
    for old in ["\n-          - libb>=26.4", "\n-          - libb>=26.4,>=0.0.0a0"] {
        fed_wheel(TOP, "run: [libb >=26.8]", &groups(old)).patches();
    }
}

#[test]
fn a_new_group_is_in_block_style_and_has_the_alpha_floor() {
    let case = fed_wheel(
        TOP,
        "run: [libb >=26.8]",
        r#"
     includes:
       - run
+      - depends_on_libb
 dependencies:
   run:
     common:
       - output_types: pyproject
         packages:
           - attrs
+  depends_on_libb:
+    common:
+      - output_types: conda
+        packages:
+          - libb>=26.8,>=0.0.0a0
+    specific:
+      - output_types: [requirements, pyproject]
+        matrices:
+          - matrix:
+              cuda: "12.*"
+              cuda_suffixed: "true"
+            packages:
+              - libb-cu12>=26.8,>=0.0.0a0
+          - matrix:
+              cuda: "13.*"
+              cuda_suffixed: "true"
+            packages:
+              - libb-cu13>=26.8,>=0.0.0a0
+          - matrix:
+            packages:
+              - libb>=26.8,>=0.0.0a0"#,
    );
    suffixed(case, "").patches();
}

#[test]
fn a_new_nvidia_wheel_is_left_out_where_use_cuda_wheels_is_false() {
    let case = fed_wheel(
        TOP,
        "run: [nccl]",
        r#"
     includes:
       - run
+      - depends_on_nvidia_nccl
 dependencies:
   run:
     common:
       - output_types: pyproject
         packages:
           - attrs
+  depends_on_nvidia_nccl:
+    specific:
+      - output_types: [requirements, pyproject]
+        matrices:
+          - matrix:
+              use_cuda_wheels: "false"
+            packages:
+          - matrix:
+              cuda: "12.*"
+              cuda_suffixed: "true"
+            packages:
+              - nvidia-nccl-cu12
+          - matrix:
+              cuda: "13.*"
+              cuda_suffixed: "true"
+            packages:
+              - nvidia-nccl-cu13
+          - matrix:
+            packages:
+              - nvidia-nccl"#,
    );
    suffixed(case, ";use_cuda_wheels=true").patches();
}
