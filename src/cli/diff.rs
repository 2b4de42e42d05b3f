//! `diff`.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::output::{Report, finding_json, paint_diff, stdout_has_colour};
use super::session::{ManifestFile, Session, current_year};
use crate::diff::{Difference, file_diff};
use crate::finding::{Failure, Finding};
use crate::model::Fleet;
use crate::plan::Options;
use crate::render::Templates;
use crate::rules::campaign::GIT;
use crate::rules::input::{IO, USAGE};
use crate::tree::{decode, read_text};

/// Say what a change to the manifest means, and show its effect on the rendered files
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen diff --since HEAD                      the edits not yet committed
  rapids-recipegen diff --since origin/main --markdown    a comment for a pull request
  rapids-recipegen diff old.yaml")]
pub struct Diff {
    /// The older manifest
    #[arg(required_unless_present = "since", conflicts_with = "since")]
    old_manifest: Option<PathBuf>,
    /// Compare with the manifest at this git revision
    #[arg(long, value_name = "REV")]
    since: Option<String>,
    /// Print Markdown that fits in a comment on a pull request
    #[arg(long)]
    markdown: bool,
}

impl Diff {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let new = session.load_fleet()?;
        let old_file = match &self.since {
            Some(revision) => at_revision(&session.manifest_path()?, revision)?,
            None => self.old_manifest.as_deref().map(from_disk).transpose()?,
        };
        // While the old manifest is the session's, findings point into it.
        let new_file = std::mem::replace(&mut session.manifest, old_file);
        let old = session.manifest.as_ref().map(|file| Fleet::parse(&file.text));
        let old = old.transpose()?.unwrap_or_default();
        let old_file = std::mem::replace(&mut session.manifest, new_file);

        let templates = Templates::built_in()?;
        let options = Options {
            templates: &templates,
            only: &[],
            cuda: None,
            adopt: false,
            year: current_year(),
        };
        let difference = Difference::new(&old, &new, &options)?;
        let gained = described(session, &difference.gained);
        session.manifest = old_file;
        let lost = described(session, &difference.lost);
        Ok(self.report(&difference).with("findings_gained", gained).with("findings_lost", lost))
    }

    fn report(&self, difference: &Difference) -> Report {
        let diffs: Vec<_> = difference.files.iter().map(file_diff).collect();
        let files = difference.files.iter().zip(&diffs).map(|(change, diff)| {
            json!({"repo": change.repo, "path": change.path, "action": change.action(), "diff": diff})
        });
        let mut report = Report::default()
            .with("packages", &difference.packages)
            .with("repos", &difference.repos)
            .with("fleet", &difference.fleet)
            .with("matrix", &difference.matrix)
            .with("changes", files.collect::<Vec<_>>());
        report.summary =
            (!diffs.is_empty()).then(|| format!("{} would change", difference.extent()));
        if self.markdown {
            let text = difference.markdown();
            return Report { text: text.clone(), ..report }.with("markdown", text);
        }
        Report {
            text: difference.text(stdout_has_colour()) + &paint_diff(diffs.concat()),
            ..report
        }
    }
}

fn described(session: &Session, findings: &[Finding]) -> Vec<Value> {
    findings.iter().map(|finding| finding_json(session, finding)).collect()
}

fn from_disk(path: &Path) -> Result<ManifestFile, Finding> {
    let shown = path.display().to_string();
    let text = read_text(path, &shown)?.ok_or_else(|| {
        Finding::new(IO, "there is no such manifest")
            .help("check the path; a git revision goes after `--since`")
            .in_file(&shown, None)
    })?;
    Ok(ManifestFile { path: path.to_owned(), text })
}

/// The manifest as it was at `revision`, or `None` if it did not exist yet.
fn at_revision(manifest: &Path, revision: &str) -> Result<Option<ManifestFile>, Finding> {
    // git holds a symlink as the name of its target.
    let real =
        fs_err::canonicalize(manifest).map_err(|error| Finding::new(IO, error.to_string()))?;
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.current_dir(real.parent().unwrap_or(&real)).arg("--literal-pathspecs");
        let output = command.args(arguments).output().map_err(|error| error.to_string())?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.lines().next().unwrap_or_default().to_owned();
        if output.status.success() { Ok(output.stdout) } else { Err(complaint) }
    };
    let unreadable = |cause: String| {
        Finding::new(GIT, format!("git cannot read the manifest at `{revision}`: {cause}"))
            .help("`--since` needs git, and a manifest in a repository; or name an older file")
    };
    let wanted = format!("{revision}^{{commit}}");
    let commit = match git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &wanted]) {
        Ok(commit) => String::from_utf8_lossy(&commit).trim().to_owned(),
        Err(cause) if !cause.is_empty() => return Err(unreadable(cause)),
        Err(_) => {
            return Err(Finding::new(
                USAGE,
                format!("the manifest's repository has no revision `{revision}`"),
            )
            .help("check the name; in a shallow clone, fetch the revision first"));
        }
    };
    if git(&["ls-tree", &commit, "--", &name]).map_err(unreadable)?.is_empty() {
        return Ok(None);
    }
    let bytes = git(&["cat-file", "blob", &format!("{commit}:./{name}")]).map_err(unreadable)?;
    let shown = format!("{revision}:{name}");
    Ok(Some(ManifestFile { text: decode(bytes, &shown)?, path: shown.into() }))
}
