//! Values that have a short and a long spelling.

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Visitor};

use base::condition::Arch;
use base::packaging::Cudart;
use base::yaml::{self, Spanned};

use super::{Map, Text};

/// One word, or a mapping.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
pub enum Either<Short, Long> {
    Short(Short),
    Long(Long),
}

/// How a short form is read from its text.
pub trait Word: Sized {
    fn read<E: de::Error>(text: &str) -> Result<Self, E>;
}

impl Word for String {
    fn read<E: de::Error>(text: &str) -> Result<Self, E> {
        Ok(text.to_owned())
    }
}

impl Word for bool {
    fn read<E: de::Error>(text: &str) -> Result<Self, E> {
        text.to_ascii_lowercase().parse().map_err(|_| E::unknown_variant(text, &["true", "false"]))
    }
}

impl Word for u32 {
    fn read<E: de::Error>(text: &str) -> Result<Self, E> {
        text.parse().map_err(|_| E::custom(format!("expected a whole number, found `{text}`")))
    }
}

impl Word for Cudart {
    fn read<E: de::Error>(text: &str) -> Result<Self, E> {
        Self::deserialize(yaml::choice(text))
    }
}

// Not derived: `untagged` would buffer the value, and lose both its position and the real error.
impl<'de, Short: Word, Long: Deserialize<'de>> Deserialize<'de> for Either<Short, Long> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Forms<Short, Long>(PhantomData<(Short, Long)>);

        impl<'de, Short: Word, Long: Deserialize<'de>> Visitor<'de> for Forms<Short, Long> {
            type Value = Either<Short, Long>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("one value or a mapping")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Short::read(text).map(Either::Short)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                Long::deserialize(MapAccessDeserializer::new(map)).map(Either::Long)
            }
        }

        deserializer.deserialize_any(Forms(PhantomData))
    }
}

/// Text that may be left blank.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(inline, with = "Option<String>")]
pub struct OrBlank(pub Option<Text>);

impl<'de> Deserialize<'de> for OrBlank {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Nothing is an empty list, and one text a list of one.
        match <[Text; 1]>::try_from(Vec::deserialize(deserializer)?) {
            Ok([text]) => Ok(Self(Some(text))),
            Err(texts) if texts.is_empty() => Ok(Self(None)),
            Err(_) => Err(de::Error::custom("expected text, found a list")),
        }
    }
}

/// Text, or one text for each CUDA major.
pub type ByMajor = Spanned<Either<String, Map<Text>>>;
pub type Pin = Either<String, PinTable>;
pub type Dependency = Spanned<Either<String, DependencyTable>>;
pub type Library = Spanned<Either<String, LibraryTable>>;
pub type Preload = Spanned<Either<String, PreloadTable>>;
pub type CudartSetting = Spanned<Either<Cudart, CudartTable>>;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CudartTable {
    /// In the conda package.
    pub conda: Option<Cudart>,
    /// In the wheel.
    pub wheel: Option<Cudart>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PinTable {
    /// The spec in both formats.
    pub spec: Option<Text>,
    /// The spec in conda recipes, or one for each CUDA major.
    pub conda: Option<ByMajor>,
    /// The spec in wheels, or one for each CUDA major.
    pub wheel: Option<ByMajor>,
    /// One spec for each CUDA major, in both formats.
    pub cuda: Option<Map<Text>>,
    /// A release of a package that follows releases, spelled for each format.
    pub release: Option<Text>,
    /// A floor, a cap or exclusions for the entries that no whole spec speaks for. Each keeps its other clauses.
    pub within: Option<Text>,
    /// Clauses that those entries lose, such as `<2`; or `cap` for whichever cap they have.
    pub lift: Option<Text>,
    /// The version for `dependencies: oldest` entries, if that is not the floor.
    pub oldest: Option<Text>,
    /// Lists in hand-written files that have a spec of their own.
    pub lists: Map<Spanned<Either<String, PinTable>>>,
    /// Lists in hand-written files that the pin leaves alone.
    pub except: Vec<Text>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DependencyTable {
    /// The dependency as in the short form: a name, then optional `[extras]` and a spec.
    pub name: Text,
    /// A spec, in any form that a pin takes.
    pub spec: Option<Spanned<Pin>>,
    /// Where the dependency applies.
    pub when: Option<Spanned<When>>,
    /// How a generated recipe pins a package of the same version series.
    pub pin: Option<Closeness>,
    /// `false` keeps `-cuNN` off this one wheel dependency.
    pub suffix: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct When {
    /// A CUDA major such as 12, or a range such as ">=12.6".
    pub cuda: Option<Text>,
    /// One architecture.
    pub arch: Option<Arch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Closeness {
    /// The same version. The default within a repo.
    Version,
    /// The same release. The default between repos.
    Release,
    /// At least the version that was built against, within its release.
    Compatible,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LibraryTable {
    /// The file's name.
    pub file: Text,
    /// Its SONAME, if that differs.
    pub soname: Option<Text>,
    /// `false` for a library that is shipped but not loaded by `load_library()`.
    pub preload: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreloadTable {
    /// A module that has `load_library()`.
    pub module: Option<Text>,
    /// A library name that `cuda.pathfinder` knows.
    pub pathfinder: Option<Text>,
    /// A SONAME to open from the system.
    pub soname: Option<Text>,
    /// Why this `soname` must be opened with RTLD_GLOBAL.
    pub global: Option<Text>,
}
