//! The command line. Only this module prints, and reads the clock and the environment.

mod audit;
mod bump;
mod checkouts;
mod describe;
mod diff;
mod editing;
mod folders;
mod import;
mod lint;
mod manifest_cache;
mod manifest_file;
mod matrix;
mod output;
mod pr;
mod progress;
mod render;
mod session;
mod solve;
mod sync;
mod text;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use base::finding::{Failure, Finding};
use base::rules::input::USAGE;

use output::Report;
use session::{OutputFormat, Session};

/// Keeps the conda and wheel packaging of many repos true to one manifest, repos.yaml.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  rapids-recipegen lint --checkout .              find mistakes; needs no manifest
  rapids-recipegen import . > repos.yaml          start a manifest
  rapids-recipegen bump pin numpy --floor 2.1     change the manifest
  rapids-recipegen render --checkout .            make the checkout follow it

Exit codes: 0 clean, 1 drift or error findings, 2 could not run."
)]
struct Cli {
    /// The manifest: a file, or GIT-URL#REVISION:PATH [default: the nearest repos.yaml, here or above]
    #[arg(short, long, global = true, value_name = "FILE", help_heading = "Global options")]
    manifest: Option<PathBuf>,
    /// How to print results and findings
    #[arg(long, global = true, value_enum, default_value_t, help_heading = "Global options")]
    format: OutputFormat,
    /// Show every finding, file and matrix row, instead of groups and counts
    #[arg(short, long, global = true, help_heading = "Global options")]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Render(render::Render),
    Lint(lint::Lint),
    Bump(bump::Bump),
    Sync(sync::Sync),
    Explain(describe::Explain),
    Graph(describe::Graph),
    Import(import::Import),
    Diff(diff::Diff),
    Solve(solve::Solve),
    Outdated(solve::Outdated),
    Matrix(matrix::Matrix),
    Audit(audit::Audit),
    Pr(pr::Pr),
    Schema(editing::Schema),
    Completions(editing::Completions),
}

impl Command {
    fn run(self, session: &mut Session) -> Result<Report, Failure> {
        match self {
            Self::Render(command) => command.run(session),
            Self::Lint(command) => command.run(session),
            Self::Bump(command) => command.run(session),
            Self::Sync(command) => command.run(session),
            Self::Explain(command) => command.run(session),
            Self::Graph(command) => command.run(session),
            Self::Import(command) => command.run(session),
            Self::Diff(command) => command.run(session),
            Self::Solve(command) => command.run(session),
            Self::Outdated(command) => command.run(session),
            Self::Matrix(command) => command.run(session),
            Self::Audit(command) => command.run(session),
            Self::Pr(command) => command.run(session),
            Self::Schema(command) => Ok(command.run()),
            Self::Completions(command) => Ok(command.run()),
        }
    }
}

/// Runs the command line `arguments`, whose first item is the program's name.
///
/// The result is 0 when all is clean, 1 for drift or error findings, and 2 if it could not run.
pub fn run<T: Into<OsString> + Clone>(arguments: impl IntoIterator<Item = T>) -> ExitCode {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && asks_for_json(&arguments) => {
            _ = error.print();
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            let finding = Finding::new(USAGE, cause).help("see `--help`");
            let session = Session::new(None, OutputFormat::Json);
            return output::print(&session, Failure::from(finding).into());
        }
        Err(error) => {
            _ = error.print();
            return ExitCode::from(if error.use_stderr() { 2 } else { 0 });
        }
    };
    let mut session = Session::new(cli.manifest, cli.format);
    session.is_verbose = cli.verbose;
    let mut report = cli.command.run(&mut session).unwrap_or_else(Report::from);
    report.findings.append(&mut session.notes);
    output::print(&session, report)
}

/// For arguments that clap has refused, and so cannot be asked about.
fn asks_for_json(arguments: &[OsString]) -> bool {
    arguments.windows(2).any(|pair| pair == ["--format", "json"] || pair[1] == "--format=json")
}
