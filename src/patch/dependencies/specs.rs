//! Pins and extras of the entries that are there.

use indexmap::IndexMap;

use super::{Feed, Fix, Review};
use crate::checkout::dependencies::{List, marker_admits};
use crate::patch::Purpose;
use crate::patch::wheel_entry::Wish;
use crate::requirement::{Format, Parts, cuda_major_in, family, same_spec};
use crate::yaml::Node;
use crate::yaml::edit::Edit;

/// What one wheel wants of one entry in one cell.
struct Vote<'a> {
    feed: &'a Feed<'a>,
    list: &'a List<'a>,
    node: &'a Node,
    cell: usize,
    wish: Wish,
}

impl<'a> Review<'a> {
    pub(super) fn specs(&mut self) -> Option<Fix> {
        // By the bytes that define the entry, which aliases and other wheels may share.
        let mut ballots: IndexMap<usize, Vec<Vote<'a>>> = IndexMap::new();
        for vote in self.feeds.iter().flat_map(|feed| self.votes(feed)) {
            ballots.entry(vote.node.range.start).or_default().push(vote);
        }
        let (mut changes, mut purposes) = (IndexMap::new(), Vec::new());
        for votes in ballots.values() {
            let Some((vote, text)) = votes
                .iter()
                .find_map(|vote| Some((vote, vote.wish.applied_to(vote.node.text()?)?)))
            else {
                continue;
            };
            let Some(old) = vote.node.text().and_then(Parts::split) else { continue };
            let is_unanimous = votes.iter().all(|other| other.wish.applied_to(&text).is_none())
                && votes
                    .iter()
                    .filter(|other| std::ptr::eq(other.feed, vote.feed))
                    .all(|other| other.wish.extras == vote.wish.extras);
            if old.is_url() {
                let message =
                    format!("{} needs `{text}`, but this entry is a URL", vote.feed.package.key);
                self.leave(
                    vote.feed,
                    vote.node,
                    message,
                    "replace it, or remove the spec from the manifest",
                );
                continue;
            }
            if !is_unanimous || self.has_marked_rival(vote, &old) {
                let message = format!(
                    "{} needs `{text}` for {}, but this entry serves other builds too",
                    vote.feed.package.key, self.cells[vote.cell]
                );
                self.leave(
                    vote.feed,
                    vote.node,
                    message,
                    "split the entry, or give those builds one spec in the manifest",
                );
                continue;
            }
            let wishing = votes.iter().filter(|other| {
                other.node.text().and_then(|old| other.wish.applied_to(old)).is_some()
            });
            purposes.extend(wishing.map(|other| {
                Purpose::new(
                    &other.feed.package.key,
                    format!("wheel needs {text}"),
                    self.file.line(other.node),
                )
            }));
            changes.insert(vote.node.range.start, (vote.node, text));
            for (node, text) in self
                .followers(vote, &old, votes)
                .filter(|(node, _)| !ballots.contains_key(&node.range.start))
            {
                changes.entry(node.range.start).or_insert((node, text));
            }
        }
        let editor = self.file.editor();
        let splices: Vec<_> =
            changes.values().map(|(node, text)| editor.replace(node, text)).collect();
        (!splices.is_empty()).then(|| Fix {
            edit: Ok(Edit::replacing(splices)),
            purposes,
            note: None,
        })
    }

    fn votes(&self, feed: &'a Feed<'a>) -> Vec<Vote<'a>> {
        let mut votes = Vec::new();
        for list in &feed.lists {
            for (_, node, entry) in list.entries() {
                let name = family(entry.name);
                for &cell in list.selected.iter().filter(|cell| {
                    marker_admits(entry.marker, self.cells[**cell].arch) != Some(false)
                }) {
                    let declared =
                        feed.wanted[cell].iter().find(|wanted| family(&wanted.name) == name);
                    let Some(mut wish) = declared
                        .map(Wish::of)
                        .or_else(|| Wish::of_pin(self.fleet, self.repo, self.target(cell), &entry))
                    else {
                        continue;
                    };
                    // Several entries may share the extras among them.
                    if !wish.extras.is_empty() {
                        let kin: Vec<_> = feed.kin(&name, cell).collect();
                        let is_first =
                            kin.first().is_some_and(|(first, _)| std::ptr::eq(*first, node));
                        wish.extras.retain(|extra| {
                            is_first
                                && kin.iter().all(|(_, other)| !other.extras.contains(&&**extra))
                        });
                    }
                    votes.push(Vote { feed, list, node, cell, wish });
                }
            }
        }
        votes
    }

    /// Whether a marker that cannot be evaluated chooses between this entry and another.
    fn has_marked_rival(&self, vote: &Vote<'a>, entry: &Parts<'_>) -> bool {
        marker_admits(entry.marker, self.cells[vote.cell].arch).is_none()
            && vote.feed.kin(&family(entry.name), vote.cell).count() > 1
    }

    /// The entries of the group that no build selects, such as the unsuffixed fallback, and that
    /// said the same as the one that changes.
    fn followers<'v>(
        &'v self,
        vote: &'v Vote<'a>,
        old: &'v Parts<'_>,
        votes: &'v [Vote<'a>],
    ) -> impl Iterator<Item = (&'a Node, String)> + 'v {
        let idle = vote
            .feed
            .lists
            .iter()
            .filter(|list| list.group == vote.list.group && list.selected.is_empty());
        idle.flat_map(|list| list.entries().map(move |(_, node, entry)| (list, node, entry)))
            .filter_map(move |(list, node, entry)| {
                let in_matrix =
                    || list.matrix?.get("cuda")?.text()?.split('.').next()?.parse().ok();
                let major = cuda_major_in(entry.name)
                    .or_else(in_matrix)
                    .or(self.cells.last().map(|cell| cell.cuda.major));
                let follows = family(entry.name) == family(old.name)
                    && same_spec(Format::Wheel, entry.spec, old.spec)
                    && list.matrix.is_none_or(|matrix| {
                        matrix.get("dependencies").and_then(Node::text) != Some("oldest")
                    })
                    && votes.iter().any(|vote| Some(self.cells[vote.cell].cuda.major) == major);
                let extras = if entry.extras == old.extras {
                    vote.wish.extras.clone()
                } else {
                    Default::default()
                };
                Some((
                    node,
                    Wish { extras, ..vote.wish.clone() }
                        .applied_to(node.text().filter(|_| follows)?)?,
                ))
            })
    }
}

impl<'a> Feed<'a> {
    /// The entries of one family that a cell gets.
    pub(super) fn kin<'f>(
        &'f self,
        name: &'f str,
        cell: usize,
    ) -> impl Iterator<Item = (&'a Node, Parts<'a>)> + 'f {
        let selected = self.lists.iter().filter(move |list| list.selected.contains(&cell));
        selected
            .flat_map(List::entries)
            .filter(move |(_, _, entry)| family(entry.name) == name)
            .map(|(_, node, entry)| (node, entry))
    }
}
