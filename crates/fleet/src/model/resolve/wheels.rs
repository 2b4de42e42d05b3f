//! A package's wheel and loader settings.

use std::collections::HashMap;

use base::packaging::{Preload, Returns};
use base::requirement::split_cuda_suffix;
use base::rules::input::{CONFLICT, INVALID_VALUE, LITERAL_SUFFIX};

use super::{Resolver, Shape};
use crate::manifest::{self, Backend, Either, PreloadTable, Text};
use crate::model::{
    DeclaredPreload, Kind, Loader, Naming, Package, PackageId, WheelBuild, default_variable,
};

/// `None` if the setting says `false`, else the setting if there is one.
fn unless_false(setting: &Option<Text>) -> Option<Option<&Text>> {
    match setting {
        Some(text) if text.eq_ignore_ascii_case("false") => None,
        _ => Some(setting.as_ref().filter(|text| !text.eq_ignore_ascii_case("true"))),
    }
}

impl Resolver<'_> {
    pub(super) fn describe_wheel(
        &mut self,
        key: &Text,
        asks_for_loader: bool,
        settings: &manifest::Package,
        package: &mut Package,
    ) {
        let Some(written) = &settings.wheel else { return };
        let name_text = written.name.as_ref().unwrap_or(key);
        let name = self.checked(name_text, Shape::Package);
        let takes_suffix = written.suffix.unwrap_or(true);
        if let Some((base, _)) = split_cuda_suffix(&name).filter(|_| takes_suffix) {
            let help = format!("write `{base}`; `--cuda` and the build backend add the suffix");
            self.fault(LITERAL_SUFFIX, name_text.at, format!("`{name}` has a CUDA suffix"), help);
        }
        package.naming.wheel = Some(Naming { takes_suffix, ..Naming::plain(&name) });

        let derived_import = Text { value: key.replace('-', "_"), at: key.at };
        let import =
            self.checked(written.import.as_ref().unwrap_or(&derived_import), Shape::Module);
        let is_library = package.kind == Kind::Library;
        let loaded = package.bundled.iter().filter(|library| library.preload).count();
        let has_loader = (is_library || asks_for_loader) && loaded > 0;
        if has_loader && is_library {
            package.preloaded_as = Some(Preload::Module { name: import.clone() });
        }
        if asks_for_loader && !has_loader && !is_library {
            let message = format!("`{key}` has `loader` settings, but no library to load");
            self.fault(
                CONFLICT,
                key.at,
                message,
                "list its libraries under `bundled`, or remove `loader`",
            );
        }
        let loader = self.loader(&settings.loader, &import, loaded);

        let Some(path) = &written.path else { return };
        let folder = import.replace('.', "/");
        let mut wheel = WheelBuild {
            name,
            takes_suffix,
            path: self.path(path),
            path_at: path.at,
            excludes: self.each(written.excludes.iter().flatten(), Shape::LibraryPattern),
            entry_point: written.entry_point.unwrap_or(is_library),
            unlisted_pythons: self
                .python_versions(written.unlisted_pythons.as_deref().unwrap_or_default()),
            ..WheelBuild::default()
        };
        if written
            .backend
            .map_or(package.kind != Kind::Pure, |backend| backend == Backend::ScikitBuild)
        {
            wheel.has_default_packages = written.packages.is_none();
            wheel.packages = match &written.packages {
                Some(packages) => packages.iter().map(|package| self.path(package)).collect(),
                None => folder.split('/').take(1).map(str::to_owned).collect(),
            };
            wheel.install_dir = unless_false(&written.install_dir)
                .and_then(|own| own.map(|own| self.path(own)).or(is_library.then_some(folder)));
            let oldest = package.repo.map(|repo| self.fleet.repos[repo].oldest_python());
            wheel.py_api = match unless_false(&written.py_api) {
                Some(Some(own)) if own.value == "abi3" => {
                    oldest.map(|oldest| format!("cp{}", oldest.tag()))
                }
                Some(Some(own)) => {
                    wheel.py_api_at = Some(own.at);
                    Some(self.checked(own, Shape::Tag))
                }
                Some(None) if is_library => Some("py3".to_owned()),
                _ => None,
            };
        }
        package.wheel = Some(WheelBuild { import, ..wheel });
        package.loader = has_loader.then_some(loader);
    }

    fn loader(&mut self, written: &manifest::Loader, import: &str, libraries: usize) -> Loader {
        let declared = written.folder.as_ref().map(|folder| self.path(folder));
        let folders: indexmap::IndexSet<_> =
            declared.into_iter().chain(["lib64", "lib"].map(str::to_owned)).collect();
        Loader {
            prefer: written.prefer.unwrap_or_default(),
            variable: self
                .optional(&written.env, Shape::Variable)
                .unwrap_or_else(|| default_variable(import)),
            folders: folders.into_iter().collect(),
            returns: written.returns.unwrap_or(if libraries > 1 {
                Returns::List
            } else {
                Returns::Handle
            }),
            on_failure: written.on_failure.unwrap_or_default(),
            preload: Vec::new(),
        }
    }

    pub(super) fn preload(&mut self, written: &manifest::Preload) -> Option<Preload> {
        let table = match &written.value {
            Either::Long(table) => table.clone(),
            Either::Short(name) => {
                let text = Some(Text { value: name.clone(), at: written.at });
                if name.ends_with(".so") || name.contains(".so.") {
                    PreloadTable { soname: text, ..PreloadTable::default() }
                } else {
                    PreloadTable { module: text, ..PreloadTable::default() }
                }
            }
        };
        match (&table.module, &table.pathfinder, &table.soname, &table.global) {
            (Some(name), None, None, None) => {
                Some(Preload::Module { name: self.checked(name, Shape::Module) })
            }
            (None, Some(name), None, None) => {
                Some(Preload::Pathfinder { name: self.checked(name, Shape::Library) })
            }
            (None, None, Some(name), global) => {
                let is_no_reason = |text: &&Text| {
                    ["", "true", "false", "yes", "no"].contains(&&*text.trim().to_ascii_lowercase())
                };
                if let Some(text) = global.as_ref().filter(is_no_reason) {
                    let help = "say why its symbols must be global, or remove `global`";
                    self.fault(
                        INVALID_VALUE,
                        text.at,
                        "`global` takes a written reason".to_owned(),
                        help,
                    );
                }
                let global_because = global.as_ref().map(|reason| reason.to_string());
                Some(Preload::Soname { name: self.checked(name, Shape::Library), global_because })
            }
            _ => {
                let message =
                    "a preload is exactly one of `module`, `pathfinder` and `soname`".to_owned();
                self.fault(
                    INVALID_VALUE,
                    written.at,
                    message,
                    "only a `soname` may also be `global`",
                );
                None
            }
        }
    }

    pub(super) fn preload_owners(&self) -> HashMap<Preload, PackageId> {
        self.fleet
            .packages
            .iter()
            .filter_map(|package| Some((package.preloaded_as.clone()?, package.id)))
            .collect()
    }

    pub(super) fn declare_preloads(
        &mut self,
        id: PackageId,
        settings: &manifest::Package,
        owners: &HashMap<Preload, PackageId>,
    ) {
        let mut declared = Vec::new();
        for written in settings.loader.preload.iter().flatten() {
            let by_key = match &written.value {
                Either::Short(key) => self
                    .fleet
                    .by_key(key)
                    .and_then(|id| self.fleet.packages[id].preloaded_as.clone()),
                Either::Long(_) => None,
            };
            let Some(preload) = by_key.or_else(|| self.preload(written)) else { continue };
            let package = owners.get(&preload).copied();
            let this = &self.fleet.packages[id];
            let loops_back = |other: PackageId| {
                let other = &self.fleet.packages[other];
                other.id == id
                    || other.depth > this.depth
                        && self
                            .fleet
                            .links_below(base::requirement::Format::Wheel, other)
                            .iter()
                            .any(|link| link.id == id)
            };
            if this.loader.is_some() && package.is_some_and(loops_back) {
                let message =
                    format!("`{}` preloads `{preload}`, which would load it again", this.key);
                self.fault(CONFLICT, written.at, message, "remove the preload");
            }
            declared.push(DeclaredPreload { preload, package, at: written.at });
        }
        if let Some(loader) = &mut self.fleet.packages[id].loader {
            loader.preload = declared;
        }
    }
}
