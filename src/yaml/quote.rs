//! Writes text so that YAML 1.1 and 1.2 readers both get it back.

use std::fmt::Write;

/// `text` as a block-context scalar: plain where that is certainly safe, else quoted.
pub fn scalar(text: &str) -> String {
    let is_keyword =
        ["true", "false", "yes", "no", "on", "off", "y", "n", "null", "nan", "inf", "infinity"]
            .iter()
            .any(|keyword| text.eq_ignore_ascii_case(keyword));
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || " _-./,<>=!~*+():$".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ");
    if is_plain && !is_keyword { text.to_owned() } else { double_quoted(text, |_| false) }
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
