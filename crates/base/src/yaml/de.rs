//! Reads typed values from the tree, forgiving the forms that people write.
//!
//! The target type decides what a scalar means, so a number asked for as text keeps its spelling.
//! A lone value is a list of one, a list inside a list is spliced in, and choices ignore case.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};

use super::{Node, Value};
use crate::finding::{Failure, Finding, Position, suggest};
use crate::rules::input::{INVALID_VALUE, MISSING_KEY, UNKNOWN_KEY};

const MAX_REPORTED: usize = 20;
const SPANNED: &str = "$Spanned";

/// Reads a `T`. After a fault it reads again without the faulty node, to report the others too.
pub fn deserialize<T: DeserializeOwned>(root: &Node) -> Result<T, Failure> {
    let mut skipped = HashSet::new();
    let mut findings = Vec::new();
    loop {
        let error = match T::deserialize(Reader { node: root, skipped: &skipped }) {
            Ok(value) => return Failure::check(findings).map(|()| value),
            Err(error) => error,
        };
        let (position, range) = error.culprit.unwrap_or((root.position, (0, 0)));
        let follows_from_a_skip = error.finding.rule == MISSING_KEY
            && skipped.iter().any(|(start, _)| (range.0..=range.1).contains(start));
        if !follows_from_a_skip {
            findings.push(error.finding.at(position));
        }
        if !skipped.insert(range) || findings.len() == MAX_REPORTED {
            return Err(Failure(crate::finding::tidy(findings)));
        }
    }
}

/// A value, and where it was written.
#[derive(Clone, Debug, Default)]
pub struct Spanned<T> {
    pub value: T,
    pub at: Position,
}

impl<T> std::ops::Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: PartialEq> PartialEq for Spanned<T> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl<T: Eq> Eq for Spanned<T> {}

impl<T: std::hash::Hash> std::hash::Hash for Spanned<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.value.hash(state);
    }
}

impl std::borrow::Borrow<str> for Spanned<String> {
    fn borrow(&self) -> &str {
        &self.value
    }
}

impl<T: fmt::Display> fmt::Display for Spanned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Pair<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Pair<T> {
            type Value = Spanned<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a position and a value")
            }

            fn visit_map<A: de::MapAccess<'de>>(
                self,
                mut pair: A,
            ) -> Result<Self::Value, A::Error> {
                let entry = pair.next_entry()?;
                let ((line, column, width), value) =
                    entry.ok_or_else(|| de::Error::invalid_length(0, &self))?;
                Ok(Spanned { value, at: Position { line, column, width } })
            }
        }

        deserializer.deserialize_newtype_struct(SPANNED, Pair(PhantomData))
    }
}

type Identity = (usize, usize);

#[derive(Debug)]
struct Error {
    finding: Finding,
    /// The innermost node that was being read.
    culprit: Option<(Position, Identity)>,
}

impl From<Finding> for Error {
    fn from(finding: Finding) -> Self {
        Self { finding, culprit: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.finding.message)
    }
}

impl std::error::Error for Error {}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Finding::new(INVALID_VALUE, message.to_string()).into()
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        let help = match field.split_once(':') {
            Some(_) => "put a space after the colon".to_owned(),
            None if field.starts_with(['<', '>', '!', '=']) => {
                "quote a spec that holds a comma".to_owned()
            }
            None => suggest(field, expected.iter().copied()),
        };
        Finding::new(UNKNOWN_KEY, format!("unknown key `{field}`")).help(help).into()
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        let finding = Finding::new(INVALID_VALUE, format!("unknown value `{variant}`"));
        finding.help(suggest(variant, expected.iter().copied())).into()
    }

    fn missing_field(field: &'static str) -> Self {
        Finding::new(MISSING_KEY, format!("`{field}` is missing"))
            .help(format!("add `{field}:` here"))
            .into()
    }
}

#[derive(Clone, Copy)]
struct Reader<'de> {
    node: &'de Node,
    skipped: &'de HashSet<Identity>,
}

impl<'de> Reader<'de> {
    fn child(self, node: &'de Node) -> Option<Self> {
        let is_skipped =
            !self.skipped.is_empty() && self.skipped.contains(&(node.range.start, node.range.end));
        (!is_skipped).then_some(Self { node, ..self })
    }

    fn blame<T>(self, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|mut error| {
            error
                .culprit
                .get_or_insert((self.node.position, (self.node.range.start, self.node.range.end)));
            error
        })
    }

    fn mismatch<T>(self, expected: &str, help: &str) -> Result<T, Error> {
        let found = match (&self.node.value, self.node.text()) {
            (Value::Sequence(_), _) => "a list".to_owned(),
            (Value::Mapping(_), _) => "a mapping".to_owned(),
            (_, Some(text)) => format!("`{text}`"),
            (_, None) => "nothing".to_owned(),
        };
        let finding = Finding::new(INVALID_VALUE, format!("expected {expected}, found {found}"));
        self.blame(Err(finding.help(help).into()))
    }

    fn text(self) -> Result<&'de str, Error> {
        match self.node.text() {
            Some(text) => Ok(text),
            None if self.node.is_null() => self.mismatch("a value", "give one, or remove the key"),
            None => self.mismatch(
                "text",
                "give one value; quote it if it starts with `{` or `[`, or holds `: `",
            ),
        }
    }

    fn flatten_into(self, items: &mut Vec<Self>) {
        for item in self.node.items().iter().filter_map(|item| self.child(item)) {
            match item.node.value {
                Value::Sequence(_) => item.flatten_into(items),
                _ => items.push(item),
            }
        }
    }
}

impl<'de> IntoDeserializer<'de, Error> for Reader<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! whole_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            match self.node.text().and_then(|text| text.parse().ok()) {
                Some(number) => self.blame(visitor.visit_u64(number)),
                None => self.mismatch("a whole number", "write digits only"),
            }
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Reader<'de> {
    type Error = Error;

    forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct
    }

    whole_numbers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.value {
            Value::Scalar(_) => self.deserialize_str(visitor),
            Value::Sequence(_) => self.deserialize_seq(visitor),
            Value::Mapping(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.text().map(str::to_ascii_lowercase).as_deref() {
            Some("true" | "yes" | "on") => visitor.visit_bool(true),
            Some("false" | "no" | "off") => visitor.visit_bool(false),
            _ => self.mismatch("true or false", "write `true` or `false`"),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.blame(visitor.visit_borrowed_str(self.text()?))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        // `null` says that there is none. A key with nothing after it may be a value that got lost.
        let is_blank = matches!(&self.node.value, Value::Scalar(text) if text.is_empty());
        if self.node.is_null() && !is_blank {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if name != SPANNED {
            return visitor.visit_newtype_struct(self);
        }
        let Position { line, column, width } = self.node.position;
        let position = SeqDeserializer::new([line, column, width].into_iter());
        visitor.visit_map(MapDeserializer::new(std::iter::once((position, self))))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let mut items = Vec::new();
        self.flatten_into(&mut items);
        self.blame(visitor.visit_seq(SeqDeserializer::new(items.into_iter())))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !self.node.is_null() && !matches!(self.node.value, Value::Mapping(_)) {
            return self.mismatch("a mapping", "write `key: value` pairs here");
        }
        let entries = self
            .node
            .entries()
            .iter()
            .filter_map(|(key, value)| self.child(key).zip(self.child(value)));
        self.blame(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.blame(choice(self.text()?).deserialize_enum(name, variants, visitor))
    }
}

/// Reads `text` as one of an enum's choices, whatever its case.
pub fn choice<E: de::Error>(text: &str) -> de::value::StringDeserializer<E> {
    text.to_ascii_lowercase().into_deserializer()
}
