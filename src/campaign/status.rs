//! `pr status`: where each pull request stands. It needs no clone.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::Value;

use super::forge::Optional;
use super::pull::{Pull, State, text};
use super::{Campaign, Found, Link, Outcome, blame, order};
use crate::finding::{Finding, Severity};

#[derive(Serialize)]
pub struct Status {
    pub repo: String,
    /// `open`, `draft`, `merged`, `closed`, `none`, or `unknown` after a failure.
    pub state: &'static str,
    #[serde(flatten)]
    pub link: Link,
    /// Only an open pull request has `checks` and `reviews`.
    pub checks: Option<Checks>,
    pub reviews: Option<Reviews>,
    /// The repos whose pull requests must merge first.
    pub waits_for: Vec<String>,
}

/// From the least telling to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Checks {
    None,
    Success,
    Unknown,
    Pending,
    Failure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reviews {
    None,
    Approved,
    Unknown,
    ChangesRequested,
}

impl Status {
    /// All that stands between it and a merge: other repos first, then its own needs.
    pub fn obstacles(&self) -> Vec<&str> {
        let checks = self.checks.and_then(|checks| match checks {
            Checks::Success => None,
            Checks::Failure => Some("a fix"),
            _ => Some("checks"),
        });
        let reviews = self.reviews.and_then(|reviews| match reviews {
            Reviews::Approved => None,
            Reviews::ChangesRequested => Some("the requested changes"),
            _ => Some("a review"),
        });
        let draft = (self.state == "draft").then_some("leaving draft");
        let own = [draft, checks, reviews].into_iter().flatten();
        let mut all: Vec<_> = self.waits_for.iter().map(String::as_str).chain(own).collect();
        if all.is_empty() && self.state == "open" {
            all.push("a person to merge it");
        }
        all
    }
}

impl Campaign<'_> {
    pub fn status(&self) -> Outcome<Status> {
        let repos = [self.repos.clone(), self.repos_below()].concat();
        let (mut rows, mut findings) = (Vec::new(), Vec::new());
        let (mut packages, mut pending) = (Vec::new(), Vec::new());
        self.host.begin("looking up", repos.len());
        for (index, repo) in repos.iter().enumerate() {
            let found = self.look_up(repo, &mut findings);
            let pull = found.as_ref().ok().and_then(|found| found.pull.as_ref());
            let mut row = Status {
                repo: repo.name.clone(),
                state: if found.is_ok() { state(pull) } else { "unknown" },
                link: pull.map(Pull::link).unwrap_or_default(),
                checks: None,
                reviews: None,
                waits_for: Vec::new(),
            };
            if let Some(pull) = pull
                && pull.is_open()
            {
                row.waits_for = pull.record().unwrap_or_default().waits_for_steps;
            }
            // A merged or ended pull request waits for nothing, and nothing waits for it.
            let is_pending = pull.is_some_and(Pull::is_pending);
            let is_over = pull.is_some() && !is_pending;
            packages.push(if is_over {
                Vec::new()
            } else {
                order::recorded_packages(self.fleet, repo, pull)
            });
            pending.push(is_pending || found.is_err());
            if index < self.repos.len() {
                let inspected = found.and_then(|found| self.inspect(&found, &mut row));
                findings.extend(inspected.err().map(|failure| blame(repo, &failure)));
                rows.push(row);
            } else if let Err(failure) = found {
                findings.push(blame(repo, &failure).severity(Severity::Warning));
            }
            self.host.advance(&repo.name);
        }
        let mut placed: Vec<_> =
            rows.into_iter().zip(order::arrange(self.fleet, &packages, &pending)).collect();
        for (row, place) in &mut placed {
            let with_pulls = place.after.iter().map(|other| repos[*other].name.clone());
            let all: IndexSet<_> = row.waits_for.drain(..).chain(with_pulls).collect();
            row.waits_for.extend(all);
        }
        placed.sort_by_key(|(_, place)| place.wave);
        Outcome { rows: placed.into_iter().map(|(row, _)| row).collect(), findings }
    }

    fn inspect(&self, found: &Found, row: &mut Status) -> Result<(), Finding> {
        let Some(pull) = found.open_pull() else { return Ok(()) };
        (row.checks, row.reviews) = (Some(Checks::Unknown), Some(Reviews::Unknown));
        let commit = pull.commit.as_deref().unwrap_or(&pull.branch);
        row.checks = self.forge.checks(&found.hosted, commit)?.iter().map(checks).max();
        row.reviews = Some(reviews(&self.forge.reviews(&found.hosted, pull.number)?));
        Ok(())
    }
}

fn state(pull: Option<&Pull>) -> &'static str {
    match pull.map(|pull| (pull.state, pull.is_draft)) {
        None => "none",
        Some((State::Open, true)) => "draft",
        Some((State::Open, false)) => "open",
        Some((State::Merged, _)) => "merged",
        Some((State::Closed, _)) => "closed",
    }
}

/// Sums up check runs or commit statuses. Those that were skipped prove nothing.
fn checks(listed: &Optional) -> Checks {
    let Optional::Items(items) = listed else { return Checks::Unknown };
    let verdict = |item: &Value| match ["conclusion", "state", "status"]
        .iter()
        .find_map(|key| item[key].as_str())
    {
        Some("success") => Checks::Success,
        Some("skipped" | "neutral") => Checks::None,
        Some("pending" | "queued" | "in_progress" | "waiting" | "requested") => Checks::Pending,
        Some(_) => Checks::Failure,
        None => Checks::Unknown,
    };
    items.iter().map(verdict).max().unwrap_or(Checks::None)
}

/// Each reviewer's last verdict counts. A comment is no verdict.
fn reviews(listed: &Optional) -> Reviews {
    let Optional::Items(items) = listed else { return Reviews::Unknown };
    let verdict = |review: &Value| {
        let verdict = match review["state"].as_str()? {
            _ if review["dismissed"] == true => Reviews::None,
            "DISMISSED" => Reviews::None,
            "APPROVED" => Reviews::Approved,
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" => Reviews::ChangesRequested,
            _ => return None,
        };
        Some((text(review, "/user/login"), verdict))
    };
    let latest: HashMap<_, _> = items.iter().filter_map(verdict).collect();
    latest.into_values().max().unwrap_or(Reviews::None)
}
