//! RPATH entries that work only on the machine that built the package.

use std::collections::BTreeMap;

use base::finding::{Finding, list};
use base::requirement::Format;
use base::rules::audit::BUILD_RPATH;

use super::Built;
use crate::artifact::from_origin;

/// Part of the padding of a conda build prefix, which is replaced when the package is installed.
pub const CONDA_PREFIX: &str = "_placehold";
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

fn is_portable(built: &Built<'_>, entry: &str) -> bool {
    from_origin(entry).is_some()
        || SYSTEM_FOLDERS.contains(&entry.trim_end_matches('/'))
        || (built.format == Format::Conda && entry.contains(CONDA_PREFIX))
}

pub fn check(built: &Built<'_>) -> Vec<Finding> {
    let mut users: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (path, binary) in built.artifact.distinct() {
        for entry in binary.rpath.iter().filter(|entry| !is_portable(built, entry)) {
            users.entry(entry).or_default().push(path);
        }
    }
    let explain = |(entry, mut files): (&String, Vec<&str>)| {
        files.dedup();
        let folder = match entry.as_str() {
            "" => "an empty entry, which means the current folder".to_owned(),
            _ if entry.starts_with('/') => format!("the build machine's {entry}"),
            _ => format!("{entry}, which is relative to the current folder"),
        };
        let message = format!("the RPATH of {} has {folder}", list(files, 3));
        built
            .audited
            .finding(BUILD_RPATH, message)
            .help("keep only folders that start with $ORIGIN")
    };
    users.into_iter().map(explain).collect()
}
