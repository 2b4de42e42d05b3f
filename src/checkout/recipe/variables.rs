//! A recipe's variables, and its conditions evaluated in each configuration.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use minijinja::{Environment, Value};

use super::jinja::{TagKind, selector, tags};
use crate::checkout::{in_file, read_patchable};
use crate::condition::{Arch, Cell, Condition, CudaVersion};
use crate::finding::Finding;
use crate::model::join;
use crate::render::VARIANTS_FILE;
use crate::text::lines_of;
use crate::tree::Tree;
use crate::yaml::{self, Duplicates, Node, edit::Editor};

/// Whether something holds in each cell; `None` where that cannot be told.
pub type Truths = Vec<Option<bool>>;

pub fn both(one: &Truths, other: &Truths) -> Truths {
    let and = |pair| match pair {
        (&Some(false), _) | (_, &Some(false)) => Some(false),
        (one, other) => one.and(*other),
    };
    one.iter().zip(other).map(and).collect()
}

pub fn negated(truths: &Truths) -> Truths {
    truths.iter().map(|truth| truth.map(|truth| !truth)).collect()
}

/// `conda_build_config.yaml` or `variants.yaml`.
pub struct VariantFile {
    pub path: String,
    pub text: String,
    pub root: Node,
}

impl VariantFile {
    pub fn read_all(tree: &dyn Tree, folder: &str) -> Result<Vec<Self>, Finding> {
        let mut files = Vec::new();
        for path in [VARIANTS_FILE, "variants.yaml"].map(|name| join(folder, name)) {
            if let Some(text) = read_patchable(tree, &path)? {
                let root = Self::parse(&text).map_err(|finding| in_file(finding, &path))?;
                files.push(Self { path, text, root });
            }
        }
        Ok(files)
    }

    pub fn editor(&self) -> Editor<'_> {
        Editor { text: &self.text, root: &self.root, blocks: &[] }
    }

    pub fn parse(text: &str) -> Result<Node, Finding> {
        yaml::parse(text, Duplicates::Keep)
    }
}

pub enum Definition {
    /// In the variant file of this index, with each of its values.
    Variant {
        file: usize,
        values: Vec<Node>,
    },
    /// Plain text in the recipe's `context`.
    Context(Node),
    /// A string in `{% set %}`; the range is that between its quotes.
    Set(Range<usize>),
    Computed,
}

pub struct Variables {
    pub files: Vec<VariantFile>,
    pub definitions: HashMap<String, Definition>,
    /// What is known in each cell.
    scopes: Vec<BTreeMap<String, Value>>,
    environment: Environment<'static>,
    truths: RefCell<HashMap<String, Truths>>,
}

fn platform(cell: Cell) -> BTreeMap<String, Value> {
    let is_x86 = cell.arch == Arch::X86_64;
    let target = if is_x86 { "linux-64" } else { "linux-aarch64" };
    let flags = [
        ("linux", true),
        ("unix", true),
        ("x86_64", is_x86),
        ("linux64", is_x86),
        ("aarch64", !is_x86),
    ];
    let absent = ["osx", "win", "arm64", "ppc64le", "s390x"].map(|name| (name, false));
    let texts = [
        ("target_platform", target.to_owned()),
        ("cuda_major", cell.cuda.major.to_string()),
        ("cuda_version", cell.cuda.to_string()),
        ("cuda_number", cell.cuda.number().to_string()),
    ];
    let flags =
        flags.into_iter().chain(absent).map(|(name, flag)| (name.to_owned(), Value::from(flag)));
    flags.chain(texts.map(|(name, text)| (name.to_owned(), Value::from(text)))).collect()
}

impl Variables {
    pub fn new(text: &str, root: &Node, files: Vec<VariantFile>, cells: &[Cell]) -> Self {
        let mut environment = Environment::new();
        environment.set_fuel(Some(1000));
        environment.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
        environment.add_function("match", |version: &str, range: &str| {
            let verdict = CudaVersion::parse(version).zip(Condition::parse_cuda(range));
            verdict.map_or(Value::UNDEFINED, |(version, range)| range.admits(version).into())
        });
        let scopes = cells.iter().map(|cell| platform(*cell)).collect();
        let mut variables = Self {
            files: Vec::new(),
            definitions: HashMap::new(),
            scopes,
            environment,
            truths: RefCell::default(),
        };
        for (index, file) in files.iter().enumerate() {
            variables.define_variants(index, file);
        }
        variables.files = files;
        for (key, value) in root.get("context").map_or(&[][..], Node::entries) {
            let (Some(name), written) = (key.text(), value.text().unwrap_or("{{")) else {
                continue;
            };
            if written.contains("{{") {
                variables.compute(
                    name,
                    written
                        .strip_prefix("${{")
                        .and_then(|rest| rest.strip_suffix("}}"))
                        .unwrap_or_default(),
                );
            } else {
                variables
                    .define(name, Definition::Context(value.clone()), |_| Some(written.into()));
            }
        }
        for tag in tags(text).flatten() {
            variables.define_statement(text, &tag);
        }
        variables
    }

    fn define_variants(&mut self, index: usize, file: &VariantFile) {
        for name in file.root.entries().iter().filter_map(|(key, _)| key.text()) {
            let entries = file.root.entries().iter().filter(|(key, _)| key.text() == Some(name));
            let values: Vec<_> = entries.flat_map(|(_, values)| values.items()).cloned().collect();
            let selected = |value: &Node| {
                selector(&file.text[value.range.end..lines_of(&file.text, &value.range).end])
                    .map(|selector| self.holds(selector))
            };
            let selections: Vec<_> = values
                .iter()
                .map(|value| (value.text().map(Value::from), selected(value)))
                .collect();
            self.define(name, Definition::Variant { file: index, values }, |cell| {
                let mut possible = selections.iter().filter(|(_, truths)| {
                    truths.as_ref().is_none_or(|truths| truths[cell] != Some(false))
                });
                possible.next().filter(|_| possible.next().is_none())?.0.clone()
            });
        }
    }

    fn define_statement(&mut self, text: &str, tag: &super::jinja::Tag<'_>) {
        let (keyword, rest) = tag.keyword();
        match (keyword, rest.split_once('=')) {
            ("set", Some((name, expression))) if !name.contains(',') => {
                let (name, expression) = (name.trim(), expression.trim());
                let literal = ['"', '\''].into_iter().find_map(|quote| {
                    expression
                        .strip_prefix(quote)?
                        .strip_suffix(quote)
                        .filter(|inside| !inside.contains([quote, '\\']))
                });
                match (literal, text[tag.range.clone()].rfind(expression)) {
                    // A second `set` stands in some branch, and either may be the one that counts.
                    _ if matches!(
                        self.definitions.get(name),
                        Some(Definition::Set(_) | Definition::Computed)
                    ) =>
                    {
                        self.compute(name, "")
                    }
                    (Some(value), Some(offset)) => {
                        let start = tag.range.start + offset + 1;
                        self.define(name, Definition::Set(start..start + value.len()), |_| {
                            Some(value.into())
                        });
                    }
                    _ => self.compute(name, expression),
                }
            }
            ("set" | "for" | "macro" | "import" | "from", _) => {
                let names = rest
                    .split(" in ")
                    .next()
                    .unwrap_or_default()
                    .split(|c: char| !c.is_alphanumeric() && c != '_');
                names.for_each(|name| self.compute(name, ""));
            }
            _ => {}
        }
    }

    fn compute(&mut self, name: &str, expression: &str) {
        let values = self.evaluate(expression);
        self.define(name, Definition::Computed, |cell| values[cell].clone());
    }

    fn define(
        &mut self,
        name: &str,
        definition: Definition,
        value: impl Fn(usize) -> Option<Value>,
    ) {
        self.definitions.insert(name.to_owned(), definition);
        // These are worked out from the environment, and mean what they say.
        if !matches!(name, "cuda_major" | "cuda_version" | "cuda_number") {
            for (cell, scope) in self.scopes.iter_mut().enumerate() {
                _ = match value(cell) {
                    Some(value) => scope.insert(name.to_owned(), value),
                    None => scope.remove(name),
                };
            }
            self.truths.get_mut().clear();
        }
    }

    /// An expression's value in each cell. Only a short one, made of known variables, has any.
    pub fn evaluate(&self, expression: &str) -> Vec<Option<Value>> {
        let is_tame =
            !expression.is_empty() && expression.len() < 200 && !expression.contains(['*', '%']);
        let compiled =
            is_tame.then(|| self.environment.compile_expression(expression).ok()).flatten();
        let names = compiled
            .iter()
            .flat_map(|compiled| compiled.undeclared_variables(false))
            .filter(|name| name != "match");
        let names: Vec<_> = names.collect();
        let is_harmless = |filter: &str| {
            ["int", "float", "string", "lower", "trim", "split", "join", "first"]
                .iter()
                .any(|name| filter.trim_start().starts_with(name))
        };
        let compiled = compiled.filter(|_| expression.split('|').skip(1).all(is_harmless));
        let in_scope = |scope: &BTreeMap<String, Value>| {
            let known: BTreeMap<_, _> = names
                .iter()
                .map(|name| Some((name.clone(), scope.get(name)?.clone())))
                .collect::<Option<_>>()?;
            compiled.as_ref()?.eval(Value::from(known)).ok().filter(|value| {
                !value.is_undefined() && value.len().is_none_or(|length| length < 200)
            })
        };
        self.scopes.iter().map(in_scope).collect()
    }

    pub fn holds(&self, condition: &str) -> Truths {
        let mut truths = self.truths.borrow_mut();
        let evaluate = || {
            self.evaluate(condition)
                .iter()
                .map(|value| value.as_ref().map(Value::is_true))
                .collect()
        };
        truths.entry(condition.to_owned()).or_insert_with(evaluate).clone()
    }

    /// `template` with its expressions filled in, for each cell.
    pub fn render(&self, template: &str) -> Vec<Option<String>> {
        let mut texts = vec![Some(String::new()); self.scopes.len()];
        let mut done = 0;
        for tag in tags(template) {
            let Some(tag) = tag.ok().filter(|tag| tag.kind == TagKind::Expression) else {
                return vec![None; texts.len()];
            };
            let literal = template[done..tag.range.start].trim_end_matches('$');
            for (text, value) in texts.iter_mut().zip(self.evaluate(tag.body)) {
                *text =
                    text.take().zip(value).map(|(text, value)| format!("{text}{literal}{value}"));
            }
            done = tag.range.end;
        }
        texts.into_iter().map(|text| Some(text? + &template[done..])).collect()
    }

    /// The variables that an expression reads and nothing here defines. Functions are left out.
    pub fn undefined_in(&self, expression: &str) -> HashSet<String> {
        let compiled = (expression.len() < 1000)
            .then(|| self.environment.compile_expression(expression).ok())
            .flatten();
        let mut names =
            compiled.map(|compiled| compiled.undeclared_variables(false)).unwrap_or_default();
        names.retain(|name| {
            !self.definitions.contains_key(name) && !expression.contains(&format!("{name}("))
        });
        names
    }
}
