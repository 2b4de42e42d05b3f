//! `audit`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar};

use super::output::{Exit, Report, to_stderr};
use super::session::Session;
use crate::audit::{self, Artifact, Audited, Progress};
use crate::finding::{Failure, Finding, count};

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
        std::thread::scope(|scope| {
            let (_reading, finished) = mpsc::channel();
            _ = std::thread::Builder::new().spawn_scoped(scope, move || show(progress, &finished));
            audit::read_all(&self.artifacts, progress)
        })
    }
}

/// Shows a spinner on a terminal, and elsewhere a line now and then, until `finished` hangs up.
fn show(progress: &Progress, finished: &Receiver<()>) {
    let spinner = std::io::stderr().is_terminal().then(ProgressBar::new_spinner);
    let pause = Duration::from_millis(if spinner.is_some() { 200 } else { 5000 });
    while finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
        let line = format!(
            "read {} of {}, {}",
            progress.finished.load(Relaxed),
            count(progress.artifacts.load(Relaxed), "artifact"),
            HumanBytes(progress.bytes.load(Relaxed))
        );
        match &spinner {
            Some(spinner) => {
                spinner.set_message(line);
                spinner.tick();
            }
            None => to_stderr(&format!("{line}\n")),
        }
    }
    spinner.inspect(|spinner| spinner.finish_and_clear());
}
