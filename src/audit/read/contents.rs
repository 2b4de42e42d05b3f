//! Reads one member of an archive or folder, and gathers the members into an artifact.

use std::io;
use std::path::Path;

use super::budget::{Budget, MIB, past_limit};
use super::window::Window;
use super::{corrupt, elf, metadata, printable, shown, unsupported};
use crate::audit::artifact::{Artifact, Binary, Metadata};
use crate::model::normalize;
use crate::requirement::Format;

const MAX_METADATA_MIB: u64 = 16;
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone)]
pub enum Member {
    Binary(Binary),
    /// A program or library for a processor that the audit does not know.
    Foreign,
    Metadata(Metadata),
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
        // Split debug information keeps the program headers of a file that it does not hold.
        if path.ends_with(".debug") || window.read(0..elf::MAGIC.len() as u64)? != elf::MAGIC {
            return Ok(Self::Other);
        }
        elf::read(window, budget)
    }
}

/// A member's name as a path from the package's root, which it must not leave.
pub fn member_path(name: &[u8], budget: &Budget<'_>) -> io::Result<String> {
    if name.len() > MAX_PATH_BYTES {
        return Err(past_limit(format!("{MAX_PATH_BYTES} bytes for a member's name")));
    }
    let name = printable(name);
    budget.keep(&name)?;
    let path = normalize(&name).filter(|_| !name.starts_with('/'));
    path.ok_or_else(|| {
        corrupt(format!("the member `{name}` would be installed outside the package"))
    })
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
            Member::Link(target) => _ = self.artifact.links.insert(path, target),
            Member::Other => {}
        }
    }

    pub fn into_artifact(mut self, file: &Path) -> io::Result<Artifact> {
        if let Some(path) = self.foreign.filter(|_| self.artifact.binaries.is_empty()) {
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
        let metadata = self.metadata.pop().filter(|_| self.metadata.is_empty());
        Ok(Artifact { file: shown(file), metadata, is_environment, ..self.artifact })
    }
}
