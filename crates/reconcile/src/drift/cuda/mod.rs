//! The supported CUDA versions, in `dependencies.yaml` and in the conditions of recipes.

mod lists;

use base::condition::CudaVersion;
use base::requirement::{Format, cuda_major_in, for_cuda_major};
use base::text::{Edit, Obstacle, Splice};
use base::yaml::Node;
use formats::Role;
use formats::dependencies::{Dependencies, PYPROJECT};

use super::{Comparison, Drift, Stage, Start, Subject};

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
