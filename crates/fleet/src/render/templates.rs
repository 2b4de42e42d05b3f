//! The template environment: the built-in templates, and a user's overrides.

use std::collections::BTreeMap;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;

use base::finding::{Finding, suggest};
use base::rules::input::TEMPLATE;
use base::text::BOM;

use super::filters;

const EXTENSION: &str = ".j2";
/// An override reaches the template that it replaces under this prefix.
const BUILT_IN_PREFIX: &str = "builtin/";

macro_rules! built_in {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../../templates/", $name)))),*] };
}

const BUILT_IN: [(&str, &str); 7] = built_in![
    "auditwheel-excludes.txt.j2",
    "conda_build_config.yaml.j2",
    "load.py.j2",
    "meta.yaml.j2",
    "pyproject.fragment.toml.j2",
    "pyproject.toml.j2",
    "recipe.yaml.j2"
];

pub struct Templates {
    environment: Environment<'static>,
    /// Where the overrides came from, for messages.
    folder: String,
}

impl Templates {
    pub fn built_in() -> Result<Self, Finding> {
        Self::with_overrides("", BTreeMap::new())
    }

    /// `files` are the texts in `folder` by name. One that starts with `_` is there to be included.
    pub fn with_overrides(folder: &str, files: BTreeMap<String, String>) -> Result<Self, Finding> {
        let mut overrides = BTreeMap::new();
        for (file, text) in files {
            let name = if file.starts_with('_') || file.ends_with(EXTENSION) {
                file.clone()
            } else {
                format!("{file}{EXTENSION}")
            };
            if !name.starts_with('_') && BUILT_IN.iter().all(|(known, _)| *known != name) {
                return Err(Finding::new(TEMPLATE, format!("`{file}` overrides no template"))
                    .help(suggest(&name, BUILT_IN.map(|(known, _)| known)))
                    .in_file(&format!("{folder}/{file}"), None));
            }
            overrides.insert(name, text.trim_start_matches(BOM).replace("\r\n", "\n"));
        }

        // Other delimiters than Jinja's, so that the recipes' own `{{ }}` and `{% %}` pass through.
        let syntax = SyntaxConfig::builder()
            .block_delimiters("<%", "%>")
            .variable_delimiters("<<", ">>")
            .comment_delimiters("<#", "#>")
            .trim_blocks(true)
            .lstrip_blocks(true)
            .keep_trailing_newline(true)
            .build()
            .map_err(|error| Finding::new(TEMPLATE, error.to_string()))?;
        let mut environment = Environment::new();
        environment.set_syntax(syntax);
        environment.set_debug(false);
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        filters::register(&mut environment);
        environment.set_loader(move |name| {
            let wanted = name.strip_prefix(BUILT_IN_PREFIX).unwrap_or(name);
            let built_in = || {
                BUILT_IN
                    .iter()
                    .find(|(known, _)| *known == wanted)
                    .map(|(_, text)| (*text).to_owned())
            };
            Ok(overrides.get(name).cloned().or_else(built_in))
        });
        Ok(Self { environment, folder: folder.to_owned() })
    }

    /// Renders the template of the file `file_name`.
    pub fn render(&self, file_name: &str, view: &impl Serialize) -> Result<String, Finding> {
        let name = format!("{file_name}{EXTENSION}");
        let rendered =
            self.environment.get_template(&name).and_then(|template| template.render(Serde(view)));
        rendered.map_err(|outer| {
            // An error inside a block or an include is wrapped; the innermost has the line.
            let mut error = &outer;
            while let Some(inner) = std::error::Error::source(error).and_then(|source| source.downcast_ref()) {
                error = inner;
            }
            let detail = error.detail().map(|detail| format!(": {detail}")).unwrap_or_default();
            let file = error.name().unwrap_or(&name);
            let path = if file.starts_with(BUILT_IN_PREFIX) { file.to_owned() } else { base::path::join(&self.folder, file) };
            Finding::new(TEMPLATE, format!("{}{detail}", error.kind()))
                .help("templates use `<% %>` and `<< >>`; the built-in one shows the variables that there are")
                .in_file(&path, error.line())
        })
    }
}
