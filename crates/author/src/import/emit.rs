//! The findings as manifest data, leaving out whatever is a default.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use base::condition::{Condition, PythonVersion};
use base::packaging::{Cudart, OnFailure, Prefer, Preload, Returns};
use base::requirement::{Format, family};
use fleet::model::{ANY_OLDER_MINOR, Kind, default_variable};
use formats::loader::Loader;

use super::needs::{Form, Need, Role};
use super::relate::{Known, Relations};
use super::survey::{Found, FoundRepo};
use super::wheel::FoundWheel;
use crate::edit::{Data, entries, key_path, table};
use crate::lift::{commonest, versions};

/// `value`, or nothing if it is the default.
fn unless<T: PartialEq + serde::Serialize>(value: T, default: T) -> Value {
    if value == default { Value::Null } else { json!(value) }
}

struct Emitter<'a> {
    relations: &'a Relations,
    cudart: Value,
    license: Option<&'a str>,
}

pub fn manifest(repos: &[FoundRepo], relations: &Relations) -> Value {
    let packages = || repos.iter().flat_map(|repo| &repo.packages);
    let settings: Vec<_> = packages()
        .filter(|found| found.kind != Kind::Pure)
        .map(cudart)
        .filter(Value::is_string)
        .collect();
    let licenses: Option<Vec<_>> = packages()
        .filter_map(|found| found.wheel.as_ref())
        .map(|wheel| wheel.license.as_deref())
        .collect();
    let emitter = Emitter {
        relations,
        cudart: commonest(&settings).unwrap_or_default(),
        license: licenses.as_deref().and_then(commonest),
    };
    let usual = |list: fn(&FoundRepo) -> Option<Vec<String>>| {
        commonest(&repos.iter().filter_map(list).collect::<Vec<_>>())
    };
    let cuda_of = |repo: &FoundRepo| {
        Some(versions::built_with(&repo.versions).iter().map(ToString::to_string).collect())
    };
    let (toolkits, pythons) = (
        usual(|repo| versions::cuda(&repo.versions)).or(usual(cuda_of)),
        usual(|repo| versions::python(&repo.versions)),
    );
    let other_cuda = |repo: &FoundRepo| versions::other_cuda(&repo.versions);
    let others = commonest(&repos.iter().map(other_cuda).collect::<Vec<_>>()).unwrap_or_default();
    let repo = |repo: &FoundRepo| {
        let is_fed = repo
            .packages
            .iter()
            .any(|found| found.wheel.as_ref().is_some_and(|wheel| wheel.is_fed));
        let settings = table([
            ("github", json!(repo.github)),
            (
                "release",
                json!(
                    repo.release
                        .as_ref()
                        .filter(|release| !relations.is_fleet_series(release))
                        .map(ToString::to_string)
                ),
            ),
            ("cuda", unless(&versions::cuda(&repo.versions), &toolkits)),
            ("python", unless(&versions::python(&repo.versions), &pythons)),
            ("after", json!(is_fed.then_some([&repo.generator]))),
            (
                "packages",
                table(repo.packages.iter().map(|found| (&found.key, emitter.package(found)))),
            ),
        ]);
        // A tag for the oldest Python is to follow that Python.
        let mut settings = Data(settings);
        if other_cuda(repo) != others {
            settings.set(&key_path(["other_cuda"]), other_cuda(repo));
        }
        let oldest = versions::python(&repo.versions)
            .or(pythons.clone())
            .and_then(|all| PythonVersion::parse(all.first()?));
        for path in
            repo.packages.iter().map(|found| key_path(["packages", &found.key, "wheel", "py_api"]))
        {
            if oldest.is_some_and(|oldest| {
                settings.get(&path) == Some(&json!(format!("cp{}", oldest.tag())))
            }) {
                settings.set(&path, "abi3");
            }
        }
        (repo.name.clone(), settings.0)
    };
    let mut external: Vec<_> = relations
        .known
        .iter()
        .filter_map(|(key, known)| Some((key.clone(), external(relations, key, known)?)))
        .collect();
    external.sort_by(|one, other| one.0.cmp(&other.0));
    let mut manifest = table([
        ("schema", json!(1)),
        ("release", json!(relations.release.to_string())),
        ("cuda", json!(toolkits)),
        ("other_cuda", json!([ANY_OLDER_MINOR])),
        ("python", json!(pythons)),
        (
            "defaults",
            table([("cudart", emitter.cudart.clone()), ("license", json!(emitter.license))]),
        ),
        ("external", external.into_iter().collect::<Map<_, _>>().into()),
        ("repos", repos.iter().map(repo).collect::<Map<_, _>>().into()),
    ]);
    // Written even when it is empty, so that `bump cuda --drop` knows that no other minor stays.
    manifest["other_cuda"] = json!(others);
    manifest
}

fn cudart(found: &Found) -> Value {
    match (&found.conda, &found.wheel, found.cudart.conda == found.cudart.wheel) {
        (Some(_), Some(_), false) => {
            json!({"conda": found.cudart.conda, "wheel": found.cudart.wheel})
        }
        (None, ..) => json!(found.cudart.wheel),
        _ => json!(found.cudart.conda),
    }
}

/// A package's settings with nothing left to defaults, and without its dependencies.
pub fn package_settings(relations: &Relations, found: &Found) -> Value {
    let mut settings =
        Data(Emitter { relations, cudart: Value::Null, license: None }.package(found));
    entries::LISTS.iter().for_each(|list| _ = settings.remove(&key_path(*list), 0));
    settings.0
}

/// What `external` says of a package that no checkout builds, if anything.
pub fn external(relations: &Relations, key: &str, known: &Known) -> Option<Value> {
    let release = known.release.as_ref().map(|release| {
        if relations.is_fleet_series(release) { "fleet".to_owned() } else { release.to_string() }
    });
    let name = known
        .wheel_name
        .as_ref()
        .filter(|name| Format::Wheel.canonical(name) != Format::Wheel.canonical(key));
    let suffix = known
        .wheel_name
        .as_ref()
        .map(|_| unless(known.takes_suffix, release.is_some()))
        .unwrap_or_default();
    let settings = table([
        ("release", json!(release)),
        ("bundled", json!(known.bundled)),
        ("preload", json!(known.module)),
        ("wheel", table([("name", json!(name)), ("suffix", suffix)])),
    ]);
    (known.kind.is_none() && (known.is_linked || settings != json!({}))).then_some(settings)
}

impl Emitter<'_> {
    fn entries(&self, found: &Found, need: &Need) -> Vec<Value> {
        let known = self.relations.known.get(&need.key);
        // Conda ignores extras, so with the wheel's an entry can serve both formats.
        let in_wheel = found.needs.iter().find(|other| {
            other.format == Format::Wheel
                && other.key == need.key
                && other.forms.len() == 1
                && need.role == other.role
                && !other.is_literal
        });
        let entry = |(when, form): &(Condition, Form)| {
            let entry = in_wheel
                .map_or(form, |other| &other.forms[0].1)
                .entry(if need.is_literal { &form.name } else { &need.key }, *when);
            let lacks_suffix = need.format == Format::Wheel
                && found.wheel.as_ref().is_some_and(|wheel| wheel.shows_suffixes)
                && known.is_some_and(|known| known.takes_suffix)
                && !form.name.contains('{');
            entries::with_key(&entry, "suffix", unless(!lacks_suffix, true))
        };
        need.forms.iter().map(entry).collect()
    }

    /// The entries of a role that both formats have, then each format's own.
    fn lists(&self, found: &Found, role: Role) -> [Value; 3] {
        let [conda, wheel] = Format::ALL.map(|format| {
            let needs =
                found.needs.iter().filter(|need| need.format == format && need.role == role);
            let exists = |need: &&Need| {
                self.relations.known.get(&need.key).is_none_or(|known| {
                    known.kind.is_none() || format == Format::Conda || known.wheel_name.is_some()
                })
            };
            needs.filter(exists).flat_map(|need| self.entries(found, need)).collect::<Vec<_>>()
        });
        let is_shared = |entry: &Value| match (
            found.conda.as_ref().and_then(|conda| conda.recipe.as_ref()),
            &found.wheel,
        ) {
            (Some(_), Some(_)) => {
                conda.contains(entry) && wheel.contains(entry) && role != Role::Constraint
            }
            _ => role != Role::Constraint,
        };
        let shared = if wheel.is_empty() { &conda } else { &wheel };
        let own =
            |entries: &[Value]| entries.iter().filter(|entry| !is_shared(entry)).cloned().collect();
        [
            shared.iter().filter(|entry| is_shared(entry)).cloned().collect(),
            own(&conda),
            own(&wheel),
        ]
    }

    fn package(&self, found: &Found) -> Value {
        let [links, conda_links, wheel_links] = self.lists(found, Role::Link);
        let [run, conda_run, wheel_run] = self.lists(found, Role::Run);
        let [_, constraints, _] = self.lists(found, Role::Constraint);
        let is_split = cudart(found).is_object();
        let loader = found.wheel.as_ref().and_then(|wheel| Some((wheel, wheel.loader.as_ref()?)));
        let library = |(file, soname): &(String, String)| {
            if file == soname { json!(file) } else { json!({"file": file, "soname": soname}) }
        };
        let conda = found.conda.as_ref().map(|conda| {
            table([
                ("name", unless(&conda.name, &found.key)),
                ("recipe", json!(conda.recipe.as_deref().map(folder))),
                ("abi3", unless(conda.is_abi3, false)),
                (
                    "noarch",
                    if conda.recipe.is_some() {
                        unless(conda.is_noarch, found.kind == Kind::Pure)
                    } else {
                        Value::Null
                    },
                ),
                (
                    "run_export",
                    if conda.recipe.is_some() {
                        unless(conda.has_run_export, found.kind == Kind::Library)
                    } else {
                        Value::Null
                    },
                ),
                ("cmake", json!(found.cmake.as_ref().filter(|_| is_split))),
                ("links", conda_links),
                ("run", conda_run),
                ("constraints", constraints),
            ])
        });
        table([
            ("kind", unless(found.kind, Kind::Library)),
            (
                "cudart",
                if found.kind == Kind::Pure {
                    Value::Null
                } else {
                    unless(&cudart(found), &self.cudart)
                },
            ),
            (
                "license",
                unless(
                    found
                        .wheel
                        .as_ref()
                        .and_then(|wheel| wheel.license.as_deref())
                        .or(self.license),
                    self.license,
                ),
            ),
            ("links", links),
            ("run", run),
            (
                "bundled",
                loader.iter().flat_map(|(_, loader)| &loader.libraries).map(library).collect(),
            ),
            (
                "vendored",
                json!(
                    (found.vendors_cudart && found.cudart.wheel == Cudart::Dynamic)
                        .then_some(["libcudart.so.*"])
                ),
            ),
            ("cmake", json!(found.cmake.as_ref().filter(|_| !is_split))),
            ("conda", json!(conda)),
            (
                "wheel",
                json!(found.wheel.as_ref().map(|wheel| wheel_settings(
                    found,
                    wheel,
                    wheel_links,
                    wheel_run
                ))),
            ),
            ("loader", json!(loader.map(|(wheel, loader)| self.loader(found, wheel, loader)))),
        ])
    }

    fn loader(&self, found: &Found, wheel: &FoundWheel, loader: &Loader) -> Value {
        let links = || {
            found
                .needs
                .iter()
                .filter(|need| need.format == Format::Wheel && need.role == Role::Link)
        };
        let is_derived = |preload: &Preload| match preload {
            Preload::Module { name } => links().any(|link| {
                self.relations
                    .known
                    .get(&link.key)
                    .is_some_and(|known| known.module.as_ref() == Some(name))
            }),
            Preload::Pathfinder { name } => {
                name == "cudart" && found.cudart.wheel == Cudart::Dynamic
            }
            Preload::Soname { .. } => false,
        };
        // Links come after what is listed, so those before the last listed one are listed too.
        let listed = loader
            .preloads
            .iter()
            .rposition(|(preload, _)| !is_derived(preload))
            .map_or(0, |last| last + 1);
        let preload = |(preload, _): &(Preload, usize)| match preload {
            Preload::Module { name } | Preload::Soname { name, global_because: None } => {
                json!(name)
            }
            Preload::Pathfinder { name } => json!({"pathfinder": name}),
            Preload::Soname { name, global_because } => {
                json!({"soname": name, "global": global_because})
            }
        };
        table([
            ("prefer", unless(loader.prefer, Prefer::Wheel)),
            (
                "env",
                json!(
                    loader
                        .variable
                        .as_ref()
                        .filter(|variable| **variable != default_variable(&wheel.import))
                ),
            ),
            ("folder", json!(loader.folder.as_ref().filter(|folder| *folder != "lib64"))),
            (
                "returns",
                unless(
                    loader.returns,
                    if loader.libraries.len() > 1 { Returns::List } else { Returns::Handle },
                ),
            ),
            ("on_failure", unless(loader.on_failure, OnFailure::Warn)),
            ("preload", loader.preloads[..listed].iter().map(preload).collect()),
        ])
    }
}

fn folder(path: &str) -> &str {
    if path.is_empty() { "." } else { path }
}

fn wheel_settings(found: &Found, wheel: &FoundWheel, links: Value, run: Value) -> Value {
    let is_library = found.kind == Kind::Library;
    let backend = if wheel.is_scikit_build {
        "scikit-build"
    } else if wheel.is_setuptools {
        "setuptools"
    } else {
        "other"
    };
    let or_false = |written: &Option<String>, default: Option<String>| match written {
        _ if !wheel.is_scikit_build || *written == default => Value::Null,
        Some(text) => json!(text),
        None => json!(false),
    };
    let import_folder = wheel.import.replace('.', "/");
    let mut settings = table([
        ("name", json!(Some(&wheel.name).filter(|name| family(name) != family(&found.key)))),
        ("path", json!(folder(&wheel.path))),
        ("import", unless(&wheel.import, &found.key.replace('-', "_"))),
        ("suffix", unless(wheel.takes_suffix, true)),
        (
            "backend",
            if found.kind == Kind::Pure { Value::Null } else { unless(backend, "scikit-build") },
        ),
        ("entry_point", unless(wheel.entry_point, is_library)),
        ("install_dir", or_false(&wheel.install_dir, is_library.then(|| import_folder.clone()))),
        ("py_api", or_false(&wheel.py_api, is_library.then(|| "py3".to_owned()))),
        ("excludes", json!(wheel.excluded.iter().collect::<BTreeSet<_>>())),
        ("links", links),
        ("run", run),
    ]);
    if wheel.is_scikit_build && !wheel.packages.iter().eq(import_folder.split('/').take(1)) {
        settings["packages"] = json!(wheel.packages);
    }
    settings
}
