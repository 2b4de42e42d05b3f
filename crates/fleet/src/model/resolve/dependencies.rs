//! From a dependency as written to its name, version and condition in one format.

use base::condition::{Condition, CudaVersion};
use base::finding::{Position, suggest};
use base::requirement::{Format, Requirement, split_cuda_suffix};
use base::rules::input::*;
use base::yaml::Spanned;

use super::{Resolver, Shape};
use crate::manifest::{Closeness, Dependency, DependencyTable, Either, Managed, Text, When};
use crate::model::{Choices, Declaration, Naming, PackageId, Pin, Reason, RepoId, Version};

/// Stands in for the real toolkit while a text with placeholders is checked.
pub(super) const ANY_TOOLKIT: CudaVersion = CudaVersion { major: 12, minor: 9 };

/// A dependency with its text taken apart.
struct Wanted<'a> {
    name: &'a str,
    extras: Vec<String>,
    spec: Option<Spanned<crate::manifest::Pin>>,
    table: Option<&'a DependencyTable>,
    at: Position,
}

impl Resolver<'_> {
    /// The requirements that `written` gives `consumer`; several for one that differs by CUDA major.
    pub(super) fn requirements<'w>(
        &mut self,
        consumer: PackageId,
        format: Format,
        reason: Reason,
        written: impl IntoIterator<Item = &'w Dependency>,
    ) -> Vec<Declaration> {
        let mut requirements = Vec::new();
        for dependency in written {
            let Some(wanted) = self.take_apart(dependency) else { continue };
            requirements.extend(self.resolve_wanted(consumer, format, reason, &wanted));
        }
        requirements
    }

    /// A requirement that the tool adds by itself. Pins apply to it as to any other.
    pub(super) fn derived(
        &mut self,
        consumer: PackageId,
        format: Format,
        reason: Reason,
        text: &str,
    ) -> Vec<Declaration> {
        let at = self.fleet.packages[consumer].at;
        self.requirements(
            consumer,
            format,
            reason,
            [&Dependency { value: Either::Short(text.to_owned()), at }],
        )
    }

    fn take_apart<'w>(&mut self, dependency: &'w Dependency) -> Option<Wanted<'w>> {
        let (text, at, table) = match &dependency.value {
            Either::Short(text) => (text.trim(), dependency.at, None),
            Either::Long(table) => (table.name.trim(), table.name.at, Some(table)),
        };
        let is_plain =
            |parts: &Requirement<'_>| parts.channel.is_none() && parts.brackets.is_none();
        let Some(parts) = Requirement::parse(text).filter(is_plain) else {
            let help = "start with a name, as in \"numpy >=2,<3\"; inside `[ ]`, quote an entry that holds a comma";
            self.fault(
                INVALID_SPEC,
                at,
                format!("`{}` is not a dependency", text.escape_debug()),
                help,
            );
            return None;
        };
        if parts.marker.is_some() {
            let help = "write `{name: ..., when: {arch: x86_64}}`, which serves both formats";
            self.fault(
                INVALID_SPEC,
                at,
                format!("`{}` has an environment marker", parts.name),
                help,
            );
        }
        let mut check =
            |text: &str| self.checked(&Text { value: text.to_owned(), at }, Shape::PackagePattern);
        check(parts.name);
        let extras = parts.extras.iter().map(|extra| check(extra)).collect();
        let inline = (!parts.spec.is_empty())
            .then(|| Spanned { value: Either::Short(parts.spec.to_owned()), at });
        let keyed = table.and_then(|table| table.spec.clone());
        if let (Some(_), Some(keyed)) = (&inline, &keyed) {
            self.fault(
                CONFLICT,
                keyed.at,
                format!("`{}` has two specs", parts.name),
                "keep the one in `name` or the one in `spec`",
            );
        }
        Some(Wanted { name: parts.name, extras, spec: inline.or(keyed), table, at })
    }

    fn resolve_wanted(
        &mut self,
        consumer: PackageId,
        format: Format,
        reason: Reason,
        wanted: &Wanted<'_>,
    ) -> Vec<Declaration> {
        let target = self.target(format, wanted.name, wanted.at);
        if target.is_none() && reason == Reason::Link {
            self.unknown_link(wanted);
            return Vec::new();
        }
        if target == Some(consumer) && reason == Reason::Declared {
            let message = format!("`{}` depends on itself", wanted.name);
            self.fault(CONFLICT, wanted.at, message, "remove the entry");
        }
        let Some(mut naming) = self.naming(format, wanted.name, target) else {
            self.fleet.packages[consumer].left_out[format]
                .extend(target.map(|target| (target, wanted.at)));
            return Vec::new();
        };
        let is_unspeakable = |(_, name): &(_, String)| name.starts_with('_') || name.ends_with('_');
        if format == Format::Wheel && naming.names.iter().any(is_unspeakable) {
            let message = format!("`{}` is not a name that pip accepts", wanted.name);
            self.fault(INVALID_NAME, wanted.at, message, "list it under `conda` only");
        }
        naming.extras.extend(wanted.extras.iter().cloned());
        naming.takes_suffix &= wanted.table.and_then(|table| table.suffix).unwrap_or(true);

        let repo = self.fleet.packages[consumer].repo;
        wanted.spec.iter().for_each(|spec| self.refuse_amendment(spec));
        let written =
            wanted.spec.as_ref().and_then(|spec| Some((self.choices(format, spec)?, spec.at)));
        let has_own_spec = written.is_some();
        let pinned = self.pinned(repo, format, wanted.name, target, &naming);
        // A pin shows that a package with a series of its own is not released in nightly builds.
        let has_nightlies = pinned.is_none();
        let stated = written.or(pinned);
        let series = target.and_then(|target| self.fleet.packages[target].series.as_ref());
        let version_at = stated.as_ref().map(|(_, at)| *at).or(series.and_then(|series| series.at));
        let takes_alpha_floor =
            series.is_some_and(|series| series.owner.is_none() || has_nightlies);
        let choices = stated.map(|(choices, _)| choices).unwrap_or_else(|| {
            let closeness = wanted.table.and_then(|table| table.pin);
            vec![(Condition::default(), self.release_version(consumer, target, closeness))]
        });
        let when = wanted
            .table
            .and_then(|table| table.when.as_ref())
            .map(|when| self.condition(when))
            .unwrap_or_default();
        self.check_majors(consumer, format, wanted, when, &naming, &choices);
        let all = expand(wanted.name, target, &naming, &choices, when, reason, wanted.at);
        let complete = |one| Declaration { has_own_spec, version_at, takes_alpha_floor, ..one };
        all.into_iter().map(complete).collect()
    }

    /// A pin chooses a spec. One that lacks a CUDA major must not take the dependency away.
    fn check_majors(
        &mut self,
        consumer: PackageId,
        format: Format,
        wanted: &Wanted<'_>,
        when: Condition,
        naming: &Naming,
        choices: &Choices,
    ) {
        let Some(repo) = self.fleet.packages[consumer].repo else { return };
        let is_unpinned = |toolkit: &&CudaVersion| {
            when.admits(**toolkit)
                && naming.names.iter().any(|(when, _)| when.admits(**toolkit))
                && !choices.iter().any(|(when, _)| when.admits(**toolkit))
        };
        if let Some(toolkit) = self.fleet.repos[repo].toolkits.iter().find(is_unpinned) {
            let (name, major) = (wanted.name, toolkit.major);
            let message = format!("`{name}` has no {format} spec for CUDA {major}");
            let help = format!(
                "add `{major}: \"*\"` or a spec beside the others, or limit the dependency with `when`"
            );
            self.fault(MISSING_KEY, wanted.at, message, help);
        }
    }

    pub(super) fn target(&mut self, format: Format, name: &str, at: Position) -> Option<PackageId> {
        let find =
            |name: &str| self.fleet.by_key(name).or_else(|| self.fleet.by_name(format, name));
        if let Some(target) = find(name) {
            return Some(target);
        }
        let filled = ANY_TOOLKIT.fill(name);
        let (base, _) = split_cuda_suffix(&filled)?;
        let target = find(base).or_else(|| self.fleet.by_name(Format::Wheel, base));
        let target = target.filter(|&id| self.fleet.packages[id].series.is_some())?;
        let help = format!(
            "write `{}`; `--cuda` and the build backend add the suffix",
            self.fleet.packages[target].key
        );
        self.fault(LITERAL_SUFFIX, at, format!("`{name}` has a CUDA suffix"), help);
        Some(target)
    }

    fn unknown_link(&mut self, wanted: &Wanted<'_>) {
        // Suggestions cost a pass over all packages, so a flood of faults goes without.
        let keys =
            self.fleet.packages.iter().take(if self.faults.len() < 50 { usize::MAX } else { 0 });
        let help = match base::finding::closest(wanted.name, keys.map(|package| &*package.key)) {
            Some(key) => suggest(wanted.name, [key]),
            None => "declare it in a repo or under `external`, or move it to `run`".to_owned(),
        };
        self.fault(UNKNOWN_REFERENCE, wanted.at, format!("unknown link `{}`", wanted.name), help);
    }

    pub(super) fn naming(
        &self,
        format: Format,
        name: &str,
        target: Option<PackageId>,
    ) -> Option<Naming> {
        target.map_or_else(
            || Some(Naming::plain(name)),
            |target| self.fleet.packages[target].naming[format].clone(),
        )
    }

    fn release_version(
        &self,
        consumer: PackageId,
        target: Option<PackageId>,
        closeness: Option<Closeness>,
    ) -> Version {
        let consumer = &self.fleet.packages[consumer];
        let Some((target, series)) = target
            .map(|id| &self.fleet.packages[id])
            .and_then(|target| Some((target, target.series.as_ref()?)))
        else {
            return Version::Unstated;
        };
        if consumer.series.as_ref() != Some(series) {
            return Version::Producer(series.release.clone());
        }
        Version::Consumer(closeness.unwrap_or(if target.repo == consumer.repo {
            Closeness::Version
        } else {
            Closeness::Release
        }))
    }

    /// The repo's pin, else the fleet's, under the dependency's key or its name in the format.
    fn pinned(
        &mut self,
        repo: Option<RepoId>,
        format: Format,
        name: &str,
        target: Option<PackageId>,
        naming: &Naming,
    ) -> Option<(Choices, Position)> {
        let fleet = &self.fleet;
        let repo = repo.map(|repo| &fleet.repos[repo]);
        let key = target.map(|id| &*fleet.packages[id].key);
        let names =
            key.into_iter().chain([name]).chain(naming.names.iter().map(|(_, name)| &**name));
        let is_wide = repo.is_some_and(|repo| repo.manages(Managed::Pins));
        let mut pins = Vec::new();
        for name in names {
            let found =
                fleet.pins_for(repo, format, name, &format.identity(&ANY_TOOLKIT.fill(name)));
            pins.extend(found.into_iter().filter(|pin| is_wide || pin.is_named(format, name)));
        }
        // Toolkit components share one wheel, but not their pins.
        pins.retain(|pin| pin.target.is_none() || target.is_none() || pin.target == target);
        let is_own = |pin: &Pin| {
            repo.is_some_and(|repo| {
                repo.pins.all.iter().any(|own| own.at == pin.at && own.key == pin.key)
            })
        };
        pins.sort_by_key(|pin| !is_own(pin));
        let pin = pins
            .iter()
            .find(|pin| pin.choices[format].is_some() || !pin.faults[format].is_empty())?;
        let (choices, faults) = (
            pin.choices[format].clone().map(|choices| (choices, pin.at)),
            pin.faults[format].clone(),
        );
        self.faults.extend(faults);
        choices
    }

    fn condition(&mut self, when: &When) -> Condition {
        let cuda = when.cuda.as_ref().map(|text| {
            Condition::parse_cuda(text).unwrap_or_else(|| {
                let help = "write a major such as 12, or a range such as \">=12.6\"";
                self.fault(
                    INVALID_VALUE,
                    text.at,
                    format!("`{text}` is not a range of CUDA versions"),
                    help,
                );
                Condition::default()
            })
        });
        Condition { arch: when.arch, ..cuda.unwrap_or_default() }
    }
}

/// One requirement for each combination of a name and a version that can hold together.
pub(super) fn expand(
    key: &str,
    target: Option<PackageId>,
    naming: &Naming,
    choices: &Choices,
    declared_when: Condition,
    reason: Reason,
    at: Position,
) -> Vec<Declaration> {
    let combinations =
        naming.names.iter().flat_map(|name| choices.iter().map(move |choice| (name, choice)));
    combinations
        .filter_map(|((name_when, name), (version_when, version))| {
            Some(Declaration {
                key: key.to_owned(),
                target,
                name: name.clone(),
                takes_suffix: naming.takes_suffix,
                extras: naming.extras.clone(),
                takes_alpha_floor: false,
                version: version.clone(),
                has_own_spec: false,
                version_at: None,
                when: declared_when.and(*name_when)?.and(*version_when)?,
                declared_when,
                reason,
                at,
            })
        })
        .collect()
}
