//! The text of a new spec, in the grammar and the style of the entry that gets it.

use base::condition::Cell;
use base::requirement::clause::{
    at_oldest, pinned_series, respelled, with_alpha_floor, without_alpha_floor,
};
use base::requirement::{ALPHA_FLOOR, Format, check_spec, split_build, strict_spec};
use formats::{Holds, Site, Slot, Spec, Syntax};

use crate::drift::{Comparison, Wanted};

impl Comparison<'_> {
    /// The spec that a site should have, in its own spelling. With no `cell`, placeholders stay.
    pub(super) fn new_spec(&self, site: &Site, wanted: &Wanted, cell: Option<Cell>) -> String {
        let Spec::Text(tidy) = &site.spec else { return String::new() };
        let as_written = match &site.slot {
            Ok(Slot { holds: Holds::Entry(range), .. }) if !site.text.contains('{') => {
                &site.text[range.clone()]
            }
            _ => tidy,
        };
        let build = if site.format == Format::Conda { split_build(tidy).1 } else { "" };
        let old = if build.is_empty() { as_written } else { split_build(tidy).0 };
        let syntax = site.list.syntax;
        let is_for_pip = matches!(syntax, Syntax::Pip | Syntax::CondaAndPip);
        let in_series = pinned_series(site.format, old);
        let new = match wanted {
            Wanted::Spec(spec) => cell.map_or(spec.clone(), |cell| cell.cuda.fill(spec)),
            Wanted::Oldest(oldest) => {
                return at_oldest(site.format, old, oldest).unwrap_or_default();
            }
            // Only a recipe keeps the zero of 26.08, unless the entry shows otherwise.
            Wanted::Release(release) => match in_series {
                Some(series) => format!(
                    "=={}.*",
                    release.in_place_of(series, syntax.is_recipe() || series.contains(".0"))
                ),
                None if syntax.is_recipe() => release.conda_spec(),
                None => release.wheel_spec(),
            },
            Wanted::Undecided | Wanted::Unreadable | Wanted::AsItIs => return tidy.clone(),
        };
        if new.contains(' ') {
            return strict_spec(&new);
        }
        let needs_operator = !syntax.is_recipe() && new.starts_with(|c: char| c.is_ascii_digit());
        let new = match pinned_series(Format::Conda, &new) {
            Some(series) if is_for_pip && check_spec(Format::Wheel, &new).is_err() => {
                format!("=={series}.*")
            }
            Some(series) if needs_operator => format!("={series}.*"),
            _ if syntax == Syntax::RattlerBuild
                && in_series.is_none_or(|_| pinned_series(Format::Conda, &new).is_none()) =>
            {
                strict_spec(&new)
            }
            _ => new,
        };
        let is_nightly = self
            .fleet
            .by_written_name(Format::Wheel, &site.name)
            .and_then(|id| self.fleet.packages[id].series.as_ref());
        let takes_floor = old.contains(ALPHA_FLOOR)
            || !syntax.is_recipe() && is_nightly.is_some_and(|series| series.owner.is_none());
        let new = if takes_floor { with_alpha_floor(&new) } else { new };
        let new = match (in_series, pinned_series(Format::Conda, &new)) {
            (Some(_), Some(_)) => respelled(Format::Conda, old, &without_alpha_floor(&new)),
            _ => respelled(site.format, old, &new),
        };
        if build.is_empty() { new } else { with_build(&new, build) }
    }
}

/// Before a build string, conda would take `=2.5` or `2.5` as exactly 2.5.
pub(super) fn with_build(versions: &str, build: &str) -> String {
    let versions = match pinned_series(Format::Conda, versions) {
        Some(series) => format!("{series}.*"),
        None if versions.is_empty() => "*".to_owned(),
        None => versions.to_owned(),
    };
    format!("{versions} {build}")
}

/// The new text of a slot. `None` if a variable cannot give the entry that spec.
pub(super) fn new_value(site: &Site, slot: &Slot, spec: &str) -> Option<String> {
    match &slot.holds {
        Holds::Entry(range) => {
            let (head, tail) = (&site.text[..range.start], &site.text[range.end..]);
            let is_joined = !range.is_empty() && spec.starts_with(['<', '>', '=', '!', '~']);
            let needs_gap = site.list.syntax.is_recipe() && !is_joined
                || spec.starts_with(|c: char| c.is_ascii_digit() || c == '*');
            let gap = if needs_gap && !head.ends_with(' ') { " " } else { "" };
            match (spec, head.trim_end().strip_suffix('('), tail.trim_start().strip_prefix(')')) {
                ("", Some(head), Some(tail)) => Some(format!("{}{tail}", head.trim_end())),
                _ => Some(format!("{}{tail}", format!("{head}{gap}{spec}").trim_end())),
            }
        }
        Holds::Variant => Some(if spec.is_empty() { "*" } else { spec }.to_owned()),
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
