//! Reads the settings that blocks speak of, in both dialects: script variables, secrets, the build
//! string and build options.

mod context;
mod inheritance;
mod placeholders;
mod write;

use indexmap::IndexMap;

use base::packaging::{BUILD_OPTIONS, Dialect, Piece, SettingKey, SettingValue, Template};
use base::text::lines_of;
use base::yaml::{Node, Value};

use super::walk::written;
use super::{Recipe, jinja};

/// What a recipe says about one setting.
#[derive(Clone)]
pub struct Stated {
    /// `None` for Jinja that no placeholder stands for.
    pub value: Option<SettingValue>,
    pub line: usize,
    /// Why it cannot be changed where it stands.
    pub obstacle: Option<&'static str>,
    node: Node,
}

impl Recipe {
    /// The settings of a part, other than recipe variables.
    pub fn settings(&self, part: usize) -> IndexMap<SettingKey, Stated> {
        let (node, mut found) = (&self.parts[part].node, IndexMap::new());
        // rattler-build merges the top level's `build` into each output's; conda-build takes one or the other.
        let is_meta = self.dialect == Dialect::CondaBuild;
        let inherits = self.is_output(part) && (!is_meta || node.get("build").is_none());
        if let (true, Some(build)) = (inherits, self.document.root.get("build")) {
            self.read_build(build, &mut found);
            found.retain(|key, _| match key {
                _ if key.is_of_script() => self.inherits(part, "script"),
                SettingKey::Option(keys) if self.top_level_offers(part, &keys[0]) => {
                    self.inherits(part, &keys[0])
                }
                _ => true,
            });
            for stated in found.values_mut().filter(|_| is_meta) {
                stated.obstacle = Some("it comes from the top level's `build`");
            }
        }
        if let Some(build) = node.get("build") {
            self.read_build(build, &mut found);
        }
        found
    }

    fn read_build(&self, build: &Node, found: &mut IndexMap<SettingKey, Stated>) {
        if let Some(string) = build.get("string") {
            found.insert(SettingKey::BuildString, self.stated(string));
        }
        if self.dialect == Dialect::CondaBuild {
            for (key, value) in build.entries() {
                let Some((name, key)) =
                    key.text().and_then(|name| Some((name, SettingKey::from_meta(name)?)))
                else {
                    continue;
                };
                let stated = self.stated(value);
                found.insert(
                    key,
                    Stated {
                        value: stated.value.map(|value| value.translated(name, false)),
                        ..stated
                    },
                );
            }
            return build
                .items_of("script_env")
                .iter()
                .for_each(|item| self.read_script_env(item, found));
        }
        let script = build.get("script").unwrap_or(build);
        for item in script.items_of("secrets") {
            let stated = Stated {
                value: Some(SettingValue::Text(Template::default())),
                ..self.stated(item)
            };
            found.extend(item.text().map(|name| (SettingKey::Secret(name.to_owned()), stated)));
        }
        for (key, value) in script.entries_of("env") {
            found.extend(
                key.text().map(|name| (SettingKey::Env(name.to_owned()), self.stated(value))),
            );
        }
        let is_option =
            |(key, _): &&(Node, Node)| key.text().is_some_and(|name| BUILD_OPTIONS.contains(&name));
        let mut pending: Vec<_> = build
            .entries()
            .iter()
            .filter(is_option)
            .rev()
            .map(|entry| (Vec::new(), entry))
            .collect();
        while let Some((mut keys, (key, value))) = pending.pop() {
            keys.extend(key.text().map(str::to_owned));
            match &value.value {
                Value::Mapping(inner) if value.get("if").is_none() => {
                    pending.extend(inner.iter().rev().map(|entry| (keys.clone(), entry)))
                }
                _ => _ = found.insert(SettingKey::Option(keys), self.stated(value)),
            }
        }
    }

    /// conda-build passes on a bare name, which serves for a secret too.
    fn read_script_env(&self, item: &Node, found: &mut IndexMap<SettingKey, Stated>) {
        let Some(text) = written(&self.document, self.dialect, item) else { return };
        let name = &text[..text.find(['=', '{']).unwrap_or(text.len())];
        let rest = &text[name.len()..];
        let passed_on = |default: Option<&str>| {
            Template(vec![Piece::Env {
                name: name.to_owned(),
                default: default.map(str::to_owned),
            }])
        };
        let if_unset = format!("{{% if '{name}' not in environ %}}=");
        let value = match (rest.strip_prefix('='), rest.strip_prefix(&if_unset)) {
            (Some(value), _) => self.template(value),
            (_, Some(default)) => Some(passed_on(default.strip_suffix("{% endif %}"))),
            _ => Some(passed_on(None)),
        };
        let mut stated = self.stated(item);
        // An item under a selector has no one value.
        let is_conditional = stated.obstacle.is_some();
        let known =
            |value: Option<Template>| value.filter(|_| !is_conditional).map(SettingValue::Text);
        stated.value = known(value);
        if rest.is_empty() {
            let secret = Stated { value: known(Some(Template::default())), ..stated.clone() };
            found.insert(SettingKey::Secret(name.to_owned()), secret);
        }
        let key = SettingKey::Env(name.to_owned());
        if found.contains_key(&key) {
            stated.obstacle = Some("the recipe gives it more than once");
        }
        found.insert(key, stated);
    }

    fn stated(&self, node: &Node) -> Stated {
        let template = |node: &Node| {
            self.template(&written(&self.document, self.dialect, node).unwrap_or_default())
        };
        let value = match &node.value {
            Value::Scalar(_) => template(node).map(SettingValue::Text),
            Value::Sequence(items) => {
                items.iter().map(template).collect::<Option<_>>().map(SettingValue::List)
            }
            Value::Mapping(_) => None,
        };
        let lines = &self.document.text[lines_of(&self.document.text, &node.written())];
        let has_selector = self.dialect == Dialect::CondaBuild
            && lines.lines().any(|line| jinja::selector(line).is_some());
        let is_conditional =
            has_selector || node.descendants().any(|inner| inner.get("if").is_some());
        let obstacle = is_conditional.then_some("it stands under a condition");
        Stated {
            value: if is_conditional { None } else { value },
            line: self.document.line(node),
            obstacle,
            node: node.clone(),
        }
    }
}
