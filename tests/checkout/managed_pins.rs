//! `manage: [pins]`: a pin reaches every list. Without it, a pin reaches only what it always did.

use crate::case::{Case, DEPENDENCIES, META, PYPROJECT, RECIPE, VARIANTS};

const PACKAGE: &str =
    "a: {kind: pure, run: [zarr], conda: {recipe: recipe}, wheel: {path: python}}";

/// In these files `-` and `+` mark what any manifest patches, and `<` and `>` what takes `manage`.
const EVERY_LIST: [(&str, &str); 4] = [
    (
        RECIPE,
        "
 package: {name: a}
 requirements:
   host:
<    - zarr >=1.5
>    - zarr >=3
   run:
-    - zarr >=2
+    - zarr >=3
   run_constraints:
     - zarr-codecs >=2
 tests:
   - requirements:
       run:
<        - zarr >=2
>        - zarr >=3
<        - pytest <8
>        - pytest <9",
    ),
    (
        "other/meta.yaml",
        "
 package: {name: undeclared}
 requirements:
   build:
<    - pytest <8
>    - pytest <9
   run_constrained:
<    - zarr >=2
>    - zarr >=3
 test:
   requires:
<    - zarr >=2
>    - zarr >=3",
    ),
    (
        PYPROJECT,
        r#"
 [build-system]
<requires = ["zarr>=2"]
>requires = ["zarr>=3"]
 [project]
 name = "a"
-dependencies = ["zarr>=2"]
+dependencies = ["zarr>=3"]
 [project.optional-dependencies]
<remote = ["Zarr[remote]>=2; os_name == 'posix'"]
>remote = ["Zarr[remote]>=3; os_name == 'posix'"]
 [dependency-groups]
<test = ["pytest<8", {include-group = "lint"}]
>test = ["pytest<9", {include-group = "lint"}]
 lint = []"#,
    ),
    (
        DEPENDENCIES,
        "
 files:
   all: {output: [conda, requirements], includes: [tools]}
 dependencies:
   tools:
     common:
       - output_types: conda
         packages:
<          - conda-forge::zarr>=2
>          - conda-forge::zarr>=3
           - pip:
<            - pytest<8
>            - pytest<9
       - output_types: requirements
         packages:
<          - zarr[remote]>=2
>          - zarr[remote]>=3",
    ),
];

fn every_list(manage: &str, (old, new): (&str, Option<&str>)) -> Case {
    let case = Case::new(&format!("{manage}pins: {{zarr: '>=3', pytest: '<9'}}"), PACKAGE);
    EVERY_LIST.iter().fold(case, |case, (path, diff)| {
        let marked = |line: &str| match line.split_at_checked(1) {
            Some(("<", rest)) => Some(format!("{old}{rest}")),
            Some((">", rest)) => Some(format!("{}{rest}", new?)),
            _ => Some(line.to_owned()),
        };
        case.file(path, &diff.lines().filter_map(marked).collect::<Vec<_>>().join("\n"))
    })
}

#[test]
fn a_pin_reaches_every_list() {
    every_list("manage: [pins]\n", ("-", Some("+"))).patches();
}

#[test]
fn a_manifest_without_manage_patches_no_list_that_the_first_release_did_not() {
    let printed = every_list("", (" ", None)).renders();
    assert!(
        printed.contains("[unmanaged-copy]") && printed.contains("add `pins` to `manage`"),
        "{printed}"
    );
}

/// A `dependencies.yaml` whose groups are `groups`, under these pins.
fn environment(pins: &str, groups: &str) -> Case {
    let head = " files:\n   all: {output: conda, includes: [run, test]}\n dependencies:";
    Case::new(&format!("manage: [pins]\npins: {pins}"), "a: {conda: {recipe: recipe}}")
        .file(RECIPE, " package: {name: a}")
        .file(DEPENDENCIES, &format!("{head}{groups}"))
}

#[test]
fn an_oldest_entry_follows_the_floor_in_its_own_spelling_or_the_version_that_is_named() {
    environment(
        "{dask: '>=2.1.3,<3', numba: '>=0.7', zarr: {spec: '>=3', oldest: '3.0.8'}}",
        "
   test:
     specific:
       - output_types: [conda, requirements]
         matrices:
           - matrix: {dependencies: oldest}
             packages:
-              - dask==1.9.*
-              - numba==0.6.0
-              - zarr==2.18.0
+              - dask==2.1.*
+              - numba==0.7.0
+              - zarr==3.0.8
           - matrix:
             packages:",
    )
    .patches();
}

#[test]
fn a_bare_entry_takes_the_spec_only_if_no_entry_of_its_file_has_one() {
    environment(
        "{dask: '>=2', zarr: '>=3'}",
        "
   run:
     common:
       - output_types: conda
         packages:
-          - zarr>=2
+          - zarr>=3
   test:
     common:
       - output_types: conda
         packages:
-          - dask
+          - dask>=2
           - zarr",
    )
    .file(RECIPE, " package: {name: a}\n requirements:\n   host: [dask, zarr]")
    .patches();
}

#[test]
fn a_list_that_the_pin_names_is_left_alone_or_gets_its_own_spec() {
    let groups = |in_test: &str| {
        format!(
            "
   run:
     common:
       - output_types: conda
-        packages: [zarr>=2]
+        packages: [zarr>=3]
   test:
     common:
       - output_types: conda
{in_test}"
        )
    };
    environment("{zarr: {spec: '>=3', except: [test]}}", &groups("         packages: [zarr>=2]"))
        .patches_and_names("dependencies.yaml:11");
    let own = groups("-        packages: [zarr>=2]\n+        packages: [zarr>=3.1]");
    environment("{zarr: {spec: '>=3', lists: {test: '>=3.1'}}}", &own).patches();
}

#[test]
fn the_compilers_version_is_one_declaration() {
    environment(
        "{gcc: {conda: '15'}}",
        "
   run:
     specific:
       - output_types: conda
         matrices:
           - matrix: {arch: x86_64}
-            packages: [gcc_linux-64=14.*]
+            packages: [gcc_linux-64=15.*]
           - matrix: {arch: aarch64}
-            packages: [gxx_linux-aarch64=14.*]
+            packages: [gxx_linux-aarch64=15.*]",
    )
    .file(
        VARIANTS,
        "
 c_compiler_version:
-  - 14
+  - 15
 cxx_compiler_version:
-  - 14
+  - 15
 c_stdlib_version:
   - '2.28'",
    )
    .patches();
}

#[test]
fn a_pin_reaches_a_shared_build_and_the_variant_behind_a_bare_entry() {
    Case::new(
        "manage: [pins]\npins: {cmake: '>=4', hdf5: {conda: '1.14'}}",
        "a: {conda: {recipe: recipe}}",
    )
    .file(
        META,
        "
 package: {name: split}
 requirements:
   build:
-    - cmake >=3.30
+    - cmake >=4
   host:
     - hdf5
 outputs:
   - name: a",
    )
    .file(VARIANTS, " hdf5:\n-  - '1.12'\n+  - '1.14'")
    .patches();
}
