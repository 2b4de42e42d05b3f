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
        let differs =
            || drift(format!("the version is {written}, but the manifest's release is {release}"));
        match (site.meaning, Release::parse(written), &start.release) {
            (Meaning::Release, None, _) => {
                let message =
                    format!("this line holds no version, but the manifest's release is {release}");
                let help = "write the version here, or take `release` out of this repo's `manage`";
                return Some(drift(message).step(help));
            }
            (Meaning::Release, ..) => {}
            (Meaning::PackageVersion, Some(old), Some(own)) if old.numbers() == own.numbers() => {}
            (Meaning::PackageVersion, Some(old), None) if may_precede(&old, release) => {
                let help = "change it by hand if it is the repo's version; with a `VERSION` file that has it too, it would follow";
                return Some(differs().step(help));
            }
            _ => return None,
        }
        let new = release.in_place_of(written, true);
        (new != *written).then(|| differs().rewriting(site, &new))
    }
}

/// Whether `old` looks like an earlier release of the same series, and not like a version of its own.
fn may_precede(old: &Release, new: &Release) -> bool {
    let ((old_major, old_minor), (major, minor)) = (old.numbers(), new.numbers());
    let is_near = old_major == major && minor.abs_diff(old_minor) <= 2
        || minor == 0 && major.abs_diff(old_major) == 1;
    old.numbers() < new.numbers() && (is_near || old.is_of_series_with(new))
}
