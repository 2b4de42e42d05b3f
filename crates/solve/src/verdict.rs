//! `solve`, and the same for a change: what it makes unsolvable.

use std::collections::{BTreeSet, HashMap, HashSet};

use base::finding::Finding;
use base::rules::solve::UNSOLVABLE;

use crate::blockers::{Blocker, Settled, settle};
use crate::catalog::{Catalog, Task};
use crate::explain::explain;
use crate::floors;
use crate::machine::Machine;
use crate::need::{Ask, Subject};
use crate::solver::Solvers;
use crate::sources::Sources;
use crate::table::{Row, rows};

/// What can be installed.
pub struct Verdict<'a> {
    catalog: &'a Catalog<'a>,
    solvers: Solvers<'a>,
    settled: Vec<Settled<'a>>,
}

impl<'a> Verdict<'a> {
    pub fn reach(catalog: &'a Catalog<'a>, sources: &'a Sources) -> Result<Self, Finding> {
        let solvers = Solvers::new(catalog, sources);
        Ok(Self { settled: settle(&solvers, catalog.tasks())?, catalog, solvers })
    }

    /// One finding for each cause that no waiver covers.
    pub fn blockers(&self) -> Result<Vec<Finding>, Finding> {
        let explained = explain(&self.solvers, &unwaived(self.catalog, self.settled.clone()))?;
        Ok(explained.into_iter().map(|own| own.finding).collect())
    }

    pub fn uninstallable_floors(&self) -> Result<Vec<Finding>, Finding> {
        floors::check(self.catalog, &self.solvers, &self.settled)
    }

    pub fn rows(&self) -> Vec<Row> {
        rows(&self.settled)
    }
}

/// A blocker that a change brings.
pub struct Regression {
    pub finding: Finding,
    /// The repos that have one of its requirements, or something that it blocks.
    pub repos: BTreeSet<String>,
}

/// The blockers that `after` has and `before` does not.
pub fn made_unsolvable(
    before: &Catalog<'_>,
    after: &Catalog<'_>,
    [old_sources, sources]: [&Sources; 2],
) -> Result<Vec<Regression>, Finding> {
    let old_tasks = before.tasks();
    let mut tasks = after.tasks();
    let has_same_sources =
        (&old_sources.channels, &old_sources.indexes) == (&sources.channels, &sources.indexes);
    // The channels that are open already then serve both sides.
    let old_sources = if has_same_sources { sources } else { old_sources };
    if has_same_sources {
        let asked: HashSet<_> =
            old_tasks.iter().map(|own| (own.subject, own.machine, own.asks())).collect();
        tasks.retain(|task| !asked.contains(&(task.subject, task.machine, task.asks())));
    }
    let solvers = Solvers::new(after, sources);
    let mut settled = settle(&solvers, tasks)?;

    let blocked: HashSet<_> =
        settled.iter().filter(|own| !own.blockers.is_empty()).map(|own| own.task.subject).collect();
    let old_tasks = old_tasks.into_iter().filter(|task| blocked.contains(task.subject)).collect();
    let mut earlier = HashMap::<_, Vec<_>>::new();
    for old in settle(&Solvers::new(before, old_sources), old_tasks)? {
        earlier.entry(old.task.subject.clone()).or_default().push(old);
    }
    for Settled { task, blockers, .. } in &mut settled {
        let earlier = earlier.get(task.subject).map_or(&[][..], Vec::as_slice);
        blockers.retain(|blocker| !was_blocked(task, blocker, earlier));
    }

    explain(&solvers, &unwaived(after, settled))
}

/// Drops each blocker that is waived by what it blocks, or by all who have one of its requirements.
/// That comes before blockers are joined, so that one package's waiver hides nothing of another's.
fn unwaived<'a>(catalog: &Catalog<'_>, mut settled: Vec<Settled<'a>>) -> Vec<Settled<'a>> {
    for Settled { task, blockers, .. } in &mut settled {
        let is_accepted = |ask: &Ask| {
            task.needs()
                .filter(|need| need.ask == *ask)
                .all(|need| catalog.waives(&need.owner, UNSOLVABLE))
        };
        blockers.retain(|blocker| {
            !catalog.waives(task.subject, UNSOLVABLE) && !blocker.asks.iter().any(is_accepted)
        });
    }
    settled
}

/// Whether the same packages' needs for the same dependencies blocked a subject before. On a
/// machine with a new Python or CUDA, they must have done so with each of the old ones.
fn was_blocked(task: &Task<'_>, blocker: &Blocker, earlier: &[Settled<'_>]) -> bool {
    let had =
        |is_same: &dyn Fn(Machine) -> bool| earlier.iter().any(|old| is_same(old.task.machine));
    let Machine { python, cuda, arch } = task.machine;
    let is_new_python = !had(&|old| old.python == python);
    let is_new_cuda = !had(&|old| old.cuda.major == cuda.major);
    let comparable: Vec<_> = earlier
        .iter()
        .filter(|old| {
            let old = old.task.machine;
            old.arch == arch
                && (is_new_python || old.python == python)
                && (is_new_cuda || old.cuda.major == cuda.major)
        })
        .collect();
    let now = culprits(task, blocker);
    let has_it = |old: &&Settled<'_>| {
        old.blockers.iter().any(|blocker| now.is_subset(&culprits(&old.task, blocker)))
    };
    !comparable.is_empty() && comparable.iter().all(has_it)
}

/// Who asks for what in a blocker, whatever the specs are.
fn culprits(task: &Task<'_>, blocker: &Blocker) -> BTreeSet<(Subject, String)> {
    let needs = task.needs_among(&blocker.asks);
    needs.map(|need| (need.owner.clone(), need.ask.identity())).collect()
}
