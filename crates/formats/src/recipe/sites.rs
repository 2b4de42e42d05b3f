//! The sites of a recipe: what each entry says in each cell, and which bytes make it say so.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use base::packaging::Dialect;
use base::path::{folder_of, name_of};
use base::requirement::names::{COMPILER, identity};
use base::requirement::{Format, Requirement, Spec, check_spec, tidy_spec};
use base::text::words;
use base::yaml::{Quotes, Style};

use super::jinja::{self, Tag, split_outside_brackets, string_literal, tags};
use super::scope::{Build, Truths, both, is_name, negated};
use super::variables::{Definition, VariantValue};
use super::walk::Entry;
use super::{Part, Recipe};
use crate::site::UNREADABLE_SPEC;
use crate::{Demand, Holds, List, Role, Site, Slot, Syntax};

const COMPUTED: &str = "a builder works its spec out";
const COMPILER_KEYS: [&str; 3] =
    ["c_compiler_version", "cxx_compiler_version", "fortran_compiler_version"];

/// conda-build makes numbers of these variants, such as `np` and `CONDA_NPY`.
const PLAIN_VARIANTS: [&str; 4] = ["numpy", "perl", "lua", "r_base"];

/// What an entry says in one cell.
#[derive(PartialEq)]
struct Reading {
    name: String,
    spec: Demand,
    slot: Result<Slot, &'static str>,
}

/// One of the texts that `${{ "a" if x else "b" }}` chooses between, or all of any other entry.
struct Branch {
    text: String,
    holds: Truths,
    /// The bytes of that text, or why there are none to edit.
    place: Result<(Range<usize>, Quotes), &'static str>,
}

/// A spec with Jinja in it, and the text around its first expression.
struct ComputedSpec<'a> {
    text: &'a str,
    before: &'a str,
    expression: &'a str,
    after: &'a str,
}

pub(super) struct SiteReader<'a> {
    pub recipe: &'a Recipe,
    /// The variables that something other than a spec reads, in any recipe of the folder.
    pub in_other_use: &'a HashSet<String>,
}

impl SiteReader<'_> {
    fn list(&self, part: &Part, role: Role) -> Arc<List> {
        let recipe = self.recipe;
        let folder = name_of(folder_of(&recipe.path));
        let owner = part.name.as_deref().filter(|name| !name.is_empty() && !name.contains('{'));
        Arc::new(List {
            path: recipe.path.clone(),
            role,
            syntax: if recipe.dialect == Dialect::CondaBuild {
                Syntax::CondaBuild
            } else {
                Syntax::RattlerBuild
            },
            labels: vec![role.to_string(), owner.unwrap_or(folder).to_owned(), "recipe".to_owned()],
            is_shared_build: part.name.is_none(),
        })
    }

    pub fn of_part(&self, index: usize) -> Vec<Site> {
        let part = &self.recipe.parts[index];
        let (mut sites, mut list) = (Vec::new(), self.list(part, Role::Build));
        for (place, entry) in part.entries.iter().enumerate() {
            if list.role != entry.role {
                list = self.list(part, entry.role);
            }
            for branch in self.branches(entry) {
                let site = self.blank_site(
                    &list,
                    &branch.text,
                    self.recipe.document.line(&entry.node),
                    (index, place),
                );
                self.spread(&site, &branch.holds, self.read(entry, &branch), &mut sites);
            }
        }
        sites
    }

    fn blank_site(&self, list: &Arc<List>, text: &str, line: usize, entry: (usize, usize)) -> Site {
        Site {
            list: list.clone(),
            format: Format::Conda,
            line,
            text: text.to_owned(),
            name: String::new(),
            identity: String::new(),
            spec: Demand::Unknown,
            cells: Vec::new(),
            is_certain: true,
            follows_cuda: tags(text).flatten().any(|tag| {
                is_in_spec(text, &tag) && self.recipe.variables.scope.reads_cuda(tag.body)
            }),
            slot: Err(COMPUTED),
            entry,
        }
    }

    /// Adds one site for each different reading in the cells where `holds` is not false.
    fn spread(&self, blank: &Site, holds: &Truths, readings: Vec<Reading>, sites: &mut Vec<Site>) {
        let first = sites.len();
        let builds = self.recipe.variables.scope.builds.iter().enumerate();
        let (with_cuda, without): (Vec<_>, Vec<_>) = builds
            .filter(|(index, _)| holds[*index] != Some(false))
            .partition(|(_, build)| build.has_cuda);
        // The manifest has no cell for the CPU variant. An entry for that alone may hold in any.
        for (index, Build { cell, has_cuda }) in
            if with_cuda.is_empty() { without } else { with_cuda }
        {
            // A plain entry has one reading for all cells.
            let Reading { name, spec, slot } = &readings[index.min(readings.len() - 1)];
            let is_certain = *has_cuda && holds[index].is_some();
            let is_same = |site: &&mut Site| {
                (&site.name, &site.spec, &site.slot, site.is_certain)
                    == (name, spec, slot, is_certain)
            };
            match sites[first..].iter_mut().find(is_same) {
                Some(site) => site.cells.push(*cell),
                None => sites.push(Site {
                    name: name.clone(),
                    identity: Format::Conda.identity(name),
                    spec: spec.clone(),
                    slot: slot.clone(),
                    cells: vec![*cell],
                    is_certain,
                    ..blank.clone()
                }),
            }
        }
    }

    fn is_shared_with_other_platform(&self, entry: &Entry) -> bool {
        let mut all = self.recipe.parts.iter().flat_map(|part| &part.entries);
        self.recipe.document.appearances(&entry.node) > 1
            && all
                .any(|other| other.node.range == entry.node.range && other.is_for_other_platform())
    }

    fn branches(&self, entry: &Entry) -> Vec<Branch> {
        let (recipe, node) = (self.recipe, &entry.node);
        let Some(mut rest) = inline_choice(&entry.text) else {
            let place = match node.style {
                Style::Block => Err(COMPUTED),
                _ if self.is_shared_with_other_platform(entry) => {
                    Err("an anchor shares it with an entry for another platform")
                }
                _ => Ok((node.range.clone(), recipe.document.quotes(node))),
            };
            return vec![Branch {
                text: entry.text.clone(),
                holds: entry.guard.holds.clone(),
                place,
            }];
        };
        let raw = &recipe.document.text[node.range.clone()];
        let start_of_text = raw.find(&entry.text).map(|at| node.range.start + at);
        let (mut branches, mut remaining) = (Vec::new(), entry.guard.holds.clone());
        while !rest.is_empty() {
            let (value, tail) = split_first(rest, " if ");
            let (condition, tail) = split_first(tail, " else ");
            let truths = if condition.is_empty() {
                recipe.variables.scope.always()
            } else {
                recipe.variables.scope.holds(condition)
            };
            let literal = string_literal(value);
            let offset = |inside: &str| inside.as_ptr() as usize - entry.text.as_ptr() as usize;
            let place = literal.zip(start_of_text).map(|(inside, start)| {
                (start + offset(inside)..start + offset(inside) + inside.len(), Quotes::Raw)
            });
            let place = place.ok_or(COMPUTED);
            let text = literal.map_or_else(|| recipe.dialect.tag(value), str::to_owned);
            if !text.is_empty() {
                branches.push(Branch { text, holds: both(&remaining, &truths), place });
            }
            (remaining, rest) = (both(&remaining, &negated(&truths)), tail);
        }
        branches
    }

    /// One reading for each cell, or one for all.
    fn read(&self, entry: &Entry, branch: &Branch) -> Vec<Reading> {
        let text = branch.text.as_str();
        let tag = tags(text).next().and_then(Result::ok);
        let head = tag.as_ref().map_or(text, |tag| text[..tag.range.start].trim_end_matches('$'));
        let in_place = |spec: Range<usize>| {
            let (range, quotes) = branch.place.clone()?;
            Ok(Slot { path: self.recipe.path.clone(), range, quotes, holds: Holds::Entry(spec) })
        };
        match (Requirement::parse(head), tag) {
            (None, None) => vec![unreadable("", Demand::Unknown)],
            // Conda has no extras, so these brackets are something else.
            (Some(parts), None) if !parts.extras.is_empty() => {
                vec![unreadable(parts.name, Demand::Unknown)]
            }
            (Some(parts), None) => {
                let plain =
                    || reading(parts.name, parts.versions(), in_place(parts.spec_range.clone()));
                self.pinned_by_variant(entry.role, &parts, plain)
            }
            (Some(parts), Some(tag)) if parts.name_range.end < head.len() => {
                let start = if parts.spec.is_empty() { head.len() } else { parts.spec_range.start };
                let (before, after) = (&head[start..], &text[tag.range.end..]);
                let computed =
                    ComputedSpec { text: &text[start..], before, expression: tag.body, after };
                self.read_computed_spec(parts.name, &computed, in_place(start..text.len()))
            }
            (_, Some(tag)) => self.read_computed_name(text, &tag, &in_place),
        }
    }

    fn read_computed_spec(
        &self,
        name: &str,
        ComputedSpec { text, before, expression, after }: &ComputedSpec<'_>,
        in_place: Result<Slot, &'static str>,
    ) -> Vec<Reading> {
        let scope = &self.recipe.variables.scope;
        if matches!(before.trim(), "" | "=" | "==")
            && words(text).any(|word| self.recipe.follows_version(word))
        {
            return vec![unreadable(name, Demand::Derived)];
        }
        let is_one_variable =
            is_name(expression) && !after.contains('{') && !scope.reads_cuda(expression);
        let in_cell = |(cell, spec): (usize, Option<String>)| {
            let Some(spec) = spec else { return unreadable(name, Demand::Unknown) };
            let holds = Holds::Variable { before: tidy_spec(before), after: (*after).to_owned() };
            let slot = if is_one_variable {
                self.variable_slot(expression, cell, holds)
            } else {
                in_place.clone()
            };
            reading(name, Spec::parse(&spec), slot)
        };
        scope.render(text).into_iter().enumerate().map(in_cell).collect()
    }

    /// The builders give a bare entry of `build` or `host` the value of a variant of its name.
    fn pinned_by_variant(
        &self,
        role: Role,
        parts: &Requirement<'_>,
        plain: impl Fn() -> Reading,
    ) -> Vec<Reading> {
        let may_be = matches!(role, Role::Build | Role::Host)
            && parts.spec.is_empty()
            && parts.name != "python";
        let key = parts.name.replace('-', "_");
        if !may_be || !self.recipe.variables.defines(&key) {
            return vec![plain()];
        }
        let in_cell = |cell: usize| match self.recipe.variables.variant_values(&key, cell)[..] {
            [only] if !only.file.is_ci_support() => reading(
                parts.name,
                Spec::parse(only.node.text().unwrap_or_default()),
                self.variable_slot(&key, cell, Holds::Variant),
            ),
            _ => plain(),
        };
        (0..self.recipe.variables.scope.builds.len()).map(in_cell).collect()
    }

    /// An entry whose name is Jinja, or runs into it.
    fn read_computed_name(
        &self,
        text: &str,
        tag: &Tag<'_>,
        in_place: &dyn Fn(Range<usize>) -> Result<Slot, &'static str>,
    ) -> Vec<Reading> {
        let scope = &self.recipe.variables.scope;
        if let Some((function, arguments)) =
            tag.body.split_once('(').filter(|_| tag.range.start <= 1)
        {
            let arguments = arguments.trim_end().strip_suffix(')').unwrap_or(arguments);
            let first = split_first(arguments, ",").0;
            match function.trim() {
                "pin_subpackage" | "pin_compatible" => {
                    let name = |value: &Option<minijinja::Value>| {
                        value.as_ref().map(ToString::to_string).unwrap_or_default()
                    };
                    let names = scope.evaluate(first);
                    return names
                        .iter()
                        .map(|value| unreadable(&name(value), Demand::Derived))
                        .collect();
                }
                call @ ("compiler" | "stdlib" | "cdt") => {
                    let language = string_literal(first).unwrap_or(first);
                    return vec![unreadable(&format!("{call}({language})"), Demand::Derived)];
                }
                _ => {}
            }
        }
        // Such as `sysroot_{{ target_platform }} >=2.28`, whose spec can be edited where it stands.
        let after_jinja = tags(text).flatten().last().map_or(0, |last| last.range.end);
        let in_cell = |whole: Option<String>| {
            let Some(parts) = whole.as_deref().and_then(Requirement::parse) else {
                return unreadable("", Demand::Unknown);
            };
            let is_written = text[after_jinja..].ends_with(parts.spec) && tag.range.start > 1;
            let slot = if is_written {
                in_place(text.len() - parts.spec.len()..text.len())
            } else {
                Err(COMPUTED)
            };
            reading(parts.name, parts.versions().filter(|_| parts.extras.is_empty()), slot)
        };
        scope.render(text).into_iter().map(in_cell).collect()
    }

    fn variable_slot(&self, name: &str, cell: usize, holds: Holds) -> Result<Slot, &'static str> {
        let recipe = self.recipe;
        if self.in_other_use.contains(name) {
            return Err("something other than a spec reads its variable too");
        }
        let (path, range, quotes) = match recipe.variables.definitions.get(name).ok_or(COMPUTED)? {
            Definition::Context { value, .. } if !value.text().ok_or(COMPUTED)?.contains("${{") => {
                if recipe.document.appearances(value) > 1 {
                    return Err("its variable's value is shared through an anchor");
                }
                (&recipe.path, value.range.clone(), recipe.document.quotes(value))
            }
            Definition::Set { literal: Some(range), .. } => {
                (&recipe.path, range.clone(), Quotes::Raw)
            }
            Definition::Variant(_) => match recipe.variables.variant_values(name, cell)[..] {
                [only]
                    if PLAIN_VARIANTS.contains(&name)
                        && recipe.dialect == Dialect::CondaBuild
                        && holds.is_whole_spec() =>
                {
                    return self.variant_slot(only, Holds::PlainVariant);
                }
                [only] => return self.variant_slot(only, holds),
                _ => return Err("its variable has several values"),
            },
            _ => return Err(COMPUTED),
        };
        Ok(Slot { path: path.clone(), range, quotes, holds })
    }

    fn variant_slot(&self, value: &VariantValue, holds: Holds) -> Result<Slot, &'static str> {
        let document = &value.file.document;
        let shares_it = |(_, values): &&(_, base::yaml::Node)| {
            values.descendants().any(|other| other.range == value.node.range)
        };
        let mut sharers =
            document.root.entries().iter().filter(shares_it).filter_map(|(key, _)| key.text());
        if value.file.is_generated() {
            Err("its variable is defined in a generated file")
        } else if document.appearances(&value.node) > 1
            && sharers.any(|key| self.in_other_use.contains(key))
        {
            Err("its variable's value is shared through an anchor")
        } else {
            let (range, quotes) = (value.node.range.clone(), document.quotes(&value.node));
            Ok(Slot { path: value.file.path.clone(), range, quotes, holds })
        }
    }

    /// Sites for the variant variables that hold a package's version, though no entry reads them.
    pub fn of_variants(&self, is_read: impl Fn(&str) -> bool) -> Vec<Site> {
        let variables = &self.recipe.variables;
        let mut sites = Vec::new();
        for (key, definition) in variables.definitions.iter().filter(|(key, _)| !is_read(key)) {
            let (Definition::Variant(values), Some(name)) = (definition, self.package_behind(key))
            else {
                continue;
            };
            for value in values.iter().filter(|value| !value.file.is_ci_support()) {
                let spec = tidy_spec(value.node.text().unwrap_or_default());
                if spec.is_empty() || check_spec(Format::Conda, &spec).is_err() {
                    continue;
                }
                let labels = ["variants", name_of(folder_of(&self.recipe.path)), key, "recipe"];
                let list = Arc::new(List {
                    path: value.file.path.clone(),
                    role: Role::Variant,
                    syntax: Syntax::CondaBuild,
                    labels: labels.map(str::to_owned).to_vec(),
                    is_shared_build: false,
                });
                let holds = Holds::Variable { before: String::new(), after: String::new() };
                let in_cell = |cell| {
                    reading(&name, Spec::parse(&spec), self.variable_slot(key, cell, holds.clone()))
                };
                let line = value.file.document.line(&value.node);
                // Each value is an entry of its own, so that an exception can tell them apart.
                let entry = (value.node.range.start, 0);
                let blank = self.blank_site(&list, &format!("{key}: {spec}"), line, entry);
                self.spread(
                    &blank,
                    &value.holds,
                    (0..value.holds.len()).map(in_cell).collect(),
                    &mut sites,
                );
            }
        }
        sites
    }

    fn package_behind(&self, key: &str) -> Option<String> {
        if COMPILER_KEYS.contains(&key) {
            let chosen = self.recipe.variables.variant_values(key.trim_end_matches("_version"), 0);
            let is_gcc = chosen
                .iter()
                .all(|value| value.node.text().is_some_and(|name| identity(name) == COMPILER));
            return is_gcc.then(|| COMPILER.to_owned());
        }
        let is_of_builder = ["compiler", "stdlib", "python", "cuda"]
            .iter()
            .any(|word| key.split('_').any(|own| own == *word));
        let name = key.strip_suffix("_version").unwrap_or(key);
        (!is_of_builder && !key.contains(char::is_uppercase)).then(|| name.replace('_', "-"))
    }
}

fn is_in_spec(entry: &str, tag: &Tag<'_>) -> bool {
    entry[..tag.range.start].contains([' ', '=', '<', '>'])
}

/// A spec that cannot be read is never edited.
fn reading(name: &str, spec: Option<Spec>, slot: Result<Slot, &'static str>) -> Reading {
    let name = name.to_ascii_lowercase();
    match spec {
        Some(spec) => Reading { name, spec: Demand::Spec(spec), slot },
        None => Reading { name, spec: Demand::Unknown, slot: Err(UNREADABLE_SPEC) },
    }
}

fn unreadable(name: &str, spec: Demand) -> Reading {
    Reading { name: name.to_ascii_lowercase(), spec, slot: Err(COMPUTED) }
}

/// The expression of an entry that is all one `... if ...`.
pub fn inline_choice(text: &str) -> Option<&str> {
    let tag = tags(text)
        .next()?
        .ok()
        .filter(|tag| tag.range.start <= 1 && tag.range.end == text.len())?;
    let is_choice = tag.kind == jinja::TagKind::Expression
        && split_outside_brackets(tag.body, " if ").len() > 1;
    is_choice.then_some(tag.body)
}

/// What stands before and after the first `separator` outside brackets and strings, trimmed.
pub fn split_first<'t>(text: &'t str, separator: &str) -> (&'t str, &'t str) {
    let first = split_outside_brackets(text, separator)[0];
    (first.trim(), text.get(first.len() + separator.len()..).unwrap_or_default().trim())
}
