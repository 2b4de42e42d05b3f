//! One finding for each cause, however many subjects and machines it blocks.

mod message;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::Entry;

use base::condition::{Arch, PythonVersion};
use base::finding::Finding;
use base::packaging::CUDA_VERSION;
use base::requirement::Format;

use crate::blockers::{Blocker, Settled};
use crate::machine::{Machine, Machines};
use crate::need::Ask;
use crate::solver::{Absence, Asks, End, Solvers};
use crate::verdict::Regression;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Cause {
    /// No build fits the one requirement.
    Absent(Absence),
    /// The builds of the one package need this other package, which has none that fits.
    Lacks(String),
    /// The requirements have builds, which cannot be installed together.
    Conflict,
}

impl Cause {
    fn without_detail(&self) -> Self {
        match self {
            Self::Absent(Absence::NoBuild(_)) => Self::Absent(Absence::NoBuild(None)),
            other => other.clone(),
        }
    }
}

/// One blocker of one subject on one machine.
#[derive(Clone, Copy)]
struct Case<'a> {
    settled: &'a Settled<'a>,
    blocker: &'a Blocker,
}

impl Case<'_> {
    fn machine(&self) -> Machine {
        self.settled.task.machine
    }
}

/// The cases that have one cause.
struct Group<'a> {
    cause: Cause,
    cases: Vec<Case<'a>>,
    /// Those that follow from these: another spec of the package, or a package that needs it.
    dependents: Vec<Case<'a>>,
}

pub fn explain(solvers: &Solvers<'_>, settled: &[Settled<'_>]) -> Result<Vec<Regression>, Finding> {
    let mut by_blocker = IndexMap::<_, Vec<_>>::new();
    for settled in settled {
        for blocker in &settled.blockers {
            by_blocker
                .entry(Arc::as_ptr(blocker).addr())
                .or_default()
                .push(Case { settled, blocker });
        }
    }
    let classified =
        solvers.each("finding causes", by_blocker.into_values().collect(), |cases| {
            Ok(Group { cause: cause_of(solvers, cases[0])?, cases, dependents: Vec::new() })
        })?;
    let mut solved_for = HashMap::<_, Machines>::new();
    for Settled { task, .. } in settled {
        solved_for.entry(task.subject).or_default().insert(task.machine);
    }
    let mut groups = fold_dependents(join_alike(join_same(classified)));
    // What keeps users from installing comes before what only stops a build or a test.
    groups.sort_by_cached_key(|group| {
        let is_environment =
            group.cases.iter().all(|case| case.settled.task.subject.is_environment);
        (is_environment, group.format(), group.asks())
    });
    solvers.each("looking for specs that work", groups, |group| group.report(solvers, &solved_for))
}

fn cause_of(solvers: &Solvers<'_>, case: Case<'_>) -> Result<Cause, Finding> {
    let asks = &case.blocker.asks;
    let is_only_package = |ask: &&Ask| asks.iter().all(|other| other.name == ask.name);
    let Some(ask) = asks.first().filter(is_only_package) else { return Ok(Cause::Conflict) };
    if asks.len() == 1
        && let Err(absence) = solvers.pick(case.machine(), ask, End::Newest)?
    {
        return Ok(Cause::Absent(absence));
    }
    let mut lacking = case.blocker.refusal.iter().flat_map(|refusal| &refusal.lacking);
    Ok(lacking
        .find(|name| **name != ask.name)
        .map_or(Cause::Conflict, |name| Cause::Lacks(name.clone())))
}

/// Joins the groups that have the same requirements and the same cause.
fn join_same(groups: Vec<Group<'_>>) -> Vec<Group<'_>> {
    let mut joined = IndexMap::<_, Group<'_>>::new();
    for group in groups {
        match joined.entry((group.cause.without_detail(), group.asks())) {
            Entry::Occupied(mut known) => known.get_mut().cases.extend(group.cases),
            Entry::Vacant(free) => _ = free.insert(group),
        }
    }
    joined.into_values().collect()
}

/// Joins the groups that are about the same projects for the same reason, though their specs, their
/// extras or the CUDA major in their names differ.
fn join_alike(mut groups: Vec<Group<'_>>) -> Vec<Group<'_>> {
    // The group with the most cells takes the others in.
    groups.sort_by_cached_key(|group| Reverse(group.cells().len()));
    let mut joined: Vec<Group<'_>> = Vec::new();
    for group in groups {
        match joined.iter_mut().find(|known| known.has_cause_of(&group)) {
            Some(known)
                if known.cells() == group.cells() || !matches!(known.cause, Cause::Absent(_)) =>
            {
                known.cases.extend(group.cases)
            }
            Some(known) => known.dependents.extend(group.cases),
            None => joined.push(group),
        }
    }
    joined
}

/// Moves each case that lacks a package to the group that reports that package on its machine.
fn fold_dependents(mut groups: Vec<Group<'_>>) -> Vec<Group<'_>> {
    for index in 0..groups.len() {
        let Cause::Lacks(name) = groups[index].cause.clone() else { continue };
        for case in std::mem::take(&mut groups[index].cases) {
            let reports_it = |other: &Case<'_>| {
                other.machine() == case.machine()
                    && other.settled.task.subject.format == case.settled.task.subject.format
                    && other.blocker.asks.iter().all(|ask| ask.name == name)
            };
            let is_root = |group: &Group<'_>| {
                matches!(group.cause, Cause::Absent(_)) && group.cases.iter().any(reports_it)
            };
            match groups.iter().position(is_root) {
                Some(root) => groups[root].dependents.push(case),
                None => groups[index].cases.push(case),
            }
        }
    }
    groups.retain(|group| !group.cases.is_empty());
    groups
}

impl<'a> Group<'a> {
    fn asks(&self) -> &'a Asks {
        &self.cases[0].blocker.asks
    }

    fn format(&self) -> Format {
        self.cases[0].settled.task.subject.format
    }

    /// Where it fails, whatever the CUDA major. A wheel for another major has another name.
    fn cells(&self) -> BTreeSet<(PythonVersion, Arch)> {
        self.cases.iter().map(|case| (case.machine().python, case.machine().arch)).collect()
    }

    fn has_cause_of(&self, other: &Self) -> bool {
        let projects =
            |group: &Self| -> BTreeSet<_> { group.asks().iter().map(Ask::identity).collect() };
        let toolkit = |group: &Self| group.asks().iter().find(|ask| ask.name == CUDA_VERSION);
        if (self.format(), self.cause.without_detail())
            != (other.format(), other.cause.without_detail())
        {
            return false;
        }
        match &self.cause {
            Cause::Lacks(_) => true,
            // A toolkit that a channel has yet to be rebuilt for conflicts with many packages.
            Cause::Conflict if toolkit(self).is_some() && toolkit(self) == toolkit(other) => {
                other.cells().is_subset(&self.cells())
            }
            _ if projects(self) != projects(other) => false,
            Cause::Conflict | Cause::Absent(Absence::UnknownName) => true,
            // Two specs that share no version, and fail in different cells, are two mistakes.
            Cause::Absent(_) => {
                let releases = |group: &Self| group.asks().first().and_then(Ask::releases);
                let overlap = releases(self)
                    .zip(releases(other))
                    .is_some_and(|(own, its)| !own.is_disjoint(&its));
                self.cells() == other.cells() || overlap && other.cells().is_subset(&self.cells())
            }
        }
    }
}
