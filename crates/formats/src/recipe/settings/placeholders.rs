//! Reads a recipe's Jinja as the placeholders of a block's value.

use base::packaging::{Piece, Template};
use base::text;

use crate::recipe::Recipe;
use crate::recipe::jinja::{TagKind, split_outside_brackets, string_literal, tags};
use crate::recipe::scope::is_name;

impl Recipe {
    /// `None` if the text has Jinja that no placeholder stands for.
    pub(super) fn template(&self, text: &str) -> Option<Template> {
        let (mut template, mut done) = (Template::default(), 0);
        for tag in tags(text) {
            let tag = tag.ok().filter(|tag| tag.kind == TagKind::Expression)?;
            let literal = text[done..tag.range.start].trim_end_matches('$');
            template.extend([Piece::Text(literal.to_owned()), self.piece(tag.body)?]);
            done = tag.range.end;
        }
        template.extend([Piece::Text(text[done..].to_owned())]);
        Some(template)
    }

    pub(super) fn piece(&self, expression: &str) -> Option<Piece> {
        if let Some(text) = string_literal(expression) {
            return Some(Piece::Text(text.to_owned()));
        }
        let between = |start: &str, end: char| expression.strip_prefix(start)?.strip_suffix(end);
        let call =
            between("env.get(", ')').or(between("environ.get(", ')')).or(between("environ[", ']'));
        if let Some(arguments) = call {
            let arguments = split_outside_brackets(arguments, ",");
            let default = |argument: &&str| {
                let value =
                    argument.trim().trim_start_matches("default").trim_start_matches([' ', '=']);
                string_literal(value)
                    .or(value.parse::<u64>().is_ok().then_some(value))
                    .map(str::to_owned)
            };
            let default = arguments.get(1).map(default);
            let name = string_literal(arguments[0].trim())?.to_owned();
            return (default != Some(None))
                .then(|| Piece::Env { name, default: default.flatten() });
        }
        let compact = |text: &str| text.replace(' ', "").replace('\'', "\"");
        let tags = text::words(expression).map(|word| Piece::Tag(word.to_owned()));
        let mut known = [Piece::Commit, Piece::Arch, Piece::Hash].into_iter().chain(tags);
        let found =
            known.find(|piece| compact(&piece.expression(self.dialect)) == compact(expression));
        found.or_else(|| is_name(expression).then(|| Piece::Variable(expression.to_owned())))
    }
}
