//! Standalone rendering: what is written, checked and removed.

use std::os::unix::fs::PermissionsExt;

use crate::EXAMPLE;
use crate::common::Sandbox;

const LOADER: &str = "out/ucxx/python/libucxx/libucxx/load.py";

fn rendered() -> Sandbox {
    let sandbox = Sandbox::with_manifest(EXAMPLE);
    sandbox.recipegen("render").expect_code(0);
    sandbox
}

#[test]
fn a_second_run_changes_no_byte_and_no_time() {
    let sandbox = rendered();
    let times = || {
        Vec::from_iter(
            sandbox
                .files("out")
                .keys()
                .map(|path| sandbox.path("out").join(path).metadata().unwrap().modified().unwrap()),
        )
    };
    let before = (sandbox.files("out"), times());
    assert_eq!(sandbox.recipegen("render").expect_code(0).stdout, "");
    assert_eq!((sandbox.files("out"), times()), before);
    assert_eq!(sandbox.recipegen("render --check").expect_code(0).stdout, "");
}

#[test]
fn check_prints_a_diff_that_applies_and_writes_nothing() {
    let sandbox = rendered();
    sandbox.edit("repos.yaml", "prefer: wheel", "prefer: system");
    let before = sandbox.files("out");
    let diff = sandbox.recipegen("render --check").expect_code(1).stdout;
    assert!(diff.contains("-_PREFERENCE = \"wheel\"\n+_PREFERENCE = \"system\"\n"), "{diff}");
    let drift = sandbox.recipegen("render --check --format json").expect_code(1).findings("drift");
    assert_eq!(drift[1]["file"], LOADER);
    assert_eq!((drift.len(), &drift[1]["package"]), (2, &"libucxx".into()));
    assert_eq!(sandbox.files("out"), before);

    sandbox.write("change.diff", diff);
    crate::common::run(sandbox.command("git").args(["apply", "--directory=out", "change.diff"]))
        .expect_code(0);
    sandbox.recipegen("render --check").expect_code(0);
}

#[test]
fn check_creates_no_folder() {
    let sandbox = Sandbox::with_manifest(EXAMPLE);
    sandbox.recipegen("render --check").expect_code(1);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn repo_and_only_narrow_the_files() {
    let sandbox = Sandbox::with_manifest(EXAMPLE);
    sandbox.recipegen("render --out a --repo ucxx --only loaders").expect_code(0);
    assert_eq!(Vec::from_iter(sandbox.files("a").keys()), ["ucxx/python/libucxx/libucxx/load.py"]);
    sandbox.recipegen("render --out b --only wheels,loaders --repo ucx-wheels").expect_code(0);
    assert_eq!(sandbox.files("b").len(), 3);
    assert!(
        sandbox
            .recipegen("render --repo ucx")
            .expect_code(2)
            .stderr
            .contains("did you mean `ucxx`?")
    );
}

#[test]
fn only_files_that_the_tool_wrote_there_are_removed() {
    let sandbox = rendered();
    sandbox.write("out/ucxx/backup/load.py", sandbox.read(LOADER));
    sandbox.write("out/ucxx/conda/recipes/libucxx/build.sh", "mine\n");
    sandbox.write("out/ucxx/other/meta.yaml", "mine: too\n");
    sandbox.edit("repos.yaml", "recipe: conda/recipes/libucxx", "recipe: conda/libucxx");
    sandbox.edit("repos.yaml", "path: python/libucxx", "path: wheels/libucxx");

    sandbox.recipegen("render --only loaders --repo ucx-wheels").expect_code(0);
    assert!(sandbox.recipegen("render --check").expect_code(1).stdout.contains("+++ /dev/null"));
    assert!(sandbox.path(LOADER).exists());

    sandbox.recipegen("render").expect_code(0);
    assert!(!sandbox.path("out/ucxx/python/libucxx").exists());
    assert_eq!(
        Vec::from_iter(sandbox.files("out/ucxx/conda/recipes/libucxx").keys()),
        ["build.sh"]
    );
    assert!(
        sandbox.path("out/ucxx/backup/load.py").exists()
            && sandbox.path("out/ucxx/other/meta.yaml").exists()
    );
}

#[test]
fn a_renamed_repo_leaves_no_files_behind() {
    let sandbox = rendered();
    sandbox.edit("repos.yaml", "  ucx-wheels:", "  ucx:");
    sandbox.recipegen("render").expect_code(0);
    assert!(sandbox.files("out/ucx-wheels").is_empty());
    assert_eq!(sandbox.files("out/ucx").len(), 3);
}

#[test]
fn out_does_not_overwrite_a_checkouts_own_files() {
    let checkout = rendered();
    checkout.write("out/ucxx/.git/HEAD", "");
    for sandbox in [checkout, Sandbox::with_manifest(EXAMPLE)] {
        sandbox.write(LOADER, "mine\n");
        let files = sandbox.files("out");
        assert!(sandbox.recipegen("render").expect_code(2).stderr.contains("--workspace"));
        assert_eq!(sandbox.files("out"), files);
    }
}

#[test]
fn an_edited_file_is_restored_only_while_it_is_marked_as_generated() {
    let sandbox = rendered();
    let (files, generated) = (sandbox.files("out"), sandbox.read(LOADER));
    sandbox.write(LOADER, "print('my own')\n");
    sandbox.recipegen("render").expect_code(2);
    assert_eq!(sandbox.read(LOADER), "print('my own')\n");

    sandbox.write(LOADER, generated + "oops\n");
    sandbox.recipegen("render --check").expect_code(1);
    sandbox.recipegen("render").expect_code(0);
    assert_eq!(sandbox.files("out"), files);
}

#[test]
fn a_file_that_is_also_a_folder_is_refused_before_any_write() {
    let package = "a: {conda: {recipe: a/auditwheel-excludes.txt}, wheel: {path: a}}";
    let sandbox = Sandbox::with_manifest(&crate::manifest("", package));
    assert!(sandbox.recipegen("render").expect_code(2).stderr.contains("a folder too"));
    assert!(!sandbox.path("out").exists());
}

#[test]
fn new_files_get_the_usual_mode_and_old_ones_keep_theirs() {
    let sandbox = rendered();
    let mode = |path: &str| sandbox.path(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(mode(LOADER), mode("repos.yaml"));
    std::fs::set_permissions(sandbox.path(LOADER), PermissionsExt::from_mode(0o750)).unwrap();
    sandbox.edit("repos.yaml", "prefer: wheel", "prefer: system");
    sandbox.recipegen("render").expect_code(0);
    assert_eq!(mode(LOADER), 0o750);
}

#[test]
fn an_override_replaces_a_template_or_one_block() {
    let sandbox = Sandbox::with_manifest(EXAMPLE);
    sandbox.write("t/auditwheel-excludes.txt.j2", "<< patterns | join(' ') >>\n");
    sandbox.write("t/recipe.yaml.j2", "<% extends 'builtin/recipe.yaml.j2' %>\n<% block extra %>\nextra: {of: << name >>}\n<% endblock %>\n");
    sandbox.recipegen("render --templates t").expect_code(0);
    let excludes = sandbox.read("out/ucxx/python/libucxx/auditwheel-excludes.txt");
    assert!(excludes.ends_with("\nlibcudart.so.* libucp.so libucs.so libuct.so\n"), "{excludes}");
    let recipe = sandbox.read("out/ucxx/conda/recipes/libucxx/recipe.yaml");
    assert!(
        recipe.contains("\nrequirements:\n") && recipe.ends_with("\nextra: {of: libucxx}\n"),
        "{recipe}"
    );
}

#[test]
fn a_faulty_override_is_placed_and_nothing_is_written() {
    for (name, file, text) in [
        (
            "undefined",
            "load.py.j2",
            "<% extends 'builtin/load.py.j2' %>\n<% block settings %>\n<< varaible >>\n<% endblock %>\n",
        ),
        ("syntax", "meta.yaml.j2", "a\n<% if %>\n"),
        ("misnamed", "laod.py.j2", ""),
    ] {
        let sandbox = Sandbox::with_manifest(EXAMPLE);
        sandbox.write(&format!("t/{file}"), text);
        insta::assert_snapshot!(
            format!("template-{name}"),
            sandbox.recipegen("render --templates t").expect_code(2).stderr
        );
        assert!(!sandbox.path("out").exists());
    }
}

#[test]
fn files_generated_under_schema_1_are_still_recognised() {
    let sandbox = Sandbox::with_manifest(EXAMPLE);
    let header = "# Generated by rapids-recipegen. Do not edit: change repos.yaml and render.";
    sandbox.write("out/ucxx/old/load.py", format!("{header}\n# File: old/load.py\n\npass\n"));
    sandbox.write(
        "out/ucxx/old/matrix.json",
        format!("{{\n  \"//\": \"{header} # File: old/matrix.json\"\n}}\n"),
    );
    sandbox.recipegen("render").expect_code(0);
    assert!(!sandbox.path("out/ucxx/old").exists());
}
