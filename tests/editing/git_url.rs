//! `-m` with a git URL.

use crate::common::{BINARY, Output, run};
use crate::shore::{MANIFEST, Shore};

/// The manifest moves to a repository of its own, with an `after` command that must never run.
fn published() -> Shore {
    let shore = Shore::new();
    shore.edit(MANIFEST, "  tide:\n", "  tide:\n    after: [touch ran]\n");
    shore.write("fleet/config/fleet.yaml", shore.read(MANIFEST).replace("<1.35", "<1.36"));
    std::fs::remove_file(shore.path(MANIFEST)).unwrap();
    shore.commit("fleet", 0);
    shore
}

fn with_url(shore: &Shore, fragment: &str, arguments: &str) -> Output {
    let url = format!("file://{}#{fragment}", shore.path("fleet").display());
    let mut command = shore.command(BINARY);
    command.env("XDG_CACHE_HOME", shore.path("cache"));
    run(command.args(["-m", &url]).args(arguments.split(' ')))
}

const FILE: &str = "main:config/fleet.yaml";

#[test]
fn it_renders_follows_its_branch_and_works_offline() {
    let shore = published();
    with_url(&shore, FILE, "render --checkout tide").expect_code(0);
    assert!(shore.read("tide/recipe/recipe.yaml").contains("<1.36"));
    assert!(!shore.files("").keys().any(|path| path.ends_with("ran")));

    shore.edit("fleet/config/fleet.yaml", "<1.36", "<1.37");
    shore.commit("fleet", 1);
    with_url(&shore, FILE, "render --checkout tide --check").expect_code(1);

    std::fs::remove_dir_all(shore.path("fleet")).unwrap();
    let offline = with_url(&shore, FILE, "render --checkout tide").expect_code(0);
    assert!(offline.stderr.contains("the copy from an earlier run is used"), "{offline:?}");
    assert!(shore.read("tide/recipe/recipe.yaml").contains("<1.37"));
}

#[test]
fn it_is_read_only_and_a_wrong_part_is_named() {
    let shore = published();
    for (fragment, arguments, cause) in [
        (FILE, "bump pin numpy --no-cap", "read-only"),
        (FILE, "sync --checkout tide", "read-only"),
        ("main", "lint", "this revision has no repos.yaml"),
        ("nowhere:config/fleet.yaml", "lint", "nowhere"),
    ] {
        let output = with_url(&shore, fragment, arguments).expect_code(2);
        assert!(format!("{output:?}").contains(cause), "{output:?}");
    }
}
