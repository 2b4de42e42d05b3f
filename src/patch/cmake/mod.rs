//! A literal `USE_STATIC` follows the manifest. Any other line that contradicts it is a person's.

mod unbound;

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{Draft, Purpose, step};
use crate::checkout::cmake::{BOOLEANS, Choice, ChoiceKind, Project, choices};
use crate::finding::{Finding, list};
use crate::model::{Cudart, Fleet, Package, Repo};
use crate::requirement::Format;
use crate::rules::checkout::MANUAL_STEP;
use crate::text::{Splice, splice};
use crate::tree::Tree;

pub fn patch(draft: &mut Draft<'_>, fleet: &Fleet, repo: &Repo) -> Result<(), Finding> {
    let mut bindings: IndexMap<&str, Vec<(&Package, Format)>> = IndexMap::new();
    for package in fleet.packages_of(repo) {
        for format in package.formats().filter(|format| package.cudart[*format] != Cudart::None) {
            package.cmake[format]
                .iter()
                .for_each(|path| bindings.entry(path).or_default().push((package, format)));
        }
    }
    for (path, bound) in bindings {
        let (first, format) = bound[0];
        let Some(text) = draft.read(path)? else {
            let finding = Finding::new(
                MANUAL_STEP,
                format!("{} names this CMake file, and the checkout lacks it", first.key),
            );
            draft.findings.push(
                finding
                    .help("correct `cmake` in the manifest")
                    .package(&first.key)
                    .in_file(path, None),
            );
            continue;
        };
        draft.consider(path);
        let wanted = first.cudart[format];
        if bound.iter().all(|(package, format)| package.cudart[*format] == wanted) {
            patch_file(draft, path, &text, &bound, wanted)?;
        } else if let Some(choice) =
            choices(&text).iter().find(|choice| choice.kind == ChoiceKind::Literal)
        {
            let wishes = bound.iter().map(|(package, format)| {
                format!("{} ({format}) is {}", package.key, package.cudart[*format])
            });
            let message =
                format!("one `USE_STATIC` serves packages that differ: {}", list(wishes, 6));
            draft.findings.push(step(
                &first.key,
                path,
                choice.line,
                message,
                "declare them alike, or let a variable choose for each build",
            ));
        }
    }
    // Reading every CMake file takes long in a large checkout, so it waits for a reason.
    if !draft.moved_runtimes.is_empty() {
        let project = Project::read(draft);
        let moved = draft.moved_runtimes.iter().map(|&id| &fleet.packages[id]);
        let mut steps: Vec<_> =
            moved.flat_map(|package| unbound::steps(&project, fleet, repo, package)).collect();
        let mut seen = HashSet::new();
        steps.retain(|step| seen.insert(step.place.clone()));
        draft.findings.extend(steps);
    }
    Ok(())
}

fn patch_file(
    draft: &mut Draft<'_>,
    path: &str,
    text: &str,
    bound: &[(&Package, Format)],
    wanted: Cudart,
) -> Result<(), Finding> {
    let key = &bound[0].0.key;
    let all = choices(text);
    // One shared link makes a package dynamic, whatever its other targets link.
    let is_deliberate_mix = wanted == Cudart::Dynamic
        && all
            .iter()
            .any(|choice| choice.kind == ChoiceKind::Link && choice.cudart == Some(wanted));
    let mut splices = Vec::new();
    for Choice { kind, range, line, .. } in
        all.iter().filter(|choice| choice.cudart != Some(wanted))
    {
        let written = &text[range.clone()];
        let (message, help) = match kind {
            ChoiceKind::Literal => {
                splices.push((*line, Splice { range: range.clone(), text: opposite(written) }));
                continue;
            }
            ChoiceKind::Link if is_deliberate_mix => continue,
            ChoiceKind::Link => (
                format!("{key} is {wanted}, but this line chooses `{written}`"),
                format!("link the {wanted} runtime here"),
            ),
            ChoiceKind::Variable => (
                format!("{key} is {wanted}, but `{written}` chooses the runtime here"),
                "set the variable's default to match, or replace it with a literal".to_owned(),
            ),
        };
        draft.findings.push(step(key, path, *line, message, help));
    }
    let Some(&(line, _)) = splices.first() else { return Ok(()) };
    let purposes: Vec<_> = bound
        .iter()
        .map(|(package, _)| {
            Purpose::new(&package.key, format!("CMake links the {wanted} runtime"), line)
        })
        .collect();
    let edited = splice(text, &splices.into_iter().map(|(_, splice)| splice).collect::<Vec<_>>());
    let intended = all.iter().map(|choice| {
        (choice.line, if choice.kind == ChoiceKind::Literal { Some(wanted) } else { choice.cudart })
    });
    if !choices(&edited).iter().map(|choice| (choice.line, choice.cudart)).eq(intended) {
        return Err(purposes[0].refusal(path, "the edit would change more than the argument"));
    }
    draft.moved_runtimes.extend(bound.iter().map(|(package, _)| package.id));
    draft.edit(path, text, edited, &purposes)
}

/// `OFF` for `ON` and `false` for `true`: the same pair, in the same case.
fn opposite(written: &str) -> String {
    let flipped = BOOLEANS
        .iter()
        .flat_map(|&(yes, no)| [(yes, no), (no, yes)])
        .find(|(word, _)| written.eq_ignore_ascii_case(word));
    let word = flipped.map_or(written, |(_, opposite)| opposite);
    let keep_upper = if written.chars().all(|c| !c.is_ascii_lowercase()) {
        word.len()
    } else {
        usize::from(written.starts_with(char::is_uppercase))
    };
    format!("{}{}", &word[..keep_upper], word[keep_upper..].to_ascii_lowercase())
}
