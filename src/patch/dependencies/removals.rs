//! Entries that a wheel drops.

use super::{Feed, Fix, Review};
use crate::checkout::dependencies::{Dependencies, List};
use crate::patch::wheel_entry::Dropped;
use crate::requirement::family;
use crate::yaml::Node;
use crate::yaml::edit::Edit;

impl<'a> Review<'a> {
    pub(super) fn removal(&mut self) -> Option<Fix> {
        for feed in self.feeds {
            let dropped = self.dropped(feed);
            for list in &feed.lists {
                for (index, node, entry) in list.entries() {
                    if let Some(extra) =
                        dropped.extra_in(&entry).filter(|_| !list.selected.is_empty())
                    {
                        let message = format!(
                            "{} drops `{extra}`, which is an extra of this entry",
                            feed.package.key
                        );
                        self.leave(
                            feed,
                            node,
                            message,
                            "remove the extra, unless another wheel that shares the entry needs it",
                        );
                    }
                    let name = family(entry.name);
                    if let Some(fix) = dropped
                        .families
                        .contains(&name)
                        .then(|| self.remove(feed, list, index, node, &name))
                        .flatten()
                    {
                        return Some(fix);
                    }
                }
            }
        }
        None
    }

    fn dropped(&self, feed: &Feed<'_>) -> Dropped {
        Dropped::of(self.fleet, feed.package, self.target(0))
    }

    /// The removal of a group's last include, widened to the group unless its anchors are in use.
    fn with_unused_group(&self, edit: &Edit, group: &str) -> Option<Edit> {
        let files = self.file.root.get("files")?.entries();
        let uses = files.iter().flat_map(|(_, file)| Dependencies::includes(file));
        let (key, value) = self.file.groups().iter().find(|(key, _)| key.text() == Some(group))?;
        let editor = self.file.editor();
        let wider = edit.and(&editor.remove_entry(key, value))?;
        let is_unused =
            uses.filter(|name| *name == group).count() == 1 && self.file.groups().len() > 1;
        (is_unused && editor.apply(&wider, Dependencies::parse).is_ok()).then_some(wider)
    }

    /// A group that holds nothing else loses its include; any other loses the entry.
    fn remove(
        &mut self,
        feed: &Feed<'a>,
        list: &List<'a>,
        index: usize,
        node: &Node,
        name: &str,
    ) -> Option<Fix> {
        let editor = self.file.editor();
        let phrase = format!("wheel loses {name}");
        let mut in_group =
            feed.lists.iter().filter(|other| other.group == list.group).flat_map(List::entries);
        if in_group.all(|(_, _, entry)| family(entry.name) == name) {
            let (key, includes) = feed.file.entry("includes")?;
            let place =
                includes.items().iter().position(|include| include.text() == Some(list.group))?;
            let edit = editor.remove_item(key, includes, place);
            let edit = edit.map(|edit| self.with_unused_group(&edit, list.group).unwrap_or(edit));
            return Some(self.fix(feed, &includes.items()[place], phrase, edit));
        }

        let drops_too = |file: &Node| {
            self.feeds.iter().any(|other| {
                std::ptr::eq(other.file, file)
                    && self.dropped(other).families.iter().any(|family| family == name)
            })
        };
        let obstacle = if self.others_including(feed, list.group).all(drops_too) {
            let edit = editor.remove_item(list.key, list.packages, index);
            match edit.and_then(|edit| editor.apply(&edit, Dependencies::parse).map(|_| edit)) {
                Ok(edit) => return Some(self.fix(feed, node, phrase, Ok(edit))),
                Err(_) => "other lists use its anchor",
            }
        } else {
            "its list feeds others too"
        };
        self.leave(
            feed,
            node,
            format!("{} drops {name}, but {obstacle}", feed.package.key),
            "move the entry to a list that this wheel does not include",
        );
        None
    }
}
