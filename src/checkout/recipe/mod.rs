//! A hand-written `recipe.yaml` or `meta.yaml`, as the requirements of each of its outputs.

mod entries;
pub mod jinja;
mod variables;

use std::ops::Range;

pub use entries::{Entry, Site, Spec};
pub use variables::{Definition, Truths, Variables, VariantFile};

use super::{in_file, read_patchable};
use crate::condition::Cell;
use crate::finding::Finding;
use crate::model::{CUDART, CUDART_DEV, Dialect};
use crate::path::folder_of;
use crate::rules::input::SYNTAX;
use crate::tree::Tree;
use crate::yaml::{self, Duplicates, Node, Value, edit::Editor};
use entries::Reader;

pub struct Recipe {
    pub path: String,
    pub dialect: Dialect,
    pub text: String,
    pub root: Node,
    pub variables: Variables,
    pub cells: Vec<Cell>,
    /// The packages, and the builds that they share.
    pub parts: Vec<Part>,
    blocks: Vec<Range<usize>>,
}

/// One mapping of a recipe that has requirements.
pub struct Part {
    pub node: Node,
    /// `None` for a shared build.
    pub name: Option<String>,
    pub line: usize,
    pub exists: Truths,
    /// The index of the shared build that it is made from.
    pub shared: Option<usize>,
    /// Whether it gets the run exports of that build's `host`.
    pub inherits_exports: bool,
    pub build: Vec<Entry>,
    pub host: Vec<Entry>,
    pub run: Vec<Entry>,
    pub constraints: Vec<Entry>,
    pub ignored_names: Vec<Entry>,
    pub ignored_packages: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Host,
    Run,
    Constraints,
    IgnoredNames,
    IgnoredPackages,
}

impl Section {
    /// The keys that lead to the section from its part.
    pub fn keys(self, dialect: Dialect) -> &'static [&'static str] {
        match (self, dialect) {
            (Self::Host, _) => &["requirements", "host"],
            (Self::Run, _) => &["requirements", "run"],
            (Self::Constraints, Dialect::RattlerBuild) => &["requirements", "run_constraints"],
            (Self::Constraints, Dialect::CondaBuild) => &["requirements", "run_constrained"],
            (Self::IgnoredNames, Dialect::RattlerBuild) => {
                &["requirements", "ignore_run_exports", "by_name"]
            }
            (Self::IgnoredNames, Dialect::CondaBuild) => &["build", "ignore_run_exports"],
            (Self::IgnoredPackages, Dialect::RattlerBuild) => {
                &["requirements", "ignore_run_exports", "from_package"]
            }
            (Self::IgnoredPackages, Dialect::CondaBuild) => &["build", "ignore_run_exports_from"],
        }
    }
}

impl Part {
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        [
            &self.build,
            &self.host,
            &self.run,
            &self.constraints,
            &self.ignored_names,
            &self.ignored_packages,
        ]
        .into_iter()
        .flatten()
    }

    /// Whether `run`, or a run constraint, gives `name` a version.
    pub fn has_spec_for(&self, name: &str) -> bool {
        self.run.iter().chain(&self.constraints).any(|entry| entry.name == name && !entry.is_bare())
    }
}

/// Parses the text of a recipe of this dialect.
pub fn parse_yaml(dialect: Dialect, text: &str) -> Result<Node, Finding> {
    match dialect {
        Dialect::RattlerBuild => yaml::parse(text, Duplicates::Refuse),
        Dialect::CondaBuild => yaml::parse(&jinja::mask(text)?.yaml, Duplicates::Keep),
    }
}

/// An output whose shared build is not found would have its leaks and links misjudged.
fn check_inherits(parts: &[Part], path: &str) -> Result<(), Finding> {
    for part in parts.iter().filter(|part| part.name.is_some() && part.shared.is_none()) {
        let from = part.node.get("inherit").map(|inherit| inherit.get("from").unwrap_or(inherit));
        if let Some((node, name)) = from.and_then(|from| Some((from, from.text()?))) {
            return Err(Finding::new(SYNTAX, format!("no `staging` output is named `{name}`"))
                .help("spell it as the staging output's `name` does")
                .in_file(path, node.position.line));
        }
    }
    Ok(())
}

impl Recipe {
    /// The recipe at `path`, if there is one, with its conditions evaluated in `cells`.
    pub fn read(tree: &dyn Tree, path: &str, cells: &[Cell]) -> Result<Option<Self>, Finding> {
        let Some(text) = read_patchable(tree, path)? else { return Ok(None) };
        let dialect = if path.ends_with(Dialect::CondaBuild.file_name()) {
            Dialect::CondaBuild
        } else {
            Dialect::RattlerBuild
        };
        let placed = |finding| in_file(finding, path);
        let masked = if dialect == Dialect::CondaBuild {
            jinja::mask(&text).map_err(placed)?
        } else {
            jinja::Masked::default()
        };
        let root =
            parse_yaml(dialect, &text).map_err(|finding| {
                match jinja::inline_statement(&text).filter(|_| dialect == Dialect::CondaBuild) {
                    Some(line) => {
                        Finding::new(SYNTAX, "an entry behind a Jinja statement cannot be read")
                            .help("give the statement a line of its own, or use a `# [selector]`")
                            .in_file(path, line)
                    }
                    None => placed(finding),
                }
            })?;
        if !matches!(root.value, Value::Mapping(_)) {
            let finding = Finding::new(SYNTAX, "this is not a recipe: it has no keys")
                .help("restore the file, or remove it to have one generated");
            return Err(finding.in_file(path, root.position.line));
        }
        let variables =
            Variables::new(&text, &root, VariantFile::read_all(tree, folder_of(path))?, cells);
        let parts = Reader {
            text: &text,
            dialect,
            variables: &variables,
            branches: &masked.branches,
            cells: cells.len(),
        }
        .parts(&root);
        check_inherits(&parts, path)?;
        Ok(Some(Self {
            path: path.to_owned(),
            dialect,
            text,
            root,
            variables,
            cells: cells.to_vec(),
            parts,
            blocks: masked.blocks,
        }))
    }

    pub fn editor(&self) -> Editor<'_> {
        Editor { text: &self.text, root: &self.root, blocks: &self.blocks }
    }

    /// The packages, each with its name.
    pub fn outputs(&self) -> impl Iterator<Item = (&str, &Part)> {
        self.parts.iter().filter_map(|part| Some((part.name.as_deref()?, part)))
    }

    /// Whether `part` builds the conda package `name`, one of `declared` in this folder. A name
    /// that only a builder can work out is no obstacle where there is no other.
    pub fn builds(&self, part: &Part, name: &str, declared: usize) -> bool {
        part.name.as_deref().is_some_and(|own| {
            own == name || own.contains('{') && declared == 1 && self.outputs().count() == 1
        })
    }

    pub fn shared_build(&self, part: &Part) -> Option<&Part> {
        part.shared.map(|index| &self.parts[index])
    }

    /// The `host` entries of an output and of its shared build.
    pub fn hosts<'a>(&'a self, part: &'a Part) -> impl Iterator<Item = &'a Entry> {
        part.host.iter().chain(self.shared_build(part).into_iter().flat_map(|shared| &shared.host))
    }

    /// The `host` entry named `package` whose run export, `exported`, reaches the output in `cell`.
    pub fn export<'a>(
        &'a self,
        part: &'a Part,
        package: &str,
        exported: &str,
        cell: usize,
    ) -> Option<&'a Entry> {
        let lists = |entries: &[Entry], name: &str| {
            entries.iter().any(|entry| entry.name == name && entry.may_hold(cell))
        };
        let ignores = |part: &Part| {
            lists(&part.ignored_names, exported) || lists(&part.ignored_packages, package)
        };
        let inherited =
            self.shared_build(part).filter(|shared| part.inherits_exports && !ignores(shared));
        let mut hosts =
            part.host.iter().chain(inherited.into_iter().flat_map(|shared| &shared.host));
        hosts.find(|entry| entry.name == package && entry.may_hold(cell)).filter(|_| !ignores(part))
    }

    /// The indexes of the cells that an output is built in.
    pub fn cells_of<'a>(&self, part: &'a Part) -> impl Iterator<Item = usize> + use<'a> {
        (0..self.cells.len()).filter(|cell| part.exists[*cell] != Some(false))
    }

    /// The `cuda-cudart-dev` entry that brings `cuda-cudart` into an output.
    pub fn cudart_leak<'a>(&'a self, part: &'a Part) -> Option<&'a Entry> {
        self.cells_of(part).find_map(|cell| self.export(part, CUDART_DEV, CUDART, cell))
    }

    /// The entry that makes an output depend on the shared runtime, directly or by a run export.
    pub fn cudart_source<'a>(&'a self, part: &'a Part) -> Option<&'a Entry> {
        part.run.iter().find(|entry| entry.name == CUDART).or_else(|| self.cudart_leak(part))
    }
}
