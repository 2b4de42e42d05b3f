//! The supported CUDA versions, in `dependencies.yaml` and in the conditions of recipes.

mod lists;

use base::condition::CudaVersion;
use base::requirement::names::follows_cuda_versions;
use base::requirement::{Clause, ClauseKind};
use base::requirement::{Format, cuda_major_in, for_cuda_major};
use base::text::Splice;
use formats::Site;
use formats::{Purpose, Role, Roster};

use super::selectors::unserved_environments;
use super::{Comparison, Drift, Stage, Start, Subject};

impl Comparison<'_> {
    pub(super) fn cuda_versions(&self, start: &Start) -> Vec<Drift> {
        let mut drifts = Vec::new();
        for roster in self.checkout.rosters().iter().enumerate() {
            drifts.extend(self.unsupported_toolkits(start, roster));
            drifts.extend(self.missing_toolkits(start, roster));
        }
        for file in &self.checkout.dependency_files {
            for section in file.sections.iter().filter(|section| section.is_specific) {
                drifts.extend(self.cuda_lists(start, file, section));
            }
        }
        if drifts.iter().all(|drift| drift.stage().is_none()) {
            let files = self.checkout.dependency_files.iter();
            drifts.extend(files.flat_map(|file| unserved_environments(file, Subject::Cuda)));
        }
        self.names_of_dropped_majors(start, &mut drifts);
        self.recipe_conditions(start, &mut drifts);
        drifts.into_iter().map(|drift| drift.because(self.repo.toolkits_at)).collect()
    }

    fn toolkit_of(&self, major: u32) -> Option<CudaVersion> {
        self.repo.toolkits.iter().rfind(|toolkit| toolkit.major == major).copied()
    }

    fn unsupported_toolkits(&self, start: &Start, at: (usize, &Roster<'_>)) -> Vec<Drift> {
        let (repo, roster, listed) = (self.repo, at.1, at.1.toolkits());
        let is_outdated = |(_, version): &&(usize, CudaVersion)| {
            // An environment that lags behind the others does so on purpose.
            let was_built = start.versions.toolkits.contains(version)
                && self.toolkit_of(version.major).is_some();
            !repo.toolkits.contains(version) && (was_built || !repo.supports_cuda(*version))
        };
        let mend = |&(index, version): &(usize, CudaVersion)| {
            let message = format!(
                "{} is made for CUDA {version}, which the manifest does not build with",
                subject_of(roster)
            );
            let drift = Drift::new(Subject::Cuda, roster.path, roster.line, message);
            let instead = self
                .toolkit_of(version.major)
                .or((roster.items.len() == 1).then(|| repo.toolkits[0]));
            match instead.filter(|instead| listed.iter().all(|(_, own)| own != instead)) {
                Some(new) => {
                    let edit = roster.list.replace(index, &new.to_string());
                    drift.in_roster(at, format!("CUDA {version} becomes {new}"), Ok(edit))
                }
                None => drift.in_roster(
                    at,
                    format!("CUDA {version} goes"),
                    Ok(roster.list.remove(index)),
                ),
            }
        };
        listed.iter().filter(is_outdated).map(mend).collect()
    }

    /// A roster that has the checkout's newest major gets each major that is new to the checkout.
    fn missing_toolkits(&self, start: &Start, at: (usize, &Roster<'_>)) -> Vec<Drift> {
        let (roster, listed, had) = (at.1, at.1.toolkits(), &start.versions.toolkits);
        let of_major = |major: u32| listed.iter().find(|(_, version)| version.major == major);
        let newest = had.last().and_then(|newest| of_major(newest.major));
        let Some(&(model, _)) = newest.filter(|_| roster.purpose != Purpose::OneFile) else {
            return Vec::new();
        };
        let is_new = |toolkit: &&CudaVersion| {
            had.iter().all(|old| old.major != toolkit.major) && of_major(toolkit.major).is_none()
        };
        let add = |toolkit: &CudaVersion| {
            let older = listed.iter().take_while(|(_, version)| version < toolkit).last();
            let edit = roster.list.insert(
                older.map_or(listed[0].0, |(index, _)| index + 1),
                &toolkit.to_string(),
                model,
            );
            let message = format!("{} is not made for CUDA {toolkit}", subject_of(roster));
            let made = if roster.purpose == Purpose::Builds { "builds" } else { "environments" };
            let drift = Drift::new(Subject::Cuda, roster.path, roster.line, message);
            drift.in_roster(at, format!("{made} are made for CUDA {toolkit}"), edit)
        };
        self.repo.toolkits.iter().filter(is_new).map(add).collect()
    }

    /// A list for all versions may still name a wheel of a major that is gone.
    fn names_of_dropped_majors(&self, start: &Start, drifts: &mut Vec<Drift>) {
        let (stated, oldest) = (&start.versions.cuda_majors, self.repo.toolkits[0].major);
        let is_dropped = |major: &u32| {
            let was_built = stated.contains(major) || stated.is_empty() && *major < oldest;
            was_built && !self.repo.supports_cuda_major(*major)
        };
        let mut seen = std::collections::HashSet::new();
        for (_, site) in self.checkout.sites().filter(|(_, site)| site.format == Format::Wheel) {
            let of_extra =
                || site.extras().into_iter().find_map(|extra| cuda_major_in(&format!("-{extra}")));
            let major = cuda_major_in(&site.name).or_else(of_extra).filter(is_dropped);
            let Some((major, slot)) = major.zip(site.slot.as_ref().ok()) else { continue };
            if site.list.labels.iter().any(|label| label.starts_with("cuda="))
                || !seen.insert((site.path(), site.line))
            {
                continue;
            }
            let message =
                format!("`{}` is for CUDA {major}, which the manifest does not support", site.text);
            let drift = Drift::at(Subject::Cuda, site, message);
            let new = for_cuda_major(&site.text, major, oldest);
            drifts.push(
                if site.role() == Role::Extra && site.list.labels[0].contains(&major.to_string()) {
                    drift.step("remove this extra")
                } else if stated.is_empty() || self.has_spec_for_major(site, major) {
                    drift.step(format!(
                        "write its name and spec for CUDA {oldest} by hand, or remove it"
                    ))
                } else {
                    let splice =
                        Splice { range: slot.range.clone(), text: slot.quotes.around(&new) };
                    drift.edited(
                        Stage::Replace,
                        format!("{} becomes {new}", site.name),
                        Ok(splice.into()),
                    )
                },
            );
        }
    }

    /// Whether an entry's spec may only fit the builds for `major`, and no pin will replace it.
    fn has_spec_for_major(&self, site: &Site, major: u32) -> bool {
        let is_of_major = |clause: &Clause| {
            let version = &clause.version;
            let is_bound =
                clause.kind() != ClauseKind::Floor || version.starts_with(&major.to_string());
            version.ends_with(&format!("+cu{major}"))
                || is_bound && follows_cuda_versions(&site.name)
        };
        let pins = self.fleet.pins_for(Some(self.repo), site.format, &site.name, &site.identity);
        site.versions().is_some_and(|spec| spec.clauses().any(is_of_major))
            && pins.iter().all(|pin| pin.choices.wheel.is_none())
    }

    fn recipe_conditions(&self, start: &Start, drifts: &mut Vec<Drift>) {
        let repo = self.repo;
        let minors_of = |major: u32| [0, 99].map(|minor| CudaVersion { major, minor });
        // A condition on a later major is there in advance.
        let newest = repo.toolkits[repo.toolkits.len() - 1]
            .major
            .max(start.versions.toolkits.last().map_or(0, |last| last.major));
        let dropped = start
            .versions
            .cuda_majors
            .iter()
            .filter(|major| !repo.supports_cuda_major(**major) && **major <= newest);
        let dropped: Vec<_> = dropped.flat_map(|major| minors_of(*major)).collect();
        if dropped.is_empty() {
            return;
        }
        let majors = repo
            .toolkits
            .iter()
            .chain(&repo.other_cuda.minors)
            .map(|version| version.major)
            .chain(repo.other_cuda.majors.iter().copied());
        let mut staying: Vec<_> =
            majors.flat_map(minors_of).chain(repo.toolkits.iter().copied()).collect();
        staying.sort();
        staying.dedup();
        for found in self
            .checkout
            .recipes
            .iter()
            .flat_map(|recipe| recipe.simplifications(&staying, &dropped))
        {
            let message = format!(
                "`{}` tells builds apart only for a CUDA version that the manifest does not support",
                found.condition
            );
            let drift = Drift::new(Subject::Cuda, &found.path, found.line, message);
            drifts.push(drift.edited(
                Stage::Versions,
                "conditions on a dropped CUDA major are simplified".to_owned(),
                Ok(found.edit),
            ));
        }
    }
}

/// What a sentence about a roster starts with.
fn subject_of<'r>(roster: &'r Roster<'_>) -> &'r str {
    if roster.purpose == Purpose::Builds { "the package" } else { &roster.name }
}
