//! A dependency that a wheel lacks. It comes from a group that has just it, joins a list of the
//! wheel's own, or gets a new group.

use crate::drift::slots::Request;
use base::condition::{Arch, Cell, CudaVersion};
use base::packaging::TOOLKIT_WHEEL;
use base::requirement::Operator;
use base::requirement::{Format, Requirement, family, same_spec};
use base::rules::checkout::UNMANAGED_RELEASE;
use base::text::{Edit, Obstacle, sorted_place};
use fleet::model::{Declaration, Managed, Package, Reason, Version, WheelDependency, WheelTarget};
use formats::dependencies::{CONDA, Dependencies, NewGroup, NewList, NewSection, PYPROJECT};
use formats::pyproject::DEPENDENCIES;
use formats::{Role, Site};

use super::{ByCell, Wheel, missing, with_arch};
use crate::drift::{Action, Comparison, Drift, Stage};

pub(super) const GROUP_PREFIX: &str = "depends_on_";
const FOR_PIP: &str = "[requirements, pyproject]";
const CUDA_WHEELS: &str = "use_cuda_wheels";

/// The text of one entry that serves all of `lacking`, if there is one.
fn one_entry(wheel: Wheel<'_>, lacking: &ByCell<'_>) -> Option<String> {
    let text = lacking[0].1.unmarked();
    let arch =
        Some(lacking[0].0.arch).filter(|arch| lacking.iter().all(|(cell, _)| cell.arch == *arch));
    let cells = wheel.product.cells.iter().filter(|cell| arch.is_none_or(|arch| cell.arch == arch));
    let is_uniform = cells.eq(lacking.iter().map(|(cell, _)| cell))
        && lacking.iter().all(|(_, wanted)| wanted.unmarked() == text);
    is_uniform.then(|| with_arch(&text, arch))
}

fn is_nvidia_wheel(name: &str) -> bool {
    name == TOOLKIT_WHEEL || name.starts_with("nvidia-") && name != "nvidia-ml-py"
}

impl<'a> Comparison<'a> {
    pub(super) fn wheel_addition(
        &self,
        wheel: Wheel<'a>,
        name: &str,
        all: &ByCell<'a>,
        lacking: &ByCell<'a>,
    ) -> Drift {
        let (cell, wanted) = &lacking[0];
        let subject = missing(name, wanted.source);
        // Each architecture may need a spec of its own, and then they are added in turn.
        let on_first_arch: Vec<_> =
            lacking.iter().filter(|(own, _)| own.arch == cell.arch).cloned().collect();
        let text = one_entry(wheel, lacking).or_else(|| one_entry(wheel, &on_first_arch));
        let phrase = format!("wheel gains {name}");
        let present = wheel
            .entries(name)
            .into_iter()
            .find(|site| all.iter().any(|(cell, _)| site.holds(*cell)));
        if let Some(site) = present {
            let drift = wheel.drift(subject.clone(), site, format!("lacks {name} for {cell}"));
            let is_for_arch = Requirement::parse(&site.text)
                .and_then(|parts| parts.marker)
                .is_some_and(|marker| {
                    marker.starts_with("platform_machine")
                        && !marker.contains(" and ")
                        && !marker.contains(" or ")
                });
            let unmarked = if is_for_arch && one_entry(wheel, all).is_some() {
                self.rewrite(site, &with_arch(&site.text, None))
            } else {
                None
            };
            match (unmarked, &text) {
                (Some(action), _) => {
                    return drift.fixed_by(
                        Stage::Add,
                        format!("wheel needs {name} on every architecture"),
                        vec![action],
                    );
                }
                (None, None) => {
                    return drift.step("add a matrix entry for it, or a `when` in the manifest");
                }
                _ => {}
            }
        }
        let (path, line) = match wheel.feed {
            Some((file, entry)) => (&file.path, file.includes_line(entry)),
            None => (
                &wheel.pyproject.path,
                wheel.pyproject.line(&DEPENDENCIES).or(Some(wheel.product.line)),
            ),
        };
        let shown = text.clone().unwrap_or_else(|| lacking[lacking.len() - 1].1.to_string());
        let drift = Drift::new(
            subject,
            path,
            line,
            format!("the wheel of {} lacks `{shown}`", wheel.package.key),
        )
        .of(Some(wheel.package));
        match (wheel.feed, text) {
            (Some((file, entry)), text) => drift.fixed_by(Stage::Add, phrase, vec![self.add_to_feed(wheel, (file, entry), name, lacking, text)]),
            (None, _) if wheel.pyproject.is_generated(&DEPENDENCIES) || wheel.pyproject.is_dynamic("dependencies") => {
                drift.step("add it by hand, since another tool writes this list, from a source that is not here")
            }
            (None, text) => {
                let names = wheel.pyproject.strings(&DEPENDENCIES).into_iter().map(|(text, _)| Some(family(Requirement::parse(text)?.name)));
                let place = sorted_place(&names.collect::<Vec<_>>(), name);
                drift.edited(Stage::Add, phrase, wheel.pyproject.insert_string(&DEPENDENCIES, place, &text.unwrap_or(shown)))
            }
        }
    }

    fn add_to_feed(
        &self,
        wheel: Wheel<'a>,
        (file, entry): (&Dependencies, usize),
        name: &str,
        lacking: &ByCell<'a>,
        text: Option<String>,
    ) -> Action {
        let mut fitting = (0..file.groups.len())
            .filter(|group| self.gives_exactly(wheel, *group, lacking))
            .collect::<Vec<_>>();
        fitting.sort_by_key(|group| !file.groups[*group].name.starts_with(GROUP_PREFIX));
        if let Some(group) = fitting.first().map(|group| &file.groups[*group].name) {
            return include(file, entry, group);
        }
        let source = lacking[0].1.source;
        let is_switched = is_nvidia_wheel(name)
            && (file.mentions(CUDA_WHEELS) || wheel.pyproject.text().contains(CUDA_WHEELS));
        // A link's group also serves the build requirements and the conda environments.
        let wants_group = is_switched || self.for_environments(source).is_some();
        let text = text.filter(|_| {
            !is_switched && (!source.takes_suffix || !wheel.pyproject.builds_suffixed())
        });
        let text = text.filter(|text| !source.takes_suffix || !text.contains("-cu"));
        let own_list = text
            .as_ref()
            .filter(|_| !wants_group)
            .and_then(|text| Some((self.own_list(wheel, (file, entry), name, text)?, text)));
        if let Some((list, text)) = own_list {
            return Action::edit(&file.path, file.add_entry(list, text));
        }
        // A new group is included on the next look, when it fits.
        let content =
            Vec::from_iter(lacking.iter().map(|(cell, wanted)| format!("{cell} {wanted}")));
        let edit = self.new_group(wheel, (file, entry), name, lacking, text, is_switched);
        for_includes(file, entry, &content.join(", "), edit)
    }

    /// Whether a group gives each cell the missing dependency, as wanted, and nothing else.
    fn gives_exactly(&self, wheel: Wheel<'a>, group: usize, lacking: &ByCell<'a>) -> bool {
        let Some((file, entry)) = wheel.feed else { return false };
        let (entry, groups) = (&file.files[entry], [group]);
        let contexts = wheel.pyproject.contexts(entry, &wheel.product.cells);
        // The generator also runs with the file's own matrix, and for its other outputs.
        let outputs = entry.outputs();
        let runs = |context| {
            outputs.clone().all(|output| {
                file.resolve(&groups, output, context).all(|(_, list)| list.is_some())
            })
        };
        let is_only_for_wheels = || {
            outputs.clone().filter(|output| *output != PYPROJECT).all(|output| {
                let mut lists = file
                    .lists_of(group)
                    .filter(|list| file.sections[file.lists[*list].section].is_for(output));
                lists.all(|list| {
                    let mut entries = file.lists[list].texts().filter_map(Requirement::parse);
                    entries.all(|parts| family(parts.name) == family(&lacking[0].1.name))
                })
            })
        };
        let gives = |(cell, context): (&Cell, _)| {
            let Some(lists) = file
                .resolve(&groups, PYPROJECT, context)
                .map(|(_, list)| list)
                .collect::<Option<Vec<_>>>()
            else {
                return false;
            };
            let sites = lists.into_iter().flat_map(|list| {
                file.sites_of(list, Role::Run, Some(&[*cell]), &self.checkout.grid)
            });
            // An entry whose marker rules the cell out is read as a fallback, and gives it nothing.
            let sites: Vec<_> = sites
                .filter(|site| site.format == Format::Wheel && site.role() == Role::Run)
                .collect();
            match (&sites[..], lacking.iter().find(|(own, _)| own == cell)) {
                ([site], Some((_, wanted))) => self.is_as_wanted(wheel, site, wanted),
                (sites, wanted) => sites.is_empty() && wanted.is_none(),
            }
        };
        !entry.includes.contains(&group)
            && wheel.product.cells.iter().zip(&contexts).all(gives)
            && entry.contexts().iter().all(runs)
            && is_only_for_wheels()
    }

    fn is_as_wanted(&self, wheel: Wheel<'_>, site: &Site, wanted: &WheelDependency<'_>) -> bool {
        let has_opinion = matches!(wanted.source.version, Version::Spec(_) | Version::Named(_));
        let has_name = match wheel.pyproject.builds_suffixed() {
            true => Format::Wheel.canonical(&site.name) == Format::Wheel.canonical(&wanted.name),
            false => family(&site.name) == family(&wanted.name),
        };
        site.is_certain
            && has_name
            && wanted.extras.iter().all(|extra| site.has_extra(extra))
            && site.versions().is_some_and(|spec| {
                !has_opinion || same_spec(Format::Wheel, &spec.to_string(), &wanted.spec)
            })
    }

    /// A common list that feeds this wheel and no other `pyproject.toml` array.
    fn own_list(
        &self,
        wheel: Wheel<'_>,
        (file, entry): (&Dependencies, usize),
        name: &str,
        text: &str,
    ) -> Option<usize> {
        let in_conda = wheel.package.run.conda.iter().filter(|needed| family(&needed.name) == name);
        let has_same_spec = |needed: &Declaration| match &needed.version {
            Version::Spec(spec) => Requirement::parse(text)
                .and_then(|parts| parts.versions())
                .is_some_and(|own| own.means(Format::Conda, spec)),
            _ => true,
        };
        let suits_conda = !text.contains(['[', ';'])
            && (wheel.package.conda.is_none() || in_conda.into_iter().any(has_same_spec));
        let is_own = |group: &&usize| {
            let mut others = file
                .files
                .iter()
                .enumerate()
                .filter(|(index, other)| *index != entry && other.writes(PYPROJECT));
            !file.groups[**group].name.starts_with(GROUP_PREFIX)
                && others.all(|(_, other)| !other.includes.contains(group))
        };
        let lists = file.files[entry]
            .includes
            .iter()
            .filter(is_own)
            .flat_map(|group| file.lists_of(*group));
        let section = |list: &usize| &file.sections[file.lists[*list].section];
        let fits = |list: &usize| {
            !section(list).is_specific
                && section(list).is_for(PYPROJECT)
                && file.appearances(*list) == 1
                && (suits_conda || !section(list).is_for(CONDA))
        };
        lists.filter(fits).max_by_key(|list| {
            (file.groups[file.group_of(*list)].name.contains("run"), section(list).is_for(CONDA))
        })
    }

    fn new_group(
        &self,
        wheel: Wheel<'a>,
        (file, entry): (&Dependencies, usize),
        name: &str,
        lacking: &ByCell<'a>,
        uniform: Option<String>,
        is_switched: bool,
    ) -> Result<Edit, Obstacle> {
        let base = format!("{GROUP_PREFIX}{}", name.replace('-', "_"));
        let own = format!("{base}_for_{}", wheel.build.import.replace('.', "_"));
        let names = [base.clone(), own.clone(), format!("{own}_{}", lacking[0].0.arch)];
        let is_free = |name: &&String| file.groups.iter().all(|group| group.name != **name);
        let is_for_one_arch = lacking.iter().any(|(cell, wanted)| wanted.arch == Some(cell.arch))
            || lacking.iter().all(|(cell, _)| cell.arch == lacking[0].0.arch);
        let group = names.iter().take(if is_for_one_arch { 3 } else { 2 }).find(is_free);
        let group = group.ok_or_else(|| {
            format!("the groups `{base}` and `{own}` exist, and hold something else")
        })?;
        let source = lacking[0].1.source;
        let lists = match uniform {
            Some(text) => vec![(Vec::new(), Some(text))],
            None => {
                let context = wheel
                    .pyproject
                    .contexts(&file.files[entry], &wheel.product.cells)
                    .swap_remove(0);
                let is_suffixed = source.takes_suffix
                    && context.get("cuda_suffixed").is_some_and(|value| value == "true");
                let mut lists = Vec::from_iter(
                    is_switched.then(|| (vec![(CUDA_WHEELS, "false".to_owned())], None)),
                );
                for (mut selector, text) in self.entries_by_toolkit(lacking) {
                    selector.extend(is_suffixed.then(|| ("cuda_suffixed", "true".to_owned())));
                    lists.push((selector, text));
                }
                let newest = WheelTarget {
                    cuda: self.repo.toolkits[self.repo.toolkits.len() - 1],
                    suffixed: false,
                    release: self.release(),
                };
                let checked_in = newest
                    .dependencies(&wheel.package.run.wheel)
                    .into_iter()
                    .find(|wanted| family(&wanted.name) == name);
                lists.push((Vec::new(), checked_in.map(|wanted| wanted.to_string())));
                lists
            }
        };
        let in_conda =
            self.for_environments(source).and_then(|link| self.conda_section(wheel.package, link));
        let sections =
            in_conda.into_iter().chain([NewSection { outputs: FOR_PIP, lists }]).collect();
        file.add_group(&NewGroup { name: group.clone(), sections }, GROUP_PREFIX)
    }

    /// The selector of each toolkit, with its entry if it needs one.
    fn entries_by_toolkit(&self, lacking: &ByCell<'_>) -> Vec<NewList> {
        let text_for = |cuda: CudaVersion, arch: Arch| {
            lacking
                .iter()
                .find(|(cell, _)| *cell == Cell { cuda, arch })
                .map(|(_, wanted)| wanted.unmarked())
        };
        let texts_for = |cuda| Arch::ALL.map(|arch| text_for(cuda, arch));
        let mut lists = Vec::new();
        for &toolkit in &self.repo.toolkits {
            let mut same_major =
                self.repo.toolkits.iter().filter(|other| other.major == toolkit.major);
            let is_whole_major = same_major.all(|other| texts_for(*other) == texts_for(toolkit));
            let cuda = (
                "cuda",
                if is_whole_major { format!("{}.*", toolkit.major) } else { toolkit.to_string() },
            );
            match texts_for(toolkit) {
                [one, other] if one == other => lists.push((vec![cuda], one)),
                _ => lists.extend(Arch::ALL.map(|arch| {
                    (vec![("arch", arch.to_string()), cuda.clone()], text_for(toolkit, arch))
                })),
            }
        }
        let mut seen = Vec::new();
        lists.retain(|list| {
            !seen.contains(list) && {
                seen.push(list.clone());
                true
            }
        });
        lists
    }

    /// The package behind a dependency, if conda environments get it: a link, or one that follows releases.
    pub(super) fn for_environments(&self, needed: &Declaration) -> Option<usize> {
        let is_for_them =
            |id: &usize| needed.reason == Reason::Link || self.fleet.packages[*id].series.is_some();
        needed.target.filter(|id| is_for_them(id) && !self.repo.managed.is_empty())
    }

    /// The section that gives conda environments a link, if its conda entry is the same in every build.
    pub(super) fn conda_section(&self, package: &Package, link: usize) -> Option<NewSection> {
        let declared =
            if package.conda.is_some() { &package.run.conda } else { &package.run.wheel };
        let [needed] =
            declared.iter().filter(|needed| needed.target == Some(link)).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let naming = self.fleet.packages[link].naming.conda.as_ref()?;
        let spec = match &needed.version {
            Version::Spec(spec)
                if spec.clauses().next().is_some_and(|first| first.operator == Operator::Bare) =>
            {
                format!("={spec}")
            }
            Version::Spec(spec) if needed.takes_alpha_floor => spec.with_alpha_floor().to_string(),
            Version::Spec(spec) => spec.to_string(),
            Version::Consumer(_) => self.release().wheel_spec(),
            Version::Producer(release) | Version::Named(release) => release.wheel_spec(),
            Version::Unstated | Version::Undecided => String::new(),
        };
        let text = format!(
            "{}{spec}",
            naming
                .dev
                .as_ref()
                .or(naming.names.first().map(|(_, name)| name).filter(|_| package.conda.is_none()))
                .unwrap_or(&needed.name)
        );
        (needed.when.is_always() && !text.contains('{'))
            .then(|| NewSection { outputs: CONDA, lists: vec![(Vec::new(), Some(text))] })
    }

    /// A step for each release pin that an edit has added, where the repo's own script must move it.
    pub(super) fn unmanaged_release_pins(&self, done: &[Drift], drifts: &mut Vec<Drift>) {
        let has_script = || {
            self.tree.files().iter().any(|path| {
                path.ends_with(".sh") && (path.contains("release") || path.contains("version"))
            })
        };
        for wheel in self.declared_wheels().filter(|_| !self.repo.manages(Managed::Release)) {
            let is_added = |site: &&Site| {
                done.iter().any(|drift| drift.package == Some(wheel.package.id) && matches!(&drift.subject, crate::drift::Subject::Missing { identity, format: Format::Wheel, .. } if *identity == site.identity))
            };
            let is_release_pin =
                |site: &&Site| site.has_alpha_floor() && site.pinned_release().is_some();
            let mut added: Vec<_> = wheel
                .product
                .with_role(Role::Run)
                .filter(is_release_pin)
                .filter(is_added)
                .collect();
            added.dedup_by_key(|site| &site.identity);
            for site in added {
                let what = format!(
                    "now pins {} to a release, which the repo's release script may not move",
                    family(&site.name)
                );
                let drift = wheel.drift(crate::drift::Subject::Consequence, site, what);
                let help =
                    "add the name to that script, or add `release` to `manage` in the manifest";
                drifts.push(if has_script() || self.checkout.release.is_some() {
                    drift.step(help)
                } else {
                    drift.tell(UNMANAGED_RELEASE, help)
                });
            }
        }
    }
}

/// Includes a group in an entry of `files`.
pub(super) fn include(file: &Dependencies, entry: usize, group: &str) -> Action {
    for_includes(file, entry, group, file.include(entry, group))
}

/// An edit that leads to a new include in an entry of `files`. If others share its list of
/// includes, it is made only if each of them asks for `what`.
pub(super) fn for_includes(
    file: &Dependencies,
    entry: usize,
    what: &str,
    edit: Result<Edit, Obstacle>,
) -> Action {
    let list = file.includes_start(entry);
    let asked = Request::Include { list, group: what.to_owned() };
    Action::edit(&file.path, edit).shared(asked, entry, file.include_sharers(entry))
}
