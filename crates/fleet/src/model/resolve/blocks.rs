//! Blocks, and the settings that a package takes from them.

use base::finding::{Position, suggest};
use base::packaging::{
    BUILD_OPTIONS, Piece, STANDARD_VARIABLES, Setting, SettingKey, SettingValue, Settings, Template,
};
use base::rules::input::{CONFLICT, INVALID_VALUE, UNKNOWN_KEY, UNKNOWN_REFERENCE};
use base::yaml::Spanned;

use super::{Resolver, Shape};
use crate::manifest::{self, Block, BuildOption, Map, Text};

const BUILT_IN: [&str; 4] = ["name", "arch", "commit", "hash"];
/// What `{py}` and `{date}` stand for in a `build_string`.
const SHORTHANDS: [(&str, &str); 2] = [("py", "py_tag"), ("date", "date_string")];

fn set(settings: &mut Settings, key: SettingKey, value: SettingValue, at: Position) {
    settings.insert(key, Setting { value, at });
}

/// Adds the settings of a later block. Its value for a table of options replaces the table's keys.
fn merge(settings: &mut Settings, later: Settings) {
    for (key, setting) in later {
        settings.retain(|earlier, _| !earlier.is_inside(&key));
        settings.insert(key, setting);
    }
}

impl Resolver<'_> {
    /// Resolves every named block once, so that a fault in an unused one is reported too.
    pub(super) fn resolve_blocks(&mut self) {
        let manifest = self.manifest;
        for (name, environment) in &manifest.environments {
            let settings = self.environment(environment);
            self.environments.insert(name.to_string(), settings);
        }
        for (name, block) in &manifest.blocks {
            let settings = self.block(block);
            self.blocks.insert(name.to_string(), settings);
        }
    }

    fn environment(&mut self, written: &manifest::Environment) -> Settings {
        let mut settings = Settings::new();
        self.secrets(&mut settings, &written.secrets, &SettingValue::Text(Template::default()));
        for (variable, default) in &written.forward {
            let name = self.checked(variable, Shape::Variable);
            let default = default.0.as_ref().filter(|default| !default.is_empty());
            let default = default.map(|default| self.checked(default, Shape::Exported));
            let piece =
                Piece::Env { name: name.clone(), default: Some(default.unwrap_or_default()) };
            let value = SettingValue::Text(Template(vec![piece]));
            set(&mut settings, SettingKey::Env(name), value, variable.at);
        }
        for (variable, value) in &written.set {
            let key = SettingKey::Env(self.checked(variable, Shape::Variable));
            set(&mut settings, key, SettingValue::Text(self.template(value)), value.at);
        }
        settings
    }

    fn block(&mut self, written: &Block) -> Settings {
        let mut settings = Settings::new();
        let present = SettingValue::Text(Template::default());
        self.secrets(&mut settings, written.secrets.as_deref().unwrap_or_default(), &present);
        let dropped = written.drop_secrets.as_deref().unwrap_or_default();
        self.secrets(&mut settings, dropped, &SettingValue::Absent);
        let env: fn(String) -> SettingKey = SettingKey::Env;
        for (table, key) in [(&written.env, env), (&written.context, SettingKey::Context)] {
            for (name, value) in table {
                let value = value.as_ref().map(|value| SettingValue::Text(self.block_value(value)));
                let key = key(self.checked(name, Shape::Variable));
                set(&mut settings, key, value.unwrap_or(SettingValue::Absent), name.at);
            }
        }
        for name in written.context.keys().filter(|name| BUILT_IN.contains(&name.as_str())) {
            let message = format!("`{{{name}}}` is built in, and cannot be defined again");
            self.fault(CONFLICT, name.at, message, "give the variable another name");
        }
        if let Some(string) = &written.string {
            let value = SettingValue::Text(self.build_string(string));
            set(&mut settings, SettingKey::BuildString, value, string.at);
        }
        for key in written.build.keys().filter(|key| !BUILD_OPTIONS.contains(&key.as_str())) {
            let message = format!("`{key}` is not a build option that a block can hold");
            self.fault(UNKNOWN_KEY, key.at, message, suggest(key, BUILD_OPTIONS));
        }
        self.options(&mut settings, &[], &written.build);
        settings
    }

    fn secrets(&mut self, settings: &mut Settings, names: &[Text], value: &SettingValue) {
        for name in names {
            let key = SettingKey::Secret(self.checked(name, Shape::Variable));
            set(settings, key, value.clone(), name.at);
        }
    }

    fn options(
        &mut self,
        settings: &mut Settings,
        above: &[String],
        table: &Map<Option<Spanned<BuildOption>>>,
    ) {
        for (key, option) in table {
            let keys = [above, &[self.checked(key, Shape::Variable)]].concat();
            let value = match option.as_deref() {
                None => SettingValue::Absent,
                Some(BuildOption::Table(inner)) => {
                    self.options(settings, &keys, inner);
                    continue;
                }
                Some(BuildOption::Text(text)) => {
                    SettingValue::Text(self.block_value(&Text { value: text.clone(), at: key.at }))
                }
                Some(BuildOption::List(items)) => {
                    SettingValue::List(items.iter().map(|item| self.block_value(item)).collect())
                }
            };
            set(settings, SettingKey::Option(keys), value, key.at);
        }
    }

    fn template(&mut self, text: &Text) -> Template {
        if !text.is_empty() {
            self.checked(text, Shape::Exported);
        }
        Template::parse(text)
    }

    /// Refuses a misspelt placeholder too, such as `{cuda-major}`, which would be written as it is.
    fn block_value(&mut self, text: &Text) -> Template {
        let template = self.template(text);
        if let Some(inside) = template.misspelt_placeholder() {
            let help = "write `{name}`, `{arch}`, `{commit}`, `{env:NAME}`, `{env:NAME=default}`, or a variable such as `{cuda_major}`";
            self.fault(
                UNKNOWN_REFERENCE,
                text.at,
                format!("unknown placeholder `{{{inside}}}`"),
                help,
            );
        }
        template
    }

    fn build_string(&mut self, text: &Text) -> Template {
        let template = Template::parse(text);
        let fixed = template.0.iter().map(|piece| match piece {
            Piece::Text(text) | Piece::Env { default: Some(text), .. } => text.as_str(),
            _ => "0",
        });
        if !Shape::BuildString.fits(&fixed.chain(["0"]).collect::<String>()) || text.is_empty() {
            self.refuse(text, Shape::BuildString);
        }
        template
    }

    /// A package's environments, blocks and own settings, merged in that order.
    pub(super) fn settings(&mut self, package: &str, written: &manifest::Conda) -> Settings {
        let mut merged = Settings::new();
        let named = [(&written.env, "environments"), (&written.blocks, "blocks")];
        for (names, section) in named {
            for name in names.iter().flatten() {
                let known = if section == "blocks" { &self.blocks } else { &self.environments };
                match known.get(name.as_str()) {
                    Some(settings) => merge(&mut merged, settings.clone()),
                    None => {
                        let help = suggest(name, known.keys().map(String::as_str));
                        let message = format!("`{section}` has no block `{name}`");
                        self.fault(UNKNOWN_REFERENCE, name.at, message, help);
                    }
                }
            }
        }
        if let Some(string) = &written.build_string {
            let mut template = self.build_string(string);
            for (short, variable) in SHORTHANDS {
                let long = || Template(vec![Piece::Variable(variable.to_owned())]);
                let short = Piece::Variable(short.to_owned());
                template = template.replacing(|piece| (*piece == short).then(long));
            }
            set(&mut merged, SettingKey::BuildString, SettingValue::Text(template), string.at);
        }
        merge(&mut merged, self.block(&written.settings));
        for setting in merged.values_mut() {
            setting.value = setting.value.map(|template| template.for_package(package));
        }
        self.check_placeholders(package, &merged);
        merged
    }

    fn check_placeholders(&mut self, package: &str, settings: &Settings) {
        let defined = settings.iter().filter_map(|(key, setting)| match key {
            SettingKey::Context(name) if setting.value != SettingValue::Absent => {
                Some(name.as_str())
            }
            _ => None,
        });
        let known: Vec<_> = defined.chain(STANDARD_VARIABLES).collect();
        for (key, Setting { value, at }) in settings {
            for name in value.variables() {
                if !known.contains(&name) {
                    let choices = known.iter().copied().chain(BUILT_IN);
                    let help = format!(
                        "{}\nto add a placeholder, define it under `context`",
                        suggest(name, choices)
                    );
                    let message = format!("unknown placeholder `{{{name}}}`");
                    self.fault(UNKNOWN_REFERENCE, *at, message, help);
                } else if let SettingKey::Context(own) = key
                    && settings.get_index_of(&SettingKey::Context(name.to_owned()))
                        >= settings.get_index_of(key)
                {
                    let message =
                        format!("in {package}, `{own}` uses `{{{name}}}` before that is defined");
                    self.fault(
                        INVALID_VALUE,
                        *at,
                        message,
                        "define it first, or in an earlier block",
                    );
                }
            }
        }
    }
}
