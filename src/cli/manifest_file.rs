//! The manifest as a file: on disk or at a git URL, now or at an earlier revision.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base::change::{self, Change};
use base::finding::Finding;
use base::git::Git;
use base::path::name_of;
use base::rules::campaign::GIT;
use base::rules::input::{IO, USAGE};
use base::tree::{Folder, Revision, Tree, decode, read_text};
use fleet::history::{History, Tracked};
use fleet::model::Fleet;

use super::manifest_cache::{Address, Fetched, with_head};

pub const MANIFEST_NAME: &str = "repos.yaml";

#[derive(Clone)]
pub struct ManifestFile {
    /// As it is shown.
    pub path: PathBuf,
    pub text: String,
    /// For one from a URL, its place in the cache.
    remote: Option<Tracked>,
}

/// The folder and the name of the file that `path` leads to. It is that file which git holds and
/// which is replaced, and not a symlink to it.
pub fn real_place(path: &Path) -> Option<(PathBuf, String)> {
    let real = path.canonicalize().ok()?;
    Some((real.parent()?.to_owned(), real.file_name()?.to_string_lossy().into_owned()))
}

impl ManifestFile {
    /// Reads a file, or `URL#REVISION:PATH`. `notes` is told if a cached copy has to do.
    pub fn open(name: &Path, notes: &mut Vec<Finding>) -> Result<Self, Finding> {
        if !name.exists()
            && let Some(address) = name.to_str().and_then(|url| Address::parse(url, MANIFEST_NAME))
        {
            let Fetched { git, commit, text } = address.fetch(notes)?;
            let remote = Tracked { git, head: commit, path: address.path.to_owned() };
            return Ok(Self { path: address.shown().into(), text, remote: Some(remote) });
        }
        let shown = name.display().to_string();
        let missing = || {
            Finding::new(IO, "there is no such manifest")
                .help(if shown.contains('#') {
                    "for a git repository on this machine, start with `file://`"
                } else {
                    "check the path"
                })
                .in_file(&shown, None)
        };
        Ok(Self {
            path: name.to_owned(),
            text: read_text(name, &shown)?.ok_or_else(missing)?,
            remote: None,
        })
    }

    /// Its place in a git repository, if it lies in one.
    fn tracked(&self) -> Result<Option<Tracked>, Finding> {
        if self.remote.is_some() {
            return Ok(self.remote.clone());
        }
        let Some((folder, name)) = real_place(&self.path) else { return Ok(None) };
        Ok(Git::around(&folder)?.map(|git| Tracked {
            path: git.prefix() + &name,
            git: git.at_root(),
            head: "HEAD".to_owned(),
        }))
    }

    /// The manifest as it was at `revision`, under any name, or `None` if it did not exist yet.
    pub fn at_revision(&self, revision: &str) -> Result<Option<Self>, Finding> {
        let Tracked { git, head, path } = self.tracked()?.ok_or_else(|| {
            let message =
                format!("git cannot read the manifest at `{revision}`: not a git repository");
            Finding::new(GIT, message).help("`--since` needs the manifest in a git repository")
        })?;
        let tree = Revision::new(&git, &git.commit(&with_head(revision, &head), "the manifest")?)?;
        let read = |path: &str| -> Result<Option<Self>, Finding> {
            let Some(bytes) = tree.bytes(path)? else { return Ok(None) };
            let shown = format!("{revision}:{}", name_of(path));
            Ok(Some(Self { text: decode(bytes, &shown)?, path: shown.into(), remote: None }))
        };
        if let Some(file) = read(&path)? {
            return Ok(Some(file));
        }
        let history = self.history(&Fleet::parse(&self.text).unwrap_or_default())?;
        let mut found = history.versions.iter().map(|version| read(&version.path));
        found.find_map(Result::transpose).transpose()
    }

    /// Its committed versions. `fleet` is what it says now.
    pub fn history(&self, fleet: &Fleet) -> Result<History, Finding> {
        let Some(tracked) = self.tracked()? else { return Ok(History::NONE) };
        History::read(
            &tracked,
            &self.text,
            fleet,
            self.path.metadata().map_or(i64::MAX, |file| file.mtime()),
        )
    }

    pub fn check_is_writable(&self) -> Result<(), Finding> {
        let refusal = || {
            Finding::new(USAGE, "a manifest from a git URL is read-only")
                .help("clone its repository, and name the file there with `-m`")
        };
        if self.remote.is_some() { Err(refusal()) } else { Ok(()) }
    }

    /// The change that gives it a new text.
    pub fn change_to(&self, text: String) -> Change {
        Change {
            path: self.path.display().to_string(),
            before: Some(self.text.clone()),
            after: Some(text),
            ..Change::default()
        }
    }

    /// Replaces the file, whole or not at all.
    pub fn save(&mut self, text: String) -> Result<(), Finding> {
        self.check_is_writable()?;
        if text != self.text {
            let (folder, path) = real_place(&self.path).ok_or_else(|| {
                Finding::new(IO, "the manifest is gone, or is a pipe, and so cannot be replaced")
                    .help("name a file with `-m`")
                    .in_file(&self.path.display().to_string(), None)
            })?;
            let (folder, repo) = (Folder::new(&folder), folder.display().to_string());
            change::clear_temporary_files(&folder, &folder.list(""));
            change::write(&[Change { repo, path, ..self.change_to(text.clone()) }], |_| {
                Folder::new(folder.root())
            })?;
            self.text = text;
        }
        Ok(())
    }
}
