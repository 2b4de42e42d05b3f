//! What one run knows: its manifest, its output format, and where each repo's files are.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::output::OutputFormat;
use crate::finding::{Failure, Finding, Place};
use crate::model::Fleet;
use crate::rules::input::IO;
use crate::tree::read_text;

const MANIFEST_NAME: &str = "repos.yaml";

pub struct Session {
    pub format: OutputFormat,
    requested: Option<PathBuf>,
    /// The manifest that findings point into, once it has been read.
    pub manifest: Option<ManifestFile>,
    /// The folder of each repo that the command works in.
    pub folders: HashMap<String, PathBuf>,
    /// What to tell the user, whatever becomes of the command.
    pub notes: Vec<Finding>,
}

pub struct ManifestFile {
    pub path: PathBuf,
    pub text: String,
}

impl Session {
    pub fn new(requested: Option<PathBuf>, format: OutputFormat) -> Self {
        Self { format, requested, manifest: None, folders: HashMap::new(), notes: Vec::new() }
    }

    /// The manifest that `-m` names, or else the nearest one.
    pub fn manifest_path(&self) -> Result<PathBuf, Finding> {
        self.requested.clone().map_or_else(nearest_manifest, Ok)
    }

    pub fn load_fleet(&mut self) -> Result<Fleet, Failure> {
        let path = self.manifest_path()?;
        let shown = path.display().to_string();
        let text = read_text(&path, &shown)?.ok_or_else(|| {
            Finding::new(IO, "there is no such manifest")
                .help("check the path after `-m`")
                .in_file(&shown, None)
        })?;
        Fleet::parse(&self.manifest.insert(ManifestFile { path, text }).text)
    }

    /// A file of a repo, as a path from the current folder.
    pub fn shown_path(&self, repo: &str, path: &str) -> String {
        let full = self.folders.get(repo).map_or(Path::new(repo), PathBuf::as_path).join(path);
        full.strip_prefix(".").unwrap_or(&full).display().to_string()
    }

    /// The file and line that a finding points at.
    pub fn locate(&self, finding: &Finding) -> (Option<String>, Option<usize>) {
        match (&finding.place, &finding.repo) {
            (Place::Nowhere, _) => (None, None),
            (Place::Manifest(at), _) => {
                (self.manifest.as_ref().map(|file| file.path.display().to_string()), Some(at.line))
            }
            (Place::File { path, line }, Some(repo)) => (Some(self.shown_path(repo, path)), *line),
            (Place::File { path, line }, None) => (Some(path.clone()), *line),
        }
    }
}

fn nearest_manifest() -> Result<PathBuf, Finding> {
    let levels = std::env::current_dir().map_or(1, |folder| folder.ancestors().count());
    let mut candidates =
        (0..levels).map(|level| PathBuf::from("../".repeat(level)).join(MANIFEST_NAME));
    candidates.find(|candidate| candidate.is_file()).ok_or_else(|| {
        Finding::new(IO, format!("there is no {MANIFEST_NAME} in this folder or above"))
            .help("name one with `-m FILE`, or start one with `rapids-recipegen import CHECKOUT > repos.yaml`")
    })
}

/// The current year in UTC, or that of `SOURCE_DATE_EPOCH`.
pub fn current_year() -> i16 {
    let fixed = std::env::var("SOURCE_DATE_EPOCH")
        .ok()
        .and_then(|seconds| jiff::Timestamp::from_second(seconds.parse().ok()?).ok());
    jiff::tz::Offset::UTC.to_datetime(fixed.unwrap_or_else(jiff::Timestamp::now)).year()
}
