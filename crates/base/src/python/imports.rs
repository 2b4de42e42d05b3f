//! The names in `import` and `cimport` statements.

use super::Statement;

/// One name that a statement imports.
#[derive(Debug, PartialEq, Eq)]
pub struct Import {
    /// The whole dotted name. After `from`, its last part may be an attribute or `*`.
    pub name: String,
    /// The name that the file then has, and the dotted name behind it. `import a.b` binds only `a`.
    pub binds: (String, String),
    /// Whether it is Cython's `cimport`.
    pub is_compiled: bool,
}

impl Statement<'_> {
    /// What it imports, if it stands in a file of `package`.
    pub fn imports(&self, package: &str) -> Vec<Import> {
        if !matches!(self.first_word(), "from" | "import" | "cimport") {
            return Vec::new();
        }
        let code = self.code.replace(['(', ')'], " ").replace(',', " , ").replace('*', " * ");
        let words: Vec<_> = code.split_whitespace().collect();
        let (parent, keyword, listed) = match &words[..] {
            ["from", parent, keyword @ ("import" | "cimport"), listed @ ..] => {
                (Some(absolute(parent, package)), keyword, listed)
            }
            [keyword @ ("import" | "cimport"), listed @ ..] => (None, keyword, listed),
            _ => return Vec::new(),
        };
        let import = |entry: &[&str]| {
            let written = *entry.first()?;
            let name =
                parent.as_ref().map_or(written.to_owned(), |parent| format!("{parent}.{written}"));
            let binds = match (entry.get(2), written.split_once('.')) {
                (Some(alias), _) => ((*alias).to_owned(), name.clone()),
                (None, Some((top, _))) => (top.to_owned(), top.to_owned()),
                (None, None) => (written.to_owned(), name.clone()),
            };
            Some(Import { name, binds, is_compiled: *keyword == "cimport" })
        };
        listed.split(|word| *word == ",").filter_map(import).collect()
    }

    /// The variable and the module of `variable = importlib.import_module("module")`.
    pub fn assigned_module(&self, package: &str) -> Option<(&str, String)> {
        let (variable, value) = self.code.split_once('=')?;
        if value.trim().trim_start_matches("importlib.") != "import_module(\"0\")" {
            return None;
        }
        Some((variable.trim(), absolute(self.string("0")?, package)))
    }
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
