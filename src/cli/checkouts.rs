//! `--workspace` and `--checkout`: which folder holds which repo.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::session::Session;
use crate::checkout::Layout;
use crate::finding::{Failure, Finding, list, suggest};
use crate::git::Git;
use crate::model::{Fleet, Repo};
use crate::rules::checkout::REPO_LEFT_OUT;
use crate::rules::input::{IO, USAGE};
use crate::tree::Folder;

#[derive(clap::Args)]
pub struct Checkouts {
    /// A folder with a checkout of each repo, named after it
    #[arg(long, value_name = "DIR", conflicts_with = "checkout")]
    pub workspace: Option<PathBuf>,
    /// The root of one repo's checkout
    #[arg(long, value_name = "DIR")]
    pub checkout: Option<PathBuf>,
    /// Only this repo; may be repeated
    #[arg(long = "repo", value_name = "NAME", value_delimiter = ',')]
    pub repos: Vec<String>,
    #[arg(skip)]
    being_listed: RefCell<Vec<Folder>>,
}

impl Checkouts {
    pub fn are_given(&self) -> bool {
        self.workspace.is_some() || self.checkout.is_some()
    }

    /// Starts to list the files of the likely checkouts, so that this is done while the manifest is read.
    pub fn start_listing(&self) {
        let entries = self.workspace.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let clones = entries.map(|entry| entry.path()).filter(|path| path.join(".git").exists());
        let folders = Vec::from_iter(clones.chain(self.checkout.clone()).map(Folder::new));
        Folder::list_in_background(&folders);
        self.being_listed.replace(folders);
    }

    /// The checkouts, each with its folder's name, where there is no manifest to name them.
    pub fn discover(&self, session: &mut Session) -> Result<Vec<(String, Folder)>, Finding> {
        let Some(root) = self.workspace.as_ref().or(self.checkout.as_ref()) else {
            return Ok(Vec::new());
        };
        let entries = fs_err::read_dir(root)
            .map_err(|error| Finding::new(IO, error.to_string()).help("check the path"))?;
        let mut paths = if self.workspace.is_some() {
            entries.flatten().map(|entry| entry.path()).collect()
        } else {
            vec![root.clone()]
        };
        paths.sort();
        let is_visible = |path: &PathBuf| {
            self.checkout.is_some()
                || path.is_dir() && folder_name(path).is_some_and(|name| !name.starts_with('.'))
        };
        // The name must do as a key of a manifest.
        let key = |path: &Path| {
            folder_name(path)
                .unwrap_or_default()
                .replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "-")
                .trim_start_matches(['.', '-'])
                .to_owned()
        };
        let named = paths.into_iter().filter(is_visible).map(|path| {
            (
                Some(key(&path)).filter(|key| !key.is_empty()).unwrap_or("repo".to_owned()),
                Folder::new(path),
            )
        });
        let mut found: Vec<_> = named.collect();
        let has_packaging =
            crate::parallel::map(&found, crate::parallel::cores(), |(_, folder)| {
                !Layout::read(folder).is_empty()
            });
        let mut has_packaging = has_packaging.into_iter();
        found.retain(|_| has_packaging.next() == Some(true));
        if let Some(name) = self
            .repos
            .iter()
            .find(|name| self.workspace.is_some() && found.iter().all(|(own, _)| own != *name))
        {
            return Err(Finding::new(USAGE, format!("the workspace has no repo `{name}`"))
                .help(suggest(name, found.iter().map(|(name, _)| name.as_str()))));
        }
        found.retain(|(name, _)| {
            self.checkout.is_some() || self.repos.is_empty() || self.repos.contains(name)
        });
        if found.is_empty() {
            let finding = Finding::new(
                USAGE,
                format!("there is no conda recipe and no pyproject.toml under {}", root.display()),
            );
            return Err(finding.help(
                "give `--checkout` the root of one repo, or `--workspace` a folder of repos",
            ));
        }
        session
            .folders
            .extend(found.iter().map(|(name, folder)| (name.clone(), folder.root().to_owned())));
        Ok(found)
    }

    /// Each selected repo with its folder, or `None` if neither option was given.
    pub fn open<'a>(
        &self,
        session: &mut Session,
        fleet: &'a Fleet,
    ) -> Result<Option<Vec<(&'a Repo, Folder)>>, Failure> {
        let selected = fleet.select_repos(&self.repos)?;
        let located = match (&self.workspace, &self.checkout) {
            (Some(workspace), _) => {
                let is_optional = |repo: &&Repo| {
                    self.repos.is_empty()
                        && repo.packages.is_empty()
                        && !workspace.join(&repo.name).is_dir()
                };
                let (absent, selected): (Vec<_>, Vec<_>) =
                    selected.into_iter().partition(is_optional);
                session.notes.extend(absent.iter().map(|repo| {
                    let message = format!(
                        "{} is left out: it builds no package, and has no checkout here",
                        repo.name
                    );
                    Finding::new(REPO_LEFT_OUT, message).repo(&repo.name)
                }));
                selected.into_iter().map(|repo| (repo, workspace.join(&repo.name))).collect()
            }
            (_, Some(folder)) if !folder.is_dir() => {
                return Err(Finding::new(
                    IO,
                    format!("there is no checkout at {}", folder.display()),
                )
                .help("check the path after `--checkout`")
                .into());
            }
            (_, Some(folder)) => vec![(self.identify(&selected, folder)?, folder.clone())],
            (None, None) => return Ok(None),
        };
        let missing =
            located.iter().filter(|(_, folder)| !folder.is_dir()).map(|(repo, folder)| {
                Finding::new(
                    IO,
                    format!(
                        "the checkout of {} is missing: there is no folder {}",
                        repo.name,
                        folder.display()
                    ),
                )
                .help("clone it there, or choose repos with `--repo`")
                .repo(&repo.name)
            });
        Failure::check(missing.collect())?;
        session
            .folders
            .extend(located.iter().map(|(repo, folder)| (repo.name.clone(), folder.clone())));
        let listed = self.being_listed.take().into_iter();
        let mut listed: HashMap<_, _> =
            listed.map(|folder| (folder.root().to_owned(), folder)).collect();
        let mut folder_at = |path| listed.remove(&path).unwrap_or_else(|| Folder::new(path));
        Ok(Some(located.into_iter().map(|(repo, path)| (repo, folder_at(path))).collect()))
    }

    fn identify<'a>(&self, candidates: &[&'a Repo], folder: &Path) -> Result<&'a Repo, Finding> {
        if let [only] = candidates {
            return Ok(only);
        }
        if !self.repos.is_empty() {
            return Err(Finding::new(USAGE, "a checkout is one repo")
                .help("give `--repo` once, or use `--workspace`"));
        }
        let named = |name: &str| candidates.iter().find(|repo| repo.name == name);
        if let Some(repo) = folder_name(folder).and_then(|name| named(&name)) {
            return Ok(repo);
        }
        let remotes = remotes(folder)?;
        let by_remote = || {
            let hosted = |matches: fn(&str, &str) -> bool| {
                candidates.iter().find(|repo| {
                    remotes
                        .iter()
                        .any(|remote| matches(repo.github.as_deref().unwrap_or(&repo.name), remote))
                })
            };
            // A fork, or a repo that moved, keeps its name under another owner.
            hosted(|ours, remote| ours.eq_ignore_ascii_case(remote)).or_else(|| {
                hosted(|ours, remote| ours.rsplit('/').next() == remote.rsplit('/').next())
            })
        };
        by_remote().copied().ok_or_else(|| {
            Finding::new(
                USAGE,
                format!("neither the name nor a git remote of {} matches a repo", folder.display()),
            )
            .help(format!(
                "say which it is with `--repo`: {}",
                list(candidates.iter().map(|repo| &repo.name), 30)
            ))
        })
    }
}

/// The last part of a folder's path, even if it was given as `.`.
pub fn folder_name(folder: &Path) -> Option<String> {
    let name = |folder: &Path| Some(folder.file_name()?.to_str()?.to_owned());
    name(folder).or_else(|| name(&folder.canonicalize().ok()?))
}

/// The `owner/name` of each remote of the repository whose top is `folder`, `upstream` first.
pub fn remotes(folder: &Path) -> Result<Vec<String>, Finding> {
    if !folder.join(".git").exists() {
        return Ok(Vec::new());
    }
    Ok(Git::around(folder)?.map(|git| git.remotes()).transpose()?.unwrap_or_default())
}
