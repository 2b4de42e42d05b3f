//! `render`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::json;

use base::change::{self, Change, ChangeSet, Reason};
use base::finding::{Failure, Finding, count, list};
use base::parallel;
use base::rules::input::{DRIFT, IO, USAGE};
use base::tree::{Folder, Tree, read_text};
use fleet::model::{Fleet, Repo, Waivers};
use fleet::render::{FileKind, Templates};
use reconcile::check::{self, State};
use reconcile::plan::{self, Options};

use super::checkouts::Checkouts;
use super::output::{Exit, Report, paint_diff};
use super::progress::during;
use super::session::{OutputFormat, Session, current_year};
use super::text::MOST_LISTED;

/// Write the packaging files, or apply the manifest to checkouts
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen render                             every file, whole, in ./out
  rapids-recipegen render --only wheels --cuda 12     wheel metadata with -cu12 names
  rapids-recipegen render --workspace ~/rapids        patch the checkouts there
  rapids-recipegen render --checkout . --check        print a diff; exit 1 on drift")]
pub struct Render {
    /// Write whole files to DIR/<repo> [default: out]
    #[arg(long, value_name = "DIR", conflicts_with_all = ["workspace", "checkout"])]
    out: Option<PathBuf>,
    #[command(flatten)]
    checkouts: Checkouts,
    /// Write nothing; print a diff, and exit with 1 if there is one
    #[arg(long)]
    check: bool,
    /// With --check, see only the files that git tracks
    #[arg(long, requires = "check")]
    tracked: bool,
    /// Exit with 1 if a step is left to a person; the files are written all the same
    #[arg(long)]
    strict: bool,
    /// Add -cuNN to wheel names, and choose their dependencies for this CUDA
    #[arg(long, value_name = "MAJOR")]
    cuda: Option<String>,
    #[command(flatten)]
    files: Files,
}

/// The options that choose which files change, and how.
#[derive(clap::Args)]
pub struct Files {
    /// Replace hand-written loaders, and add auditwheel exclude lists
    #[arg(long)]
    pub adopt: bool,
    /// Only these kinds of file
    #[arg(long, value_name = "KIND", value_enum, value_delimiter = ',', ignore_case = true)]
    pub only: Vec<FileKind>,
    /// Apply only what the manifest has changed since this git revision, and leave other drift alone
    #[arg(long, value_name = "REV")]
    pub since: Option<String>,
    /// Override templates, or blocks of them, with those in DIR
    #[arg(long, value_name = "DIR")]
    templates: Option<PathBuf>,
}

impl Files {
    pub fn templates(&self) -> Result<Templates, Finding> {
        let Some(folder) = &self.templates else { return Templates::built_in() };
        let mut overrides = BTreeMap::new();
        for entry in
            fs_err::read_dir(folder).map_err(|error| Finding::new(IO, error.to_string()))?.flatten()
        {
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            if path.is_file()
                && !name.starts_with('.')
                && !name.ends_with(".md")
                && !name.ends_with('~')
            {
                overrides.extend(
                    read_text(&path, &path.display().to_string())?.map(|text| (name, text)),
                );
            }
        }
        Templates::with_overrides(&folder.display().to_string(), overrides)
    }

    pub fn options<'a>(&'a self, templates: &'a Templates) -> Options<'a> {
        Options { only: &self.only, adopt: self.adopt, ..Options::new(templates, current_year()) }
    }
}

/// The changes, and the folder of each repo that they belong to.
type Planned<'a> = (ChangeSet, Vec<(&'a Repo, Folder)>);

impl Render {
    pub fn run(mut self, session: &mut Session) -> Result<Report, Failure> {
        self.checkouts.only_tracked = self.tracked;
        self.checkouts.start_listing();
        let fleet = session.load_fleet()?;
        fleet.check_exclude_lists()?;
        let templates = self.files.templates()?;
        let older = session.load_since(self.files.since.as_deref())?;
        let options = Options {
            cuda: self.cuda.as_deref(),
            since: older.as_ref(),
            ..self.files.options(&templates)
        };
        let (set, folders) = match self.checkouts.open(session, &fleet)? {
            Some(checkouts) => (
                plan_checkouts(&fleet, &checkouts, &options, self.checkouts.workspace.is_some())?,
                checkouts,
            ),
            None => self.plan_standalone(session, &fleet, &options)?,
        };
        if !self.check {
            session.lock(folders.iter().map(|(_, folder)| folder.root()))?;
            folders
                .iter()
                .for_each(|(_, folder)| change::clear_temporary_files(folder, &folder.files()));
            change::write(&set.changes, |repo| Folder::new(&session.folders[repo]))?;
        }
        Ok(self.report(session, set))
    }

    fn plan_standalone<'a>(
        &self,
        session: &mut Session,
        fleet: &'a Fleet,
        options: &Options<'_>,
    ) -> Result<Planned<'a>, Failure> {
        if options.adopt || options.since.is_some() {
            let option = if options.adopt { "--adopt" } else { "--since" };
            return Err(Finding::new(USAGE, format!("`{option}` applies to checkouts"))
                .help("add `--workspace` or `--checkout`")
                .into());
        }
        let out = self.out.as_deref().unwrap_or(Path::new("out"));
        let folders: Vec<_> = fleet
            .select_repos(&self.checkouts.repos)?
            .into_iter()
            .map(|repo| (repo, Folder::new(out.join(&repo.name))))
            .collect();
        session.folders.extend(
            folders.iter().map(|(repo, folder)| (repo.name.clone(), folder.root().to_owned())),
        );
        let is_checkout = |folder: &Folder| folder.root().join(".git").exists();
        let mut set =
            plan_each(&folders, |repo, folder| plan::standalone(fleet, repo, folder, options))?;

        // The folders of repos that have left the manifest.
        let entries = std::fs::read_dir(out)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|_| self.checkouts.repos.is_empty());
        let others = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut former: Vec<_> =
            others.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        former.retain(|name| {
            !session.folders.contains_key(name) && !is_checkout(&Folder::new(out.join(name)))
        });
        former.sort();
        for name in former {
            set.changes.extend(plan::leftovers(&name, &Folder::new(out.join(&name)), &[], options));
            session.folders.insert(name.clone(), out.join(name));
        }
        Ok((set, folders))
    }

    fn report(&self, session: &Session, set: ChangeSet) -> Report {
        let ChangeSet { changes, mut findings, unchanged, .. } = set;
        let diff = |change: &Change| match self.checkouts.checkout {
            Some(_) => change.diff(""),
            None => change.diff(&change.repo),
        };
        let text = if self.check {
            paint_diff(changes.iter().map(diff).collect())
        } else if changes.len() > MOST_LISTED && !session.is_verbose {
            counted_by_repo(&changes)
        } else {
            changes.iter().map(|change| done_to_file(session, change)).collect()
        };
        // As text, the diff of a generated file says it all.
        let is_worth_saying = |change: &&Change| {
            self.check && (session.format != OutputFormat::Text || !change.reasons.is_empty())
        };
        findings
            .extend(changes.iter().filter(is_worth_saying).map(|change| drift(session, change)));
        let describe = |change: &Change| {
            let mut entry =
                json!({"repo": change.repo, "path": change.path, "action": change.action()});
            if let Some(old) = &change.moved_from {
                entry["from"] = old.as_str().into();
            }
            if self.check {
                entry["diff"] = diff(change).into();
            }
            entry
        };
        let described =
            changes.iter().filter(|_| session.format == OutputFormat::Json).map(describe);
        let steps = findings.iter().filter(|finding| finding.needs_person()).count();
        let fails = self.check && !changes.is_empty() || self.strict && steps > 0;
        let verb = if self.check { "would change" } else { "changed" };
        let mut summary =
            format!("{} {verb}, {unchanged} up to date", count(changes.len(), "file"));
        if steps > 0 {
            summary += &format!("; {} left to a person", count(steps, "step"));
        }
        if !changes.is_empty() && !session.absent_repos.is_empty() {
            summary += &format!("; no checkout of {}", list(&session.absent_repos, MOST_LISTED));
        }
        let report = Report {
            text,
            findings,
            summary: Some(summary),
            exit: if fails { Exit::Findings } else { Exit::Clean },
            ..Report::default()
        };
        report.with("changes", described.collect::<Vec<_>>())
    }
}

/// What the checkouts would get. For a workspace, that includes what the manifest says to no effect.
pub fn plan_checkouts(
    fleet: &Fleet,
    checkouts: &[(&Repo, Folder)],
    options: &Options<'_>,
    is_workspace: bool,
) -> Result<ChangeSet, Failure> {
    let mut set =
        plan_each(checkouts, |repo, folder| plan::checkout(fleet, repo, folder, options))?;
    let trees: Vec<_> =
        checkouts.iter().map(|(repo, folder)| (*repo, folder as &dyn Tree)).collect();
    let steps = during("checking the result", || {
        check::result(fleet, &trees, options, &set, State::Planned)
    });
    set.findings.extend(steps);
    let mut findings = plan::hidden_pins(fleet, &trees, &set.changes);
    if options.only.is_empty() && (is_workspace || fleet.repos.len() == 1) {
        findings.extend(plan::unreached(fleet, &trees, &set.reached));
    }
    set.findings.extend(Waivers::new(fleet).apply(findings));
    Ok(set)
}

/// Plans every repo, so that one run names everything that stands in the way.
pub fn plan_each(
    folders: &[(&Repo, Folder)],
    plan: impl Fn(&Repo, &Folder) -> Result<ChangeSet, Failure> + Sync,
) -> Result<ChangeSet, Failure> {
    let (mut all, mut refusals) = (ChangeSet::default(), Vec::new());
    let plan_all =
        || parallel::map(folders, parallel::cores(), |(repo, folder)| plan(repo, folder));
    for outcome in during("comparing files with the manifest", plan_all) {
        match outcome {
            Ok(set) => all.append(set),
            Err(Failure(findings)) => refusals.extend(findings),
        }
    }
    Failure::check(refusals).map(|()| all)
}

fn done_to_file(session: &Session, change: &Change) -> String {
    let shown = |path| session.shown_path(&change.repo, path);
    let from = change.moved_from.as_ref().map(|old| format!("{} to ", shown(old)));
    format!("{}d {}{}\n", change.action(), from.unwrap_or_default(), shown(&change.path))
}

/// A line for each repo, such as "rmm: 9 files updated, 1 file removed".
fn counted_by_repo(changes: &[Change]) -> String {
    let mut repos = IndexMap::<_, IndexMap<_, usize>>::new();
    for change in changes {
        *repos.entry(&change.repo).or_default().entry(change.action()).or_default() += 1;
    }
    let line = |(repo, actions): (_, IndexMap<_, _>)| {
        let counts =
            actions.iter().map(|(action, files)| format!("{} {action}d", count(*files, "file")));
        format!("{repo}: {}\n", list(counts, usize::MAX))
    };
    repos.into_iter().map(line).collect()
}

fn drift(session: &Session, change: &Change) -> Finding {
    const MOST: usize = 20;
    let reason = |reason: &Reason| {
        let line = reason.line.map(|line| format!("line {line}: ")).unwrap_or_default();
        format!("\n{line}{}", session.citing(&reason.message, reason.origin))
    };
    let mut reasons: String = change.reasons.iter().take(MOST).map(reason).collect();
    reasons.extend(
        (change.reasons.len() > MOST)
            .then(|| format!("\nand {} more", change.reasons.len() - MOST)),
    );
    let finding = Finding::new(
        DRIFT,
        format!("`render` would {} {}{reasons}", change.action(), change.old_path()),
    )
    .help(if reasons.is_empty() {
        "run `rapids-recipegen render` without `--check`"
    } else {
        plan::KEEP_EITHER
    })
    .repo(&change.repo)
    .mendable(true)
    .in_file(
        change.old_path(),
        change.reasons.iter().filter_map(|reason| reason.line).min().or(change.first_line()),
    );
    match &change.packages[..] {
        [only] => finding.package(only),
        _ => finding,
    }
}
