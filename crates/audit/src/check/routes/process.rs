//! Loads every binary of a wheel in the way that it is meant to be used, and collects what fails.

use std::collections::HashSet;

use base::finding::Severity;
use base::path::{folder_of, name_of};

use super::imports::{Interpreter, Opening, has_python_tag};
use super::linker::{File, Route, library_folders};
use super::{Fault, Faults};
use crate::artifact::is_vendored;
use crate::check::gap::Gap;
use crate::check::site::{OWN, Provider, Site};
use crate::check::{bundles, cudart};
use crate::soname::{is_runtime, unhashed};

/// How a file gets into a process.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// The wheel's loader opens it.
    Preloaded,
    /// Python imports it, after the packages above it.
    Extension,
    /// Code that the audit cannot see opens it, after the wheel's loader has run.
    Plugin,
    /// It runs by itself, so nothing is preloaded.
    Program,
}

pub fn faults<'a>(site: &Site<'a>) -> Faults<'a> {
    let mut python = Interpreter::new(site);
    let packages = import_names(site);
    for package in &packages {
        python.import(package);
    }
    let after_import = python.state.clone();
    call_loader(site, &mut python, &packages);
    let after_loader = python.state.clone();
    let [after_import, after_loader] = [after_import, after_loader].map(|state| {
        python.state = state;
        import_other_loading_modules(site, &mut python);
        python.state.clone()
    });

    let mut report = Report { site, faults: Faults::new(), checked: HashSet::new() };
    report.add(&mut python, Use::Extension);
    for file in files_from_the_top(site) {
        let usage = use_of(file);
        if report.checked.contains(file.path) {
            continue;
        }
        python.state = match usage {
            Use::Program => Default::default(),
            Use::Extension => after_import.clone(),
            Use::Plugin | Use::Preloaded => after_loader.clone(),
        };
        if usage != Use::Program {
            python.import(&folder_of(file.path).replace('/', "."));
            report.add(&mut python, Use::Extension);
        }
        python.open(file, false);
        report.add(&mut python, usage);
    }
    report.faults
}

/// The packages that a user of the wheel imports: the manifest's, or else all at its root.
fn import_names(site: &Site<'_>) -> Vec<String> {
    let modules = &site.built.artifact.modules;
    if let Some(wheel) = &site.built.package.wheel {
        let folder = format!("{}/", wheel.import.replace('.', "/"));
        if modules.keys().any(|path| path.starts_with(&folder)) {
            return vec![wheel.import.clone()];
        }
    }
    let packages = modules.keys().filter_map(|path| path.strip_suffix("/__init__.py"));
    packages.filter(|folder| !folder.contains('/')).map(str::to_owned).collect()
}

/// Calls the wheel's `load_library()`. If it has none, opens the `bundled` libraries in order.
fn call_loader<'a>(site: &Site<'a>, python: &mut Interpreter<'_, 'a>, packages: &[String]) {
    let artifact = site.built.artifact;
    let mut has_loader = false;
    for package in packages {
        let folder = package.replace('.', "/");
        for (module, file) in [(package.clone(), "__init__"), (format!("{package}.load"), "load")] {
            if artifact.modules.contains_key(&format!("{folder}/{file}.py")) {
                python.import(&module);
                if python.call(&format!("{module}.load_library")) {
                    has_loader = true;
                    break;
                }
            }
        }
    }
    if has_loader {
        return;
    }
    let folders = library_folders(site.built.package);
    for library in site.built.package.bundled.iter().filter(|library| library.preload) {
        if let Some((path, binary)) = artifact.find(&folders, &library.file) {
            python.open(File { wheel: OWN, path, binary }, true);
        }
    }
}

/// A module that the package does not import may still be imported before an extension is.
fn import_other_loading_modules(site: &Site<'_>, python: &mut Interpreter<'_, '_>) {
    for (path, module) in &site.built.artifact.modules {
        if module.mentions_loading() {
            let name = path.trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".");
            let doubt = Gap::Uncertain(format!("it is loaded only if `{name}` is imported first"));
            python.nested(Some(doubt), |python| _ = python.import(&name));
        }
    }
}

/// The wheel's binaries. Those that no other needs come first, since the rest load through them.
fn files_from_the_top<'a>(site: &Site<'a>) -> Vec<File<'a>> {
    let artifact = site.built.artifact;
    let needed: HashSet<_> =
        artifact.binaries.values().flat_map(|binary| &binary.needed).map(String::as_str).collect();
    let mut files: Vec<_> =
        artifact.distinct().map(|(path, binary)| File { wheel: OWN, path, binary }).collect();
    files.sort_by_key(|file| needed.contains(file.binary.name(file.path)));
    files
}

fn use_of(file: File<'_>) -> Use {
    let name = name_of(file.path);
    let is_bare_module =
        file.binary.soname.is_none() && name.ends_with(".so") && !name.starts_with("lib");
    if file.binary.is_program {
        Use::Program
    } else if has_python_tag(name) || is_bare_module {
        Use::Extension
    } else {
        Use::Plugin
    }
}

struct Report<'s, 'a> {
    site: &'s Site<'a>,
    faults: Faults<'a>,
    /// The files that have been loaded in some way.
    checked: HashSet<&'a str>,
}

impl<'a> Report<'_, 'a> {
    /// Takes the files that `python` has opened. `usage` is for those that no loader opened.
    fn add(&mut self, python: &mut Interpreter<'_, 'a>, usage: Use) {
        for Opening { root, is_by_loader, files, lookups } in std::mem::take(&mut python.openings) {
            let usage = if is_by_loader { Use::Preloaded } else { usage };
            // That a program finds a library says nothing about an import of that library.
            if usage != Use::Program {
                self.checked.extend(files.iter().map(|file| file.path));
            }
            for lookup in lookups {
                let unlinked = if lookup.file.wheel == OWN {
                    self.site.unlinked_owner(lookup.name)
                } else {
                    None
                };
                let gaps = match &lookup.route {
                    Route::Found => Vec::from_iter(unlinked.map(|_| Gap::Undeclared)),
                    _ if self.is_reported_elsewhere(lookup.name) => Vec::new(),
                    Route::Doubtful(gap) => vec![gap.clone()],
                    Route::Missing if unlinked.is_some() => vec![Gap::NoProvider],
                    Route::Missing => self.why_missing(lookup.name, root, usage),
                };
                for gap in gaps {
                    let fault = Fault { name: lookup.name, gap, unlinked };
                    self.faults.entry(fault).or_default().insert(lookup.file.path);
                }
            }
        }
    }

    /// `bundled-mismatch` and `missing-cudart` report a library that is not there to be found.
    fn is_reported_elsewhere(&self, name: &str) -> bool {
        let built = self.site.built;
        !built.libraries.contains_key(name)
            && (bundles(built.package, name)
                || (is_runtime(name)
                    && unhashed(name) == name
                    && cudart::lacks_runtime(built, Some(self.site))))
    }

    fn why_missing(&self, name: &str, root: File<'a>, usage: Use) -> Vec<Gap> {
        let site = self.site;
        let (folder, absent) = match site.provider(name) {
            Provider::File(OWN, path) => {
                return Vec::from_iter(off_path(root, usage, path));
            }
            Provider::Unknown => return vec![Gap::NoProvider],
            Provider::File(wheel, path) => {
                (Some(folder_of(path).to_owned()), site.wheel_gap(wheel))
            }
            Provider::Nvidia(component) => {
                (site.nvidia_folder(component, name), site.nvidia_gap(component, name))
            }
            Provider::Package(package) => {
                (library_folders(package).into_iter().next(), site.package_gap(package))
            }
        };
        let gap = if usage == Use::Program {
            let reason = "no RPATH leads to it, so the program runs only if LD_LIBRARY_PATH does";
            Gap::Uncertain(reason.to_owned())
        } else {
            Gap::NoRoute(folder)
        };
        [gap].into_iter().chain(absent).collect()
    }
}

/// The gap for a library that the wheel itself has at `path`.
fn off_path(root: File<'_>, usage: Use, path: &str) -> Option<Gap> {
    let severity = match usage {
        Use::Preloaded if !is_vendored(path) => {
            return Some(Gap::LoadOrder(name_of(root.path).to_owned()));
        }
        Use::Preloaded | Use::Extension => Severity::Error,
        // No import depends on a program, and its launcher can point it at the wheel's libraries.
        Use::Program if !is_vendored(path) => return None,
        // Whatever opens the file may have loaded the library, or set the search path.
        Use::Plugin | Use::Program => Severity::Warning,
    };
    Some(Gap::OffPath { path: path.to_owned(), severity })
}
