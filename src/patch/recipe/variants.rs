//! The values in a hand-written variant file.

use crate::checkout::recipe::VariantFile;
use crate::finding::Finding;
use crate::model::{self, Fleet};
use crate::patch::{Draft, Purpose, step};
use crate::render::header;
use crate::text::Splice;
use crate::yaml::edit::Edit;

/// Sets the declared variants that a hand-written variant file has, with one value each.
pub fn patch_variants(
    draft: &mut Draft<'_>,
    fleet: &Fleet,
    recipe: &model::Recipe,
) -> Result<(), Finding> {
    let Some(package) = recipe.outputs.first().map(|&id| &fleet.packages[id].key) else {
        return Ok(());
    };
    for file in VariantFile::read_all(draft, &recipe.folder)?
        .iter()
        .filter(|file| !header::is_generated(&file.text))
    {
        draft.consider(&file.path);
        let (mut splices, mut purposes) = (Vec::new(), Vec::new());
        for (key, wanted) in &recipe.variants {
            let entries = file.root.entries().iter().filter(|(name, _)| name.text() == Some(key));
            let values: Vec<_> = entries.flat_map(|(_, values)| values.items()).collect();
            let Some(line) = values.first().map(|value| value.position.line) else { continue };
            match (&values[..], &wanted[..]) {
                _ if values
                    .iter()
                    .map(|value| value.text())
                    .eq(wanted.iter().map(|value| Some(&**value))) => {}
                ([value], [new]) if value.text().is_some() => {
                    splices.push(file.editor().replace(value, new));
                    purposes.push(Purpose::new(package, format!("{key} becomes {new}"), line));
                }
                _ => {
                    let message = format!("`{key}` should be {}", wanted.join(", "));
                    draft.findings.push(step(
                        package,
                        &file.path,
                        line,
                        message,
                        "a variant with several values is changed by hand",
                    ));
                }
            }
        }
        if !purposes.is_empty() {
            commit(draft, file, splices, &purposes)?;
        }
    }
    Ok(())
}

pub(super) fn commit(
    draft: &mut Draft<'_>,
    file: &VariantFile,
    splices: Vec<Splice>,
    purposes: &[Purpose],
) -> Result<(), Finding> {
    let edited = file.editor().apply(&Edit::replacing(splices), VariantFile::parse);
    let edited = edited.map_err(|obstacle| purposes[0].refusal(&file.path, &obstacle))?;
    draft.edit(&file.path, &file.text, edited, purposes)
}
