//! `pr status`: where each pull request stands. It needs no clone.

use indexmap::IndexSet;
use serde::Serialize;

use base::finding::{Finding, Severity};

use crate::http::{ATTEMPTS, backoff};
use crate::order::Part;
use crate::pull::{Pull, State};
use crate::readiness::{Checks, Merge, Reviews};
use crate::{Campaign, Found, Link, Outcome, in_repo, order};

#[derive(Serialize)]
pub struct Status {
    pub repo: String,
    /// `open`, `draft`, `merged`, `closed`, `none`, or `unknown` after a failure.
    pub state: &'static str,
    #[serde(flatten)]
    pub link: Link,
    /// Only an open pull request has `checks`, `reviews` and `merge`.
    pub checks: Option<Checks>,
    pub reviews: Option<Reviews>,
    pub merge: Option<Merge>,
    /// The repos that must merge their pull requests, or finish their steps, first.
    pub waits_for: Vec<String>,
}

impl Status {
    /// What it waits for: other repos first, then what it needs itself.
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
        let draft = (self.state == "draft").then_some("a person to mark it ready");
        let is_explained = [draft, checks, reviews].iter().any(Option::is_some);
        let merge = self.merge.and_then(|merge| match merge {
            Merge::Ready => None,
            Merge::Conflicts => Some("conflicts to be resolved"),
            Merge::Behind => Some("an update from the base branch"),
            // Passing checks would hide that the required ones have not started.
            Merge::Blocked if self.checks == Some(Checks::Success) => {
                Some("required checks or reviews")
            }
            Merge::Unknown if !is_explained => Some("the forge to call it mergeable"),
            Merge::Blocked | Merge::Unknown => None,
        });
        let own = [draft, checks, reviews, merge].into_iter().flatten();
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
        let (mut parts, mut pending) = (Vec::new(), Vec::new());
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
                merge: None,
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
            parts.push(if is_over {
                Part::default()
            } else {
                Part::recorded(self.fleet, repo, pull)
            });
            pending.push(is_pending || found.is_err());
            if index < self.repos.len() {
                let inspected = found.and_then(|found| self.inspect(&found, &mut row));
                findings.extend(inspected.err().map(|failure| in_repo(repo, &failure)));
                rows.push(row);
            } else if let Err(failure) = found {
                findings.push(in_repo(repo, &failure).severity(Severity::Warning));
            }
            self.host.advance(&repo.name);
        }
        let mut placed: Vec<_> =
            rows.into_iter().zip(order::arrange(self.fleet, &parts, &pending)).collect();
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
        row.merge = Some(Merge::Unknown);
        let Found { hosted, base, .. } = found;
        let commit = pull.commit.as_deref().unwrap_or(&pull.branch);
        let [statuses, runs, workflows] = self.forge.checks(hosted, commit)?;
        row.checks = Some(Checks::of(&statuses, &workflows).max(Checks::of(&runs, &workflows)));
        let reviews = self.forge.reviews(hosted, pull.number)?;
        row.reviews = Some(Reviews::of(&reviews));

        let mut details = self.forge.pull_details(hosted, pull.number)?;
        // GitHub only starts to work out its verdict when it is asked.
        for attempt in 1..ATTEMPTS {
            if details["mergeable_state"] == "unknown" {
                self.host.sleep(backoff(attempt));
                details = self.forge.pull_details(hosted, pull.number)?;
            }
        }
        row.merge = Some(if self.forge.is_gitea() && details["mergeable_state"].is_null() {
            let branch = self.forge.branch(hosted, pull.base.as_ref().unwrap_or(base))?;
            Merge::on_gitea(&details, &branch, &statuses, &reviews)
        } else {
            Merge::on_github(&details)
        });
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
