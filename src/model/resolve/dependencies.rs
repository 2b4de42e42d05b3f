//! From a dependency as written to its name, version and condition in one format.

use super::{Resolver, Shape};
use crate::condition::{Condition, CudaVersion};
use crate::finding::{Position, suggest};
use crate::manifest::{Closeness, Dependency, DependencyTable, Either, Map, Pin, Text, When};
use crate::model::{Naming, PackageId, PerFormat, Reason, RepoId, Requirement, Version};
use crate::requirement::{ALPHA_FLOOR, Format, Parts, check_spec, split_cuda_suffix, tidy_spec};
use crate::rules::input::*;
use crate::yaml::Spanned;

/// Stands in for the real toolkit while a text with placeholders is checked.
const ANY_TOOLKIT: CudaVersion = CudaVersion { major: 12, minor: 9 };

type Choices = Vec<(Condition, Version)>;

/// A dependency with its text taken apart.
struct Wanted<'a> {
    name: &'a str,
    extras: Vec<String>,
    spec: Option<Spanned<Pin>>,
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
    ) -> Vec<Requirement> {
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
    ) -> Vec<Requirement> {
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
        let Some(parts) = Parts::split(text) else {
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
    ) -> Vec<Requirement> {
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
        let written = wanted.spec.as_ref().and_then(|spec| self.choices(format, spec));
        let choices = written
            .or_else(|| self.pinned(repo, format, wanted.name, target, &naming))
            .unwrap_or_else(|| {
                let closeness = wanted.table.and_then(|table| table.pin);
                vec![(Condition::default(), self.release_version(consumer, target, closeness))]
            });
        let when = wanted
            .table
            .and_then(|table| table.when.as_ref())
            .map(|when| self.condition(when))
            .unwrap_or_default();
        self.check_majors(consumer, format, wanted, when, &naming, &choices);
        expand(wanted.name, target, &naming, &choices, when, reason, wanted.at)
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

    fn target(&mut self, format: Format, name: &str, at: Position) -> Option<PackageId> {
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
        let help = match crate::finding::closest(wanted.name, keys.map(|package| &*package.key)) {
            Some(key) => suggest(wanted.name, [key]),
            None => "declare it in a repo or under `external`, or move it to `run`".to_owned(),
        };
        self.fault(UNKNOWN_REFERENCE, wanted.at, format!("unknown link `{}`", wanted.name), help);
    }

    fn naming(&self, format: Format, name: &str, target: Option<PackageId>) -> Option<Naming> {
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
    ) -> Option<Choices> {
        let manifest = self.manifest;
        let key = target.map(|id| self.fleet.packages[id].key.clone());
        let layers = repo.map(Some).into_iter().chain([None]);
        let keys: Vec<_> = key
            .as_deref()
            .into_iter()
            .chain([name])
            .chain(naming.names.iter().map(|(_, name)| &**name))
            .collect();
        let in_layer = |layer: Option<RepoId>| {
            let pins = layer.map_or(&manifest.pins, |repo| &manifest.repos[repo].pins);
            let respelt = |key: &&str| self.pins.get(&(layer, format, format.canonical(key)));
            let exact = keys.iter().filter_map(|key| pins.get(*key));
            exact.chain(keys.iter().filter_map(respelt).copied()).collect::<Vec<_>>()
        };
        let candidates: Vec<_> = layers.flat_map(in_layer).collect();
        candidates.into_iter().find_map(|pin| self.choices(format, pin))
    }

    /// What a pin says about a format, if anything.
    fn choices(&mut self, format: Format, pin: &Spanned<Pin>) -> Option<Choices> {
        let specs = match &pin.value {
            Either::Short(spec) => {
                vec![(Condition::default(), Text { value: spec.clone(), at: pin.at })]
            }
            Either::Long(table) => {
                let own = if format == Format::Conda { &table.conda } else { &table.wheel };
                match (own, &table.cuda, &table.release) {
                    (Some(own), _, _) => self.by_major(own),
                    (_, Some(majors), _) => self.majors(majors),
                    (_, _, release) => {
                        return Some(vec![(
                            Condition::default(),
                            Version::Named(self.release(release.as_ref()?)),
                        )]);
                    }
                }
            }
        };
        Some(
            specs
                .iter()
                .map(|(when, spec)| (*when, Version::Spec(self.spec(format, spec))))
                .collect(),
        )
    }

    fn spec(&mut self, format: Format, written: &Text) -> String {
        let spec = tidy_spec(written);
        if spec == "*" {
            return String::new();
        }
        if spec.split(',').any(|clause| clause == ALPHA_FLOOR) {
            let help =
                "remove it; to hold a package at another release, pin it to `{release: \"26.08\"}`";
            self.fault(
                LITERAL_ALPHA_FLOOR,
                written.at,
                format!("`{ALPHA_FLOOR}` is derived, and only for packages that follow a release"),
                help,
            );
        } else if let Err(why) = check_spec(format, &ANY_TOOLKIT.fill(&spec)) {
            let filled = ANY_TOOLKIT.fill(&spec);
            let (which, help) =
                if Format::ALL.iter().any(|other| check_spec(*other, &filled).is_ok()) {
                    (
                        format.to_string(),
                        format!(
                            "{why}; give one spec for each format with `{{conda: ..., wheel: ...}}`"
                        ),
                    )
                } else {
                    (
                        "version".to_owned(),
                        "write clauses such as `>=1.2,<2`, or `*` for any version".to_owned(),
                    )
                };
            self.fault(
                INVALID_SPEC,
                written.at,
                format!("`{}` is not a valid {which} spec", written.escape_debug()),
                help,
            );
        }
        spec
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

    pub(super) fn resolve_pins(&mut self) {
        let manifest = self.manifest;
        let repos = manifest.repos.values().enumerate().map(|(id, repo)| (Some(id), &repo.pins));
        for (layer, pins) in repos.chain([(None, &manifest.pins)]) {
            for (key, pin) in pins {
                let spellings = Format::ALL.map(|format| (layer, format, format.canonical(key)));
                self.pins.extend(spellings.map(|spelling| (spelling, pin)));
            }
        }
        self.fleet.pins = self.pins_as_requirements(&manifest.pins);
        for (id, repo) in manifest.repos.values().enumerate() {
            self.fleet.repos[id].pins = self.pins_as_requirements(&repo.pins);
        }
    }

    fn pins_as_requirements(&mut self, pins: &Map<Spanned<Pin>>) -> PerFormat<Vec<Requirement>> {
        let mut resolved = PerFormat::<Vec<Requirement>>::default();
        for (key, pin) in pins {
            self.checked(key, Shape::PackagePattern);
            // A spec for both formats may suit just one, as long as nothing uses it in the other.
            let suits = |format| match &pin.value {
                Either::Short(spec) => {
                    check_spec(format, &ANY_TOOLKIT.fill(&tidy_spec(spec))).is_ok() || spec == "*"
                }
                Either::Long(_) => true,
            };
            let suits_none = !Format::ALL.into_iter().any(suits);
            for format in Format::ALL.into_iter().filter(|format| suits_none || suits(*format)) {
                let target = self.target(format, key, key.at);
                if let (Some(choices), Some(naming)) =
                    (self.choices(format, pin), self.naming(format, key, target))
                {
                    resolved[format].extend(expand(
                        key,
                        target,
                        &naming,
                        &choices,
                        Condition::default(),
                        Reason::Declared,
                        key.at,
                    ));
                }
            }
        }
        resolved
    }
}

/// One requirement for each combination of a name and a version that can hold together.
fn expand(
    key: &str,
    target: Option<PackageId>,
    naming: &Naming,
    choices: &Choices,
    declared_when: Condition,
    reason: Reason,
    at: Position,
) -> Vec<Requirement> {
    let combinations =
        naming.names.iter().flat_map(|name| choices.iter().map(move |choice| (name, choice)));
    combinations
        .filter_map(|((name_when, name), (version_when, version))| {
            Some(Requirement {
                key: key.to_owned(),
                target,
                name: name.clone(),
                takes_suffix: naming.takes_suffix,
                extras: naming.extras.clone(),
                version: version.clone(),
                when: declared_when.and(*name_when)?.and(*version_when)?,
                declared_when,
                reason,
                at,
            })
        })
        .collect()
}
