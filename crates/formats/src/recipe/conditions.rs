//! A recipe's conditions on the CUDA version, and how they simplify when a major is dropped.

use std::collections::BTreeSet;
use std::ops::Range;

use base::condition::{CudaVersion, Grid};
use base::packaging::Dialect;
use base::text::{self, Edit, Splice, lines_of, numbers_in};
use base::yaml::{Document, Node, Style, Value};

use super::jinja::{Branch, selector, split_outside_brackets};
use super::scope::Scope;
use super::walk::Place;
use super::{Recipe, Variables};

/// An edit that takes out a condition which no longer tells builds apart.
pub struct Simplification {
    pub path: String,
    pub line: usize,
    pub condition: String,
    pub edit: Edit,
}

enum Verdict {
    Always(bool),
    /// What is left of `a and b` when `a` is always true.
    Shorter(String),
}

/// The recipe's variables for the versions that stay, and for those with the dropped ones.
struct Judge {
    staying: Scope,
    with_dropped: Scope,
}

impl Judge {
    fn constant(scope: &Scope, condition: &str) -> Option<bool> {
        let mut truths = scope.selects(condition);
        truths.dedup();
        if let [only] = truths[..] { only } else { None }
    }

    fn always(&self, condition: &str) -> Option<bool> {
        let now = Self::constant(&self.staying, condition)?;
        (Self::constant(&self.with_dropped, condition) != Some(now)).then_some(now)
    }

    fn verdict(&self, condition: &str) -> Option<Verdict> {
        if let Some(answer) = self.always(condition) {
            // `linux and cuda_major != "11"` still says something about other platforms.
            if !answer || !condition.contains(" and ") {
                return Some(Verdict::Always(answer));
            }
        }
        let parts = split_outside_brackets(condition, " and ");
        let kept: Vec<_> =
            parts.iter().copied().filter(|part| self.always(part) != Some(true)).collect();
        match kept.len() {
            _ if kept.len() == parts.len() || condition.contains(" or ") => None,
            0 => Some(Verdict::Always(true)),
            _ => Some(Verdict::Shorter(kept.join(" and "))),
        }
    }
}

/// Each line of a text with its selector, if it has one.
fn selected_lines(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    let mut start = 0;
    text.split_inclusive('\n').filter_map(move |line| {
        start += line.len();
        let is_comment = line.trim_start().starts_with('#');
        Some((start - line.len()..start, selector(line).filter(|_| !is_comment)?))
    })
}

impl Recipe {
    /// The CUDA versions that its conditions and selectors name. A major alone counts as its first.
    pub fn cuda_versions_named(&self) -> BTreeSet<CudaVersion> {
        let texts = self.selector_documents().map(|(_, document)| &document.text);
        let selectors = texts.flat_map(|text| selected_lines(text).map(|(_, selector)| selector));
        let conditions = self.expressions().into_iter().map(|(_, expression)| expression);
        let comparisons =
            conditions.chain(selectors).flat_map(|condition| condition.split(" and "));
        let about_cuda = comparisons.filter(|part| self.variables.scope.reads_cuda(part));
        let versions = about_cuda.flat_map(|part| {
            numbers_in(part).filter_map(|number| CudaVersion::parse(&part[number]))
        });
        versions.filter(|version| (9..100).contains(&version.major)).collect()
    }

    fn selector_documents(&self) -> impl Iterator<Item = (&String, &Document)> {
        let variants = self.variant_files.iter().filter(|file| !file.is_ci_support());
        let own = (self.dialect == Dialect::CondaBuild).then_some((&self.path, &self.document));
        variants.map(|file| (&file.path, &file.document)).chain(own)
    }

    /// The edits for conditions that have one answer for all of `staying`, and had another for `dropped`.
    pub fn simplifications(
        &self,
        staying: &[CudaVersion],
        dropped: &[CudaVersion],
    ) -> Vec<Simplification> {
        let scope = |versions: &[CudaVersion]| {
            // A condition such as `== "11.8"` tells only the minors apart that it names.
            let is_of_these =
                |named: &CudaVersion| versions.iter().any(|own| own.major == named.major);
            let named = self.cuda_versions_named().into_iter().filter(is_of_these);
            let versions: Vec<_> = versions.iter().copied().chain(named).collect();
            let grid = Grid::new(&versions, &self.variables.scope.grid.pythons);
            Variables::new(self.dialect, &self.document, &self.variant_files, &grid).scope
        };
        let judge =
            Judge { staying: scope(staying), with_dropped: scope(&[staying, dropped].concat()) };
        let mut found = Vec::new();
        for (path, document) in self.selector_documents() {
            found.extend(simplify_selectors(path, document, &judge));
        }
        let mut record = |offset: usize, condition: &str, edit| {
            let (path, line) = (self.path.clone(), self.document.line_at(offset));
            found.push(Simplification { path, line, condition: condition.to_owned(), edit });
        };
        for branch in &self.branches {
            let condition = branch.condition.as_deref().unwrap_or_default();
            if let Some(edit) =
                judge.verdict(condition).and_then(|verdict| self.simplify_branch(branch, verdict))
            {
                record(branch.opener.start, condition, edit);
            }
        }
        for (node, edit) in self.simplified_items(&judge) {
            record(node.range.start, node.text().unwrap_or_default(), edit);
        }
        found
    }

    /// The condition of each `if` item that has a verdict, with the edit that carries that out.
    fn simplified_items(&self, judge: &Judge) -> Vec<(&Node, Edit)> {
        let (mut found, mut pending) = (Vec::new(), vec![(&self.document.root, Vec::new())]);
        while let Some((mapping, outer)) = pending.pop() {
            for (key, list) in mapping.entries().iter().filter(|(_, list)| list.alias.is_none()) {
                for (index, item) in
                    list.items().iter().enumerate().filter(|(_, item)| item.alias.is_none())
                {
                    let Some(condition) = item.get("if") else {
                        pending.push((item, Vec::new()));
                        continue;
                    };
                    let places = [
                        vec![Place { key: key.clone(), list: list.clone(), index }],
                        outer.clone(),
                    ]
                    .concat();
                    match condition.text().and_then(|text| judge.verdict(text)) {
                        Some(Verdict::Always(answer)) => {
                            found.push((condition, self.take_branch(&places, answer)))
                        }
                        Some(Verdict::Shorter(rest)) => {
                            found.push((condition, self.document.replace(condition, &rest).into()))
                        }
                        None => pending.push((item, places)),
                    }
                }
            }
        }
        found
    }

    /// Replaces the `if` item at the first of `places` with the items of one of its branches.
    fn take_branch(&self, places: &[Place], answer: bool) -> Edit {
        let (document, source) = (&self.document, &self.document.text);
        let Place { list, index, .. } = &places[0];
        let item = &list.items()[*index];
        let taken = item
            .entry(if answer { "then" } else { "else" })
            .filter(|(_, branch)| !branch.items().is_empty());
        let Some((key, branch)) = taken else { return self.remove_at(places) };
        if list.style == Style::Flow || !matches!(list.value, Value::Sequence(_)) {
            let items: Vec<_> =
                branch.items().iter().map(|item| document.inline(item, true)).collect();
            return Edit::from(Splice { range: item.range.clone(), text: items.join(", ") })
                .claiming(&list.range);
        }
        let range = document.item_lines(&item.range);
        let margin = text::indentation(source, range.start);
        let lines: Vec<String> = match &branch.value {
            Value::Sequence(items) if branch.style == Style::Block => {
                let inner =
                    text::indentation(source, document.item_lines(&items[0].written()).start);
                let moved = &source
                    [text::next_line(source, key.range.end)..lines_of(source, &branch.range).end];
                moved
                    .lines()
                    .map(|line| {
                        line.strip_prefix(inner)
                            .map_or(line.to_owned(), |rest| format!("{margin}{rest}"))
                    })
                    .collect()
            }
            Value::Scalar(_) if item.style == Style::Block && branch.style != Style::Block => {
                let with_comment =
                    &source[branch.written().start..lines_of(source, &branch.written()).end];
                vec![format!("{margin}- {}", with_comment.trim_end())]
            }
            _ => branch
                .items()
                .iter()
                .map(|item| format!("{margin}- {}", document.inline(item, false)))
                .collect(),
        };
        let text = Splice::lines(source, range.start, lines).text;
        Splice { range, text }.into()
    }

    /// `None` if the block's tags share their lines with other text.
    fn simplify_branch(&self, branch: &Branch, verdict: Verdict) -> Option<Edit> {
        let source = &self.document.text;
        let next =
            |branch: &Branch| self.branches.iter().find(|other| other.opener == branch.closer);
        let chain: Vec<_> = std::iter::successors(Some(branch), |branch| next(branch)).collect();
        let end = &chain.last()?.closer;
        let line = |tag: &Range<usize>| {
            Some(lines_of(source, tag))
                .filter(|line| source[line.clone()].trim().len() == tag.len())
        };
        let (opener, closer, last) = (line(&branch.opener)?, line(&branch.closer)?, line(end)?);
        let reworded = |tag: &Range<usize>, from: &str, to: &str| Splice {
            range: tag.clone(),
            text: source[tag.clone()].replacen(from, to, 1),
        };
        let condition = branch.condition.as_deref()?;
        let is_first = branch.unless.is_empty();
        let splices = match verdict {
            Verdict::Shorter(rest) => vec![reworded(&branch.opener, condition, &rest)],
            Verdict::Always(true) if is_first => {
                vec![Splice::remove(opener.clone()), Splice::remove(closer.start..last.end)]
            }
            Verdict::Always(true) => {
                let as_else =
                    Splice { range: branch.opener.clone(), text: "{% else %}".to_owned() };
                vec![as_else, Splice::remove(closer.start..last.start)]
            }
            Verdict::Always(false) if !is_first => vec![Splice::remove(opener.start..closer.start)],
            Verdict::Always(false) if chain.len() == 1 => {
                vec![Splice::remove(opener.start..last.end)]
            }
            Verdict::Always(false) if source[branch.closer.clone()].contains("elif") => {
                vec![
                    Splice::remove(opener.start..closer.start),
                    reworded(&branch.closer, "elif", "if"),
                ]
            }
            Verdict::Always(false) => {
                vec![Splice::remove(opener.start..closer.end), Splice::remove(last.clone())]
            }
        };
        Some(Edit::of(splices).claiming(&(opener.start..last.end)))
    }
}

/// One edit for all the selectors of a file, since a key's line and its items' go together.
fn simplify_selectors(path: &str, document: &Document, judge: &Judge) -> Option<Simplification> {
    let source = &document.text;
    let (mut splices, mut first) = (Vec::new(), None);
    for (line, selector) in selected_lines(source) {
        let Some(verdict) = judge.verdict(selector) else { continue };
        first.get_or_insert((line.start, selector));
        let text = source[line.clone()].trim_end();
        let code = text[..text.find('#').unwrap_or(0)].trim_end();
        splices.push(match verdict {
            Verdict::Always(false) => Splice::remove(line),
            Verdict::Always(true) => {
                Splice::remove(line.start + code.len()..line.start + text.len())
            }
            Verdict::Shorter(rest) => Splice {
                range: line.start..line.start + text.len(),
                text: text.replacen(selector, &rest, 1),
            },
        });
    }
    // A variant that loses all its values would be an error.
    let is_removed = |node: &Node| {
        splices
            .iter()
            .any(|splice| splice.range.contains(&node.written().start) && splice.text.is_empty())
    };
    let is_emptied = |(key, values): &&(Node, Node)| {
        !is_removed(key) && !values.items().is_empty() && values.items().iter().all(is_removed)
    };
    let emptied: Vec<_> = document
        .root
        .entries()
        .iter()
        .filter(is_emptied)
        .map(|(key, _)| Splice::remove(lines_of(source, &key.range)))
        .collect();
    splices.extend(emptied);
    let (offset, condition) = first?;
    Some(Simplification {
        path: path.to_owned(),
        line: document.line_at(offset),
        condition: condition.to_owned(),
        edit: Edit::of(splices),
    })
}
