//! The rest of a file, as plain text: its comments, and the lines that nothing was asked of.

use std::collections::{HashMap, HashSet};

use similar::{DiffTag, TextDiff};

use base::text::{LineStarts, comment_start, words};

use super::{Asked, Excess};
use crate::drift::Remedy;
use crate::drift::{Drift, Expected, Stage, Subject};
use crate::patch::Patched;

/// The most that a drift's edit does to the lines of a file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Extent {
    InPlace,
    Adds,
    Removes,
}

fn extent(drift: &Drift) -> Extent {
    match drift.subject {
        Subject::Release | Subject::Mention => Extent::InPlace,
        Subject::Spec { .. }
            if drift.is_within_lines() && drift.stage() == Some(Stage::Replace) =>
        {
            Extent::InPlace
        }
        Subject::Product => Extent::Adds,
        Subject::Missing { .. } if drift.only_inserts() => Extent::Adds,
        _ => Extent::Removes,
    }
}

pub(super) fn excess(patched: &Patched<'_>, expected: &[Expected<'_>]) -> Option<Excess> {
    patched.draft.files.iter().find_map(|(path, edited)| {
        let asked = Asked::in_file(patched, path);
        let before = edited.before.as_deref()?;
        let file = File {
            before,
            after: &edited.after,
            open_lines: open_lines(&asked, path, before, expected),
            ignored_words: exchanged_words(&asked),
            ignores_numbers: asked.any(|subject| {
                matches!(
                    subject,
                    Subject::Release | Subject::Mention | Subject::Cuda | Subject::Python
                )
            }),
        };
        let extent = asked.0.iter().map(|drift| extent(drift)).max()?;
        let what = file.lost_comment(extent).or_else(|| match extent {
            Extent::InPlace => file.changed_line(),
            Extent::Adds => file.lost_word(),
            Extent::Removes => None,
        })?;
        Some(Excess { path: path.clone(), what })
    })
}

fn exchanged_words<'a>(asked: &Asked<'a>) -> HashSet<&'a str> {
    let mentions =
        asked.0.iter().filter(|drift| drift.subject == Subject::Mention && drift.line.is_some());
    let phrases = mentions.filter_map(|drift| match &drift.remedy {
        Remedy::Edit { phrase, .. } => phrase.split_once(" becomes "),
        Remedy::Tell(..) => None,
    });
    phrases.flat_map(|(old, new)| words(old).chain(words(new))).collect()
}

/// The lines that hold the spec of a dependency that was asked for.
fn open_lines(
    asked: &Asked<'_>,
    path: &str,
    text: &str,
    expected: &[Expected<'_>],
) -> HashSet<usize> {
    let starts = LineStarts::of(text);
    let identities: HashSet<_> = asked
        .0
        .iter()
        .filter_map(|drift| match &drift.subject {
            Subject::Spec { identity, .. } => Some(identity),
            _ => None,
        })
        .collect();
    let sites = expected
        .iter()
        .map(|expected| expected.site)
        .filter(|site| identities.contains(&site.identity));
    let slots = sites.filter_map(|site| site.slot.as_ref().ok()).filter(|slot| slot.path == path);
    slots.flat_map(|slot| starts.number(slot.range.start)..=starts.number(slot.range.end)).collect()
}

struct File<'a> {
    before: &'a str,
    after: &'a str,
    open_lines: HashSet<usize>,
    /// Whether a version may have changed on any line.
    ignores_numbers: bool,
    /// The words of the branches that have been exchanged.
    ignored_words: HashSet<&'a str>,
}

impl File<'_> {
    fn words<'t>(&'t self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let is_number =
            |word: &str| self.ignores_numbers && word.contains(|c: char| c.is_ascii_digit());
        words(text).filter(move |word| !is_number(word) && !self.ignored_words.contains(word))
    }

    /// A comment may go only together with lines that go.
    fn lost_comment(&self, extent: Extent) -> Option<String> {
        let comment = |line: &str| {
            Some(self.words(&line[comment_start(line)?..]).collect::<Vec<_>>().join(" "))
        };
        let is_code =
            |line: &&&str| !line[..comment_start(line).unwrap_or(line.len())].trim().is_empty();
        let [old, new] = [self.before, self.after].map(|text| text.lines().collect::<Vec<_>>());
        if extent == Extent::InPlace && old.len() == new.len() {
            let is_lost = |index: &usize| {
                let (old, new) = (old[*index], new[*index]);
                old != new && !old.trim_end().ends_with(']') && comment(old) != comment(new)
            };
            return (0..old.len())
                .find(is_lost)
                .map(|index| format!("remove the comment on line {}", index + 1));
        }
        let diff = TextDiff::from_slices(&old, &new);
        let changes: Vec<_> = diff.ops().iter().filter(|op| op.tag() != DiffTag::Equal).collect();
        let mut gained: HashMap<_, usize> = HashMap::new();
        for text in
            changes.iter().flat_map(|op| &new[op.new_range()]).filter_map(|line| comment(line))
        {
            *gained.entry(text).or_default() += 1;
        }
        // A diff may cut a removed block in pieces, where some of its lines recur.
        let loses_code_near = |line: usize| {
            let near = changes
                .iter()
                .filter(|op| op.old_range().start <= line + 3 && line <= op.old_range().end + 3);
            near.into_iter().any(|op| {
                old[op.old_range()].iter().filter(is_code).count()
                    > new[op.new_range()].iter().filter(is_code).count()
            })
        };
        let is_entry_gone = |line: usize| {
            let code = &old[line][..comment_start(old[line]).unwrap_or(0)];
            let mut written =
                changes.iter().flat_map(|op| &new[op.new_range()]).flat_map(|line| words(line));
            words(code).next().is_some_and(|name| !written.any(|word| word == name))
        };
        changes.iter().flat_map(|op| op.old_range()).find_map(|index| {
            // A selector of conda-build is a condition, which the check of the entries covers.
            let own = comment(old[index])
                .filter(|text| !text.is_empty() && !old[index].trim_end().ends_with(']'))?;
            if extent == Extent::Removes && (loses_code_near(index) || is_entry_gone(index)) {
                return None;
            }
            let is_kept = gained
                .iter_mut()
                .find(|(text, left)| **left > 0 && text.contains(&own))
                .map(|(_, left)| *left -= 1)
                .is_some();
            (!is_kept).then(|| format!("remove the comment on line {}", index + 1))
        })
    }

    fn changed_line(&self) -> Option<String> {
        let [old, new] =
            [self.before, self.after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        if old.len() != new.len() {
            return Some("add or remove lines".to_owned());
        }
        let frame = |line: &str| (line.len() - line.trim_start().len(), line.ends_with("\r\n"));
        let is_changed = |index: &usize| {
            let (old, new) = (old[*index], new[*index]);
            let may_differ = self.open_lines.contains(&(index + 1))
                || self.ignores_numbers && self.words(old).eq(self.words(new));
            old != new && (!may_differ || frame(old) != frame(new))
        };
        (0..old.len()).find(is_changed).map(|index| format!("change line {}", index + 1))
    }

    /// Where lines were only added, the old words are all still there, in their order.
    fn lost_word(&self) -> Option<String> {
        let mut new = self.words(self.after);
        let mut closed =
            (1..).zip(self.before.lines()).filter(|(number, _)| !self.open_lines.contains(number));
        // `null` is an empty list, and goes when the list gets an entry.
        let (number, _) = closed.find(|(_, line)| {
            !self.words(line).all(|word| word == "null" || new.any(|other| other == word))
        })?;
        Some(format!("change line {number}, or one above it"))
    }
}
