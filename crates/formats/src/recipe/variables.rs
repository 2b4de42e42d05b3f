//! Where a recipe's variables are defined: in variant files, in `context`, or by `{% set %}`.

use std::ops::Range;
use std::rc::Rc;

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::ValueKind;

use base::condition::{Arch, Grid};
use base::finding::Finding;
use base::packaging::{Dialect, VARIANTS_FILE, header};
use base::path::{folder_of, join, name_of};
use base::text::{next_line, words};
use base::tree::Tree;
use base::yaml::{Document, Duplicates, Node, Style};

use super::jinja::{Tag, selector, tags};
use super::scope::{Build, Scope, Truths, Values, both, is_cuda_variable, negated, typed};
use crate::{in_file, read_patchable};

/// Where conda-forge's tools put the variants of each build, beside the recipe's folder.
pub const CI_SUPPORT: &str = ".ci_support";
const VARIANT_FILES: [&str; 2] = [VARIANTS_FILE, "variants.yaml"];

fn is_of_ci_support(path: &str) -> bool {
    name_of(folder_of(path)) == CI_SUPPORT
        && name_of(path).starts_with("linux_")
        && path.ends_with(".yaml")
}

pub fn is_variant_file(path: &str) -> bool {
    VARIANT_FILES.contains(&name_of(path)) || is_of_ci_support(path)
}

/// `conda_build_config.yaml`, `variants.yaml`, or a file in `.ci_support`.
pub struct VariantFile {
    pub path: String,
    pub(super) document: Document,
}

impl VariantFile {
    /// The files that apply to the recipe in `folder`. A later one wins.
    pub fn read_all(tree: &dyn Tree, folder: &str) -> Result<Vec<Rc<Self>>, Finding> {
        let generated = tree.list(&join(folder_of(folder), CI_SUPPORT));
        let generated = generated.into_iter().filter(|path| is_of_ci_support(path));
        let mut files = Vec::new();
        for path in generated.chain(VARIANT_FILES.map(|name| join(folder, name))) {
            if let Some(text) = read_patchable(tree, &path)? {
                let document = Document::parse(text, Duplicates::Keep);
                let document = document.map_err(|finding| in_file(finding, &path))?;
                files.push(Rc::new(Self { path, document }));
            }
        }
        Ok(files)
    }

    pub fn is_ci_support(&self) -> bool {
        name_of(folder_of(&self.path)) == CI_SUPPORT
    }

    /// Whether conda-forge's tools or this one wrote it.
    pub fn is_generated(&self) -> bool {
        self.is_ci_support() || header::is_generated(&self.document.text)
    }

    /// The cells that the whole file is for.
    fn applies(&self, builds: &[Build]) -> Truths {
        let is_for = |arch: Arch| {
            let platform = if arch == Arch::X86_64 { "linux_64" } else { "linux_aarch64" };
            !self.is_ci_support() || name_of(&self.path).starts_with(platform)
        };
        builds.iter().map(|build| Some(is_for(build.cell.arch))).collect()
    }
}

/// The selector at the end of a node's line.
pub fn selector_after<'a>(document: &'a Document, node: &Node) -> Option<&'a str> {
    let (text, end) = (&document.text, node.written().end);
    selector(&text[end..next_line(text, end)])
}

/// One value of a variant variable.
pub struct VariantValue {
    pub file: Rc<VariantFile>,
    pub node: Node,
    pub holds: Truths,
}

impl VariantValue {
    pub fn is_for_other_platform(&self) -> bool {
        self.holds.iter().all(|holds| *holds == Some(false))
    }
}

pub enum Definition {
    Variant(Vec<VariantValue>),
    /// In the recipe's `context`.
    Context {
        key: Node,
        value: Node,
    },
    /// By `{% set %}`. `literal` is the range between the quotes of a plain string.
    Set {
        tag: Range<usize>,
        expression: Range<usize>,
        literal: Option<Range<usize>>,
    },
    /// By a loop, a macro, or more than one `{% set %}`.
    Computed,
}

pub struct Variables {
    pub scope: Scope,
    pub definitions: IndexMap<String, Definition>,
}

impl Variables {
    pub fn new(
        dialect: Dialect,
        recipe: &Document,
        files: &[Rc<VariantFile>],
        grid: &Grid,
    ) -> Self {
        let mut texts = files.iter().map(|file| &file.document.text).chain([&recipe.text]);
        let has_cpu_variant = texts.any(|text| {
            text.contains("cuda_compiler_version") && words(text).any(|word| word == "None")
        });
        let scope =
            if has_cpu_variant { Scope::new(grid).with_cpu_variant() } else { Scope::new(grid) };
        let mut variables = Self { scope, definitions: IndexMap::new() };
        let is_read = |file: &&Rc<VariantFile>| {
            dialect == Dialect::RattlerBuild || name_of(&file.path) != "variants.yaml"
        };
        for file in files.iter().filter(is_read) {
            variables.define_variants(dialect, file);
        }
        match dialect {
            Dialect::RattlerBuild => {
                for (key, value) in recipe.root.entries_of("context") {
                    variables.define_context(key, value);
                }
            }
            Dialect::CondaBuild => {
                for tag in tags(&recipe.text).flatten() {
                    variables.define_statement(&recipe.text, &tag);
                }
            }
        }
        variables
    }

    pub fn defines(&self, name: &str) -> bool {
        self.definitions.contains_key(name)
    }

    /// The values of a variant variable that may hold in a cell.
    pub fn variant_values(&self, name: &str, cell: usize) -> Vec<&VariantValue> {
        match self.definitions.get(name) {
            Some(Definition::Variant(values)) => {
                values.iter().filter(|value| value.holds[cell] != Some(false)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The values that one file gives a variant variable, without those for other platforms.
    pub(super) fn values_for_linux<'f>(
        &self,
        file: &'f Rc<VariantFile>,
        name: &str,
    ) -> Vec<&'f Node> {
        let mut values = self.values_in(file).swap_remove(name).unwrap_or_default();
        values.retain(|value| !value.is_for_other_platform());
        let is_value = |node: &&Node| {
            values.iter().any(|value| value.node.written() == node.written())
                && node.text().is_some()
        };
        let lists = file.document.root.entries().iter().filter(|(key, _)| key.text() == Some(name));
        lists.flat_map(|(_, list)| list.descendants()).filter(is_value).collect()
    }

    /// Each variable of a variant file, with its values.
    fn values_in<'f>(&self, file: &'f Rc<VariantFile>) -> IndexMap<&'f str, Vec<VariantValue>> {
        let mut by_name: IndexMap<&str, Vec<_>> = IndexMap::new();
        for (key, list) in file.document.root.entries() {
            let selected =
                selector_after(&file.document, key).map(|selector| self.scope.selects(selector));
            let holds =
                both(&file.applies(&self.scope.builds), &selected.unwrap_or(self.scope.always()));
            self.collect_values(
                file,
                list,
                &holds,
                by_name.entry(key.text().unwrap_or_default()).or_default(),
            );
        }
        by_name
    }

    fn define_variants(&mut self, dialect: Dialect, file: &Rc<VariantFile>) {
        for (name, mut values) in self.values_in(file) {
            // Each file in `.ci_support` is for one build, so their values add up.
            if let (true, Some(Definition::Variant(earlier))) =
                (file.is_ci_support(), self.definitions.get_mut(name))
            {
                values.append(earlier);
            }
            let is_number = |value: &VariantValue| {
                value.node.style == Style::Plain
                    && value.node.text().is_some_and(|text| typed(text).is_number())
            };
            let are_numbers = dialect == Dialect::RattlerBuild && values.iter().any(is_number);
            self.definitions.insert(name.to_owned(), Definition::Variant(values));
            // Such a variant lists the builds, and each build has its own value.
            if is_cuda_variable(name) {
                self.scope
                    .assume(name, if are_numbers { ValueKind::Number } else { ValueKind::String });
                continue;
            }
            let agreed = |cell: usize| {
                let values = self.variant_values(name, cell);
                let first = values.first()?;
                let is_one = values.iter().all(|other| other.node.text() == first.node.text());
                Some((first.node.text().filter(|_| is_one)?, first.node.style == Style::Plain))
            };
            let cells: Vec<_> = (0..self.scope.builds.len()).map(agreed).collect();
            let in_jinja = |(text, is_plain): (&str, bool)| match dialect {
                Dialect::RattlerBuild if is_plain => typed(text),
                _ => Value::from(text),
            };
            let in_selectors: Values =
                cells.iter().map(|cell| cell.map(|(text, _)| typed(text))).collect();
            let in_jinja: Values = cells.iter().map(|cell| cell.map(in_jinja)).collect();
            self.scope.define(name, in_jinja);
            self.scope.define_for_selectors(name, in_selectors);
        }
    }

    fn collect_values(
        &self,
        file: &Rc<VariantFile>,
        list: &Node,
        holds: &Truths,
        found: &mut Vec<VariantValue>,
    ) {
        for item in list.items() {
            if let Some(condition) = item.get("if") {
                let then = self.scope.holds(condition.text().unwrap_or_default());
                for (branch, truths) in [("then", then.clone()), ("else", negated(&then))] {
                    if let Some(list) = item.get(branch) {
                        self.collect_values(file, list, &both(holds, &truths), found);
                    }
                }
                continue;
            }
            let selected =
                selector_after(&file.document, item).map(|selector| self.scope.selects(selector));
            let holds = selected.map_or(holds.clone(), |selected| both(holds, &selected));
            found.push(VariantValue { file: file.clone(), node: item.clone(), holds });
        }
    }

    fn define(&mut self, name: &str, source: &str, kind: ValueKind, values: Values) {
        if is_cuda_variable(name) && values.iter().any(Option::is_none) {
            self.scope.assume(name, kind);
        } else {
            self.scope.define_computed(name, source, values);
        }
    }

    fn define_context(&mut self, key: &Node, value: &Node) {
        let Some(name) = key.text() else { return };
        let lone_tag = |text: &str| {
            let tag = tags(text).next()?.ok().filter(|tag| tag.range == (1..text.len()))?;
            Some(self.scope.evaluate(tag.body))
        };
        let values = match value.text() {
            // In quotes, even a lone expression gives text.
            Some(text) if text.contains("${{") => {
                let rendered = || {
                    self.scope.render(text).into_iter().map(|text| text.map(Value::from)).collect()
                };
                let typed = if value.style == Style::Plain { lone_tag(text) } else { None };
                typed.unwrap_or_else(rendered)
            }
            Some(text) if value.style == Style::Plain => self.scope.constant(Some(typed(text))),
            text => self.scope.constant(text.map(Value::from)),
        };
        let source = value.text().unwrap_or_default();
        let expression =
            if value.style == Style::Plain { source.trim_end_matches("}}") } else { "" };
        self.define(name, source, kind_of(expression), values);
        let definition = Definition::Context { key: key.clone(), value: value.clone() };
        self.definitions.insert(name.to_owned(), definition);
    }

    fn define_statement(&mut self, text: &str, tag: &Tag<'_>) {
        let (keyword, rest) = tag.keyword();
        let (names, expression) = match (keyword, rest.split_once('=')) {
            ("set", Some((name, expression))) if !name.contains(',') => {
                (name, Some(expression.trim()))
            }
            ("set", Some((names, _))) => (names, None),
            ("set" | "for" | "macro" | "import" | "from", _) => {
                (rest.split(" in ").next().unwrap_or_default(), None)
            }
            _ => return,
        };
        for name in words(names) {
            // A second `set` stands in some branch, and either may be the one that counts.
            let is_first = !matches!(
                self.definitions.get(name),
                Some(Definition::Set { .. } | Definition::Computed)
            );
            let (definition, values) = match expression {
                Some(expression) if is_first => {
                    let start =
                        tag.range.start + text[tag.range.clone()].rfind(expression).unwrap_or(0);
                    let end = start + expression.len();
                    let string = super::jinja::string_literal(expression);
                    let values = match string {
                        Some(string) => self.scope.constant(Some(string.into())),
                        None => self.scope.evaluate(expression),
                    };
                    let literal = string.map(|_| start + 1..end - 1);
                    (
                        Definition::Set { tag: tag.range.clone(), expression: start..end, literal },
                        values,
                    )
                }
                _ => (Definition::Computed, self.scope.constant(None)),
            };
            let source = expression.unwrap_or_default();
            self.define(name, source, kind_of(source), values);
            self.definitions.insert(name.to_owned(), definition);
        }
    }
}

/// The type of an expression that cannot be evaluated, as far as its last filter shows it.
fn kind_of(expression: &str) -> ValueKind {
    let last_filter = expression.rsplit_once('|').and_then(|(_, filter)| words(filter).next());
    if last_filter == Some("int") { ValueKind::Number } else { ValueKind::String }
}
