//! A campaign's rows as a table and as JSON.

use indexmap::IndexMap;
use serde::Serialize;

use base::finding::list;
use base::text::in_columns;
use campaign::{Action, Closed, Link, Opened, Outcome, Status};

use crate::cli::output::{Report, paint_diff};

const NOTHING: &str = "-";

pub fn opened(outcome: Outcome<Opened>, executed: bool) -> Report {
    let cells = |row: &Opened| {
        let wave = row.wave.map_or(NOTHING.to_owned(), |wave| wave.to_string());
        [row.repo.clone(), word(row.action), wave, link(&row.link), row.detail.clone()]
    };
    let diffs: String = outcome.rows.iter().filter_map(|row| row.diff.as_deref()).collect();
    let gap = if diffs.is_empty() { "" } else { "\n" };
    let titles = if executed { String::new() } else { titles(&outcome.rows) };
    let mut report = tabulate(outcome, ["REPO", "ACTION", "WAVE", "PULL REQUEST", "DETAIL"], cells);
    report.text = format!("{}{gap}{}{titles}", paint_diff(diffs), report.text);
    with_mode(report, executed)
}

/// Each title once, with the repos that would get it.
fn titles(rows: &[Opened]) -> String {
    let mut titles = IndexMap::<_, Vec<_>>::new();
    for row in rows.iter().filter(|row| row.action == Action::Create) {
        row.title.iter().for_each(|title| titles.entry(title).or_default().push(&row.repo));
    }
    let line = |(title, repos): (_, &Vec<_>)| match titles.len() {
        1 => format!("Title: {title}\n"),
        _ => format!("Title for {}: {title}\n", list(repos, usize::MAX)),
    };
    titles.iter().map(line).collect()
}

pub fn status(outcome: Outcome<Status>) -> Report {
    let cells = |row: &Status| {
        let obstacles = Some(list(row.obstacles(), usize::MAX)).filter(|text| !text.is_empty());
        // Only a clone could tell whether a repo without a pull request needs one.
        let proviso = if row.state == "none" { ", if it needs a change" } else { "" };
        let obstacles = obstacles.map(|text| text + proviso);
        let (checks, reviews) = (word(row.checks), word(row.reviews));
        [row.repo.clone(), word(row.state), checks, reviews, link(&row.link), word(obstacles)]
    };
    tabulate(outcome, ["REPO", "STATE", "CHECKS", "REVIEWS", "PULL REQUEST", "WAITS FOR"], cells)
}

pub fn closed(outcome: Outcome<Closed>, executed: bool) -> Report {
    let cells =
        |row: &Closed| [row.repo.clone(), word(row.action), link(&row.link), row.detail.clone()];
    with_mode(tabulate(outcome, ["REPO", "ACTION", "PULL REQUEST", "DETAIL"], cells), executed)
}

/// A value as the JSON output spells it.
fn word(value: impl Serialize) -> String {
    serde_json::to_value(value).unwrap_or_default().as_str().unwrap_or(NOTHING).to_owned()
}

fn link(link: &Link) -> String {
    word(link.url.clone().or(link.number.map(|number| format!("#{number}"))))
}

/// The summary counts the rows by their second cell.
fn tabulate<Row: Serialize, const N: usize>(
    Outcome { rows, findings }: Outcome<Row>,
    headings: [&str; N],
    cells: impl Fn(&Row) -> [String; N],
) -> Report {
    let lines: Vec<_> =
        [headings.map(str::to_owned)].into_iter().chain(rows.iter().map(cells)).collect();
    let text = in_columns(&lines).concat();
    let mut tally = IndexMap::<_, usize>::new();
    for line in &lines[1..] {
        *tally.entry(&line[1]).or_default() += 1;
    }
    let summary = list(tally.iter().map(|(word, number)| format!("{number} {word}")), usize::MAX);
    Report { text, findings, summary: Some(summary), ..Report::default() }.with("repos", rows)
}

fn with_mode(mut report: Report, executed: bool) -> Report {
    if let Some(summary) = &mut report.summary
        && !executed
    {
        summary.push_str("; this was a dry run: add `--execute` to carry it out");
    }
    report.with("executed", executed)
}
