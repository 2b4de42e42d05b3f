//! The choices that a `load.py` makes.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Prefer {
    #[default]
    Wheel,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Returns {
    Handle,
    List,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    #[default]
    Warn,
    Raise,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Preload {
    Module { name: String },
    Pathfinder { name: String },
    Soname { name: String, global_because: Option<String> },
}

impl std::fmt::Display for Preload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pathfinder { name } => write!(f, "{name} (pathfinder)"),
            Self::Soname { name, global_because: Some(_) } => write!(f, "{name} (global)"),
            Self::Module { name } | Self::Soname { name, .. } => f.write_str(name),
        }
    }
}
