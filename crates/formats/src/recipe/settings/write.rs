//! Edits that add, change or remove one setting of a recipe.

use base::packaging::{Dialect, Piece, SettingKey, SettingValue, Template};
use base::text::{self, Edit, Obstacle, Splice};
use base::yaml::{Quotes, Style, Value};

use super::Stated;
use crate::recipe::Recipe;
use crate::recipe::jinja::tags;
use crate::recipe::walk::ESCAPED_HASH;

impl Recipe {
    /// The edit that gives a part's setting this value. It may only prepare for the next one.
    pub fn set(
        &self,
        part: usize,
        key: &SettingKey,
        value: &SettingValue,
        old: Option<&Stated>,
    ) -> Result<Edit, Obstacle> {
        if let SettingKey::Context(name) = key {
            return self.set_variable(name, value);
        }
        let keys = self.keys_of(key).ok_or("conda-build has no such option")?;
        let is_meta = self.dialect == Dialect::CondaBuild;
        if let Some(edit) =
            (key.is_of_script() && !is_meta).then(|| self.open_script(part)).flatten()
        {
            return edit;
        }
        match key {
            SettingKey::Secret(name) => self.set_item(
                part,
                &keys,
                (*value != SettingValue::Absent).then(|| name.clone()),
                old,
            ),
            SettingKey::Env(name) if is_meta => {
                self.set_item(part, &keys, script_env_item(name, value), old)
            }
            SettingKey::Option(_) if is_meta => {
                self.set_value(part, &keys, &value.translated(keys[1], true), old)
            }
            _ => self.set_value(part, &keys, value, old),
        }
    }

    /// The keys that lead from a part to a setting, or to the list that holds it.
    fn keys_of<'k>(&self, key: &'k SettingKey) -> Option<Vec<&'k str>> {
        let is_meta = self.dialect == Dialect::CondaBuild;
        Some(match key {
            SettingKey::Context(_) => return None,
            _ if is_meta && key.is_of_script() => vec!["build", "script_env"],
            SettingKey::Secret(_) => vec!["build", "script", "secrets"],
            SettingKey::Env(name) => vec!["build", "script", "env", name],
            SettingKey::BuildString => vec!["build", "string"],
            SettingKey::Option(_) if is_meta => vec!["build", key.in_meta()?],
            SettingKey::Option(keys) => {
                ["build"].into_iter().chain(keys.iter().map(String::as_str)).collect()
            }
        })
    }

    fn set_value(
        &self,
        part: usize,
        keys: &[&str],
        value: &SettingValue,
        old: Option<&Stated>,
    ) -> Result<Edit, Obstacle> {
        let is_option = !matches!(keys[1], "script" | "string");
        let spelled = |template: &Template, quotes: Quotes| match template.in_recipe(self.dialect) {
            text if is_option && matches!(&*text, "true" | "false") => text,
            // YAML would read `007` as the number 7.
            text if text.parse::<f64>().is_ok() && quotes == Quotes::Plain => {
                Quotes::Double.around(&text)
            }
            text => self.scalar(&text, quotes),
        };
        let plain = |template: &Template| spelled(template, Quotes::Plain);
        let document = &self.document;
        let (own_key, node, depth) = self.nearest(part, keys);
        match (value, own_key.filter(|_| depth == keys.len())) {
            (SettingValue::Absent, Some(_)) => self.remove_key(part, keys),
            (SettingValue::Absent, None) => Err("it comes from the top level's `build`".to_owned()),
            (SettingValue::Text(template), None) => {
                self.add_keys(part, keys, Some(&plain(template)), &[])
            }
            (SettingValue::List(items), None) if items.is_empty() => {
                self.add_keys(part, keys, Some("[]"), &[])
            }
            (SettingValue::List(items), None) => {
                let dash = " ".repeat(document.layout().dash);
                let lines: Vec<_> =
                    items.iter().map(|item| format!("{dash}- {}", plain(item))).collect();
                self.add_keys(part, keys, None, &lines)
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
                        document.insert_item(key, node, had.len(), &[plain(new)])
                    }
                    _ => {
                        let surplus = had.iter().position(|item| !wanted.contains(item));
                        Ok(document.remove_item(key, node, surplus.unwrap_or(0)))
                    }
                }
            }
            _ => self.remove_key(part, keys),
        }
    }

    /// `text` as a scalar that this recipe's builder reads back as it is, in `quotes` if that can be.
    pub(in crate::recipe) fn scalar(&self, text: &str, quotes: Quotes) -> String {
        let spelled = quotes.around(text);
        if self.dialect == Dialect::RattlerBuild {
            return spelled;
        }
        // conda-build takes a closing `[...]` for a selector, also in quotes if a `#` is before it.
        // It renders Jinja before it reads the YAML, so Jinja is never escaped.
        let is_like_selector = spelled.ends_with(']') || text.contains('#') && text.contains('[');
        let is_escaped = text.contains("{{") && !spelled.contains(text);
        let breaks_quotes = spelled.starts_with('\'') && text.contains('\'');
        if is_like_selector || is_escaped || breaks_quotes {
            format!("\"{}\"", text.replace('#', ESCAPED_HASH))
        } else {
            spelled
        }
    }

    /// How many parts have the place where a part's setting is, or would go: through aliases, or
    /// because they inherit it.
    pub fn setting_places(&self, part: usize, key: &SettingKey) -> usize {
        let Some(keys) = self.keys_of(key) else { return 1 };
        let (_, node, _) = self.nearest(part, &keys);
        // An alias of one value is replaced where it stands.
        let is_replaced_alias = node.alias.is_some() && node.text().is_some();
        self.heirs(part, &keys).max(if is_replaced_alias {
            1
        } else {
            self.document.appearances(node)
        })
    }

    /// Removes the entry at `keys`, and each mapping above it that holds nothing else.
    fn remove_key(&self, part: usize, keys: &[&str]) -> Result<Edit, Obstacle> {
        let owner = self.owner_of(part, keys);
        let mapping_above = |depth: usize| self.nearest_from(owner, part, &keys[..depth - 1]).1;
        let depth =
            (2..=keys.len()).rfind(|depth| mapping_above(*depth).entries().len() > 1).unwrap_or(1);
        if depth <= 2 && self.top_level_offers(part, keys[1]) && !self.inherits(part, keys[1]) {
            return Err(format!("the output would then get the top level's `{}`", keys[1]));
        }
        let key = self.nearest_from(owner, part, &keys[..depth]).0.ok_or("it is not there")?;
        self.document.remove_entry(mapping_above(depth), key)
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
                let item = &list.items()[index];
                Ok(Splice {
                    range: item.range.clone(),
                    text: self.scalar(&new, document.quotes(item)),
                }
                .into())
            }
            (Some(key), Some(new), None) => {
                let names: Vec<_> =
                    list.items().iter().map(|item| item.text().map(str::to_owned)).collect();
                document.insert_item(
                    key,
                    list,
                    text::nearly_sorted_place(&names, &new),
                    &[self.scalar(&new, Quotes::Plain)],
                )
            }
            (None, Some(new), _) => {
                let line = format!(
                    "{}- {}",
                    " ".repeat(document.layout().dash),
                    self.scalar(&new, Quotes::Plain)
                );
                self.add_keys(part, keys, None, &[line])
            }
            _ => Err("it is not there".to_owned()),
        }
    }

    /// Moves a script that is only commands or a file name into a mapping, which can take `env`.
    fn open_script(&self, part: usize) -> Option<Result<Edit, Obstacle>> {
        let (key, script) =
            self.owner_of(part, &["build", "script"]).get("build")?.entry("script")?;
        if script.is_null() || matches!(script.value, Value::Mapping(_)) {
            return None;
        }
        let (document, source) = (&self.document, &self.document.text);
        if document.is_in_flow(key) {
            return Some(Err("the script is written in braces".to_owned()));
        }
        let is_file = match script.text().filter(|text| !text.contains('\n')) {
            Some(text) if self.script_files.iter().any(|file| file == text) => true,
            Some(text) if text.ends_with(".sh") && !text.contains(char::is_whitespace) => true,
            Some(text) if is_one_computed_word(text) => {
                return Some(Err(
                    "only a builder can tell whether its `script` names a file".to_owned()
                ));
            }
            _ => false,
        };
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

/// Whether a text has Jinja in it, and no space outside that.
fn is_one_computed_word(text: &str) -> bool {
    let expressions: Vec<_> = tags(text).flatten().map(|tag| Splice::remove(tag.range)).collect();
    !expressions.is_empty() && !text::splice(text, &expressions).contains(char::is_whitespace)
}
