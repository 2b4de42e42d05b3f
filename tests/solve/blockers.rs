//! What `solve` finds from the manifest alone, and how it says so.

use crate::common::run;
use crate::world::{EVERY_CELL, World, blocked_cells, headline, message};

in_both_formats! {
    a_fleet_that_is_not_published_solves,
    a_missing_name_is_reported_once_with_its_chain,
    a_missing_architecture_or_python_names_only_those_cells,
    a_conflict_through_the_fleet_has_both_chains,
    each_conflict_of_one_spec_is_listed,
    several_blockers_are_found_in_one_run,
    packages_that_only_conflict_with_each_other_both_install,
    what_several_dependencies_lack_is_one_finding,
    the_suggested_command_makes_it_solve,
    the_fleets_own_package_wins_over_a_published_one,
    a_pin_to_another_release_comes_from_the_index,
    an_outside_package_may_need_one_of_the_fleets,
    a_python_or_cuda_that_is_not_supported_yet_can_be_tried,
    a_repo_is_solved_only_for_its_own_versions,
    a_date_hides_later_releases,
    a_floor_that_cannot_be_installed_is_a_warning,
    a_waiver_silences_a_blocker_of_its_own_package_only,
}

fn a_fleet_that_is_not_published_solves(format: &'static str) {
    let packages = [("low", "run: [fine]"), ("top", "links: [low]")];
    let world = World::new(format, &packages, "fine 1.0");
    let output = run(&mut world.tool(&format!("solve --only {format}"))).expect_code(0);
    assert_eq!(output.stdout, format!("Python  3.11  3.12\n{format}   yes   yes   low, top\n"));
    assert!(output.stderr.ends_with("0 errors, 0 warnings; 2 of 2 install in every cell\n"));
}

fn a_missing_name_is_reported_once_with_its_chain(format: &'static str) {
    let packages = [
        ("low", "run: [nowhere]"),
        ("mid", "links: [low]"),
        ("top", "links: [mid]"),
        ("apart", "run: [fine]"),
    ];
    let world = World::new(format, &packages, "fine 1.0");
    let finding = world.blocker("");
    let expected = format!(
        "`nowhere` is not found: no index has a wheel of that name, for {EVERY_CELL}\n\
         chain: top → mid → low → nowhere\nblocks 3 packages: low, mid, top"
    );
    assert_eq!(message(&finding), expected);
    assert_eq!((&finding["line"], &finding["package"]), (&9.into(), &"low".into()));
    assert!(message(&world.blocker("mid")).ends_with("mid → low → nowhere\nblocks 1 package: mid"));
    world.ask("solve apart").expect_code(0);
    assert_eq!(world.ask("solve aprat").expect_code(2).rules(), ["usage"]);
}

fn a_missing_architecture_or_python_names_only_those_cells(format: &'static str) {
    let packages = [
        ("a", "run: [intel]"),
        ("b", "run: ['recent >=2']"),
        ("c", "run: [{name: intel, when: {arch: x86_64}}]"),
    ];
    let releases = "intel 1.0 arch=x86_64\nrecent 1.0 python=3.11,3.12\nrecent 2.0 python=3.12";
    let world = World::new(format, &packages, releases);
    let headlines: Vec<_> = world.blockers("").iter().map(headline).collect();
    assert_eq!(
        headlines,
        ["`intel` has no wheel for aarch64", "`recent>=2` has no wheel for Python 3.11"]
    );
    let output = world.ask("solve --cuda 13");
    assert_eq!(blocked_cells(&output, "a"), ["3.11/13/aarch64", "3.12/13/aarch64"]);
    assert_eq!(blocked_cells(&output, "c"), [""; 0]);
    let table =
        run(&mut world.tool(&format!("solve --only {format}"))).stdout.replace(format, "     ");
    assert!(table.ends_with(
        "Python  3.11    3.12\n        x86_64  x86_64  a\n        no      yes     b\n        yes     yes     c\n"
    ), "{table}");
    world.ask("solve --arch x86_64 --python 3.12").expect_code(0);
}

const CAPPED: &str = "base 1.0\nbase 2.0\njit 1.0 : base <2\nplot 1.0 : base <2";

fn a_conflict_through_the_fleet_has_both_chains(format: &'static str) {
    for (other, shown) in [("jit", "`base>=2` and `jit`"), ("'base <2'", "`base<2` and `base>=2`")]
    {
        let run = format!("run: [{other}]");
        let packages = [
            ("new", "run: ['base >=2']"),
            ("old", &run),
            ("both", "links: [new, old]"),
            ("top", "links: [both]"),
        ];
        let finding = World::new(format, &packages, CAPPED).blocker("");
        let text = message(&finding);
        assert!(text.starts_with(&format!("{shown} cannot be installed together")), "{text}");
        for line in
            ["chain: both → new → base", "chain: both → old → ", "blocks 2 packages: both, top"]
        {
            assert!(text.contains(line), "{text}");
        }
    }
}

fn each_conflict_of_one_spec_is_listed(format: &'static str) {
    let world = World::new(format, &[("a", "run: ['base >=2', jit, plot]")], CAPPED);
    let headlines: Vec<_> = world.blockers("").iter().map(headline).collect();
    let together = format!("cannot be installed together as wheels, for {EVERY_CELL}");
    assert_eq!(headlines, ["jit", "plot"].map(|name| format!("`base>=2` and `{name}` {together}")));
}

fn several_blockers_are_found_in_one_run(format: &'static str) {
    let run = "run: [nowhere, intel, 'fine >=9', 'base >=2', jit, other]";
    let releases = format!("{CAPPED}\nintel 1.0 arch=x86_64\nfine 1.0\nother 1.0");
    let findings = World::new(format, &[("a", run)], &releases).blockers("");
    let names: Vec<_> =
        findings.iter().map(|own| message(own).split('`').nth(1).unwrap().to_owned()).collect();
    assert_eq!(names, ["base>=2", "fine>=9", "intel", "nowhere"]);
}

fn packages_that_only_conflict_with_each_other_both_install(format: &'static str) {
    let packages = [("a", "run: ['base >=2']"), ("b", "run: [jit]"), ("c", "run: ['base <2']")];
    World::new(format, &packages, CAPPED).ask("solve").expect_code(0);
}

fn what_several_dependencies_lack_is_one_finding(format: &'static str) {
    let releases = "one 1.0 : core\ntwo 1.0 : core\ncore 1.0 python=3.11";
    let text = message(&World::new(format, &[("a", "run: [one, two]")], releases).blocker(""));
    assert!(text.starts_with("`one` cannot be installed: it needs `core`, which has no fitting wheel for Python 3.12\n"), "{text}");
    assert!(text.contains("the same stops `two`"), "{text}");

    let text = message(&World::new(format, &[("a", "run: [one, core]")], releases).blocker(""));
    assert!(text.starts_with("`core` has no wheel for Python 3.12\n"), "{text}");
    assert!(text.contains("the same stops `one`"), "{text}");
}

fn the_suggested_command_makes_it_solve(format: &'static str) {
    let releases = "
        dep 1.0 python=3.11,3.12
        dep 2.0 python=3.11
        dep 2.1 python=3.11
        dep 2.2.1 python=3.11,3.12
        dep 3.0 python=3.11,3.12
        dep 4.0 python=3.12";
    for (spec, nearest) in [
        (">=2,<2.1", ">=2,<2.3"),
        (">=4", ">=3.0"),
        ("==2.0", "==2.2.1"),
        (">=2.2,!=2.2.1,!=3.0", ">=2.2,!=2.2.1"),
    ] {
        let world = World::new(format, &[("a", "run: [dep]")], releases);
        world.add_to_manifest(&format!("pins: {{dep: '{spec}'}}"));
        let finding = world.blocker("");
        let help = finding["help"].as_str().unwrap().replacen(
            "dep ",
            "dep",
            usize::from(format == "conda"),
        );
        assert!(help.starts_with(&format!("`dep{nearest}` would solve")), "{spec}: {help}");
        assert_eq!(finding["line"], 10);
        world.follow(&finding["help"]);
        world.ask("solve").expect_code(0);
    }
}

#[test]
fn a_suggested_series_is_spelled_so_that_pip_reads_it_too() {
    let releases = "dep 2.0 python=3.11\ndep 2.2.1 python=3.11,3.12";
    let world = World::new("conda", &[("a", "run: [dep]")], releases);
    world.add_to_manifest("pins: {dep: {conda: '=2.0', wheel: '==2.0.*'}}");
    let help = &world.blocker("")["help"];
    assert!(help.as_str().unwrap().ends_with("bump pin dep '==2.2.*'`"), "{help}");
    world.follow(help);
    world.ask("solve").expect_code(0);
}

fn the_fleets_own_package_wins_over_a_published_one(format: &'static str) {
    let broken = ["low", "low-cu12", "low-cu13"]
        .map(|name| format!("{name} 26.10.0 : gone\n{name} 26.10.5 : gone\n"));
    let packages = [("low", "run: [fine]"), ("top", "links: [low], run: [plugin]")];
    let releases = format!(
        "{}fine 1.0\nplugin 1.0 only=conda : low\nplugin 1.0 only=wheel : low-cu13",
        broken.concat()
    );
    World::new(format, &packages, &releases).ask("solve --cuda 13").expect_code(0);
}

fn a_pin_to_another_release_comes_from_the_index(format: &'static str) {
    let published = |needs| {
        ["low", "low-cu12", "low-cu13"].map(|name| format!("{name} 26.8.0 {needs}\n")).concat()
    };
    let world = |releases: &str| {
        let world =
            World::new(format, &[("low", "run: [nowhere]"), ("top", "links: [low]")], releases);
        world.add_to_manifest("pins: {low: {release: '26.08'}}");
        world
    };
    world(&published("")).ask("solve top").expect_code(0);
    assert!(headline(&world(&published(": gone")).blocker("top")).contains("it needs `gone`"));
    assert!(headline(&world("").blocker("top")).starts_with("`low"));
}

fn an_outside_package_may_need_one_of_the_fleets(format: &'static str) {
    let packages = [("low", "run: [intel]"), ("top", "run: [plugin]")];
    let releases =
        "intel 1.0 arch=x86_64\nplugin 1.0 only=conda : low\nplugin 1.0 only=wheel : low-cu13";
    let text = message(&World::new(format, &packages, releases).blocker("top --cuda 13"));
    assert!(
        text.starts_with(
            "`intel` has no wheel for CUDA 13, aarch64\nchain: top → plugin → low → intel"
        ),
        "{text}"
    );
}

fn a_python_or_cuda_that_is_not_supported_yet_can_be_tried(format: &'static str) {
    let world = World::new(
        format,
        &[("a", "run: [dep, kit]")],
        "dep 1.0 python=3.11,3.12\nkit 12.1\nkit 13.1",
    );
    world.add_to_manifest(
        "pins:\n  kit:\n    cuda:\n      12: '>=12,<13'\n      13: '>=13,<14'\n  dep: '>=1'",
    );
    let before = world.read("repos.yaml");
    world.ask("solve").expect_code(0);
    let finding = world.blocker("--python 3.13 --cuda 14");
    assert_eq!(
        headline(&finding),
        "`dep>=1` has no wheel for Python 3.13, CUDA 14, x86_64 and aarch64"
    );
    assert_eq!(finding["line"], 15);
    let notes = world.ask("solve --cuda 14").expect_code(0).findings("not-solved");
    assert_eq!(
        message(&notes[0]),
        "`kit` is solved for any version, since its spec has yet to be chosen"
    );
    assert_eq!(world.read("repos.yaml"), before);
}

fn a_repo_is_solved_only_for_its_own_versions(format: &'static str) {
    let world = World::new(
        format,
        &[("low", "run: [dep]"), ("top", "links: [low]")],
        "dep 1.0 python=3.11",
    );
    world.edit("repos.yaml", "low: {packages", "low: {python: ['3.11'], packages");
    world.ask("solve low").expect_code(0);
    let finding = world.blocker("");
    assert_eq!(
        blocked_cells(&world.ask("solve --cuda 13 --arch x86_64"), "top"),
        ["3.12/13/x86_64"]
    );
    assert!(message(&finding).starts_with("`low"), "{finding}");
    assert!(
        finding["help"].as_str().unwrap().starts_with("the fleet does not build it for"),
        "{finding}"
    );
}

fn a_date_hides_later_releases(format: &'static str) {
    let world =
        World::new(format, &[("a", "run: ['dep >=2']")], "dep 1.0\ndep 2.0 date=2026-05-20");
    world.ask("solve --as-of 2026-05-20").expect_code(0);
    world.blocker("--as-of 2026-05-19");
    world.blocker("--as-of 2026-05-20T11:00Z");
    world.ask("solve --as-of yesterday").expect_code(2);
}

fn a_floor_that_cannot_be_installed_is_a_warning(format: &'static str) {
    let releases = "old 1.0 python=3.9\nold 1.2 python=3.11,3.12\nfine 2.0.1 python=3.11\nfine 3.0 python=3.11,3.12";
    let world = World::new(
        format,
        &[("a", "run: ['old >=1.0', 'fine >=2.0']"), ("b", "links: [a]")],
        releases,
    );
    assert_eq!(world.ask("solve").expect_code(0).rules(), [""; 0]);
    let warnings = world.ask("solve --oldest").expect_code(0).findings("uninstallable-floor");
    let expected = "`old>=1.0` allows 1.0, which cannot be installed as a wheel for Python 3.11, CUDA 12 and 13, x86_64 and aarch64";
    assert_eq!(Vec::from_iter(warnings.iter().map(message)), [expected]);
    world.follow(&warnings[0]["help"]);
    assert_eq!(world.ask("solve --oldest").expect_code(0).rules(), [""; 0]);
}

fn a_waiver_silences_a_blocker_of_its_own_package_only(format: &'static str) {
    let waived = "run: [nowhere], allow: {unsolvable: It is private.}";
    let packages = [("a", waived), ("above", "links: [a]"), ("other", "run: [nowhere]")];
    let world = World::new(format, &packages, "");
    assert_eq!(blocked_cells(&world.ask("solve a above").expect_code(0), "a").len(), 8);
    assert!(message(&world.blocker("")).ends_with("blocks 1 package: other"));
    assert!(!world.recipegen("lint").stdout.contains("unused-waiver"));
}

#[test]
fn conda_has_the_virtual_packages_of_a_supported_machine_with_a_gpu() {
    let releases = "
        gpu 1.0 : __cuda >=12.4; __linux; __unix; __glibc >=2.28; __archspec
        driver 1.0 : __cuda >=13
        modern 1.0 : __glibc >=2.34
        windows 1.0 : __win";
    let world = World::new("conda", &[("a", "run: [gpu, driver, modern, windows]")], releases);
    let headlines: Vec<_> = world.blockers("").iter().map(headline).collect();
    let expected = [
        "`driver` has no wheel for CUDA 12: it needs `__cuda>=13`".to_owned(),
        format!("`modern` has no wheel for {EVERY_CELL}: it needs `__glibc>=2.34`"),
        format!("`windows` has no wheel for {EVERY_CELL}"),
    ];
    assert_eq!(headlines, expected);
}

#[test]
fn conda_takes_builds_for_the_cells_cuda_and_heeds_constraints() {
    let releases = "kernels 1.0 : cuda-version >=12,<13\nuser 1.0 : base <2\nbase 1.0";
    let world = World::new("conda", &[("a", "run: [kernels]")], releases);
    assert_eq!(headline(&world.blocker("")), "`kernels` has no wheel for CUDA 13");
    world.edit(
        "repos.yaml",
        "recipe: recipe",
        "recipe: recipe, constraints: ['base >=2', 'absent >=1']",
    );
    world.ask("solve --cuda 12").expect_code(0);
    world.edit("repos.yaml", "[kernels]", "[user]");
    assert!(headline(&world.blocker("")).starts_with("the constraint `base>=2` and `user` cannot"));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_yanked_release_counts_only_where_it_is_pinned() {
    let releases = "dep 1.0\ndep 2.0 yanked";
    let world = World::new("wheel", &[("a", "run: ['dep >=2']")], releases);
    assert_eq!(
        headline(&world.blocker("")),
        format!("`dep>=2` has only yanked releases, for {EVERY_CELL}")
    );
    world.edit("repos.yaml", ">=2", "==2.0");
    world.ask("solve").expect_code(0);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_source_distribution_does_not_count_and_is_never_built() {
    let world = World::new("wheel", &[("a", "run: [dep]")], "dep 1.0 only=source");
    assert_eq!(headline(&world.blocker("")), format!("`dep` has no wheel for {EVERY_CELL}"));
    assert!(!world.path("simple/dep/was-run").exists());
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_pre_release_is_taken_only_where_pip_takes_it() {
    let releases = "base 1.0\nbase 2.0\njit 1.0 : base <2\njit 1.1b1\nbeta 1.0b1";
    let world = World::new("wheel", &[("a", "run: ['base >=2', beta, 'jit >=1.0']")], releases);
    let text = headline(&world.blocker(""));
    assert!(text.starts_with("`base>=2` and `jit>=1.0` cannot"), "{text}");
    world.edit("repos.yaml", "jit >=1.0", "jit >=1.0b1");
    world.ask("solve").expect_code(0);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_wheel_that_lacks_the_suffix_of_a_fleet_package_is_told_so() {
    let packages = [("low", "run: []"), ("top", "run: [{name: low, suffix: false}]")];
    let finding = World::new("wheel", &packages, "").blocker("--cuda 13");
    assert!(finding["help"].as_str().unwrap().contains("publishes it as `low-cu13`"), "{finding}");
}
