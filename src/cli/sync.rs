//! `sync`.

use author::lift::Source;
use author::sync;
use author::sync::behind::{self, Standing};
use base::change::Change;
use base::finding::{Failure, Finding, count};
use base::rules::input::USAGE;
use fleet::render::Templates;
use reconcile::plan::identity::IfNew;
use reconcile::plan::{Options, Planner};

use super::bump::edited_text;
use super::checkouts::Checkouts;
use super::output::{Exit, Report, paint_diff};
use super::progress::during;
use super::session::{Session, current_year};

/// Take the checkouts' own edits into the manifest
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen sync --workspace ~/rapids          follow every checkout there
  rapids-recipegen sync --checkout rmm --fleet        make rmm's edits the fleet's
  rapids-recipegen sync --workspace . --check         print a diff; exit 1 if there is one

Only the manifest changes.")]
pub struct Sync {
    #[command(flatten)]
    checkouts: Checkouts,
    /// Apply a checkout's value to the whole fleet, instead of overriding it for that repo
    #[arg(long)]
    fleet: bool,
    /// Write nothing; print the manifest's diff, and exit with 1 if there is one
    #[arg(long)]
    check: bool,
}

impl Sync {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let fleet = if self.check { session.load_fleet() } else { session.load_fleet_to_edit() }?;
        let checkouts = self.checkouts.open_with(session, &fleet, IfNew::Refuse)?;
        let checkouts = checkouts.ok_or_else(|| {
            Finding::new(USAGE, "`sync` needs checkouts to read")
                .help("add `--checkout DIR` or `--workspace DIR`")
        })?;
        let file = session.file()?.clone();
        if !self.check {
            file.check_is_writable()?;
        }
        let (templates, history) = (Templates::built_in()?, file.history(&fleet)?);
        let options = Options::new(&templates, current_year());
        let mut sources = Vec::new();
        for (repo, folder) in checkouts.iter().filter(|(repo, _)| {
            !repo.packages.is_empty()
                || fleet.matrix.file.as_ref().is_none_or(|(name, _)| *name != repo.name)
        }) {
            let in_repo = |Failure(faults)| {
                Failure(faults.into_iter().map(|fault: Finding| fault.repo(&repo.name)).collect())
            };
            let planner = Planner::new(&fleet, repo, folder, &options)
                .map_err(|fault| in_repo(fault.into()))?;
            let standing = || behind::standing(&planner, &history, folder.root());
            let Standing { behind, undecided } =
                during("comparing with earlier manifests", standing).map_err(in_repo)?;
            sources.push(Source { repo: repo.name.clone(), tree: folder, behind, undecided });
        }
        let mut synced = during("taking over the checkouts' edits", || {
            sync::sync(&file.text, &fleet, &sources, &options, self.fleet)
        })?;
        synced.notes.extend(behind::missing_history(&history, &sources, &synced.alterations));
        let text = edited_text(session, &synced.data)?;
        let edits: Vec<_> = synced.alterations.iter().map(ToString::to_string).collect();
        let (name, is_changed) = (file.path.display().to_string(), text != file.text);
        let path = base::path::name_of(&name).to_owned();
        let diff = Change { path, ..file.change_to(text.clone()) }.diff("");
        if !self.check {
            session.file()?.save(text)?;
        }
        let in_words: String = edits.iter().map(|edit| format!("{edit}\n")).collect();
        let summary = match (is_changed, self.check) {
            (false, _) => format!("{name} is up to date"),
            (true, false) => format!("{} made in {name}", count(edits.len(), "edit")),
            (true, true) => {
                format!("{in_words}{} would be made in {name}", count(edits.len(), "edit"))
            }
        };
        let exit = if self.check && is_changed { Exit::Findings } else { Exit::Clean };
        let report = Report {
            text: if self.check { paint_diff(diff.clone()) } else { in_words },
            findings: synced.notes,
            summary: Some(summary),
            exit,
            ..Report::default()
        };
        Ok(report
            .with("updated", is_changed && !self.check)
            .with("edits", edits)
            .with("diff", diff))
    }
}
