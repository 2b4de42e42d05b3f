//! A pull request, read from the JSON of GitHub or Gitea. Only its number is required.

use serde_json::Value;

use crate::Link;
use crate::body::{self, Record};

/// Gitea has no draft flag to set. It treats a title with this prefix as a draft.
pub const DRAFT_PREFIX: &str = "WIP: ";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Open,
    Merged,
    Closed,
}

#[derive(Clone)]
pub struct Pull {
    pub number: u64,
    /// Its name in GitHub's GraphQL API.
    pub node_id: Option<String>,
    pub url: Option<String>,
    pub state: State,
    pub is_draft: bool,
    pub title: String,
    /// This and `labels` are `None` if the forge leaves them out.
    pub body: Option<String>,
    pub labels: Option<Vec<String>>,
    pub base: Option<String>,
    pub branch: String,
    pub commit: Option<String>,
    pub head_owner: String,
    /// The `owner/name` of the repo that holds the branch.
    pub head_repo: Option<String>,
}

pub fn text(json: &Value, pointer: &str) -> Option<String> {
    json.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The `name` of each item.
pub fn names(items: &[Value]) -> Vec<String> {
    items
        .iter()
        .filter_map(|item| item.as_str().map(str::to_owned).or(text(item, "/name")))
        .collect()
}

impl Pull {
    /// `owner` owns the repo that the pull request targets.
    pub fn read(json: &Value, owner: &str) -> Option<Self> {
        let field = |pointer| text(json, pointer);
        // GitHub's label is `owner:branch`. Gitea's is the branch's name, which `ref` loses when
        // the branch is deleted.
        let label = field("/head/label").unwrap_or_default();
        let (label_owner, label_branch) = label.split_once(':').unwrap_or(("", &label));
        let head_repo = field("/head/repo/full_name");
        let is_fork_gone = json.pointer("/head/repo").is_some_and(Value::is_null);
        let head_owner = field("/head/repo/owner/login")
            .or_else(|| Some(head_repo.as_ref()?.split_once('/')?.0.to_owned()))
            .or_else(|| field("/head/user/login"))
            .or_else(|| Some(label_owner.to_owned()).filter(|owner| !owner.is_empty()))
            .or_else(|| (!is_fork_gone).then(|| owner.to_owned()));
        let title = field("/title").unwrap_or_default();
        Some(Self {
            number: json["number"].as_u64()?,
            node_id: field("/node_id"),
            url: field("/html_url"),
            state: match json["state"].as_str() {
                _ if json["merged"] == true || json["merged_at"].is_string() => State::Merged,
                Some("closed") => State::Closed,
                _ => State::Open,
            },
            is_draft: json["draft"] == true || title.starts_with(DRAFT_PREFIX),
            title,
            body: json.get("body").map(|body| body.as_str().unwrap_or_default().to_owned()),
            labels: json["labels"].as_array().map(|labels| names(labels)),
            base: field("/base/ref"),
            branch: field("/head/ref")
                .filter(|name| !name.starts_with("refs/pull/"))
                .unwrap_or_else(|| label_branch.to_owned()),
            commit: field("/head/sha"),
            head_owner: head_owner.unwrap_or_default(),
            head_repo,
        })
    }

    pub fn plain_title(&self) -> &str {
        self.title.trim_start_matches(DRAFT_PREFIX)
    }

    pub fn is_open(&self) -> bool {
        self.state == State::Open
    }

    /// Whether a person, not `pr close`, closed this campaign pull request without merging it.
    pub fn is_declined(&self) -> bool {
        let is_ended = self.body.as_deref().is_some_and(body::is_ended);
        self.state == State::Closed && self.record().is_some() && !is_ended
    }

    /// Whether others must still wait for it: it is open, or a person declined it.
    pub fn is_pending(&self) -> bool {
        self.is_open() || self.is_declined()
    }

    pub fn targets(&self, base: &str) -> bool {
        self.base.as_deref().is_none_or(|own| own == base)
    }

    pub fn record(&self) -> Option<Record> {
        Record::read(self.body.as_deref()?)
    }

    pub fn link(&self) -> Link {
        Link { number: Some(self.number), url: self.url.clone() }
    }
}
