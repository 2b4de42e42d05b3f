//! Nothing left behind: searches every text file for the values that a change has moved on from. It
//! knows no file format.

mod files;
mod moves;
mod specs;
#[cfg(test)]
mod tests;
mod versions;

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use base::finding::{Finding, list};
use base::requirement::Spec;
use base::rules::checkout::{LEFT_BEHIND, OLD_RELEASE};
use base::tree::Tree;

use crate::drift::{Comparison, Verdict};
use files::Line;
pub use moves::Moves;

/// An old value, as a message calls it.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Stale {
    Release(String),
    Other(String),
}

/// A step for each file that still has an old value. `is_named` says whether a line has a step already.
pub fn steps(
    tree: &dyn Tree,
    moves: &Moves,
    after: &Comparison<'_>,
    is_named: impl Fn(&str, usize) -> bool,
) -> Vec<Finding> {
    let needles = [
        specs::needles(moves.specs.iter().flat_map(|moved| &moved.names)),
        versions::needles(moves),
    ]
    .concat();
    // The manifest wants these entries as they are.
    let verdicts =
        after.verdicts(|site| moves.specs.iter().any(|moved| moved.identity == site.identity));
    let agreed =
        verdicts.iter().filter(|judged| judged.verdict == Verdict::Agrees && !judged.is_specific);
    let agreed: HashSet<_> = agreed
        .map(|judged| (judged.site.path(), judged.site.line, &*judged.site.identity))
        .collect();
    let packaging_files: HashSet<_> = after.checkout.files().map(|file| file.path()).collect();

    let mut found: IndexMap<String, Vec<_>> = IndexMap::new();
    files::search(tree, &needles, |line: &Line<'_>| {
        let is_open = |identity: &str| !agreed.contains(&(line.path, line.number, identity));
        let mut stale = specs::stale(line, &moves.specs, is_open);
        stale.extend(versions::stale(line, moves, packaging_files.contains(line.path)));
        if !stale.is_empty() && !is_named(line.path, line.number) {
            found.entry(line.path.to_owned()).or_default().push((line.number, stale));
        }
    });
    found.iter().map(|(path, lines)| step(path, lines)).collect()
}

fn step(path: &str, lines: &[(usize, Vec<Stale>)]) -> Finding {
    let stale: IndexSet<_> = lines.iter().flat_map(|(_, stale)| stale).collect();
    let values = list(stale.iter().map(|(Stale::Release(value) | Stale::Other(value))| value), 4);
    let numbers = list(lines.iter().map(|(number, _)| number.to_string()), 12);
    let message = format!(
        "{path} still has {values}, on line{} {numbers}",
        if lines.len() > 1 { "s" } else { "" }
    );
    let is_of_release = stale.iter().all(|stale| matches!(stale, Stale::Release(_)));
    let finding = Finding::new(if is_of_release { OLD_RELEASE } else { LEFT_BEHIND }, message);
    let help = "change it by hand if it should follow; to have it follow next time, name it under `elsewhere` in the manifest";
    finding.help(help).in_file(path, lines[0].0)
}

/// Each line of any text file that has one of `names` beside a spec: its file, its number and the spec.
pub fn mentions(tree: &dyn Tree, names: &[String]) -> Vec<(String, usize, Spec)> {
    let mut found = Vec::new();
    files::search(tree, &specs::needles(names), |line: &Line<'_>| {
        found.extend(
            specs::beside(line, names)
                .into_iter()
                .map(|spec| (line.path.to_owned(), line.number, spec)),
        );
    });
    found
}
