//! Reads one member of an archive or folder, and gathers the members into an artifact.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use base::path::normalize;
use base::requirement::Format;

use super::budget::{Budget, MIB, past_limit};
use super::elf::{self, Elf};
use super::window::Window;
use super::{corrupt, metadata, printable, shown, unsupported};
use crate::artifact::{Artifact, Binary, Linkage, Metadata};
use crate::cuda::is_named_like_runtime;
use crate::python::Module;
use crate::soname::is_platform;

const MAX_METADATA_MIB: u64 = 16;
const MAX_MODULE_MIB: u64 = 1;
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone)]
pub enum Member {
    Binary(Binary),
    /// A program or library for a processor that the audit does not know.
    Foreign,
    Metadata(Metadata),
    /// A Python file. `None` if it is too large to keep.
    Python(Option<String>),
    /// A link, with its target as seen from its folder.
    Link(String),
    Other,
}

impl Member {
    pub fn read(path: &str, window: &mut Window<'_>, budget: &Budget<'_>) -> io::Result<Self> {
        if let Some(format) = metadata::format_at(path) {
            if window.size() > MAX_METADATA_MIB * MIB {
                return Err(past_limit(format!("{MAX_METADATA_MIB} MiB of metadata")));
            }
            let text = window.read(0..window.size())?;
            return metadata::parse(format, &text, budget).map(Self::Metadata);
        }
        if window.read(0..elf::MAGIC.len() as u64)? != elf::MAGIC {
            if !path.ends_with(".py") {
                return Ok(Self::Other);
            }
            if window.size() > MAX_MODULE_MIB * MIB || !budget.has_room_for_python(window.size()) {
                return Ok(Self::Python(None));
            }
            let text = window.read(0..window.size())?;
            return Ok(Self::Python(Some(String::from_utf8_lossy(&text).into_owned())));
        }
        // A file of split debug information has program headers, but not the segments they describe.
        if path.ends_with(".debug") {
            return Ok(Self::Other);
        }
        Ok(match elf::read(window, budget)? {
            Elf::Binary(binary) => Self::Binary(binary),
            Elf::Foreign => Self::Foreign,
            Elf::NotLoadable => Self::Other,
        })
    }
}

/// A member's name as a path from the package's root, which it must not leave.
pub fn member_path(name: &[u8], budget: &Budget<'_>) -> io::Result<String> {
    if name.len() > MAX_PATH_BYTES {
        return Err(past_limit(format!("{MAX_PATH_BYTES} bytes for a member's name")));
    }
    let name = printable(name);
    budget.keep(&name)?;
    match normalize(&name) {
        Some(path) if !name.starts_with('/') => Ok(path),
        _ => Err(corrupt(format!("the member `{name}` would be installed outside the package"))),
    }
}

/// Whether `path` is found only in a conda environment or a virtual one.
pub fn marks_environment(path: &str) -> bool {
    matches!(path.split('/').next(), Some("conda-meta" | "pyvenv.cfg"))
}

/// Where pip puts a wheel's member, from `site-packages`.
fn installed_path(path: String) -> String {
    match path.splitn(3, '/').collect::<Vec<_>>()[..] {
        [data, "platlib" | "purelib", rest] if data.ends_with(".data") => rest.to_owned(),
        _ => path,
    }
}

#[derive(Default)]
pub struct Contents {
    artifact: Artifact,
    metadata: Vec<Metadata>,
    foreign: Option<String>,
}

impl Contents {
    pub fn add(&mut self, path: String, member: Member) {
        let path = installed_path(path);
        self.artifact.roots.extend(path.split('/').next().map(str::to_owned));
        match member {
            Member::Binary(binary) => _ = self.artifact.binaries.insert(path, binary),
            Member::Foreign => self.foreign = Some(path),
            Member::Metadata(metadata) => self.metadata.push(metadata),
            Member::Python(text) => _ = self.artifact.modules.insert(path, Module::new(text)),
            Member::Link(target) => _ = self.artifact.links.insert(path, target),
            Member::Other => {}
        }
    }

    pub fn into_artifact(mut self, file: &Path) -> io::Result<Artifact> {
        if let Some(path) = self.foreign
            && self.artifact.binaries.is_empty()
        {
            return Err(unsupported(format!("{path} is built for another processor")));
        }
        // A noarch conda package may have a wheel's metadata at its root too.
        if self.metadata.iter().any(|metadata| metadata.format == Format::Conda) {
            self.metadata.retain(|metadata| metadata.format == Format::Conda);
            // The recipe and its test files are not installed.
            self.artifact.binaries.retain(|path, _| !path.starts_with("info/"));
        }
        let is_environment = self.metadata.len() > 1
            || self.artifact.roots.iter().any(|root| marks_environment(root));
        let mut metadata = if self.metadata.len() == 1 { self.metadata.pop() } else { None };
        if let Some(metadata) = &mut metadata {
            let arch = self.artifact.arch();
            metadata.dependencies.retain(|needed| metadata::is_installed_on(arch, needed));
        }
        let mut artifact =
            Artifact { file: shown(file), metadata, is_environment, ..self.artifact };
        if artifact.format() != Some(Format::Wheel) {
            artifact.modules.clear();
        }
        mark_underlinked(&mut artifact);
        Ok(artifact)
    }
}

/// Marks the files that call the runtime without linking it. That takes the whole artifact, since
/// a function such as `cudaGetHelper` may be defined by another of its files.
fn mark_underlinked(artifact: &mut Artifact) {
    let own: HashSet<_> =
        artifact.binaries.values().flat_map(|binary| binary.cuda_exports.clone()).collect();
    for binary in artifact.binaries.values_mut() {
        // A name that the runtime is not known to use may come from another package's library.
        let links_others = binary.needed.iter().any(|name| !is_platform(Format::Conda, name));
        binary
            .cuda_calls
            .retain(|call| !own.contains(call) && (is_named_like_runtime(call) || !links_others));
        if !binary.cuda_calls.is_empty()
            && matches!(binary.cudart, Linkage::None | Linkage::Unknown)
        {
            binary.cudart = Linkage::Underlinked;
        }
    }
}
