//! The fleet, resolved and valid: defaults merged, names and versions chosen, links in one graph.

mod declaration;
mod graph;
mod mention;
mod package;
mod pins;
mod resolve;
mod support;
mod waivers;
mod wanted;
mod wheel;

use std::collections::HashMap;
use std::ops::{Index, IndexMut};

use indexmap::IndexMap;

use base::condition::{Cell, CudaVersion, Grid, PythonVersion};
use base::finding::{Failure, Finding, Position, suggest};
use base::packaging::{Dialect, Release};
use base::requirement::{Format, family};
use base::rules::Rule;
use base::rules::input::USAGE;

use crate::manifest::Manifest;

pub use declaration::*;
pub use mention::{Mention, Mentioned, is_trial_branch, is_usual_branch};
pub use package::*;
pub use pins::*;
pub use resolve::DEFAULT_TOOLKITS;
pub use support::*;
pub use waivers::Waivers;
pub use wanted::{Declared, Listed, Ruling, Wish};
pub use wheel::{WheelDependency, WheelTarget};

pub use crate::manifest::{Closeness, Kind, Managed, SharedBuild, Text};

/// An index into [`Fleet::packages`].
pub type PackageId = usize;
/// An index into [`Fleet::repos`].
pub type RepoId = usize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerFormat<T> {
    pub conda: T,
    pub wheel: T,
}

impl<T> Index<Format> for PerFormat<T> {
    type Output = T;

    fn index(&self, format: Format) -> &T {
        match format {
            Format::Conda => &self.conda,
            Format::Wheel => &self.wheel,
        }
    }
}

impl<T> IndexMut<Format> for PerFormat<T> {
    fn index_mut(&mut self, format: Format) -> &mut T {
        match format {
            Format::Conda => &mut self.conda,
            Format::Wheel => &mut self.wheel,
        }
    }
}

#[derive(Debug, Default)]
pub struct Fleet {
    pub release: Option<Release>,
    pub branch: String,
    /// Until the manifest gives a branch, a file may name any of `other_branches`.
    pub is_branch_given: bool,
    /// Branches whose names do not show that they are branches.
    pub other_branches: Vec<String>,
    /// For each dependency that is to be renamed, by its family, the new name.
    pub renamed: IndexMap<String, Text>,
    /// The versions of each repo that has none of its own.
    pub toolkits: Vec<CudaVersion>,
    pub other_cuda: OtherCuda,
    pub pythons: Vec<PythonVersion>,
    /// Where the manifest lists the Pythons, if it does.
    pub pythons_at: Option<Position>,
    /// False where `python` names only the oldest, as it did before it took a list.
    pub lists_every_python: bool,
    pub mentions: Vec<Mention>,
    pub repos: Vec<Repo>,
    /// Fleet and external packages alike.
    pub packages: Vec<Package>,
    pub waivers: Vec<Waiver>,
    pub matrix: crate::matrix::Matrices,
    pub pins: Pins,
    /// As written. They may hold credentials, so they are redacted wherever they are printed.
    pub channels: Vec<String>,
    pub indexes: Vec<String>,
    by_key: HashMap<String, PackageId>,
    by_name: PerFormat<HashMap<String, PackageId>>,
    by_family: HashMap<String, PackageId>,
}

#[derive(Debug, Default)]
pub struct Repo {
    pub name: String,
    pub at: Position,
    pub github: Option<String>,
    pub release: Release,
    pub branch: String,
    /// The toolkits that it builds with, oldest first. Never empty.
    pub toolkits: Vec<CudaVersion>,
    pub other_cuda: OtherCuda,
    /// Oldest first. Never empty.
    pub pythons: Vec<PythonVersion>,
    /// Where the manifest states its release, toolkits and Pythons.
    pub release_at: Option<Position>,
    pub toolkits_at: Option<Position>,
    pub pythons_at: Option<Position>,
    pub managed: Vec<Managed>,
    /// The lines of the copyright header, without their comment marks.
    pub copyright: Vec<String>,
    /// Its own, besides the fleet's.
    pub mentions: Vec<Mention>,
    pub base: Option<String>,
    pub labels: Vec<String>,
    pub after: Vec<String>,
    pub pins: Pins,
    pub packages: std::ops::Range<PackageId>,
    pub recipes: Vec<Recipe>,
}

/// One recipe folder, and the packages that it builds.
#[derive(Debug)]
pub struct Recipe {
    pub folder: String,
    pub outputs: Vec<PackageId>,
    pub dialects: Vec<Dialect>,
    /// `None` if the manifest leaves it open.
    pub shared_build: Option<SharedBuild>,
    /// Whether it replaces a hand-written recipe.
    pub generate: bool,
    pub variants: IndexMap<String, Vec<String>>,
}

/// Builds a recipe's only package, or all that its outputs share.
pub const BUILD_SCRIPT: &str = "build.sh";

impl Recipe {
    /// The script, in the recipe's folder, that installs one of its packages.
    pub fn script_of(&self, build: &CondaBuild) -> String {
        match (&build.script, self.outputs.len()) {
            (Some(script), _) => script.clone(),
            (None, 1) => BUILD_SCRIPT.to_owned(),
            (None, _) => format!("install-{}.sh", build.name),
        }
    }
}

#[derive(Debug)]
pub struct Waiver {
    pub rule: &'static Rule,
    pub has_reason: bool,
    pub scope: Scope,
    pub at: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Fleet,
    Repo(RepoId),
    Package(PackageId),
}

impl Fleet {
    /// Reads and resolves a manifest, or says everything that is wrong with it.
    pub fn parse(text: &str) -> Result<Self, Failure> {
        resolve::resolve(&Manifest::parse(text)?)
    }

    pub fn by_key(&self, key: &str) -> Option<PackageId> {
        self.by_key.get(key).copied()
    }

    /// The package that has this conda name, or this wheel name without `-cuNN`.
    pub fn by_name(&self, format: Format, name: &str) -> Option<PackageId> {
        self.by_name[format].get(&format.canonical(name)).copied()
    }

    /// The package that a hand-written file means by `name`, whatever CUDA major the name holds.
    pub fn by_written_name(&self, format: Format, name: &str) -> Option<PackageId> {
        self.by_name(format, name).or_else(|| match format {
            Format::Conda => None,
            Format::Wheel => self.by_family.get(&family(name)).copied(),
        })
    }

    /// The package that a user means by `name`: a key, or a name in either format.
    pub fn find_package(&self, name: &str) -> Result<PackageId, Finding> {
        let by_name = || Format::ALL.into_iter().find_map(|format| self.by_name(format, name));
        self.by_key(name).or_else(by_name).ok_or_else(|| {
            Finding::new(USAGE, format!("the manifest has no package `{name}`"))
                .help(suggest(name, self.packages.iter().map(|package| &*package.key)))
        })
    }

    /// The named repos in manifest order, or all of them when none is named.
    pub fn select_repos(&self, names: &[String]) -> Result<Vec<&Repo>, Finding> {
        if let Some(name) =
            names.iter().find(|name| self.repos.iter().all(|repo| repo.name != **name))
        {
            return Err(Finding::new(USAGE, format!("the manifest has no repo `{name}`"))
                .help(suggest(name, self.repos.iter().map(|repo| &*repo.name))));
        }
        Ok(self
            .repos
            .iter()
            .filter(|repo| names.is_empty() || names.contains(&repo.name))
            .collect())
    }

    pub fn repo_named(&self, name: &str) -> Option<&Repo> {
        self.repos.iter().find(|repo| repo.name == name)
    }

    pub fn packages_of(&self, repo: &Repo) -> &[Package] {
        &self.packages[repo.packages.clone()]
    }

    pub fn repo_of(&self, package: &Package) -> Option<&Repo> {
        package.repo.map(|repo| &self.repos[repo])
    }
}

impl Repo {
    /// The newest toolkit, or the newest that `wanted` (`12` or `12.9`) names.
    pub fn toolkit(&self, wanted: Option<&str>) -> Result<CudaVersion, Finding> {
        let matches = |toolkit: &&CudaVersion| {
            wanted.is_none_or(|wanted| {
                wanted == toolkit.major.to_string() || CudaVersion::parse(wanted) == Some(**toolkit)
            })
        };
        self.toolkits.iter().rfind(matches).copied().ok_or_else(|| {
            let known = base::finding::list(self.toolkits.iter().map(ToString::to_string), 10);
            Finding::new(
                USAGE,
                format!("{} does not build with CUDA {}", self.name, wanted.unwrap_or_default()),
            )
            .help(format!("it builds with {known}; the manifest's `cuda` lists the toolkits"))
        })
    }

    /// The configurations that it is built in.
    pub fn cells(&self) -> Vec<Cell> {
        Cell::grid(&self.toolkits)
    }

    pub fn grid(&self) -> Grid {
        Grid::new(&self.toolkits, &self.pythons)
    }

    /// Whether the tool reads packaging files that the manifest does not name.
    pub fn manages_every_file(&self) -> bool {
        self.managed.iter().any(|what| ![Managed::Blocks, Managed::Elsewhere].contains(what))
    }

    pub fn manages(&self, what: Managed) -> bool {
        self.managed.contains(&what)
    }
}
