//! `bump`.

use std::fmt::Write;
use std::ops::RangeInclusive;

use indexmap::IndexMap;
use serde_json::json;

use author::bump;
use author::bump::PinChange;
use author::edit::{self, Data};
use base::finding::{Failure, count, tidy};
use base::text::with_line_feeds;
use base::yaml::{self, Duplicates, Node};
use fleet::model::{Fleet, Managed};

use super::output::{Report, paint_diff};
use super::session::Session;

/// Change a pin, a name, the release, the branch, or the CUDA or Python versions in the manifest
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen bump pin numpy --floor 2.1
  rapids-recipegen bump release 26.12
  rapids-recipegen bump branch release/26.10
  rapids-recipegen bump rename pynvml nvidia-ml-py
  rapids-recipegen bump cuda --add 13.4
  rapids-recipegen bump python --add 3.15 --drop 3.11

Only the manifest changes. `render` or `pr open` then carries the change to the repos.")]
pub struct Bump {
    #[command(subcommand)]
    what: What,
}

#[derive(clap::Subcommand)]
enum What {
    /// Give a dependency a new spec, or change one clause in each spec that it has
    Pin(Pin),
    /// Move the fleet to a new release, or with --from a repo that has its own version series
    Release {
        /// The new release, such as 26.12, or a hotfix such as 26.10.01
        new: String,
        /// Move what is on this release: the fleet, repos, externals and pins [default: the fleet's]
        #[arg(long, value_name = "OLD")]
        from: Option<String>,
    },
    /// Set the branch that `{branch}` stands for under `elsewhere`
    Branch {
        /// Such as release/26.10, or main
        name: String,
    },
    /// Rename a dependency in every list. It keeps its place, its spec and its comments
    Rename { old: String, new: String },
    /// Add or drop a CUDA version. A new minor becomes its major's toolkit; `--drop 12` drops every 12.x
    Cuda(Versions),
    /// Add or drop a Python version
    Python(Versions),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
#[command(override_usage = "rapids-recipegen bump pin <NAME> [SPEC] [OPTIONS]")]
#[command(after_help = "\
Examples:
  rapids-recipegen bump pin numpy --floor 2.1     keeps each spec's cap
  rapids-recipegen bump pin numpy '>=2.1,<3'      one spec for every repo")]
struct Pin {
    /// The dependency, by its conda or its PyPI name
    name: String,
    /// A whole spec, such as '>=2.0,<3'; it replaces the pin and the repos' own
    #[arg(group = "change")]
    spec: Option<String>,
    /// Require at least this version
    #[arg(long, value_name = "V", group = "change")]
    floor: Option<String>,
    /// Require a version below this one
    #[arg(long, value_name = "V", group = "change")]
    cap: Option<String>,
    /// Remove the upper bound; with --cap, replace even a tighter one
    #[arg(long, group = "change")]
    no_cap: bool,
    /// Rule out this version; may be repeated
    #[arg(long, value_name = "V", group = "change")]
    exclude: Vec<String>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Versions {
    /// Support this version too; may be repeated
    #[arg(long, value_name = "V")]
    add: Vec<String>,
    /// Stop supporting this version; may be repeated
    #[arg(long, value_name = "V")]
    drop: Vec<String>,
}

impl Bump {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let (fleet, is_verbose) = (session.load_fleet_to_edit()?, session.is_verbose);
        let file = session.file()?;
        file.check_is_writable()?;
        let mut bump =
            bump::Bump { fleet: &fleet, data: Data::read(&file.text)?, notes: Vec::new() };
        let managed = match &self.what {
            What::Pin(Pin { name, spec, floor, cap, no_cap, exclude }) => {
                let change = PinChange {
                    spec: spec.as_deref(),
                    floor: floor.as_deref(),
                    cap: cap.as_deref(),
                    lifts_cap: *no_cap,
                    excluded: exclude,
                };
                bump.pin(name, &change).map(|()| Some(Managed::Pins))
            }
            What::Release { new, from } => {
                bump.release(new, from.as_deref()).map(|()| Some(Managed::Release))
            }
            What::Branch { name } => bump.branch(name).map(|()| None),
            What::Rename { old, new } => bump.rename(old, new).map(|()| None),
            What::Cuda(Versions { add, drop }) => {
                bump.cuda(add, drop).map(|()| Some(Managed::Cuda))
            }
            What::Python(Versions { add, drop }) => {
                bump.python(add, drop).map(|()| Some(Managed::Python))
            }
        }?;
        if let Some(what) = managed {
            bump.note_unmanaged(what);
        }
        let text = edited_text(session, &bump.data)?;
        let file = session.file()?;
        let (lines, name) = (changed_lines(&file.text, &text), file.path.display().to_string());
        let untied = edit::untied_aliases(&file.text, &text);
        file.save(text)?;
        let placed =
            bump.notes.into_iter().map(|(path, note)| match edit::position_of(&file.text, &path) {
                Some(at) => note.at(at),
                None => note,
            });
        let stored = if is_verbose { Vec::new() } else { stored_rows(&file.text) };
        let shown = shown_runs(&name, &lines, &stored);
        let changed: usize = lines.iter().map(|(_, old, new)| old.len().max(new.len())).sum();
        let summary = if changed == 0 {
            format!("{name} says this already")
        } else {
            format!("{} of {name} changed", count(changed, "line"))
        };
        let report = Report {
            text: paint_diff(shown),
            findings: tidy(placed.chain(untied).collect()),
            summary: Some(summary),
            ..Report::default()
        };
        let lines: Vec<_> = lines
            .iter()
            .map(|(line, old, new)| json!({"line": line, "old": old, "new": new}))
            .collect();
        Ok(report.with("updated", changed > 0).with("changes", lines))
    }
}

/// The manifest's text with new data, and with its stored matrix rows brought up to date. It is
/// resolved once more, so that no invalid manifest is ever written.
pub fn edited_text(session: &mut Session, data: &Data) -> Result<String, Failure> {
    let file = session.file()?;
    let text = data.written_into(&file.text)?;
    let has_new_axes = |fleet: &Fleet| {
        Fleet::parse(&file.text).is_ok_and(|old| !fleet.matrix.has_axes_of(&old.matrix))
    };
    let finished = Fleet::parse(&text).and_then(|fleet| {
        let text =
            if has_new_axes(&fleet) { fleet.matrix.stored_in(&text, false)? } else { text.clone() };
        Fleet::parse(&text).map(|_| text)
    });
    // The findings point into the text that was not written.
    finished.inspect_err(|_| file.text = text)
}

/// A run of changed lines: where it starts in the new text, the old lines and the new.
type Run = (usize, Vec<String>, Vec<String>);

/// The runs as a diff. Those among the stored rows of a matrix are one line for that matrix.
fn shown_runs(file: &str, runs: &[Run], stored: &[(String, RangeInclusive<usize>)]) -> String {
    let mut shown = String::new();
    let mut matrices = IndexMap::<_, usize>::new();
    for (line, old, new) in runs {
        // A run that removes the last rows starts on the line after them.
        let is_among =
            |rows: &RangeInclusive<_>| rows.contains(&(line - usize::from(new.is_empty())));
        if let Some((name, rows)) = stored.iter().find(|(_, rows)| is_among(rows)) {
            *matrices.entry((name, rows.start())).or_default() += old.len().max(new.len());
            continue;
        }
        _ = writeln!(shown, "@@ {file}:{line}");
        old.iter().for_each(|old| _ = writeln!(shown, "-{old}"));
        new.iter().for_each(|new| _ = writeln!(shown, "+{new}"));
    }
    for ((name, line), rows) in matrices {
        _ = writeln!(
            shown,
            "@@ {file}:{line}: {} of the matrix {name} changed",
            count(rows, "row")
        );
    }
    shown
}

/// Each matrix that stores its rows, with the lines that they take.
fn stored_rows(manifest: &str) -> Vec<(String, RangeInclusive<usize>)> {
    let Ok(parsed) = yaml::parse(manifest, Duplicates::Keep) else { return Vec::new() };
    let matrices = parsed.root.at(&["matrix", "matrices"]).map(Node::entries).unwrap_or_default();
    let lines = |(name, matrix): &(Node, Node)| {
        let (key, rows) = matrix.entry("rows")?;
        let last = rows.descendants().map(|node| node.position.line).max()?;
        Some((name.text()?.to_owned(), key.position.line..=last))
    };
    matrices.iter().filter_map(lines).collect()
}

fn changed_lines(old: &str, new: &str) -> Vec<Run> {
    let [old, new] = &[old, new].map(|text| with_line_feeds(text.to_owned()));
    let diff = similar::TextDiff::from_lines(old, new);
    let lines = |text: &str, range: std::ops::Range<usize>| {
        text.lines().skip(range.start).take(range.len()).map(str::to_owned).collect()
    };
    let changes = diff.ops().iter().filter(|op| op.tag() != similar::DiffTag::Equal);
    changes
        .map(|op| {
            (op.new_range().start + 1, lines(old, op.old_range()), lines(new, op.new_range()))
        })
        .collect()
}
