//! Stores chosen rows in the manifest's text, one a line, and touches nothing else there.

use base::finding::Finding;
use base::rules::input::UNPATCHABLE;
use base::text::{self, Edit, Obstacle, Splice};
use base::yaml::{self, Document, Duplicates, Node, Style, flow_scalar};

use super::choose::Chooser;
use super::space::Row;
use super::{Both, Matrices, Matrix, RunType};

/// Twice what it takes to replace every row of both lists.
const MAX_EDITS: usize = 8 * super::MAX_JOBS;

fn parse(text: &str) -> Result<yaml::Parsed, Finding> {
    yaml::parse(text, Duplicates::Refuse)
}

impl Matrices {
    /// The manifest with the stored rows of its test matrices up to date. With `stores_all`, those
    /// that have none yet get theirs.
    pub fn stored_in(&self, manifest: &str, stores_all: bool) -> Result<String, Finding> {
        let mut text = manifest.to_owned();
        for matrix in &self.matrices {
            let rows = match (&matrix.goal, &matrix.stored, &matrix.outdated) {
                (Some(_), None, _) if stores_all => matrix.rows.clone(),
                (Some(goal), Some(stored), Some(_)) => {
                    Chooser { name: &matrix.name, at: matrix.at, space: &matrix.space, goal }
                        .starting_from(stored)?
                }
                _ => continue,
            };
            let refuse = |obstacle: Obstacle| {
                Finding::new(
                    UNPATCHABLE,
                    format!("cannot store the rows of `{}`: {obstacle}", matrix.name),
                )
                .help(text::help_for_failed_edit(
                    manifest,
                    "write the matrix out as a block mapping of its own, without `rows`",
                ))
                .at(matrix.at)
            };
            let mut edits = 0;
            while let Some(edited) = matrix
                .next_edit(&Document::parse(text.clone(), Duplicates::Refuse)?, &rows)
                .map_err(refuse)?
            {
                (text, edits) = (edited, edits + 1);
                if edits == MAX_EDITS {
                    return Err(refuse(format!("gave up after {MAX_EDITS} edits")));
                }
            }
        }
        Ok(text)
    }
}

impl Matrix {
    fn line(&self, row: &Row) -> String {
        let field = |(name, value)| format!("{}: {}", flow_scalar(name), flow_scalar(value));
        format!("{{{}}}", self.space.fields(row).map(field).collect::<Vec<_>>().join(", "))
    }

    fn is_written_as(&self, row: &Row, node: &Node) -> bool {
        node.entries().len() == self.space.axes.len()
            && self
                .space
                .fields(row)
                .all(|(name, value)| node.get(name).and_then(Node::text) == Some(value))
    }

    /// The text after one more step toward `rows`; `None` once it is there.
    fn next_edit(
        &self,
        editor: &Document,
        rows: &Both<Vec<Row>>,
    ) -> Result<Option<String>, Obstacle> {
        let found = editor
            .root
            .get("matrix")
            .and_then(|section| section.get("matrices")?.entry(&self.name));
        let (name, matrix) = found.ok_or("it is not where it was read from")?;
        if matrix.style == Style::Flow && matrix.alias.is_none() {
            return unfolded(editor, name, matrix).map(Some);
        }
        let apply = |edit: Edit| editor.apply(&edit.splices, parse).map(Some);
        let Some((key, stored)) = matrix.entry("rows") else {
            return apply(editor.insert_entry(Some(name), matrix, None, &["rows:".to_owned()])?);
        };
        if !matrix.range.contains(&key.range.start) && key.range.start != matrix.range.end {
            return Err("its `rows` come from another matrix, through `<<`".to_owned());
        }
        for run in RunType::ALL {
            let Some((key, list)) = stored.entry(run.name()) else {
                return apply(editor.insert_entry(
                    Some(key),
                    stored,
                    None,
                    &[format!("{}:", run.name())],
                )?);
            };
            let (wanted, items) = (&rows[run as usize], list.items());
            let first_of = |row: &Row| items.iter().position(|item| self.is_written_as(row, item));
            let stale = (0..items.len())
                .find(|index| wanted.iter().all(|row| first_of(row) != Some(*index)));
            // A new row takes the place of the one that it replaces, so that the diff pairs them.
            match (wanted.iter().find(|row| first_of(row).is_none()), stale) {
                (Some(row), _) if items.len() <= wanted.len() || stale.is_none() => {
                    return apply(editor.insert_item(
                        key,
                        list,
                        stale.map_or(items.len(), |index| index + 1),
                        &[self.line(row)],
                    )?);
                }
                (_, Some(index)) => return apply(editor.remove_item(key, list, index)),
                _ => {}
            }
        }
        Ok(None)
    }
}

/// Rewrites `name: {a: 1, b: 2}` with one entry a line, so that rows can go under it.
fn unfolded(editor: &Document, name: &Node, matrix: &Node) -> Result<String, Obstacle> {
    let source = &editor.text;
    let margin = format!(
        "{}{}{}",
        text::line_ending(source),
        text::indentation(source, name.range.start),
        " ".repeat(editor.layout().step)
    );
    let entries = matrix
        .entries()
        .iter()
        .map(|(key, value)| format!("{margin}{}", &source[key.range.start..value.written().end]));
    let start = source[..matrix.range.start].trim_end_matches(' ').len();
    let is_simple = !source[matrix.range.clone()].contains(['#', '\n'])
        && matrix.entries().iter().all(|(key, _)| matrix.range.contains(&key.range.start));
    let edited =
        text::splice(source, &[Splice { range: start..matrix.range.end, text: entries.collect() }]);
    if is_simple && parse(&edited).is_ok() {
        Ok(edited)
    } else {
        Err("it is written in braces".to_owned())
    }
}
