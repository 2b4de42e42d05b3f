//! Versions and branches outside the lists of requirements: wherever `elsewhere` points.

use std::collections::HashSet;
use std::ops::Range;

use base::text::{LineStarts, Splice, splice};
use fleet::model::{Mention, Mentioned};
use indexmap::{IndexMap, IndexSet};

use super::{Action, Comparison, Drift, Found, Stage, Subject, Work};

const LEAVE_OUT: &str = "name it under the entry's `except`";

/// The plain text that a file pattern starts and ends with.
fn fixed_ends(pattern: &str) -> (&str, &str) {
    let start = &pattern[..pattern.find(['*', '?', '[']).unwrap_or(pattern.len())];
    let end = &pattern[pattern.rfind(['*', '?', ']']).map_or(0, |at| at + 1)..];
    (start, end.trim_start_matches('/'))
}

impl Comparison<'_> {
    pub(super) fn mentions(&self, found: &mut Found) {
        let (in_paths, in_texts): (Vec<_>, Vec<_>) =
            self.fleet.mentions_for(self.repo).partition(|mention| mention.is_in_path);
        let (mut taken, mut moves) = (HashSet::new(), Found::default());
        for (path, mentions) in self.files_of(&in_paths) {
            self.in_path(&path, &mentions, &mut taken, &mut moves);
        }
        for (path, mut mentions) in self.files_of(&in_texts) {
            // A file that cannot move to its new toolkit's folder stays a file of the old one.
            if moves.drifts.iter().any(|drift| drift.path == path && drift.stage().is_none()) {
                mentions.retain(|mention| mention.version != Mentioned::Cuda);
            }
            if !mentions.is_empty() {
                self.in_text(&path, &mentions, found);
            }
        }
        found.drifts.extend(moves.drifts);
        found.reached.extend(moves.reached);
    }

    /// Each place of a mention in `text`, with what should stand there in this checkout.
    pub fn wanted_in(&self, mention: &Mention, text: &str) -> Vec<(Range<usize>, String)> {
        self.fleet.wanted_in((self.repo, self.release()), mention, text)
    }

    /// Each file that some of `mentions` are for. A symlink's text is that of the file behind it.
    fn files_of<'m>(&self, mentions: &[&'m Mention]) -> IndexMap<String, Vec<&'m Mention>> {
        let mut files: IndexMap<_, Vec<_>> = IndexMap::new();
        if mentions.is_empty() {
            return files;
        }
        // Most paths are ruled out by how a pattern starts or ends, which is much quicker to check.
        let patterns = mentions.iter().flat_map(|mention| &mention.files);
        let ends: IndexSet<_> = patterns.map(|pattern| fixed_ends(pattern.as_str())).collect();
        let may_match = |path: &str| {
            ends.iter().any(|(start, end)| path.starts_with(start) && path.ends_with(end))
        };
        let listed = self.tree.files();
        let links = self.tree.links().iter().map(|link| (&link.path, link.target.as_ref()));
        for (path, target) in
            listed.iter().map(|path| (path, None)).chain(links).filter(|(path, _)| may_match(path))
        {
            for mention in mentions.iter().filter(|mention| mention.is_for(path)) {
                let real = target.filter(|_| !mention.is_in_path).unwrap_or(path);
                let here = files.entry(real.clone()).or_default();
                if !here.iter().any(|other| std::ptr::eq(*other, *mention)) {
                    here.push(*mention);
                }
            }
        }
        files
    }

    /// A file's text, or else why it cannot be changed.
    fn editable(&self, path: &str) -> Result<String, String> {
        match self.tree.read(path) {
            _ if self.tree.links().iter().any(|link| link.path == path) => {
                Err("it is a symlink".to_owned())
            }
            Ok(Some(text)) if !text.contains('\0') => Ok(text),
            Ok(_) => Err("it is a binary file".to_owned()),
            Err(fault) => Err(fault.message.clone()),
        }
    }

    /// Whether a search would see all of a file's text.
    fn is_searchable(&self, path: &str) -> bool {
        let is_utf16 =
            |bytes: &[u8]| bytes.starts_with(&[0xff, 0xfe]) || bytes.starts_with(&[0xfe, 0xff]);
        self.tree.bytes(path).is_ok_and(|bytes| {
            bytes.is_none_or(|bytes| {
                !is_utf16(&bytes) && bytes.len() as u64 <= base::tree::MAX_FILE_BYTES
            })
        })
    }

    fn in_text(&self, path: &str, mentions: &[&Mention], found: &mut Found) {
        let (text, obstacle) = match self.editable(path) {
            Ok(text) => (text, None),
            Err(why) if self.is_searchable(path) => {
                (self.tree.scan(path).unwrap_or_default(), Some(why))
            }
            Err(why) => {
                let message =
                    format!("`elsewhere` names this file, and it cannot be searched: {why}");
                let drift =
                    Drift::new(Subject::Mention, path, None, message).because(mentions[0].at);
                return found
                    .drifts
                    .push(drift.step(format!("keep it up to date by hand, and {LEAVE_OUT}")));
            }
        };
        let lines = std::cell::LazyCell::new(|| LineStarts::of(&text));
        let mut places: IndexMap<_, Vec<_>> = IndexMap::new();
        for mention in mentions {
            for (range, wanted) in self.wanted_in(mention, &text) {
                found.reached.insert(mention.at);
                places.entry(range.start).or_default().push((mention, range, wanted));
            }
        }
        let claims = places.values().flatten();
        let majors: HashSet<_> = claims
            .filter_map(|(mention, range, _)| mention.cuda_major_of(&text[range.clone()]))
            .collect();
        for claims in places.into_values() {
            let Some((mention, range, wanted)) =
                claims.iter().find(|(_, range, wanted)| text[range.clone()] != *wanted)
            else {
                continue;
            };
            let written = &text[range.clone()];
            let shown = format!("{}{written}{}", mention.before, mention.after);
            let message = format!("`{}` should have {wanted}", shown.trim());
            let drift = Drift::new(Subject::Mention, path, lines.number(range.start), message)
                .because(mention.at);
            let rival = claims
                .iter()
                .find(|(_, other_range, other)| other_range == range && other != wanted);
            // Beside another major, a dropped one is an item of a list, and would become its twin.
            let dropped = mention
                .cuda_major_of(written)
                .filter(|major| majors.len() > 1 && mention.cuda_major_of(wanted) != Some(*major));
            found.drifts.push(match (rival, &obstacle, dropped) {
                (_, _, Some(major)) => {
                    let message = format!(
                        "`{}` is for CUDA {major}, which the manifest does not build with",
                        shown.trim()
                    );
                    let help = format!("remove what is there for that version, or {LEAVE_OUT}");
                    Drift { message, ..drift }.step(help)
                }
                (Some((rival, _, other)), ..) => drift.step(format!(
                    "`{}` under `elsewhere` wants {other} here: make one of the two texts longer, \
                     or {LEAVE_OUT}",
                    rival.text.escape_debug()
                )),
                (None, Some(why), _) => {
                    drift.step(format!("change it by hand, since {why}; or {LEAVE_OUT}"))
                }
                (None, None, None) => {
                    let splice = Splice { range: range.clone(), text: wanted.clone() };
                    let phrase = format!("{written} becomes {wanted}");
                    drift.edited(Stage::Replace, phrase, Ok(splice.into()))
                }
            });
        }
    }

    /// `taken` holds the paths that other files are to move to.
    fn in_path(
        &self,
        path: &str,
        mentions: &[&Mention],
        taken: &mut HashSet<String>,
        found: &mut Found,
    ) {
        let mut splices = IndexSet::new();
        for mention in mentions {
            for (range, text) in self.wanted_in(mention, path) {
                found.reached.insert(mention.at);
                splices.insert(Splice { range, text });
            }
        }
        let new = splice(path, &Vec::from_iter(splices));
        if new == path {
            return;
        }
        let drift = Drift::new(Subject::Mention, path, None, format!("this file belongs at {new}"))
            .because(mentions[0].at);
        let is_free = !self.tree.has(&new) && taken.insert(new.clone());
        found.drifts.push(match self.editable(path) {
            _ if !is_free => drift.step(format!(
                "there is such a file already: remove one of the two, or {LEAVE_OUT}"
            )),
            Err(why) => drift.step(format!("move it by hand, since {why}")),
            Ok(_) => {
                let action = Action { path: path.to_owned(), work: Work::Move(new), share: None };
                drift.fixed_by(Stage::Tidy, format!("moved from {path}"), vec![action])
            }
        });
    }
}
