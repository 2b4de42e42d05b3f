//! The supported CUDA versions, in `dependencies.yaml` and in the conditions of recipes.

use super::{Action, Comparison, Drift, Stage, Start, Subject};
use crate::checkout::Role;
use crate::checkout::dependencies::{Dependencies, PYPROJECT, PackageList, Section};
use crate::condition::CudaVersion;
use crate::requirement::{Format, Parts, cuda_major_in, for_cuda_major};
use crate::text::{Edit, Obstacle, Splice, glob_matches, numbers_in};
use crate::yaml::Node;

/// `text` with each number replaced for which `change` has another.
pub(super) fn renumbered(text: &str, change: impl Fn(&str) -> Option<String>) -> String {
    let splices: Vec<_> = numbers_in(text)
        .filter_map(|range| Some(Splice { text: change(&text[range.clone()])?, range }))
        .collect();
    crate::text::splice(text, &splices)
}

fn spec_of(item: &Node) -> Option<&str> {
    Some(Parts::split(item.text()?)?.spec)
}

/// Whether a list is pinned to the version that chooses it, as `cuda-version=12.9` is.
pub(super) fn is_versioned(list: &PackageList, version: &str) -> bool {
    list.items()
        .iter()
        .filter_map(spec_of)
        .any(|spec| numbers_in(spec).any(|number| spec[number] == *version))
}

/// Whether two lists have the same selector, but for one key.
pub(super) fn differs_only_in(key: &str, one: &PackageList, other: &PackageList) -> bool {
    let rest = |list: &PackageList| {
        let mut rest: Vec<_> =
            list.selector.iter().filter(|(own, _)| own != key).cloned().collect();
        rest.sort();
        rest
    };
    rest(one) == rest(other)
}

/// The actions that remove one item of `matrices`, or its whole group if nothing else is in it.
pub(super) fn list_removal(file: &Dependencies, list: usize) -> Vec<Action> {
    let group = file.group_of(list);
    let includes = || (0..file.files.len()).filter_map(|entry| file.remove_include(entry, group));
    let edits: Vec<_> = match file.remove_list(list) {
        Some(edit) => vec![Ok(edit)],
        None if includes().next().is_some() => includes().map(Ok).collect(),
        None => vec![file.remove_group(group)],
    };
    edits.into_iter().map(|edit| Action::edit(&file.path, edit)).collect()
}

impl Comparison<'_> {
    pub(super) fn cuda_versions(&self, start: &Start, drifts: &mut Vec<Drift>) {
        let known = drifts.len();
        for file in &self.checkout.dependency_files {
            self.environment_matrices(start, file, drifts);
            for section in file.sections.iter().filter(|section| section.is_specific) {
                self.cuda_lists(start, file, section, drifts);
            }
            if drifts.len() == known && start.versions.toolkits != self.repo.toolkits {
                drifts.extend(unserved_environments(file));
            }
        }
        self.names_of_dropped_majors(start, drifts);
        self.recipe_conditions(start, drifts);
        drifts[known..].iter_mut().for_each(|drift| drift.origin = self.repo.toolkits_at);
    }

    fn toolkit_of(&self, major: u32) -> Option<CudaVersion> {
        self.repo.toolkits.iter().rfind(|toolkit| toolkit.major == major).copied()
    }

    /// The `cuda` values of each entry of `files`.
    fn environment_matrices(&self, start: &Start, file: &Dependencies, drifts: &mut Vec<Drift>) {
        let (document, repo) = (&file.document, self.repo);
        for entry in &file.files {
            let Some((key, list)) =
                entry.node.get("matrix").and_then(|matrix| matrix.entry("cuda"))
            else {
                continue;
            };
            let values: Vec<_> =
                list.items().iter().map(|item| item.text().and_then(CudaVersion::parse)).collect();
            let mut found = |what: String, phrase: String, edit: Result<Edit, Obstacle>| {
                let message = format!("`{}` {what}", entry.name);
                drifts.push(
                    Drift::new(Subject::Cuda, &file.path, document.line(key), message).edited(
                        Stage::Versions,
                        phrase,
                        edit,
                    ),
                );
            };
            for (index, item) in list.items().iter().enumerate() {
                let Some(version) =
                    values[index].filter(|version| !repo.toolkits.contains(version))
                else {
                    continue;
                };
                // An environment that lags behind the others does so on purpose.
                let was_built = start.versions.toolkits.contains(&version)
                    && self.toolkit_of(version.major).is_some();
                if repo.supports_cuda(version) && !was_built {
                    continue;
                }
                let instead = self
                    .toolkit_of(version.major)
                    .or((values.len() == 1).then(|| repo.toolkits[0]));
                let what =
                    format!("is made for CUDA {version}, which the manifest does not build with");
                match instead.filter(|instead| !values.contains(&Some(*instead))) {
                    Some(new) => found(
                        what,
                        format!("CUDA {version} becomes {new}"),
                        Ok(document.replace(item, &new.to_string()).into()),
                    ),
                    None => found(
                        what,
                        format!("CUDA {version} goes"),
                        Ok(document.remove_item(key, list, index)),
                    ),
                }
            }
            let has_major = |versions: &[CudaVersion], major| {
                versions.iter().any(|version| version.major == major)
            };
            let values: Vec<_> = values.into_iter().flatten().collect();
            let is_of_newest = start
                .versions
                .toolkits
                .last()
                .is_some_and(|newest| has_major(&values, newest.major));
            let is_new = |toolkit: &&CudaVersion| {
                !has_major(&start.versions.toolkits, toolkit.major)
                    && !has_major(&values, toolkit.major)
            };
            for toolkit in repo
                .toolkits
                .iter()
                .filter(is_new)
                .filter(|_| is_of_newest && !entry.writes(PYPROJECT))
            {
                let place = values.iter().take_while(|version| *version < toolkit).count();
                let edit = document.insert_item(key, list, place, &[format!("\"{toolkit}\"")]);
                found(
                    format!("is not made for CUDA {toolkit}"),
                    format!("environments are made for CUDA {toolkit}"),
                    edit,
                );
            }
        }
    }

    fn cuda_lists(
        &self,
        start: &Start,
        file: &Dependencies,
        section: &Section,
        drifts: &mut Vec<Drift>,
    ) {
        let (repo, group) = (self.repo, &file.groups[section.group].name);
        let lists = &file.lists[section.lists.clone()];
        let drift = |list: &PackageList, message| {
            Drift::new(Subject::Cuda, &file.path, file.document.line(&list.holder), message)
        };
        let others = repo
            .other_cuda
            .minors
            .iter()
            .filter(|version| !start.versions.cuda_minors.contains(version));
        let known = drifts.len();
        for &version in repo.toolkits.iter().chain(others) {
            for model in lists.iter().filter(|list| self.is_model_for(start, lists, list, version))
            {
                let Some(old) = model.cuda() else { continue };
                let pattern = if model.cuda_minor().is_some() {
                    version.to_string()
                } else {
                    format!("{}.*", version.major)
                };
                let after = lists
                    .iter()
                    .rfind(|list| {
                        list.cuda().is_some_and(|own| own <= version)
                            && differs_only_in("cuda", list, model)
                    })
                    .unwrap_or(model);
                let edit = file.copy_list(model, after, ("cuda", &pattern), |text| {
                    self.entry_for(text, old, version)
                });
                let message = format!("`{group}` has no list for CUDA {pattern} like this one");
                drifts.push(drift(model, message).edited(
                    Stage::Versions,
                    format!("lists are added for CUDA {version}"),
                    edit,
                ));
            }
            drifts.extend(self.list_beside_fallback(start, file, section, version));
        }
        // New lists come first, since the ones that go may be their models.
        for index in section.lists.clone().filter(|_| drifts.len() == known).collect::<Vec<_>>() {
            let list = &file.lists[index];
            let Some(version) = list.cuda() else { continue };
            let is_supported = list
                .cuda_minor()
                .map_or(repo.supports_cuda_major(version.major), |minor| repo.supports_cuda(minor));
            if !is_supported {
                let pattern = list.pattern("cuda").unwrap_or_default();
                let message = format!(
                    "`{group}` has a list for CUDA {pattern}, which the manifest does not support"
                );
                drifts.push(drift(list, message).fixed_by(
                    Stage::Versions,
                    format!("the lists for CUDA {pattern} go"),
                    list_removal(file, index),
                ));
            }
        }
    }

    /// Whether `list` is the one among `lists` that a copy for `version` should be made of.
    fn is_model_for(
        &self,
        start: &Start,
        lists: &[PackageList],
        list: &PackageList,
        version: CudaVersion,
    ) -> bool {
        let Some(old) = list.cuda().filter(|old| *old < version) else { return false };
        let kin = || lists.iter().filter(|other| differs_only_in("cuda", list, other));
        let is_as_wide = |other: &&PackageList| {
            other.selector.iter().all(|pair| pair.0 == "cuda" || list.selector.contains(pair))
        };
        let is_served = lists.iter().filter(is_as_wide).any(|other| {
            other.pattern("cuda").is_some_and(|pattern| glob_matches(pattern, &version.to_string()))
        });
        let is_nearest =
            kin().filter_map(PackageList::cuda).all(|other| other <= old || other > version);
        let is_new_major =
            !start.versions.toolkits.iter().any(|toolkit| toolkit.major == version.major)
                && self.repo.toolkits.contains(&version);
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
        let is_of_old_major = |item: &Node| {
            item.text().is_some_and(|text| self.entry_for(text, old, version) != text)
        };
        let model = lists.iter().find(|list| {
            let mut kin = lists.iter().filter(|other| differs_only_in("cuda", list, other));
            list.pattern("cuda").is_none()
                && list.items().iter().any(is_of_old_major)
                && !kin.any(|other| is_for(other, old) || is_for(other, version))
                && !lists.iter().any(|other| {
                    is_for(other, old)
                        && other
                            .items()
                            .iter()
                            .map(Node::text)
                            .eq(list.items().iter().map(Node::text))
                })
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
        let drift =
            Drift::new(Subject::Cuda, &file.path, file.document.line(&model.holder), message);
        Some(drift.edited(Stage::Versions, format!("lists are added for CUDA {version}"), edit))
    }

    /// An entry for CUDA `old`, as it reads for `new`. A spec that a person must choose is left out.
    fn entry_for(&self, text: &str, old: CudaVersion, new: CudaVersion) -> String {
        let Some(parts) = Parts::split(text) else { return text.to_owned() };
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
        let identity = crate::requirement::names::identity(parts.name);
        let pins = self.fleet.pins_for(Some(self.repo), Format::Wheel, parts.name, &identity);
        let choices =
            pins.iter().find_map(|pin| pin.choices.wheel.as_ref().or(pin.choices.conda.as_ref()));
        let follows_major =
            choices.is_some_and(|choices| choices.iter().any(|(when, _)| when.depends_on_cuda()));
        let is_of_cuda = crate::requirement::names::follows_cuda_versions(parts.name);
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

    /// A list for all versions may still name a wheel of a major that is gone.
    fn names_of_dropped_majors(&self, start: &Start, drifts: &mut Vec<Drift>) {
        let is_dropped = |major: &u32| {
            start.versions.cuda_majors.contains(major) && !self.repo.supports_cuda_major(*major)
        };
        let mut seen = std::collections::HashSet::new();
        for (_, site) in self.checkout.sites().filter(|(_, site)| site.format == Format::Wheel) {
            let of_extra =
                || site.extras().into_iter().find_map(|extra| cuda_major_in(&format!("-{extra}")));
            let Some((major, slot)) = cuda_major_in(&site.name)
                .or_else(of_extra)
                .filter(is_dropped)
                .zip(site.slot.as_ref().ok())
            else {
                continue;
            };
            if site.list.labels.iter().any(|label| label.starts_with("cuda="))
                || !seen.insert((site.path(), site.line))
            {
                continue;
            }
            let drift = Drift::at(
                Subject::Cuda,
                site,
                format!("`{}` is for CUDA {major}, which the manifest does not support", site.text),
            );
            let new = for_cuda_major(&site.text, major, self.repo.toolkits[0].major);
            drifts.push(
                if site.role() == Role::Extra && site.list.labels[0].contains(&major.to_string()) {
                    drift.step("remove this extra")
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

/// A step for each section on which the generator would fail, for some environment that it writes.
pub(super) fn unserved_environments(file: &Dependencies) -> Vec<Drift> {
    let mut drifts = Vec::new();
    for entry in &file.files {
        let outputs = entry.node.items_of("output").iter().filter_map(Node::text);
        for (output, context) in outputs
            .flat_map(|output| entry.contexts().into_iter().map(move |context| (output, context)))
        {
            let Some(cuda) = context.get("cuda") else { continue };
            for (section, _) in
                file.resolve(&entry.includes, output, &context).filter(|(_, list)| list.is_none())
            {
                let message = format!(
                    "`{}` has no list for CUDA {cuda}, so the generator will fail",
                    file.groups[section.group].name
                );
                drifts.push(
                    Drift::new(
                        Subject::Cuda,
                        &file.path,
                        file.document.line(&section.node),
                        message,
                    )
                    .step("add one to its `matrices`"),
                );
            }
        }
    }
    drifts
}
