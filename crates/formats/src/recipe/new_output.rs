//! Copies an output from one recipe into another, with the variables that it needs.

use base::packaging::Dialect;
use base::text::{self, Edit, Obstacle};
use base::yaml::{Node, entry_range};

use super::Recipe;
use super::jinja::tags;

/// The next edit towards a copied output.
pub enum Copying {
    Variable(String),
    Output,
}

impl Recipe {
    /// Whether it has a list of outputs, all of whose names are known.
    pub fn can_take_output(&self) -> bool {
        let is_unread = |name: &String| name.contains('{');
        self.document.root.get("outputs").is_some()
            && !self.parts.iter().any(|part| part.name.as_ref().is_some_and(is_unread))
    }

    /// Whether its outputs share a build through a top-level `cache`.
    pub fn has_cache(&self) -> bool {
        self.document.root.get("cache").is_some()
    }

    /// Defines a variable that the output `name` of `model` needs. If none is missing, adds the output.
    pub fn copy_output(
        &self,
        model: &Self,
        name: &str,
    ) -> Option<(Copying, Result<Edit, Obstacle>)> {
        model.document.root.get("outputs")?;
        let part = model.parts.iter().rfind(|part| part.name.as_deref() == Some(name))?;
        let mut lines = own_lines(&model.document.text, &part.node);
        if self.dialect == Dialect::RattlerBuild {
            // These follow `package` and its `name`.
            lines.splice(2..2, self.lines_that_tie_an_output_in());
        }
        Some(match self.missing_variable(model, &lines) {
            Some(variable) => (
                Copying::Variable(variable.to_owned()),
                self.define(variable, model.definition_text(variable)?),
            ),
            None => (Copying::Output, self.add_output(&lines)),
        })
    }

    fn lines_that_tie_an_output_in(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.document.root.at(&["recipe", "version"]).is_none() {
            lines.push("  version: ${{ version }}".to_owned());
        }
        if let Some(staging) =
            self.parts.iter().rev().find_map(|part| part.node.at(&["staging", "name"])?.text())
        {
            lines.extend([
                "inherit:".to_owned(),
                format!("  from: {staging}"),
                "  run_exports: false".to_owned(),
            ]);
        }
        lines
    }

    /// The first of the model's variables that `lines` need, directly or through others.
    fn missing_variable<'m>(&self, model: &'m Self, lines: &[String]) -> Option<&'m str> {
        let mut needed: Vec<_> =
            lines.iter().flat_map(|line| tags(line).flatten()).map(|tag| tag.body).collect();
        needed.extend(lines.iter().filter_map(|line| line.trim().strip_prefix("- if: ")));
        let mut missing = None;
        for variable in model.variable_names().rev().filter(|name| !self.defines(name)) {
            if needed.iter().any(|expression| text::words(expression).any(|word| word == variable))
            {
                needed.extend(model.definition_text(variable));
                missing = Some(variable);
            }
        }
        missing
    }

    /// Adds an output, given as the lines that follow its `-`, after the last.
    fn add_output(&self, lines: &[String]) -> Result<Edit, Obstacle> {
        let (key, outputs) =
            self.document.root.entry("outputs").ok_or("the recipe has no `outputs`")?;
        let mut edit = self.document.insert_item(key, outputs, outputs.items().len(), lines)?;
        let text = &self.document.text;
        let is_spaced = outputs.items().last().is_some_and(|last| {
            let start = text::above_comments(text, self.document.item_lines(&last.written()).start);
            text[..start].trim_end_matches(['\n', '\r', ' ']).len() + text::line_ending(text).len()
                < start
        });
        if let (true, Some(splice)) = (is_spaced, edit.splices.last_mut()) {
            splice.text.insert_str(0, text::line_ending(text));
        }
        Ok(edit)
    }
}

/// The lines of an output, without their margin and without its `inherit`.
fn own_lines(source: &str, output: &Node) -> Vec<String> {
    let column = output.range.start - text::line_start(source, output.range.start);
    let entries = output.entries();
    let ends = entries.iter().skip(1).map(|(key, _)| text::line_start(source, key.range.start));
    let last_end = entries.last().map(|entry| text::lines_of(source, &entry_range(entry)).end);
    let mut lines = Vec::new();
    for ((key, _), end) in entries.iter().zip(ends.chain(last_end)) {
        if key.text() != Some("inherit") {
            let mut own = source[key.range.start..end].lines();
            lines.extend(own.next().map(str::to_owned));
            lines.extend(own.map(|line| line.get(column..).unwrap_or_default().to_owned()));
        }
    }
    // Jinja blocks that close the last list lie beyond its last value.
    let open =
        lines.iter().filter(|line| line.contains("{% if") && !line.contains("{% endif")).count();
    let closed = lines.iter().filter(|line| line.trim() == "{% endif %}").count();
    lines.extend((closed..open).map(|_| "    {% endif %}".to_owned()));
    lines
}
