//! Conda packages, solved in this process by rattler.

mod channels;
mod host;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::str::FromStr;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use rattler_conda_types::package::{BuildString, DistArchiveIdentifier};
use rattler_conda_types::{
    MatchSpec, Matches, PackageName, PackageRecord, ParseStrictness, RepoDataRecord, Version,
};
use rattler_solve::{
    ChannelPriority, ExcludeNewer, SolveError, SolverImpl, SolverTask, TimestampPolicy, resolvo,
};
use regex::Regex;

use base::condition::Arch;
use base::credentials::redact;
use base::finding::Finding;
use base::requirement::Format;

use crate::catalog::Catalog;
use crate::machine::Machine;
use crate::need::{Ask, Kind};
use crate::solver::{Absence, Asks, End, Installed, Outcome, Picked, Refusal, Solver};
use crate::sources::{Sources, fault};

pub use channels::Channels;
use host::Host;

const SOLVE_LIMIT: Duration = Duration::from_secs(120);

type Records = Vec<Arc<RepoDataRecord>>;
type Loaded<T> = OnceLock<Result<T, Finding>>;

pub struct Conda<'a> {
    catalog: &'a Catalog<'a>,
    sources: &'a Sources,
    as_of: Option<Timestamp>,
    /// Every build that the fleet can reach, by name.
    published: BTreeMap<Arch, Loaded<HashMap<String, Records>>>,
    available: BTreeMap<Machine, Loaded<Available>>,
}

/// What can be installed on one machine.
struct Available {
    host: Host,
    builds: HashMap<String, Builds>,
    stand_ins: HashMap<String, RepoDataRecord>,
}

/// The builds of one package that run on a machine.
#[derive(Default)]
struct Builds {
    records: Records,
    /// The names that any of them depends on.
    below: HashSet<String>,
}

impl<'a> Conda<'a> {
    pub fn new(catalog: &'a Catalog<'a>, sources: &'a Sources, as_of: Option<Timestamp>) -> Self {
        let published = Arch::ALL.map(|arch| (arch, OnceLock::new())).into();
        let available = catalog.offers.keys().map(|machine| (*machine, OnceLock::new())).collect();
        Self { catalog, sources, as_of, published, available }
    }

    fn published(&self, arch: Arch) -> Result<&HashMap<String, Records>, Finding> {
        let load = || {
            let names =
                self.catalog.names(Format::Conda).into_iter().map(PackageName::new_unchecked);
            let cutoff = self.as_of.map(|time| {
                ExcludeNewer::from_datetime(time)
                    .with_timestamp_policy(TimestampPolicy::AllowMissing)
            });
            let mut by_name = HashMap::<_, Records>::new();
            for record in self.sources.conda()?.records(arch, names.collect())? {
                if cutoff.as_ref().is_none_or(|cutoff| !cutoff.is_excluded(&record)) {
                    let name = record.package_record.name.as_normalized().to_owned();
                    by_name.entry(name).or_default().push(record);
                }
            }
            Ok(by_name)
        };
        self.published[&arch].get_or_init(load).as_ref().map_err(Finding::clone)
    }

    fn available(&self, machine: Machine) -> Result<&Available, Finding> {
        let load = || {
            let (mut host, mut builds) = (Host::new(machine), HashMap::new());
            for (name, records) in self.published(machine.arch)? {
                let runs = |record: &&Arc<RepoDataRecord>| host.can_run(&record.package_record);
                let records: Records = records.iter().filter(runs).cloned().collect();
                let texts: HashSet<_> =
                    records.iter().flat_map(|own| &own.package_record.depends).collect();
                let below = texts.into_iter().map(|text| dependency_name(text)).collect();
                builds.insert(name.clone(), Builds { records, below });
            }
            let offered = self.catalog.offers[&machine].stand_ins.values();
            let stand_ins = offered
                .filter(|own| own.itself.ask.format == Format::Conda)
                .filter_map(|own| {
                    let name = &own.itself.ask.name;
                    Some((
                        name.clone(),
                        stand_in(name, own.itself.ask.stand_in_version(), machine)?,
                    ))
                })
                .collect();
            Ok(Available { host, builds, stand_ins })
        };
        self.available[&machine].get_or_init(load).as_ref().map_err(Finding::clone)
    }
}

fn dependency_name(text: &str) -> String {
    PackageName::normalized_name_from_matchspec_str(text).into_owned()
}

/// A build without requirements. Those are asked for separately, so that a failure can be traced.
fn stand_in(name: &str, version: &str, machine: Machine) -> Option<RepoDataRecord> {
    let build = format!("cuda{}_standin", machine.cuda.major);
    let file = format!("{name}-{version}-{build}.conda");
    let (name, version) = (PackageName::new_unchecked(name), Version::from_str(version).ok()?);
    Some(RepoDataRecord {
        package_record: PackageRecord::new(name, version, BuildString::new_unchecked(build)),
        identifier: DistArchiveIdentifier::from_str(&file).ok()?,
        url: url::Url::parse(&format!("file:///{file}")).ok()?,
        channel: None,
    })
}

fn match_spec(ask: &Ask) -> Result<MatchSpec, Finding> {
    MatchSpec::from_str(&ask.to_string(), ParseStrictness::Lenient).map_err(|error| {
        fault(format!("conda cannot read `{ask}`: {error}"), "correct the requirement")
    })
}

impl Available {
    fn matching(&self, name: &str, spec: &MatchSpec) -> impl Iterator<Item = &PackageRecord> {
        let published = self.builds.get(name).into_iter().flat_map(|builds| &builds.records);
        let all = published.map(|record| &**record).chain(self.stand_ins.get(name));
        all.map(|record| &record.package_record).filter(|record| spec.matches(*record))
    }

    /// The names that a solve can come to. Setting the solver up takes longer than solving, and
    /// grows with the number of builds that it is given.
    fn reach<'a>(&'a self, names: impl Iterator<Item = &'a String>) -> BTreeSet<&'a String> {
        let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(names));
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending.extend(self.builds.get(name).into_iter().flat_map(|builds| &builds.below));
            }
        }
        reached
    }
}

impl Solver for Conda<'_> {
    fn solve(&self, machine: Machine, asks: &Asks) -> Result<Outcome, Finding> {
        let (available, channels) = (self.available(machine)?, self.sources.conda()?);
        let of_kind = |kind| asks.iter().filter(move |ask| ask.kind == kind);
        let specs = |kind| of_kind(kind).map(match_spec).collect::<Result<Vec<_>, _>>();
        let required = specs(Kind::Required)?;
        for (ask, spec) in of_kind(Kind::Required).zip(&required) {
            if !ask.name.starts_with("__") && available.matching(&ask.name, spec).next().is_none() {
                let explanation = format!("No candidates were found for {ask}.");
                return Ok(Err(Refusal { explanation, lacking: vec![ask.name.clone()] }));
            }
        }
        let reached = available.reach(of_kind(Kind::Required).map(|ask| &ask.name));
        let is_forced = |name: &String| of_kind(Kind::StandIn).any(|ask| ask.name == *name);
        let published = reached.iter().filter(|name| !is_forced(name));
        let published = published.filter_map(|name| available.builds.get(*name));
        let stand_ins = reached.iter().filter_map(|name| available.stand_ins.get(*name));
        // The solver takes one list for each channel, since two may have a file of the same name.
        let mut by_channel = IndexMap::<_, Vec<_>>::new();
        for record in stand_ins.chain(published.flat_map(|own| &own.records).map(|own| &**own)) {
            by_channel.entry(&record.channel).or_default().push(record);
        }
        by_channel.sort_by_cached_key(|channel, _| channels.rank(channel.as_deref()));
        let task = SolverTask {
            specs: required,
            constraints: specs(Kind::Constraint)?,
            virtual_packages: available.host.virtual_packages.clone(),
            channel_priority: ChannelPriority::Flexible,
            timeout: Some(SOLVE_LIMIT),
            ..SolverTask::from_iter(by_channel.into_values())
        };
        let installed = |RepoDataRecord { package_record: record, .. }| {
            let needs = record.depends.iter().map(|text| dependency_name(text)).collect();
            (
                record.name.as_normalized().to_owned(),
                Installed { version: record.version.to_string(), needs },
            )
        };
        match resolvo::Solver.solve(task) {
            Ok(solved) => Ok(Ok(solved.records.into_iter().map(installed).collect())),
            Err(SolveError::Unsolvable(reasons)) => Ok(Err(refusal(&reasons.join("\n")))),
            Err(error) => Err(fault(
                format!("the conda solver gives no answer: {error}"),
                "each solve has two minutes; try fewer packages at once, or check the channel",
            )),
        }
    }

    fn pick(&self, machine: Machine, ask: &Ask, end: End) -> Result<Picked, Finding> {
        let (available, spec) = (self.available(machine)?, match_spec(ask)?);
        let versions = available.matching(&ask.name, &spec).map(|record| &record.version);
        if let Some(version) = if end == End::Oldest { versions.min() } else { versions.max() } {
            return Ok(Ok(version.to_string()));
        }
        if let Some(records) = self.published(machine.arch)?.get(&ask.name) {
            let records = records.iter().map(|record| &record.package_record);
            // A build for another Python or CUDA is no news. One that needs a newer system is.
            let mut host = Host::new(machine);
            let unmet = records.filter(|record| spec.matches(*record)).filter_map(|record| {
                Some((&record.version, host.unmet(record).filter(|text| text.starts_with("__"))?))
            });
            let newest = unmet
                .filter(|(_, text)| !text.starts_with("__win") && !text.starts_with("__osx"))
                .max();
            return Ok(Err(Absence::NoBuild(newest.map(|(_, text)| text.clone()))));
        }
        for arch in self.catalog.offers.keys().map(|other| other.arch) {
            if self.published(arch)?.contains_key(&ask.name) {
                return Ok(Err(Absence::NoBuild(None)));
            }
        }
        Ok(Err(Absence::UnknownName))
    }
}

fn refusal(explanation: &str) -> Refusal {
    static LACK: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"─ ([\w.-]+)[^\n]*, for which no candidates were found").ok());
    let found = LACK.iter().flat_map(|pattern| pattern.captures_iter(explanation));
    Refusal {
        lacking: found.map(|found| found[1].to_owned()).collect(),
        explanation: redact(explanation.trim()),
    }
}
