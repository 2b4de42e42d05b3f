//! A dependency's name beside a spec, in any kind of text.

use std::sync::LazyLock;

use regex::Regex;

use base::requirement::{Clause, ClauseKind, Format, Operator, Spec, family, range};

use super::Stale;
use super::files::Line;
use super::moves::MovedSpec;

/// What a variable or a command for a dependency's version adds to its name.
const VERSION_ENDINGS: [&str; 5] =
    ["-min-version", "-minimum-version", "-minimum-required", "-version", "-ver"];

/// What follows a name: its extras, the punctuation of some format, and a spec or a version.
static AFTER_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let extras = r#"(?:\[[^\]]*\])?["'`*]*\s*(?:\(?(?i-u:version)\s*)?"#;
    let separator = r#"(?<separator>:-|[:|(]|=\s*(?:\{\s*version\s*=\s*)?["']|=\s+)?\s*["'`]?"#;
    let (operator, version) = (r"[<>!~=]{1,2}\s*", r"\d[0-9A-Za-z.*]*");
    let spec = format!(r"[v^]?(?<spec>(?:{operator})?{version}(?:\s*,\s*{operator}{version})*)");
    let open_end = r"(?<open_end>\+|\s+(?:or|and)\s+(?:later|newer|higher|above|greater))?";
    Regex::new(&format!("^{extras}{separator}{spec}{open_end}")).expect("the pattern is valid")
});

/// Texts of which every spelling of the names holds one.
pub fn needles<'n>(names: impl IntoIterator<Item = &'n String>) -> Vec<String> {
    names
        .into_iter()
        .flat_map(|name| ["-", "_", "."].map(|joint| name.replace('-', joint)))
        .collect()
}

/// The specs that a line has right after one of `names`.
pub fn beside(line: &Line<'_>, names: &[String]) -> Vec<Spec> {
    let text = line.text.replace('≥', ">=");
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let mut found = Vec::new();
    let mut rest = text.as_str();
    while let Some(start) = rest.find(|c: char| c.is_ascii_alphanumeric()) {
        let is_list_item = text[..text.len() - rest.len() + start].trim() == "-";
        let after = rest[start..].trim_start_matches(is_in_name);
        let word = family(&rest[start..rest.len() - after.len()]);
        rest = after;
        let of_variable = VERSION_ENDINGS.iter().find_map(|ending| word.strip_suffix(ending));
        if names.iter().any(|name| name == of_variable.unwrap_or(&word)) {
            found.extend(spec_at(after, is_list_item || of_variable.is_some()));
        }
    }
    found
}

/// `is_expected` says that a version would stand here even without an operator.
fn spec_at(text: &str, is_expected: bool) -> Option<Spec> {
    let parts = AFTER_NAME.captures(text)?;
    let written = parts["spec"].trim_end_matches('.');
    if !written.starts_with(|c: char| c.is_ascii_digit()) {
        return Spec::parse(written);
    }
    if parts.name("open_end").is_some() {
        return Some(Spec::of(vec![Clause::new(Operator::AtLeast, written)]));
    }
    // "numpy 2.0 changed this" is no requirement, and `numpy: 2` may be a count.
    let is_stated = is_expected || parts.name("separator").is_some() && written.contains('.');
    Spec::parse(written).filter(|_| is_stated)
}

/// The old specs on a line. `is_open` says whether the line is to be judged for a dependency.
pub fn stale(line: &Line<'_>, moves: &[MovedSpec], is_open: impl Fn(&str) -> bool) -> Vec<Stale> {
    let mut stale = Vec::new();
    for moved in moves.iter().filter(|moved| is_open(&moved.identity)) {
        let is_new = |spec: &Spec| {
            moves.iter().any(|other| {
                other.identity == moved.identity && is_same(spec, other.format, &other.new)
            })
        };
        let copies = beside(line, &moved.names)
            .into_iter()
            .filter(|spec| keeps_old(spec, moved) && !is_new(spec));
        stale.extend(
            copies.map(|spec| Stale::Other(format!("`{} {}`", moved.identity, spec.tidy()))),
        );
    }
    stale
}

/// The text may be for either format, and conda's grammar takes pip's specs too.
fn is_same(copy: &Spec, format: Format, spec: &Spec) -> bool {
    copy.releases(Format::Conda).is_some_and(|releases| Some(releases) == spec.releases(format))
}

/// Whether a copy is the old spec, has a clause that has gone, or names the old floor as its version.
fn keeps_old(copy: &Spec, MovedSpec { format, old, new, .. }: &MovedSpec) -> bool {
    let keeps_clause = |kind| {
        let gone = old.only(kind).clauses_not_in(&new.only(kind));
        let alone = |clause: &Clause| Spec::of(vec![clause.clone()]);
        copy.only(kind)
            .clauses()
            .any(|own| gone.iter().any(|gone| is_same(&alone(own), *format, &alone(gone))))
    };
    let [floor, new_floor, own_floor] =
        [old, new, copy].map(|spec| spec.floor().and_then(range::version));
    is_same(copy, *format, old)
        || [ClauseKind::Floor, ClauseKind::Cap, ClauseKind::Exclusion].into_iter().any(keeps_clause)
        || floor.is_some() && floor != new_floor && own_floor == floor
}

/// Whether a line asks for a package, and does not merely import a module of its name.
pub fn is_required(line: &Line<'_>, name: &String) -> bool {
    let is_installed = line.text.contains("install ")
        || line.path.ends_with(".txt")
        || line.text.trim_start().starts_with("- ");
    let mut names = line.text.split([' ', '"', '\'', ',']).map(family);
    is_installed && names.any(|own| own == *name)
        || !beside(line, std::slice::from_ref(name)).is_empty()
}
