//! The manifest as a file: on disk or at a git URL, now or at an earlier revision.

use std::path::{Path, PathBuf};

use super::git::Git;
use crate::change::{self, Change};
use crate::finding::{Finding, Severity};
use crate::model::Fleet;
use crate::path::{folder_of, name_of};
use crate::rules::campaign::GIT;
use crate::rules::input::{IO, USAGE};
use crate::sync::behind::Earlier;
use crate::tree::{Folder, Tree, decode, read_text};

pub const MANIFEST_NAME: &str = "repos.yaml";
/// How many earlier versions tell whether a checkout is behind.
const MAX_HISTORY: usize = 30;

#[derive(Clone)]
pub struct ManifestFile {
    /// As it is shown.
    pub path: PathBuf,
    pub text: String,
    /// For one from a URL: the cached repository, the commit, and its path there.
    remote: Option<(Git, String, String)>,
}

/// `$XDG_CACHE_HOME/rapids-recipegen`, or the same under `~/.cache`.
pub fn cache_folder() -> Option<PathBuf> {
    let declared =
        std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    Some(declared.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("rapids-recipegen"))
}

impl ManifestFile {
    /// Reads a file, or `URL#REVISION:PATH`. `notes` is told if a cached copy has to do.
    pub fn open(name: &Path, notes: &mut Vec<Finding>) -> Result<Self, Finding> {
        let is_url = |text: &&str| {
            text.contains("://")
                || text
                    .split_once(':')
                    .is_some_and(|(host, _)| host.contains('@') && !host.contains('/'))
        };
        if let Some(url) = name.to_str().filter(is_url).filter(|_| !name.exists()) {
            return Self::fetch(url.trim_start_matches("git+"), notes);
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

    fn fetch(whole: &str, notes: &mut Vec<Finding>) -> Result<Self, Finding> {
        let (url, fragment) = whole.split_once('#').unwrap_or((whole, ""));
        let (revision, path) = fragment.split_once(':').unwrap_or((fragment, ""));
        let (revision, path) = (
            if revision.is_empty() { "refs/default" } else { revision },
            if path.is_empty() { MANIFEST_NAME } else { path },
        );
        // What stands before an `@` may be a password.
        let shown = url
            .split_once("://")
            .and_then(|(scheme, rest)| {
                Some(format!(
                    "{scheme}://{}",
                    rest.split_once('@').filter(|(user, _)| !user.contains('/'))?.1
                ))
            })
            .unwrap_or(url.to_owned());
        let mut checksum = flate2::Crc::new();
        checksum.update(shown.as_bytes());
        let name: String = name_of(shown.trim_end_matches('/'))
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(40)
            .collect();
        let cache = cache_folder().ok_or_else(|| {
            Finding::new(USAGE, "there is no home folder to keep the manifest in")
                .help("set XDG_CACHE_HOME")
        })?;
        let git = Git(cache.join("manifests").join(format!("{name}-{:08x}", checksum.sum())));
        fs_err::create_dir_all(&git.0).map_err(|error| Finding::new(IO, error.to_string()))?;
        let is_cached = || git.commit(revision, "the manifest", "-m");
        let is_fixed = revision.len() >= 40 && revision.chars().all(|c| c.is_ascii_hexdigit());
        _ = git.run(&["init", "--quiet", "--bare"]);
        if !is_fixed || is_cached().is_err() {
            let refs =
                ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", "+HEAD:refs/default"];
            let refs = &refs[..if revision == "refs/default" { 3 } else { 2 }];
            if let Err(cause) =
                git.run(&[&["fetch", "--quiet", "--prune", "--", url], refs].concat())
            {
                let failure = Finding::new(
                    GIT,
                    format!("git cannot fetch {shown}: {}", cause.replace(url, &shown)),
                );
                is_cached().map_err(|_| {
                    failure.clone().help("check the URL, which is written as URL#REVISION:PATH")
                })?;
                notes.push(
                    failure.severity(Severity::Note).help("the copy from an earlier run is used"),
                );
            }
        }
        let commit = is_cached()?;
        let shown = if fragment.is_empty() { shown } else { format!("{shown}#{fragment}") };
        let missing = || {
            Finding::new(IO, format!("this revision has no {path}"))
                .help("name the file after a colon, as in URL#main:fleet/repos.yaml")
                .in_file(&shown, None)
        };
        let text = decode(git.tree(&commit)?.bytes(path)?.ok_or_else(missing)?, &shown)?;
        Ok(Self { path: shown.into(), text, remote: Some((git, commit, path.to_owned())) })
    }

    /// Its repository, the commit that counts as `HEAD`, and its path from there.
    fn in_git(&self) -> Result<(Git, String, String), Finding> {
        self.remote.clone().map_or_else(
            || {
                // git holds a symlink as the name of its target.
                let real = fs_err::canonicalize(&self.path)
                    .map_err(|error| Finding::new(IO, error.to_string()))?;
                Ok((
                    Git(real.parent().unwrap_or(&real).to_owned()),
                    "HEAD".to_owned(),
                    real.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                ))
            },
            Ok,
        )
    }

    fn at_commit(&self, commit: &str, shown: &str) -> Result<Option<Self>, Finding> {
        let (git, _, path) = self.in_git()?;
        let (shown, from_root) =
            (format!("{shown}:{}", name_of(&path)), if self.remote.is_some() { "" } else { "./" });
        let Ok(bytes) = git.run(&["cat-file", "blob", &format!("{commit}:{from_root}{path}")])
        else {
            return Ok(None);
        };
        Ok(Some(Self { text: decode(bytes, &shown)?, path: shown.into(), remote: None }))
    }

    /// The manifest as it was at `revision`, or `None` if it did not exist yet.
    pub fn at_revision(&self, revision: &str) -> Result<Option<Self>, Finding> {
        let (git, head, _) = self.in_git()?;
        let wanted = revision
            .strip_prefix("HEAD")
            .filter(|rest| rest.is_empty() || rest.starts_with(['~', '^']))
            .map_or(revision.to_owned(), |rest| format!("{head}{rest}"));
        self.at_commit(&git.commit(&wanted, "the manifest", "--since")?, revision)
    }

    /// Its earlier versions that can still be read, newest first. None if it is not in git.
    pub fn history(&self) -> Vec<Earlier> {
        let Ok((git, head, path)) = self.in_git() else { return Vec::new() };
        let edited_at = || {
            fs_err::metadata(&self.path)
                .ok()?
                .modified()
                .ok()?
                .duration_since(std::time::UNIX_EPOCH)
                .ok()?
                .as_secs()
                .try_into()
                .ok()
        };
        let (mut history, mut until) = (Vec::new(), edited_at().unwrap_or(i64::MAX));
        for (commit, time, _) in git.log(&head, MAX_HISTORY, &[&path]) {
            let older = self
                .at_commit(&commit, &commit)
                .ok()
                .flatten()
                .filter(|older| older.text != self.text || !history.is_empty());
            history.extend(
                older
                    .and_then(|older| Fleet::parse(&older.text).ok())
                    .map(|fleet| Earlier { fleet, until }),
            );
            until = time;
        }
        history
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
            let (Git(folder), _, path) = self.in_git()?;
            let (folder, repo) = (Folder::new(&folder), folder.display().to_string());
            change::clear_temporary_files(&folder, &folder.list(folder_of(&path)));
            change::write(&[Change { repo, path, ..self.change_to(text.clone()) }], |_| {
                Folder::new(folder.root())
            })?;
            self.text = text;
        }
        Ok(())
    }
}
