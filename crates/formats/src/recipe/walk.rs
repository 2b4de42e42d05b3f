//! Walks a recipe's tree, through outputs, `if/then`, selectors and Jinja conditions.

use base::packaging::Dialect;
use base::text::next_line;
use base::yaml::{Document, Node, Style, Value};

use super::jinja::{Branch, selector};
use super::scope::{Scope, Truths, both, negated, reads_cuda};
use super::{Part, section_keys};
use crate::Role;

/// How `#` is written in double quotes where conda-build must not see a comment.
pub const ESCAPED_HASH: &str = "\\u0023";

/// One item of a list of requirements.
#[derive(Clone)]
pub struct Entry {
    pub role: Role,
    /// Its whole text, Jinja included.
    pub text: String,
    pub node: Node,
    pub guard: Guard,
}

impl Entry {
    /// Whether it holds in no cell, and not because it is for another CUDA version.
    pub fn is_for_other_platform(&self) -> bool {
        self.guard.holds.iter().all(|holds| *holds == Some(false))
            && !self.guard.conditions.iter().any(|condition| reads_cuda(condition))
    }
}

/// The conditions around a node.
#[derive(Clone)]
pub struct Guard {
    pub holds: Truths,
    /// Its place, then that of each `if` around it.
    pub places: Vec<Place>,
    /// The Jinja conditions within its part, outermost first.
    pub conditions: Vec<String>,
    pub selector: Option<String>,
}

/// An item of the list under `key`.
#[derive(Clone)]
pub struct Place {
    pub key: Node,
    pub list: Node,
    pub index: usize,
}

impl Guard {
    fn new(holds: Truths) -> Self {
        Self { holds, places: Vec::new(), conditions: Vec::new(), selector: None }
    }

    fn narrowed(mut self, condition: &str, is_negated: bool, scope: &Scope) -> Self {
        let truths = scope.holds(condition);
        self.holds = both(&self.holds, &if is_negated { negated(&truths) } else { truths });
        let text = if is_negated { format!("not ({condition})") } else { condition.to_owned() };
        if !self.conditions.contains(&text) {
            self.conditions.push(text);
        }
        self
    }
}

pub(super) struct Walk<'a> {
    pub document: &'a Document,
    pub dialect: Dialect,
    pub scope: &'a Scope,
    pub branches: &'a [Branch],
}

impl Walk<'_> {
    pub fn parts(&self) -> Vec<Part> {
        let root = &self.document.root;
        let everywhere = self.unless_skipped(root, self.scope.always());
        let top_name = self.name(root);
        let mut outputs = Vec::new();
        self.visit(root, &["outputs"], &Guard::new(everywhere.clone()), &mut |node, guard| {
            outputs.push((node.clone(), guard.holds));
        });
        if outputs.is_empty() {
            return vec![self.part(root, Some(top_name.unwrap_or_default()), everywhere)];
        }

        let (mut parts, mut stagings) = (Vec::new(), Vec::new());
        let is_meta = self.dialect == Dialect::CondaBuild;
        let top = if is_meta { Some(root) } else { root.get("cache") };
        // In conda-build, top-level run requirements make a package of the top level too.
        let is_package = is_meta && root.at(&["requirements", "run"]).is_some();
        let name_of_top = if is_package { top_name.clone() } else { None };
        parts.extend(top.map(|node| self.part(node, name_of_top, everywhere)));
        for (node, exists) in &outputs {
            if let Some(staging) = node.get("staging") {
                stagings
                    .push((staging.get("name").and_then(|name| self.rendered(name)), parts.len()));
                parts.push(self.part(node, None, exists.clone()));
            }
        }
        for (node, exists) in outputs.iter().filter(|(node, _)| node.get("staging").is_none()) {
            let name = self.name(node);
            if is_package && name == top_name && node.get("requirements").is_none() {
                continue;
            }
            let name = name.or(top_name.clone()).unwrap_or_default();
            let mut part = self.part(node, Some(name), self.unless_skipped(node, exists.clone()));
            let inherit = node.get("inherit");
            let from =
                inherit.and_then(|inherit| self.rendered(inherit.get("from").unwrap_or(inherit)));
            let staging = stagings.iter().find(|(name, _)| from.is_some() && *name == from);
            let of_top = (top.is_some() && !is_package).then_some(0);
            part.shared = staging.map(|(_, index)| *index).or(of_top);
            let inherits = inherit.and_then(|inherit| inherit.get("run_exports")?.text());
            part.inherits_exports = !is_meta && inherits != Some("false");
            if is_meta && node.get("build").is_none() {
                let is_ignore =
                    |entry: &&Entry| matches!(entry.role, Role::IgnoredName | Role::IgnoredPackage);
                part.entries.extend(parts[0].entries.iter().filter(is_ignore).cloned());
            }
            parts.push(part);
        }
        parts
    }

    /// `exists`, without the cells that `build.skip` is sure to leave out.
    fn unless_skipped(&self, node: &Node, mut exists: Truths) -> Truths {
        self.visit(
            node,
            &["build", "skip"],
            &Guard::new(self.scope.always()),
            &mut |item, guard| {
                let skips = both(&guard.holds, &self.scope.holds(item.text().unwrap_or_default()));
                for (exists, _) in
                    exists.iter_mut().zip(skips).filter(|(_, skips)| *skips == Some(true))
                {
                    *exists = Some(false);
                }
            },
        );
        exists
    }

    fn name(&self, node: &Node) -> Option<String> {
        let name = self.rendered(node.get("package").unwrap_or(node).get("name")?)?;
        Some(if name.contains('{') { name } else { name.to_ascii_lowercase() })
    }

    /// A scalar with its Jinja worked out, if that gives one text for all cells.
    fn rendered(&self, node: &Node) -> Option<String> {
        let written = written(self.document, self.dialect, node)?;
        let mut texts = self.scope.render(&written);
        texts.truncate(self.scope.grid.cells.len());
        texts.dedup();
        Some(if let [Some(only)] = &texts[..] { only.clone() } else { written })
    }

    fn part(&self, node: &Node, name: Option<String>, exists: Truths) -> Part {
        // What matters of an output is what it has whenever it is built.
        let exists: Vec<_> = exists.iter().map(|exists| *exists != Some(false)).collect();
        let start = Guard::new(exists.iter().copied().map(Some).collect());
        let mut entries = Vec::new();
        let mut collect = |node: &Node, role: Role, keys: &[&str], guard: &Guard| {
            self.visit_within(node, node, keys, guard, &mut |item, guard| {
                let text = written(self.document, self.dialect, item);
                entries.extend(text.map(|text| Entry { role, text, node: item.clone(), guard }));
            });
        };
        let roles = [
            Role::Build,
            Role::Host,
            Role::Run,
            Role::Constraint,
            Role::IgnoredName,
            Role::IgnoredPackage,
        ];
        for role in roles {
            collect(node, role, section_keys(role, self.dialect), &start);
        }
        // conda-build takes an output's plain list of requirements as its run requirements.
        if node.get("requirements").is_some_and(|needs| matches!(needs.value, Value::Sequence(_))) {
            collect(node, Role::Run, &["requirements"], &start);
        }
        let exports = section_keys(Role::Export, self.dialect);
        collect(node, Role::Export, exports, &start);
        for strength in ["weak", "strong", "noarch", "weak_constraints", "strong_constraints"] {
            collect(node, Role::Export, &[exports, &[strength]].concat(), &start);
        }
        collect(node, Role::Test, &["test", "requires"], &start);
        // rattler-build puts the top level's tests before each output's own.
        let root = &self.document.root;
        let inherits_tests =
            self.dialect == Dialect::RattlerBuild && name.is_some() && node.range != root.range;
        for owner in inherits_tests.then_some(root).into_iter().chain([node]) {
            self.visit(owner, &["tests"], &start, &mut |test, guard| {
                let guard = Guard { places: Vec::new(), ..guard };
                collect(test, Role::Test, &["requirements", "run"], &guard);
                collect(test, Role::Test, &["requirements", "build"], &guard);
            });
        }
        let line = self.document.line(node.get("package").unwrap_or(node));
        Part {
            node: node.clone(),
            name,
            line,
            exists,
            shared: None,
            inherits_exports: false,
            entries,
        }
    }

    /// Calls `found` for each item of the lists at `keys`. Selectors may give a key several times.
    fn visit(
        &self,
        node: &Node,
        keys: &[&str],
        guard: &Guard,
        found: &mut dyn FnMut(&Node, Guard),
    ) {
        self.visit_within(node, node, keys, guard, found);
    }

    fn visit_within(
        &self,
        part: &Node,
        node: &Node,
        keys: &[&str],
        guard: &Guard,
        found: &mut dyn FnMut(&Node, Guard),
    ) {
        let Some((wanted, deeper)) = keys.split_first() else { return };
        for (key, value) in node.entries().iter().filter(|(key, _)| key.text() == Some(wanted)) {
            let guard = self.guarded(part, key, guard.clone());
            if deeper.is_empty() {
                self.visit_items(part, (key, value), &guard, found);
            } else {
                self.visit_within(part, value, deeper, &guard, found);
            }
        }
    }

    fn visit_items(
        &self,
        part: &Node,
        (key, list): (&Node, &Node),
        outer: &Guard,
        found: &mut dyn FnMut(&Node, Guard),
    ) {
        for (index, item) in list.items().iter().enumerate() {
            let mut guard = outer.clone();
            guard.places.insert(0, Place { key: key.clone(), list: list.clone(), index });
            let Some(condition) = item.get("if") else {
                let first = item.entries().first().map_or(item, |(_, value)| value);
                found(item, self.guarded(part, first, guard));
                continue;
            };
            for (branch, is_negated) in [("then", false), ("else", true)] {
                if let Some((key, list)) = item.entry(branch) {
                    let condition = condition.text().unwrap_or_default();
                    let guard = guard.clone().narrowed(condition, is_negated, self.scope);
                    self.visit_items(part, (key, list), &guard, found);
                }
            }
        }
    }

    /// Adds what the Jinja blocks around a node of `meta.yaml`, and its line's selector, say.
    fn guarded(&self, part: &Node, node: &Node, mut guard: Guard) -> Guard {
        if self.dialect == Dialect::RattlerBuild {
            return guard;
        }
        let (text, written) = (&self.document.text, node.written());
        let is_inside = |branch: &&Branch| {
            branch.range.contains(&written.start) && !branch.range.contains(&part.range.start)
        };
        for branch in self.branches.iter().rev().filter(is_inside) {
            for earlier in &branch.unless {
                guard = guard.narrowed(earlier, true, self.scope);
            }
            if branch.condition.as_deref() != Some("true") {
                guard = guard.narrowed(
                    branch.condition.as_deref().unwrap_or_default(),
                    false,
                    self.scope,
                );
            }
        }
        let rest_of_line = &text[written.end..next_line(text, written.end)];
        // conda-build needs no `#` before a selector that ends the line.
        let unmarked = || {
            let (_, inside) = text[written.clone()].strip_suffix(']')?.rsplit_once('[')?;
            (node.style == Style::Plain && rest_of_line.trim().is_empty()).then_some(inside)
        };
        if let (Some(_), Some(selector)) = (node.text(), selector(rest_of_line).or_else(unmarked)) {
            guard.holds = both(&guard.holds, &self.scope.selects(selector));
            guard.selector = Some(selector.to_owned());
        }
        guard
    }
}

/// A scalar's text. The parser saw `meta.yaml` masked, so there it comes from the file.
pub fn written(document: &Document, dialect: Dialect, node: &Node) -> Option<String> {
    let parsed = node.text()?;
    let raw = document.text.get(node.range.clone())?;
    let text = match (dialect, node.style) {
        (Dialect::CondaBuild, Style::Plain) if !raw.contains('\n') => raw,
        (Dialect::CondaBuild, Style::SingleQuoted | Style::DoubleQuoted) if raw.contains('{') => {
            return Some(raw.get(1..raw.len() - 1)?.trim().replace(ESCAPED_HASH, "#"));
        }
        _ => parsed,
    };
    Some(text.trim().to_owned())
}
