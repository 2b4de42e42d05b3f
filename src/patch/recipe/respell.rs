//! Gives a recipe's entry another spec: in place, or where its variable is defined.

use super::Review;
use super::actions::Action;
use super::specs::opinion;
use crate::checkout::recipe::jinja::{TagKind, tags};
use crate::checkout::recipe::{Definition, Entry, Spec};
use crate::render::header;
use crate::requirement::{Format, Parts, same_spec};
use crate::text::{Splice, line_start};
use crate::yaml::Style;

impl Review<'_> {
    /// The edit that gives an entry this spec: in place, or where its variable is defined.
    pub(super) fn respell(&self, entry: &Entry, spec: &str) -> Option<Action> {
        let editor = self.recipe.editor();
        let in_recipe = |splice| Action::Replace { variant_file: None, splice };
        let Spec::Variable { operator, name } = &entry.spec else {
            let is_readable = entry.spec_start > 0
                && entry.values.iter().all(Option::is_some)
                && entry.node.style != Style::Block;
            let head = &entry.text[..entry.spec_start];
            let gap = if head.ends_with(' ')
                || !entry.is_bare() && spec.starts_with(['<', '>', '=', '!', '~'])
            {
                ""
            } else {
                " "
            };
            return is_readable.then(|| {
                in_recipe(editor.replace(&entry.node, format!("{head}{gap}{spec}").trim_end()))
            });
        };
        let value = spec.strip_prefix(operator.as_str()).filter(|value| {
            !value.is_empty() && !value.contains('{') && self.may_redefine(name, entry, spec)
        })?;
        match self.recipe.variables.definitions.get(name)? {
            Definition::Variant { file, values } => {
                let variants = &self.recipe.variables.files[*file];
                let [only] = &values[..] else { return None };
                (!header::is_generated(&variants.text)).then(|| Action::Replace {
                    variant_file: Some(*file),
                    splice: variants.editor().replace(only, value),
                })
            }
            Definition::Context(node) => Some(in_recipe(editor.replace(node, value))),
            Definition::Set(range) => {
                Some(in_recipe(Splice { range: range.clone(), text: value.to_owned() }))
            }
            Definition::Computed => None,
        }
    }

    /// Whether each use of a variable is the spec of the entry's project, or of a package that the
    /// manifest gives the same spec. A version in a URL, say, must not move with a pin.
    fn may_redefine(&self, variable: &str, entry: &Entry, spec: &str) -> bool {
        let text = &self.recipe.text;
        let is_pinned_alike = |name: &str| {
            let declared = self.outputs.iter().flat_map(|output| {
                [&output.package.run.conda, &output.build.host, &output.build.constraints]
            });
            let all = declared.chain([&self.repo.pins.conda, &self.fleet.pins.conda]).flatten();
            all.filter(|needed| needed.name.eq_ignore_ascii_case(name))
                .filter_map(opinion)
                .any(|other| same_spec(Format::Conda, &other, spec))
        };
        tags(text).flatten().all(|tag| {
            let lead = &text[line_start(text, tag.range.start)..tag.range.start];
            let body = match tag.keyword() {
                ("set", assignment) => assignment.split_once('=').map_or("", |(_, value)| value),
                _ if tag.kind == TagKind::Comment || lead.contains('#') => "",
                _ => tag.body,
            };
            let mut words = body.split(|c: char| !c.is_alphanumeric() && c != '_');
            !words.any(|word| word == variable)
                || requirement_in(lead).is_some_and(|name| {
                    project(name) == project(&entry.name) || is_pinned_alike(name)
                })
        })
    }
}

/// The package that a line names before its spec, given the line up to there.
fn requirement_in(lead: &str) -> Option<&str> {
    let marks = ["- ", ": ", ", ", "[", "::"].into_iter();
    let start = marks.filter_map(|mark| Some(lead.rfind(mark)? + mark.len())).max()?;
    Some(Parts::split(lead[start..].trim_start_matches([' ', '"', '\'']))?.name)
}

/// What `libnvcomp-dev` and `nvcomp` have in common.
fn project(name: &str) -> &str {
    let base = ["-dev", "-devel", "-static"].into_iter().find_map(|end| name.strip_suffix(end));
    base.unwrap_or(name).trim_start_matches("lib")
}
