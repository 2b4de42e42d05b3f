//! The imports of one Python or Cython file.

use base::path::{folder_of, inside, join};
use base::python::{Scope, Statement, in_scopes, statements};
use base::requirement::modules::{is_within, top_level};
use base::text::with_line_feeds;
use base::tree::Tree;

use super::roots::{Root, has_module};

/// A module that imports one of these at its top level is a test, or a helper for tests.
const TEST_TOOLS: [&str; 3] = ["pytest", "_pytest", "hypothesis"];
/// No module has a longer dotted name, so a longer string is not kept.
const MAX_NAME_LENGTH: usize = 100;

pub(super) struct Module {
    /// Dotted. An `__init__.py` has the name of its package.
    pub name: String,
    pub path: String,
    pub is_cython: bool,
    pub imports: Vec<ImportLine>,
    /// Its strings that could name a module.
    pub strings: Vec<String>,
}

pub(super) struct ImportLine {
    pub name: String,
    pub line: usize,
    pub guard: Guard,
    pub is_compiled: bool,
    /// Whether it stands in a `try` that importing the file runs.
    pub is_probe: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Guard {
    None,
    Try,
    /// Only type checkers follow it.
    Types,
    /// A function, or a condition.
    Other,
}

impl Module {
    /// `None` if the file cannot be read.
    pub fn read(tree: &dyn Tree, root: &Root, path: &str, files: &[String]) -> Option<Self> {
        let text = with_line_feeds(tree.scan(path)?);
        let (stem, ending) = inside(&root.folder, path)?.rsplit_once('.')?;
        let package = folder_of(stem).replace('/', ".");
        let mut module = Self {
            name: stem.trim_end_matches("/__init__").replace('/', "."),
            path: path.to_owned(),
            is_cython: ending != "py",
            imports: Vec::new(),
            strings: Vec::new(),
        };
        for (statement, scope) in in_scopes(&statements(&text)) {
            module.add(statement, scope, &package);
        }
        // A script finds the files beside it, and Cython those beside the file that it compiles.
        let folder = folder_of(path);
        let is_script = !has_module(files, &join(folder, "__init__"));
        let is_beside = |import: &ImportLine| {
            let beside = join(folder, top_level(&import.name));
            (is_script || import.is_compiled)
                && !is_within(&import.name, &root.name)
                && beside != join(&root.folder, stem)
                && has_module(files, &beside)
        };
        module.imports.retain(|import| !is_beside(import));
        Some(module)
    }

    fn add(&mut self, statement: &Statement<'_>, scope: Scope<'_>, package: &str) {
        let guard = match () {
            () if scope.is_for_types => Guard::Types,
            () if scope.try_line.is_some() => Guard::Try,
            () if scope.is_unguarded() => Guard::None,
            () => Guard::Other,
        };
        let is_probe = guard == Guard::Try && scope.function.is_none() && !scope.never_runs;
        for import in statement.imports(package) {
            let (name, is_compiled) = (import.name, import.is_compiled);
            self.imports.push(ImportLine {
                name,
                line: statement.line,
                guard,
                is_compiled,
                is_probe,
            });
        }
        let could_name_module = |string: &&&str| {
            string.len() <= MAX_NAME_LENGTH
                && string.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        let strings = statement.strings.iter().filter(could_name_module);
        self.strings.extend(strings.map(|string| (*string).to_owned()));
    }

    pub fn is_test(&self) -> bool {
        let unguarded = self.imports.iter().filter(|import| import.guard == Guard::None);
        unguarded.map(|import| top_level(&import.name)).any(|top| TEST_TOOLS.contains(&top))
    }

    /// Whether it is the part of its package that is for users of `other`, as `mesh.io.zarr` is.
    pub fn is_named_after(&self, other: &str) -> bool {
        let mut parts = self.name.split('.').skip(1);
        parts.any(|part| part.trim_start_matches('_').eq_ignore_ascii_case(other))
    }
}
