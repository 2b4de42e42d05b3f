//! Recipe settings that packages share, and versions that stand in other files.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Visitor};

use base::yaml::Spanned;

use super::{Map, OrBlank, Text};

/// Settings of a recipe. `null` in the place of a value says that the key must go.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Block {
    /// The build script's environment variables.
    pub env: Map<Option<Text>>,
    /// Variables that the script gets from the caller, and that are never written down.
    pub secrets: Option<Vec<Text>>,
    /// Secrets that must go.
    pub drop_secrets: Option<Vec<Text>>,
    /// The build string.
    pub string: Option<Text>,
    /// Recipe variables, which other values can use as `{name}`.
    pub context: Map<Option<Text>>,
    /// Build options as rattler-build names them, such as `dynamic_linking`.
    pub build: Map<Option<Spanned<BuildOption>>>,
}

/// One value, a list, or further options.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub enum BuildOption {
    Text(#[schemars(with = "super::Either<String, bool>")] String),
    List(Vec<Text>),
    Table(Map<Option<Spanned<BuildOption>>>),
}

// Not derived: `untagged` would buffer the value, and lose its position.
impl<'de> Deserialize<'de> for BuildOption {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms;

        impl<'de> Visitor<'de> for Forms {
            type Value = BuildOption;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a value, a list or a mapping")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<BuildOption, E> {
                Ok(BuildOption::Text(text.to_owned()))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<BuildOption, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items)).map(BuildOption::List)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<BuildOption, A::Error> {
                Map::deserialize(MapAccessDeserializer::new(map)).map(BuildOption::Table)
            }
        }

        deserializer.deserialize_any(Forms)
    }
}

/// Variables for a build script. A block can say all of this, and more.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    /// Passed on from the caller, and never given a value in the recipe.
    pub secrets: Vec<Text>,
    /// Passed on from the caller, each with the value to use when it is unset.
    pub forward: Map<OrBlank>,
    /// Fixed values, which may hold the same placeholders as a block's.
    pub set: Map<Text>,
}

/// A version or a branch that stands in files which are not about packaging.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Elsewhere {
    /// Patterns of paths in the repo. `*` stays within a folder, and `**` does not.
    pub files: Vec<Text>,
    /// Plain text around one placeholder, such as "ci-image:{release}-".
    #[serde(default)]
    pub text: Vec<Text>,
    /// The same, in the files' paths. A file moves when the version in its path does.
    #[serde(default)]
    pub path: Vec<Text>,
    /// Only lines that also have this text.
    #[serde(default)]
    pub line: Option<Text>,
    /// Patterns of paths to leave alone.
    #[serde(default)]
    pub except: Vec<Text>,
    /// The repos that it is for, if not all.
    #[serde(default)]
    pub repos: Vec<Text>,
}
