//! `matrix`.

use base::finding::Failure;
use fleet::matrix::{Narrowing, RunType};
use fleet::model::Fleet;

use super::output::Report;
use super::progress::during;
use super::session::Session;

/// Print a CI matrix for $GITHUB_OUTPUT, or store the chosen rows in the manifest
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen matrix wheels-build --package libcudf
  rapids-recipegen matrix wheels-test --type nightly --where ARCH=amd64
  rapids-recipegen matrix wheels-build --highest PY_VER --per CUDA_VER.major,ARCH
  rapids-recipegen matrix conda-cpp-tests --as coverage
  rapids-recipegen matrix --update")]
pub struct Matrix {
    /// The matrix to print
    #[arg(required_unless_present = "update")]
    name: Option<String>,
    /// Store each test matrix's rows in the manifest, moving as few as possible
    #[arg(long, conflicts_with_all = ["name", "Narrowing", "package"])]
    update: bool,
    /// The type of run
    #[arg(long = "type", value_enum, value_name = "TYPE", default_value = "pull-request")]
    run: RunType,
    /// What to print
    #[arg(long = "as", value_enum, default_value = "json")]
    view: View,
    #[command(flatten)]
    narrowing: Narrowing,
    /// Keep only the rows that this package needs
    #[arg(long)]
    package: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum View {
    /// `{"include": [...]}` on one line.
    Json,
    Table,
    /// The pairs of values that no row has.
    Coverage,
}

impl Matrix {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let Some(name) = &self.name else { return update(session) };
        let fleet = session.load_fleet()?;
        let matrix = fleet.matrix.find(name)?;
        let package = self
            .package
            .as_ref()
            .map(|name| fleet.find_package(name))
            .transpose()?
            .map(|id| fleet.packages[id].builds());
        let rows = fleet.matrix.narrow(matrix, matrix.rows(self.run)?, &self.narrowing, package)?;
        let mut report = Report {
            findings: matrix.outdated().cloned().into_iter().collect(),
            is_data: true,
            ..Report::default()
        }
        .with("include", matrix.include(&rows));
        match self.view {
            View::Json => {
                report.text = format!("{}\n", serde_json::Value::from(report.data.clone()))
            }
            View::Table => report.text = matrix.table(&rows),
            View::Coverage => {
                let coverage = matrix.coverage(&rows)?;
                report = Report { text: coverage.to_string(), ..report }.with("coverage", coverage);
            }
        }
        Ok(report)
    }
}

fn update(session: &mut Session) -> Result<Report, Failure> {
    let fleet = session.load_fleet_to_edit()?;
    let manifest = session.file()?;
    let text = during("choosing rows", || fleet.matrix.stored_in(&manifest.text, true))?;
    let changes = Fleet::parse(&text)?.matrix.changes_since(&fleet.matrix);
    let is_changed = text != manifest.text;
    manifest.save(text)?;
    let summary = format!(
        "{} {}",
        manifest.path.display(),
        if is_changed { "updated" } else { "is up to date" }
    );
    let report = Report {
        text: changes.iter().map(|change| format!("{change}\n")).collect(),
        summary: Some(summary),
        ..Report::default()
    };
    Ok(report.with("updated", is_changed).with("changes", changes))
}
