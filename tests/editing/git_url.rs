//! `-m` with a git URL.

use std::process::Command;

use crate::common::{BINARY, Output, run};
use crate::runner::shell;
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

fn url_command(shore: &Shore, fragment: &str, arguments: &str) -> Command {
    let url = format!("file://{}#{fragment}", shore.path("fleet").display());
    let mut command = shore.command(BINARY);
    command.env("XDG_CACHE_HOME", shore.path("cache"));
    command.args(["-m", &url]).args(arguments.split(' '));
    command
}

fn with_url(shore: &Shore, fragment: &str, arguments: &str) -> Output {
    run(&mut url_command(shore, fragment, arguments))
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

#[test]
fn head_is_the_remotes_default_branch() {
    let shore = published();
    shell(&shore, "git -C fleet branch master");
    shore.edit("fleet/config/fleet.yaml", "<1.36", "<1.37");
    shore.commit("fleet", 1);
    for (revision, cap) in [("HEAD", "<1.37"), ("HEAD~1", "<1.36"), ("", "<1.37")] {
        assert_eq!(cap_at(&shore, revision), cap, "{revision}");
    }
}

/// The cap of polars that a manifest from the URL gives a checkout.
#[track_caller]
fn cap_at(shore: &Shore, revision: &str) -> String {
    let fragment = format!("{revision}:config/fleet.yaml");
    let output = with_url(shore, &fragment, "render --checkout tide").expect_code(0);
    assert!(!output.stderr.contains("earlier run"), "{output:?}");
    let recipe = shore.read("tide/recipe/recipe.yaml");
    recipe.split("polars >=1.30,").nth(1).unwrap().lines().next().unwrap().to_owned()
}

#[test]
fn a_shallow_source_is_read_and_its_history_arrives_when_it_has_one() {
    let shore = published();
    shore.edit("fleet/config/fleet.yaml", "<1.36", "<1.37");
    shore.commit("fleet", 1);
    shell(&shore, r#"mv fleet whole; git clone -q --depth 1 "file://$PWD/whole" fleet"#);
    assert_eq!(cap_at(&shore, "main"), "<1.37");
    with_url(&shore, "main~1:config/fleet.yaml", "lint").expect_code(2);
    shell(&shore, "git -C fleet fetch -q --unshallow");
    assert_eq!(cap_at(&shore, "main~1"), "<1.36");
}

#[test]
fn it_works_where_git_must_be_told_of_a_bare_repository() {
    let shore = published();
    shore.write("gitconfig", "[safe]\n\tbareRepository = explicit\n");
    for _ in ["cold", "warm"] {
        let mut command = url_command(&shore, FILE, "render --checkout tide --since HEAD");
        run(command.env("GIT_CONFIG_GLOBAL", shore.path("gitconfig"))).expect_code(0);
    }
}

/// Puts the cache inside a repository that has a branch to lose, and returns a listing of its refs.
fn enclose_the_cache(shore: &Shore) -> impl Fn() -> String {
    shore.commit(".", 0);
    shell(shore, "git branch precious; git tag kept");
    || shell(shore, "git for-each-ref; ls .git")
}

#[test]
fn a_damaged_cache_heals_and_no_other_repository_is_touched() {
    let shore = published();
    let refs = enclose_the_cache(&shore);
    let before = refs();
    assert_eq!(cap_at(&shore, "main"), "<1.36");
    for (day, damage) in (1..).zip([
        "rm -r ./*; touch config.lock",
        "rm HEAD",
        ": > HEAD",
        "echo '[' > config",
        ": > refs/heads/main",
        "touch refs/heads/main.lock packed-refs.lock shallow.lock",
        "rm -r objects/*",
        "rm -r objects",
        "for file in objects/??/*; do chmod +w $file; : > $file; done",
        "mkdir $PWD.new $PWD.old; touch $PWD.new/config.lock; rm -r refs",
    ]) {
        let cap = format!("<1.{}", 36 + day);
        shore.edit("fleet/config/fleet.yaml", &format!("<1.{}", 35 + day), &cap);
        shore.commit("fleet", day);
        let script = "cd cache/rapids-recipegen/manifests; cd \"$(ls -d */)\"";
        shell(&shore, &format!("{script}; {}", damage.replace("$PWD.", "\"$PWD\".")));
        assert_eq!(cap_at(&shore, "main"), cap, "{damage}");
        assert_eq!(refs(), before, "{damage}");
    }
}

#[test]
fn runs_at_once_share_a_cold_cache() {
    let shore = published();
    let refs = enclose_the_cache(&shore);
    let before = refs();
    for round in 0..10 {
        _ = std::fs::remove_dir_all(shore.path("cache"));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let output = with_url(&shore, FILE, "lint").expect_code(0);
                    assert!(!output.stdout.contains("earlier run"), "{output:?}");
                });
            }
        });
        assert_eq!(refs(), before, "round {round}");
    }
}

#[test]
fn a_hooks_variables_do_not_lead_git_to_the_hooks_repository() {
    let shore = published();
    let refs = enclose_the_cache(&shore);
    let before = refs();
    let mut command = url_command(&shore, FILE, "lint");
    command.env("GIT_DIR", shore.path(".git")).env("GIT_COMMON_DIR", shore.path(".git"));
    run(command.env("GIT_WORK_TREE", shore.path(""))).expect_code(0);
    assert_eq!(refs(), before);
}
