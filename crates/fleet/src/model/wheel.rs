//! What the link graph means for a wheel: dependencies, preloads and auditwheel excludes.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexSet;

use base::condition::{Arch, Cell, CudaVersion};
use base::finding::Finding;
use base::packaging::{Preload, Release};
use base::requirement::Format;
use base::rules::input::LIMIT;

use super::{Declaration, Fleet, Package, PackageId, Version};

const MAX_EXCLUDED_LINKS: usize = 2_000_000;

/// What a wheel's metadata is written for.
#[derive(Clone, Copy)]
pub struct WheelTarget<'a> {
    pub cuda: CudaVersion,
    /// Whether names get `-cuNN`. Checked-in files have none.
    pub suffixed: bool,
    /// The release of the wheel itself.
    pub release: &'a Release,
}

impl WheelTarget<'_> {
    pub fn name(&self, name: &str, takes_suffix: bool) -> String {
        let name = self.cuda.fill(name);
        if takes_suffix && self.suffixed { format!("{name}-cu{}", self.cuda.major) } else { name }
    }

    /// The requirements that apply, with the extras of one wheel gathered into one entry.
    pub fn dependencies<'a>(
        &self,
        requirements: impl IntoIterator<Item = &'a Declaration>,
    ) -> Vec<WheelDependency<'a>> {
        let mut dependencies: Vec<WheelDependency<'_>> = Vec::new();
        for source in
            requirements.into_iter().filter(|requirement| requirement.when.admits(self.cuda))
        {
            dependencies.push(WheelDependency {
                name: self.name(&source.name, source.takes_suffix),
                extras: source.extras.iter().map(|extra| self.cuda.fill(extra)).collect(),
                spec: match &source.version {
                    Version::Unstated | Version::Undecided => String::new(),
                    Version::Spec(spec) if source.takes_alpha_floor => {
                        spec.filled(self.cuda).with_alpha_floor().to_string()
                    }
                    Version::Spec(spec) => spec.filled(self.cuda).to_string(),
                    Version::Consumer(_) => self.release.wheel_spec(),
                    Version::Producer(release) | Version::Named(release) => release.wheel_spec(),
                },
                arch: source.when.arch,
                source,
            });
        }
        dependencies.sort_by_cached_key(|dependency| Format::Wheel.canonical(&dependency.name));
        dependencies.dedup_by(|next, kept| {
            let is_same =
                (&next.name, &next.spec, next.arch) == (&kept.name, &kept.spec, kept.arch);
            if is_same {
                kept.extras.append(&mut next.extras);
            }
            is_same
        });
        dependencies
    }
}

#[derive(Clone, Debug)]
pub struct WheelDependency<'a> {
    pub name: String,
    pub extras: BTreeSet<String>,
    pub spec: String,
    pub arch: Option<Arch>,
    pub source: &'a Declaration,
}

impl WheelDependency<'_> {
    /// Name, extras and spec, without the environment marker.
    pub fn unmarked(&self) -> String {
        let extras = Vec::from_iter(self.extras.iter().map(String::as_str)).join(",");
        let extras = if extras.is_empty() { extras } else { format!("[{extras}]") };
        format!("{}{extras}{}", self.name, self.spec)
    }
}

impl std::fmt::Display for WheelDependency<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.unmarked())?;
        self.arch.map_or(Ok(()), |arch| write!(f, "; platform_machine == '{arch}'"))
    }
}

impl Package {
    /// What the wheel that is built in `cell` depends on.
    pub fn wheel_dependencies(&self, cell: Cell, release: &Release) -> Vec<WheelDependency<'_>> {
        let target = WheelTarget { cuda: cell.cuda, suffixed: true, release };
        target.dependencies(self.run.wheel.iter().filter(|needed| needed.when.holds(cell)))
    }
}

impl Fleet {
    /// What a package's loader loads first: as written, except that each follows what it links.
    pub fn preloads(&self, package: &Package) -> Vec<Preload> {
        let mut wanted: Vec<(Preload, Option<PackageId>)> = Vec::new();
        if package.needs_runtime_wheel() {
            wanted.push((Preload::Pathfinder { name: "cudart".to_owned() }, None));
        }
        let declared = package.loader.iter().flat_map(|loader| &loader.preload);
        wanted.extend(declared.map(|declared| (declared.preload.clone(), declared.package)));

        // A fleet package without a loader, such as a header library, stands for its links.
        let mut seen = HashSet::new();
        let mut pending: Vec<_> = package.links.wheel.iter().rev().copied().collect();
        while let Some(id) = pending.pop() {
            let link = &self.packages[id];
            match &link.preloaded_as {
                _ if !seen.insert(id) => {}
                Some(preload) => wanted.push((preload.clone(), Some(id))),
                None if link.repo.is_some() => pending.extend(link.links.wheel.iter().rev()),
                None => {}
            }
        }

        let members: HashSet<_> = wanted.iter().filter_map(|(_, id)| *id).collect();
        let floor = members.iter().map(|&id| self.packages[id].depth).min().unwrap_or(0);
        let mut visited = HashSet::new();
        let mut ordered = IndexSet::new();
        for (preload, id) in wanted {
            let below = id
                .map(|id| self.post_order(Format::Wheel, id, floor, &mut visited))
                .unwrap_or_default();
            let below = below.into_iter().filter(|id| members.contains(id));
            ordered.extend(below.filter_map(|id| self.packages[id].preloaded_as.clone()));
            ordered.insert(preload);
        }
        ordered.into_iter().collect()
    }

    /// Refuses a fleet whose exclude lists would take minutes to write. Each names all that its
    /// wheel links at any depth, so together they grow with the square of a chain's length.
    pub fn check_exclude_lists(&self) -> Result<(), Finding> {
        let mut total = 0;
        for package in self.packages.iter().filter(|package| package.wheel.is_some()) {
            total += self.links_below(Format::Wheel, package).len();
            if total > MAX_EXCLUDED_LINKS {
                let message = format!(
                    "the exclude lists of all wheels would name more than {MAX_EXCLUDED_LINKS} packages"
                );
                let help = "shorten the chains of links, or split the fleet and name the other part under `external`";
                return Err(Finding::new(LIMIT, message).help(help).at(package.at));
            }
        }
        Ok(())
    }

    /// The libraries that auditwheel must not copy in: those of every link, at any depth,
    /// unless the package vendors them.
    pub fn excludes<'a>(&'a self, package: &'a Package) -> BTreeSet<&'a str> {
        let below = self.links_below(Format::Wheel, package);
        let libraries = below.iter().flat_map(|link| &link.bundled);
        let foreign = libraries.filter(|library| !package.vendors(library));
        let mut excludes: BTreeSet<_> = foreign.map(|library| &*library.soname).collect();
        excludes.extend(package.wheel.iter().flat_map(|wheel| &wheel.excludes).map(String::as_str));
        let shares_runtime =
            below.iter().copied().chain([package]).any(Package::needs_runtime_wheel);
        if shares_runtime && package.vendored_cudart().is_none() {
            excludes.insert("libcudart.so.*");
        }
        excludes
    }
}
