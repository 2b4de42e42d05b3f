//! Which repo a folder on disk is, and whether it is that repo's root.

use std::path::{Path, PathBuf};

use base::finding::Finding;
use base::git::{self, Git};
use base::rules::input::WRONG_CHECKOUT;
use base::tree::Folder;
use fleet::model::{Fleet, Repo};
use reconcile::plan::identity::{self, IfNew};

/// The last part of a folder's path, even if it was given as `.`.
pub fn folder_name(folder: &Path) -> Option<String> {
    let name = |folder: &Path| Some(folder.file_name()?.to_str()?.to_owned());
    name(folder).or_else(|| name(&folder.canonicalize().ok()?))
}

fn is_git_root(folder: &Path) -> bool {
    folder.join(".git").exists()
}

/// The `owner/name` of each remote of the repository whose top is `folder`, `upstream` first.
pub fn remotes(folder: &Path) -> Result<Vec<String>, Finding> {
    if !is_git_root(folder) {
        return Ok(Vec::new());
    }
    Ok(Git::around(folder)?.map(|git| git.remotes()).transpose()?.unwrap_or_default())
}

/// The one of `repos` that a folder is named after, or else that one of its git remotes names.
pub fn named_repo<'a>(repos: &[&'a Repo], folder: &Path) -> Result<Option<&'a Repo>, Finding> {
    let name = folder_name(folder);
    if let Some(repo) = repos.iter().find(|repo| Some(&repo.name) == name.as_ref()) {
        return Ok(Some(repo));
    }
    let remotes = remotes(folder)?;
    let hosted = |matches: fn(&str, &str) -> bool| {
        repos.iter().copied().find(|repo| {
            remotes
                .iter()
                .any(|remote| matches(repo.github.as_deref().unwrap_or(&repo.name), remote))
        })
    };
    // A fork, or a repo that moved, keeps its name under another owner.
    Ok(hosted(|ours, remote| ours.eq_ignore_ascii_case(remote))
        .or_else(|| hosted(|ours, remote| ours.rsplit('/').next() == remote.rsplit('/').next())))
}

/// The folders above `folder`, nearest first, up to the top of its git repository.
fn folders_above(folder: &Path) -> Vec<PathBuf> {
    let (Ok(folder), top) = (folder.canonicalize(), git::root_of(folder)) else {
        return Vec::new();
    };
    let is_inside = |above: &&Path| top.as_ref().is_none_or(|top| above.starts_with(top));
    folder.ancestors().skip(1).take_while(is_inside).map(Path::to_owned).collect()
}

/// Refuses a folder that lies inside a checkout of one of `repos`.
pub fn check_is_no_subfolder(fleet: &Fleet, repos: &[&Repo], folder: &Path) -> Result<(), Finding> {
    for above in folders_above(folder) {
        let tree = Folder::new(&above);
        let mut owner = repos
            .iter()
            .copied()
            .find(|repo| identity::holds_in_place(fleet, repo, &tree) == Some(true));
        if owner.is_none() && is_git_root(&above) && named_repo(repos, folder)?.is_none() {
            owner = named_repo(repos, &above)?;
        }
        if let Some(repo) = owner {
            let message = format!(
                "{} is a subfolder of the checkout of {}, and not its root",
                folder.display(),
                repo.name
            );
            let help = format!("name the root, which is {}", above.display());
            return Err(Finding::new(WRONG_CHECKOUT, message).help(help).repo(&repo.name));
        }
    }
    Ok(())
}

/// Refuses a folder that is not the root of a checkout of `repo`. `if_new` is the most that the
/// command allows. `manifest_folder` holds the manifest, and so may be the root of its only repo.
pub fn check_is_root(
    fleet: &Fleet,
    repo: &Repo,
    folder: &Folder,
    if_new: IfNew,
    manifest_folder: Option<&Path>,
) -> Result<(), Finding> {
    if identity::holds_in_place(fleet, repo, folder) == Some(true) {
        return Ok(());
    }
    let root = folder.root();
    check_is_no_subfolder(fleet, &[repo], root)?;
    let below = root.join(&repo.name);
    if !is_git_root(root)
        && identity::holds_in_place(fleet, repo, &Folder::new(&below)) == Some(true)
    {
        let message =
            format!("{} is a workspace, and not the checkout of {}", root.display(), repo.name);
        let help = format!("name the root, which is {}, or use `--workspace`", below.display());
        return Err(Finding::new(WRONG_CHECKOUT, message).help(help).repo(&repo.name));
    }
    let holds_manifest =
        fleet.repos.len() == 1 && root.canonicalize().ok().as_deref() == manifest_folder;
    let is_known = holds_manifest || named_repo(&[repo], root)?.is_some();
    let if_new = if if_new == IfNew::Accept && !is_known { IfNew::NeedsFolder } else { if_new };
    identity::check(fleet, repo, folder, &root.display().to_string(), if_new)
}

/// What `--checkout` means without a manifest. `.` is the whole repository that tracks the current
/// folder, and any other path is taken as it is.
pub fn root_without_manifest(folder: &Path) -> Result<PathBuf, Finding> {
    if folder == Path::new(".")
        && !is_git_root(folder)
        && let Some(git) = Git::around(folder)?
        && !git.run(&["ls-files"])?.is_empty()
    {
        return Ok(git.prefix().matches('/').map(|_| "..").collect());
    }
    Ok(folder.to_owned())
}
