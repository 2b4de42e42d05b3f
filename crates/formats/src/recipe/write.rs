//! Adds and removes a recipe's entries, in its own dialect and layout.

use base::condition::Condition;
use base::packaging::Dialect;
use base::requirement::{Requirement, Spec};
use base::text::{self, Edit, Obstacle};
use base::yaml::{Node, Quotes, Style, Value, spell};

use super::jinja::{inline_choice, split_first};
use super::walk::{Entry, Place};
use super::{Recipe, section_keys};
use crate::{Role, Site};

/// A requirement in a recipe's own terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NewLine {
    pub name: String,
    pub text: String,
    /// A Jinja expression.
    pub when: Option<String>,
    /// A selector of conda-build.
    pub selector: Option<String>,
}

impl NewLine {
    pub fn plain(name: &str) -> Self {
        Self { name: name.to_owned(), text: name.to_owned(), when: None, selector: None }
    }

    pub fn named(&self, name: &str) -> Self {
        Self { name: name.to_owned(), text: name.to_owned(), ..self.clone() }
    }
}

/// The order in which recipes have their keys.
const KEY_ORDER: [&str; 14] = [
    "context",
    "name",
    "package",
    "recipe",
    "staging",
    "source",
    "build",
    "host",
    "requirements",
    "run",
    "run_constraints",
    "run_constrained",
    "run_exports",
    "ignore_run_exports",
];

impl Recipe {
    /// A new line under `when`. `None` if that needs a variable which the recipe lacks.
    pub fn new_line(&self, name: &str, text: String, when: Condition) -> Option<NewLine> {
        let line = NewLine { text, ..NewLine::plain(&name.to_ascii_lowercase()) };
        let (expression, defines) =
            (self.with_typed_major(&when.jinja()), |name| self.variables.defines(name));
        let is_meta = self.dialect == Dialect::CondaBuild;
        if when.is_always() {
            Some(line)
        } else if !when.depends_on_cuda() && is_meta {
            Some(NewLine { selector: Some(expression), ..line })
        } else if expression.contains("cuda_number") {
            let arch = when.arch.map(|arch| format!(" and {arch}")).unwrap_or_default();
            let when = Some(format!("match(cuda_version, \"{}\"){arch}", when.cuda_text()));
            (!is_meta && defines("cuda_version")).then_some(NewLine { when, ..line })
        } else {
            let can_tell = !when.depends_on_cuda() || defines("cuda_major");
            can_tell.then_some(NewLine { when: Some(expression), ..line })
        }
    }

    /// A condition that compares `cuda_major` with text, as this recipe must write it. A number never
    /// equals a text.
    pub fn with_typed_major(&self, condition: &str) -> String {
        if self.variables.scope.is_number("cuda_major") {
            condition.replace('"', "")
        } else {
            condition.to_owned()
        }
    }

    /// `line`, also under the condition that the CUDA compiler of a part has, so that a variant
    /// without CUDA does not get it.
    pub fn beside_cuda_compiler(&self, part: usize, mut line: NewLine) -> NewLine {
        let parts =
            std::iter::once(part).chain(self.parts[part].shared).map(|part| &self.parts[part]);
        let is_compiler = |entry: &&Entry| {
            let compact = entry.text.replace([' ', '"', '\''], "");
            entry.role == Role::Build && compact.contains("compiler(cuda)")
        };
        let mut of_parts =
            parts.map(|part| Vec::from_iter(part.entries.iter().filter(is_compiler)));
        let nearest = of_parts.find(|compilers| !compilers.is_empty()).unwrap_or_default();
        let [compiler] = nearest[..] else { return line };
        let inline = inline_choice(&compiler.text)
            .map(|choice| split_first(split_first(choice, " if ").1, " else ").0);
        let join = |own: Option<String>, theirs: Vec<&str>| {
            let mut all: Vec<_> =
                theirs.into_iter().chain(own.as_deref()).map(str::to_owned).collect();
            if all.len() > 1 {
                all.iter_mut()
                    .filter(|one| one.contains(" or "))
                    .for_each(|one| *one = format!("({one})"));
            }
            Some(all.join(" and ")).filter(|all| !all.is_empty())
        };
        // A condition that tells CUDA versions apart says nothing about builds without CUDA.
        let is_everywhere = compiler
            .guard
            .holds
            .iter()
            .zip(&self.parts[part].exists)
            .take(self.cells().len())
            .all(|(holds, exists)| !exists || *holds != Some(false));
        if is_everywhere {
            line.when = join(
                line.when,
                compiler.guard.conditions.iter().map(String::as_str).chain(inline).collect(),
            );
            line.selector =
                join(line.selector, compiler.guard.selector.as_deref().into_iter().collect());
        }
        line
    }

    /// The quote that the recipe uses most in function calls.
    pub fn quote(&self) -> char {
        let text = &self.document.text;
        if text.matches("('").count() > text.matches("(\"").count() { '\'' } else { '"' }
    }

    /// A spec as this recipe's builder takes it.
    pub fn spelled(&self, spec: &Spec) -> Option<String> {
        let is_strict = self.dialect == Dialect::RattlerBuild || spec.build().is_some();
        self.with_variables(&if is_strict { spec.strict().to_string() } else { spec.to_string() })
    }

    /// Turns the CUDA placeholders into the recipe's variables. `None` if it lacks one.
    pub fn with_variables(&self, text: &str) -> Option<String> {
        let placeholders = [
            ("{cuda_major}", "cuda_major", "cuda_major"),
            ("{cuda_version}", "cuda_version", "cuda_version"),
            ("{cuda_next_major}", "cuda_major", "cuda_major | int + 1"),
        ];
        placeholders.into_iter().try_fold(text.to_owned(), |text, (placeholder, variable, body)| {
            let can_fill = !text.contains(placeholder) || self.variables.defines(variable);
            can_fill.then(|| text.replace(placeholder, &self.dialect.tag(body)))
        })
    }

    /// The bytes at which a site's entry stands, and how often aliases repeat that place.
    pub fn entry_place(&self, site: &Site) -> (usize, usize) {
        let entry = &self.parts[site.entry.0].entries[site.entry.1];
        (entry.node.written().start, self.document.appearances(&entry.guard.places[0].list))
    }

    /// Whether the line of a site chooses between it and another entry, with `if` and `else`.
    pub fn has_inline_alternative(&self, site: &Site) -> bool {
        let entry = &self.parts[site.entry.0].entries[site.entry.1];
        let other = inline_choice(&entry.text).map(|choice| split_first(choice, " else ").1);
        other.is_some_and(|other| !matches!(other, "" | "\"\"" | "''"))
    }

    pub fn remove(&self, site: &Site) -> Edit {
        self.remove_at(&self.parts[site.entry.0].entries[site.entry.1].guard.places)
    }

    /// Removes the item at the first of `places`, and each `if` that would be left with nothing.
    pub(super) fn remove_at(&self, places: &[Place]) -> Edit {
        let document = &self.document;
        let Place { key, list, index } = &places[0];
        // The `if` of which this is a whole branch.
        if let (Some(outer), 1) = (places.get(1), list.items().len()) {
            let conditional = &outer.list.items()[outer.index];
            let is_filled = |branch| !conditional.items_of(branch).is_empty();
            if !is_filled("then") || !is_filled("else") {
                return self.remove_at(&places[1..]);
            }
            if key.text() == Some("else")
                && conditional.style == Style::Block
                && let Ok(edit) = document.remove_entry(conditional, key)
            {
                return edit.claiming(&conditional.range);
            }
        }
        let mut edit = document.remove_item(key, list, *index);
        if self.dialect == Dialect::CondaBuild {
            // conda-build takes a key without items, and Jinja below it may still give it some.
            edit.splices.retain(|splice| !splice.range.is_empty());
            edit = without_empty_branch(&document.text, edit);
        }
        match places.get(1) {
            Some(outer) => edit.claiming(&outer.list.items()[outer.index].range),
            None => edit,
        }
    }

    /// The list at `keys`, or else the deepest mapping on the way: its key, itself and its depth.
    pub(super) fn nearest(&self, part: usize, keys: &[&str]) -> (Option<&Node>, &Node, usize) {
        self.nearest_from(self.owner_of(part, keys), part, keys)
    }

    pub(super) fn nearest_from<'n>(
        &self,
        owner: &'n Node,
        part: usize,
        keys: &[&str],
    ) -> (Option<&'n Node>, &'n Node, usize) {
        let part = &self.parts[part];
        // Selectors may give a key several times. Take one whose entries are in use.
        let in_use = |value: &Node| {
            let mut inside =
                part.entries.iter().filter(|entry| value.range.contains(&entry.node.range.start));
            inside.any(|entry| entry.guard.holds.iter().any(|holds| *holds != Some(false)))
        };
        let mut found = (None, owner, 0);
        for wanted in keys {
            let entries = found.1.entries().iter().filter(|(key, _)| key.text() == Some(wanted));
            let Some((key, value)) = entries.min_by_key(|(_, value)| !in_use(value)) else { break };
            found = (Some(key), value, found.2 + 1);
        }
        found
    }

    /// Where a new entry would go: the line, and how often aliases repeat that place.
    pub fn list_place(&self, part: usize, role: Role) -> (usize, usize) {
        let (key, node, _) = self.nearest(part, section_keys(role, self.dialect));
        (
            key.map_or(self.parts[part].line, |key| self.document.line(key)),
            self.document.appearances(node),
        )
    }

    pub fn is_sorted(&self, part: usize, role: Role) -> bool {
        text::is_sorted(&names(self.nearest(part, section_keys(role, self.dialect)).1))
    }

    /// The offset of the list that a new entry would join, which all aliases of it share.
    pub fn list_start(&self, part: usize, role: Role) -> usize {
        self.nearest(part, section_keys(role, self.dialect)).1.range.start
    }

    /// The Jinja expressions that have lines to themselves among a part's requirements, each with
    /// its line. Such a macro's call may stand for any entries.
    pub fn macro_calls(&self, part: usize) -> Vec<(usize, &str)> {
        let source = &self.document.text;
        let Some((key, needs)) = self.parts[part]
            .node
            .entry("requirements")
            .filter(|_| self.dialect == Dialect::CondaBuild)
        else {
            return Vec::new();
        };
        let below = text::next_line(source, needs.written().end.max(key.range.end));
        let trailing = source[below..]
            .split_inclusive('\n')
            .take_while(|line| line.trim_start().starts_with(['{', '#']) || line.trim().is_empty());
        let end = below + trailing.map(str::len).sum::<usize>();
        let lines = source[key.range.start..end].lines().map(str::trim).enumerate();
        let calls = lines.filter(|(_, line)| line.starts_with("{{") && line.ends_with("}}"));
        calls.map(|(index, line)| (self.document.line(key) + index, line)).collect()
    }

    pub fn add(&self, part: usize, role: Role, line: &NewLine) -> Result<Edit, Obstacle> {
        let is_meta = self.dialect == Dialect::CondaBuild;
        let text = self.scalar(&line.text, Quotes::Plain);
        let item = match (&line.when, &line.selector) {
            (Some(when), _) if !is_meta => {
                vec![format!("if: {}", spell(when, false)), format!("then: {text}")]
            }
            (_, Some(selector)) => vec![format!("{text}  # [{selector}]")],
            _ => vec![text],
        };
        let keys = section_keys(role, self.dialect);
        let (owner, node, depth) = self.nearest(part, keys);
        let has_condition = line.when.is_some() || line.selector.is_some();
        let is_plain_list = matches!(node.value, Value::Sequence(_)) && role == Role::Run;
        if is_meta && self.looks_like_selector(node) {
            return Err("the list is in brackets, which conda-build reads as a selector".to_owned());
        }
        let mut edit = match owner {
            Some(key)
                if is_meta
                    && has_condition
                    && (self.document.is_in_flow(key)
                        || node.style == Style::Flow && !node.items().is_empty()) =>
            {
                return Err(
                    "the list is written in brackets, where a condition does not fit".to_owned()
                );
            }
            Some(key) if depth == keys.len() || is_plain_list => {
                let item =
                    if node.style == Style::Flow && !has_condition && !node.items().is_empty() {
                        vec![line.text.clone()]
                    } else {
                        item
                    };
                self.document.insert_item(
                    key,
                    node,
                    text::sorted_place(&names(node), &line.name),
                    &item,
                )?
            }
            _ => {
                let dash = " ".repeat(self.document.layout().dash);
                let bullet = |(index, line): (usize, &String)| {
                    format!("{dash}{}{line}", if index == 0 { "- " } else { "  " })
                };
                self.add_keys(
                    part,
                    keys,
                    None,
                    &item.iter().enumerate().map(bullet).collect::<Vec<_>>(),
                )?
            }
        };
        // A selector cannot read the recipe's variables, so such a condition takes a Jinja block.
        if let (Some(when), Some(splice), true) = (&line.when, edit.splices.last_mut(), is_meta) {
            let end = text::line_ending(&self.document.text);
            let last = splice.text.trim_end().lines().last().unwrap_or_default().to_owned();
            let margin = text::indentation(&last, 0);
            let block = format!("{margin}{{% if {when} %}}{end}{last}{end}{margin}{{% endif %}}");
            splice.text = splice.text.replace(&last, &block);
        }
        Ok(edit)
    }

    /// Whether a list is in brackets that end its one line, which conda-build takes for a selector.
    fn looks_like_selector(&self, list: &Node) -> bool {
        let source = &self.document.text;
        list.style == Style::Flow
            && matches!(&list.value, Value::Sequence(items) if !items.is_empty())
            && !source[list.range.clone()].contains('\n')
            && source[list.range.end..text::next_line(source, list.range.end)].trim().is_empty()
    }

    /// Adds those of `keys` that a part lacks, one inside the other. The last gets `value` on its
    /// own line, and `below` under it.
    pub(super) fn add_keys(
        &self,
        part: usize,
        keys: &[&str],
        value: Option<&str>,
        below: &[String],
    ) -> Result<Edit, Obstacle> {
        let (owner, mapping, depth) = self.nearest(part, keys);
        let loses_top_level = self.dialect == Dialect::CondaBuild
            && (depth, keys[0]) == (0, "build")
            && self.parts[part].shared.is_some()
            && self.document.root.get("build").is_some();
        if loses_top_level {
            return Err(
                "the output has no `build:`, and with one it would lose the top level's".to_owned()
            );
        }
        let (missing, step) = (&keys[depth..], self.document.layout().step);
        let heading = |(depth, key): (usize, &&str)| format!("{}{key}:", " ".repeat(depth * step));
        let mut lines: Vec<_> = missing.iter().enumerate().map(heading).collect();
        if let (Some(last), Some(value)) = (lines.last_mut(), value) {
            *last = format!("{last} {value}");
        }
        let margin = " ".repeat(missing.len().saturating_sub(1) * step);
        lines.extend(below.iter().map(|line| format!("{margin}{line}")));
        let edit = self.insert_key(owner, mapping, missing[0], &lines)?;
        // Another edit may be about to add the same keys.
        Ok(if missing.len() > 1 || value.is_none() { edit.claiming(&mapping.range) } else { edit })
    }

    /// Inserts an entry where the order of its mapping suggests.
    fn insert_key(
        &self,
        owner: Option<&Node>,
        mapping: &Node,
        new: &str,
        lines: &[String],
    ) -> Result<Edit, Obstacle> {
        let document = &self.document;
        let entries: Vec<_> = document.own_entries(mapping).collect();
        let rank = |key: Option<&str>| KEY_ORDER.iter().position(|known| Some(*known) == key);
        let (after, before) = match rank(Some(new)) {
            Some(ours) => {
                let earlier = entries
                    .iter()
                    .rfind(|(key, _)| rank(key.text()).is_some_and(|theirs| theirs < ours));
                let leads = earlier.is_none() && matches!(new, "host" | "run");
                (earlier.copied(), if leads { entries.first() } else { None })
            }
            None => {
                let names: Vec<_> =
                    entries.iter().map(|(key, _)| key.text().map(str::to_owned)).collect();
                (None, entries.get(text::nearly_sorted_place(&names, new)))
            }
        };
        let above = owner
            .zip(before)
            .and_then(|(owner, (next, _))| document.insert_entry_before(owner, next, lines));
        above.map_or_else(|| document.insert_entry(owner, mapping, after, lines), Ok)
    }
}

/// Widens the removal of a line of `meta.yaml` to the Jinja that was there only for it.
fn without_empty_branch(text: &str, mut edit: Edit) -> Edit {
    let is_whole_lines = |splice: &&mut text::Splice| {
        splice.text.is_empty() && text[..splice.range.start].ends_with('\n')
    };
    let Some(removed) = edit.splices.last_mut().filter(is_whole_lines) else { return edit };
    let (start, end) =
        (text::line_start(text, removed.range.start - 1), text::next_line(text, removed.range.end));
    let keyword = |line: &str| {
        let inside = line
            .trim()
            .strip_prefix("{%")?
            .strip_suffix("%}")
            .filter(|inside| !inside.contains("%}"))?;
        inside.trim_matches('-').split_whitespace().next().map(str::to_owned)
    };
    let (above, below) =
        (keyword(&text[start..removed.range.start]), keyword(&text[removed.range.end..end]));
    match (above.as_deref(), below.as_deref()) {
        (Some("if"), Some("endif")) => removed.range = start..end,
        (Some("else"), Some("endif")) => removed.range.start = start,
        // If the branch's other lines go too, this one must be the last, to see that it is empty.
        (Some("if" | "else"), _) => {
            let rest = text[removed.range.end..].find("{%").unwrap_or(0);
            let branch = start..removed.range.end + rest;
            return edit.claiming(&branch);
        }
        _ => return edit,
    }
    edit.claiming(&(start..end))
}

fn names(list: &Node) -> Vec<Option<String>> {
    // Masked Jinja reads as a name of `j`s.
    let name_of = |item: &Node| {
        let text = item.text().filter(|text| !text.starts_with("jjjj"))?;
        Some(Requirement::parse(text)?.name.to_ascii_lowercase())
    };
    list.items().iter().map(name_of).collect()
}
