//! Files that cannot be read or written.

use std::os::unix::fs::{PermissionsExt, symlink};

use insta::assert_snapshot;

use crate::case::{Case, RECIPE, VARIANTS, refusal};
use crate::common::{BINARY, Sandbox, run};
use crate::widget::*;

const RENDER: &str = "render --checkout widget";
const PYPROJECT: &str = "widget/python/widget/pyproject.toml";

/// A checkout in which a render would change both recipes, CMake and `dependencies.yaml`.
fn drifted() -> Sandbox {
    let sandbox = widget();
    sandbox.edit("repos.yaml", "cudart: static", "cudart: dynamic");
    sandbox
}

fn refusals(edits: &[(&str, &str, &str)]) -> String {
    let refuse = |&(path, from, to): &(&str, &str, &str)| {
        let sandbox = drifted();
        sandbox.edit(path, from, to);
        refusal(&sandbox, RENDER)
    };
    edits.iter().map(refuse).collect::<Vec<_>>().join("\n")
}

#[test]
fn broken_syntax_is_refused_with_its_line() {
    assert_snapshot!(refusals(&[
        (LIBRARY_RECIPE, "  name: libwidget-split", "\tname: libwidget-split"),
        (LIBRARY_RECIPE, "recipe:", "context: {}\nrecipe:"),
        (LIBRARY_RECIPE, "recipe:", "<<<<<<< HEAD\nrecipe:"),
        (LIBRARY_RECIPE, "inherit: everything", "inherit: Everything"),
        (PYTHON_RECIPE, "  run:", "  {% if linux %}\n  run:"),
        (PYTHON_RECIPE, "  run:", "  {% endif %}\n  run:"),
        (PYTHON_RECIPE, "numpy_version }}", "numpy_version"),
        (DEPENDENCIES, "      - run\n", "\t- run\n"),
        (DEPENDENCIES, "      - run\n", "      - run\r"),
        (PYPROJECT, "\"widget\"", "widget"),
        (PYPROJECT, "name =", "name\u{a0}="),
    ]));
}

#[test]
fn other_encodings_and_empty_recipes_are_named_all_at_once() {
    let sandbox = drifted();
    let utf16: Vec<_> = "\u{feff}[project]".encode_utf16().flat_map(u16::to_le_bytes).collect();
    sandbox.write(PYPROJECT, utf16);
    sandbox.write(PYTHON_RECIPE, b"package:\n  name: widget  # caf\xe9\n");
    sandbox.write(LIBRARY_RECIPE, "");
    assert_snapshot!(refusal(&sandbox, RENDER));
}

#[test]
fn nothing_is_written_through_a_symlink_that_leaves_the_checkout() {
    let printed = [PYTHON_RECIPE, "widget/cpp"].map(|path| {
        let sandbox = drifted();
        std::fs::rename(sandbox.path(path), sandbox.path("outside")).unwrap();
        symlink(sandbox.path("outside"), sandbox.path(path)).unwrap();
        refusal(&sandbox, RENDER)
    });
    assert_snapshot!(printed.join("\n"));
}

#[test]
fn a_symlink_within_the_checkout_and_a_files_mode_are_kept() {
    let sandbox = drifted();
    let real = sandbox.path("widget/real.cmake");
    std::fs::rename(sandbox.path(CMAKE), &real).unwrap();
    symlink("../real.cmake", sandbox.path(CMAKE)).unwrap();
    std::fs::set_permissions(&real, PermissionsExt::from_mode(0o750)).unwrap();
    sandbox.recipegen(RENDER).expect_code(0);
    assert!(sandbox.path(CMAKE).is_symlink());
    assert!(sandbox.read(CMAKE).contains("USE_STATIC OFF"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn two_names_of_one_file_cannot_get_different_changes() {
    let packages = "a: {conda: {recipe: recipe, variants: {gcc: 14}}}\nb: {conda: {recipe: other, variants: {cuda: 13}}}";
    let sandbox = Case::new("", packages)
        .file(RECIPE, " package: {name: a}")
        .file("other/recipe.yaml", " package: {name: b}")
        .file(VARIANTS, " gcc: [13]\n cuda: [12]")
        .sandbox();
    symlink(format!("../{VARIANTS}"), sandbox.path("demo/other/conda_build_config.yaml")).unwrap();
    assert_snapshot!(refusal(&sandbox, "render --checkout demo"));
}

#[test]
fn a_full_disk_changes_no_file() {
    let sandbox = drifted();
    sandbox.edit(DEPENDENCIES, "files:", &format!("{}files:", "# padding\n".repeat(2000)));
    let files = sandbox.files("");
    // A size limit stops root too. The recipes fit under it, and `dependencies.yaml` does not.
    let limited = format!("trap '' XFSZ; ulimit -f 8; exec \"$0\" {RENDER}");
    let output = run(sandbox.command("sh").args(["-c", &limited, BINARY])).expect_code(2);
    assert_eq!(sandbox.files(""), files);
    assert!(
        output.stderr.contains("no file was changed") && output.stderr.contains(DEPENDENCIES),
        "{output:?}"
    );
}

#[test]
fn a_missing_checkout_is_named() {
    let sandbox = drifted();
    sandbox.edit(
        "repos.yaml",
        "repos:\n",
        "repos:\n  absent: {packages: {a: {conda: {recipe: a}}}}\n",
    );
    let commands = [
        "render --workspace .",
        "lint --workspace .",
        "render --checkout nowhere",
        "import nowhere",
    ];
    assert_snapshot!(commands.map(|command| refusal(&sandbox, command)).join("\n"));
    sandbox.recipegen("render --workspace . --repo widget --check").expect_code(1);
}
