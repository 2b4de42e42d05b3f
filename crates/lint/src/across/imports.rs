//! What a package's modules import, beside what its conda package and its wheel declare.

use std::cell::LazyCell;

use foldhash::{HashSet, HashSetExt};

use base::finding::{Finding, Severity};
use base::requirement::modules::{package_of, project_of};
use base::requirement::names::identity;
use base::requirement::{Format, family};
use base::rules::checkout::{ONE_FORMAT_ONLY, UNDECLARED_IMPORT, UNUSED_DEPENDENCY};
use formats::sources::{Imported, Need, Sources};
use formats::{Role, Site};

use super::graph::Graph;
use super::inventory::Built;
use super::usage::{Supplier, is_for_developers};
use super::{Inventory, Workspace, format_noun};

/// A package whose modules were read, in each format whose dependencies are all known.
struct Package<'a> {
    inventory: &'a Inventory,
    name: String,
    sources: &'a Sources,
    formats: Vec<Declared<'a>>,
    wheel: Option<&'a Built>,
    /// What `one-format-only` has found in it, so that one dependency gets one finding.
    differences: Vec<&'a Finding>,
}

/// The run dependencies of a conda package or a wheel. Those for other platforms have no site.
struct Declared<'a> {
    built: &'a Built,
    dependencies: Vec<(Option<&'a Site>, Supplier)>,
}

impl<'a> Workspace<'a> {
    pub(super) fn imports(&self, graph: &Graph<'a>, differences: &'a [Finding]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for inventory in self.inventories {
            for built in &inventory.products {
                let Some(package) = self.package(graph, inventory, built, differences) else {
                    continue;
                };
                let found = [self.undeclared_imports(&package), self.unused_dependencies(&package)];
                let found = found.into_iter().flatten();
                findings.extend(found.map(|one| one.package(&package.name).repo(&inventory.repo)));
            }
        }
        findings
    }

    /// A conda package that has a wheel is looked at together with that.
    fn package(
        &self,
        graph: &Graph<'a>,
        inventory: &'a Inventory,
        built: &'a Built,
        differences: &'a [Finding],
    ) -> Option<Package<'a>> {
        let sources = built.sources.as_deref()?;
        let wheel = Some(built).filter(|built| built.product.format == Format::Wheel);
        if wheel.is_none() && inventory.wheel_of(built).is_some() {
            return None;
        }
        let is_its_conda_package = |other: &&Built| {
            other.product.format == Format::Conda
                && other.sources.is_some()
                && inventory.wheel_of(other).is_some_and(|own| std::ptr::eq(own, built))
        };
        let products = inventory.products.iter().filter(is_its_conda_package).chain([built]);
        let known = products.filter(|built| built.product.shows_all(Role::Run));
        let mut formats: Vec<_> =
            known.map(|built| self.declared_by(graph, inventory, built)).collect();
        // A metapackage gets the modules from one of its dependencies, and their needs with them.
        formats.retain(|declared| {
            let mut suppliers = declared.dependencies.iter().filter_map(|(site, _)| *site);
            !suppliers.any(|site| sources.own.iter().any(|own| identity(own) == site.identity))
        });
        let name = self.name_of(built);
        let is_its = |finding: &&Finding| {
            finding.rule == ONE_FORMAT_ONLY && finding.package.as_ref() == Some(&name)
        };
        let differences = differences.iter().filter(is_its).collect();
        Some(Package { inventory, name, sources, formats, wheel, differences })
    }

    fn declared_by(
        &self,
        graph: &Graph<'a>,
        inventory: &'a Inventory,
        built: &'a Built,
    ) -> Declared<'a> {
        let product = &built.product;
        let hosts = product.with_role(Role::Host);
        let exported = hosts.filter(|host| graph.is_exported(inventory, built, host));
        let listed = product.own(Role::Run).chain(exported);
        let listed = listed.map(|site| (Some(site), self.supplier_at(site)));
        let restricted = product.restricted.iter();
        let restricted = restricted.map(|name| (None, self.supplier(product.format, name, &[])));
        Declared { built, dependencies: listed.chain(restricted).collect() }
    }

    fn undeclared_imports(&self, package: &Package<'a>) -> Vec<Finding> {
        let optional = LazyCell::new(|| self.optional_dependencies(package));
        let (mut findings, mut seen) = (Vec::new(), HashSet::new());
        for import in package.sources.imports.iter().filter(|import| import.need <= Need::Compiled)
        {
            let gives = |supplier: &Supplier| supplier.may_give(&import.module, package.sources);
            let declares = |declared: &&Declared<'_>| {
                declared.dependencies.iter().any(|(_, supplier)| gives(supplier))
            };
            let (having, lacking): (Vec<_>, Vec<_>) = package.formats.iter().partition(declares);
            if lacking.is_empty() {
                continue;
            }
            let extras: Vec<_> = optional.iter().filter(|(_, supplier)| gives(supplier)).collect();
            let project = project_of(&import.module).unwrap_or(package_of(&import.module));
            if extras.iter().any(|(extra, _)| !is_for_developers(extra)) || !seen.insert(project) {
                continue;
            }
            let entries = having.iter().flat_map(|declared| &declared.dependencies);
            let mut entries = entries.filter(|(_, supplier)| gives(supplier));
            if !entries
                .any(|(site, _)| site.is_some_and(|site| self.is_a_difference(package, site)))
            {
                let for_developers = extras.first().map(|(extra, _)| *extra);
                let finding = self.undeclared_import(package, import, &lacking, for_developers);
                findings.push(finding.about(identity(project)));
            }
        }
        findings
    }

    /// The wheel's extras, and the conda package's constraints, which are all the extras that it has.
    fn optional_dependencies(&self, package: &Package<'a>) -> Vec<(&'a str, Supplier)> {
        let extras = package.wheel.iter().flat_map(|wheel| self.extras(package.inventory, wheel));
        let extras = extras
            .map(|(extra, entry)| (extra, self.supplier(Format::Wheel, entry.name, &entry.extras)));
        let constraints = package
            .formats
            .iter()
            .flat_map(|declared| declared.built.product.own(Role::Constraint));
        extras.chain(constraints.map(|site| ("", self.supplier_at(site)))).collect()
    }

    fn undeclared_import(
        &self,
        package: &Package<'a>,
        import: &Imported,
        lacking: &[&Declared<'_>],
        for_developers: Option<&str>,
    ) -> Finding {
        let module = package_of(&import.module);
        let project = project_of(&import.module).filter(|project| *project != identity(module));
        let mut formats: Vec<_> =
            lacking.iter().map(|declared| format_noun(declared.built)).collect();
        formats.dedup();
        let lack = match formats[..] {
            [one, other] => format!("neither its {one} nor its {other} depends on it"),
            _ => format!("its {} does not depend on it", formats.concat()),
        };
        let doubt = self.doubt(package, import);
        let message = format!(
            "{} imports `{module}`{}, but {lack}{}{}",
            package.name,
            project.map(|project| format!(" from {project}")).unwrap_or_default(),
            for_developers
                .map(|extra| format!("; only the extra `{extra}` has it"))
                .unwrap_or_default(),
            doubt.map(|doubt| format!("; {doubt}")).unwrap_or_default(),
        );
        let finding = Finding::new(UNDECLARED_IMPORT, message)
            .help("add it to the run dependencies, or to an extra if only some users need this module")
            .in_file(&import.path, import.line);
        if doubt.is_some() { finding.severity(Severity::Note) } else { finding }
    }

    /// Why an import that nothing declares may be no mistake.
    fn doubt(&self, package: &Package<'a>, import: &Imported) -> Option<&'static str> {
        let is_built_with = || {
            let mut sites = package.inventory.sites();
            sites.any(|site| {
                matches!(site.role(), Role::Build | Role::Host)
                    && self.supplier_at(site).gives(&import.module)
            })
        };
        match import.need {
            Need::InOptionalModule => Some("only an optional module needs it"),
            Need::Compiled if is_built_with() => Some("a `cimport` may need it only for building"),
            _ if package.wheel.is_some_and(|wheel| wheel.extras.is_none()) => {
                Some("it may be in an extra that the build works out")
            }
            _ => None,
        }
    }

    fn unused_dependencies(&self, package: &Package<'a>) -> Vec<Finding> {
        let is_library = |declared: &Declared<'_>| self.is_library(declared.built);
        if !package.sources.is_whole || package.formats.iter().any(is_library) {
            return Vec::new();
        }
        let (mut findings, mut seen) = (Vec::new(), HashSet::new());
        let all = package.formats.iter().rev().flat_map(|declared| &declared.dependencies);
        for (site, supplier) in all.filter_map(|(site, supplier)| Some(((*site)?, supplier))) {
            if site.role() != Role::Run
                || self.is_no_python_package(site)
                || supplier.has_no_modules()
                || !seen.insert(self.key(site))
                || self.is_a_difference(package, site)
                || supplier.is_mentioned(package.sources)
            {
                continue;
            }
            let message = format!(
                "{} needs `{}`, but none of its modules mentions it",
                package.name,
                family(&site.name)
            );
            let help =
                "remove it, unless it is a plugin or a program, or another dependency needs it";
            let finding = Finding::new(UNUSED_DEPENDENCY, message).help(help).about(self.key(site));
            findings.push(finding.in_file(site.path(), site.line));
        }
        findings
    }

    fn is_a_difference(&self, package: &Package<'a>, site: &Site) -> bool {
        package.differences.iter().any(|finding| finding.about == Some(self.key(site)))
    }

    fn is_no_python_package(&self, site: &Site) -> bool {
        self.is_native(site) || self.is_of_toolkit(site) || site.name.contains('(')
    }
}
