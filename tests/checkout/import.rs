//! `import`.

use insta::assert_snapshot;

use crate::case::refusal;
use crate::common::{Output, Sandbox};
use crate::differential::dice::Dice;
use crate::widget::*;

/// Imports, and sees that the manifest leaves the checkouts as they are.
#[track_caller]
fn round_trip(sandbox: &Sandbox, checkouts: &str) -> Output {
    let output = sandbox.recipegen(&format!("import {checkouts}")).expect_code(0);
    sandbox.write("repos.yaml", &output.stdout);
    sandbox.recipegen("render --workspace . --check").expect_code(0);
    output
}

fn checkout(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a/VERSION", "1.2.0\n");
    files.iter().for_each(|(path, text)| sandbox.write(&format!("a/{path}"), text));
    sandbox
}

#[test]
fn one_checkout_gives_a_tidy_self_contained_manifest() {
    let output = round_trip(&widget(), "widget");
    assert_eq!(output.stderr, "");
    assert_snapshot!(output.stdout);
}

#[test]
fn files_saved_on_windows_give_the_same_manifest() {
    let sandbox = widget();
    let plain = round_trip(&sandbox, "widget").stdout;
    for (path, text) in sandbox.files("widget") {
        sandbox.write(&format!("widget/{path}"), format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    assert_eq!(round_trip(&sandbox, "widget").stdout, plain);
}

#[test]
fn a_second_checkout_turns_an_external_into_a_package() {
    let sandbox = widget();
    sandbox.write("base/VERSION", "26.10.00\n");
    sandbox.write(
        "base/recipe/recipe.yaml",
        "package: {name: libbase}\nrequirements: {run: ['numpy >=1']}\n",
    );
    sandbox.write("base/pyproject.toml", "[project]\nname = 'libbase-cu13'\n");
    assert_snapshot!(round_trip(&sandbox, "base widget").stdout);
}

#[test]
fn an_adopted_checkout_round_trips() {
    let sandbox = widget();
    let loader = "loader: {prefer: system, on_failure: raise, returns: list, env: USE_MINE, folder: libs, \
        preload: [{soname: librt.so.1, global: it is underlinked}, {pathfinder: nvrtc}, libz.so.1]}";
    let bundled = format!(
        "bundled: [{{file: libwidget.so, soname: libwidget.so.1}}, libmore.so]\n        {loader}"
    );
    for edit in ["bundled: [libwidget.so]", &bundled] {
        let sandbox_manifest = widget().read("repos.yaml").replace("bundled: [libwidget.so]", edit);
        sandbox.write("repos.yaml", sandbox_manifest);
        sandbox.recipegen("render --checkout widget --adopt").expect_code(0);
        assert_eq!(round_trip(&sandbox, "widget").stderr, "");
    }
}

#[test]
fn where_cmake_disagrees_the_recipe_is_recorded_and_lint_reports_it() {
    let sandbox = widget();
    sandbox.edit(CMAKE, "ON", "OFF");
    let output = round_trip(&sandbox, "widget");
    assert!(
        !output.stdout.contains("cmake:") && !output.stdout.contains("dynamic"),
        "{}",
        output.stdout
    );
    assert_snapshot!(output.stderr);
    assert_eq!(
        sandbox.recipegen("lint --checkout widget --format json").rules(),
        ["cmake-mismatch"]
    );
}

#[test]
fn a_cmake_file_that_chooses_both_runtimes_is_not_bound() {
    let sandbox = widget();
    sandbox.edit(LIBRARY_RECIPE, "- cuda-cudart\n", "- zlib\n");
    sandbox.edit(CMAKE, "ON)", "ON)\nrapids_cuda_set_runtime(tool USE_STATIC OFF)");
    assert_snapshot!(round_trip(&sandbox, "widget").stderr);
}

#[test]
fn without_a_version_file_the_release_comes_from_elsewhere() {
    let sandbox = widget();
    std::fs::remove_file(sandbox.path("widget/VERSION")).unwrap();
    assert_snapshot!(round_trip(&sandbox, "widget").stderr);
    sandbox.edit(CMAKE, "WIDGET", "WIDGET VERSION 26.10.00");
    let output = round_trip(&sandbox, "widget");
    assert!(output.stdout.contains("release: \"26.10\"") && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn an_odd_pyproject_gives_notes() {
    let sandbox = checkout(&[(
        "pyproject.toml",
        r#"
[build-system]
build-backend = "scikit_build_core.build"
[project]
name = "Odd.Name"
license = "MIT {{ or not }}"
dependencies = [
    "attrs (>=20)",
    "dask @ file:///wheels/dask.whl",
    "pywin32; sys_platform == 'win32'",
    "legacy===1.0-foo",
    "mkl; platform_machine == 'x86_64'",
    "power; platform_machine == 'ppc64le'",
    "Odd.Name[all]",
    "yes",
    "zarr[a b]~=2.1",
]
[tool.scikit-build]
wheel.packages = ["src/odd"]
wheel.py-api = ""
wheel.install-dir = "/platlib/odd"
"#,
    )]);
    let output = round_trip(&sandbox, "a");
    assert_snapshot!(output.stdout + &output.stderr);
}

#[test]
fn an_odd_recipe_gives_notes() {
    let sandbox = checkout(&[(
        "recipe/meta.yaml",
        r#"
package:
  name: a-split
outputs:
  - name: {{ environ["NAME"] }}
  - name: a+b
  - name: liba
    requirements:
      run:
        - __glibc >=2.28
        - backport  # [py<311]
        - blas * mkl
        - conda-forge::zlib 1.2|1.3
        - liba
        - numpy[version=">=2"]
        - {{ pin_compatible("scipy") }}
        - {{ whatever }}
      run_constrained:
        - liba-old <0a0
"#,
    )]);
    let output = round_trip(&sandbox, "a");
    assert_snapshot!(output.stdout + &output.stderr);
}

#[test]
fn no_code_of_a_checkout_runs() {
    let sandbox = widget();
    sandbox.edit(LOADER, "import os", "import os\nopen('ran', 'w')");
    sandbox.edit(SCRIPT, "auditwheel", "touch ran\nauditwheel");
    sandbox.edit(PYTHON_RECIPE, "package:", "{% set x = os.system('touch ran') %}\npackage:");
    let files = sandbox.files("");
    sandbox.recipegen("import widget").expect_code(0);
    assert_eq!(sandbox.files(""), files);
}

#[test]
fn what_is_no_checkout_is_refused() {
    let sandbox = checkout(&[("recipe/recipe.yaml", "package: [\n")]);
    sandbox.write("empty/README.md", "");
    sandbox.write("other/a/README.md", "");
    sandbox.write("odd#name/recipe/recipe.yaml", "package: {name: a}\n");
    let commands = ["import a", "import empty", "import a other/a", "import odd#name"];
    assert_snapshot!(commands.map(|command| refusal(&sandbox, command)).join("\n"));
}

/// A recipe for the package `name` whose script has these lines under `env`.
fn recipe_with_env(name: &str, lines: &[String]) -> String {
    let env: String = lines.iter().map(|line| format!("      {line}\n")).collect();
    format!(
        "package:\n  name: {name}\n  version: 1.2.0\nbuild:\n  script:\n    content: make\n    env:\n{env}"
    )
}

#[test]
fn it_ends_and_keeps_every_setting_whichever_recipes_lack_a_variable() {
    for seed in 0..12 {
        let (mut dice, sandbox) = (Dice::new(seed), checkout(&[]));
        let mut lines =
            vec![["A", "B", "C", "D", "E"].map(|name| format!("{name}: x")).to_vec(); 20];
        for index in dice.some(&Vec::from_iter(0..20), 2..=4) {
            // Mostly the same variable, since it takes two recipes that lack one to make a block of that.
            let variable = dice.pick(&[0, 0, 0, 1]);
            if dice.one_in(4) {
                lines[index][variable] += "y";
            } else {
                lines[index].remove(variable);
            }
        }
        for (index, lines) in lines.iter().enumerate() {
            let recipe = recipe_with_env(&format!("p{index}"), lines);
            sandbox.write(&format!("a/conda/recipes/p{index}/recipe.yaml"), recipe);
        }
        let output = round_trip(&sandbox, "a");
        assert_eq!(output.stderr, "", "seed {seed}:\n{}", output.stdout);
    }
}

#[test]
fn values_of_one_variant_file_that_differ_do_not_cost_the_repo_its_pins() {
    for variants in [
        "c_compiler_version: [14]\ncxx_compiler_version: [13]\n",
        "c_compiler_version: [14]\ncxx_compiler_version: [14]\nzlib_version: ['>=1.2', '>=1.3']\n",
    ] {
        let recipe = |name| recipe_with_env(name, &["A: x".to_owned()]);
        let sandbox = checkout(&[
            ("conda/one/recipe.yaml", &recipe("one")),
            ("conda/one/conda_build_config.yaml", variants),
            ("conda/two/recipe.yaml", &recipe("two")),
            ("conda/two/conda_build_config.yaml", "c_compiler_version: [14]\n"),
        ]);
        assert_eq!(round_trip(&sandbox, "a").stderr, "", "{variants}");
        assert_eq!(sandbox.recipegen("--format json render --workspace .").rules(), [""; 0]);
    }
}

#[test]
fn a_matrix_that_is_too_large_to_check_whole_is_named() {
    let axes: String = (0..9).map(|axis| format!("      axis{axis}: [a, b]\n")).collect();
    let lists = format!(
        "files:\n  all:\n    output: none\n    includes: []\n    matrix:\n{axes}dependencies: {{}}\n"
    );
    let sandbox =
        checkout(&[("dependencies.yaml", &lists), ("pyproject.toml", "[project]\nname = \"a\"\n")]);
    round_trip(&sandbox, "a");
    let notes =
        sandbox.recipegen("--format json render --workspace .").findings("unreadable-entry");
    assert!(notes[0]["message"].as_str().unwrap().contains("only the first 256 combinations"));
}

#[test]
fn a_repo_without_cuda_gets_no_pin_for_each_major() {
    for array in ["dependencies", "optional-dependencies.more"] {
        let pyproject = format!("[project]\nname = \"a\"\n{array} = [\"gear>=3\"]\n");
        let sandbox =
            checkout(&[("pyproject.toml", &pyproject), ("requirements-docs.txt", "gear>=1\n")]);
        let manifest = round_trip(&sandbox, "a").stdout;
        assert!(manifest.contains("\">=3\"") && !manifest.contains("12:"), "{manifest}");
    }
}

#[test]
fn a_build_option_is_recorded_whole_or_not_at_all() {
    let recipe = "package: {name: a, version: \"1\"}\nbuild:\n  missing_dso_whitelist: [libx.so, $RPATH/libc.so.6]\n";
    let output = round_trip(&checkout(&[("recipe/meta.yaml", recipe)]), "a");
    assert!(
        output.stderr.contains("left out of") && !output.stdout.contains("libx.so"),
        "{}",
        output.stdout
    );
}

#[test]
fn a_second_recipe_of_one_package_is_not_sent_to_sync() {
    let recipe = "package: {name: a, version: \"1\"}\n";
    let sandbox = checkout(&[("cpu/meta.yaml", recipe), ("gpu/meta.yaml", recipe)]);
    round_trip(&sandbox, "a");
    let found = sandbox.recipegen("lint --checkout a --format json").findings("undeclared-package");
    assert!(found[0]["help"].to_string().contains("one recipe for a package"), "{found:?}");
}
