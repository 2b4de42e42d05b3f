//! Carries out a change set. Every new text is on disk before the first file is replaced.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Change;
use crate::finding::{Finding, list};
use crate::path::name_of;
use crate::rules::input::{CONFLICT, IO, UNPATCHABLE};
use crate::tree::Folder;

const TEMPORARY_PREFIX: &str = ".recipegen-";

/// Removes those of `paths` that a killed run has left in `folder`.
pub fn clear_temporary_files(folder: &Folder, paths: &[String]) {
    let is_ours = |path: &&String| {
        let random = name_of(path).strip_prefix(TEMPORARY_PREFIX);
        random.is_some_and(|random| {
            random.len() == 6 && random.chars().all(|c| c.is_ascii_alphanumeric())
        })
    };
    paths
        .iter()
        .filter(is_ours)
        .for_each(|path| _ = std::fs::remove_file(folder.root().join(path)));
}

/// Applies `changes`, each in the folder that `folder_of` gives for its repo.
pub fn write(changes: &[Change], folder_of: impl Fn(&str) -> Folder) -> Result<(), Finding> {
    let mut targets = Vec::new();
    for change in changes {
        targets.push(
            folder_of(&change.repo)
                .destination(&change.path)
                .map_err(|finding| finding.repo(&change.repo))?,
        );
    }
    check_distinct(changes, &targets)?;
    let mut created = Vec::new();
    let staged: Result<Vec<_>, _> = std::iter::zip(changes, &targets)
        .map(|(change, target)| {
            let staged =
                change.after.as_ref().map(|text| stage(target, text, &mut created)).transpose();
            staged.map_err(|error| failure(change, &error, &[]))
        })
        .collect();
    let staged = staged
        .inspect_err(|_| created.iter().rev().for_each(|folder| _ = std::fs::remove_dir(folder)))?;

    for (done, (target, staged)) in targets.iter().zip(staged).enumerate() {
        let change = &changes[done];
        let outcome = match staged {
            Some(staged) => staged.persist(target).map_err(|error| error.error),
            None => std::fs::remove_file(target).map(|()| remove_emptied_folders(target, change)),
        };
        outcome.map_err(|error| failure(change, &error, &changes[..done]))?;
    }
    Ok(())
}

/// Through symlinks, two paths can be one file, and the later text would undo the earlier.
/// Nor can one file lie inside another.
fn check_distinct(changes: &[Change], targets: &[PathBuf]) -> Result<(), Finding> {
    let mut seen = HashMap::new();
    for (change, target) in changes.iter().zip(targets) {
        if let Some(other) =
            seen.insert(&**target, change).filter(|other| other.after != change.after)
        {
            let message = format!(
                "this is the same file as {}, and the two need different changes",
                other.path
            );
            return Err(Finding::new(UNPATCHABLE, message)
                .help("replace the symlink with a copy")
                .repo(&change.repo)
                .in_file(&change.path, None));
        }
    }
    let mut folders = targets.iter().flat_map(|target| target.ancestors().skip(1));
    folders.find_map(|folder| seen.get(folder)).map_or(Ok(()), |change| {
        Err(Finding::new(CONFLICT, "this file would have to be a folder too")
            .help("choose another `recipe` or `path`")
            .repo(&change.repo)
            .in_file(&change.path, None))
    })
}

/// Writes `text` beside `target`, with the owner and mode that `target` has or would get.
fn stage(target: &Path, text: &str, created: &mut Vec<PathBuf>) -> io::Result<TempPath> {
    let folder = target.parent().unwrap_or(Path::new("."));
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    created.extend(missing.into_iter().rev().map(Path::to_owned));
    fs_err::create_dir_all(folder)?;
    // Not `tempfile_in`, whose files are private whatever the umask says.
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    if let Ok(existing) = std::fs::metadata(target) {
        #[cfg(unix)]
        {
            use std::os::unix::fs::{MetadataExt, fchown};
            // Only root may give a file away, as it must in a container over someone's checkout.
            _ = fchown(file.as_file(), Some(existing.uid()), Some(existing.gid()));
        }
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(file.into_temp_path())
}

fn remove_emptied_folders(target: &Path, change: &Change) {
    for folder in target.ancestors().skip(1).take(change.path.matches('/').count()) {
        if std::fs::remove_dir(folder).is_err() {
            break;
        }
    }
}

fn failure(change: &Change, error: &io::Error, done: &[Change]) -> Finding {
    let state = match done {
        [] => "no file was changed".to_owned(),
        _ => format!(
            "every file is whole, and these were changed: {}",
            list(done.iter().map(|change| format!("{}/{}", change.repo, change.path)), usize::MAX)
        ),
    };
    Finding::new(IO, format!("cannot {} the file: {error}", change.action()))
        .help(state)
        .repo(&change.repo)
        .in_file(&change.path, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_midway_names_what_was_changed() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("second/in the way")).unwrap();
        let changes = ["first", "second", "third"].map(|path| Change {
            repo: "repo".to_owned(),
            path: path.to_owned(),
            after: Some("new".to_owned()),
            ..Change::default()
        });
        let finding = write(&changes, |_| Folder::new(root.path())).unwrap_err();
        assert_eq!(
            finding.help.as_deref(),
            Some("every file is whole, and these were changed: repo/first")
        );
        assert_eq!(std::fs::read_to_string(root.path().join("first")).unwrap(), "new");
        assert_eq!(std::fs::read_dir(root.path()).unwrap().count(), 2, "nothing staged is left");
    }
}
