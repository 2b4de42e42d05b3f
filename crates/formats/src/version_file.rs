//! The `VERSION` file at the root of a repo.

use base::finding::Finding;
use base::packaging::Release;
use base::text::{self, BOM, Obstacle, Splice};
use base::tree::Tree;
use base::yaml::Quotes;

use crate::{FileFormat, Meaning, VersionSite};

pub const VERSION_FILE: &str = "VERSION";

pub(crate) struct VersionFile(String);

impl VersionFile {
    pub fn read(tree: &dyn Tree) -> Result<Option<Self>, Finding> {
        Ok(tree.read_if_known(VERSION_FILE)?.map(Self))
    }

    fn version(&self) -> &str {
        let first_line = self.0.trim_start_matches(BOM).lines().next().unwrap_or_default();
        first_line.trim().trim_start_matches('v')
    }

    pub fn release(&self) -> Option<Release> {
        Release::parse(self.version())
    }
}

/// The release in a checkout's `VERSION` file, if it has one.
pub fn release(tree: &dyn Tree) -> Result<Option<Release>, Finding> {
    Ok(VersionFile::read(tree)?.and_then(|file| file.release()))
}

/// The releases in files such as `RAPIDS_VERSION`, which say what other projects' pins follow.
pub(crate) fn followed_releases(tree: &dyn Tree) -> Vec<Release> {
    let paths = tree.list("").into_iter().filter(|path| path.ends_with("_VERSION"));
    paths.filter_map(|path| VersionFile(tree.scan(&path)?).release()).collect()
}

impl FileFormat for VersionFile {
    fn path(&self) -> &str {
        VERSION_FILE
    }

    fn edited(&self, splices: &[Splice]) -> Result<String, Obstacle> {
        Ok(text::splice(&self.0, splices))
    }

    fn version_sites(&self) -> Vec<VersionSite> {
        let written = self.version();
        let start = self.0.find(written).unwrap_or(0);
        let place = (start..start + written.len(), Quotes::Raw);
        vec![VersionSite::whole(
            Meaning::Release,
            ("the version", written),
            (VERSION_FILE, 1),
            place,
        )]
    }
}
