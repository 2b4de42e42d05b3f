//! `diff --solve` reports only what a change makes unsolvable. It solves both formats.

use crate::checkouts::example;
use crate::common::{Output, run};
use crate::world::{World, headline};

const RELEASES: &str = "dep 1.0 python=3.11,3.12\ndep 2.0 python=3.12\nfine 1.0";

/// `a` cannot be installed from the start.
fn world() -> World {
    let packages = [("a", "run: [nowhere, dep]"), ("b", "run: [fine]")];
    let world = World::new("", &packages, RELEASES);
    world.write("old.yaml", world.read("repos.yaml"));
    world
}

fn diff(world: &World, more: &str) -> Output {
    run(&mut world.tool(&format!("diff old.yaml --solve {more}")))
}

/// The headline of each finding, which must be the same for conda and for wheels.
#[track_caller]
fn made_unsolvable(world: &World, more: &str) -> Vec<String> {
    let output = diff(world, &format!("--format json {more}"));
    let mut headlines: Vec<_> = output.findings("unsolvable").iter().map(headline).collect();
    output.expect_code(i32::from(!headlines.is_empty()));
    let of_wheels = headlines.split_off(headlines.len() / 2);
    assert_eq!(headlines, of_wheels);
    headlines
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn an_old_blocker_is_not_the_changes() {
    let world = world();
    for bump in ["pin dep --floor 1", "pin nowhere --floor 3", "release 26.12", "cuda --add 14.0"] {
        world.recipegen(&format!("bump {bump}")).expect_code(0);
        assert_eq!(made_unsolvable(&world, ""), [""; 0], "{bump}");
    }
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_new_blocker_is_reported_beside_an_old_one() {
    let world = world();
    world.recipegen("bump pin dep --floor 2").expect_code(0);
    assert_eq!(made_unsolvable(&world, ""), ["`dep>=2` has no wheel for Python 3.11"]);
    assert_eq!(made_unsolvable(&world, "--repo b"), [""; 0]);
    let markdown = diff(&world, "--markdown").expect_code(1).stdout;
    assert!(
        markdown.contains("### Made unsolvable\n\n- `dep >=2` has no conda package for"),
        "{markdown}"
    );
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_new_python_is_blamed_only_for_what_worked_with_the_old_ones() {
    let world = world();
    world.recipegen("bump python --add 3.13").expect_code(0);
    assert_eq!(
        made_unsolvable(&world, ""),
        ["`dep` has no wheel for Python 3.13, CUDA 12 and 13, x86_64 and aarch64"]
    );
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_new_link_to_a_blocked_package_is_reported() {
    let world = world();
    world.edit("repos.yaml", "run: [fine]", "links: [a]");
    let findings = diff(&world, "--format json").expect_code(1).findings("unsolvable");
    assert!(
        findings[0]["message"].as_str().unwrap().ends_with("blocks 1 package: b"),
        "{findings:?}"
    );
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn with_checkouts_a_build_requirement_counts_too() {
    let world = example("", "");
    world.write("old.yaml", world.read("repos.yaml"));
    world.recipegen("bump pin scikit-build-core --floor 9").expect_code(0);
    assert_eq!(made_unsolvable(&world, ""), [""; 0]);
    for _ in ["before `render`", "and after it"] {
        let headlines = made_unsolvable(&world, "--workspace .");
        assert!(
            headlines.len() == 1 && headlines[0].starts_with("`scikit-build-core>=9`"),
            "{headlines:?}"
        );
        world.recipegen("render --workspace .").expect_code(0);
    }
}

#[test]
fn a_changed_source_is_shown_without_its_credentials() {
    let world = example("", "");
    world.write("old.yaml", world.read("repos.yaml"));
    world.edit("repos.yaml", "[simple]", "['https://me:s3cret@wheels.example/simple']");
    let shown = world.recipegen("diff old.yaml --workspace .").expect_code(0).stdout;
    assert!(
        shown.contains("https://****@wheels.example/simple") && !shown.contains("s3cret"),
        "{shown}"
    );
    world.edit("repos.yaml", "indexes:", "indices:");
    let refusal = world.recipegen("lint").expect_code(2).stderr;
    assert!(refusal.contains("indices") && !refusal.contains("s3cret"), "{refusal}");
}
