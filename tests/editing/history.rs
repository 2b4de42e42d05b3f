//! What the git histories of the manifest and of the checkouts add.

use crate::common::Output;
use crate::runner::shell;
use crate::shore::{MANIFEST, Shore};

fn committed() -> Shore {
    let shore = Shore::new();
    ["tide", "reef", "."].iter().for_each(|folder| shore.commit(folder, 0));
    shore
}

fn with_a_new_numpy() -> Shore {
    let shore = committed();
    shore.edits("bump pin numpy --cap 2.9");
    shore.commit(".", 1);
    shore
}

#[test]
fn sync_leaves_a_key_alone_while_a_checkout_is_behind() {
    let shore = with_a_new_numpy();
    shore.by_hand("tide", "<1.35", "<1.36");
    let expected = shore.read(MANIFEST).replace("<1.35", "<1.36");
    let output = shore.json("sync --workspace .").expect_code(0);
    assert!(output.rules().contains(&"checkout-behind".to_owned()), "{output:?}");
    assert_eq!(shore.read(MANIFEST), expected);
}

#[test]
fn a_checkout_that_took_the_change_back_is_not_behind() {
    let shore = with_a_new_numpy();
    shore.render("");
    ["tide", "reef"].iter().for_each(|repo| shore.commit(repo, 2));
    shore.by_hand("tide", "<2.9", "<3.0");
    shore.commit("tide", 3);
    assert_eq!(shore.edits("sync --workspace ."), ["+pins:", "+numpy: \">=2.0,<3.0\""]);
}

#[test]
fn without_history_the_checkouts_win() {
    let shore = Shore::new();
    shore.edits("bump pin numpy --cap 2.9");
    assert_eq!(
        shore.json("sync --workspace . --check").findings("no-history")[0]["severity"],
        "note"
    );
    assert_eq!(shore.edits("sync --workspace .")[1], "+numpy: \">=2.0,<3.0\"");
}

#[test]
fn since_applies_the_manifests_change_and_counts_other_drift() {
    let shore = with_a_new_numpy();
    shore.by_hand("tide", "<1.35", "<1.36");
    let output = shore.json("render --workspace . --since HEAD~1 --check").expect_code(1);
    let left = output.findings("drift-left");
    assert!(left[0]["message"].as_str().unwrap().starts_with("2 differences left alone in tide"));
    let changed = shore.render("--since HEAD~1");
    assert_eq!(changed.len(), 4);
    assert!(changed.values().flatten().all(|line| line.contains("numpy")), "{changed:?}");
}

#[test]
fn diff_shows_the_patches_that_checkouts_get_and_the_edits_that_reach_none() {
    let shore = committed();
    shore.edits("bump pin cython --floor 3.2");
    shore.edits("bump pin zarr >=3");
    shore.by_hand("tide", "<1.35", "<1.36");
    let output = shore.recipegen("diff --since HEAD --workspace .");
    let printed = output.stdout + &output.stderr;
    assert!(printed.contains("+    - cython >=3.2") && printed.contains("4 files"), "{printed}");
    assert!(printed.contains("zarr") && !printed.contains("-    - polars"), "{printed}");
}

#[test]
fn base_stops_a_new_mistake_and_not_an_old_one_that_moved() {
    for shore in [Shore::new(), Shore::without_manifest()] {
        let hook = || shore.json("lint --checkout tide --strict --base HEAD");
        shore.add_to_wheel("tide", "attrs");
        shore.commit("tide", 0);
        shore.edit("tide/dependencies.yaml", "files:", "# A new first line.\nfiles:");
        assert_eq!(hook().expect_code(0).findings("one-format-only").len(), 0);
        shore.add_to_wheel("tide", "zarr");
        let found = hook().expect_code(1).findings("one-format-only");
        assert!(found.len() == 1 && found[0]["message"].as_str().unwrap().contains("zarr"));
    }
}

#[test]
fn base_lets_a_consistent_edit_through_and_stops_a_conflict_with_the_fleet() {
    let shore = committed();
    shore.by_hand("tide", "<1.35", "<1.36");
    shore.recipegen("lint --checkout tide --strict --base HEAD").expect_code(0);
    shore.recipegen("lint --checkout tide --strict").expect_code(1);
    shore.by_hand("reef", ">=2.0,<3.0", ">=3.0");
    shore.by_hand("reef", "==2.0.*", "==3.0.*");
    let output = shore.json("lint --checkout reef --strict --base HEAD").expect_code(1);
    assert!(output.rules().contains(&"spec-conflict".to_owned()), "{output:?}");
}

#[test]
fn an_unknown_revision_is_refused() {
    let shore = committed();
    for arguments in ["lint --checkout tide --base nowhere", "render --workspace . --since nowhere"]
    {
        assert!(shore.refusal(arguments).contains("nowhere"));
    }
}

/// Syncs with the manifest at `path`, which must keep its new cap of numpy.
#[track_caller]
fn sync_keeping_the_bump(shore: &Shore, path: &str) -> Output {
    let output = shore.json(&format!("-m {path} sync --workspace .")).expect_code(0);
    let manifest = shore.read(path);
    assert!(manifest.contains("<2.9") && !manifest.contains("<3.0"), "{manifest}");
    output
}

#[test]
fn a_shallow_manifest_says_so_and_takes_only_what_was_edited_since() {
    let shore = with_a_new_numpy();
    shell(&shore, r#"git clone -q --depth 1 "file://$PWD" shallow"#);
    shore.by_hand("tide", "<1.35", "<1.36");
    shore.commit("tide", 2);
    let output = sync_keeping_the_bump(&shore, "shallow/repos.yaml");
    assert_eq!(output.findings("no-history")[0]["severity"], "warning");
    assert!(shore.read("shallow/repos.yaml").contains("<1.36"));

    shell(&shore, "git -C shallow fetch -q --unshallow");
    let rules = sync_keeping_the_bump(&shore, "shallow/repos.yaml").rules();
    assert!(rules.iter().all(|rule| rule == "checkout-behind") && !rules.is_empty(), "{rules:?}");
}

#[test]
fn a_shallow_clone_that_has_every_commit_lacks_nothing() {
    let shore = committed();
    shell(&shore, r#"git clone -q --depth 1 "file://$PWD" shallow"#);
    shore.by_hand("tide", "<1.35", "<1.36");
    shell(&shore, "rm -rf tide/.git");
    shore.recipegen("-m shallow/repos.yaml sync --workspace .").expect_code(0);
    assert!(shore.read("shallow/repos.yaml").contains("<1.36"));
}

#[test]
fn a_renamed_manifest_keeps_its_history() {
    const NEW: &str = "fleet/all.yaml";
    for script in [
        "mv repos.yaml fleet/all.yaml",
        "git mv repos.yaml fleet/all.yaml",
        "git mv repos.yaml fleet/all.yaml; git commit -qm Move",
        "git mv repos.yaml b.yaml; git commit -qm One; git mv b.yaml fleet/all.yaml; git commit -qm Two",
        "cp repos.yaml fleet/all.yaml; git add .; git commit -qm Copy; git rm -q repos.yaml; git commit -qm Rest",
        // git itself would see no rename in a file that has changed this much.
        "seq -f '# %g' 900 | cat - repos.yaml > fleet/all.yaml; rm repos.yaml; git add -A; git commit -qm Move",
    ] {
        let shore = with_a_new_numpy();
        shell(&shore, &format!("mkdir fleet; git tag before HEAD~1; {script}"));
        let rules = sync_keeping_the_bump(&shore, NEW).rules();
        assert!(rules.contains(&"checkout-behind".to_owned()), "{script}: {rules:?}");

        shore.by_hand("tide", "<1.35", "<1.36");
        shore.recipegen(&format!("-m {NEW} render --workspace . --since before")).expect_code(0);
        let recipe = shore.read("tide/recipe/recipe.yaml");
        assert!(recipe.contains("<2.9") && recipe.contains("<1.36"), "{script}: {recipe}");
    }
}

#[test]
fn a_bump_is_kept_however_many_commits_ago_it_was() {
    let shore = with_a_new_numpy();
    shell(&shore, "for n in $(seq 35); do echo \"# $n\" >> repos.yaml; git commit -qam More; done");
    sync_keeping_the_bump(&shore, MANIFEST);
}

#[test]
fn a_checkout_that_takes_one_of_two_bumps_late_is_still_behind() {
    let shore = committed();
    for (day, cap) in [(1, "2.95"), (2, "2.9")] {
        shore.edits(&format!("bump pin numpy --cap {cap}"));
        shore.commit(".", day);
    }
    shore.by_hand("tide", "<3.0", "<2.95");
    shore.commit("tide", 3);
    assert_eq!(shore.edits("sync --workspace ."), [""; 0]);
}

#[test]
fn a_failure_of_git_is_not_taken_for_an_empty_history() {
    let shore = with_a_new_numpy();
    shell(
        &shore,
        r#"id=$(git rev-parse HEAD~1:repos.yaml); rm -f ".git/objects/${id:0:2}/${id:2}""#,
    );
    assert!(shore.refusal("sync --workspace .").contains("error[git]"));
    assert!(shore.refusal("render --workspace . --since HEAD~1").contains("error[git]"));
}

#[test]
fn a_damaged_checkout_does_not_get_the_history_of_the_repository_above() {
    let shore = committed();
    shell(&shore, "rm tide/.git/HEAD");
    assert!(shore.refusal("lint --checkout tide --base HEAD").contains("error[git]"));
}

#[test]
fn a_history_of_one_commit_is_pointed_out_only_where_it_explains_nothing() {
    let notes =
        |shore: &Shore| shore.json("sync --workspace .").expect_code(0).findings("no-history");
    let edited = committed();
    edited.by_hand("tide", "<1.35", "<1.36");
    assert_eq!(notes(&edited).len(), 0);

    let squashed = with_a_new_numpy();
    shell(&squashed, "rm -rf .git");
    squashed.commit(".", 2);
    assert!(notes(&squashed)[0]["message"].as_str().unwrap().contains("history is one commit"));
}
