//! A hand-written `recipe.yaml` or `meta.yaml`, with its variant files.

mod conditions;
pub mod jinja;
mod new_output;
mod numbers;
mod other_keys;
mod reading;
mod scope;
mod settings;
mod sites;
mod slots;
mod uses;
mod variables;
mod variants;
mod versions;
mod walk;
mod write;

use std::collections::HashSet;
use std::rc::Rc;

use base::condition::{Cell, Grid};
use base::finding::Finding;
use base::packaging::{Dialect, header};
use base::path::{join, normalize};
use base::requirement::Requirement;
use base::rules::input::SYNTAX;
use base::text::{lines_of, words};
use base::tree::Tree;
use base::yaml::{self, Document, Duplicates, Node, Parsed, Value};

use crate::{Role, Site, in_file, read_patchable};
use jinja::{Branch, Tag, TagKind};
use sites::SiteReader;
use variables::{Definition, Variables};
use walk::{Entry, Walk};

pub use new_output::Copying;
pub use numbers::{Harm, UnquotedNumber};
pub use settings::Stated;
pub(crate) use variables::selector_after;
pub use variables::{VariantFile, is_variant_file};
pub use write::NewLine;

/// The names that the builders look for. Of the last two, conda-build takes only one in a folder.
pub const RECIPE_FILES: [&str; 3] = ["recipe.yaml", "meta.yaml", "meta.yml"];

pub struct Recipe {
    pub path: String,
    pub dialect: Dialect,
    document: Document,
    variables: Variables,
    pub(crate) variant_files: Vec<Rc<VariantFile>>,
    /// The packages, and the builds that they share.
    pub parts: Vec<Part>,
    branches: Vec<Branch>,
    /// The values of `script` that name a file beside the recipe.
    script_files: Vec<String>,
}

/// One mapping of a recipe that has requirements.
pub struct Part {
    node: Node,
    /// `None` for a shared build.
    pub name: Option<String>,
    pub line: usize,
    /// Whether it is built, in each cell.
    pub exists: Vec<bool>,
    /// The index of the shared build that it is made from.
    pub shared: Option<usize>,
    /// Whether it gets the run exports of that build's `host`.
    pub inherits_exports: bool,
    entries: Vec<Entry>,
}

/// The keys that lead from a part to its list of a role.
fn section_keys(role: Role, dialect: Dialect) -> &'static [&'static str] {
    match (role, dialect) {
        (Role::Build, _) => &["requirements", "build"],
        (Role::Host, _) => &["requirements", "host"],
        (Role::Constraint, Dialect::RattlerBuild) => &["requirements", "run_constraints"],
        (Role::Constraint, Dialect::CondaBuild) => &["requirements", "run_constrained"],
        (Role::Export, Dialect::RattlerBuild) => &["requirements", "run_exports"],
        (Role::Export, Dialect::CondaBuild) => &["build", "run_exports"],
        (Role::IgnoredName, Dialect::RattlerBuild) => {
            &["requirements", "ignore_run_exports", "by_name"]
        }
        (Role::IgnoredName, Dialect::CondaBuild) => &["build", "ignore_run_exports"],
        (Role::IgnoredPackage, Dialect::RattlerBuild) => {
            &["requirements", "ignore_run_exports", "from_package"]
        }
        (Role::IgnoredPackage, Dialect::CondaBuild) => &["build", "ignore_run_exports_from"],
        _ => &["requirements", "run"],
    }
}

pub fn dialect_of(path: &str) -> Dialect {
    if path.ends_with(Dialect::RattlerBuild.file_name()) {
        Dialect::RattlerBuild
    } else {
        Dialect::CondaBuild
    }
}

/// Parses the text of a recipe of this dialect.
fn parse_yaml(dialect: Dialect, text: &str) -> Result<Parsed, Finding> {
    match dialect {
        Dialect::RattlerBuild => yaml::parse(text, Duplicates::Refuse),
        Dialect::CondaBuild => yaml::parse(&jinja::mask(text)?.yaml, Duplicates::Keep),
    }
}

/// The recipes of one folder, with their sites.
#[derive(Default)]
pub struct Folder {
    pub recipes: Vec<Recipe>,
    /// For each recipe, the sites of each of its parts.
    pub sites: Vec<Vec<Vec<Site>>>,
    pub variant_sites: Vec<Site>,
}

impl Folder {
    /// Reads the recipes that people wrote. `with_generated` reads those of the tool too.
    pub fn read(
        tree: &dyn Tree,
        folder: &str,
        grid: &Grid,
        with_generated: bool,
    ) -> Result<Self, Finding> {
        let mut texts = Vec::new();
        for path in RECIPE_FILES.map(|name| join(folder, name)) {
            let text = read_patchable(tree, &path)?;
            let text = text.filter(|text| with_generated || !header::is_generated(text));
            texts.extend(text.map(|text| (path, text)));
        }
        if texts.is_empty() {
            return Ok(Self::default());
        }
        let files = VariantFile::read_all(tree, folder)?;
        let recipes = texts.into_iter().map(|(path, text)| Recipe::parse(path, text, &files, grid));
        let mut recipes: Vec<_> = recipes.collect::<Result<_, _>>()?;
        for recipe in &mut recipes {
            let scripts = recipe
                .document
                .root
                .descendants()
                .filter_map(|node| node.at(&["build", "script"])?.text());
            let is_file = |script: &&str| {
                normalize(&join(folder, script)).is_some_and(|path| tree.has(&path))
            };
            recipe.script_files = scripts.filter(is_file).map(str::to_owned).collect();
        }

        let (mut read, mut in_other_use) = (HashSet::new(), HashSet::new());
        recipes.iter().for_each(|recipe| recipe.note_uses(&mut read, &mut in_other_use));
        let readers =
            || recipes.iter().map(|recipe| SiteReader { recipe, in_other_use: &in_other_use });
        let of_parts = |reader: SiteReader<'_>| {
            (0..reader.recipe.parts.len()).map(|part| reader.of_part(part)).collect()
        };
        let sites: Vec<Vec<Vec<Site>>> = readers().map(of_parts).collect();
        let bare = sites.iter().flatten().flatten().filter(|site| site.is_bare());
        read.extend(bare.map(|site| site.name.replace('-', "_")));
        let variant_sites = readers()
            .take(1)
            .flat_map(|reader| reader.of_variants(|key| read.contains(key)))
            .collect();
        Ok(Self { recipes, sites, variant_sites })
    }
}

impl Recipe {
    pub fn parse(
        path: String,
        text: String,
        files: &[Rc<VariantFile>],
        grid: &Grid,
    ) -> Result<Self, Finding> {
        let dialect = dialect_of(&path);
        let placed = |finding| in_file(finding, &path);
        let (parsed, masked) = match dialect {
            Dialect::RattlerBuild => {
                (parse_yaml(dialect, &text).map_err(placed)?, jinja::Masked::default())
            }
            Dialect::CondaBuild => {
                let masked = jinja::mask(&text).map_err(placed)?;
                let parsed = yaml::parse(&masked.yaml, Duplicates::Keep).map_err(|finding| {
                    let Some(line) = jinja::inline_statement(&text) else { return placed(finding) };
                    Finding::new(SYNTAX, "an entry behind a Jinja statement cannot be read")
                        .help("give the statement a line of its own, or use a `# [selector]`")
                        .in_file(&path, line)
                })?;
                (parsed, masked)
            }
        };
        if !matches!(parsed.root.value, Value::Mapping(_)) {
            let finding = Finding::new(SYNTAX, "this is not a recipe: it has no keys")
                .help("restore the file, or remove it to have one generated");
            return Err(finding.in_file(&path, parsed.root.position.line));
        }
        let document = Document::new(text, parsed, masked.blocks);
        let variables = Variables::new(dialect, &document, files, grid);
        let walk = Walk {
            document: &document,
            dialect,
            scope: &variables.scope,
            branches: &masked.branches,
        };
        let parts = walk.parts();
        check_inherits(&parts, &path)?;
        let variant_files = files.to_vec();
        Ok(Self {
            path,
            dialect,
            document,
            variables,
            variant_files,
            parts,
            branches: masked.branches,
            script_files: Vec::new(),
        })
    }

    pub fn cells(&self) -> &[Cell] {
        &self.variables.scope.grid.cells
    }

    /// The line of its first key.
    pub fn first_line(&self) -> usize {
        self.document.root.position.line
    }

    /// Whether it or one of its variant files defines a variable.
    pub fn defines(&self, variable: &str) -> bool {
        self.variables.defines(variable)
    }

    /// In the order in which they are defined.
    pub fn variable_names(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.variables.definitions.keys().map(String::as_str)
    }

    pub fn is_noarch(&self, part: usize) -> bool {
        let noarch = |node: &Node| node.at(&["build", "noarch"]).is_some();
        noarch(&self.parts[part].node)
            || self.dialect == Dialect::RattlerBuild && noarch(&self.document.root)
    }

    pub(crate) fn run_entries_for_other_platforms(&self, part: usize) -> Vec<String> {
        let entries = self.parts[part].entries.iter();
        let entries =
            entries.filter(|entry| entry.role == Role::Run && entry.is_for_other_platform());
        entries.filter_map(|entry| Some(Requirement::parse(&entry.text)?.name.to_owned())).collect()
    }

    /// Whether a macro, or another expression with a line to itself, may print whole entries.
    pub(crate) fn may_print_entries(&self) -> bool {
        let text = &self.document.text;
        let prints = |tag: Tag<'_>| {
            let is_alone = text[lines_of(text, &tag.range)].trim().len() == tag.range.len();
            is_alone && tag.kind == TagKind::Expression || tag.keyword().0 == "include"
        };
        self.dialect == Dialect::CondaBuild && jinja::tags(text).flatten().any(prints)
    }

    /// The commands that build a part. A script beside the recipe is given by its path.
    pub fn build_commands(&self, part: usize) -> Vec<String> {
        let (node, root) = (&self.parts[part].node, &self.document.root);
        let is_top_level = self.dialect == Dialect::RattlerBuild || node.range == root.range;
        let inherited = || root.at(&["build", "script"]).filter(|_| is_top_level);
        let script = node.at(&["build", "script"]).or(node.get("script")).or_else(inherited);
        let commands = script.and_then(|script| match script.value {
            Value::Mapping(_) => script.get("content").or(script.get("file")),
            _ => Some(script),
        });
        match commands {
            Some(commands) => {
                let texts = commands.descendants().filter(|node| node.text().is_some());
                texts.filter_map(|node| walk::written(&self.document, self.dialect, node)).collect()
            }
            None => Vec::from_iter(is_top_level.then(|| "build.sh".to_owned())),
        }
    }

    /// Whether a variable holds the recipe's own version, or is worked out from it.
    fn follows_version(&self, variable: &str) -> bool {
        let is_version = |word: &str| matches!(word, "version" | "minor_version");
        is_version(variable)
            || self
                .definition_text(variable)
                .is_some_and(|text| text.contains(['{', '(']) && words(text).any(is_version))
    }

    /// What the recipe itself gives a variable: a scalar of `context`, or an expression of `set`.
    pub fn definition_text(&self, variable: &str) -> Option<&str> {
        match self.variables.definitions.get(variable)? {
            Definition::Context { value, .. } => value.text(),
            Definition::Set { expression, .. } => Some(&self.document.text[expression.clone()]),
            _ => None,
        }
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
