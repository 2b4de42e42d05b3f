//! One manifest change as pull requests across the fleet.
//!
//! The forge holds all state: the branch, the pull request and a record in its body. The clones
//! are only a cache, so a run may be killed at any point and resumed on any machine.

mod access;
mod body;
mod close;
mod commands;
mod commit;
mod forge;
mod fork;
mod git;
mod http;
mod open;
mod order;
mod own;
mod prepare;
mod publish;
mod pull;
mod readiness;
mod request;
mod status;
mod unsolvable;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use base::finding::{Finding, Place};
use base::packaging::RELEASE_BRANCH;
use base::rules::campaign::REPO_MOVED;
use base::rules::input::MISSING_KEY;
use fleet::model::{Fleet, Repo};

use forge::Hosted;
use pull::Pull;

pub use access::{Access, Token};
pub use body::Wording;
pub use close::Closed;
pub use forge::Forge;
pub use git::is_branch_name;
pub use request::{Action, Changed, Opened, Request};
pub use status::Status;

/// The clock and the progress display. The command line supplies them, and tests fake them.
pub trait Host: Sync {
    /// The time since the Unix epoch.
    fn now(&self) -> Duration;
    fn sleep(&self, time: Duration);
    /// Starts a stage that has one step for each of `repos` repos.
    fn begin(&self, stage: &str, repos: usize);
    fn advance(&self, repo: &str);
    /// Explains a delay.
    fn say(&self, message: &str);
}

pub struct Campaign<'a> {
    pub fleet: &'a Fleet,
    pub repos: Vec<&'a Repo>,
    pub branch: &'a str,
    /// The branch to merge into, if not each repo's usual one.
    pub base: Option<&'a str>,
    pub forge: &'a Forge<'a>,
    /// The account that holds the forks, if it is not the token's.
    pub fork_owner: Option<&'a str>,
    /// Where the clones are kept.
    pub cache: PathBuf,
    /// The environment of git and of shell commands. It never holds the token.
    pub environment: Vec<(OsString, OsString)>,
    /// Whether to write to the forge.
    pub execute: bool,
    pub host: &'a dyn Host,
}

/// One row for each selected repo, and what went wrong on the way.
pub struct Outcome<Row> {
    pub rows: Vec<Row>,
    pub findings: Vec<Finding>,
}

/// The number and URL of a row's pull request.
#[derive(Clone, Default, Serialize)]
pub struct Link {
    pub number: Option<u64>,
    pub url: Option<String>,
}

/// A repo on the forge, with its base branch and the campaign's pull request there.
struct Found {
    hosted: Hosted,
    base: String,
    /// The open pull request, or else the latest.
    pull: Option<Pull>,
}

impl Found {
    fn pending_pull(&self) -> Option<&Pull> {
        self.pull.as_ref().filter(|pull| pull.is_pending())
    }

    fn open_pull(&self) -> Option<&Pull> {
        self.pull.as_ref().filter(|pull| pull.is_open())
    }
}

impl Campaign<'_> {
    fn fork_owner(&self) -> Option<&str> {
        self.fork_owner.or(self.forge.user())
    }

    /// The branch of the fleet's release stands for that of a repo's own.
    fn base_of(&self, repo: &Repo) -> Option<String> {
        let of_fleet =
            self.fleet.release.as_ref().map(|release| format!("{RELEASE_BRANCH}{release}"));
        let base = self.base?;
        Some(if of_fleet.as_deref() == Some(base) {
            repo.release.branch_beside(base)
        } else {
            base.to_owned()
        })
    }

    fn look_up(&self, repo: &Repo, findings: &mut Vec<Finding>) -> Result<Found, Finding> {
        let name = repo.github.as_deref().ok_or_else(|| {
            Finding::new(MISSING_KEY, "the manifest does not say where the repo is hosted")
                .help("add `github: OWNER/NAME`, or choose other repos with `--repo`")
                .at(repo.at)
        })?;
        let hosted = self.forge.repo(name)?.ok_or_else(|| forge::missing(name).at(repo.at))?;
        if !hosted.name.eq_ignore_ascii_case(name) {
            let moved = Finding::new(REPO_MOVED, format!("{name} has moved to {}", hosted.name));
            let help = format!("write `github: {}`", hosted.name);
            findings.push(moved.help(help).repo(&repo.name).at(repo.at));
        }
        let base = self
            .base_of(repo)
            .or(repo.base.clone())
            .unwrap_or_else(|| hosted.default_branch.clone());
        let pull = self.find_pull(&hosted, &base)?;
        Ok(Found { hosted, base, pull })
    }

    /// Looks for one from the repo and from the fork, so adding or dropping `--fork` opens no
    /// second.
    fn find_pull(&self, hosted: &Hosted, base: &str) -> Result<Option<Pull>, Finding> {
        let owners: Vec<_> = [hosted.owner()].into_iter().chain(self.fork_owner()).collect();
        let pulls = self.forge.pulls(hosted, &owners, self.branch)?;
        let relevant = pulls.into_iter().filter(|pull| pull.is_open() || pull.targets(base));
        Ok(relevant.max_by_key(|pull| (pull.is_open(), pull.targets(base), pull.number)))
    }

    /// The repos that are not selected, but that a selected one may have to wait for.
    fn repos_below(&self) -> Vec<&Repo> {
        let is_selected = |repo: &Repo| self.repos.iter().any(|other| other.name == repo.name);
        let packages = self.repos.iter().flat_map(|repo| repo.packages.clone());
        let below = order::below(self.fleet, packages);
        let is_below = |repo: &Repo| repo.packages.clone().any(|id| below.contains(&id));
        let repos = self.fleet.repos.iter();
        repos.filter(|repo| repo.github.is_some() && !is_selected(repo) && is_below(repo)).collect()
    }
}

/// Puts the repo's name in front of a finding's message, since text output has no repo field.
fn in_repo(repo: &Repo, finding: &Finding) -> Finding {
    let named = Finding::new(finding.rule, format!("{}: {}", repo.name, finding.message));
    let mut named = named.severity(finding.severity).repo(&repo.name);
    if let Some(help) = &finding.help {
        named = named.help(help);
    }
    match finding.place {
        Place::Manifest(at) => named.at(at),
        Place::File { .. } => finding.clone().repo(&repo.name),
        Place::Nowhere => named,
    }
}

/// The first line of a finding's message, for a table.
fn headline(finding: &Finding) -> String {
    finding.message.lines().next().unwrap_or_default().trim_end_matches(':').to_owned()
}
