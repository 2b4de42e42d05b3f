//! `outdated`: the caps, pins and exclusions that keep a newer release out.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use serde::Serialize;

use base::finding::{Finding, suggest};
use base::requirement::names::identity;
use base::requirement::range::version;
use base::requirement::{Clause, ClauseKind, Format, Operator, Spec};
use base::rules::input::USAGE;

use crate::blockers::{Settled, obstacle, settle};
use crate::catalog::{Catalog, Task};
use crate::machine::{Machine, Machines};
use crate::nearest::{admitting, bump_command};
use crate::need::{Ask, Basis, Kind, Need};
use crate::solver::{Asks, End, Solvers};
use crate::sources::Sources;
use crate::uv::is_prerelease;

#[derive(Serialize)]
pub struct HeldBack {
    pub name: String,
    pub format: Format,
    pub spec: String,
    pub newest: String,
    /// Whether all that has the spec could install the newest release, were the spec lifted.
    pub solves: bool,
    /// The requirements that would still keep it out.
    pub blocked_by: Vec<String>,
    /// The `bump` that lifts it. `None` for a spec of one CUDA major, which is changed by hand.
    pub command: Option<String>,
    /// The packages and environments that have the spec. None has, if it is only a pin or a build
    /// requirement in the manifest.
    pub used_by: BTreeSet<String>,
    /// The manifest's line that gives the spec.
    pub manifest_line: Option<usize>,
}

/// One spec, and all who have it.
struct Limit<'a> {
    need: &'a Arc<Need>,
    machines: Machines,
    used_by: BTreeSet<String>,
}

/// Which dependencies a user asks about. It is all of them if no name is given.
pub struct Names(BTreeSet<String>);

impl Names {
    pub fn new(names: &[String]) -> Self {
        Self(names.iter().map(|name| identity(name)).collect())
    }

    pub fn has(&self, format: Format, name: &str) -> bool {
        self.0.is_empty()
            || self.0.contains(&identity(name))
            || self.0.contains(&format.identity(name))
    }

    /// Refuses a name that is none of `known`, so that a typo does not read as good news.
    pub fn check(given: &[String], known: &BTreeSet<String>) -> Result<(), Finding> {
        let is_known = |name: &&String| known.iter().any(|own| identity(own) == identity(name));
        given.iter().find(|name| !is_known(name)).map_or(Ok(()), |name| {
            Err(Finding::new(USAGE, format!("nothing that is solved depends on `{name}`"))
                .help(suggest(name, known.iter().map(String::as_str))))
        })
    }
}

pub fn held_back(
    catalog: &Catalog<'_>,
    sources: &Sources,
    names: &[String],
) -> Result<Vec<HeldBack>, Finding> {
    Names::check(
        names,
        &Format::ALL.into_iter().flat_map(|format| catalog.names(format)).collect(),
    )?;
    let (solvers, tasks) = (Solvers::new(catalog, sources), catalog.tasks());
    let mut limits = limits(catalog, &tasks);
    let names = Names::new(names);
    limits.retain(|limit| names.has(limit.need.ask.format, &limit.need.ask.name));

    let newest = solvers.each("looking for newer releases", limits, |limit| {
        Ok(limit.newest(&solvers)?.map(|newest| (limit, newest)))
    })?;
    let held: Vec<_> = newest.into_iter().flatten().collect();
    let has_one = |ask: &Ask| held.iter().any(|(limit, _)| limit.is(ask));
    let affected = tasks.iter().filter(|task| task.needs().any(|need| has_one(&need.ask)));
    let settled = settle(&solvers, affected.cloned().collect())?;
    solvers.each("lifting each limit", held, |(limit, newest)| {
        limit.lifted(&solvers, &settled, newest)
    })
}

/// Each spec that somebody chose, and that can keep a release out.
fn limits<'a>(catalog: &'a Catalog<'_>, tasks: &'a [Task<'_>]) -> Vec<Limit<'a>> {
    let mut limits = BTreeMap::<_, Limit<'_>>::new();
    let mut add = |machine: Machine, need: &'a Arc<Need>, user: Option<&String>| {
        let Ask { format, name, spec, .. } = &need.ask;
        if need.basis == Basis::Derived
            || spec.is_empty()
            || name == "python"
            || catalog.offers[&machine].stand_ins.contains_key(&(*format, name.clone()))
        {
            return;
        }
        let unused = Limit { need, machines: Machines::new(), used_by: BTreeSet::new() };
        let limit = limits.entry((*format, name, spec)).or_insert(unused);
        if user.is_some() || limit.used_by.is_empty() {
            limit.machines.insert(machine);
            limit.used_by.extend(user.cloned());
        }
    };
    for task in tasks {
        task.needs().for_each(|need| add(task.machine, need, Some(&need.owner.name)));
    }
    for (machine, offer) in &catalog.offers {
        offer.other_specs.iter().for_each(|need| add(*machine, need, None));
    }
    let kinds = [ClauseKind::Cap, ClauseKind::Exclusion, ClauseKind::Pin];
    let can_hold_back =
        |limit: &Limit<'_>| kinds.iter().any(|kind| limit.need.ask.spec().has(*kind));
    limits.into_values().filter(can_hold_back).collect()
}

/// The newest release, and the machines that it is built for.
type Newest = (String, Machines);

impl Limit<'_> {
    fn is(&self, other: &Ask) -> bool {
        let own = &self.need.ask;
        (own.format, &own.name, &own.spec) == (other.format, &other.name, &other.spec)
    }

    /// `None` unless the spec keeps the newest release out, and lets an older one in.
    fn newest(&self, solvers: &Solvers<'_>) -> Result<Option<Newest>, Finding> {
        let ask = &self.need.ask;
        let mut built = BTreeMap::<_, Newest>::new();
        for &machine in &self.machines {
            if let Ok(release) = solvers.pick(machine, &ask.unbounded_on(machine), End::Newest)? {
                built
                    .entry(version(&release))
                    .or_insert((release, Machines::new()))
                    .1
                    .insert(machine);
            }
        }
        let Some((Some(newest), (release, machines))) = built.pop_last() else { return Ok(None) };
        let is_too_old = ask.releases().is_none_or(|own| match own.bounding_range() {
            Some((Bound::Included(floor) | Bound::Excluded(floor), _)) => newest < *floor,
            _ => false,
        });
        if is_too_old || ask.admits(&release) || is_prerelease(&release) {
            return Ok(None);
        }
        // A pin of the manifest speaks for both formats. One of them may know another project by
        // that name, whose versions the spec never meant.
        if self.used_by.is_empty() {
            let mut picks =
                self.machines.iter().map(|machine| solvers.pick(*machine, ask, End::Newest));
            if picks.find(|picked| !matches!(picked, Ok(Err(_)))).transpose()?.is_none() {
                return Ok(None);
            }
        }
        Ok(Some((release, machines)))
    }

    fn lifted(
        self,
        solvers: &Solvers<'_>,
        settled: &[Settled<'_>],
        (newest, machines): Newest,
    ) -> Result<HeldBack, Finding> {
        let ask = &self.need.ask;
        let spec = ask.spec();
        let lifted = match admitting(ask, &newest) {
            admitting if admitting.of_kind(ClauseKind::Cap).eq(spec.of_kind(ClauseKind::Cap)) => {
                admitting
            }
            admitting => admitting.without_cap(),
        };
        let at_newest =
            ask.bare().with_spec(&Spec::of(vec![Clause::new(Operator::Equal, &newest)]));
        let mut blocked_by = None;
        for &machine in &machines {
            let users = settled.iter().filter(|own| {
                own.task.machine == machine && own.task.needs().any(|need| self.is(&need.ask))
            });
            // `bump pin` lifts the same limit wherever it stands.
            let beside = |own: &Settled<'_>| -> Asks {
                own.rest
                    .iter()
                    .filter(|other| other.name != ask.name || other.kind == Kind::StandIn)
                    .cloned()
                    .collect()
            };
            let mut lists: BTreeSet<_> = users.map(beside).collect();
            lists.insert(Asks::new());
            blocked_by = obstacle(solvers, machine, &at_newest, lists)?;
            if blocked_by.is_some() {
                break;
            }
        }
        Ok(HeldBack {
            name: ask.name.clone(),
            format: ask.format,
            spec: ask.spec.clone(),
            solves: blocked_by.is_none(),
            blocked_by: blocked_by.into_iter().flatten().map(|ask| ask.to_string()).collect(),
            command: bump_command(self.need, &lifted),
            used_by: self.used_by,
            newest,
            manifest_line: self.need.origin.map(|at| at.line),
        })
    }
}
