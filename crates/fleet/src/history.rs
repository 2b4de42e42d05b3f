//! The earlier versions of a manifest that git holds, followed through renames.

use std::sync::OnceLock;

use base::finding::Finding;
use base::git::Git;
use base::path::name_of;
use base::tree::{Revision, Tree};

use crate::model::Fleet;

pub struct History {
    /// Newest first.
    pub versions: Vec<Version>,
    pub start: Start,
    /// Whether the newest of them is the manifest as it is now.
    is_committed: bool,
}

/// What lies before the oldest version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// Nothing: that version is the first, and was committed at this time.
    FirstCommit(i64),
    /// A shallow clone lacks whatever was there before this time.
    CutAt(i64),
    /// The manifest has never been committed.
    NotInGit,
}

/// One committed version. It is read when it is first needed, since most never are.
pub struct Version {
    git: Git,
    commit: String,
    pub path: String,
    /// When the next version took its place, in seconds since 1970.
    pub until: i64,
    fleet: OnceLock<Result<Option<Fleet>, Finding>>,
}

/// A manifest in a repository.
#[derive(Clone)]
pub struct Tracked {
    /// Its paths start from the top.
    pub git: Git,
    /// The revision that counts as `HEAD`.
    pub head: String,
    pub path: String,
}

impl Version {
    /// `None` if it is no valid manifest. No repo can have been rendered from such a version.
    pub fn fleet(&self) -> Result<Option<&Fleet>, Finding> {
        let read = || fleet_at(&Revision::new(&self.git, &self.commit)?, &self.path);
        self.fleet.get_or_init(read).as_ref().map(Option::as_ref).map_err(Finding::clone)
    }
}

fn fleet_at(revision: &Revision, path: &str) -> Result<Option<Fleet>, Finding> {
    let text = revision.bytes(path)?.and_then(|bytes| String::from_utf8(bytes).ok());
    Ok(text.and_then(|text| Fleet::parse(&text).ok()))
}

impl History {
    pub const NONE: Self =
        Self { versions: Vec::new(), start: Start::NotInGit, is_committed: false };

    /// The versions of a manifest whose `text` describes `fleet`, and was saved at `saved_at`.
    pub fn read(
        tracked: &Tracked,
        text: &str,
        fleet: &Fleet,
        saved_at: i64,
    ) -> Result<Self, Finding> {
        let Tracked { git, head, path } = tracked;
        let mut history = Self::NONE;
        let Some(head) = git.find_commit(head)? else { return Ok(history) };
        let (mut tip, mut path, mut until) = (head.clone(), path.clone(), saved_at);
        let newest = Revision::new(git, &head)?;
        if newest.bytes(&path)?.is_none() {
            // It may have been renamed since the last commit.
            let former = former_path(git, &["diff-index", &head], &head, &path, fleet)?;
            path = former.unwrap_or(path);
        }
        history.is_committed = newest.bytes(&path)?.is_some_and(|bytes| bytes == text.as_bytes());
        // Each turn goes back to the commit that added the file under one name.
        while let Some(added) = git.log(&tip, &["--diff-filter=A", "-1"], &[&path])?.pop() {
            for commit in git.log(&tip, &[], &[&path])? {
                let (git, path, fleet) = (git.clone(), path.clone(), OnceLock::new());
                history.versions.push(Version {
                    git,
                    commit: commit.id.clone(),
                    path,
                    until,
                    fleet,
                });
                until = commit.time;
                if commit.id == added.id {
                    break;
                }
            }
            history.start = Start::FirstCommit(added.time);
            let Some(parent) = added.parent else {
                if has_hidden_parent(git, &added.id)? {
                    history.start = Start::CutAt(added.time);
                }
                break;
            };
            let former = former_path(git, &["diff-tree", &parent, &head], &parent, &path, fleet)?;
            (tip, path) = (parent, former.unwrap_or(path));
        }
        Ok(history)
    }

    /// The versions before the present one.
    pub fn earlier(&self) -> &[Version] {
        self.versions.get(usize::from(self.is_committed)..).unwrap_or_default()
    }
}

/// Whether a commit that shows no parent has one all the same, which a shallow clone lacks.
fn has_hidden_parent(git: &Git, commit: &str) -> Result<bool, Finding> {
    let text = git.run(&["cat-file", "commit", commit])?;
    Ok(text.lines().take_while(|line| !line.is_empty()).any(|line| line.starts_with("parent ")))
}

/// The name that the manifest had at `commit`: that of a file which `comparison` shows to be gone
/// since, and which describes one of the same repos. git's own guess at renames would miss a file
/// that was also rewritten.
fn former_path(
    git: &Git,
    comparison: &[&str],
    commit: &str,
    path: &str,
    fleet: &Fleet,
) -> Result<Option<String>, Finding> {
    let options = ["-r", "--no-renames", "--diff-filter=D", "--name-only", "-z"];
    let gone = git.run(&[&comparison[..1], &options, &comparison[1..], &["--"]].concat())?;
    let has_same_name = |other: &str| name_of(other) == name_of(path);
    let mut candidates: Vec<_> = gone
        .split('\0')
        .filter(|other| has_same_name(other) || other.ends_with(".yaml") || other.ends_with(".yml"))
        .collect();
    candidates.sort_by_key(|other| !has_same_name(other));
    let revision = Revision::new(git, commit)?;
    for candidate in candidates {
        let repos = fleet_at(&revision, candidate)?.map(|older| older.repos).unwrap_or_default();
        if repos.iter().any(|repo| fleet.repo_named(&repo.name).is_some()) {
            return Ok(Some(candidate.to_owned()));
        }
    }
    Ok(None)
}
