//! The options that `solve` and `outdated` share: what to solve, for which cells, and from where.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use author::bump::Bump;
use author::edit::Data;
use base::change::{ChangeSet, Overlay};
use base::condition::{Arch, CudaVersion, PythonVersion};
use base::finding::{Failure, Finding, Place, Position};
use base::requirement::Format;
use base::rules::input::USAGE;
use base::tree::Tree;
use fleet::model::Fleet;
use fleet::render::Templates;
use reconcile::plan::{self, Options};
use solve::{Catalog, Files, Scope, Selection, Sources};

use crate::cli::checkouts::{Checkouts, Opened};
use crate::cli::manifest_file::real_place;
use crate::cli::output::Report;
use crate::cli::progress::reporting;
use crate::cli::render::plan_each;
use crate::cli::session::{Session, current_year};

#[derive(clap::Args)]
pub struct Question {
    #[command(flatten)]
    pub checkouts: Checkouts,
    /// Solve one format only
    #[arg(long, value_name = "FORMAT", value_parser = ["conda", "wheel"])]
    only: Option<String>,
    /// This Python, in the place of the manifest's; may be repeated
    #[arg(long = "python", value_name = "V", value_delimiter = ',', value_parser = python)]
    pythons: Vec<PythonVersion>,
    /// This CUDA major or version, in the place of the manifest's; may be repeated
    #[arg(long, value_name = "V", value_delimiter = ',', value_parser = cuda)]
    cuda: Vec<(u32, Option<u32>)>,
    /// This architecture only; may be repeated
    #[arg(long = "arch", value_name = "A", value_delimiter = ',', value_parser = arch)]
    arches: Vec<Arch>,
    /// See the indexes as they were at the end of this day (UTC), or at this time
    #[arg(long, value_name = "DATE", value_parser = |text: &str| moment(text, Time::MAX))]
    pub as_of: Option<Timestamp>,
    /// This conda channel, in the place of the manifest's; may be repeated
    #[arg(long = "channel", value_name = "NAME-OR-URL")]
    channels: Vec<String>,
    /// This wheel index, in the place of the manifest's; may be repeated
    #[arg(long = "index", value_name = "URL")]
    indexes: Vec<String>,
}

fn python(text: &str) -> Result<PythonVersion, &'static str> {
    let is_python_3 = |python: &PythonVersion| python.major == 3 && python.minor >= 7;
    PythonVersion::parse(text)
        .filter(is_python_3)
        .ok_or("write two numbers from 3.7 on, such as 3.15")
}

fn cuda(text: &str) -> Result<(u32, Option<u32>), &'static str> {
    let version = CudaVersion::parse(text).filter(|version| (9..100).contains(&version.major));
    let version = version.ok_or("write a major such as 13, or a version such as 13.4")?;
    Ok((version.major, text.contains('.').then_some(version.minor)))
}

fn arch(text: &str) -> Result<Arch, &'static str> {
    Arch::parse(text).ok_or("write x86_64 or aarch64")
}

/// A time, or a day at this time of day.
pub fn moment(text: &str, of_day: Time) -> Result<Timestamp, &'static str> {
    let day = || Offset::UTC.to_timestamp(text.parse::<Date>()?.to_datetime(of_day));
    text.parse()
        .or_else(|_| day())
        .map_err(|_| "write a day such as 2026-05-20, or a time such as 2026-05-20T06:00Z")
}

impl Question {
    /// Reads what there is to solve, and shows progress while `answer` works on it.
    pub fn ask(
        &self,
        session: &mut Session,
        packages: &[String],
        answer: impl FnOnce(Catalog<'_>, &Sources) -> Result<Report, Finding>,
    ) -> Result<Report, Failure> {
        let scope = self.scope()?;
        let written = session.load_fleet()?;
        let text = session.file()?.text.clone();
        let widened = with_new_versions(&written, &text, &scope)?;
        let fleet = widened.as_ref().map_or(&written, |(fleet, _)| fleet);
        let checkouts = self.checkouts.open(session, fleet)?;
        let repos = match &checkouts {
            Some(opened) => opened.iter().map(|(repo, _)| *repo).collect(),
            None => fleet.select_repos(&self.checkouts.repos)?,
        };
        let selection = Selection {
            repos: repos.iter().map(|repo| repo.name.clone()).collect(),
            packages: packages.to_vec(),
        };
        let sources = self.sources(session, fleet)?;
        let catalog =
            as_rendered(fleet, &scope, &checkouts.unwrap_or_default())?.select(&selection)?;
        let mut report = reporting(|| sources.progress.to_string(), || answer(catalog, &sources))?;
        if let Some((_, new)) = &widened {
            report.findings =
                report.findings.into_iter().map(|own| moved_back(own, &text, new)).collect();
        }
        Ok(report)
    }

    fn scope(&self) -> Result<Scope, Finding> {
        let mut scope = Scope {
            format: Format::ALL.into_iter().find(|format| Some(format.to_string()) == self.only),
            pythons: self.pythons.clone(),
            arches: self.arches.clone(),
            ..Scope::default()
        };
        for &(major, minor) in &self.cuda {
            if scope.cuda.insert(major, minor).is_some_and(|other| other != minor) {
                return Err(Finding::new(
                    USAGE,
                    format!("`--cuda` names two versions of CUDA {major}"),
                )
                .help("give one for each major, and run again for the other"));
            }
        }
        Ok(scope)
    }

    fn sources(&self, session: &mut Session, fleet: &Fleet) -> Result<Sources, Finding> {
        let mut sources = sources_of(session, fleet)?;
        // A path on the command line starts from the current folder, and not from the manifest's.
        let from_here = |given: &String| match std::path::absolute(given) {
            Ok(path)
                if given.starts_with('.') || Path::new(given).is_dir() && given.contains('/') =>
            {
                path.display().to_string()
            }
            _ => given.clone(),
        };
        if !self.channels.is_empty() {
            sources.channels = self.channels.iter().map(from_here).collect();
        }
        if !self.indexes.is_empty() {
            sources.indexes = self.indexes.iter().map(from_here).collect();
        }
        sources.as_of = self.as_of;
        Ok(sources)
    }
}

/// The channels and indexes that a manifest names.
pub fn sources_of(session: &mut Session, fleet: &Fleet) -> Result<Sources, Finding> {
    let folder = real_place(&session.file()?.path).map_or(PathBuf::new(), |(folder, _)| folder);
    Ok(Sources::new(fleet.channels.clone(), fleet.indexes.clone(), folder))
}

/// What there is to solve once `render` has run in the checkouts. Nothing is written.
pub fn as_rendered<'a>(
    fleet: &'a Fleet,
    scope: &'a Scope,
    checkouts: &Opened<'_>,
) -> Result<Catalog<'a>, Failure> {
    let templates = Templates::built_in()?;
    let options = Options::new(&templates, current_year());
    let ChangeSet { changes, .. } = plan_each(checkouts, |repo, folder| {
        let own = fleet.repo_named(&repo.name);
        own.map_or(Ok(ChangeSet::default()), |repo| plan::checkout(fleet, repo, folder, &options))
    })?;
    let mut overlays = Vec::new();
    for (repo, folder) in checkouts {
        let own: Vec<_> = changes.iter().filter(|change| change.repo == repo.name).collect();
        overlays
            .extend(fleet.repo_named(&repo.name).map(|repo| (repo, Overlay::after(folder, &own))));
    }
    let files: Vec<Files<'_>> =
        overlays.iter().map(|(repo, tree)| (*repo, tree as &dyn Tree)).collect();
    Catalog::new(fleet, scope, &files)
}

/// The fleet and its text as `bump` would leave them, if the scope has versions that it lacks.
/// Without that, a pin that is given for each CUDA major would say nothing about a new one.
fn with_new_versions(
    fleet: &Fleet,
    text: &str,
    scope: &Scope,
) -> Result<Option<(Fleet, String)>, Failure> {
    let is_new_python =
        |python: &&PythonVersion| fleet.repos.iter().all(|repo| !repo.pythons.contains(python));
    let pythons: Vec<_> =
        scope.pythons.iter().filter(is_new_python).map(ToString::to_string).collect();
    let mut toolkits = Vec::new();
    for (&major, &minor) in &scope.cuda {
        let version = CudaVersion { major, minor: minor.unwrap_or(0) };
        let is_known = fleet.repos.iter().any(|repo| {
            repo.toolkits
                .iter()
                .any(|own| own.major == major && (minor.is_none() || version <= *own))
        });
        toolkits.extend((!is_known).then(|| version.to_string()));
    }
    if pythons.is_empty() && toolkits.is_empty() {
        return Ok(None);
    }
    let mut bump = Bump { fleet, data: Data::read(text)?, notes: Vec::new() };
    if !pythons.is_empty() {
        bump.python(&pythons, &[])?;
    }
    bump.cuda(&toolkits, &[])?;
    let text = bump.data.written_into(text)?;
    Ok(Some((Fleet::parse(&text)?, text)))
}

/// A finding about the `new` text of the manifest, moved to the line that it has in the `old`.
fn moved_back(finding: Finding, old: &str, new: &str) -> Finding {
    let diff = similar::TextDiff::from_lines(old, new);
    let moved = |at: Position| {
        let index = at.line.saturating_sub(1);
        let Some(op) = diff.ops().iter().find(|op| op.new_range().contains(&index)) else {
            return at;
        };
        let (was, offset) = (op.old_range(), index - op.new_range().start);
        if op.tag() == similar::DiffTag::Equal {
            return Position { line: was.start + offset + 1, ..at };
        }
        let line = (was.start + offset + 1).min(was.end).max(1);
        let text = old.lines().nth(line - 1).unwrap_or_default();
        Position { line, column: text.len() - text.trim_start().len() + 1, width: 1 }
    };
    match (&finding.place, finding.origin) {
        (Place::Manifest(at), _) => finding.clone().at(moved(*at)),
        (_, origin) => finding.origin(origin.map(moved)),
    }
}
