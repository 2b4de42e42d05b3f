//! The two kinds of conda recipe.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    /// `recipe.yaml`.
    RattlerBuild,
    /// `meta.yaml`.
    CondaBuild,
}

impl Dialect {
    pub const ALL: [Self; 2] = [Self::CondaBuild, Self::RattlerBuild];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::RattlerBuild => "recipe.yaml",
            Self::CondaBuild => "meta.yaml",
        }
    }

    /// An expression between the dialect's delimiters.
    pub fn tag(self, expression: &str) -> String {
        format!("{}{{{{ {expression} }}}}", if self == Self::RattlerBuild { "$" } else { "" })
    }
}
