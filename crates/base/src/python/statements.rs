//! Splits Python source into statements, without their comments and with their strings set apart.

use std::fmt::Write;

use super::{Token, tokens};
use crate::text::BOM;

/// The last seven are Cython's.
#[rustfmt::skip]
const BLOCK_KEYWORDS: [&str; 21] = [
    "async", "case", "class", "def", "elif", "else", "except", "finally", "for", "if", "match",
    "try", "while", "with", "cdef", "cpdef", "ctypedef", "property", "IF", "ELIF", "ELSE",
];

/// A simple statement, or the first line of a block without its colon.
#[derive(Debug, Default)]
pub struct Statement<'a> {
    pub line: usize,
    /// The body of a block that is written on one line counts as indented.
    pub indent: usize,
    /// The code on one line. Each string is replaced by its index in `strings`, as in `f("0")`.
    pub code: String,
    pub strings: Vec<&'a str>,
    pub opens_block: bool,
}

impl<'a> Statement<'a> {
    pub fn first_word(&self) -> &str {
        let mut words = self.code.split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().unwrap_or_default()
    }

    /// The string that `index`, as written in `code`, stands for.
    pub fn string(&self, index: &str) -> Option<&'a str> {
        self.strings.get(index.parse::<usize>().ok()?).copied()
    }

    /// The name of the function that it defines.
    pub fn function_name(&self) -> Option<&str> {
        self.code.strip_prefix("def ")?.split(['(', '[']).next().map(str::trim)
    }

    pub fn is_docstring(&self) -> bool {
        self.code.trim_end() == "\"0\""
    }

    fn add_string(&mut self, quoted: &'a str) {
        let before_word = self.code.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        let word = &self.code[before_word.len()..];
        if word.len() <= 2 && word.chars().all(|c| "rRbBfFuU".contains(c)) {
            self.code.truncate(before_word.len());
        }
        _ = write!(self.code, "\"{}\"", self.strings.len());
        self.strings.push(quoted.trim_matches(['"', '\'']));
    }
}

pub fn statements(source: &str) -> Vec<Statement<'_>> {
    let mut statements = Vec::new();
    let mut current = Statement::default();
    let (mut line, mut brackets) = (1, 0_usize);
    let mut is_line_start = true;
    for (token, text) in tokens(source.trim_start_matches(BOM)) {
        if current.code.is_empty() {
            current.line = line;
        }
        if matches!(token, Token::LineEnd | Token::Continuation | Token::String) {
            line += memchr::memchr_iter(b'\n', text.as_bytes()).count();
        }
        let opens_block = token == Token::Colon && BLOCK_KEYWORDS.contains(&current.first_word());
        if brackets == 0 && (opens_block || matches!(token, Token::LineEnd | Token::Semicolon)) {
            is_line_start = token == Token::LineEnd;
            let indent = if is_line_start { 0 } else { current.indent + usize::from(opens_block) };
            let ended =
                std::mem::replace(&mut current, Statement { indent, ..Statement::default() });
            if !ended.code.is_empty() {
                statements.push(Statement { opens_block, ..ended });
            }
            continue;
        }
        match token {
            Token::Opening => brackets += 1,
            Token::Closing => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        match token {
            Token::String => current.add_string(text),
            Token::Comment | Token::LineEnd | Token::Continuation if current.code.is_empty() => {}
            Token::Comment | Token::LineEnd | Token::Continuation => current.code.push(' '),
            _ if current.code.is_empty() => {
                let code = text.trim_start();
                if is_line_start {
                    current.indent = text.len() - code.len();
                }
                current.code += code.trim_end_matches('\r');
            }
            _ => current.code += text.trim_end_matches('\r'),
        }
    }
    if !current.code.is_empty() {
        statements.push(current);
    }
    statements
}
