//! The places that `elsewhere` names, and what should stand in them.

use std::ops::Range;

use base::condition::{Arch, Cell, CudaVersion, PythonVersion};
use base::finding::Position;
use base::packaging::{MAIN_BRANCH, RELEASE_BRANCH, Release};
use base::requirement::names::identity;
use base::requirement::{Format, range};
use base::text::{BOM, line_start, next_line, numbers_in};

use super::{Fleet, Repo, Version, choose};

/// A piece of text around a version or a branch, in files that are not about packaging.
#[derive(Clone, Debug)]
pub struct Mention {
    pub files: Vec<glob::Pattern>,
    pub except: Vec<glob::Pattern>,
    /// Empty for all repos.
    pub repos: Vec<String>,
    /// What the line must have too.
    pub line: Option<String>,
    /// Whether it is about the files' paths, and not about their text.
    pub is_in_path: bool,
    /// As written, with its placeholder.
    pub text: String,
    pub before: String,
    pub after: String,
    pub version: Mentioned,
    pub at: Position,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mentioned {
    /// `None` for the repo's own. `is_padded` writes `26.08`, where the place does not show how.
    Release {
        of_other: Option<Release>,
        is_padded: bool,
    },
    /// `None` for the repo's own.
    Branch {
        of_other: Option<String>,
    },
    Cuda,
    OldestPython,
    OldestPythonTag,
    NewestPython,
    /// The floor of this pin.
    Floor(String),
}

const PATH_MATCHING: glob::MatchOptions = glob::MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// Whether a name alone shows that it is a branch.
pub fn is_usual_branch(name: &str) -> bool {
    let is_number =
        |text: &str| numbers_in(text).next() == Some(0..text.len()) && text.contains('.');
    name == MAIN_BRANCH || name.strip_prefix(RELEASE_BRANCH).is_some_and(is_number)
}

/// Whether a ref can be a branch for trying something out, such as `cuda-13.3.0`. A tag, a commit
/// and a name such as `branch-25.08` are not.
pub fn is_trial_branch(name: &str) -> bool {
    let is_commit = name.len() >= 7 && name.chars().all(|c| c.is_ascii_hexdigit());
    let number = name.trim_start_matches("branch-").trim_start_matches('v');
    let is_tag = !number.starts_with(char::is_alphabetic);
    !is_usual_branch(name) && !["master", "HEAD"].contains(&name) && !is_commit && !is_tag
}

impl Mention {
    /// One that is for no file yet.
    pub fn new(before: &str, version: Mentioned, after: &str) -> Self {
        Self {
            files: Vec::new(),
            except: Vec::new(),
            repos: Vec::new(),
            line: None,
            is_in_path: false,
            text: String::new(),
            before: before.to_owned(),
            after: after.to_owned(),
            version,
            at: Position::default(),
        }
    }

    pub fn is_for(&self, path: &str) -> bool {
        let matches = |pattern: &glob::Pattern| pattern.matches_with(path, PATH_MATCHING);
        self.files.iter().any(matches) && !self.except.iter().any(matches)
    }

    /// The CUDA major that a value of this mention names, if it is for a toolkit.
    pub fn cuda_major_of(&self, value: &str) -> Option<u32> {
        major_and_minor(value, 2)
            .filter(|_| self.version == Mentioned::Cuda)
            .map(|(major, _)| major)
    }

    /// The longest value at each place in `text`, whether or not it can be the one that is meant.
    pub fn values_in<'t>(&'t self, text: &'t str) -> impl Iterator<Item = Range<usize>> {
        self.places(text).filter_map(|ends| ends.into_iter().next())
    }

    /// Each place in `text` that has the words around it, and where the value there may end.
    fn places<'t>(&'t self, text: &'t str) -> impl Iterator<Item = Vec<Range<usize>>> {
        let starts: Vec<_> = match self.before.rsplit('\n').next().unwrap_or_default() {
            "" => text
                .char_indices()
                .filter(|(_, c)| c.is_ascii_alphanumeric())
                .map(|(at, _)| at)
                .collect(),
            last_line => memchr::memmem::find_iter(text.as_bytes(), last_line)
                .map(|at| at + last_line.len())
                .collect(),
        };
        let has_line = |start: usize| {
            let is_on_line = |wanted: &String| {
                text[line_start(text, start)..next_line(text, start)].contains(wanted)
            };
            self.line.as_ref().is_none_or(is_on_line)
        };
        starts
            .into_iter()
            .filter(move |start| ends_with(&text[..*start], &self.before) && has_line(*start))
            .map(|start| {
                let ends =
                    self.version.lengths(&text[start..]).into_iter().map(|length| start + length);
                // A part of a value is taken only where the text goes on with the rest, as in `{release}.0`.
                let is_branch = matches!(self.version, Mentioned::Branch { .. });
                let ends =
                    ends.take(if self.after.is_empty() && !is_branch { 1 } else { usize::MAX });
                ends.filter(|end| starts_with(&text[*end..], &self.after))
                    .map(|end| start..end)
                    .collect()
            })
    }
}

impl Mentioned {
    /// The lengths that a value at the start of `text` may have, the longest first.
    fn lengths(&self, text: &str) -> Vec<usize> {
        let run = |is_part: &dyn Fn(char) -> bool| {
            text[..text.find(|c| !is_part(c)).unwrap_or(text.len())].trim_end_matches('.')
        };
        let (value, joint) = match self {
            Self::Branch { .. } => (run(&|c| c.is_ascii_alphanumeric() || "._-/".contains(c)), '/'),
            _ if !text.starts_with(|c: char| c.is_ascii_digit()) => return Vec::new(),
            Self::Floor(_) if range::version(run(&is_in_version)).is_some() => {
                (run(&is_in_version), '.')
            }
            _ => (run(&|c| c.is_ascii_digit() || c == '.'), '.'),
        };
        [value.len()].into_iter().chain(value.rmatch_indices(joint).map(|(at, _)| at)).collect()
    }
}

fn is_in_version(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '.'
}

/// Whether `text` ends with `wanted`, as a whole word. A line end in `wanted` stands for that of any
/// system, and for the start of the file.
fn ends_with(text: &str, wanted: &str) -> bool {
    let (first, last) =
        wanted.rsplit_once('\n').map_or((None, wanted), |(first, last)| (Some(first), last));
    let Some(rest) = text.trim_start_matches(BOM).strip_suffix(last) else { return false };
    match (first, rest.strip_suffix('\n')) {
        (Some(""), above) => above.is_some() || rest.is_empty(),
        (Some(first), above) => {
            above.is_some_and(|above| ends_with(above.trim_end_matches('\r'), first))
        }
        (None, _) if last.is_empty() => {
            !rest.strip_suffix('v').unwrap_or(rest).ends_with(is_in_version)
        }
        (None, _) => {
            !(last.starts_with(char::is_alphanumeric) && rest.ends_with(char::is_alphanumeric))
        }
    }
}

/// As `ends_with`, for the text after a value.
fn starts_with(text: &str, wanted: &str) -> bool {
    let (first, last) =
        wanted.split_once('\n').map_or((wanted, None), |(first, last)| (first, Some(last)));
    let Some(rest) = text.strip_prefix(first) else { return false };
    match (last, rest.trim_start_matches('\r').strip_prefix('\n')) {
        (Some(last), Some(below)) => starts_with(below, last),
        (Some(last), None) => last.is_empty() && rest.is_empty(),
        (None, _) => {
            !(first.ends_with(char::is_alphabetic) && rest.starts_with(char::is_alphabetic))
        }
    }
}

impl Fleet {
    /// The fleet's and the repo's own.
    pub fn mentions_for<'a>(&'a self, repo: &'a Repo) -> impl Iterator<Item = &'a Mention> {
        let all = self.mentions.iter().chain(&repo.mentions);
        all.filter(|mention| mention.repos.is_empty() || mention.repos.contains(&repo.name))
    }

    pub fn branch_mentions_for<'a>(&'a self, repo: &'a Repo) -> impl Iterator<Item = &'a Mention> {
        self.mentions_for(repo)
            .filter(|mention| matches!(mention.version, Mentioned::Branch { .. }))
    }

    /// Each place of a mention in `text`, with what should stand there. `release` is the repo's.
    pub fn wanted_in(
        &self,
        (repo, release): (&Repo, &Release),
        mention: &Mention,
        text: &str,
    ) -> Vec<(Range<usize>, String)> {
        let wanted = |place: Range<usize>| {
            Some((
                place.clone(),
                self.in_place_of((repo, release), &mention.version, &text[place])?,
            ))
        };
        mention.places(text).filter_map(|ends| ends.into_iter().find_map(wanted)).collect()
    }

    /// What should stand in the place of `written`, in its spelling. `None` if it only looks alike.
    pub fn in_place_of(
        &self,
        (repo, release): (&Repo, &Release),
        version: &Mentioned,
        written: &str,
    ) -> Option<String> {
        match version {
            Mentioned::Release { of_other, is_padded } => {
                let release = of_other.as_ref().unwrap_or(release);
                release.could_follow(written).then(|| release.in_place_of(written, *is_padded))
            }
            Mentioned::Branch { of_other } => {
                let branch = of_other.as_ref().unwrap_or(&repo.branch);
                let is_other = self.other_branches.iter().any(|name| name == written);
                if is_other && !self.is_branch_given {
                    return Some(written.to_owned());
                }
                (is_other
                    || is_usual_branch(written)
                    || written == branch
                    || written == self.branch)
                    .then(|| branch.clone())
            }
            Mentioned::Cuda => toolkit_in_place_of(repo, written),
            Mentioned::OldestPythonTag if written.contains('.') => None,
            Mentioned::OldestPython | Mentioned::NewestPython if !written.contains('.') => None,
            Mentioned::OldestPython | Mentioned::OldestPythonTag => {
                python_in_place_of(repo.oldest_python(), written)
            }
            Mentioned::NewestPython => python_in_place_of(repo.newest_python(), written),
            Mentioned::Floor(name) => self.floor_in_place_of(repo, name, written),
        }
    }

    fn floor_in_place_of(&self, repo: &Repo, name: &str, written: &str) -> Option<String> {
        let pins = self.pins_for(Some(repo), Format::Conda, name, &identity(name));
        let Some(choices) =
            pins.iter().find_map(|pin| pin.choices.conda.as_ref().or(pin.choices.wheel.as_ref()))
        else {
            let floor = pins.iter().find_map(|pin| pin.amendment.as_ref()?.within.floor())?;
            let is_below = range::version(written) < range::version(floor);
            return Some(if is_below { floor } else { written }.to_owned());
        };
        let cuda = *repo.toolkits.last()?;
        let Version::Spec(spec) = choose(choices, Cell { cuda, arch: Arch::X86_64 })? else {
            return None;
        };
        let floor = spec.filled(cuda).floor()?.to_owned();
        Some(if range::version(&floor) == range::version(written) {
            written.to_owned()
        } else {
            floor
        })
    }
}

/// The first two numbers of `13.3.1` or `133`. Without dots, the first has `digits` digits.
fn major_and_minor(written: &str, digits: usize) -> Option<(u32, u32)> {
    let (major, minor) = match written.split('.').collect::<Vec<_>>()[..] {
        [joined] => joined.split_at_checked(digits)?,
        [major, minor] | [major, minor, _] => (major, minor),
        _ => return None,
    };
    let is_padded = minor.len() > 1 && minor.starts_with('0');
    major.parse().ok().zip(minor.parse().ok()).filter(|_| !is_padded)
}

/// `new`, with as many parts as `written` has. `written` itself if it is that version already.
fn spelt_as(written: &str, old: (u32, u32), new: (u32, u32)) -> String {
    let (major, minor) = new;
    match written.matches('.').count() {
        _ if old == new => written.to_owned(),
        0 => format!("{major}{minor}"),
        1 => format!("{major}.{minor}"),
        _ => format!("{major}.{minor}.0"),
    }
}

fn toolkit_in_place_of(repo: &Repo, written: &str) -> Option<String> {
    let (major, minor) = major_and_minor(written, 2)?;
    let (oldest, newest) = (repo.toolkits.first()?, repo.toolkits.last()?);
    let is_near = major + 2 >= oldest.major && major <= newest.major + 1 && minor < 20;
    let is_it = |toolkit: &&CudaVersion| (toolkit.major, toolkit.minor) == (major, minor);
    let of_major = || repo.toolkits.iter().rfind(|toolkit| toolkit.major == major);
    let new = repo.toolkits.iter().find(is_it).or_else(of_major).unwrap_or(newest);
    is_near.then(|| spelt_as(written, (major, minor), (new.major, new.minor)))
}

fn python_in_place_of(new: PythonVersion, written: &str) -> Option<String> {
    let (old, new) = (major_and_minor(written, 1)?, (new.major, new.minor));
    (old.0 == new.0 && old.1.abs_diff(new.1) <= 7).then(|| spelt_as(written, old, new))
}
