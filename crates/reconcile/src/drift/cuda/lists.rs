//! The lists of `dependencies.yaml` that a CUDA version chooses: which to copy, and which to remove.

use base::condition::CudaVersion;
use base::requirement::{Format, Requirement, for_cuda_major};
use base::text::{glob_matches, numbers_in};
use formats::dependencies::{Dependencies, PackageList, Section};

use crate::drift::selectors::{differs_only_in, is_versioned, list_removal, renumbered};
use crate::drift::{Comparison, Drift, Stage, Start, Subject};

impl Comparison<'_> {
    pub(super) fn cuda_lists(
        &self,
        start: &Start,
        file: &Dependencies,
        section: &Section,
    ) -> Vec<Drift> {
        let repo = self.repo;
        let others = repo
            .other_cuda
            .minors
            .iter()
            .filter(|version| !start.versions.cuda_minors.contains(version));
        let mut missing = Vec::new();
        for &version in repo.toolkits.iter().chain(others) {
            missing.extend(self.copies_for(start, file, section, version));
            missing.extend(self.list_beside_fallback(start, file, section, version));
        }
        // New lists come first, since the ones that go may be their models.
        if !missing.is_empty() {
            return missing;
        }
        section.lists.clone().filter_map(|index| self.unsupported_list(file, index)).collect()
    }

    fn copies_for(
        &self,
        start: &Start,
        file: &Dependencies,
        section: &Section,
        version: CudaVersion,
    ) -> Vec<Drift> {
        let lists = &file.lists[section.lists.clone()];
        let copy = |model: &PackageList| {
            let old = model.cuda()?;
            let pattern = if model.cuda_minor().is_some() {
                version.to_string()
            } else {
                format!("{}.*", version.major)
            };
            let goes_before = |list: &&PackageList| {
                list.cuda().is_some_and(|own| own <= version)
                    && differs_only_in("cuda", list, model)
            };
            let after = lists.iter().rfind(goes_before).unwrap_or(model);
            let edit = file.copy_list(model, after, ("cuda", &pattern), |text| {
                self.entry_for(text, old, version)
            });
            let message = format!(
                "`{}` has no list for CUDA {pattern} like this one",
                file.groups[section.group].name
            );
            let drift = Drift::new(Subject::Cuda, &file.path, model.line, message);
            Some(drift.edited(Stage::Versions, format!("lists are added for CUDA {version}"), edit))
        };
        let is_new_major = self.is_new_major(start, file, version);
        let is_model =
            |list: &&PackageList| self.is_model_for(start, lists, list, version, is_new_major);
        lists.iter().filter(is_model).filter_map(copy).collect()
    }

    /// Whether `version` is of a major that the lists of a file have yet to get.
    fn is_new_major(&self, start: &Start, file: &Dependencies, version: CudaVersion) -> bool {
        let was_built =
            start.versions.toolkits.iter().any(|toolkit| toolkit.major == version.major);
        self.repo.toolkits.contains(&version)
            && (!was_built || start.lacks_lists(&file.path, version.major))
    }

    fn unsupported_list(&self, file: &Dependencies, index: usize) -> Option<Drift> {
        let (repo, list) = (self.repo, &file.lists[index]);
        let is_supported = match list.cuda_minor() {
            Some(minor) => repo.supports_cuda(minor),
            None => repo.supports_cuda_major(list.cuda()?.major),
        };
        if is_supported {
            return None;
        }
        let (group, pattern) = (&file.groups[file.group_of(index)].name, list.pattern("cuda")?);
        let message =
            format!("`{group}` has a list for CUDA {pattern}, which the manifest does not support");
        let drift = Drift::new(Subject::Cuda, &file.path, list.line, message);
        Some(drift.fixed_by(
            Stage::Versions,
            format!("the lists for CUDA {pattern} go"),
            list_removal(file, index),
        ))
    }

    /// Whether `list` is the one among `lists` that a copy for `version` should be made of.
    fn is_model_for(
        &self,
        start: &Start,
        lists: &[PackageList],
        list: &PackageList,
        version: CudaVersion,
        is_new_major: bool,
    ) -> bool {
        let Some(old) = list.cuda() else { return false };
        let kin = || lists.iter().filter(|other| differs_only_in("cuda", list, other));
        if old >= version {
            // A new version that is older than all others is modelled on the oldest of them.
            return old > version
                && !start.versions.cuda_minors.contains(&version)
                && is_versioned(list, &old.to_string())
                && kin().all(|other| other.cuda().is_some_and(|own| own >= old));
        }
        let is_as_wide = |other: &&PackageList| {
            other.selector.iter().all(|pair| pair.0 == "cuda" || list.selector.contains(pair))
        };
        let is_served = lists.iter().filter(is_as_wide).any(|other| {
            other.pattern("cuda").is_some_and(|pattern| glob_matches(pattern, &version.to_string()))
        });
        let is_nearest =
            kin().filter_map(PackageList::cuda).all(|other| other <= old || other > version);

        let newest_before = start.versions.toolkits.iter().rfind(|toolkit| **toolkit < version);
        let served_the_last = newest_before.is_some_and(|last| {
            glob_matches(list.pattern("cuda").unwrap_or_default(), &last.to_string())
        });
        let is_wanted = match list.cuda_minor() {
            // A list for one architecture or test is a special case, unless it served the last toolkit.
            Some(minor) if is_versioned(list, &minor.to_string()) => lists
                .iter()
                .filter_map(PackageList::cuda_minor)
                .all(|other| other <= minor || other > version),
            Some(_) => {
                served_the_last
                    && !start.versions.toolkits.contains(&version)
                    && self.repo.toolkits.contains(&version)
                    && (old.major == version.major || is_new_major)
            }
            None => served_the_last && is_new_major,
        };
        !is_served && is_nearest && is_wanted
    }

    /// A fallback that is written for the newest major is the model for a new one.
    fn list_beside_fallback(
        &self,
        start: &Start,
        file: &Dependencies,
        section: &Section,
        version: CudaVersion,
    ) -> Option<Drift> {
        let old = *start.versions.toolkits.last().filter(|newest| {
            newest.major < version.major && self.repo.toolkits.contains(&version)
        })?;
        let lists = &file.lists[section.lists.clone()];
        let is_for = |list: &PackageList, cuda: CudaVersion| {
            list.pattern("cuda").is_some_and(|pattern| glob_matches(pattern, &cuda.to_string()))
        };
        let is_of_old_major = |text: &str| self.entry_for(text, old, version) != text;
        let model = lists.iter().find(|list| {
            let mut kin = lists.iter().filter(|other| differs_only_in("cuda", list, other));
            list.pattern("cuda").is_none()
                && list.texts().any(is_of_old_major)
                && !kin.any(|other| is_for(other, old) || is_for(other, version))
                && !lists.iter().any(|other| is_for(other, old) && other.texts().eq(list.texts()))
        })?;
        let above = lists.iter().take_while(|list| !std::ptr::eq(*list, model)).last();
        let pattern = format!("{}.*", version.major);
        let edit = file.copy_list(model, above.unwrap_or(model), ("cuda", &pattern), |text| {
            self.entry_for(text, old, version)
        });
        let message = format!(
            "`{}` has no list for CUDA {pattern}, and this one is written for CUDA {}",
            file.groups[section.group].name, old.major
        );
        let drift = Drift::new(Subject::Cuda, &file.path, model.line, message);
        Some(drift.edited(Stage::Versions, format!("lists are added for CUDA {version}"), edit))
    }

    /// An entry for CUDA `old`, as it reads for `new`. A spec that a person must choose is left out.
    fn entry_for(&self, text: &str, old: CudaVersion, new: CudaVersion) -> String {
        let Some(parts) = Requirement::parse(text) else { return text.to_owned() };
        let (head, spec, tail) =
            (&text[..parts.spec_range.start], parts.spec, &text[parts.spec_range.end..]);
        let is_of_major = |number: &str| number.split('.').next() == Some(&old.major.to_string());
        let minor = |number: &str| {
            CudaVersion::parse(number)
                .filter(|_| is_of_major(number) && number.matches('.').count() == 1)
        };
        let moved = renumbered(spec, |number| match number.parse::<u32>() {
            Ok(major) if major == old.major => Some(new.major.to_string()),
            Ok(major)
                if major == old.major + 1
                    && numbers_in(spec).any(|other| is_of_major(&spec[other])) =>
            {
                Some((new.major + 1).to_string())
            }
            _ => minor(number)
                .filter(|minor| *minor == old || old.major != new.major && old.minor == 0)
                .map(|_| new.to_string()),
        });
        let identity = base::requirement::names::identity(parts.name);
        let pins = self.fleet.pins_for(Some(self.repo), Format::Wheel, parts.name, &identity);
        let choices =
            pins.iter().find_map(|pin| pin.choices.wheel.as_ref().or(pin.choices.conda.as_ref()));
        let follows_major =
            choices.is_some_and(|choices| choices.iter().any(|(when, _)| when.depends_on_cuda()));
        let is_of_cuda = base::requirement::names::follows_cuda_versions(parts.name);
        let keeps_old_major = numbers_in(&moved).any(|number| is_of_major(&moved[number]));
        let is_for_a_person = old.major != new.major
            && (follows_major
                || is_of_cuda && keeps_old_major
                || spec.contains(&format!("+cu{}", old.major)));
        let spec = match () {
            () if is_for_a_person => "",
            () if is_of_cuda => &moved,
            () => spec,
        };
        format!("{}{spec}{tail}", for_cuda_major(head, old.major, new.major))
    }
}
