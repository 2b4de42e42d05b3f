//! What a wheel's Python files import and load, read from their text. Nothing is run.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use base::path::{folder_of, name_of};
use base::python::{Import, Scope, Statement, in_scopes, statements};

pub const PATHFINDER_MODULE: &str = "cuda.pathfinder";

/// A Python file, which is parsed only if an import reaches it.
#[derive(Debug)]
pub struct Module {
    /// `None` if the file was too large to keep.
    source: Option<String>,
    script: OnceLock<Script>,
}

#[derive(Debug, Default)]
pub struct Script {
    /// What importing the file does.
    pub body: Vec<Step>,
    /// What calling each of its functions does.
    pub functions: HashMap<String, Vec<Step>>,
    /// The dotted name behind each name that it imports.
    pub imported: HashMap<String, String>,
    /// The modules that it imports `*` from.
    pub star_imports: BTreeSet<String>,
    /// The parts of all its strings, split at `/`. It builds its paths from these.
    pub path_parts: HashSet<String>,
}

#[derive(Debug)]
pub struct Step {
    pub action: Action,
    pub line: usize,
    /// Whether it runs only under a condition that cannot be decided from the text.
    pub is_conditional: bool,
    /// The line of the `try` that it belongs to. A failed import skips the rest of that `try`.
    pub try_line: Option<usize>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// Imports a module. The last part of the name may turn out to be an attribute.
    Import(String),
    /// Calls a function of the same file.
    CallLocal(String),
    /// Calls a function of another module, by its dotted name.
    Call(String),
    Pathfinder(String),
    /// Opens a library by its bare name, which searches the system.
    OpenOnSystem(String),
    /// Holds a library's file name in a string, for the next `OpenNamed`.
    Name(String),
    /// Opens a path that is computed. That is taken to open the libraries named so far.
    OpenNamed,
    /// Loads something whose name is computed.
    Unreadable,
}

impl Module {
    pub fn new(source: Option<String>) -> Self {
        Self { source, script: OnceLock::new() }
    }

    /// Whether it may load a library by itself. This is quicker than parsing it.
    pub fn mentions_loading(&self) -> bool {
        let calls = ["load_library", "load_nvidia_dynamic_lib", "CDLL", "LoadLibrary"];
        self.source.as_ref().is_some_and(|source| calls.iter().any(|call| source.contains(call)))
    }

    /// What the file does, given that it is installed at `path`.
    pub fn script(&self, path: &str) -> &Script {
        self.script.get_or_init(|| match &self.source {
            Some(source) => parse(source, &folder_of(path).replace('/', ".")),
            None => {
                let action = Action::Unreadable;
                let step = Step { action, line: 1, is_conditional: false, try_line: None };
                Script { body: vec![step], ..Script::default() }
            }
        })
    }
}

fn parse(source: &str, package: &str) -> Script {
    let statements = statements(source);
    let mut script = Script::default();
    // A function may use a function or an import that comes later in the file.
    for statement in &statements {
        script.declare(statement, package);
    }

    for (statement, scope) in in_scopes(&statements) {
        if scope.never_runs || statement.is_docstring() || statement.first_word() == "def" {
            continue;
        }
        let parts = statement.strings.iter().flat_map(|string| string.split('/'));
        script.path_parts.extend(parts.map(str::to_owned));
        // Declared again, since one name may stand for different modules in turn.
        let mut actions = script.declare(statement, package);
        actions.extend(library_names(statement));
        actions.extend(script.calls(statement));
        let Scope { is_conditional, try_line, .. } = scope;
        let step = |action| Step { action, line: statement.line, is_conditional, try_line };
        let steps = match scope.function {
            Some(name) => script.functions.entry(name.to_owned()).or_default(),
            None => &mut script.body,
        };
        steps.extend(actions.into_iter().map(step));
    }
    script
}

/// The libraries that a statement's strings name.
fn library_names(statement: &Statement<'_>) -> Vec<Action> {
    static LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[A-Za-z0-9_{}*.+-]+\.so[.0-9]*(\*|\{.*)?$").expect("the pattern is valid")
    });
    // In `{SONAME: file name}` it is the file that is opened.
    let keys: HashSet<_> =
        statement.code.split("\":").filter_map(|code| code.rsplit('"').next()).collect();
    let strings = statement.strings.iter().enumerate();
    let names = strings.filter(|(index, _)| !keys.contains(&*index.to_string()));
    let libraries = names.map(|(_, string)| name_of(string)).filter(|name| LIBRARY.is_match(name));
    libraries.map(|name| Action::Name(name.to_owned())).collect()
}

impl Script {
    /// Records the names that a statement defines, and returns the imports that it makes.
    fn declare(&mut self, statement: &Statement<'_>, package: &str) -> Vec<Action> {
        if let Some(name) = statement.function_name() {
            self.functions.entry(name.to_owned()).or_default();
        }
        if let Some((variable, module)) = statement.assigned_module(package) {
            self.imported.insert(variable.to_owned(), module);
        }
        let mut imports = Vec::new();
        for Import { name, binds: (variable, module), .. } in statement.imports(package) {
            match name.strip_suffix(".*") {
                Some(parent) => _ = self.star_imports.insert(parent.to_owned()),
                None => _ = self.imported.insert(variable, module),
            }
            imports.push(Action::Import(name));
        }
        imports
    }

    /// What the calls in a statement do, as far as they may load a library.
    fn calls(&self, statement: &Statement<'_>) -> Vec<Action> {
        static CALL: LazyLock<Regex> = LazyLock::new(|| {
            let call = r#"(?x) (?<callee>[A-Za-z0-9_.]+) \s* \( \s*
                (?: (?: "(?<first>[0-9]+)" | (?<none>None) ) \s*
                    (?: \) (?<chained>\.load_library\b)? | , \s* (?: "(?<second>[0-9]+)" )? ) )?"#;
            Regex::new(call).expect("the pattern is valid")
        });
        let mut actions = Vec::new();
        for call in CALL.captures_iter(&statement.code) {
            let string = |group| statement.string(call.name(group)?.as_str()).map(str::to_owned);
            let callee = &call["callee"];
            let dotted = self.resolve(callee);
            let function = dotted.as_deref().unwrap_or(callee).rsplit('.').next();
            let preload = |module: String| {
                [Action::Import(module.clone()), Action::Call(format!("{module}.load_library"))]
            };
            match (function.unwrap_or_default(), string("first"), string("second")) {
                // These two are the helpers of a generated loader.
                ("_preload", Some(module), Some(library)) if module == PATHFINDER_MODULE => {
                    actions.push(Action::Pathfinder(library));
                }
                ("_preload", Some(module), None) if self.is_generated_loader() => {
                    actions.extend(preload(module));
                }
                ("_on_system", Some(_), _) => {}
                ("import_module", Some(module), _) if call.name("chained").is_some() => {
                    actions.extend(preload(module));
                }
                ("import_module", Some(module), _) => actions.push(Action::Import(module)),
                ("load_nvidia_dynamic_lib", library, _) => {
                    actions.push(library.map_or(Action::Unreadable, Action::Pathfinder));
                }
                ("CDLL" | "LoadLibrary", ..) if call.name("none").is_some() => {}
                ("CDLL" | "LoadLibrary", name, _) => {
                    actions.push(name.map_or(Action::OpenNamed, Action::OpenOnSystem));
                }
                _ if self.functions.contains_key(callee) => {
                    actions.push(Action::CallLocal(callee.to_owned()));
                }
                ("load_library", ..) if dotted.is_none() => actions.push(Action::Unreadable),
                _ => actions.extend(dotted.map(Action::Call)),
            }
        }
        actions
    }

    fn is_generated_loader(&self) -> bool {
        ["_preload", "_on_system", "_in_wheel"]
            .iter()
            .all(|name| self.functions.contains_key(*name))
    }

    /// The dotted name behind `name`, if its first part was imported.
    fn resolve(&self, name: &str) -> Option<String> {
        let (first, rest) = name.split_at(name.find('.').unwrap_or(name.len()));
        Some(format!("{}{rest}", self.imported.get(first)?))
    }
}
