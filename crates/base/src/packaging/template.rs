//! A value of a block: text with placeholders, which each recipe dialect spells in its own Jinja.

use std::fmt;

use super::Dialect;

/// The variables that a recipe defines for itself, and that a value may use without a `context`.
pub const STANDARD_VARIABLES: [&str; 6] =
    ["cuda_major", "cuda_version", "version", "minor_version", "py_tag", "date_string"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    Text(String),
    /// `{arch}`: `x86_64` or `aarch64`.
    Arch,
    /// `{commit}`: the first eight digits of the commit that is built.
    Commit,
    /// `{hash}`: the builder's hash of the variant.
    Hash,
    /// `{env:NAME}` or `{env:NAME=default}`.
    Env {
        name: String,
        default: Option<String>,
    },
    /// `{variable}`.
    Variable(String),
    /// `{variable|tag}`: `311` for a variable that holds `3.11`.
    Tag(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Template(pub Vec<Piece>);

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Piece {
    /// Reads what stands between the braces. `None` if it is no placeholder, and so plain text.
    fn parse(inside: &str) -> Option<Self> {
        let owned = |name: &str| is_identifier(name).then(|| name.to_owned());
        if let Some(variable) = inside.strip_prefix("env:") {
            let (name, default) = variable.split_once('=').unzip();
            let default = default.map(str::to_owned);
            return Some(Self::Env { name: owned(name.unwrap_or(variable))?, default });
        }
        match inside {
            "arch" => Some(Self::Arch),
            "commit" => Some(Self::Commit),
            "hash" => Some(Self::Hash),
            _ if let Some(variable) = inside.strip_suffix("|tag") => owned(variable).map(Self::Tag),
            _ => owned(inside).map(Self::Variable),
        }
    }

    /// The Jinja expression that gives its value.
    pub fn expression(&self, dialect: Dialect) -> String {
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let is_meta = dialect == Dialect::CondaBuild;
        match self {
            Self::Text(text) => quoted(text),
            Self::Arch => r#"("aarch64" if aarch64 else "x86_64")"#.to_owned(),
            Self::Commit if is_meta => r#"environ.get("GIT_FULL_HASH", "")[:8]"#.to_owned(),
            Self::Commit => r#"git.head_rev(".")[:8]"#.to_owned(),
            Self::Hash => if is_meta { "PKG_HASH" } else { "hash" }.to_owned(),
            Self::Env { name, default } => match (is_meta, default) {
                (true, Some(default)) => format!("environ.get(\"{name}\", {})", quoted(default)),
                (true, None) => format!("environ[\"{name}\"]"),
                (false, Some(default)) => {
                    format!("env.get(\"{name}\", default={})", quoted(default))
                }
                (false, None) => format!("env.get(\"{name}\")"),
            },
            Self::Variable(name) => name.clone(),
            Self::Tag(name) if is_meta => format!("\"\".join({name}.split(\".\")[:2])"),
            Self::Tag(name) => format!("{name} | version_to_buildstring"),
        }
    }
}

impl Template {
    pub fn parse(text: &str) -> Self {
        let (mut template, mut rest) = (Self::default(), text);
        while let Some((before, after)) = rest.split_once('{') {
            let placeholder = after.split_once('}');
            match placeholder.and_then(|(inside, after)| Some((Piece::parse(inside)?, after))) {
                Some((piece, after)) => {
                    template.extend([Piece::Text(before.to_owned()), piece]);
                    rest = after;
                }
                None => {
                    template.extend([Piece::Text(format!("{before}{{"))]);
                    rest = after;
                }
            }
        }
        template.extend([Piece::Text(rest.to_owned())]);
        template
    }

    pub fn text(text: &str) -> Self {
        Self::from_iter([Piece::Text(text.to_owned())])
    }

    /// The recipe variables that it reads.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Variable(name) | Piece::Tag(name) => Some(name.as_str()),
            _ => None,
        })
    }

    /// What stands in the first braces that hold no placeholder, but look meant for one.
    pub fn misspelt_placeholder(&self) -> Option<&str> {
        let texts = self
            .0
            .iter()
            .filter_map(|piece| if let Piece::Text(text) = piece { Some(text) } else { None });
        let mut braced = texts
            .flat_map(|text| text.split('{').skip(1))
            .filter_map(|after| Some(after.split_once('}')?.0));
        // A comma makes it the alternatives of a file pattern.
        braced.find(|inside| {
            inside.trim_start().starts_with(char::is_alphabetic) && !inside.contains(',')
        })
    }

    /// The template with each piece replaced for which `replacement` has one.
    pub fn replacing(&self, replacement: impl Fn(&Piece) -> Option<Self>) -> Self {
        let pieces = |piece: &Piece| replacement(piece).map_or(vec![piece.clone()], |new| new.0);
        self.0.iter().flat_map(pieces).collect()
    }

    /// The template with `{name}` filled in.
    pub fn for_package(&self, name: &str) -> Self {
        let is_name =
            |piece: &Piece| matches!(piece, Piece::Variable(variable) if variable == "name");
        self.replacing(|piece| is_name(piece).then(|| Self::text(name)))
    }

    /// As the text of a YAML scalar in a recipe.
    pub fn in_recipe(&self, dialect: Dialect) -> String {
        let spell = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            _ => dialect.tag(&piece.expression(dialect)),
        };
        self.0.iter().map(spell).collect()
    }

    /// As one Jinja expression, for `{% set %}`.
    pub fn expression(&self, dialect: Dialect) -> String {
        let parts: Vec<_> = self.0.iter().map(|piece| piece.expression(dialect)).collect();
        if parts.is_empty() { "\"\"".to_owned() } else { parts.join(" ~ ") }
    }
}

impl Extend<Piece> for Template {
    /// Joins neighbouring texts, so that equal values have equal pieces.
    fn extend<I: IntoIterator<Item = Piece>>(&mut self, pieces: I) {
        for piece in pieces {
            match (self.0.last_mut(), piece) {
                (_, Piece::Text(text)) if text.is_empty() => {}
                (Some(Piece::Text(last)), Piece::Text(text)) => last.push_str(&text),
                (_, piece) => self.0.push(piece),
            }
        }
    }
}

impl FromIterator<Piece> for Template {
    fn from_iter<I: IntoIterator<Item = Piece>>(pieces: I) -> Self {
        let mut template = Self::default();
        template.extend(pieces);
        template
    }
}

/// As the manifest spells it.
impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| match piece {
            Piece::Text(text) => f.write_str(text),
            Piece::Arch => f.write_str("{arch}"),
            Piece::Commit => f.write_str("{commit}"),
            Piece::Hash => f.write_str("{hash}"),
            Piece::Env { name, default: None } => write!(f, "{{env:{name}}}"),
            Piece::Env { name, default: Some(default) } => write!(f, "{{env:{name}={default}}}"),
            Piece::Variable(name) => write!(f, "{{{name}}}"),
            Piece::Tag(name) => write!(f, "{{{name}|tag}}"),
        })
    }
}

/// How a recipe defines a standard variable that it lacks, if the environment can tell.
pub fn standard_definition(variable: &str, dialect: Dialect) -> Option<&'static str> {
    Some(match (variable, dialect) {
        ("cuda_major", Dialect::RattlerBuild) => {
            r#"(env.get("RAPIDS_CUDA_VERSION") | split("."))[0]"#
        }
        ("cuda_major", Dialect::CondaBuild) => r#"environ["RAPIDS_CUDA_VERSION"].split(".")[0]"#,
        ("cuda_version", Dialect::RattlerBuild) => {
            r#"(env.get("RAPIDS_CUDA_VERSION") | split("."))[:2] | join(".")"#
        }
        ("cuda_version", Dialect::CondaBuild) => {
            r#"".".join(environ["RAPIDS_CUDA_VERSION"].split(".")[:2])"#
        }
        ("py_tag", Dialect::RattlerBuild) => {
            r#"env.get("RAPIDS_PY_VERSION") | version_to_buildstring"#
        }
        ("py_tag", Dialect::CondaBuild) => {
            r#""".join(environ["RAPIDS_PY_VERSION"].split(".")[:2])"#
        }
        ("date_string", Dialect::RattlerBuild) => r#"env.get("RAPIDS_DATE_STRING")"#,
        ("date_string", Dialect::CondaBuild) => r#"environ["RAPIDS_DATE_STRING"]"#,
        _ => return None,
    })
}
