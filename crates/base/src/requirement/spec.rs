//! A spec: the versions, and in conda the builds, that a requirement admits.

use std::fmt;

use super::Format;
use super::clause::{Clause, Kind, Operator, is_version_character};
use super::version::version;
use crate::condition::CudaVersion;

/// It keeps its spelling, so `==` compares spellings. [`Spec::means`] compares meanings.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    /// What conda's `|` parts, each with the clauses that must all hold. Never empty.
    pub(super) alternatives: Vec<Vec<Clause>>,
    pub(super) build: Option<Build>,
    /// Whether a space follows each comma.
    pub(super) is_spaced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Build {
    /// A space or `=`.
    pub separator: char,
    pub pattern: String,
}

/// The default admits every version.
impl Default for Spec {
    fn default() -> Self {
        Self::of(Vec::new())
    }
}

impl Spec {
    pub fn of(clauses: Vec<Clause>) -> Self {
        Self { alternatives: vec![clauses], build: None, is_spaced: false }
    }

    /// Reads either format's grammar. `None` if the text is in neither.
    pub fn parse(text: &str) -> Option<Self> {
        let mut spec = Self { is_spaced: text.contains(", "), ..Self::default() };
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (clause, after) = Clause::read(rest)?;
            if !clause.version.is_empty() {
                spec.alternatives.last_mut()?.push(clause);
            } else if clause.kind() != Kind::Pin {
                return None;
            }
            rest = after.trim_start();
            if let Some(next) = rest.strip_prefix('|') {
                spec.alternatives.push(Vec::new());
                rest = Some(next.trim_start()).filter(|next| !next.is_empty())?;
            } else if let Some(next) = rest.strip_prefix(',') {
                rest = next.trim_start();
            } else if !rest.is_empty() {
                spec.build = Some(Build::read(after)?);
                break;
            }
        }
        Some(spec)
    }

    /// Reads a spec of the manifest, where the order of the clauses makes no difference.
    pub fn intended(text: &str) -> Option<Self> {
        Self::parse(text).map(Self::with_series_first)
    }

    /// The clauses of all alternatives.
    pub fn clauses(&self) -> impl Iterator<Item = &Clause> + Clone {
        self.alternatives.iter().flatten()
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Clause> + Clone {
        self.clauses().filter(move |clause| clause.kind() == kind)
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.of_kind(kind).next().is_some()
    }

    pub fn has_alternatives(&self) -> bool {
        self.alternatives.len() > 1
    }

    /// Whether it has no clause. It may still have a build string.
    pub fn is_any_version(&self) -> bool {
        self.clauses().next().is_none()
    }

    /// Whether it asks for nothing at all.
    pub fn is_empty(&self) -> bool {
        self.is_any_version() && self.build.is_none()
    }

    pub fn build(&self) -> Option<&str> {
        self.build.as_ref().map(|build| build.pattern.as_str())
    }

    pub fn has_placeholder(&self) -> bool {
        let mut texts = self.clauses().map(|clause| clause.version.as_str()).chain(self.build());
        texts.any(|text| text.contains('{'))
    }

    /// The spec with its CUDA placeholders filled in.
    pub fn filled(&self, cuda: CudaVersion) -> Self {
        let mut spec = self.with_versions(|clause| Some(cuda.fill(&clause.version)));
        if let Some(build) = &mut spec.build {
            build.pattern = cuda.fill(&build.pattern);
        }
        spec
    }

    /// The spec with each version replaced for which `change` has another.
    pub fn with_versions(&self, change: impl Fn(&Clause) -> Option<String>) -> Self {
        let mut spec = self.clone();
        for clause in spec.alternatives.iter_mut().flatten() {
            if let Some(version) = change(clause) {
                clause.version = version;
            }
        }
        spec
    }

    /// The oldest version that it admits, as it is written there.
    pub fn floor(&self) -> Option<&str> {
        fn of_alternative(clauses: &[Clause]) -> Option<&str> {
            let is_lower_bound = |clause: &&Clause| match clause.kind() {
                Kind::Floor => clause.operator == Operator::AtLeast,
                kind => kind == Kind::Pin,
            };
            let bounds = clauses.iter().filter(is_lower_bound).map(|clause| &*clause.version);
            bounds.max_by_key(|bound| version(bound))
        }
        let floors = self.alternatives.iter().map(|clauses| of_alternative(clauses));
        floors.min_by_key(|floor| floor.map(version))?
    }

    /// The clause that holds it to one version or one series, as `==2.0` and `2.0.*` do.
    pub fn exact_pin(&self) -> Option<&Clause> {
        if self.has_alternatives() {
            return None;
        }
        self.of_kind(Kind::Pin).find(|clause| clause.operator != Operator::Compatible)
    }

    /// The series that a spec such as `=26.10` or `==26.10.*,>=0.0.0a0` is pinned to.
    pub fn series(&self, format: Format) -> Option<&str> {
        let pin = self.exact_pin()?;
        let is_alone =
            self.clauses().filter(|clause| clause.kind() != Kind::AlphaFloor).count() == 1;
        let is_widened = format == Format::Conda
            && matches!(pin.operator, Operator::Bare | Operator::StartsWith);
        (is_alone && (pin.has_wildcard() || is_widened)).then_some(&pin.version)
    }

    /// Whether it is one version without an operator, which conda-build widens to its series.
    pub(super) fn is_lone_version(&self) -> bool {
        let mut clauses = self.clauses();
        clauses.next().is_some_and(|first| first.operator == Operator::Bare)
            && clauses.next().is_none()
            && self.build.is_none()
    }

    /// Conda reads `==1.2.*` as exactly 1.2, unless the spec starts with it. Such a clause moves to
    /// the start or, where it cannot, takes conda's own spelling.
    pub(super) fn with_series_first(mut self) -> Self {
        let first = &mut self.alternatives[0];
        if let Some(index) = first.iter().position(Clause::is_pip_series) {
            first[..=index].rotate_right(1);
        }
        for clause in self.alternatives.iter_mut().skip(1).flatten() {
            if clause.is_pip_series() {
                (clause.operator, clause.is_spaced) = (Operator::Bare, false);
            }
        }
        self
    }
}

impl Build {
    /// Reads what follows the last clause.
    fn read(text: &str) -> Option<Self> {
        let (separator, pattern) = match text.strip_prefix('=') {
            Some(pattern) => ('=', pattern),
            None => (' ', text.strip_prefix(char::is_whitespace)?.trim_start()),
        };
        let is_pattern = !pattern.is_empty() && pattern.chars().all(is_version_character);
        is_pattern.then(|| Self { separator, pattern: pattern.to_owned() })
    }
}

/// As it was written. A spec that asks for nothing is empty.
impl fmt::Display for Spec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return Ok(());
        }
        let comma = if self.is_spaced { ", " } else { "," };
        let all_of = |clauses: &Vec<Clause>| match &clauses[..] {
            [] => "*".to_owned(),
            _ => clauses.iter().map(Clause::to_string).collect::<Vec<_>>().join(comma),
        };
        f.write_str(&self.alternatives.iter().map(all_of).collect::<Vec<_>>().join("|"))?;
        match &self.build {
            Some(Build { separator, pattern }) => write!(f, "{separator}{pattern}"),
            None => Ok(()),
        }
    }
}
