//! The shapes that names and paths must have. What passes is safe to print in any output.

use base::path::normalize;
use base::rules::input::{INVALID_NAME, INVALID_PATH};

use super::Resolver;
use crate::manifest::Text;

const PYTHON_KEYWORDS: [&str; 35] = [
    "False", "None", "True", "and", "as", "assert", "async", "await", "break", "class", "continue",
    "def", "del", "elif", "else", "except", "finally", "for", "from", "global", "if", "import",
    "in", "is", "lambda", "nonlocal", "not", "or", "pass", "raise", "return", "try", "while",
    "with", "yield",
];

#[derive(Clone, Copy)]
pub enum Shape {
    Package,
    /// A package name or extra that may hold CUDA placeholders.
    PackagePattern,
    Variable,
    Module,
    Library,
    LibraryPattern,
    Folder,
    GitHub,
    Branch,
    Tag,
    BuildString,
    Line,
    /// A line that the builders export to scripts, between a shell's double quotes.
    Exported,
    Prose,
}

fn only(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_identifier(text: &str) -> bool {
    only(text, "_") && !text.starts_with(|c: char| c.is_ascii_digit())
}

fn is_folder_name(text: &str) -> bool {
    !matches!(text.to_ascii_lowercase().trim(), "" | "." | ".." | ".git")
        && text.chars().all(|c| {
            if c.is_ascii() {
                c.is_ascii_alphanumeric() || " ._-+@,=()&'~".contains(c)
            } else {
                !c.is_control() && !c.is_whitespace()
            }
        })
}

fn without(text: &str, placeholders: &[&str]) -> String {
    placeholders.iter().fold(text.to_owned(), |text, placeholder| text.replace(placeholder, "0"))
}

impl Shape {
    pub fn fits(self, text: &str) -> bool {
        match self {
            Self::Package => {
                only(text, "._-") && !text.starts_with(['.', '-']) && !text.ends_with(['.', '-'])
            }
            Self::PackagePattern => Self::Package.fits(&without(text, &["{cuda_major}"])),
            Self::Variable => is_identifier(text),
            Self::Module => {
                text.split('.').all(|part| is_identifier(part) && !PYTHON_KEYWORDS.contains(&part))
            }
            Self::Library => only(text, "._-+") && !text.starts_with(['.', '-']),
            Self::LibraryPattern => Self::Library.fits(&without(text, &["*", "?"])),
            Self::Folder => is_folder_name(text),
            Self::GitHub => {
                text.split('/').count() == 2
                    && text.split('/').all(|part| only(part, "._-") && is_folder_name(part))
            }
            Self::Branch => {
                only(text, "._-/+@") && !text.starts_with(['-', '/']) && !text.contains("..")
            }
            Self::Tag => only(text, "._"),
            Self::BuildString => only(text, "._+"),
            Self::Line => {
                !text.trim().is_empty()
                    && !text.chars().any(|c| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'))
                    && Self::Prose.fits(text)
            }
            Self::Exported => Self::Line.fits(text) && !text.contains(['"', '$', '`', '\\']),
            Self::Prose => !["{{", "{%", "{#"].iter().any(|opener| text.contains(opener)),
        }
    }

    /// What the text should have been, and how to get there.
    fn advice(self) -> (&'static str, &'static str) {
        match self {
            Self::Package => ("a package name", "use letters, digits, `.`, `_` and `-`"),
            Self::PackagePattern => {
                ("a package name or extra", "use letters, digits, `.`, `_`, `-` and `{cuda_major}`")
            }
            Self::Variable => {
                ("an identifier", "use letters, digits and `_`, and do not start with a digit")
            }
            Self::Module => (
                "a Python module name",
                "use identifiers joined by dots; `wheel.import` sets the import name",
            ),
            Self::Library => {
                ("a library's file name", "write a name such as `libfoo.so.1`, without a folder")
            }
            Self::LibraryPattern => (
                "a library name or pattern",
                "write a name such as `libfoo.so.*`, without a folder",
            ),
            Self::Folder => ("a folder name", "use letters, digits, spaces, `.`, `_` and `-`"),
            Self::GitHub => ("a repository", "write `owner/name`"),
            Self::Branch => ("a branch name", "write a name such as `release/26.10`"),
            Self::Tag => ("a tag", "use letters, digits, `.` and `_`"),
            Self::BuildString => (
                "a build string",
                "use letters, digits, `.`, `_`, `+` and placeholders such as `{cuda_major}`",
            ),
            Self::Prose => (
                "free of Jinja",
                "the builders would evaluate `{{`, `{%` and `{#` here; reword the text",
            ),
            Self::Exported => (
                "one line free of Jinja and shell syntax",
                "the builders would evaluate `{{`, `{%`, `{#`, `$`, `\"`, `\\` and backticks here; set it in the script",
            ),
            Self::Line => (
                "one line free of Jinja",
                "the builders would evaluate `{{`, `{%` and `{#` here; move such text into a script",
            ),
        }
    }
}

impl Resolver<'_> {
    pub(super) fn checked(&mut self, text: &Text, shape: Shape) -> String {
        if !shape.fits(text) {
            self.refuse(text, shape);
        }
        text.to_string()
    }

    pub(super) fn refuse(&mut self, text: &Text, shape: Shape) {
        let (expected, help) = shape.advice();
        let message = format!("`{}` is not {expected}", text.escape_debug());
        self.fault(INVALID_NAME, text.at, message, help);
    }

    pub(super) fn optional(&mut self, text: &Option<Text>, shape: Shape) -> Option<String> {
        text.as_ref().map(|text| self.checked(text, shape))
    }

    pub(super) fn each<'t>(
        &mut self,
        texts: impl IntoIterator<Item = &'t Text>,
        shape: Shape,
    ) -> Vec<String> {
        texts.into_iter().map(|text| self.checked(text, shape)).collect()
    }

    /// A path below a root, without `.` or `..`. Empty for the root itself.
    pub(super) fn path(&mut self, text: &Text) -> String {
        let shown = text.escape_debug();
        let (message, help) = match normalize(text).filter(|_| !text.starts_with(['/', '~'])) {
            _ if text.contains('\\') => {
                (format!("`{text}` has a backslash"), "separate folders with `/`")
            }
            None => (format!("`{shown}` leaves its repo"), "give a path below the repo's root"),
            Some(path) if path.is_empty() || path.split('/').all(is_folder_name) => return path,
            Some(_) => (
                format!("`{shown}` cannot be used as a path"),
                "use letters, digits, spaces, `.`, `_` and `-`, and keep out of `.git`",
            ),
        };
        self.fault(INVALID_PATH, text.at, message, help);
        text.to_string()
    }
}
