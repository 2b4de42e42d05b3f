//! The recipe settings that a package takes from blocks, as one flat table.

use std::fmt;

use indexmap::IndexMap;

use super::{Dialect, Piece, Template};
use crate::finding::Position;

pub type Settings = IndexMap<SettingKey, Setting>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SettingKey {
    Secret(String),
    Env(String),
    BuildString,
    Context(String),
    /// The keys below `build:` in a `recipe.yaml`.
    Option(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SettingValue {
    /// The key must not be there.
    Absent,
    /// Empty for a secret.
    Text(Template),
    List(Vec<Template>),
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub value: SettingValue,
    pub at: Position,
}

/// The keys under `build:` that a block can hold.
pub const BUILD_OPTIONS: [&str; 5] =
    ["always_include_files", "dynamic_linking", "files", "prefix_detection", "python"];

pub const HASH_HELP: &str = "rattler-build knows `{hash}` only in the build string: take it out of this value in the manifest";

const DETECT_IN_BINARIES: &str = "detect_binary_files_with_prefix";

/// Options as rattler-build names them, each with its key under `build:` in a `meta.yaml`.
const META_OPTIONS: [(&str, &str); 13] = [
    ("dynamic_linking.binary_relocation", "binary_relocation"),
    ("dynamic_linking.missing_dso_allowlist", "missing_dso_whitelist"),
    ("dynamic_linking.overdepending_behavior", "error_overdepending"),
    ("dynamic_linking.overlinking_behavior", "error_overlinking"),
    ("dynamic_linking.rpath_allowlist", "runpath_whitelist"),
    ("dynamic_linking.rpaths", "rpaths"),
    ("prefix_detection.ignore", "ignore_prefix_files"),
    ("prefix_detection.ignore_binary_files", DETECT_IN_BINARIES),
    ("python.entry_points", "entry_points"),
    ("python.preserve_egg_dir", "preserve_egg_dir"),
    ("python.skip_pyc_compilation", "skip_compile_pyc"),
    ("python.version_independent", "python_version_independent"),
    ("always_include_files", "always_include_files"),
];

impl SettingKey {
    pub fn option(dotted: &str) -> Self {
        Self::Option(dotted.split('.').map(str::to_owned).collect())
    }

    /// Whether it is a setting of the build script, which a shared build has too.
    pub fn is_of_script(&self) -> bool {
        matches!(self, Self::Secret(_) | Self::Env(_))
    }

    /// Whether the builder can work `value` out here. rattler-build knows `hash` only in the build string.
    pub fn can_hold(&self, value: &SettingValue, dialect: Dialect) -> bool {
        let has_hash = value.templates().iter().any(|template| template.0.contains(&Piece::Hash));
        !has_hash || dialect == Dialect::CondaBuild || *self == Self::BuildString
    }

    /// Whether it is an option below `table`, as `python.entry_points` is below `python`.
    pub fn is_inside(&self, table: &Self) -> bool {
        matches!((self, table), (Self::Option(keys), Self::Option(above)) if keys.len() > above.len() && keys.starts_with(above))
    }

    /// conda-build's name for an option, if it has that option.
    pub fn in_meta(&self) -> Option<&'static str> {
        let found = META_OPTIONS.iter().find(|(dotted, _)| Self::option(dotted) == *self);
        found.map(|(_, key)| *key)
    }

    pub fn from_meta(key: &str) -> Option<Self> {
        META_OPTIONS.iter().find(|(_, own)| *own == key).map(|(dotted, _)| Self::option(dotted))
    }
}

impl fmt::Display for SettingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "the secret {name}"),
            Self::Env(name) => write!(f, "the script variable {name}"),
            Self::BuildString => f.write_str("the build string"),
            Self::Context(name) => write!(f, "the recipe variable {name}"),
            Self::Option(keys) => write!(f, "build.{}", keys.join(".")),
        }
    }
}

impl SettingValue {
    pub fn templates(&self) -> &[Template] {
        match self {
            Self::Absent => &[],
            Self::Text(template) => std::slice::from_ref(template),
            Self::List(templates) => templates,
        }
    }

    /// The recipe variables that it reads.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.templates().iter().flat_map(Template::variables)
    }

    pub fn map(&self, change: impl Fn(&Template) -> Template) -> Self {
        match self {
            Self::Absent => Self::Absent,
            Self::Text(template) => Self::Text(change(template)),
            Self::List(templates) => Self::List(templates.iter().map(change).collect()),
        }
    }

    /// Translates an option's value from rattler-build's words to conda-build's, or back.
    pub fn translated(&self, meta_key: &str, is_for_meta: bool) -> Self {
        let pairs = match meta_key {
            DETECT_IN_BINARIES => [("true", "false"), ("false", "true")],
            _ if meta_key.starts_with("error_") => [("error", "true"), ("ignore", "false")],
            _ => return self.clone(),
        };
        let word = |template: &Template| {
            let mut pairs = pairs.iter().map(|&(a, b)| if is_for_meta { (a, b) } else { (b, a) });
            let found = pairs.find(|(from, _)| template.to_string().eq_ignore_ascii_case(from));
            found.map_or(template.clone(), |(_, to)| Template::text(to))
        };
        self.map(word)
    }
}

impl fmt::Display for SettingValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<_> = self.templates().iter().map(Template::to_string).collect();
        match self {
            Self::List(_) => write!(f, "[{}]", texts.join(", ")),
            _ => f.write_str(&texts.concat()),
        }
    }
}
