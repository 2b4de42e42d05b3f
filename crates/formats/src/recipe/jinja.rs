//! The Jinja in a recipe: where it stands, and how to hide it from the YAML parser.

use std::ops::Range;

use base::finding::Finding;
use base::rules::input::SYNTAX;
use base::text::{line_number, lines_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TagKind {
    Expression,
    Statement,
    Comment,
}

#[derive(Clone, Debug)]
pub struct Tag<'a> {
    pub kind: TagKind,
    pub range: Range<usize>,
    /// What stands between the delimiters, trimmed.
    pub body: &'a str,
}

impl<'a> Tag<'a> {
    /// A statement's first word, and the rest.
    pub fn keyword(&self) -> (&'a str, &'a str) {
        let (word, rest) = self.body.split_at(
            self.body.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(self.body.len()),
        );
        (if self.kind == TagKind::Statement { word } else { "" }, rest.trim())
    }
}

/// Every tag, in order. The error is the offset of one that is never closed.
pub fn tags(text: &str) -> impl Iterator<Item = Result<Tag<'_>, usize>> {
    let (mut from, mut is_raw) = (0, false);
    std::iter::from_fn(move || {
        if is_raw {
            let end =
                text[from..].find("endraw").and_then(|end| text[from..from + end].rfind("{%"));
            from += end.unwrap_or(0);
        }
        loop {
            let start = from + text[from..].find('{')?;
            let (kind, closer) = match text.as_bytes().get(start + 1) {
                Some(b'{') => (TagKind::Expression, "}}"),
                Some(b'%') => (TagKind::Statement, "%}"),
                Some(b'#') => (TagKind::Comment, "#}"),
                _ => {
                    from = start + 1;
                    continue;
                }
            };
            let Some(length) = text[start + 2..].find(closer) else {
                from = text.len();
                return Some(Err(start));
            };
            from = start + length + 4;
            let body = text[start + 2..from - 2].trim_matches(['-', '+']).trim();
            is_raw = kind == TagKind::Statement && body == "raw";
            return Some(Ok(Tag { kind, range: start..from, body }));
        }
    })
}

/// A stretch of `meta.yaml` that is there only if `condition` holds and none of `unless` does.
/// A loop or macro has the condition `None`, which nobody can evaluate.
#[derive(Clone, Debug)]
pub struct Branch {
    pub range: Range<usize>,
    pub condition: Option<String>,
    pub unless: Vec<String>,
    /// The tags that open and close it.
    pub opener: Range<usize>,
    pub closer: Range<usize>,
}

#[derive(Debug, Default)]
pub struct Masked {
    /// The text, byte for byte as long, with its Jinja replaced by spaces or letters.
    pub yaml: String,
    pub branches: Vec<Branch>,
    /// The lines of each whole `{% if %}...{% endif %}`, or the like.
    pub blocks: Vec<Range<usize>>,
}

/// As many bytes as `text`, and the same lines.
fn filled(text: &str, filler: char) -> String {
    text.bytes()
        .map(|byte| if matches!(byte, b'\r' | b'\n') { byte.into() } else { filler })
        .collect()
}

pub fn mask(text: &str) -> Result<Masked, Finding> {
    let fault = |message: &str, offset| {
        let at = base::finding::Position { line: line_number(text, offset), column: 1, width: 1 };
        Finding::new(SYNTAX, message).help("conda-build cannot render this either").at(at)
    };
    let mut masked = Masked::default();
    let mut open: Vec<(usize, Branch)> = Vec::new();
    for tag in tags(text) {
        let tag = tag.map_err(|offset| fault("this Jinja tag is never closed", offset))?;
        // An expression with lines to itself, such as a macro's call, may stand for any YAML.
        let is_alone = text[lines_of(text, &tag.range)].trim().len() == tag.range.len();
        let filler = if tag.kind == TagKind::Expression && !is_alone { 'j' } else { ' ' };
        masked.yaml.push_str(&text[masked.yaml.len()..tag.range.start]);
        masked.yaml.push_str(&filled(&text[tag.range.clone()], filler));

        let (keyword, rest) = tag.keyword();
        let begin = |condition, unless| {
            let (range, opener) = (tag.range.end..text.len(), tag.range.clone());
            Branch { range, condition, unless, opener, closer: 0..0 }
        };
        if matches!(keyword, "if" | "for" | "macro") || keyword == "set" && !rest.contains('=') {
            open.push((
                tag.range.start,
                begin((keyword == "if").then(|| rest.to_owned()), Vec::new()),
            ));
        } else if matches!(keyword, "elif" | "else" | "endif" | "endfor" | "endmacro" | "endset") {
            let (start, mut ended) = open
                .pop()
                .ok_or_else(|| fault("this Jinja statement closes nothing", tag.range.start))?;
            (ended.range.end, ended.closer) = (tag.range.start, tag.range.clone());
            // These print nothing where they stand.
            if matches!(keyword, "endmacro" | "endset") {
                let body = filled(&masked.yaml[start..], ' ');
                masked.yaml.replace_range(start.., &body);
            }
            if keyword.starts_with("end") {
                masked.blocks.push(lines_of(text, &(start..tag.range.end)));
            } else {
                let condition = ended
                    .condition
                    .as_ref()
                    .map(|_| if keyword == "else" { "true" } else { rest }.to_owned());
                open.push((
                    start,
                    begin(
                        condition,
                        ended.unless.iter().chain(&ended.condition).take(64).cloned().collect(),
                    ),
                ));
            }
            masked.branches.push(ended);
        }
    }
    if let Some((start, _)) = open.last() {
        return Err(fault("this Jinja block is never closed", *start));
    }
    masked.yaml.push_str(&text[masked.yaml.len()..]);
    Ok(masked)
}

/// The line of the first statement that has YAML behind it, which masking moves to the right.
pub fn inline_statement(text: &str) -> Option<usize> {
    let mut statements = tags(text).flatten().filter(|tag| matches!(tag.keyword().0, "if" | "for"));
    let is_leading = |tag: &Tag<'_>| {
        let line = lines_of(text, &tag.range);
        let rest = text[tag.range.end..line.end].trim();
        text[line.start..tag.range.start].trim().is_empty()
            && !rest.is_empty()
            && !rest.starts_with(['#', '{'])
    };
    statements.find(is_leading).map(|tag| line_number(text, tag.range.start))
}

/// The inside of a plain string in Jinja.
pub fn string_literal(expression: &str) -> Option<&str> {
    ['"', '\''].into_iter().find_map(|quote| {
        let inside = expression.strip_prefix(quote)?.strip_suffix(quote)?;
        (!inside.contains([quote, '\\'])).then_some(inside)
    })
}

/// Splits an expression at each `separator` that is outside brackets and strings.
pub fn split_outside_brackets<'t>(text: &'t str, separator: &str) -> Vec<&'t str> {
    let (mut parts, mut start, mut depth, mut quote) = (Vec::new(), 0, 0usize, None);
    for (at, c) in text.char_indices() {
        match (c, quote) {
            (_, Some(open)) if c == open => quote = None,
            (_, Some(_)) => {}
            ('"' | '\'', _) => quote = Some(c),
            ('(' | '[' | '{', _) => depth += 1,
            (')' | ']' | '}', _) => depth = depth.saturating_sub(1),
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}

/// The selector in a line's closing `# [...]`.
pub fn selector(line: &str) -> Option<&str> {
    let (_, comment) = line.split_once('#')?;
    let (before, rest) = comment.rsplit_once('[')?;
    let (selector, after) = rest.split_once(']')?;
    // Subscripts have brackets too, so an opening one right after the `#` goes to the last.
    match comment.trim_start().strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
        Some((whole, after)) if before.contains('[') && after.trim().is_empty() => {
            Some(whole.trim())
        }
        _ => (!after.contains(['(', ')'])).then_some(selector.trim()),
    }
}

/// The expression of an entry that is all one `... if ...`.
pub fn inline_choice(text: &str) -> Option<&str> {
    let tag = tags(text)
        .next()?
        .ok()
        .filter(|tag| tag.range.start <= 1 && tag.range.end == text.len())?;
    let is_choice =
        tag.kind == TagKind::Expression && split_outside_brackets(tag.body, " if ").len() > 1;
    is_choice.then_some(tag.body)
}

/// What stands before and after the first `separator` outside brackets and strings, trimmed.
pub fn split_first<'t>(text: &'t str, separator: &str) -> (&'t str, &'t str) {
    let first = split_outside_brackets(text, separator)[0];
    (first.trim(), text.get(first.len() + separator.len()..).unwrap_or_default().trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masking_keeps_every_offset() {
        let text = "{% set é = 1 %}\r\na:\n  {%- if x -%}\n  - b {{ c('é') }}\n  {% elif y %}\n  {% else %}\n  {% endif %}\n";
        let masked = mask(text).unwrap();
        assert_eq!(masked.yaml.len(), text.len());
        assert!(masked.yaml.contains("\n  - b jjjjjjjjjjjjj\n"), "{}", masked.yaml);
        let last = masked.branches.last().unwrap();
        assert_eq!(
            (last.condition.as_deref(), &last.unless[..]),
            (Some("true"), &["x".to_owned(), "y".to_owned()][..])
        );
        for broken in ["{{ a", "{% endif %}", "{% if a %}"] {
            assert!(mask(broken).is_err(), "{broken}");
        }
    }
}
