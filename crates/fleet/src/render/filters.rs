//! Quoting for each output language. Templates print no user's text except through these.

use std::fmt::Write;

use minijinja::Environment;

use base::packaging::{Dialect, Template};
use base::yaml;

use super::settings;

/// The narrowest width that repos format Python at.
const PYTHON_WIDTH: usize = 79;

pub fn register(environment: &mut Environment<'_>) {
    environment.add_filter("yaml", yaml_text);
    environment.add_filter("yaml_expression", yaml_expression);
    environment.add_filter("variables", variables);
    environment.add_filter("setting", |text: &str, sigil: &str| {
        settings::scalar(&Template::parse(text), dialect(sigil))
    });
    environment.add_filter("requirement", |text: &str, sigil: &str| {
        if text.contains('{') { variables(text, sigil) } else { yaml::scalar(text) }
    });
    environment.add_filter("toml", |text: &str| string_literal(text));
    environment.add_filter("toml_key", |text: &str| toml_edit::Key::new(text).to_string());
    environment.add_filter("python", |text: &str| string_literal(text));
    environment.add_filter("unwrapped", unwrapped);
    environment.add_filter("comment", comment);
    environment.add_filter("nest", nest);
}

/// conda-build drops a line that ends in `# [...]` before YAML sees it, quoted or not.
fn yaml_text(text: &str) -> String {
    if text.contains('#') { yaml::double_quoted(text, |c| c == '#') } else { yaml::scalar(text) }
}

fn yaml_expression(text: &str) -> String {
    let is_plain =
        text.chars().all(|c| c.is_ascii_graphic() && c != '#' || c == ' ') && !text.contains(": ");
    if is_plain { text.to_owned() } else { yaml::double_quoted(text, |c| c == '#') }
}

/// A template names its dialect by what stands before `{{`.
fn dialect(sigil: &str) -> Dialect {
    if sigil.is_empty() { Dialect::CondaBuild } else { Dialect::RattlerBuild }
}

/// Turns each placeholder into the recipe's Jinja.
fn variables(text: &str, sigil: &str) -> String {
    Template::parse(text).in_recipe(dialect(sigil))
}

/// A double-quoted string that Python, TOML and Jinja all read back.
fn string_literal(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => literal.extend(['\\', c]),
            _ if c.is_control() => _ = write!(literal, "\\u{:04x}", u32::from(c)),
            _ => literal.push(c),
        }
    }
    literal + "\""
}

/// Keeps formatters off a line that only some widths would wrap.
fn unwrapped(line: &str, indent: Option<usize>) -> String {
    let fits = line.len() + indent.unwrap_or(0) <= PYTHON_WIDTH;
    if fits { line.to_owned() } else { format!("{line}  # fmt: skip") }
}

/// Wraps text into Python comment lines.
fn comment(text: &str, indent: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty())
    {
        match lines.last_mut() {
            Some(line) if indent + line.len() + 1 + word.len() <= PYTHON_WIDTH => {
                _ = write!(line, " {word}")
            }
            _ => lines.push(format!("# {word}")),
        }
    }
    lines
}

fn nest(text: &str, width: usize) -> String {
    let padding = " ".repeat(width.min(64));
    let mut nested = String::with_capacity(text.len() * 2);
    for line in text.split_inclusive('\n') {
        nested.extend([if line == "\n" { "" } else { &padding }, line]);
    }
    nested
}
