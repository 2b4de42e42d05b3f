//! `elsewhere` and `renamed`: what changes in places that no package declares.

use base::finding::{Position, suggest};
use base::packaging::Release;
use base::requirement::names::identity;
use base::requirement::{Format, Requirement, family};
use base::rules::input::*;

use super::Resolver;
use crate::manifest::{Elsewhere, Text};
use crate::model::{Mention, Mentioned, Version};

const PLACEHOLDERS: [&str; 8] = [
    "release",
    "release_pep440",
    "branch",
    "cuda",
    "python_min",
    "python_min_tag",
    "python_max",
    "floor",
];

/// The text before the first placeholder, what is inside it, and the text after it.
fn around_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(at, _)| {
        let (inside, after) = text[at + 1..].split_once('}')?;
        let is_word = |c: char| c.is_ascii_alphanumeric() || "_:.-".contains(c);
        // `${VARIABLE}` is the file's own text.
        let is_placeholder = inside.chars().all(is_word) && !text[..at].ends_with('$');
        is_placeholder.then(|| (&text[..at], inside, after))
    })
}

impl Resolver<'_> {
    pub(super) fn mentions(&mut self, written: &[Elsewhere]) -> Vec<Mention> {
        let mut mentions = Vec::new();
        for entry in written {
            self.check_entry(entry);
            let [files, except] = [&entry.files, &entry.except].map(|texts| {
                texts.iter().filter_map(|text| self.file_pattern(text)).collect::<Vec<_>>()
            });
            for (index, text) in entry.text.iter().chain(&entry.path).enumerate() {
                let is_in_path = index >= entry.text.len();
                mentions.extend(self.mention(text).map(|mention| Mention {
                    files: files.clone(),
                    except: except.clone(),
                    repos: entry.repos.iter().map(ToString::to_string).collect(),
                    line: entry.line.as_ref().filter(|_| !is_in_path).map(ToString::to_string),
                    is_in_path,
                    ..mention
                }));
            }
        }
        mentions
    }

    fn check_entry(&mut self, entry: &Elsewhere) {
        if let (Some(file), [], []) = (entry.files.first(), &entry.text[..], &entry.path[..]) {
            let help = "add `text`, with a placeholder where the version stands";
            self.fault(
                MISSING_KEY,
                file.at,
                "this entry has no `text` and no `path`".to_owned(),
                help,
            );
        }
        let known = &self.manifest.repos;
        for name in entry.repos.iter().filter(|name| !known.contains_key(*name)) {
            let help = suggest(name, known.keys().map(|key| key.as_str()));
            self.fault(UNKNOWN_REFERENCE, name.at, format!("`{name}` is not in `repos`"), help);
        }
    }

    fn mention(&mut self, text: &Text) -> Option<Mention> {
        let Some((before, inside, after)) = around_placeholder(text) else {
            let message = format!("`{}` has no placeholder", text.escape_debug());
            self.fault(
                INVALID_VALUE,
                text.at,
                message,
                "put one such as `{release}` where the version stands",
            );
            return None;
        };
        if PLACEHOLDERS.iter().any(|name| after.contains(&format!("{{{name}"))) {
            let message = format!("`{}` has two placeholders", text.escape_debug());
            self.fault(INVALID_VALUE, text.at, message, "write one text for each version");
        }
        let version = self.mentioned(inside, text.at)?;
        Some(Mention {
            text: text.to_string(),
            at: text.at,
            ..Mention::new(before, version, after)
        })
    }

    fn file_pattern(&mut self, text: &Text) -> Option<glob::Pattern> {
        let pattern = glob::Pattern::new(text.trim_start_matches("./"));
        if let Err(error) = &pattern {
            let message = format!("`{}` is not a file pattern: {}", text.escape_debug(), error.msg);
            self.fault(INVALID_PATH, text.at, message, "write one such as `.github/**/*.yaml`");
        }
        pattern.ok()
    }

    /// The release of `fleet`, a repo, an external package or a pin.
    fn release_of(&self, owner: &str) -> Option<Release> {
        let fleet = &self.fleet;
        let of_repo = fleet.repo_named(owner).map(|repo| &repo.release);
        let of_package = || Some(&fleet.packages[fleet.by_key(owner)?].series.as_ref()?.release);
        let of_pin = || {
            let mut pins =
                fleet.pins.all.iter().chain(fleet.repos.iter().flat_map(|repo| &repo.pins.all));
            match pins.find(|pin| pin.key == owner)?.choices.wheel.as_ref()?.first()? {
                (_, Version::Named(release)) => Some(release),
                _ => None,
            }
        };
        let of_fleet = self.release.as_ref().filter(|_| owner == "fleet");
        of_repo.or_else(of_package).or_else(of_pin).or(of_fleet).cloned()
    }

    fn mentioned(&mut self, placeholder: &str, at: Position) -> Option<Mentioned> {
        let (name, argument) = placeholder.split_once(':').unzip();
        let name = name.unwrap_or(placeholder);
        let is_padded = name == "release";
        let (message, help) = match (name, argument) {
            ("cuda", None) => return Some(Mentioned::Cuda),
            ("python_min", None) => return Some(Mentioned::OldestPython),
            ("python_min_tag", None) => return Some(Mentioned::OldestPythonTag),
            ("python_max", None) => return Some(Mentioned::NewestPython),
            ("branch", None) => return Some(Mentioned::Branch { of_other: None }),
            ("release" | "release_pep440", None) => {
                return Some(Mentioned::Release { of_other: None, is_padded });
            }
            ("release" | "release_pep440" | "branch", Some(owner)) => {
                match self.release_of(owner) {
                    Some(release) if name == "branch" => {
                        let of_repo = self.fleet.repo_named(owner).map(|repo| repo.branch.clone());
                        let branch =
                            of_repo.unwrap_or_else(|| release.branch_beside(&self.fleet.branch));
                        return Some(Mentioned::Branch { of_other: Some(branch) });
                    }
                    Some(release) => {
                        return Some(Mentioned::Release { of_other: Some(release), is_padded });
                    }
                    None => {
                        let help = "name `fleet`, a repo, or an external package or a pin that has a `release`";
                        (format!("`{owner}` has no release"), help.to_owned())
                    }
                }
            }
            ("floor", Some(pin)) => {
                let layers = self.fleet.repos.iter().map(Some).chain([None]);
                let mut pins = layers
                    .map(|repo| self.fleet.pins_for(repo, Format::Conda, pin, &identity(pin)));
                if pins.any(|found| !found.is_empty()) {
                    return Some(Mentioned::Floor(pin.to_owned()));
                }
                let keys = self.fleet.pins.all.iter().map(|pin| &*pin.key);
                (format!("there is no pin `{pin}`"), suggest(pin, keys))
            }
            (name, _) => {
                (format!("unknown placeholder `{{{placeholder}}}`"), suggest(name, PLACEHOLDERS))
            }
        };
        self.fault(UNKNOWN_REFERENCE, at, message, help);
        None
    }

    /// An old name that the manifest still asks for would be renamed and added again without end.
    pub(super) fn renames(&mut self) {
        let renamed = &self.manifest.renamed;
        for (old, new) in renamed {
            for name in [old, new] {
                if Requirement::parse(name).is_none_or(|parts| parts.name != name.as_str()) {
                    let message = format!("`{}` is not a package's name", name.escape_debug());
                    self.fault(
                        INVALID_NAME,
                        name.at,
                        message,
                        "write the name alone, and its spec under `pins`",
                    );
                }
            }
            let packages = self.fleet.packages.iter();
            let declared =
                packages.flat_map(|package| package.run.conda.iter().chain(&package.run.wheel));
            let mut in_use = declared
                .map(|needed| needed.name.as_str())
                .chain(renamed.values().map(|name| name.as_str()));
            if in_use.any(|name| family(name) == family(old)) {
                let message = format!("`{old}` is renamed, and the manifest still asks for it");
                self.fault(
                    CONFLICT,
                    old.at,
                    message,
                    format!("write `{new}` there too, or remove this entry"),
                );
            }
            self.fleet.renamed.insert(family(old), new.clone());
        }
    }
}
