//! `pr close`: ends a campaign without losing anyone's work.

use serde::Serialize;
use serde_json::json;

use base::finding::Finding;
use fleet::model::Repo;

use crate::forge::Hosted;
use crate::git::Workdir;
use crate::{Campaign, Found, Link, Outcome, body, headline, in_repo};

/// What happened to one repo, or in a dry run what would.
#[derive(Serialize)]
pub struct Closed {
    pub repo: String,
    /// `close`, `unchanged` or `blocked`.
    pub action: &'static str,
    pub detail: String,
    #[serde(flatten)]
    pub link: Link,
}

impl Campaign<'_> {
    pub fn close(&self) -> Outcome<Closed> {
        let (mut rows, mut findings) = (Vec::new(), Vec::new());
        self.host.begin(if self.execute { "closing" } else { "looking up" }, self.repos.len());
        for repo in &self.repos {
            let mut row = Closed {
                repo: repo.name.clone(),
                action: "unchanged",
                detail: String::new(),
                link: Link::default(),
            };
            let found = self.look_up(repo, &mut findings);
            if let Err(failure) = found.and_then(|found| self.end(repo, &found, &mut row)) {
                (row.action, row.detail) = ("blocked", headline(&failure));
                findings.push(in_repo(repo, &failure));
            }
            rows.push(row);
            self.host.advance(&repo.name);
        }
        Outcome { rows, findings }
    }

    fn end(&self, repo: &Repo, found: &Found, row: &mut Closed) -> Result<(), Finding> {
        let mut details = Vec::new();
        row.link = found.pull.as_ref().map(|pull| pull.link()).unwrap_or_default();
        let (heads, workdir) = (self.heads(found)?, Workdir::open(self, repo)?);
        match found.pending_pull() {
            Some(pull)
                if pull.record().is_none() && !self.is_campaign_branch(&heads, &workdir)? =>
            {
                details.push("left open: no campaign made it");
            }
            Some(pull) => {
                let mut fields = json!({});
                if pull.is_open() {
                    fields["state"] = "closed".into();
                }
                if let Some(body) = &pull.body {
                    fields["body"] = body::ended(body).into();
                }
                if self.execute {
                    self.forge.edit_pull(&found.hosted, pull.number, &fields)?;
                }
                row.action = "close";
                details.push(if pull.is_open() { "pull request" } else { "closed already" });
            }
            None => details.push("no open pull request"),
        }
        for head in heads.iter().filter(|head| head.may_push) {
            match workdir.with_repair(|| workdir.fetch_branch(&head.clone_url))? {
                Some(tip) if tip.untouched_on.is_some() => {
                    if self.execute {
                        workdir.push(&head.clone_url, Some(&tip.id), None)?;
                    }
                    row.action = "close";
                    details.push("branch deleted");
                }
                Some(_) => details.push("branch kept: it has other people's commits"),
                None => {}
            }
        }
        row.detail = details.join("; ");
        Ok(())
    }

    /// Whether the tool made the branch. A mistyped `--branch` must not close a person's pull
    /// request.
    fn is_campaign_branch(&self, heads: &[Hosted], workdir: &Workdir<'_>) -> Result<bool, Finding> {
        let Some(head) = heads.first() else { return Ok(false) };
        workdir.with_repair(|| workdir.has_campaign_commit(&head.clone_url))
    }

    /// The repos that may hold the branch. An interrupted run can leave a branch with no pull
    /// request.
    fn heads(&self, Found { hosted, pull, .. }: &Found) -> Result<Vec<Hosted>, Finding> {
        let is_elsewhere = |owner: &&str| !owner.eq_ignore_ascii_case(hosted.owner());
        let mut heads = match pull {
            Some(pull) if is_elsewhere(&&*pull.head_owner) => {
                let name = pull.head_repo.clone().unwrap_or(hosted.name_under(&pull.head_owner));
                Vec::from_iter(self.forge.repo(&name)?)
            }
            Some(_) => vec![hosted.clone()],
            None => {
                let fork = self.fork_owner().filter(is_elsewhere);
                let fork = fork.map(|owner| self.forge.repo(&hosted.name_under(owner)));
                let fork = fork.transpose()?.flatten().filter(|fork| fork.is_fork_of(hosted));
                [hosted.clone()].into_iter().chain(fork).collect()
            }
        };
        heads.retain(|head| head.default_branch != self.branch);
        Ok(heads)
    }
}
