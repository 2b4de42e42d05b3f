//! Writes text so that YAML 1.1 and 1.2 readers both get it back.

use std::fmt::Write;

/// Whether some YAML reader takes the text for a boolean, a null or a number.
pub fn is_keyword(text: &str) -> bool {
    ["true", "false", "yes", "no", "on", "off", "y", "n", "null", "nan", "inf", "infinity"]
        .iter()
        .any(|keyword| text.eq_ignore_ascii_case(keyword))
}

/// `text` as a block-context scalar: plain where that is certainly safe, else quoted.
pub fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " _-./,<>=!~*+():$".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ");
    if is_plain && !is_keyword(text) { text.to_owned() } else { double_quoted(text, |_| false) }
}

/// `text` as a scalar inside `[ ]` or `{ }`.
pub fn flow_scalar(text: &str) -> String {
    if text.contains([',', ':']) { double_quoted(text, |_| false) } else { scalar(text) }
}

/// `text` in double quotes, with the characters that `hide` picks escaped as well.
pub fn double_quoted(text: &str, hide: impl Fn(char) -> bool) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        let is_invisible = c.is_control()
            || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
        match c {
            _ if hide(c) => _ = write!(quoted, "\\u{:04X}", u32::from(c)),
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            _ if is_invisible => _ = write!(quoted, "\\u{:04X}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted.push('"');
    quoted
}

/// A dependency or spec, quoted only if it must be. Jinja is left to the recipe's reader.
pub fn spell(value: &str, in_flow: bool) -> String {
    let is_number = value.contains('.') && value.parse::<f64>().is_ok();
    let starts_plainly = value.starts_with(|c: char| c.is_ascii_alphanumeric() || "_$".contains(c))
        || value.starts_with("{{");
    let breaks_flow = in_flow && value.contains([',', '[', ']', '{', '}']);
    let is_plain = starts_plainly
        && !breaks_flow
        && !is_number
        && !is_keyword(value)
        && !value.ends_with([' ', ':'])
        && !value.contains(char::is_control)
        && ![": ", " #"].iter().any(|mark| value.contains(mark));
    match value {
        _ if is_plain => value.to_owned(),
        _ if value.contains('"') && !value.contains('\'') => format!("'{value}'"),
        _ => double_quoted(value, |_| false),
    }
}

/// How a value is quoted in its file, so that a new value can be quoted alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quotes {
    Plain,
    PlainInFlow,
    Single,
    /// Also TOML's basic strings, which have the same escapes.
    Double,
    /// TOML's literal strings, which cannot hold a single quote.
    TomlLiteral,
    /// The inside of a string in Jinja, or plain text.
    Raw,
}

impl Quotes {
    pub fn around(self, value: &str) -> String {
        match self {
            Self::Plain => spell(value, false),
            Self::PlainInFlow => spell(value, true),
            Self::Single => format!("'{}'", value.replace('\'', "''")),
            Self::TomlLiteral if !value.contains('\'') => format!("'{value}'"),
            Self::Double | Self::TomlLiteral => double_quoted(value, |_| false),
            Self::Raw => value.to_owned(),
        }
    }
}
