//! Splits Python source into statements, without their comments and with their strings set apart.

use std::sync::LazyLock;

use regex::Regex;

#[rustfmt::skip]
const BLOCK_KEYWORDS: [&str; 14] = [
    "async", "case", "class", "def", "elif", "else", "except", "finally", "for", "if", "match",
    "try", "while", "with",
];

/// A simple statement, or the first line of a block without its colon.
#[derive(Debug, Default)]
pub struct Statement {
    pub line: usize,
    /// The body of a block that is written on one line counts as indented.
    pub indent: usize,
    /// The code on one line. Each string is replaced by its index in `strings`, as in `f("0")`.
    pub code: String,
    pub strings: Vec<String>,
    pub opens_block: bool,
}

impl Statement {
    pub fn first_word(&self) -> &str {
        let mut words = self.code.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().unwrap_or_default()
    }

    /// The string that `index`, as written in `code`, stands for.
    pub fn string(&self, index: &str) -> Option<&str> {
        self.strings.get(index.parse::<usize>().ok()?).map(String::as_str)
    }
}

pub fn split(source: &str) -> Vec<Statement> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let tokens = r#"(?xs)
            [rRbBfFuU]{0,2} (?: """.*?""" | '''.*?''' | "(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*' )
            | \#[^\n]* | \\\r?\n | := | [A-Za-z0-9_]+ | [\ \t]+ | ."#;
        Regex::new(tokens).expect("the pattern is valid")
    });
    let mut statements = Vec::new();
    let mut current = Statement::default();
    let (mut line, mut brackets) = (1, 0_usize);
    let mut is_line_start = true;
    for token in TOKEN.find_iter(source.trim_start_matches(base::text::BOM)) {
        let token = token.as_str();
        if current.code.is_empty() {
            current.line = line;
        }
        line += token.matches('\n').count();
        let opens_block = token == ":" && BLOCK_KEYWORDS.contains(&current.first_word());
        if brackets == 0 && (opens_block || token == "\n" || token == ";") {
            is_line_start = token == "\n";
            let indent = if is_line_start { 0 } else { current.indent + usize::from(opens_block) };
            let ended =
                std::mem::replace(&mut current, Statement { indent, ..Statement::default() });
            if !ended.code.is_empty() {
                statements.push(Statement { opens_block, ..ended });
            }
        } else if token.starts_with(['#', '\\', ' ', '\t', '\r', '\n']) {
            if !current.code.is_empty() {
                current.code.push(' ');
            } else if is_line_start && token.starts_with([' ', '\t']) {
                current.indent = token.len();
            }
        } else if token.len() > 1 && token.ends_with(['"', '\'']) {
            current.code += &format!("\"{}\"", current.strings.len());
            let quoted = token.trim_start_matches(|c: char| c.is_ascii_alphabetic());
            current.strings.push(quoted.trim_matches(['"', '\'']).to_owned());
        } else {
            match token {
                "(" | "[" | "{" => brackets += 1,
                ")" | "]" | "}" => brackets = brackets.saturating_sub(1),
                _ => {}
            }
            current.code += token;
        }
    }
    if !current.code.is_empty() {
        statements.push(current);
    }
    statements
}
