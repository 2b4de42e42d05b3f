//! Whether an open pull request can merge: its checks, its reviews, and the forge's own verdict.

use std::collections::HashMap;

use globset::Glob;
use serde::Serialize;
use serde_json::Value;

use crate::forge::Listing;
use crate::pull::text;

/// In rising order of precedence: one failure outweighs any number of successes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Checks {
    None,
    Success,
    Unknown,
    Pending,
    Failure,
}

/// In rising order of precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reviews {
    None,
    Approved,
    Unknown,
    ChangesRequested,
}

/// What the forge says about merging. Only it knows of a required check that has not started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Merge {
    Ready,
    /// A check has not passed, or a rule of the base branch is not met.
    Blocked,
    /// The base branch demands that the pull request is up to date with it.
    Behind,
    Conflicts,
    Unknown,
}

/// What started a check run.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Origin {
    /// A workflow's id, and the event that it ran for.
    Workflow(Option<u64>, Option<String>),
    /// Where the workflow is not known, only a rerun in the same suite replaces a run.
    Suite(Option<u64>),
}

/// The origin of each check suite.
type Workflows = HashMap<u64, Origin>;

fn workflows(runs: &Listing) -> Workflows {
    let Listing::Items(runs) = runs else { return Workflows::new() };
    let entry = |run: &Value| {
        let origin = Origin::Workflow(run["workflow_id"].as_u64(), text(run, "/event"));
        Some((run["check_suite_id"].as_u64()?, origin))
    };
    runs.iter().filter_map(entry).collect()
}

impl Checks {
    /// Sums up check runs or commit statuses, without those that a later run replaced.
    pub(crate) fn of(listed: &Listing, workflow_runs: &Listing) -> Self {
        let Listing::Items(items) = listed else { return Self::Unknown };
        let workflows = workflows(workflow_runs);
        // GitHub lists a run of each check suite, so an old failure stands beside its rerun.
        let mut latest = HashMap::new();
        for item in items {
            let newest = latest.entry(identity(item, &workflows)).or_default();
            *newest = recency(item).max(*newest);
        }
        let is_current = |item: &&Value| {
            item["name"].is_null()
                || latest.get(&identity(item, &workflows)) == Some(&recency(item))
        };
        items.iter().filter(is_current).map(Self::of_one).max().unwrap_or(Self::None)
    }

    fn of_one(item: &Value) -> Self {
        match ["conclusion", "state", "status"].iter().find_map(|key| item[key].as_str()) {
            Some("success") => Self::Success,
            // A check that was skipped proves nothing.
            Some("skipped" | "neutral") => Self::None,
            Some("pending" | "queued" | "in_progress" | "waiting" | "requested") => Self::Pending,
            // A person has to approve the run.
            Some("action_required") => Self::Pending,
            Some(_) => Self::Failure,
            None => Self::Unknown,
        }
    }
}

/// What the runs of one check have in common: the app, the workflow and the name.
fn identity<'a>(run: &'a Value, workflows: &Workflows) -> (Option<u64>, Origin, Option<&'a str>) {
    let suite = run["check_suite"]["id"].as_u64();
    let workflow = suite.and_then(|suite| workflows.get(&suite).cloned());
    (run["app"]["id"].as_u64(), workflow.unwrap_or(Origin::Suite(suite)), run["name"].as_str())
}

/// Greater for a later run. The id comes first, since a queued run need not have a start time.
fn recency(run: &Value) -> (Option<u64>, Option<&str>) {
    (run["id"].as_u64(), run["started_at"].as_str())
}

impl Reviews {
    pub(crate) fn of(listed: &Listing) -> Self {
        let Listing::Items(items) = listed else { return Self::Unknown };
        Self::by_reviewer(items.iter()).into_values().max().unwrap_or(Self::None)
    }

    /// Each reviewer's last verdict. A comment is no verdict.
    fn by_reviewer<'a>(reviews: impl Iterator<Item = &'a Value>) -> HashMap<Option<String>, Self> {
        let verdict = |review: &Value| {
            let verdict = match review["state"].as_str()? {
                _ if review["dismissed"] == true => Self::None,
                "DISMISSED" => Self::None,
                "APPROVED" => Self::Approved,
                "CHANGES_REQUESTED" | "REQUEST_CHANGES" => Self::ChangesRequested,
                _ => return None,
            };
            Some((text(review, "/user/login"), verdict))
        };
        reviews.filter_map(verdict).collect()
    }
}

impl Merge {
    /// Reads a pull request's `mergeable_state`.
    pub(crate) fn on_github(pull: &Value) -> Self {
        match pull["mergeable_state"].as_str() {
            Some("clean" | "has_hooks") => Self::Ready,
            Some("blocked" | "unstable") => Self::Blocked,
            Some("behind") => Self::Behind,
            Some("dirty") => Self::Conflicts,
            _ => Self::Unknown,
        }
    }

    /// Gitea's `mergeable` ignores the rules of the base `branch`, so they are checked here.
    pub(crate) fn on_gitea(
        pull: &Value,
        branch: &Value,
        statuses: &Listing,
        reviews: &Listing,
    ) -> Self {
        let (Listing::Items(statuses), Listing::Items(reviews)) = (statuses, reviews) else {
            return Self::Unknown;
        };
        // It is also false while Gitea is still looking for conflicts.
        if pull["mergeable"] != true || !branch.is_object() {
            return Self::Unknown;
        }
        let has_passed = |pattern: &Value| {
            let Some(Ok(glob)) = pattern.as_str().map(Glob::new) else { return false };
            let matcher = glob.compile_matcher();
            let matches =
                |status: &&Value| matcher.is_match(text(status, "/context").unwrap_or_default());
            let worst = statuses.iter().filter(matches).map(Checks::of_one).max();
            matches!(worst, Some(Checks::Success | Checks::None))
        };
        let mut required = branch["status_check_contexts"].as_array().into_iter().flatten();
        let has_checks = branch["enable_status_check"] != true || required.all(has_passed);

        let official = reviews.iter().filter(|review| review["official"] != false);
        let verdicts = Reviews::by_reviewer(official).into_values();
        let approvals = verdicts.filter(|verdict| *verdict == Reviews::Approved).count() as u64;
        let has_approvals = approvals >= branch["required_approvals"].as_u64().unwrap_or(0);
        if has_checks && has_approvals { Self::Ready } else { Self::Blocked }
    }
}
