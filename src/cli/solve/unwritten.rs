//! What is solved is never written: the checkouts after `render`, and the manifest with a version that
//! it lacks. Findings are moved back to the lines that the files have on the disk.

use author::bump::Bump;
use author::edit::Data;
use base::change::{Change, ChangeSet, Overlay};
use base::condition::{CudaVersion, PythonVersion};
use base::finding::{Failure, Finding, Place, Position};
use base::tree::Tree;
use fleet::model::Fleet;
use fleet::render::Templates;
use reconcile::plan::{self, Options};
use solve::{Catalog, Files, Scope};

use crate::cli::checkouts::Opened;
use crate::cli::render::plan_each;
use crate::cli::session::current_year;

/// What there is to solve once `render` has run in the checkouts, and what it would change.
pub fn as_rendered<'a>(
    fleet: &'a Fleet,
    scope: &'a Scope,
    checkouts: &Opened<'_>,
) -> Result<(Catalog<'a>, Vec<Change>), Failure> {
    let templates = Templates::built_in()?;
    let options = Options::new(&templates, current_year());
    let ChangeSet { changes, .. } = plan_each(checkouts, |repo, folder| {
        let own = fleet.repo_named(&repo.name);
        own.map_or(Ok(ChangeSet::default()), |repo| plan::checkout(fleet, repo, folder, &options))
    })?;
    let mut overlays = Vec::new();
    for (repo, folder) in checkouts {
        let own: Vec<_> = changes.iter().filter(|change| change.repo == repo.name).collect();
        overlays
            .extend(fleet.repo_named(&repo.name).map(|repo| (repo, Overlay::after(folder, &own))));
    }
    let files: Vec<Files<'_>> =
        overlays.iter().map(|(repo, tree)| (*repo, tree as &dyn Tree)).collect();
    Ok((Catalog::new(fleet, scope, &files)?, changes))
}

/// The fleet and its text as `bump` would leave them, if the scope has versions that it lacks.
/// Without that, a pin that is given for each CUDA major would say nothing about a new one.
pub fn with_new_versions(
    fleet: &Fleet,
    text: &str,
    scope: &Scope,
) -> Result<Option<(Fleet, String)>, Failure> {
    let is_new_python =
        |python: &&PythonVersion| fleet.repos.iter().all(|repo| !repo.pythons.contains(python));
    let pythons: Vec<_> =
        scope.pythons.iter().filter(is_new_python).map(ToString::to_string).collect();
    let mut toolkits = Vec::new();
    for (&major, &minor) in &scope.cuda {
        let version = CudaVersion { major, minor: minor.unwrap_or(0) };
        let is_known = fleet.repos.iter().any(|repo| {
            repo.toolkits
                .iter()
                .any(|own| own.major == major && (minor.is_none() || version <= *own))
        });
        toolkits.extend((!is_known).then(|| version.to_string()));
    }
    if pythons.is_empty() && toolkits.is_empty() {
        return Ok(None);
    }
    let mut bump = Bump { fleet, data: Data::read(text)?, notes: Vec::new() };
    if !pythons.is_empty() {
        bump.python(&pythons, &[])?;
    }
    bump.cuda(&toolkits, &[])?;
    let text = bump.data.written_into(text)?;
    Ok(Some((Fleet::parse(&text)?, text)))
}

/// A finding about the `new` text of the manifest, moved to its line in the `old`.
pub fn in_saved_manifest(finding: Finding, old: &str, new: &str) -> Finding {
    let moved = |at: Position| {
        let line = line_before(at.line, old, new);
        let [was, is] = [(old, line), (new, at.line)]
            .map(|(text, line)| text.lines().nth(line.saturating_sub(1)).unwrap_or_default());
        if was == is {
            return Position { line, ..at };
        }
        Position { line, column: was.len() - was.trim_start().len() + 1, width: 1 }
    };
    match (&finding.place, finding.origin) {
        (Place::Manifest(at), _) => finding.clone().at(moved(*at)),
        (_, origin) => finding.origin(origin.map(moved)),
    }
}

/// A finding about a file after `changes`, moved to its line before them.
pub fn in_saved_file(finding: Finding, changes: &[Change]) -> Finding {
    let is_about = |change: &&Change| {
        finding.repo.as_ref() == Some(&change.repo) && finding.is_in(&change.path)
    };
    match (changes.iter().find(is_about), &finding.place) {
        (
            Some(Change { path, before: Some(old), after: Some(new), .. }),
            &Place::File { line: Some(line), .. },
        ) => finding.in_file(path, line_before(line, old, new)),
        _ => finding,
    }
}

/// The line of `old` that became `line` of `new`. For an added line, it is the one above.
fn line_before(line: usize, old: &str, new: &str) -> usize {
    let (diff, index) = (similar::TextDiff::from_lines(old, new), line.saturating_sub(1));
    let Some(op) = diff.ops().iter().find(|op| op.new_range().contains(&index)) else {
        return line;
    };
    (op.old_range().start + index - op.new_range().start + 1).min(op.old_range().end).max(1)
}
