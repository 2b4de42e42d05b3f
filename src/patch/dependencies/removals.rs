//! Entries that a wheel drops.

use super::{Feed, Fix, Review};
use crate::checkout::dependencies::{Dependencies, List};
use crate::patch::wheel_entry::Dropped;
use crate::requirement::family;
use crate::yaml::Node;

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
            return Some(self.fix(
                feed,
                &includes.items()[place],
                phrase,
                editor.remove_item(key, includes, place),
            ));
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
            "move the entry to a list that only they include",
        );
        None
    }
}
