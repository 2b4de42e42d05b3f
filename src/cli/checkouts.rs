//! `--workspace` and `--checkout`: which folder holds which repo.

use std::path::{Path, PathBuf};

use super::session::Session;
use crate::finding::{Failure, Finding, Severity, list};
use crate::model::{Fleet, Repo};
use crate::rules::input::{IO, USAGE};
use crate::tree::Folder;

#[derive(clap::Args)]
pub struct Checkouts {
    /// Work in the checkouts DIR/<repo>
    #[arg(long, value_name = "DIR", conflicts_with = "checkout")]
    pub workspace: Option<PathBuf>,
    /// Work in one checkout
    #[arg(long, value_name = "DIR")]
    pub checkout: Option<PathBuf>,
    /// Only this repo; may be repeated
    #[arg(long = "repo", value_name = "NAME", value_delimiter = ',')]
    pub repos: Vec<String>,
}

impl Checkouts {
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
                    Finding::new(IO, message).severity(Severity::Note).repo(&repo.name)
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
        Ok(Some(located.into_iter().map(|(repo, folder)| (repo, Folder::new(folder))).collect()))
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
        let by_remote = || {
            let remotes = remotes(folder);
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
        folder_name(folder).and_then(|name| named(&name)).or_else(by_remote).copied().ok_or_else(
            || {
                Finding::new(
                    USAGE,
                    format!(
                        "neither the name nor a git remote of {} matches a repo",
                        folder.display()
                    ),
                )
                .help(format!(
                    "say which it is with `--repo`: {}",
                    list(candidates.iter().map(|repo| &repo.name), 30)
                ))
            },
        )
    }
}

/// The last part of a folder's path, even if it was given as `.`.
pub fn folder_name(folder: &Path) -> Option<String> {
    let name = |folder: &Path| Some(folder.file_name()?.to_str()?.to_owned());
    name(folder).or_else(|| name(&folder.canonicalize().ok()?))
}

/// The `owner/name` of each remote of a checkout, `upstream` first.
pub fn remotes(folder: &Path) -> Vec<String> {
    if !folder.join(".git").exists() {
        return Vec::new();
    }
    let listed = std::process::Command::new("git")
        .arg("-C")
        .arg(folder)
        .args(["config", "--local", "--get-regexp", r"^remote\..*\.url$"])
        .output();
    let listed = listed
        .map(|output| String::from_utf8_lossy(&output.stdout).into_owned())
        .unwrap_or_default();
    let mut remotes: Vec<_> = listed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(_, url)| url.contains(':'))
        .collect();
    remotes.sort_by_key(|(key, _)| *key != "remote.upstream.url");
    let owner_and_name = |url: &str| {
        let mut parts = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
        let (name, owner) = (parts.next()?, parts.next()?);
        // Where a URL has no owner, that part is the host, and may hold a password.
        (!owner.contains('@')).then(|| format!("{owner}/{name}"))
    };
    remotes.into_iter().filter_map(|(_, url)| owner_and_name(url)).collect()
}
