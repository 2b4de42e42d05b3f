//! `lint`.

use super::checkouts::Checkouts;
use super::output::{Exit, Report};
use super::session::Session;
use crate::finding::{Failure, Severity};
use crate::lint;
use crate::tree::Tree;

/// Report everything that is wrong with the manifest, or with checkouts of it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen lint --strict
  rapids-recipegen lint --checkout . --format github")]
pub struct Lint {
    #[command(flatten)]
    checkouts: Checkouts,
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
}

impl Lint {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let fleet = session.load_fleet()?;
        let checkouts = self.checkouts.open(session, &fleet)?.unwrap_or_default();
        let trees: Vec<_> =
            checkouts.iter().map(|(repo, folder)| (*repo, folder as &dyn Tree)).collect();
        let mut findings = lint::with_checkouts(&fleet, &trees)?;
        // One repo's CI does not fail for another's packages.
        let selected = if checkouts.is_empty() {
            fleet.select_repos(&self.checkouts.repos)?
        } else {
            trees.iter().map(|(repo, _)| *repo).collect()
        };
        findings.retain(|finding| {
            let packages =
                finding.package.iter().chain(&finding.related).filter_map(|key| fleet.by_key(key));
            let repos: Vec<_> =
                packages.filter_map(|id| fleet.repo_of(&fleet.packages[id])).collect();
            repos.is_empty()
                || repos.iter().any(|repo| selected.iter().any(|chosen| chosen.name == repo.name))
        });
        let mut report = Report { findings, findings_are_result: true, ..Report::default() };
        if self.strict && report.count(Severity::Warning) > 0 {
            report.exit = Exit::Findings;
        }
        report.summary = Some(report.tally());
        Ok(report)
    }
}
