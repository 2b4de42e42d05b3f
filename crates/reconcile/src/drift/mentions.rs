//! Versions outside the lists of requirements: wherever `elsewhere` points.

use indexmap::IndexSet;

use base::condition::{Arch, Cell, CudaVersion};
use base::packaging::Release;
use base::requirement::names::identity;
use base::requirement::{Format, range};
use base::text::{LineStarts, Splice};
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
