//! The libraries that a package ships: its own, the order that they load in, and copies of others.

use std::collections::{HashSet, VecDeque};

use super::{Built, bundles};
use crate::audit::artifact::{Binary, Linkage};
use crate::audit::soname::{is_driver, is_version_of, matches, stem, unhashed};
use crate::finding::{Finding, Severity, list};
use crate::model::{Cudart, Library, Package};
use crate::requirement::Format;
use crate::rules::audit::{BUNDLED_MISMATCH, LOAD_ORDER, VENDORED_BY_MISTAKE};

pub fn check(built: &Built<'_>) -> Vec<Finding> {
    let bundled = &built.package.bundled;
    let mut findings: Vec<_> =
        bundled.iter().filter_map(|library| is_there(built, library)).collect();
    findings.extend(load(built).faults);
    findings.extend(
        built.artifact.distinct().filter_map(|(path, binary)| stray_copy(built, path, binary)),
    );
    findings
}

/// Whether auditwheel copied the file in.
pub fn is_vendored(path: &str) -> bool {
    path.split('/').rev().skip(1).any(|folder| folder.ends_with(".libs"))
}

/// Where the wheel's loader looks. `None` if there is no loader.
fn loader_folders(built: &Built<'_>) -> Option<Vec<String>> {
    let wheel = built.package.wheel.as_ref().filter(|_| built.format == Format::Wheel)?;
    let root = wheel.import.replace('.', "/");
    let folders = &built.package.loader.as_ref()?.folders;
    Some(folders.iter().map(|folder| format!("{root}/{folder}")).collect())
}

fn is_there(built: &Built<'_>, library: &Library) -> Option<Finding> {
    let Library { file, soname, preload } = library;
    let fault = |message: String| built.audited.finding(BUNDLED_MISMATCH, message);
    let anywhere = [file, soname].into_iter().find_map(|name| built.libraries.get(&**name));
    let Some(&(mut path, mut binary)) = anywhere else {
        let message = format!("`bundled` lists {file}, but the package has no such library");
        return Some(
            fault(message).help("install it into the package, or remove it from `bundled`"),
        );
    };
    if let Some(folders) = loader_folders(built).filter(|_| *preload) {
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
            // The wheel's copy still loads; the system lookup and others' excludes miss it.
            let is_unversioned = is_version_of(soname, actual);
            let finding = fault(format!("{path} has the SONAME {actual}, not {soname}"))
                .severity(if is_unversioned { Severity::Warning } else { Severity::Error });
            Some(finding.help(format!("write `{{file: {file}, soname: {actual}}}` in `bundled`")))
        }
        // A plugin is opened by its path.
        None if !preload => None,
        None => Some(
            fault(format!("{path} has no SONAME, so loading it first serves no other library"))
                .severity(Severity::Warning)
                .help(format!("link it with `-Wl,-soname,{soname}`")),
        ),
    }
}

#[derive(Default)]
pub struct Loaded<'a> {
    /// The names of the package's libraries that are in the process afterwards.
    pub names: HashSet<&'a str>,
    faults: Vec<Finding>,
}

/// Follows the wheel's loader through `bundled`, and glibc through what each library needs.
pub fn load<'a>(built: &Built<'a>) -> Loaded<'a> {
    let mut loaded = Loaded::default();
    let Some(folders) = loader_folders(built) else { return loaded };
    for library in built.package.bundled.iter().filter(|library| library.preload) {
        let Some((path, binary)) = built.artifact.find(&folders, &library.file) else { continue };
        if !loaded.names.insert(binary.name(path)) {
            continue;
        }
        let mut queue = VecDeque::from([(path, binary, Vec::new())]);
        while let Some((path, binary, mut inherited)) = queue.pop_front() {
            let mut search = binary.search_folders(path);
            if binary.passes_rpath_on {
                search.retain(|folder| !inherited.contains(folder));
                search.append(&mut inherited);
                inherited.clone_from(&search);
            }
            for name in &binary.needed {
                let Some(&(shipped, _)) = built.libraries.get(&**name) else { continue };
                if loaded.names.contains(&**name) {
                    continue;
                }
                if let Some((path, binary)) = built.artifact.find(&search, name) {
                    loaded.names.insert(name);
                    queue.push_back((path, binary, inherited.clone()));
                } else if !is_vendored(shipped) {
                    let message = format!(
                        "{path} needs {name}, which is not loaded before it and is not on its RPATH"
                    );
                    let help = format!(
                        "preload {name} before {} in `bundled`, or add its folder to the RPATH",
                        library.file
                    );
                    loaded.faults.push(built.audited.finding(LOAD_ORDER, message).help(help));
                }
            }
        }
    }
    loaded
}

fn stray_copy(built: &Built<'_>, path: &str, binary: &Binary) -> Option<Finding> {
    let Built { fleet, package, format, .. } = *built;
    let name = binary.name(path);
    let original = unhashed(name);
    // auditwheel names a copy after the real file, whose version is longer than the SONAME's.
    let shorter = original.match_indices('.').map(|(end, _)| &original[..end]);
    let names: Vec<_> = shorter.filter(|_| original != name).chain([&*original]).collect();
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
    let message = format!("{path} is a copy of {whose} {original}, so a process may load two");
    let help = match format {
        Format::Wheel => {
            "exclude it from `auditwheel repair`, or list it under `vendored` if it is meant"
        }
        Format::Conda => "leave it out of the package, or list it under `vendored` if it is meant",
    };
    Some(built.audited.finding(VENDORED_BY_MISTAKE, message).severity(severity).help(help))
}
