//! Opens a file and all that it needs, as glibc's dynamic linker would.

use std::collections::{HashMap, VecDeque};

use base::packaging::Preload;
use base::path::{folder_of, inside, join, normalize};
use base::requirement::Format;
use fleet::model::{Package, PackageId};

use super::is_always_there;
use crate::artifact::{Binary, from_origin};
use crate::check::gap::Gap;
use crate::check::site::{OWN, Provider, Site};
use crate::cuda::{self, Component};
use crate::soname::{stem, unhashed};

/// A binary in one of the wheels of a [`Site`].
#[derive(Clone, Copy)]
pub struct File<'a> {
    pub wheel: usize,
    pub path: &'a str,
    pub binary: &'a Binary,
}

/// Something that is in a process, described as exactly as the audit knows it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Item {
    /// The file at this path.
    Path(String),
    /// The library that answers to this name.
    Name(String),
    /// Any version of a library, such as `nvrtc`.
    Stem(String),
    /// Every library of a package that is not in the run.
    Package(PackageId),
    /// This library, if the system has it.
    OnSystem(String),
    /// Any library whose place the audit does not know.
    AnyThirdParty,
    Anything,
}

/// What is in a process. An item with a gap is there only if that gap turns out not to matter.
#[derive(Clone, Default)]
pub struct Loaded(HashMap<Item, Option<Gap>>);

/// One `DT_NEEDED` entry that was looked for.
pub struct Lookup<'a> {
    pub file: File<'a>,
    pub name: &'a str,
    pub route: Route,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Found,
    Doubtful(Gap),
    Missing,
}

impl From<Option<Gap>> for Route {
    fn from(gap: Option<Gap>) -> Self {
        gap.map_or(Self::Found, Self::Doubtful)
    }
}

impl Loaded {
    pub fn add(&mut self, item: Item, gap: Option<Gap>) {
        let known = self.0.entry(item).or_insert_with(|| gap.clone());
        if gap < *known {
            *known = gap;
        }
    }

    /// Adds one of NVIDIA's libraries, and those that it loads.
    pub fn add_nvidia(&mut self, library: &str, gap: &Option<Gap>) {
        for library in cuda::loaded_with(library).iter().chain([&library]) {
            self.add(Item::Stem((*library).to_owned()), gap.clone());
        }
    }

    /// Adds the libraries of a package that is not in the run, and of everything that it links.
    pub fn add_package(&mut self, site: &Site<'_>, package: &Package, gap: &Option<Gap>) {
        let links = site.built.fleet.links_below(Format::Wheel, package);
        for package in links.into_iter().chain([package]) {
            self.add(Item::Package(package.id), gap.clone());
            let stems = package.bundled.iter().map(|library| stem(&library.soname));
            for library in stems.filter(|library| Component::of(library).is_some()) {
                self.add_nvidia(library, gap);
            }
            if package.needs_runtime_wheel() {
                self.add_nvidia("cudart", gap);
            }
        }
    }

    /// Whether something in the process answers to `name` already.
    fn route_to(&self, site: &Site<'_>, name: &str) -> Route {
        let route = |item: Item| self.0.get(&item).map_or(Route::Missing, |gap| gap.clone().into());
        let exact = route(Item::Name(name.to_owned()));
        if exact == Route::Found {
            return exact;
        }
        let provider = site.provider(name);
        let mut assumed = route(Item::Stem(stem(name).to_owned()));
        if let Some(owner) = site.owner(name) {
            assumed = assumed.min(route(Item::Package(owner.id)));
        }
        let is_third_party = match provider {
            Provider::Nvidia(component) => {
                if assumed == Route::Found {
                    assumed = site.nvidia_gap(component, name).into();
                }
                false
            }
            Provider::File(..) => false,
            Provider::Package(package) => package.repo.is_none(),
            Provider::Unknown => true,
        };
        if is_third_party {
            assumed = assumed.min(route(Item::AnyThirdParty));
            assumed = assumed.min(route(Item::OnSystem(name.to_owned())));
        }
        exact.min(assumed).min(route(Item::Anything))
    }

    /// Opens `root` as `dlopen` does, and returns each file that this loaded for certain and each
    /// library that those looked for. `doubt` is why it may not be opened at all.
    ///
    /// A real `dlopen` stops at the first missing library. This goes on, to report them all.
    pub fn open<'a>(
        &mut self,
        site: &Site<'a>,
        root: File<'a>,
        doubt: Option<Gap>,
    ) -> (Vec<File<'a>>, Vec<Lookup<'a>>) {
        let (mut files, mut lookups) = (Vec::new(), Vec::new());
        let mut queue = VecDeque::new();
        if self.add_file(root, &doubt) {
            queue.push_back((root, Vec::new(), doubt));
        }
        while let Some((file, mut inherited, doubt)) = queue.pop_front() {
            // `DT_RPATH` serves everything below the file too. `DT_RUNPATH` serves only the file,
            // and hides the `DT_RPATH` of those above from it.
            let mut folders = file.binary.search_folders(file.path);
            if file.binary.passes_rpath_on {
                folders.retain(|folder| !inherited.contains(folder));
                folders.append(&mut inherited);
                inherited.clone_from(&folders);
            }
            let needed = file.binary.needed.iter();
            for name in needed.filter(|name| !is_always_there(Format::Wheel, name)) {
                let mut route = self.route_to(site, name);
                if route != Route::Found {
                    if let Some(found) = find_file(site, file, &folders, name) {
                        let gap = site.wheel_gap(found.wheel);
                        let doubt = doubt.clone().or(gap.clone());
                        self.add(Item::Name(name.clone()), doubt.clone());
                        if self.add_file(found, &doubt) {
                            queue.push_back((found, inherited.clone(), doubt));
                        }
                        route = route.min(gap.into());
                    } else {
                        route = route.min(self.open_unseen(site, &folders, name, &doubt));
                        route = route.min(unreadable_rpath(site, file, name));
                    }
                }
                if doubt.is_none() {
                    lookups.push(Lookup { file, name, route });
                }
            }
            if doubt.is_none() {
                files.push(file);
            }
        }
        (files, lookups)
    }

    /// Returns false if the file was there already.
    fn add_file(&mut self, file: File<'_>, doubt: &Option<Gap>) -> bool {
        let item = Item::Path(file.path.to_owned());
        if self.0.get(&item).is_some_and(|known| known.is_none() || doubt.is_some()) {
            return false;
        }
        self.add(item, doubt.clone());
        if let Some(soname) = &file.binary.soname {
            self.add(Item::Name(soname.clone()), doubt.clone());
        }
        true
    }

    /// Looks in `folders` for a library whose wheel is not in the run.
    fn open_unseen(
        &mut self,
        site: &Site<'_>,
        folders: &[String],
        name: &str,
        doubt: &Option<Gap>,
    ) -> Route {
        let may_be_in = |folder: Option<&String>| {
            let reason =
                folder.map(|folder| format!("the RPATH has {folder}, which is not in this run"));
            reason.map_or(Route::Missing, |reason| Route::Doubtful(Gap::Uncertain(reason)))
        };
        match site.provider(name) {
            // A copy that auditwheel renamed can only be in the wheel that it was made for.
            _ if unhashed(name) != name => Route::Missing,
            Provider::File(..) => Route::Missing,
            Provider::Nvidia(component) => {
                let is_on_rpath = match site.nvidia_folder(component, name) {
                    Some(folder) => folders.contains(&folder),
                    None => folders.iter().any(|folder| component.may_be_in(folder)),
                };
                if !is_on_rpath {
                    return Route::Missing;
                }
                self.add_nvidia(stem(name), doubt);
                site.nvidia_gap(component, name).into()
            }
            Provider::Package(package) if package.repo.is_some() => {
                let homes = library_folders(package);
                if homes.first().is_some_and(|home| folders.contains(home)) {
                    let gap =
                        site.package_gap(package).or_else(|| self.skipped_preload(site, package));
                    self.add_package(site, package, &doubt.clone().or(gap.clone()));
                    return gap.into();
                }
                let is_preloaded =
                    package.bundled.iter().any(|own| own.preload && own.soname == name);
                may_be_in(folders.iter().find(|folder| match &package.wheel {
                    _ if is_preloaded && !homes.is_empty() => homes.contains(folder),
                    Some(wheel) => {
                        inside(&wheel.import.replace('.', "/"), &format!("{folder}/")).is_some()
                    }
                    None => {
                        site.is_unseen(folder) || folder.starts_with(&package.key.replace('-', "_"))
                    }
                }))
            }
            Provider::Package(_) | Provider::Unknown => {
                may_be_in(folders.iter().find(|folder| site.is_unseen(folder)))
            }
        }
    }

    /// Reaching a package's library by RPATH skips its loader, and so the preloads that it makes.
    fn skipped_preload(&self, site: &Site<'_>, package: &Package) -> Option<Gap> {
        let is_loaded = |preload: &Preload| match preload {
            Preload::Pathfinder { name } => self.0.get(&Item::Stem(name.clone())) == Some(&None),
            Preload::Module { .. } => {
                let mut packages = site.built.fleet.packages.iter();
                let owner = packages.find(|other| other.preloaded_as.as_ref() == Some(preload));
                let library = owner.and_then(|owner| owner.bundled.first());
                library.is_some_and(|library| self.route_to(site, &library.soname) == Route::Found)
            }
            // The dynamic linker searches the system by itself.
            Preload::Soname { .. } => true,
        };
        let preloads = site.built.fleet.preloads(package);
        let skipped = preloads.iter().find(|preload| !is_loaded(preload))?;
        Some(Gap::Uncertain(format!(
            "the RPATH leads to it, but skips the loader of {}, which preloads {skipped}",
            package.key
        )))
    }
}

/// The folders that a package's generated loader searches, from `site-packages`.
pub fn library_folders(package: &Package) -> Vec<String> {
    let Some((wheel, loader)) = package.wheel.as_ref().zip(package.loader.as_ref()) else {
        return Vec::new();
    };
    let root = wheel.import.replace('.', "/");
    loader.folders.iter().filter_map(|folder| normalize(&join(&root, folder))).collect()
}

/// The file in a wheel of this run that `needer` gets when it looks for `name`.
fn find_file<'a>(
    site: &Site<'a>,
    needer: File<'_>,
    folders: &[String],
    name: &str,
) -> Option<File<'a>> {
    // A name with a slash is a path, and is not searched for.
    let paths = match from_origin(name) {
        Some(rest) => vec![format!("{}{rest}", folder_of(needer.path))],
        None if name.contains('/') => Vec::new(),
        None => folders.iter().map(|folder| join(folder, name)).collect(),
    };
    let found = paths.iter().flat_map(|path| {
        (0..site.wheels.len()).filter_map(move |wheel| {
            let (path, binary) = site.artifact(wheel).at(path)?;
            Some(File { wheel, path, binary })
        })
    });
    let file = found.min_by_key(|file| !site.wheels[file.wheel].is_installed)?;
    // One that is not installed must not hide a provider that is known by other means.
    let counts =
        site.wheels[file.wheel].is_installed || matches!(site.provider(name), Provider::File(..));
    counts.then_some(file)
}

/// The doubt that is left where an RPATH depends on the layout of the whole environment.
fn unreadable_rpath(site: &Site<'_>, file: File<'_>, name: &str) -> Route {
    let is_outside =
        |path: &str| path.split('/').next().is_some_and(|root| root.ends_with(".data"));
    let leaves_site = is_outside(file.path)
        || matches!(site.provider(name), Provider::File(OWN, path) if is_outside(path));
    let entry = file.binary.rpath.iter().find(|entry| {
        from_origin(entry)
            .is_some_and(|rest| leaves_site || rest.contains('$') || rest.contains("site-packages"))
    });
    let reason = entry.map(|entry| format!("where {entry} leads depends on the environment"));
    reason.map_or(Route::Missing, |reason| Route::Doubtful(Gap::Uncertain(reason)))
}
