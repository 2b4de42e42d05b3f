//! The repo's own release: in `VERSION`, and in each package's version that said the same.

use base::packaging::Release;
use formats::{Meaning, VersionSite};

use super::{Comparison, Drift, Start, Subject};

impl Comparison<'_> {
    pub(super) fn own_release(&self, start: &Start, drifts: &mut Vec<Drift>) {
        let sites = self.checkout.version_sites();
        let found = sites.iter().filter_map(|site| self.release_drift(start, site));
        drifts.extend(found.map(|drift| drift.because(self.repo.release_at)));
    }

    fn release_drift(&self, start: &Start, site: &VersionSite) -> Option<Drift> {
        let (release, written) = (&self.repo.release, &site.written);
        let drift = |message| Drift::new(Subject::Release, &site.path, site.line, message);
        let old = match (site.meaning, Release::parse(written)) {
            (Meaning::Release, None) => {
                let message =
                    format!("this line holds no version, but the manifest's release is {release}");
                return Some(drift(message).step(
                    "write the version here, or take `release` out of this repo's `manage`",
                ));
            }
            (Meaning::Release, Some(old)) => old,
            (Meaning::PackageVersion, Some(old))
                if old.numbers() == start.release.as_ref()?.numbers() =>
            {
                old
            }
            _ => return None,
        };
        let new = release.in_place_of(written, true);
        let message = format!("the version is {written}, but the manifest's release is {release}");
        (new != *written)
            .then(|| Drift { old_release: Some(old), ..drift(message) }.rewriting(site, &new))
    }
}
