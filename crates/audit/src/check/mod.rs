//! Matches artifacts to packages, and compares the facts with the declarations.

mod cudart;
mod gap;
mod libraries;
mod mixing;
mod routes;
mod rpaths;
mod site;

use std::collections::BTreeSet;

use base::finding::{Finding, list, tidy};
use base::packaging::Cudart;
use base::requirement::{Format, split_cuda_suffix};
use base::rules::Rule;
use base::rules::audit::SKIPPED_FOLDER;
use fleet::model::{Fleet, Kind, Package, Waivers};

use self::site::Site;
use crate::artifact::{Artifact, Libraries, Metadata};
use crate::soname::{is_version_of, matches, stem};

const MOST_NAMED: usize = 5;

/// An artifact, and the package that it is a build of.
pub struct Audited<'a> {
    pub artifact: &'a Artifact,
    pub package: Option<&'a Package>,
    libraries: Libraries<'a>,
}

impl<'a> Audited<'a> {
    pub fn new(artifact: &'a Artifact, fleet: Option<&'a Fleet>) -> Self {
        let package = fleet.and_then(|fleet| match &artifact.metadata {
            Some(metadata) => named(fleet, metadata.format, &metadata.name),
            None if artifact.is_environment => None,
            None => only_owner(fleet, artifact),
        });
        Self { artifact, package, libraries: artifact.libraries() }
    }

    /// Its `cudart` in the manifest. Loose files have one only if conda and wheel agree.
    pub fn declared(&self) -> Option<Cudart> {
        let package = self.package.filter(|p| p.repo.is_some() || p.cudart_at.is_some())?;
        let mut declared = self.formats().map(|format| package.cudart[format]);
        let first = declared.next()?;
        declared.all(|other| other == first).then_some(first)
    }

    /// A warning for each linked folder that was not read. It needs no manifest.
    fn skipped_folders(&self) -> impl Iterator<Item = Finding> {
        self.artifact.skipped_links.iter().map(|path| {
            let message = format!("{path} is a link to a folder outside it, which was not read");
            self.finding(SKIPPED_FOLDER, message)
                .help("give that folder to `audit` as well, if it matters")
        })
    }

    /// Its format. For loose files, every format that the package exists in.
    fn formats(&self) -> impl Iterator<Item = Format> {
        let all = self.package.into_iter().flat_map(Package::formats);
        all.filter(|format| self.artifact.format().is_none_or(|own| own == *format))
    }

    /// Its key in the manifest, or else the name that it gives itself.
    fn label(&self) -> &'a str {
        let own = self.artifact.metadata.as_ref().map_or(&self.artifact.file, |own| &own.name);
        self.package.map_or(own, |package| &package.key)
    }

    fn finding(&self, rule: &'static Rule, message: impl std::fmt::Display) -> Finding {
        let finding = Finding::new(rule, format!("{}: {message}", self.label()));
        finding.package(self.label()).in_file(&self.artifact.file, None)
    }
}

/// A whole conda package or wheel of a fleet package. Only these get every check.
struct Built<'a> {
    fleet: &'a Fleet,
    audited: &'a Audited<'a>,
    artifact: &'a Artifact,
    package: &'a Package,
    metadata: &'a Metadata,
    format: Format,
    libraries: &'a Libraries<'a>,
}

impl<'a> Built<'a> {
    fn new(fleet: &'a Fleet, audited: &'a Audited<'a>) -> Option<Self> {
        let artifact = audited.artifact;
        let package = audited.package.filter(|package| package.repo.is_some())?;
        let metadata = artifact.metadata.as_ref()?;
        let (format, libraries) = (metadata.format, &audited.libraries);
        Some(Self { fleet, audited, artifact, package, metadata, format, libraries })
    }
}

/// The findings for all artifacts, without those that the manifest waives.
pub fn check(fleet: Option<&Fleet>, all: &[Audited<'_>]) -> Vec<Finding> {
    let mut findings: Vec<_> = all.iter().flat_map(Audited::skipped_folders).collect();
    let Some(fleet) = fleet else { return findings };
    for audited in all {
        findings.extend(cudart::against_declaration(audited));
        if let Some(built) = Built::new(fleet, audited) {
            let site = (built.format == Format::Wheel).then(|| Site::new(&built, all));
            findings.extend(cudart::against_metadata(&built, site.as_ref()));
            findings.extend(libraries::check(&built));
            findings.extend(routes::check(&built, site.as_ref()));
            findings.extend(rpaths::check(&built));
            findings.extend(libraries::unused_links(&built));
        }
    }
    findings.extend(mixing::check(fleet, all));
    tidy(Waivers::new(fleet).apply(findings))
}

/// The package that is published under `name`.
fn named<'a>(fleet: &'a Fleet, format: Format, name: &str) -> Option<&'a Package> {
    let name = format.canonical(name);
    let unsuffixed = || {
        let (base, _) = split_cuda_suffix(&name)?;
        if format == Format::Wheel { fleet.by_name(format, base) } else { None }
    };
    let by_pattern = || {
        fleet.packages.iter().find(|package| {
            let mut names = package.naming[format].iter().flat_map(|naming| &naming.names);
            names.any(|(_, pattern)| {
                let Some((before, after)) = pattern.split_once("{cuda_major}") else {
                    return false;
                };
                let rest = name.strip_prefix(&format.canonical(before));
                let major = rest.and_then(|rest| rest.strip_suffix(&format.canonical(after)));
                major.is_some_and(|major| major.parse::<u32>().is_ok())
            })
        })
    };
    fleet
        .by_name(format, &name)
        .or_else(unsuffixed)
        .map(|id| &fleet.packages[id])
        .or_else(by_pattern)
}

/// Whether `package` lists the library of this name as its own.
fn bundles(package: &Package, name: &str) -> bool {
    package.bundled.iter().any(|own| {
        matches(&own.soname, name) || matches(&own.file, name) || is_version_of(&own.soname, name)
    })
}

/// Like [`bundles`], but a library package with no `bundled` provides the library of its own name.
fn provides(package: &Package, name: &str) -> bool {
    let is_namesake = package.bundled.is_empty()
        && package.kind == Kind::Library
        && stem(&package.key).replace('-', "_") == stem(name).replace('-', "_");
    is_namesake || bundles(package, name)
}

/// The package whose libraries are among these loose files, if there is just one.
fn only_owner<'a>(fleet: &'a Fleet, artifact: &Artifact) -> Option<&'a Package> {
    let names: BTreeSet<_> = artifact.distinct().map(|(path, binary)| binary.name(path)).collect();
    let mut owners =
        fleet.packages.iter().filter(|package| names.iter().any(|name| bundles(package, name)));
    let (Some(owner), None) = (owners.next(), owners.next()) else { return None };
    // A third party's library does not tell whose the other files are.
    (owner.repo.is_some() || names.len() == 1).then_some(owner)
}

/// "a.so needs", "a.so, b.so need".
fn files_that(files: &[&str], verb: &str) -> String {
    format!("{} {verb}{}", list(files, MOST_NAMED), if files.len() == 1 { "s" } else { "" })
}
