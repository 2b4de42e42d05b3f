//! Markdown in which the user's text stays text.

/// `text` as a code span on one line.
pub fn code(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    let ticks = "`".repeat(longest_run_of_backticks(&text) + 1);
    let pad = if text.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// `text` as a fenced block that nothing in it can close.
pub fn block(language: &str, text: &str) -> String {
    let fence = "`".repeat(longest_run_of_backticks(text).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end_matches('\n'))
}

fn longest_run_of_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

/// A sentence on one line, in which only `code spans` keep their meaning. It escapes no more than
/// it must, since a pull request's body is also read as a commit message.
pub fn escape(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    if text.matches('`').count() % 2 == 1 || text.contains("``") {
        return escape_prose(&text);
    }
    let part =
        |(index, part)| if index % 2 == 1 { format!("`{part}`") } else { escape_prose(part) };
    text.split('`').enumerate().map(part).collect()
}

fn escape_prose(text: &str) -> String {
    let mut escaped = String::new();
    let (mut characters, mut previous) = (text.chars().peekable(), ' ');
    while let Some(character) = characters.next() {
        let next = characters.peek().copied().unwrap_or(' ');
        let is_markup = match character {
            '\\' | '`' | '*' | '[' | ']' | '~' | '$' => true,
            '_' => !(previous.is_alphanumeric() && next.is_alphanumeric()),
            '<' | '&' => next.is_alphabetic() || "/!?#".contains(next),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(character);
        // No backslash stops a mention or a reference to an issue, but an invisible joiner does.
        if "@#".contains(character) && next.is_alphanumeric() {
            escaped.push('\u{2060}');
        }
        previous = character;
    }
    escaped
}

/// A list of as many of `items` as fit in about `budget` bytes, and a count of the rest.
pub fn bullets(items: &[String], budget: usize) -> String {
    let (mut lines, mut used) = (Vec::new(), 0);
    for (index, item) in items.iter().enumerate() {
        used += item.len() + 3;
        if used > budget {
            lines.push(format!("- and {} more", items.len() - index));
            break;
        }
        lines.push(format!("- {item}"));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_is_escaped_and_plain_text_is_not() {
        assert_eq!(escape("cudf_kafka needs `a*b` >=2,<3"), "cudf_kafka needs `a*b` >=2,<3");
        assert_eq!(escape("<b>_x_\n[y](z) `"), r"\<b>\_x\_ \[y\](z) \`");
        assert_eq!(escape("@team #1"), "@\u{2060}team #\u{2060}1");
    }

    #[test]
    fn backticks_cannot_close_a_span_or_a_block() {
        assert_eq!(code("a`b"), "`` a`b ``");
        assert_eq!(block("diff", " ```\n"), "````diff\n ```\n````");
    }
}
