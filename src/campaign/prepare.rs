//! Works out in a clone what a repo's branch should hold. Nothing here writes to the forge.

use super::forge::Hosted;
use super::git::{Commit, Staged, Workdir};
use super::pull::{Pull, State};
use super::{Campaign, Found, Request};
use crate::change::{self, Change, ChangeSet};
use crate::finding::{Failure, Finding, Severity};
use crate::model::Repo;
use crate::plan;
use crate::rules::campaign::BRANCH_IN_USE;
use crate::rules::checkout::{GENERATOR_PENDING, MANUAL_STEP};
use crate::tree::Folder;

#[derive(Default)]
pub struct Prepared {
    /// What the base branch lacks. Empty if the repo needs no pull request.
    pub changes: Vec<Change>,
    /// The files that only the declared commands change.
    pub other_files: Vec<String>,
    pub steps: Vec<Finding>,
    pub notes: Vec<Finding>,
    /// Where the campaign's branch is now.
    pub lease: Option<String>,
    /// What is staged, if the branch must move.
    pub push: Option<Staged>,
}

/// The manifest, applied to one commit.
struct Applied {
    set: ChangeSet,
    tree: String,
    /// The paths that differ from the commit.
    files: Vec<String>,
}

pub struct Preparation<'a> {
    pub campaign: &'a Campaign<'a>,
    pub request: &'a Request<'a>,
    pub repo: &'a Repo,
    pub found: &'a Found,
    /// The repo that holds the branch. `None` for a fork that does not exist yet.
    pub head: Option<&'a Hosted>,
    pub workdir: &'a Workdir<'a>,
}

impl Preparation<'_> {
    pub fn run(&self) -> Result<Prepared, Failure> {
        let Self { workdir, found, .. } = self;
        let base = workdir.with_repair(|| {
            let base = workdir.fetch_base(&found.hosted.clone_url, &found.base)?;
            workdir.check_out(&base).map(|()| base)
        })?;
        let Applied { set, tree, mut files } = self.apply(&base, false)?;
        let mut prepared = Prepared::default();
        self.sort_findings(set.findings, &mut prepared);
        if files.is_empty() {
            return Ok(prepared);
        }
        files.retain(|path| set.changes.iter().all(|change| change.path != *path));
        (prepared.changes, prepared.other_files) = (set.changes, files);

        let url = self.head.map(|head| &*head.clone_url);
        let tip = url.map(|url| workdir.fetch_branch(url)).transpose()?.flatten();
        prepared.lease = tip.as_ref().map(|tip| tip.id.clone());
        let asked = workdir.fingerprint(&base, &tree)?;
        let on_base = Staged { parent: base, tree, asked, is_on_base: true };
        prepared.push = match tip.zip(url) {
            None => Some(on_base),
            Some((tip, _)) if self.has_merged(&tip)? => Some(on_base),
            Some((Commit { id, untouched_on: Some(parent), is_signed_off }, _)) => {
                let lacks_sign_off = self.request.signs_off && !is_signed_off;
                (lacks_sign_off || !self.is_same_change((&parent, &id), &on_base)?)
                    .then_some(on_base)
            }
            Some((tip, url)) => self.on_top_of(tip.id, url, on_base.asked, &mut prepared)?,
        };
        Ok(prepared)
    }

    /// What a branch that people have worked on needs. The tool's earlier commits are taken back
    /// first, so that what the manifest no longer asks for goes, and so do the steps that are done.
    fn on_top_of(
        &self,
        tip: String,
        url: &str,
        asked: String,
        prepared: &mut Prepared,
    ) -> Result<Option<Staged>, Failure> {
        let Self { workdir, found, .. } = self;
        self.check_is_ours(url)?;
        workdir.fetch_recent_base(&found.hosted.clone_url, &found.base)?;
        let own = workdir.own_commits()?;
        let is_undone = workdir.check_out_without(&tip, &own)?;
        if is_undone {
            prepared.steps.clear();
        } else if own.iter().any(|commit| commit.asked != asked) {
            let message = "the manifest has changed since people edited the tool's own changes";
            let help = "check that the branch holds nothing that it no longer asks for";
            prepared
                .steps
                .push(Finding::new(MANUAL_STEP, message).help(help).repo(&self.repo.name));
        }
        // Made anew, the same change could land on other lines, and cost a push.
        let starts_over = is_undone && own.first().is_some_and(|latest| latest.asked != asked);
        if is_undone && !starts_over {
            self.sort_findings(self.plan()?.findings, prepared);
        }
        if !starts_over {
            workdir.check_out(&tip)?;
        }
        let Applied { set, tree, files } = self.apply(&tip, starts_over)?;
        self.sort_findings(set.findings, prepared);
        Ok((!files.is_empty()).then_some(Staged { parent: tip, tree, asked, is_on_base: false }))
    }

    fn plan(&self) -> Result<ChangeSet, Failure> {
        let folder = Folder::new(&self.workdir.folder);
        plan::checkout(self.campaign.fleet, self.repo, &folder, self.request.options)
    }

    /// `is_edited` says that the folder already differs from `commit`.
    fn apply(&self, commit: &str, is_edited: bool) -> Result<Applied, Failure> {
        let Self { repo, workdir, .. } = self;
        let set = self.plan()?;
        let errors = set.findings.iter().filter(|finding| finding.severity == Severity::Error);
        Failure::check(errors.cloned().collect())?;
        if set.changes.is_empty() && !is_edited {
            return Ok(Applied { set, tree: String::new(), files: Vec::new() });
        }
        change::write(&set.changes, |_| Folder::new(&workdir.folder))?;
        repo.after.iter().try_for_each(|script| workdir.run_declared(script))?;
        let written: Vec<_> = set.changes.iter().map(|change| &*change.path).collect();
        let tree = workdir.stage(&written)?;
        let files = workdir.difference(&["--name-only", "-z"], commit, &tree)?;
        Ok(Applied { set, tree, files: files.split_terminator('\0').map(str::to_owned).collect() })
    }

    /// Adds those of `findings` that are new to the steps or the notes.
    fn sort_findings(&self, findings: Vec<Finding>, prepared: &mut Prepared) {
        let known = [&prepared.steps, &prepared.notes].into_iter().flatten();
        let known: Vec<_> = known.map(|finding| finding.message.clone()).collect();
        for finding in findings.into_iter().filter(|finding| !known.contains(&finding.message)) {
            match finding.severity {
                // The repo's `after` commands are trusted to run the generator.
                _ if finding.rule == GENERATOR_PENDING && !self.repo.after.is_empty() => {}
                Severity::Note if finding.rule != GENERATOR_PENDING => prepared.notes.push(finding),
                _ => prepared.steps.push(finding.severity(Severity::Warning)),
            }
        }
    }

    /// Whether the branch is only what an earlier, merged pull request left behind.
    fn has_merged(&self, tip: &Commit) -> Result<bool, Finding> {
        let Found { hosted, pull, .. } = self.found;
        let is_merged = |pull: &&Pull| pull.state == State::Merged && pull.record().is_some();
        let Some(pull) = pull.as_ref().filter(is_merged) else { return Ok(false) };
        // Gitea's API goes on following the branch after the merge, but this ref does not.
        let name = format!("refs/pull/{}/head", pull.number);
        let merged = self.workdir.remote_ref(&hosted.clone_url, &name)?;
        Ok(merged.as_ref().or(pull.commit.as_ref()) == Some(&tip.id))
    }

    /// Every push costs a CI run, so an open pull request stays on an older base for as long as it
    /// turns the same files into the same files.
    fn is_same_change(&self, (parent, tip): (&str, &str), new: &Staged) -> Result<bool, Finding> {
        if parent != new.parent && self.found.open_pull().is_none() {
            return Ok(false);
        }
        let raw = |from, to| self.workdir.difference(&["--raw"], from, to);
        Ok(raw(parent, tip)? == raw(&new.parent, &new.tree)?)
    }

    /// A mistyped `--branch` must not add commits to someone's work, or to a release branch.
    /// This also fetches the branch's recent history.
    fn check_is_ours(&self, url: &str) -> Result<(), Finding> {
        let has_record = self.found.open_pull().is_some_and(|pull| pull.record().is_some());
        if self.workdir.branch_began_here(url)? || has_record {
            return Ok(());
        }
        let message =
            format!("the branch `{}` exists, and no campaign made it", self.campaign.branch);
        Err(Finding::new(BRANCH_IN_USE, message).help("choose another `--branch`"))
    }
}
