//! Edits that add, change or remove one setting of a recipe.

use base::packaging::{Dialect, Piece, SettingKey, SettingValue, Template};
use base::text::{self, Edit, Obstacle, Splice};
use base::yaml::{Quotes, Style, Value, spell};

use super::Stated;
use crate::recipe::Recipe;

const SCRIPT_ENV: [&str; 2] = ["build", "script_env"];

impl Recipe {
    /// The edit that gives a part's setting this value. It may only prepare for the next one.
    pub fn set(
        &self,
        part: usize,
        key: &SettingKey,
        value: &SettingValue,
        old: Option<&Stated>,
    ) -> Result<Edit, Obstacle> {
        let is_meta = self.dialect == Dialect::CondaBuild;
        let (keys, value): (Vec<&str>, _) = match key {
            SettingKey::Context(name) => return self.set_variable(name, value),
            SettingKey::Secret(name) if is_meta => {
                let item = (*value != SettingValue::Absent).then(|| name.clone());
                return self.set_item(part, &SCRIPT_ENV, item, old);
            }
            SettingKey::Env(name) if is_meta => {
                return self.set_item(part, &SCRIPT_ENV, script_env_item(name, value), old);
            }
            _ if key.is_of_script()
                && let Some(edit) = self.open_script(part) =>
            {
                return edit;
            }
            SettingKey::Secret(name) => {
                let item = (*value != SettingValue::Absent).then(|| name.clone());
                return self.set_item(part, &["build", "script", "secrets"], item, old);
            }
            SettingKey::Env(name) => (vec!["build", "script", "env", name], value.clone()),
            SettingKey::BuildString => (vec!["build", "string"], value.clone()),
            SettingKey::Option(_) if is_meta => {
                let name = key.in_meta().ok_or("conda-build has no such option")?;
                (vec!["build", name], value.translated(name, true))
            }
            SettingKey::Option(keys) => (
                ["build"].into_iter().chain(keys.iter().map(String::as_str)).collect(),
                value.clone(),
            ),
        };
        let is_typed = matches!(key, SettingKey::Option(_));
        let spelled = |template: &Template, quotes: Quotes| match template.in_recipe(self.dialect) {
            text if is_typed && matches!(&*text, "true" | "false") => text,
            // YAML would read `007` as the number 7.
            text if text.parse::<f64>().is_ok() && quotes == Quotes::Plain => {
                Quotes::Double.around(&text)
            }
            text => quotes.around(&text),
        };
        let document = &self.document;
        let (own_key, node, depth) = self.nearest(part, &keys);
        let dash = " ".repeat(document.layout().dash);
        match (&value, own_key.filter(|_| depth == keys.len())) {
            (SettingValue::Absent, Some(_)) => self.remove_key(part, &keys),
            (SettingValue::Absent, None) => Err("it comes from the top level's `build`".to_owned()),
            (SettingValue::Text(template), None) => {
                self.add_keys(part, &keys, Some(&spelled(template, Quotes::Plain)), &[])
            }
            (SettingValue::List(items), None) if items.is_empty() => {
                self.add_keys(part, &keys, Some("[]"), &[])
            }
            (SettingValue::List(items), None) => {
                let lines: Vec<_> = items
                    .iter()
                    .map(|item| format!("{dash}- {}", spelled(item, Quotes::Plain)))
                    .collect();
                self.add_keys(part, &keys, None, &lines)
            }
            (SettingValue::Text(template), Some(_))
                if node.text().is_some() && node.style != Style::Block =>
            {
                Ok(Splice { range: node.written(), text: spelled(template, document.quotes(node)) }
                    .into())
            }
            // A list changes one item at a time, so that the comments in it stay.
            (SettingValue::List(wanted), Some(key)) if matches!(node.value, Value::Sequence(_)) => {
                let had =
                    old.and_then(|old| old.value.as_ref()).map_or(&[][..], SettingValue::templates);
                match wanted.iter().find(|item| !had.contains(item)) {
                    Some(new) if had.len() == node.items().len() => {
                        document.insert_item(key, node, had.len(), &[spelled(new, Quotes::Plain)])
                    }
                    _ => Ok(document.remove_item(
                        key,
                        node,
                        had.iter().position(|item| !wanted.contains(item)).unwrap_or(0),
                    )),
                }
            }
            _ => self.remove_key(part, &keys),
        }
    }

    /// How often aliases repeat the place where a part's setting is, or would go.
    pub fn setting_places(&self, part: usize, key: &SettingKey) -> usize {
        let keys = match key {
            SettingKey::Context(_) => return 1,
            _ if key.is_of_script() && self.dialect == Dialect::CondaBuild => SCRIPT_ENV.to_vec(),
            SettingKey::Secret(_) => vec!["build", "script", "secrets"],
            SettingKey::Env(name) => vec!["build", "script", "env", name],
            SettingKey::BuildString => vec!["build", "string"],
            SettingKey::Option(keys) => {
                ["build"].into_iter().chain(keys.iter().map(String::as_str)).collect()
            }
        };
        let (_, node, _) = self.nearest(part, &keys);
        // An alias of one value is replaced where it stands.
        if node.alias.is_some() && node.text().is_some() {
            1
        } else {
            self.document.appearances(node)
        }
    }

    /// Removes the entry at `keys`, and each mapping above it that holds nothing else.
    fn remove_key(&self, part: usize, keys: &[&str]) -> Result<Edit, Obstacle> {
        let (_, mapping, _) = self.nearest(part, &keys[..keys.len() - 1]);
        let (Some(key), ..) = self.nearest(part, keys) else {
            return Err("it is not there".to_owned());
        };
        if mapping.entries().len() == 1 && keys.len() > 1 {
            return self.remove_key(part, &keys[..keys.len() - 1]);
        }
        self.document.remove_entry(mapping, key)
    }

    /// Adds, replaces or removes one item of the list at `keys`.
    fn set_item(
        &self,
        part: usize,
        keys: &[&str],
        new: Option<String>,
        old: Option<&Stated>,
    ) -> Result<Edit, Obstacle> {
        let document = &self.document;
        let (key, list, depth) = self.nearest(part, keys);
        let index =
            old.and_then(|old| list.items().iter().position(|item| item.range == old.node.range));
        match (key.filter(|_| depth == keys.len()), new, index) {
            (Some(_), None, Some(_)) if list.items().len() == 1 => self.remove_key(part, keys),
            (Some(key), None, Some(index)) => Ok(document.remove_item(key, list, index)),
            (Some(_), Some(new), Some(index)) => {
                Ok(document.replace(&list.items()[index], &new).into())
            }
            (Some(key), Some(new), None) => {
                let names: Vec<_> =
                    list.items().iter().map(|item| item.text().map(str::to_owned)).collect();
                document.insert_item(
                    key,
                    list,
                    text::nearly_sorted_place(&names, &new),
                    &[spell(&new, false)],
                )
            }
            (None, Some(new), _) => {
                let line =
                    format!("{}- {}", " ".repeat(document.layout().dash), spell(&new, false));
                self.add_keys(part, keys, None, &[line])
            }
            _ => Err("it is not there".to_owned()),
        }
    }

    /// Moves a script that is only commands or a file name into a mapping, which can take `env`.
    fn open_script(&self, part: usize) -> Option<Result<Edit, Obstacle>> {
        let (key, script) = self.parts[part].node.get("build")?.entry("script")?;
        if script.is_null() || matches!(script.value, Value::Mapping(_)) {
            return None;
        }
        let (document, source) = (&self.document, &self.document.text);
        if document.is_in_flow(key) {
            return Some(Err("the script is written in braces".to_owned()));
        }
        let is_file = script
            .text()
            .is_some_and(|text| text.ends_with(".sh") && !text.contains(char::is_whitespace));
        let step = " ".repeat(document.layout().step);
        let colon = document.after_colon(key);
        let end = colon + source[colon..script.written().end.max(colon)].trim_end().len();
        let moved = source[colon..end].split_inclusive('\n').enumerate().map(|(index, line)| {
            if index == 0 || line.trim().is_empty() {
                line.to_owned()
            } else {
                format!("{step}{line}")
            }
        });
        let margin = " ".repeat(document.column(key));
        let head = format!(
            "{}{margin}{step}{}:",
            text::line_ending(source),
            if is_file { "file" } else { "content" }
        );
        Some(Ok(Splice { range: colon..end, text: head + &moved.collect::<String>() }.into()))
    }
}

/// A variable as an item of `script_env`.
fn script_env_item(name: &str, value: &SettingValue) -> Option<String> {
    let template = value.templates().first()?;
    Some(match &template.0[..] {
        [Piece::Env { name: source, default: None }] if source == name => name.to_owned(),
        _ => format!("{name}={}", template.in_recipe(Dialect::CondaBuild)),
    })
}
