//! The settings of blocks, as a generated recipe spells them.

use indexmap::IndexSet;

use base::packaging::{Dialect, Piece, STANDARD_VARIABLES, SettingKey, SettingValue, Template};
use base::yaml;

use super::Renderer;
use crate::model::{CondaBuild, Python};

pub type Pairs = Vec<(String, String)>;

/// Outside a checkout there is no git history to ask, and this variable gives `{commit}`.
const COMMIT_VARIABLE: &str = "RAPIDS_COMMIT";
/// What a generated recipe defines by itself, besides the standard variables.
const DERIVED_VARIABLES: [&str; 3] = ["py_version", "cuda_next_major", "cuda_number"];

/// One package's settings, as they go into a generated recipe.
pub struct Spelled {
    dialect: Dialect,
    settings: Vec<(SettingKey, SettingValue)>,
}

/// What a generated recipe takes for a variable of the environment that is unset.
fn fallback(name: &str, renderer: &Renderer<'_>) -> String {
    match name {
        "RAPIDS_PACKAGE_VERSION" if !renderer.has_version_file => renderer.release.version(),
        "RAPIDS_CUDA_VERSION" => renderer.cuda.to_string(),
        "RAPIDS_PY_VERSION" => renderer.python.to_string(),
        COMMIT_VARIABLE | "RAPIDS_DATE_STRING" | "RAPIDS_DATETIME_STRING" => "0".to_owned(),
        _ => String::new(),
    }
}

/// The piece with a default, if it needs one to render.
fn with_default(piece: &Piece, dialect: Dialect, renderer: &Renderer<'_>) -> Option<Template> {
    let name = match piece {
        // conda-build renders again with the script's variables set, so an empty one would hide the
        // recipe's own default.
        Piece::Env { name, default }
            if dialect == Dialect::CondaBuild
                && default.as_deref().unwrap_or_default().is_empty()
                && !fallback(name, renderer).is_empty() =>
        {
            name
        }
        // Outside a checkout a recipe must render in an empty environment.
        _ if renderer.is_in_checkout => return None,
        Piece::Env { name, default: None } => name,
        Piece::Commit => COMMIT_VARIABLE,
        _ => return None,
    };
    Some(Template(vec![Piece::Env {
        name: name.to_owned(),
        default: Some(fallback(name, renderer)),
    }]))
}

impl Spelled {
    pub fn new(build: &CondaBuild, dialect: Dialect, renderer: &Renderer<'_>) -> Self {
        let with_default = |piece: &Piece| with_default(piece, dialect, renderer);
        let is_written = |(key, setting): &(&SettingKey, &base::packaging::Setting)| match (
            key,
            setting.value.templates(),
        ) {
            (_, []) if setting.value == SettingValue::Absent => false,
            (SettingKey::Context(name), [template]) if name == "date_string" => {
                !matches!(template.0[..], [Piece::Env { default: None, .. }])
            }
            (SettingKey::Context(name), _) => {
                !STANDARD_VARIABLES.contains(&name.as_str())
                    && !DERIVED_VARIABLES.contains(&name.as_str())
            }
            _ => true,
        };
        let written = build.settings.iter().filter(is_written);
        let mut settings: Vec<_> = written
            .map(|(key, setting)| {
                (key.clone(), setting.value.map(|template| template.replacing(with_default)))
            })
            .collect();
        let abi3 = SettingKey::option("python.version_independent");
        if build.python == Some(Python::Abi3) && !build.settings.contains_key(&abi3) {
            settings.push((abi3, SettingValue::Text(Template::text("true"))));
        }
        Self { dialect, settings }
    }

    fn texts(&self) -> impl Iterator<Item = (&SettingKey, &Template)> {
        self.settings.iter().filter_map(|(key, value)| Some((key, value.templates().first()?)))
    }

    /// The recipe variables that its values read.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.settings.iter().flat_map(|(_, value)| value.variables())
    }

    pub fn secrets(&self) -> IndexSet<String> {
        self.texts()
            .filter_map(
                |(key, _)| {
                    if let SettingKey::Secret(name) = key { Some(name.clone()) } else { None }
                },
            )
            .collect()
    }

    /// The script's variables: those that are passed on, each with its default, and the others.
    pub fn environment(&self) -> (Pairs, Pairs) {
        let (mut forward, mut set) = (Pairs::new(), Pairs::new());
        // rattler-build can insist on a variable, and conda-build cannot.
        let is_meta = self.dialect == Dialect::CondaBuild;
        for (key, template) in self.texts() {
            match (key, &template.0[..]) {
                (SettingKey::Env(own), [Piece::Env { name, default }])
                    if own == name && (is_meta || default.is_some()) =>
                {
                    forward.push((own.clone(), default.clone().unwrap_or_default()))
                }
                (SettingKey::Env(own), _) => set.push((own.clone(), template.to_string())),
                _ => {}
            }
        }
        (forward, set)
    }

    pub fn build_string(&self) -> Option<String> {
        self.texts()
            .find(|(key, _)| **key == SettingKey::BuildString)
            .map(|(_, template)| template.to_string())
    }

    /// Each variable with its value: a YAML scalar for `context`, or an expression for `{% set %}`.
    pub fn context(&self) -> Pairs {
        let spell = |template: &Template| match self.dialect {
            Dialect::RattlerBuild => scalar(template, self.dialect),
            Dialect::CondaBuild => template.expression(self.dialect),
        };
        self.texts()
            .filter_map(|(key, template)| {
                if let SettingKey::Context(name) = key {
                    Some((name.clone(), spell(template)))
                } else {
                    None
                }
            })
            .collect()
    }

    /// The lines of its build options, as they stand under `build:`.
    pub fn options(&self) -> Vec<String> {
        let in_dialect = |(key, value): &(SettingKey, SettingValue)| match (key, self.dialect) {
            (SettingKey::Option(keys), Dialect::RattlerBuild) => {
                Some((keys.clone(), value.clone()))
            }
            _ => key.in_meta().map(|name| (vec![name.to_owned()], value.translated(name, true))),
        };
        let mut options: Vec<_> = self.settings.iter().filter_map(in_dialect).collect();
        options.sort_by(|one, other| one.0.cmp(&other.0));
        let typed = |template: &Template| match template.to_string().to_ascii_lowercase() {
            word if matches!(&*word, "true" | "false") => word,
            _ => scalar(template, self.dialect),
        };
        let (mut lines, mut above) = (Vec::new(), &[][..]);
        for (keys, value) in &options {
            let shared = keys
                .iter()
                .zip(above)
                .take_while(|(one, other)| one == other)
                .count()
                .min(keys.len() - 1);
            lines.extend(
                keys.iter()
                    .enumerate()
                    .skip(shared)
                    .map(|(depth, key)| format!("{}{}:", "  ".repeat(depth), yaml::scalar(key))),
            );
            let last = lines.len() - 1;
            match value {
                SettingValue::Text(template) => lines[last] += &format!(" {}", typed(template)),
                _ if value.templates().is_empty() => lines[last] += " []",
                _ => lines.extend(
                    value
                        .templates()
                        .iter()
                        .map(|item| format!("{}- {}", "  ".repeat(keys.len()), typed(item))),
                ),
            }
            above = keys;
        }
        let is_left_out = |setting: &&(SettingKey, SettingValue)| {
            matches!(setting.0, SettingKey::Option(_)) && in_dialect(setting).is_none()
        };
        let left_out = self.settings.iter().filter(is_left_out);
        lines.extend(left_out.map(|(key, _)| format!("# conda-build has no option like {key}.")));
        lines
    }
}

/// A value as a YAML scalar in which only its placeholders are Jinja.
pub fn scalar(template: &Template, dialect: Dialect) -> String {
    // conda-build drops a line that ends in `# [...]` before YAML sees it, quoted or not.
    let quoted = |text: &str| yaml::double_quoted(text, |c| c == '#');
    let escaped = |text: &str| quoted(text)[1..].strip_suffix('"').unwrap_or_default().to_owned();
    let text = template.in_recipe(dialect);
    match &template.0[..] {
        [] | [Piece::Text(_)] if !text.contains('#') => yaml::scalar(&text),
        // Its Jinja is rendered before the YAML is read, and so must not be escaped.
        pieces if dialect == Dialect::CondaBuild => {
            let spell = |piece: &Piece| {
                if let Piece::Text(text) = piece {
                    escaped(text)
                } else {
                    dialect.tag(&piece.expression(dialect))
                }
            };
            format!("\"{}\"", pieces.iter().map(spell).collect::<String>())
        }
        _ if text.contains('"')
            && !text
                .contains(|c: char| c == '\'' || c == '#' || !c.is_ascii_graphic() && c != ' ') =>
        {
            format!("'{text}'")
        }
        _ => quoted(&text),
    }
}
