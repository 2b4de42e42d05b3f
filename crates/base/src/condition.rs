//! CUDA and Python versions, architectures, and the conditions that dependencies put on them.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CudaVersion {
    pub major: u32,
    pub minor: u32,
}

impl CudaVersion {
    /// Reads `12`, `12.9` or `12.9.2`.
    pub fn parse(text: &str) -> Option<Self> {
        let numbers: Vec<u8> =
            text.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let (major, minor) = (*numbers.first()?, numbers.get(1).copied().unwrap_or(0));
        (numbers.len() <= 3 && minor < 100)
            .then_some(Self { major: major.into(), minor: minor.into() })
    }

    pub const fn first_of(major: u32) -> Self {
        Self { major, minor: 0 }
    }

    /// Before CUDA 12, conda had the runtime only as part of one toolkit package.
    pub fn has_cudart_package(self) -> bool {
        self.major >= 12
    }

    /// 1209 for 12.9: the value of a recipe's `cuda_number`.
    pub fn number(self) -> u32 {
        self.major * 100 + self.minor
    }

    /// Replaces the CUDA placeholders in a name, extra or spec.
    pub fn fill(self, text: &str) -> String {
        if !text.contains('{') {
            return text.to_owned();
        }
        text.replace("{cuda_major}", &self.major.to_string())
            .replace("{cuda_next_major}", &(self.major + 1).to_string())
            .replace("{cuda_version}", &self.to_string())
    }
}

impl fmt::Display for CudaVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PythonVersion {
    pub major: u32,
    pub minor: u32,
}

impl PythonVersion {
    /// Reads `3.11`.
    pub fn parse(text: &str) -> Option<Self> {
        let number = |part: &str| {
            let is_digits = part.bytes().all(|byte| byte.is_ascii_digit());
            if is_digits { part.parse::<u8>().ok().map(u32::from) } else { None }
        };
        let (major, minor) = text.split_once('.')?;
        Some(Self { major: number(major)?, minor: number(minor)? })
    }

    /// The Python that a text such as `3.11.0a0` or `3.11.* *_cpython` starts with.
    pub fn starting(text: &str) -> Option<Self> {
        let (major, rest) = text.split_once('.')?;
        let minor = &rest[..rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len())];
        Self::parse(&format!("{major}.{minor}"))
    }

    /// `written`, a version such as `3.10.4a0`, as the first version of this Python: `3.11.0a0`.
    pub fn in_place_of(self, written: &str) -> String {
        let tag = written.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = written[..written.len() - tag.len()].trim_end_matches('.');
        let patch = if number.matches('.').count() > 1 { ".0" } else { "" };
        format!("{self}{patch}{}", &written[number.len()..])
    }

    pub fn previous(self) -> Option<Self> {
        Some(Self { minor: self.minor.checked_sub(1)?, ..self })
    }

    pub fn next(self) -> Self {
        Self { minor: self.minor + 1, ..self }
    }

    /// `311` for 3.11, as in wheel tags.
    pub fn tag(self) -> String {
        format!("{}{}", self.major, self.minor)
    }

    /// This version and those after it, up to the newest that the tool knows of.
    pub fn and_later(self) -> Vec<Self> {
        const NEWEST_MINOR: u32 = 14;
        (self.minor..=NEWEST_MINOR.max(self.minor)).map(|minor| Self { minor, ..self }).collect()
    }
}

impl fmt::Display for PythonVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
#[schemars(extend("enum" = ["x86_64", "aarch64", "amd64", "arm64"]))]
pub enum Arch {
    #[serde(rename = "x86_64", alias = "amd64")]
    X86_64,
    #[serde(rename = "aarch64", alias = "arm64")]
    Aarch64,
}

impl Arch {
    pub const ALL: [Self; 2] = [Self::X86_64, Self::Aarch64];

    pub fn parse(text: &str) -> Option<Self> {
        Self::deserialize(crate::yaml::choice::<serde::de::value::Error>(text)).ok()
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        })
    }
}

/// One configuration that a package is built or tested in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell {
    pub cuda: CudaVersion,
    pub arch: Arch,
}

impl Cell {
    /// Each of `versions` on each architecture.
    pub fn grid(versions: &[CudaVersion]) -> Vec<Self> {
        versions.iter().flat_map(|&cuda| Arch::ALL.map(|arch| Self { cuda, arch })).collect()
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CUDA {} on {}", self.cuda, self.arch)
    }
}

/// All that a checkout's conditions are evaluated for. A condition on Python has an answer only if
/// that is the same for each of `pythons`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grid {
    pub cells: Vec<Cell>,
    pub pythons: Vec<PythonVersion>,
}

impl Grid {
    pub fn new(toolkits: &[CudaVersion], pythons: &[PythonVersion]) -> Self {
        Self { cells: Cell::grid(toolkits), pythons: pythons.to_vec() }
    }
}

/// A range of CUDA versions and an architecture. The default holds everywhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Condition {
    pub from: Option<CudaVersion>,
    pub below: Option<CudaVersion>,
    pub arch: Option<Arch>,
}

impl Condition {
    pub fn major(major: u32) -> Self {
        Self {
            from: Some(CudaVersion::first_of(major)),
            below: Some(CudaVersion::first_of(major + 1)),
            arch: None,
        }
    }

    /// Reads `12`, `12.*`, `12.9`, `>=12.6` or `>=12.2,<13`.
    pub fn parse_cuda(text: &str) -> Option<Self> {
        text.split(',').try_fold(Self::default(), |all, clause| {
            let clause = clause.trim();
            let version = clause.trim_start_matches(['<', '>', '=']);
            let operator = &clause[..clause.len() - version.len()];
            let version = version.trim().trim_end_matches(".*");
            let first = CudaVersion::parse(version)?;
            let next = if version.contains('.') {
                CudaVersion { minor: first.minor + 1, ..first }
            } else {
                CudaVersion::first_of(first.major + 1)
            };
            let (from, below) = match operator {
                "" | "=" | "==" => (Some(first), Some(next)),
                ">=" => (Some(first), None),
                ">" => (Some(next), None),
                "<" => (None, Some(first)),
                "<=" => (None, Some(next)),
                _ => return None,
            };
            all.and(Self { from, below, arch: None })
        })
    }

    /// Both at once, unless they exclude each other.
    pub fn and(self, other: Self) -> Option<Self> {
        let from = self.from.max(other.from);
        let below = self.below.into_iter().chain(other.below).min();
        let is_empty = from.zip(below).is_some_and(|(from, below)| from >= below)
            || self.arch.zip(other.arch).is_some_and(|(one, another)| one != another);
        (!is_empty).then_some(Self { from, below, arch: self.arch.or(other.arch) })
    }

    pub fn is_always(self) -> bool {
        self == Self::default()
    }

    pub fn depends_on_cuda(self) -> bool {
        self.from.is_some() || self.below.is_some()
    }

    pub fn admits(self, cuda: CudaVersion) -> bool {
        self.from.is_none_or(|from| cuda >= from) && self.below.is_none_or(|below| cuda < below)
    }

    pub fn holds(self, cell: Cell) -> bool {
        self.admits(cell.cuda) && self.arch.is_none_or(|arch| arch == cell.arch)
    }

    /// The CUDA major, if the range is exactly one.
    pub fn whole_major(self) -> Option<u32> {
        let major = self.from?.major;
        (Self { arch: None, ..self } == Self::major(major)).then_some(major)
    }

    /// The condition as an expression that both recipe dialects evaluate.
    pub fn jinja(self) -> String {
        let mut clauses = Vec::new();
        if let Some(major) = self.whole_major() {
            clauses.push(format!("cuda_major == \"{major}\""));
        } else {
            let bound = |operator, version: CudaVersion| match version.minor {
                0 => format!("cuda_major | int {operator} {}", version.major),
                _ => {
                    format!("cuda_number | int {operator} {}", version.number())
                }
            };
            clauses.extend(self.from.map(|from| bound(">=", from)));
            clauses.extend(self.below.map(|below| bound("<", below)));
        }
        clauses.extend(self.arch.map(|arch| arch.to_string()));
        clauses.join(" and ")
    }

    /// The CUDA range as the manifest spells it; empty without one.
    pub fn cuda_text(self) -> String {
        if let Some(major) = self.whole_major() {
            return major.to_string();
        }
        let bounds = [
            self.from.map(|from| format!(">={from}")),
            self.below.map(|below| format!("<{below}")),
        ];
        bounds.into_iter().flatten().collect::<Vec<_>>().join(",")
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cuda = self.depends_on_cuda().then(|| format!("CUDA {}", self.cuda_text()));
        let parts: Vec<_> =
            cuda.into_iter().chain(self.arch.map(|arch| arch.to_string())).collect();
        f.write_str(&parts.join(" on "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_compare_as_numbers() {
        let admitted = |range: &str| {
            let condition = Condition::parse_cuda(range).unwrap();
            ["12.2", "12.9", "12.10", "13.0"]
                .map(|version| condition.admits(CudaVersion::parse(version).unwrap()))
        };
        assert_eq!(admitted("12"), [true, true, true, false]);
        assert_eq!(admitted(">=12.9"), [false, true, true, true]);
        assert_eq!(admitted(">12"), [false, false, false, true]);
        assert_eq!(admitted(">12.2, <=12.9"), [false, true, false, false]);
        assert_eq!(Condition::parse_cuda(">=13,<12"), None);
        assert_eq!(Condition::parse_cuda("twelve"), None);
    }
}
