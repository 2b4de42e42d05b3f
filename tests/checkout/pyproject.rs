//! Keys and unmarked arrays of `pyproject.toml`.

use insta::assert_snapshot;

use crate::case::{Case, PYPROJECT};

const LIBRARY: &str = "liba: {license: MIT, wheel: {path: python}}";

fn pure(settings: &str) -> Case {
    let top = "pins: {numpy: '>=2,<3', rich: '>=13'}
external:
  libb: {release: fleet}
  cublas: {toolkit: true, wheel: {name: cuda-toolkit, extras: cublas}}";
    Case::new(top, &format!("a: {{kind: pure, {settings}, wheel: {{path: python}}}}"))
}

#[test]
fn missing_keys_and_tables_are_added() {
    Case::new("", LIBRARY)
        .file(
            PYPROJECT,
            r#"
 [project]
 name = "liba"  # no suffix here
+license = "MIT"

 # Lint settings.
 [tool.ruff]
 line-length = 79
+
+[project.entry-points."cmake.prefix"]
+liba = "liba"
+
+[tool.scikit-build]
+wheel.install-dir = "liba"
+wheel.packages = ["liba"]
+wheel.py-api = "py3""#,
        )
        .patches();
}

#[test]
fn keys_are_set_in_whichever_way_their_table_is_written() {
    let project = r#"
 [project]
-name = 'libold'  # why
+name = 'liba'  # why
 license = {text = "Apache 2.0"}
 entry-points."cmake.prefix".anything = "liba"
"#;
    for table in [
        r#" [tool.scikit-build.wheel]
-  packages = ["old"]
+  packages = ["liba"]
   py-api = "py3"
+  install-dir = "liba""#,
        r#" [tool.scikit-build]
 wheel.packages = ["liba"]
 wheel.py-api = "py3"
+wheel.install-dir = "liba"
 ninja.make-fallback = false"#,
        r#" [tool.scikit-build]
-wheel = { packages = ["liba"], py-api = "py3" }
+wheel = { packages = ["liba"], py-api = "py3", install-dir = "liba" }"#,
    ] {
        Case::new("", LIBRARY).file(PYPROJECT, &format!("{project}{table}")).patches();
    }
}

#[test]
fn setuptools_gets_no_scikit_build_keys() {
    Case::new("", "liba: {wheel: {path: python, backend: setuptools, entry_point: false}}")
        .file(PYPROJECT, " [project]\n name = \"LibA-cu12\"")
        .patches();
}

#[test]
fn an_unmarked_array_is_patched_entry_by_entry() {
    pure("run: [libb, numpy, pandas], drop: [old]")
        .file(
            PYPROJECT,
            r#"
 [project]
 name = "a"
 dependencies = [
     "attrs",  # one
+    "libb==26.10.*,>=0.0.0a0",
     # Arrays.
-    'numpy >=1 ; os_name == "posix"',  # two
-    "old",  # three
-    "rich (>=12)"
+    'numpy >=2,<3 ; os_name == "posix"',  # two
+    "pandas",
+    "rich (>=13)"
 ]  # four

 [project.optional-dependencies]
 test = ["numpy==1.23", "old"]"#,
        )
        .patches_and_names("pyproject.toml:13");
}

#[test]
fn short_empty_and_missing_arrays_work_too() {
    for diff in [
        "-dependencies = ['old', 'zlib']\n+dependencies = ['zlib', 'numpy>=2,<3']",
        "-dependencies = [\"old\"]\n+dependencies = [\"numpy>=2,<3\"]",
        "-dependencies = [  # none yet\n+dependencies = [\"numpy>=2,<3\",  # none yet\n ]",
        "+dependencies = [\"numpy>=2,<3\"]",
    ] {
        pure("run: [numpy], drop: [old]")
            .file(PYPROJECT, &format!(" [project]\n name = \"a\"\n{diff}"))
            .patches();
    }
}

#[test]
fn a_toolkit_component_is_an_extra() {
    let file = |old, new| {
        format!(" [project]\n name = \"a\"\n-dependencies = [{old}]\n+dependencies = [{new}]")
    };
    let (with, without) = ("\"cuda-toolkit[cublas,nvrtc]==13.*\"", "\"cuda-toolkit[nvrtc]==13.*\"");
    pure("run: [cublas]").file(PYPROJECT, &file(without, with)).patches();
    pure("drop: [cublas]").file(PYPROJECT, &file(with, without)).patches();
    pure("drop: [cublas]").file(PYPROJECT, &file("\"cuda-toolkit[cublas]\"", "")).patches();
}

#[test]
fn a_marked_array_is_never_written() {
    assert_snapshot!(
        pure("run: [numpy, rich]")
            .file(
                PYPROJECT,
                r#"
 [project]
 name = "a"
 dependencies = [
     "numpy>=1",
 ] # Written by `rapids-dependency-file-generator`."#
            )
            .renders()
    );
}

#[test]
fn rival_markers_and_urls_are_steps() {
    assert_snapshot!(
        pure("run: [numpy, 'dask >=2026']")
            .file(
                PYPROJECT,
                r#"
 [project]
 name = "a"
 dependencies = [
     "dask @ file:///wheels/dask.whl",
     "numpy>=1; python_version < '3.12'",
     "numpy>=2,<3; python_version >= '3.12'",
     "rich @ file:///wheels/rich.whl",
 ]"#
            )
            .renders()
    );
}

#[test]
fn a_missing_file_is_a_step() {
    assert_snapshot!(pure("run: []").renders());
}

#[test]
fn values_that_cannot_be_replaced_whole_are_refused() {
    let refusals = [
        "wheel.packages = [\n   \"old\",  # why\n ]",
        "wheel.packages.liba = \"src\"",
        "wheel = 1",
    ]
    .map(|setting| {
        let file = format!(" [project]\n name = \"liba\"\n [tool.scikit-build]\n {setting}");
        Case::new("", LIBRARY).file(PYPROJECT, &file).is_refused()
    });
    assert_snapshot!(refusals.join("\n"));
}

#[test]
fn a_list_for_an_older_cuda_is_patched_for_that_one() {
    let top = "pins: {cuda-python: {cuda: {12: '>=12.9,<13', 13: '>=13,<14'}}}
external: {libb: {release: fleet}}";
    let package = "a: {kind: pure, run: [cuda-python, libb], wheel: {path: python}}";
    let case = Case::new(top, package).file(
        PYPROJECT,
        r#"
 [project]
 name = "a-cu12"
-dependencies = ["cuda-python>=12.6,<13"]
+dependencies = ["cuda-python>=12.9,<13", "libb-cu12==26.10.*,>=0.0.0a0"]"#,
    );
    case.patches();
    let sandbox = case.sandbox();
    sandbox.recipegen("render --checkout demo").expect_code(0);
    sandbox.recipegen("lint --checkout demo --strict").expect_code(0);

    let dynamic = "a: {kind: extension, cudart: dynamic, wheel: {path: python, backend: other}}";
    let file = " [project]\n name = 'a'\n dependencies = ['nvidia-cuda-runtime-cu12']";
    Case::new("", dynamic).file(PYPROJECT, file).patches();
}

#[test]
fn metadata_that_lives_elsewhere_is_a_step() {
    let printed = pure("run: [rich]").file(PYPROJECT, " [tool.ruff]\n line-length = 79").renders();
    assert!(printed.contains("warning[manual-step]: a has no `[project]` here"), "{printed}");
}

#[test]
fn derived_scikit_build_keys_yield_to_what_works() {
    let extension = |more| format!("a: {{kind: extension, wheel: {{path: python, {more}}}}}");
    let file = |rest| format!(" [project]\n name = 'a'\n{rest}");
    let setuptools = file(" [build-system]\n build-backend = 'setuptools.build_meta'");
    Case::new("", &extension("")).file(PYPROJECT, &setuptools).patches();
    let more = file(" [tool.scikit-build]\n wheel.packages = [\"src/a\", \"extra\"]");
    Case::new("", &extension("")).file(PYPROJECT, &more).patches();
    let named = more.replace(" wheel.", "-wheel.") + "\n+wheel.packages = [\"a\"]";
    Case::new("", &extension("packages: [a]")).file(PYPROJECT, &named).patches();
}

#[test]
fn a_static_wheel_loses_the_toolkits_runtime_unless_it_is_declared() {
    let package = |run| {
        format!(
            "a: {{cudart: static, run: [{run}], wheel: {{path: python, entry_point: false, backend: other}}}}"
        )
    };
    let file = " [project]\n name = 'a'\n dependencies = ['cuda-toolkit[cublas,cudart]==13.*']";
    Case::new("", &package("'cuda-toolkit[cudart]'")).file(PYPROJECT, file).patches();
    let without = file.replace(" dep", "-dep") + "\n+dependencies = ['cuda-toolkit[cublas]==13.*']";
    Case::new("", &package("")).built_static().file(PYPROJECT, &without).patches();
}
