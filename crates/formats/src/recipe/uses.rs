//! Where a recipe reads its variables.

use std::collections::HashSet;

use indexmap::IndexMap;

use base::packaging::Dialect;
use base::text::{line_start, lines_of, words};

use super::Recipe;
use super::jinja::{self, TagKind, selector, tags};
use super::scope::{self, variables_in};
use super::walk::Entry;

/// What the builders define. Names in capitals come from them or the environment, and are not checked.
const BUILT_IN: &str = "env git hash environ os datetime time loop target_platform build_platform host_platform \
    linux linux32 linux64 osx win win32 win64 unix emscripten x86 x86_64 aarch64 arm64 armv7l ppc64le s390x wasm32 \
    python python_min python_impl py py3k numpy np perl lua r_base cuda_compiler_version cdt_name channel_targets build_number";

impl Recipe {
    /// Every Jinja expression and condition, with its offset. Selectors are not among them.
    pub(super) fn expressions(&self) -> Vec<(usize, &str)> {
        let text = &self.document.text;
        let is_meta = self.dialect == Dialect::CondaBuild;
        let mut expressions = Vec::new();
        for tag in tags(text).flatten() {
            let lead = text[line_start(text, tag.range.start)..tag.range.start].trim_start();
            let expression = match (tag.kind, tag.keyword()) {
                _ if lead.starts_with('#') || lead.contains(" #") => continue,
                (TagKind::Expression, _) if is_meta || lead.ends_with('$') => tag.body,
                (_, ("if" | "elif", condition)) => condition,
                (_, ("set", rest)) if let Some((_, value)) = rest.split_once('=') => value.trim(),
                (_, ("for", rest)) if let Some((_, values)) = rest.split_once(" in ") => values,
                _ => continue,
            };
            expressions.push((tag.range.start, expression));
        }
        if !is_meta {
            let nodes = self.document.root.descendants();
            let conditions =
                nodes.flat_map(|node| node.get("if").into_iter().chain(node.items_of("skip")));
            expressions
                .extend(conditions.filter_map(|node| Some((node.range.start, node.text()?))));
        }
        expressions.sort_unstable();
        expressions.dedup();
        expressions
    }

    /// The words in the recipe's expressions and selectors: all that may name a variable.
    pub fn words_in_use(&self) -> HashSet<String> {
        let mut read = HashSet::new();
        self.note_uses(&mut read, &mut HashSet::new());
        read
    }

    /// Adds the words that the recipe reads to `read`, and those outside specs to `in_other_use`.
    pub(super) fn note_uses(&self, read: &mut HashSet<String>, in_other_use: &mut HashSet<String>) {
        let entries = self.parts.iter().flat_map(|part| &part.entries);
        let is_plain_spec = |entry: &&Entry| {
            let mut all = tags(&entry.text).flatten();
            let is_after_name =
                |tag: &jinja::Tag<'_>| entry.text[..tag.range.start].contains([' ', '=', '<', '>']);
            all.next().is_some_and(|tag| scope::is_name(tag.body) && is_after_name(&tag))
                && all.next().is_none()
        };
        let specs = entries.filter(is_plain_spec);
        // An entry for another platform must not move with the others.
        let specs = specs.filter(|entry| !entry.is_for_other_platform());
        let spec_lines: HashSet<_> =
            specs.map(|entry| lines_of(&self.document.text, &entry.node.range).start).collect();
        let mut note = |expression: &str, is_spec: bool| {
            for word in words(expression).filter(|word| self.variables.defines(word)) {
                if !is_spec {
                    in_other_use.insert(word.to_owned());
                }
                read.insert(word.to_owned());
            }
        };
        for (offset, expression) in self.expressions() {
            let is_spec = scope::is_name(expression)
                && spec_lines.contains(&line_start(&self.document.text, offset));
            note(expression, is_spec);
        }
        let documents =
            self.variant_files.iter().map(|file| &file.document).chain([&self.document]);
        for document in documents
            .filter(|document| document.text.contains("# [") || document.text.contains("#["))
        {
            document.text.lines().filter_map(selector).for_each(|selector| note(selector, false));
        }
        for file in &self.variant_files {
            let conditions =
                file.document.root.descendants().filter_map(|node| node.get("if")?.text());
            conditions.for_each(|condition| note(condition, false));
        }
    }

    /// The variables that it reads and nothing defines, each with the line of its first use.
    pub fn undefined_variables(&self) -> IndexMap<String, usize> {
        let expressions = self.expressions();
        // A recipe that tests whether a variable is defined expects it to be missing at times.
        let is_guard = |expression: &&str| {
            words(expression).any(|word| word == "defined" || word == "undefined")
        };
        let guarded: HashSet<_> = expressions
            .iter()
            .map(|(_, expression)| *expression)
            .filter(is_guard)
            .flat_map(words)
            .collect();
        let loops =
            self.document.text.split("for ").skip(1).filter_map(|rest| rest.split_once(" in "));
        let bound_by_loops: HashSet<_> = loops.flat_map(|(names, _)| words(names)).collect();
        let is_known = |name: &str| {
            self.defines(name)
                || guarded.contains(name)
                || bound_by_loops.contains(name)
                || !name.contains(char::is_lowercase)
                || BUILT_IN.split(' ').any(|own| own == name)
        };
        let (mut first_uses, mut seen) = (IndexMap::new(), HashSet::new());
        for (offset, expression) in &expressions {
            if !seen.insert(expression)
                || words(expression).all(is_known)
                || expression.replace(' ', "").contains("|default")
            {
                continue;
            }
            for name in variables_in(expression).into_iter().filter(|name| !is_known(name)) {
                first_uses.entry(name).or_insert(self.document.line_at(*offset));
            }
        }
        first_uses
    }
}
