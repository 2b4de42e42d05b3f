//! Finds every blocker of every subject, with few solves.
//!
//! All the subjects of a machine are solved as one. If that works, each of them installs. If not,
//! the failure is narrowed to a few requirements that cannot hold together. A subject that has them
//! all is blocked, and goes on without one of them. If no subject has them all, the subjects only
//! conflict with each other, and are solved in two groups.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use base::finding::Finding;

use crate::catalog::Task;
use crate::machine::Machine;
use crate::need::{Ask, Kind};
use crate::solver::{Asks, Installed, Refusal, Solution, Solvers};

/// A subject goes on without each side of a conflict in turn, since either may have another. This
/// limits how many such variants it gets.
const MOST_VARIANTS: usize = 4;

/// Requirements that cannot hold together, though without any one of them they could.
pub struct Blocker {
    pub asks: Asks,
    /// `None` where two specs of one package have no version in common.
    pub refusal: Option<Refusal>,
}

/// What became of a task.
#[derive(Clone)]
pub struct Settled<'a> {
    pub task: Task<'a>,
    pub blockers: Vec<Arc<Blocker>>,
    /// What it asks for without its blockers. This has a solution.
    pub rest: Asks,
}

pub fn settle<'a>(
    solvers: &Solvers<'_>,
    tasks: Vec<Task<'a>>,
) -> Result<Vec<Settled<'a>>, Finding> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for task in tasks {
        groups.entry((task.machine, task.subject.format)).or_default().push(task);
    }
    // One machine of each format goes first. It fills the caches, and its blockers are worth trying
    // on the others before anything larger is solved.
    let mut formats = HashSet::new();
    let (first, others): (Vec<_>, Vec<_>) =
        groups.into_iter().rev().partition(|((_, format), _)| formats.insert(*format));
    let mut settled: Vec<Settled<'a>> = Vec::new();
    for (stage, groups) in [("solving the first cell", first), ("solving the other cells", others)]
    {
        let likely = settled
            .iter()
            .flat_map(|own| &own.blockers)
            .map(|blocker| blocker.asks.clone())
            .collect();
        let search = |((machine, _), tasks)| Search::new(solvers, machine, tasks).run(&likely);
        settled.extend(solvers.each(stage, groups, search)?.into_iter().flatten());
    }
    settled.sort_by_key(|own| own.task.machine);
    Ok(settled)
}

/// A task without some of its requirements.
struct Variant {
    task: usize,
    asks: Asks,
}

struct Search<'a, 's> {
    solvers: &'s Solvers<'s>,
    machine: Machine,
    settled: Vec<Settled<'a>>,
    /// The first are those of the tasks, in their order.
    variants: Vec<Variant>,
    known: Vec<Arc<Blocker>>,
}

impl<'a, 's> Search<'a, 's> {
    fn new(solvers: &'s Solvers<'s>, machine: Machine, tasks: Vec<Task<'a>>) -> Self {
        let variant = |(task, own): (usize, &Task<'_>)| Variant { task, asks: own.asks() };
        let variants = tasks.iter().enumerate().map(variant).collect();
        let unsettled = |task| Settled { task, blockers: Vec::new(), rest: Asks::new() };
        let settled = tasks.into_iter().map(unsettled).collect();
        Self { solvers, machine, settled, variants, known: Vec::new() }
    }

    /// Each round takes a requirement away, follows a stand-in for the first time, or splits a
    /// group, and so the search ends.
    fn run(mut self, likely: &BTreeSet<Asks>) -> Result<Vec<Settled<'a>>, Finding> {
        let narrowing = Narrowing { solvers: self.solvers, machine: self.machine };
        let mut groups = vec![Vec::from_iter(0..self.variants.len())];
        let all = self.union(&groups[0]);
        for asks in
            likely.iter().filter(|asks| asks.is_subset(&all) && disjoint_pair(asks).is_none())
        {
            if let Err(refusal) = &*self.solvers.solve(self.machine, asks)? {
                self.known.push(Arc::new(narrowing.narrow(asks, refusal)?));
            }
        }
        while let Some(group) = groups.pop() {
            let asks = self.union(&group);
            let blocker = match self.known_blocker(&asks) {
                Some(blocker) => blocker,
                None => match &*self.solvers.solve(self.machine, &asks)? {
                    Ok(solution) => {
                        let grown = self.follow_stand_ins(&group, solution);
                        groups.extend(Some(grown).filter(|grown| !grown.is_empty()));
                        continue;
                    }
                    Err(refusal) => Arc::new(narrowing.narrow(&asks, refusal)?),
                },
            };
            if !self.known.iter().any(|known| Arc::ptr_eq(known, &blocker)) {
                self.known.push(blocker.clone());
            }
            groups.extend(self.go_on(group, &blocker));
        }
        for (settled, variant) in self.settled.iter_mut().zip(self.variants) {
            settled.rest = variant.asks;
        }
        Ok(self.settled)
    }

    fn union(&self, group: &[usize]) -> Asks {
        let distinct: HashSet<_> = group.iter().flat_map(|own| &self.variants[*own].asks).collect();
        distinct.into_iter().cloned().collect()
    }

    /// A blocker that takes no solve to see.
    fn known_blocker(&self, asks: &Asks) -> Option<Arc<Blocker>> {
        let Some(pair) = disjoint_pair(asks) else {
            return self.known.iter().find(|known| known.asks.is_subset(asks)).cloned();
        };
        let known = self.known.iter().find(|known| known.asks == pair).cloned();
        known.or_else(|| Some(Arc::new(Blocker { asks: pair, refusal: None })))
    }

    /// The groups that are left to solve, once `blocker` is known to be in `group`.
    fn go_on(&mut self, mut group: Vec<usize>, blocker: &Arc<Blocker>) -> Vec<Vec<usize>> {
        let is_blocked = |own: &usize| blocker.asks.is_subset(&self.variants[*own].asks);
        let blocked: Vec<_> = group.iter().copied().filter(is_blocked).collect();
        if blocked.is_empty() {
            let has = |own: &usize, ask: &Ask| self.variants[*own].asks.contains(ask);
            let dividing = blocker.asks.iter().find(|ask| !group.iter().all(|own| has(own, ask)));
            let (with, without) =
                group.iter().partition(|own| dividing.is_some_and(|ask| has(own, ask)));
            return vec![with, without];
        }
        let mut sides: Vec<_> = blocker.asks.iter().collect();
        // What many have, or what has been in a conflict before, is likeliest to be in another. It
        // stays, so that this shows.
        sides.sort_by_cached_key(|ask| {
            let conflicts = self.known.iter().filter(|known| known.asks.contains(ask)).count();
            let holders =
                group.iter().filter(|own| self.variants[**own].asks.contains(ask)).count();
            (ask.kind == Kind::StandIn, conflicts, holders)
        });
        for own in blocked {
            let task = self.variants[own].task;
            let blockers = &mut self.settled[task].blockers;
            if !blockers.iter().any(|known| Arc::ptr_eq(known, blocker)) {
                blockers.push(blocker.clone());
            }
            for side in &sides[1..] {
                if self.variants.iter().filter(|other| other.task == task).count() < MOST_VARIANTS {
                    let mut asks = self.variants[own].asks.clone();
                    asks.remove(*side);
                    group.push(self.variants.len());
                    self.variants.push(Variant { task, asks });
                }
            }
            self.variants[own].asks.remove(sides[0]);
        }
        vec![group]
    }

    /// An outside package may depend on one of the fleet's, which then needs more. Returns the
    /// variants that this adds something to.
    fn follow_stand_ins(&mut self, group: &[usize], solution: &Solution) -> Vec<usize> {
        let Some(first) = self.settled.first() else { return Vec::new() };
        let mut below = solution.values().flat_map(|installed| &installed.needs);
        if !below.any(|name| first.task.is_of_fleet(name)) {
            return Vec::new();
        }
        let mut grown = Vec::new();
        for &own in group {
            let Variant { task, asks } = &self.variants[own];
            let (task, mut added) = (*task, Asks::new());
            for ask in asks.iter().filter(|ask| ask.kind == Kind::Required) {
                for (name, installed) in brought_in(solution, &ask.name) {
                    added.extend(self.settled[task].task.bring_in(name, &installed.version, ask));
                }
            }
            if !added.is_empty() {
                self.variants[own].asks.append(&mut added);
                grown.push(own);
            }
        }
        grown
    }
}

/// What a solution has below a package, at any depth.
fn brought_in<'a>(solution: &'a Solution, name: &str) -> BTreeMap<&'a String, &'a Installed> {
    let mut found = BTreeMap::new();
    let mut pending = Vec::from_iter(solution.get(name).into_iter().flat_map(|own| &own.needs));
    while let Some(name) = pending.pop() {
        if let Some(installed) = solution.get(name)
            && found.insert(name, installed).is_none()
        {
            pending.extend(&installed.needs);
        }
    }
    found
}

/// Two specs of one package that no release meets together, one of which requires it.
fn disjoint_pair(asks: &Asks) -> Option<Asks> {
    let asks = Vec::from_iter(asks);
    for same_name in asks.chunk_by(|one, other| one.name == other.name).filter(|own| own.len() > 1)
    {
        let ranges = same_name.iter().filter_map(|ask| Some((*ask, ask.releases()?)));
        // A spec that no final release meets is the solver's to judge.
        let ranges: Vec<_> = ranges.filter(|(_, range)| !range.is_empty()).collect();
        for (index, (one, its_range)) in ranges.iter().enumerate() {
            for (other, range) in &ranges[..index] {
                let is_installed = [one, other].iter().any(|ask| ask.kind != Kind::Constraint);
                if is_installed && range.is_disjoint(its_range) {
                    return Some(Asks::from([(*one).clone(), (*other).clone()]));
                }
            }
        }
    }
    None
}

/// Finds the requirements that a failure is due to.
struct Narrowing<'a> {
    solvers: &'a Solvers<'a>,
    machine: Machine,
}

impl Narrowing<'_> {
    /// The fewest of `asks` that fail. Those that the solver names are tried first.
    fn narrow(&self, asks: &Asks, refusal: &Refusal) -> Result<Blocker, Finding> {
        let words: HashSet<_> = refusal
            .explanation
            .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
            .map(|word| word.trim_end_matches('.'))
            .collect();
        let named: Asks = asks.iter().filter(|ask| words.contains(&*ask.name)).cloned().collect();
        let suspects = if self.solvers.solves(self.machine, &named)? { asks } else { &named };
        let asks = self.smallest_failing(&Asks::new(), &Vec::from_iter(suspects))?;
        let refusal = match &*self.solvers.solve(self.machine, &asks)? {
            Ok(_) => refusal.clone(),
            Err(own) => own.clone(),
        };
        Ok(Blocker { asks, refusal: Some(refusal) })
    }

    /// The fewest `suspects` that fail beside `given`, which has a solution without them. This is
    /// Junker's QuickXplain: it halves the suspects, so the solves grow with their logarithm.
    fn smallest_failing(&self, given: &Asks, suspects: &[&Ask]) -> Result<Asks, Finding> {
        let owned = |asks: &[&Ask]| asks.iter().copied().cloned().collect::<Asks>();
        if suspects.len() <= 1 {
            return Ok(owned(suspects));
        }
        let needed = |given: Asks, suspects| match self.solvers.solves(self.machine, &given)? {
            true => self.smallest_failing(&given, suspects),
            false => Ok(Asks::new()),
        };
        let (first, second) = suspects.split_at(suspects.len() / 2);
        let of_second = needed(given | &owned(first), second)?;
        let of_first = needed(given | &of_second, first)?;
        Ok(&of_first | &of_second)
    }
}

/// The other requirements that keep `ask` from being installed beside one of `lists`, each of which
/// has a solution by itself. They are none if `ask` fails alone. `None` if nothing keeps it out.
pub fn obstacle(
    solvers: &Solvers<'_>,
    machine: Machine,
    ask: &Ask,
    lists: BTreeSet<Asks>,
) -> Result<Option<Asks>, Finding> {
    let mut groups = vec![Vec::from_iter(&lists)];
    while let Some(group) = groups.pop() {
        let asks = group.iter().copied().flatten().chain([ask]).cloned().collect();
        let mut failing = match disjoint_pair(&asks) {
            Some(pair) => pair,
            None => match &*solvers.solve(machine, &asks)? {
                Ok(_) => continue,
                Err(refusal) => Narrowing { solvers, machine }.narrow(&asks, refusal)?.asks,
            },
        };
        failing.remove(ask);
        let dividing = failing.iter().find(|own| !group.iter().all(|list| list.contains(own)));
        match dividing.filter(|_| !group.iter().any(|list| failing.is_subset(list))) {
            Some(dividing) => {
                let (with, without) = group.iter().partition(|list| list.contains(dividing));
                groups.extend([with, without]);
            }
            None => return Ok(Some(failing)),
        }
    }
    Ok(None)
}
