//! A folder that is not what it was given for, a sparse checkout, a worktree, a path with spaces.

use crate::common::{BINARY, Output, run};
use crate::runner::shell;
use crate::shore::{MANIFEST, Shore};

const WRITERS: [&str; 2] = ["sync", "render"];

fn run_in(shore: &Shore, folder: &str, arguments: &[&str]) -> Output {
    let mut command = shore.command(BINARY);
    run(command.current_dir(shore.path(folder)).args(arguments).args(["--format", "json"]))
}

#[test]
fn a_subfolder_is_refused_and_the_root_is_named() {
    for is_in_git in [true, false] {
        let shore = Shore::new();
        // The second is named as the repo is, which is how RAPIDS lays out its Python packages.
        ["docs", "python/tide"]
            .iter()
            .for_each(|folder| shore.write(&format!("tide/{folder}/a.py"), ""));
        if is_in_git {
            shore.commit("tide", 0);
        }
        let files = shore.files("");
        for folder in ["tide/docs", "tide/python", "tide/recipe", "tide/python/tide"] {
            for command in ["sync", "render", "lint"] {
                for repo in [&[][..], &["--repo", "tide"]] {
                    let arguments = [&[command, "--checkout", "."], repo].concat();
                    let found = run_in(&shore, folder, &arguments)
                        .expect_code(2)
                        .findings("wrong-checkout");
                    assert!(found[0]["help"].as_str().unwrap().ends_with("/tide"), "{found:?}");
                }
            }
        }
        assert_eq!(shore.files(""), files);
    }
}

#[test]
fn without_a_manifest_the_current_folder_means_its_whole_repo() {
    let shore = Shore::without_manifest();
    shore.add_to_wheel("tide", "attrs");
    shore.commit("tide", 0);
    let output = run_in(&shore, "tide/python", &["lint", "--checkout", "."]).expect_code(0);
    assert_eq!(output.findings("one-format-only")[0]["file"], "../dependencies.yaml");
}

#[test]
fn checkouts_may_be_folders_of_one_repository() {
    let shore = Shore::new();
    shell(&shore, "git init -q; git add .; git commit -qm All");
    shore.by_hand("tide", "<1.35", "<1.36");
    assert_eq!(shore.edits("sync --checkout tide").len(), 2);
    shore.recipegen("lint --workspace . --base HEAD --strict").expect_code(0);
}

#[test]
fn a_workspace_is_not_taken_for_a_checkout_whose_packages_have_moved() {
    let shore = Shore::new();
    for command in WRITERS {
        assert!(
            shore
                .refusal(&format!("{command} --checkout . --repo tide"))
                .contains("is a workspace")
        );
    }
}

#[test]
fn another_repos_checkout_is_refused() {
    let shore = Shore::new();
    for command in WRITERS {
        let printed = shore.refusal(&format!("{command} --checkout reef --repo tide"));
        assert!(printed.contains("it looks like a checkout of reef"), "{printed}");
    }
    shell(&shore, "mv tide was; mv reef tide; mv was reef");
    for command in WRITERS {
        assert_eq!(
            shore.refusal(&format!("{command} --workspace .")).matches("wrong-checkout").count(),
            2
        );
    }
}

#[test]
fn a_checkout_of_something_else_is_refused_whatever_it_is_called() {
    let shore = Shore::new();
    shore.by_hand("tide", "tide", "stranger");
    for command in WRITERS {
        let printed = shore.refusal(&format!("{command} --checkout tide"));
        assert!(
            printed.contains("holds none of the packages of tide (tide), but stranger"),
            "{printed}"
        );
    }
}

#[test]
fn a_folder_that_both_have_does_not_make_another_project_a_new_repo() {
    let shore = Shore::new();
    shore.write("other/pyproject.toml", "[project]\nname = \"stranger\"\n");
    shore.write("other/python/stranger.py", "");
    assert!(shore.refusal("render --checkout other --repo tide").contains("wrong-checkout"));
}

#[test]
fn an_empty_folder_is_a_new_repo_only_if_it_is_named_after_it() {
    let shore = Shore::new();
    shell(&shore, "rm -r tide; mkdir tide other");
    assert!(
        shore.refusal("render --checkout other --repo tide").contains("call the folder `tide`")
    );
    assert!(shore.refusal("sync --checkout tide").contains("wrong-checkout"));
    assert_eq!(shore.json("sync --workspace . --check").expect_code(0).rules(), ["repo-left-out"]);
    shore.recipegen("render --checkout tide").expect_code(0);
    assert!(shore.read("tide/recipe/recipe.yaml").contains("polars"));
}

#[test]
fn a_package_that_has_moved_is_still_the_repos() {
    let shore = Shore::new();
    shell(&shore, "cd tide; mkdir conda; mv recipe conda/tide; mv python src");
    shore.edit("tide/dependencies.yaml", "pyproject_dir: python", "pyproject_dir: src");
    shore.edits("sync --checkout tide");
    assert!(
        shore.read(MANIFEST).contains("conda/tide") && shore.read(MANIFEST).contains("path: src")
    );
}

const SPARSE: [&str; 7] = [
    "--cone recipe",
    "--cone python",
    "--cone --sparse-index docs",
    "--no-cone /recipe/",
    "--no-cone /python/",
    "--no-cone '/*' '!dependencies.yaml'",
    "--no-cone '/*' '!conda_build_config.yaml'",
];

/// tide alone has a variant file, and a pin that only that file uses.
fn sparse(patterns: &str) -> Shore {
    let shore = Shore::new();
    shore.write("tide/recipe/conda_build_config.yaml", "zlib_version:\n  - \">=1.3\"\n");
    shore.edit("tide/recipe/recipe.yaml", "  host:\n", "  host:\n    - zlib ${{ zlib_version }}\n");
    shore.edit(MANIFEST, "  scipy:", "  zlib: {conda: \">=1.3\"}\n  scipy:");
    shore.commit("tide", 0);
    shell(&shore, &format!("git -C tide sparse-checkout set {patterns}"));
    shore
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_named_and_nothing_follows_from_it() {
    for patterns in SPARSE {
        let shore = sparse(patterns);
        let files = shore.files("");
        for command in ["sync", "render", "render --adopt --check --only recipes", "lint --strict"]
        {
            let output = shore.json(&format!("{command} --workspace .")).expect_code(0);
            assert_eq!(output.rules(), ["file-left-out"], "{patterns}: {command}: {output:?}");
            assert_eq!(shore.files(""), files, "{patterns}: {command}");
        }
    }
}

#[test]
fn a_change_reaches_the_files_that_are_there_and_creates_none() {
    for patterns in SPARSE {
        let shore = sparse(patterns);
        let paths = shore.checkouts().into_keys().collect::<Vec<_>>();
        shore.edits("bump pin numpy --cap 2.9");
        shore.render("");
        assert_eq!(shore.checkouts().into_keys().collect::<Vec<_>>(), paths, "{patterns}");

        shell(&shore, "git -C tide sparse-checkout disable");
        shore.render("");
        let whole = sparse("--no-cone '/*'");
        whole.edits("bump pin numpy --cap 2.9");
        whole.render("");
        assert_eq!(shore.checkouts(), whole.checkouts(), "{patterns}");
    }
}

#[test]
fn a_file_that_was_really_deleted_from_a_sparse_checkout_is_missing() {
    let shore = sparse("--cone python");
    std::fs::remove_file(shore.path("tide/python/pyproject.toml")).unwrap();
    let output = shore.json("render --checkout tide --check").expect_code(1);
    assert_eq!(output.json()["changes"][0]["path"], "python/pyproject.toml");
}

#[test]
fn no_release_pin_is_guessed_when_version_is_left_out() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "release, ", "");
    shore.commit("reef", 0);
    shell(&shore, "git -C reef sparse-checkout set --no-cone /recipe/");
    assert_eq!(
        shore.json("render --checkout reef --check").expect_code(0).rules(),
        ["file-left-out"]
    );
    shell(&shore, "sed -i '/- tide/d' reef/recipe/recipe.yaml");
    let steps = shore.json("render --checkout reef --check").expect_code(0).findings("manual-step");
    assert!(steps[0]["help"].as_str().unwrap().contains("VERSION"), "{steps:?}");
}

#[test]
fn the_fleets_pin_does_not_overwrite_the_own_spec_of_a_wheel_that_is_left_out() {
    let shore = Shore::new();
    shore.edit(MANIFEST, "run: [numpy, polars]", "run: [numpy, polars>=1.32]");
    shore.render("");
    shore.commit("tide", 0);
    shell(&shore, "git -C tide sparse-checkout set recipe");
    shore.recipegen("render --checkout tide --check").expect_code(0);
    assert_eq!(shore.edits("sync --checkout tide"), [""; 0]);
}

#[test]
fn every_use_of_git_works_in_worktrees_whose_paths_have_spaces() {
    let shore = Shore::new();
    ["tide", "reef", "."].iter().for_each(|folder| shore.commit(folder, 0));
    shell(
        &shore,
        "git -C tide remote add origin https://example.invalid/acme/tide.git
        git worktree add -q -b other 'the fleet'
        git -C tide worktree add -q -b work '../the fleet/my work'",
    );
    let recipegen = |arguments: &[&str]| run_in(&shore, "the fleet", arguments);
    let on_checkout =
        |arguments: &[&str]| recipegen(&[arguments, &["--checkout", "my work"]].concat());
    let (manifest, recipe) = ("the fleet/repos.yaml", "the fleet/my work/recipe/recipe.yaml");
    assert!(recipegen(&["import", "my work"]).expect_code(0).stdout.contains("github: acme/tide"));

    recipegen(&["bump", "pin", "numpy", "--cap", "2.9"]).expect_code(0);
    shell(&shore, "cd 'the fleet'; git commit -qam Cap");
    shore.by_hand("the fleet/my work", "<1.35", "<1.36");
    assert!(on_checkout(&["sync"]).expect_code(0).rules().contains(&"checkout-behind".to_owned()));
    assert!(shore.read(manifest).contains("<2.9") && shore.read(manifest).contains("<1.36"));
    on_checkout(&["render", "--since", "HEAD~1"]).expect_code(0);
    assert!(shore.read(recipe).contains("<2.9"));
    on_checkout(&["lint", "--strict", "--base", "HEAD"]).expect_code(0);

    let mut from_url = shore.command(BINARY);
    let url = format!("file://{}#HEAD", shore.path("the fleet").display());
    from_url.env("XDG_CACHE_HOME", shore.path("my cache")).args(["-m", &url]);
    assert!(
        run(from_url.args(["render", "--checkout", "tide", "--check"]))
            .expect_code(1)
            .stdout
            .contains("<2.9")
    );

    run_in(&shore, "the fleet/my work/python", &["sync", "--checkout", "."]).expect_code(2);
    shell(&shore, "cd 'the fleet/my work'; git commit -qam Cap; git sparse-checkout set recipe");
    assert!(
        on_checkout(&["render", "--check"])
            .expect_code(0)
            .rules()
            .contains(&"file-left-out".to_owned())
    );
}
