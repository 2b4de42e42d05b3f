//! What each package is and is called, before any dependency is looked at.

use std::collections::HashMap;

use base::condition::Condition;
use base::finding::Position;
use base::packaging::Cudart;
use base::requirement::{Format, family};
use base::rules::input::{CONFLICT, INVALID_VALUE};
use base::yaml::Spanned;

use super::dependencies::ANY_TOOLKIT;
use super::{Resolver, Shape};
use crate::manifest::{self, ByMajor, CudartSetting, Either, External, Map, Text};
use crate::model::{About, Kind, Library, Naming, Package, PerFormat, RepoId, Scope, Series};

fn cudart(setting: Option<&CudartSetting>) -> PerFormat<Cudart> {
    let table = setting.map(manifest::per_format).unwrap_or_default();
    PerFormat { conda: table.conda.unwrap_or_default(), wheel: table.wheel.unwrap_or_default() }
}

/// An external package exists in a format unless it says `false`.
fn external_format<T: Clone + Default>(setting: &Option<Spanned<Either<bool, T>>>) -> Option<T> {
    match setting.as_deref() {
        Some(Either::Short(false)) => None,
        Some(Either::Long(table)) => Some(table.clone()),
        _ => Some(T::default()),
    }
}

impl Resolver<'_> {
    pub(super) fn add_package(
        &mut self,
        key: &Text,
        own: &manifest::Package,
        settings: &manifest::Package,
        repo: RepoId,
        series: Series,
    ) {
        let kind = settings.kind.unwrap_or_default();
        if let Some(setting) = own
            .cudart
            .as_ref()
            .filter(|own| kind == Kind::Pure && cudart(Some(own)) != PerFormat::default())
        {
            let message = format!("`{key}` is pure, so it links no CUDA runtime");
            self.fault(
                CONFLICT,
                setting.at,
                message,
                "remove `cudart`, or make it `kind: extension`",
            );
        }
        let conda_name = settings
            .conda
            .as_ref()
            .map(|conda| self.checked(conda.name.as_ref().unwrap_or(key), Shape::Package));
        let (conda_cmake, wheel_cmake) = (
            settings.conda.as_ref().map(|conda| &conda.cmake),
            settings.wheel.as_ref().map(|wheel| &wheel.cmake),
        );
        let github = self.fleet.repos[repo]
            .github
            .as_ref()
            .map(|github| Text { value: format!("https://github.com/{github}"), at: key.at });
        let mut package = Package {
            repo: Some(repo),
            kind,
            series: Some(series),
            cudart: cudart(settings.cudart.as_ref().filter(|_| kind != Kind::Pure)),
            cudart_at: settings
                .cudart
                .as_ref()
                .map(|setting| setting.at)
                .or((kind == Kind::Pure).then_some(key.at)),
            supplies_cudart: settings.supplies_cudart.unwrap_or(false),
            has_run_export: settings
                .conda
                .as_ref()
                .is_some_and(|conda| conda.run_export.unwrap_or(kind == Kind::Library)),
            naming: PerFormat {
                conda: conda_name.map(|name| Naming::plain(&name.to_ascii_lowercase())),
                wheel: None,
            },
            bundled: self.libraries(settings.bundled.iter().flatten(), Shape::Library),
            vendored: self.texts(settings.vendored.iter().flatten(), Shape::LibraryPattern),
            drop: self.texts(settings.drop.iter().flatten(), Shape::PackagePattern),
            cmake: PerFormat {
                conda: self.cmake_files(&settings.cmake, conda_cmake),
                wheel: self.cmake_files(&settings.cmake, wheel_cmake),
            },
            about: About {
                license: self.texts(&settings.license, Shape::Line).pop(),
                summary: self.texts(&settings.summary, Shape::Prose).pop(),
                homepage: self.texts(&settings.homepage, Shape::Line).pop().or(github),
            },
            ..Package::default()
        };
        self.describe_wheel(key, own.loader.is_given(), settings, &mut package);
        self.register(key, package, &settings.allow);
    }

    pub(super) fn add_external(&mut self, key: &Text, external: &External) {
        let own_release =
            external.release.as_ref().filter(|release| !release.eq_ignore_ascii_case("fleet"));
        let series = external.release.as_ref().map(|_| self.series(key, own_release));
        let conda = external_format(&external.conda).map(|conda| Naming {
            names: self.external_names(key, conda.name.as_ref()),
            dev: self.optional(&conda.dev, Shape::Package),
            ..Naming::default()
        });
        let wheel = external_format(&external.wheel).map(|wheel| Naming {
            names: self.external_names(key, wheel.name.as_ref()),
            dev: None,
            extras: self.each(&wheel.extras, Shape::PackagePattern),
            takes_suffix: wheel.suffix.unwrap_or(series.is_some()),
        });
        let package = Package {
            series,
            cudart: cudart(external.cudart.as_ref()),
            cudart_at: external.cudart.as_ref().map(|setting| setting.at),
            naming: PerFormat { conda, wheel },
            bundled: self.libraries(&external.bundled, Shape::LibraryPattern),
            vendored: self.texts(&external.vendored, Shape::LibraryPattern),
            preloaded_as: external.preload.as_ref().and_then(|preload| self.preload(preload)),
            has_run_export: external_format(&external.conda)
                .is_some_and(|conda| conda.run_export.unwrap_or(true)),
            is_toolkit: external.toolkit,
            follows_build: external.follows_build,
            ..Package::default()
        };
        self.register(key, package, &external.allow);
    }

    fn register(&mut self, key: &Text, package: Package, waivers: &manifest::Waivers) {
        let id = self.fleet.packages.len();
        let package = Package { id, key: self.checked(key, Shape::Package), at: key.at, ..package };
        if let Some(first) = self.fleet.by_key(key) {
            let message = format!(
                "package `{key}` is declared twice, also on line {}",
                self.fleet.packages[first].at.line
            );
            self.fault(
                CONFLICT,
                key.at,
                message,
                "keys are unique across repos and `external`: rename or remove one",
            );
        } else {
            self.fleet.by_key.insert(package.key.clone(), id);
            for format in Format::ALL {
                self.register_names(format, &package);
            }
        }
        self.add_waivers(waivers, Scope::Package(id));
        self.fleet.packages.push(package);
    }

    fn register_names(&mut self, format: Format, package: &Package) {
        // A wheel that is one of several extras, such as a toolkit component, is not that wheel.
        let Some(naming) = package.naming[format]
            .as_ref()
            .filter(|naming| !package.is_toolkit || naming.extras.is_empty())
        else {
            return;
        };
        for (_, name) in &naming.names {
            if format == Format::Wheel {
                self.fleet.by_family.entry(family(&ANY_TOOLKIT.fill(name))).or_insert(package.id);
            }
            let first =
                *self.fleet.by_name[format].entry(format.canonical(name)).or_insert(package.id);
            let rival = self.fleet.packages.get(first).filter(|rival| rival.repo.is_some());
            if let Some(rival) = rival.map(|rival| rival.key.clone()) {
                let message = format!(
                    "`{}` and `{rival}` have the same {format} name, `{name}`",
                    package.key
                );
                self.fault(
                    CONFLICT,
                    package.at,
                    message,
                    format!("give one of them another `{format}.name`"),
                );
            }
        }
    }

    fn external_names(&mut self, key: &Text, name: Option<&ByMajor>) -> Vec<(Condition, String)> {
        let names = name
            .map_or_else(|| vec![(Condition::default(), key.clone())], |name| self.by_major(name));
        names
            .into_iter()
            .map(|(when, name)| (when, self.checked(&name, Shape::PackagePattern)))
            .collect()
    }

    pub(super) fn by_major(&mut self, value: &ByMajor) -> Vec<(Condition, Text)> {
        match &value.value {
            Either::Short(text) => {
                vec![(Condition::default(), Text { value: text.clone(), at: value.at })]
            }
            Either::Long(table) => self.majors(table),
        }
    }

    pub(super) fn majors(&mut self, table: &Map<Text>) -> Vec<(Condition, Text)> {
        let mut choices = Vec::new();
        for (major, text) in table {
            match major.parse::<u8>() {
                Ok(major) => choices.push((Condition::major(major.into()), text.clone())),
                Err(_) => {
                    let help = "write `{12: ..., 13: ...}`; quote a value that holds a comma";
                    self.fault(
                        INVALID_VALUE,
                        major.at,
                        format!("`{major}` is not a CUDA major"),
                        help,
                    );
                }
            }
        }
        choices
    }

    fn texts<'t>(&mut self, texts: impl IntoIterator<Item = &'t Text>, shape: Shape) -> Vec<Text> {
        texts
            .into_iter()
            .map(|text| Text { value: self.checked(text, shape), at: text.at })
            .collect()
    }

    fn cmake_files(
        &mut self,
        shared: &Option<Vec<Text>>,
        own: Option<&Option<Vec<Text>>>,
    ) -> Vec<Text> {
        let files = own.into_iter().flat_map(|own| shared.iter().chain(own).flatten());
        files.map(|file| Text { value: self.path(file), at: file.at }).collect()
    }

    fn libraries<'t>(
        &mut self,
        written: impl IntoIterator<Item = &'t manifest::Library>,
        shape: Shape,
    ) -> Vec<Library> {
        let mut libraries: Vec<Library> = Vec::new();
        for entry in written {
            let (file, soname, preload) = match &entry.value {
                Either::Short(file) => (Text { value: file.clone(), at: entry.at }, None, true),
                Either::Long(table) => (
                    table.file.clone(),
                    self.optional(&table.soname, shape),
                    table.preload.unwrap_or(true),
                ),
            };
            let file = self.checked(&file, shape);
            let soname = soname.unwrap_or_else(|| file.clone());
            if libraries.iter().any(|library| library.soname == soname) {
                self.fault(
                    CONFLICT,
                    entry.at,
                    format!("`{soname}` is bundled twice"),
                    "list each library once",
                );
            }
            libraries.push(Library { file, soname, preload });
        }
        libraries
    }

    /// Refuses two packages that would write one file.
    pub(super) fn check_claims(&mut self) {
        let mut owners: HashMap<(RepoId, String), (String, Position)> = HashMap::new();
        let mut clashes = Vec::new();
        for package in &self.fleet.packages {
            let (Some(repo), Some(wheel)) = (package.repo, &package.wheel) else { continue };
            for path in [Some(wheel.file("pyproject.fragment.toml")), package.loader_path()]
                .into_iter()
                .flatten()
            {
                if let Some((rival, at)) =
                    owners.insert((repo, path.clone()), (package.key.clone(), package.at))
                {
                    let message = format!(
                        "`{}` and `{rival}` (line {}) would both write {path}",
                        package.key, at.line
                    );
                    clashes.push((wheel.path_at, message));
                    break;
                }
            }
        }
        for (at, message) in clashes {
            self.fault(CONFLICT, at, message, "give each wheel a `path` of its own");
        }
    }
}
