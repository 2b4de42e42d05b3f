//! The options that `solve` and `outdated` share: what to solve, for which cells, and from where.

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::Offset;

use base::condition::{Arch, CudaVersion, PythonVersion};
use base::finding::{Failure, Finding};
use base::requirement::Format;
use base::rules::input::USAGE;
use fleet::model::Fleet;
use solve::{Catalog, Scope, Selection, Sources};

use super::unwritten::{as_rendered, in_saved_file, in_saved_manifest, with_new_versions};
use crate::cli::checkouts::Checkouts;
use crate::cli::manifest_file::real_place;
use crate::cli::output::Report;
use crate::cli::progress::reporting;
use crate::cli::session::Session;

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
        let (catalog, changes) = as_rendered(fleet, &scope, &checkouts.unwrap_or_default())?;
        let catalog = catalog.select(&selection)?;
        let mut report = reporting(|| sources.progress.to_string(), || answer(catalog, &sources))?;
        for finding in &mut report.findings {
            *finding = in_saved_file(finding.clone(), &changes);
            if let Some((_, new)) = &widened {
                *finding = in_saved_manifest(finding.clone(), &text, new);
            }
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
        let from_here = |given: &String, is_path: bool| match std::path::absolute(given) {
            Ok(path) if is_path => path.display().to_string(),
            _ => given.clone(),
        };
        if !self.channels.is_empty() {
            sources.channels =
                self.channels.iter().map(|own| from_here(own, own.starts_with('.'))).collect();
        }
        if !self.indexes.is_empty() {
            sources.indexes =
                self.indexes.iter().map(|own| from_here(own, !own.contains("://"))).collect();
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
