//! What a wheel's Python files import and load, read from their text. Nothing is run.

mod statements;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use base::path::{folder_of, name_of};

use statements::Statement;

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

/// What holds for the statements in one block.
#[derive(Clone, Default)]
struct Scope<'a> {
    /// The indent of the statement that opened the block.
    indent: usize,
    keyword: &'a str,
    function: Option<&'a str>,
    never_runs: bool,
    is_conditional: bool,
    try_line: Option<usize>,
}

fn parse(source: &str, package: &str) -> Script {
    let statements = statements::split(source);
    let mut script = Script::default();
    // A function may use a function or an import that comes later in the file.
    for statement in &statements {
        script.declare(statement, package);
    }

    let mut scopes: Vec<Scope<'_>> = Vec::new();
    for statement in &statements {
        let mut closed = None;
        while scopes.last().is_some_and(|scope| scope.indent >= statement.indent) {
            closed = scopes.pop();
        }
        let scope = scopes.last().cloned().unwrap_or_default();
        let is_docstring = statement.code.trim_end() == "\"0\"";
        if !scope.never_runs && !is_docstring && statement.first_word() != "def" {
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
        if statement.opens_block {
            scopes.push(scope.enter(statement, closed));
        } else if let Some(scope) = scopes.last_mut() {
            scope.never_runs |= matches!(statement.first_word(), "return" | "raise");
        }
    }
    script
}

impl<'a> Scope<'a> {
    /// The scope of the block that `header` opens. `previous` is the block just before it.
    fn enter(self, header: &'a Statement, previous: Option<Self>) -> Self {
        let keyword = header.first_word();
        let condition = header.code[keyword.len()..].trim();
        let mut inner = Self { indent: header.indent, keyword, ..self };
        let previous = previous.unwrap_or_default();
        match keyword {
            "def" => {
                let function = function_name(header);
                let (indent, never_runs) = (header.indent, inner.never_runs);
                inner = Self { indent, keyword, function, never_runs, ..Self::default() };
            }
            "class" | "async" => inner.never_runs = true,
            "try" => inner.try_line = Some(header.line),
            "with" if condition.contains("suppress(") => inner.try_line = Some(header.line),
            "except" => (inner.try_line, inner.is_conditional) = (previous.try_line, true),
            "else" if previous.keyword == "except" => inner.try_line = previous.try_line,
            "if" | "elif" if is_false_on_import(condition) => inner.never_runs = true,
            "if" if is_first_call_check(condition) => {}
            "if" | "elif" | "else" | "while" | "case" => inner.is_conditional = true,
            _ => {}
        }
        inner
    }
}

fn is_false_on_import(condition: &str) -> bool {
    ["False", "0", "None", "TYPE_CHECKING", "typing.TYPE_CHECKING"].contains(&condition)
        || condition.starts_with("__name__ ==")
}

/// Whether a condition such as `not _handles` only keeps a loader from running twice.
fn is_first_call_check(condition: &str) -> bool {
    let variable = condition.strip_prefix("not ").or(condition.strip_suffix(" is None"));
    variable.is_some_and(|name| {
        name.starts_with('_') && name.chars().all(|c| c.is_ascii_lowercase() || c == '_')
    })
}

fn function_name(header: &Statement) -> Option<&str> {
    header.code.strip_prefix("def ")?.split(['(', '[']).next().map(str::trim)
}

/// The libraries that a statement's strings name.
fn library_names(statement: &Statement) -> Vec<Action> {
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
    fn declare(&mut self, statement: &Statement, package: &str) -> Vec<Action> {
        if let Some(name) = function_name(statement) {
            self.functions.entry(name.to_owned()).or_default();
        }
        let code = statement.code.replace(['(', ')'], " ");
        let (parent, names) = match statement.first_word() {
            "import" => (None, &code["import".len()..]),
            "from" => {
                let Some((parent, names)) = code["from".len()..].split_once(" import ") else {
                    return Vec::new();
                };
                (Some(absolute(parent.trim(), package)), names)
            }
            _ => {
                if let Some((variable, module)) = assigned_module(statement) {
                    self.imported.insert(variable.to_owned(), absolute(module, package));
                }
                return Vec::new();
            }
        };
        let mut imports = Vec::new();
        for entry in names.split(',') {
            let mut words = entry.split_whitespace();
            let (Some(name), alias) = (words.next(), words.nth(1)) else { continue };
            let dotted =
                parent.as_ref().map_or(name.to_owned(), |parent| format!("{parent}.{name}"));
            // `import a.b` binds only `a`.
            let top = name.split('.').next().unwrap_or(name);
            match (&parent, alias) {
                (Some(parent), _) if name == "*" => _ = self.star_imports.insert(parent.clone()),
                (None, None) => _ = self.imported.insert(top.to_owned(), top.to_owned()),
                _ => _ = self.imported.insert(alias.unwrap_or(name).to_owned(), dotted.clone()),
            }
            imports.push(Action::Import(dotted));
        }
        imports
    }

    /// What the calls in a statement do, as far as they may load a library.
    fn calls(&self, statement: &Statement) -> Vec<Action> {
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

/// The variable and the module of `variable = importlib.import_module("module")`.
fn assigned_module(statement: &Statement) -> Option<(&str, &str)> {
    let (variable, value) = statement.code.split_once('=')?;
    let is_import = value.trim().trim_start_matches("importlib.") == "import_module(\"0\")";
    if is_import { Some((variable.trim(), statement.string("0")?)) } else { None }
}

/// The absolute name of a module, such as `..load`, that a file in `package` imports.
fn absolute(module: &str, package: &str) -> String {
    let name = module.trim_start_matches('.');
    let dots = module.len() - name.len();
    if dots == 0 {
        return name.to_owned();
    }
    let mut parts: Vec<_> = package.split('.').collect();
    parts.truncate(parts.len().saturating_sub(dots - 1));
    parts.push(name);
    parts.retain(|part| !part.is_empty());
    parts.join(".")
}
