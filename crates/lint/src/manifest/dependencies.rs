//! Dependencies that are missing, too old or too loose.

use std::collections::HashSet;

use base::condition::CudaVersion;
use base::finding::{Finding, closest};
use base::packaging::{PATHFINDER_WHEEL, Preload};
use base::requirement::{Clause, ClauseKind, Format, Operator, Spec};
use base::rules::fleet::*;
use fleet::model::{
    Declaration, DeclaredPreload, Fleet, Package, PackageId, Reason, Repo, Version,
};

pub fn check(fleet: &Fleet) -> Vec<Finding> {
    let mut findings = unused_pins(fleet);
    for repo in &fleet.repos {
        for package in fleet.packages_of(repo) {
            let mut found = unprovided_preloads(fleet, package);
            for format in package.formats() {
                found.extend(left_out(fleet, package, format));
                for needed in &package.run[format] {
                    found.extend(floor_below_build(fleet, repo, format, needed));
                }
            }
            found.extend(
                package.run.wheel.iter().filter_map(|needed| prerelease_floor(fleet, needed)),
            );
            findings.extend(found.into_iter().map(|finding| finding.package(&package.key)));
        }
    }
    findings
}

fn left_out<'a>(
    fleet: &'a Fleet,
    package: &'a Package,
    format: Format,
) -> impl Iterator<Item = Finding> {
    let other = format.other();
    package.left_out[format].iter().map(move |&(target, at)| {
        let target = &fleet.packages[target].key;
        let message = format!(
            "{format}: {} depends on {target}, which has no {format} package, so it is left out",
            package.key
        );
        Finding::new(LINK_WITHOUT_FORMAT, message)
            .help(format!("give {target} a `{format}` key, or list it under `{other}` only"))
            .related(target)
            .at(at)
    })
}

/// Whether a wheel that depends on `names`, of which the manifest knows `known`, brings in what
/// `preload` imports. `owner` is the package that the preload loads.
pub fn provides<'a>(
    fleet: &'a Fleet,
    names: &[String],
    known: impl Iterator<Item = &'a Package>,
    preload: &Preload,
    owner: Option<PackageId>,
) -> bool {
    let wanted = match preload {
        Preload::Soname { .. } => return true,
        Preload::Module { name } => Format::Wheel.canonical(name),
        Preload::Pathfinder { .. } => PATHFINDER_WHEEL.to_owned(),
    };
    let owner = owner.filter(|_| matches!(preload, Preload::Module { .. }));
    let is_named =
        |name: &str| owner.is_none() && Format::Wheel.canonical(name).starts_with(&wanted);
    // Another repo's wheel may bring in anything, unless the manifest says what it links.
    let is_unexplored = |package: &Package| {
        package.repo.is_none()
            && package.series.is_some()
            && package.preloaded_as.is_some()
            && package.links.wheel.is_empty()
    };
    let brings_it = |package: &Package| {
        Some(package.id) == owner
            || is_unexplored(package)
            || package.run.wheel.iter().any(|needed| is_named(&needed.name))
    };
    names.iter().any(|name| is_named(name))
        || known.flat_map(|package| fleet.installed_with(Format::Wheel, package)).any(brings_it)
}

pub fn unprovided(package: &Package, preload: &Preload) -> Finding {
    let message =
        format!("{} preloads {preload}, but no dependency of its wheel provides that", package.key);
    Finding::new(UNPROVIDED_PRELOAD, message).help(match preload {
        Preload::Pathfinder { .. } => format!("add {PATHFINDER_WHEEL} to `wheel.run`"),
        _ => "make it a link, which gives both the dependency and the preload".to_owned(),
    })
}

fn unprovided_preloads(fleet: &Fleet, package: &Package) -> Vec<Finding> {
    let Some(loader) = &package.loader else { return Vec::new() };
    let through_links =
        package.run.wheel.iter().filter(|needed| needed.reason == Reason::Link).filter_map(
            |link| {
                let preload = fleet.packages[link.target?]
                    .preloaded_as
                    .clone()
                    .filter(|preload| matches!(preload, Preload::Pathfinder { .. }))?;
                Some(DeclaredPreload { preload, package: link.target, at: link.at })
            },
        );
    let all = loader.preload.iter().cloned().chain(through_links);
    all.filter(|declared| {
        !provides(fleet, &[], std::iter::once(package), &declared.preload, declared.package)
    })
    .map(|declared| unprovided(package, &declared.preload).at(declared.at))
    .collect()
}

fn floors(spec: &Spec) -> impl Iterator<Item = &str> {
    let is_start = |clause: &&Clause| matches!(clause.kind(), ClauseKind::Floor | ClauseKind::Pin);
    spec.clauses().filter(is_start).map(|clause| clause.version.as_str())
}

fn floor_below_build(
    fleet: &Fleet,
    repo: &Repo,
    format: Format,
    needed: &Declaration,
) -> Option<Finding> {
    let target =
        needed.target.map(|id| &fleet.packages[id]).filter(|target| target.follows_build)?;
    let spec = match &needed.version {
        Version::Spec(spec) => spec,
        // Its run export is kept, and that follows the build.
        Version::Unstated
            if format == Format::Conda && needed.reason == Reason::Link && !target.is_toolkit =>
        {
            return None;
        }
        Version::Unstated => &Spec::default(),
        _ => return None,
    };
    let is_too_low = |toolkit: &&CudaVersion| {
        let spec = spec.filled(**toolkit);
        let numbers = |version: &str| {
            version.split('.').take(2).take_while(|part| *part != "*").collect::<Vec<_>>().join(".")
        };
        floors(&spec)
            .filter_map(|version| CudaVersion::parse(&numbers(version)))
            .all(|floor| floor < **toolkit)
    };
    let toolkit =
        repo.toolkits.iter().filter(|toolkit| needed.when.admits(**toolkit)).rfind(is_too_low)?;
    let message = format!(
        "{format}: built with CUDA {toolkit}, but an older {} would be accepted",
        toolkit.fill(&needed.name)
    );
    Some(
        Finding::new(FLOOR_BELOW_BUILD, message)
            .help("pin it to \">={cuda_version},<{cuda_next_major}\"")
            .related(&target.key)
            .at(needed.at),
    )
}

fn prerelease_floor(fleet: &Fleet, needed: &Declaration) -> Option<Finding> {
    let Version::Spec(spec) = &needed.version else { return None };
    let is_third_party = needed.target.is_none_or(|target| fleet.packages[target].series.is_none());
    let is_prerelease =
        |clause: &&Clause| clause.operator == Operator::AtLeast && clause.version.ends_with("a0");
    let floor = &spec.clauses().find(|clause| is_third_party && is_prerelease(clause))?.version;
    let message = format!("the floor `>={floor}` lets pip pick any pre-release of {}", needed.key);
    Some(
        Finding::new(EXTERNAL_PRERELEASE, message)
            .help(format!("write `>={}`", floor.trim_end_matches("a0")))
            .at(needed.at),
    )
}

/// A pin may be meant for hand-written files only, so an unused one is reported just as a likely typo.
fn unused_pins(fleet: &Fleet) -> Vec<Finding> {
    let (mut used, mut unpinned) = (HashSet::new(), indexmap::IndexSet::new());
    for package in &fleet.packages {
        let build =
            package.conda.iter().flat_map(|conda| [&conda.build, &conda.host, &conda.constraints]);
        for needed in build.chain([&package.run.conda, &package.run.wheel]).flatten() {
            used.extend([&*needed.key, &*needed.name]);
            // Python's versions are no pin, and `cython` is no misspelling of it.
            if needed.version == Version::Unstated && needed.key != "python" {
                unpinned.insert(&*needed.key);
            }
        }
    }
    let pins = fleet
        .repos
        .iter()
        .map(|repo| &repo.pins)
        .chain([&fleet.pins])
        .flat_map(|pins| pins.requirements.conda.iter().chain(&pins.requirements.wheel));
    let misspelt = |pin: &Declaration| {
        let meant = closest(&pin.key, unpinned.iter().copied())
            .filter(|meant| strsim::osa_distance(meant, &pin.key) == 1)?;
        let message = format!("nothing uses the pin `{}`, while `{meant}` has none", pin.key);
        Some(Finding::new(UNUSED_PIN, message).help(format!("did you mean `{meant}`?")).at(pin.at))
    };
    pins.filter(|pin| pin.target.is_none() && !used.contains(&*pin.key))
        .filter_map(misspelt)
        .collect()
}
