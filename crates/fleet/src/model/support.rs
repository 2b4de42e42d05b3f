//! The CUDA and Python versions that a repo supports, and where else its files state a version.

use base::condition::{CudaVersion, PythonVersion};
use base::finding::Position;
use base::packaging::Release;
use base::text::numbers_in;

/// In `other_cuda`, this stands for any older minor that a repo lists.
pub const ANY_OLDER_MINOR: &str = "*";

/// CUDA versions that are supported, though nothing is built with them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OtherCuda {
    pub minors: Vec<CudaVersion>,
    /// Majors of which every minor is.
    pub majors: Vec<u32>,
    pub has_any_older_minor: bool,
}

impl Default for OtherCuda {
    fn default() -> Self {
        Self { minors: Vec::new(), majors: Vec::new(), has_any_older_minor: true }
    }
}

impl super::Repo {
    pub fn supports_cuda_major(&self, major: u32) -> bool {
        let mut minors = self.toolkits.iter().chain(&self.other_cuda.minors);
        self.other_cuda.majors.contains(&major) || minors.any(|version| version.major == major)
    }

    pub fn supports_cuda(&self, version: CudaVersion) -> bool {
        let OtherCuda { minors, majors, has_any_older_minor } = &self.other_cuda;
        let is_older = |toolkit: &CudaVersion| toolkit.major == version.major && version < *toolkit;
        self.toolkits.contains(&version)
            || minors.contains(&version)
            || majors.contains(&version.major)
            || *has_any_older_minor && self.toolkits.iter().any(is_older)
    }

    pub fn oldest_python(&self) -> PythonVersion {
        self.pythons.first().copied().unwrap_or(DEFAULT_PYTHON)
    }

    pub fn newest_python(&self) -> PythonVersion {
        self.pythons.last().copied().unwrap_or(DEFAULT_PYTHON)
    }
}

pub const DEFAULT_PYTHON: PythonVersion = PythonVersion { major: 3, minor: 11 };

/// A piece of text around a version, in files that are not about packaging.
#[derive(Clone, Debug)]
pub struct Mention {
    pub files: Vec<glob::Pattern>,
    /// As written, with its placeholder.
    pub text: String,
    pub before: String,
    pub after: String,
    pub version: Mentioned,
    pub at: Position,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mentioned {
    /// `None` for the repo's own. `is_padded` keeps the zero of `26.08`.
    Release {
        of_other: Option<Release>,
        is_padded: bool,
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

impl Mention {
    pub fn is_for(&self, path: &str) -> bool {
        self.files.iter().any(|pattern| pattern.matches_with(path, PATH_MATCHING))
    }

    /// The places in `text` where its version stands.
    pub fn places<'t>(&'t self, text: &'t str) -> impl Iterator<Item = std::ops::Range<usize>> {
        let starts: Vec<_> = match self.before.as_str() {
            "" => numbers_in(text).map(|number| number.start).collect(),
            before => text.match_indices(before).map(|(at, _)| at + before.len()).collect(),
        };
        starts.into_iter().filter_map(|start| {
            let rest = &text[start..];
            let whole = numbers_in(rest).next().filter(|number| number.start == 0)?.end;
            // The text after it may begin with a dot and a digit, as in `{release}.0`.
            let mut ends =
                (1..=whole).rev().filter(|end| *end == whole || rest[*end..].starts_with('.'));
            let end = ends.find(|end| rest[*end..].starts_with(&self.after))?;
            Some(start..start + end)
        })
    }
}
