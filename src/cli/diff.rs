//! `diff`.

use std::path::PathBuf;

use serde_json::{Value, json};

use author::edit::Data;
use author::idle_edits::idle_edits;
use base::finding::{Failure, Finding};
use base::rules::input::USAGE;
use fleet::render::Templates;
use reconcile::diff::{Difference, file_diff};
use reconcile::plan::Options;

use super::checkouts::Checkouts;
use super::manifest_file::ManifestFile;
use super::output::{Report, finding_json, paint_diff, stdout_has_colour};
use super::render::plan_checkouts;
use super::session::{Session, current_year};
use super::solve;

/// Say what a change to the manifest means, and show what it does to the checkouts
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen diff --since HEAD                        the edits not yet committed
  rapids-recipegen diff --since HEAD --workspace ~/rapids   and their patches to the checkouts
  rapids-recipegen diff --since origin/main --markdown      a comment for a pull request
  rapids-recipegen diff old.yaml")]
pub struct Diff {
    /// The older manifest
    #[arg(required_unless_present = "since", conflicts_with = "since")]
    old_manifest: Option<PathBuf>,
    /// Compare with the manifest at this git revision
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    #[command(flatten)]
    checkouts: Checkouts,
    /// Also show the loaders and exclude lists that `render --adopt` would write
    #[arg(long)]
    adopt: bool,
    /// Also ask the package indexes what the change makes unsolvable
    #[arg(long)]
    solve: bool,
    /// Print Markdown that fits in a comment on a pull request
    #[arg(long)]
    markdown: bool,
}

impl Diff {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let new = session.load_fleet()?;
        new.check_exclude_lists()?;
        let old_file = match (&self.since, &self.old_manifest) {
            (Some(revision), _) => session.file()?.at_revision(revision)?,
            (None, path) => path
                .as_deref()
                .map(|path| ManifestFile::open(path, &mut session.notes))
                .transpose()?,
        };
        let (old, templates) = (session.load_other(old_file.as_ref())?, Templates::built_in()?);
        let options = Options::new(&templates, current_year());
        let mut difference = Difference::new(&old, &new, &options)?;
        let opened = self.checkouts.open(session, &new)?;
        match &opened {
            Some(checkouts) => {
                let options = Options { since: Some(&old), adopt: self.adopt, ..options };
                let set = plan_checkouts(&new, checkouts, &options, false)?;
                let [was, is] = [old_file.as_ref(), session.manifest.as_ref()]
                    .map(|file| file.map(|file| Data::read(&file.text)).transpose());
                let idle = was?
                    .zip(is?)
                    .map(|(was, is)| idle_edits(&new, (&was, &is), checkouts, &options))
                    .transpose()?;
                (difference.files, difference.idle, difference.steps) =
                    (set.changes, Some(idle.unwrap_or_default()), set.findings);
            }
            None if self.adopt => {
                return Err(Finding::new(USAGE, "`--adopt` applies to checkouts")
                    .help("add `--workspace` or `--checkout`")
                    .into());
            }
            None => {}
        }
        if self.solve {
            let (checkouts, repos) = (opened.unwrap_or_default(), &self.checkouts.repos);
            difference.steps.extend(solve::of_manifest_change(
                session,
                [&old, &new],
                &checkouts,
                repos,
            )?);
        }
        let gained = described(session, &difference.gained);
        let new_file = std::mem::replace(&mut session.manifest, old_file);
        let lost = described(session, &difference.lost);
        session.manifest = new_file;
        Ok(self.report(&difference).with("findings_gained", gained).with("findings_lost", lost))
    }

    fn report(&self, difference: &Difference) -> Report {
        let diffs: Vec<_> = difference.files.iter().map(file_diff).collect();
        let files = difference.files.iter().zip(&diffs).map(|(change, diff)| {
            json!({"repo": change.repo, "path": change.path, "action": change.action(), "diff": diff})
        });
        let mut report = Report::default()
            .with("packages", &difference.packages)
            .with("repos", &difference.repos)
            .with("fleet", &difference.fleet)
            .with("matrix", &difference.matrix)
            .with("changes", files.collect::<Vec<_>>());
        report.findings = difference.steps.clone();
        if let Some(idle) = &difference.idle {
            report = report.with("edits_without_effect", idle);
        }
        report.summary = (!diffs.is_empty())
            .then(|| format!("{} would change{}", difference.extent(), difference.caveat()));
        if self.markdown {
            let text = difference.markdown();
            return Report { text: text.clone(), ..report }.with("markdown", text);
        }
        Report {
            text: difference.text(stdout_has_colour()) + &paint_diff(diffs.concat()),
            ..report
        }
    }
}

fn described(session: &Session, findings: &[Finding]) -> Vec<Value> {
    findings.iter().map(|finding| finding_json(session, finding)).collect()
}
