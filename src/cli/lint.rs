//! `lint`.

use std::collections::BTreeMap;

use author::import;
use base::finding::{Failure, Finding, Severity, count};
use base::git::Git;
use base::rules::campaign::GIT;
use base::rules::input::USAGE;
use base::tree::{Folder, Revision, Tree};
use fleet::model::Fleet;
use fleet::render::Templates;
use reconcile::inspect::{self, Imports};
use reconcile::plan::Options;

use super::checkouts::Checkouts;
use super::output::{Exit, Report};
use super::progress::during;
use super::session::{Session, current_year};

/// Find packaging mistakes in checkouts, with or without a manifest, and mistakes in the manifest
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen lint --checkout .                           needs no manifest
  rapids-recipegen lint --checkout . --strict --base main      fail only for new mistakes
  rapids-recipegen lint --strict                               the manifest alone")]
pub struct Lint {
    #[command(flatten)]
    checkouts: Checkouts,
    /// Report only what is new since this git revision; a difference from the manifest is only a note
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// See only the files that git tracks; --base implies it
    #[arg(long)]
    tracked: bool,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
    /// Do not read the Python and Cython modules, and so do not compare imports with dependencies
    #[arg(long)]
    no_imports: bool,
}

type Trees<'a> = [(String, &'a dyn Tree)];

impl Lint {
    pub fn run(mut self, session: &mut Session) -> Result<Report, Failure> {
        self.checkouts.only_tracked = self.tracked || self.base.is_some();
        let has_manifest = session.has_manifest();
        if !self.checkouts.are_given() && !has_manifest {
            let help = "to check the repo in this folder, add `--checkout .`; or name a manifest with `-m FILE`";
            session.file().map_err(|missing| missing.help(help))?;
        }
        let load = || {
            self.checkouts.start_listing();
            session.load_fleet()
        };
        let fleet = has_manifest.then(load).transpose()?;
        let folders = match &fleet {
            Some(fleet) => self
                .checkouts
                .open(session, fleet)?
                .unwrap_or_default()
                .into_iter()
                .map(|(repo, folder)| (repo.name.clone(), folder))
                .collect(),
            None => self.checkouts.discover(session)?,
        };
        let trees: Vec<_> =
            folders.iter().map(|(name, folder)| (name.clone(), folder as &dyn Tree)).collect();
        let mut findings = during("checking", || self.findings(fleet.as_ref(), &trees))?;
        if let Some(base) = &self.base {
            let mut before = Vec::new();
            for revisions in earlier_states(&folders, base)? {
                let names = folders.iter().map(|(name, _)| name.clone());
                let trees: Vec<_> = names.zip(revisions.iter().map(|tree| &**tree)).collect();
                match self.findings(fleet.as_ref(), &trees) {
                    Err(failure) if failure.0.iter().any(|fault| fault.rule == GIT) => {
                        return Err(failure);
                    }
                    // What was not valid then has no findings to excuse.
                    outcome => before.extend(outcome.unwrap_or_default()),
                }
            }
            findings = lint::gained(findings, &before);
        }
        let mut report = Report { findings, findings_are_result: true, ..Report::default() };
        if self.strict && report.count(Severity::Warning) > 0 {
            report.exit = Exit::Findings;
        }
        let read = match &folders[..] {
            [] => String::new(),
            [(only, _)] => format!(" in {only}"),
            all => format!(" in {}", count(all.len(), "repo")),
        };
        report.summary = Some(format!("{}{read}", report.tally()));
        Ok(report)
    }

    fn findings(
        &self,
        declared: Option<&Fleet>,
        trees: &Trees<'_>,
    ) -> Result<Vec<Finding>, Failure> {
        let outline = if declared.is_none() { Some(outline(trees)?) } else { None };
        let (Some(fleet), templates) = (declared.or(outline.as_ref()), Templates::built_in()?)
        else {
            return Ok(Vec::new());
        };
        let checkouts: Vec<_> = trees
            .iter()
            .filter_map(|(name, tree)| Some((fleet.repo_named(name)?, *tree)))
            .collect();
        let inspect =
            if declared.is_some() { inspect::with_manifest } else { inspect::without_manifest };
        let imports = if self.no_imports { Imports::Skipped } else { Imports::Read };
        let options = Options::new(&templates, current_year());
        let mut findings = inspect(fleet, &checkouts, &options, imports)?;
        // One repo's CI does not fail for another's packages.
        let selected = if trees.is_empty() {
            fleet.select_repos(&self.checkouts.repos)?
        } else {
            checkouts.iter().map(|(repo, _)| *repo).collect()
        };
        let selected: std::collections::HashSet<_> =
            selected.iter().map(|repo| &repo.name).collect();
        findings.retain(|finding| {
            let packages =
                finding.package.iter().chain(&finding.related).filter_map(|key| fleet.by_key(key));
            let repos: Vec<_> =
                packages.filter_map(|id| fleet.repo_of(&fleet.packages[id])).collect();
            finding.repo.is_some()
                || repos.is_empty()
                || repos.iter().any(|repo| selected.contains(&repo.name))
        });
        Ok(findings)
    }
}

/// What `import` makes of checkouts that have no manifest: their packages, without any spec.
pub fn outline(trees: &Trees<'_>) -> Result<Fleet, Failure> {
    let checkouts: Vec<_> = trees
        .iter()
        .map(|(name, tree)| import::Checkout { name: name.clone(), github: None, tree: *tree })
        .collect();
    Ok(import::outline(&checkouts, true, &mut Vec::new())?.1.fleet)
}

/// The checkouts at `revision`. While a merge into that revision is being concluded, what the other
/// side has is not new either, so they are given a second time, as that side has them.
fn earlier_states(
    folders: &[(String, Folder)],
    revision: &str,
) -> Result<Vec<Vec<Box<dyn Tree>>>, Finding> {
    if folders.is_empty() {
        return Err(Finding::new(USAGE, "`--base` is a revision of a checkout")
            .help("add `--checkout DIR` or `--workspace DIR`"));
    }
    let mut sides = Vec::new();
    for (name, folder) in folders {
        let git = Git::around(folder.root())?.ok_or_else(|| {
            Finding::new(
                GIT,
                format!("git cannot read {name} at `{revision}`: not a git repository"),
            )
            .help("`--base` needs the checkout in a git repository")
        })?;
        let base = match git.commit(revision, name) {
            // Before the first commit, everything is new.
            Err(finding) if finding.rule == USAGE && revision == "HEAD" => None,
            commit => Some(commit?),
        };
        let merged = match git.find_commit("MERGE_HEAD")? {
            Some(merged) if git.find_commit("HEAD")? == base => Some(merged),
            _ => base.clone(),
        };
        sides.push((git, [base, merged]));
    }
    let is_merging = sides.iter().any(|(_, [base, merged])| base != merged);
    let tree = |git, commit: &Option<String>| -> Result<Box<dyn Tree>, Finding> {
        match commit {
            Some(commit) => Ok(Box::new(Revision::new(git, commit)?)),
            None => Ok(Box::new(BTreeMap::new())),
        }
    };
    let state =
        |side: usize| sides.iter().map(|(git, commits)| tree(git, &commits[side])).collect();
    (0..=usize::from(is_merging)).map(state).collect()
}
