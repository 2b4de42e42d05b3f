//! The values that a checkout's other files may repeat: releases, its branch, toolkits and Pythons.

use std::cell::OnceCell;

use base::condition::PythonVersion;
use base::git::Git;
use base::packaging::{MAIN_BRANCH, RELEASE_BRANCH, Release};
use base::text::numbers_in;
use base::tree::Tree;
use fleet::model::{Fleet, Mentioned, Version, is_trial_branch, is_usual_branch};
use formats::VERSION_FILE;
use formats::dependencies::DEPENDENCIES_FILE;
use indexmap::IndexMap;

use super::past::Past;
use crate::lift::{View, commonest};

pub const WORKFLOWS: &str = ".github/workflows";

/// A version series, and what follows `release` or `branch` in a placeholder for it.
pub struct Series {
    pub argument: String,
    pub release: Release,
    /// Whether the checkout is of this series or pins it. If not, its number there means something else.
    pub is_used: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The index of its series.
    Release(usize),
    Branch,
    Cuda(String),
    OldestPython,
    NewestPython,
}

pub struct Values<'a> {
    view: &'a View<'a>,
    git: Option<Git>,
    /// The repo's own comes first, if it has one.
    pub series: Vec<Series>,
    /// The file that names the branch, if any does.
    branch_file: Option<String>,
    /// Each spelling of each value.
    pub spellings: Vec<(String, Kind)>,
    pasts: IndexMap<Kind, OnceCell<Vec<Past>>>,
}

/// The workflow of another repo that a line calls, and the branch that it takes it from.
pub fn called_workflow(line: &str) -> Option<(&str, &str)> {
    let called =
        line.trim().trim_start_matches("- ").strip_prefix("uses:")?.split_whitespace().next()?;
    let (repo, rest) = called.trim_matches(['"', '\'']).split_once(&format!("/{WORKFLOWS}/"))?;
    Some((repo, rest.split_once('@')?.1))
}

pub fn is_branch_file(path: &str) -> bool {
    path == "BRANCH" || path.ends_with("_BRANCH") && !path.contains('/')
}

/// Each branch that a workflow of another repo is called from, with the file that calls it.
pub fn called_branches(tree: &dyn Tree) -> Vec<(String, String)> {
    let mut calls = Vec::new();
    for path in tree.list(WORKFLOWS) {
        let text = tree.scan(&path).unwrap_or_default();
        let refs = text.lines().filter_map(called_workflow).map(|(_, branch)| branch);
        let branches = refs.filter(|name| is_usual_branch(name) || is_trial_branch(name));
        calls.extend(branches.map(|branch| (branch.to_owned(), path.clone())));
    }
    calls
}

/// The branch that a checkout is on, and a file that says so. Trials are made on the main branch.
pub fn stated_branch(tree: &dyn Tree) -> Option<(String, String)> {
    let in_files = tree.list("").into_iter().filter(|path| is_branch_file(path));
    let mut in_files =
        in_files.filter_map(|path| Some((tree.scan(&path)?.trim().to_owned(), path)));
    in_files.find(|(branch, _)| is_usual_branch(branch)).or_else(|| {
        let (usual, trials): (Vec<_>, Vec<_>) =
            called_branches(tree).into_iter().partition(|(branch, _)| is_usual_branch(branch));
        commonest(&usual).or_else(|| Some((MAIN_BRANCH.to_owned(), trials.into_iter().next()?.1)))
    })
}

fn series(fleet: &Fleet, view: &View<'_>) -> Vec<Series> {
    let checkout = view.comparison.checkout;
    let own = checkout.release.as_ref().map(|_| ("", view.comparison.release()));
    let of_fleet =
        fleet.release.as_ref().filter(|_| fleet.repos.len() > 1).map(|release| ("fleet", release));
    let of_packages = fleet.packages.iter().filter_map(|package| {
        let series = package.series.as_ref()?;
        Some((series.owner.as_deref()?, &series.release))
    });
    let of_pins =
        fleet.pins.all.iter().filter_map(|pin| match pin.choices.wheel.as_ref()?.first()? {
            (_, Version::Named(release)) => Some((pin.key.as_str(), release)),
            _ => None,
        });
    let mut all: Vec<Series> = Vec::new();
    for (owner, release) in own.into_iter().chain(of_fleet).chain(of_packages).chain(of_pins) {
        if all.iter().all(|known| known.release.numbers() != release.numbers()) {
            let argument = if owner.is_empty() { String::new() } else { format!(":{owner}") };
            let mut pinned = checkout.sites().filter_map(|(_, site)| site.pinned_release());
            let is_used = ["", "fleet"].contains(&owner)
                || pinned.any(|own| own.numbers() == release.numbers());
            all.push(Series { argument, release: release.clone(), is_used });
        }
    }
    all
}

impl<'a> Values<'a> {
    pub fn of(fleet: &Fleet, view: &'a View<'a>) -> Self {
        let (repo, stated, series) =
            (view.repo(), view.comparison.checkout.versions(), series(fleet, view));
        let branch_file = stated_branch(view.source.tree).map(|(_, path)| path);
        let mut spellings = Vec::new();
        if branch_file.is_some() {
            let branches = series.iter().map(|series| series.release.branch_beside(&repo.branch));
            spellings.extend(
                branches
                    .chain([repo.branch.clone()])
                    .chain(fleet.other_branches.clone())
                    .map(|branch| (branch, Kind::Branch)),
            );
        }
        for (index, Series { release, .. }) in
            series.iter().enumerate().filter(|(_, series)| series.is_used)
        {
            spellings.extend(
                [release.to_string(), release.unpadded()].map(|text| (text, Kind::Release(index))),
            );
        }
        for toolkit in repo.toolkits.iter().filter(|toolkit| stated.toolkits.contains(toolkit)) {
            let dotted = toolkit.to_string();
            spellings.extend(
                [dotted.replace('.', ""), dotted.clone()]
                    .map(|text| (text, Kind::Cuda(dotted.clone()))),
            );
        }
        if repo.pythons.len() > 1 && stated.pythons.contains(&repo.newest_python()) {
            let (oldest, newest) = (repo.oldest_python(), repo.newest_python());
            spellings
                .extend([oldest.to_string(), oldest.tag()].map(|text| (text, Kind::OldestPython)));
            spellings.push((newest.to_string(), Kind::NewestPython));
        }
        let pasts = spellings.iter().map(|(_, kind)| (kind.clone(), OnceCell::new())).collect();
        Self { view, git: view.source.tree.git(), series, branch_file, spellings, pasts }
    }

    /// What a value stands for. `series` is the one that a branch belongs to.
    pub fn mentioned(
        &self,
        kind: &Kind,
        written: &str,
        series: Option<usize>,
        is_padded: bool,
    ) -> (Mentioned, String) {
        let other =
            |index: usize| Some(&self.series[index]).filter(|series| !series.argument.is_empty());
        match kind {
            Kind::Release(index) => {
                let name = if is_padded { "release" } else { "release_pep440" };
                let of_other = other(*index).map(|series| series.release.clone());
                (
                    Mentioned::Release { of_other, is_padded },
                    format!("{name}{}", self.series[*index].argument),
                )
            }
            Kind::Branch => {
                let series = series.and_then(other);
                let of_other = series
                    .map(|series| series.release.branch_beside(&self.view.comparison.fleet.branch));
                (
                    Mentioned::Branch { of_other },
                    format!("branch{}", series.map_or("", |series| &series.argument)),
                )
            }
            Kind::Cuda(_) => (Mentioned::Cuda, "cuda".to_owned()),
            Kind::OldestPython if written.contains('.') => {
                (Mentioned::OldestPython, "python_min".to_owned())
            }
            Kind::OldestPython => (Mentioned::OldestPythonTag, "python_min_tag".to_owned()),
            Kind::NewestPython => (Mentioned::NewestPython, "python_max".to_owned()),
        }
    }

    /// Whether the repo has a series of its own, and has made releases without a release branch.
    pub fn stays_on_main(&self) -> bool {
        let (fleet, own) = (self.view.comparison.fleet, self.view.comparison.release());
        let is_apart =
            fleet.release.as_ref().is_some_and(|release| !release.could_follow(&own.to_string()));
        is_apart
            && self.view.repo().branch == MAIN_BRANCH
            && self.pasts(&Kind::Branch).is_empty()
            && !self.pasts(&Kind::Release(0)).is_empty()
    }

    /// The files before the value last changed. For a release, those before two earlier ones follow.
    pub fn pasts(&self, kind: &Kind) -> &[Past] {
        let of_first_series = Kind::Release(0);
        let kind = if matches!(kind, Kind::Release(_)) { &of_first_series } else { kind };
        let Some(pasts) = self.pasts.get(kind) else { return &[] };
        pasts.get_or_init(|| {
            self.git.as_ref().and_then(|git| self.look_back(git, kind)).unwrap_or_default()
        })
    }

    fn look_back(&self, git: &Git, kind: &Kind) -> Option<Vec<Past>> {
        let (repo, checkout) = (self.view.repo(), self.view.comparison.checkout);
        let lists = if self.view.source.tree.has(DEPENDENCIES_FILE) {
            DEPENDENCIES_FILE
        } else {
            &checkout.pyprojects.first()?.path
        };
        let before_number = |number: String, was_there: bool| {
            let pattern = number.replace('.', "[.]");
            let has_it = move |text: &str| numbers_in(text).any(|range| text[range] == number);
            Past::before(git, lists, &pattern, move |text| has_it(text) == was_there)
                .take(1)
                .collect()
        };
        Some(match kind {
            Kind::Release(_) => {
                let now = checkout.release.as_ref()?;
                let is_earlier = |text: &str| {
                    Release::parse(text).is_some_and(|old| old.numbers() < now.numbers())
                };
                let needed = if now.is_calendar() && now.is_padded().is_none() { 3 } else { 1 };
                Past::before(git, VERSION_FILE, ".", is_earlier).take(needed).collect()
            }
            Kind::Branch => {
                let was_released = repo.branch == MAIN_BRANCH;
                let is_earlier = |text: &str| text.contains(RELEASE_BRANCH) == was_released;
                let is_earlier = |text: &str| {
                    let calls: String = text
                        .lines()
                        .filter_map(called_workflow)
                        .map(|(_, branch)| branch)
                        .collect();
                    is_earlier(if calls.is_empty() { text } else { &calls })
                };
                Past::before(git, self.branch_file.as_ref()?, RELEASE_BRANCH, is_earlier)
                    .take(1)
                    .collect()
            }
            Kind::Cuda(toolkit) => before_number(toolkit.clone(), false),
            Kind::NewestPython => before_number(repo.newest_python().to_string(), false),
            Kind::OldestPython => {
                let oldest = repo.oldest_python();
                before_number(
                    PythonVersion { minor: oldest.minor.checked_sub(1)?, ..oldest }.to_string(),
                    true,
                )
            }
        })
    }
}
