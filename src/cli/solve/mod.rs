//! `solve`, and `--solve` of other commands.

mod change;
mod outdated;
mod question;
mod unwritten;

use base::finding::Failure;
use solve::{Verdict, table};

use super::output::Report;
use super::session::Session;

pub use change::{of_campaign, of_manifest_change};
pub use outdated::Outdated;
use question::Question;
pub use question::sources_of;

/// Ask the package indexes whether each package can be installed, in every supported cell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen solve                        every package, as conda and as a wheel
  rapids-recipegen solve --python 3.15          what stands in the way of a new Python
  rapids-recipegen solve cudf --only wheel      one package
  rapids-recipegen solve --workspace ~/rapids   also the build, test and development environments")]
pub struct Solve {
    /// Only these packages [default: all]
    #[arg(value_name = "PACKAGE")]
    packages: Vec<String>,
    /// Also warn of each floor that cannot be installed on the oldest Python
    #[arg(long)]
    oldest: bool,
    #[command(flatten)]
    question: Question,
}

impl Solve {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        self.question.ask(session, &self.packages, |catalog, sources| {
            let verdict = Verdict::reach(&catalog, sources)?;
            let mut findings = verdict.blockers()?;
            if self.oldest {
                findings.extend(verdict.uninstallable_floors()?);
            }
            findings.extend(catalog.left_out());
            let rows = verdict.rows();
            let mut report = Report {
                findings,
                findings_are_result: true,
                after_findings: table(&rows),
                ..Report::default()
            };
            let installing = rows.iter().filter(|row| row.installs_everywhere()).count();
            let tally = report.tally();
            report.summary =
                Some(format!("{tally}; {installing} of {} install in every cell", rows.len()));
            Ok(report.with("results", rows))
        })
    }
}
