//! Lines and byte ranges of a text, and changes that leave every other byte alone.

use std::ops::Range;

pub const BOM: char = '\u{feff}';

/// Replaces `range` with `text`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn insert(at: usize, text: impl Into<String>) -> Self {
        Self { range: at..at, text: text.into() }
    }

    pub fn remove(range: Range<usize>) -> Self {
        Self { range, text: String::new() }
    }

    /// Inserts whole lines at the start of a line, or at the end of a file that has no last line end.
    pub fn lines(text: &str, at: usize, lines: impl IntoIterator<Item = String>) -> Self {
        let end = line_ending(text);
        let is_open = at > 0 && !text[..at].ends_with('\n');
        Self::insert(
            at,
            lines
                .into_iter()
                .map(|line| if is_open { format!("{end}{line}") } else { line + end })
                .collect::<String>(),
        )
    }
}

/// Why an edit cannot be made.
pub type Obstacle = String;

/// Splices that belong together.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Edit {
    pub splices: Vec<Splice>,
    /// The bytes that the edit relies on. Edits whose claims overlap are made one after the other.
    pub claim: Range<usize>,
}

impl Edit {
    /// An edit that relies only on the bytes that it changes.
    pub fn of(splices: Vec<Splice>) -> Self {
        let start = splices.iter().map(|splice| splice.range.start).min().unwrap_or(0);
        let end = splices.iter().map(|splice| splice.range.end).max().unwrap_or(0);
        Self { splices, claim: start..end }
    }

    /// Makes the edit rely on all of `range` too, including the points at its two ends.
    pub fn claiming(mut self, range: &Range<usize>) -> Self {
        let Range { start, end } = self.claim;
        self.claim = start.min(range.start).saturating_sub(1)..end.max(range.end) + 1;
        self
    }
}

impl From<Splice> for Edit {
    fn from(splice: Splice) -> Self {
        Self::of(vec![splice])
    }
}

/// Where each line of a text starts, for many look-ups of line numbers.
pub struct LineStarts(Vec<usize>);

impl LineStarts {
    pub fn of(text: &str) -> Self {
        Self(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1).collect())
    }

    pub fn number(&self, offset: usize) -> usize {
        self.0.partition_point(|start| *start <= offset) + 1
    }
}

/// Applies splices that do not overlap.
pub fn splice(text: &str, splices: &[Splice]) -> String {
    let mut ordered: Vec<_> = splices.iter().collect();
    ordered.sort_by_key(|splice| (splice.range.start, splice.range.end));
    let (mut result, mut done) = (String::with_capacity(text.len()), 0);
    for Splice { range, text: new } in ordered {
        result.extend([&text[done.min(range.start)..range.start], new]);
        done = range.end;
    }
    result + &text[done..]
}

/// The text with a line feed for each line end, as Python reads a file. It is not for writing back.
pub fn with_line_feeds(text: String) -> String {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// Where a line first ends in a carriage return alone. Edits of whole lines do not see such an end.
pub fn lone_carriage_return(text: &str) -> Option<usize> {
    text.match_indices('\r').map(|(at, _)| at).find(|at| !text[at + 1..].starts_with('\n'))
}

/// What to do about an edit that failed: `usual`, unless the line ends are the cause.
pub fn help_for_failed_edit<'a>(text: &str, usual: &'a str) -> &'a str {
    let line_ends =
        "some lines end in a carriage return alone: save the file with LF or CRLF line ends";
    lone_carriage_return(text).map_or(usual, |_| line_ends)
}

/// The line end that a text uses.
pub fn line_ending(text: &str) -> &'static str {
    if text.find('\n').is_some_and(|end| text[..end].ends_with('\r')) { "\r\n" } else { "\n" }
}

pub fn line_number(text: &str, offset: usize) -> usize {
    text.as_bytes()[..offset].iter().filter(|byte| **byte == b'\n').count() + 1
}

pub fn line_start(text: &str, offset: usize) -> usize {
    let first = if text.starts_with(BOM) { BOM.len_utf8().min(offset) } else { 0 };
    text[..offset].rfind('\n').map_or(first, |end| end + 1)
}

/// The start of the line after the one that holds `offset`.
pub fn next_line(text: &str, offset: usize) -> usize {
    text[offset..].find('\n').map_or(text.len(), |end| offset + end + 1)
}

/// The whole lines that `range` touches.
pub fn lines_of(text: &str, range: &Range<usize>) -> Range<usize> {
    let ends_a_line = range.end > range.start && text[..range.end].ends_with('\n');
    line_start(text, range.start)..if ends_a_line { range.end } else { next_line(text, range.end) }
}

/// The spaces and tabs that start the line of `offset`.
pub fn indentation(text: &str, offset: usize) -> &str {
    let line = &text[line_start(text, offset)..];
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The start of the `#` comment lines directly above the line at `start`, which belong to it.
pub fn above_comments(text: &str, mut start: usize) -> usize {
    while text[..start].ends_with('\n') {
        let previous = line_start(text, start - 1);
        if !text[previous..start].trim_start().starts_with('#') {
            break;
        }
        start = previous;
    }
    start
}

/// Removes item `index` of a bracketed, comma-separated list, as YAML and TOML have them.
pub fn remove_listed(text: &str, items: &[Range<usize>], index: usize) -> Splice {
    let item = &items[index];
    let after = &text[item.end..];
    let past_comma = after
        .trim_start_matches([' ', '\t'])
        .strip_prefix(',')
        .map(|rest| rest.trim_start_matches([' ', '\t']));
    let rest = past_comma.unwrap_or(after).trim_start_matches([' ', '\t']);
    if text[line_start(text, item.start)..item.start].trim().is_empty()
        && rest.starts_with(['\r', '\n', '#'])
    {
        return Splice::remove(lines_of(text, item));
    }
    let previous = index
        .checked_sub(1)
        .map(|index| items[index].end)
        .filter(|end| text[*end..item.start].trim_matches([' ', '\t']) == ",");
    match previous {
        Some(end) => Splice::remove(end..item.end),
        None => {
            Splice::remove(item.start..past_comma.map_or(item.end, |rest| text.len() - rest.len()))
        }
    }
}

/// Inserts `new` before item `index` of a bracketed list that has items, or after the last.
pub fn insert_listed(text: &str, items: &[Range<usize>], index: usize, new: &str) -> Vec<Splice> {
    let neighbour = &items[index.min(items.len() - 1)];
    let start = line_start(text, neighbour.start);
    let indent = &text[start..neighbour.start];
    let after = text[neighbour.end..].trim_start_matches([' ', '\t']);
    let has_own_line = indent.trim().is_empty()
        && after.trim_start_matches([',', ' ', '\t']).starts_with(['\r', '\n', '#']);
    let below = || next_line(text, neighbour.end);
    match (has_own_line, index < items.len()) {
        (true, true) => {
            vec![Splice::lines(text, above_comments(text, start), [format!("{indent}{new},")])]
        }
        (true, false) if after.starts_with(',') => {
            vec![Splice::lines(text, below(), [format!("{indent}{new},")])]
        }
        (true, false) => vec![
            Splice::insert(neighbour.end, ","),
            Splice::lines(text, below(), [format!("{indent}{new}")]),
        ],
        (false, true) => vec![Splice::insert(neighbour.start, format!("{new}, "))],
        (false, false) => vec![Splice::insert(neighbour.end, format!(", {new}"))],
    }
}

pub fn is_sorted(names: &[Option<String>]) -> bool {
    names.iter().flatten().count() > 1 && names.iter().flatten().is_sorted()
}

/// Where `new` keeps a sorted list sorted; the end, if the list is not. `None` sorts nowhere.
pub fn sorted_place(names: &[Option<String>], new: &str) -> usize {
    let is_sorted = is_sorted(names);
    names
        .iter()
        .position(|name| is_sorted && name.as_deref().is_some_and(|name| name > new))
        .unwrap_or(names.len())
}

/// As `sorted_place`, for a list in which a few names may be out of order.
pub fn nearly_sorted_place(names: &[Option<String>], new: &str) -> usize {
    let out_of_order = names.windows(2).filter(|pair| pair[0] > pair[1]).count();
    if names.len() < 2 || out_of_order * 5 >= names.len() {
        return names.len();
    }
    let is_before = |name: &Option<String>| name.as_deref() < Some(new);
    let misplaced = |place: &usize| {
        let (above, below) = names.split_at(*place);
        above.iter().filter(|name| !is_before(name)).count()
            + below.iter().filter(|name| is_before(name)).count()
    };
    (0..=names.len()).min_by_key(misplaced).unwrap_or(0)
}

/// Whether `text` fits a shell pattern of `*`, `?` and `[...]`, as Python's `fnmatch` has it.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    if !pattern.contains(['*', '?', '[']) {
        return pattern == text;
    }
    // To the glob crate, `**` is about folders.
    let mut single_stars: Vec<char> = pattern.chars().collect();
    single_stars.dedup_by(|next, kept| *next == '*' && *kept == '*');
    glob::Pattern::new(&String::from_iter(single_stars))
        .map_or(pattern == text, |pattern| pattern.matches(text))
}

/// The identifiers and numbers in a text.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// Where a text holds numbers such as `12` or `12.9.1`, each taken whole.
pub fn numbers_in(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let start = from + text[from..].find(|c: char| c.is_ascii_digit())?;
        let rest = &text[start..];
        let length = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
        from = start + length;
        Some(start..start + rest[..length].trim_end_matches('.').len())
    })
}

/// Where the `#` comment of a line starts, as YAML, TOML, Python and the shell read it.
pub fn comment_start(line: &str) -> Option<usize> {
    let is_outside_quotes =
        |head: &str| ['"', '\''].iter().all(|quote| head.matches(*quote).count().is_multiple_of(2));
    let starts = line.match_indices('#').map(|(at, _)| at);
    starts.into_iter().find(|at| {
        let head = line[..*at].trim_start_matches(BOM);
        (head.is_empty() || head.ends_with([' ', '\t'])) && is_outside_quotes(head)
    })
}

/// Each row as a line that ends in a line break, with its cells in columns two spaces apart.
pub fn in_columns<Cell: AsRef<str>>(rows: &[impl AsRef<[Cell]>]) -> Vec<String> {
    let mut widths = Vec::new();
    for (column, cell) in rows.iter().flat_map(|row| row.as_ref().iter().enumerate()) {
        widths.resize(widths.len().max(column + 1), 0);
        widths[column] = widths[column].max(cell.as_ref().chars().count());
    }
    let line = |cells: &[Cell]| {
        let padded =
            cells.iter().zip(&widths).map(|(cell, width)| format!("{:width$}  ", cell.as_ref()));
        format!("{}\n", padded.collect::<String>().trim_end())
    };
    rows.iter().map(|row| line(row.as_ref())).collect()
}
