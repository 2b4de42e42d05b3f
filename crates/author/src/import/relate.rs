//! Relates what the checkouts say: one key for each dependency, version series, links and externals.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use base::finding::Finding;
use base::packaging::{Preload, Release};
use base::requirement::names::identity;
use base::requirement::{Format, family};
use base::rules::checkout::NOT_IMPORTED;
use fleet::model::Kind;

use super::needs::{Need, Role};
use super::survey::{Found, FoundConda, FoundRepo};
use crate::lift::commonest;

const SUFFIX: &str = "-cu{cuda_major}";

pub struct Relations {
    pub release: Release,
    pub known: IndexMap<String, Known>,
}

/// A package that the manifest will declare, or that has two names.
#[derive(Default)]
pub struct Known {
    /// `None` for an external package.
    pub kind: Option<Kind>,
    /// Its release, if it follows releases.
    pub release: Option<Release>,
    /// Without its suffix.
    pub wheel_name: Option<String>,
    pub takes_suffix: bool,
    pub is_linked: bool,
    pub lacks_run_export: bool,
    pub bundled: Vec<String>,
    pub module: Option<String>,
}

pub fn relate(repos: &mut [FoundRepo]) -> Relations {
    let mut releases: Vec<_> = repos.iter().filter_map(|repo| repo.release.clone()).collect();
    releases.sort_by_key(Release::numbers);
    let mut relations = Relations {
        release: commonest(&releases).or(Release::parse("0.0")).unwrap_or_default(),
        known: IndexMap::new(),
    };
    for repo in repos.iter_mut() {
        if repo.release.is_none() {
            repo.notes.push(
                Finding::new(
                    NOT_IMPORTED,
                    format!(
                        "no VERSION file gives the release, so it is taken as {}",
                        relations.release
                    ),
                )
                .in_file("VERSION", None),
            );
        }
        let release = repo.release.get_or_insert_with(|| relations.release.clone()).clone();
        repo.packages.retain(|found| {
            let is_new = !relations.known.contains_key(&found.key);
            let message = format!(
                "`{}` is recorded from an earlier checkout, and not from this one",
                found.key
            );
            repo.notes.extend((!is_new).then(|| Finding::new(NOT_IMPORTED, message)));
            relations.known.entry(found.key.clone()).or_insert_with(|| Known {
                kind: Some(found.kind),
                lacks_run_export: found.conda.as_ref().is_some_and(|conda| !conda.has_run_export),
                release: Some(release.clone()),
                wheel_name: found.wheel.as_ref().map(|wheel| wheel.name.clone()),
                takes_suffix: found.wheel.as_ref().is_some_and(|wheel| wheel.takes_suffix),
                module: found
                    .wheel
                    .as_ref()
                    .filter(|wheel| wheel.loader.is_some())
                    .map(|wheel| wheel.import.clone()),
                ..Known::default()
            });
            is_new
        });
    }
    relations.unify_keys(repos);
    relations.find_releases(repos);
    let mut edges = HashMap::new();
    for found in repos.iter_mut().flat_map(|repo| &mut repo.packages) {
        relations.find_links(found, &mut edges);
    }
    relations
}

fn packages(repos: &[FoundRepo]) -> impl Iterator<Item = &Found> + Clone {
    repos.iter().flat_map(|repo| &repo.packages)
}

fn in_format(found: &Found, format: Format) -> impl Iterator<Item = &Need> {
    found.needs.iter().filter(move |need| need.format == format)
}

/// What `libnccl.so.*`, `nvidia-nccl` and `nccl` have in common.
fn stem(name: &str) -> String {
    let name = Format::Wheel.canonical(name.split(".so").next().unwrap_or(name));
    name.trim_start_matches("nvidia-").trim_start_matches("lib").to_owned()
}

impl Relations {
    pub fn is_fleet_series(&self, release: &Release) -> bool {
        self.release.is_of_series_with(release)
    }

    /// Gives a wheel dependency the key of the fleet package, or conda dependency, that it stands for.
    fn unify_keys(&mut self, repos: &mut [FoundRepo]) {
        let mut keys: HashMap<_, _> =
            self.known.keys().map(|key| (family(key), key.clone())).collect();
        let mut conda_names = HashMap::new();
        let pins = repos.iter().flat_map(|repo| &repo.release_pins);
        let nightly: HashSet<_> =
            pins.filter(|pin| pin.is_sure).map(|pin| family(&pin.name)).collect();
        for found in packages(repos) {
            for need in in_format(found, Format::Wheel) {
                let conda = || {
                    in_format(found, Format::Conda)
                        .filter(|other| other.role == Role::Run)
                        .map(|other| &other.key)
                };
                let is_alias = |name: &&String| {
                    [format!("nvidia-{name}"), format!("lib{name}")].contains(&need.key)
                        && in_format(found, Format::Wheel).all(|other| other.key != **name)
                };
                let Some(name) = conda()
                    .find(|name| Format::Conda.identity(name) == identity(&need.key))
                    .or_else(|| conda().find(is_alias))
                else {
                    continue;
                };
                let key = keys.entry(need.key.clone()).or_insert_with(|| name.clone());
                // A repo may build a conda package `dask`, and need `dask-core` for the wheel of that name.
                let is_taken =
                    packages(repos).any(|other| other.key == *key && other.conda.is_some());
                if key != name && !self.known.contains_key(name) && !is_taken {
                    conda_names.insert(name.clone(), key.clone());
                }
            }
        }
        // A wheel whose name differs between uses is not one package to the manifest.
        let mut spellings: HashMap<String, HashSet<String>> = HashMap::new();
        for need in packages(repos).flat_map(|found| in_format(found, Format::Wheel)) {
            spellings
                .entry(need.key.clone())
                .or_default()
                .extend(need.forms.iter().map(|(_, form)| Format::Wheel.canonical(&form.name)));
        }
        for found in repos.iter_mut().flat_map(|repo| &mut repo.packages) {
            if let Some((name, _)) =
                conda_names.iter().find(|(_, key)| **key == found.key && found.conda.is_none())
            {
                found.conda = Some(FoundConda::built_elsewhere(name));
            }
            for need in &mut found.needs {
                match need.format {
                    Format::Conda => {
                        need.key = conda_names.get(&need.key).unwrap_or(&need.key).clone()
                    }
                    Format::Wheel => self.name_wheel(
                        need,
                        keys.get(&need.key).cloned(),
                        spellings[&need.key].len() == 1 || nightly.contains(&need.key),
                    ),
                }
            }
        }
    }

    fn name_wheel(&mut self, need: &mut Need, key: Option<String>, has_one_name: bool) {
        let is_declared = key
            .as_ref()
            .and_then(|key| self.known.get(key))
            .is_some_and(|known| known.release.is_some());
        let Some((_, form)) = need.forms.first().filter(|_| has_one_name || is_declared) else {
            need.is_literal = true;
            return;
        };
        need.key = key.unwrap_or_else(|| need.key.clone());
        let known = self.known.entry(need.key.clone()).or_default();
        if known.kind.is_none() {
            known.takes_suffix |= form.name.ends_with(SUFFIX);
            known.wheel_name = Some(form.name.trim_end_matches(SUFFIX).to_owned());
        }
    }

    /// Marks the outside packages that are pinned to releases, in any list.
    fn find_releases(&mut self, repos: &[FoundRepo]) {
        #[derive(Default)]
        struct Pinned<'a> {
            name: &'a str,
            written: Vec<Release>,
            /// Those that a recipe computes from its own version.
            computed: Vec<Release>,
            is_sure: bool,
        }
        let mut seen: IndexMap<String, Pinned<'_>> = IndexMap::new();
        for (repo, pin) in
            repos.iter().flat_map(|repo| repo.release_pins.iter().map(move |pin| (repo, pin)))
        {
            let Some(release) = pin.release.as_ref().or(repo.release.as_ref()) else { continue };
            let is_own_release = repo
                .release
                .as_ref()
                .is_some_and(|own| own.numbers() == release.numbers() && own.is_calendar());
            let pinned = seen.entry(family(&pin.name)).or_default();
            if pin.format == Format::Conda || pinned.name.is_empty() {
                pinned.name = &pin.name;
            }
            let releases =
                if pin.release.is_some() { &mut pinned.written } else { &mut pinned.computed };
            releases.push(release.clone());
            pinned.is_sure |= pin.is_sure || is_own_release;
        }
        for (wheel_name, pinned) in seen.into_iter().filter(|(_, pinned)| pinned.is_sure) {
            let is_it = |(key, known): &(&String, &Known)| {
                family(key) == wheel_name
                    || known.wheel_name.as_deref().map(family).as_ref() == Some(&wheel_name)
            };
            let key = self.known.iter().find(is_it).map_or(pinned.name, |(key, _)| key).to_owned();
            let known = self.known.entry(key).or_default();
            // A number that is written out says more than a recipe variable does.
            let found = commonest(&pinned.written).or_else(|| commonest(&pinned.computed));
            known.release = known.release.take().or(found);
        }
    }

    fn find_links(&mut self, found: &mut Found, edges: &mut HashMap<String, Vec<String>>) {
        let wheel = found.wheel.as_ref();
        let preloads = wheel
            .and_then(|wheel| wheel.loader.as_ref())
            .map_or(&[][..], |loader| &loader.preloads);
        let modules: Vec<_> = preloads
            .iter()
            .filter_map(
                |(preload, _)| {
                    if let Preload::Module { name } = preload { Some(name) } else { None }
                },
            )
            .collect();
        let excluded = wheel.map_or(&[][..], |wheel| &wheel.excluded);
        let mut links = IndexMap::new();
        for need in found.needs.iter().filter(|need| {
            found.kind != Kind::Pure
                && matches!(need.role, Role::Run | Role::Exported)
                && !need.is_literal
        }) {
            let known = self.known.get(&need.key);
            let name = known.and_then(|known| known.wheel_name.as_deref()).unwrap_or(&need.key);
            let position = modules.iter().position(|module| {
                known.and_then(|known| known.module.as_ref()) == Some(module)
                    || family(module) == family(name)
            });
            let is_native =
                need.key.starts_with("lib") || name.starts_with("nvidia-") || position.is_some();
            let libraries: Vec<_> = excluded
                .iter()
                .filter(|pattern| is_native && stem(pattern) == stem(name))
                .cloned()
                .collect();
            let (kind, follows_releases) = (
                known.and_then(|known| known.kind),
                known.is_some_and(|known| known.release.is_some()),
            );
            let is_link = match (need.format, need.role) {
                _ if kind.is_some_and(|kind| kind == Kind::Pure) || need.key.ends_with("-dev") => {
                    false
                }
                (Format::Wheel, _) => {
                    position.is_some() || !libraries.is_empty() || kind == Some(Kind::Library)
                }
                (_, Role::Exported) => false,
                _ => {
                    kind == Some(Kind::Library)
                        || need.is_hosted
                            && (need.key.starts_with("lib")
                                || !libraries.is_empty()
                                || position.is_some()
                                || follows_releases)
                }
            };
            if is_link && !reaches(edges, &need.key, &found.key) {
                edges.entry(found.key.clone()).or_default().push(need.key.clone());
                links
                    .insert(need.key.clone(), position.or(links.get(&need.key).copied().flatten()));
                let known = self.known.entry(need.key.clone()).or_default();
                known.is_linked = true;
                if known.kind.is_none() && known.bundled.is_empty() {
                    known.bundled = libraries.into_iter().take(1).collect();
                }
                known.module =
                    known.module.take().or(position.map(|position| modules[position].clone()));
            }
        }
        for need in found.needs.iter_mut().filter(|need| links.contains_key(&need.key)) {
            // A `host` entry makes a link only if that package exports itself to `run`.
            if need.role == Role::Exported
                && self.known.get(&need.key).is_some_and(|known| known.lacks_run_export)
            {
                continue;
            }
            if matches!(need.role, Role::Run | Role::Exported) {
                need.role = Role::Link;
            }
        }
        found.needs.retain(|need| need.role != Role::Exported);
        found
            .needs
            .sort_by_key(|need| links.get(&need.key).copied().flatten().unwrap_or(usize::MAX));
    }
}

/// Whether a link from `to` to `from` would close a cycle, as checkouts of different ages can.
fn reaches(edges: &HashMap<String, Vec<String>>, from: &str, to: &str) -> bool {
    let (mut pending, mut seen) = (vec![from], HashSet::new());
    while let Some(key) = pending.pop().filter(|_| !seen.contains(to)) {
        if seen.insert(key) {
            pending.extend(edges.get(key).into_iter().flatten().map(String::as_str));
        }
    }
    seen.contains(to)
}
