//! A recipe's own variables: the keys of `context`, or its `{% set %}` statements.

use std::ops::Range;

use base::packaging::{Dialect, Piece, SettingValue, Template};
use base::text::{self, Edit, Obstacle, Splice, lines_of};
use base::yaml::{Node, Quotes};

use super::Stated;
use crate::recipe::jinja::{split_outside_brackets, tags};
use crate::recipe::{Definition, Recipe};

impl Recipe {
    /// A variable that the recipe itself defines.
    pub fn variable(&self, name: &str) -> Option<Stated> {
        match self.variables.definitions.get(name)? {
            Definition::Context { value, .. } => Some(self.stated(value)),
            Definition::Set { expression, .. } => {
                let parts = split_outside_brackets(&self.document.text[expression.clone()], "~");
                let value =
                    parts.into_iter().map(|part| self.piece(part.trim())).collect::<Option<_>>();
                let line = self.document.line_at(expression.start);
                Some(Stated {
                    value: value.map(SettingValue::Text),
                    line,
                    obstacle: None,
                    node: self.document.root.clone(),
                })
            }
            Definition::Computed => {
                let obstacle = Some("the recipe defines it more than once");
                Some(Stated { value: None, line: 1, obstacle, node: self.document.root.clone() })
            }
            Definition::Variant(_) => None,
        }
    }

    /// A value with the recipe's own variables replaced by what they stand for, where that is known.
    pub fn spelled_out(&self, template: &Template) -> Template {
        let value_of = |piece: &Piece| match piece {
            Piece::Variable(name) => self.variable(name)?.value?.templates().first().cloned(),
            _ => None,
        };
        template.replacing(value_of).replacing(value_of)
    }

    /// The same for any text of the recipe. Jinja that no placeholder stands for stays as it is.
    pub fn text_spelled_out(&self, text: &str) -> String {
        self.template(text)
            .map_or(text.to_owned(), |template| self.spelled_out(&template).to_string())
    }

    pub(super) fn set_variable(&self, name: &str, value: &SettingValue) -> Result<Edit, Obstacle> {
        match (value.templates().first(), self.dialect) {
            (None, _) => self.remove_variable(name),
            (Some(template), Dialect::RattlerBuild) => {
                self.define(name, &template.in_recipe(self.dialect))
            }
            (Some(template), Dialect::CondaBuild) => {
                self.define(name, &template.expression(self.dialect))
            }
        }
    }

    /// Defines a variable: with the text of a scalar in `context`, or an expression in `{% set %}`.
    pub fn define(&self, name: &str, text: &str) -> Result<Edit, Obstacle> {
        let (document, source) = (&self.document, &self.document.text);
        // Without quotes an older rattler-build makes a number of a result such as `01234567`.
        let quoted = if text.contains('"') { Quotes::Single } else { Quotes::Double }.around(text);
        match (self.variables.definitions.get(name), document.root.entry("context")) {
            (Some(Definition::Context { value, .. }), _) => {
                Ok(document.replace(value, text).into())
            }
            (Some(Definition::Set { expression, .. }), _) => {
                Ok(Splice { range: expression.clone(), text: text.to_owned() }.into())
            }
            _ if self.dialect == Dialect::CondaBuild => {
                let at = self.place_for_set(name);
                Ok(Splice::lines(source, at, [format!("{{% set {name} = {text} %}}")]).into())
            }
            (_, Some((key, context))) => {
                // Variables are worked out in order, so it goes above the first that reads it.
                let reads_it = |(_, value): &&(Node, Node)| {
                    tags(value.text().unwrap_or_default())
                        .flatten()
                        .any(|tag| text::words(tag.body).any(|word| word == name))
                };
                let lines = [format!("{name}: {quoted}")];
                let above = context
                    .entries()
                    .iter()
                    .find(reads_it)
                    .and_then(|(next, _)| document.insert_entry_before(key, next, &lines));
                above.map_or_else(|| document.insert_entry(Some(key), context, None, &lines), Ok)
            }
            (_, None) => {
                let entry = format!("{}{name}: {quoted}", " ".repeat(document.layout().step));
                let lines = ["context:".to_owned(), entry, String::new()];
                Ok(Edit::from(Splice::lines(source, self.top_of_yaml(), lines))
                    .claiming(&document.root.range))
            }
        }
    }

    /// Where a new `{% set %}` goes: above the first at the top that reads it, or else below them all.
    fn place_for_set(&self, name: &str) -> usize {
        let (source, top) = (&self.document.text, self.top_of_yaml());
        let is_at_top = |tag: &Range<usize>| {
            tag.end <= top && !self.branches.iter().any(|branch| branch.range.contains(&tag.start))
        };
        let sets = self.variables.definitions.values().filter_map(|definition| match definition {
            Definition::Set { tag, expression, .. } if is_at_top(tag) => {
                Some((tag, &source[expression.clone()]))
            }
            _ => None,
        });
        let readers =
            sets.clone().filter(|(_, expression)| text::words(expression).any(|word| word == name));
        let above = readers.map(|(tag, _)| text::line_start(source, tag.start)).min();
        above.or_else(|| sets.map(|(tag, _)| text::next_line(source, tag.end)).max()).unwrap_or(top)
    }

    /// The start of the line of the first key, other than `schema_version`, outside any Jinja block.
    fn top_of_yaml(&self) -> usize {
        let mut keys = self.document.root.entries().iter().map(|(key, _)| key);
        let first =
            keys.find(|key| key.text() != Some("schema_version")).map_or(0, |key| key.range.start);
        let around = self.branches.iter().filter(|branch| branch.range.contains(&first));
        text::line_start(
            &self.document.text,
            around.map(|branch| branch.opener.start).min().unwrap_or(first),
        )
    }

    pub fn remove_variable(&self, name: &str) -> Result<Edit, Obstacle> {
        let (document, source) = (&self.document, &self.document.text);
        match (self.variables.definitions.get(name), document.root.entry("context")) {
            (Some(Definition::Context { .. }), Some((key, context)))
                if context.entries().len() == 1 =>
            {
                document.remove_entry(&document.root, key)
            }
            (Some(Definition::Context { key, .. }), Some((_, context))) => {
                document.remove_entry(context, key)
            }
            (Some(Definition::Set { tag, .. }), _) => {
                let line = lines_of(source, tag);
                let is_alone = source[line.clone()].trim().len() == tag.len();
                Ok(Splice::remove(if is_alone { line } else { tag.clone() }).into())
            }
            _ => Err("the recipe does not define it in one place".to_owned()),
        }
    }
}
