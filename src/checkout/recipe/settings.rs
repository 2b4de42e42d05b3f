//! The settings that blocks speak of: script variables, secrets, the build string, recipe
//! variables and build options, in both dialects.

use indexmap::IndexMap;

use super::jinja::{self, TagKind, split_outside_brackets, string_literal, tags};
use super::scope::is_name;
use super::walk::written;
use super::{Definition, Recipe};
use crate::model::{BUILD_OPTIONS, Dialect, Piece, SettingKey, SettingValue, Template};
use crate::text::{self, Edit, Obstacle, Splice, lines_of};
use crate::yaml::{Node, Quotes, Style, Value, spell};

const SCRIPT_ENV: [&str; 2] = ["build", "script_env"];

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
        let is_output = node.range != self.document.root.range && self.parts[part].name.is_some();
        // rattler-build merges the top level's `build` into each output's; conda-build takes one or the other.
        let inherits =
            is_output && (self.dialect == Dialect::RattlerBuild || node.get("build").is_none());
        if let (true, Some(build)) = (inherits, self.document.root.get("build")) {
            self.read_build(build, &mut found);
            found.retain(|key, _| !key.is_of_script());
            for stated in found.values_mut().filter(|_| self.dialect == Dialect::CondaBuild) {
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
        let mut stated = Stated { value: value.map(SettingValue::Text), ..self.stated(item) };
        if rest.is_empty() {
            let secret =
                Stated { value: Some(SettingValue::Text(Template::default())), ..stated.clone() };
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

    /// A variable that the recipe itself defines.
    pub fn variable(&self, name: &str) -> Option<Stated> {
        match self.variables.definitions.get(name)? {
            Definition::Context { value, .. } => Some(self.stated(value)),
            Definition::Set { expression, .. } => {
                let parts = split_outside_brackets(&self.document.text[expression.clone()], "~");
                let value =
                    parts.into_iter().map(|part| self.piece(part.trim())).collect::<Option<_>>();
                let line = self.document.line_at(expression.start);
                Some(Stated {
                    value: value.map(SettingValue::Text),
                    line,
                    obstacle: None,
                    node: self.document.root.clone(),
                })
            }
            Definition::Computed => {
                let obstacle = Some("the recipe defines it more than once");
                Some(Stated { value: None, line: 1, obstacle, node: self.document.root.clone() })
            }
            Definition::Variant(_) => None,
        }
    }

    /// A value with the recipe's own variables replaced by what they stand for, where that is known.
    pub fn spelled_out(&self, template: &Template) -> Template {
        let value_of = |piece: &Piece| match piece {
            Piece::Variable(name) => self.variable(name)?.value?.templates().first().cloned(),
            _ => None,
        };
        template.replacing(value_of).replacing(value_of)
    }

    fn template(&self, text: &str) -> Option<Template> {
        let (mut template, mut done) = (Template::default(), 0);
        for tag in tags(text) {
            let tag = tag.ok().filter(|tag| tag.kind == TagKind::Expression)?;
            let literal = text[done..tag.range.start].trim_end_matches('$');
            template.extend([Piece::Text(literal.to_owned()), self.piece(tag.body)?]);
            done = tag.range.end;
        }
        template.extend([Piece::Text(text[done..].to_owned())]);
        Some(template)
    }

    fn piece(&self, expression: &str) -> Option<Piece> {
        if let Some(text) = string_literal(expression) {
            return Some(Piece::Text(text.to_owned()));
        }
        let between = |start: &str, end: char| expression.strip_prefix(start)?.strip_suffix(end);
        let call =
            between("env.get(", ')').or(between("environ.get(", ')')).or(between("environ[", ']'));
        if let Some(arguments) = call {
            let arguments = split_outside_brackets(arguments, ",");
            let default = |argument: &&str| {
                let value =
                    argument.trim().trim_start_matches("default").trim_start_matches([' ', '=']);
                string_literal(value)
                    .or(value.parse::<u64>().is_ok().then_some(value))
                    .map(str::to_owned)
            };
            let default = arguments.get(1).map(default);
            let name = string_literal(arguments[0].trim())?.to_owned();
            return (default != Some(None))
                .then(|| Piece::Env { name, default: default.flatten() });
        }
        let compact = |text: &str| text.replace(' ', "").replace('\'', "\"");
        let tags = text::words(expression).map(|word| Piece::Tag(word.to_owned()));
        let mut known = [Piece::Commit, Piece::Arch, Piece::Hash].into_iter().chain(tags);
        let found =
            known.find(|piece| compact(&piece.expression(self.dialect)) == compact(expression));
        found.or_else(|| is_name(expression).then(|| Piece::Variable(expression.to_owned())))
    }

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

    fn set_variable(&self, name: &str, value: &SettingValue) -> Result<Edit, Obstacle> {
        match (value.templates().first(), self.dialect) {
            (None, _) => self.remove_variable(name),
            (Some(template), Dialect::RattlerBuild) => {
                self.define(name, &template.in_recipe(self.dialect))
            }
            (Some(template), Dialect::CondaBuild) => {
                self.define(name, &template.expression(self.dialect))
            }
        }
    }

    /// Defines a variable: with the text of a scalar in `context`, or an expression in `{% set %}`.
    pub fn define(&self, name: &str, text: &str) -> Result<Edit, Obstacle> {
        let (document, source) = (&self.document, &self.document.text);
        match (self.variables.definitions.get(name), document.root.entry("context")) {
            (Some(Definition::Context { value, .. }), _) => {
                Ok(document.replace(value, text).into())
            }
            (Some(Definition::Set { expression, .. }), _) => {
                Ok(Splice { range: expression.clone(), text: text.to_owned() }.into())
            }
            _ if self.dialect == Dialect::CondaBuild => {
                let start = self.top_of_yaml();
                let sets =
                    self.variables.definitions.values().filter_map(|definition| match definition {
                        Definition::Set { tag, .. }
                            if tag.end <= start
                                && !self
                                    .branches
                                    .iter()
                                    .any(|branch| branch.range.contains(&tag.start)) =>
                        {
                            Some(tag.end)
                        }
                        _ => None,
                    });
                let at = sets.max().map_or(start, |end| text::next_line(source, end));
                Ok(Splice::lines(source, at, [format!("{{% set {name} = {text} %}}")]).into())
            }
            (_, Some((key, context))) => {
                // Variables are worked out in order, so it goes above the first that reads it.
                let reads_it = |(_, value): &&(Node, Node)| {
                    tags(value.text().unwrap_or_default())
                        .flatten()
                        .any(|tag| text::words(tag.body).any(|word| word == name))
                };
                let lines = [format!("{name}: {}", spell(text, false))];
                let above = context
                    .entries()
                    .iter()
                    .find(reads_it)
                    .and_then(|(next, _)| document.insert_entry_before(key, next, &lines));
                above.map_or_else(|| document.insert_entry(Some(key), context, None, &lines), Ok)
            }
            (_, None) => {
                let entry =
                    format!("{}{name}: {}", " ".repeat(document.layout().step), spell(text, false));
                let lines = ["context:".to_owned(), entry, String::new()];
                Ok(Edit::from(Splice::lines(source, self.top_of_yaml(), lines))
                    .claiming(&document.root.range))
            }
        }
    }

    /// The start of the line of the first key, other than `schema_version`, outside any Jinja block.
    fn top_of_yaml(&self) -> usize {
        let mut keys = self.document.root.entries().iter().map(|(key, _)| key);
        let first =
            keys.find(|key| key.text() != Some("schema_version")).map_or(0, |key| key.range.start);
        let around = self.branches.iter().filter(|branch| branch.range.contains(&first));
        text::line_start(
            &self.document.text,
            around.map(|branch| branch.opener.start).min().unwrap_or(first),
        )
    }

    pub fn remove_variable(&self, name: &str) -> Result<Edit, Obstacle> {
        let (document, source) = (&self.document, &self.document.text);
        match (self.variables.definitions.get(name), document.root.entry("context")) {
            (Some(Definition::Context { .. }), Some((key, context)))
                if context.entries().len() == 1 =>
            {
                document.remove_entry(&document.root, key)
            }
            (Some(Definition::Context { key, .. }), Some((_, context))) => {
                document.remove_entry(context, key)
            }
            (Some(Definition::Set { tag, .. }), _) => {
                let line = lines_of(source, tag);
                let is_alone = source[line.clone()].trim().len() == tag.len();
                Ok(Splice::remove(if is_alone { line } else { tag.clone() }).into())
            }
            _ => Err("the recipe does not define it in one place".to_owned()),
        }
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
