//! `audit`.

use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use indicatif::HumanBytes;

use audit::{self, Artifact, Audited, Progress};
use base::finding::{Failure, Finding, count};

use super::output::{Exit, Report};
use super::progress::reporting;
use super::session::Session;

/// Check built packages against the linkage that the manifest declares
#[derive(clap::Args)]
#[command(after_help = "\
Without a manifest, or for an artifact that it does not know, only the facts are reported.
Audit a wheel together with its dependencies, so that routes are checked against their real files.

Examples:
  rapids-recipegen audit dist/*.whl
  rapids-recipegen audit output/linux-64
  rapids-recipegen audit build/librmm.so --format json")]
pub struct Audit {
    /// A wheel, a .conda or .tar.bz2 package, a folder or an ELF file
    #[arg(required = true, value_name = "ARTIFACT")]
    artifacts: Vec<PathBuf>,
}

impl Audit {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let fleet = session.has_manifest().then(|| session.load_fleet()).transpose()?;
        let mut report = Report { findings_are_result: true, ..Report::default() };
        let mut artifacts = Vec::new();
        for result in self.read_showing_progress() {
            match result {
                Ok(artifact) => artifacts.push(artifact),
                Err(finding) => {
                    report.findings.push(finding);
                    report.exit = Exit::CouldNotRun;
                }
            }
        }
        let audited: Vec<_> =
            artifacts.iter().map(|artifact| Audited::new(artifact, fleet.as_ref())).collect();
        report.findings.extend(audit::check(fleet.as_ref(), &audited));

        report.text = audit::table(&audited);
        if !report.text.is_empty() && !report.findings.is_empty() {
            report.text.push('\n');
        }
        let unchecked = match audited.iter().filter(|audited| audited.package.is_none()).count() {
            0 => String::new(),
            _ if fleet.is_none() => " (not checked: there is no manifest)".to_owned(),
            number => format!(" ({number} not checked: no match in the manifest)"),
        };
        let read = count(audited.len(), "artifact");
        report.summary = Some(format!("{read}{unchecked}, {}", report.tally()));
        Ok(report.with("artifacts", audited.iter().map(audit::json).collect::<Vec<_>>()))
    }

    fn read_showing_progress(&self) -> Vec<Result<Artifact, Finding>> {
        let progress = &Progress::default();
        let status = || {
            format!(
                "read {} of {}, {}",
                progress.finished.load(Relaxed),
                count(progress.artifacts.load(Relaxed), "artifact"),
                HumanBytes(progress.bytes.load(Relaxed))
            )
        };
        reporting(status, || audit::read_all(&self.artifacts, progress))
    }
}
