//! Which repos must merge before which, by what changes and by the links between the packages.

use std::collections::{BTreeSet, HashSet};

use base::requirement::Format;
use fleet::model::{Fleet, PackageId, Repo};
use reconcile::purpose::Stakes;

use crate::body::Record;
use crate::pull::Pull;

/// A repo's place among the repos that change. The numbers index the list given to [`arrange`].
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// Counts from 1.
    pub wave: usize,
    /// Every repo that must merge first, directly or not.
    pub after: Vec<usize>,
    /// The repos that it waits for and that wait for it, which must merge together.
    pub with: Vec<usize>,
}

/// The nodes that can be reached from `start` over one edge or more.
fn reach<I: IntoIterator<Item = usize>>(
    start: impl IntoIterator<Item = usize>,
    next: impl Fn(usize) -> I,
) -> HashSet<usize> {
    let (mut pending, mut seen) = (Vec::from_iter(start), HashSet::new());
    while let Some(node) = pending.pop() {
        pending.extend(next(node).into_iter().filter(|to| seen.insert(*to)));
    }
    seen
}

/// What `packages` link at any depth, in either format. For a pure package, run dependencies
/// count as links.
fn linked(fleet: &Fleet, packages: impl IntoIterator<Item = PackageId>) -> HashSet<PackageId> {
    reach(packages, |id| {
        Format::ALL.into_iter().flat_map(move |format| fleet.loaded_by(format, id))
    })
}

/// What is installed with `packages`: their links and run dependencies, at any depth.
pub fn below(fleet: &Fleet, packages: impl IntoIterator<Item = PackageId>) -> HashSet<PackageId> {
    reach(packages, |id| {
        let run = &fleet.packages[id].run;
        run.conda.iter().chain(&run.wheel).filter_map(|needed| needed.target)
    })
}

/// What one repo changes.
#[derive(Clone, Default)]
pub struct Part {
    pub packages: Vec<PackageId>,
    pub stakes: Option<Stakes>,
}

impl Part {
    /// What a pull request records. Without a record, it may be any change to any of the repo's packages.
    pub fn recorded(fleet: &Fleet, repo: &Repo, pull: Option<&Pull>) -> Self {
        let Record { packages, stakes, .. } = pull.and_then(Pull::record).unwrap_or_default();
        let packages = match packages {
            Some(keys) => keys.iter().filter_map(|key| fleet.by_key(key)).collect(),
            None => repo.packages.clone().collect(),
        };
        Self { packages, stakes }
    }
}

/// Places each of `repos`. `pending` says which of them have yet to merge, and so can be waited for.
pub fn arrange(fleet: &Fleet, repos: &[Part], pending: &[bool]) -> Vec<Place> {
    let edges = repos.iter().map(|own| {
        let packages = || own.packages.iter().copied();
        let (linked, below) = (linked(fleet, packages()), below(fleet, packages()));
        let is_needed = |other: &usize| {
            let other = &repos[*other];
            let is_in = |set: &HashSet<_>| other.packages.iter().any(|id| set.contains(id));
            is_in(&below)
                && Stakes::must_wait(own.stakes.as_ref(), other.stakes.as_ref(), is_in(&linked))
        };
        (0..repos.len()).filter(|other| pending[*other]).filter(is_needed).collect()
    });
    places(&edges.collect::<Vec<_>>())
}

fn places(edges: &[Vec<usize>]) -> Vec<Place> {
    let reached: Vec<BTreeSet<_>> = (0..edges.len())
        .map(|repo| reach([repo], |from| edges[from].iter().copied()).into_iter().collect())
        .collect();
    let place = |repo: usize| {
        let others = reached[repo].iter().copied().filter(|other| *other != repo);
        let (with, after) = others.partition(|other| reached[*other].contains(&repo));
        Place { wave: 1, after, with }
    };
    let mut places: Vec<_> = (0..edges.len()).map(place).collect();
    // A repo waits for more repos than any of its prerequisites does, so this sorts those first.
    let mut order = Vec::from_iter(0..places.len());
    order.sort_by_key(|repo| places[*repo].after.len());
    for repo in order {
        let mut after = std::mem::take(&mut places[repo].after);
        after.sort_by_key(|other| places[*other].wave);
        places[repo].wave = 1 + after.last().map_or(0, |other| places[*other].wave);
        places[repo].after = after;
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_shares_its_wave_and_its_prerequisites() {
        let place = |wave, after: &[usize], with: &[usize]| Place {
            wave,
            after: after.to_vec(),
            with: with.to_vec(),
        };
        assert_eq!(
            places(&[vec![1], vec![2], vec![1, 3], vec![3], vec![]]),
            [
                place(3, &[3, 1, 2], &[]),
                place(2, &[3], &[2]),
                place(2, &[3], &[1]),
                place(1, &[], &[]),
                place(1, &[], &[]),
            ]
        );
    }
}
