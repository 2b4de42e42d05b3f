//! `repos.yaml` as written, with positions. Doc comments here become the JSON Schema's descriptions.

mod block;
mod matrix;
mod merge;
mod package;
mod schema;
mod values;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use base::finding::{Failure, Finding};
use base::rules::input::{INVALID_VALUE, LIMIT, MISSING_KEY, SYNTAX, UNSUPPORTED_SCHEMA};
use base::yaml::{self, Duplicates, Node, Spanned, Value};

pub use block::*;
pub use matrix::*;
pub use merge::{Merge, per_format};
pub use package::*;
pub use schema::json_schema;
pub use values::*;

const SCHEMA: &str = "1";

pub type Text = Spanned<String>;
pub type Map<T> = IndexMap<Text, T>;
/// Rule ids, each with the reason why it does not apply.
pub type Waivers = Map<OrBlank>;

/// How a fleet of CUDA libraries links, and so how it is packaged.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    /// The version of this file's format: 1.
    pub schema: u32,
    /// The versions of rapids-recipegen that may read this file, as a semver range.
    pub requires: Option<String>,
    /// What the tool keeps true in hand-written files, besides links and run dependencies.
    pub manage: Vec<Managed>,
    /// The release of every repo that has none of its own, such as "26.10".
    pub release: Option<Text>,
    /// The branch that `{branch}` stands for: "main", unless it is given.
    pub branch: Option<Text>,
    /// Branches besides "main" and those of releases. `{branch}` replaces them once `branch` is given.
    pub other_branches: Vec<Text>,
    /// The CUDA toolkits that the fleet builds with. The newest is the default.
    pub cuda: Vec<Text>,
    /// CUDA versions that are supported and not built with. "*" is any older minor, and the default.
    pub other_cuda: Option<Vec<Text>>,
    /// The supported Pythons. A generated recipe uses the oldest when RAPIDS_PY_VERSION is unset.
    pub python: Vec<Text>,
    /// The lines of the header that changed and new files get. `{years}` stands for the years.
    pub copyright: Vec<Text>,
    /// Settings for every package, merged key by key under the repo's and the package's own.
    pub defaults: Package,
    /// Version specs by dependency name.
    pub pins: Map<Spanned<Pin>>,
    /// The new name of each dependency that is to be renamed in every list.
    pub renamed: Map<Text>,
    /// Named blocks of build environment, for `conda.env`.
    pub environments: Map<Environment>,
    /// Named groups of recipe settings, for `conda.blocks`.
    pub blocks: Map<Block>,
    /// Other places in every repo where a version stands.
    pub elsewhere: Vec<Elsewhere>,
    /// The conda channels that `solve` asks, by name, URL or path. The default is conda-forge.
    pub channels: Vec<Text>,
    /// The wheel indexes that `solve` asks, by URL or path. The default is uv's own.
    pub indexes: Vec<Text>,
    /// Packages that the fleet depends on and others build.
    pub external: Map<External>,
    /// The fleet's repositories, by folder name.
    pub repos: Map<Repo>,
    /// CI matrices.
    pub matrix: MatrixSection,
    /// Waivers for the whole fleet: rule id and reason.
    pub allow: Waivers,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Repo {
    /// `owner/name` on the forge.
    pub github: Option<Text>,
    /// The current release of a repo that has a version series of its own.
    pub release: Option<Text>,
    /// The branch that `{branch}` stands for here, if it does not follow the fleet's.
    pub branch: Option<Text>,
    /// The CUDA toolkits that this repo builds with, if not the fleet's.
    pub cuda: Vec<Text>,
    /// The other CUDA versions that this repo supports, if not the fleet's.
    pub other_cuda: Option<Vec<Text>>,
    /// The Pythons that this repo supports, if not the fleet's.
    pub python: Vec<Text>,
    /// What the tool keeps true in this repo, if not what it does in the fleet.
    pub manage: Option<Vec<Managed>>,
    /// This repo's header, if not the fleet's.
    pub copyright: Option<Vec<Text>>,
    /// Other places in this repo where a version stands, besides the fleet's.
    pub elsewhere: Vec<Elsewhere>,
    /// The branch that pull requests target, if not the repo's default branch.
    pub base: Option<Text>,
    /// Labels for pull requests.
    pub labels: Vec<String>,
    /// Shell commands that `pr open` runs in the checkout after a change.
    pub after: Vec<String>,
    /// Settings for this repo's packages, merged key by key over the fleet's.
    pub defaults: Package,
    /// Version specs that win over the fleet's.
    pub pins: Map<Spanned<Pin>>,
    /// The packages that this repo builds.
    pub packages: Map<Package>,
    /// Waivers for this repo: rule id and reason.
    pub allow: Waivers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Managed {
    /// Every mention of a pinned package.
    Pins,
    /// `VERSION`, and each pin to a release.
    Release,
    /// The supported CUDA versions.
    Cuda,
    /// The supported Python versions.
    Python,
    /// Shared recipe settings.
    Blocks,
    /// What the other words keep, also in `environment.yml`, `requirements.txt` and the tables of uv and pixi.
    EnvironmentFiles,
    /// The list under `elsewhere`: `sync` adds the new places that it finds.
    Elsewhere,
}

impl Managed {
    pub const ALL: [Self; 7] = [
        Self::Pins,
        Self::Release,
        Self::Cuda,
        Self::Python,
        Self::Blocks,
        Self::EnvironmentFiles,
        Self::Elsewhere,
    ];
}

impl std::fmt::Display for Managed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self, Failure> {
        let yaml::Parsed { root, first_tag, .. } = yaml::parse(text, Duplicates::Refuse)?;
        if let Some(at) = first_tag {
            let finding = Finding::new(SYNTAX, "YAML takes a value that starts with `!` for a tag");
            return Err(finding.help("put the value in quotes, as in \"!=1.20\"").at(at).into());
        }
        // Versions come first: a newer format's keys would otherwise be reported as typos.
        check_versions(&root)?;
        check_inherited_size(&root)?;
        let is_anchor_holder = |key: &Node| key.text().is_some_and(|name| name.starts_with("x-"));
        let entries =
            root.entries().iter().filter(|(key, _)| !is_anchor_holder(key)).cloned().collect();
        yaml::deserialize(&Node { value: Value::Mapping(entries), ..root })
    }
}

/// Defaults are copied into every package, so they multiply as aliases do.
fn check_inherited_size(root: &Node) -> Result<(), Finding> {
    let size = |owner: &Node| owner.get("defaults").map_or(0, Node::size);
    let (fleet, mut total) = (size(root), 0);
    for (name, repo) in root.get("repos").map_or(&[][..], Node::entries) {
        total += (fleet + size(repo))
            * repo.get("packages").map_or(1, |packages| packages.entries().len().max(1));
        if total > yaml::MAX_NODES {
            let message = format!(
                "with defaults copied into each package, the manifest is past the limit of {} values",
                yaml::MAX_NODES
            );
            return Err(Finding::new(LIMIT, message)
                .help("shorten the lists in `defaults`")
                .at(name.position));
        }
    }
    Ok(())
}

fn check_versions(root: &Node) -> Result<(), Finding> {
    let Some(schema) = root.get("schema") else {
        let finding = Finding::new(MISSING_KEY, "`schema` is missing");
        return Err(finding
            .help(format!("start the manifest with `schema: {SCHEMA}`"))
            .at(root.position));
    };
    if schema.text() != Some(SCHEMA) {
        let message = format!(
            "this version reads schema {SCHEMA}, not `{}`",
            schema.text().unwrap_or_default()
        );
        let help =
            format!("upgrade rapids-recipegen for a newer schema, or write `schema: {SCHEMA}`");
        return Err(Finding::new(UNSUPPORTED_SCHEMA, message).help(help).at(schema.position));
    }
    let Some((node, range)) = root.get("requires").and_then(|node| Some((node, node.text()?)))
    else {
        return Ok(());
    };
    let wanted = semver::VersionReq::parse(range).map_err(|error| {
        Finding::new(INVALID_VALUE, format!("`{range}` is not a semver range: {error}"))
            .help("write a range such as \">=0.1\"")
            .at(node.position)
    })?;
    let ours = env!("CARGO_PKG_VERSION");
    if semver::Version::parse(ours).is_ok_and(|version| wanted.matches(&version)) {
        return Ok(());
    }
    let message = format!("the manifest requires rapids-recipegen {range}, and this is {ours}");
    Err(Finding::new(UNSUPPORTED_SCHEMA, message)
        .help("install a version in that range")
        .at(node.position))
}
