//! Prints a command's report as text, JSON or GitHub annotations.

use std::fmt::Write as _;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::{Map, Value};

use base::finding::{Failure, Finding, Place, Severity, count};

use super::progress::to_stderr;
use super::session::{OutputFormat, Session};
use super::text::Writer;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    #[default]
    Clean = 0,
    Findings = 1,
    CouldNotRun = 2,
}

#[derive(Default)]
pub struct Report {
    /// The result, for stdout.
    pub text: String,
    /// The result, as the keys of the JSON object beside `findings`.
    pub data: Map<String, Value>,
    pub findings: Vec<Finding>,
    /// Whether the findings are the result, and so go to stdout as text.
    pub findings_are_result: bool,
    /// More of the result, for stdout after the findings.
    pub after_findings: String,
    /// Whether `text` is for a program to read, so that annotations must go to stderr.
    pub is_data: bool,
    /// A closing line for stderr.
    pub summary: Option<String>,
    /// The least exit code. An error finding makes it at least 1.
    pub exit: Exit,
}

impl From<Failure> for Report {
    fn from(Failure(findings): Failure) -> Self {
        Self { findings, exit: Exit::CouldNotRun, ..Self::default() }
    }
}

impl Report {
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.data.insert(key.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    /// "1 error, 2 warnings".
    pub fn tally(&self) -> String {
        format!(
            "{}, {}",
            count(self.count(Severity::Error), "error"),
            count(self.count(Severity::Warning), "warning")
        )
    }
}

pub fn stdout_has_colour() -> bool {
    AutoStream::choice(&std::io::stdout()) != ColorChoice::Never
}

/// Colours a unified diff, if stdout takes colour.
pub fn paint_diff(diff: String) -> String {
    if !stdout_has_colour() {
        return diff;
    }
    let mut painted = String::new();
    for line in diff.lines() {
        let style = match line.as_bytes() {
            [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => Style::new().bold(),
            [b'@', ..] => AnsiColor::Cyan.on_default(),
            [b'+', ..] => AnsiColor::Green.on_default(),
            [b'-', ..] => AnsiColor::Red.on_default(),
            _ => Style::new(),
        };
        _ = writeln!(painted, "{style}{line}{style:#}");
    }
    painted
}

pub fn print(session: &Session, mut report: Report) -> ExitCode {
    let mut exit = report.exit.max(if report.count(Severity::Error) > 0 {
        Exit::Findings
    } else {
        Exit::Clean
    });
    let (mut stdout, mut stderr) = (std::mem::take(&mut report.text), String::new());
    match session.format {
        OutputFormat::Json => stdout = json(session, &report),
        OutputFormat::Github => {
            let stream = if report.is_data { &mut stderr } else { &mut stdout };
            stream.extend(report.findings.iter().map(|finding| annotation(session, finding)))
        }
        OutputFormat::Text if report.findings_are_result => {
            stdout += &Writer::new(session, stdout_has_colour()).findings(&report.findings)
        }
        OutputFormat::Text => {
            let is_coloured = AutoStream::choice(&std::io::stderr()) != ColorChoice::Never;
            let (first, rest): (Vec<_>, Vec<_>) =
                report.findings.drain(..).partition(Finding::needs_person);
            let writer = Writer::new(session, is_coloured);
            to_stderr(&writer.findings(&first));
            stderr = writer.findings(&rest);
        }
    }
    if session.format != OutputFormat::Json {
        stdout += &report.after_findings;
    }
    stderr.extend(report.summary.iter().map(|summary| format!("{summary}\n")));

    let mut handle = std::io::stdout();
    match handle.write_all(stdout.as_bytes()).and_then(|()| handle.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            _ = writeln!(stderr, "error: cannot write the result: {error}");
            exit = Exit::CouldNotRun;
        }
        _ => {}
    }
    to_stderr(&stderr);
    ExitCode::from(exit as u8)
}

/// A finding as the JSON output has it.
pub fn finding_json(session: &Session, finding: &Finding) -> Value {
    let (file, line) = session.locate(finding);
    let mut object = serde_json::json!({
        "rule": finding.rule.id,
        "severity": finding.severity,
        "message": session.citing(&finding.message, finding.origin),
        "help": finding.help,
        "package": finding.package,
        "repo": finding.repo,
        "file": file,
        "line": line,
        "manifest_line": finding.origin.map(|at| at.line),
    });
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn json(session: &Session, report: &Report) -> String {
    let mut object = report.data.clone();
    object.insert(
        "findings".to_owned(),
        report.findings.iter().map(|finding| finding_json(session, finding)).collect(),
    );
    format!("{:#}\n", Value::Object(object))
}

fn annotation(session: &Session, finding: &Finding) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let (file, line) = session.locate(finding);
    // GitHub places an annotation by its path in the repo, wherever the job has checked that out.
    let file =
        match (&finding.place, finding.repo.as_ref().and_then(|repo| session.folders.get(repo))) {
            (Place::File { path, .. }, Some(folder)) if session.folders.len() == 1 => {
                Some(path_in_repo(folder, path).unwrap_or(path.clone()))
            }
            _ => file,
        };
    let properties = [
        file.map(|file| format!("file={}", property(&file))),
        line.map(|line| format!("line={line}")),
        Some(format!("title={}", finding.rule.id)),
    ];
    let level = if finding.severity == Severity::Note {
        "notice".to_owned()
    } else {
        finding.severity.to_string()
    };
    let help = finding.help.as_ref().map(|help| format!("\n{help}")).unwrap_or_default();
    let properties: Vec<_> = properties.into_iter().flatten().collect();
    format!(
        "::{level} {}::{}\n",
        properties.join(","),
        data(&format!("{}{help}", session.citing(&finding.message, finding.origin)))
    )
}

/// A checkout's file as a path from the root of the git repository that holds it.
fn path_in_repo(folder: &std::path::Path, path: &str) -> Option<String> {
    let folder = folder.canonicalize().ok()?;
    let root = folder.ancestors().find(|above| above.join(".git").exists())?;
    Some(folder.strip_prefix(root).ok()?.join(path).display().to_string())
}
