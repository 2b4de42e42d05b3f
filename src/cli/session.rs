//! What one run knows: its manifest, its output format, and where each repo's files are.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use base::finding::{Failure, Finding, Place};
use base::lock;
use base::rules::input::IO;
use fleet::model::Fleet;

use super::manifest_file::{MANIFEST_NAME, ManifestFile, real_place};
use super::progress::during;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    #[default]
    Text,
    /// One object, with `findings`.
    Json,
    /// Text, with findings as workflow annotations.
    Github,
}

pub struct Session {
    pub format: OutputFormat,
    /// Whether text shows everything, with nothing grouped or counted.
    pub is_verbose: bool,
    requested: Option<PathBuf>,
    /// The manifest that findings point into, once it has been read.
    pub manifest: Option<ManifestFile>,
    /// The folder of each repo that the command works in.
    pub folders: HashMap<String, PathBuf>,
    /// What to tell the user, whatever becomes of the command.
    pub notes: Vec<Finding>,
    /// The repos of the manifest that build no package, and that the workspace lacks.
    pub absent_repos: Vec<String>,
    /// Held until the run ends.
    locks: Vec<File>,
}

impl Session {
    pub fn new(requested: Option<PathBuf>, format: OutputFormat) -> Self {
        Self {
            format,
            is_verbose: false,
            requested,
            manifest: None,
            folders: HashMap::new(),
            notes: Vec::new(),
            absent_repos: Vec::new(),
            locks: Vec::new(),
        }
    }

    /// Whether the output is text that may group, count or leave out what needs no person.
    pub fn is_brief(&self) -> bool {
        self.format == OutputFormat::Text && !self.is_verbose
    }

    /// Whether `-m` names a manifest, or there is one here or above.
    pub fn has_manifest(&self) -> bool {
        self.requested.is_some() || nearest_manifest().is_ok()
    }

    fn manifest_path(&self) -> Result<PathBuf, Finding> {
        self.requested.clone().map_or_else(nearest_manifest, Ok)
    }

    /// Waits until no other run writes in these folders, and keeps them to this run from then on.
    pub fn lock<'a>(&mut self, folders: impl IntoIterator<Item = &'a Path>) -> Result<(), Finding> {
        self.locks.extend(during("waiting for another run", || lock::folders(folders))?);
        Ok(())
    }

    /// As `load_fleet`, for a command that will save the manifest. It waits for any other such
    /// command before it reads, so that it builds on what that one has saved.
    pub fn load_fleet_to_edit(&mut self) -> Result<Fleet, Failure> {
        if let Some((folder, _)) = real_place(&self.manifest_path()?) {
            self.lock([folder.as_path()])?;
        }
        self.load_fleet()
    }

    /// The manifest that `-m` names, or else the nearest one.
    pub fn file(&mut self) -> Result<&mut ManifestFile, Finding> {
        let file = match self.manifest.take() {
            Some(file) => file,
            None => ManifestFile::open(&self.manifest_path()?, &mut self.notes)?,
        };
        Ok(self.manifest.insert(file))
    }

    pub fn load_fleet(&mut self) -> Result<Fleet, Failure> {
        let text = &self.file()?.text;
        during("reading the manifest", || Fleet::parse(text))
    }

    /// Reads another version of the manifest. If that fails, the findings point into it.
    pub fn load_other(&mut self, file: Option<&ManifestFile>) -> Result<Fleet, Failure> {
        let Some(file) = file else { return Ok(Fleet::default()) };
        Fleet::parse(&file.text).inspect_err(|_| self.manifest = Some(file.clone()))
    }

    /// The fleet as it was at the revision that `--since` names.
    pub fn load_since(&mut self, revision: Option<&str>) -> Result<Option<Fleet>, Failure> {
        let Some(revision) = revision else { return Ok(None) };
        let file = self.file()?.at_revision(revision)?;
        self.load_other(file.as_ref()).map(Some)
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

    /// A message, whose first line is followed by the line of the manifest that it speaks of.
    pub fn citing(&self, message: &str, origin: Option<base::finding::Position>) -> String {
        match self.manifest.as_ref().zip(origin) {
            Some((file, at)) => {
                let (first, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
                format!("{first} ({}:{}){rest}", file.path.display(), at.line)
            }
            None => message.to_owned(),
        }
    }
}

fn nearest_manifest() -> Result<PathBuf, Finding> {
    let levels = std::env::current_dir().map_or(1, |folder| folder.ancestors().count());
    let mut candidates =
        (0..levels).map(|level| PathBuf::from("../".repeat(level)).join(MANIFEST_NAME));
    candidates.find(|candidate| candidate.exists() && !candidate.is_dir()).ok_or_else(|| {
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
