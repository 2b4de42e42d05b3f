//! A shallow clone in the cache, driven by the user's own git. It has no configured remote: each
//! fetch or push names its URL, and gets the token only through its environment.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use base::finding::Finding;
use base::git::{self, Git};
use base::lock;
use base::rules::campaign::{BRANCH_IN_USE, GIT};
use base::rules::input::IO;
use base::tree::Revision;
use fleet::model::Repo;

use crate::Campaign;
use crate::http::{ATTEMPTS, backoff};

const QUOTED_LINES: usize = 15;
/// How far back a branch is searched for a commit of the campaign.
const SEARCH_DEPTH: u32 = 100;

/// Whether `name` is a valid branch name in git.
pub fn is_branch_name(name: &str) -> bool {
    let is_part =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.split('/').all(is_part)
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !["..", "@{"].iter().any(|part| name.contains(part))
        && !["-", "refs/"].iter().any(|start| name.starts_with(start))
        && !name.ends_with('.')
        && !["@", "HEAD"].contains(&name)
}

pub struct Workdir<'a> {
    pub(crate) campaign: &'a Campaign<'a>,
    pub folder: PathBuf,
    git: Git,
}

impl<'a> Workdir<'a> {
    pub fn open(campaign: &'a Campaign<'a>, repo: &Repo) -> Result<Self, Finding> {
        let unusable = |error: std::io::Error| {
            Finding::new(IO, format!("cannot use the cache: {error}"))
                .help("name another folder with `--cache`")
        };
        let parent = campaign.cache.join(campaign.forge.access().folder_name()).join(&repo.name);
        let folder = parent.join("clone");
        fs_err::create_dir_all(&folder).map_err(unusable)?;
        let lock = Arc::new(lock::file(&parent.join("lock")).map_err(unusable)?);
        let git =
            Git::clone_at(&folder).with_environment(campaign.environment.clone()).holding(lock);
        Ok(Self { campaign, folder, git })
    }

    /// Runs `work`. If it fails in a reused clone, which may be damaged, retries in a fresh one.
    pub fn with_repair<T>(&self, work: impl Fn() -> Result<T, Finding>) -> Result<T, Finding> {
        let is_fresh = !self.folder.join(".git").exists();
        let attempt = || self.explained("init", self.git.initialize()).and_then(|()| work());
        attempt().or_else(|failure| {
            let emptied = || {
                std::fs::remove_dir_all(&self.folder)
                    .and_then(|()| std::fs::create_dir(&self.folder))
            };
            if is_fresh || emptied().is_err() { Err(failure) } else { attempt() }
        })
    }

    /// `program`, set up to run in the clone without the token.
    pub fn command(&self, program: &str) -> Command {
        self.git.program(program)
    }

    pub(crate) fn git(&self, arguments: &[&str]) -> Result<String, Finding> {
        self.explained(arguments[0], self.git.run(arguments))
    }

    /// Whether a command succeeds. Exit code 1 means no, and any other is a failure.
    pub(crate) fn succeeds(&self, arguments: &[&str]) -> Result<bool, Finding> {
        self.explained(arguments[0], self.git.look_up(arguments)).map(|found| found.is_some())
    }

    /// A hook or a server may say much, and may repeat the token.
    fn explained<T>(&self, name: &str, outcome: Result<T, git::Error>) -> Result<T, Finding> {
        outcome.map_err(|error| {
            let said = self.last_lines(error.output.as_bytes());
            Finding::new(GIT, format!("`git {name}` failed: {said}"))
        })
    }

    pub fn redact(&self, text: &str) -> String {
        self.campaign.forge.access().redact(text)
    }

    /// The end of what a command printed, without the token.
    pub fn last_lines(&self, output: &[u8]) -> String {
        let text = self.redact(&String::from_utf8_lossy(output));
        let lines: Vec<_> =
            text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n")
    }

    fn transfer_once(&self, arguments: &[&str], url: &str, refs: &str) -> Result<String, Finding> {
        let mut inherited = self.campaign.environment.iter();
        let inherited = inherited.find(|(name, _)| name == "GIT_CONFIG_COUNT");
        let mut count: usize =
            inherited.and_then(|(_, count)| count.to_str()?.parse().ok()).unwrap_or(0);
        let mut variables = Vec::new();
        for (key, value) in self.campaign.forge.access().git_settings(url) {
            variables.push((format!("GIT_CONFIG_KEY_{count}"), key));
            variables.push((format!("GIT_CONFIG_VALUE_{count}"), value));
            count += 1;
        }
        variables.push(("GIT_CONFIG_COUNT".to_owned(), count.to_string()));
        let outcome = self.git.run_with(&[arguments, &["--", url, refs]].concat(), variables);
        self.explained(arguments[0], outcome)
    }

    fn transfer(&self, arguments: &[&str], url: &str, refs: &str) -> Result<String, Finding> {
        for attempt in 1..ATTEMPTS {
            match self.transfer_once(arguments, url, refs) {
                Err(failure) if !is_final(&failure) => self.campaign.host.sleep(backoff(attempt)),
                outcome => return outcome,
            }
        }
        self.transfer_once(arguments, url, refs)
    }

    pub fn branch(&self) -> &str {
        self.campaign.branch
    }

    fn campaign_ref(&self) -> String {
        format!("refs/heads/{}", self.campaign.branch)
    }

    /// Whether the repo at `url` can be read and has a branch. A new fork takes a while to do so.
    pub fn is_ready(&self, url: &str) -> Result<bool, Finding> {
        self.transfer_once(&["ls-remote"], url, "refs/heads/*").map(|refs| !refs.is_empty())
    }

    /// Where the campaign's branch is at `url`, if it exists.
    pub fn remote_tip(&self, url: &str) -> Result<Option<String>, Finding> {
        self.remote_ref(url, &self.campaign_ref())
    }

    /// The tip of each branch at `url`, by its name.
    pub fn remote_branches(&self, url: &str) -> Result<BTreeMap<String, String>, Finding> {
        let listed = self.transfer(&["ls-remote", "--heads"], url, "refs/heads/*")?;
        let branches = listed.lines().filter_map(|line| line.split_once("\trefs/heads/"));
        Ok(branches.map(|(id, name)| (name.to_owned(), id.to_owned())).collect())
    }

    pub fn remote_ref(&self, url: &str, wanted: &str) -> Result<Option<String>, Finding> {
        let listed = self.transfer(&["ls-remote"], url, wanted)?;
        let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, name)| *name == wanted).map(|(id, _)| id.to_owned()))
    }

    pub(crate) fn fetch(
        &self,
        url: &str,
        branch: &str,
        local: &str,
        depth: u32,
    ) -> Result<(), Finding> {
        let depth = format!("--depth={depth}");
        let arguments = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", &depth];
        self.transfer(&arguments, url, &format!("+refs/heads/{branch}:{local}")).map(drop)
    }

    pub fn fetch_base(&self, url: &str, base: &str) -> Result<String, Finding> {
        self.fetch(url, base, "refs/campaign/base", 1).map_err(|failure| {
            if !failure.message.contains("couldn't find remote ref") {
                return failure;
            }
            failure.help(format!(
                "there is no branch `{base}`: leave the repo out with `--repo`, and run again for \
                 it with its own `--base`"
            ))
        })?;
        self.git(&["rev-parse", "refs/campaign/base"])
    }

    /// Fetches the tip of a fork's `branch`, and returns a name for it.
    pub fn fetch_fork_tip(&self, url: &str, branch: &str) -> Result<String, Finding> {
        self.fetch(url, branch, "refs/campaign/fork", 1).map(|()| "refs/campaign/fork".to_owned())
    }

    /// Fetches enough of the base to tell its commits from the branch's.
    pub fn fetch_recent_base(&self, url: &str, base: &str) -> Result<(), Finding> {
        self.fetch(url, base, "refs/campaign/base", SEARCH_DEPTH)
    }

    /// Fetches the recent history of the campaign's branch, and says whether the tool committed to
    /// it.
    pub fn has_campaign_commit(&self, url: &str) -> Result<bool, Finding> {
        self.fetch(url, self.campaign.branch, "refs/campaign/head", SEARCH_DEPTH)?;
        Ok(self.is_campaign_message(&self.log(&["--format=%B"])?))
    }

    pub(crate) fn log(&self, arguments: &[&str]) -> Result<String, Finding> {
        self.git(
            &[&["log", "--no-show-signature"], arguments, &["refs/campaign/head", "--"]].concat(),
        )
    }

    pub fn files_at(&self, commit: &str) -> Result<Revision, Finding> {
        Revision::new(&self.git, commit)
    }

    /// Makes the folder hold `commit` and nothing else.
    pub fn check_out(&self, commit: &str) -> Result<(), Finding> {
        self.git(&["checkout", "--quiet", "--force", "--detach", commit])?;
        self.git(&["clean", "--quiet", "-ffdx"]).map(drop)
    }

    /// Points `HEAD` at `commit` again and keeps the files, in case a command made its own commit.
    pub fn restore_head(&self, commit: &str) -> Result<(), Finding> {
        self.git(&["update-ref", "--no-deref", "HEAD", commit]).map(drop)
    }

    /// Stages everything and returns the tree's id. The `written` paths are staged even if ignored.
    pub fn stage(&self, written: &[&str]) -> Result<String, Finding> {
        self.git(&["add", "--all"])?;
        let exists = |path: &&str| {
            // git refuses a path through a symlink, and has staged its target already.
            let real = self.folder.join(path).canonicalize().ok();
            real.is_some() && real == self.folder.canonicalize().ok().map(|root| root.join(path))
        };
        let written: Vec<_> = written.iter().copied().filter(exists).collect();
        for paths in written.chunks(500) {
            self.git(&[&["add", "--force", "--"], paths].concat())?;
        }
        self.git(&["write-tree"])
    }

    /// Compares two trees with `git diff-tree`, whose output ignores the user's diff settings.
    pub fn difference(&self, format: &[&str], from: &str, to: &str) -> Result<String, Finding> {
        self.git(&[&["diff-tree", "-r", "--no-renames"], format, &[from, to]].concat())
    }

    pub fn changed_paths(&self, from: &str, to: &str) -> Result<Vec<String>, Finding> {
        let paths = self.difference(&["--name-only", "-z"], from, to)?;
        Ok(paths.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Moves the campaign's branch at `url` to `commit`, but only if it is still at `lease`. For
    /// either, `None` means that the branch does not exist.
    pub fn push(
        &self,
        url: &str,
        lease: Option<&str>,
        commit: Option<&str>,
    ) -> Result<(), Finding> {
        let name = self.campaign_ref();
        let guard = format!("--force-with-lease={name}:{}", lease.unwrap_or_default());
        let arguments = ["push", "--quiet", "--no-follow-tags", "--no-recurse-submodules", &guard];
        let refs = format!("{}:{name}", commit.unwrap_or_default());
        self.transfer(&arguments, url, &refs).map(drop).or_else(|failure| {
            match self.remote_tip(url) {
                // The push worked, and only its reply was lost.
                Ok(tip) if tip.as_deref() == commit => Ok(()),
                Ok(tip) if tip.as_deref() != lease => {
                    let message =
                        format!("someone pushed to `{}` during the run", self.campaign.branch);
                    Err(Finding::new(BRANCH_IN_USE, message)
                        .help("their work is intact; run the same command again"))
                }
                _ => Err(failure),
            }
        })
    }

    /// Fetches the base's whole history, for a fork that is too far behind to take a shallow push.
    pub fn deepen(&self, url: &str, base: &str) -> Result<(), Finding> {
        self.fetch(url, base, "refs/campaign/base", i32::MAX.unsigned_abs())
    }
}

/// Whether the server refused the transfer, so that trying again is pointless.
fn is_final(failure: &Finding) -> bool {
    [
        "rejected]",
        "find remote ref",
        "error: 403",
        "could not read Username",
        "Authentication failed",
    ]
    .iter()
    .any(|words| failure.message.contains(words))
}
