//! One clause of a spec, such as `>=1.2` or `==2.0.*`.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    /// Conda's version without an operator.
    Bare,
    /// Conda's `=`.
    StartsWith,
    Equal,
    /// Pip's `===`.
    Identical,
    NotEqual,
    Compatible,
    AtLeast,
    Above,
    AtMost,
    Below,
}

const OPERATORS: [(&str, Operator); 10] = [
    ("", Operator::Bare),
    ("=", Operator::StartsWith),
    ("==", Operator::Equal),
    ("===", Operator::Identical),
    ("!=", Operator::NotEqual),
    ("~=", Operator::Compatible),
    (">=", Operator::AtLeast),
    (">", Operator::Above),
    ("<=", Operator::AtMost),
    ("<", Operator::Below),
];

impl Operator {
    pub fn text(self) -> &'static str {
        OPERATORS.iter().find(|(_, own)| *own == self).map_or("", |(text, _)| text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Pin,
    Floor,
    Exclusion,
    Cap,
    AlphaFloor,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Clause {
    pub operator: Operator,
    /// Without a closing `.*`. In the manifest it may hold CUDA placeholders.
    pub version: String,
    /// The closing `.*` or `*`, if there is one.
    pub(super) wildcard: &'static str,
    /// Whether a space follows the operator.
    pub(super) is_spaced: bool,
}

impl Clause {
    pub fn new(operator: Operator, version: &str) -> Self {
        let wildcard = [".*", "*"].into_iter().find(|end| version.ends_with(end)).unwrap_or("");
        let version = version[..version.len() - wildcard.len()].to_owned();
        Self { operator, version, wildcard, is_spaced: false }
    }

    /// Reads the clause that starts `text`, and returns what follows it.
    pub(super) fn read(text: &str) -> Option<(Self, &str)> {
        let after_operator = text.trim_start_matches(['<', '>', '=', '!', '~']);
        let written = &text[..text.len() - after_operator.len()];
        let (_, operator) = OPERATORS.into_iter().find(|(own, _)| *own == written)?;
        let start = after_operator.trim_start();
        let rest = start.trim_start_matches(is_version_character);
        let version = &start[..start.len() - rest.len()];
        let is_spaced = start.len() < after_operator.len();
        (!version.is_empty()).then(|| (Self { is_spaced, ..Self::new(operator, version) }, rest))
    }

    pub fn kind(&self) -> Kind {
        match self.operator {
            Operator::AtLeast if self.version == "0.0.0a0" => Kind::AlphaFloor,
            Operator::AtLeast | Operator::Above => Kind::Floor,
            Operator::AtMost | Operator::Below => Kind::Cap,
            Operator::NotEqual => Kind::Exclusion,
            _ => Kind::Pin,
        }
    }

    /// Whether pip takes its version for a pre-release.
    pub fn names_prerelease(&self) -> bool {
        self.version.contains(char::is_alphabetic)
            && self
                .version
                .parse()
                .is_ok_and(|version: pep440_rs::Version| version.any_prerelease())
    }

    pub fn has_wildcard(&self) -> bool {
        !self.wildcard.is_empty()
    }

    /// Whether it is `==1.2.*`, which conda reads as a series only at the start of a spec.
    pub(super) fn is_pip_series(&self) -> bool {
        self.operator == Operator::Equal && self.has_wildcard()
    }

    /// The same clause for another version.
    pub fn at(&self, version: &str) -> Self {
        Self { version: version.to_owned(), ..self.clone() }
    }
}

pub(super) fn is_version_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._+-!*{}".contains(c)
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.is_spaced { " " } else { "" };
        write!(f, "{}{gap}{}{}", self.operator.text(), self.version, self.wildcard)
    }
}
