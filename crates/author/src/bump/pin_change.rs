//! What `bump pin` was asked for, and what that makes of one spec of the manifest.

use base::finding::Finding;
use base::requirement::{Clause, ClauseKind, Format, Operator, Spec, range, tidy_spec};
use base::rules::input::INVALID_SPEC;
use fleet::model::UNDECIDED;

use crate::edit::{ANY, SpecTable};

/// A whole new spec, changes to single clauses, or the first and then the others.
#[derive(Clone, Copy, Default)]
pub struct PinChange<'a> {
    pub spec: Option<&'a str>,
    pub floor: Option<&'a str>,
    pub cap: Option<&'a str>,
    pub lifts_cap: bool,
    pub excluded: &'a [String],
}

impl PinChange<'_> {
    pub(super) fn applied_to(&self, spec: &str) -> String {
        let text = tidy_spec(self.spec.unwrap_or(if spec == UNDECIDED { "" } else { spec }));
        // What cannot be read is passed on as it is, and then refused with the cause.
        let Some(old) = Spec::intended(&text) else { return text };
        // The cap goes first, so that a floor above the old one does not take an alternative away.
        let loses_cap = self.lifts_cap || self.cap.is_some() && old.has_alternatives();
        let mut spec = if loses_cap { old.without_cap() } else { old.clone() };
        if let Some(floor) = self.floor {
            spec = spec.with_floor(floor);
        }
        if let Some(cap) = self.cap {
            spec = spec.with_cap(cap);
        }
        let spec = self.excluded.iter().fold(spec, |spec, version| spec.excluding(version));
        if spec.is_empty() {
            ANY.to_owned()
        } else {
            spec.without_dead_exclusions(&old).to_string()
        }
    }

    pub(super) fn check(&self) -> Result<(), Finding> {
        // An unset shell variable looks like this, and must not remove a pin.
        if self.spec.is_some_and(|spec| spec.chars().all(|c| c.is_whitespace() || ",|".contains(c)))
        {
            return Err(Finding::new(INVALID_SPEC, "the spec is empty")
                .help("write one such as '>=2.0,<3', or '*' to allow any version"));
        }
        let versions =
            self.floor.into_iter().chain(self.cap).chain(self.excluded.iter().map(String::as_str));
        let is_version = |text: &&str| {
            text.starts_with(|c: char| c.is_ascii_digit() || c == '{')
                && !text.contains([',', '|', ' '])
                && (text.contains(['{', '*']) || range::version(text).is_some())
        };
        versions.into_iter().find(|text| !is_version(text)).map_or(Ok(()), |text| {
            Err(Finding::new(INVALID_SPEC, format!("`{}` is not a version", text.escape_debug()))
                .help("write one version without an operator, such as 2.1"))
        })
    }
}

/// A change, with the way in which it moves the dependency's main specs. That tells an emergency cap
/// from one that is raised.
#[derive(Clone, Copy)]
pub(super) struct Directed<'a> {
    pub change: PinChange<'a>,
    /// The new floor, if it rules out something that a main spec allows.
    raised_floor: Option<&'a str>,
    /// The new cap, if it does.
    added_cap: Option<&'a str>,
    of_fleet: &'a SpecTable,
}

/// Whose spec is changed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Owner {
    Fleet,
    Repo,
    /// One list or one package.
    List,
}

/// What a maintainer should know about a spec that a change has passed over, or has moved further
/// than the others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Remark {
    Held,
    Bare,
    KeptFloor,
    KeptCap,
    LoosenedCap,
}

fn specs(table: &SpecTable) -> impl Iterator<Item = (Format, Spec)> {
    let filled = table.specs.iter().map(|((format, cuda), spec)| (*format, cuda.fill(spec)));
    filled.filter_map(|(format, spec)| Some((format, Spec::intended(&spec)?)))
}

impl<'a> Directed<'a> {
    /// The main specs are the fleet's pin or, if there is none, the `others` that allow a range.
    pub fn new(change: PinChange<'a>, of_fleet: &'a SpecTable, others: &[SpecTable]) -> Self {
        let mut main: Vec<_> = specs(of_fleet).collect();
        if main.is_empty() {
            main.extend(others.iter().flat_map(specs).filter(|(_, spec)| !spec.is_held()));
        }
        let narrows = |operator, version: &str| {
            main.iter()
                .any(|(format, spec)| !spec.implies(*format, &Clause::new(operator, version)))
        };
        Self {
            change,
            raised_floor: change.floor.filter(|floor| narrows(Operator::AtLeast, floor)),
            added_cap: change.cap.filter(|cap| !change.lifts_cap && narrows(Operator::Below, cap)),
            of_fleet,
        }
    }

    /// The part of the change that one spec takes.
    pub fn for_spec(
        &self,
        owner: Owner,
        format: Format,
        spec: &str,
    ) -> (PinChange<'a>, Vec<Remark>) {
        let (mut change, mut remarks) = (self.change, Vec::new());
        let Some(spec) = Spec::intended(spec).filter(|_| change.spec.is_none()) else {
            return (change, remarks);
        };
        if owner != Owner::Fleet && spec.is_held() && !self.is_like_the_fleets(format, &spec) {
            return (PinChange::default(), vec![Remark::Held]);
        }
        if owner == Owner::List && spec.is_empty() && change.floor.take().is_some() {
            remarks.push(Remark::Bare);
        }
        let is_tighter = |operator, version: Option<&str>| {
            version.is_some_and(|version| {
                spec.is_tighter_than(format, &Clause::new(operator, version))
            })
        };
        if is_tighter(Operator::AtLeast, self.raised_floor) {
            change.floor = None;
            remarks.push(Remark::KeptFloor);
        }
        if is_tighter(Operator::Below, self.added_cap) {
            change.cap = None;
            remarks.push(Remark::KeptCap);
        } else if is_tighter(Operator::Below, change.cap)
            && !change.lifts_cap
            && !self.has_the_fleets_cap(format, &spec)
        {
            remarks.push(Remark::LoosenedCap);
        }
        (change, remarks)
    }

    fn is_like_the_fleets(&self, format: Format, spec: &Spec) -> bool {
        specs(self.of_fleet).any(|(_, own)| own.means(format, spec))
    }

    fn has_the_fleets_cap(&self, format: Format, spec: &Spec) -> bool {
        let cap = |format, spec: &Spec| spec.only(ClauseKind::Cap).releases(format);
        specs(self.of_fleet).any(|(own_format, own)| cap(own_format, &own) == cap(format, spec))
    }
}

impl Remark {
    /// The message and the help. `whose` names the holder of `spec`, which is the spec before the change.
    pub fn worded(self, whose: &str, spec: &str) -> (String, &'static str) {
        let by_hand = "change it by hand, if it should follow";
        match self {
            Self::Held => {
                (format!("{whose} is held to one version by `{spec}`, and stays as it is"), by_hand)
            }
            Self::Bare => (
                format!("{whose} has no spec on purpose, and gets no floor"),
                "to have it follow the pin, remove this exception",
            ),
            Self::KeptFloor => (format!("{whose} keeps the higher floor of `{spec}`"), by_hand),
            Self::KeptCap => (
                format!("{whose} keeps the tighter cap of `{spec}`"),
                "to replace every cap, give `--no-cap` too",
            ),
            Self::LoosenedCap => (
                format!("{whose} had a cap of its own in `{spec}`, which is now looser"),
                "put it back if it is still needed",
            ),
        }
    }
}
