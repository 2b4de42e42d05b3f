//! A package's conda build, and the recipes that builds are grouped into.

use indexmap::IndexMap;

use base::packaging::{Cudart, Dialect};
use base::requirement::Format;
use base::rules::input::CONFLICT;

use super::{Resolver, Shape};
use crate::manifest;
use crate::model::{CondaBuild, Kind, PackageId, Python, Reason, Recipe, Version};

impl Resolver<'_> {
    pub(super) fn build_conda(&mut self, id: PackageId, settings: &manifest::Package) {
        let Some((written, recipe)) =
            settings.conda.as_ref().and_then(|conda| Some((conda, conda.recipe.as_ref()?)))
        else {
            return;
        };
        let package = &self.fleet.packages[id];
        let (kind, cudart) = (package.kind, package.cudart.conda);
        let name =
            written.name.as_ref().map_or(&package.key, |name| &name.value).to_ascii_lowercase();
        let import = package
            .wheel
            .as_ref()
            .map_or_else(|| package.key.replace('-', "_"), |wheel| wheel.import.clone());
        let is_python = matches!(kind, Kind::Extension | Kind::Pure);
        let compilers = match (&written.compilers, kind, cudart) {
            (Some(compilers), ..) => self.each(compilers, Shape::Variable),
            (None, Kind::Pure, _) => Vec::new(),
            (None, _, Cudart::None) => ["c", "cxx"].map(str::to_owned).to_vec(),
            (None, ..) => ["c", "cxx", "cuda"].map(str::to_owned).to_vec(),
        };
        let mut declared = |list: &Option<Vec<_>>| {
            self.requirements(id, Format::Conda, Reason::Declared, list.iter().flatten())
        };
        let (build, host, constraints) =
            (declared(&written.build), declared(&written.host), declared(&written.constraints));
        let varies_with_cuda =
            self.fleet.packages[id].run.conda.iter().chain(&constraints).any(|requirement| {
                requirement.when.depends_on_cuda()
                    || requirement.name.contains('{')
                    || matches!(&requirement.version, Version::Spec(spec) if spec.has_placeholder())
            });
        // One noarch package cannot have other dependencies on each architecture.
        let mut needs = self.fleet.packages[id].run.conda.iter().chain(&constraints);
        let is_portable = kind == Kind::Pure
            && written.abi3 != Some(true)
            && needs.all(|needed| needed.when.arch.is_none());
        let python = if written.noarch.unwrap_or(is_portable) {
            Some(Python::Noarch)
        } else if written.abi3 == Some(true) {
            Some(Python::Abi3)
        } else {
            is_python.then_some(Python::Each)
        };
        let build = CondaBuild {
            recipe: self.path(recipe),
            is_cuda_specific: written.per_cuda.unwrap_or(
                cudart != Cudart::None
                    || varies_with_cuda
                    || compilers.iter().any(|language| language == "cuda"),
            ),
            script: written.script.as_ref().map(|script| self.path(script)),
            settings: self.settings(&name, written),
            run_export: written.run_export.unwrap_or(kind == Kind::Library),
            ignore_run_exports: self
                .each(written.ignore_run_exports.iter().flatten(), Shape::Package),
            test_imports: match &written.tests.imports {
                Some(imports) => self.each(imports, Shape::Module),
                None => {
                    Vec::from_iter((is_python && Shape::Module.fits(&import)).then_some(import))
                }
            },
            test_commands: self.each(written.tests.commands.iter().flatten(), Shape::Line),
            name,
            compilers,
            build,
            host,
            constraints,
            python,
        };
        self.fleet.packages[id].conda = Some(build);
    }

    pub(super) fn group_recipes(&mut self, settings: &[manifest::Package]) {
        for repo in 0..self.fleet.repos.len() {
            let mut groups: IndexMap<String, Vec<(PackageId, &manifest::Conda)>> = IndexMap::new();
            for id in self.fleet.repos[repo].packages.clone() {
                if let (Some(build), Some(written)) =
                    (&self.fleet.packages[id].conda, &settings[id].conda)
                {
                    groups.entry(build.recipe.clone()).or_default().push((id, written));
                }
            }
            self.fleet.repos[repo].recipes =
                groups.into_iter().map(|(folder, outputs)| self.recipe(folder, &outputs)).collect();
        }
    }

    fn recipe(&mut self, folder: String, outputs: &[(PackageId, &manifest::Conda)]) -> Recipe {
        let mut variants = IndexMap::new();
        for key in outputs.iter().flat_map(|(_, conda)| conda.variants.keys()) {
            let values = self.agreed(outputs, &format!("variants.{key}"), |conda| {
                conda.variants.get(key).cloned()
            });
            let values = self.each(values.iter().flatten(), Shape::Exported);
            variants.insert(self.checked(key, Shape::Package), values);
        }
        variants.retain(|_, values| !values.is_empty());
        Recipe {
            folder,
            outputs: outputs.iter().map(|(id, _)| *id).collect(),
            dialects: self
                .agreed(outputs, "dialect", |conda| conda.dialect)
                .map_or(Dialect::ALL.to_vec(), |one| vec![one]),
            shared_build: self.agreed(outputs, "shared_build", |conda| conda.shared_build),
            generate: self.agreed(outputs, "generate", |conda| conda.generate).unwrap_or(false),
            variants,
        }
    }

    /// A setting of the whole recipe. Any output may give it, but no two may differ.
    fn agreed<T: PartialEq>(
        &mut self,
        outputs: &[(PackageId, &manifest::Conda)],
        key: &str,
        read: impl Fn(&manifest::Conda) -> Option<T>,
    ) -> Option<T> {
        let mut given = outputs.iter().filter_map(|(id, conda)| Some((*id, read(conda)?)));
        let (first, value) = given.next()?;
        if let Some((other, _)) = given.find(|(_, other)| *other != value) {
            let (first, other) = (&self.fleet.packages[first], &self.fleet.packages[other]);
            let message = format!(
                "`{}` and `{}` share a recipe, but differ in `conda.{key}`",
                first.key, other.key
            );
            self.fault(
                CONFLICT,
                other.at,
                message,
                "give the outputs of one recipe the same value",
            );
        }
        Some(value)
    }
}
