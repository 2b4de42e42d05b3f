//! The CUDA and Python versions that a checkout's files mention.

use std::collections::{BTreeMap, BTreeSet};

use base::condition::{CudaVersion, PythonVersion};
use base::requirement::{Clause, Operator, Spec};

use crate::recipe::Recipe;
use crate::{Checkout, Meaning, Purpose, Roster, VersionSite};

#[derive(Clone, Default, PartialEq)]
pub struct Versions {
    /// The newest version of each major that environments are made for, oldest first.
    pub toolkits: Vec<CudaVersion>,
    pub cuda_minors: BTreeSet<CudaVersion>,
    pub cuda_majors: BTreeSet<u32>,
    /// The Pythons that it lists one by one.
    pub pythons: BTreeSet<PythonVersion>,
    pub python_floors: BTreeSet<PythonVersion>,
    /// The last Python of each range that has a cap.
    pub python_ceilings: BTreeSet<PythonVersion>,
}

impl Checkout {
    pub fn versions(&self) -> Versions {
        let (mut versions, rosters) = (Versions::default(), self.rosters());
        let lists = || self.dependency_files.iter().flat_map(|file| &file.lists);
        let (of_builds, of_others): (Vec<_>, Vec<_>) =
            rosters.iter().partition(|roster| roster.purpose == Purpose::Builds);
        let toolkits = |rosters: &[&Roster<'_>]| -> BTreeSet<_> {
            rosters
                .iter()
                .flat_map(|roster| roster.toolkits())
                .map(|(_, version)| version)
                .collect()
        };
        let (of_environments, mut of_variants) = (toolkits(&of_others), toolkits(&of_builds));
        let generated =
            |name| self.recipes.iter().flat_map(move |recipe| recipe.generated_variant(name));
        of_variants.extend(generated("cuda_compiler_version").filter_map(CudaVersion::parse));
        let built = if of_environments.is_empty() { &of_variants } else { &of_environments };
        let newest: BTreeMap<_, _> =
            built.iter().map(|version| (version.major, *version)).collect();
        versions.toolkits = newest.into_values().collect();
        versions.cuda_minors = lists()
            .filter_map(|list| list.cuda_minor())
            .chain(of_environments)
            .chain(of_variants)
            .collect();
        let selected =
            lists().filter_map(|list| list.cuda()).chain(versions.cuda_minors.iter().copied());
        let in_conditions = self.recipes.iter().flat_map(Recipe::cuda_versions_named);
        versions.cuda_majors = selected.chain(in_conditions).map(|version| version.major).collect();

        versions.pythons = lists().filter_map(|list| list.python()).collect();
        if versions.pythons.is_empty() {
            let is_complete = |roster: &&Roster<'_>| {
                matches!(roster.purpose, Purpose::Builds | Purpose::Classifiers { .. })
            };
            let listed = rosters.iter().filter(is_complete).flat_map(Roster::pythons);
            versions.pythons.extend(listed.map(|(_, python)| python));
            versions.pythons.extend(generated("python").filter_map(PythonVersion::parse));
        }
        self.version_sites().iter().for_each(|site| versions.add_python_bounds(site));
        versions
    }
}

impl Versions {
    fn add_python_bounds(&mut self, site: &VersionSite) {
        match (site.meaning, Spec::parse(&site.written)) {
            (Meaning::PythonRange, Some(spec)) if spec.exact_pin().is_none() => {
                self.python_floors.extend(spec.floor().and_then(PythonVersion::starting));
                self.python_ceilings.extend(spec.clauses().filter_map(last_python));
            }
            (Meaning::OldestPython, _) => {
                self.python_floors.extend(PythonVersion::parse(&site.written))
            }
            _ => {}
        }
    }
}

/// The last Python that a cap allows: 3.13 for `<3.14` and for `<=3.13`.
pub fn last_python(cap: &Clause) -> Option<PythonVersion> {
    let named = PythonVersion::starting(&cap.version).filter(|named| named.minor > 0)?;
    match cap.operator {
        Operator::AtMost => Some(named),
        Operator::Below if named.in_place_of(&cap.version) == cap.version => named.previous(),
        _ => None,
    }
}
