//! The body of a pull request. The tool owns one marked section of it, and people own the rest.

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::json;

use base::change::Change;
use base::finding::{Finding, Place, list};
use base::rules::input::USAGE;
use reconcile::diff::markdown::{bullets, code, escape};
use reconcile::purpose::{Purpose, Stakes};

const COMMENT: &str = "<!-- rapids-recipegen";
const BEGIN: &str = "<!-- rapids-recipegen begin -->";
const END: &str = "<!-- rapids-recipegen end ";
const ENDED: &str = "<!-- rapids-recipegen: campaign ended -->";
const UNDONE_HEADING: &str =
    "These changes take back this repo's own edits. To keep the edits, run `sync` on the manifest:";
const STEPS_HEADING: &str = "Steps left to a person:";
/// For a change that the tool cannot put into words.
pub const DEFAULT_TITLE: &str = "Update packaging to match the fleet manifest";
const DEFAULT_REASON: &str = "Brings this repo's packaging in line with the fleet manifest.";

// In bytes. Together they keep a section well below GitHub's limit of 65,536 characters.
const MAX_REASON: usize = 10_000;
const MAX_LIST: usize = 6_000;
const MAX_STEPS: usize = 24_000;
/// In characters. GitHub's limit is 256, and a draft on Gitea needs room for its prefix.
const MAX_TITLE: usize = 250;
const MAX_RECORDED_STEPS: usize = 200;
const MAX_RECORDED_REPOS: usize = 50;
/// The most packages, and the most files, that are named for one edit.
const MOST_NAMED: usize = 12;
/// In characters: what git's tools show of a commit's subject.
const TITLE_WIDTH: usize = 72;

/// The values of `--title`, `--body` and `--issue`.
pub struct Wording<'a> {
    pub title: Option<&'a str>,
    /// Markdown.
    pub reason: Option<&'a str>,
    pub issue: Option<&'a str>,
}

/// What a later run needs to know of an earlier one, hidden at the end of the section.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The packages that change. `None` if there are too many to list.
    pub packages: Option<Vec<String>>,
    /// The labels that the tool has set. If a person removes one, it is not set again.
    pub labels: Vec<String>,
    /// The repos to wait for that have no pull request, only steps left to a person. `pr status`
    /// makes no clone, so it could not find them itself.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits_for_steps: Vec<String>,
    /// A checksum of each listed step, to tell a new step from one that people have seen.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    steps: Vec<u32>,
    /// What decides which repos it waits for. `None` if the tool cannot judge the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stakes: Option<Stakes>,
    /// A checksum of the last title that the tool worded. Such a title follows the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<u32>,
}

pub struct Section<'a> {
    pub wording: &'a Wording<'a>,
    pub purpose: &'a Purpose,
    pub changes: &'a [Change],
    /// The further files that the `--run` commands changed.
    pub run_files: &'a [String],
    /// The further files that the `after` commands changed.
    pub regenerated_files: &'a [String],
    /// Markdown for each pull request that must merge first.
    pub after: Vec<String>,
    /// The repos that must merge together with this one.
    pub with: Vec<&'a str>,
    pub steps: &'a [Finding],
    pub record: Record,
}

impl Wording<'_> {
    pub fn check(&self) -> Result<(), Finding> {
        let refuse = |message: String| Err(Finding::new(USAGE, message));
        let title = self.given_title().unwrap_or(DEFAULT_TITLE);
        if title.is_empty() || title.contains(char::is_control) || title.chars().count() > MAX_TITLE
        {
            return refuse(format!("`--title` must be one line of 1 to {MAX_TITLE} characters"));
        }
        if self.reason.is_some_and(|text| text.len() > MAX_REASON || text.contains(COMMENT)) {
            return refuse(format!(
                "`--body` must be at most {MAX_REASON} bytes, and must not contain `{COMMENT}`"
            ));
        }
        let is_reference = |issue: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "/:#._-%?=&".contains(c);
            let is_short = issue
                .split_once('#')
                .is_some_and(|(repo, number)| repo.contains('/') && number.parse::<u64>().is_ok());
            let is_url = issue.starts_with("https://") || issue.starts_with("http://");
            issue.len() < 1000 && issue.chars().all(is_plain) && (is_short || is_url)
        };
        if !self.issue.is_none_or(is_reference) {
            return refuse("`--issue` must be a URL or OWNER/NAME#NUMBER".to_owned());
        }
        Ok(())
    }

    pub(crate) fn given_title(&self) -> Option<&str> {
        self.title.map(str::trim)
    }
}

impl Record {
    pub fn new(
        packages: Vec<String>,
        labels: Vec<String>,
        mut waits_for_steps: Vec<String>,
        steps: &[Finding],
    ) -> Self {
        waits_for_steps.truncate(MAX_RECORDED_REPOS);
        let fits = packages.iter().map(|key| key.len() + 3).sum::<usize>() < MAX_LIST;
        let steps = checksums(steps);
        Self {
            packages: fits.then_some(packages),
            labels,
            waits_for_steps,
            steps,
            ..Self::default()
        }
    }

    pub fn with_stakes(self, stakes: Option<&Stakes>) -> Self {
        let fits = |stakes: &&Stakes| json!(stakes).to_string().len() < MAX_LIST / 2;
        Self { stakes: stakes.filter(fits).cloned(), ..self }
    }

    /// `own` is the title if the tool has worded it. Otherwise the `earlier` record's checksum stays,
    /// so that a new title does not change the body.
    pub fn with_title(self, own: Option<&str>, earlier: Option<Self>) -> Self {
        let earlier = earlier.and_then(|record| record.title);
        Self { title: own.map(|title| checksum(&[title])).or(earlier), ..self }
    }

    pub fn is_own_title(&self, title: &str) -> bool {
        self.title == Some(checksum(&[title]))
    }

    pub fn read(body: &str) -> Option<Self> {
        let last = body[locate(body)?].lines().last()?;
        serde_json::from_str(last.strip_prefix(END)?.strip_suffix("-->")?).ok()
    }
}

impl Section<'_> {
    pub fn markdown(&self) -> String {
        let reason = match self.wording.reason {
            Some(reason) => reason.trim().replace("\r\n", "\n"),
            None => match self.purpose.sentence(self.changes, MAX_LIST / 4) {
                Some(sentence) => format!("{}, as the fleet manifest asks.", escape(&sentence)),
                None => DEFAULT_REASON.to_owned(),
            },
        };
        let mut paragraphs = vec![format!("{BEGIN}\n{reason}")];
        paragraphs.extend(self.wording.issue.map(|issue| format!("Part of {issue}")));

        let mut add = |heading: &str, items: Vec<String>, budget| {
            let items = Vec::from_iter(IndexSet::<_>::from_iter(items));
            if !items.is_empty() {
                paragraphs.push(format!("{heading}\n\n{}", bullets(&items, budget)));
            }
        };
        add("Changes:", self.edits(), MAX_LIST);
        add(UNDONE_HEADING, self.undone(), MAX_LIST / 2);
        add("Merge these first:", self.after.clone(), MAX_LIST);
        let with = self.with.iter().map(|repo| escape(repo)).collect();
        add("These repos and this one link each other, so merge together:", with, MAX_LIST);
        add(STEPS_HEADING, self.steps.iter().map(step).collect(), MAX_STEPS);

        // With `>` escaped, nothing in the record can close the comment.
        let record = serde_json::to_string(&self.record).unwrap_or_default();
        paragraphs.push(format!("{END}{} -->", record.replace('>', "\\u003e")));
        paragraphs.join("\n\n")
    }

    /// A bullet for each file in which the repo's own edits are taken back.
    fn undone(&self) -> Vec<String> {
        let bullet = |change: &Change| {
            let reasons = change.reasons.iter().filter(|reason| reason.undoes_own_edit);
            let messages: IndexSet<_> = reasons.map(|reason| escape(&reason.message)).collect();
            let first = messages.first()?;
            let rest = (messages.len() > 1).then(|| format!(" (and {} more)", messages.len() - 1));
            Some(format!("{}: {first}{}", code(&change.path), rest.unwrap_or_default()))
        };
        self.changes.iter().filter_map(bullet).collect()
    }

    /// A bullet for each kind of edit, with the packages that it is for and the files that get it.
    fn edits(&self) -> Vec<String> {
        // By the phrase, and whether it is that of a file which is written whole.
        let mut edits = IndexMap::<(String, bool), (IndexSet<&String>, IndexSet<&String>)>::new();
        for change in self.changes {
            let patches =
                change.edits.iter().map(|edit| (edit.phrase.clone(), edit.package.as_slice()));
            let is_whole = change.edits.is_empty();
            let whole = is_whole.then(|| (format!("{}d", change.action()), &change.packages[..]));
            for (phrase, packages) in patches.chain(whole) {
                let (all_packages, files) = edits.entry((phrase, is_whole)).or_default();
                all_packages.extend(packages);
                files.insert(&change.path);
            }
        }
        let others =
            [("changed by a command", self.run_files), ("regenerated", self.regenerated_files)];
        for (phrase, files) in others.into_iter().filter(|(_, files)| !files.is_empty()) {
            edits.entry((phrase.to_owned(), true)).or_default().1.extend(files);
        }
        let mut bullets = Vec::new();
        for ((phrase, is_whole), (packages, files)) in edits {
            let what = match list(packages, MOST_NAMED) {
                packages if packages.is_empty() => phrase,
                packages if is_whole => format!("{phrase} for {packages}"),
                packages => format!("{packages}: {phrase}"),
            };
            let files = list(files.into_iter().map(|path| code(path)), MOST_NAMED);
            bullets.push(format!("{files}: {}", escape(&what)));
        }
        bullets
    }
}

/// The title of a pull request for which none is given.
pub fn own_title(purpose: &Purpose, changes: &[Change]) -> String {
    let sentence = |width| purpose.sentence(changes, width);
    sentence(TITLE_WIDTH).or_else(|| sentence(TITLE_WIDTH * 2)).unwrap_or(DEFAULT_TITLE.to_owned())
}

fn step(finding: &Finding) -> String {
    let place = match &finding.place {
        Place::File { path, line: Some(line) } => format!("{}: ", code(&format!("{path}:{line}"))),
        Place::File { path, line: None } => format!("{}: ", code(path)),
        _ => String::new(),
    };
    let help = finding.help.as_ref().map(|help| format!("; {}", escape(help))).unwrap_or_default();
    format!("{place}{}{help}", escape(&finding.message))
}

/// Line numbers are left out, because they move as the base does.
fn checksums(steps: &[Finding]) -> Vec<u32> {
    let of_step = |step: &Finding| match &step.place {
        Place::File { path, .. } => checksum(&[path, &step.message]),
        _ => checksum(&[&step.message]),
    };
    steps.iter().take(MAX_RECORDED_STEPS).map(of_step).collect()
}

fn checksum(texts: &[&str]) -> u32 {
    let mut crc = flate2::Crc::new();
    texts.iter().for_each(|text| crc.update(text.as_bytes()));
    crc.sum()
}

/// Whether `steps` has one that `body` does not list yet. `None` if the body has lost its section.
pub fn has_new_step(body: &str, steps: &[Finding]) -> Option<bool> {
    let recorded = Record::read(body)?.steps;
    if !recorded.is_empty() {
        return Some(checksums(steps).iter().any(|step| !recorded.contains(step)));
    }
    // Older versions recorded no steps and worded them differently, so only their number tells.
    let lines = body[locate(body)?].lines().skip_while(|line| *line != STEPS_HEADING);
    let listed = lines.filter_map(|line| line.strip_prefix("- ")).map(|item| {
        let rest = item.strip_prefix("and ").and_then(|rest| rest.strip_suffix(" more"));
        rest.and_then(|number| number.parse().ok()).unwrap_or(1)
    });
    Some(steps.len() > listed.fold(0, usize::saturating_add))
}

/// Finds the tool's section. A marker must start its line, so quoted text cannot imitate one.
fn locate(body: &str) -> Option<Range<usize>> {
    let (mut offset, mut start) = (0, None);
    for line in body.split_inclusive('\n') {
        let text = line.trim_end();
        match start {
            _ if text == BEGIN => start = Some(offset),
            Some(start) if text.starts_with(END) => return Some(start..offset + text.len()),
            _ => {}
        }
        offset += line.len();
    }
    None
}

/// `body` with its section replaced, or `None` if it has this one already.
pub fn with_section(body: &str, section: &str) -> Option<String> {
    match locate(body) {
        // An edit in a browser turns every line end into CRLF.
        Some(range) if body[range.clone()].replace("\r\n", "\n") == section => None,
        Some(range) => Some(format!("{}{section}{}", &body[..range.start], &body[range.end..])),
        None => Some(format!("{body}\n\n{section}").trim_start().to_owned()),
    }
}

/// Marks `body` as closed by `pr close`. Without the mark, a later campaign on the same branch
/// would conclude that a person had declined the change.
pub fn ended(body: &str) -> String {
    if is_ended(body) { body.to_owned() } else { format!("{body}\n\n{ENDED}") }
}

pub fn is_ended(body: &str) -> bool {
    body.lines().any(|line| line.trim_end() == ENDED)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn section(steps: &[Finding]) -> String {
        Section {
            wording: &Wording { title: None, reason: Some(&"r".repeat(MAX_REASON)), issue: None },
            purpose: &Purpose::default(),
            changes: &[],
            run_files: &vec!["some/file".repeat(9); 5000],
            regenerated_files: &vec!["some/file".repeat(9); 5000],
            after: (0..5000).map(|number| format!("org/repo#{number}")).collect(),
            with: vec!["repo"; 5000],
            steps,
            record: Record::new(
                vec!["libx".to_owned()],
                vec!["a --> b".to_owned()],
                vec!["a-repo-with-a-long-name".to_owned(); 5000],
                steps,
            ),
        }
        .markdown()
    }

    #[test]
    fn the_largest_section_fits_on_github() {
        let step = |number| Finding::new(USAGE, format!("{number}{}", "*".repeat(300)));
        let steps = Vec::from_iter((0..5000).map(step));
        assert!(section(&steps).len() < 60_000);
    }

    #[test]
    fn a_step_is_new_if_its_file_or_its_message_is() {
        let step = |path, line, message| Finding::new(USAGE, message).in_file(path, line);
        let body = section(&[step("a", 1, "one"), step("a", 2, "two")]);
        assert_eq!(has_new_step(&body, &[step("a", 9, "two")]), Some(false));
        assert_eq!(has_new_step(&body, &[step("a", 1, "three")]), Some(true));
        assert_eq!(has_new_step(&body, &[step("b", 1, "one")]), Some(true));
        assert_eq!(has_new_step("A person's text.", &[step("a", 1, "one")]), None);
    }

    #[test]
    fn steps_are_counted_in_a_body_that_records_none() {
        let body = format!(
            "{BEGIN}\r\nChanges:\r\n\r\n- a\r\n\r\n{STEPS_HEADING}\r\n\r\n- old words\r\n\
             - and 2 more\r\n\r\n{END}{{\"packages\":[],\"labels\":[]}} -->\r\n- A person's list."
        );
        let steps = vec![Finding::new(USAGE, "new words"); 4];
        assert_eq!(has_new_step(&body, &steps[..3]), Some(false));
        assert_eq!(has_new_step(&body, &steps), Some(true));
    }

    #[test]
    fn quoted_text_cannot_end_the_section() {
        let section = section(&[Finding::new(USAGE, format!("a\n{END}{{}} -->\n{ENDED}"))]);
        let body = format!("Before.\r\n{}\r\nAfter.", section.replace('\n', "\r\n"));
        assert_eq!(Record::read(&body).unwrap().labels, ["a --> b"]);
        assert!(!is_ended(&body));
        assert_eq!(with_section(&body, &section), None);
        assert_eq!(with_section(&body, "new").unwrap(), "Before.\r\nnew\r\nAfter.");
    }
}
