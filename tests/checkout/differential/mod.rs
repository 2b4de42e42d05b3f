//! Random checkouts are rendered under random manifests, and the real consumers say what the files
//! meant before and after. In every cell the result is what the manifest asks and nothing else has
//! moved, or a finding names the place.
//!
//! `DIFFERENTIAL_SEED` is the seed of the first case, and `DIFFERENTIAL_CASES` their number. A
//! failure prints its case's seed.

pub mod dice;
mod judge;
mod lists;
mod recipes;
mod wishes;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use dice::Dice;
use judge::Meaning;
use serde_json::Value;
use wishes::Wishes;

use crate::common::{Output, Sandbox, project, run, tool};

pub struct Checkout {
    files: BTreeMap<String, String>,
    packages: Vec<&'static str>,
    /// For each entry of `files` in `dependencies.yaml`, the wheels that share a group with it.
    shared_with: BTreeMap<&'static str, Vec<&'static str>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Consumer {
    RattlerBuild,
    CondaBuild,
    Generator,
}

struct Case {
    seed: u64,
    checkout: Checkout,
    wishes: Wishes,
    /// It holds the checkout twice: `demo` is rendered, and `before` is not.
    sandbox: Sandbox,
}

impl Case {
    fn new(consumer: Consumer, seed: u64) -> Self {
        let dice = &mut Dice::new(seed);
        let checkout = match consumer {
            Consumer::Generator => lists::random(dice),
            _ => recipes::random(dice, consumer == Consumer::CondaBuild),
        };
        let wishes = Wishes::random(dice, &checkout.packages, consumer == Consumer::Generator);
        let sandbox = Sandbox::with_manifest(&wishes.manifest());
        for (path, text) in &checkout.files {
            sandbox.write(&format!("before/{path}"), text);
            sandbox.write(&format!("demo/{path}"), text);
        }
        Self { seed, checkout, wishes, sandbox }
    }

    fn run(&self, command: &str) -> Output {
        self.sandbox.recipegen(&format!("{command} --checkout demo --format json"))
    }

    /// All that it takes to understand a failure.
    fn report(&self, problem: &str) -> String {
        let mut diff = self.sandbox.command("diff");
        let diff = run(diff.args(["--recursive", "--unified=200", "before", "demo"])).stdout;
        let unchanged = self.checkout.files.iter().filter(|(path, text)| {
            path.ends_with(".yaml") && self.sandbox.read(&format!("demo/{path}")) == **text
        });
        let unchanged: String = unchanged.map(|(path, text)| format!("{path}:\n{text}")).collect();
        format!("seed {}: {problem}\n{}{diff}{unchanged}", self.seed, self.wishes.manifest())
    }

    /// What is wrong with a render, if anything is. Otherwise whether it did all that was asked.
    fn verdict(&self, render: &Output, before: &Meaning, after: &Meaning) -> Result<bool, String> {
        if let Some(error) = before.error.as_ref().or(after.error.as_ref()) {
            let when = if before.error.is_some() { "before" } else { "after" };
            return Err(format!("the consumer fails {when} the render: {error}"));
        }
        let foreign = |folder| {
            let files = self.sandbox.files(folder);
            files.values().map(|text| text.matches(recipes::FOREIGN_SPEC).count()).sum::<usize>()
        };
        if foreign("before") != foreign("demo") {
            return Err("an entry for another platform was edited".to_owned());
        }
        if !after.unused_anchors.is_subset(&before.unused_anchors) {
            return Err(format!("one of the anchors {:?} is left unused", after.unused_anchors));
        }
        let findings = render.json()["findings"].as_array().unwrap().clone();
        if render.stdout.contains("the edit would also") {
            return Err(format!("the patcher made an edit that its check stopped: {render:?}"));
        }
        let names_it = |fault: &judge::Fault| {
            findings.iter().any(|finding| {
                let is_telling = ["manual-step", "unreadable-entry", "unpatchable"];
                is_telling.iter().any(|rule| finding["rule"] == *rule)
                    && finding["line"].is_number()
                    && finding["message"].as_str().unwrap().to_lowercase().contains(&fault.name)
                    && fault.package.as_ref().is_none_or(|key| finding["package"] == **key)
            })
        };
        // A refusal writes nothing, and names only what it could not do.
        let is_refused =
            render.code == Some(2) && render.rules().iter().all(|rule| rule == "unpatchable");
        let faults = judge::faults(&self.checkout, &self.wishes, before, after);
        let is_excused =
            |fault: &&judge::Fault| fault.is_omission && (is_refused || names_it(fault));
        match faults.iter().find(|fault| !is_excused(fault)) {
            Some(fault) => Err(format!("{}\n{}", fault.message, Value::from(findings))),
            None if render.code != Some(0) && !is_refused => Err(format!("{render:?}")),
            None => Ok(faults.is_empty()),
        }
    }
}

fn seeds(count: u64) -> std::ops::Range<u64> {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse().expect("a whole number"));
    let first = setting("DIFFERENTIAL_SEED").unwrap_or(0);
    first..first + setting("DIFFERENTIAL_CASES").unwrap_or(count)
}

/// What each case's files meant before and after, from one Python process.
fn meanings(consumer: Consumer, cases: &[Case]) -> Vec<Meaning> {
    let rattler_build = tool("conda/bin/rattler-build");
    let (python, name) = match consumer {
        Consumer::RattlerBuild => ("conda/bin/python", rattler_build.as_os_str()),
        Consumer::CondaBuild => ("conda/bin/python", OsStr::new("conda-build")),
        Consumer::Generator => ("venv/bin/python", OsStr::new("generator")),
    };
    let scratch = Sandbox::new();
    let mut command = scratch.command(tool(python));
    command.arg("-Wignore").arg(project("tests/checkout/differential/meaning.py")).arg(name);
    command.args(
        cases.iter().flat_map(|case| ["before", "demo"].map(|folder| case.sandbox.path(folder))),
    );
    command.env("CONDA_BLD_PATH", scratch.path("conda-bld")).env_remove("FLAVOR");
    let printed = run(&mut command).expect_code(0).stdout;
    printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn agrees_with(consumer: Consumer, count: u64) {
    const BATCH: usize = 50;
    let seeds: Vec<_> = seeds(count).collect();
    let (mut failures, mut patched, mut complete, mut refused) = (0, 0, 0, 0);
    for batch in seeds.chunks(BATCH) {
        let cases: Vec<_> = batch.iter().map(|seed| Case::new(consumer, *seed)).collect();
        let renders: Vec<_> = cases.iter().map(|case| case.run("render")).collect();
        let meanings = meanings(consumer, &cases);
        assert_eq!(meanings.len(), 2 * cases.len());
        for ((case, render), pair) in cases.iter().zip(&renders).zip(meanings.chunks(2)) {
            patched += usize::from(case.sandbox.files("before") != case.sandbox.files("demo"));
            if render.code == Some(2) {
                refused += 1;
                println!(
                    "refused, seed {}: {}",
                    case.seed,
                    render.json()["findings"][0]["message"]
                );
            }
            match case.verdict(render, &pair[0], &pair[1]) {
                Ok(is_complete) => complete += usize::from(is_complete),
                Err(problem) => {
                    failures += 1;
                    println!("{}", case.report(&problem));
                }
            }
        }
    }
    let all = seeds.len();
    println!(
        "{consumer:?}: {all} cases, {patched} patched, {complete} complete, {refused} refused"
    );
    assert_eq!(failures, 0);
    // A tool that left every case to a person would have no failure either.
    assert!(all < count as usize || 3 * patched >= all && 3 * complete >= all);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn rattler_build_reads_what_the_manifest_asks() {
    agrees_with(Consumer::RattlerBuild, 30);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn conda_build_reads_what_the_manifest_asks() {
    agrees_with(Consumer::CondaBuild, 6);
}

#[test]
#[ignore = "needs scripts/provision.py"]
fn the_generator_reads_what_the_manifest_asks() {
    agrees_with(Consumer::Generator, 80);
}

/// `lint` reports drift exactly when `render --check` has a change or a step, before a render and
/// after it. After it there is no change left, and both name the same steps.
#[test]
fn lint_and_render_check_give_one_answer() {
    let drift = |output: &Output| -> BTreeSet<String> {
        let rules = ["manifest-drift", "wheel-dependency", "manual-step"];
        let findings = rules.iter().flat_map(|rule| output.findings(rule));
        findings.map(|one| format!("{}:{} {}", one["file"], one["line"], one["message"])).collect()
    };
    let consumers = [Consumer::RattlerBuild, Consumer::CondaBuild, Consumer::Generator];
    for seed in seeds(60) {
        let case = Case::new(consumers[seed as usize % 3], seed);
        let (check, found) = (case.run("render --check"), drift(&case.run("lint")));
        let is_clean = check.code == Some(0) && drift(&check).is_empty();
        assert_eq!(found.is_empty(), is_clean, "{}", case.report(&format!("{found:?} {check:?}")));
        if check.code != Some(2) {
            case.run("render").expect_code(0);
            let (check, found) = (case.run("render --check"), drift(&case.run("lint")));
            assert_eq!(check.code, Some(0), "{}", case.report(&format!("{check:?}")));
            assert_eq!(found, drift(&check), "{}", case.report("the steps differ"));
        }
    }
}
