//! The files from which a generated recipe reads releases, so that it holds no release number.

use serde::Serialize;

use base::packaging::Release;
use base::path::name_of;

use super::Renderer;
use crate::model::{Mention, Mentioned, Repo};

/// A file that holds nothing but the version of another series, such as `UCXX_VERSION`.
#[derive(Serialize)]
pub struct ReleaseFile<'a> {
    /// The recipe variable that gets its first two numbers.
    pub variable: String,
    path: &'a str,
    #[serde(skip)]
    pub release: &'a Release,
}

/// The release files that a repo's own `elsewhere` names. The fleet's may be missing in this repo.
pub fn release_files<'a>(renderer: &Renderer<'_>, repo: &'a Repo) -> Vec<ReleaseFile<'a>> {
    repo.mentions.iter().filter(|_| renderer.is_in_checkout).filter_map(release_file).collect()
}

fn release_file(mention: &Mention) -> Option<ReleaseFile<'_>> {
    let (Mentioned::Release { of_other: Some(release), .. }, [pattern]) =
        (&mention.version, &mention.files[..])
    else {
        return None;
    };
    let path = pattern.as_str();
    let is_plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    let name = name_of(path).to_ascii_lowercase().replace(['-', '.'], "_");
    let is_usable = is_plain
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && mention.before.is_empty()
        && mention.after.is_empty();
    is_usable.then(|| ReleaseFile {
        variable: format!("{}_release", name.trim_end_matches("_version")),
        path,
        release,
    })
}
