//! The fork that holds a campaign's branch: making it, and bringing it up to date before a push.

use std::time::Duration;

use base::finding::{Failure, Finding, Severity};
use base::rules::campaign::{FORGE, FORK_BEHIND, NO_PERMISSION};
use fleet::model::Repo;

use crate::commit::Staged;
use crate::forge::Hosted;
use crate::http::backoff;
use crate::prepare::Preparation;
use crate::request::Work;
use crate::{Campaign, Found, Request};

/// GitHub says that a fork can take five minutes.
const FORK_PATIENCE: Duration = Duration::from_secs(300);
const WORKFLOWS_FOLDER: &str = ".github/workflows/";
const SCOPE_HELP: &str = "give the token the `workflow` scope (for a fine-grained token or an app, \
                          write access to workflows)";

/// Looks after the fork of one repo.
pub struct Forking<'a> {
    pub campaign: &'a Campaign<'a>,
    pub request: &'a Request<'a>,
    pub repo: &'a Repo,
    pub findings: &'a mut Vec<Finding>,
}

impl Forking<'_> {
    pub fn create_fork(&self, work: &mut Work<'_>) -> Result<(), Failure> {
        let Campaign { forge, host, .. } = self.campaign;
        let fork =
            forge.fork(&work.found.hosted, self.campaign.fork_owner().unwrap_or_default())?;
        let (deadline, mut pause) = (host.now() + FORK_PATIENCE, backoff(1));
        loop {
            let answer = forge.repo(&fork.name)?.map(|_| work.workdir.is_ready(&fork.clone_url));
            let cause = match answer {
                Some(Ok(true)) => break,
                Some(Err(failure)) => format!(": {}", failure.message),
                _ => String::new(),
            };
            if host.now() > deadline {
                let failure =
                    Finding::new(FORGE, format!("the fork {} is not ready yet{cause}", fork.name));
                return Err(failure.help("run the same command again later").into());
            }
            host.say(&format!("waiting for the fork {}", fork.name));
            host.sleep(pause);
            pause = (pause * 2).min(Duration::from_secs(15));
        }
        // The fork may have the branch already: it copied it, or is an old fork under another name.
        if work.workdir.remote_tip(&fork.clone_url)?.is_some() {
            work.prepared = Preparation {
                campaign: self.campaign,
                request: self.request,
                repo: self.repo,
                found: &work.found,
                head: Some(&fork),
                workdir: &work.workdir,
            }
            .run()?;
        }
        work.head = Some(fork);
        Ok(())
    }

    /// A push to a fork also brings the upstream commits that the fork lacks. If those change a
    /// workflow, GitHub demands the `workflow` scope for it. Syncing the fork first can avoid that.
    pub fn sync_fork(&mut self, work: &Work<'_>, staged: &Staged) -> Result<(), Finding> {
        let Some((fork, branch)) = branch_to_sync(work, staged)? else {
            return self.warn_of_missing_scope(work, staged, &staged.parent);
        };
        let difference =
            format!("`{branch}` in the fork {} differs from {}", fork.name, work.found.hosted.name);
        if !self.campaign.execute {
            self.findings
                .push(Finding::new(FORK_BEHIND, format!("{difference}, and will be synced")));
            if self.campaign.forge.lacks_workflow_scope() {
                let fork_tip = work.workdir.fetch_fork_tip(&fork.clone_url, branch)?;
                self.warn_of_missing_scope(work, staged, &fork_tip)?;
            }
            return Ok(());
        }
        self.findings.push(match self.campaign.forge.sync_fork(fork, branch) {
            Ok(()) => Finding::new(FORK_BEHIND, format!("{difference}, so it was synced")),
            // The push may succeed all the same.
            Err(refusal) => {
                let message = format!("{difference}, and could not be synced: {}", refusal.message);
                Finding::new(FORK_BEHIND, message).help("sync it yourself if the push is refused")
            }
        });
        Ok(())
    }

    /// In a dry run, warns if the push changes a workflow since the commit `known`, and the token
    /// is known to lack the scope for that.
    fn warn_of_missing_scope(
        &mut self,
        work: &Work<'_>,
        staged: &Staged,
        known: &str,
    ) -> Result<(), Finding> {
        if self.campaign.execute || !self.campaign.forge.lacks_workflow_scope() {
            return Ok(());
        }
        let changed = work.workdir.changed_paths(known, &staged.tree)?;
        if let Some(path) = changed.iter().find(|path| path.starts_with(WORKFLOWS_FOLDER)) {
            let message = format!(
                "the push may be refused: it changes {path}, and the token lacks the `workflow` \
                 scope"
            );
            let warning = Finding::new(NO_PERMISSION, message).severity(Severity::Warning);
            self.findings.push(warning.help(SCOPE_HELP));
        }
        Ok(())
    }
}

/// The fork and its branch that differs from upstream's: the base branch, or the default branch if
/// the fork is older than the base branch.
fn branch_to_sync<'a>(
    Work { found: Found { hosted, base, .. }, head, workdir, .. }: &'a Work<'_>,
    staged: &Staged,
) -> Result<Option<(&'a Hosted, &'a str)>, Finding> {
    let Some(fork) = head else { return Ok(None) };
    // A commit on top of people's work brings no upstream commit with it.
    if fork.name == hosted.name || !staged.is_on_base {
        return Ok(None);
    }
    let tips = workdir.remote_branches(&fork.clone_url)?;
    if let Some(tip) = tips.get(base) {
        return Ok((*tip != staged.parent).then_some((fork, base)));
    }
    let default = &hosted.default_branch;
    let Some(tip) = tips.get(default) else { return Ok(None) };
    let is_current = workdir.remote_branches(&hosted.clone_url)?.get(default) == Some(tip);
    Ok((!is_current).then_some((fork, default)))
}

/// Names the missing scope if that is why the push to `head` was refused.
pub fn explain_refused_push(failure: Finding, head: &Hosted, upstream: &Hosted) -> Finding {
    if !failure.message.contains("to create or update workflow") {
        return failure;
    }
    let message = format!(
        "the push to {} changes a workflow, and the token lacks the `workflow` scope:\n{}",
        head.name, failure.message
    );
    let mut help = SCOPE_HELP.to_owned();
    if head.name != upstream.name {
        help += ", or sync the fork yourself if only upstream changed the workflow";
    }
    Finding::new(NO_PERMISSION, message).help(help)
}
