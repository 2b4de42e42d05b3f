//! The sites of `dependencies.yaml`: for each wheel that it feeds, and for everything else.

use std::sync::Arc;

use base::condition::{Arch, Cell, CudaVersion, Grid};
use base::path::{folder_of, name_of};
use base::requirement::{Format, Requirement, cuda_major_in};
use base::text::{glob_matches, numbers_in};
use base::yaml::Node;

use super::{CONDA, Context, Dependencies, FileEntry, PYPROJECT, PackageList};
use crate::{List, Role, Site, Syntax, with_marker};

impl Dependencies {
    /// Every site of the groups that a wheel's entry of `files` includes. `contexts` has one item
    /// for each cell of `grid`.
    pub fn wheel_sites(&self, file: usize, contexts: &[Context], grid: &Grid) -> Vec<Site> {
        let mut groups = self.files[file].includes.clone();
        groups.sort_unstable();
        groups.dedup();
        let chosen = |context| {
            self.resolve(&groups, PYPROJECT, context)
                .filter_map(|(_, list)| list)
                .collect::<Vec<_>>()
        };
        let chosen: Vec<_> = contexts.iter().map(chosen).collect();
        let mut sites = Vec::new();
        for list in groups.iter().flat_map(|group| self.lists_of(*group)) {
            let cells = grid.cells.iter().zip(&chosen).filter(|(_, lists)| lists.contains(&list));
            let cells: Vec<_> = cells.map(|(cell, _)| *cell).collect();
            let is_for_wheels = self.sections[self.lists[list].section].is_for(PYPROJECT);
            let role = match (cells.is_empty(), is_for_wheels) {
                (false, _) => Role::Run,
                (true, true) => Role::Fallback,
                (true, false) => Role::Environment,
            };
            sites.extend(self.sites_of(
                list,
                role,
                Some(&cells[..]).filter(|cells| !cells.is_empty()),
                grid,
            ));
        }
        sites
    }

    /// The sites of a group that no wheel's dependencies come from.
    pub fn other_sites(&self, group: usize, grid: &Grid) -> Vec<Site> {
        let including = self.files.iter().filter(|file| file.includes.contains(&group));
        let role = |file: &FileEntry| {
            file.table().map(|_| if file.is_for_building() { Role::Build } else { Role::Extra })
        };
        let role = including.filter_map(role).min().unwrap_or(Role::Environment);
        self.lists_of(group).flat_map(|list| self.sites_of(list, role, None, grid)).collect()
    }

    /// The sites of one list. It has `wheel_role` for pip, and applies in `chosen_in` if that is known.
    pub fn sites_of(
        &self,
        index: usize,
        wheel_role: Role,
        chosen_in: Option<&[Cell]>,
        grid: &Grid,
    ) -> Vec<Site> {
        let list = &self.lists[index];
        let section = &self.sections[list.section];
        let formats =
            [(Format::Wheel, section.is_for_pip()), (Format::Conda, section.is_for(CONDA))];
        let syntax = match (section.is_for_pip(), section.is_for(CONDA)) {
            (true, true) => Syntax::CondaAndPip,
            (true, false) => Syntax::Pip,
            _ => Syntax::Conda,
        };
        let mut lists: Vec<Arc<List>> = Vec::new();
        let mut described = |role: Role, syntax: Syntax| {
            let known =
                lists.iter().find(|list| (list.role, list.syntax) == (role, syntax)).cloned();
            known.unwrap_or_else(|| {
                lists.push(Arc::new(self.describe(index, role, syntax)));
                lists[lists.len() - 1].clone()
            })
        };
        let mut sites = Vec::new();
        for (place, item) in list.items().iter().enumerate() {
            let for_pip = item
                .items_of("pip")
                .iter()
                .map(|node| (node, Format::Wheel, Syntax::Pip, Role::Environment));
            let own = formats.iter().filter(|(_, is_used)| *is_used).map(|(format, _)| {
                (
                    item,
                    *format,
                    syntax,
                    if *format == Format::Wheel { wheel_role } else { Role::Environment },
                )
            });
            for (node, format, syntax, role) in own.chain(for_pip) {
                let Some(text) = node.text() else { continue };
                let role =
                    if role == Role::Run { role } else { special_role(list, text).unwrap_or(role) };
                let written =
                    (node.range.clone(), self.document.quotes(node), self.document.line(node));
                let mut read_as = |role, cells: Option<&[Cell]>| {
                    let list = described(role, syntax);
                    let mut site =
                        Site::of_text(&list, format, text, written.clone(), (index, place))?;
                    site.cells =
                        cells.map_or_else(|| self.stands_for(index, &site, grid), <[Cell]>::to_vec);
                    Some(with_marker(site, grid)).filter(|sites| !sites.is_empty())
                };
                // A marker may rule out every cell that chooses the list. The generator still
                // writes the entry where it is given no matrix.
                let found = read_as(role, chosen_in)
                    .or_else(|| chosen_in.and_then(|_| read_as(Role::Fallback, None)));
                sites.extend(found.into_iter().flatten());
            }
        }
        sites
    }

    fn describe(&self, index: usize, role: Role, syntax: Syntax) -> List {
        let selector =
            self.lists[index].selector.iter().map(|(key, pattern)| format!("{key}={pattern}"));
        let nested_in = Some(name_of(folder_of(&self.path))).filter(|folder| !folder.is_empty());
        let group = self.groups[self.group_of(index)].name.clone();
        let labels =
            [group].into_iter().chain(selector).chain(nested_in.map(str::to_owned)).collect();
        List { path: self.path.clone(), role, syntax, labels, is_shared_build: false }
    }

    /// The cells that an entry speaks for, when the generator's other matrix values are not known.
    fn stands_for(&self, index: usize, site: &Site, grid: &Grid) -> Vec<Cell> {
        let list = &self.lists[index];
        let matches = |pattern: Option<&str>, value: String| {
            pattern.is_none_or(|pattern| glob_matches(pattern, &value))
        };
        let admits = |list: &PackageList, cuda: &CudaVersion| {
            matches(list.pattern("cuda"), cuda.to_string())
        };
        let mut toolkits: Vec<_> = grid.cells.iter().map(|cell| cell.cuda).collect();
        toolkits.dedup();
        let newest = toolkits.last().copied();
        let section = &self.sections[list.section];
        let by_cuda = || {
            self.lists[section.lists.clone()].iter().filter(|other| other.pattern("cuda").is_some())
        };
        if let Some(major) = cuda_major_in(&site.name).filter(|_| list.cuda_minor().is_none()) {
            toolkits.retain(|toolkit| toolkit.major == major);
            toolkits.extend(toolkits.is_empty().then(|| CudaVersion::first_of(major)));
        } else if list.pattern("cuda").is_some() {
            toolkits.retain(|toolkit| admits(list, toolkit));
            toolkits.extend(list.cuda().filter(|_| toolkits.is_empty()));
        } else if by_cuda().next().is_some() {
            // A fallback is for the versions that have no list, or else repeats one of the lists.
            let repeats = |other: &&PackageList| {
                other.items().iter().any(|item| item.text() == Some(&site.text))
            };
            let repeated = by_cuda()
                .rfind(repeats)
                .and_then(|other| toolkits.iter().rfind(|toolkit| admits(other, toolkit)).copied());
            let names_it = |other: &&PackageList| {
                other.items().iter().filter_map(Node::text).any(|text| text.starts_with(&site.name))
            };
            toolkits.retain(|toolkit| {
                !by_cuda().any(|other| {
                    admits(other, toolkit) && (other.selector.len() == 1 || names_it(&other))
                })
            });
            toolkits.extend(repeated.or(newest).filter(|_| toolkits.is_empty()));
        }
        let on_arch = |arch: &Arch| matches(list.pattern("arch"), arch.to_string());
        Cell::grid(&toolkits).into_iter().filter(|cell| on_arch(&cell.arch)).collect()
    }
}

/// The role of an entry that does not say which versions are allowed, but which one is tested.
fn special_role(list: &PackageList, text: &str) -> Option<Role> {
    let chosen_by =
        [list.pattern("py"), list.pattern("cuda").filter(|_| list.cuda_minor().is_some())];
    let spec = Requirement::parse(text)?.spec;
    if chosen_by
        .iter()
        .flatten()
        .any(|version| numbers_in(spec).any(|number| spec[number] == **version))
    {
        Some(Role::Versioned)
    } else {
        (list.pattern("dependencies") == Some("oldest")).then_some(Role::Oldest)
    }
}
