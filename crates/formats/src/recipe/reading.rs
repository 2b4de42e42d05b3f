//! What one entry of a recipe says in each cell, once its Jinja is worked out.

use std::ops::Range;

use base::requirement::{Requirement, Spec, tidy_spec};
use base::text::words;
use base::yaml::{Quotes, Style};

use super::jinja::{Tag, inline_choice, split_first, string_literal, tags};
use super::scope::{Truths, both, is_name, negated};
use super::sites::SiteReader;
use super::slots::COMPUTED;
use super::walk::Entry;
use crate::site::UNREADABLE_SPEC;
use crate::{Demand, Holds, Role, Slot};

/// What an entry says in one cell.
#[derive(PartialEq)]
pub(super) struct Reading {
    pub name: String,
    pub spec: Demand,
    pub slot: Result<Slot, &'static str>,
}

/// One of the texts that `${{ "a" if x else "b" }}` chooses between, or all of any other entry.
pub(super) struct Branch {
    pub text: String,
    pub holds: Truths,
    /// The bytes of that text, or why there are none to edit.
    place: Result<(Range<usize>, Quotes), &'static str>,
}

/// A spec with Jinja in it, and the text around its first expression.
struct ComputedSpec<'a> {
    text: &'a str,
    before: &'a str,
    expression: &'a str,
    after: &'a str,
}

impl SiteReader<'_> {
    fn is_shared_with_other_platform(&self, entry: &Entry) -> bool {
        let mut all = self.recipe.parts.iter().flat_map(|part| &part.entries);
        self.recipe.document.appearances(&entry.node) > 1
            && all
                .any(|other| other.node.range == entry.node.range && other.is_for_other_platform())
    }

    pub(super) fn branches(&self, entry: &Entry) -> Vec<Branch> {
        let (recipe, node) = (self.recipe, &entry.node);
        let Some(mut rest) = inline_choice(&entry.text) else {
            let place = match node.style {
                Style::Block => Err(COMPUTED),
                _ if self.is_shared_with_other_platform(entry) => {
                    Err("an anchor shares it with an entry for another platform")
                }
                _ => Ok((node.range.clone(), recipe.document.quotes(node))),
            };
            return vec![Branch {
                text: entry.text.clone(),
                holds: entry.guard.holds.clone(),
                place,
            }];
        };
        let raw = &recipe.document.text[node.range.clone()];
        let start_of_text = raw.find(&entry.text).map(|at| node.range.start + at);
        let (mut branches, mut remaining) = (Vec::new(), entry.guard.holds.clone());
        while !rest.is_empty() {
            let (value, tail) = split_first(rest, " if ");
            let (condition, tail) = split_first(tail, " else ");
            let truths = if condition.is_empty() {
                recipe.variables.scope.always()
            } else {
                recipe.variables.scope.holds(condition)
            };
            let literal = string_literal(value);
            let offset = |inside: &str| inside.as_ptr() as usize - entry.text.as_ptr() as usize;
            let place = literal.zip(start_of_text).map(|(inside, start)| {
                (start + offset(inside)..start + offset(inside) + inside.len(), Quotes::Raw)
            });
            let place = place.ok_or(COMPUTED);
            let text = literal.map_or_else(|| recipe.dialect.tag(value), str::to_owned);
            if !text.is_empty() {
                branches.push(Branch { text, holds: both(&remaining, &truths), place });
            }
            (remaining, rest) = (both(&remaining, &negated(&truths)), tail);
        }
        branches
    }

    /// One reading for each cell, or one for all.
    pub(super) fn read(&self, entry: &Entry, branch: &Branch) -> Vec<Reading> {
        let text = branch.text.as_str();
        let tag = tags(text).next().and_then(Result::ok);
        let head = tag.as_ref().map_or(text, |tag| text[..tag.range.start].trim_end_matches('$'));
        let in_place = |spec: Range<usize>| {
            let (range, quotes) = branch.place.clone()?;
            Ok(Slot { path: self.recipe.path.clone(), range, quotes, holds: Holds::Entry(spec) })
        };
        match (Requirement::parse(head), tag) {
            (None, None) => vec![unreadable("", Demand::Unknown)],
            // Conda has no extras, so these brackets are something else.
            (Some(parts), None) if !parts.extras.is_empty() => {
                vec![unreadable(parts.name, Demand::Unknown)]
            }
            (Some(parts), None) => {
                let plain =
                    || reading(parts.name, parts.versions(), in_place(parts.spec_range.clone()));
                self.pinned_by_variant(entry.role, &parts, plain)
            }
            (Some(parts), Some(tag)) if parts.name_range.end < head.len() => {
                let start = if parts.spec.is_empty() { head.len() } else { parts.spec_range.start };
                let (before, after) = (&head[start..], &text[tag.range.end..]);
                let computed =
                    ComputedSpec { text: &text[start..], before, expression: tag.body, after };
                self.read_computed_spec(parts.name, &computed, in_place(start..text.len()))
            }
            (_, Some(tag)) => self.read_computed_name(text, &tag, &in_place),
        }
    }

    fn read_computed_spec(
        &self,
        name: &str,
        ComputedSpec { text, before, expression, after }: &ComputedSpec<'_>,
        in_place: Result<Slot, &'static str>,
    ) -> Vec<Reading> {
        let scope = &self.recipe.variables.scope;
        if matches!(before.trim(), "" | "=" | "==")
            && words(text).any(|word| self.recipe.follows_version(word))
        {
            return vec![unreadable(name, Demand::Derived)];
        }
        let is_one_variable =
            is_name(expression) && !after.contains('{') && !scope.reads_cuda(expression);
        let in_cell = |(cell, spec): (usize, Option<String>)| {
            let Some(spec) = spec else { return unreadable(name, Demand::Unknown) };
            let holds = Holds::Variable { before: tidy_spec(before), after: (*after).to_owned() };
            let slot = if is_one_variable {
                self.variable_slot(expression, cell, holds)
            } else {
                in_place.clone()
            };
            reading(name, Spec::parse(&spec), slot)
        };
        scope.render(text).into_iter().enumerate().map(in_cell).collect()
    }

    /// The builders give a bare entry of `build` or `host` the value of a variant of its name.
    fn pinned_by_variant(
        &self,
        role: Role,
        parts: &Requirement<'_>,
        plain: impl Fn() -> Reading,
    ) -> Vec<Reading> {
        let may_be = matches!(role, Role::Build | Role::Host)
            && parts.spec.is_empty()
            && parts.name != "python";
        let key = parts.name.replace('-', "_");
        if !may_be || !self.recipe.variables.defines(&key) {
            return vec![plain()];
        }
        let in_cell = |cell: usize| match self.recipe.variables.variant_values(&key, cell)[..] {
            [only] if !only.file.is_ci_support() => reading(
                parts.name,
                Spec::parse(only.node.text().unwrap_or_default()),
                self.variable_slot(&key, cell, Holds::Variant),
            ),
            _ => plain(),
        };
        (0..self.recipe.variables.scope.builds.len()).map(in_cell).collect()
    }

    /// An entry whose name is Jinja, or runs into it.
    fn read_computed_name(
        &self,
        text: &str,
        tag: &Tag<'_>,
        in_place: &dyn Fn(Range<usize>) -> Result<Slot, &'static str>,
    ) -> Vec<Reading> {
        let scope = &self.recipe.variables.scope;
        if let Some((function, arguments)) =
            tag.body.split_once('(').filter(|_| tag.range.start <= 1)
        {
            let arguments = arguments.trim_end().strip_suffix(')').unwrap_or(arguments);
            let first = split_first(arguments, ",").0;
            match function.trim() {
                "pin_subpackage" | "pin_compatible" => {
                    let name = |value: &Option<minijinja::Value>| {
                        value.as_ref().map(ToString::to_string).unwrap_or_default()
                    };
                    let names = scope.evaluate(first);
                    return names
                        .iter()
                        .map(|value| unreadable(&name(value), Demand::Derived))
                        .collect();
                }
                call @ ("compiler" | "stdlib" | "cdt") => {
                    let language = string_literal(first).unwrap_or(first);
                    return vec![unreadable(&format!("{call}({language})"), Demand::Derived)];
                }
                _ => {}
            }
        }
        // Such as `sysroot_{{ target_platform }} >=2.28`, whose spec can be edited where it stands.
        let after_jinja = tags(text).flatten().last().map_or(0, |last| last.range.end);
        let in_cell = |whole: Option<String>| {
            let Some(parts) = whole.as_deref().and_then(Requirement::parse) else {
                return unreadable("", Demand::Unknown);
            };
            let is_written = text[after_jinja..].ends_with(parts.spec) && tag.range.start > 1;
            let slot = if is_written {
                in_place(text.len() - parts.spec.len()..text.len())
            } else {
                Err(COMPUTED)
            };
            reading(parts.name, parts.versions().filter(|_| parts.extras.is_empty()), slot)
        };
        scope.render(text).into_iter().map(in_cell).collect()
    }
}

/// A spec that cannot be read is never edited.
pub(super) fn reading(name: &str, spec: Option<Spec>, slot: Result<Slot, &'static str>) -> Reading {
    let name = name.to_ascii_lowercase();
    match spec {
        Some(spec) => Reading { name, spec: Demand::Spec(spec), slot },
        None => Reading { name, spec: Demand::Unknown, slot: Err(UNREADABLE_SPEC) },
    }
}

fn unreadable(name: &str, spec: Demand) -> Reading {
    Reading { name: name.to_ascii_lowercase(), spec, slot: Err(COMPUTED) }
}
