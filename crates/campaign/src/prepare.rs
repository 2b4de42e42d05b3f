//! Works out in a clone what a repo's branch should hold. Nothing here writes to the forge.

use std::collections::{BTreeSet, HashSet};

use base::change::{self, Change, ChangeSet};
use base::finding::{Failure, Finding, Severity};
use base::packaging::header;
use base::rules::campaign::BRANCH_IN_USE;
use base::rules::checkout::{GENERATOR_PENDING, MANUAL_STEP, OUTDATED_ARRAY};
use base::tree::{Folder, Tree};
use fleet::model::{Fleet, Repo};
use formats::generator_command;
use formats::pyproject::GENERATOR;
use reconcile::check::{self, State as Checked};
use reconcile::plan;
use reconcile::plan::identity::{self, IfNew};
use reconcile::purpose::{Purpose, Stakes};

use crate::commands::Shell;
use crate::commit::{Commit, Staged};
use crate::forge::Hosted;
use crate::git::Workdir;
use crate::pull::{Pull, State};
use crate::{Campaign, Found, Request};

#[derive(Default)]
pub struct Prepared {
    /// The tip of the base branch.
    pub base: String,
    /// The manifest's changes to the base branch.
    pub changes: Vec<Change>,
    pub purpose: Purpose,
    /// The files that the `--run` commands change, and the manifest does not.
    pub run_files: Vec<String>,
    /// The files that only the `after` commands change.
    pub regenerated_files: Vec<String>,
    /// Whether the `--run` commands change any file.
    pub is_changed_by_run: bool,
    pub steps: Vec<Finding>,
    pub notes: Vec<Finding>,
    /// The messages of the steps that the `--run` commands have done.
    done_by_run: Vec<String>,
    /// The current tip of the campaign's branch. A push fails if the branch has moved from it.
    pub lease: Option<String>,
    /// The commit to make and push, unless the branch is up to date.
    pub push: Option<Staged>,
}

impl Prepared {
    /// Every file that the pull request changes.
    pub fn files(&self) -> Vec<String> {
        let changed = self.changes.iter().map(|change| &change.path);
        changed.chain(&self.run_files).chain(&self.regenerated_files).cloned().collect()
    }

    pub fn needs_pull(&self) -> bool {
        !self.files().is_empty()
    }

    /// Whether the base branch still lacks something, be it a change or a person's step.
    pub fn is_pending(&self) -> bool {
        self.needs_pull() || !self.steps.is_empty()
    }

    /// `None` where a command or a person makes the change, so that the tool cannot judge it.
    pub fn stakes(&self) -> Option<&Stakes> {
        self.purpose.stakes.as_ref().filter(|_| !self.is_changed_by_run && !self.changes.is_empty())
    }

    /// The keys of the packages that the changes and the steps are for.
    pub fn packages(&self, fleet: &Fleet, repo: &Repo) -> Vec<String> {
        let changed = self.changes.iter().flat_map(|change| &change.packages);
        let with_steps = self.steps.iter().filter_map(|step| step.package.as_ref());
        let mut keys: BTreeSet<_> = changed.chain(with_steps).collect();
        // A command, or a step that names no package, may concern any of them.
        let has_only_unnamed_steps =
            keys.is_empty() && !self.steps.is_empty() && !self.needs_pull();
        let is_repo_wide = self.purpose.stakes.as_ref().is_some_and(Stakes::concern_every_package);
        if self.is_changed_by_run || has_only_unnamed_steps || is_repo_wide {
            keys.extend(fleet.packages_of(repo).iter().map(|package| &package.key));
        }
        keys.into_iter().cloned().collect()
    }
}

/// The result of applying the manifest and the commands to one commit.
#[derive(Default)]
struct Applied {
    set: ChangeSet,
    purpose: Purpose,
    tree: String,
    /// The paths that differ from the commit.
    files: Vec<String>,
    /// The paths that the `--run` commands changed.
    run_files: Vec<String>,
    /// The messages of the findings in `set` that the `--run` commands resolved.
    done_by_run: Vec<String>,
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
        let (fleet, clone) = (self.campaign.fleet, Folder::new(&workdir.folder));
        identity::check(fleet, self.repo, &clone, &found.hosted.name, IfNew::Accept)?;
        let Applied { set, purpose, tree, mut files, run_files, done_by_run } =
            self.apply(&base, self.request.commands, false)?;
        let mut prepared = Prepared { base: base.clone(), done_by_run, ..Prepared::default() };
        self.sort_findings(set.findings, &mut prepared);
        if files.is_empty() {
            return Ok(prepared);
        }
        files.retain(|path| {
            set.changes.iter().all(|change| change.path != *path && change.old_path() != path)
        });
        (prepared.changes, prepared.purpose) = (set.changes, purpose);
        prepared.is_changed_by_run = !run_files.is_empty();
        let run_files: HashSet<_> = run_files.into_iter().collect();
        (prepared.run_files, prepared.regenerated_files) =
            files.into_iter().partition(|path| run_files.contains(path));

        let url = self.head.map(|head| &*head.clone_url);
        let tip = self.fetch_tip()?;
        prepared.lease = tip.as_ref().map(|tip| tip.id.clone());
        let asked = workdir.fingerprint(&base, &tree)?;
        let on_base =
            Staged { parent: base, tree, asked, is_on_base: true, replaced_message: None };
        prepared.push = match tip.zip(url) {
            None => Some(on_base),
            Some((tip, _)) if self.has_merged(&tip)? => Some(on_base),
            Some((ref tip @ Commit { untouched_on: Some(ref parent), .. }, _)) => {
                let lacks_sign_off = self.request.signs_off && !tip.is_signed_off();
                let is_stale =
                    lacks_sign_off || !self.is_same_change((parent, &tip.id), &on_base)?;
                is_stale.then(|| Staged { replaced_message: Some(tip.message.clone()), ..on_base })
            }
            Some((tip, url)) => self.on_top_of(tip.id, url, on_base.asked, &mut prepared)?,
        };
        Ok(prepared)
    }

    /// The tip of the campaign's branch, if it exists. Fails if git could not create the branch.
    fn fetch_tip(&self) -> Result<Option<Commit>, Finding> {
        let name = self.campaign.branch;
        // A fork that does not exist yet will get a copy of every upstream branch.
        let holder = self.head.unwrap_or(&self.found.hosted);
        let branches = self.workdir.remote_branches(&holder.clone_url)?;
        if self.head.is_some() && branches.contains_key(name) {
            return self.workdir.fetch_tip(&holder.clone_url).map(Some);
        }
        // git keeps a branch as a file, so its name cannot be a folder of other branches too.
        let is_inside = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.starts_with('/'))
        };
        let clash = branches.keys().find(|other| is_inside(other, name) || is_inside(name, other));
        let Some(other) = clash else { return Ok(None) };
        let message = format!(
            "git cannot create the branch `{name}`, because {} has the branch `{other}`",
            holder.name
        );
        Err(Finding::new(BRANCH_IN_USE, message)
            .help(format!("choose another `--branch`, or delete `{other}`")))
    }

    /// The commit to add to a branch that people have worked on. The tool's earlier commits are
    /// reverted first. That removes what the manifest no longer asks for, and shows which steps
    /// are done.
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
        }
        // Redo the change only if it differs. The same edit could land on other lines and cost a
        // push.
        let starts_over = is_undone && own.first().is_some_and(|latest| latest.asked != asked);
        if is_undone && !starts_over {
            let set = self.plan()?;
            let steps = self.check(&set, Checked::Planned);
            self.sort_findings([set.findings, steps].concat(), prepared);
        }
        if !starts_over {
            workdir.check_out(&tip)?;
        }
        // A command such as `echo >> file` must not run a second time on its own result.
        let has_run = own.first().is_some_and(|latest| latest.asked == asked);
        let commands = if has_run { &[] } else { self.request.commands };
        let Applied { set, tree, files, .. } = self.apply(&tip, commands, starts_over)?;
        self.sort_findings(set.findings, prepared);

        let is_outdated = !is_undone && own.iter().any(|commit| commit.asked != asked);
        // If a person replaced the whole message, the tool cannot recognise its first commit.
        let has_lost_first =
            found.open_pull().is_some() && own.iter().all(|commit| !commit.is_first);
        let has_later_change = !own.is_empty() || !files.is_empty();
        if is_outdated || (has_lost_first && has_later_change) {
            let message = "the manifest changed after people edited the tool's commit, so the \
                           earlier change was not taken back";
            let help = "remove from the branch whatever the manifest no longer asks for";
            prepared
                .steps
                .push(Finding::new(MANUAL_STEP, message).help(help).repo(&self.repo.name));
        }
        let staged = Staged { parent: tip, tree, asked, is_on_base: false, replaced_message: None };
        Ok((!files.is_empty()).then_some(staged))
    }

    fn plan(&self) -> Result<ChangeSet, Failure> {
        let folder = Folder::new(&self.workdir.folder);
        plan::checkout(self.campaign.fleet, self.repo, &folder, self.request.options)
    }

    /// The steps that the result of `set` calls for.
    fn check(&self, set: &ChangeSet, state: Checked) -> Vec<Finding> {
        let folder = Folder::new(&self.workdir.folder);
        check::result(
            self.campaign.fleet,
            &[(self.repo, &folder)],
            self.request.options,
            set,
            state,
        )
    }

    /// Writes the manifest's changes, runs `commands`, and then runs the repo's `after` commands if
    /// anything has changed. `is_edited` says that the folder already differs from `commit`.
    fn apply(
        &self,
        commit: &str,
        commands: &[String],
        is_edited: bool,
    ) -> Result<Applied, Failure> {
        let Self { repo, workdir, request, .. } = self;
        let mut applied = Applied { set: self.plan()?, ..Applied::default() };
        let ChangeSet { changes, findings, .. } = &applied.set;
        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
        Failure::check(errors.cloned().collect())?;
        let mut steps = self.check(&applied.set, Checked::Planned);
        if !changes.is_empty() {
            let clone = Folder::new(&workdir.folder);
            applied.purpose =
                Purpose::of(self.campaign.fleet, repo, &clone, request.options, changes);
        }
        change::write(changes, |_| Folder::new(&workdir.folder))?;

        let written: Vec<_> = changes.iter().map(|change| &*change.path).collect();
        let shell = Shell { workdir, repo, timeout: request.command_timeout };
        if !commands.is_empty() {
            // Plan again, so that findings which the manifest's changes ended are not credited to
            // the commands.
            let open_before = if findings.is_empty() { Vec::new() } else { self.plan()?.findings };
            let tree_before = workdir.stage(&written)?;
            shell.run(commands, "`--run`")?;
            applied.run_files = workdir.changed_paths(&tree_before, &workdir.stage(&written)?)?;
            applied.done_by_run = self.resolved(open_before)?;
        }
        if changes.is_empty() && applied.run_files.is_empty() && !is_edited {
            return Ok(applied);
        }
        let generator = generator_command(&Folder::new(&workdir.folder));
        let after: Vec<_> = repo
            .after
            .iter()
            .map(|command| if command == GENERATOR { &generator } else { command }.clone())
            .collect();
        shell.run(&after, "the repo's `after` in the manifest")?;
        if !commands.is_empty() || !repo.after.is_empty() {
            workdir.restore_head(commit)?;
            let changed = workdir.changed_paths(commit, &workdir.stage(&written)?)?;
            self.stamp(changed.iter().filter(|path| !written.contains(&path.as_str())))?;
            // The commands may have changed what was left behind.
            let planned = std::mem::replace(&mut steps, self.check(&applied.set, Checked::Written));
            let done = planned.into_iter().filter(|step| !steps.contains(step));
            applied.done_by_run.extend(done.map(|step| step.message.clone()));
        }
        applied.tree = workdir.stage(&written)?;
        applied.files = workdir.changed_paths(commit, &applied.tree)?;
        applied.set.findings.extend(steps);
        Ok(applied)
    }

    /// Brings the copyright headers of files that commands have changed up to date, as the repo's
    /// own checks demand.
    fn stamp<'p>(&self, paths: impl Iterator<Item = &'p String>) -> Result<(), Failure> {
        let folder = || Folder::new(&self.workdir.folder);
        let stamped = |path: &String| {
            let before = folder().read(path).ok()??;
            let after = header::stamped(
                path,
                &before,
                false,
                &self.repo.copyright,
                self.request.options.year,
            );
            (after != before && !self.workdir.folder.join(path).is_symlink()).then(|| Change {
                path: path.clone(),
                before: Some(before),
                after: Some(after),
                ..Change::default()
            })
        };
        Ok(change::write(&paths.filter_map(stamped).collect::<Vec<_>>(), |_| folder())?)
    }

    /// The messages of those `findings` that planning no longer reports.
    fn resolved(&self, findings: Vec<Finding>) -> Result<Vec<String>, Failure> {
        if findings.is_empty() {
            return Ok(Vec::new());
        }
        let remaining = self.plan()?.findings;
        let is_gone = |message: &String| remaining.iter().all(|other| other.message != *message);
        Ok(findings.iter().map(|finding| finding.message.clone()).filter(is_gone).collect())
    }

    /// Adds those of `findings` that are new to the steps or the notes.
    fn sort_findings(&self, findings: Vec<Finding>, prepared: &mut Prepared) {
        let known = [&prepared.steps, &prepared.notes].into_iter().flatten();
        let mut known: Vec<_> = known.map(|finding| finding.message.clone()).collect();
        known.extend_from_slice(&prepared.done_by_run);
        for finding in findings.into_iter().filter(|finding| !known.contains(&finding.message)) {
            match finding.severity {
                // The repo's `after` commands are trusted to run the generator.
                _ if [GENERATOR_PENDING, OUTDATED_ARRAY].contains(&finding.rule)
                    && !self.repo.after.is_empty() => {}
                Severity::Note if finding.rule != GENERATOR_PENDING => prepared.notes.push(finding),
                _ => prepared.steps.push(finding.severity(Severity::Warning)),
            }
        }
    }

    /// Whether the branch is left over from a merged pull request, with nothing pushed since.
    fn has_merged(&self, tip: &Commit) -> Result<bool, Finding> {
        let Found { hosted, pull, .. } = self.found;
        let is_merged = |pull: &&Pull| pull.state == State::Merged && pull.record().is_some();
        let Some(pull) = pull.as_ref().filter(is_merged) else { return Ok(false) };
        // After a merge, Gitea's API still reports the branch's newest commit. This ref stays put.
        let name = format!("refs/pull/{}/head", pull.number);
        let merged = self.workdir.remote_ref(&hosted.clone_url, &name)?;
        Ok(merged.as_ref().or(pull.commit.as_ref()) == Some(&tip.id))
    }

    /// Whether the branch already makes the `new` change. Every push costs a CI run, so an open
    /// pull request stays on an older base while its files are the same before and after.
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
        if self.workdir.has_campaign_commit(url)? || has_record {
            return Ok(());
        }
        let message = format!(
            "the branch `{}` already exists, and this tool did not create it",
            self.campaign.branch
        );
        Err(Finding::new(BRANCH_IN_USE, message).help("choose another `--branch`"))
    }
}
