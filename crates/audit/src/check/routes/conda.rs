//! Routes in a conda package, whose libraries share one prefix with those of its dependencies.

use std::collections::HashSet;

use base::packaging::{CUDA_VERSION, CUDART};
use base::requirement::Format;
use fleet::model::{Package, PackageId};

use super::{Fault, Faults, is_always_there};
use crate::artifact::Binary;
use crate::check::gap::Gap;
use crate::check::rpaths::CONDA_PREFIX;
use crate::check::{Built, bundles, named, provides};
use crate::soname::{is_runtime, unhashed};

/// Prefixes of what conda's compilers and virtual packages add. These hold only platform libraries.
const CONDA_PLATFORM: [&str; 4] = ["__", "libgcc", "libstdcxx", "_openmp_mutex"];
/// What every extension depends on.
const CONDA_PYTHON: [&str; 5] =
    ["python", "python_abi", "python-gil", "cpython", "_python_abi3_support"];

struct Prefix<'a> {
    built: &'a Built<'a>,
    /// The packages that the manifest lets this one use.
    declared: Vec<&'a Package>,
    /// The manifest's packages that the artifact's own dependencies bring in.
    installed: HashSet<PackageId>,
    /// Whether it has a dependency whose libraries the manifest does not list.
    has_unlisted_provider: bool,
}

pub fn faults<'a>(built: &'a Built<'a>) -> Faults<'a> {
    let prefix = Prefix::new(built);
    let mut faults = Faults::new();
    for (path, binary) in built.artifact.distinct() {
        for fault in binary.needed.iter().filter_map(|name| prefix.fault(path, binary, name)) {
            faults.entry(fault).or_default().insert(path);
        }
    }
    faults
}

impl<'a> Prefix<'a> {
    fn new(built: &'a Built<'a>) -> Self {
        let Built { fleet, package, format, .. } = *built;
        let dependencies = built.metadata.dependencies.iter();
        let dependencies: Vec<_> = dependencies
            .map(|needed| (&*needed.name, named(fleet, format, &needed.name)))
            .collect();
        let known = || dependencies.iter().filter_map(|(_, known)| *known);

        let mut declared = fleet.links_below(format, package);
        declared.extend(fleet.installed_with(format, package).skip(1));
        add_implied(built, &dependencies, &mut declared);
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
            has_unlisted_provider: dependencies.iter().any(is_unlisted),
        }
    }

    fn fault(&self, path: &str, binary: &Binary, name: &'a str) -> Option<Fault<'a>> {
        let Built { fleet, package, libraries, .. } = *self.built;
        // `missing-cudart` and `bundled-mismatch` report these if they are absent.
        let has_own_rule = (is_runtime(name) && unhashed(name) == name) || bundles(package, name);
        if has_own_rule
            || libraries.contains_key(name)
            || is_always_there(Format::Conda, name)
            || self.has_libpython(name)
        {
            return None;
        }
        if let Some(link) = self.declared.iter().find(|link| provides(link, name)) {
            let is_installed = link.repo.is_none() || self.installed.contains(&link.id);
            let gap = Gap::NotInstalled(link.key.clone());
            return (!is_installed).then_some(Fault { name, gap, unlinked: None });
        }
        let unlinked =
            fleet.packages.iter().find(|other| bundles(other, name)).map(|owner| owner.id);
        let searches_prefix = binary.search_folders(path).iter().any(|folder| folder == "lib")
            || binary.rpath.iter().any(|entry| entry.contains(CONDA_PREFIX));
        if unlinked.is_none() && searches_prefix && self.has_unlisted_provider {
            return None;
        }
        Some(Fault { name, gap: Gap::NoProvider, unlinked })
    }

    fn has_libpython(&self, name: &str) -> bool {
        let mut dependencies = self.built.metadata.dependencies.iter();
        name.starts_with("libpython") && dependencies.any(|needed| needed.name == "python")
    }
}

/// Adds the packages that conda installs without the manifest spelling them out.
fn add_implied<'a>(
    built: &Built<'a>,
    dependencies: &[(&str, Option<&'a Package>)],
    declared: &mut Vec<&'a Package>,
) {
    let Built { fleet, package, format, .. } = *built;
    // Run exports of `host`. Any third-party dependency may be one, since the manifest does not
    // know which package exports it.
    let host = || package.conda.iter().flat_map(|conda| &conda.host);
    let is_exported = |other: &&Package| {
        other.repo.is_none() || host().any(|needed| needed.target == Some(other.id))
    };
    let exported = dependencies.iter().filter_map(|(_, known)| *known).filter(is_exported);
    declared.extend(exported.flat_map(|other| fleet.installed_with(format, other)));

    // Installing a `dev` package installs its library too.
    let brought = declared.iter().flat_map(|other| &other.run.conda).map(|needed| &*needed.name);
    let names: HashSet<_> = brought.chain(dependencies.iter().map(|(name, _)| *name)).collect();
    declared.extend(fleet.packages.iter().filter(|other| {
        let dev = other.naming.conda.as_ref().and_then(|naming| naming.dev.as_deref());
        dev.is_some_and(|dev| names.contains(dev))
    }));
}
