//! `outdated`, and the example workflow that runs it.

use serde_json::Value;

use crate::common::{BINARY, project, run};
use crate::runner::{read_yaml, run_steps};
use crate::world::World;

in_both_formats! {
    each_limit_that_holds_back_a_release_is_listed,
    its_command_lifts_the_limit,
    a_limit_whose_lifting_is_not_enough_says_why,
    a_cap_at_the_next_cuda_major_holds_nothing_back,
    the_releases_since_a_day_are_listed_for_each_package_that_allows_them,
}

const RELEASES: &str = "
    capped 1.0\ncapped 2.0
    excluded 1.0\nexcluded 1.1
    passed 1.0\npassed 1.1\npassed 1.2
    pinned 1.0\npinned 1.5
    roomy 1.0
    tool 1.0\ntool 2.0";
const RUN: &str =
    "run: ['capped <2', 'excluded !=1.1', 'passed !=1.1', 'pinned ==1.0', 'roomy <2']";

fn items(world: &World, arguments: &str, key: &str) -> Vec<Value> {
    world.ask(&format!("outdated {arguments}")).expect_code(0).json()[key]
        .as_array()
        .unwrap()
        .clone()
}

fn fields(items: &[Value], keys: &str) -> Vec<String> {
    let of_item = |item: &Value| {
        Vec::from_iter(keys.split(' ').map(|key| item[key].to_string().replace('"', ""))).join(" ")
    };
    items.iter().map(of_item).collect()
}

fn each_limit_that_holds_back_a_release_is_listed(format: &'static str) {
    let world = World::new(format, &[("a", RUN), ("b", "links: [a]")], RELEASES);
    world.add_to_manifest("pins: {tool: '<2'}");
    let held = items(&world, "", "held_back");
    let expected = [
        "capped <2 2.0 true [a]",
        "excluded !=1.1 1.1 true [a]",
        "pinned ==1.0 1.5 true [a]",
        "tool <2 2.0 true []",
    ];
    assert_eq!(fields(&held, "name spec newest solves used_by"), expected);
    assert!(held.iter().all(|item| item["format"] == format));
    assert_eq!(fields(&items(&world, "Capped roomy", "held_back"), "name"), ["capped"]);
    assert_eq!(world.ask("outdated caped").expect_code(2).rules(), ["usage"]);
    let text = run(&mut world.tool(&format!("outdated capped --only {format}"))).stdout;
    let expected = "holds back 2.0, in a\n  lifting it would solve: rapids-recipegen bump pin capped --no-cap\n";
    assert_eq!(text, format!("capped <2 ({format}) {expected}"));
}

fn its_command_lifts_the_limit(format: &'static str) {
    let world = World::new(format, &[("a", RUN)], RELEASES);
    items(&world, "", "held_back").iter().for_each(|item| world.follow(&item["command"]));
    assert_eq!(items(&world, "", "held_back"), Vec::<Value>::new());
    world.ask("solve").expect_code(0);
}

fn a_limit_whose_lifting_is_not_enough_says_why(format: &'static str) {
    let releases = "base 1.0\nbase 2.0\njit 1.0 : base <2\nbroken 1.0\nbroken 2.0 : gone";
    let packages = [("a", "run: ['base <2', 'broken <2']"), ("b", "links: [a], run: [jit]")];
    let held = items(&World::new(format, &packages, releases), "", "held_back");
    assert_eq!(fields(&held, "name solves blocked_by"), ["base false [jit]", "broken false []"]);
}

fn a_cap_at_the_next_cuda_major_holds_nothing_back(format: &'static str) {
    let releases = "cuda-bindings 12.9.0\ncuda-bindings 13.0.0\ncuda-bindings 13.1.0";
    let world = World::new(format, &[("a", "run: [cuda-bindings]")], releases);
    world.add_to_manifest("pins: {cuda-bindings: {cuda: {12: '>=12.9,<13', 13: '>=13,<13.1'}}}");
    assert_eq!(
        fields(&items(&world, "", "held_back"), "spec newest command"),
        [">=13,<13.1 13.1.0 null"]
    );
}

fn the_releases_since_a_day_are_listed_for_each_package_that_allows_them(format: &'static str) {
    let releases = "
        array 1.0 : below
        array 1.1 date=2026-05-22 : below; added
        array 1.2 date=2026-06-10
        below 1.0
        below 1.1 date=2026-05-20
        added 1.0
        unused 1.0 date=2026-05-22";
    let packages = [("careful", "run: ['array !=1.1']"), ("open", "run: [array]")];
    let world = World::new(format, &packages, releases);
    let released = |more: &str| {
        fields(
            &items(&world, &format!("--as-of 2026-05-30 {more}"), "released"),
            "name old new used_by",
        )
    };
    let array = "array 1.0 1.1 [open]";
    assert_eq!(
        released("--since 2026-05-20"),
        ["added null 1.0 [open]", array, "below 1.0 1.1 [careful,open]"]
    );
    assert_eq!(released("--since 2026-05-21 array below"), [array]);
    assert_eq!(released("--since 2026-05-23"), [""; 0]);
    world.ask("outdated --since 2026-06-01 --as-of 2026-05-30").expect_code(2);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_weekly_workflow_reports_all_three_and_fails_for_a_blocker() {
    let workflow = read_yaml("examples/workflows/solve.yaml");
    let steps = workflow["jobs"]["solve"]["steps"].as_sequence().unwrap();
    let steps: Vec<_> = steps.iter().filter(|step| step["name"].is_string()).collect();
    for (needs, code) in [(RUN, 0), ("run: ['capped <2', nowhere]", 1)] {
        let world = World::new("wheel", &[("a", needs)], RELEASES);
        let binary = std::path::Path::new(BINARY).parent().unwrap().display();
        let path = format!("{binary}:{}:/usr/bin:/bin", project(".tools/venv/bin").display());
        let prepare = |bash: &mut std::process::Command| {
            bash.env("PATH", &path).env("HOME", world.path("home"));
            bash.env("GITHUB_STEP_SUMMARY", world.path("summary.md"));
        };
        run_steps(&world, steps.iter().copied(), prepare, str::to_owned).expect_code(code);
        let summary = world.read("summary.md");
        for part in ["capped <2 (wheel) holds back 2.0", "entered the solutions", "Python  3.11"] {
            assert!(summary.contains(part), "{summary}");
        }
    }
}
