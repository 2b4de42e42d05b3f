//! The CUDA and Python versions that a checkout's files mention.

use std::collections::{BTreeMap, BTreeSet};

use base::condition::{CudaVersion, PythonVersion};
use base::requirement::{ClauseKind, Spec};

use crate::Checkout;
use crate::pyproject::Pyproject;
use crate::recipe::{Definition, Recipe};

pub const CLASSIFIERS: [&str; 2] = ["project", "classifiers"];
pub const REQUIRES_PYTHON: [&str; 2] = ["project", "requires-python"];
pub const PYTHON_CLASSIFIER: &str = "Programming Language :: Python :: ";

#[derive(Clone, Default, PartialEq)]
pub struct Versions {
    /// The newest version of each major that environments are made for, oldest first.
    pub toolkits: Vec<CudaVersion>,
    pub cuda_minors: BTreeSet<CudaVersion>,
    pub cuda_majors: BTreeSet<u32>,
    /// The Pythons that it lists one by one.
    pub pythons: BTreeSet<PythonVersion>,
    pub python_floors: BTreeSet<PythonVersion>,
}

/// The Python that a spec such as `>=3.11.0,<4` starts at.
pub fn python_floor(spec: &Spec) -> Option<PythonVersion> {
    PythonVersion::starting(spec.floor()?)
}

impl Pyproject {
    /// The Pythons that its classifiers name, each with its index among them.
    pub fn classified_pythons(&self) -> Vec<(usize, PythonVersion)> {
        let classifiers = self.strings(&CLASSIFIERS).into_iter().enumerate();
        classifiers
            .filter_map(|(index, (text, _))| {
                Some((index, PythonVersion::parse(text.strip_prefix(PYTHON_CLASSIFIER)?)?))
            })
            .collect()
    }
}

impl Recipe {
    fn variant_texts(&self, name: &str) -> impl Iterator<Item = &str> {
        let values = match self.variables.definitions.get(name) {
            Some(Definition::Variant(values)) => &values[..],
            _ => &[],
        };
        values.iter().filter_map(|value| value.node.text())
    }
}

impl Checkout {
    pub fn versions(&self) -> Versions {
        let mut versions = Versions::default();
        let of_variants =
            self.recipes.iter().flat_map(|recipe| recipe.variant_texts("cuda_compiler_version"));
        let mut built: BTreeSet<_> =
            self.dependency_files.iter().flat_map(|file| file.built_cuda()).collect();
        if built.is_empty() {
            built.extend(of_variants.filter_map(CudaVersion::parse));
        }
        let newest: BTreeMap<_, _> =
            built.iter().map(|version| (version.major, *version)).collect();
        versions.toolkits = newest.into_values().collect();
        let lists = || self.dependency_files.iter().flat_map(|file| &file.lists);
        versions.cuda_minors = lists().filter_map(|list| list.cuda_minor()).chain(built).collect();
        let selected =
            lists().filter_map(|list| list.cuda()).chain(versions.cuda_minors.iter().copied());
        let in_conditions = self.recipes.iter().flat_map(Recipe::cuda_majors_named);
        versions.cuda_majors = selected.map(|version| version.major).chain(in_conditions).collect();

        versions.pythons = lists().filter_map(|list| list.python()).collect();
        let classified = self.pyprojects.iter().flat_map(Pyproject::classified_pythons);
        let of_variants = self.recipes.iter().flat_map(|recipe| recipe.variant_texts("python"));
        if versions.pythons.is_empty() {
            versions.pythons.extend(classified.map(|(_, python)| python));
            versions.pythons.extend(of_variants.filter_map(PythonVersion::parse));
        }
        let required =
            self.pyprojects.iter().filter_map(|file| Spec::parse(file.string(&REQUIRES_PYTHON)?));
        let in_lists = self
            .sites()
            .filter(|(_, site)| site.name == "python")
            .filter_map(|(_, site)| site.versions().cloned());
        let ranges = required.chain(in_lists).filter(|spec| spec.has(ClauseKind::Floor));
        versions.python_floors = ranges.filter_map(|spec| python_floor(&spec)).collect();
        versions
    }
}
