//! What `pr open` is asked to do, and what it has done in each repo.

use std::time::Duration;

use serde::Serialize;

use base::finding::{Failure, Finding};
use base::tree::Tree;
use fleet::model::Repo;
use reconcile::plan::Options;

use crate::forge::Hosted;
use crate::git::Workdir;
use crate::prepare::Prepared;
use crate::{Found, Link, Wording};

pub struct Request<'a> {
    pub options: &'a Options<'a>,
    pub wording: Wording<'a>,
    /// Labels to set in addition to each repo's own.
    pub labels: &'a [String],
    /// The shell commands of `--run`.
    pub commands: &'a [String],
    /// The time that each `--run` or `after` command may take.
    pub command_timeout: Duration,
    pub from_fork: bool,
    pub is_draft: bool,
    pub signs_off: bool,
    /// Open only the pull requests whose prerequisites have merged.
    pub next_wave_only: bool,
    pub shows_diff: bool,
    pub solve: Option<&'a Solve<'a>>,
}

/// Finds what the changes make unsolvable, each with a repo that has a part in it.
pub type Solve<'a> = dyn Fn(&[Changed<'_>]) -> Result<Vec<(String, Finding)>, Failure> + Sync + 'a;

/// A repo's base branch, and what its pull request makes of it.
pub struct Changed<'a> {
    pub repo: &'a Repo,
    pub before: &'a dyn Tree,
    pub after: &'a dyn Tree,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Unchanged,
    #[default]
    Blocked,
}

/// What happened to one repo, or in a dry run what would.
#[derive(Default, Serialize)]
pub struct Opened {
    pub repo: String,
    pub action: Action,
    pub detail: String,
    #[serde(flatten)]
    pub link: Link,
    pub draft: bool,
    /// Whether the branch moves, which starts CI.
    pub push: bool,
    pub wave: Option<usize>,
    pub waits_for: Vec<String>,
    pub files: Vec<String>,
    pub title: Option<String>,
    /// The tool's section of the pull request's body.
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// A repo whose clone is ready to publish.
pub(crate) struct Work<'a> {
    pub found: Found,
    /// The repo that holds the branch. `None` for a fork that does not exist yet.
    pub head: Option<Hosted>,
    pub workdir: Workdir<'a>,
    pub prepared: Prepared,
}
