//! Walks a recipe's tree, through outputs, `if/then`, selectors and Jinja conditions.

use super::jinja::{Branch, selector, tags};
use super::variables::{Truths, Variables, both, negated};
use super::{Part, Section};
use crate::model::Dialect;
use crate::requirement::{Parts, tidy_spec};
use crate::text::next_line;
use crate::yaml::{Node, Style, Value};

/// One requirement, as written.
#[derive(Clone)]
pub struct Entry {
    /// In lower case. For `compiler("cuda")` and the like, the call itself; for other
    /// Jinja that only a builder can work out, the whole text.
    pub name: String,
    /// Its whole text, Jinja included.
    pub text: String,
    pub spec: Spec,
    /// Where the spec starts in `text`.
    pub spec_start: usize,
    /// The spec in each cell, where it can be worked out.
    pub values: Vec<Option<String>>,
    pub holds: Truths,
    pub node: Node,
    pub line: usize,
    /// Its place, then that of each `if` around it.
    pub sites: Vec<Site>,
}

impl Entry {
    pub fn may_hold(&self, cell: usize) -> bool {
        self.holds[cell] != Some(false)
    }

    pub fn is_bare(&self) -> bool {
        self.spec == Spec::Literal && self.spec_start == self.text.len()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spec {
    /// Plain text, possibly none.
    Literal,
    /// One variable, after an optional operator.
    Variable { operator: String, name: String },
    /// `pin_compatible`, `pin_subpackage`, or any other Jinja.
    Computed,
}

/// An item of the list under `key`.
#[derive(Clone)]
pub struct Site {
    pub key: Node,
    pub list: Node,
    pub index: usize,
}

pub(super) struct Reader<'a> {
    pub text: &'a str,
    pub dialect: Dialect,
    pub variables: &'a Variables,
    pub branches: &'a [Branch],
    pub cells: usize,
}

impl Reader<'_> {
    pub fn parts(&self, root: &Node) -> Vec<Part> {
        let always = vec![Some(true); self.cells];
        let top_name = self.name(root);
        let mut outputs = Vec::new();
        self.visit(root, &["outputs"], &always, &mut |node, holds, _| {
            outputs.push((node.clone(), holds))
        });
        if outputs.is_empty() {
            return vec![self.part(root, Some(top_name.unwrap_or_default()), always)];
        }

        let mut parts = Vec::new();
        let mut stagings = Vec::new();
        let is_meta = self.dialect == Dialect::CondaBuild;
        let top = if is_meta { Some(root) } else { root.get("cache") };
        // In conda-build, top-level run requirements make a package of the top level too.
        let is_package =
            is_meta && root.get("requirements").is_some_and(|needs| needs.get("run").is_some());
        parts.extend(
            top.map(|node| self.part(node, top_name.clone().filter(|_| is_package), always)),
        );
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
            let mut part = self.part(
                node,
                Some(name.or(top_name.clone()).unwrap_or_default()),
                exists.clone(),
            );
            let inherit = node.get("inherit");
            let from =
                inherit.and_then(|inherit| self.rendered(inherit.get("from").unwrap_or(inherit)));
            let staging = stagings
                .iter()
                .find(|(name, _)| from.is_some() && *name == from)
                .map(|(_, index)| *index);
            part.shared = staging.or(top.filter(|_| !is_package).map(|_| 0));
            part.inherits_exports = !is_meta
                && inherit.and_then(|inherit| inherit.get("run_exports")?.text()) != Some("false");
            if is_meta && node.get("build").is_none() {
                (part.ignored_names, part.ignored_packages) =
                    (parts[0].ignored_names.clone(), parts[0].ignored_packages.clone());
            }
            parts.push(part);
        }
        parts
    }

    fn name(&self, node: &Node) -> Option<String> {
        let name = self.rendered(node.get("package").unwrap_or(node).get("name")?)?;
        Some(if name.contains('{') { name } else { name.to_ascii_lowercase() })
    }

    /// A scalar with its Jinja worked out, where that can be done.
    fn rendered(&self, node: &Node) -> Option<String> {
        let written = self.written(node)?;
        Some(self.variables.render(&written).pop().flatten().unwrap_or(written))
    }

    fn part(&self, node: &Node, name: Option<String>, exists: Truths) -> Part {
        let entries = |keys: &[&str]| {
            let mut entries = Vec::new();
            self.visit(node, keys, &exists, &mut |item, holds, sites| {
                entries.extend(self.entry(item, holds, sites))
            });
            entries
        };
        let section = |section: Section| entries(section.keys(self.dialect));
        // conda-build takes an output's plain list of requirements as its run requirements.
        let is_plain_list =
            node.get("requirements").is_some_and(|needs| matches!(needs.value, Value::Sequence(_)));
        Part {
            node: node.clone(),
            line: node.get("package").unwrap_or(node).position.line,
            shared: None,
            inherits_exports: false,
            build: entries(&["requirements", "build"]),
            host: section(Section::Host),
            run: if is_plain_list { entries(&["requirements"]) } else { section(Section::Run) },
            constraints: section(Section::Constraints),
            ignored_names: section(Section::IgnoredNames),
            ignored_packages: section(Section::IgnoredPackages),
            name,
            exists,
        }
    }

    /// Calls `found` for each item of the lists at `keys`. Selectors may give a key several times.
    fn visit(
        &self,
        node: &Node,
        keys: &[&str],
        holds: &Truths,
        found: &mut dyn FnMut(&Node, Truths, &[Site]),
    ) {
        let Some((wanted, deeper)) = keys.split_first() else { return };
        for (key, value) in node.entries().iter().filter(|(key, _)| key.text() == Some(wanted)) {
            let holds = both(holds, &self.guard(key));
            if deeper.is_empty() {
                self.visit_items(key, value, &holds, &[], found);
            } else {
                self.visit(value, deeper, &holds, found);
            }
        }
    }

    fn visit_items(
        &self,
        key: &Node,
        list: &Node,
        holds: &Truths,
        outer: &[Site],
        found: &mut dyn FnMut(&Node, Truths, &[Site]),
    ) {
        for (index, item) in list.items().iter().enumerate() {
            let sites: Vec<_> = [Site { key: key.clone(), list: list.clone(), index }]
                .into_iter()
                .chain(outer.iter().cloned())
                .collect();
            let Some(condition) = item.get("if") else {
                let first = item.entries().first().map_or(item, |(_, value)| value);
                found(item, both(holds, &self.guard(first)), &sites);
                continue;
            };
            let then = self.variables.holds(condition.text().unwrap_or_default());
            for (branch, truths) in [("else", negated(&then)), ("then", then)].into_iter().rev() {
                if let Some((key, list)) = item.entry(branch) {
                    self.visit_items(key, list, &both(holds, &truths), &sites, found);
                }
            }
        }
    }

    /// What the Jinja blocks around a node of `meta.yaml`, and its line's selector, say.
    fn guard(&self, node: &Node) -> Truths {
        let mut holds = vec![Some(true); self.cells];
        if self.dialect == Dialect::RattlerBuild {
            return holds;
        }
        let written = node.written();
        for branch in self.branches.iter().filter(|branch| branch.range.contains(&written.start)) {
            holds = both(
                &holds,
                &self.variables.holds(branch.condition.as_deref().unwrap_or_default()),
            );
            for earlier in &branch.unless {
                holds = both(&holds, &negated(&self.variables.holds(earlier)));
            }
        }
        let rest_of_line = &self.text[written.end..next_line(self.text, written.end)];
        match selector(rest_of_line).filter(|_| node.text().is_some()) {
            Some(selector) => both(&holds, &self.variables.holds(selector)),
            None => holds,
        }
    }

    /// A scalar's text. The parser saw `meta.yaml` masked, so there it comes from the file.
    fn written(&self, node: &Node) -> Option<String> {
        let parsed = node.text()?;
        let raw = self.text.get(node.range.clone())?;
        Some(
            match (self.dialect, node.style) {
                (Dialect::CondaBuild, Style::Plain) => raw,
                (Dialect::CondaBuild, Style::SingleQuoted | Style::DoubleQuoted)
                    if raw.contains('{') =>
                {
                    raw.get(1..raw.len() - 1)?
                }
                _ => parsed,
            }
            .trim()
            .to_owned(),
        )
    }

    fn entry(&self, node: &Node, holds: Truths, sites: &[Site]) -> Option<Entry> {
        let text = self.written(node)?;
        let (name, spec, spec_start) = self.take_apart(&text)?;
        let values = match spec {
            Spec::Computed if spec_start == 0 => {
                let spec_of = |whole: String| {
                    let parts = Parts::split(&whole).filter(|parts| parts.extras.is_empty())?;
                    Some(tidy_spec(parts.spec))
                };
                self.variables.render(&text).into_iter().map(|whole| spec_of(whole?)).collect()
            }
            _ => self
                .variables
                .render(&text[spec_start..])
                .into_iter()
                .map(|value| value.as_deref().map(tidy_spec))
                .collect(),
        };
        let line = crate::text::line_number(self.text, node.written().start);
        Some(Entry {
            name: name.to_ascii_lowercase(),
            text,
            spec,
            spec_start,
            values,
            holds,
            node: node.clone(),
            line,
            sites: sites.to_vec(),
        })
    }

    /// A requirement's name, its kind of spec, and where that starts: at 0 if it cannot be told.
    fn take_apart(&self, text: &str) -> Option<(String, Spec, usize)> {
        let first_tag = tags(text).next().and_then(Result::ok);
        let literal =
            first_tag.as_ref().map_or(text, |tag| text[..tag.range.start].trim_end_matches('$'));
        // A channel may stand before the name.
        let channel = literal.find("::").map_or(0, |colons| colons + 2);
        let parts = Parts::split(&literal[channel..]);
        let Some(tag) = first_tag else {
            let parts = parts?;
            // Conda has no extras: these brackets hold a spec, as in `numpy[version=">=2"]`.
            if !parts.extras.is_empty() {
                return Some((parts.name.to_owned(), Spec::Computed, 0));
            }
            return Some((parts.name.to_owned(), Spec::Literal, channel + parts.spec_range.start));
        };
        let Some(parts) = parts.filter(|parts| channel + parts.name.len() < literal.len()) else {
            let argument =
                tag.body.split(['"', '\'']).nth(1).filter(|_| tag.body.starts_with("pin_"));
            let rendered =
                || Some(Parts::split(&self.variables.render(text).pop()??)?.name.to_owned());
            let call = || match tag.body.contains('(') {
                true => tag.body.replace('\'', "\"").replace(' ', ""),
                false => text.to_owned(),
            };
            return Some((
                argument.map(str::to_owned).or_else(rendered).unwrap_or_else(call),
                Spec::Computed,
                0,
            ));
        };
        let is_variable = tag.range.end == text.len()
            && tag.body.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && parts.spec.chars().all(|c| "<>=~!".contains(c));
        let spec = if is_variable {
            Spec::Variable { operator: parts.spec.to_owned(), name: tag.body.to_owned() }
        } else {
            Spec::Computed
        };
        Some((
            parts.name.to_owned(),
            spec,
            if parts.spec.is_empty() { literal.len() } else { channel + parts.spec_range.start },
        ))
    }
}
