//! An old release, CUDA version or Python on a line. The words near a number tell it from one that
//! only looks alike.

use std::ops::Range;

use base::condition::{CudaVersion, PythonVersion};
use base::packaging::Release;
use base::text::{numbers_in, words};

use super::Stale;
use super::files::Line;
use super::moves::{MovedRelease, Moves};

/// Texts of which every line with an old version holds one.
pub fn needles(moves: &Moves) -> Vec<String> {
    let releases =
        moves.releases.iter().flat_map(|moved| [moved.old.to_string(), moved.old.unpadded()]);
    let minors = moves
        .cuda_minors
        .iter()
        .flat_map(|(minor, _)| [minor.to_string(), format!("{}{}", minor.major, minor.minor)]);
    let majors = moves.cuda_majors.iter().map(u32::to_string);
    let pythons = moves
        .pythons
        .iter()
        .chain(&moves.newest_python)
        .flat_map(|python| [python.to_string(), python.tag()]);
    releases.chain(minors).chain(majors).chain(pythons).collect()
}

/// A number, with the text around it in lower case.
struct Number<'a> {
    before: &'a str,
    text: &'a str,
    after: &'a str,
    /// The line that starts its list, if it is alone on its own.
    list_head: &'a str,
}

pub fn stale(line: &Line<'_>, moves: &Moves, is_packaging_file: bool) -> Vec<Stale> {
    let text = line.text.to_ascii_lowercase();
    let list_head = line.list_head().unwrap_or_default().to_ascii_lowercase();
    let judge = |range: Range<usize>| {
        let (before, after) = (&text[..range.start], &text[range.end..]);
        let number = Number { before, text: &text[range], after, list_head: &list_head };
        let release = moves.releases.iter().find(|moved| number.is_release(moved));
        let release = release.map(|moved| Stale::Release(format!("release {}", moved.old)));
        let cuda = || {
            number.cuda().filter(|(major, minor)| {
                number.is_old_cuda(moves, (*major, *minor), is_packaging_file)
            })
        };
        let cuda = || {
            cuda().map(|(major, minor)| {
                match minor.filter(|_| !moves.cuda_majors.contains(&major)) {
                    Some(minor) => format!("CUDA {major}.{minor}"),
                    None => format!("CUDA {major}"),
                }
            })
        };
        // A list of the supported Pythons lacks the new one, if it ends with the one before.
        let ends_a_list = |python: &PythonVersion| {
            let previous =
                PythonVersion { minor: python.minor.saturating_sub(1), ..*python }.to_string();
            let is_last =
                !text.contains(&PythonVersion { minor: python.minor + 1, ..*python }.to_string());
            moves.newest_python == Some(*python)
                && !is_packaging_file
                && before.contains(&previous)
                && is_last
        };
        let python = || {
            number.python().filter(|python| moves.pythons.contains(python) || ends_a_list(python))
        };
        release
            .or_else(|| cuda().or_else(|| Some(format!("Python {}", python()?))).map(Stale::Other))
    };
    numbers_in(&text).filter_map(judge).collect()
}

/// Asks `question` of the number at `range` of a line.
fn ask(line: &Line<'_>, range: Range<usize>, question: impl Fn(&Number<'_>) -> bool) -> bool {
    let text = line.whole.to_ascii_lowercase();
    let list_head = &line.list_head().unwrap_or_default().to_ascii_lowercase();
    question(&Number {
        before: &text[..range.start],
        after: &text[range.end..],
        text: &text[range],
        list_head,
    })
}

/// Whether the words before a number show it to be a CUDA version.
pub fn is_cuda_at(line: &Line<'_>, range: Range<usize>) -> bool {
    ask(line, range, |number| number.cuda().is_some())
}

pub fn is_python_at(line: &Line<'_>, range: Range<usize>) -> bool {
    ask(line, range, |number| number.python().is_some())
}

/// Whether a number stands for a version and all later ones.
pub fn is_floor_at(line: &Line<'_>, range: Range<usize>) -> bool {
    ask(line, range, |number| number.is_floor())
}

impl Number<'_> {
    /// The letters that it is joined to, as in `cu12` and `py310`.
    fn prefix(&self) -> &str {
        &self.before[self.before.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len()..]
    }

    /// The last name before it, passing over other numbers and words such as "version".
    fn subject(&self) -> &str {
        const FILLERS: [&str; 17] = [
            "v", "x", "ver", "version", "versions", "major", "minor", "min", "max", "minimum",
            "toolkit", "compiler", "and", "or", "to", "full", "requires",
        ];
        let names = [self.list_head, self.before]
            .into_iter()
            .flat_map(|text| text.split(|c: char| !c.is_ascii_alphabetic()));
        names.rev().find(|name| !name.is_empty() && !FILLERS.contains(name)).unwrap_or_default()
    }

    /// Whether it stands for this version and all later ones.
    fn is_floor(&self) -> bool {
        let rest = self.after.trim_start();
        self.before.trim_end_matches([' ', '"', '\'']).ends_with(">=")
            || [
                "+",
                "or later",
                "or newer",
                "or higher",
                "or above",
                "and later",
                "and newer",
                "and above",
            ]
            .iter()
            .any(|end| rest.starts_with(end))
    }

    /// The major and minor of `CUDA 12.9`, `cu129` or `cuda12x`.
    fn cuda(&self) -> Option<(u32, Option<u32>)> {
        if self.prefix() != "cu" && !["cuda", "ctk", "cudatoolkit"].contains(&self.subject()) {
            return None;
        }
        match self.text.len() {
            _ if self.text.contains('.') => {
                CudaVersion::parse(self.text).map(|version| (version.major, Some(version.minor)))
            }
            2 => Some((self.text.parse().ok()?, None)),
            3 if !self.prefix().is_empty() || self.before.ends_with("cuda-") => {
                Some((self.text[..2].parse().ok()?, self.text[2..].parse().ok()))
            }
            _ => None,
        }
    }

    fn is_old_cuda(
        &self,
        moves: &Moves,
        (major, minor): (u32, Option<u32>),
        is_packaging_file: bool,
    ) -> bool {
        // The lists keep an older minor on purpose, and a floor is true of the newer one too.
        let is_it = |(old, is_kept): &(CudaVersion, bool)| {
            (old.major, Some(old.minor)) == (major, minor)
                && !(*is_kept && (is_packaging_file || self.is_floor()))
        };
        moves.cuda_majors.contains(&major) || moves.cuda_minors.iter().any(is_it)
    }

    /// The version of `Python 3.10`, `py310` or `cp310`.
    fn python(&self) -> Option<PythonVersion> {
        if self.text.contains('.') {
            let is_python =
                ["python", "pythons", "py", "cpython", "pyversion"].contains(&self.subject());
            return PythonVersion::starting(self.text).filter(|_| is_python);
        }
        let (major, minor) = self
            .text
            .split_at_checked(1)
            .filter(|_| ["py", "cp", "python"].contains(&self.prefix()))?;
        PythonVersion::parse(&format!("{major}.{minor}"))
    }

    fn is_release(&self, MovedRelease { old, names }: &MovedRelease) -> bool {
        let is_it = Release::parse(self.text).is_some_and(|own| own.numbers() == old.numbers());
        if !is_it || self.text.matches('.').count() > 2 || self.before.ends_with(" -") {
            return false;
        }
        // A year and a month are seldom anything else, except among other numbers.
        if old.is_calendar() && self.text.starts_with(&old.to_string()) {
            let is_marked = self.before.ends_with(['=', ':', '-', '/', 'v', '@', '"', '\'', '>']);
            return is_marked || numbers_in(self.before).chain(numbers_in(self.after)).count() < 2;
        }
        let subject = self.subject();
        let is_own_version =
            ["version", "__version__", "release"].iter().any(|key| words(self.before).eq([*key]));
        let is_named = |name: &String| {
            name.split('-').any(|part| part == subject)
                || subject == "cu" && self.before.contains(name.as_str())
        };
        is_own_version
            || ["branch", "release"].contains(&subject)
            || names.iter().any(is_named)
            || self.before.trim().is_empty() && self.after.is_empty()
    }
}
