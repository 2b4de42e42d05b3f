//! Carries out a change set. Every new text is on disk before the first file is replaced, and no
//! file is replaced that has changed since it was read.
//!
//! The caller holds a lock on the folders, so that no other run writes there at the same time.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::Change;
use crate::finding::{Finding, list};
use crate::path::name_of;
use crate::rules::input::{CHANGED_MEANWHILE, CONFLICT, IO, UNPATCHABLE};
use crate::tree::{Folder, read_bytes};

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
    let changes = &Vec::from_iter(changes.iter().flat_map(steps));
    let destination = |change: &Change| {
        let target = folder_of(&change.repo).destination(&change.path);
        target.map_err(|finding| finding.repo(&change.repo))
    };
    let targets = changes.iter().map(destination).collect::<Result<Vec<_>, _>>()?;
    check_distinct(changes, &targets)?;
    let mut created = Vec::new();
    let staged = stage_all(changes, &targets, &mut created)
        .inspect_err(|_| created.iter().rev().for_each(|folder| _ = std::fs::remove_dir(folder)))?;
    replace_all(changes, &targets, staged)
}

/// A move is a new file, and then a removal. A run that is killed between the two loses nothing.
fn steps(change: &Change) -> impl Iterator<Item = Change> {
    change.texts().into_iter().map(|(path, before, after)| Change {
        repo: change.repo.clone(),
        path: path.to_owned(),
        moved_from: change.moved_from.clone().filter(|_| after.is_some()),
        before: before.map(str::to_owned),
        after: after.map(str::to_owned),
        ..Change::default()
    })
}

/// Does all that can be done without changing a file. `created` gets the folders that it makes.
fn stage_all(
    changes: &[Change],
    targets: &[PathBuf],
    created: &mut Vec<PathBuf>,
) -> Result<Vec<Option<TempPath>>, Finding> {
    let mut staged = Vec::new();
    for (index, (change, target)) in changes.iter().zip(targets).enumerate() {
        let model = if change.moved_from.is_some() { &targets[index + 1] } else { target };
        let file =
            change.after.as_ref().map(|text| stage(target, model, text, created)).transpose();
        staged.push(file.map_err(|error| failure(change, &error, &[]))?);
    }
    for (change, target) in changes.iter().zip(targets) {
        check_is_as_read(change, target, &[])?;
    }
    Ok(staged)
}

fn replace_all(
    changes: &[Change],
    targets: &[PathBuf],
    staged: Vec<Option<TempPath>>,
) -> Result<(), Finding> {
    for (index, (target, staged)) in targets.iter().zip(staged).enumerate() {
        let (change, done) = (&changes[index], &changes[..index]);
        // An editor takes no lock, so the file is looked at once more at the last moment.
        check_is_as_read(change, target, done)?;
        let outcome = match staged {
            Some(staged) => staged.persist(target).map_err(|error| error.error),
            None if !target.exists() => Ok(()),
            None => std::fs::remove_file(target).map(|()| remove_emptied_folders(target, change)),
        };
        outcome.map_err(|error| failure(change, &error, done))?;
    }
    Ok(())
}

/// Refuses to go on if a file holds neither the text that was read nor the one to be written.
fn check_is_as_read(change: &Change, target: &Path, done: &[Change]) -> Result<(), Finding> {
    let now = read_bytes(target, &change.path, false).map_err(|fault| fault.repo(&change.repo))?;
    let holds = |text: &Option<String>| now.as_deref() == text.as_deref().map(str::as_bytes);
    if holds(&change.before) || holds(&change.after) {
        return Ok(());
    }
    Err(Finding::new(
        CHANGED_MEANWHILE,
        "this file changed after it was read, and is left as it is",
    )
    .help(format!("run the command again; {}", state_after(done)))
    .repo(&change.repo)
    .in_file(&change.path, None))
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

/// Writes `text` beside `target`, with the owner and mode of `model`, if that exists.
fn stage(
    target: &Path,
    model: &Path,
    text: &str,
    created: &mut Vec<PathBuf>,
) -> io::Result<TempPath> {
    let folder = target.parent().unwrap_or(Path::new("."));
    let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
    created.extend(missing.into_iter().rev().map(Path::to_owned));
    fs_err::create_dir_all(folder)?;
    // Not `tempfile_in`, whose files are private whatever the umask says.
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY_PREFIX)
        .make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    if let Ok(existing) = std::fs::metadata(model) {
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

fn state_after(done: &[Change]) -> String {
    match done {
        [] => "no file was changed".to_owned(),
        _ => format!(
            "every file is whole, and these were changed: {}",
            list(done.iter().map(|change| format!("{}/{}", change.repo, change.path)), usize::MAX)
        ),
    }
}

fn failure(change: &Change, error: &io::Error, done: &[Change]) -> Finding {
    Finding::new(IO, format!("cannot {} the file: {error}", change.action()))
        .help(state_after(done))
        .repo(&change.repo)
        .in_file(&change.path, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(path: &str, before: Option<&str>, after: Option<&str>) -> Change {
        let (before, after) = (before.map(str::to_owned), after.map(str::to_owned));
        Change {
            repo: "repo".to_owned(),
            path: path.to_owned(),
            before,
            after,
            ..Change::default()
        }
    }

    #[test]
    fn a_file_that_changed_since_it_was_read_stops_every_write() {
        let (old, new, theirs) = (Some("old"), Some("new"), Some("theirs"));
        for (before, after, on_disk) in
            [(old, new, theirs), (old, new, None), (None, new, theirs), (old, None, theirs)]
        {
            let root = tempfile::tempdir().unwrap();
            let second = root.path().join("second");
            on_disk.inspect(|text| std::fs::write(&second, text).unwrap());
            let changes = [change("folder/first", None, new), change("second", before, after)];
            let finding = write(&changes, |_| Folder::new(root.path())).unwrap_err();
            assert!(finding.rule == CHANGED_MEANWHILE && finding.is_in("second"), "{finding:?}");
            assert_eq!(std::fs::read_to_string(second).ok().as_deref(), on_disk);
            assert_eq!(std::fs::read_dir(root.path()).unwrap().count(), on_disk.iter().len());
        }
    }

    #[test]
    fn a_change_that_another_run_has_made_is_no_conflict() {
        let root = tempfile::tempdir().unwrap();
        std::fs::write(root.path().join("kept"), "new").unwrap();
        let changes = [change("kept", Some("old"), Some("new")), change("gone", Some("old"), None)];
        write(&changes, |_| Folder::new(root.path())).unwrap();
        assert_eq!(std::fs::read_dir(root.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_failure_midway_names_what_was_changed() {
        let root = tempfile::tempdir().unwrap();
        let paths = ["first", "second", "third"];
        let changes = paths.map(|path| change(path, None, Some("new")));
        let targets = paths.map(|path| root.path().join(path));
        let staged = stage_all(&changes, &targets, &mut Vec::new()).unwrap();
        std::fs::write(&targets[1], "theirs").unwrap();
        let finding = replace_all(&changes, &targets, staged).unwrap_err();
        assert_eq!(
            finding.help.as_deref(),
            Some("run the command again; every file is whole, and these were changed: repo/first")
        );
        assert_eq!(std::fs::read_to_string(&targets[0]).unwrap(), "new");
        assert_eq!(std::fs::read_to_string(&targets[1]).unwrap(), "theirs");
        assert_eq!(std::fs::read_dir(root.path()).unwrap().count(), 2, "nothing staged is left");
    }
}
