//! What there is to install on each machine, and what stands in for the fleet's packages there.

mod checkout;
mod closure;
mod manifest;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use base::condition::{Cell, Grid, PythonVersion};
use base::finding::{Failure, Finding, suggest, tidy};
use base::requirement::{Format, family};
use base::rules::Rule;
use base::rules::input::USAGE;
use base::rules::solve::NOT_SOLVED;
use base::tree::Tree;
use fleet::model::{Fleet, Package, Repo, Waivers};

use crate::machine::{Machine, Scope};
use crate::need::{Ask, Basis, Need, Subject};

pub use closure::Task;

pub type Needs = Vec<Arc<Need>>;

/// A repo's files, in the state that is to be solved.
pub type Files<'a> = (&'a Repo, &'a dyn Tree);

/// Which packages and environments to solve.
#[derive(Default)]
pub struct Selection {
    /// All of them if empty.
    pub repos: Vec<String>,
    /// By key or by name. Each comes with its own environments. All of them if empty.
    pub packages: Vec<String>,
}

pub struct Catalog<'a> {
    pub(crate) fleet: &'a Fleet,
    pub(crate) scope: &'a Scope,
    pub(crate) offers: BTreeMap<Machine, Offer>,
    left_out: Vec<Finding>,
}

/// What there is for one machine.
#[derive(Default)]
pub(crate) struct Offer {
    /// By the name that others ask for.
    pub stand_ins: IndexMap<(Format, String), StandIn>,
    /// The version of each package that is built only for other machines.
    pub not_built: IndexMap<(Format, String), String>,
    pub subjects: IndexMap<Subject, Needs>,
    /// Specs that no subject has, which only `outdated` looks at.
    pub other_specs: Needs,
    /// The requirements that no subject has, and why.
    left_out: Vec<Finding>,
}

/// A package of the fleet, as it would be built.
pub(crate) struct StandIn {
    pub itself: Arc<Need>,
    pub needs: Needs,
    pub extras: IndexMap<String, Needs>,
}

/// One repo, as it builds for one machine.
#[derive(Clone, Copy)]
struct Build<'a> {
    fleet: &'a Fleet,
    scope: &'a Scope,
    repo: &'a Repo,
    python: PythonVersion,
    cell: Cell,
    /// False on a machine that only other repos support. What was built for it all the same, such
    /// as a library without Python, still stands in there.
    is_supported: bool,
}

impl<'a> Catalog<'a> {
    /// A repo with `checkouts` is read from its files, and any other from the manifest.
    pub fn new(
        fleet: &'a Fleet,
        scope: &'a Scope,
        checkouts: &[Files<'_>],
    ) -> Result<Self, Failure> {
        let machines = scope.machines(fleet);
        let mut offers: BTreeMap<_, _> =
            machines.iter().map(|machine| (*machine, Offer::default())).collect();
        for (machine, offer) in &mut offers {
            for repo in &fleet.repos {
                manifest::add(Build::new(fleet, scope, repo, *machine), offer);
            }
        }
        let mut pythons: Vec<_> = machines.iter().map(|machine| machine.python).collect();
        pythons.dedup();
        for python in pythons {
            for (repo, tree) in checkouts {
                // A condition on Python has an answer only where the files are read for one Python.
                let grid = Grid::new(&scope.toolkits_of(fleet, repo), &[python]);
                let read = checkout::Read::new(fleet, repo, *tree, &grid)?;
                for (machine, offer) in offers.iter_mut().filter(|(own, _)| own.python == python) {
                    read.add(Build::new(fleet, scope, repo, *machine), offer);
                }
            }
        }
        let left_out =
            tidy(offers.values_mut().flat_map(|offer| offer.left_out.drain(..)).collect());
        Ok(Self { fleet, scope, offers, left_out })
    }

    /// Keeps the selected subjects. Every package still stands in for them.
    pub fn select(mut self, selection: &Selection) -> Result<Self, Finding> {
        let mut keys = Vec::new();
        for name in &selection.packages {
            keys.push(self.key_of(name)?);
        }
        let is_in = |names: &[String], name: Option<&String>| {
            names.is_empty() || name.is_some_and(|name| names.contains(name))
        };
        self = self.of_repos(&selection.repos);
        for offer in self.offers.values_mut() {
            offer.subjects.retain(|subject, _| {
                is_in(&keys, subject.package.as_ref().or(Some(&subject.name)))
            });
        }
        self.left_out.retain(|note| {
            is_in(&selection.repos, note.repo.as_ref()) && is_in(&keys, note.package.as_ref())
        });
        if self.subjects().next().is_none() {
            return Err(Finding::new(USAGE, "there is no package to solve")
                .help("check that the packages, `--repo` and `--only` have one in common"));
        }
        Ok(self)
    }

    /// Keeps the subjects of these repos, or of all if none is named.
    pub fn of_repos(mut self, repos: &[String]) -> Self {
        for offer in self.offers.values_mut() {
            offer.subjects.retain(|subject, _| repos.is_empty() || repos.contains(&subject.repo));
        }
        self
    }

    /// Takes each repo off the Pythons and CUDA majors that its files name `after` a change, and
    /// not `before`. The manifest lists those already, but the repo did not support them.
    pub fn without_new_versions(
        mut self,
        before: &[Files<'_>],
        after: &[Files<'_>],
    ) -> Result<Self, Failure> {
        let versions = |(repo, tree): &Files<'_>| {
            checkout::Read::new(self.fleet, repo, *tree, &repo.grid()).map(|read| read.versions())
        };
        for old in before {
            let Some(new) = after.iter().find(|(repo, _)| repo.name == old.0.name) else {
                continue;
            };
            let (was, is) = (versions(old)?, versions(new)?);
            let (pythons, majors) =
                (&is.pythons - &was.pythons, &is.cuda_majors - &was.cuda_majors);
            for (machine, offer) in &mut self.offers {
                if pythons.contains(&machine.python) || majors.contains(&machine.cuda.major) {
                    offer.subjects.retain(|subject, _| subject.repo != old.0.name);
                }
            }
        }
        Ok(self)
    }

    /// The key of the package that a user means, or the name of one that only a checkout has.
    fn key_of(&self, name: &str) -> Result<String, Finding> {
        let known = self.fleet.find_package(name).ok();
        let known = known.or_else(|| self.fleet.by_written_name(Format::Wheel, name));
        let package = known.map(|id| &self.fleet.packages[id]);
        if let Some(package) = package.filter(|package| package.repo.is_some()) {
            return Ok(package.key.clone());
        }
        let packages = || self.subjects().filter(|subject| !subject.is_environment);
        let found = packages().find(|subject| family(&subject.name) == family(name));
        found.map(|subject| subject.name.clone()).ok_or_else(|| {
            let names = indexmap::IndexSet::<_>::from_iter(packages().map(|own| &*own.name));
            Finding::new(USAGE, format!("the fleet builds no package `{name}`"))
                .help(suggest(name, names))
        })
    }

    fn subjects(&self) -> impl Iterator<Item = &Subject> {
        self.offers.values().flat_map(|offer| offer.subjects.keys())
    }

    /// Each subject on each of its machines.
    pub(crate) fn tasks(&self) -> Vec<Task<'_>> {
        let of_offer = self.offers.iter().flat_map(|(machine, offer)| {
            offer.subjects.iter().map(|(subject, needs)| Task::new(*machine, offer, subject, needs))
        });
        of_offer.collect()
    }

    /// Every name that a solver may be asked about.
    pub(crate) fn names(&self, format: Format) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        let mut add = |need: &Need| {
            if need.ask.format == format && !names.contains(&need.ask.name) {
                names.insert(need.ask.name.clone());
            }
        };
        for offer in self.offers.values() {
            let lists =
                offer.stand_ins.values().map(|own| &own.needs).chain(offer.subjects.values());
            lists.flatten().chain(&offer.other_specs).for_each(|need| add(need));
        }
        names
    }

    /// A note for each requirement that no solve has.
    pub fn left_out(&self) -> Vec<Finding> {
        let mut seen = HashSet::new();
        let is_new = |note: &&Finding| {
            seen.insert((note.repo.clone(), note.place.clone(), note.message.clone()))
        };
        Waivers::new(self.fleet).apply(self.left_out.iter().filter(is_new).cloned().collect())
    }

    /// Whether `allow` silences a rule for a subject.
    pub(crate) fn waives(&self, subject: &Subject, rule: &'static Rule) -> bool {
        let finding = subject.claim(Finding::new(rule, ""));
        Waivers::new(self.fleet).apply(vec![finding]).is_empty()
    }

    /// The oldest Python that a subject is solved for.
    pub(crate) fn oldest_python(&self, subject: &Subject) -> Option<PythonVersion> {
        self.scope.pythons_of(self.fleet.repo_named(&subject.repo)?).iter().min().copied()
    }
}

impl<'a> Build<'a> {
    fn new(fleet: &'a Fleet, scope: &'a Scope, repo: &'a Repo, machine: Machine) -> Self {
        let own = scope.cell(fleet, repo, machine);
        let is_supported = own.is_some() && scope.pythons_of(repo).contains(&machine.python);
        let cell = own.unwrap_or(Cell { cuda: machine.cuda, arch: machine.arch });
        Self { fleet, scope, repo, python: machine.python, cell, is_supported }
    }

    /// Whether a package, as it is built for the machines of its repo, also serves this one.
    fn serves(&self, package: Option<&Package>, format: Format) -> bool {
        let Some(package) = package.filter(|_| !self.is_supported) else {
            return self.is_supported;
        };
        let (pythons, toolkits) =
            (self.scope.pythons_of(self.repo), self.scope.toolkits_of(self.fleet, self.repo));
        let (has_python, is_for_one_cuda) = match format {
            Format::Conda => package
                .conda
                .as_ref()
                .map_or((true, true), |conda| (conda.python.is_some(), conda.is_cuda_specific)),
            Format::Wheel => (true, package.wheel.as_ref().is_some_and(|own| own.takes_suffix)),
        };
        let is_for_later_pythons = package.builds() != fleet::matrix::Builds::PerPython
            && pythons.iter().any(|own| *own < self.python);
        (!has_python || is_for_later_pythons || pythons.contains(&self.python))
            && (!is_for_one_cuda || toolkits.contains(&self.cell.cuda))
    }

    fn basis_of_chosen(&self, ask: &Ask) -> Basis {
        let pins = self.fleet.pins_for(Some(self.repo), ask.format, &ask.name, &ask.identity());
        let choices = pins.iter().find_map(|pin| pin.choices[ask.format].as_ref());
        if choices.is_some_and(|choices| choices.len() > 1) {
            Basis::ChosenByMajor
        } else {
            Basis::Chosen
        }
    }

    /// The name under which a wheel is published.
    fn suffixed(&self, name: &str) -> String {
        format!("{name}-cu{}", self.cell.cuda.major)
    }
}

impl Offer {
    /// Adds a package, in the place of any that has its name.
    fn add_package(&mut self, build: &Build<'_>, itself: Need, needs: Needs) {
        let itself = Arc::new(itself);
        if build.is_supported {
            self.subjects.insert(itself.owner.clone(), vec![itself.clone()]);
        }
        let key = (itself.ask.format, itself.ask.name.clone());
        self.stand_ins.insert(key, StandIn { itself, needs, extras: IndexMap::new() });
    }

    /// Says that a need is not solved as it is written. Subjects that share it share the note.
    fn note(&mut self, need: &Need, message: String) {
        let note = Finding::new(NOT_SOLVED, message).help("check by hand that it can be installed");
        self.left_out.push(need.locate(note).origin(None));
    }
}
