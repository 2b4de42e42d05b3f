//! The text of a new spec, in the grammar and the style of the entry that gets it.

use base::condition::Cell;
use base::packaging::Release;
use base::requirement::{Clause, Operator};
use base::requirement::{Format, Spec, check_spec};
use formats::{Holds, Site, Slot, Syntax};

use crate::drift::{Comparison, Wanted};

impl Comparison<'_> {
    /// The spec that a site should have, in its own spelling. With no `cell`, placeholders stay.
    pub(super) fn new_spec(
        &self,
        site: &Site,
        wanted: &Wanted,
        cell: Option<Cell>,
    ) -> Option<Spec> {
        let written = site.versions()?;
        let old = written.without_build();
        let new = match wanted {
            Wanted::Spec(spec) => cell.map_or(spec.clone(), |cell| spec.filled(cell.cuda)),
            Wanted::Oldest(oldest) => return written.at_oldest(site.format, oldest),
            Wanted::Release(release) => Spec::parse(&release_pin(site, &old, release))?,
            Wanted::Undecided | Wanted::Unreadable | Wanted::AsItIs | Wanted::Disputed { .. } => {
                return None;
            }
        };
        if new.build().is_some() {
            return Some(new.strict());
        }
        let new = in_syntax(site, &old, new);
        let is_series = old.series(site.format).is_some() && new.series(Format::Conda).is_some();
        let new = if is_series {
            new.spelled_like(Format::Conda, &old)
        } else if self.takes_alpha_floor(site)
            && (self.checkout.dependency_files.iter().any(|file| file.path == site.path())
                || self.checkout.sites().any(|(_, other)| other.has_alpha_floor()))
        {
            new.with_alpha_floor().spelled_like(site.format, &old)
        } else {
            new.spelled_like(site.format, &old)
        };
        Some(written.build().map_or(new.clone(), |build| new.with_build(build)))
    }

    fn takes_alpha_floor(&self, site: &Site) -> bool {
        let package = self.fleet.by_written_name(Format::Wheel, &site.name);
        let series = package.and_then(|id| self.fleet.packages[id].series.as_ref());
        site.has_alpha_floor()
            || !site.list.syntax.is_recipe() && series.is_some_and(|series| series.owner.is_none())
    }
}

/// Only a recipe keeps the zero of 26.08, unless the entry shows otherwise.
fn release_pin(site: &Site, old: &Spec, release: &Release) -> String {
    let is_recipe = site.list.syntax.is_recipe();
    match old.series(site.format) {
        Some(series) => {
            format!("=={}.*", release.in_place_of(series, is_recipe || series.contains(".0")))
        }
        None if is_recipe => release.conda_spec(),
        None => release.wheel_spec(),
    }
}

/// `new` as each reader of the site's list can take it.
fn in_syntax(site: &Site, old: &Spec, new: Spec) -> Spec {
    let syntax = site.list.syntax;
    let is_for_pip = matches!(syntax, Syntax::Pip | Syntax::CondaAndPip);
    let lacks_operator = new.clauses().next().is_some_and(|first| first.operator == Operator::Bare);
    let pinned = |operator, series| Spec::of(vec![Clause::new(operator, &format!("{series}.*"))]);
    match new.series(Format::Conda) {
        Some(series) if is_for_pip && check_spec(Format::Wheel, &new.to_string()).is_err() => {
            pinned(Operator::Equal, series)
        }
        Some(series) if lacks_operator && !syntax.is_recipe() => {
            pinned(Operator::StartsWith, series)
        }
        Some(_) if old.series(site.format).is_some() => new,
        _ if syntax == Syntax::RattlerBuild => new.strict(),
        _ => new,
    }
}

/// The new text of a slot. `None` if a variable cannot give the entry that spec.
pub(super) fn new_value(site: &Site, slot: &Slot, spec: &str) -> Option<String> {
    match &slot.holds {
        Holds::Entry(range) => {
            let (head, tail) = (&site.text[..range.start], &site.text[range.end..]);
            let is_joined = !range.is_empty() && spec.starts_with(['<', '>', '=', '!', '~']);
            let needs_gap = site.list.syntax.is_recipe() && !is_joined
                || spec.starts_with(|c: char| c.is_ascii_digit() || c == '*');
            let gap = if needs_gap && !spec.is_empty() && !head.ends_with(' ') { " " } else { "" };
            match (spec, head.trim_end().strip_suffix('('), tail.trim_start().strip_prefix(')')) {
                ("", Some(head), Some(tail)) => Some(format!("{}{tail}", head.trim_end())),
                ("", ..) => Some(format!("{}{tail}", head.trim_end())),
                _ => Some(format!("{head}{gap}{spec}{tail}")),
            }
        }
        Holds::Variant | Holds::PlainVariant => {
            Some(if spec.is_empty() { "*" } else { spec }.to_owned())
        }
        Holds::Variable { before, after }
            if before.is_empty() && after.is_empty() && spec.is_empty() =>
        {
            Some("*".to_owned())
        }
        Holds::Variable { before, after } => {
            let value = spec.strip_prefix(before.as_str())?.strip_suffix(after.as_str())?;
            let is_one_version =
                before.is_empty() || value.starts_with(|c: char| c.is_ascii_digit());
            (is_one_version && !value.is_empty() && !value.contains('{')).then(|| value.to_owned())
        }
    }
}
