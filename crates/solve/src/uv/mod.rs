//! Wheels, solved by running `uv pip compile` for another machine.

mod output;
mod program;
mod stand_ins;

use std::collections::{BTreeSet, HashSet};
use std::str::FromStr;
use std::sync::{Mutex, OnceLock, PoisonError};

use jiff::Timestamp;

use base::finding::Finding;
use base::requirement::{Format, Spec};
use base::rules::input::IO;

use crate::catalog::Catalog;
use crate::machine::{GLIBC, Machine};
use crate::need::{Ask, Kind};
use crate::solver::{Absence, Asks, End, Outcome, Picked, Solution, Solver};
use crate::sources::Sources;

use program::Question;
pub use program::Uv;
use stand_ins::StandIns;

pub struct Wheels<'a> {
    catalog: &'a Catalog<'a>,
    sources: &'a Sources,
    as_of: Option<Timestamp>,
    stand_ins: OnceLock<Result<StandIns, Finding>>,
    /// The packages whose pages uv has fetched in this run.
    fetched: Mutex<HashSet<String>>,
}

impl<'a> Wheels<'a> {
    pub fn new(catalog: &'a Catalog<'a>, sources: &'a Sources, as_of: Option<Timestamp>) -> Self {
        Self { catalog, sources, as_of, stand_ins: OnceLock::new(), fetched: Mutex::default() }
    }

    /// Many mirrors tell uv nothing about caching, and it then fetches every page for every solve.
    /// So it is first asked to work from its cache. A solution from there counts once all the pages
    /// that it rests on have been fetched in this run. A failure never counts.
    fn compile(
        &self,
        machine: Machine,
        asks: &Asks,
        options: &[String],
    ) -> Result<Outcome, Finding> {
        const MOST_REFRESHES: usize = 3;
        let (uv, question) = (self.sources.uv()?, self.question(machine, asks, options)?);
        if question.required.is_empty() {
            return Ok(Ok(Solution::new()));
        }
        let fetched = || self.fetched.lock().unwrap_or_else(PoisonError::into_inner);
        for _ in 0..MOST_REFRESHES {
            let Some((solution, pages)) = uv.compile_from_cache(&question) else { break };
            let stale = pages.iter().filter(|name| !fetched().contains(*name));
            let stale: Asks =
                stale.map(|name| Ask::new(Format::Wheel, name, &Spec::default())).collect();
            if stale.is_empty() {
                return Ok(Ok(solution));
            }
            if uv.compile(&self.question(machine, &stale, &["--no-deps".to_owned()])?)?.is_err() {
                break;
            }
            fetched().extend(stale.into_iter().map(|ask| ask.name));
        }
        let outcome = uv.compile(&question)?;
        fetched().extend(outcome.iter().flat_map(Solution::keys).cloned());
        Ok(outcome)
    }

    fn question(
        &self,
        machine: Machine,
        asks: &Asks,
        options: &[String],
    ) -> Result<Question, Finding> {
        let stand_ins = self.stand_ins.get_or_init(|| StandIns::write(self.catalog));
        let stand_ins = stand_ins.as_ref().map_err(Finding::clone)?;
        let mut question = Question { options: options.to_vec(), ..Question::default() };
        for ask in asks {
            match ask.kind {
                Kind::Required => question.required += &format!("{ask}\n"),
                Kind::Constraint => question.constraints += &format!("{ask}\n"),
                // Among links it would lose to a published wheel of the same version.
                Kind::StandIn => {
                    question.constraints +=
                        &format!("{} @ {}\n", ask.name, stand_ins.url(ask, machine.python));
                }
            }
        }
        question.options.extend([
            format!("--python-version={}", machine.python),
            format!("--python-platform={}-manylinux_{}_{}", machine.arch, GLIBC.0, GLIBC.1),
            format!("--find-links={}", stand_ins.folder_url()),
        ]);
        question.options.extend(self.as_of.map(|time| format!("--exclude-newer={time}")));
        Ok(question)
    }

    /// The packages that uv took as pre-releases only to get out of a conflict. pip takes one only
    /// where a spec names a pre-release, or no final release fits the spec.
    fn needless_prereleases(
        &self,
        machine: Machine,
        asks: &Asks,
        solution: &Solution,
    ) -> Result<BTreeSet<String>, Finding> {
        let mut needless = BTreeSet::new();
        for ask in asks.iter().filter(|ask| ask.kind == Kind::Required) {
            let mut same = asks.iter().filter(|other| other.name == ask.name).map(Ask::spec);
            if solution.get(&ask.name).is_some_and(|own| is_prerelease(&own.version))
                && !same.any(|spec| spec.clauses().any(|clause| is_prerelease(&clause.version)))
                && self.pick(machine, ask, End::Newest)?.is_ok_and(|best| !is_prerelease(&best))
            {
                needless.insert(ask.name.clone());
            }
        }
        Ok(needless)
    }
}

/// A temporary file for uv could not be written.
fn scratch_fault(error: std::io::Error) -> Finding {
    Finding::new(IO, error.to_string()).help("check TMPDIR")
}

pub fn is_prerelease(version: &str) -> bool {
    pep440_rs::Version::from_str(version).is_ok_and(|version| version.any_prerelease())
}

impl Solver for Wheels<'_> {
    fn solve(&self, machine: Machine, asks: &Asks) -> Result<Outcome, Finding> {
        let mut options = vec!["--resolution=highest".to_owned()];
        // Each round rules out the pre-releases of at least one more name.
        for _ in 0..asks.len() {
            let outcome = self.compile(machine, asks, &options)?;
            let Ok(solution) = &outcome else { return Ok(outcome) };
            let needless = self.needless_prereleases(machine, asks, solution)?;
            if needless.is_empty() {
                return Ok(outcome);
            }
            options.extend(
                needless.iter().map(|name| format!("--prerelease-package={name}=disallow")),
            );
        }
        self.compile(machine, asks, &options)
    }

    fn pick(&self, machine: Machine, ask: &Ask, end: End) -> Result<Picked, Finding> {
        let resolution = if end == End::Oldest { "lowest-direct" } else { "highest" };
        let options = ["--no-deps".to_owned(), format!("--resolution={resolution}")];
        let alone = Ask { kind: Kind::Required, extras: Vec::new(), ..ask.clone() };
        Ok(match self.compile(machine, &Asks::from([alone]), &options)? {
            Ok(mut solution) => {
                solution.remove(&ask.name).map(|own| own.version).ok_or(Absence::NoBuild(None))
            }
            Err(refusal) => Err(output::absence(&refusal.explanation)),
        })
    }
}
