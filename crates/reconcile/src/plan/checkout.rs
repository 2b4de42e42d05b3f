//! A checkout: generated files are rendered whole, and hand-written ones are patched.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use base::change::{Change, ChangeSet, Done, Reason};
use base::finding::Place;
use base::finding::{Failure, Finding, count, tidy};
use base::packaging::header;
use base::rules::checkout::UNREADABLE_ENTRY;
use base::rules::checkout::{DRIFT_LEFT, GENERATOR_PENDING, OUTDATED_ARRAY};
use base::tree::Tree;
use fleet::history;
use fleet::model::{Fleet, Managed, Repo, Waivers};
use fleet::render::{FileKind, Renderer};
use formats::dependencies::Dependencies;
use formats::generator_command;
use formats::pyproject::{GENERATOR, Pyproject};
use formats::{self, Checkout, Layout, Selection, VERSION_FILE};

use super::generated::Generated;
use super::{Options, follow_up};
use crate::check::asked;
use crate::drift::{Comparison, Drift, Found, Job, Remedy, Start, Subject, Topic};
use crate::patch::{Patched, Patcher};

/// One repo of a manifest, and its checkout.
pub struct Planner<'a> {
    pub repo: &'a Repo,
    pub tree: &'a dyn Tree,
    pub options: &'a Options<'a>,
    pub renderer: Renderer<'a>,
}

/// What applying the manifest to a checkout would change, and the steps that no waiver covers.
pub fn checkout(
    fleet: &Fleet,
    repo: &Repo,
    tree: &dyn Tree,
    options: &Options<'_>,
) -> Result<ChangeSet, Failure> {
    let in_repo = |findings: Vec<Finding>| {
        tidy(findings.into_iter().map(|finding| finding.repo(&repo.name)).collect())
    };
    let planned = Planner::new(fleet, repo, tree, options)
        .map_err(Failure::from)
        .and_then(|planner| planner.plan());
    let mut set = planned.map_err(|Failure(findings)| Failure(in_repo(findings)))?;
    set.findings = Waivers::new(fleet).apply(in_repo(set.findings));
    Ok(set)
}

impl<'a> Planner<'a> {
    pub fn new(
        fleet: &'a Fleet,
        repo: &'a Repo,
        tree: &'a dyn Tree,
        options: &'a Options<'a>,
    ) -> Result<Self, Finding> {
        let own = formats::release(tree)?;
        let older = options.since.and_then(|older| older.repo_named(&repo.name));
        // A hotfix is nothing to a checkout of another release.
        let is_behind = own.as_ref().is_some_and(|own| own.numbers() != repo.release.numbers());
        let is_left_alone = older.is_some_and(|older| {
            let is_hotfix = older.release.numbers() == repo.release.numbers();
            older.manages(Managed::Release)
                && (older.release == repo.release || is_hotfix && is_behind)
        });
        let is_moved = |own: &base::packaging::Release| {
            repo.manages(Managed::Release)
                && !is_left_alone
                && (own.numbers() != repo.release.numbers() || own.patch() < repo.release.patch())
        };
        let release =
            own.clone().filter(|own| !is_moved(own)).unwrap_or_else(|| repo.release.clone());
        let renderer = Renderer {
            is_in_checkout: true,
            has_version_file: own.is_some() || tree.is_left_out(VERSION_FILE),
            ..options.renderer(fleet, repo, release)?
        };
        Ok(Self { repo, tree, options, renderer })
    }

    /// The planner of the same checkout under another manifest, if that has the repo.
    pub fn under(&self, fleet: &'a Fleet) -> Option<Self> {
        Self::new(fleet, fleet.repo_named(&self.repo.name)?, self.tree, self.options).ok()
    }

    pub fn job(&self) -> Job<'_> {
        Job { repo: self.repo, renderer: &self.renderer, only: self.options.only }
    }

    /// Reads the hand-written files that the manifest speaks of.
    pub fn read(&self) -> Result<Checkout, Failure> {
        Checkout::read(self.tree, &self.job().selection(self.tree), &self.repo.grid())
    }

    /// Those, and every other packaging file of the checkout.
    pub fn whole_selection(&self) -> Selection {
        let mut selection = self.job().selection(self.tree);
        if !self.repo.manages_every_file() {
            selection.add(&Layout::read(self.tree));
            selection.recipe_folders.retain(|folder| {
                self.repo.recipes.iter().all(|recipe| !recipe.generate || recipe.folder != *folder)
            });
        }
        selection
    }

    /// How the hand-written files differ from the manifest, before any edit.
    pub fn compare(&self, checkout: &Checkout) -> Found {
        Comparison::new(self.job(), self.tree, checkout).find(&Start::of(checkout), &[])
    }

    fn plan(&self) -> Result<ChangeSet, Failure> {
        let older = self.options.since.and_then(|older| self.under(older));
        let selection = self.job().selection(self.tree);
        let since = older.as_ref().map(Self::job);
        let patched = asked::mend(&Patcher { job: self.job(), since, tree: self.tree, selection })?;
        let mut set = self.patches(&patched, &self.own_edits(&patched)?);
        let Generated { set: generated, spared } = self.generated(older.as_ref())?;
        set.append(generated);
        set.findings.extend(follow_up::steps(self, &patched, &set)?);
        set.findings.extend(self.notes(&patched, &set));
        let spared = spared + patched.spared.iter().filter(|drift| drift.is_difference()).count();
        if spared > 0 {
            let message = format!(
                "{} left alone in {}: `--since` applies only what the manifest changed after that revision",
                count(spared, "difference"),
                self.repo.name
            );
            let help = "that is right for a release branch or a change that has yet to merge; \
                        otherwise `sync` keeps them, and `render` without `--since` undoes them";
            set.findings.push(Finding::new(DRIFT_LEFT, message).help(help));
        }
        Ok(set)
    }

    /// The changes to hand-written files, and the steps that are left.
    fn patches(&self, patched: &Patched<'_>, own_edits: &HashSet<Topic>) -> ChangeSet {
        let (fleet, Patched { draft, done, .. }) = (self.renderer.fleet, patched);
        let mut set = ChangeSet { reached: patched.reached.clone(), ..ChangeSet::default() };
        for (path, edited) in &draft.files {
            let drifts = || edited.drifts.iter().map(|index| &done[*index]);
            let key = |drift: &Drift| Some(fleet.packages[drift.package?].key.clone());
            let in_words = |drift: &Drift| match &drift.remedy {
                Remedy::Edit { phrase, .. } => {
                    Some(Done { package: key(drift), phrase: phrase.clone() })
                }
                Remedy::Tell(..) => None,
            };
            let reason = |drift: &Drift| Reason {
                line: drift.line.filter(|_| drift.path == *path),
                message: drift.message.clone(),
                origin: drift.origin,
                undoes_own_edit: own_edits.contains(&drift.topic()),
            };
            let after = match edited.before.as_ref() {
                Some(before) if *before == edited.after => edited.after.clone(),
                before => header::stamped(
                    path,
                    &edited.after,
                    before.is_none(),
                    &self.repo.copyright,
                    self.options.year,
                ),
            };
            set.record(Change {
                repo: self.repo.name.clone(),
                path: edited.moved_to.as_ref().unwrap_or(path).clone(),
                moved_from: edited.moved_to.as_ref().map(|_| path.clone()),
                before: edited.before.clone(),
                after: Some(after),
                packages: drifts().filter_map(key).collect::<IndexSet<_>>().into_iter().collect(),
                edits: drifts().filter_map(in_words).collect::<IndexSet<_>>().into_iter().collect(),
                reasons: drifts()
                    .filter(|drift| drift.subject != Subject::Consequence)
                    .map(reason)
                    .collect::<IndexSet<_>>()
                    .into_iter()
                    .collect(),
            });
        }
        let bound = fleet
            .packages_of(self.repo)
            .iter()
            .flat_map(|package| package.cmake.conda.iter().chain(&package.cmake.wheel));
        let bound =
            bound.map(|path| path.as_str()).filter(|_| self.options.covers(FileKind::Cmake));
        let looked_at: HashSet<_> = patched
            .before
            .files()
            .map(|file| file.path())
            .filter(|path| *path != VERSION_FILE)
            .chain(bound)
            .collect();
        set.unchanged += looked_at.iter().filter(|path| !draft.files.contains_key(**path)).count();
        let mut originals = HashMap::new();
        for drift in &patched.left {
            if let Remedy::Tell(rule, help) = &drift.remedy {
                let original = originals
                    .entry(&drift.path)
                    .or_insert_with(|| draft.original_lines(&drift.path));
                let line = match original {
                    Some(lines) => {
                        drift.line.and_then(|line| lines.get(line.saturating_sub(1)).copied())
                    }
                    None => drift.line,
                };
                set.findings.push(Drift { line, ..drift.clone() }.finding(fleet, rule, help));
            }
        }
        set
    }

    /// The topics of the drifts that every earlier version of the manifest has too. The checkout
    /// never agreed with one of them there, so the repo has made those changes by itself.
    fn own_edits(&self, patched: &Patched<'_>) -> Result<HashSet<Topic>, Finding> {
        // A version that a shallow clone lacks may be the one that the checkout agrees with.
        let whole = self
            .options
            .history
            .filter(|history| matches!(history.start, history::Start::FirstCommit(_)));
        let Some(history) = whole else { return Ok(HashSet::new()) };
        let mut topics: HashSet<_> = patched.done.iter().map(Drift::topic).collect();
        let mut is_compared = false;
        for version in history.earlier() {
            if topics.is_empty() {
                break;
            }
            let Some(older) = version.fleet()?.and_then(|fleet| self.under(fleet)) else {
                continue;
            };
            let theirs: HashSet<_> =
                older.compare(&patched.before).drifts.iter().map(Drift::topic).collect();
            topics.retain(|topic| theirs.contains(topic));
            is_compared = true;
        }
        Ok(if is_compared { topics } else { HashSet::new() })
    }

    fn notes(&self, patched: &Patched<'_>, set: &ChangeSet) -> Vec<Finding> {
        let is_changed = |path: &str| set.changes.iter().any(|change| change.path == path);
        let sources = patched.before.dependency_files.iter().filter(|file| is_changed(&file.path));
        let pending = sources.map(|file| {
            let message = format!(
                "{} changes, and the files that are generated from it must follow",
                file.path
            );
            Finding::new(GENERATOR_PENDING, message)
                .help(format!("run `{}`", generator_command(self.tree)))
                .in_file(&file.path, None)
        });
        let mut notes: Vec<_> =
            pending.chain(patched.before.unread.iter().map(unread_note)).collect();
        let unchanged =
            patched.before.dependency_files.iter().filter(|file| !is_changed(&file.path));
        notes.extend(unchanged.flat_map(|file| outdated_arrays(file, &patched.before)));
        notes
    }
}

/// A note for each `pyproject.toml` with a generated entry that `source` no longer has.
fn outdated_arrays(source: &Dependencies, checkout: &Checkout) -> Vec<Finding> {
    let known: HashSet<_> = source.lists.iter().flat_map(|list| list.texts()).collect();
    let note = |file: &Pyproject| {
        let (entry, line) =
            file.generated_entries().into_iter().find(|(entry, _)| !known.contains(entry))?;
        let message = format!("`{entry}` was generated from an older {}", source.path);
        let finding = Finding::new(OUTDATED_ARRAY, message).help(format!("run `{GENERATOR}`"));
        Some(finding.in_file(&file.path, line))
    };
    let fed = checkout.pyprojects.iter().filter(|file| file.dependencies_path() == source.path);
    fed.filter_map(note).collect()
}

fn unread_note(fault: &Finding) -> Finding {
    let note =
        Finding::new(UNREADABLE_ENTRY, format!("this file is not checked: {}", fault.message));
    match &fault.place {
        Place::File { path, line } => note.in_file(path, *line),
        _ => note,
    }
}
