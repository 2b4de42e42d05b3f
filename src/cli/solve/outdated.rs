//! `outdated`.

use std::collections::BTreeSet;
use std::collections::HashSet;
use std::fmt::Write;

use jiff::Timestamp;
use jiff::civil::Time;

use base::finding::{Failure, Finding, count, list};
use base::rules::input::USAGE;
use solve::{HeldBack, Released};

use super::question::{Question, moment};
use crate::cli::output::Report;
use crate::cli::session::Session;

/// List the caps and exclusions that hold back a newer release, or the releases since a day
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  rapids-recipegen outdated                      each cap, and whether lifting it would solve
  rapids-recipegen outdated numba pyarrow
  rapids-recipegen outdated --since 2026-05-20   what has changed since the last good nightly")]
pub struct Outdated {
    /// Only these dependencies [default: all]
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// List the releases that have entered the solutions since the start of this day (UTC), or this time
    #[arg(long, value_name = "DATE", value_parser = |text: &str| moment(text, Time::MIN))]
    since: Option<Timestamp>,
    #[command(flatten)]
    question: Question,
}

impl Outdated {
    pub fn run(self, session: &mut Session) -> Result<Report, Failure> {
        let end = self.question.as_of.unwrap_or_else(Timestamp::now);
        if self.since.is_some_and(|since| since > end) {
            let finding = Finding::new(USAGE, "`--since` is later than `--as-of`, or than now");
            return Err(finding.help("give the day of the last good build").into());
        }
        self.question.ask(session, &[], |catalog, sources| {
            let Some(since) = self.since else {
                let has_checkouts = self.question.checkouts.are_given();
                let catalog = if has_checkouts { catalog } else { catalog.with_other_specs() };
                let report = held_back_report(&solve::held_back(&catalog, sources, &self.names)?);
                return Ok(Report { findings: catalog.left_out(), ..report });
            };
            let (released, note) = solve::released(&catalog, sources, since, &self.names)?;
            let findings = catalog.left_out().into_iter().chain(note).collect();
            Ok(Report { findings, ..released_report(&released) })
        })
    }
}

fn users(names: &BTreeSet<String>) -> String {
    if names.is_empty() { String::new() } else { format!(", in {}", list(names, 3)) }
}

fn held_back_report(held: &[HeldBack]) -> Report {
    let mut text = String::new();
    for one in held {
        let HeldBack { name, format, spec, newest, .. } = one;
        _ = writeln!(text, "{name} {spec} ({format}) holds back {newest}{}", users(&one.used_by));
        let verdict = match list(one.blocked_by.iter().map(|ask| format!("`{ask}`")), 4) {
            _ if one.solves => "lifting it would solve".to_owned(),
            others if others.is_empty() => {
                format!("lifting it is not enough, since {newest} cannot be installed")
            }
            others => format!("lifting it is not enough, since {newest} conflicts with {others}"),
        };
        let how = one.command.as_deref().unwrap_or("change the pin for that CUDA major");
        _ = writeln!(text, "  {verdict}: {how}");
    }
    let liftable = held.iter().filter(|own| own.solves).count();
    let summary = match held.len() {
        0 => "no spec holds back a release".to_owned(),
        all => format!("{} held back; {liftable} would solve if lifted", count(all, "release")),
    };
    Report { text, summary: Some(summary), ..Report::default() }.with("held_back", held)
}

fn released_report(released: &[Released]) -> Report {
    let mut text = String::new();
    for Released { name, format, old, new, used_by } in released {
        let change = old.as_ref().map_or(format!("{new}, new"), |old| format!("{old} → {new}"));
        _ = writeln!(text, "{name} {change} ({format}){}", users(used_by));
    }
    let distinct: HashSet<_> = released.iter().map(|one| (&one.name, &one.new)).collect();
    let summary = format!("{} entered the solutions", count(distinct.len(), "release"));
    Report { text, summary: Some(summary), ..Report::default() }.with("released", released)
}
