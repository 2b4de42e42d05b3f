//! What `site-packages` holds after pip has installed one wheel into a fresh environment.
//!
//! A dependency that is audited in the same run is known by its files. Any other is taken to be as
//! the manifest describes it, or for NVIDIA's wheels as [`cuda`] does.

use std::collections::{HashMap, HashSet, VecDeque};

use base::packaging::{PATHFINDER_WHEEL, Preload, TOOLKIT_WHEEL};
use base::requirement::{Format, family};
use fleet::model::{Package, PackageId};

use super::gap::Gap;
use crate::artifact::{Artifact, Dependency, is_vendored};
use crate::check::{Audited, Built, bundles, named, provides};
use crate::cuda::{self, Component};
use crate::soname::{is_runtime, stem};

/// The index of the audited wheel in [`Site::wheels`].
pub const OWN: usize = 0;

pub struct Wheel<'a> {
    pub audited: &'a Audited<'a>,
    pub name: String,
    pub is_installed: bool,
}

pub struct Site<'a> {
    pub(super) built: &'a Built<'a>,
    /// The audited wheel, then the others of this run that could be installed beside it.
    pub(super) wheels: Vec<Wheel<'a>>,
    /// The wheel's dependencies, at any depth.
    pub dependencies: Vec<Dependency>,
    /// Those among them whose own dependencies the audit cannot see.
    pub opaque: Vec<Dependency>,
    /// The manifest's packages among them.
    installed: HashSet<PackageId>,
    /// The packages that the manifest lets the wheel use.
    declared: Vec<&'a Package>,
    declared_preloads: Vec<Preload>,
    by_module: HashMap<&'a str, &'a Package>,
}

/// Where a library comes from.
pub enum Provider<'a> {
    /// A wheel of this run has it at this path.
    File(usize, &'a str),
    Nvidia(&'static Component),
    Package(&'a Package),
    Unknown,
}

impl<'a> Site<'a> {
    pub fn new(built: &'a Built<'a>, all: &'a [Audited<'a>]) -> Self {
        let Built { fleet, package, .. } = *built;
        let mut declared = fleet.links_below(Format::Wheel, package);
        let preloaded = package.loader.iter().flat_map(|loader| &loader.preload);
        for other in preloaded.filter_map(|preload| preload.package).chain([package.id]) {
            declared.extend(fleet.installed_with(Format::Wheel, &fleet.packages[other]));
        }
        let mut by_module = HashMap::new();
        for other in &fleet.packages {
            by_module.extend(other.wheel.as_ref().map(|wheel| (&*wheel.import, other)));
            if let Some(Preload::Module { name }) = &other.preloaded_as {
                by_module.insert(name, other);
            }
        }
        let mut site = Self {
            built,
            wheels: candidates(built, all),
            dependencies: Vec::new(),
            opaque: Vec::new(),
            installed: HashSet::from([package.id]),
            declared,
            declared_preloads: fleet.preloads(package),
            by_module,
        };
        site.install_dependencies();
        site
    }

    fn install_dependencies(&mut self) {
        let mut pending = VecDeque::from(self.built.metadata.dependencies.clone());
        let mut seen = HashSet::new();
        while let Some(next) = pending.pop_front() {
            if !seen.insert((next.name.clone(), next.extras.clone(), next.major)) {
                continue;
            }
            let packages = self.packages_of(&next);
            self.installed.extend(packages.iter().map(|package| package.id));
            let is_meant = |wheel: &&mut Wheel<'_>| {
                wheel.name == next.name || family(&wheel.name) == next.name
            };
            if let Some(wheel) = self.wheels.iter_mut().find(is_meant) {
                wheel.is_installed = true;
                let metadata = wheel.audited.artifact.metadata.iter();
                pending.extend(metadata.flat_map(|metadata| metadata.dependencies.clone()));
            } else {
                pending.extend(packages.iter().flat_map(|package| self.declared_by(package)));
                let is_ours = packages.iter().any(|package| package.repo.is_some());
                if !is_ours && !cuda::is_known_wheel(&next) {
                    self.opaque.push(next.clone());
                }
            }
            self.dependencies.push(next);
        }
        // A build that pip would not choose must not stand in for the one that it would.
        let installed = &self.installed;
        self.wheels.retain(|wheel| {
            let package = wheel.audited.package;
            wheel.is_installed || package.is_none_or(|package| !installed.contains(&package.id))
        });
        self.wheels.sort_by_key(|wheel| !wheel.is_installed);
    }

    /// The manifest's packages that a dependency installs. Each extra of the toolkit may be one.
    fn packages_of(&self, dependency: &Dependency) -> Vec<&'a Package> {
        let fleet = self.built.fleet;
        if dependency.name != TOOLKIT_WHEEL {
            return Vec::from_iter(named(fleet, Format::Wheel, &dependency.name));
        }
        let is_selected = |package: &&Package| {
            package.naming.wheel.as_ref().is_some_and(|naming| {
                naming.names.iter().any(|(_, name)| name == TOOLKIT_WHEEL)
                    && naming.extras.iter().all(|extra| cuda::has_extra(dependency, extra))
            })
        };
        fleet.packages.iter().filter(is_selected).collect()
    }

    /// What the manifest says that a package's wheel depends on, beside the audited wheel.
    fn declared_by(&self, package: &Package) -> Vec<Dependency> {
        let Built { fleet, artifact, .. } = *self.built;
        let Some(repo) = fleet.repo_of(self.built.package) else { return Vec::new() };
        let mut cells = repo.cells();
        cells.retain(|cell| artifact.arch().is_none_or(|arch| arch == cell.arch.to_string()));
        if let Some(major) = artifact.cuda_major() {
            if cells.iter().any(|cell| cell.cuda.major == major) {
                cells.retain(|cell| cell.cuda.major == major);
            } else {
                cells.iter_mut().for_each(|cell| cell.cuda.major = major);
            }
        }
        let all =
            cells.into_iter().flat_map(|cell| package.wheel_dependencies(cell, &repo.release));
        all.filter_map(|needed| Dependency::parse(Format::Wheel, &needed.unmarked())).collect()
    }

    pub(super) fn artifact(&self, wheel: usize) -> &'a Artifact {
        self.wheels[wheel].audited.artifact
    }

    /// The package that is imported as `module`, unless its wheel is in this run.
    pub(super) fn package_imported_as(&self, module: &str) -> Option<&'a Package> {
        let package = *self.by_module.get(module)?;
        (!self.has_wheel_of(package)).then_some(package)
    }

    fn has_wheel_of(&self, package: &Package) -> bool {
        let mut packages = self.wheels.iter().filter_map(|wheel| wheel.audited.package);
        packages.any(|other| other.id == package.id)
    }

    /// The package whose `bundled` lists a library.
    pub(super) fn owner(&self, name: &str) -> Option<&'a Package> {
        let declared = self.declared.iter().copied().find(|package| provides(package, name));
        declared.or_else(|| self.built.fleet.packages.iter().find(|package| bundles(package, name)))
    }

    /// The owner of a library, if the manifest gives the audited wheel no way to it.
    pub(super) fn unlinked_owner(&self, name: &str) -> Option<PackageId> {
        let is_preloaded = self.declared_preloads.iter().any(|preload| match preload {
            Preload::Soname { name: preloaded, .. } => preloaded == name,
            Preload::Pathfinder { name: preloaded } => preloaded == stem(name),
            Preload::Module { .. } => false,
        });
        if is_preloaded || is_runtime(name) || self.built.libraries.contains_key(name) {
            return None;
        }
        let owner = self.owner(name)?.id;
        self.declared.iter().all(|package| package.id != owner).then_some(owner)
    }

    pub(super) fn provider(&self, name: &str) -> Provider<'a> {
        let in_run = |is_installed: bool| {
            self.wheels.iter().enumerate().find_map(|(index, wheel)| {
                let &(path, _) = wheel.audited.libraries.get(name)?;
                let counts =
                    wheel.is_installed == is_installed && (index == OWN || !is_vendored(path));
                counts.then_some(Provider::File(index, path))
            })
        };
        let by_manifest = || {
            let owner = self.owner(name)?;
            (!self.has_wheel_of(owner)).then_some(Provider::Package(owner))
        };
        in_run(true)
            .or_else(|| Component::of(stem(name)).map(Provider::Nvidia))
            .or_else(by_manifest)
            .or_else(|| in_run(false))
            .unwrap_or(Provider::Unknown)
    }

    pub(super) fn wheel_gap(&self, wheel: usize) -> Option<Gap> {
        let Wheel { audited, is_installed, .. } = &self.wheels[wheel];
        (!is_installed).then(|| Gap::NotInstalled(audited.label().to_owned()))
    }

    pub(super) fn package_gap(&self, package: &Package) -> Option<Gap> {
        (!self.installed.contains(&package.id)).then(|| Gap::NotInstalled(package.key.clone()))
    }

    pub(super) fn pathfinder_gap(&self) -> Option<Gap> {
        let is_installed = self.dependencies.iter().any(|needed| needed.name == PATHFINDER_WHEEL);
        (!is_installed).then(|| Gap::NotInstalled(PATHFINDER_WHEEL.to_owned()))
    }

    /// The CUDA major of each dependency that installs `component`, where that is known.
    fn installed_majors(&self, component: &Component) -> Vec<Option<u32>> {
        let installing =
            self.dependencies.iter().filter(|needed| component.is_installed_by(needed));
        installing
            .map(|needed| cuda::major_installed_by(needed, self.built.artifact.cuda_major()))
            .collect()
    }

    /// Why NVIDIA's library `name` would be absent. `missing-cudart` says that for the runtime.
    pub(super) fn nvidia_gap(&self, component: &Component, name: &str) -> Option<Gap> {
        if is_runtime(name) {
            return None;
        }
        let majors = self.installed_majors(component);
        if majors.is_empty() {
            let owner = self.owner(name);
            return owner.map_or(Some(Gap::NotInstalled(component.wheel())), |owner| {
                self.package_gap(owner)
            });
        }
        let needed = cuda::major_of(name)?;
        let is_wrong = majors.iter().all(|major| major.is_some_and(|major| major != needed));
        is_wrong.then(|| Gap::WrongMajor(component.wheel()))
    }

    /// The folder that NVIDIA's library `name` is installed in. `None` if its major is not known.
    pub(super) fn nvidia_folder(&self, component: &Component, name: &str) -> Option<String> {
        let installed = || self.installed_majors(component).into_iter().flatten().next();
        let major = cuda::major_of(name).or_else(installed).or(self.built.artifact.cuda_major())?;
        Some(component.folder(major))
    }

    /// Whether `folder` may belong to a wheel whose layout the audit does not know.
    pub(super) fn is_unseen(&self, folder: &str) -> bool {
        let root = folder.split('/').next().unwrap_or_default();
        let is_ours = self.by_module.get(root).is_some_and(|package| package.repo.is_some());
        // Many wheels share this namespace.
        let is_in_run = root != "nvidia"
            && self.wheels.iter().any(|wheel| wheel.audited.artifact.roots.contains(root));
        !root.is_empty() && !is_ours && !is_in_run
    }
}

/// The audited wheel, and one build of each other wheel in the run that fits beside it.
fn candidates<'a>(built: &Built<'a>, all: &'a [Audited<'a>]) -> Vec<Wheel<'a>> {
    let others = all.iter().filter(|other| {
        other.artifact.is_compatible_with(built.artifact)
            && other.package.is_none_or(|package| package.id != built.package.id)
    });
    let mut names = HashSet::new();
    let mut wheels = Vec::new();
    for audited in [built.audited].into_iter().chain(others) {
        let Some(metadata) = &audited.artifact.metadata else { continue };
        let name = Format::Wheel.canonical(&metadata.name);
        if names.insert(name.clone()) {
            wheels.push(Wheel { audited, name, is_installed: wheels.is_empty() });
        }
    }
    wheels
}
