//! What the tool asks a repository. Nothing here changes one.

use std::path::{Path, PathBuf};

use super::{Error, Git, root_of};
use crate::finding::Finding;
use crate::rules::campaign::GIT;
use crate::rules::input::USAGE;

pub struct Commit {
    pub id: String,
    /// In seconds since 1970.
    pub time: i64,
    /// The first one. A shallow clone's oldest commit shows none.
    pub parent: Option<String>,
}

impl Git {
    /// The commit that `revision` names, if there is one.
    pub fn find_commit(&self, revision: &str) -> Result<Option<String>, Error> {
        let commit = format!("{revision}^{{commit}}");
        self.look_up(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])
    }

    /// The commit that a user has named. `whose` says, for a message, what is being read.
    pub fn commit(&self, revision: &str, whose: &str) -> Result<String, Finding> {
        let found = self.find_commit(revision).map_err(|error| {
            Finding::new(GIT, format!("git cannot read {whose} at `{revision}`: {}", error.cause()))
        })?;
        found.ok_or_else(|| {
            Finding::new(USAGE, format!("the repository of {whose} has no revision `{revision}`"))
                .help("check the name; in a shallow clone, fetch the revision first")
        })
    }

    /// The commits up to `tip` that change one of `paths`, newest first. A merge counts as one change.
    pub fn log(&self, tip: &str, options: &[&str], paths: &[&str]) -> Result<Vec<Commit>, Error> {
        // Most of these undo what a user's settings may have switched on or off.
        let log = ["log", "--first-parent", "--root", "--no-follow", "--no-renames"];
        let format = ["--no-show-signature", "--no-patch", "--format=%H %ct %P"];
        let listed = self.run(&[&log[..], &format, options, &[tip, "--"], paths].concat())?;
        let commit = |line: &str| {
            let mut words = line.split_whitespace();
            let (id, time) = (words.next()?.to_owned(), words.next()?.parse().ok()?);
            Some(Commit { id, time, parent: words.next().map(str::to_owned) })
        };
        Ok(listed.lines().filter_map(commit).collect())
    }

    /// The tracked paths at or below `paths`, or all of them. They are sorted.
    pub fn tracked(&self, paths: &[&str]) -> Result<Vec<String>, Error> {
        let listed = self.run(&[&["ls-files", "-z", "--deduplicate", "--"], paths].concat())?;
        Ok(listed.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The `owner/name` of each remote, `upstream` first.
    pub fn remotes(&self) -> Result<Vec<String>, Error> {
        let listed = self.look_up(&["config", "--local", "--get-regexp", r"^remote\..*\.url$"])?;
        let lines = listed.iter().flat_map(|listed| listed.lines());
        let mut remotes: Vec<_> = lines
            .filter_map(|line| line.split_once(' '))
            .filter(|(_, url)| url.contains(':'))
            .collect();
        remotes.sort_by_key(|(key, _)| *key != "remote.upstream.url");
        let owner_and_name = |url: &str| {
            let mut parts = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
            let (name, owner) = (parts.next()?, parts.next()?);
            // Where a URL has no owner, that part is the host, and may hold a password.
            (!owner.contains('@')).then(|| format!("{owner}/{name}"))
        };
        Ok(remotes.into_iter().filter_map(|(_, url)| owner_and_name(url)).collect())
    }
}

/// The tracked files below `folder` that a sparse checkout leaves out, sorted.
pub fn left_out(folder: &Path) -> Result<Vec<String>, Finding> {
    // Looking for the patterns first spares every ordinary checkout a run of git.
    let has_patterns = |root: PathBuf| {
        let link = std::fs::read_to_string(root.join(".git")).unwrap_or_default();
        let directory = link.strip_prefix("gitdir: ").map_or(".git", str::trim_end);
        root.join(directory).join("info/sparse-checkout").exists()
    };
    if !root_of(folder).is_some_and(has_patterns) {
        return Ok(Vec::new());
    }
    let listed = Git::around(folder)?.map(|git| git.run(&["ls-files", "-t", "-z"])).transpose()?;
    let entries = listed.iter().flat_map(|listed| listed.split('\0'));
    let skipped = entries.filter_map(|entry| entry.strip_prefix("S "));
    let mut files: Vec<_> = skipped.map(str::to_owned).collect();
    files.retain(|path| folder.join(path).symlink_metadata().is_err());
    files.sort_unstable();
    Ok(files)
}
