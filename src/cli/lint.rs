//! `lint`.

use super::output::{Exit, Report};
use super::session::Session;
use crate::finding::{Failure, Severity};
use crate::lint;

/// Report everything that is wrong with the manifest, or with checkouts of it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen lint --strict
  rapids-recipegen lint --checkout . --format github")]
pub struct Lint {
    /// Exit with 1 on warnings too
    #[arg(long)]
    strict: bool,
}

impl Lint {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let fleet = session.load_fleet()?;
        let mut report = Report {
            findings: lint::fleet(&fleet),
            findings_are_result: true,
            ..Report::default()
        };
        if self.strict && report.count(Severity::Warning) > 0 {
            report.exit = Exit::Findings;
        }
        report.summary = Some(report.tally());
        Ok(report)
    }
}
