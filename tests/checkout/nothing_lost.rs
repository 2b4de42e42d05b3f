//! No command loses a person's work, or hangs on a file that it cannot read.

use crate::case::{Case, RECIPE, refusal};
use crate::common::{Sandbox, run};
use crate::widget::*;

#[test]
fn out_never_replaces_a_file_that_the_tool_did_not_generate() {
    let sandbox =
        Case::new("", "a: {conda: {recipe: recipe}}").file(RECIPE, " package: {name: a}").sandbox();
    let printed = refusal(&sandbox, "render --out .");
    assert!(printed.contains("would overwrite a hand-written file"), "{printed}");
    assert!(printed.contains("demo/recipe/recipe.yaml"), "{printed}");
}

#[test]
fn a_rerun_clears_the_temporary_files_of_a_killed_run_and_no_others() {
    let sandbox = widget();
    let (ours, theirs) = ("widget/cpp/.recipegen-a1B2c3", "widget/cpp/.recipegen-notes.txt");
    sandbox.write(ours, "half a fi");
    sandbox.write(theirs, "mine");
    sandbox.recipegen("render --checkout widget --check").expect_code(0);
    assert!(sandbox.path(ours).exists());
    sandbox.recipegen("render --checkout widget").expect_code(0);
    assert!(!sandbox.path(ours).exists());
    assert_eq!(sandbox.read(theirs), "mine");
}

#[test]
fn a_yaml_tag_in_the_manifest_is_refused() {
    for value in ["!=2.1", "!= 2.1", "!!str 2", "! 2"] {
        let sandbox = Sandbox::with_manifest(&format!("schema: 1\npins:\n  zarr: {value}\n"));
        let printed = refusal(&sandbox, "render --out out");
        assert!(printed.contains("repos.yaml:3") && printed.contains("quote"), "{printed}");
    }
}

#[test]
fn a_latin_1_comment_in_a_script_stops_nothing() {
    let sandbox = widget();
    let manifest = sandbox.recipegen("import widget").expect_code(0).stdout;
    sandbox.write(SCRIPT, [sandbox.read(SCRIPT).as_bytes(), b"# caf\xe9\n"].concat());
    assert_eq!(sandbox.recipegen("import widget").expect_code(0).stdout, manifest);
    sandbox.recipegen("lint --checkout widget --strict").expect_code(0);
    sandbox.recipegen("render --checkout widget --check").expect_code(0);
}

#[test]
fn a_fifo_where_a_file_should_be_is_refused() {
    for path in [LIBRARY_RECIPE, DEPENDENCIES, "widget/VERSION", "repos.yaml"] {
        let sandbox = widget();
        std::fs::remove_file(sandbox.path(path)).unwrap();
        run(sandbox.command("mkfifo").arg(path)).expect_code(0);
        let printed = sandbox.recipegen("render --checkout widget").expect_code(2).stderr;
        assert!(printed.contains("it is a pipe") && printed.contains(path), "{printed}");
    }
}
