//! The lists of `dependencies.yaml` that feed a wheel.

use insta::assert_snapshot;

use crate::case::{Case, DEPENDENCIES};

const TOP: &str = "
pins: {numpy: '>=2,<3', nccl: '>=2.25', cuda-python: {cuda: {12: '>=12.9', 13: '>=13.1'}}}
external:
  libb: {release: fleet}
  nccl: {wheel: {name: nvidia-nccl, suffix: true}}
  cublas: {toolkit: true, wheel: {name: cuda-toolkit, extras: cublas}}";

/// A wheel for each of `wheels`: its name, its settings, and the diff of its includes.
fn wheels(wheels: &[(&str, &str, &str)], groups: &str) -> Case {
    let (mut packages, mut files) = (String::new(), " files:".to_owned());
    for (name, settings, includes) in wheels {
        packages += &format!("{name}: {{kind: pure, {settings}, wheel: {{path: {name}}}}}\n");
        files += &format!(
            "
   run_{name}:
     output: pyproject
     pyproject_dir: {name}
     extras: {{table: project}}
     includes:"
        );
        for include in includes.split(' ') {
            let (mark, group) = include.split_at(usize::from(include.starts_with(['+', '-'])));
            files += &format!("\n{mark:1}      - {group}");
        }
    }
    let case =
        Case::new(TOP, &packages).file(DEPENDENCIES, &format!("{files}\n dependencies:{groups}"));
    wheels.iter().fold(case, |case, (name, ..)| {
        case.file(
            &format!("{name}/pyproject.toml"),
            &format!(
                r#"
 [project]
 name = "{name}"
 dependencies = ["stale"] # Written by `rapids-dependency-file-generator`.
 [tool.rapids-build-backend]
 dependencies-file = "../dependencies.yaml"
 matrix-entry = "cuda_suffixed=true""#
            ),
        )
    })
}

fn wheel(settings: &str, includes: &str, groups: &str) -> Case {
    wheels(&[("a", settings, includes)], groups)
}

/// A group with one list for every build, whose lines are `packages`.
fn common(name: &str, packages: &str) -> String {
    format!(
        "
   {name}:
     common:
       - output_types: [requirements, pyproject]
         packages:
{packages}"
    )
}

#[test]
fn a_pin_follows_its_anchor_and_spares_the_oldest_tests() {
    assert_snapshot!(
        wheel(
            "run: [numpy]",
            "run",
            r#"
   build:
     common:
       - output_types: conda
         packages:
-          - &numpy numpy>=1  # why
+          - &numpy numpy>=2,<3  # why
   run:
     common:
       - output_types: [conda, pyproject]
         packages:
           - --pre
           - *numpy
       - output_types: conda
         packages:
           - numpy>=1
   test:
     specific:
       - output_types: [conda, pyproject]
         matrices:
           - matrix: {dependencies: oldest}
             packages: [numpy==1.23.*]"#
        )
        .renders()
    );
}

#[test]
fn the_unsuffixed_fallback_follows_the_suffixed_entries() {
    wheel(
        "run: [nccl, cuda-python, libb]",
        "run",
        r#"
   run:
     specific:
       - output_types: pyproject
         matrices:
           - matrix: {cuda: "12.*", cuda_suffixed: "true"}
             packages:
-              - cuda-python>=12.6
-              - nvidia-nccl-cu12>=2.19
+              - cuda-python>=12.9
+              - nvidia-nccl-cu12>=2.25
               - libb-cu12==26.8.*,>=0.0.0a0
           - matrix: {cuda: "13.*", cuda_suffixed: "true"}
             packages:
-              - cuda-python>=13.0
-              - nvidia-nccl-cu13>=2.19
+              - cuda-python>=13.1
+              - nvidia-nccl-cu13>=2.25
               - libb-cu13==26.8.*,>=0.0.0a0
           - matrix: {dependencies: oldest}
             packages: [nvidia-nccl>=2.19]
-          - {matrix: null, packages: [cuda-python>=13.0, nvidia-nccl>=2.19]}
+          - {matrix: null, packages: [cuda-python>=13.1, nvidia-nccl>=2.25]}"#,
    )
    .patches_and_names("dependencies.yaml:24");
}

#[test]
fn a_plain_entry_joins_the_wheels_own_list() {
    let run = common("run", "           - attrs\n+          - numpy>=2,<3\n           - zarr");
    wheel("run: [numpy]", "run", &run).patches();
}

#[test]
fn a_group_that_fits_is_included() {
    let groups = common("run", "           - attrs")
        + &common("depends_on_numpy", "           - numpy>=2.0,<3.0");
    wheel("run: [numpy]", "run +depends_on_numpy", &groups).patches();
}

#[test]
fn a_shared_list_gains_nothing_for_one_wheel() {
    let new = common("depends_on_numpy", "           - numpy>=2,<3").replace("\n ", "\n+");
    let groups = common("run", "           - attrs") + &new;
    wheels(&[("a", "run: [numpy]", "run +depends_on_numpy"), ("b", "run: []", "run")], &groups)
        .patches();
}

const LIBB: &str = r#"
?  depends_on_libb:
?    specific:
?      - output_types: [requirements, pyproject]
?        matrices:
?          - matrix:
?              cuda: "12.*"
?              cuda_suffixed: "true"
?            packages:
?              - libb-cu12==26.10.*,>=0.0.0a0
?          - matrix:
?              cuda: "13.*"
?              cuda_suffixed: "true"
?            packages:
?              - libb-cu13==26.10.*,>=0.0.0a0
?          - matrix:
?            packages:
?              - libb==26.10.*,>=0.0.0a0"#;

#[test]
fn a_suffixed_entry_gets_a_group_which_goes_with_its_last_use() {
    let groups = |mark| common("run", "           - attrs") + &LIBB.replace('?', mark);
    wheel("run: [libb]", "run +depends_on_libb", &groups("+")).patches();
    wheel("drop: [libb]", "run -depends_on_libb", &groups("-")).patches();
    let two =
        [("a", "drop: [libb]", "run -depends_on_libb"), ("b", "run: [libb]", "depends_on_libb")];
    wheels(&two, &groups(" ")).patches();
}

#[test]
fn a_shared_list_loses_what_all_its_wheels_drop() {
    let run = common("run", "           - attrs\n-          - Old_Thing>=1");
    wheels(&[("a", "drop: [old-thing]", "run"), ("b", "drop: [old-thing]", "run")], &run).patches();
}

#[test]
fn an_extra_joins_the_entry_that_is_there() {
    let run =
        common("run", "-          - cuda-toolkit[nvrtc]\n+          - cuda-toolkit[cublas,nvrtc]");
    wheel("run: [cublas]", "run", &run).patches();
}

#[test]
fn entries_that_serve_others_are_steps() {
    let run =
        common("run", "           - numpy>=1\n           - old\n           - cuda-toolkit[cublas]");
    let two =
        [("a", "run: [numpy], drop: [old, cublas]", "run"), ("b", "run: ['numpy >=1']", "run")];
    assert_snapshot!(wheels(&two, &run).renders());
}

#[test]
fn a_dropped_entry_hands_its_value_to_its_alias() {
    let groups = common("run", "-          - &old old>=1\n           - attrs")
        + &common("test", "-          - *old\n+          - old>=1");
    wheel("drop: [old]", "run", &groups).patches();
}

#[test]
fn urls_and_gaps_in_a_matrix_are_steps() {
    let groups = common(
        "run",
        r#"           - numpy @ file:///wheels/numpy.whl
     specific:
       - output_types: pyproject
         matrices:
           - {matrix: {cuda: "12.*"}, packages: [attrs]}
           - {matrix: null, packages: null}"#,
    );
    assert_snapshot!(wheel("run: [attrs, numpy]", "run", &groups).renders());
}

#[test]
fn an_unused_group_goes_also_if_it_shares_its_line() {
    let group =
        |name| format!("{name}: {{common: [{{output_types: pyproject, packages: [{name}]}}]}}");
    let groups = format!("\n-  {{{0}, {1}}}\n+  {{{0}}}", group("attrs"), group("old"));
    wheel("drop: [old]", "attrs -old", &groups).patches();
}

#[test]
fn taken_group_names_are_refused() {
    let groups =
        ["depends_on_libb", "depends_on_libb_for_a"].map(|name| common(name, "           - attrs"));
    assert_snapshot!(wheel("run: [libb]", "depends_on_libb", &groups.concat()).is_refused());
}
