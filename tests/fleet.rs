//! The shipped manifest: a snapshot of each file rendered from it, and its one-line changes.

mod common;

use std::collections::{BTreeMap, BTreeSet};

use common::{Sandbox, project, shipped_manifest};

fn rendered(sandbox: &Sandbox) -> BTreeMap<String, String> {
    sandbox.recipegen("render").expect_code(0);
    sandbox.files("out")
}

fn changed(before: &BTreeMap<String, String>, after: &BTreeMap<String, String>) -> Vec<String> {
    assert!(before.keys().eq(after.keys()));
    before.keys().filter(|path| before[*path] != after[*path]).cloned().collect()
}

#[test]
fn each_rendered_file_has_its_snapshot() {
    let files = rendered(&Sandbox::with_manifest(&shipped_manifest()));
    let name = |path: &String| path.replace('/', "__");
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("../snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    // Every file is tried, so that one run offers all of a change to `cargo insta review`.
    let differs = |(path, text): &(&String, &String)| {
        let check = || settings.bind(|| insta::assert_snapshot!(name(path), text));
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(check)).is_err()
    };
    let differing: Vec<_> = files.iter().filter(differs).map(|(path, _)| path).collect();
    assert!(differing.is_empty(), "run `cargo insta review` for {differing:#?}");

    let expected: BTreeSet<_> = files.keys().map(|path| format!("{}.snap", name(path))).collect();
    let stored = std::fs::read_dir(project("snapshots"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let orphans: Vec<_> =
        stored.filter(|file| file.ends_with(".snap") && !expected.contains(file)).collect();
    assert!(
        orphans.is_empty(),
        "these files are no longer rendered; remove them from snapshots/: {orphans:#?}"
    );
}

#[test]
fn it_describes_the_whole_fleet() {
    let files = rendered(&Sandbox::with_manifest(&shipped_manifest()));
    let named = |name: &'static str| {
        files.iter().filter(move |(path, _)| path.ends_with(name)).map(|(_, text)| text)
    };
    let packages = named("/recipe.yaml").map(|text| {
        text.lines().filter(|line| matches!(*line, "package:" | "  - package:")).count()
    });
    assert_eq!(packages.sum::<usize>(), 63);
    assert_eq!(
        [named("/recipe.yaml").count(), named("/meta.yaml").count(), named("/load.py").count()],
        [36, 36, 14]
    );
    let repos: BTreeSet<_> = files
        .keys()
        .filter(|path| path.ends_with(".toml"))
        .map(|path| path.split('/').next())
        .collect();
    assert_eq!(repos.len(), 14);
}

#[test]
fn a_static_libucx_takes_the_warning_and_the_runtime_with_it() {
    let sandbox = Sandbox::with_manifest(&shipped_manifest());
    let before = rendered(&sandbox);
    let lint = sandbox.recipegen("lint --format json").expect_code(0);
    assert_eq!(lint.rules(), ["mixed-cudart"; 2]);
    assert!(lint.findings("mixed-cudart").iter().all(|finding| finding["package"] == "libucx"));

    sandbox.edit(
        "repos.yaml",
        "cudart: dynamic  # in two plugins",
        "cudart: static  # in two plugins",
    );
    assert_eq!(sandbox.recipegen("lint --format json").expect_code(0).rules(), ["stale-cudart"]);
    let after = rendered(&sandbox);
    let recipes = ["ucxx/conda/recipes/ucxx/meta.yaml", "ucxx/conda/recipes/ucxx/recipe.yaml"];
    assert_eq!(changed(&before, &after), recipes);
    for recipe in recipes {
        let line = "        - cuda-cudart\n        - python\n";
        assert_eq!(before[recipe].replacen(line, "        - python\n", 1), after[recipe]);
    }
}

#[test]
fn the_default_preference_changes_the_loaders_and_nothing_else() {
    let sandbox = Sandbox::with_manifest(&shipped_manifest());
    let before = rendered(&sandbox);
    sandbox.edit("repos.yaml", "prefer: wheel", "prefer: system");
    let paths = changed(&before, &rendered(&sandbox));
    assert_eq!(paths.len(), 14);
    assert!(paths.iter().all(|path| path.ends_with("/load.py")), "{paths:?}");
}

#[test]
fn a_new_link_reaches_the_exclude_lists_above_it() {
    let sandbox = Sandbox::with_manifest(&shipped_manifest());
    let before = rendered(&sandbox);
    sandbox.edit(
        "repos.yaml",
        "        links: [librmm, *math, nccl, nvjitlink, nvrtc]",
        "        links: [librmm, libkvikio, *math, nccl, nvjitlink, nvrtc]",
    );
    let after = rendered(&sandbox);
    for wheel in ["cuvs/python/libcuvs", "cuml/python/libcuml", "cugraph/python/libcugraph"] {
        let list = format!("{wheel}/auditwheel-excludes.txt");
        assert!(
            !before[&list].contains("libkvikio") && after[&list].contains("\nlibkvikio.so\n"),
            "{list}"
        );
    }
}
