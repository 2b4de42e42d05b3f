//! The files and lines that say how things are now. History, data and generated text do not.

use aho_corasick::AhoCorasick;

use base::packaging::header;
use base::path::name_of;
use base::text::{comment_start, line_start, next_line, words};
use base::tree::Tree;
use formats::pyproject::GENERATOR;

/// A larger file is data, and so is a longer line.
const MOST_BYTES: usize = 1 << 20;
const LONGEST_LINE: usize = 2000;
/// A file or folder whose name starts so, without `-`, `_` and `.`, tells of earlier releases.
const HISTORY: [&str; 8] = [
    "changelog",
    "changes",
    "history",
    "news",
    "releasenotes",
    "releases",
    "whatsnew",
    "cisupport",
];
const DATA_ENDINGS: [&str; 22] = [
    "lock", "patch", "diff", "log", "csv", "tsv", "mtx", "svg", "png", "jpg", "gif", "pdf", "gz",
    "zip", "npy", "npz", "parquet", "orc", "avro", "pkl", "tif", "bin",
];
const PROSE_ENDINGS: [&str; 4] = ["md", "rst", "ipynb", "html"];
/// A line with one of these words tells when something happened.
const PAST: [&str; 12] = [
    "deprecated",
    "deprecation",
    "since",
    "added",
    "removed",
    "introduced",
    "dropped",
    "prior",
    "versionadded",
    "versionchanged",
    "formerly",
    "previously",
];

pub struct Line<'a> {
    pub path: &'a str,
    pub number: usize,
    /// Without its comment. Empty if the line tells of the past.
    pub text: &'a str,
    pub whole: &'a str,
    /// The file up to this line.
    pub above: &'a str,
}

impl<'a> Line<'a> {
    /// What follows the last dot in its file's name.
    pub fn file_ending(&self) -> &str {
        ending(self.path)
    }

    /// For an item of a list that has one on each line, the line that starts the list.
    pub fn list_head(&self) -> Option<&'a str> {
        let is_item = |line: &str| {
            let item = line.trim_start();
            item.starts_with(['-', '"', '\'']) && !item.contains([':', '='])
                || item.starts_with('#')
        };
        self.above.lines().rev().take(20).find(|line| !is_item(line)).filter(|_| is_item(self.text))
    }
}

fn ending(path: &str) -> &str {
    name_of(path).rsplit_once('.').map_or("", |(_, ending)| ending)
}

fn is_searched(path: &str) -> bool {
    let is_history = |part: &str| {
        let stem = part.trim_start_matches('.').split('.').next().unwrap_or(part);
        let plain = stem.to_ascii_lowercase().replace(['-', '_'], "");
        HISTORY.contains(&plain.as_str()) || plain.starts_with(HISTORY[0])
    };
    let is_lock = name_of(path).split(['-', '.']).any(|word| ["lock", "pylock"].contains(&word));
    !DATA_ENDINGS.contains(&ending(path)) && !is_lock && !path.split('/').any(is_history)
}

/// Calls `visit` for each line that has one of the `needles`, in any case.
pub fn search(tree: &dyn Tree, needles: &[String], mut visit: impl FnMut(&Line<'_>)) {
    let finder = AhoCorasick::builder().ascii_case_insensitive(true).build(needles);
    let Some(finder) = finder.ok().filter(|_| !needles.is_empty()) else { return };
    for path in tree.files().iter().filter(|path| is_searched(path)) {
        let Some(text) = tree.scan(path).filter(|text| text.len() <= MOST_BYTES) else { continue };
        let mut hits = finder.find_iter(&text).peekable();
        if hits.peek().is_none() || text.contains('\0') || header::is_machine_written(&text) {
            continue;
        }
        let (mut number, mut start, mut end) = (1, 0, 0);
        for hit in hits {
            if hit.start() < end {
                continue;
            }
            let previous = std::mem::replace(&mut start, line_start(&text, hit.start()));
            number += text[previous..start].matches('\n').count();
            end = next_line(&text, hit.start());
            let whole = text[start..end].trim_end();
            if let Some(own) =
                current_part(path, whole).filter(|_| !is_in_generated_array(path, &text[start..]))
            {
                visit(&Line { path, number, text: own, whole, above: &text[..start] });
            }
        }
    }
}

/// The part of a line that is neither a comment nor about the past. `None` for a line of data.
fn current_part<'t>(path: &str, line: &'t str) -> Option<&'t str> {
    let ending = ending(path);
    // The rest of a notebook is code and what that printed once.
    let is_printed =
        ending == "ipynb" && (!line.contains("install ") || line.contains("Requirement already"));
    if line.len() > LONGEST_LINE || is_printed {
        return None;
    }
    let slashes = line
        .match_indices("//")
        .map(|(at, _)| at)
        .find(|at| *at == 0 || line[..*at].ends_with(' '));
    let comment = match comment_start(line).into_iter().chain(slashes).min() {
        _ if PROSE_ENDINGS.contains(&ending) => None,
        _ if line.trim_start().starts_with("* ") || line.trim_start().starts_with("/*") => Some(0),
        // A script may list its requirements in comments, in quotes.
        Some(at) if ending == "py" && line[at..].contains('"') && line[..at].is_empty() => None,
        start => start,
    };
    let code = line[..comment.unwrap_or(line.len())].trim_end();
    Some(if tells_of_the_past(code) { "" } else { code })
}

pub fn tells_of_the_past(line: &str) -> bool {
    words(line).any(|word| PAST.iter().any(|past| past.eq_ignore_ascii_case(word)))
}

/// Whether the first line of `rest` is in an array that the generator will write anew.
fn is_in_generated_array(path: &str, rest: &str) -> bool {
    let last = || rest.lines().find(|line| !line.starts_with([' ', '\t']));
    ending(path) == "toml" && last().is_some_and(|line| line.contains(GENERATOR))
}
