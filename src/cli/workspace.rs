//! A workspace may lack a repo that builds no package.

use super::checkouts::Checkouts;
use super::session::Session;
use crate::finding::{Failure, Finding, Severity};
use crate::model::{Fleet, Repo};
use crate::rules::input::IO;
use crate::tree::Folder;

pub fn open<'a>(
    checkouts: &Checkouts,
    session: &mut Session,
    fleet: &'a Fleet,
) -> Result<Option<Vec<(&'a Repo, Folder)>>, Failure> {
    let Some(workspace) = checkouts.workspace.as_ref().filter(|_| checkouts.repos.is_empty())
    else {
        return checkouts.open(session, fleet);
    };
    let (absent, wanted): (Vec<_>, Vec<_>) = fleet
        .repos
        .iter()
        .partition(|repo| repo.packages.is_empty() && !workspace.join(&repo.name).is_dir());
    for repo in absent {
        let message =
            format!("{} is left out: it builds no package, and has no checkout here", repo.name);
        session.notes.push(Finding::new(IO, message).severity(Severity::Note).repo(&repo.name));
    }
    let repos = wanted.iter().map(|repo| repo.name.clone()).collect();
    Checkouts { workspace: Some(workspace.clone()), checkout: None, repos }.open(session, fleet)
}
