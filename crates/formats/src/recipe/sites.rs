//! The sites of a recipe: one for each way in which an entry or a variant variable reads in its cells.

use std::collections::HashSet;
use std::sync::Arc;

use base::packaging::Dialect;
use base::path::{folder_of, name_of};
use base::requirement::names::{COMPILER, identity};
use base::requirement::{Format, Spec, check_spec, tidy_spec};

use super::jinja::{Tag, tags};
use super::reading::{Reading, reading};
use super::scope::{Build, Truths};
use super::slots::COMPUTED;
use super::variables::Definition;
use super::{Part, Recipe};
use crate::{Demand, Holds, List, Role, Site, Syntax};

const COMPILER_KEYS: [&str; 3] =
    ["c_compiler_version", "cxx_compiler_version", "fortran_compiler_version"];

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
