//! A difference in words: for a terminal, or for a comment on a pull request.

use std::collections::BTreeMap;
use std::fmt::Write;

use anstyle::Style;
use indexmap::IndexMap;

use base::finding::{Finding, count, list};
use base::rules::solve::UNSOLVABLE;

use super::markdown::{block, bullets, code, escape};
use super::{Difference, file_diff};

const NO_CHANGE: &str = "The two manifests mean the same.";
/// GitHub takes 65,536 characters in a comment. The rest is room for a workflow's own words.
const MAX_COMMENT: usize = 60_000;
const MAX_SECTION: usize = 7_000;
const MOST_NAMES: usize = 40;

/// What a line is about, and what it says of that.
type Line = (String, String);

impl Difference {
    fn sections(&self) -> Vec<(&'static str, Vec<Line>)> {
        let packages = self.packages.iter().map(|change| (&*change.package, &change.changes));
        let repos = self.repos.iter().map(|change| (&*change.repo, &change.changes));
        let fleet = (!self.fleet.is_empty()).then_some(("fleet", &self.fleet));
        let affected = self.packages.iter().filter(|change| !change.affects.is_empty());
        let affected =
            affected.map(|change| (change.package.clone(), list(&change.affects, MOST_NAMES)));
        let findings = |findings: &[Finding]| {
            let line = |finding: &Finding| {
                (format!("{}[{}]", finding.severity, finding.rule.id), finding.message.clone())
            };
            findings.iter().map(line).collect()
        };
        let unsolvable = self.steps.iter().filter(|step| step.rule == UNSOLVABLE);
        let unsolvable = unsolvable
            .filter_map(|step| Some((String::new(), step.message.lines().next()?.to_owned())));
        let mut sections = vec![
            ("Packages", grouped(packages)),
            ("Affected through links", affected.collect()),
            ("Settings", grouped(fleet.into_iter().chain(repos))),
            ("CI matrix", self.matrix.iter().map(|line| (String::new(), line.clone())).collect()),
            (
                "Edits that reach no file",
                self.idle.iter().flatten().map(|line| (String::new(), line.clone())).collect(),
            ),
            ("Made unsolvable", unsolvable.collect()),
            ("Findings gained", findings(&self.gained)),
            ("Findings lost", findings(&self.lost)),
        ];
        sections.retain(|(_, lines): &(_, Vec<_>)| !lines.is_empty());
        sections
    }

    /// "3 files in 2 repos".
    pub fn extent(&self) -> String {
        format!("{} in {}", count(self.files.len(), "file"), count(self.by_repo().len(), "repo"))
    }

    /// Says what was counted, if that is not the checkouts' files.
    pub fn caveat(&self) -> &'static str {
        if self.idle.is_some() {
            ""
        } else {
            " in what `render --out` generates; `--workspace` shows what checkouts would get"
        }
    }

    fn by_repo(&self) -> BTreeMap<&str, Vec<&base::change::Change>> {
        let mut repos = BTreeMap::<_, Vec<_>>::new();
        for change in &self.files {
            repos.entry(&*change.repo).or_default().push(change);
        }
        repos
    }

    /// The meaning, without the rendered diff.
    pub fn text(&self, is_coloured: bool) -> String {
        let bold = if is_coloured { Style::new().bold() } else { Style::new() };
        let title = if is_coloured { bold.underline() } else { bold };
        let mut text = String::new();
        for (heading, lines) in self.sections() {
            _ = writeln!(text, "{title}{heading}{title:#}");
            for (subject, words) in lines {
                let colon = if subject.is_empty() { "" } else { ": " };
                _ = writeln!(text, "  {bold}{subject}{bold:#}{colon}{words}");
            }
            text.push('\n');
        }
        if text.is_empty() && self.files.is_empty() { format!("{NO_CHANGE}\n") } else { text }
    }

    /// The meaning, and as much of the rendered diff as fits in a comment.
    pub fn markdown(&self) -> String {
        let mut text = String::new();
        for (heading, lines) in self.sections() {
            let item = |(subject, words): &Line| match &**subject {
                "" => escape(words),
                _ => format!("{}: {}", code(subject), escape(words)),
            };
            let items: Vec<_> = lines.iter().map(item).collect();
            _ = writeln!(text, "### {heading}\n\n{}\n", bullets(&items, MAX_SECTION));
        }
        if self.files.is_empty() {
            return text.clone()
                + if text.is_empty() { NO_CHANGE } else { "No rendered file changes." }
                + "\n";
        }
        _ = writeln!(text, "### Rendered diff: {}{}\n", self.extent(), self.caveat());
        let mut left_out = Vec::new();
        for (repo, changes) in self.by_repo() {
            let diff: String = changes.iter().copied().map(file_diff).collect();
            let name = repo.replace('&', "&amp;").replace('<', "&lt;");
            let details = format!(
                "<details><summary>{name}: {}</summary>\n\n{}\n\n</details>\n\n",
                count(changes.len(), "file"),
                block("diff", &diff)
            );
            if text.len() + details.len() > MAX_COMMENT {
                left_out.push(code(repo));
            } else {
                text += &details;
            }
        }
        if !left_out.is_empty() {
            let repos = list(left_out, 20);
            _ = writeln!(
                text,
                "Too long for a comment: {repos}. Run `rapids-recipegen diff` to see it all."
            );
        }
        format!("{}\n", text.trim_end())
    }
}

/// One line for all the subjects that change in the same way, as every repo does at a release.
fn grouped<'a>(changes: impl Iterator<Item = (&'a str, &'a Vec<String>)>) -> Vec<Line> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (subject, changes) in changes {
        groups.entry(changes.join("; ")).or_default().push(subject);
    }
    groups.into_iter().map(|(words, subjects)| (list(subjects, MOST_NAMES), words)).collect()
}
