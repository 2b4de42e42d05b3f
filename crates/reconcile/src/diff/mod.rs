//! What a change to the manifest means, and what it does to the rendered files.

mod facts;
pub mod markdown;
mod summary;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use base::change::Change;
use base::finding::{Failure, Finding};
use base::requirement::Format;
use fleet::model::{Fleet, Package};

use crate::plan::{self, Options};
use facts::Facts;

pub struct Difference {
    /// Changes to the settings of the whole fleet.
    pub fleet: Vec<String>,
    pub repos: Vec<RepoChange>,
    pub packages: Vec<PackageChange>,
    /// Changes to the CI matrices.
    pub matrix: Vec<String>,
    pub gained: Vec<Finding>,
    pub lost: Vec<Finding>,
    /// The patches of checkouts. Without any, the changes from the old `--out` rendering to the new.
    pub files: Vec<Change>,
    /// With checkouts: the edits of the manifest that reach none of their files.
    pub idle: Option<Vec<String>>,
    /// With checkouts: the steps and notes that go with their patches.
    pub steps: Vec<Finding>,
}

#[derive(Serialize)]
pub struct RepoChange {
    pub repo: String,
    pub changes: Vec<String>,
}

#[derive(Serialize)]
pub struct PackageChange {
    pub package: String,
    /// `None` for an external package.
    pub repo: Option<String>,
    pub changes: Vec<String>,
    /// The packages that link it at any depth, if the way that it links has changed.
    pub affects: Vec<String>,
}

const ADDED: &str = "added";
const REMOVED: &str = "removed";

impl Difference {
    pub fn new(old: &Fleet, new: &Fleet, options: &Options<'_>) -> Result<Self, Failure> {
        let files = files(old, new, options)?;
        let (before, after) = (lint::fleet(old), lint::fleet(new));
        let is_first = old.repos.is_empty() && old.packages.is_empty();
        Ok(Self {
            fleet: if is_first {
                Vec::new()
            } else {
                Facts::of_fleet(new).changes_since(&Facts::of_fleet(old))
            },
            repos: repos(old, new),
            packages: packages(old, new, &files),
            matrix: new.matrix.changes_since(&old.matrix),
            gained: only_in(&after, &before),
            lost: only_in(&before, &after),
            files,
            idle: None,
            steps: Vec::new(),
        })
    }
}

/// A file's part of the rendered diff, with the path that `render --out` gives it.
pub fn file_diff(change: &Change) -> String {
    change.diff(&change.repo)
}

/// Plans the new rendering over the old, as `render` would over an earlier `out` folder.
fn files(old: &Fleet, new: &Fleet, options: &Options<'_>) -> Result<Vec<Change>, Failure> {
    let mut trees = BTreeMap::new();
    for repo in &old.repos {
        let set = plan::standalone(old, repo, &BTreeMap::new(), options)?;
        let texts = set.changes.into_iter().filter_map(|change| Some((change.path, change.after?)));
        trees.insert(&repo.name, texts.collect::<BTreeMap<_, _>>());
    }
    let mut changes = Vec::new();
    for repo in &new.repos {
        let tree = trees.remove(&repo.name).unwrap_or_default();
        changes.extend(plan::standalone(new, repo, &tree, options)?.changes);
    }
    changes.extend(trees.iter().flat_map(|(name, tree)| plan::leftovers(name, tree, &[], options)));
    Ok(changes)
}

fn repos(old: &Fleet, new: &Fleet) -> Vec<RepoChange> {
    let mut former: BTreeMap<_, _> = old.repos.iter().map(|repo| (&repo.name, repo)).collect();
    let mut repos = Vec::new();
    for repo in &new.repos {
        let changes = former.remove(&repo.name).map_or(vec![ADDED.to_owned()], |before| {
            Facts::of_repo(new, repo).changes_since(&Facts::of_repo(old, before))
        });
        repos.push(RepoChange { repo: repo.name.clone(), changes });
    }
    let removal =
        |name: &String| RepoChange { repo: name.clone(), changes: vec![REMOVED.to_owned()] };
    repos.extend(former.into_keys().map(removal));
    repos.retain(|repo| !repo.changes.is_empty());
    repos
}

fn packages(old: &Fleet, new: &Fleet, files: &[Change]) -> Vec<PackageChange> {
    let dependents = Format::ALL.map(|format| new.dependents(format));
    let entry = |fleet: &Fleet, package: &Package, changes| PackageChange {
        package: package.key.clone(),
        repo: fleet.repo_of(package).map(|repo| repo.name.clone()),
        changes,
        affects: Vec::new(),
    };
    let mut packages = Vec::new();
    for package in &new.packages {
        let Some(before) = old.by_key(&package.key).map(|id| &old.packages[id]) else {
            packages.push(entry(new, package, vec![ADDED.to_owned()]));
            continue;
        };
        let changes = |facts: fn(&Fleet, &Package) -> Facts| {
            facts(new, package).changes_since(&facts(old, before))
        };
        let mut change = entry(new, package, changes(Facts::of_package));
        if !change.changes.is_empty() && !changes(Facts::of_linkage).is_empty() {
            let above =
                dependents.iter().flat_map(|graph| graph.at_and_above([package.id]).skip(1));
            let above: BTreeSet<_> = above.collect();
            change.affects = above.into_iter().map(|id| new.packages[id].key.clone()).collect();
        }
        packages.push(change);
    }
    let gone = old.packages.iter().filter(|package| new.by_key(&package.key).is_none());
    packages.extend(gone.map(|package| entry(old, package, vec![REMOVED.to_owned()])));
    packages.retain(|package| !package.changes.is_empty());

    // A setting that has no phrase, such as a summary or a script, still shows in the files.
    let explained: HashSet<_> = packages.iter().map(|change| change.package.clone()).collect();
    let moved = repos(old, new);
    let is_explained = |file: &&Change| {
        file.packages.iter().any(|key| explained.contains(key))
            || moved.iter().any(|change| change.repo == file.repo)
    };
    let unexplained =
        files.iter().filter(|file| !is_explained(file)).flat_map(|file| &file.packages);
    for id in unexplained.filter_map(|key| new.by_key(key)).collect::<BTreeSet<_>>() {
        packages.push(entry(new, &new.packages[id], vec!["its rendered files change".to_owned()]));
    }
    // The causes come before what follows from them.
    packages.sort_by_key(|package| package.affects.is_empty());
    packages
}

/// The findings of `these` that `those` lack, wherever in the manifest each is.
fn only_in(these: &[Finding], those: &[Finding]) -> Vec<Finding> {
    let identity =
        |finding: &Finding| (finding.rule.id, finding.package.clone(), finding.message.clone());
    let known: HashSet<_> = those.iter().map(identity).collect();
    these.iter().filter(|finding| !known.contains(&identity(finding))).cloned().collect()
}
