//! The calls that a campaign makes, in the part of GitHub's API that Gitea shares.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use std::collections::HashSet;
use ureq::http::Method;

use base::finding::Finding;
use base::rules::campaign::FORGE;

use crate::http::{Answer, Client};
use crate::pull::{DRAFT_PREFIX, Pull, names, text};
use crate::{Access, Host};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');

pub struct Forge<'a> {
    client: Client<'a>,
    is_gitea: bool,
    user: Option<String>,
    lacks_workflow_scope: bool,
}

/// A repo on the forge.
#[derive(Clone)]
pub(crate) struct Hosted {
    /// Its current `owner/name`, which differs from the manifest's if the repo has moved.
    pub name: String,
    pub clone_url: String,
    pub default_branch: String,
    pub is_archived: bool,
    /// This and `may_label` are true unless the forge says otherwise.
    pub may_push: bool,
    pub may_label: bool,
    pub is_fork: bool,
    /// The repos that it was forked from, if the forge says.
    pub ancestors: Vec<String>,
}

pub(crate) struct NewPull<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: &'a Hosted,
    pub branch: &'a str,
    pub base: &'a str,
    pub is_draft: bool,
}

/// A list of checks or reviews.
pub(crate) enum Listing {
    /// Empty if the forge has no such list.
    Items(Vec<Value>),
    /// The token may not read it.
    Hidden,
}

impl Hosted {
    fn read(json: &Value, asked_for: &str) -> Result<Self, Finding> {
        let clone_url = text(json, "/clone_url").ok_or_else(|| {
            Finding::new(FORGE, format!("the forge gives no `clone_url` for {asked_for}"))
                .help("check that `--api-url` is the root of a GitHub or Gitea API")
        })?;
        // For an app's token GitHub reports every permission as false, even `pull`. Ignore that.
        let permissions = &json["permissions"];
        let may_push = permissions["push"] != false || permissions["pull"] == false;
        let ancestors = ["/parent/full_name", "/source/full_name"].map(|key| text(json, key));
        Ok(Self {
            name: text(json, "/full_name").unwrap_or_else(|| asked_for.to_owned()),
            clone_url,
            default_branch: text(json, "/default_branch").unwrap_or_else(|| "main".to_owned()),
            is_archived: json["archived"] == true,
            may_push,
            may_label: may_push || permissions["triage"] == true,
            is_fork: json["fork"] != false,
            ancestors: ancestors.into_iter().flatten().collect(),
        })
    }

    pub fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    /// The name that a fork under `owner` gets by default.
    pub fn name_under(&self, owner: &str) -> String {
        format!("{owner}/{}", self.name.rsplit('/').next().unwrap_or_default())
    }

    pub fn is_fork_of(&self, other: &Self) -> bool {
        let is_other = |name: &String| name.eq_ignore_ascii_case(&other.name);
        self.is_fork && (self.ancestors.is_empty() || self.ancestors.iter().any(is_other))
    }

    fn path(&self, rest: &str) -> String {
        format!("/repos/{}/{rest}", encode(&self.name))
    }
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn missing(name: &str) -> Finding {
    Finding::new(FORGE, format!("the forge has no repo {name}, or the token may not see it"))
        .help("check `github` in the manifest, and the token's access")
}

impl<'a> Forge<'a> {
    /// Learns which forge this is and who the token's user is. Fails if the token is rejected.
    pub fn connect(access: Access, host: &'a dyn Host) -> Result<Self, Finding> {
        let mut client = Client::new(access, host);
        let is_gitea = client.access.root.ends_with("/api/v1")
            && client.get("/version")?.json["version"].is_string();
        client.paces_writes = !is_gitea;
        // A workflow's or an app's token has no user.
        let answer = match client.access.token().map(|_| client.get("/user")).transpose()? {
            Some(answer) if answer.status == 401 => return Err(answer.refusal()),
            answer => answer,
        };
        let user = answer.as_ref().and_then(|answer| text(&answer.json, "/login"));
        // GitHub lists the scopes only of a classic token.
        let scopes = answer.as_ref().and_then(|answer| answer.header("x-oauth-scopes"));
        let lacks_workflow_scope = scopes.is_some_and(|scopes| {
            !scopes.is_empty() && scopes.split(',').all(|scope| scope.trim() != "workflow")
        });
        Ok(Self { client, is_gitea, user, lacks_workflow_scope })
    }

    pub fn access(&self) -> &Access {
        &self.client.access
    }

    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// Whether the token is known to lack the scope for pushing a change to a workflow.
    pub(crate) fn lacks_workflow_scope(&self) -> bool {
        self.lacks_workflow_scope
    }

    pub(crate) fn is_gitea(&self) -> bool {
        self.is_gitea
    }

    pub(crate) fn repo(&self, name: &str) -> Result<Option<Hosted>, Finding> {
        match self.client.get(&format!("/repos/{}", encode(name)))? {
            answer if answer.status == 404 => Ok(None),
            answer => Hosted::read(&answer.success()?, name).map(Some),
        }
    }

    /// Asks for a fork, which may take a while to be usable.
    pub(crate) fn fork(&self, repo: &Hosted, owner: &str) -> Result<Hosted, Finding> {
        let is_own = self.user().is_some_and(|user| user.eq_ignore_ascii_case(owner));
        let body = if is_own { json!({}) } else { json!({"organization": owner}) };
        let answer = self.client.write(&Method::POST, &repo.path("forks"), &body)?;
        if answer.status != 409 {
            return Hosted::read(&answer.success()?, &repo.name_under(owner));
        }
        // If the fork exists, GitHub returns it, but Gitea answers 409. It may have another name.
        let forks = self.list(&repo.path("forks"))?;
        let mut forks = forks.iter().filter_map(|fork| Hosted::read(fork, "").ok());
        forks.find(|fork| fork.owner().eq_ignore_ascii_case(owner)).ok_or_else(|| answer.refusal())
    }

    /// Brings a fork's `branch` up to date with upstream's, as the "Sync fork" button does.
    pub(crate) fn sync_fork(&self, fork: &Hosted, branch: &str) -> Result<(), Finding> {
        let body = json!({"branch": branch});
        self.client.write(&Method::POST, &fork.path("merge-upstream"), &body)?.success().map(drop)
    }

    /// The pull requests, in any state, from `branch` of one of `owners`.
    pub(crate) fn pulls(
        &self,
        repo: &Hosted,
        owners: &[&str],
        branch: &str,
    ) -> Result<Vec<Pull>, Finding> {
        let mut asked = owners.to_vec();
        // Gitea ignores `head`, so its first answer has them all.
        asked.dedup_by(|a, b| self.is_gitea || a.eq_ignore_ascii_case(b));
        let mut pulls = Vec::new();
        for owner in asked {
            let head = encode(&format!("{owner}:{branch}"));
            let listed = self.list(&repo.path(&format!("pulls?state=all&head={head}")))?;
            pulls.extend(listed.iter().filter_map(|json| Pull::read(json, repo.owner())));
        }
        let is_owner = |name: &str| owners.iter().any(|owner| owner.eq_ignore_ascii_case(name));
        pulls.retain(|pull| pull.branch == branch && is_owner(&pull.head_owner));
        Ok(pulls)
    }

    /// A campaign's open pull request from `branch`, whoever owns it. This lists all open ones.
    pub(crate) fn campaign_pull(
        &self,
        repo: &Hosted,
        branch: &str,
    ) -> Result<Option<Pull>, Finding> {
        let listed = self.list(&repo.path("pulls?state=open"))?;
        let mut pulls = listed.iter().filter_map(|json| Pull::read(json, repo.owner()));
        Ok(pulls.find(|pull| pull.is_open() && pull.branch == branch && pull.record().is_some()))
    }

    /// Tries once. After a failure, the caller must check whether it was created before retrying.
    pub(crate) fn create_pull(&self, repo: &Hosted, new: &NewPull<'_>) -> Result<Answer, Finding> {
        let prefix = if new.is_draft && self.is_gitea { DRAFT_PREFIX } else { "" };
        let mut body = json!({
            "title": format!("{prefix}{}", new.title),
            "body": new.body,
            "head": new.branch,
            "base": new.base,
            "draft": new.is_draft,
        });
        if new.head.name != repo.name {
            let owner = new.head.owner();
            body["head"] = format!("{owner}:{}", new.branch).into();
            // GitHub refuses this for an organization's fork.
            body["maintainer_can_modify"] = (self.user() == Some(owner)).into();
        }
        self.client.post_once(&repo.path("pulls"), &body)
    }

    pub(crate) fn edit_pull(
        &self,
        repo: &Hosted,
        number: u64,
        fields: &Value,
    ) -> Result<(), Finding> {
        let path = repo.path(&format!("pulls/{number}"));
        self.client.write(&Method::PATCH, &path, fields)?.success().map(drop)
    }

    /// Turns an open pull request into a draft. Returns the forge's reason if it refuses.
    pub(crate) fn make_draft(
        &self,
        repo: &Hosted,
        pull: &mut Pull,
    ) -> Result<Option<String>, Finding> {
        let mut title = pull.title.clone();
        let answer = if self.is_gitea {
            title.insert_str(0, DRAFT_PREFIX);
            let path = repo.path(&format!("pulls/{}", pull.number));
            self.client.write(&Method::PATCH, &path, &json!({"title": title}))?
        } else {
            // GitHub's REST API cannot do this.
            let query = "mutation($id: ID!) { \
                convertPullRequestToDraft(input: {pullRequestId: $id}) { pullRequest { isDraft } } }";
            self.client.graphql(&json!({"query": query, "variables": {"id": pull.node_id}}))?
        };
        // GraphQL reports a refusal, and a spent quota too, with the status 200.
        if answer.status >= 500 || answer.mentions("rate limit") {
            return Err(answer.refusal().help("run the same command again later"));
        }
        if !answer.is_success() || answer.json["errors"].is_array() {
            return Ok(Some(answer.refusal().message.clone()));
        }
        (pull.title, pull.is_draft) = (title, true);
        Ok(None)
    }

    /// Adds to the labels that a pull request has.
    pub(crate) fn add_labels(
        &self,
        repo: &Hosted,
        number: u64,
        labels: &[String],
    ) -> Result<Answer, Finding> {
        let path = repo.path(&format!("issues/{number}/labels"));
        self.client.write(&Method::POST, &path, &json!({"labels": labels}))
    }

    /// The labels that the repo defines. `None` on GitHub, which creates a missing label.
    pub(crate) fn known_labels(&self, repo: &Hosted) -> Result<Option<Vec<String>>, Finding> {
        if !self.is_gitea {
            return Ok(None);
        }
        let Ok(own) = self.client.list(&repo.path("labels"), "")? else { return Ok(None) };
        let shared = self.client.list(&format!("/orgs/{}/labels", encode(repo.owner())), "")?;
        Ok(Some([names(&own), names(&shared.unwrap_or_default())].concat()))
    }

    /// The latest commit status of each context, the check runs, and the workflow runs that tell
    /// check runs of the same name apart.
    pub(crate) fn checks(&self, repo: &Hosted, commit: &str) -> Result<[Listing; 3], Finding> {
        let commit = encode(commit);
        let path = |rest| repo.path(&format!("commits/{commit}/{rest}"));
        let statuses = self.listing(&path("status"), "statuses")?;
        let runs = self.listing(&path("check-runs"), "check_runs")?;
        let has_namesakes = matches!(&runs, Listing::Items(runs) if {
            let names: HashSet<_> = runs.iter().map(|run| run["name"].as_str()).collect();
            names.len() < runs.len()
        });
        let workflows = if has_namesakes {
            self.listing(&repo.path(&format!("actions/runs?head_sha={commit}")), "workflow_runs")?
        } else {
            Listing::Items(Vec::new())
        };
        Ok([statuses, runs, workflows])
    }

    pub(crate) fn reviews(&self, repo: &Hosted, number: u64) -> Result<Listing, Finding> {
        self.listing(&repo.path(&format!("pulls/{number}/reviews")), "")
    }

    /// One pull request in full. A list leaves out whether it can merge.
    pub(crate) fn pull_details(&self, repo: &Hosted, number: u64) -> Result<Value, Finding> {
        self.object_or_null(&repo.path(&format!("pulls/{number}")))
    }

    /// A branch, with the rules that protect it.
    pub(crate) fn branch(&self, repo: &Hosted, name: &str) -> Result<Value, Finding> {
        self.object_or_null(&repo.path(&format!("branches/{}", encode(name))))
    }

    /// Null if the forge does not have it, or the token may not read it.
    fn object_or_null(&self, path: &str) -> Result<Value, Finding> {
        match self.client.get(path)? {
            answer if [403, 404].contains(&answer.status) => Ok(Value::Null),
            answer => answer.success(),
        }
    }

    fn list(&self, path: &str) -> Result<Vec<Value>, Finding> {
        self.client.list(path, "")?.map_err(|answer| answer.refusal())
    }

    fn listing(&self, path: &str, key: &str) -> Result<Listing, Finding> {
        match self.client.list(path, key)? {
            Ok(items) => Ok(Listing::Items(items)),
            Err(answer) if answer.status == 404 => Ok(Listing::Items(Vec::new())),
            Err(answer) if answer.status == 403 => Ok(Listing::Hidden),
            Err(answer) => Err(answer.refusal()),
        }
    }
}
