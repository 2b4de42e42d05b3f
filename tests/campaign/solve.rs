//! `pr open --solve`: a pull request that makes something unsolvable is a draft.

use crate::common::{Output, project, run};
use crate::operator::rows;
use crate::stand_in::StandIn;

const MANIFEST: &str = r#"
schema: 1
manage: [pins, python]
release: "26.10"
python: ["3.11", "3.12"]
indexes: [simple]
defaults: {kind: extension, wheel: {suffix: false}}
pins: {dep: ">=1", fine: ">=1"}
repos:
  low: {github: acme/low, packages: {low: {run: [dep, fine], wheel: {path: .}}}}
  mid: {github: acme/mid, packages: {mid: {run: [fine, nowhere], wheel: {path: .}}}}
"#;

const RELEASES: &str = "dep 1.0 python=3.11,3.12\ndep 2.0 python=3.12\nfine 1.0\nfine 2.0";

/// `mid` cannot be installed from the start.
fn forge() -> StandIn {
    let forge = StandIn::unpaced();
    forge.sandbox.write("repos.yaml", MANIFEST);
    forge.sandbox.write("releases.txt", RELEASES);
    run(forge.command(project("scripts/local_index.py")).args(["releases.txt", "."]))
        .expect_code(0);
    for (name, needs) in [("low", r#""dep>=1", "fine>=1""#), ("mid", r#""fine>=1", "nowhere""#)] {
        let classifiers =
            ["3.11", "3.12"].map(|own| format!("Programming Language :: Python :: {own}"));
        let text = format!(
            "[project]\nname = \"{name}\"\nclassifiers = {classifiers:?}\ndependencies = [{needs}]\n"
        );
        forge.push_file(&forge.url(&format!("acme/{name}")), "main", "pyproject.toml", &text);
    }
    forge
}

fn open(forge: &StandIn, bump: &str) -> Output {
    forge.sandbox.recipegen(&format!("bump {bump}")).expect_code(0);
    let path =
        format!("{}:{}", project(".tools/venv/bin").display(), std::env::var("PATH").unwrap());
    run(forge.pr_command("open --only wheels --solve --execute --format json").env("PATH", path))
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn only_the_pull_request_that_brings_a_blocker_is_a_draft() {
    let forge = forge();
    forge.sandbox.recipegen("bump pin fine --floor 2").expect_code(0);
    let output = open(&forge, "pin dep --floor 2").expect_code(0);
    assert_eq!(rows(&output, "action draft"), ["low create true", "mid create false"]);
    let step = "`pyproject.toml:4`: after this change, `dep>=2` has no wheel for Python 3.11; chain: low → dep";
    assert!(forge.body(0).contains(step), "{}", forge.body(0));
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn a_python_that_the_base_branch_lacks_is_new_without_since() {
    let output = open(&forge(), "python --add 3.13").expect_code(0);
    assert_eq!(rows(&output, "action draft"), ["low create true", "mid create false"]);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn nothing_is_opened_if_the_index_gives_no_answer() {
    let forge = forge();
    forge.sandbox.edit("repos.yaml", "[simple]", "[missing]");
    assert_eq!(open(&forge, "pin dep --floor 2").expect_code(2).rules(), ["solver"]);
    assert_eq!(forge.writes(), [""; 0]);
}
