//! The CUDA runtime of hand-written recipes.

use base::finding::Finding;
use base::packaging::{CUDART, CUDART_DEV, Cudart};
use base::requirement::Format;
use base::rules::checkout::{CMAKE_MISMATCH, CUDART_LEAK};
use fleet::model::{Package, Reason};
use formats::cmake::{self, Choice, ChoiceKind};
use formats::{Product, Role};

use super::Check;

impl Check<'_> {
    pub(super) fn runtimes(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (_, product, package) in self.paired.declared_products(Format::Conda) {
            let found = [self.leak(product, package), self.cmake_mismatch(product, package)];
            findings
                .extend(found.into_iter().flatten().map(|finding| finding.package(&package.key)));
        }
        findings
    }

    fn cmake_mismatch(&self, product: &Product, package: &Package) -> Option<Finding> {
        if package.run.conda.iter().any(|needed| needed.reason == Reason::SuppliesCudart) {
            return None;
        }
        // The file that decides may be one that a sparse checkout leaves out.
        if self.tree.left_out().iter().any(|path| path.ends_with(cmake::LISTS_FILE)) {
            return None;
        }
        let source = product.cudart_source();
        let bound: Vec<_> =
            package.cmake.conda.iter().filter_map(|path| self.project.file(path)).collect();
        let own = || {
            self.project
                .file_of(&package.key, package.wheel.as_ref().map(|wheel| &*wheel.path))
                .filter(|file| !file.choices.is_empty())
        };
        // Without a file of its own, only a repo that is static throughout says anything.
        let whole_repo = || {
            let has_literal = self
                .project
                .files
                .iter()
                .flat_map(|file| &file.choices)
                .any(|choice| choice.kind == ChoiceKind::Literal);
            self.project.files.iter().filter(|_| has_literal && source.is_some()).collect()
        };
        let files: Vec<_> =
            if bound.is_empty() { own().map_or_else(whole_repo, |file| vec![file]) } else { bound };
        let choices: Vec<(&str, &Choice)> = files
            .iter()
            .flat_map(|file| file.choices.iter().map(|choice| (&*file.path, choice)))
            .collect();
        // A build may take one of two branches.
        let verdict = cmake::verdict(choices.iter().map(|(_, choice)| *choice))
            .filter(|verdict| choices.iter().all(|(_, choice)| choice.cudart == Some(*verdict)))?;
        let (path, choice) = choices
            .iter()
            .min_by_key(|(path, choice)| (choice.kind != ChoiceKind::Literal, path.len()))?;
        let has_split_runtime = product.cells.iter().any(|cell| cell.cuda.has_cudart_package());
        let (message, help, line) = match (verdict, source) {
            (Cudart::Static, Some(entry)) => (
                format!(
                    "{} depends on {CUDART}, but CMake links the static runtime ({path}:{})",
                    package.key, choice.line
                ),
                "remove the dependency, or link the shared runtime in CMake. In a manifest, `cudart: static` removes it, and `supplies_cudart: true` keeps it for a library that this package links",
                entry.line,
            ),
            (Cudart::Dynamic, None) if has_split_runtime => (
                format!(
                    "{} does not depend on {CUDART}, but CMake links the shared runtime ({path}:{})",
                    package.key, choice.line
                ),
                "add it to `run`, or link the static runtime in CMake. In a manifest, `cudart: dynamic` adds it",
                product.line,
            ),
            _ => return None,
        };
        let is_open = choices.iter().any(|(path, choice)| {
            choice.kind == ChoiceKind::Variable && choice.may_be_overridden(self.tree, path)
        });
        (!is_open)
            .then(|| Finding::new(CMAKE_MISMATCH, message).help(help).in_file(&product.path, line))
    }

    /// A package that links the shared runtime may well get it from the run export.
    fn leak(&self, product: &Product, package: &Package) -> Option<Finding> {
        let is_meant = package.run.conda.iter().any(|needed| needed.name == CUDART)
            && product.own(Role::Run).any(|entry| entry.name == CUDART);
        let entry = product.cudart_leak().filter(|_| !is_meant)?;
        let mut choices = self.project.files.iter().flat_map(|file| &file.choices);
        let does_without = |other: &Product| {
            other.with_role(Role::Host).any(|site| site.name == CUDART_DEV)
                && other.cudart_source().is_none()
        };
        let is_static_claimed = package.cudart.conda != Cudart::Dynamic
            || choices.any(|choice| choice.cudart == Some(Cudart::Static))
            || self.paired.checkout.products.iter().any(does_without);
        let message = format!("{} gets {CUDART} from the run export of {CUDART_DEV}", package.key);
        let help = format!(
            "if it links the static runtime, name {CUDART} under `ignore_run_exports`; if it links the shared one, list {CUDART} in `run`"
        );
        is_static_claimed.then(|| {
            Finding::new(CUDART_LEAK, message).help(help).in_file(&product.path, entry.line)
        })
    }
}
