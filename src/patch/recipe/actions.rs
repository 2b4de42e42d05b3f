//! Turns a fix into edits of the recipe's text.

use indexmap::IndexMap;

use super::Fix;
use crate::checkout::recipe::{Entry, Recipe, Section, Site, VariantFile, parse_yaml};
use crate::finding::Finding;
use crate::model::Dialect;
use crate::patch::Draft;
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

#[derive(Clone)]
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

pub fn perform(
    draft: &mut Draft<'_>,
    mut recipe: Recipe,
    Fix { purpose, actions }: Fix,
) -> Result<(), Finding> {
    let purposes = [purpose];
    let (path, dialect) = (recipe.path.clone(), recipe.dialect);
    let commit = |draft: &mut Draft<'_>, recipe: &Recipe, edit: Result<Edit, Obstacle>| {
        let edited =
            edit.and_then(|edit| recipe.editor().apply(&edit, |text| parse_yaml(dialect, text)));
        draft.edit(
            &path,
            &recipe.text,
            edited.map_err(|obstacle| purposes[0].refusal(&path, &obstacle))?,
            &purposes,
        )
    };
    let mut replacements: IndexMap<_, Vec<Splice>> = IndexMap::new();
    for action in actions {
        match action {
            Action::Replace { variant_file, splice } => {
                let splices = replacements.entry(variant_file).or_default();
                splices.extend(
                    splices.iter().all(|other| other.range != splice.range).then_some(splice),
                );
            }
            Action::Remove(entry) => commit(draft, &recipe, remove(&recipe, &entry))?,
            Action::Add { part, section, line } => {
                commit(draft, &recipe, add(&recipe, part, section, &line))?;
                recipe = Recipe::read(draft, &path, &recipe.cells)?.unwrap_or(recipe);
            }
        }
    }
    for (variant_file, splices) in replacements {
        let Some(file) = variant_file.map(|index| &recipe.variables.files[index]) else {
            commit(draft, &recipe, Ok(Edit::replacing(splices)))?;
            continue;
        };
        let edited = file.editor().apply(&Edit::replacing(splices), VariantFile::parse);
        draft.edit(
            &file.path,
            &file.text,
            edited.map_err(|obstacle| purposes[0].refusal(&path, &obstacle))?,
            &purposes,
        )?;
    }
    Ok(())
}

/// Removes an entry, and with it each `if` that would be left with nothing.
fn remove(recipe: &Recipe, entry: &Entry) -> Result<Edit, Obstacle> {
    let editor = recipe.editor();
    let mut sites = entry.sites.iter().peekable();
    while let Some(Site { key, list, index }) = sites.next() {
        let conditional = sites
            .peek()
            .filter(|_| list.items().len() == 1)
            .map(|outer| &outer.list.items()[outer.index]);
        match conditional.map(|item| {
            item.get("else").is_some_and(|other| !other.items().is_empty())
                && item.get("then").is_some_and(|other| !other.items().is_empty())
        }) {
            Some(false) => {}
            Some(true)
                if key.text() == Some("else")
                    && conditional.is_some_and(|item| item.style == Style::Block) =>
            {
                return Ok(editor.remove_entry(key, list));
            }
            _ => {
                return editor
                    .remove_item(key, list, *index)
                    .map(|edit| without_empty_branch(&recipe.text, edit));
            }
        }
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
    let (mut owner, mut node) = (None, &recipe.parts[part].node);
    let mut depth = 0;
    while let Some((key, value)) = keys.get(depth).and_then(|key| node.entry(key)) {
        (owner, node, depth) = (Some(key), value, depth + 1);
    }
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
    editor.insert_entry(owner, mapping, mapping.entries().iter().rfind(is_earlier), &lines)
}
