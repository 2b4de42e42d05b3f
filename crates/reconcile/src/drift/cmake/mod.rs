//! A literal `USE_STATIC` follows the manifest. Any other line that contradicts it is a person's.

mod unbound;

use indexmap::{IndexMap, IndexSet};

use base::finding::list;
use base::packaging::Cudart;
use base::requirement::Format;
use base::text::Splice;
use fleet::model::Package;
use formats::cmake::{BOOLEANS, Choice, ChoiceKind, choices};

use super::{Comparison, Drift, Stage, Subject};

impl Comparison<'_> {
    pub(super) fn cmake(&self, done: &[Drift], drifts: &mut Vec<Drift>) {
        let mut bindings: IndexMap<_, Vec<(&Package, Format)>> = IndexMap::new();
        for package in self.fleet.packages_of(self.repo) {
            for format in package.formats().filter(|format| package.cudart[*format] != Cudart::None)
            {
                package.cmake[format]
                    .iter()
                    .for_each(|path| bindings.entry(path).or_default().push((package, format)));
            }
        }
        for (path, bound) in bindings {
            let (first, format) = bound[0];
            let Some(text) = self.tree.scan(path) else {
                let message =
                    format!("{} names this CMake file, and the checkout lacks it", first.key);
                drifts.push(
                    Drift::new(Subject::Product, path, None, message)
                        .of(Some(first))
                        .because(path.at)
                        .step("correct `cmake` in the manifest"),
                );
                continue;
            };
            let wanted = first.cudart[format];
            if bound.iter().all(|(package, format)| package.cudart[*format] == wanted) {
                drifts.extend(contrary_choices(path, &text, &bound, wanted));
            } else if let Some(choice) =
                choices(&text).iter().find(|choice| choice.kind == ChoiceKind::Literal)
            {
                let wishes = bound.iter().map(|(package, format)| {
                    format!("{} ({format}) is {}", package.key, package.cudart[*format])
                });
                let message =
                    format!("one `USE_STATIC` serves packages that differ: {}", list(wishes, 6));
                let drift =
                    Drift::new(Subject::Consequence, path, choice.line, message).of(Some(first));
                drifts.push(
                    drift.step("declare them alike, or let a variable choose for each build"),
                );
            }
        }
        let moved = done.iter().filter(|drift| matches!(drift.subject, Subject::Runtime { .. }));
        self.unbound(&moved.filter_map(|drift| drift.package).collect::<IndexSet<_>>(), drifts);
    }
}

fn contrary_choices(
    path: &str,
    text: &str,
    bound: &[(&Package, Format)],
    wanted: Cudart,
) -> Vec<Drift> {
    let all = choices(text);
    // One shared link makes a package dynamic, whatever its other targets link.
    let is_deliberate_mix = wanted == Cudart::Dynamic
        && all
            .iter()
            .any(|choice| choice.kind == ChoiceKind::Link && choice.cudart == Some(wanted));
    let mut drifts = Vec::new();
    for Choice { kind, range, line, .. } in
        all.iter().filter(|choice| choice.cudart != Some(wanted))
    {
        let written = &text[range.clone()];
        let drift = |&(package, format): &(&Package, Format), what: String| {
            let subject = Subject::Runtime { format, is_gained: wanted == Cudart::Dynamic };
            Drift::new(subject, path, *line, format!("{} is {wanted}, but {what}", package.key))
                .of(Some(package))
                .because(package.cudart_at)
        };
        match kind {
            ChoiceKind::Literal => drifts.extend(bound.iter().map(|bound| {
                let edit = Splice { range: range.clone(), text: opposite(written) }.into();
                drift(bound, format!("this line says `USE_STATIC {written}`")).edited(
                    Stage::Replace,
                    format!("CMake links the {wanted} runtime"),
                    Ok(edit),
                )
            })),
            ChoiceKind::Link if is_deliberate_mix => {}
            ChoiceKind::Link => drifts.push(
                drift(&bound[0], format!("this line chooses `{written}`"))
                    .step(format!("link the {wanted} runtime here")),
            ),
            ChoiceKind::Variable => {
                let help = "set the variable's default to match, or replace it with a literal";
                drifts.push(
                    drift(&bound[0], format!("`{written}` chooses the runtime here")).step(help),
                );
            }
        }
    }
    drifts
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
