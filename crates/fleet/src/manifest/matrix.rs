//! The `matrix` section as written.

use schemars::JsonSchema;
use serde::Deserialize;

use base::condition::{CudaVersion, PythonVersion};
use base::yaml::Spanned;

use super::{Either, Map, Text};

/// For each axis named: values, version prefixes such as 12, ranges such as ">=12.9", or "*".
pub type Selection = Spanned<Map<Vec<Text>>>;
/// One value for each axis.
pub type WrittenRow = Spanned<Map<Text>>;
/// A number of jobs, for both types of run or for each.
pub type Jobs = Spanned<Either<u32, ByType<Option<u32>>>>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct MatrixSection {
    /// Where `render` writes the matrices as JSON.
    pub file: Option<MatrixFile>,
    /// The fields of a row, each with its values.
    pub axes: Map<Vec<Text>>,
    /// The axes whose values are listed oldest first. Axes of version numbers are ordered anyway.
    pub ordered: Vec<Text>,
    /// Which axes are the Python, the CUDA version and the architecture.
    pub roles: Roles,
    /// The pairings that are possible.
    pub constraints: Vec<Spanned<Constraint>>,
    /// The matrices, by name.
    pub matrices: Map<NamedMatrix>,
}

impl MatrixSection {
    pub fn python_role(&self) -> &str {
        self.roles.python.as_ref().map_or("PY_VER", |name| name)
    }

    pub fn python_axis(&self) -> impl Iterator<Item = &Text> {
        self.axes.get(self.python_role()).into_iter().flatten()
    }

    /// The section with its placeholders replaced by the fleet's versions.
    pub fn with_versions(&self, toolkits: &[CudaVersion], pythons: &[PythonVersion]) -> Self {
        let pythons: Vec<_> = pythons.iter().map(ToString::to_string).collect();
        let expand = |text: &Text| {
            let values = match text.as_str() {
                "{python}" => pythons.clone(),
                "{python_min}" => pythons.first().cloned().into_iter().collect(),
                "{python_max}" => pythons.last().cloned().into_iter().collect(),
                "{cuda}" => toolkits.iter().map(ToString::to_string).collect(),
                other => vec![other.to_owned()],
            };
            let at = text.at;
            values.into_iter().map(move |value| Text { value, at })
        };
        let mut section = self.clone();
        let of_constraints = section.constraints.iter_mut().flat_map(|constraint| {
            let Constraint { when, then, never } = &mut constraint.value;
            [when, then, never].into_iter().flatten()
        });
        let of_matrices = section.matrices.values_mut();
        let of_matrices =
            of_matrices.flat_map(|matrix| matrix.axes.iter_mut().chain(&mut matrix.pin));
        let selections = of_constraints.chain(of_matrices).map(|selection| &mut selection.value);
        for values in selections.chain([&mut section.axes]).flat_map(|axes| axes.values_mut()) {
            *values = values.iter().flat_map(expand).collect();
        }
        section
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MatrixFile {
    /// A key of `repos`, or the folder name of a repo that builds no package.
    pub repo: Text,
    /// `owner/name` on the forge, for a repo that is not in `repos`.
    pub github: Option<Text>,
    /// The file in that repo. Its name holds `matrix` or `matrices`, and ends in `.json`.
    pub path: Text,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    /// The default is PY_VER.
    pub python: Option<Text>,
    /// The default is CUDA_VER.
    pub cuda: Option<Text>,
    /// The default is ARCH.
    pub arch: Option<Text>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Constraint {
    /// The rows that the constraint is about. Without it, all of them.
    #[serde(rename = "if")]
    pub when: Option<Selection>,
    /// What those rows must have.
    pub then: Option<Selection>,
    /// What those rows must not have all at once.
    pub never: Option<Selection>,
}

/// With `jobs` the tool chooses rows; with only `rows` they are as listed; otherwise it is a product.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NamedMatrix {
    /// Its axes, and the values that it uses of each. The default is everything.
    pub axes: Option<Selection>,
    /// How many rows to choose.
    pub jobs: Option<Jobs>,
    /// Rows, whole or in part, that must be among the chosen.
    pub pin: Vec<Selection>,
    /// The most jobs that may have a value, by axis and value.
    pub caps: Map<Map<Jobs>>,
    /// The rows: stored by `matrix --update`, or listed by hand.
    pub rows: Option<Spanned<ByType<Option<Vec<WrittenRow>>>>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "kebab-case",
    bound = "T: Default + Deserialize<'de>"
)]
#[schemars(inline, bound = "T: Default + JsonSchema")]
pub struct ByType<T> {
    /// For pull requests.
    pub pull_request: T,
    /// For nightly runs. The default is the same.
    pub nightly: T,
}
