//! Version specs in a recipe, and in the variables that it takes them from.

use super::actions::Action;
use super::{Output, Review};
use crate::checkout::recipe::{Definition, Entry, Spec, VariantFile};
use crate::finding::Finding;
use crate::model::{self, Fleet, Package, Reason, Requirement, Version};
use crate::patch::{Draft, Purpose};
use crate::render::header;
use crate::requirement::{Format, same_spec};
use crate::text::Splice;
use crate::yaml::Style;
use crate::yaml::edit::Edit;

/// The spec that the manifest asks for, placeholders and all. Release pins are left to release scripts.
fn opinion(needed: &Requirement) -> Option<String> {
    match &needed.version {
        Version::Spec(spec) => Some(spec.clone()),
        Version::Named(release) => Some(release.conda_spec()),
        Version::Unstated | Version::Consumer(_) | Version::Producer(_) => None,
    }
}

impl<'a> Review<'a> {
    /// Those of `requirements` that `entry` stands for.
    fn for_entry(
        &self,
        entry: &Entry,
        requirements: impl IntoIterator<Item = &'a Requirement>,
    ) -> Vec<&'a Requirement> {
        let is_named = |needed: &&Requirement| match needed.name.contains('{') {
            true => self
                .repo
                .toolkits
                .iter()
                .any(|toolkit| toolkit.fill(&needed.name).eq_ignore_ascii_case(&entry.name)),
            false => needed.name.eq_ignore_ascii_case(&entry.name),
        };
        requirements.into_iter().filter(is_named).collect()
    }

    /// What the manifest declares for an entry, or else its named pin, if the entry has a spec.
    fn declared_or_pinned(
        &self,
        entry: &Entry,
        declared: impl IntoIterator<Item = &'a Requirement>,
    ) -> Vec<&'a Requirement> {
        let pins = [&self.repo.pins.conda, &self.fleet.pins.conda]
            .into_iter()
            .filter(|_| !entry.is_bare());
        let mut layers = std::iter::once(self.for_entry(entry, declared))
            .chain(pins.map(|pins| self.for_entry(entry, pins)));
        layers.find(|found| !found.is_empty()).unwrap_or_default()
    }

    pub(super) fn run_specs(&mut self, output: Output<'a>) {
        let Output { package, build, part, .. } = output;
        for (entries, declared) in
            [(&part.run, &package.run.conda), (&part.constraints, &build.constraints)]
        {
            for entry in entries {
                // A host entry that said the same goes on saying the same.
                let is_twin = |host: &&Entry| {
                    let agrees = |cell: usize| {
                        host.values[cell]
                            .as_ref()
                            .zip(entry.values[cell].as_ref())
                            .is_some_and(|(one, other)| same_spec(Format::Conda, one, other))
                    };
                    let cells: Vec<_> =
                        (0..self.recipe.cells.len()).filter(|cell| host.may_hold(*cell)).collect();
                    host.name == entry.name
                        && !host.is_bare()
                        && !cells.is_empty()
                        && cells.iter().all(|cell| entry.may_hold(*cell) && agrees(*cell))
                        && self.for_entry(host, &build.host).is_empty()
                };
                let twins: Vec<_> = self.recipe.hosts(part).filter(is_twin).collect();
                let has_alternatives =
                    entries.iter().filter(|other| other.name == entry.name).count() > 1;
                self.check_spec(
                    package,
                    entry,
                    &self.declared_or_pinned(entry, declared),
                    &twins,
                    Some(output).filter(|_| !has_alternatives),
                );
            }
        }
    }

    /// `build` and `host` entries that have a spec, and no run entry to follow.
    pub(super) fn build_specs(&mut self) {
        for (index, part) in self.recipe.parts.iter().enumerate() {
            let served: Vec<_> = self
                .outputs
                .iter()
                .copied()
                .filter(|output| output.index == index || output.part.shared == Some(index))
                .collect();
            let Some(first) = served.first() else { continue };
            for entry in part
                .build
                .iter()
                .filter(|entry| !entry.is_bare() && entry.values.iter().any(Option::is_some))
            {
                self.check_spec(
                    first.package,
                    entry,
                    &self.declared_or_pinned(entry, &first.build.build),
                    &[],
                    None,
                );
            }
            for entry in part.host.iter().filter(|entry| !entry.is_bare()) {
                let wishes: Vec<_> =
                    served.iter().filter_map(|output| self.host_wish(*output, entry)).collect();
                let spelled = |wish: &Vec<&Requirement>| {
                    wish.iter().map(|needed| opinion(needed)).collect::<Vec<_>>()
                };
                let runs_with_it = |output: &Output<'_>| output.part.has_spec_for(&entry.name);
                match wishes.first() {
                    Some(wish) if wishes.iter().all(|other| spelled(other) == spelled(wish)) => {
                        self.check_spec(first.package, entry, wish, &[], None)
                    }
                    None if !served.iter().any(runs_with_it) => self.check_spec(
                        first.package,
                        entry,
                        &self.declared_or_pinned(entry, []),
                        &[],
                        None,
                    ),
                    _ => {}
                }
            }
        }
    }

    /// What an output itself says about a host entry.
    fn host_wish(&self, output: Output<'a>, entry: &Entry) -> Option<Vec<&'a Requirement>> {
        let links = output.package.run.conda.iter().filter(|needed| {
            needed.reason == Reason::Link && opinion(needed).is_some_and(|spec| !spec.is_empty())
        });
        let links = links.filter(|_| !output.part.has_spec_for(&entry.name));
        [self.for_entry(entry, &output.build.host), self.for_entry(entry, links)]
            .into_iter()
            .find(|found| !found.is_empty())
    }

    /// `splittable` is the output whose entry may give way to one for each CUDA major.
    fn check_spec(
        &mut self,
        package: &Package,
        entry: &Entry,
        wanted: &[&Requirement],
        twins: &[&Entry],
        splittable: Option<Output<'_>>,
    ) {
        let cells =
            self.recipe.cells.iter().enumerate().filter(|(index, _)| entry.may_hold(*index));
        let wishes: Vec<_> = cells
            .filter_map(|(index, cell)| {
                Some((
                    index,
                    cell,
                    opinion(wanted.iter().find(|needed| needed.when.holds(*cell))?)?,
                ))
            })
            .collect();
        let is_met = |(index, cell, spec): &(usize, &crate::condition::Cell, String)| {
            entry.values[*index]
                .as_ref()
                .is_some_and(|value| same_spec(Format::Conda, value, &cell.cuda.fill(spec)))
        };
        let Some((_, _, spec)) = wishes.iter().find(|wish| !is_met(wish)) else { return };
        let is_release = wanted.iter().all(|needed| matches!(needed.version, Version::Named(_)));
        if is_release && entry.values.iter().all(Option::is_none) {
            return;
        }

        let is_certain = entry.holds.iter().all(Option::is_some);
        let is_uniform = wishes.iter().all(|(_, _, other)| other == spec);
        if let Some(output) = splittable.filter(|_| {
            !is_uniform && is_certain && entry.spec == Spec::Literal && twins.is_empty()
        }) {
            let declared = output.package.run.conda.iter().chain(&output.build.constraints);
            if wanted.iter().all(|needed| {
                declared.clone().any(|own| std::ptr::eq(own, *needed))
                    && self.new_line(needed, &needed.name).is_some()
            }) {
                return self.remove(output, "run", entry);
            }
        }
        let has_rival = !is_certain && splittable.is_none();
        let new_spec = self.with_variables(spec).filter(|_| is_uniform && !has_rival);
        let actions = new_spec.and_then(|new| {
            let own = self.respell(entry, &new)?;
            Some(twins.iter().filter_map(|twin| self.respell(twin, &new)).chain([own]).collect())
        });
        let shown = if spec.is_empty() { "any version" } else { spec };
        match actions {
            Some(actions) => self.propose(
                package,
                entry.line,
                format!("{} becomes {shown}", entry.name),
                actions,
            ),
            None => {
                let message = format!(
                    "`{}` should be {} {shown}, and cannot be changed with certainty",
                    entry.text, entry.name
                );
                self.leave(package, entry.line, message, "change it by hand, or give the dependency the spec that it has in the manifest");
            }
        }
    }

    /// The edit that gives an entry this spec: in place, or where its variable is defined.
    fn respell(&self, entry: &Entry, spec: &str) -> Option<Action> {
        let editor = self.recipe.editor();
        let in_recipe = |splice| Action::Replace { variant_file: None, splice };
        let Spec::Variable { operator, name } = &entry.spec else {
            let is_readable = entry.spec_start > 0
                && entry.values.iter().all(Option::is_some)
                && entry.node.style != Style::Block;
            let head = &entry.text[..entry.spec_start];
            let gap = if head.ends_with(' ')
                || !entry.is_bare() && spec.starts_with(['<', '>', '=', '!', '~'])
            {
                ""
            } else {
                " "
            };
            return is_readable.then(|| {
                in_recipe(editor.replace(&entry.node, format!("{head}{gap}{spec}").trim_end()))
            });
        };
        let value = spec
            .strip_prefix(operator.as_str())
            .filter(|value| !value.is_empty() && !value.contains('{'))?;
        match self.recipe.variables.definitions.get(name)? {
            Definition::Variant { file, values } => {
                let variants = &self.recipe.variables.files[*file];
                let [only] = &values[..] else { return None };
                (!header::is_generated(&variants.text)).then(|| Action::Replace {
                    variant_file: Some(*file),
                    splice: variants.editor().replace(only, value),
                })
            }
            Definition::Context(node) => Some(in_recipe(editor.replace(node, value))),
            Definition::Set(range) => {
                Some(in_recipe(Splice { range: range.clone(), text: value.to_owned() }))
            }
            Definition::Computed => None,
        }
    }
}

/// Sets the declared variants that a hand-written variant file has, with one value each.
pub fn patch_variants(
    draft: &mut Draft<'_>,
    fleet: &Fleet,
    recipe: &model::Recipe,
) -> Result<(), Finding> {
    let Some(package) = recipe.outputs.first().map(|&id| &fleet.packages[id].key) else {
        return Ok(());
    };
    for file in VariantFile::read_all(draft, &recipe.folder)?
        .iter()
        .filter(|file| !header::is_generated(&file.text))
    {
        draft.consider(&file.path);
        let (mut splices, mut purposes) = (Vec::new(), Vec::new());
        for (key, wanted) in &recipe.variants {
            let entries = file.root.entries().iter().filter(|(name, _)| name.text() == Some(key));
            let values: Vec<_> = entries.flat_map(|(_, values)| values.items()).collect();
            let Some(line) = values.first().map(|value| value.position.line) else { continue };
            match (&values[..], &wanted[..]) {
                _ if values
                    .iter()
                    .map(|value| value.text())
                    .eq(wanted.iter().map(|value| Some(&**value))) => {}
                ([value], [new]) if value.text().is_some() => {
                    splices.push(file.editor().replace(value, new));
                    purposes.push(Purpose::new(package, format!("{key} becomes {new}"), line));
                }
                _ => {
                    let message = format!("`{key}` should be {}", wanted.join(", "));
                    draft.findings.push(crate::patch::step(
                        package,
                        &file.path,
                        line,
                        message,
                        "a variant with several values is changed by hand",
                    ));
                }
            }
        }
        if let Some(first) = purposes.first() {
            let edited = file.editor().apply(&Edit::replacing(splices), VariantFile::parse);
            draft.edit(
                &file.path,
                &file.text,
                edited.map_err(|obstacle| first.refusal(&file.path, &obstacle))?,
                &purposes,
            )?;
        }
    }
    Ok(())
}
