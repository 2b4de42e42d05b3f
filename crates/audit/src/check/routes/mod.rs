//! Whether each `DT_NEEDED` entry will be found once the package is installed.
//!
//! For a wheel, `site` lists what pip installs, `imports` follows the wheel's Python code, `linker`
//! opens each file as glibc does, and `process` puts them together.
//! `conda` has the simpler rules for a shared prefix.

mod conda;
mod imports;
mod linker;
mod process;

use std::collections::{BTreeMap, BTreeSet};

use base::finding::{Finding, Severity};
use base::requirement::Format;
use base::rules::audit::{LOAD_ORDER, MISSING_DEPENDENCY, UNDECLARED_LINK, UNROUTED_LIBRARY};
use fleet::model::PackageId;

use super::gap::Gap;
use super::site::Site;
use super::{Built, files_that};
use crate::soname::{is_driver, is_platform};

pub use linker::library_folders;

/// A needed library with a gap in its route.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fault<'a> {
    name: &'a str,
    gap: Gap,
    /// The package that has the library, if the manifest has no link to it.
    unlinked: Option<PackageId>,
}

/// The files that have each fault.
type Faults<'a> = BTreeMap<Fault<'a>, BTreeSet<&'a str>>;

pub fn check(built: &Built<'_>, site: Option<&Site<'_>>) -> Vec<Finding> {
    let faults = site.map_or_else(|| conda::faults(built), process::faults);
    let explained = faults
        .iter()
        .map(|(fault, files)| explain(built, fault, &files.iter().copied().collect::<Vec<_>>()));
    explained.collect()
}

fn explain(built: &Built<'_>, fault: &Fault<'_>, files: &[&str]) -> Finding {
    use Severity::{Error, Note, Warning};
    let name = fault.name;
    let unlinked = fault.unlinked.map(|id| &built.fleet.packages[id].key);
    let (rule, severity, cause, help) = match &fault.gap {
        Gap::NotInstalled(package) => (
            MISSING_DEPENDENCY,
            Warning,
            format!(", but no dependency of the package brings in {package}"),
            "add that dependency, or apply `render` to the repo, and build again".to_owned(),
        ),
        Gap::Uncertain(reason) => (
            UNROUTED_LIBRARY,
            Warning,
            format!(", and the audit cannot tell if it is found: {reason}"),
            "audit the wheel together with its dependencies, or test the import in a fresh environment and waive this rule".to_owned(),
        ),
        Gap::FromSystem => (
            UNROUTED_LIBRARY,
            Note,
            ", which the loader takes from the system; the audit cannot tell if it is there".to_owned(),
            "tell users to install it, or vendor it".to_owned(),
        ),
        Gap::WrongMajor(wheel) => (
            UNROUTED_LIBRARY,
            Error,
            format!(", but the package installs `{wheel}` for another CUDA major"),
            "depend on the wheels of the toolkit that built the package".to_owned(),
        ),
        Gap::LoadOrder(opened) => (
            LOAD_ORDER,
            Error,
            ", which is not loaded before it and is not on its RPATH".to_owned(),
            format!("load {name} before {opened}, or add its folder to the RPATH"),
        ),
        Gap::OffPath { path, severity } => (
            UNROUTED_LIBRARY,
            *severity,
            format!(", which the wheel has at {path}, but that is not on the RPATH"),
            "add its folder to the RPATH, or load it first".to_owned(),
        ),
        Gap::NoRoute(folder) => (
            UNROUTED_LIBRARY,
            Error,
            ", but no RPATH leads to it and nothing in the wheel preloads it".to_owned(),
            format!(
                "add an $ORIGIN entry for {} to the RPATH, or preload it in `load.py` (for an extension, in `__init__.py`)",
                folder.as_deref().unwrap_or("its folder")
            ),
        ),
        Gap::NoProvider if unlinked.is_some() => (UNROUTED_LIBRARY, Error, String::new(), String::new()),
        Gap::NoProvider => (
            UNROUTED_LIBRARY,
            Error,
            ", which nothing provides".to_owned(),
            "ship it, or link a package (an `external` one if need be) whose `bundled` lists it".to_owned(),
        ),
        Gap::Undeclared => (UNDECLARED_LINK, Warning, String::new(), String::new()),
    };
    let mut message = format!("{} {name}{cause}", files_that(files, "need"));
    let mut steps = Vec::new();
    if let Some(key) = unlinked {
        let joint = if cause.is_empty() { ", but" } else { "; also," };
        message += &format!("{joint} the manifest has no {} link to {key}", built.format);
        steps.push(format!("add `{key}` to `links`"));
    }
    if !help.is_empty() {
        steps.push(help);
    }
    built.audited.finding(rule, message).severity(severity).help(steps.join("; "))
}

/// Whether no route is needed, since the platform or the driver has the library.
fn is_always_there(format: Format, name: &str) -> bool {
    is_platform(format, name) || is_driver(name)
}
