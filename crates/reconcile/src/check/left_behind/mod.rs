//! Nothing left behind: searches every text file for the values that a change has moved on from. It
//! knows no file format.

mod files;
mod moves;
mod specs;
#[cfg(test)]
mod tests;
mod versions;

use std::collections::HashSet;
use std::ops::Range;

use indexmap::{IndexMap, IndexSet};

use base::finding::{Finding, list};
use base::requirement::Spec;
use base::rules::checkout::{LEFT_BEHIND, OLD_RELEASE};
use base::text::LineStarts;
use base::tree::Tree;
use fleet::model::is_trial_branch;

use crate::drift::{Comparison, Verdict};
pub use files::{Line, search, tells_of_the_past};
pub use moves::{Moves, respecified};
pub use versions::{is_cuda_at, is_floor_at, is_python_at};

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
        specs::needles(&moves.names),
        moves.branches.clone(),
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
        let branches = moves.branches.iter().filter(|branch| line.text.contains(*branch));
        stale.extend(branches.map(|branch| Stale::Other(format!("the branch {branch}"))));
        stale.extend(
            moves
                .names
                .iter()
                .filter(|name| specs::is_required(line, name))
                .map(|name| Stale::Other(format!("`{name}`"))),
        );
        if !stale.is_empty() && !is_named(line.path, line.number) {
            found.entry(line.path.to_owned()).or_default().push((line.number, stale));
        }
    });
    let in_texts = found.iter().map(|(path, lines)| step(path, lines));
    let on_trial = if moves.has_new_branch { trial_branches(tree, after) } else { Vec::new() };
    in_texts.chain(old_paths(tree, moves)).chain(on_trial).collect()
}

/// A step for each file that has a branch which the manifest does not know where `{branch}` stands.
fn trial_branches(tree: &dyn Tree, after: &Comparison<'_>) -> Vec<Finding> {
    let mut steps = IndexMap::new();
    for mention in after.fleet.branch_mentions_for(after.repo) {
        for path in tree.files().iter().filter(|path| mention.is_for(path)) {
            let text = tree.scan(path).unwrap_or_default();
            let known = after.wanted_in(mention, &text);
            let mut unknown = mention
                .values_in(&text)
                .filter(|range| known.iter().all(|(own, _)| own.start != range.start));
            let first_part =
                |range: &Range<usize>| text[range.clone()].split('/').next().unwrap_or_default();
            let Some(range) = unknown.find(|range| is_trial_branch(first_part(range))) else {
                continue;
            };
            let step = Finding::new(
                LEFT_BEHIND,
                format!("{path} still has the branch {}", first_part(&range)),
            );
            let help = "change it by hand if it should follow, or add it to `other_branches` in the manifest";
            steps.entry(path.clone()).or_insert(
                step.help(help).in_file(path, LineStarts::of(&text).number(range.start)),
            );
        }
    }
    steps.into_values().collect()
}

/// A step for each file or folder that is named for a CUDA version which is no longer built with.
fn old_paths(tree: &dyn Tree, moves: &Moves) -> Vec<Finding> {
    let mut steps = IndexMap::new();
    for name in moves.cuda_minors.iter().map(|(minor, _)| format!("cuda{minor}")) {
        for path in tree.files().iter() {
            let Some(at) = path.find(&name) else { continue };
            let named = &path[..path[at..].find('/').map_or(path.len(), |end| at + end)];
            let step = Finding::new(LEFT_BEHIND, format!("{named} still has `{name}` in its name"));
            let help = "move it by hand if it should follow; to have it move next time, give it a `path` under `elsewhere` in the manifest";
            steps.entry(named.to_owned()).or_insert(step.help(help).in_file(path, None));
        }
    }
    steps.into_values().collect()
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
