//! Works out, without writing, what `render` would change in one repo.

mod checkout;
mod follow_up;
mod generated;
pub mod identity;
pub mod left_out;
mod reach;
mod replacement;

use std::collections::HashSet;

use base::change::{Change, ChangeSet};
use base::finding::{Failure, Finding};
use base::packaging::{HASH_HELP, Release, header};
use base::rules::checkout::MANUAL_STEP;
use base::rules::input::CONFLICT;
use base::tree::Tree;
use fleet::history::History;
use fleet::model::{Fleet, Repo};
use fleet::render::{self, FileKind, Planned, Renderer, Source, Templates};

pub use checkout::{Planner, checkout};
pub use reach::{hidden_pins, unreached};

/// The help for a file that differs from the manifest.
pub const KEEP_EITHER: &str = "to keep what the manifest says, run `rapids-recipegen render`; to keep what this file says, run `rapids-recipegen sync`";

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub templates: &'a Templates,
    /// The kinds of file to consider; all of them if empty.
    pub only: &'a [FileKind],
    /// The CUDA major or version to write suffixed wheel names for.
    pub cuda: Option<&'a str>,
    /// Take over hand-written loaders, and add exclude lists.
    pub adopt: bool,
    /// The year that the copyright header of a changed file ends in.
    pub year: i16,
    /// An older manifest. Drift that it has too is left alone.
    pub since: Option<&'a Fleet>,
    /// Earlier versions of the manifest, which tell a repo's own edits from a change that is due.
    pub history: Option<&'a History>,
}

impl<'a> Options<'a> {
    /// Every kind of file, and nothing special.
    pub fn new(templates: &'a Templates, year: i16) -> Self {
        Self { templates, only: &[], cuda: None, adopt: false, year, since: None, history: None }
    }

    pub fn covers(&self, kind: FileKind) -> bool {
        self.only.is_empty() || self.only.contains(&kind)
    }

    fn renderer(
        &self,
        fleet: &'a Fleet,
        repo: &Repo,
        release: Release,
    ) -> Result<Renderer<'a>, Finding> {
        let cuda = repo.toolkit(self.cuda)?;
        Ok(Renderer {
            fleet,
            templates: self.templates,
            release,
            cuda,
            suffixed: self.cuda.is_some(),
            python: repo.oldest_python(),
            is_in_checkout: false,
            has_version_file: false,
        })
    }
}

/// Every file whole. A file without the tool's header is someone's work, and is refused.
pub fn standalone(
    fleet: &Fleet,
    repo: &Repo,
    tree: &dyn Tree,
    options: &Options<'_>,
) -> Result<ChangeSet, Failure> {
    let renderer = options.renderer(fleet, repo, repo.release.clone())?;
    let files = render::planned_files(fleet, repo);
    let mut set = ChangeSet::default();
    for file in files.iter().filter(|file| options.covers(file.source.kind())) {
        let before = tree.read(&file.path).map_err(|finding| finding.repo(&repo.name))?;
        if before.as_deref().is_some_and(|text| !header::is_generated(text)) {
            let finding = Finding::new(CONFLICT, "`--out` would overwrite a hand-written file");
            return Err(finding
                .help("use `--workspace` or `--checkout` to patch it, or remove it")
                .repo(&repo.name)
                .in_file(&file.path, None)
                .into());
        }
        set.findings.extend(unrenderable_settings(fleet, file).map(|step| step.repo(&repo.name)));
        set.record(generate(&renderer, repo, file, before, options.year)?);
    }
    set.changes.extend(leftovers(&repo.name, tree, &files, options));
    Ok(set)
}

fn generate(
    renderer: &Renderer<'_>,
    repo: &Repo,
    file: &Planned<'_>,
    before: Option<String>,
    year: i16,
) -> Result<Change, Finding> {
    let mut after = header::complete(&file.path, &renderer.body(file.source)?, before.as_deref());
    if before.as_ref() != Some(&after) {
        // Nobody commits what `--out` writes, and so its files stay the same from year to year.
        let wording = if renderer.is_in_checkout { &repo.copyright[..] } else { &[] };
        after = header::stamped(&file.path, &after, true, wording, year);
    }
    let packages = file.source.packages(renderer.fleet);
    Ok(Change {
        repo: repo.name.clone(),
        path: file.path.clone(),
        before,
        after: Some(after),
        packages,
        ..Change::default()
    })
}

/// A step for each setting with which a generated recipe's builder fails.
fn unrenderable_settings(fleet: &Fleet, file: &Planned<'_>) -> impl Iterator<Item = Finding> {
    let mut steps = Vec::new();
    if let Source::Recipe(recipe, dialect, _) = file.source {
        for package in recipe.outputs.iter().map(|id| &fleet.packages[*id]) {
            let settings = package.conda.iter().flat_map(|build| &build.settings);
            for (key, setting) in
                settings.filter(|(key, setting)| !key.can_hold(&setting.value, dialect))
            {
                let step = Finding::new(
                    MANUAL_STEP,
                    format!("this recipe does not render, since {key} has `{{hash}}`"),
                );
                steps.push(
                    step.help(HASH_HELP)
                        .package(&package.key)
                        .origin(Some(setting.at))
                        .in_file(&file.path, None),
                );
            }
        }
    }
    steps.into_iter()
}

/// Removals of the files that the tool generated earlier, and that are not among `wanted`.
pub fn leftovers(
    repo: &str,
    tree: &dyn Tree,
    wanted: &[Planned<'_>],
    options: &Options<'_>,
) -> Vec<Change> {
    let wanted: HashSet<_> = wanted.iter().map(|file| &*file.path).collect();
    let candidates =
        tree.find(&|name| FileKind::of_generated(name).is_some_and(|kind| options.covers(kind)));
    let removal = |path: String| {
        let text = tree.read(&path).ok()?.filter(|text| header::was_generated_at(text, &path))?;
        Some(Change { repo: repo.to_owned(), path, before: Some(text), ..Change::default() })
    };
    candidates.into_iter().filter(|path| !wanted.contains(&**path)).filter_map(removal).collect()
}
