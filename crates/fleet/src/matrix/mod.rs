//! CI matrices: products, rows chosen to cover pairs of values, and rows listed by hand.

mod axis;
mod choose;
mod goal;
mod narrow;
mod report;
mod resolve;
mod search;
mod space;
mod store;

pub use narrow::{Builds, Narrowing};
pub use resolve::resolve;

use base::condition::{Arch, Cell, CudaVersion};
use base::finding::{Finding, Position, Severity, suggest};
use base::rules::input::USAGE;

use axis::Axis;
use goal::Goal;
use space::{Row, Space};

/// The most jobs that GitHub makes of one matrix.
const MAX_JOBS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum RunType {
    PullRequest,
    Nightly,
}

impl RunType {
    pub const ALL: [Self; 2] = [Self::PullRequest, Self::Nightly];

    pub fn name(self) -> &'static str {
        match self {
            Self::PullRequest => "pull-request",
            Self::Nightly => "nightly",
        }
    }
}

/// One value for pull requests and one for nightly runs, indexed by `RunType as usize`.
type Both<T> = [T; 2];

#[derive(Debug, Default)]
pub struct Matrices {
    /// The repo and the path that `render` writes them to.
    pub file: Option<(String, String)>,
    axes: Vec<Axis>,
    roles: Roles,
    matrices: Vec<Matrix>,
}

/// The names of the axes that mean something to the rest of the tool.
#[derive(Clone, Debug, Default)]
struct Roles {
    python: String,
    cuda: String,
    arch: String,
}

#[derive(Debug)]
pub struct Matrix {
    name: String,
    at: Position,
    space: Space,
    /// What chosen rows must achieve. `None` for a product, or rows listed by hand.
    goal: Option<Goal>,
    is_product: bool,
    rows: Both<Vec<Row>>,
    /// The rows in the manifest, each as near as it can be read, and whether it can run.
    stored: Option<Both<Vec<(Row, bool)>>>,
    /// Why the stored rows are out of date.
    outdated: Option<Finding>,
}

pub fn is_matrix_file(name: &str) -> bool {
    name.ends_with(".json") && (name.contains("matrix") || name.contains("matrices"))
}

/// Whether `text`, as a selection among `values`, names `value`.
pub fn selects(values: &[String], text: &str, value: &str) -> bool {
    let axis = Axis {
        name: String::new(),
        values: values.iter().take(axis::MAX_VALUES).cloned().collect(),
        is_ordered: true,
    };
    axis.select(text)
        .ok()
        .zip(axis.index_of(value))
        .is_some_and(|(selected, index)| selected >> index & 1 == 1)
}

impl Matrices {
    pub fn has_axes_of(&self, other: &Self) -> bool {
        self.axes == other.axes
    }

    pub fn python_axis(&self) -> &str {
        &self.roles.python
    }

    pub fn cuda_axis(&self) -> &str {
        &self.roles.cuda
    }

    pub fn find(&self, name: &str) -> Result<&Matrix, Finding> {
        self.matrices.iter().find(|matrix| matrix.name == name).ok_or_else(|| {
            Finding::new(USAGE, format!("the manifest has no matrix `{name}`"))
                .help(suggest(name, self.matrices.iter().map(|matrix| &*matrix.name)))
        })
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.matrices.iter().filter_map(|matrix| matrix.outdated.clone()).collect()
    }

    fn values(&self, axis: &str) -> &[String] {
        self.axes.iter().find(|own| own.name == axis).map_or(&[], |axis| &axis.values)
    }

    pub fn python_values(&self) -> &[String] {
        self.values(&self.roles.python)
    }

    pub fn cuda_values(&self) -> &[String] {
        self.values(&self.roles.cuda)
    }

    /// The configurations that CI can run in.
    pub fn cells(&self) -> Vec<Cell> {
        let versions: Vec<_> =
            self.cuda_values().iter().filter_map(|value| CudaVersion::parse(value)).collect();
        let arches: Vec<_> =
            self.values(&self.roles.arch).iter().filter_map(|value| Arch::parse(value)).collect();
        Cell::grid(&versions)
            .into_iter()
            .filter(|cell| arches.is_empty() || arches.contains(&cell.arch))
            .collect()
    }
}

impl Matrix {
    /// The rows of a run, unless a stored one cannot run at all.
    pub fn rows(&self, run: RunType) -> Result<&[Row], Finding> {
        match &self.outdated {
            Some(finding) if finding.severity == Severity::Error => Err(finding.clone()),
            _ => Ok(&self.rows[run as usize]),
        }
    }

    pub fn outdated(&self) -> Option<&Finding> {
        self.outdated.as_ref()
    }
}
