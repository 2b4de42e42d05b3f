//! The facts about one built package.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use crate::model::{join, normalize};
use crate::path::{folder_of, name_of};
use crate::requirement::Format;

/// As in Linux, which gives up on a path after this many symbolic links.
const MAX_LINK_HOPS: usize = 40;

/// Binaries, each with its path, by the names that ask for them.
pub type Libraries<'a> = HashMap<&'a str, (&'a str, &'a Binary)>;

#[derive(Debug, Default)]
pub struct Artifact {
    /// The path on the command line, or one below it.
    pub file: String,
    /// `None` for a single ELF file, or a folder that is not one unpacked package.
    pub metadata: Option<Metadata>,
    /// Whether it is a folder that many packages were installed into.
    pub is_environment: bool,
    /// Its programs and shared libraries, by the path that they are installed at.
    pub binaries: BTreeMap<String, Binary>,
    /// Symbolic and hard links, each with its target as seen from the link's folder.
    pub links: HashMap<String, String>,
    /// The files and folders at its root.
    pub roots: HashSet<String>,
}

#[derive(Clone, Debug)]
pub struct Metadata {
    pub format: Format,
    pub name: String,
    pub version: String,
    /// What installing it brings in. A wheel's optional dependencies are left out.
    pub dependencies: Vec<Dependency>,
}

#[derive(Clone, Debug)]
pub struct Dependency {
    /// In the format's canonical spelling.
    pub name: String,
    pub extras: Vec<String>,
    /// The one major version that it admits, by its `-cuNN` or else its spec.
    pub major: Option<u32>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Binary {
    pub arch: &'static str,
    pub cudart: Linkage,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// The folders of `DT_RUNPATH`, or else of `DT_RPATH`.
    pub rpath: Vec<String>,
    /// Whether `rpath` also serves the libraries that it loads, as only `DT_RPATH` does.
    #[serde(skip)]
    pub passes_rpath_on: bool,
    /// For an underlinked file, one of the runtime's functions that it calls.
    #[serde(skip)]
    pub unresolved: Option<String>,
}

/// How one file gets the CUDA runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Linkage {
    /// It is the shared runtime.
    Runtime,
    Dynamic,
    Static,
    /// It calls the runtime, and leaves it to others to load one.
    Underlinked,
    Unknown,
    None,
}

impl Linkage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Runtime => "runtime",
            Self::Dynamic => "dynamic",
            Self::Static => "static",
            Self::Underlinked => "underlinked",
            Self::Unknown => "unknown",
            Self::None => "none",
        }
    }
}

/// What follows `$ORIGIN` in an RPATH entry that starts with it.
pub fn from_origin(entry: &str) -> Option<&str> {
    entry.strip_prefix("$ORIGIN").or_else(|| entry.strip_prefix("${ORIGIN}"))
}

impl Binary {
    /// The name by which others need the file at `path`.
    pub fn name<'a>(&'a self, path: &'a str) -> &'a str {
        self.soname.as_deref().unwrap_or(name_of(path))
    }

    /// The folders that the file at `path` searches, from the root of the installation.
    pub fn search_folders(&self, path: &str) -> Vec<String> {
        let relative = self.rpath.iter().filter_map(|entry| from_origin(entry));
        relative.filter_map(|rest| normalize(&format!("{}{rest}", folder_of(path)))).collect()
    }
}

impl Artifact {
    pub fn format(&self) -> Option<Format> {
        self.metadata.as_ref().map(|metadata| metadata.format)
    }

    pub fn arch(&self) -> Option<&'static str> {
        self.binaries.values().next().map(|binary| binary.arch)
    }

    /// `Dynamic`, `Unknown`, `Static` or `None`: the first that any of its files is.
    pub fn cudart(&self) -> Linkage {
        let has = |linkage| self.binaries.values().any(|binary| binary.cudart == linkage);
        match [Linkage::Dynamic, Linkage::Unknown].into_iter().find(|linkage| has(*linkage)) {
            Some(linkage) => linkage,
            None if has(Linkage::Underlinked) => Linkage::Unknown,
            None if has(Linkage::Static) => Linkage::Static,
            None => Linkage::None,
        }
    }

    /// Its binaries, without the copies that stand in for symbolic links in a wheel.
    pub fn distinct(&self) -> impl Iterator<Item = (&str, &Binary)> {
        let mut seen = HashSet::new();
        let all = self.binaries.iter().map(|(path, binary)| (path.as_str(), binary));
        all.filter(move |(path, binary)| {
            let Binary { cudart, needed, rpath, .. } = binary;
            seen.insert((folder_of(path), binary.name(path), cudart.name(), needed, rpath))
        })
    }

    pub fn files_that_are(&self, linkage: Linkage) -> Vec<&str> {
        let matching = self.distinct().filter(|(_, binary)| binary.cudart == linkage);
        matching.map(|(path, _)| path).collect()
    }

    /// Its binaries by every name that can ask for one: SONAME, file name and link name.
    pub fn libraries(&self) -> Libraries<'_> {
        let mut paths: Vec<_> = self.binaries.keys().chain(self.links.keys()).collect();
        paths.sort();
        let by_file = paths.into_iter().filter_map(|path| Some((name_of(path), self.at(path)?)));
        let by_soname = self.distinct().map(|(path, binary)| (binary.name(path), (path, binary)));
        by_soname.chain(by_file).collect()
    }

    /// The first binary of this name in one of `folders`.
    pub fn find(&self, folders: &[String], name: &str) -> Option<(&str, &Binary)> {
        folders.iter().find_map(|folder| self.at(&join(folder, name)))
    }

    /// The binary at `path`, following links for as long as they stay inside the artifact.
    fn at(&self, path: &str) -> Option<(&str, &Binary)> {
        let mut path = normalize(path)?;
        for _ in 0..MAX_LINK_HOPS {
            let mut ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]);
            let Some((end, target)) =
                ends.find_map(|end| Some((end, self.links.get(&path[..end])?)))
            else {
                return self.binaries.get_key_value(&path).map(|(path, binary)| (&**path, binary));
            };
            if target.starts_with('/') {
                return None;
            }
            path = normalize(&format!("{}/{target}{}", folder_of(&path[..end]), &path[end..]))?;
        }
        None
    }
}
