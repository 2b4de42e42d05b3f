//! Hand-written recipes: the CUDA runtime, undeclared outputs and undefined variables.

use indexmap::{IndexMap, IndexSet};

use super::Check;
use crate::checkout::cmake::{self, Choice, ChoiceKind};
use crate::checkout::recipe::jinja::{TagKind, tags};
use crate::checkout::recipe::{Part, Recipe};
use crate::finding::{Finding, closest};
use crate::model::{CUDART, CUDART_DEV, Cudart, Dialect, Package, Reason, join};
use crate::path::folder_of;
use crate::render::header;
use crate::rules::checkout::{CMAKE_MISMATCH, CUDART_LEAK, UNDECLARED_PACKAGE, UNDEFINED_VARIABLE};
use crate::text::{line_number, line_start};

/// What the builders define. Names in capitals come from them or the environment, and are not checked.
const BUILT_IN: [&str; 42] = [
    "env",
    "git",
    "hash",
    "environ",
    "os",
    "datetime",
    "time",
    "loop",
    "target_platform",
    "build_platform",
    "host_platform",
    "linux",
    "linux32",
    "linux64",
    "osx",
    "win",
    "win32",
    "win64",
    "unix",
    "emscripten",
    "x86",
    "x86_64",
    "aarch64",
    "arm64",
    "armv7l",
    "ppc64le",
    "s390x",
    "wasm32",
    "python",
    "python_min",
    "python_impl",
    "py",
    "py3k",
    "numpy",
    "np",
    "perl",
    "lua",
    "r_base",
    "cuda_compiler_version",
    "cdt_name",
    "channel_targets",
    "build_number",
];

impl Check<'_> {
    pub(super) fn recipes(&self) -> Result<Vec<Finding>, Finding> {
        let declared_paths = self.repo.recipes.iter().flat_map(|recipe| {
            Dialect::ALL.map(|dialect| join(&recipe.folder, dialect.file_name()))
        });
        let mut findings = Vec::new();
        for path in
            declared_paths.chain(self.layout.recipes.iter().cloned()).collect::<IndexSet<_>>()
        {
            let Some(recipe) = Recipe::read(self.tree, &path, &self.repo.cells())?
                .filter(|recipe| !header::is_generated(&recipe.text))
            else {
                continue;
            };
            let declared =
                self.repo.recipes.iter().find(|declared| declared.folder == folder_of(&path));
            let packages: Vec<_> = declared
                .iter()
                .flat_map(|declared| &declared.outputs)
                .map(|&id| &self.fleet.packages[id])
                .collect();
            for (name, part) in recipe.outputs() {
                let is_built = |package: &&&Package| {
                    package
                        .conda
                        .as_ref()
                        .is_some_and(|build| recipe.builds(part, &build.name, packages.len()))
                };
                match packages.iter().find(is_built) {
                    Some(package) => {
                        let found = [leak(&recipe, part, package), self.cmake_mismatch(&recipe, part, package)];
                        findings.extend(found.into_iter().flatten().map(|finding| finding.package(&package.key)));
                    }
                    None => findings.push(
                        Finding::new(UNDECLARED_PACKAGE, format!("this recipe builds `{name}`, which the manifest does not declare here"))
                            .help(format!("add it to {} with `conda: {{recipe: {}}}`", self.repo.name, folder_of(&path)))
                            .in_file(&path, part.line),
                    ),
                }
            }
            findings.extend(undefined_variables(&recipe));
        }
        Ok(findings)
    }

    fn cmake_mismatch(&self, recipe: &Recipe, part: &Part, package: &Package) -> Option<Finding> {
        if package.run.conda.iter().any(|needed| needed.reason == Reason::SuppliesCudart) {
            return None;
        }
        let source = recipe.cudart_source(part);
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
        // A build may set a variable, or take one of two branches.
        let verdict =
            cmake::verdict(choices.iter().map(|(_, choice)| *choice)).filter(|verdict| {
                choices.iter().all(|(_, choice)| {
                    choice.kind != ChoiceKind::Variable && choice.cudart == Some(*verdict)
                })
            })?;
        let (path, choice) = choices
            .iter()
            .min_by_key(|(path, choice)| (choice.kind != ChoiceKind::Literal, path.len()))?;
        let has_split_runtime = recipe.cells.iter().any(|cell| cell.cuda.has_cudart_package());
        let (message, help, line) = match (verdict, source) {
            (Cudart::Static, Some(entry)) => (
                format!(
                    "{} depends on {CUDART}, but CMake links the static runtime ({path}:{})",
                    package.key, choice.line
                ),
                "link the shared one there, or declare it `cudart: static` and render; if something that it links needs the runtime, add `supplies_cudart: true`",
                entry.line,
            ),
            (Cudart::Dynamic, None) if has_split_runtime => (
                format!(
                    "{} does not depend on {CUDART}, but CMake links the shared runtime ({path}:{})",
                    package.key, choice.line
                ),
                "link the static runtime there, or declare it `cudart: dynamic` and render",
                part.line,
            ),
            _ => return None,
        };
        Some(Finding::new(CMAKE_MISMATCH, message).help(help).in_file(&recipe.path, line))
    }
}

fn leak(recipe: &Recipe, part: &Part, package: &Package) -> Option<Finding> {
    let is_meant = package.run.conda.iter().any(|needed| needed.name == CUDART)
        && part.run.iter().any(|entry| entry.name == CUDART);
    let entry = recipe.cudart_leak(part).filter(|_| !is_meant)?;
    let message = format!("{} gets {CUDART} from the run export of {CUDART_DEV}", package.key);
    let help = format!(
        "if it is static, declare that and render, which ignores the export; if not, list {CUDART} in `run`"
    );
    Some(Finding::new(CUDART_LEAK, message).help(help).in_file(&recipe.path, entry.line))
}

fn undefined_variables(recipe: &Recipe) -> Vec<Finding> {
    let text = &recipe.text;
    let is_meta = recipe.dialect == Dialect::CondaBuild;
    let mut expressions = Vec::new();
    for tag in tags(text)
        .flatten()
        .filter(|tag| !text[line_start(text, tag.range.start)..tag.range.start].contains('#'))
    {
        match (tag.kind, tag.keyword()) {
            (TagKind::Expression, _) if is_meta || text[..tag.range.start].ends_with('$') => {
                expressions.push((tag.range.start, tag.body))
            }
            (_, ("if" | "elif", condition)) => expressions.push((tag.range.start, condition)),
            (_, ("set", assignment)) => expressions
                .extend(assignment.split_once('=').map(|(_, value)| (tag.range.start, value))),
            _ => {}
        }
    }
    let conditions = recipe
        .parts
        .iter()
        .flat_map(Part::entries)
        .flat_map(|entry| &entry.sites)
        .filter_map(|site| site.list.items()[site.index].get("if"));
    expressions.extend(
        conditions.filter_map(|condition| Some((condition.range.start, condition.text()?))),
    );
    expressions.sort_unstable();

    let mut first_uses = IndexMap::new();
    for (offset, expression) in expressions.into_iter().filter(|(_, expression)| {
        !expression.contains("defined") && !expression.replace(' ', "").contains("|default")
    }) {
        for name in recipe
            .variables
            .undefined_in(expression)
            .into_iter()
            .filter(|name| !BUILT_IN.contains(&&**name) && name.contains(char::is_lowercase))
        {
            first_uses.entry(name).or_insert(offset);
        }
    }
    let finding = |(name, offset): (String, usize)| {
        let mut defined: Vec<_> = recipe.variables.definitions.keys().map(String::as_str).collect();
        defined.sort_unstable();
        let meant = defined
            .iter()
            .copied()
            .find(|other| name.strip_suffix("_version") == Some(other))
            .or_else(|| closest(&name, defined));
        let help = meant
            .map_or("define it in the recipe or its variant file".to_owned(), |meant| {
                format!("did you mean `{meant}`?")
            });
        Finding::new(UNDEFINED_VARIABLE, format!("`{name}` is defined nowhere"))
            .help(help)
            .in_file(&recipe.path, line_number(text, offset))
    };
    first_uses.into_iter().map(finding).collect()
}
