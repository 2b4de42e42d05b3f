//! Problems as data. Every error, warning and note that the tool reports is a [`Finding`].

use std::borrow::Borrow;
use std::fmt;

use serde::Serialize;

/// One kind of finding. `rules` has the catalogue.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub id: &'static str,
    pub severity: Severity,
    pub summary: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// A place in a text. Lines and columns count from 1; columns and `width` count characters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    pub width: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Nowhere,
    /// In the manifest, whose file name only the caller knows.
    Manifest(Position),
    /// In a file. With a `repo` on the finding, the path is relative to that repo.
    File {
        path: String,
        line: Option<usize>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Details {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub message: String,
    pub help: Option<String>,
    pub package: Option<String>,
    /// A second package whose waivers count, such as the other end of a link.
    pub related: Option<String>,
    pub repo: Option<String>,
    pub place: Place,
    /// For a finding in a checkout, the manifest's key that says otherwise.
    pub origin: Option<Position>,
    /// What tells it from the package's other findings of its rule, if not its message.
    pub about: Option<String>,
    /// Whether `render` mends it, so that no person has to.
    pub is_mendable: bool,
}

/// Boxed, so that a `Result` that carries one stays small.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding(Box<Details>);

impl std::ops::Deref for Finding {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl Finding {
    pub fn new(rule: &'static Rule, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            rule,
            severity: rule.severity,
            message: message.into(),
            help: None,
            package: None,
            related: None,
            repo: None,
            place: Place::Nowhere,
            origin: None,
            about: None,
            is_mendable: false,
        }))
    }

    /// Gives the finding another severity than its rule's.
    pub fn severity(mut self, severity: Severity) -> Self {
        self.0.severity = severity;
        self
    }

    pub fn with_message(mut self, message: String) -> Self {
        self.0.message = message;
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub fn package(mut self, package: &str) -> Self {
        self.0.package = Some(package.to_owned());
        self
    }

    pub fn related(mut self, package: &str) -> Self {
        self.0.related = Some(package.to_owned());
        self
    }

    pub fn repo(mut self, repo: &str) -> Self {
        self.0.repo = Some(repo.to_owned());
        self
    }

    /// Places the finding in the manifest.
    pub fn at(mut self, position: Position) -> Self {
        self.0.place = Place::Manifest(position);
        self
    }

    pub fn in_file(mut self, path: &str, line: impl Into<Option<usize>>) -> Self {
        self.0.place = Place::File { path: path.to_owned(), line: line.into() };
        self
    }

    pub fn origin(mut self, origin: Option<Position>) -> Self {
        self.0.origin = origin;
        self
    }

    pub fn about(mut self, subject: String) -> Self {
        self.0.about = Some(subject);
        self
    }

    pub fn mendable(mut self, is_mendable: bool) -> Self {
        self.0.is_mendable = is_mendable;
        self
    }

    /// Whether it is an error or a warning that `render` does not mend.
    pub fn needs_person(&self) -> bool {
        self.severity > Severity::Note && !self.is_mendable
    }

    /// The message without the files and lines that it names in passing.
    pub fn message_without_places(&self) -> String {
        let is_place = |word: &str| {
            word.contains(':')
                && word.trim_end_matches([')', ',']).ends_with(|c: char| c.is_ascii_digit())
        };
        let shorten = |word: &str| {
            if is_place(word) {
                word.strip_prefix('(')
                    .and(word.rsplit_once(')'))
                    .map_or("", |(_, rest)| rest)
                    .to_owned()
            } else {
                format!(" {word}")
            }
        };
        self.message.split(' ').map(shorten).collect::<String>().trim().to_owned()
    }

    pub fn is_in(&self, file: &str) -> bool {
        matches!(&self.place, Place::File { path, .. } if path == file)
    }
}

/// Why something could not be done. Never empty.
#[derive(Clone, Debug)]
pub struct Failure(pub Vec<Finding>);

impl From<Finding> for Failure {
    fn from(finding: Finding) -> Self {
        Self(vec![finding])
    }
}

impl Failure {
    /// Succeeds when there are no `findings`; otherwise fails with each one once, in line order.
    pub fn check(findings: Vec<Finding>) -> Result<(), Self> {
        if findings.is_empty() { Ok(()) } else { Err(Self(tidy(findings))) }
    }
}

/// Drops repeats, and puts the manifest's findings first, in line order.
pub fn tidy(findings: Vec<Finding>) -> Vec<Finding> {
    let mut unique: Vec<_> =
        indexmap::IndexSet::<Finding>::from_iter(findings).into_iter().collect();
    unique.sort_by_key(|finding| match finding.place {
        Place::Manifest(position) => position.line,
        _ => usize::MAX,
    });
    unique
}

/// The candidate that `word` is most likely a misspelling of.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let reach = (word.len() / 3).clamp(1, 8);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(word.len()) <= reach)
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= reach)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// "did you mean ...?", or else the choices.
pub fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<_> = choices.into_iter().collect();
    match closest(word, choices.iter().copied()) {
        Some(choice) => format!("did you mean `{choice}`?"),
        None if choices.is_empty() => "there is none to choose from".to_owned(),
        None => format!("use one of: {}", list(choices, 30)),
    }
}

/// Joins up to `most` names, and counts the rest.
pub fn list<T: AsRef<str>>(names: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(most).map(|name| name.as_ref().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}

/// "a", "a and b", "a, b and c".
pub fn in_words<T: Borrow<str>>(items: &[T]) -> String {
    match items {
        [first @ .., last] if !first.is_empty() => {
            format!("{} and {}", first.join(", "), last.borrow())
        }
        _ => items.concat(),
    }
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
