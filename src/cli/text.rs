//! Findings as text: what needs a person comes first, and what has one cause is said once.

use std::cmp::Reverse;
use std::collections::HashSet;

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use indexmap::IndexMap;

use base::credentials::redact;
use base::finding::{Finding, Place, Position, Severity, count};
use base::text::BOM;

use super::session::Session;

/// Longer manifest lines are not quoted in a message.
const MAX_QUOTED_BYTES: usize = 2000;
/// This many findings with the same rule and help share one heading.
const LEAST_IN_GROUP: usize = 3;
/// More changed files than this, or more differences that `render` mends, are counted by repo.
pub const MOST_LISTED: usize = 10;

pub struct Writer<'a> {
    session: &'a Session,
    renderer: Renderer,
    manifest_lines: Vec<&'a str>,
}

impl<'a> Writer<'a> {
    pub fn new(session: &'a Session, is_coloured: bool) -> Self {
        let texts = session.manifest.iter().map(|file| file.text.trim_start_matches(BOM));
        Self {
            session,
            renderer: if is_coloured { Renderer::styled() } else { Renderer::plain() },
            manifest_lines: texts.flat_map(str::lines).collect(),
        }
    }

    pub fn findings(&self, findings: &[Finding]) -> String {
        let mut findings = Vec::from_iter(findings);
        findings.sort_by_key(|finding| Reverse((finding.needs_person(), finding.severity)));
        if self.session.is_verbose {
            return findings.into_iter().map(|finding| self.in_full(finding)).collect();
        }
        let counts_drift =
            findings.iter().filter(|finding| finding.is_mendable).count() > MOST_LISTED;
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (index, finding) in findings.into_iter().enumerate() {
            let cause = match finding {
                _ if finding.is_mendable && counts_drift => Cause::Drift,
                _ if finding.message.contains('\n') => Cause::Own(index),
                _ => Cause::Shared(finding.rule.id, finding.help.as_deref()),
            };
            groups.entry((finding.severity, cause)).or_default().push(finding);
        }
        let write = |((_, cause), group): ((_, Cause<'_>), Vec<&Finding>)| match cause {
            Cause::Drift => self.drift(&group),
            _ if group.len() >= LEAST_IN_GROUP => self.alike(group),
            _ => group.into_iter().map(|finding| self.in_full(finding)).collect(),
        };
        // A long list would bury the single findings that come after it.
        groups.sort_by_key(|(severity, _), group| {
            (Reverse((group[0].needs_person(), *severity)), group.len() > MOST_LISTED)
        });
        groups.into_iter().map(write).collect()
    }

    fn message(&self, finding: &Finding) -> String {
        self.session.citing(&finding.message, finding.origin)
    }

    /// The message without the name of its own file, if it starts with that.
    fn gist(&self, finding: &Finding) -> String {
        let message = self.message(finding);
        match &finding.place {
            Place::File { path, .. } => {
                let rest = message.strip_prefix(path).filter(|rest| rest.starts_with(' '));
                rest.unwrap_or(&message).to_owned()
            }
            _ => message,
        }
    }

    fn place(&self, finding: &Finding) -> Option<String> {
        match self.session.locate(finding) {
            (Some(file), Some(line)) => Some(format!("{file}:{line}")),
            (file, _) => file,
        }
    }

    fn in_full(&self, finding: &Finding) -> String {
        let title = level(finding).primary_title(self.message(finding)).id(finding.rule.id);
        let group = Group::with_title(title);
        let is_worth_quoting = finding.severity > Severity::Note || self.session.is_verbose;
        let quoted = match finding.place {
            Place::Manifest(at) if is_worth_quoting => self
                .manifest_lines
                .get(at.line.wrapping_sub(1))
                .filter(|line| {
                    (1..MAX_QUOTED_BYTES).contains(&line.len()) && redact(line) == **line
                })
                .map(|line| (at, *line)),
            _ => None,
        };
        let group = match (self.session.locate(finding), quoted) {
            ((Some(file), _), Some((at, line))) => group.element(
                Snippet::source(line)
                    .line_start(at.line)
                    .path(file)
                    .annotation(AnnotationKind::Primary.span(bytes_of(line, at))),
            ),
            ((Some(file), Some(line)), None) => group.element(Origin::path(file).line(line)),
            ((Some(file), None), None) => group.element(Origin::path(file)),
            ((None, _), _) => group,
        };
        let help = finding.help.iter().map(|help| Level::HELP.message(help));
        format!("{}\n\n", self.renderer.render(&[group.elements(help)]))
    }

    /// One line for each finding, between the rule and the help that they share.
    fn alike(&self, mut group: Vec<&Finding>) -> String {
        // Those that one line of the manifest causes stand together.
        group.sort_by_key(|finding| finding.origin);
        let first = group[0];
        let places: Option<Vec<_>> = group.iter().map(|finding| self.place(finding)).collect();
        let (title, lines) = match places {
            Some(places) if group.iter().all(|other| self.gist(other) == self.gist(first)) => {
                let gist = self.gist(first);
                (
                    if gist.starts_with(' ') { format!("each of these files{gist}") } else { gist },
                    places,
                )
            }
            _ => {
                let lines = group.iter().map(|finding| self.on_one_line(finding)).collect();
                (format!("{} alike", count(group.len(), &first.severity.to_string())), lines)
            }
        };
        self.listing(first, title, &lines, first.help.as_deref())
    }

    /// One line for each repo, with its first difference as an example.
    fn drift(&self, group: &[&Finding]) -> String {
        let mut repos = IndexMap::<_, Vec<_>>::new();
        for finding in group {
            repos.entry(finding.repo.as_deref().unwrap_or_default()).or_default().push(*finding);
        }
        let line = |(repo, findings): (&&str, &Vec<&Finding>)| {
            let files = findings.iter().map(|finding| self.session.locate(finding).0);
            let files = count(files.collect::<HashSet<_>>().len(), "file");
            format!("{repo}: {files}, such as {}", self.on_one_line(findings[0]))
        };
        let title = format!("`render` would change {}", count(repos.len(), "repo"));
        let help = "run `rapids-recipegen render` to keep what the manifest says, or \
                    `rapids-recipegen sync` to keep what the files say; `--verbose` lists each difference";
        let lines: Vec<_> = repos.iter().map(line).collect();
        self.listing(group[0], title, &lines, Some(help))
    }

    fn on_one_line(&self, finding: &Finding) -> String {
        let message = self.gist(finding).replacen('\n', ": ", 1);
        let message = message.lines().next().unwrap_or_default().trim_start();
        match self.place(finding) {
            Some(place) => format!("{place}: {message}"),
            None => message.to_owned(),
        }
    }

    fn listing(
        &self,
        model: &Finding,
        title: String,
        lines: &[String],
        help: Option<&str>,
    ) -> String {
        let title = level(model).primary_title(title).id(model.rule.id);
        let mut text = self.renderer.render(&[Group::with_title(title)]);
        // The renderer does the same for all that it is given: a file's text must not steer the terminal.
        let harmless = |line: &str| line.replace(char::is_control, "\u{fffd}");
        text.extend(lines.iter().map(|line| format!("\n  {}", harmless(line))));
        text.extend(help.map(|help| format!("\n = help: {}", harmless(help))));
        text + "\n\n"
    }
}

/// What the findings of one group have in common.
#[derive(PartialEq, Eq, Hash)]
enum Cause<'a> {
    /// One `render` mends them all.
    Drift,
    /// A rule and a help.
    Shared(&'a str, Option<&'a str>),
    /// A finding of several lines stands alone. This is its index.
    Own(usize),
}

fn level(finding: &Finding) -> Level<'static> {
    match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    }
}

fn bytes_of(line: &str, at: Position) -> std::ops::Range<usize> {
    let offset = |column: usize| {
        line.char_indices().nth(column.saturating_sub(1)).map_or(line.len(), |(offset, _)| offset)
    };
    offset(at.column)..offset(at.column + at.width.max(1))
}
