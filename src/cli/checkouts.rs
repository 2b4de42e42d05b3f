//! `--workspace` and `--checkout`: which folder holds which repo.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base::finding::{Failure, Finding, list, suggest};
use base::parallel;
use base::rules::checkout::REPO_LEFT_OUT;
use base::rules::input::{IO, USAGE};
use base::tree::Folder;
use fleet::model::{Fleet, Repo};
use formats::Layout;
use reconcile::plan::identity::IfNew;
use reconcile::plan::left_out;

use super::folders::{
    check_is_no_subfolder, check_is_root, folder_name, named_repo, root_without_manifest,
};
use super::manifest_file::real_place;
use super::session::Session;

pub type Opened<'a> = Vec<(&'a Repo, Folder)>;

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
    /// Whether to see only the files that git tracks. The commands that can do so set it.
    #[arg(skip)]
    pub only_tracked: bool,
    #[arg(skip)]
    being_listed: RefCell<Vec<Folder>>,
}

impl Checkouts {
    pub fn are_given(&self) -> bool {
        self.workspace.is_some() || self.checkout.is_some()
    }

    /// Starts to list the files of the likely checkouts, so that this is done while the manifest is read.
    pub fn start_listing(&self) {
        if self.only_tracked {
            return;
        }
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
            vec![root_without_manifest(root)?]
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
            let name = Some(key(&path)).filter(|key| !key.is_empty()).unwrap_or("repo".to_owned());
            Ok((name, as_checkout(Folder::new(path), self.only_tracked)?))
        });
        let mut found = named.collect::<Result<Vec<_>, Finding>>()?;
        let has_packaging = parallel::map(&found, parallel::cores(), |(_, folder)| {
            !Layout::read(folder).is_empty() || !left_out::packaging_files(folder).is_empty()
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
        for (name, folder) in &found {
            session.notes.extend(left_out::note(name, &left_out::packaging_files(folder)));
        }
        Ok(found)
    }

    /// Each selected repo with its folder, or `None` if neither option was given.
    pub fn open<'a>(
        &self,
        session: &mut Session,
        fleet: &'a Fleet,
    ) -> Result<Option<Opened<'a>>, Failure> {
        self.open_with(session, fleet, IfNew::Accept)
    }

    pub fn open_with<'a>(
        &self,
        session: &mut Session,
        fleet: &'a Fleet,
        if_new: IfNew,
    ) -> Result<Option<Opened<'a>>, Failure> {
        let selected = fleet.select_repos(&self.repos)?;
        let located = match (&self.workspace, &self.checkout) {
            (Some(workspace), _) => self.locate_in(workspace, selected, session)?,
            (_, Some(folder)) => vec![(self.identify(fleet, &selected, folder)?, folder.clone())],
            (None, None) => return Ok(None),
        };
        session
            .folders
            .extend(located.iter().map(|(repo, folder)| (repo.name.clone(), folder.clone())));
        let listed = self.being_listed.take().into_iter();
        let mut listed: HashMap<_, _> =
            listed.map(|folder| (folder.root().to_owned(), folder)).collect();
        let mut folder_at = |path| listed.remove(&path).unwrap_or_else(|| Folder::new(path));
        let folders: Vec<_> =
            located.into_iter().map(|(repo, path)| (repo, folder_at(path))).collect();

        let manifest_folder = real_place(&session.file()?.path).map(|(folder, _)| folder);
        let (is_workspace, only_tracked) = (self.workspace.is_some(), self.only_tracked);
        let check = |(repo, folder): (&'a Repo, Folder)| {
            let folder = as_checkout(folder, only_tracked)?;
            let check =
                |if_new| check_is_root(fleet, repo, &folder, if_new, manifest_folder.as_deref());
            match check(if_new) {
                Ok(()) => Ok((repo, Some(folder))),
                // A repo that has yet to be rendered does not hold up the rest of a workspace.
                Err(_) if is_workspace && check(IfNew::Accept).is_ok() => Ok((repo, None)),
                Err(fault) => Err(fault),
            }
        };
        let (mut opened, mut faults) = (Vec::new(), Vec::new());
        for outcome in parallel::map(folders, parallel::cores(), check) {
            match outcome {
                Ok((repo, Some(folder))) => opened.push((repo, folder)),
                Ok((repo, None)) => {
                    let message =
                        format!("{} is left out: it holds none of its packages yet", repo.name);
                    let note =
                        Finding::new(REPO_LEFT_OUT, message).help("run `render` there first");
                    session.notes.push(note.repo(&repo.name));
                }
                Err(fault) => faults.push(fault),
            }
        }
        Failure::check(faults)?;
        for (repo, folder) in &opened {
            session.notes.extend(left_out::note(&repo.name, &left_out::files(fleet, repo, folder)));
        }
        Ok(Some(opened))
    }

    /// The folder of each selected repo in a workspace.
    fn locate_in<'a>(
        &self,
        workspace: &Path,
        selected: Vec<&'a Repo>,
        session: &mut Session,
    ) -> Result<Vec<(&'a Repo, PathBuf)>, Failure> {
        let (mut located, mut faults) = (Vec::new(), Vec::new());
        for repo in selected {
            let (name, folder) = (&repo.name, workspace.join(&repo.name));
            if folder.is_dir() {
                located.push((repo, folder));
            } else if self.repos.is_empty() && repo.packages.is_empty() {
                let message =
                    format!("{name} is left out: it builds no package, and has no checkout here");
                // In such a workspace the note would come with every run.
                if !session.is_brief() {
                    session.notes.push(Finding::new(REPO_LEFT_OUT, message).repo(name));
                }
                session.absent_repos.push(name.clone());
            } else {
                let message = format!(
                    "the checkout of {name} is missing: there is no folder {}",
                    folder.display()
                );
                let help = "clone it there, or choose repos with `--repo`";
                faults.push(Finding::new(IO, message).help(help).repo(name));
            }
        }
        Failure::check(faults).map(|()| located)
    }

    /// The repo that `--checkout` is meant to be.
    fn identify<'a>(
        &self,
        fleet: &Fleet,
        candidates: &[&'a Repo],
        folder: &Path,
    ) -> Result<&'a Repo, Finding> {
        if !folder.is_dir() {
            return Err(Finding::new(IO, format!("there is no checkout at {}", folder.display()))
                .help("check the path after `--checkout`"));
        }
        if let [only] = candidates {
            return Ok(only);
        }
        if !self.repos.is_empty() {
            return Err(Finding::new(USAGE, "a checkout is one repo")
                .help("give `--repo` once, or use `--workspace`"));
        }
        if let Some(repo) = named_repo(candidates, folder)? {
            return Ok(repo);
        }
        check_is_no_subfolder(fleet, candidates, folder)?;
        let message =
            format!("neither the name nor a git remote of {} matches a repo", folder.display());
        let names = list(candidates.iter().map(|repo| &repo.name), 30);
        Err(Finding::new(USAGE, message).help(format!("say which it is with `--repo`: {names}")))
    }
}

fn as_checkout(folder: Folder, only_tracked: bool) -> Result<Folder, Finding> {
    let folder = folder.into_checkout()?;
    if only_tracked { folder.only_tracked() } else { Ok(folder) }
}
