//! How each `DT_NEEDED` entry will be found, and the links and RPATHs that serve none.

use std::collections::{BTreeMap, HashSet};

use super::libraries::{is_vendored, load};
use super::{Built, bundles, files_that, named, provides};
use crate::audit::artifact::{Binary, from_origin};
use crate::audit::soname::{is_driver, is_platform, is_runtime, stem, unhashed};
use crate::finding::{Finding, Severity, list};
use crate::model::{CUDA_VERSION, CUDART, Kind, Package, PackageId, Preload};
use crate::requirement::Format;
use crate::rules::audit::{BUILD_RPATH, MISSING_DEPENDENCY, UNROUTED_LIBRARY, UNUSED_LINK};

/// What conda's compilers and virtual packages add to every package. None has an unknown library.
const CONDA_PLATFORM: [&str; 4] = ["__", "libgcc", "libstdcxx", "_openmp_mutex"];
/// What every extension depends on.
const CONDA_PYTHON: [&str; 5] =
    ["python", "python_abi", "python-gil", "cpython", "_python_abi3_support"];
/// Part of the padding of a conda build prefix, which is replaced when the package is installed.
const CONDA_PREFIX: &str = "_placehold";
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

/// Why a needed library may not be found.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Gap {
    /// Nothing provides it.
    Nowhere,
    /// It is this package's, to which the manifest has no link.
    Undeclared { owner: PackageId, has_rpath: bool },
    /// The link is declared, but the built package does not depend on it.
    NotInstalled(PackageId),
    /// It was copied in, to a folder that the file does not search.
    OffPath,
    /// The file searches other wheels' folders, which may have it.
    Unseen,
}

struct Routes<'a> {
    built: &'a Built<'a>,
    /// The packages whose libraries the manifest gives a way to.
    declared: Vec<&'a Package>,
    /// The known packages that the artifact's own dependencies bring in.
    installed: HashSet<PackageId>,
    preloads: Vec<Preload>,
    loaded: HashSet<&'a str>,
    /// Whether it has a conda dependency whose libraries the manifest does not list.
    has_unlisted_provider: bool,
}

pub fn check(built: &Built<'_>) -> Vec<Finding> {
    let routes = Routes::new(built);
    let mut gaps: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (path, binary) in built.artifact.distinct() {
        for name in &binary.needed {
            if let Some(gap) = routes.gap(path, binary, name) {
                gaps.entry((name, gap)).or_default().push(path);
            }
        }
    }
    let mut findings: Vec<_> =
        gaps.iter().map(|((name, gap), files)| routes.explain(name, gap, files)).collect();
    findings.extend(build_folders(built));
    findings.extend(unused_links(built));
    findings
}

impl<'a> Routes<'a> {
    fn new(built: &'a Built<'a>) -> Self {
        let Built { fleet, package, format, .. } = *built;
        let dependencies = built.metadata.dependencies.iter();
        let dependencies: Vec<_> = dependencies
            .map(|needed| (&*needed.name, named(fleet, format, &needed.name)))
            .collect();
        let known = || dependencies.iter().filter_map(|(_, known)| *known);

        let loader = package.loader.as_ref().filter(|_| format == Format::Wheel);
        let mut declared = fleet.links_below(format, package);
        match loader {
            // Being installed does not help a library that a loader opens: it must be loaded first.
            Some(loader) => {
                for preloaded in loader.preload.iter().filter_map(|preload| preload.package) {
                    declared.push(&fleet.packages[preloaded]);
                    declared.extend(fleet.links_below(format, &fleet.packages[preloaded]));
                }
            }
            None => declared.extend(fleet.installed_with(format, package).skip(1)),
        }
        if format == Format::Conda {
            add_conda_implied(built, &dependencies, &mut declared);
        }
        let is_unlisted = |&(name, known): &(&str, Option<&Package>)| match known {
            Some(known) => known.repo.is_none() && known.bundled.is_empty(),
            None => {
                ![CUDART, CUDA_VERSION].contains(&name)
                    && !CONDA_PYTHON.contains(&name)
                    && !CONDA_PLATFORM.iter().any(|prefix| name.starts_with(prefix))
            }
        };
        Self {
            built,
            declared,
            installed: known()
                .flat_map(|other| fleet.installed_with(format, other))
                .map(|other| other.id)
                .collect(),
            preloads: if loader.is_some() { fleet.preloads(package) } else { Vec::new() },
            loaded: load(built).names,
            has_unlisted_provider: dependencies.iter().any(is_unlisted),
        }
    }

    fn gap(&self, path: &str, binary: &Binary, name: &str) -> Option<Gap> {
        let Built { fleet, artifact, package, format, .. } = *self.built;
        if let Some(&(shipped, _)) = self.built.libraries.get(name) {
            let is_found = !is_vendored(shipped)
                || is_vendored(path)
                || self.loaded.contains(name)
                || artifact.find(&binary.search_folders(path), name).is_some();
            return (!is_found).then_some(Gap::OffPath);
        }
        // A renamed copy can only be in the wheel that it was renamed for.
        if format == Format::Wheel && unhashed(name) != name {
            return Some(Gap::Nowhere);
        }
        // Other rules report a runtime that is not depended on, and a `bundled` library that is absent.
        let is_covered = (is_runtime(name) && unhashed(name) == name) || bundles(package, name);
        if is_covered || is_platform(format, name) || is_driver(name) {
            return None;
        }
        if let Some(link) = self.declared.iter().find(|link| provides(link, name)) {
            let is_installed = link.repo.is_none() || self.installed.contains(&link.id);
            return (!is_installed).then_some(Gap::NotInstalled(link.id));
        }
        if self.is_preloaded(name) || format == Format::Conda && self.has_libpython(name) {
            return None;
        }

        let owner = fleet.packages.iter().find(|other| bundles(other, name));
        let folders = binary.search_folders(path);
        if format == Format::Conda {
            let searches_prefix = folders.iter().any(|folder| folder == "lib")
                || binary.rpath.iter().any(|entry| entry.contains(CONDA_PREFIX));
            return match owner {
                Some(owner) => Some(Gap::Undeclared { owner: owner.id, has_rpath: false }),
                None => (!searches_prefix || !self.has_unlisted_provider).then_some(Gap::Nowhere),
            };
        }
        let is_outside = |folder: &&String| {
            folder
                .split('/')
                .next()
                .is_some_and(|root| !root.is_empty() && !artifact.roots.contains(root))
        };
        let outside: Vec<_> = folders.iter().filter(is_outside).collect();
        let has_rpath = outside.iter().any(|folder| is_named_after(folder, name));
        match owner {
            Some(owner) => {
                let is_installed =
                    fleet.installed_with(format, package).any(|other| other.id == owner.id);
                (!is_installed || outside.is_empty())
                    .then_some(Gap::Undeclared { owner: owner.id, has_rpath })
            }
            None if has_rpath => None,
            None => Some(if outside.is_empty() { Gap::Nowhere } else { Gap::Unseen }),
        }
    }

    fn has_libpython(&self, name: &str) -> bool {
        let mut dependencies = self.built.metadata.dependencies.iter();
        name.starts_with("libpython") && dependencies.any(|needed| needed.name == "python")
    }

    fn is_preloaded(&self, needed: &str) -> bool {
        self.preloads.iter().any(|preload| match preload {
            Preload::Soname { name, .. } => name == needed,
            Preload::Pathfinder { name } => name.eq_ignore_ascii_case(stem(needed)),
            Preload::Module { name } => name.rsplit('.').next().map(stem) == Some(stem(needed)),
        })
    }

    fn explain(&self, name: &str, gap: &Gap, files: &[&str]) -> Finding {
        let key = |id: &PackageId| &self.built.fleet.packages[*id].key;
        let declare =
            "link a package whose `bundled` lists it (an `external` one if need be), or ship it";
        let (rule, severity, cause, help) = match gap {
            Gap::Nowhere => (
                UNROUTED_LIBRARY,
                Severity::Error,
                "which nothing provides".to_owned(),
                declare.to_owned(),
            ),
            Gap::Undeclared { owner, has_rpath } => (
                UNROUTED_LIBRARY,
                if *has_rpath { Severity::Warning } else { Severity::Error },
                format!("but the manifest has no {} link to {}", self.built.format, key(owner)),
                format!("add `{}` to `links`", key(owner)),
            ),
            Gap::NotInstalled(link) => (
                MISSING_DEPENDENCY,
                Severity::Warning,
                format!("but no dependency of the package brings in {}", key(link)),
                "apply `render` to its repo, and build it again".to_owned(),
            ),
            Gap::OffPath => (
                UNROUTED_LIBRARY,
                Severity::Warning,
                "which is vendored but not on the RPATH".to_owned(),
                "add its folder to the RPATH, as `auditwheel repair` does".to_owned(),
            ),
            Gap::Unseen => (
                UNROUTED_LIBRARY,
                Severity::Warning,
                "which nothing provides, unless another wheel on the RPATH has it".to_owned(),
                declare.to_owned(),
            ),
        };
        let message = format!("{} {name}, {cause}", files_that(files, "need"));
        self.built.audited.finding(rule, message).severity(severity).help(help)
    }
}

/// Adds the packages that conda installs without the manifest spelling them out.
fn add_conda_implied<'a>(
    built: &Built<'a>,
    dependencies: &[(&str, Option<&'a Package>)],
    declared: &mut Vec<&'a Package>,
) {
    let Built { fleet, package, format, .. } = *built;
    // Run exports of `host`. A third party's may come from a name that the manifest does not know.
    let host = || package.conda.iter().flat_map(|conda| &conda.host);
    let is_exported = |other: &&Package| {
        other.repo.is_none() || host().any(|needed| needed.target == Some(other.id))
    };
    let exported = dependencies.iter().filter_map(|(_, known)| *known).filter(is_exported);
    declared.extend(exported.flat_map(|other| fleet.installed_with(format, other)));

    // A library comes with the package of its headers.
    let brought = declared.iter().flat_map(|other| &other.run.conda).map(|needed| &*needed.name);
    let names: HashSet<_> = brought.chain(dependencies.iter().map(|(name, _)| *name)).collect();
    declared.extend(fleet.packages.iter().filter(|other| {
        let dev = other.naming.conda.as_ref().and_then(|naming| naming.dev.as_deref());
        dev.is_some_and(|dev| names.contains(dev))
    }));
}

/// Whether `folder` looks like the home of `library`, as `nvidia/cublas/lib` is of `libcublasLt.so`.
fn is_named_after(folder: &str, library: &str) -> bool {
    let library = stem(library).to_ascii_lowercase();
    let mut names = folder.split('/').map(|part| stem(part).trim_start_matches("cuda_"));
    names.any(|name| name.len() > 2 && library.starts_with(&name.to_ascii_lowercase()))
}

fn build_folders(built: &Built<'_>) -> Vec<Finding> {
    let is_portable = |entry: &str| {
        from_origin(entry).is_some()
            || SYSTEM_FOLDERS.contains(&entry.trim_end_matches('/'))
            || (built.format == Format::Conda && entry.contains(CONDA_PREFIX))
    };
    let mut users: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (path, binary) in built.artifact.distinct() {
        for entry in binary.rpath.iter().filter(|entry| !is_portable(entry)) {
            users.entry(entry).or_default().push(path);
        }
    }
    let explain = |(entry, mut files): (&String, Vec<&str>)| {
        files.dedup();
        let folder = match entry.as_str() {
            "" => "an empty entry, which means the current folder".to_owned(),
            _ if entry.starts_with('/') => format!("the build machine's {entry}"),
            _ => format!("{entry}, which is relative to the current folder"),
        };
        let message = format!("the RPATH of {} has {folder}", list(files, 3));
        built
            .audited
            .finding(BUILD_RPATH, message)
            .help("keep only folders that start with $ORIGIN")
    };
    users.into_iter().map(explain).collect()
}

fn unused_links(built: &Built<'_>) -> Vec<Finding> {
    let binaries = built.artifact.binaries.values();
    let needed: HashSet<_> = binaries.flat_map(|binary| &binary.needed).collect();
    let links = built.package.links[built.format].iter().map(|id| &built.fleet.packages[*id]);
    // Headers and Python extensions are linked without a trace in the binaries.
    let unused = links.filter(|link| {
        link.kind == Kind::Library
            && !link.bundled.is_empty()
            && !built.artifact.binaries.is_empty()
            && !needed.iter().any(|name| bundles(link, name))
    });
    let explain = |link: &Package| {
        let message = format!("`links` has {}, but no file needs a library of it", link.key);
        let help = "remove the link, unless it is opened at run time or used for its headers";
        built.audited.finding(UNUSED_LINK, message).help(help)
    };
    unused.map(explain).collect()
}
