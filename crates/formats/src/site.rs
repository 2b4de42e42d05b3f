//! A site: one place where a file states a requirement, as one of its consumers reads it.

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use base::condition::Cell;
use base::packaging::Release;
use base::requirement::{ClauseKind, Format, Requirement, Spec};
use base::yaml::Quotes;

#[derive(Clone, Debug)]
pub struct Site {
    pub list: Arc<List>,
    pub format: Format,
    pub line: usize,
    /// The whole entry, as it is written.
    pub text: String,
    /// With any Jinja worked out. Empty if only a builder can do that.
    pub name: String,
    /// What the name has in common with the project's other names.
    pub identity: String,
    pub spec: Demand,
    /// The cells in which this reading may hold. An entry that reads differently in other cells has
    /// another site for them, and one for other platforms has none.
    pub cells: Vec<Cell>,
    /// False under a condition that cannot be evaluated.
    pub is_certain: bool,
    /// Whether a builder works its spec out from the CUDA version.
    pub follows_cuda: bool,
    /// The bytes that define the spec, or why there are none to edit.
    pub slot: Result<Slot, &'static str>,
    /// Where the file's reader finds the entry again: a list, and an index in it.
    pub entry: (usize, usize),
}

/// What an entry asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Demand {
    Spec(Spec),
    /// It follows the recipe's own version, or a pin function.
    Derived,
    /// A URL, text in neither grammar, or Jinja that only a builder can work out.
    Unknown,
}

/// A list of requirements, as one of its consumers uses it.
#[derive(Debug)]
pub struct List {
    pub path: String,
    pub role: Role,
    pub syntax: Syntax,
    /// The words by which the manifest can name it, the most telling first.
    pub labels: Vec<String>,
    /// Whether it belongs to a build that the outputs of a recipe share.
    pub is_shared_build: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Run,
    Constraint,
    /// Stands in for a wheel's run list where no CUDA version is given.
    Fallback,
    Host,
    Build,
    Test,
    /// Optional dependencies and dependency groups.
    Extra,
    Environment,
    /// Under `dependencies: oldest`.
    Oldest,
    /// Pinned to the CUDA or Python version that chooses its list.
    Versioned,
    /// A variant variable that no entry reads, such as a compiler's version.
    Variant,
    Export,
    IgnoredName,
    IgnoredPackage,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

/// Who reads a spec, and so how it must be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    RattlerBuild,
    CondaBuild,
    /// A conda-only list of `dependencies.yaml`.
    Conda,
    Pip,
    /// A list of `dependencies.yaml` for both.
    CondaAndPip,
}

impl Syntax {
    pub fn is_recipe(self) -> bool {
        matches!(self, Self::RattlerBuild | Self::CondaBuild)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub path: String,
    pub range: Range<usize>,
    pub quotes: Quotes,
    pub holds: Holds,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holds {
    /// The whole entry. Its spec stands at this range of [`Site::text`].
    Entry(Range<usize>),
    /// A variable, which the entry's spec has between these two texts.
    Variable { before: String, after: String },
    /// A variant variable that pins a bare entry of its name.
    Variant,
    /// The same, where conda-build needs a plain version and fails on a range.
    PlainVariant,
}

impl Holds {
    /// Whether the slot holds a spec, and nothing else.
    pub(crate) fn is_whole_spec(&self) -> bool {
        match self {
            Self::Entry(_) => false,
            Self::Variable { before, after } => before.is_empty() && after.is_empty(),
            Self::Variant | Self::PlainVariant => true,
        }
    }
}

impl Site {
    /// A site for an entry that is plain text. `None` if it is no requirement, but an option.
    pub fn of_text(
        list: &Arc<List>,
        format: Format,
        text: &str,
        (range, quotes, line): (Range<usize>, Quotes, usize),
        entry: (usize, usize),
    ) -> Option<Self> {
        let parts =
            Requirement::parse(text).filter(|parts| !parts.spec.starts_with([':', '+', '/']))?;
        let holds = Holds::Entry(parts.spec_range.clone());
        let (spec, slot) = match parts.versions() {
            Some(spec) => {
                (Demand::Spec(spec), Ok(Slot { path: list.path.clone(), range, quotes, holds }))
            }
            None if parts.is_url() => (Demand::Unknown, Err("the entry is a URL")),
            None => (Demand::Unknown, Err(UNREADABLE_SPEC)),
        };
        Some(Self {
            list: list.clone(),
            format,
            line,
            text: text.to_owned(),
            name: parts.name.to_owned(),
            identity: format.identity(parts.name),
            spec,
            cells: Vec::new(),
            is_certain: true,
            follows_cuda: false,
            slot,
            entry,
        })
    }

    pub fn path(&self) -> &str {
        &self.list.path
    }

    pub fn role(&self) -> Role {
        self.list.role
    }

    /// Whether it ends up in the metadata of a package.
    pub fn is_shipped(&self) -> bool {
        matches!(self.role(), Role::Run | Role::Constraint)
    }

    pub fn may_hold(&self, cell: Cell) -> bool {
        self.cells.contains(&cell)
    }

    pub fn holds(&self, cell: Cell) -> bool {
        self.is_certain && self.may_hold(cell)
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    /// Its spec, if that is known.
    pub fn versions(&self) -> Option<&Spec> {
        if let Demand::Spec(spec) = &self.spec { Some(spec) } else { None }
    }

    /// Whether it is known to take any version.
    pub fn takes_any_version(&self) -> bool {
        self.versions().is_some_and(Spec::is_any_version)
    }

    /// Whether its text has Jinja in it.
    pub fn has_expression(&self) -> bool {
        self.text.contains('{')
    }

    pub fn has_alpha_floor(&self) -> bool {
        self.versions().is_some_and(|spec| spec.has(ClauseKind::AlphaFloor))
    }

    /// The release that it is pinned to, as `=26.10` and `==26.10.*` are.
    pub fn pinned_release(&self) -> Option<Release> {
        Release::parse(
            self.versions()?
                .series(self.format)
                .filter(|series| series.matches('.').count() == 1)?,
        )
    }

    /// Whether the entry itself has no spec, whatever a variant file may add.
    pub fn is_bare(&self) -> bool {
        self.takes_any_version() || self.is_pinned_by_variant()
    }

    pub fn is_pinned_by_variant(&self) -> bool {
        self.slot
            .as_ref()
            .is_ok_and(|slot| matches!(slot.holds, Holds::Variant | Holds::PlainVariant))
    }

    /// The extras of a wheel's entry.
    pub fn extras(&self) -> Vec<&str> {
        let parts = Requirement::parse(&self.text).filter(|_| self.format == Format::Wheel);
        parts.map(|parts| parts.extras).unwrap_or_default()
    }

    pub fn has_extra(&self, extra: &str) -> bool {
        Requirement::parse(&self.text).is_some_and(|parts| parts.has_extra(extra))
    }

    pub fn has_label(&self, label: &str) -> bool {
        label == self.format.to_string() || self.list.labels.iter().any(|own| own == label)
    }

    /// The requirement as its consumer gets it, for messages.
    pub fn shown(&self) -> String {
        match &self.spec {
            Demand::Spec(spec) if self.text.contains('{') || self.is_bare() && !spec.is_empty() => {
                format!("{} {}", self.name, spec.tidy()).trim().to_owned()
            }
            _ => self.text.clone(),
        }
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.path(), self.line)
    }
}

pub(crate) const UNREADABLE_SPEC: &str = "its spec is not one that this tool can read";
