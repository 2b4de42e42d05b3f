//! Adds and removes the entries, lists and groups of `dependencies.yaml`, in its own layout.

use base::requirement::{Requirement, family};
use base::text::{self, Edit, Obstacle, Splice, above_comments, sorted_place};
use base::yaml::{Layout, Node, Style, entry_range, spell};

use super::{Dependencies, PackageList};

pub struct NewGroup {
    pub name: String,
    pub sections: Vec<NewSection>,
}

pub struct NewSection {
    /// As written after `output_types:`.
    pub outputs: &'static str,
    /// One list without a selector makes a common section.
    pub lists: Vec<NewList>,
}

/// The keys and values of a list's selector, and its entry if it has one.
pub type NewList = (Vec<(&'static str, String)>, Option<String>);

impl NewSection {
    fn is_common(&self) -> bool {
        matches!(&self.lists[..], [(selector, _)] if selector.is_empty())
    }

    /// The lines of the section as a list item, without the `-`.
    fn lines(&self, Layout { step, dash }: Layout) -> Vec<String> {
        let at = |column: usize, text: &str| format!("{}{text}", " ".repeat(column));
        let mut lines = vec![format!("output_types: {}", self.outputs)];
        let column = if self.is_common() { 0 } else { dash + 2 };
        lines.extend((!self.is_common()).then(|| "matrices:".to_owned()));
        for (selector, entry) in &self.lists {
            lines.extend((!self.is_common()).then(|| at(dash, "- matrix:")));
            lines.extend(
                selector
                    .iter()
                    .map(|(key, value)| at(column + step, &format!("{key}: \"{value}\""))),
            );
            lines.push(at(column, "packages:"));
            lines.extend(
                entry.iter().map(|entry| at(column + dash, &format!("- {}", spell(entry, false)))),
            );
        }
        lines
    }
}

impl Dependencies {
    fn insert_sorted(
        &self,
        holder: &Node,
        key: &str,
        text: &str,
        sort_key: fn(&str) -> String,
    ) -> Result<Edit, Obstacle> {
        let (key, list) = holder.entry(key).ok_or_else(|| format!("there is no `{key}` here"))?;
        let keys =
            list.items().iter().map(|item| item.text().map(sort_key).filter(|key| !key.is_empty()));
        let place = sorted_place(&keys.collect::<Vec<_>>(), &sort_key(text));
        let line = if list.style == Style::Flow && !list.items().is_empty() {
            text.to_owned()
        } else {
            spell(text, false)
        };
        self.document.insert_item(key, list, place, &[line])
    }

    pub fn add_entry(&self, list: usize, text: &str) -> Result<Edit, Obstacle> {
        let name = |entry: &str| family(Requirement::parse(entry).map_or("", |parts| parts.name));
        self.insert_sorted(&self.lists[list].holder, "packages", text, name)
    }

    pub fn remove_entry(&self, (list, index): (usize, usize)) -> Option<Edit> {
        let (key, packages) = self.lists[list].holder.entry("packages")?;
        Some(self.document.remove_item(key, packages, index))
    }

    /// How often the document holds a list: once, and once more for each alias that leads to it.
    pub fn appearances(&self, list: usize) -> usize {
        self.lists[list]
            .holder
            .get("packages")
            .map_or(1, |packages| self.document.appearances(packages))
    }

    pub fn include(&self, file: usize, group: &str) -> Result<Edit, Obstacle> {
        self.insert_sorted(&self.files[file].node, "includes", group, str::to_owned)
    }

    pub fn remove_include(&self, file: usize, group: usize) -> Option<Edit> {
        let (key, includes) = self.files[file].node.entry("includes")?;
        let place = includes
            .items()
            .iter()
            .position(|item| item.text() == Some(&self.groups[group].name))?;
        Some(self.document.remove_item(key, includes, place))
    }

    /// Where an entry stands. Lists that share it through an alias have the same place.
    pub fn entry_start(&self, (list, index): (usize, usize)) -> usize {
        self.lists[list].items()[index].written().start
    }

    /// Where the includes of an entry of `files` are defined. Entries that share them have the same place.
    pub fn includes_start(&self, file: usize) -> usize {
        let node = &self.files[file].node;
        node.get("includes").unwrap_or(node).range.start
    }

    pub fn includes_line(&self, file: usize) -> Option<usize> {
        self.files[file].node.entry("includes").map(|(key, _)| self.document.line(key))
    }

    /// How many entries of `files` have the very list of includes that this one has.
    pub fn include_sharers(&self, file: usize) -> usize {
        self.files[file]
            .node
            .get("includes")
            .map_or(1, |includes| self.document.appearances(includes))
    }

    /// Adds an entry of `files` that feeds a table of the `pyproject.toml` in `folder`.
    pub fn add_feed(
        &self,
        name: &str,
        folder: &str,
        table: &str,
        key: Option<&str>,
    ) -> Result<Edit, Obstacle> {
        let step = " ".repeat(self.document.layout().step);
        let mut lines = vec![
            format!("{name}:"),
            format!("{step}output: pyproject"),
            format!(
                "{step}pyproject_dir: {}",
                spell(if folder.is_empty() { "." } else { folder }, false)
            ),
            format!("{step}extras:"),
            format!("{step}{step}table: {table}"),
        ];
        lines.extend(key.map(|key| format!("{step}{step}key: {key}")));
        lines.push(format!("{step}includes: []"));
        let (owner, mapping) =
            self.document.root.entry("files").ok_or("the file has no `files`")?;
        Ok(self.document.insert_entry(Some(owner), mapping, None, &lines)?.claiming(&mapping.range))
    }

    /// Adds a group after the last one whose name starts with `prefix`, or at the end.
    pub fn add_group(&self, group: &NewGroup, prefix: &str) -> Result<Edit, Obstacle> {
        let layout = self.document.layout();
        let mut lines = vec![format!("{}:", group.name)];
        for (kind, is_common) in [("common", true), ("specific", false)] {
            let sections: Vec<_> =
                group.sections.iter().filter(|section| section.is_common() == is_common).collect();
            lines.extend(sections.first().map(|_| format!("{}{kind}:", " ".repeat(layout.step))));
            let margin = " ".repeat(layout.step + layout.dash);
            for (index, line) in
                sections.iter().flat_map(|section| section.lines(layout).into_iter().enumerate())
            {
                lines.push(format!("{margin}{}{line}", if index == 0 { "- " } else { "  " }));
            }
        }
        let (owner, mapping) =
            self.document.root.entry("dependencies").ok_or("the file has no `dependencies`")?;
        let after = mapping
            .entries()
            .iter()
            .rfind(|(name, _)| name.text().is_some_and(|name| name.starts_with(prefix)));
        // Two new groups might have one name, so each is added on its own.
        Ok(self
            .document
            .insert_entry(Some(owner), mapping, after, &lines)?
            .claiming(&mapping.range))
    }

    /// Removes a group, with the comment above it.
    pub fn remove_group(&self, group: usize) -> Result<Edit, Obstacle> {
        let (document, group) = (&self.document, &self.groups[group]);
        let groups = document.root.get("dependencies").ok_or("the file has no `dependencies`")?;
        if self.groups.len() == 1 {
            let key = document
                .root
                .entry("dependencies")
                .map(|(key, _)| key)
                .ok_or("there is no such group")?;
            return Ok(Splice {
                range: document.after_colon(key)..groups.range.end,
                text: " {}".to_owned(),
            }
            .into());
        }
        let mut edit = document.remove_entry(groups, &group.key)?;
        for splice in edit.splices.iter_mut().filter(|_| groups.style == Style::Block) {
            splice.range.start = above_comments(&document.text, splice.range.start);
        }
        edit.claim.start = edit.claim.start.min(edit.splices[0].range.start);
        Ok(edit)
    }

    /// Removes one item of `matrices`, and whatever that would leave with nothing in it. `None` if
    /// that is the whole group.
    pub fn remove_list(&self, index: usize) -> Option<Edit> {
        let section = &self.sections[self.lists[index].section];
        let group = &self.groups[section.group];
        let (key, matrices) = section.node.entry("matrices")?;
        let (specific_key, specific) = group.node.entry("specific")?;
        if section.lists.len() > 1 {
            Some(self.document.remove_item(key, matrices, index - section.lists.start))
        } else if specific.items().len() > 1 {
            let place =
                specific.items().iter().position(|item| item.range == section.node.range)?;
            Some(self.document.remove_item(specific_key, specific, place))
        } else if group.sections.len() > 1 {
            self.document.remove_entry(&group.node, specific_key).ok()
        } else {
            None
        }
    }

    /// A copy of an item of `matrices`, below the item `after`. `selector` and `entry` give its texts.
    pub fn copy_list(
        &self,
        list: &PackageList,
        after: &PackageList,
        selector: (&str, &str),
        entry: impl Fn(&str) -> String,
    ) -> Result<Edit, Obstacle> {
        let document = &self.document;
        let section = &self.sections[list.section];
        let (key, matrices) =
            section.node.entry("matrices").ok_or("there is no `matrices` here")?;
        let is_it = |wanted: &PackageList| {
            matrices.items().iter().position(|item| item.written() == wanted.holder.written())
        };
        let place = is_it(after).ok_or("its place is not known")? + 1;
        let mut pairs = list.selector.clone();
        match pairs.iter_mut().find(|(key, _)| key == selector.0) {
            Some((_, pattern)) => *pattern = selector.1.to_owned(),
            None => pairs.insert(0, (selector.0.to_owned(), selector.1.to_owned())),
        }
        let old_matrix = list.holder.get("matrix");
        let pair = |(key, pattern): &(String, String)| match old_matrix
            .and_then(|matrix| matrix.entry(key))
        {
            Some(old) if key != selector.0 && old.1.alias.is_none() => {
                document.text[entry_range(old)].to_owned()
            }
            _ => format!("{key}: \"{pattern}\""),
        };
        let pairs: Vec<_> = pairs.iter().map(pair).collect();
        let is_flow = |node: Option<&Node>| node.is_some_and(|node| node.style == Style::Flow);
        let in_flow = list.holder.style == Style::Flow || is_flow(list.holder.get("packages"));
        let spelled = |item: &Node| {
            item.text()
                .map_or_else(|| document.inline(item, in_flow), |text| spell(&entry(text), in_flow))
        };
        let entries: Vec<_> = list.items().iter().map(spelled).collect();
        let Layout { step, dash } = document.layout();
        let (matrix, packages) = (
            format!("matrix: {{{}}}", pairs.join(", ")),
            format!("packages: [{}]", entries.join(", ")),
        );
        let mut lines = Vec::new();
        if list.holder.style == Style::Flow {
            lines.push(format!("{{{matrix}, {packages}}}"));
        } else {
            let block = |head: &str, margin: String, items: &[String]| {
                [head.to_owned()]
                    .into_iter()
                    .chain(items.iter().map(|item| format!("{margin}{item}")))
                    .collect()
            };
            lines = if is_flow(old_matrix) {
                vec![matrix]
            } else {
                block("matrix:", " ".repeat(step), &pairs)
            };
            lines.extend(if in_flow {
                vec![packages]
            } else {
                block("packages:", format!("{}- ", " ".repeat(dash)), &entries)
            });
        }
        // Directly below its model, since a comment above the next item belongs to that one.
        let mut edit = document.insert_item(key, matrices, place, &lines)?;
        if let ([splice], Style::Block) = (&mut edit.splices[..], matrices.style) {
            let end = text::lines_of(&document.text, &after.holder.written()).end;
            (splice.range, edit.claim) = (end..end, end..end);
        }
        Ok(edit)
    }
}
