//! Works out, without writing, what `render` would change in one repo.

mod checkout;

use std::cell::LazyCell;
use std::collections::HashSet;

pub use checkout::checkout;

use crate::change::{Change, ChangeSet};
use crate::finding::{Failure, Finding};
use crate::model::{Fleet, Release, Repo};
use crate::render::{self, FileKind, Planned, Renderer, Templates, header};
use crate::rules::input::CONFLICT;
use crate::tree::Tree;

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
}

impl<'a> Options<'a> {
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
        })
    }
}

/// Every file whole, in a folder that belongs to the tool. In a git checkout, or a folder that holds
/// none of the tool's files, a file without its header is someone's work and is refused.
pub fn standalone(
    fleet: &Fleet,
    repo: &Repo,
    tree: &dyn Tree,
    is_checkout: bool,
    options: &Options<'_>,
) -> Result<ChangeSet, Failure> {
    let renderer = options.renderer(fleet, repo, repo.release.clone())?;
    let files = render::planned_files(fleet, repo);
    let has_header = |file: &Planned<'_>| {
        tree.read(&file.path).is_ok_and(|text| text.is_some_and(|text| header::is_generated(&text)))
    };
    let is_ours = LazyCell::new(|| !is_checkout && files.iter().any(has_header));
    let mut set = ChangeSet::default();
    for file in files.iter().filter(|file| options.covers(file.source.kind())) {
        let before = tree.read(&file.path).map_err(|finding| finding.repo(&repo.name))?;
        if before.as_deref().is_some_and(|text| !header::is_generated(text)) && !*is_ours {
            let finding = Finding::new(CONFLICT, "`--out` would overwrite a hand-written file");
            return Err(finding
                .help("use `--workspace` or `--checkout` to patch it, or remove it")
                .repo(&repo.name)
                .in_file(&file.path, None)
                .into());
        }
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
    let after = header::complete(&file.path, &renderer.body(file.source)?, before.as_deref(), year);
    let packages = file.source.packages(renderer.fleet);
    Ok(Change {
        repo: repo.name.clone(),
        path: file.path.clone(),
        before,
        after: Some(after),
        packages,
        summary: Vec::new(),
    })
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
        Some(Change {
            repo: repo.to_owned(),
            path,
            before: Some(text),
            after: None,
            packages: Vec::new(),
            summary: Vec::new(),
        })
    };
    candidates.into_iter().filter(|path| !wanted.contains(&**path)).filter_map(removal).collect()
}
