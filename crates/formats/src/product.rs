//! The packages that a checkout builds.

use base::condition::Cell;
use base::packaging::{CUDART, CUDART_DEV};
use base::requirement::Format;
use base::requirement::names::without_platform;

use crate::{Role, Site};

/// A conda package or a wheel that the checkout builds.
#[derive(Clone)]
pub struct Product {
    pub format: Format,
    pub name: String,
    /// Its recipe or `pyproject.toml`, and its line there.
    pub path: String,
    pub line: usize,
    pub source: Source,
    /// The cells that its requirements are written for.
    pub cells: Vec<Cell>,
    /// Its own, and those of the build that it shares.
    pub sites: Vec<Site>,
    /// The names of its run dependencies that stand under a marker, or are for another platform.
    /// Some of them have no site.
    pub restricted: Vec<String>,
    /// Whether its build may add entries that no file lists.
    pub(crate) has_unknown_entries: bool,
    pub(crate) inherits_exports: bool,
}

#[derive(Clone, Copy)]
pub enum Source {
    Output {
        recipe: usize,
        part: usize,
    },
    /// `feed` is the `dependencies.yaml` that gives its dependencies, and its entry of `files`.
    Wheel {
        pyproject: usize,
        feed: Option<(usize, usize)>,
    },
    /// It has no files here, and stands for what the manifest says.
    Manifest,
}

impl Product {
    pub fn declared(format: Format, name: String, cells: Vec<Cell>, sites: Vec<Site>) -> Self {
        Self {
            format,
            name,
            path: String::new(),
            line: 0,
            source: Source::Manifest,
            cells,
            sites,
            restricted: Vec::new(),
            has_unknown_entries: false,
            inherits_exports: false,
        }
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Site> + Clone {
        self.sites.iter().filter(move |site| site.role() == role)
    }

    /// Its sites of a role, without those of a shared build.
    pub fn own(&self, role: Role) -> impl Iterator<Item = &Site> + Clone {
        self.with_role(role).filter(|site| !site.list.is_shared_build)
    }

    /// Whether the names of all its entries of a role are known. Only then can one be missing.
    pub fn shows_all(&self, role: Role) -> bool {
        !self.has_unknown_entries
            && self.with_role(role).all(|site| !site.name.is_empty() && !site.name.contains('{'))
    }

    pub fn inherits_exports(&self) -> bool {
        self.inherits_exports
    }

    /// The `host` entry named `package` whose run export, `exported`, may reach it in `cell`.
    pub fn export(&self, package: &str, exported: &str, cell: Cell) -> Option<&Site> {
        self.exporters(package, exported, cell, Site::holds).next()
    }

    /// As `export`, if no condition that cannot be evaluated has a say in it.
    pub fn certain_export(&self, package: &str, exported: &str, cell: Cell) -> Option<&Site> {
        self.exporters(package, exported, cell, Site::may_hold).find(|site| site.is_certain)
    }

    fn exporters(
        &self,
        package: &str,
        exported: &str,
        cell: Cell,
        ignore_applies: fn(&Site, Cell) -> bool,
    ) -> impl Iterator<Item = &Site> {
        let is_ignored_by = |host: &Site, is_shared: bool| {
            let ignores = |site: &&Site| match site.role() {
                Role::IgnoredName => site.is_named(exported),
                Role::IgnoredPackage => site.is_named(&host.name),
                _ => false,
            };
            let mut ignoring = self.sites.iter().filter(ignores);
            ignoring
                .any(|site| site.list.is_shared_build == is_shared && ignore_applies(site, cell))
        };
        // `cuda-cudart-dev_linux-64` has the run export of `cuda-cudart-dev`.
        let is_it = |site: &&Site| without_platform(&site.name).eq_ignore_ascii_case(package);
        let hosts = self.with_role(Role::Host).filter(is_it).filter(|site| site.may_hold(cell));
        let reaches = |site: &&Site| {
            !is_ignored_by(site, false)
                && (!site.list.is_shared_build
                    || self.inherits_exports && !is_ignored_by(site, true))
        };
        hosts.filter(reaches).collect::<Vec<_>>().into_iter()
    }

    /// The `cuda-cudart-dev` entry that may bring `cuda-cudart` in.
    pub fn cudart_leak(&self) -> Option<&Site> {
        self.cells.iter().find_map(|cell| self.export(CUDART_DEV, CUDART, *cell))
    }

    /// The entry that makes it depend on the shared runtime, directly or by a run export.
    pub fn cudart_source(&self) -> Option<&Site> {
        self.own(Role::Run).find(|site| site.name == CUDART).or_else(|| self.cudart_leak())
    }
}
