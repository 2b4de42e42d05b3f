//! `pr open --solve`: a pull request that makes something unsolvable gets a step, and so is a draft.

use base::finding::{Failure, Finding, Severity};
use base::tree::Folder;
use fleet::model::Repo;

use crate::request::{Changed, Solve, Work};

/// The clones are solved together, since one repo's new cap may clash with another's floor.
pub fn add_steps(solve: &Solve<'_>, mut works: Vec<(&Repo, &mut Work<'_>)>) -> Result<(), Failure> {
    let mut trees = Vec::new();
    for (repo, Work { workdir, prepared, .. }) in &works {
        trees.push((*repo, workdir.files_at(&prepared.base)?, Folder::new(&workdir.folder)));
    }
    let clones: Vec<_> =
        trees.iter().map(|(repo, before, after)| Changed { repo, before, after }).collect();
    for (name, finding) in solve(&clones)? {
        let has_part = |(repo, work): &&mut (&Repo, &mut Work<'_>)| {
            repo.name == name && work.prepared.needs_pull()
        };
        if let Some((_, work)) = works.iter_mut().find(has_part) {
            work.prepared.steps.push(as_step(&name, &finding));
        }
    }
    Ok(())
}

/// On one line and without the solver's own words. A place in another repo is named as such.
fn as_step(repo: &str, finding: &Finding) -> Finding {
    let lines: Vec<_> = finding.message.lines().filter(|line| !line.starts_with('>')).collect();
    let message = format!("after this change, {}", lines.join("; "));
    let step = match &finding.repo {
        Some(other) if other != repo => {
            let step = Finding::new(finding.rule, format!("{message}; the spec is in {other}"));
            finding.help.iter().fold(step, |step, help| step.help(help)).repo(repo)
        }
        _ => finding.clone().with_message(message),
    };
    step.severity(Severity::Warning)
}
