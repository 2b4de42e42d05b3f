//! The hook and the Action judge a commit, and not what else lies around or came before it.

use std::path::Path;

use crate::common::{BINARY, Output};
use crate::runner::{inputs, read_yaml, run_steps, shell};
use crate::shore::{MANIFEST, Shore};

const HOOK: &str = "lint --checkout reef --strict --base HEAD";
/// Makes the conda package disagree with the wheel.
const MISTAKE: &str = "sed -i 's/scipy >=1.11/scipy >=1.12/' recipe/recipe.yaml";

fn committed() -> Shore {
    let shore = Shore::without_manifest();
    shore.commit("reef", 0);
    shore
}

#[test]
fn a_file_counts_once_git_tracks_it() {
    let shore = committed();
    let recipe =
        "package: {name: other, version: \"1\"}\nrequirements: {run: [\"${{ nowhere }}\"]}\n";
    shore.write("reef/other/recipe.yaml", recipe);
    shore.recipegen("lint --checkout reef --strict").expect_code(1);
    for command in [HOOK, "lint --checkout reef --strict --tracked"] {
        shore.recipegen(command).expect_code(0);
    }
    shell(&shore, "cd reef && echo other > .gitignore && git add --force other");
    shore.recipegen(HOOK).expect_code(1);
}

#[test]
fn a_generated_file_that_was_not_added_is_missing() {
    let shore = Shore::new();
    shore.commit("reef", 0);
    shore.edit(
        MANIFEST,
        "run: [numpy, scipy, tide]",
        "run: [numpy, scipy, tide]\n        kind: library\n        bundled: [libreef.so]",
    );
    shore.recipegen("render --checkout reef").expect_code(0);
    let check = "render --checkout reef --check --tracked";
    assert!(shore.recipegen(check).expect_code(1).stdout.contains("load.py"));
    shell(&shore, "git -C reef add --all");
    shore.recipegen(check).expect_code(0);
}

#[test]
fn a_merge_is_blamed_only_for_what_neither_side_had() {
    let shore = committed();
    shell(
        &shore,
        &format!(
            "cd reef && git branch topic && {MISTAKE} && git commit -qam main
            git switch -q topic && git commit -q --allow-empty -m topic
            git merge -q --no-commit main"
        ),
    );
    shore.recipegen(HOOK).expect_code(0);
    shore.edit("reef/recipe/recipe.yaml", "numpy >=2.0", "numpy >=2.2");
    let findings = shore.json(HOOK).expect_code(1).findings("spec-mismatch");
    assert!(findings.len() == 1 && findings[0]["message"].to_string().contains("numpy"));
}

/// Runs the Action's check on the folder `clone`, with the binary of this build.
fn action(shore: &Shore, base: &str, variables: &[(&str, &str)]) -> Output {
    let action = read_yaml("action.yml");
    let given = [("manifest", ""), ("checkout", "clone"), ("base", base.trim())];
    let folder = Path::new(BINARY).parent().unwrap().display();
    let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
    run_steps(
        shore,
        action["runs"]["steps"].as_sequence().unwrap().last(),
        |bash| _ = bash.env("PATH", &path).envs(variables.iter().copied()),
        inputs(&action["inputs"], &given),
    )
}

#[test]
fn a_pull_request_is_not_blamed_for_what_reached_main_after_its_base() {
    for (change, code) in
        [("true", 0), ("sed -i 's/numpy >=2.0/numpy >=2.2/' recipe/recipe.yaml", 1)]
    {
        let shore = committed();
        let base = shell(&shore, "git -C reef rev-parse HEAD");
        shell(
            &shore,
            &format!(
                "cd reef && git switch -qc topic && {change} && git commit -qam topic --allow-empty
                git switch -q main && sed -i 's/scipy>=1.11/scipy>=1.12/' dependencies.yaml
                git commit -qam later && git switch -qc merged && git merge -q --no-ff --no-edit topic
                git clone -q --depth 1 \"file://$PWD\" ../clone"
            ),
        );
        action(&shore, &base, &[]).expect_code(1);
        action(&shore, &base, &[("GITHUB_REF", "refs/pull/1/merge")]).expect_code(code);
    }
}

#[test]
fn a_branch_is_not_blamed_for_lacking_a_later_fix() {
    let shore = committed();
    shell(
        &shore,
        &format!(
            "cd reef && {MISTAKE} && git commit -qam mistake && git branch topic
            git revert --no-edit HEAD && git clone -q -b topic \"file://$PWD\" ../clone"
        ),
    );
    action(&shore, "main", &[]).expect_code(0);
}

#[test]
fn the_clone_stays_as_deep_as_it_was() {
    for (options, moves_on) in [("", false), ("--single-branch", true), ("--depth 3", false)] {
        let shore = committed();
        let commit = "git commit -q --allow-empty -m next";
        shell(
            &shore,
            &format!(
                "cd reef && {commit} && {commit} && git switch -qc topic && {commit}
                if {moves_on}; then git switch -q main && {commit}-on-main; fi
                git clone -q {options} -b topic \"file://$PWD\" ../clone"
            ),
        );
        let depth =
            || shell(&shore, "cd clone; git rev-list HEAD; git rev-parse --is-shallow-repository");
        let before = depth();
        action(&shore, "main", &[]).expect_code(0);
        assert_eq!(depth(), before, "{options}");
    }
}
