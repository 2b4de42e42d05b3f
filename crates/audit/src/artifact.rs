//! The facts about one built package.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Serialize;

use base::packaging::CUDA_VERSION;
use base::path::{folder_of, join, name_of, normalize};
use base::requirement::{
    Clause, ClauseKind, Format, Operator, Requirement, Spec, split_cuda_suffix,
};

use crate::python::Module;

/// As in Linux, which gives up on a path after this many symbolic links.
const MAX_LINK_HOPS: usize = 40;

/// Maps each name that a `DT_NEEDED` entry could use to a binary and its path.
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
    /// A wheel's Python files, by the path that they are installed at.
    pub modules: BTreeMap<String, Module>,
    /// Links to folders outside it, which were not followed.
    pub skipped_links: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Metadata {
    pub format: Format,
    pub name: String,
    pub version: String,
    /// What installing it brings in: not a wheel's extras, nor what is for another platform.
    pub dependencies: Vec<Dependency>,
}

#[derive(Clone, Debug)]
pub struct Dependency {
    /// In the format's canonical spelling.
    pub name: String,
    pub extras: Vec<String>,
    /// The only major version that it admits, told from its `-cuNN` or else from its spec.
    pub major: Option<u32>,
    pub marker: Option<String>,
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
    #[serde(skip)]
    pub is_program: bool,
    /// The functions named like `cudaXxx` that it calls and does not define.
    #[serde(skip)]
    pub cuda_calls: Vec<String>,
    /// The functions named like `cudaXxx` that it exports.
    #[serde(skip)]
    pub cuda_exports: Vec<String>,
}

/// How one file gets the CUDA runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Linkage {
    /// It is the shared runtime.
    Runtime,
    Dynamic,
    Static,
    /// It calls the runtime without linking it.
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

/// Whether the file is in a folder that auditwheel copies libraries to.
pub fn is_vendored(path: &str) -> bool {
    path.split('/').rev().skip(1).any(|folder| folder.ends_with(".libs"))
}

impl Dependency {
    pub fn parse(format: Format, text: &str) -> Option<Self> {
        let parts = Requirement::parse(text)?;
        let name = format.canonical(parts.name);
        Some(Self {
            extras: parts.extras.iter().map(|extra| format.canonical(extra)).collect(),
            major: split_cuda_suffix(&name)
                .map(|(_, major)| major)
                .or_else(|| only_major(&parts.versions()?)),
            marker: parts.marker.map(str::to_owned),
            name,
        })
    }
}

/// The only major version that `spec` admits: 12 for `>=12.9,<13.0a0`, and for `==12.*`.
fn only_major(spec: &Spec) -> Option<u32> {
    let numbers = |version: &str| {
        let mut parts = version.split(|c: char| !c.is_ascii_digit()).map(str::parse::<u32>);
        Some((parts.next()?.ok()?, parts.next().and_then(Result::ok).unwrap_or(0)))
    };
    let bounds: Vec<_> =
        spec.clauses().filter_map(|clause| Some((clause, numbers(&clause.version)?))).collect();
    let is_start =
        |clause: &Clause| !matches!(clause.kind(), ClauseKind::Cap | ClauseKind::Exclusion);
    let (_, (major, _)) = *bounds.iter().find(|(clause, _)| is_start(clause))?;
    let is_ceiling = |&(clause, version): &(&Clause, (u32, u32))| match clause.operator {
        Operator::Below => version <= (major.saturating_add(1), 0),
        Operator::AtMost => version.0 == major,
        _ => clause.kind() == ClauseKind::Pin,
    };
    (!spec.has_alternatives() && bounds.iter().any(is_ceiling)).then_some(major)
}

impl Binary {
    /// The name that other files use for this one, which is at `path`.
    pub fn name<'a>(&'a self, path: &'a str) -> &'a str {
        self.soname.as_deref().unwrap_or(name_of(path))
    }

    /// Where its `$ORIGIN` entries lead when it is at `path`, from the root of the installation.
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

    /// The CUDA major that it was built for, told from its `-cuNN` or its `cuda-version` pin.
    pub fn cuda_major(&self) -> Option<u32> {
        let metadata = self.metadata.as_ref()?;
        let pin = metadata.dependencies.iter().find(|needed| needed.name == CUDA_VERSION);
        let name = metadata.format.canonical(&metadata.name);
        split_cuda_suffix(&name).map(|(_, major)| major).or(pin.and_then(|pin| pin.major))
    }

    /// Whether both can be installed in one environment.
    pub fn is_compatible_with(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
            a.zip(b).is_none_or(|(a, b)| a == b)
        }
        agree(self.format(), other.format())
            && agree(self.arch(), other.arch())
            && agree(self.cuda_major(), other.cuda_major())
    }

    /// The first of `Dynamic`, `Unknown` and `Static` that any of its files is, or else `None`.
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

    /// Its binaries by SONAME, by file name and by the name of each link to one.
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
    pub fn at(&self, path: &str) -> Option<(&str, &Binary)> {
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
