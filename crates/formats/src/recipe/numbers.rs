//! The values of `context` that rattler-build takes for numbers, where the recipe needs text.

use base::text::words;
use base::yaml::{Node, Style};

use super::Recipe;
use super::jinja::{split_outside_brackets, string_literal, tags};
use super::variables::Definition;

pub struct UnquotedNumber<'a> {
    pub name: &'a str,
    pub line: usize,
    pub harm: Harm<'a>,
    /// Whether it is one expression, whose type rattler-build keeps from 0.58 on.
    pub is_right_when_new: bool,
}

pub enum Harm<'a> {
    LosesZeros,
    /// It is compared with this string, on this line.
    NeverEquals(&'a str, usize),
}

impl Recipe {
    pub fn unquoted_numbers(&self) -> Vec<UnquotedNumber<'_>> {
        let expressions = self.expressions();
        let mut found = Vec::new();
        for (name, definition) in &self.variables.definitions {
            let Definition::Context { value, .. } = definition else { continue };
            let Some(text) = value.text().filter(|_| value.style == Style::Plain) else { continue };
            let first = tags(text).next().and_then(Result::ok);
            let lone =
                first.as_ref().filter(|tag| tag.range == (1..text.len())).map(|tag| tag.body);
            let is_right_when_new = lone.is_some_and(|body| words(body).all(|word| word != "int"));
            if first.is_none() && !is_digits(text) || is_right_when_new && self.needs_new_builder()
            {
                continue;
            }
            let compared = expressions.iter().find_map(|(offset, expression)| {
                let string = compared_digits(expression, name)?;
                Some(Harm::NeverEquals(string, self.document.line_at(*offset)))
            });
            let is_padded = first.is_none() && text.len() > 1 && text.starts_with('0');
            let loses_zeros = is_padded || lone.is_some_and(is_short_commit_id);
            if let Some(harm) = compared.or(loses_zeros.then_some(Harm::LosesZeros)) {
                let line = self.document.line(value);
                found.push(UnquotedNumber { name, line, harm, is_right_when_new });
            }
        }
        found
    }

    /// A `staging` output needs rattler-build 0.58, and conda-forge always builds with the newest.
    fn needs_new_builder(&self) -> bool {
        let is_staging = |output: &Node| output.get("staging").is_some();
        self.document.root.items_of("outputs").iter().any(is_staging)
            || self.variant_files.iter().any(|file| file.is_ci_support())
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether an expression is the start of a commit id, which is all digits now and then.
fn is_short_commit_id(expression: &str) -> bool {
    expression.starts_with("git.")
        && expression.ends_with(']')
        && words(expression).any(|word| word == "head_rev" || word == "latest_tag_rev")
}

/// A string of digits that an expression compares a variable with.
fn compared_digits<'a>(expression: &'a str, variable: &str) -> Option<&'a str> {
    if !expression.contains(variable) {
        return None;
    }
    let mut conditions = vec![expression];
    for keyword in [" if ", " else ", " and ", " or "] {
        conditions = conditions.iter().flat_map(|whole| whole.split(keyword)).collect();
    }
    let bare = |side: &'a str| {
        side.trim().trim_start_matches("not ").trim_matches(['(', ')', '[', ']', ' '])
    };
    let digits = |side: &'a str| {
        let strings = split_outside_brackets(bare(side), ",").into_iter();
        strings.filter_map(|string| string_literal(string.trim())).find(|string| is_digits(string))
    };
    let in_condition = |condition: &'a str| {
        let operators = ["==", "!=", "<=", ">=", "<", ">", " not in ", " in "];
        let (left, right) = operators.iter().find_map(|operator| condition.split_once(operator))?;
        let mut sides = [(left, right), (right, left)].into_iter();
        digits(sides.find(|(one, _)| bare(one) == variable)?.1)
    };
    conditions.into_iter().find_map(in_condition)
}
