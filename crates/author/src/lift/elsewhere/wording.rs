//! The ways to name a place under `elsewhere`, the shortest first.

use base::packaging::MAIN_BRANCH;
use base::path::{folder_of, name_of};
use base::text::numbers_in;
use fleet::model::{Mention, Mentioned};

use super::sightings::Sighting;
use super::values::called_workflow;

/// How many words on each side of a value are tried.
const MOST_WORDS: usize = 4;

/// The texts that may name a sighting. None of them holds another value that moves.
pub fn texts(sighting: &Sighting) -> Vec<Mention> {
    let Sighting { line, range, .. } = sighting;
    let (head, tail) = (&line[..range.start], &line[range.end..]);
    let mention = |before: &str, after: &str| Mention {
        text: format!("{before}{{{}}}{after}", sighting.placeholder),
        ..Mention::new(before, sighting.mentioned.clone(), after)
    };
    if head.is_empty() && tail.is_empty() && sighting.line_start == 0 {
        return vec![mention("", ""), mention("\n", "\n")];
    }
    let mut texts = Vec::new();
    if let Some(((repo, _), at)) =
        called_workflow(line).zip(head.rfind('@')).filter(|_| !head.contains('#'))
    {
        texts.push(Mention { line: Some(repo.to_owned()), ..mention(&head[at..], "") });
    }
    // One word is too little beside `main`, which many other things are called.
    let fewest_words = if matches!(sighting.mentioned, Mentioned::Branch { .. }) { 2 } else { 1 };
    let (before, after) = (steady_end(head), steady_start(tail));
    let starts = word_starts(before).into_iter().rev().skip(fewest_words - 1).take(MOST_WORDS);
    let mut befores: Vec<_> =
        starts.map(|start| &before[start..]).filter(|text| letters(text) > 1).collect();
    befores.push(before.trim_start());
    befores.retain(|text| !text.ends_with('$'));
    let ends = word_starts(after).into_iter().skip(1).chain([after.len()]).take(MOST_WORDS);
    let afters: Vec<_> = [""].into_iter().chain(ends.map(|end| after[..end].trim_end())).collect();
    let pairs = afters.iter().flat_map(|after| befores.iter().map(move |before| (*before, *after)));
    let (worded, bare): (Vec<_>, Vec<_>) =
        pairs.partition(|(before, after)| letters(before) + letters(after) > 1);
    let bare = bare.into_iter().filter(|(before, after)| !before.is_empty() && !after.is_empty());
    texts.extend(worded.into_iter().chain(bare).map(|(before, after)| mention(before, after)));
    // A compiler's version looks like a toolkit's, so a text that says CUDA is safer.
    if sighting.mentioned == Mentioned::Cuda {
        texts.sort_by_key(|mention| !mention.before.to_lowercase().contains("cu"));
    }
    texts
}

fn letters(text: &str) -> usize {
    text.chars().filter(|c| c.is_alphabetic()).count()
}

/// Where the values, and the braces that would read as a placeholder, stand in a text.
fn unsteady(text: &str) -> impl Iterator<Item = std::ops::Range<usize>> {
    let numbers = numbers_in(text).filter(|range| range.len() > 2);
    let others = text
        .match_indices(MAIN_BRANCH)
        .chain(text.match_indices("{"))
        .map(|(at, found)| at..at + found.len());
    numbers.chain(others)
}

fn steady_end(text: &str) -> &str {
    &text[unsteady(text).map(|range| range.end).max().unwrap_or(0)..]
}

fn steady_start(text: &str) -> &str {
    &text[..unsteady(text).map(|range| range.start).min().unwrap_or(text.len())]
}

/// Where each word starts, with its opening quote or bracket. A hyphen or an underscore does not end one.
fn word_starts(text: &str) -> Vec<usize> {
    let is_in_word = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let is_start = |(at, c): &(usize, char)| {
        c.is_alphabetic() && !text[..*at].trim_end_matches(['-', '_']).ends_with(is_in_word)
    };
    let starts = text.char_indices().filter(is_start).map(|(at, _)| at);
    starts.map(|at| at - usize::from(text[..at].ends_with(['"', '<']))).collect()
}

/// The patterns that may name a file. Workflows and containers come and go, so all of a kind are tried first.
pub fn patterns(path: &str) -> Vec<String> {
    let (folder, name) = (folder_of(path), name_of(path));
    let is_numbered = |part: &str| numbers_in(part).any(|range| range.len() > 2);
    let parts = path
        .split('/')
        .map(|part| if is_numbered(part) { "*".to_owned() } else { glob::Pattern::escape(part) });
    let own = parts.collect::<Vec<_>>().join("/");
    let of_its_kind =
        name.rsplit_once('.').filter(|_| folder.starts_with('.') && !is_numbered(folder));
    let of_its_kind =
        of_its_kind.map(|(_, ending)| format!("{}/*.{ending}", glob::Pattern::escape(folder)));
    of_its_kind.into_iter().chain([own]).collect()
}
