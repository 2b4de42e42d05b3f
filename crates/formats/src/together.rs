//! Which requirements are installed together, other than a package's own.

use indexmap::IndexSet;

use base::condition::{Arch, Cell, CudaVersion, PythonVersion};
use base::path::folder_of;
use base::requirement::Format;

use crate::dependencies::{
    CONDA, Context, Dependencies, FileEntry, PYPROJECT, REQUIREMENTS, RUN_TABLE,
};
use crate::{Checkout, Role};

/// An entry of `files` in one context, or an extra.
#[derive(PartialEq, Eq, Hash)]
pub struct Environment {
    pub name: String,
    pub path: String,
    pub format: Format,
    pub cell: Cell,
    /// Its lists in `dependencies.yaml`. An array of `pyproject.toml` has none, and goes by its name.
    pub lists: Vec<usize>,
    /// The wheel that it is an extra of.
    pub extra_of: Option<usize>,
    /// The wheel that it builds.
    pub builds: Option<usize>,
    /// Whether it is chosen with `dependencies: oldest`, which CI does on the oldest Python.
    pub is_oldest: bool,
}

/// An entry with no output is for scripts, which ask for a conda environment.
const OUTPUTS: [(&str, Format); 4] = [
    (CONDA, Format::Conda),
    ("none", Format::Conda),
    (REQUIREMENTS, Format::Wheel),
    (PYPROJECT, Format::Wheel),
];

impl Checkout {
    pub fn environments(&self) -> Vec<Environment> {
        let mut all = IndexSet::new();
        let extras = self.loose.iter().filter(|site| site.role() == Role::Extra);
        for site in extras.filter(|site| site.has_label(PYPROJECT)) {
            all.extend(site.cells.iter().map(|cell| Environment {
                name: site.list.labels[0].clone(),
                path: site.path().to_owned(),
                format: Format::Wheel,
                cell: *cell,
                lists: Vec::new(),
                extra_of: self.wheel_in(folder_of(site.path())),
                builds: None,
                is_oldest: false,
            }));
        }
        for file in &self.dependency_files {
            for entry in file.files.iter().filter(|entry| entry.table() != Some(RUN_TABLE)) {
                all.extend(self.environments_of(file, entry));
            }
        }
        all.into_iter().collect()
    }

    /// The index of the product that the `pyproject.toml` in `folder` builds.
    pub fn wheel_in(&self, folder: &str) -> Option<usize> {
        self.products.iter().position(|product| {
            product.format == Format::Wheel && folder_of(&product.path) == folder
        })
    }

    fn environments_of(&self, file: &Dependencies, entry: &FileEntry) -> Vec<Environment> {
        let wheel = entry.table().and_then(|_| self.wheel_in(&file.folder_of(entry)?));
        let mut environments = Vec::new();
        for (output, format) in OUTPUTS.into_iter().filter(|(output, _)| entry.writes(output)) {
            for (cell, context) in self.contexts(file, entry, output) {
                let output = if format == Format::Conda { CONDA } else { output };
                let chosen = file.resolve(&entry.includes, output, &context);
                environments.push(Environment {
                    name: entry.extra().unwrap_or(&entry.name).to_owned(),
                    path: file.path.clone(),
                    format,
                    cell,
                    lists: chosen.filter_map(|(_, list)| list).collect(),
                    extra_of: entry.extra().and(wheel),
                    builds: wheel.filter(|_| entry.is_for_building()),
                    is_oldest: context.get("dependencies").is_some_and(|value| value == "oldest"),
                });
            }
        }
        environments
    }

    /// The matrix values that an entry is used with. What it leaves open takes each of the repo's.
    fn contexts(
        &self,
        file: &Dependencies,
        entry: &FileEntry,
        output: &str,
    ) -> Vec<(Cell, Context)> {
        let (cells, pythons) = (&self.grid.cells, &self.grid.pythons);
        let python = pythons.first().map(|python| ("py".to_owned(), python.to_string()));
        let only_python = python.clone().filter(|_| pythons.len() == 1);
        let folder = file.folder_of(entry).filter(|_| output == PYPROJECT);
        let mut pyprojects = self.pyprojects.iter().filter(|own| own.builds_suffixed());
        // The entry's own matrix is for the copy that is checked in. A build has the backend's.
        if let Some(pyproject) = pyprojects.find(|own| Some(own.folder()) == folder.as_deref()) {
            let mut contexts = pyproject.contexts(entry, cells);
            contexts.iter_mut().for_each(|context| context.extend(only_python.clone()));
            return cells.iter().copied().zip(contexts).collect();
        }
        let mut lists = entry.includes.iter().flat_map(|group| file.lists_of(*group));
        let has_oldest = entry.writes("none")
            && lists.any(|list| file.lists[list].pattern("dependencies") == Some("oldest"));
        let mut contexts = Vec::new();
        for own in entry.contexts() {
            let cuda = own.get("cuda").and_then(|cuda| CudaVersion::parse(cuda));
            let arch = own.get("arch").and_then(|arch| Arch::parse(arch));
            let own_python = own.get("py").and_then(|python| PythonVersion::parse(python));
            let is_for = |cell: &&Cell| {
                cuda.is_none_or(|cuda| cuda.major == cell.cuda.major)
                    && arch.is_none_or(|arch| arch == cell.arch)
                    && own_python.is_none_or(|own| pythons.is_empty() || pythons.contains(&own))
            };
            for cell in cells.iter().filter(is_for) {
                let mut context = Context::from([
                    ("cuda".to_owned(), cell.cuda.to_string()),
                    ("arch".to_owned(), cell.arch.to_string()),
                ]);
                context.extend(only_python.clone());
                context.extend(own.clone());
                contexts.push((*cell, context.clone()));
                if has_oldest {
                    context.insert("dependencies".to_owned(), "oldest".to_owned());
                    context.extend(python.clone());
                    contexts.push((*cell, context));
                }
            }
        }
        contexts
    }
}
