//! Supported versions, and the versions that `elsewhere` places in other files.

use base::condition::{CudaVersion, PythonVersion};
use base::finding::{Position, suggest};
use base::requirement::Format;
use base::requirement::names::identity;
use base::rules::input::{INVALID_NAME, INVALID_PATH, INVALID_VALUE, UNKNOWN_REFERENCE};

use super::Resolver;
use crate::manifest::{Elsewhere, Text};
use crate::model::{ANY_OLDER_MINOR, Mention, Mentioned, OtherCuda};

const PLACEHOLDERS: [&str; 7] =
    ["release", "release_pep440", "cuda", "python_min", "python_min_tag", "python_max", "floor"];

impl Resolver<'_> {
    fn cuda_version(&mut self, text: &Text) -> Option<CudaVersion> {
        let version = CudaVersion::parse(text);
        if version.is_none() {
            let message = format!("`{text}` is not a CUDA version");
            self.fault(INVALID_VALUE, text.at, message, "write one such as \"12.9\"");
        }
        version
    }

    /// The toolkits that `written` lists, oldest first; the fleet's if it is empty.
    pub(super) fn toolkits(&mut self, written: &[Text]) -> Vec<CudaVersion> {
        let mut toolkits: Vec<_> =
            written.iter().filter_map(|text| self.cuda_version(text)).collect();
        toolkits.sort();
        toolkits.dedup();
        if toolkits.is_empty() { self.fleet.toolkits.clone() } else { toolkits }
    }

    pub(super) fn other_cuda(&mut self, written: &Option<Vec<Text>>) -> OtherCuda {
        let Some(written) = written else { return self.fleet.other_cuda.clone() };
        let mut other = OtherCuda { has_any_older_minor: false, ..OtherCuda::default() };
        for text in written {
            if text.value == ANY_OLDER_MINOR {
                other.has_any_older_minor = true;
            } else if text.contains('.') {
                other.minors.extend(self.cuda_version(text));
            } else {
                other.majors.extend(self.cuda_version(text).map(|version| version.major));
            }
        }
        other
    }

    /// The Pythons that `written` lists, oldest first; the fleet's if it is empty.
    pub(super) fn pythons(&mut self, written: &[Text]) -> Vec<PythonVersion> {
        let pythons = self.python_versions(written);
        if pythons.is_empty() { self.fleet.pythons.clone() } else { pythons }
    }

    pub(super) fn python_versions(&mut self, written: &[Text]) -> Vec<PythonVersion> {
        let mut pythons = Vec::new();
        for text in written {
            match PythonVersion::parse(text) {
                Some(version) => pythons.push(version),
                None => {
                    let message = format!("`{}` is not a Python version", text.escape_debug());
                    self.fault(
                        INVALID_NAME,
                        text.at,
                        message,
                        "write two numbers, such as \"3.11\"",
                    );
                }
            }
        }
        pythons.sort();
        pythons.dedup();
        pythons
    }

    pub(super) fn mentions(&mut self, written: &[Elsewhere]) -> Vec<Mention> {
        let mut mentions = Vec::new();
        for Elsewhere { files, text } in written {
            let files: Vec<_> = files.iter().filter_map(|file| self.file_pattern(file)).collect();
            for text in text {
                let parts = text.match_indices('{').find_map(|(at, _)| {
                    let (inside, after) = text[at + 1..].split_once('}')?;
                    let is_word = |c: char| c.is_ascii_alphanumeric() || "_:.-".contains(c);
                    // `${VARIABLE}` is the file's own text.
                    let is_placeholder = inside.chars().all(is_word) && !text[..at].ends_with('$');
                    is_placeholder.then(|| (&text[..at], inside, after))
                });
                let Some((before, inside, after)) = parts else {
                    let message = format!("`{}` has no placeholder", text.escape_debug());
                    let help = "put one such as `{release}` where the version stands";
                    self.fault(INVALID_VALUE, text.at, message, help);
                    continue;
                };
                if PLACEHOLDERS.iter().any(|name| after.contains(&format!("{{{name}"))) {
                    let message = format!("`{}` has two placeholders", text.escape_debug());
                    self.fault(INVALID_VALUE, text.at, message, "write one text for each version");
                }
                mentions.extend(self.mentioned(inside, text.at).map(|version| Mention {
                    files: files.clone(),
                    text: text.to_string(),
                    before: before.to_owned(),
                    after: after.to_owned(),
                    version,
                    at: text.at,
                }));
            }
        }
        mentions
    }

    fn file_pattern(&mut self, text: &Text) -> Option<glob::Pattern> {
        let pattern = glob::Pattern::new(text.trim_start_matches("./"));
        if let Err(error) = &pattern {
            let message = format!("`{}` is not a file pattern: {}", text.escape_debug(), error.msg);
            self.fault(INVALID_PATH, text.at, message, "write one such as `.github/**/*.yaml`");
        }
        pattern.ok()
    }

    fn mentioned(&mut self, placeholder: &str, at: Position) -> Option<Mentioned> {
        let (name, argument) = placeholder.split_once(':').unzip();
        let is_padded = name.unwrap_or(placeholder) == "release";
        let (message, help) = match (name.unwrap_or(placeholder), argument) {
            ("cuda", None) => return Some(Mentioned::Cuda),
            ("python_min", None) => return Some(Mentioned::OldestPython),
            ("python_min_tag", None) => return Some(Mentioned::OldestPythonTag),
            ("python_max", None) => return Some(Mentioned::NewestPython),
            ("release" | "release_pep440", None) => {
                return Some(Mentioned::Release { of_other: None, is_padded });
            }
            ("release" | "release_pep440", Some(owner)) => {
                let fleet = &self.fleet;
                let of_repo = fleet.repos.iter().find(|repo| repo.name == owner);
                let of_package =
                    || Some(&fleet.packages[fleet.by_key(owner)?].series.as_ref()?.release);
                let of_fleet = self.release.as_ref().filter(|_| owner == "fleet");
                let release = of_repo.map(|repo| &repo.release).or_else(of_package).or(of_fleet);
                if let Some(release) = release {
                    return Some(Mentioned::Release { of_other: Some(release.clone()), is_padded });
                }
                let help = "name `fleet`, a repo, or an external package that has a `release`";
                (format!("`{owner}` has no release"), help.to_owned())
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
}
