//! Lifts what checkouts say into the manifest's data. `import` and `sync` share this.

pub mod blocks;
pub mod elsewhere;
mod entries;
mod exceptions;
pub mod specs;
pub mod unused;
pub mod versions;

use std::collections::HashSet;

use indexmap::IndexSet;

use base::finding::{Failure, Finding, Position, list};
use base::tree::Tree;
use fleet::model::{Fleet, Package, Repo};
use formats::{Checkout, Selection};
use reconcile::drift::{Comparison, Drift, Start, Topic};
use reconcile::plan::{Options, Planner, left_out};

use crate::edit::{Data, KeyPath, Resolved, alterations, key_path};

/// A checkout that is lifted from.
pub struct Source<'a> {
    pub repo: String,
    pub tree: &'a dyn Tree,
    /// Its drifts that are changes of the manifest which it has yet to get.
    pub behind: HashSet<Topic>,
    /// Its drifts that are older than the manifest's history.
    pub undecided: HashSet<Topic>,
}

/// A checkout beside the manifest as it now is.
pub struct View<'a> {
    pub source: &'a Source<'a>,
    pub planner: &'a Planner<'a>,
    pub comparison: Comparison<'a>,
    pub drifts: Vec<Drift>,
    /// False if a sparse checkout leaves out a file that matters.
    pub is_whole: bool,
}

/// What one look at all checkouts has to go by.
pub struct Round<'a> {
    pub resolved: &'a Resolved,
    pub views: Vec<View<'a>>,
    /// Whether a checkout's value becomes the fleet's, even where other repos use that too.
    pub is_for_fleet: bool,
    set_for_fleet: &'a [KeyPath],
}

/// Reads checkouts for one version of the data after another, and again only where it must.
pub struct Lifter<'a> {
    pub sources: &'a [Source<'a>],
    pub options: &'a Options<'a>,
    pub is_for_fleet: bool,
    /// The keys that one checkout has set for the whole fleet, and that the others must not undo.
    pub set_for_fleet: Vec<KeyPath>,
    read: Vec<Option<(Selection, Checkout)>>,
}

impl<'a> Lifter<'a> {
    pub fn new(sources: &'a [Source<'a>], options: &'a Options<'a>, is_for_fleet: bool) -> Self {
        Self {
            sources,
            options,
            is_for_fleet,
            set_for_fleet: Vec::new(),
            read: sources.iter().map(|_| None).collect(),
        }
    }

    pub fn look<T>(
        &mut self,
        resolved: &Resolved,
        work: impl FnOnce(&Round<'_>) -> T,
    ) -> Result<T, Failure> {
        let fleet = &resolved.fleet;
        let mut planners = Vec::new();
        for (source, read) in self.sources.iter().zip(&mut self.read) {
            let Some(repo) = fleet.repo_named(&source.repo) else { continue };
            let in_repo = |Failure(faults)| {
                Failure(faults.into_iter().map(|fault: Finding| fault.repo(&repo.name)).collect())
            };
            let planner = Planner::new(fleet, repo, source.tree, self.options)
                .map_err(|fault| in_repo(fault.into()))?;
            let (selection, grid) = (planner.whole_selection(), repo.grid());
            if read
                .as_ref()
                .is_none_or(|(old, checkout)| *old != selection || checkout.grid != grid)
            {
                let checkout = Checkout::read(source.tree, &selection, &grid).map_err(in_repo)?;
                *read = Some((selection, checkout));
            }
            planners.extend(read.as_ref().map(|(_, checkout)| (source, planner, checkout)));
        }
        let views = planners.iter().map(|(source, planner, checkout)| {
            let comparison = Comparison::new(planner.job(), source.tree, checkout);
            let drifts = comparison.find(&Start::of(checkout), &[]).drifts;
            View {
                source,
                planner,
                comparison,
                is_whole: left_out::files(fleet, planner.repo, source.tree).is_empty(),
                drifts: drifts.into_iter().filter(Drift::is_difference).collect(),
            }
        });
        Ok(work(&Round {
            resolved,
            views: views.collect(),
            is_for_fleet: self.is_for_fleet,
            set_for_fleet: &self.set_for_fleet,
        }))
    }
}

impl<'a> View<'a> {
    pub fn repo(&self) -> &'a Repo {
        self.comparison.repo
    }

    pub fn path(&self) -> KeyPath {
        key_path(["repos", &self.repo().name])
    }

    pub fn package_path(&self, package: &Package) -> KeyPath {
        key_path(["repos", &self.repo().name, "packages", &package.key])
    }

    pub fn is_behind(&self, drift: &Drift) -> bool {
        self.source.behind.contains(&drift.topic())
    }

    /// The drifts that are the checkout's own edits.
    pub fn edits(&self) -> impl Iterator<Item = &Drift> {
        self.drifts.iter().filter(|drift| !self.is_behind(drift))
    }
}

impl<'a> Round<'a> {
    pub fn fleet(&self) -> &'a Fleet {
        &self.resolved.fleet
    }

    pub fn is_set_for_fleet(&self, origin: Option<Position>) -> bool {
        let path = origin.and_then(|at| self.resolved.path_at(at));
        path.is_some_and(|path| {
            self.set_for_fleet.iter().any(|set| set.starts_with(path) || path.starts_with(set))
        })
    }

    /// The repos that build something, and have no checkout here, or one that leaves files out.
    pub fn unseen(&self) -> impl Iterator<Item = &'a Repo> {
        let is_seen = |repo: &Repo| {
            self.views.iter().any(|view| view.repo().name == repo.name && view.is_whole)
        };
        self.fleet().repos.iter().filter(move |repo| !repo.packages.is_empty() && !is_seen(repo))
    }

    /// Where a repo's own settings go. In a fleet of one repo, that is the top of the manifest.
    pub fn home(&self, view: &View<'_>) -> KeyPath {
        if self.views.len() == 1 && self.unseen().all(|repo| repo.name == view.repo().name) {
            Vec::new()
        } else {
            view.path()
        }
    }
}

/// Sets a value, or removes it and the mappings that it leaves empty if it is null.
fn put(data: &mut Data, path: &[String], value: serde_json::Value) {
    if value.is_null() { _ = data.remove(path, 1) } else { data.set(path, value) }
}

/// The most common item; of equally common ones, the last.
pub fn commonest<T: PartialEq + Clone>(items: &[T]) -> Option<T> {
    items.iter().max_by_key(|item| items.iter().filter(|other| other == item).count()).cloned()
}

pub fn changed_keys(before: &Data, after: &Data) -> IndexSet<KeyPath> {
    alterations(before, after).into_iter().map(|altered| altered.path).collect()
}

/// Says that `command` has found no value for `keys` that stays.
pub fn gave_up(command: &str, keys: &IndexSet<KeyPath>) -> String {
    let keys = list(keys.iter().map(|path| path.join(".")), 8);
    format!("`{command}` gave up on {keys}: each value that it tried called for another")
}

/// The error for two checkouts that both want to set the fleet's value.
pub fn contradiction(what: &str, one: &View<'_>, other: &View<'_>) -> Finding {
    let message = format!(
        "{} and {} have both changed {what}, in different ways",
        one.repo().name,
        other.repo().name
    );
    Finding::new(base::rules::input::CONFLICT, message)
        .help("choose one with `--repo`, or leave out `--fleet` so that each keeps its own")
}
