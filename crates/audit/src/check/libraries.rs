//! The libraries that a package ships: its own, and copies of other packages' ones.

use std::collections::HashSet;

use base::finding::{Finding, Severity, list};
use base::packaging::Cudart;
use base::requirement::Format;
use base::rules::audit::{BUNDLED_MISMATCH, UNUSED_LINK, VENDORED_BY_MISTAKE};
use fleet::model::{Kind, Library, Package};

use super::routes::library_folders;
use super::{Built, bundles};
use crate::artifact::{Binary, Linkage};
use crate::soname::{is_driver, is_version_of, matches, stem, unhashed};

pub fn check(built: &Built<'_>) -> Vec<Finding> {
    let bundled = &built.package.bundled;
    let mut findings: Vec<_> =
        bundled.iter().filter_map(|library| bundled_mismatch(built, library)).collect();
    findings.extend(
        built.artifact.distinct().filter_map(|(path, binary)| stray_copy(built, path, binary)),
    );
    findings
}

fn bundled_mismatch(built: &Built<'_>, library: &Library) -> Option<Finding> {
    let Library { file, soname, preload } = library;
    let fault = |message: String| built.audited.finding(BUNDLED_MISMATCH, message);
    let anywhere = [file, soname].into_iter().find_map(|name| built.libraries.get(&**name));
    let Some(&(mut path, mut binary)) = anywhere else {
        let message = format!("`bundled` lists {file}, but the package has no such library");
        return Some(
            fault(message).help("install it into the package, or remove it from `bundled`"),
        );
    };
    let folders = library_folders(built.package);
    if built.format == Format::Wheel && *preload && !folders.is_empty() {
        let Some(found) = built.artifact.find(&folders, file) else {
            let message = format!(
                "the loader looks for {file} in {}, but the library is {path}",
                list(folders, 5)
            );
            return Some(
                fault(message).help("correct the loader's `folder`, or the name in `bundled`"),
            );
        };
        (path, binary) = found;
    }
    match &binary.soname {
        Some(actual) if actual == soname => None,
        Some(actual) => {
            // With only a version added, the wheel's copy still loads. But the loader misses a
            // system copy, and other wheels' exclude lists miss the library.
            let is_unversioned = is_version_of(soname, actual);
            let finding = fault(format!("{path} has the SONAME {actual}, not {soname}"))
                .severity(if is_unversioned { Severity::Warning } else { Severity::Error });
            Some(finding.help(format!("write `{{file: {file}, soname: {actual}}}` in `bundled`")))
        }
        // A plugin is opened by its path.
        None if !preload => None,
        None => Some(
            fault(format!(
                "{path} has no SONAME, so other libraries cannot use the preloaded copy"
            ))
            .severity(Severity::Warning)
            .help(format!("link it with `-Wl,-soname,{soname}`")),
        ),
    }
}

fn stray_copy(built: &Built<'_>, path: &str, binary: &Binary) -> Option<Finding> {
    let Built { fleet, package, format, .. } = *built;
    let name = binary.name(path);
    let original = unhashed(name);
    // auditwheel names a copy after the real file, whose version is longer than the SONAME's.
    let mut names = vec![&*original];
    if original != name {
        names.extend(original.match_indices('.').map(|(end, _)| &original[..end]));
    }
    let is_declared = |pattern: &str| {
        stem(&original) == stem(pattern)
            || names.iter().chain([&name]).any(|name| matches(pattern, name))
    };
    if bundles(package, name) || package.vendored.iter().any(|pattern| is_declared(pattern)) {
        return None;
    }
    let owns = |owner: &&Package| names.iter().any(|name| bundles(owner, name));
    let is_linked =
        |owner: &Package| fleet.links_below(format, package).iter().any(|link| link.id == owner.id);
    let (whose, severity) = match fleet.packages.iter().find(owns) {
        _ if is_driver(&original) => ("the driver's".to_owned(), Severity::Error),
        Some(owner) if owner.id == package.id => ("its own".to_owned(), Severity::Error),
        Some(owner) if owner.repo.is_some() => (format!("{}'s", owner.key), Severity::Error),
        Some(owner) if is_linked(owner) => (format!("{}'s", owner.key), Severity::Warning),
        _ if binary.cudart == Linkage::Runtime && package.cudart[format] == Cudart::Dynamic => {
            ("the CUDA runtime's".to_owned(), Severity::Warning)
        }
        _ => return None,
    };
    let message =
        format!("{path} is a copy of {whose} {original}, so a process may load the library twice");
    let help = match format {
        Format::Wheel => {
            "exclude it from `auditwheel repair`, or list it under `vendored` if the copy is intended"
        }
        Format::Conda => {
            "leave it out of the package, or list it under `vendored` if the copy is intended"
        }
    };
    Some(built.audited.finding(VENDORED_BY_MISTAKE, message).severity(severity).help(help))
}

pub fn unused_links(built: &Built<'_>) -> Vec<Finding> {
    let binaries = built.artifact.binaries.values();
    let needed: HashSet<_> = binaries.flat_map(|binary| &binary.needed).collect();
    let links = built.package.links[built.format].iter().map(|id| &built.fleet.packages[*id]);
    // A link to headers or to a Python extension leaves no `DT_NEEDED` entry.
    let unused = links.filter(|link| {
        link.kind == Kind::Library
            && !link.bundled.is_empty()
            && !built.artifact.binaries.is_empty()
            && !needed.iter().any(|name| bundles(link, name))
    });
    let explain = |link: &Package| {
        let message = format!("`links` has {}, but no file needs any of its libraries", link.key);
        let help = "remove the link, unless it is opened at run time or used for its headers";
        built.audited.finding(UNUSED_LINK, message).help(help)
    };
    unused.map(explain).collect()
}
