//! Files are read as their real consumers read them, an edit changes only what was asked, and what
//! cannot be evaluated is said aloud.

use crate::case::{Case, DEPENDENCIES, META, PYPROJECT, RECIPE, VARIANTS, refusal};
use crate::common::Sandbox;

fn conda(top: &str, settings: &str) -> Case {
    Case::new(top, &format!("a: {{{settings}, conda: {{recipe: recipe}}}}"))
}

fn wheel(top: &str, settings: &str) -> Case {
    Case::new(top, &format!("a: {{kind: pure, {settings}, wheel: {{path: python}}}}"))
}

/// A wheel whose entry of `files` goes on with `rest`, as does the whole `dependencies.yaml`.
pub fn fed_wheel(top: &str, settings: &str, rest: &str) -> Case {
    let head = " files:\n   a:\n     output: pyproject\n     extras: {table: project}";
    let project = " [project]\n name = 'a'\n [tool.rapids-build-backend]\n dependencies-file = '../dependencies.yaml'";
    wheel(top, settings).file(PYPROJECT, project).file(DEPENDENCIES, &format!("{head}{rest}"))
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in\n{text}");
    }
}

#[test]
fn an_inline_condition_is_read_and_patched_in_each_branch() {
    conda("pins: {zarr: '>=3'}", "run: [zarr], drop: [old]")
        .file(
            RECIPE,
            r#"
 package: {name: a}
 requirements:
   run:
-    - ${{ "old" if aarch64 }}
-    - ${{ "zarr >=1" if x86_64 else "zarr >=2" }}
+    - ${{ "zarr >=3" if x86_64 else "zarr >=3" }}"#,
        )
        .patches();
}

#[test]
fn false_in_the_context_is_false_and_in_quotes_is_true() {
    let recipe = |value: &str, added: &str| {
        format!(
            "
 context: {{is_lean: {value}}}
 package: {{name: a}}
 requirements:
   run:
     - if: not is_lean
       then: zlib{added}"
        )
    };
    conda("", "run: [zlib]").file(RECIPE, &recipe("false", "")).patches();
    conda("", "run: [zlib]").file(RECIPE, &recipe("'false'", "\n+    - zlib")).patches();
}

#[test]
fn a_host_entry_is_a_link_only_if_the_package_has_a_run_export() {
    for (has_export, added) in [(true, ""), (false, "\n+    - libb")] {
        let top = format!("external: {{libb: {{conda: {{run_export: {has_export}}}}}}}");
        let recipe = format!(
            " package: {{name: a}}\n requirements:\n   host: [libb]\n   run:\n     - attrs{added}"
        );
        conda(&top, "links: [libb]").file(RECIPE, &recipe).patches();
    }
}

#[test]
fn a_new_cuda_entry_goes_under_the_condition_of_the_outputs_compiler() {
    conda("", "cudart: dynamic")
        .file(
            META,
            r#"
 package: {name: split}
 requirements:
   build:
     - {{ compiler("cuda") }}  # [cuda_compiler_version != "None"]
 outputs:
   - name: a
     build:
       ignore_run_exports: [cuda-cudart]
     requirements:
       build:
         - {{ compiler("cuda") }}  # [cuda_compiler_version != "None"]
       host:
         - blas
+        - cuda-cudart-dev  # [cuda_compiler_version != "None"]
       run:
         - blas
+        - cuda-cudart  # [cuda_compiler_version != "None"]"#,
        )
        .patches();
}

#[test]
fn a_variable_that_an_alias_or_a_selector_reads_does_not_move() {
    let case = |third: &str, variants: &str| {
        let recipe = format!(
            " package: {{name: a}}\n requirements:\n   run:\n     - zarr {{{{ zarr_version }}}}\n     - {third}"
        );
        conda("", "run: [zarr >=3]").file(META, &recipe).file(VARIANTS, variants).renders()
    };
    let aliased =
        case("dask {{ dask_version }}", " zarr_version: &same ['>=2']\n dask_version: *same");
    assert_holds(&aliased, &["[manual-step]", "meta.yaml:4", "`dask >=2` on line 5"]);
    let selected = case("shim  # [zarr_version == '>=2']", " zarr_version: ['>=2']");
    assert_holds(&selected, &["[manual-step]", "meta.yaml:4", "something other than a spec"]);
}

#[test]
fn an_entry_for_another_platform_is_never_edited() {
    let case = |entries: &str| {
        conda("manage: [pins]\npins: {zarr: '>=3'}", "run: [zarr]")
            .file(META, &format!(" package: {{name: a}}\n requirements:\n   run:\n{entries}"))
    };
    case("     - zarr >=1  # [win]\n-    - zarr >=1  # [unix]\n+    - zarr >=3  # [unix]")
        .patches_and_names("meta.yaml:4");
    let aliased = case("     - &zarr zarr >=1  # [unix]\n     - *zarr  # [win]").renders();
    assert_holds(&aliased, &["[manual-step]", "meta.yaml:4", "another platform"]);
}

#[test]
fn a_series_before_a_build_string_gets_its_star() {
    conda("pins: {mpi: {conda: '=4.1'}}", "run: [mpi]")
        .file(META, " package: {name: a}\n requirements:\n   run:\n-    - mpi >=3 ext_*\n+    - mpi 4.1.* ext_*")
        .patches();
}

#[test]
fn meta_yml_is_patched_and_gets_no_rival() {
    let recipe = " package: {name: a}\n requirements:\n   run:\n-    - zarr\n+    - zarr >=3";
    conda("", "run: [zarr >=3]").file("recipe/meta.yml", recipe).patches();
}

#[test]
fn two_outputs_that_want_different_specs_in_a_shared_host_are_a_conflict() {
    let packages = "a: {conda: {recipe: recipe, host: [zarr >=2]}}\nb: {conda: {recipe: recipe, host: [zarr >=3]}}";
    let printed = Case::new("", packages)
        .file(
            RECIPE,
            "
 cache:
   requirements:
     host:
       - zarr >=2
 outputs:
   - package: {name: a}
   - package: {name: b}",
        )
        .renders();
    assert_holds(&printed, &["[manual-step]", "recipe.yaml:4", "a reads this entry too"]);
}

#[test]
fn a_drop_takes_nothing_else_from_its_group() {
    fed_wheel(
        "",
        "drop: [zarr]",
        "
     includes: [depends_on_zarr]
 dependencies:
   depends_on_zarr:
     common:
       - output_types: pyproject
         packages:
           - codecs
-          - zarr",
    )
    .patches();
}

#[test]
fn a_group_that_would_make_the_generator_fail_is_not_included() {
    fed_wheel(
        "",
        "run: [zarr]",
        "
     includes: [run]
   all: {output: none, includes: [depends_on_zarr]}
 dependencies:
   depends_on_zarr:
     specific:
       - output_types: pyproject
         matrices:
           - {matrix: {cuda: '1?.*'}, packages: [zarr]}
   run:
     common:
       - output_types: pyproject
         packages:
           - attrs
+          - zarr",
    )
    .patches();
}

#[test]
fn no_group_is_made_for_a_list_of_includes_that_cannot_take_it() {
    let rest = "
     includes: &groups [run]
   other: {output: pyproject, pyproject_dir: other, extras: {table: project}, includes: *groups}
 dependencies:
   run:
     common:
       - {output_types: pyproject, packages: [attrs]}";
    let printed = fed_wheel("", "run: [zarr]", rest).renders();
    assert_holds(
        &printed,
        &["[manual-step]", "dependencies.yaml:5", "must not change share this place"],
    );
}

#[test]
fn a_new_group_keeps_the_wheels_own_spec_against_a_pin() {
    let rest = "
-    includes: []
+    includes:
+      - depends_on_zarr
 dependencies:
   unused:
     common: []
+  depends_on_zarr:
+    common:
+      - output_types: [requirements, pyproject]
+        packages:
+          - zarr>=3";
    fed_wheel("manage: [pins]\npins: {zarr: '>=2'}", "run: [zarr >=3]", rest).patches();
}

#[test]
fn nothing_is_added_to_brackets_that_conda_build_takes_for_a_selector() {
    let recipe = " package: {name: a}\n requirements:\n   run: ['attrs']";
    let printed = conda("", "run: [zarr]").file(META, recipe).is_refused();
    assert_holds(&printed, &["meta.yaml:3", "reads as a selector"]);
}

#[test]
fn the_matrix_of_an_entry_of_files_chooses_its_lists() {
    fed_wheel(
        "",
        "run: [zarr >=3]",
        "
     matrix: {size: [large]}
     includes: [run]
 dependencies:
   run:
     specific:
       - output_types: pyproject
         matrices:
           - {matrix: {size: small}, packages: [zarr<2]}
-          - {matrix: {size: 'l*'}, packages: [zarr<3]}
+          - {matrix: {size: 'l*'}, packages: [zarr>=3]}
           - {matrix: null, packages: []}",
    )
    .patches();
}

fn shared_with_conda(pin: &str, run: &str, entry: &str) -> Case {
    let rest = "
     includes: [run]
   environment: {output: conda, includes: [run]}
 dependencies:
   run:
     common:
       - output_types: [conda, pyproject]
         packages:\n";
    fed_wheel(&format!("manage: [pins]\npins: {{zarr: {pin}}}"), run, &format!("{rest}{entry}"))
}

#[test]
fn what_only_the_wheel_wants_is_not_written_into_a_list_that_conda_shares() {
    let entry = "           - zarr>=2,<4";
    let capped = shared_with_conda("{conda: '>=2,<4', wheel: '>=2,<3'}", "run: [zarr]", entry);
    assert_holds(&capped.renders(), &["[manual-step]", "conda reads this entry too"]);
    let with_extra = shared_with_conda("'>=2,<4'", "run: ['zarr[remote]']", entry);
    assert_holds(&with_extra.renders(), &["[manual-step]", "lacks the extra `remote`"]);
}

#[test]
fn a_shared_entry_that_has_the_wheels_own_clause_goes_on_following_the_wheel() {
    for (pin, new) in [
        ("{conda: '>=2.1', wheel: '>=2.1,<3'}", ">=2.1,<3"),
        ("{conda: '>=2', wheel: '>=2,<4'}", ">=2,<4"),
        ("{conda: '>=2.1,<9', wheel: '>=2.1,<3'}", ">=2.1,<3"),
    ] {
        let entry = format!("-          - zarr>=2,<3\n+          - zarr{new}");
        shared_with_conda(pin, "run: [zarr]", &entry).patches();
    }
}

#[test]
fn an_entry_with_a_marker_counts_only_where_that_holds() {
    wheel("", "run: [attrs, dask]")
        .file(
            PYPROJECT,
            r#"
 [project]
 name = "a"
 dependencies = [
-  "attrs; platform_machine == 'aarch64'",
+  "attrs",
   "dask; sys_platform == 'darwin'",
+  "dask",
 ]"#,
        )
        .patches();
}

#[test]
fn a_condition_that_cannot_be_evaluated_is_never_taken_as_present() {
    let recipe = " package: {name: a}\n requirements:\n   run:\n     - if: env.get('MODE') == 'full'\n       then: zarr";
    let printed = conda("", "run: [zarr]").file(RECIPE, recipe).renders();
    assert_holds(&printed, &["[manual-step]", "recipe.yaml:5", "cannot be evaluated"]);
    // Where the answer does not matter, nothing is said.
    conda("", "run: []").file(RECIPE, recipe).patches();

    let project = " [project]\n name = 'a'\n dependencies = [\"zarr; platform_release > '5'\"]";
    let printed = wheel("", "run: [zarr]").file(PYPROJECT, project).renders();
    assert_holds(&printed, &["[manual-step]", "pyproject.toml:3", "does not always hold"]);
}

#[test]
fn an_ignore_under_an_unknown_condition_does_not_stop_a_leak() {
    conda("", "cudart: static")
        .built_static()
        .file(
            RECIPE,
            "
 package: {name: a}
 requirements:
   host: [cuda-cudart-dev]
   ignore_run_exports:
     by_name:
       - if: env.get('MODE') == 'lean'
         then: cuda-cudart
+      - cuda-cudart",
        )
        .patches();
}

#[test]
fn a_name_that_cannot_be_evaluated_is_a_note_where_something_must_be_absent() {
    let recipe = " package: {name: a}\n requirements:\n   run:\n     - ${{ env.get('BACKEND') }}";
    let printed = conda("", "drop: [old]").file(RECIPE, recipe).renders();
    assert_holds(&printed, &["[unreadable-entry]", "recipe.yaml:4"]);
}

#[test]
fn an_undecided_spec_points_at_its_own_line_of_the_manifest() {
    let recipe = " package: {name: a}\n requirements:\n   run: [zarr >=2]";
    let run = "run: [{name: zarr, spec: {cuda: {12: '>=2', 13: todo}}}]";
    let printed = conda("", run).file(RECIPE, recipe).renders();
    assert_holds(&printed, &["(repos.yaml:7)", "in place of `todo` on that line of the manifest"]);
}

#[test]
fn one_pin_in_two_spellings_is_a_conflict() {
    let sandbox = Sandbox::with_manifest("schema: 1\npins:\n  Foo_Bar: '>=1'\n  foo-bar: '>=2'\n");
    assert_holds(&refusal(&sandbox, "render --out out"), &["[conflict]", "repos.yaml:4"]);
}

/// The manifest and the notes that `import` gives for these files, which it must leave as they are.
fn imported(files: &[(&str, &str)]) -> (Sandbox, String, String) {
    let sandbox = Sandbox::new();
    sandbox.write("demo/VERSION", "1.2.0\n");
    files.iter().for_each(|(path, text)| sandbox.write(&format!("demo/{path}"), text));
    let output = sandbox.recipegen("import demo").expect_code(0);
    sandbox.write("repos.yaml", &output.stdout);
    sandbox.recipegen("render --checkout demo --check").expect_code(0);
    (sandbox, output.stdout, output.stderr)
}

#[test]
fn import_keeps_what_is_under_the_gpu_condition_or_named_for_a_platform() {
    let recipe = "package: {name: a}\nrequirements:\n  run:\n    - zarr  # [cuda_compiler_version != 'None']\n    - tools_{{ target_platform }}\n";
    let (_, manifest, _) = imported(&[(META, recipe)]);
    assert_holds(
        &manifest,
        &[
            "zarr",
            "{name: tools_linux-64, when: {arch: x86_64}}",
            "{name: tools_linux-aarch64, when: {arch: aarch64}}",
        ],
    );
}

#[test]
fn import_keeps_the_specs_of_constraints() {
    let recipe = "context: {version: 1.2.0}\npackage: {name: a}\nrequirements:\n  run_constraints:\n    - rival <0.0.0a0\n    - plugin >=${{ version }}\n";
    let (_, manifest, _) = imported(&[(RECIPE, recipe)]);
    assert_holds(&manifest, &["<0.0.0a0", ">=1.2.0"]);
}

#[test]
fn import_does_not_pass_over_a_wheel_below_a_folder_named_build() {
    let recipe = "package: {name: a}\n";
    let project = "[build-system]\nrequires = ['setuptools']\n[project]\nname = 'a'\n";
    let (_, manifest, notes) =
        imported(&[(RECIPE, recipe), ("ci/build/a/pyproject.toml", project)]);
    assert_holds(&(manifest + &notes), &["ci/build/a"]);
}

#[test]
fn a_guarded_variable_and_one_from_ci_support_are_not_undefined() {
    let recipe = "{% if nightly is defined %}{% set label = nightly %}{% endif %}\npackage: {name: a}\nrequirements:\n  host:\n    - zarr {{ zarr_series }}\n";
    let undefined = |files: &[(&str, &str)]| {
        let linted = imported(files).0.recipegen("lint --checkout demo --format json");
        linted.findings("undefined-variable").len()
    };
    assert_eq!(
        undefined(&[(META, recipe), (".ci_support/linux_64_.yaml", "zarr_series: ['3']\n")]),
        0
    );
    assert_eq!(undefined(&[(META, recipe)]), 1);
}
