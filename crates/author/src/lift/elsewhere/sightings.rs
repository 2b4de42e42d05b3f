//! Each place where a value stands, and whether it is to follow that value.

use std::collections::HashSet;
use std::ops::Range;

use base::packaging::{RELEASE_BRANCH, Release};
use base::path::name_of;
use base::text::numbers_in;
use fleet::model::Mentioned;
use reconcile::check::left_behind::{self, Line};

use super::values::{Kind, Values, called_workflow, is_branch_file};
use crate::lift::View;

/// In a program's source, a version is more often a comparison or an example than a setting.
const SOURCE_ENDINGS: [&str; 15] = [
    "ipynb", "py", "pyx", "pyi", "c", "h", "cc", "cpp", "hpp", "cu", "cuh", "java", "rs", "go",
    "js",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Follows,
    /// It is the value, and nothing shows whether it follows.
    Unsure,
    /// It may be another number that looks the same.
    Unrelated,
    Stays,
}

pub struct Sighting {
    pub path: String,
    pub line: String,
    /// Where the line starts in its file, and where the value stands in the line.
    pub line_start: usize,
    pub range: Range<usize>,
    pub mentioned: Mentioned,
    pub placeholder: String,
    pub verdict: Verdict,
}

struct Judge<'a> {
    view: &'a View<'a>,
    values: &'a Values<'a>,
    line: &'a Line<'a>,
    range: Range<usize>,
    kind: &'a Kind,
}

pub fn find(view: &View<'_>, values: &Values<'_>) -> Vec<Sighting> {
    let packaging: HashSet<_> = view.comparison.checkout.files().map(|file| file.path()).collect();
    let needles: Vec<_> = values.spellings.iter().map(|(text, _)| text.clone()).collect();
    let mut sightings = Vec::new();
    left_behind::search(view.source.tree, &needles, |line| {
        for (range, kind) in values_on(line.whole, values) {
            // The lists of a packaging file are kept in other ways. A linter's `py311` is not.
            if !packaging.contains(line.path) || line.whole[..range.start].ends_with("\"py") {
                sightings.push(Judge { view, values, line, range, kind }.sighting());
            }
        }
    });
    sightings
}

fn values_on<'v>(line: &str, values: &'v Values<'_>) -> Vec<(Range<usize>, &'v Kind)> {
    let mut found: Vec<(Range<usize>, _)> = Vec::new();
    let is_in_word = |c: char| c.is_alphanumeric() || "_-(".contains(c);
    for (spelling, kind) in &values.spellings {
        let ranges: Vec<_> = if *kind == Kind::Branch {
            let ranges = line.match_indices(spelling).map(|(at, _)| at..at + spelling.len());
            ranges
                .filter(|range| {
                    !line[..range.start].ends_with(is_in_word)
                        && !line[range.end..].starts_with(is_in_word)
                })
                .collect()
        } else {
            let is_it = |number: &str| {
                let patch = number.strip_prefix(spelling.as_str());
                patch.is_some_and(|patch| {
                    patch.is_empty() || spelling.contains('.') && patch.rfind('.') == Some(0)
                })
            };
            numbers_in(line).filter(|range| is_it(&line[range.clone()])).collect()
        };
        for range in ranges {
            if found.iter().all(|(taken, _)| !taken.contains(&range.start)) {
                found.push((range, kind));
            }
        }
    }
    found
}

impl Judge<'_> {
    fn written(&self) -> &str {
        &self.line.whole[self.range.clone()]
    }

    fn before(&self) -> &str {
        &self.line.whole[..self.range.start]
    }

    fn sighting(&self) -> Sighting {
        let (mentioned, _) = self.values.mentioned(self.kind, self.written(), None, true);
        let earlier = if self.may_be_it() { self.earlier(0) } else { Vec::new() };
        let repo = self.view.repo();
        let could_be = |old: &&String| {
            self.view
                .comparison
                .fleet
                .in_place_of((repo, self.view.comparison.release()), &mentioned, old)
                .is_some()
        };
        let moved_from = earlier.iter().find(could_be);
        let is_branch = *self.kind == Kind::Branch;
        let verdict = match moved_from {
            _ if is_branch && self.values.stays_on_main() => Verdict::Stays,
            _ if is_branch && self.calls_shared_workflow() => Verdict::Follows,
            _ if !is_branch && left_behind::tells_of_the_past(self.line.whole) => Verdict::Stays,
            _ if earlier.iter().any(|old| old == self.written()) => Verdict::Stays,
            _ if self.is_among_pythons()
                || self.is_in_file_name()
                || self.is_floor_of_something_else() =>
            {
                Verdict::Stays
            }
            Some(_) => Verdict::Follows,
            None => self.verdict_without_history(),
        };
        let series = self.series_of_branch(moved_from);
        let is_padded = verdict == Verdict::Stays || self.is_padded();
        let (mentioned, placeholder) =
            self.values.mentioned(self.kind, self.written(), series, is_padded);
        let (path, line) = (self.line.path.to_owned(), self.line.whole.to_owned());
        Sighting {
            path,
            line,
            line_start: self.line.above.len(),
            range: self.range.clone(),
            mentioned,
            placeholder,
            verdict,
        }
    }

    /// Rules out the many places that need no look at the history, such as `main` in a sentence.
    fn may_be_it(&self) -> bool {
        match self.kind {
            Kind::Branch if self.is_in_source() => self.before().ends_with(['/', '@']),
            Kind::Release(index) if !self.values.series[*index].release.is_calendar() => {
                !self.is_in_source() || self.before().ends_with(['"', '\''])
            }
            _ if !self.written().contains('.') && *self.kind != Kind::Branch => self.is_named(),
            _ => true,
        }
    }

    /// What stood in this place, so many changes before the last one.
    fn earlier(&self, changes: usize) -> Vec<String> {
        let Some(past) = self.values.pasts(self.kind).get(changes) else { return Vec::new() };
        let values =
            past.values_at(self.view.source.tree, self.line.path, self.line.whole, &self.range);
        let is_in_branch = *self.kind != Kind::Branch;
        values
            .iter()
            .map(|old| {
                old.strip_prefix(RELEASE_BRANCH).filter(|_| is_in_branch).unwrap_or(old).to_owned()
            })
            .collect()
    }

    fn is_in_source(&self) -> bool {
        SOURCE_ENDINGS.contains(&self.line.file_ending())
    }

    /// Whether the words before it say that it is a CUDA version or a Python.
    fn is_named(&self) -> bool {
        match self.kind {
            Kind::Cuda(toolkit) => {
                left_behind::is_cuda_at(self.line, self.range.clone())
                    || self.line.path.contains(&format!("cuda{toolkit}"))
                        && self.written() == toolkit
            }
            _ => left_behind::is_python_at(self.line, self.range.clone()),
        }
    }

    /// Whether it is a release in the name of one of the repo's files, such as a patch. That file stays.
    fn is_in_file_name(&self) -> bool {
        let is_in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let start = self.before().trim_end_matches(is_in_name).len();
        let name = self.line.whole[start..].split(|c| !is_in_name(c)).next().unwrap_or_default();
        matches!(self.kind, Kind::Release(_))
            && self.view.source.tree.files().iter().any(|path| name_of(path) == name)
    }

    /// Such as "gcc 13.3 or later".
    fn is_floor_of_something_else(&self) -> bool {
        matches!(self.kind, Kind::Cuda(_))
            && !self.is_named()
            && left_behind::is_floor_at(self.line, self.range.clone())
    }

    /// A list of Pythons gains and loses items, which no placeholder can say.
    fn is_among_pythons(&self) -> bool {
        let pythons = numbers_in(self.line.whole)
            .filter(|range| self.line.whole[range.clone()].starts_with("3."));
        matches!(self.kind, Kind::OldestPython | Kind::NewestPython) && pythons.count() > 2
    }

    fn verdict_without_history(&self) -> Verdict {
        let is_in_comment = self.range.start >= self.line.text.len();
        let is_alone = self.line.above.is_empty() && self.line.whole.trim() == self.written();
        let is_joined = self
            .before()
            .trim_end_matches('v')
            .ends_with([':', '=', '@', '-', '/', '"', '\'', '>', '_']);
        let is_setting = !is_in_comment
            && !self.is_in_source()
            && !left_behind::is_floor_at(self.line, self.range.clone());
        let (is_it, is_clear) = match self.kind {
            Kind::Release(index) => {
                let is_it = self.values.series[*index].release.is_calendar() && is_joined;
                let is_version_file = is_alone && self.line.path.ends_with("VERSION");
                (
                    is_it,
                    is_version_file || is_it && is_setting && numbers_in(self.before()).count() < 4,
                )
            }
            Kind::Branch => {
                let is_clear =
                    is_branch_file(self.line.path) || self.written().starts_with(RELEASE_BRANCH);
                (self.before().ends_with(['/', '@']), is_clear)
            }
            Kind::Cuda(_) => (
                self.is_named(),
                self.is_named() && is_setting && (is_joined || self.before().ends_with("cuda")),
            ),
            _ => (
                self.is_named(),
                self.is_named()
                    && self.before().ends_with("\"py")
                    && self.line.whole.contains("target"),
            ),
        };
        match () {
            () if is_clear => Verdict::Follows,
            () if is_it && !is_in_comment => Verdict::Unsure,
            () => Verdict::Unrelated,
        }
    }

    /// Whether the line calls a workflow of the repo's own organization, as far as that is known.
    fn calls_shared_workflow(&self) -> bool {
        let owner = |name: &str| name.split('/').next().map(str::to_lowercase);
        let own = self.view.repo().github.as_deref().and_then(owner);
        called_workflow(self.line.whole)
            .is_some_and(|(repo, _)| own.is_none() || own == owner(repo))
    }

    /// The series whose release a branch has or had, or else the one that its file is named for.
    fn series_of_branch(&self, earlier: Option<&String>) -> Option<usize> {
        let all = &self.values.series;
        let mut numbers = [self.written()]
            .into_iter()
            .chain(earlier.map(String::as_str))
            .filter_map(|name| name.strip_prefix(RELEASE_BRANCH));
        let shown = numbers.next().and_then(|number| {
            let distance = |index: &usize| {
                Release::parse(number)
                    .map(|own| own.numbers().1.abs_diff(all[*index].release.numbers().1))
            };
            (0..all.len())
                .filter(|index| all[*index].release.could_follow(number))
                .min_by_key(distance)
        });
        let stem = self.line.path.trim_end_matches("_BRANCH").to_lowercase();
        let named =
            || all.iter().position(|series| series.argument.strip_prefix(':') == Some(&stem));
        shown.or_else(named).or_else(|| all.iter().position(|series| series.release.is_calendar()))
    }

    /// Whether a release is spelt `26.08` here. Earlier ones show it where `26.10` does not.
    fn is_padded(&self) -> bool {
        let Kind::Release(index) = self.kind else { return true };
        if !self.values.series[*index].release.is_calendar() {
            return true;
        }
        let spellings = [self.written().to_owned()]
            .into_iter()
            .chain((0..3).flat_map(|changes| self.earlier(changes)));
        // pip, Cargo and the features of devcontainers all drop the zero.
        let drops_zero = self.before().ends_with("==")
            || name_of(self.line.path) == "Cargo.toml"
            || self.before().contains("/features/");
        spellings
            .filter_map(|text| Release::parse(&text)?.is_padded())
            .next()
            .unwrap_or(!drops_zero)
    }
}
