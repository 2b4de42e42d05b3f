//! Versions outside the lists of requirements: wherever `elsewhere` points.

use indexmap::IndexSet;

use base::condition::{Arch, Cell, CudaVersion};
use base::finding::{Finding, list};
use base::packaging::Release;
use base::requirement::names::identity;
use base::requirement::{Format, range};
use base::rules::checkout::OLD_RELEASE;
use base::text::{LineStarts, Splice, numbers_in};
use base::tree::Tree;
use fleet::model::{Mentioned, Version, choose};

use super::{Comparison, Drift, Found, Stage, Subject};

/// The plain text that a file pattern starts and ends with.
fn fixed_ends(pattern: &str) -> (&str, &str) {
    let start = &pattern[..pattern.find(['*', '?', '[']).unwrap_or(pattern.len())];
    let end = &pattern[pattern.rfind(['*', '?', ']']).map_or(0, |at| at + 1)..];
    (start, end.trim_start_matches('/'))
}

impl Comparison<'_> {
    pub(super) fn mentions(&self, found: &mut Found) {
        let mentions: Vec<_> = self.fleet.mentions.iter().chain(&self.repo.mentions).collect();
        if mentions.is_empty() {
            return;
        }
        // Most paths are ruled out by how a pattern starts or ends, which is much quicker to check.
        let patterns = mentions.iter().flat_map(|mention| &mention.files);
        let ends: IndexSet<_> = patterns.map(|pattern| fixed_ends(pattern.as_str())).collect();
        for path in self.tree.files().iter().filter(|path| {
            ends.iter().any(|(start, end)| path.starts_with(start) && path.ends_with(end))
        }) {
            let here: Vec<_> = mentions.iter().filter(|mention| mention.is_for(path)).collect();
            let Some(text) = here.first().and_then(|_| self.tree.scan(path)) else { continue };
            for mention in here {
                for range in mention.places(&text) {
                    let written = &text[range.clone()];
                    let Some(wanted) = self.mentioned(&mention.version, written) else { continue };
                    found.reached.insert(mention.at);
                    if wanted != written {
                        let message = format!(
                            "`{}{written}{}` should have {wanted}",
                            mention.before, mention.after
                        );
                        let drift = Drift::new(
                            Subject::Mention,
                            path,
                            LineStarts::of(&text).number(range.start),
                            message,
                        )
                        .because(mention.at);
                        found.drifts.push(match self.tree.read(path) {
                            Ok(_) => drift.edited(
                                Stage::Replace,
                                format!("{written} becomes {wanted}"),
                                Ok(Splice { range, text: wanted }.into()),
                            ),
                            Err(_) => drift.step("change it by hand, since the file is not UTF-8"),
                        });
                    }
                }
            }
        }
    }

    /// What should stand in the place of `written`. `None` if that is no such version.
    fn mentioned(&self, version: &Mentioned, written: &str) -> Option<String> {
        let repo = self.repo;
        let newest = repo.toolkits[repo.toolkits.len() - 1];
        let has_dot = written.contains('.');
        Some(match version {
            Mentioned::Release { of_other, is_padded } => {
                Release::parse(written)?;
                of_other.as_ref().unwrap_or(self.release()).in_place_of(written, *is_padded)
            }
            Mentioned::Cuda => {
                let old = CudaVersion::parse(written).filter(|_| has_dot)?;
                let new = repo
                    .toolkits
                    .iter()
                    .rfind(|toolkit| toolkit.major == old.major)
                    .unwrap_or(&newest);
                let patch = if written.matches('.').count() > 1 { ".0" } else { "" };
                if repo.toolkits.contains(&old) {
                    written.to_owned()
                } else {
                    format!("{new}{patch}")
                }
            }
            Mentioned::OldestPythonTag if !has_dot => repo.oldest_python().tag(),
            Mentioned::OldestPython if has_dot => repo.oldest_python().to_string(),
            Mentioned::NewestPython if has_dot => repo.newest_python().to_string(),
            Mentioned::Floor(name) => {
                let pins = self.fleet.pins_for(Some(repo), Format::Conda, name, &identity(name));
                let Some(choices) = pins
                    .iter()
                    .find_map(|pin| pin.choices.conda.as_ref().or(pin.choices.wheel.as_ref()))
                else {
                    let floor =
                        pins.iter().find_map(|pin| pin.amendment.as_ref()?.within.floor())?;
                    let is_below = range::version(written) < range::version(floor);
                    return Some(if is_below { floor } else { written }.to_owned());
                };
                let Version::Spec(spec) =
                    choose(choices, Cell { cuda: newest, arch: Arch::X86_64 })?
                else {
                    return None;
                };
                let floor = spec.filled(newest).floor()?.to_owned();
                if range::version(&floor) == range::version(written) {
                    written.to_owned()
                } else {
                    floor
                }
            }
            _ => return None,
        })
    }
}

/// A note for each file that still mentions a release which edits have just moved on from.
pub fn stale_release_notes(tree: &dyn Tree, old: &[Release]) -> Vec<Finding> {
    const PROSE: [&str; 5] = [".md", ".rst", ".ipynb", ".svg", ".csv"];
    let spellings: Vec<_> =
        old.iter().flat_map(|release| [release.to_string(), release.unpadded()]).collect();
    let mut notes = Vec::new();
    for path in tree.files().iter().filter(|path| !PROSE.iter().any(|end| path.ends_with(end))) {
        let Some(text) = tree
            .scan(path)
            .filter(|text| !text.contains('\0') && spellings.iter().any(|old| text.contains(old)))
        else {
            continue;
        };
        if text
            .lines()
            .take(2)
            .any(|line| line.contains("generated by `rapids-dependency-file-generator`"))
        {
            continue;
        }
        let text = without_generated_arrays(path, &text);
        let is_release = |line: &str, range: std::ops::Range<usize>| {
            let number = &line[range.clone()];
            let is_old = spellings.iter().any(|old| {
                number.strip_prefix(old).is_some_and(|rest| matches!(rest, "" | ".0" | ".00"))
            });
            // In code, a bare `0.52` is far more often a number than a release.
            let is_marked = line[..range.start]
                .ends_with(['=', ':', '-', '/', 'v', '@', '"', '\'', '>'])
                || number.matches('.').count() > 1
                || line.trim() == number;
            is_old
                && (is_marked || !number.starts_with("0."))
                && !line[..range.start].ends_with(" -")
        };
        let lines = text
            .lines()
            .enumerate()
            .filter(|(_, line)| numbers_in(line).any(|range| is_release(line, range)));
        let lines: Vec<_> = lines.map(|(index, _)| index + 1).collect();
        if let Some(first) = lines.first() {
            let message = format!(
                "this file still mentions the old release, on line {}",
                list(lines.iter().map(usize::to_string), 8)
            );
            notes.push(Finding::new(OLD_RELEASE, message).help("if it should follow the release, name it under `elsewhere` in the manifest").in_file(path, *first));
        }
    }
    notes
}

/// A file's text with the lines blanked that the generator will write anew.
fn without_generated_arrays(path: &str, text: &str) -> String {
    if !path.ends_with(".toml") {
        return text.to_owned();
    }
    let mut is_generated = false;
    let lines = text.lines().rev().map(|line| {
        is_generated = line.contains(formats::pyproject::GENERATOR)
            || is_generated && line.starts_with([' ', '\t']);
        if is_generated { "" } else { line }
    });
    lines.collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("\n")
}
