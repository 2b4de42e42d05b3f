//! Walks of the link graph. None recurses, so a chain of any length is safe.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet, VecDeque};

use base::packaging::Cudart;
use base::requirement::Format;

use super::{Fleet, Kind, Package, PackageId, Reason};

/// Everything reachable from `start`, nearest first, each with the package that led to it.
fn breadth_first<I: IntoIterator<Item = PackageId>>(
    start: impl IntoIterator<Item = PackageId>,
    next: impl Fn(PackageId) -> I,
) -> impl Iterator<Item = (PackageId, PackageId)> {
    let mut queue: VecDeque<_> = start.into_iter().map(|id| (id, id)).collect();
    let mut seen: HashSet<_> = queue.iter().map(|(id, _)| *id).collect();
    std::iter::from_fn(move || {
        let (id, from) = queue.pop_front()?;
        queue.extend(next(id).into_iter().filter(|to| seen.insert(*to)).map(|to| (to, id)));
        Some((id, from))
    })
}

/// The link graph of one format, with its edges reversed.
pub struct Dependents(Vec<Vec<PackageId>>);

impl Dependents {
    /// `start` and everything that links it at any depth, nearest first.
    pub fn at_and_above(
        &self,
        start: impl IntoIterator<Item = PackageId>,
    ) -> impl Iterator<Item = PackageId> {
        breadth_first(start, |id| self.0[id].iter().copied()).map(|(id, _)| id)
    }
}

impl Fleet {
    pub fn dependents(&self, format: Format) -> Dependents {
        let mut dependents = vec![Vec::new(); self.packages.len()];
        for package in &self.packages {
            for link in self.loaded_by(format, package.id) {
                dependents[link].push(package.id);
            }
        }
        Dependents(dependents)
    }

    /// Everything that `package` links, at any depth, nearest first.
    pub fn links_below(&self, format: Format, package: &Package) -> Vec<&Package> {
        let walk =
            breadth_first([package.id], |id| self.packages[id].links[format].iter().copied());
        walk.skip(1).map(|(id, _)| &self.packages[id]).collect()
    }

    /// `package` and the known packages that installing it brings in, nearest first.
    pub fn installed_with(
        &self,
        format: Format,
        package: &Package,
    ) -> impl Iterator<Item = &Package> {
        breadth_first([package.id], move |id| self.run_targets(format, id))
            .map(|(id, _)| &self.packages[id])
    }

    fn run_targets(&self, format: Format, id: PackageId) -> impl Iterator<Item = PackageId> {
        self.packages[id].run[format].iter().filter_map(|requirement| requirement.target)
    }

    /// The circles in which the conda packages of `outputs` need each other at run time.
    pub fn run_cycles(&self, outputs: &[PackageId]) -> Vec<Vec<&Package>> {
        let places: HashMap<_, _> =
            outputs.iter().enumerate().map(|(place, id)| (*id, place)).collect();
        let needed = |id: &PackageId| {
            self.run_targets(Format::Conda, *id)
                .filter_map(|target| places.get(&target).copied())
                .collect()
        };
        let (_, cycles) = sort(&outputs.iter().map(needed).collect::<Vec<_>>());
        cycles
            .iter()
            .map(|cycle| cycle.iter().map(|place| &self.packages[outputs[*place]]).collect())
            .collect()
    }

    /// A package's links. A pure package links nothing, so its run dependencies stand in.
    pub fn loaded_by(&self, format: Format, id: PackageId) -> impl Iterator<Item = PackageId> {
        let is_pure = self.packages[id].kind == Kind::Pure;
        let run = self.packages[id].run[format].iter();
        run.filter(move |needed| is_pure || needed.reason == Reason::Link)
            .filter_map(|needed| needed.target)
    }

    /// The shortest chain of links from `package` to a dynamic one.
    pub fn chain_to_dynamic(&self, format: Format, package: &Package) -> Option<Vec<&Package>> {
        let next = |id| self.loaded_by(format, id);
        let mut came_from = HashMap::new();
        let (mut id, _) = breadth_first([package.id], next).skip(1).find(|&(id, from)| {
            came_from.insert(id, from);
            self.packages[id].cudart[format] == Cudart::Dynamic
        })?;
        let mut chain = vec![&self.packages[id]];
        while let Some(&from) = came_from.get(&id) {
            chain.push(&self.packages[from]);
            id = from;
        }
        chain.reverse();
        Some(chain)
    }

    /// `start` and what it links, each after its own links, down to depth `floor`.
    pub(super) fn post_order(
        &self,
        format: Format,
        start: PackageId,
        floor: usize,
        visited: &mut HashSet<PackageId>,
    ) -> Vec<PackageId> {
        let mut order = Vec::new();
        let mut stack = Vec::from_iter(visited.insert(start).then_some((start, 0)));
        while let Some((id, next)) = stack.pop() {
            let Some(&link) = self.packages[id].links[format].get(next) else {
                order.push(id);
                continue;
            };
            stack.push((id, next + 1));
            if self.packages[link].depth >= floor && visited.insert(link) {
                stack.push((link, 0));
            }
        }
        order
    }
}

/// Orders nodes so that each follows those it points to, and lists the cycles in the way.
pub(super) fn sort(edges: &[Vec<PackageId>]) -> (Vec<PackageId>, Vec<Vec<PackageId>>) {
    const MAX_CYCLES: usize = 20;
    let (mut order, mut cycles) = (Vec::new(), Vec::new());
    // For each node seen, its place on the stack while it is there.
    let mut places: HashMap<PackageId, Option<usize>> = HashMap::new();
    for root in 0..edges.len() {
        let Entry::Vacant(place) = places.entry(root) else { continue };
        place.insert(Some(0));
        let mut stack = vec![(root, 0)];
        while let Some((id, next)) = stack.pop() {
            let Some(&to) = edges[id].get(next) else {
                places.insert(id, None);
                order.push(id);
                continue;
            };
            stack.push((id, next + 1));
            match places.get(&to) {
                Some(Some(place)) if cycles.len() < MAX_CYCLES => {
                    cycles.push(stack[*place..].iter().map(|(id, _)| *id).collect());
                }
                Some(_) => {}
                None => {
                    places.insert(to, Some(stack.len()));
                    stack.push((to, 0));
                }
            }
        }
    }
    (order, cycles)
}
