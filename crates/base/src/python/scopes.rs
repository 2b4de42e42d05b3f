//! When each statement of a file runs, as far as the blocks around it show that.

use super::Statement;

/// What holds for the statements in one block.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// The indent of the statement that opened the block.
    indent: usize,
    keyword: &'a str,
    pub function: Option<&'a str>,
    /// Whether neither importing the file nor calling one of its functions runs it. A class's
    /// methods and Cython's own functions are not followed, and so count too.
    pub never_runs: bool,
    /// Whether it stands under `if TYPE_CHECKING`.
    pub is_for_types: bool,
    /// Whether it runs only under a condition that cannot be decided from the text.
    pub is_conditional: bool,
    /// The line of the `try` that it belongs to.
    pub try_line: Option<usize>,
}

/// Each statement with the scope that it stands in.
pub fn in_scopes<'a>(
    statements: &'a [Statement<'a>],
) -> impl Iterator<Item = (&'a Statement<'a>, Scope<'a>)> {
    let mut open: Vec<Scope<'_>> = Vec::new();
    statements.iter().map(move |statement| {
        let mut closed = None;
        while open.last().is_some_and(|scope| scope.indent >= statement.indent) {
            closed = open.pop();
        }
        let scope = open.last().copied().unwrap_or_default();
        if statement.opens_block {
            open.push(scope.enter(statement, closed.unwrap_or_default()));
        } else if let Some(scope) = open.last_mut() {
            scope.never_runs |= matches!(statement.first_word(), "return" | "raise");
        }
        (statement, scope)
    })
}

impl<'a> Scope<'a> {
    /// Whether importing the file is sure to run it, and to fail if it fails.
    pub fn is_unguarded(&self) -> bool {
        self.function.is_none()
            && !self.never_runs
            && !self.is_conditional
            && self.try_line.is_none()
    }

    /// The scope of the block that `header` opens. `previous` is the block just before it.
    fn enter(self, header: &'a Statement<'_>, previous: Self) -> Self {
        let keyword = header.first_word();
        let condition = header.code[keyword.len()..].trim();
        let mut inner = Self { indent: header.indent, keyword, ..self };
        match keyword {
            "def" => {
                let function = header.function_name();
                let (indent, never_runs) = (header.indent, inner.never_runs);
                inner = Self { indent, keyword, function, never_runs, ..Self::default() };
            }
            "class" | "async" | "cdef" | "cpdef" | "ctypedef" | "property" => {
                inner.never_runs = true
            }
            "try" => inner.try_line = Some(header.line),
            "with" if condition.contains("suppress(") => inner.try_line = Some(header.line),
            "except" => (inner.try_line, inner.is_conditional) = (previous.try_line, true),
            "else" if previous.keyword == "except" => inner.try_line = previous.try_line,
            "if" | "elif" if condition.ends_with("TYPE_CHECKING") && !condition.contains(' ') => {
                (inner.never_runs, inner.is_for_types) = (true, true)
            }
            "if" | "elif" if is_false_on_import(condition) => inner.never_runs = true,
            "if" if inner.function.is_some() && is_first_call_check(condition) => {}
            "if" | "elif" | "else" | "while" | "case" | "IF" | "ELIF" | "ELSE" => {
                inner.is_conditional = true
            }
            _ => {}
        }
        inner
    }
}

fn is_false_on_import(condition: &str) -> bool {
    ["False", "0", "None"].contains(&condition) || condition.starts_with("__name__ ==")
}

/// Whether a condition such as `not _handles` only keeps a loader from running twice.
fn is_first_call_check(condition: &str) -> bool {
    let variable = condition.strip_prefix("not ").or(condition.strip_suffix(" is None"));
    variable.is_some_and(|name| {
        name.starts_with('_') && name.chars().all(|c| c.is_ascii_lowercase() || c == '_')
    })
}
