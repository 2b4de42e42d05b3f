//! Turns a fix into edits of the recipe's text.

use std::ops::Range;

use indexmap::IndexMap;

use super::Fix;
use crate::checkout::recipe::{Entry, Recipe, Section, Site, parse_yaml};
use crate::finding::Finding;
use crate::model::Dialect;
use crate::patch::{Draft, Purpose};
use crate::requirement::Parts;
use crate::text::{self, Splice};
use crate::yaml::edit::{Edit, Editor, Obstacle};
use crate::yaml::{Node, Style, Value};

pub enum Action {
    /// Scalars change, in the recipe or in its variant file of that index.
    Replace {
        variant_file: Option<usize>,
        splice: Splice,
    },
    Remove(Box<Entry>),
    Add {
        part: usize,
        section: Section,
        line: NewLine,
    },
}

#[derive(Clone, PartialEq)]
pub struct NewLine {
    pub name: String,
    pub text: String,
    /// A Jinja expression.
    pub when: Option<String>,
}

impl NewLine {
    pub fn plain(name: &str) -> Self {
        Self { name: name.to_owned(), text: name.to_owned(), when: None }
    }
}

/// What an addition or removal edits. Outputs that share a list through an anchor have equal ones.
#[derive(PartialEq)]
enum Spot {
    Entry(Range<usize>),
    List(Range<usize>, Section, NewLine),
}

impl Action {
    fn spot(&self, recipe: &Recipe) -> Option<Spot> {
        match self {
            Self::Replace { .. } => None,
            Self::Remove(entry) => Some(Spot::Entry(entry.node.written())),
            Self::Add { part, section, line } => Some(Spot::List(
                nearest(recipe, *part, *section).1.range.clone(),
                *section,
                line.clone(),
            )),
        }
    }

    /// The edit, which may show in as many places as there are `votes` for it.
    fn edit(&self, recipe: &Recipe, votes: usize) -> Result<Edit, Obstacle> {
        let (mut edit, list) = match self {
            Self::Replace { splice, .. } => return Ok(Edit::replacing(vec![splice.clone()])),
            Self::Remove(entry) => (remove(recipe, entry)?, &entry.sites[0].list),
            Self::Add { part, section, line } => {
                (add(recipe, *part, *section, line)?, nearest(recipe, *part, *section).1)
            }
        };
        edit.copies =
            Some(recipe.editor().appearances(list)).filter(|copies| *copies <= votes).unwrap_or(1);
        Ok(edit)
    }
}

/// Carries out one of `fixes`, together with those of other packages that make the same edit.
pub fn perform_next(
    draft: &mut Draft<'_>,
    mut recipe: Recipe,
    mut fixes: Vec<Fix>,
) -> Result<(), Finding> {
    // An alias goes before the anchor that it needs.
    let removes_alias = |fix: &Fix| matches!(&fix.actions[..], [Action::Remove(entry)] if entry.node.alias.is_some());
    let first = fixes.remove(fixes.iter().position(removes_alias).unwrap_or(0));
    let spot = first.actions[0].spot(&recipe);
    let (mut purposes, mut actions) = (vec![first.purpose], first.actions);
    for fix in
        fixes.into_iter().filter(|fix| spot.is_some() && fix.actions[0].spot(&recipe) == spot)
    {
        if purposes.iter().all(|purpose| purpose.package != fix.purpose.package) {
            purposes.push(fix.purpose);
            actions.extend(fix.actions);
        }
    }
    if spot.is_none() {
        return replace(draft, &recipe, actions, &purposes);
    }
    while let Some(spot) = actions.first().map(|action| action.spot(&recipe)) {
        let alike: Vec<_> = actions.extract_if(.., |action| action.spot(&recipe) == spot).collect();
        // Of a shared list, only the output that holds the anchor can make the edit.
        let mut edits = alike.iter().map(|action| action.edit(&recipe, alike.len()));
        let edit = edits.find(Result::is_ok).unwrap_or_else(|| alike[0].edit(&recipe, 1));
        if let Action::Add { part, section, .. } = alike[0]
            && let (Some(key), ..) = nearest(&recipe, part, section)
        {
            purposes[0].line = key.position.line;
        }
        commit(draft, &recipe, edit, &purposes)?;
        recipe = Recipe::read(draft, &recipe.path, &recipe.cells)?.unwrap_or(recipe);
    }
    Ok(())
}

fn commit(
    draft: &mut Draft<'_>,
    recipe: &Recipe,
    edit: Result<Edit, Obstacle>,
    purposes: &[Purpose],
) -> Result<(), Finding> {
    let edited = edit
        .and_then(|edit| recipe.editor().apply(&edit, |text| parse_yaml(recipe.dialect, text)))
        .map_err(|obstacle| purposes[0].refusal(&recipe.path, &obstacle))?;
    draft.edit(&recipe.path, &recipe.text, edited, purposes)
}

/// Makes all replacements in one file at once, as each would move the others.
fn replace(
    draft: &mut Draft<'_>,
    recipe: &Recipe,
    actions: Vec<Action>,
    purposes: &[Purpose],
) -> Result<(), Finding> {
    let mut by_file: IndexMap<_, Vec<Splice>> = IndexMap::new();
    for action in actions {
        let Action::Replace { variant_file, splice } = action else { continue };
        let splices = by_file.entry(variant_file).or_default();
        splices.extend(splices.iter().all(|other| other.range != splice.range).then_some(splice));
    }
    for (variant_file, splices) in by_file {
        match variant_file {
            Some(index) => {
                super::variants::commit(draft, &recipe.variables.files[index], splices, purposes)?
            }
            None => commit(draft, recipe, Ok(Edit::replacing(splices)), purposes)?,
        }
    }
    Ok(())
}

/// Removes an entry, and with it each `if` that would be left with nothing.
fn remove(recipe: &Recipe, entry: &Entry) -> Result<Edit, Obstacle> {
    let editor = recipe.editor();
    for (depth, Site { key, list, index }) in entry.sites.iter().enumerate() {
        // The `if` of which this is a whole branch.
        let outer = entry.sites.get(depth + 1).filter(|_| list.items().len() == 1);
        if let Some(conditional) = outer.map(|outer| &outer.list.items()[outer.index]) {
            let is_filled =
                |branch| conditional.get(branch).is_some_and(|list| !list.items().is_empty());
            if !is_filled("then") || !is_filled("else") {
                continue;
            }
            if key.text() == Some("else") && conditional.style == Style::Block {
                return Ok(editor.remove_entry(key, list));
            }
        }
        let mut edit = editor.remove_item(key, list, *index)?;
        if recipe.dialect == Dialect::CondaBuild {
            // conda-build takes a key without items, and Jinja below it may still give it some.
            edit.splices.retain(|splice| !splice.range.is_empty());
            edit = without_empty_branch(&recipe.text, edit);
        }
        return Ok(edit);
    }
    Err("it is not in a list".to_owned())
}

/// Widens the removal of a line of `meta.yaml` to the Jinja that was there only for it.
fn without_empty_branch(text: &str, mut edit: Edit) -> Edit {
    let Some(removed) = edit
        .splices
        .last_mut()
        .filter(|splice| splice.text.is_empty() && text[..splice.range.start].ends_with('\n'))
    else {
        return edit;
    };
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
    match (
        keyword(&text[start..removed.range.start]).as_deref(),
        keyword(&text[removed.range.end..end]).as_deref(),
    ) {
        (Some("if"), Some("endif")) => removed.range = start..end,
        (Some("else"), Some("endif")) => removed.range.start = start,
        _ => {}
    }
    edit
}

/// The section's list, or else the deepest mapping on the way to it: its key, itself and its depth.
fn nearest(recipe: &Recipe, part: usize, section: Section) -> (Option<&Node>, &Node, usize) {
    let part = &recipe.parts[part];
    // Selectors may give a key several times. Take one whose entries are in use.
    let in_use = |value: &Node| {
        let mut inside =
            part.entries().filter(|entry| value.range.contains(&entry.node.range.start));
        inside.any(|entry| recipe.cells_of(part).any(|cell| entry.may_hold(cell)))
    };
    let mut found = (None, &part.node, 0);
    for wanted in section.keys(recipe.dialect) {
        let entries = found.1.entries().iter().filter(|(key, _)| key.text() == Some(wanted));
        let Some((key, value)) = entries.min_by_key(|(_, value)| !in_use(value)) else { break };
        found = (Some(key), value, found.2 + 1);
    }
    found
}

fn add(recipe: &Recipe, part: usize, section: Section, line: &NewLine) -> Result<Edit, Obstacle> {
    let editor = recipe.editor();
    let is_meta = recipe.dialect == Dialect::CondaBuild;
    let is_selector = line.when.as_ref().is_some_and(|when| !when.contains(' '));
    let item = match &line.when {
        Some(when) if !is_meta => vec![format!("if: {when}"), format!("then: {}", line.text)],
        Some(when) if is_selector => vec![format!("{}  # [{when}]", line.text)],
        _ => vec![line.text.clone()],
    };

    let keys = section.keys(recipe.dialect);
    let (owner, node, depth) = nearest(recipe, part, section);
    let mut edit = match owner {
        Some(_)
            if is_meta
                && line.when.is_some()
                && node.style == Style::Flow
                && !node.items().is_empty() =>
        {
            return Err(
                "the list is written in brackets, where a condition does not fit".to_owned()
            );
        }
        Some(key)
            if depth == keys.len()
                || matches!(node.value, Value::Sequence(_)) && section == Section::Run =>
        {
            editor.insert_item(key, node, place(node, &line.name), &item)?
        }
        _ if is_meta
            && depth == 0
            && keys[0] == "build"
            && recipe.parts[part].shared.is_some()
            && recipe.root.get("build").is_some() =>
        {
            return Err(
                "the output has no `build:`, and with one it would lose the top level's".to_owned()
            );
        }
        _ => new_section(&editor, owner, node, &keys[depth..], &item)?,
    };
    // A selector cannot read the recipe's variables, so such a condition takes a Jinja block.
    if let (Some(when), Some(splice), true) =
        (&line.when, edit.splices.last_mut(), is_meta && !is_selector)
    {
        let (end, last) = (
            text::line_ending(&recipe.text),
            splice.text.trim_end().lines().last().unwrap_or_default().to_owned(),
        );
        let margin = text::indentation(&last, 0);
        splice.text = splice.text.replace(
            &last,
            &format!("{margin}{{% if {when} %}}{end}{last}{end}{margin}{{% endif %}}"),
        );
    }
    Ok(edit)
}

fn place(list: &Node, name: &str) -> usize {
    // Masked Jinja reads as a name of `j`s.
    let name_of = |item: &Node| {
        Some(
            Parts::split(item.text().filter(|text| !text.starts_with("jjjj"))?)?
                .name
                .to_ascii_lowercase(),
        )
    };
    text::sorted_place(&list.items().iter().map(name_of).collect::<Vec<_>>(), name)
}

/// Adds the missing `keys`, one inside the other, with `item` as the only entry of the last.
fn new_section(
    editor: &Editor<'_>,
    owner: Option<&Node>,
    mapping: &Node,
    keys: &[&str],
    item: &[String],
) -> Result<Edit, Obstacle> {
    const ORDER: [&str; 9] = [
        "name",
        "package",
        "source",
        "build",
        "host",
        "requirements",
        "run",
        "run_constraints",
        "run_constrained",
    ];
    let layout = editor.layout();
    let mut lines: Vec<_> = keys
        .iter()
        .enumerate()
        .map(|(depth, key)| format!("{}{key}:", " ".repeat(depth * layout.step)))
        .collect();
    let margin = " ".repeat((keys.len() - 1) * layout.step + layout.dash);
    lines.extend(
        item.iter()
            .enumerate()
            .map(|(index, line)| format!("{margin}{}{line}", if index == 0 { "- " } else { "  " })),
    );

    let rank = |key: Option<&str>| ORDER.iter().position(|known| Some(*known) == key);
    let is_earlier = |(key, _): &&(Node, Node)| {
        rank(key.text()).zip(rank(Some(keys[0]))).is_some_and(|(theirs, ours)| theirs < ours)
    };
    let earlier = mapping.entries().iter().rfind(is_earlier);
    let leads = |_: &&Node| earlier.is_none() && matches!(keys[0], "host" | "run");
    match owner.filter(leads).and_then(|owner| editor.insert_first_entry(owner, mapping, &lines)) {
        Some(edit) => Ok(edit),
        None => editor.insert_entry(owner, mapping, earlier, &lines),
    }
}
